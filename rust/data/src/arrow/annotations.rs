//! What a schema's metadata says about the meaning of a column.

use arrow_schema::Field;
use serde_json::Value;

use crate::error::quote;
use crate::{Error, Result};

/// Whether `column` is where pandas stored an index that has no name.
pub fn is_unnamed_index(table: &Field, column: &Field) -> bool {
    let name = column.name();
    let Some(pandas) = table.metadata().get("pandas") else { return false };
    // Python writes a frame's `attrs` there too, and a NaN among them is not JSON.
    name.starts_with("__index_level_")
        && serde_json::from_str::<Value>(pandas).map_or(true, |pandas| {
            pandas["index_columns"].as_array().is_some_and(|all| all.iter().any(|one| one == name))
        })
}

/// Refuses a time that is stored as plain integers, as Arrow's own times are refused.
pub fn refuse_periods(name: &str, field: &Field) -> Result<()> {
    if field.extension_type_name() != Some("pandas.period") {
        return Ok(());
    }
    Err(Error::Type(format!("column {} holds periods, which a feature cannot", quote(name))))
}

/// For tensors of `size` values whose axes are stored in another order: where each value is stored.
pub fn tensor_order(name: &str, field: &Field, size: usize) -> Result<Option<Vec<usize>>> {
    if field.extension_type_name() != Some("arrow.fixed_shape_tensor") {
        return Ok(None);
    }
    let invalid = || {
        Error::Value(format!(
            "column {}: its tensors' shape or permutation is invalid",
            quote(name)
        ))
    };
    let text = field.extension_type_metadata().unwrap_or_default();
    let metadata: Value = serde_json::from_str(text).map_err(|_| invalid())?;
    if metadata["permutation"].is_null() {
        return Ok(None);
    }
    let numbers = |key| serde_json::from_value::<Vec<usize>>(Value::clone(&metadata[key])).ok();
    let (shape, axes) = numbers("shape").zip(numbers("permutation")).ok_or_else(invalid)?;
    let mut sorted = axes.clone();
    sorted.sort_unstable();
    let len = shape.iter().try_fold(1usize, |len, size| len.checked_mul(*size));
    if len != Some(size) || !sorted.iter().copied().eq(0..shape.len()) {
        return Err(invalid());
    }
    if axes == sorted || size == 0 {
        return Ok(None);
    }
    // By Arrow's specification, the tensor's axis `i` is the stored axis `axes[i]`. pyarrow's
    // `from_numpy_ndarray` writes the inverse, and nothing tells which of the two made a column.
    let order = stored_order(&shape, &axes);
    let mut inverse = sorted;
    inverse.sort_unstable_by_key(|at| axes[*at]);
    if order != stored_order(&shape, &inverse) {
        return Err(Error::Value(format!(
            "column {}: the permutation {axes:?} means one order to pyarrow and another to Arrow's \
             specification: pass the NumPy array, or make the column from a C-contiguous one",
            quote(name)
        )));
    }
    Ok(Some(order))
}

/// Where each value of a row-major array is, in the order of its transpose by `axes`.
fn stored_order(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().fold(vec![0], |starts, &axis| {
        let (len, stride) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
        starts.iter().flat_map(|start| (0..len).map(move |at| start + at * stride)).collect()
    })
}

//! Reads the columns of an Arrow table as features to write.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use foldhash::HashSet;

use super::FEATURE_LISTS;
use crate::error::quote;
use crate::examples::{Feature, Items, Nesting, Splits, Typed, narrow_floats, narrow_integers};
use crate::{Error, Result};

/// The features of a batch. `round` allows doubles to be rounded to floats.
pub fn features_of(batch: &RecordBatch, round: bool) -> Result<Vec<Feature<'_>>> {
    let (mut features, rows) = (Vec::new(), batch.num_rows());
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let Some(lists) = column.as_struct_opt().filter(|_| field.name() == FEATURE_LISTS) else {
            features.push(feature(field.name(), None, column, 0..rows, round)?);
            continue;
        };
        for (field, column) in lists.fields().iter().zip(lists.columns()) {
            let name = field.name();
            if column.data_type().is_null() {
                continue;
            }
            let (mut steps, inner) =
                level(column).ok_or_else(|| unfit(name, column.data_type()))?;
            steps.nulls = NullBuffer::union(steps.nulls.as_ref(), lists.nulls());
            let live: Vec<_> = (0..rows).filter_map(|row| steps.get(row)).collect();
            features.push(feature(name, Some(steps), inner, live.into_iter().flatten(), round)?);
        }
    }
    let mut names = HashSet::default();
    match features.iter().find(|feature| !names.insert((feature.steps.is_some(), feature.name))) {
        Some(twice) => Err(Error::Value(format!("two columns are named {}", quote(twice.name)))),
        None => Ok(features),
    }
}

/// A feature from an array of values or of lists, of which only the slots in `live` are written.
fn feature<'a>(
    name: &'a str,
    steps: Option<Nesting<'a>>,
    array: &'a dyn Array,
    live: impl Iterator<Item = usize>,
    round: bool,
) -> Result<Feature<'a>> {
    let scalars = || (Nesting { splits: Splits::Even(1), nulls: array.logical_nulls() }, array);
    let (mut lists, mut values) = level(array).unwrap_or_else(scalars);
    // Inner fixed-size lists are the further axes of a shape, and a feature holds them flat.
    let mut nulls = values.logical_nulls();
    while let Some(inner) = values.as_fixed_size_list_opt() {
        let size = inner.value_length() as usize;
        lists.splits = match lists.splits {
            Splits::Even(width) => Splits::Even(width * size),
            Splits::Uneven(at) => Splits::Uneven(at.iter().map(|at| at * size as i64).collect()),
        };
        values = inner.values();
        let outer = nulls.map(|nulls| nulls.expand(size));
        nulls = NullBuffer::union(outer.as_ref(), values.logical_nulls().as_ref());
    }
    if values.data_type().is_null() && array.logical_null_count() < array.len() {
        let reason = "its lists do not say what type their values have: cast the column";
        return Err(Error::Type(format!("column {}: {reason}", quote(name))));
    }
    // A slice of a table shares all the values of the whole, so only its own are converted.
    let mut used = 0..values.len();
    if let Splits::Uneven(splits) = &mut lists.splits {
        let (first, last) = (splits[0], splits[splits.len() - 1]);
        used = first as usize..last as usize;
        if first != 0 {
            splits.to_mut().iter_mut().for_each(|at| *at -= first);
        }
    }
    let nulls = nulls.map(|nulls| nulls.slice(used.start, used.len()));
    if let Some(nulls) = nulls.as_ref().filter(|nulls| nulls.null_count() > 0)
        && live.filter_map(|at| lists.get(at)).flatten().any(|at| nulls.is_null(at))
    {
        let reason = "a list holds a null, which a feature cannot";
        return Err(Error::Value(format!("feature {}: {reason}", quote(name))));
    }
    Ok(Feature { name, steps, lists, values: items(name, values, used, nulls.as_ref(), round)? })
}

/// The lists of an array of lists, and their values.
fn level(array: &dyn Array) -> Option<(Nesting<'_>, &dyn Array)> {
    let (splits, values) = match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            (
                Splits::Uneven(lists.offsets().iter().map(|at| i64::from(*at)).collect()),
                lists.values(),
            )
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            (Splits::Uneven(lists.value_offsets().into()), lists.values())
        }
        DataType::FixedSizeList(_, size) => {
            (Splits::Even(*size as usize), array.as_fixed_size_list().values())
        }
        _ => return None,
    };
    Some((Nesting { splits, nulls: array.nulls().cloned() }, values))
}

type Used = std::ops::Range<usize>;

fn items<'a>(
    name: &str,
    array: &'a dyn Array,
    used: Used,
    nulls: Option<&NullBuffer>,
    round: bool,
) -> Result<Items<'a>> {
    fn slice<T: ArrowPrimitiveType>(array: &dyn Array, used: Used) -> &[T::Native] {
        &array.as_primitive::<T>().values()[used]
    }
    fn widen<T: ArrowPrimitiveType, U: Clone + From<T::Native>>(
        array: &dyn Array,
        used: Used,
    ) -> Cow<'_, [U]> {
        slice::<T>(array, used).iter().map(|value| U::from(*value)).collect()
    }
    // What lies behind a null is not defined, so it is not read.
    let strings = |get: &dyn Fn(usize) -> &'a [u8]| {
        Typed::Bytes(
            used.clone().map(|at| if array.is_valid(at) { get(at) } else { &[] }).collect(),
        )
    };
    Ok(match array.data_type() {
        DataType::Null => Typed::Bytes(vec![&[]; used.len()]),
        DataType::Boolean => {
            Typed::Int64(used.map(|at| array.as_boolean().value(at).into()).collect())
        }
        DataType::Int8 => Typed::Int64(widen::<Int8Type, _>(array, used)),
        DataType::Int16 => Typed::Int64(widen::<Int16Type, _>(array, used)),
        DataType::Int32 => Typed::Int64(widen::<Int32Type, _>(array, used)),
        DataType::Int64 => Typed::Int64(slice::<Int64Type>(array, used).into()),
        DataType::UInt8 => Typed::Int64(widen::<UInt8Type, _>(array, used)),
        DataType::UInt16 => Typed::Int64(widen::<UInt16Type, _>(array, used)),
        DataType::UInt32 => Typed::Int64(widen::<UInt32Type, _>(array, used)),
        DataType::UInt64 => {
            Typed::Int64(narrow_integers(name, slice::<UInt64Type>(array, used), nulls)?.into())
        }
        DataType::Float16 => Typed::Float(widen::<Float16Type, _>(array, used)),
        DataType::Float32 => Typed::Float(slice::<Float32Type>(array, used).into()),
        DataType::Float64 => Typed::Float(
            narrow_floats(name, slice::<Float64Type>(array, used), nulls, round)?.into(),
        ),
        DataType::Binary => strings(&|at| array.as_binary::<i32>().value(at)),
        DataType::LargeBinary => strings(&|at| array.as_binary::<i64>().value(at)),
        DataType::BinaryView => strings(&|at| array.as_binary_view().value(at)),
        DataType::FixedSizeBinary(_) => strings(&|at| array.as_fixed_size_binary().value(at)),
        DataType::Utf8 => strings(&|at| array.as_string::<i32>().value(at).as_bytes()),
        DataType::LargeUtf8 => strings(&|at| array.as_string::<i64>().value(at).as_bytes()),
        DataType::Utf8View => strings(&|at| array.as_string_view().value(at).as_bytes()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            if values.is_empty() {
                return Ok(Typed::Bytes(vec![&[]; used.len()]));
            }
            let keys = &dictionary.normalized_keys()[used];
            match items(name, values, 0..values.len(), values.nulls(), round)? {
                Typed::Int64(values) => Typed::Int64(keys.iter().map(|at| values[*at]).collect()),
                Typed::Float(values) => Typed::Float(keys.iter().map(|at| values[*at]).collect()),
                Typed::Bytes(values) => Typed::Bytes(keys.iter().map(|at| values[*at]).collect()),
            }
        }
        other => return Err(unfit(name, other)),
    })
}

fn unfit(name: &str, found: &DataType) -> Error {
    Error::Type(format!(
        "column {} holds {}, but a feature holds integers, floats or strings, or a list of them",
        quote(name),
        found.to_string().escape_debug()
    ))
}

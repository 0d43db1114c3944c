//! Takes the columns that `tfproto._columns` makes, for the writer.

use arrow_buffer::NullBuffer;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_data::arrow::ArrowInput;
use tfproto_data::examples::{Input, Nesting, Slice, SliceInput, Splits};

use super::capsules::Imported;
use crate::runtime::errors::OrRaise;

#[derive(FromPyObject)]
pub enum Column<'py> {
    /// A name, the number of rows, values, lists, and the steps of a feature list.
    Flat(String, usize, Values<'py>, Groups<'py>, Option<Groups<'py>>),
    /// A name, whether it is a feature list, and an object of an Arrow library.
    Arrow(String, bool, Bound<'py, PyAny>),
}

#[derive(FromPyObject)]
pub enum Values<'py> {
    Int64(PyReadonlyArray1<'py, i64>),
    Float(PyReadonlyArray1<'py, f32>),
    Double(PyReadonlyArray1<'py, f64>),
    Int32(PyReadonlyArray1<'py, i32>),
    UInt8(PyReadonlyArray1<'py, u8>),
    Int8(PyReadonlyArray1<'py, i8>),
    Int16(PyReadonlyArray1<'py, i16>),
    UInt16(PyReadonlyArray1<'py, u16>),
    UInt32(PyReadonlyArray1<'py, u32>),
    UInt64(PyReadonlyArray1<'py, u64>),
    Strings(Vec<Bound<'py, PyBytes>>),
}

/// The size of every group or else their splits, and which groups are there if some are not.
#[derive(FromPyObject)]
pub struct Groups<'py>(
    usize,
    Option<PyReadonlyArray1<'py, i64>>,
    Option<PyReadonlyArray1<'py, bool>>,
);

pub fn boxed<'a>(input: impl Input + 'a) -> Box<dyn Input + 'a> {
    Box::new(input)
}

/// The inputs, and the number of rows that all of them have.
pub fn of_columns<'a>(columns: &'a [Column]) -> PyResult<(Vec<Box<dyn Input + 'a>>, usize)> {
    let (mut inputs, mut first) = (Vec::new(), None);
    for column in columns {
        let (name, rows) = match column {
            Column::Flat(name, rows, values, lists, steps) => {
                let steps = steps.as_ref().map(Groups::nesting).transpose()?;
                let input = SliceInput::new(name, steps, lists.nesting()?, values.slice()?, *rows);
                inputs.push(boxed(input.or_raise()?));
                (name, *rows)
            }
            Column::Arrow(name, is_list, object) => {
                let mut imported = Imported::new(object)?;
                let chunks = std::iter::from_fn(|| imported.next(object.py()).transpose());
                let chunks = chunks.collect::<PyResult<_>>()?;
                let input = ArrowInput::new(name, *is_list, &imported.field, chunks);
                let rows = input.rows();
                inputs.extend(input.features().into_iter().map(boxed));
                (name, rows)
            }
        };
        let (other, expected) = *first.get_or_insert((name, rows));
        if rows != expected {
            let [name, other] = [name, other].map(|name| name.escape_debug());
            let message = format!("feature '{name}' has {rows} rows, but '{other}' has {expected}");
            return Err(PyValueError::new_err(message));
        }
    }
    Ok((inputs, first.map_or(0, |(_, rows)| rows)))
}

impl Values<'_> {
    fn slice(&self) -> PyResult<Slice<'_>> {
        Ok(match self {
            Self::Int64(values) => Slice::Int64(values.as_slice()?),
            Self::Float(values) => Slice::Float(values.as_slice()?),
            Self::Double(values) => Slice::Double(values.as_slice()?),
            Self::Int32(values) => Slice::Int32(values.as_slice()?),
            Self::UInt8(values) => Slice::UInt8(values.as_slice()?),
            Self::Int8(values) => Slice::Int8(values.as_slice()?),
            Self::Int16(values) => Slice::Int16(values.as_slice()?),
            Self::UInt16(values) => Slice::UInt16(values.as_slice()?),
            Self::UInt32(values) => Slice::UInt32(values.as_slice()?),
            Self::UInt64(values) => Slice::UInt64(values.as_slice()?),
            Self::Strings(values) => Slice::Strings(values.iter().map(|v| v.as_bytes()).collect()),
        })
    }
}

impl Groups<'_> {
    fn nesting(&self) -> PyResult<Nesting<'_>> {
        let Self(width, splits, present) = self;
        let splits = match splits {
            // A copy, since another thread could change the array once it has been checked.
            Some(splits) => Splits::Uneven(splits.as_slice()?.to_vec().into()),
            None => Splits::Even(*width),
        };
        let present = present.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        Ok(Nesting { splits, nulls: present.map(NullBuffer::from) })
    }
}

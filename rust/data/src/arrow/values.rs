//! Reads a flat Arrow array as the values of a feature.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrowPrimitiveType, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use crate::error::quote;
use crate::examples::{Items, Typed, narrow_floats, narrow_integers};
use crate::{Error, Result};

/// How to read the values of one feature.
pub struct Reader<'r> {
    pub name: &'r str,
    /// Whether doubles may be rounded to floats.
    pub round: bool,
    /// The values that no record gets. They may be anything.
    pub unused: Option<&'r NullBuffer>,
}

impl Reader<'_> {
    /// The values at `picks`, or else all of them.
    pub fn read<'a>(&self, array: &'a dyn Array, picks: Option<&[usize]>) -> Result<Items<'a>> {
        let Self { name, round, unused } = *self;
        // What lies behind a null is not defined, so it is not read.
        let strings = |get: &dyn Fn(usize) -> &'a [u8]| {
            Typed::Bytes(each(array, picks, |at| if array.is_valid(at) { get(at) } else { &[] }))
        };
        Ok(match array.data_type() {
            DataType::Null => Typed::Bytes(each(array, picks, |_| &[][..])),
            DataType::Boolean => {
                let bits = array.as_boolean();
                Typed::Int64(each(array, picks, |at| bits.value(at).into()).into())
            }
            DataType::Int8 => Typed::Int64(widened::<Int8Type, _>(array, picks)),
            DataType::Int16 => Typed::Int64(widened::<Int16Type, _>(array, picks)),
            DataType::Int32 => Typed::Int64(widened::<Int32Type, _>(array, picks)),
            DataType::Int64 => Typed::Int64(numbers::<Int64Type>(array, picks)),
            DataType::UInt8 => Typed::Int64(widened::<UInt8Type, _>(array, picks)),
            DataType::UInt16 => Typed::Int64(widened::<UInt16Type, _>(array, picks)),
            DataType::UInt32 => Typed::Int64(widened::<UInt32Type, _>(array, picks)),
            DataType::UInt64 => Typed::Int64(
                narrow_integers(name, &numbers::<UInt64Type>(array, picks), unused)?.into(),
            ),
            DataType::Float16 => Typed::Float(widened::<Float16Type, _>(array, picks)),
            DataType::Float32 => Typed::Float(numbers::<Float32Type>(array, picks)),
            DataType::Float64 => Typed::Float(
                narrow_floats(name, &numbers::<Float64Type>(array, picks), unused, round)?.into(),
            ),
            DataType::Binary => strings(&|at| array.as_binary::<i32>().value(at)),
            DataType::LargeBinary => strings(&|at| array.as_binary::<i64>().value(at)),
            DataType::BinaryView => strings(&|at| array.as_binary_view().value(at)),
            DataType::FixedSizeBinary(_) => strings(&|at| array.as_fixed_size_binary().value(at)),
            DataType::Utf8 => strings(&|at| array.as_string::<i32>().value(at).as_bytes()),
            DataType::LargeUtf8 => strings(&|at| array.as_string::<i64>().value(at).as_bytes()),
            DataType::Utf8View => strings(&|at| array.as_string_view().value(at).as_bytes()),
            DataType::Dictionary(_, value_type) => {
                let dictionary = array.as_any_dictionary();
                if dictionary.values().is_empty() {
                    return self.placeholders(value_type, picks.map_or(array.len(), <[_]>::len));
                }
                let keys = dictionary.normalized_keys();
                self.read(dictionary.values(), Some(&each(array, picks, |at| keys[at])))?
            }
            other => return Err(unfit(name, other)),
        })
    }

    /// Values of the kind that `data_type` is written as, for `len` nulls.
    fn placeholders(&self, data_type: &DataType, len: usize) -> Result<Items<'static>> {
        let null = new_null_array(data_type, 1);
        Ok(match (Reader { unused: None, ..*self }).read(&null, None)? {
            Typed::Int64(_) => Typed::Int64(vec![0; len].into()),
            Typed::Float(_) => Typed::Float(vec![0.0; len].into()),
            Typed::Bytes(_) => Typed::Bytes(vec![&[]; len]),
        })
    }
}

/// About how many bytes reading one value takes, apart from the array's own.
pub fn copied_size(data_type: &DataType) -> usize {
    match data_type {
        DataType::Int64 | DataType::Float32 => 0,
        DataType::Dictionary(..) => 2 * size_of::<usize>() + size_of::<&[u8]>(),
        other if other.is_numeric() => size_of::<i64>(),
        _ => size_of::<&[u8]>(),
    }
}

fn each<T>(array: &dyn Array, picks: Option<&[usize]>, get: impl Fn(usize) -> T) -> Vec<T> {
    match picks {
        Some(picks) => picks.iter().copied().map(get).collect(),
        None => (0..array.len()).map(get).collect(),
    }
}

fn numbers<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    picks: Option<&[usize]>,
) -> Cow<'a, [T::Native]> {
    let values = &array.as_primitive::<T>().values()[..];
    picks.map_or(values.into(), |picks| picks.iter().map(|at| values[*at]).collect())
}

fn widened<T: ArrowPrimitiveType, U: Clone + From<T::Native>>(
    array: &dyn Array,
    picks: Option<&[usize]>,
) -> Cow<'static, [U]> {
    numbers::<T>(array, picks).iter().map(|value| U::from(*value)).collect()
}

pub fn unfit(name: &str, found: &DataType) -> Error {
    Error::Type(format!(
        "column {} holds {}, but a feature holds integers, floats or strings, or a list of them",
        quote(name),
        found.to_string().escape_debug()
    ))
}

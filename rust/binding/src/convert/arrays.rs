//! Repeated numbers straight from an array's memory, with no Python object for each.

use pyo3::buffer::{Element, ElementType, PyUntypedBuffer};
use pyo3::prelude::*;
use tfproto_core::message::Packed;
use tfproto_core::wire::WireType;
use tfproto_core::{Error, Field, Kind, MAX_SIZE, Value};

use super::floats;
use super::from_python::in_range;
use crate::runtime::errors::from_core;
use crate::runtime::gil::pace;

/// The field's value, if `object` is a flat array in native byte order whose numbers suit the
/// field. Anything else is read an element at a time, to the same result.
pub fn packed(field: &Field, object: &Bound<'_, PyAny>) -> PyResult<Option<Value<'static>>> {
    let is_float = matches!(field.kind, Kind::Float | Kind::Double);
    let is_integer = field.kind.integer_range().is_some() && !matches!(field.kind, Kind::Enum(_));
    // A masked array's memory holds values that its elements hide.
    if !(is_float || is_integer) || object.hasattr("mask")? {
        return Ok(None);
    }
    let Ok(buffer) = PyUntypedBuffer::get(object) else { return Ok(None) };
    if buffer.dimensions() != 1 || buffer.format().count_bytes() != 1 {
        return Ok(None);
    }
    // A broadcast array can have any length in a few bytes.
    let least = if field.wire == WireType::Varint { 1 } else { 4 };
    if buffer.item_count() > MAX_SIZE / least {
        return Err(from_core(Error::TooLarge));
    }
    let array = Array { py: object.py(), buffer: &buffer, kind: field.kind };
    let integer = |number: i128| in_range(field, number);
    match (ElementType::from_format(buffer.format()), field.kind) {
        (ElementType::Float { bytes: 4 }, Kind::Float) => {
            array.pack(|n: f32| Ok(n.to_bits().into()))
        }
        (ElementType::Float { bytes: 4 }, Kind::Double) => {
            array.pack(|n: f32| Ok(f64::from(n).to_bits()))
        }
        (ElementType::Float { bytes: 8 }, Kind::Float) => {
            array.pack(|n: f64| Ok(floats::narrow(n).into()))
        }
        (ElementType::Float { bytes: 8 }, Kind::Double) => array.pack(|n: f64| Ok(n.to_bits())),
        _ if is_float => Ok(None),
        (ElementType::SignedInteger { bytes: 4 }, _) => array.pack(|n: i32| integer(n.into())),
        (ElementType::SignedInteger { bytes: 8 }, _) => array.pack(|n: i64| integer(n.into())),
        (ElementType::UnsignedInteger { bytes: 1 }, _) => array.pack(|n: u8| integer(n.into())),
        (ElementType::UnsignedInteger { bytes: 4 }, _) => array.pack(|n: u32| integer(n.into())),
        (ElementType::UnsignedInteger { bytes: 8 }, _) => array.pack(|n: u64| integer(n.into())),
        _ => Ok(None),
    }
}

struct Array<'a, 'py> {
    py: Python<'py>,
    buffer: &'a PyUntypedBuffer,
    kind: Kind,
}

impl Array<'_, '_> {
    fn pack<T: Element>(
        self,
        convert: impl Fn(T) -> PyResult<u64>,
    ) -> PyResult<Option<Value<'static>>> {
        let Ok(typed) = self.buffer.as_typed::<T>() else { return Ok(None) };
        let mut run = Vec::with_capacity(self.buffer.len_bytes());
        for (count, number) in typed.to_vec(self.py)?.into_iter().enumerate() {
            pace(self.py, count)?;
            self.kind.encode(convert(number)?).put_value(&mut run);
        }
        Ok(Some(Value::Packed(Packed::new(run.into()))))
    }
}

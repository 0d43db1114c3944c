//! A shortcut in front of [`super::Converter`], for objects of exactly the field's own type.

use std::mem::ManuallyDrop;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyString};
use tfproto_core::{Chunk, Kind, Value};

use super::floats;
use crate::raw::{self, Member};

/// One element that borrows from `object`. It runs no Python code, and any doubt gives `None`.
///
/// It owns nothing, and finding that out in a drop would take a call.
#[inline(always)]
pub fn borrow_element<'o>(
    member: &Member,
    object: &'o Bound<'_, PyAny>,
) -> Option<ManuallyDrop<Value<'o>>> {
    let borrowed = match member.field.element().kind {
        Kind::Message(_) => {
            Some(Value::Message(member.known_child()?.instance(object)?.view().borrowed()?))
        }
        Kind::Enum(_)
            if object.get_type_ptr().cast() == member.known_enumeration()?.class.as_ptr() =>
        {
            Some(Value::Number(object.extract::<i32>().ok()? as u64))
        }
        kind => borrow_scalar(kind, object),
    };
    borrowed.map(ManuallyDrop::new)
}

/// The same for a value that needs no class of the schema.
#[inline(always)]
pub fn borrow_scalar<'o>(kind: Kind, object: &'o Bound<'_, PyAny>) -> Option<Value<'o>> {
    let real = || Some(object.cast_exact::<PyFloat>().ok()?.value());
    let bytes = match kind {
        Kind::String => raw::utf8(object.cast_exact::<PyString>().ok()?)?,
        Kind::Bytes => object.cast_exact::<PyBytes>().ok()?.as_bytes(),
        Kind::Bool => {
            return Some(Value::Number(object.cast_exact::<PyBool>().ok()?.is_true().into()));
        }
        Kind::Float => return Some(Value::Number(floats::narrow(real()?).into())),
        Kind::Double => return Some(Value::Number(real()?.to_bits())),
        Kind::Enum(_) => return None,
        _ => {
            let number = raw::small_int(object)?;
            let (least, most) = kind.integer_range()?;
            return (least..=most).contains(&number.into()).then_some(Value::Number(number as u64));
        }
    };
    Some(Value::Bytes(Chunk::borrowed(bytes)))
}

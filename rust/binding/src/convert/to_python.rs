//! Field values as Python objects.

use std::borrow::Borrow;
use std::iter::from_fn;
use std::mem::ManuallyDrop;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyMappingProxy};
use tfproto_core::message::{Numbers, Plain};
use tfproto_core::{Kind, Message, Shape, Value};

use super::floats;
use crate::class::Member;
use crate::errors::OrRaise;
use crate::raw::{self, Origin};
use crate::schema::once;
use crate::work::pace;

/// Ctrl-C cannot stop a search for one field, so a larger message has its whole level decoded.
const SEARCHED: usize = 8 << 20;

/// A field of `message`. A repeated field is a tuple, and a map is read-only.
#[inline(always)]
pub fn read_field<'py>(
    py: Python<'py>,
    member: &Member,
    message: &Message<'static>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let Some(mut plain) = message.plain(member.field) else {
        if message.size() > SEARCHED {
            return read_from_level(py, member, message, origin);
        }
        return to_python(py, member, message.get(member.field).as_deref(), origin);
    };
    match member.field.shape {
        _ if plain.remaining() == 0 => unset(py, member),
        Shape::Singular if matches!(member.field.kind, Kind::String) => {
            raw::string(py, plain.next_bytes().unwrap_or_default())
        }
        Shape::Singular => plain.next().map_or_else(
            || unset(py, member),
            |value| element_to_python(py, member, &value, origin),
        ),
        Shape::Repeated => plain_tuple(py, member, plain, origin),
        Shape::Map { key, .. } => {
            mapping(py, member, key.kind, from_fn(|| plain.next_entry()), origin)
        }
    }
}

/// Each kind has a loop of its own, which makes no `Value` on the way.
#[inline(never)]
fn plain_tuple<'py>(
    py: Python<'py>,
    member: &Member,
    mut plain: Plain<'_, 'static>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let len = plain.remaining();
    match member.field.kind {
        Kind::Message(ty) => {
            let class = member.child(py, ty)?;
            let wrap = |message| Ok(origin.wrap(py, class, message)?.into_any());
            raw::frozen_tuple(py, len, from_fn(|| plain.next_message(ty)), wrap)
        }
        Kind::String => {
            raw::frozen_tuple(py, len, from_fn(|| plain.next_bytes()), |text| raw::string(py, text))
        }
        _ => tuple(py, member, len, plain, origin),
    }
}

#[cold]
fn read_from_level<'py>(
    py: Python<'py>,
    member: &Member,
    message: &Message<'static>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    to_python(py, member, message.to_level().or_raise()?.get(member.field), origin)
}

/// A whole field's value, where `None` means unset.
#[inline(never)]
pub fn to_python<'py>(
    py: Python<'py>,
    member: &Member,
    value: Option<&Value<'static>>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let Some(value) = value else { return unset(py, member) };
    match member.field.shape {
        Shape::Singular => element_to_python(py, member, value, origin),
        Shape::Repeated if member.field.kind.is_number() => {
            let run = if let Value::Packed(packed) = value { packed.bytes() } else { &[] };
            let numbers = Numbers::new(member.field.kind, run);
            raw::frozen_tuple(py, numbers.remaining(), numbers, |number| {
                // A number has nothing to drop, and finding that out would take a call.
                scalar_to_python(py, member, &ManuallyDrop::new(Value::Number(number)))
            })
        }
        Shape::Repeated => {
            let elements = value.elements(member.field.kind);
            tuple(py, member, elements.remaining(), elements, origin)
        }
        Shape::Map { key, .. } => mapping(py, member, key.kind, value.entries().iter(), origin),
    }
}

/// What an unset field reads as. It is made once.
#[inline(always)]
fn unset<'py>(py: Python<'py>, member: &Member) -> PyResult<Bound<'py, PyAny>> {
    let field = member.field;
    let make = || match (field.shape, field.kind) {
        (Shape::Singular, Kind::Message(ty)) => {
            Ok(member.child(py, ty)?.default_instance(py)?.into_any())
        }
        _ => to_python(py, member, Some(&Value::unset(field)), Origin::SHARED),
    };
    Ok(once(&member.unset, || make().map(Bound::unbind))?.bind(py).clone())
}

#[inline(never)]
fn tuple<'py>(
    py: Python<'py>,
    member: &Member,
    len: usize,
    elements: impl Iterator<Item = impl Borrow<Value<'static>>>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    raw::frozen_tuple(
        py,
        len,
        elements,
        #[inline(always)]
        |element| element_to_python(py, member, element.borrow(), origin),
    )
}

#[inline(never)]
fn mapping<'py>(
    py: Python<'py>,
    member: &Member,
    key_kind: Kind,
    entries: impl Iterator<Item = impl Borrow<(Value<'static>, Value<'static>)>>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    for (count, entry) in entries.enumerate() {
        pace(py, count)?;
        let (key, value) = entry.borrow();
        dict.set_item(
            key_to_python(py, key_kind, key)?,
            element_to_python(py, member, value, origin)?,
        )?;
    }
    Ok(PyMappingProxy::new(py, dict.as_mapping()).into_any())
}

/// A singular value, an element of a repeated field, or a value of a map.
#[inline(always)]
pub fn element_to_python<'py>(
    py: Python<'py>,
    member: &Member,
    value: &Value<'static>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    match (member.field.element().kind, value) {
        (Kind::Message(ty), Value::Message(message)) => {
            Ok(origin.wrap(py, member.child(py, ty)?, message.clone())?.into_any())
        }
        _ => scalar_to_python(py, member, value),
    }
}

/// An element that is not a message.
#[inline(always)]
pub fn scalar_to_python<'py>(
    py: Python<'py>,
    member: &Member,
    value: &Value<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    match member.field.element().kind {
        Kind::Enum(ty) => member.enumeration(py, ty)?.member(py, value.number() as i32),
        kind => key_to_python(py, kind, value),
    }
}

/// A value that needs no class of the schema, as a map's key never does.
#[inline(always)]
pub fn key_to_python<'py>(
    py: Python<'py>,
    kind: Kind,
    value: &Value<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let number = value.number();
    Ok(match kind {
        Kind::String => raw::string(py, value.bytes())?,
        Kind::Bytes => raw::bytes(py, value.bytes())?.into_any(),
        Kind::Bool => PyBool::new(py, number != 0).to_owned().into_any(),
        Kind::Float => PyFloat::new(py, floats::widen(number as u32)).into_any(),
        Kind::Double => PyFloat::new(py, f64::from_bits(number)).into_any(),
        Kind::UInt64 | Kind::Fixed64 => number.into_pyobject(py)?.into_any(),
        _ => (number as i64).into_pyobject(py)?.into_any(),
    })
}

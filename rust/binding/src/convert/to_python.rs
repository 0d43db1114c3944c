//! Field values as Python objects.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyMappingProxy};
use tfproto_core::{Kind, Shape, Value};

use super::floats;
use crate::class::Member;
use crate::raw::{self, Origin};

/// A whole field, where `None` means unset. A repeated field is a tuple, and a map is read-only.
#[inline(always)]
pub fn to_python<'py>(
    py: Python<'py>,
    member: &Member,
    value: Option<&Value<'static>>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let field = member.field;
    match (field.shape, value, field.kind) {
        (Shape::Singular, Some(value), _) => element_to_python(py, member, value, origin),
        (Shape::Singular, None, Kind::Message(ty)) => {
            Ok(member.child(py, ty)?.default_instance(py)?.into_any())
        }
        (Shape::Singular, None, _) => element_to_python(py, member, &field.default_value(), origin),
        (Shape::Repeated, None, _) => raw::frozen_tuple(py, 0, std::iter::empty()),
        (Shape::Repeated, Some(value), _) => tuple(py, member, value, origin),
        (Shape::Map { key, .. }, ..) => {
            mapping(py, member, key.kind, value.map_or(&[], Value::entries), origin)
        }
    }
}

fn tuple<'py>(
    py: Python<'py>,
    member: &Member,
    value: &Value<'static>,
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let elements = value.elements(member.field.kind);
    let len = elements.remaining();
    raw::frozen_tuple(
        py,
        len,
        elements.map(|element| element_to_python(py, member, &element, origin)),
    )
}

fn mapping<'py>(
    py: Python<'py>,
    member: &Member,
    key_kind: Kind,
    entries: &[(Value<'static>, Value<'static>)],
    origin: Origin<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    for (key, value) in entries {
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
        Kind::Bytes => PyBytes::new(py, value.bytes()).into_any(),
        Kind::Bool => PyBool::new(py, number != 0).to_owned().into_any(),
        Kind::Float => PyFloat::new(py, floats::widen(number as u32)).into_any(),
        Kind::Double => PyFloat::new(py, f64::from_bits(number)).into_any(),
        Kind::UInt64 | Kind::Fixed64 => number.into_pyobject(py)?.into_any(),
        _ => (number as i64).into_pyobject(py)?.into_any(),
    })
}

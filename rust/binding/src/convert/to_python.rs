//! Field values as Python objects.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat};
use tfproto_core::message::{Datum, Spot, Unpacker};
use tfproto_core::schema::Role;
use tfproto_core::{Chunk, Kind, Message, Shape, Value};

use super::floats;
use crate::raw::{self, Backing, Member, PyMap, PyMessage};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::pace;

/// Ctrl-C cannot stop a search for one field, so a larger message has its whole level decoded.
const SEARCHED: usize = 8 << 20;

/// A field's Python value, which is made on the first read and then kept.
#[inline(always)]
pub fn read_attribute<'py>(
    object: &Bound<'py, PyMessage>,
    member: &'static Member,
) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    let Some(slot) = PyMessage::field_slot(object, member.field)? else { return unset(py, member) };
    slot.get_or_make(
        py,
        #[inline(always)]
        |spot| {
            object.get().with_backing(
                #[inline(always)]
                |message, backing| read_field(py, member, message, spot, backing),
            )
        },
    )
}

/// A field of `message` that is set, given its spot in the message's outline.
#[inline(always)]
fn read_field<'a, 'py>(
    py: Python<'py>,
    member: &'static Member,
    message: &Message<'a>,
    spot: Spot,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    // Each usual kind gets code of its own, with no further test of the kind.
    macro_rules! scalar {
        ($kind:expr) => {
            if let Some(datum) = message.datum_at($kind, spot) {
                return datum_to_python(py, $kind, datum);
            }
        };
    }
    let field = member.field;
    match (field.role, field.kind) {
        (Role::Singular, Kind::String) => scalar!(Kind::String),
        (Role::Singular, Kind::Int64) => scalar!(Kind::Int64),
        (Role::Singular, Kind::Int32) => scalar!(Kind::Int32),
        (Role::Singular, Kind::Double) => scalar!(Kind::Double),
        (Role::Singular, Kind::Enum(ty)) => {
            if let Some(datum) = message.datum_at(Kind::Int32, spot) {
                return member.enumeration(py, ty)?.member(py, datum.number as i32);
            }
        }
        (Role::Singular, Kind::Message(ty)) => {
            if let Some(datum) = message.datum_at(Kind::Bytes, spot) {
                let child = || message.child(ty, datum.bytes);
                return Ok(backing.wrap(py, member.child(py, ty)?, child)?.into_any());
            }
        }
        (Role::Singular, kind) => scalar!(kind),
        (Role::Numbers, _) => {
            if let Some(run) = message.datum_at(Kind::Bytes, spot) {
                return run_to_python(py, member, || message.part(run.bytes), backing);
            }
        }
        (Role::List, _) => return read_list(py, member, message, spot, backing),
        (Role::Map, _) => return read_map(py, member, message, spot, backing),
    }
    read_value(py, member, message, backing)
}

#[inline(never)]
fn read_list<'a, 'py>(
    py: Python<'py>,
    member: &'static Member,
    message: &Message<'a>,
    spot: Spot,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    let Some(each) = message.records(member.field, spot) else {
        return read_value(py, member, message, backing);
    };
    match member.field.kind {
        Kind::Message(ty) => {
            let class = member.child(py, ty)?;
            raw::frozen_tuple(
                py,
                each.len(),
                each,
                #[inline(always)]
                |bytes| {
                    Ok(backing
                        .wrap(
                            py,
                            class,
                            #[inline(always)]
                            || message.child(ty, bytes),
                        )?
                        .into_any())
                },
            )
        }
        Kind::String => raw::frozen_tuple(py, each.len(), each, |text| raw::string(py, text)),
        _ => raw::frozen_tuple(py, each.len(), each, |data| Ok(raw::bytes(py, data)?.into_any())),
    }
}

#[inline(never)]
fn read_map<'a, 'py>(
    py: Python<'py>,
    member: &'static Member,
    message: &Message<'a>,
    spot: Spot,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    match backing.map(py, member, message, spot)? {
        Some(map) => Ok(map),
        None => read_value(py, member, message, backing),
    }
}

/// A field of a message that was built, or one whose records have to be merged.
#[inline(never)]
fn read_value<'a, 'py>(
    py: Python<'py>,
    member: &'static Member,
    message: &Message<'a>,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    raw::within_pyo3(py, || match message.size() {
        ..=SEARCHED => to_python(py, member, message.get(member.field).as_deref(), backing),
        _ => to_python(py, member, message.to_level().or_raise()?.get(member.field), backing),
    })
}

/// A whole field's value, where `None` means unset.
#[inline(never)]
pub fn to_python<'a, 'py>(
    py: Python<'py>,
    member: &'static Member,
    value: Option<&Value<'a>>,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    let Some(value) = value else { return unset(py, member) };
    match (member.field.shape, value) {
        (Shape::Singular, _) => element_to_python(py, member, value.clone(), backing),
        (_, Value::Packed(packed)) => run_to_python(py, member, || packed.to_chunk(), backing),
        (Shape::Repeated, _) => {
            let elements = value.elements(member.field.kind);
            raw::frozen_tuple(py, elements.remaining(), elements, |element| {
                element_to_python(py, member, element.into_owned(), backing)
            })
        }
        (Shape::Map { key: key_field, .. }, _) => {
            let dict = PyDict::new(py);
            for (count, (key, value)) in value.entries().iter().enumerate() {
                pace(py, count)?;
                dict.set_item(
                    datum_to_python(py, key_field.kind, key.datum())?,
                    element_to_python(py, member, value.clone(), backing)?,
                )?;
            }
            PyMap::of_dict(member, dict)
        }
    }
}

/// What an unset field reads as. It is made once.
#[inline(always)]
fn unset<'py>(py: Python<'py>, member: &'static Member) -> PyResult<Bound<'py, PyAny>> {
    let field = member.field;
    let make = || match (field.shape, field.kind) {
        (Shape::Singular, Kind::Message(ty)) => {
            Ok(member.child(py, ty)?.default_instance(py)?.into_any())
        }
        _ => to_python(py, member, Some(&Value::unset(field)), Backing::SHARED),
    };
    Ok(member.unset.get_or_try_init(|| make().map(Bound::unbind))?.bind(py).clone())
}

/// A packed run: a tuple of enum members, or else `Numbers`.
#[inline(always)]
fn run_to_python<'a, 'py>(
    py: Python<'py>,
    member: &Member,
    run: impl FnOnce() -> Chunk<'a>,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    let kind = member.field.kind;
    let Kind::Enum(ty) = kind else { return backing.numbers(py, kind, run) };
    let run = run();
    let (class, numbers) = (member.enumeration(py, ty)?, Unpacker::new(kind, &run));
    raw::frozen_tuple(py, numbers.remaining(), numbers, |number| class.member(py, number as i32))
}

/// A singular value, an element of a repeated field, or a value of a map.
#[inline(always)]
pub fn element_to_python<'a, 'py>(
    py: Python<'py>,
    member: &Member,
    value: Value<'a>,
    backing: Backing<'a>,
) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Message(message) => {
            Ok(backing.wrap(py, member.child(py, message.ty())?, || message)?.into_any())
        }
        _ => scalar_to_python(py, member, value.datum()),
    }
}

/// An element that is not a message.
#[inline(always)]
pub fn scalar_to_python<'py>(
    py: Python<'py>,
    member: &Member,
    datum: Datum<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    match member.field.element().kind {
        Kind::Enum(ty) => member.enumeration(py, ty)?.member(py, datum.number as i32),
        kind => datum_to_python(py, kind, datum),
    }
}

/// A value that needs no class of the schema, as a map's key never does.
#[inline(always)]
pub fn datum_to_python<'py>(
    py: Python<'py>,
    kind: Kind,
    datum: Datum<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    match kind {
        Kind::String => raw::string(py, datum.bytes),
        Kind::Bytes => Ok(raw::bytes(py, datum.bytes)?.into_any()),
        _ => number_to_python(py, kind, datum.number),
    }
}

#[inline(always)]
pub fn number_to_python(py: Python<'_>, kind: Kind, number: u64) -> PyResult<Bound<'_, PyAny>> {
    Ok(match kind {
        Kind::Bool => PyBool::new(py, number != 0).to_owned().into_any(),
        Kind::Float => PyFloat::new(py, floats::widen(number as u32)).into_any(),
        Kind::Double => PyFloat::new(py, f64::from_bits(number)).into_any(),
        Kind::UInt64 | Kind::Fixed64 => number.into_pyobject(py)?.into_any(),
        _ => (number as i64).into_pyobject(py)?.into_any(),
    })
}

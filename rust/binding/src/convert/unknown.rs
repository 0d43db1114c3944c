//! The wire side of `tfproto.UnknownFieldSet`, which holds encoded fields.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyList;
use tfproto_core::message::canonical_unknown;
use tfproto_core::wire::{MAX_NUMBER, Payload, WireRecords};
use tfproto_core::{Level, Once, check};

use crate::raw::{self, type_name};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::pace;
use crate::schema::bundled;
use crate::schema::names::UNKNOWN_FIELDS;

fn set_class(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static CLASS: Once<Py<PyAny>> = Once::new();
    let find = || py.import("tfproto._unknown")?.getattr("UnknownFieldSet").map(Bound::unbind);
    Ok(CLASS.get_or_try_init(find)?.bind(py))
}

pub fn to_python<'py>(py: Python<'py>, encoded: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    set_class(py)?.call_method1("_of_valid", (raw::bytes(py, encoded)?,))
}

pub fn from_python(set: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    if !set.is_instance(set_class(set.py())?)? {
        let found = type_name(set);
        return Err(PyTypeError::new_err(format!(
            "{UNKNOWN_FIELDS} takes an UnknownFieldSet, not {found}"
        )));
    }
    let encoded: Vec<u8> = set.call_method0("to_bytes")?.extract()?;
    check_fields(&encoded)?;
    Ok(encoded)
}

pub fn set(level: &mut Level<'_>, encoded: &[u8]) -> PyResult<()> {
    level.set_unknown(encoded).map_err(|field| {
        let (number, name) = (field.number, &field.full_name);
        PyValueError::new_err(format!("field {number} is not unknown: it would be read as {name}"))
    })
}

/// Raises unless `encoded` is a run of whole fields.
#[pyfunction]
#[pyo3(signature = (encoded, /))]
fn check_fields(encoded: &[u8]) -> PyResult<()> {
    let empty = bundled().message("google.protobuf.Empty").expect("Empty is bundled");
    check(empty, encoded).map(drop).or_raise()
}

/// The number, kind and value of each field. Kinds count in the order of `UnknownField`'s members.
#[pyfunction]
#[pyo3(signature = (encoded, /))]
fn split_fields<'py>(py: Python<'py>, encoded: &[u8]) -> PyResult<Bound<'py, PyList>> {
    let fields = PyList::empty(py);
    for (number, payload) in WireRecords(encoded) {
        match payload {
            Payload::Varint(value) => fields.append((number, 0, value)),
            Payload::Fixed32(value) => fields.append((number, 1, value)),
            Payload::Fixed64(value) => fields.append((number, 2, value)),
            Payload::Delimited(bytes) => fields.append((number, 3, bytes)),
            Payload::Group(body) => fields.append((number, 4, body)),
        }?;
        pace(py, fields.len())?;
    }
    Ok(fields)
}

/// The reverse of `split_fields`.
#[pyfunction]
#[pyo3(signature = (fields, /))]
fn join_fields(fields: Vec<(i128, u8, Bound<'_, PyAny>)>) -> PyResult<Vec<u8>> {
    let mut out = Vec::new();
    for (number, kind, value) in &fields {
        let Some(number) = u32::try_from(*number).ok().filter(|n| (1..=MAX_NUMBER).contains(n))
        else {
            let message = format!("a field number is from 1 to {MAX_NUMBER}, not {number}");
            return Err(PyValueError::new_err(message));
        };
        let unsigned = |bits: u32| match value.extract::<i128>()? {
            found if found >> bits == 0 => Ok(found as u64),
            found => Err(PyValueError::new_err(format!(
                "unknown field {number} takes an unsigned number of {bits} bits, not {found}"
            ))),
        };
        let payload = match kind {
            0 => Payload::Varint(unsigned(64)?),
            1 => Payload::Fixed32(unsigned(32)? as u32),
            2 => Payload::Fixed64(unsigned(64)?),
            3 => Payload::Delimited(value.extract()?),
            _ => Payload::Group(value.extract()?),
        };
        payload.put(number, &mut out);
    }
    check_fields(&out)?;
    Ok(out)
}

/// The deterministic form of encoded fields.
#[pyfunction]
#[pyo3(signature = (encoded, /))]
fn sort_fields(encoded: &[u8]) -> PyResult<Vec<u8>> {
    canonical_unknown(encoded).or_raise()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_fields, module)?)?;
    module.add_function(wrap_pyfunction!(split_fields, module)?)?;
    module.add_function(wrap_pyfunction!(join_fields, module)?)?;
    module.add_function(wrap_pyfunction!(sort_fields, module)?)
}

//! Evidence on whether bytes were written as the type that they were read as.

use std::collections::VecDeque;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_core::wire::{self, Payload, WireRecords};
use tfproto_core::{MessageType, check};

use crate::raw::{Class, PyMessage};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::detach_if_large;

/// How many levels are looked at, nearest the root first.
const LEVELS: usize = 256;
/// How many elements of one field are among them.
const ELEMENTS: usize = 32;

/// How deep [`valid_start`] follows a fault.
const MENDED_LEVELS: usize = 16;

/// For a sample of a message's levels: the known fields, the unknown fields, those of them that
/// have a known number but another wire type, and the levels in which a value is overridden.
#[pyfunction]
#[pyo3(signature = (message, /))]
pub fn count_fields(message: &Bound<'_, PyMessage>) -> PyResult<(usize, usize, usize, usize)> {
    let root = message.get().view();
    detach_if_large(message.py(), root.size(), || {
        let (mut known, mut unknown, mut clashes, mut repeats) = (0, 0, 0, 0);
        let mut pending = VecDeque::from([root.clone()]);
        for _ in 0..LEVELS {
            let Some(message) = pending.pop_front() else { break };
            let level = message.to_level()?;
            known += level.fields().len();
            repeats += usize::from(level.had_shadowed_data());
            for (number, payload) in WireRecords(level.unknown()) {
                let field = level.ty().field(number);
                unknown += 1;
                clashes += usize::from(field.is_some_and(|f| f.wire != payload.wire_type()));
            }
            let children = level.fields().iter().flat_map(|(_, v)| v.messages().take(ELEMENTS));
            pending.extend(children.take(LEVELS).cloned());
        }
        Ok::<_, tfproto_core::Error>((known, unknown, clashes, repeats))
    })
    .or_raise()
}

/// The valid message that `data` holds before its first fault, with the open levels closed.
#[pyfunction]
#[pyo3(signature = (of, data, /))]
pub fn valid_start<'py>(of: &Bound<'py, PyAny>, data: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    let (py, ty) = (of.py(), Class::from_python(of)?.ty);
    Ok(PyBytes::new(py, &detach_if_large(py, data.len(), || mend(ty, data, MENDED_LEVELS))))
}

fn mend(ty: &'static MessageType, data: &[u8], levels: usize) -> Vec<u8> {
    let mut rest = data;
    loop {
        let mut after = rest;
        let record = wire::key(&mut after).and_then(|(n, wire)| wire::payload(n, wire, &mut after));
        if record.is_err() || check(ty, &rest[..rest.len() - after.len()]).is_err() {
            break;
        }
        rest = after;
    }
    let mut valid = data[..data.len() - rest.len()].to_vec();
    if let Ok((number, wire)) = wire::key(&mut rest)
        && wire == Payload::Delimited(&[]).wire_type()
        && let Some(child) = ty.field(number).and_then(|field| field.kind.message())
        && let Ok(len) = wire::varint(&mut rest)
        && levels > 0
    {
        let body = &rest[..len.min(rest.len() as u64) as usize];
        Payload::Delimited(&mend(child, body, levels - 1)).put(number, &mut valid);
    }
    valid
}

/// The path of the first unknown field, at any depth.
#[pyfunction]
#[pyo3(signature = (message, /))]
pub fn first_unknown_field(message: &Bound<'_, PyMessage>) -> PyResult<Option<String>> {
    let root = message.get().view();
    detach_if_large(message.py(), root.size(), || root.first_unknown_field()).or_raise()
}

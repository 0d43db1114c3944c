//! Evidence on whether bytes were written as the type that they were read as.

use std::collections::VecDeque;

use pyo3::prelude::*;
use tfproto_core::wire::Records;

use crate::PyMessage;
use crate::errors::OrRaise;
use crate::work::detach_if_large;

/// How many levels are looked at, nearest the root first.
const LEVELS: usize = 256;
/// How many elements of one field are among them.
const ELEMENTS: usize = 32;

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
            for (number, payload) in Records(level.unknown()) {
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

/// The path of the first unknown field, at any depth.
#[pyfunction]
#[pyo3(signature = (message, /))]
pub fn first_unknown_field(message: &Bound<'_, PyMessage>) -> PyResult<Option<String>> {
    let root = message.get().view();
    detach_if_large(message.py(), root.size(), || root.first_unknown_field()).or_raise()
}

//! The edits that constructors, helpers, builders and reflection make to a draft.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyList;
use tfproto_core::{Draft, Field, Message, Shape, Value};

use super::{Converter, borrow_element, unknown};
use crate::raw::{self, Class, Member};
use crate::runtime::errors::OrRaise;
use crate::schema::names::UNKNOWN_FIELDS;

/// A change to one field. Its values are already converted, so applying it calls no Python.
pub enum Edit {
    Set(Value<'static>),
    Clear,
    /// Clears whichever member is set of the field's oneof.
    ClearOneof,
    Push(Value<'static>),
    Extend(Value<'static>),
    Put(Value<'static>, Value<'static>),
    Remove(Value<'static>),
}

impl Edit {
    pub fn apply(self, field: &'static Field, draft: &mut Draft<'static>) {
        match self {
            Self::Set(value) => draft.set(field, value),
            Self::Clear => _ = draft.clear(field),
            Self::ClearOneof => {
                let member = field.oneof.and_then(|oneof| draft.level().oneof_member(oneof));
                draft.clear(member.unwrap_or(field));
            }
            Self::Push(element) => draft.push(field, element),
            Self::Extend(more) => draft.extend(field, more),
            Self::Put(key, value) => draft.put(field, key, value),
            Self::Remove(key) => draft.remove(field, &key),
        }
    }
}

/// A longer list takes the general way, which watches its size and can be interrupted.
const LONGEST_BORROWED: usize = 1 << 18;

/// Sets a field from Python's usual objects, with no copy of them on the way. This calls no Python.
///
/// If it gives `false`, the field holds any value, and has to be set in the general way.
#[inline(always)]
fn try_set(draft: &mut Draft<'_>, member: &'static Member, object: &Bound<'_, PyAny>) -> bool {
    let field = member.field;
    match field.shape {
        Shape::Singular => matches!(&borrow_element(member, object), Some(value) if draft.try_set(field, value)),
        Shape::Repeated if !field.packed => object.cast_exact::<PyList>().is_ok_and(|list| {
            let push = |draft: &mut Draft<'_>, item| {
                matches!(&borrow_element(member, &item), Some(value) if draft.try_push(field, value))
            };
            draft.clear(field);
            list.len() <= LONGEST_BORROWED && list.iter().all(|item| push(draft, item))
        }),
        _ => false,
    }
}

/// Sets fields by name, as one call's keywords or one dict's entries do. `None` clears a field.
pub struct Assignments {
    class: &'static Class,
    draft: Draft<'static>,
    /// How many dicts enclose this one.
    depth: usize,
    oneof_members: Vec<&'static Field>,
}

impl Assignments {
    #[inline(always)]
    pub fn new(class: &'static Class, draft: Draft<'static>, depth: usize) -> Self {
        Self { class, draft, depth, oneof_members: Vec::new() }
    }

    #[inline(always)]
    pub fn assign(&mut self, name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let Some(member) = self.class.member_named(name) else {
            return raw::within_pyo3(name.py(), || self.assign_other(name, value));
        };
        let field = member.field;
        if value.is_none() {
            self.draft.clear(field);
            return Ok(());
        }
        if field.oneof.is_some() {
            self.claim_oneof(field)?;
        }
        if !try_set(&mut self.draft, member, value) {
            self.draft.set(field, Converter::nested(member, self.depth).field(value)?);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn finish(self) -> PyResult<Message<'static>> {
        self.draft.finish().or_raise()
    }

    fn claim_oneof(&mut self, field: &'static Field) -> PyResult<()> {
        if let Some(rival) = self.oneof_members.iter().find(|other| other.oneof == field.oneof) {
            let (ty, first, second) = (self.class.ty.full_name, rival.name, field.name);
            return Err(PyValueError::new_err(format!(
                "{first} and {second} are in the same oneof of {ty}, so only one can be set"
            )));
        }
        self.oneof_members.push(field);
        Ok(())
    }

    #[cold]
    fn assign_other(&mut self, name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        if !name.eq(UNKNOWN_FIELDS)? {
            return Err(PyTypeError::new_err(self.class.no_such_field(name)));
        }
        let encoded = if value.is_none() { Vec::new() } else { unknown::from_python(value)? };
        unknown::set(self.draft.level(), &encoded)
    }
}

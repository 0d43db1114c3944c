//! The edits that constructors, helpers, builders and reflection make to a level.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use tfproto_core::{Field, Level, Value};

use crate::class::Class;
use crate::convert::Reader;
use crate::unknown;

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
    #[inline(always)]
    pub fn apply(self, field: &'static Field, level: &mut Level<'static>) {
        match self {
            Self::Set(value) => level.set(field, value),
            Self::Clear => _ = level.take(field),
            Self::ClearOneof => {
                let member = field.oneof.and_then(|oneof| level.oneof_member(oneof));
                level.take(member.unwrap_or(field));
            }
            Self::Push(element) => level.push(field, element),
            Self::Extend(more) => level.modify(field, |value| value.extend(more)),
            Self::Put(key, value) => _ = level.put(field, key, value),
            Self::Remove(key) => level.remove(field, &key),
        }
    }
}

/// Sets fields by name, as one call's keywords or one dict's entries do. `None` clears a field.
pub struct Assignments {
    class: &'static Class,
    level: Level<'static>,
    /// How many dicts enclose this one.
    depth: usize,
    oneof_members: Vec<&'static Field>,
}

impl Assignments {
    #[inline(always)]
    pub fn new(class: &'static Class, level: Level<'static>, depth: usize) -> Self {
        Self { class, level, depth, oneof_members: Vec::new() }
    }

    #[inline(always)]
    pub fn assign(&mut self, name: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let Some(member) = self.class.member_named(name) else {
            return self.assign_other(name, value);
        };
        let field = member.field;
        if value.is_none() {
            self.level.take(field);
            return Ok(());
        }
        if field.oneof.is_some() {
            self.claim_oneof(field)?;
        }
        self.level.set(field, Reader::nested(member, self.depth).field(value)?);
        Ok(())
    }

    #[inline(always)]
    pub fn finish(self) -> Level<'static> {
        self.level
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
        if !name.eq(unknown::KEYWORD)? {
            return Err(PyTypeError::new_err(self.class.no_such_field(name)));
        }
        let encoded = if value.is_none() { Vec::new() } else { unknown::from_python(value)? };
        unknown::set(&mut self.level, &encoded)
    }
}

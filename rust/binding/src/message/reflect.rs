//! Presence, and fields chosen at run time.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use tfproto_core::Field;
use tfproto_core::schema::Oneof;

use crate::PyMessage;
use crate::class::{Class, Member};
use crate::convert::Reader;
use crate::descriptors::FieldDescriptor;
use crate::errors::{no_such, type_name};

/// The member for a field's name or descriptor.
pub fn find_member(class: &'static Class, field: &Bound<'_, PyAny>) -> PyResult<&'static Member> {
    if field.is_instance_of::<PyString>() {
        return class
            .member_named(field)
            .ok_or_else(|| PyValueError::new_err(class.no_such_field(field)));
    }
    match field.cast::<FieldDescriptor>().map(|descriptor| descriptor.get().0) {
        Ok(field) if field.owner == class.ty => Ok(&class.members[field.index]),
        Ok(field) => Err(PyValueError::new_err(format!(
            "{} is not a field of {}",
            field.full_name, class.ty.full_name
        ))),
        Err(_) => Err(PyTypeError::new_err(format!(
            "expected a field's name or descriptor, not {}",
            type_name(field)
        ))),
    }
}

/// The index of a oneof.
pub fn find_oneof(py: Python<'_>, class: &'static Class, name: &str) -> PyResult<usize> {
    let names = || class.ty.oneofs().iter().map(|oneof| oneof.name);
    let missing = || PyValueError::new_err(no_such(py, class.ty.full_name, "oneof", name, names()));
    names().position(|known| known == name).ok_or_else(missing)
}

/// The field that `has_field` asks about, or the members of the oneof that it names.
pub fn fields_with_presence(
    class: &'static Class,
    field: &Bound<'_, PyAny>,
) -> PyResult<&'static [&'static Field]> {
    let member = match class.member_named(field) {
        Some(member) => member,
        None => {
            let is_named =
                |oneof: &&Oneof| field.cast::<PyString>().is_ok_and(|name| name == oneof.name);
            if let Some(oneof) = class.ty.oneofs().iter().find(is_named) {
                return Ok(&oneof.fields);
            }
            find_member(class, field)?
        }
    };
    if member.field.has_presence {
        return Ok(std::slice::from_ref(&member.field));
    }
    Err(PyValueError::new_err(format!(
        "{} has no presence: compare it with its default instead",
        member.field.full_name
    )))
}

#[pymethods]
impl PyMessage {
    /// The name of the member that is set of a oneof, or `None`.
    #[pyo3(signature = (oneof, /))]
    fn which_oneof(this: &Bound<'_, Self>, oneof: &str) -> PyResult<Option<&'static Py<PyString>>> {
        let (class, is_set) = (this.get().class(), Self::presence(this)?);
        let oneof = &class.ty.oneofs()[find_oneof(this.py(), class, oneof)?];
        let field = oneof.fields.iter().find(|field| is_set(field));
        Ok(field.map(|field| &class.members[field.index].interned_name))
    }

    /// The value of a field or an extension, given by name or by descriptor.
    #[pyo3(signature = (field, /))]
    fn get_field<'py>(
        this: &Bound<'py, Self>,
        field: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::read(this, find_member(this.get().class(), field)?)
    }

    /// The value of the field or extension with a number.
    #[pyo3(signature = (number, /))]
    fn get_field_by_number<'py>(
        this: &Bound<'py, Self>,
        number: i64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let class = this.get().class();
        let Some(field) = u32::try_from(number).ok().and_then(|number| class.ty.field(number))
        else {
            return Err(PyValueError::new_err(format!(
                "{} has no field {number}",
                class.ty.full_name
            )));
        };
        Self::read(this, &class.members[field.index])
    }

    /// Whether a field with presence, or any member of a oneof, is set.
    #[pyo3(signature = (field, /))]
    fn has_field(this: &Bound<'_, Self>, field: &Bound<'_, PyAny>) -> PyResult<bool> {
        let is_set = Self::presence(this)?;
        Ok(fields_with_presence(this.get().class(), field)?.iter().any(|field| is_set(field)))
    }

    /// A copy with one field replaced.
    #[pyo3(signature = (field, value, /))]
    fn with_field<'py>(
        &self,
        field: &Bound<'py, PyAny>,
        value: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let member = find_member(self.class(), field)?;
        self.edited(field.py(), |draft| {
            Reader::new(member).field(value).map(|v| draft.set(member.field, v))
        })
    }

    /// A copy with one field unset.
    #[pyo3(signature = (field, /))]
    fn clear_field<'py>(&self, field: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let class = self.class();
        self.edited(field.py(), |draft| find_member(class, field).map(|m| _ = draft.clear(m.field)))
    }

    /// The descriptor and value of each field and extension that is set, by number.
    fn list_fields<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<Vec<(FieldDescriptor, Bound<'py, PyAny>)>> {
        let is_set = Self::presence(this)?;
        let set = this.get().class().members.iter().filter(|m| is_set(m.field));
        set.map(|member| Ok((FieldDescriptor(member.field), Self::read(this, member)?))).collect()
    }
}

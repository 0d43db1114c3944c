//! Presence, and fields chosen at run time.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::classes::descriptors::FieldDescriptor;
use crate::classes::lookup::{fields_with_presence, find_member, find_oneof};
use crate::convert::{Converter, read_attribute};
use crate::raw::PyMessage;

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
        read_attribute(this, find_member(this.get().class(), field)?)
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
        read_attribute(this, &class.members[field.index])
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
            Converter::new(member).field(value).map(|v| draft.set(member.field, v))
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
        set.map(|member| Ok((FieldDescriptor(member.field), read_attribute(this, member)?)))
            .collect()
    }
}

//! Builders: one mutable level, which `build` freezes.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use tfproto_core::{Draft, Field};

use super::lens::Update;
use super::lookup::{fields_with_presence, find_member, find_oneof};
use crate::convert::{Converter, to_python, unknown};
use crate::raw::{Backing, Builder, Class, Member, PyMessage};
use crate::runtime::errors::OrRaise;

impl Builder {
    #[inline]
    pub fn start<'py>(
        py: Python<'py>,
        class: &'static Class,
        prototype: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, Self>> {
        let draft = match prototype.filter(|prototype| !prototype.is_none()) {
            Some(prototype) => {
                class.expect_instance(prototype, "the prototype must be")?.draft(py)?
            }
            None => Draft::new(class.ty),
        };
        Self::new(py, class, draft)
    }

    pub fn has_any(&self, py: Python<'_>, fields: &[&Field]) -> PyResult<bool> {
        let mut draft = self.draft.lock(py)?;
        Ok(fields.iter().any(|field| draft.level().get(field).is_some()))
    }

    pub fn read<'py>(
        &self,
        py: Python<'py>,
        member: &'static Member,
    ) -> PyResult<Bound<'py, PyAny>> {
        let value = self.draft.lock(py)?.level().get(member.field).cloned();
        to_python(py, member, value.as_ref(), Backing::SHARED)
    }
}

#[pymethods]
impl Builder {
    /// The message as it now stands. The builder can go on, and does not change the message.
    fn build<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMessage>> {
        self.class.wrap(py, self.freeze(py)?)
    }

    /// Unset every field.
    fn clear(this: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        *this.get().draft.lock(this.py())? = Draft::new(this.get().class.ty);
        Ok(this)
    }

    /// Merge a message in, by protobuf's rules.
    #[pyo3(signature = (message, /))]
    fn merge_from<'py>(
        this: Bound<'py, Self>,
        message: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let other = this.get().class.expect_instance(message, "merge_from takes")?.share(this.py());
        let merged = this.get().draft.lock(this.py())?.level().merge_from(&other);
        merged.or_raise().map(|()| this)
    }

    /// Make edits at any depth, in order, with the lenses of `Message.update`. If one fails, none is
    /// made. A function given to `modify` cannot use the builder.
    #[pyo3(signature = (*functions))]
    fn update<'py>(
        this: Bound<'py, Self>,
        functions: &Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, Self>> {
        let (py, builder) = (this.py(), this.get());
        let updates = functions.iter().map(|function| Update::of(builder.class, &function));
        let updates = updates.collect::<PyResult<Vec<_>>>()?;
        let mut draft = builder.draft.lock(py)?;
        let apply = |message, update: &Bound<'_, Update>| update.get().apply(py, message);
        let updated = updates.iter().try_fold(draft.snapshot().or_raise()?, apply)?;
        *draft = Draft::of(&updated).or_raise()?;
        drop(draft);
        Ok(this)
    }

    /// The name of the member that is set of a oneof, or `None`.
    #[pyo3(signature = (oneof, /))]
    fn which_oneof(&self, py: Python<'_>, oneof: &str) -> PyResult<Option<&'static Py<PyString>>> {
        let index = find_oneof(py, self.class, oneof)?;
        let members = &self.class.members;
        Ok(self
            .draft
            .lock(py)?
            .level()
            .oneof_member(index)
            .map(|field| &members[field.index].interned_name))
    }

    /// The value of a field or an extension, given by name or by descriptor.
    #[pyo3(signature = (field, /))]
    fn get_field<'py>(&self, field: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.read(field.py(), find_member(self.class, field)?)
    }

    /// Whether a field with presence, or any member of a oneof, is set.
    #[pyo3(signature = (field, /))]
    fn has_field(&self, field: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.has_any(field.py(), fields_with_presence(self.class, field)?)
    }

    /// Replace one field.
    #[pyo3(signature = (field, value, /))]
    fn set_field<'py>(
        this: Bound<'py, Self>,
        field: &Bound<'py, PyAny>,
        value: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let member = find_member(this.get().class, field)?;
        let value = Converter::new(member).field(value)?;
        this.get().draft.lock(this.py())?.set(member.field, value);
        Ok(this)
    }

    /// Unset one field.
    #[pyo3(signature = (field, /))]
    fn clear_field<'py>(
        this: Bound<'py, Self>,
        field: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let member = find_member(this.get().class, field)?;
        this.get().draft.lock(this.py())?.clear(member.field);
        Ok(this)
    }

    /// The fields that the schema does not know.
    #[getter]
    fn unknown_fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let encoded = self.draft.lock(py)?.level().unknown().to_vec();
        unknown::to_python(py, &encoded)
    }

    /// Replace the unknown fields.
    #[pyo3(signature = (fields, /))]
    fn set_unknown_fields<'py>(
        this: Bound<'py, Self>,
        fields: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let encoded = unknown::from_python(fields)?;
        unknown::set(this.get().draft.lock(this.py())?.level(), &encoded)?;
        Ok(this)
    }

    fn __setattr__(&self, name: &Bound<'_, PyAny>, _value: &Bound<'_, PyAny>) -> PyResult<()> {
        Err(self.class.refuse_assignment(name, "a builder's fields are not assigned", "set"))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("{}.to_builder()", self.build(py)?.get().__repr__(py)?))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<impl IntoPyObject<'py>> {
        let py = this.py();
        let to_builder = py.import("operator")?.call_method1("methodcaller", ("to_builder",))?;
        Ok((to_builder, (this.get().build(py)?,)))
    }
}

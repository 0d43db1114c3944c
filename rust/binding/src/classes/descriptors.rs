//! Descriptors: what the schema says of each message, field, oneof and enum.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMappingProxy, PyTuple, PyType};
use tfproto_core::{EnumType, Field, Kind, MessageType, Shape};

use crate::convert::to_python;
use crate::raw::{Backing, Class, EnumClass, Member};

/// A message type.
#[pyclass(frozen, eq, hash, immutable_type, module = "tfproto")]
#[derive(PartialEq, Hash)]
pub struct MessageDescriptor(pub &'static MessageType);

/// A field or an extension.
#[pyclass(frozen, eq, hash, immutable_type, module = "tfproto")]
#[derive(PartialEq, Hash)]
pub struct FieldDescriptor(pub &'static Field);

/// A group of fields of which at most one is set.
#[pyclass(frozen, eq, hash, immutable_type, module = "tfproto")]
#[derive(PartialEq, Hash)]
pub struct OneofDescriptor(&'static MessageType, usize);

/// An enum type.
#[pyclass(frozen, eq, hash, immutable_type, module = "tfproto")]
#[derive(PartialEq, Hash)]
pub struct EnumDescriptor(pub &'static EnumType);

fn tuple<'py, T: IntoPyObject<'py>>(
    py: Python<'py>,
    items: impl Iterator<Item = T>,
) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, items.collect::<Vec<_>>())
}

fn mapping<'py, K: IntoPyObject<'py>, V: IntoPyObject<'py>>(
    py: Python<'py>,
    mut entries: impl Iterator<Item = (K, V)>,
) -> PyResult<Bound<'py, PyMappingProxy>> {
    let dict = PyDict::new(py);
    entries.try_for_each(|(key, value)| dict.set_item(key, value))?;
    Ok(PyMappingProxy::new(py, dict.as_mapping()))
}

#[pymethods]
impl MessageDescriptor {
    #[getter]
    fn name(&self) -> &str {
        self.0.proto.name()
    }

    #[getter]
    fn full_name(&self) -> &str {
        self.0.full_name
    }

    /// The name of the .proto file.
    #[getter]
    fn file(&self) -> &str {
        self.0.file.name()
    }

    #[getter]
    fn package(&self) -> &str {
        self.0.file.package()
    }

    /// The fields, in the order of the .proto file.
    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        tuple(py, self.0.declared_fields().map(FieldDescriptor))
    }

    #[getter]
    fn fields_by_name<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMappingProxy>> {
        mapping(py, self.0.declared_fields().map(|field| (field.name, FieldDescriptor(field))))
    }

    #[getter]
    fn fields_by_number<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMappingProxy>> {
        mapping(py, self.0.declared_fields().map(|field| (field.number, FieldDescriptor(field))))
    }

    /// The schema's extensions of this type, by number.
    #[getter]
    fn extensions<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        tuple(py, self.0.fields().iter().filter(|field| field.is_extension).map(FieldDescriptor))
    }

    #[getter]
    fn oneofs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        tuple(py, (0..self.0.oneofs().len()).map(|index| OneofDescriptor(self.0, index)))
    }

    /// The message types declared inside this one, without the entries of maps.
    #[getter]
    fn nested_types<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        tuple(py, self.0.nested_messages().filter(|ty| !ty.is_map_entry()).map(Self))
    }

    #[getter]
    fn enum_types<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        tuple(py, self.0.nested_enums().map(EnumDescriptor))
    }

    #[getter]
    fn deprecated(&self) -> bool {
        self.0.proto.options.as_ref().is_some_and(|options| options.deprecated())
    }

    #[getter]
    fn python_class<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyType>> {
        Ok(Class::of(py, self.0).subtype(py)?.bind(py).clone())
    }

    fn __repr__(&self) -> String {
        format!("<message {}>", self.0.full_name)
    }
}

impl FieldDescriptor {
    fn member(&self, py: Python<'_>) -> &'static Member {
        &Class::of(py, self.0.owner).members[self.0.index]
    }
}

#[pymethods]
impl FieldDescriptor {
    #[getter]
    fn name(&self) -> &str {
        self.0.name
    }

    #[getter]
    fn full_name(&self) -> &str {
        &self.0.full_name
    }

    /// The attribute and keyword, which may have a trailing underscore.
    #[getter]
    fn python_name(&self, py: Python<'_>) -> &str {
        &self.member(py).name
    }

    #[getter]
    fn json_name(&self) -> &str {
        &self.0.json_name
    }

    #[getter]
    fn number(&self) -> u32 {
        self.0.number
    }

    /// The type's keyword, such as `int32`, or `enum`, `message` or `group`.
    #[getter]
    fn r#type(&self) -> &str {
        if self.0.is_group() { "group" } else { self.0.kind.name() }
    }

    /// `optional`, `required` or `repeated`.
    #[getter]
    fn label(&self) -> &str {
        match self.0.shape {
            Shape::Singular if self.0.is_required() => "required",
            Shape::Singular => "optional",
            _ => "repeated",
        }
    }

    /// Whether the label is `repeated`, as a map's is.
    #[getter]
    fn is_repeated(&self) -> bool {
        !self.0.is_singular()
    }

    /// Whether this is a map. Its `message_type` then has the fields `key` and `value`.
    #[getter]
    fn is_map(&self) -> bool {
        matches!(self.0.shape, Shape::Map { .. })
    }

    #[getter]
    fn is_packed(&self) -> bool {
        self.0.packed
    }

    #[getter]
    fn is_extension(&self) -> bool {
        self.0.is_extension
    }

    #[getter]
    fn has_presence(&self) -> bool {
        self.0.has_presence
    }

    #[getter]
    fn deprecated(&self) -> bool {
        self.0.is_deprecated()
    }

    #[getter]
    fn message_type(&self) -> Option<MessageDescriptor> {
        self.0.kind.message().map(MessageDescriptor)
    }

    #[getter]
    fn enum_type(&self) -> Option<EnumDescriptor> {
        if let Kind::Enum(ty) = self.0.kind { Some(EnumDescriptor(ty)) } else { None }
    }

    #[getter]
    fn containing_type(&self) -> MessageDescriptor {
        MessageDescriptor(self.0.owner)
    }

    #[getter]
    fn containing_oneof(&self) -> Option<OneofDescriptor> {
        self.0.oneof.map(|index| OneofDescriptor(self.0.owner, index))
    }

    /// What the field reads as when it is unset.
    #[getter]
    fn default_value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, self.member(py), None, Backing::SHARED)
    }

    fn __repr__(&self) -> String {
        format!("<field {}>", self.0.full_name)
    }
}

#[pymethods]
impl OneofDescriptor {
    #[getter]
    fn name(&self) -> &str {
        self.0.oneofs()[self.1].name
    }

    #[getter]
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        tuple(py, self.0.oneofs()[self.1].fields.iter().copied().map(FieldDescriptor))
    }

    fn __repr__(&self) -> String {
        format!("<oneof {}.{}>", self.0.full_name, self.name())
    }
}

#[pymethods]
impl EnumDescriptor {
    #[getter]
    fn name(&self) -> &str {
        self.0.proto.name()
    }

    #[getter]
    fn full_name(&self) -> &str {
        self.0.full_name
    }

    /// The number of each name, aliases included, in the order of the .proto file.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMappingProxy>> {
        mapping(py, self.0.values().map(|value| (value.name, value.number)))
    }

    /// The names that are marked as deprecated.
    #[getter]
    fn deprecated_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let values = self.0.proto.value.iter();
        tuple(
            py,
            values.filter(|v| v.options.as_ref().is_some_and(|o| o.deprecated())).map(|v| v.name()),
        )
    }

    /// Whether fields refuse a number that has no name, as in proto2.
    #[getter]
    fn is_closed(&self) -> bool {
        self.0.closed
    }

    #[getter]
    fn python_class<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyType>> {
        Ok(EnumClass::of(py, self.0)?.class.bind(py).clone())
    }

    fn __repr__(&self) -> String {
        format!("<enum {}>", self.0.full_name)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<MessageDescriptor>()?;
    module.add_class::<FieldDescriptor>()?;
    module.add_class::<OneofDescriptor>()?;
    module.add_class::<EnumDescriptor>()
}

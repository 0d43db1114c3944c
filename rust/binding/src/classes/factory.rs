//! Makes the Python class of a message type, of its builder, or of an enum type.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use tfproto_core::{EnumType, Field, MessageType};

use super::descriptors::{EnumDescriptor, MessageDescriptor};
use super::entries::{self, FIELD_METHOD_CALL};
use super::field_methods::{self, Receiver};
use super::message::add_any_methods;
use crate::raw::{self, Builder, Class, EnumClass, Factory, PyMessage, Subtype};
use crate::schema::names::{Namespace, module_and_qualname};
use crate::schema::{docstrings, pickled_form};

pub static FACTORY: Factory = Factory { message, builder, enumeration };

fn message(py: Python<'_>, class: &'static Class) -> PyResult<Subtype<PyMessage>> {
    let slots = class.members.len() + PyMessage::EXTRA_SLOTS;
    Subtype::new(py, class, class.qualname(), slots, |made, namespace| {
        let mut names = fill_shared(class, namespace, docstrings::of_message(class.ty))?;
        namespace.set_item("parse_from", entries::bound_parse_from(made)?)?;
        namespace.set_item("__match_args__", PyTuple::empty(py))?;
        namespace.set_item("Builder", class.builder_subtype(py)?.bind(py))?;
        for ty in class.ty.nested_messages().filter(|ty| !ty.is_map_entry()) {
            namespace.set_item(names.claim(ty.proto.name()), Nested(Lazy::Message(ty)))?;
        }
        for ty in class.ty.nested_enums() {
            namespace.set_item(names.claim(ty.proto.name()), Nested(Lazy::Enum(ty)))?;
        }
        for Field { name, number, .. } in class.ty.declared_fields() {
            let constant = format!("{}_FIELD_NUMBER", name.to_ascii_uppercase());
            namespace.set_item(names.claim(constant), number)?;
        }
        add_any_methods(class.ty, namespace)?;
        field_methods::add_all(class, Receiver::Message, FIELD_METHOD_CALL, &mut names, namespace)
    })
}

fn builder(py: Python<'_>, class: &'static Class) -> PyResult<Subtype<Builder>> {
    let qualname = format!("{}.Builder", class.qualname());
    Subtype::new(py, class, &qualname, 0, |made, namespace| {
        let doc = format!("A mutable `{}`. `build()` freezes it.", class.qualname());
        let mut names = fill_shared(class, namespace, doc)?;
        namespace.set_item("build", raw::adopted_method(made, "build")?)?;
        field_methods::add_all(class, Receiver::Builder, FIELD_METHOD_CALL, &mut names, namespace)
    })
}

/// Adds what a message class and its builder both have, and gives the names that are taken.
fn fill_shared(
    class: &'static Class,
    namespace: &Bound<'_, PyDict>,
    doc: String,
) -> PyResult<Namespace> {
    namespace.set_item("__module__", class.module_and_qualname().0)?;
    namespace.set_item("__doc__", doc)?;
    namespace.set_item("DESCRIPTOR", MessageDescriptor(class.ty))?;
    let mut names = Namespace::new();
    class.attributes().for_each(|member| _ = names.claim(&*member.name));
    Ok(names)
}

fn enumeration<'py>(py: Python<'py>, ty: &'static EnumType) -> PyResult<Bound<'py, PyType>> {
    let (module, qualname) = module_and_qualname(ty.schema, ty.file.package(), ty.full_name);
    let arguments = (EnumDescriptor(ty), module, qualname, pickled_form(py, ty.schema));
    Ok(py.import("tfproto._enums")?.call_method1("make_enum", arguments)?.cast_into()?)
}

/// A class inside a message class. It is made when it is first looked up.
#[pyclass(frozen, module = "tfproto._native")]
struct Nested(Lazy);

enum Lazy {
    Message(&'static MessageType),
    Enum(&'static EnumType),
}

#[pymethods]
impl Nested {
    fn __get__<'py>(
        &self,
        py: Python<'py>,
        _instance: Option<&Bound<'py, PyAny>>,
        _owner: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyType>> {
        Ok(match self.0 {
            Lazy::Message(ty) => Class::of(py, ty).subtype(py)?.bind(py),
            Lazy::Enum(ty) => EnumClass::of(py, ty)?.class.bind(py),
        }
        .clone())
    }
}

//! Finding a class, a field or a oneof by its name.

use pyo3::exceptions::{PyKeyError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use tfproto_core::schema::Oneof;
use tfproto_core::{Field, Schema};

use super::descriptors::FieldDescriptor;
use crate::raw::{Class, EnumClass, Member, type_name};
use crate::runtime::errors::no_such;
use crate::schema::bundled;

/// The message or enum class with a full name, or a `KeyError` that suggests a near one.
pub fn find_class<'py>(
    py: Python<'py>,
    schema: &'static Schema,
    full_name: &str,
) -> PyResult<Bound<'py, PyType>> {
    if let Some(ty) = schema.message(full_name) {
        return Ok(Class::of(py, ty).subtype(py)?.bind(py).clone());
    }
    if let Some(ty) = schema.enumeration(full_name) {
        return Ok(EnumClass::of(py, ty)?.class.bind(py).clone());
    }
    let known = schema.messages().filter(|ty| !ty.is_map_entry()).map(|ty| ty.full_name);
    Err(PyKeyError::new_err(no_such(py, "the schema", "type", full_name, known)))
}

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

/// The bundled message or enum class with a full name, such as `tensorflow.CostGraphDef.Node`.
#[pyfunction]
#[pyo3(signature = (full_name, /))]
fn message_type<'py>(py: Python<'py>, full_name: &str) -> PyResult<Bound<'py, PyType>> {
    find_class(py, bundled(), full_name)
}

/// The names of the top-level messages and enums of a bundled package.
#[pyfunction]
#[pyo3(signature = (package, /))]
fn package_members(package: &str) -> Vec<&'static str> {
    let files = bundled().files.iter().filter(|file| file.package() == package);
    let names = files.flat_map(|file| {
        let enums = file.enum_type.iter().map(|proto| proto.name());
        file.message_type.iter().map(|proto| proto.name()).chain(enums)
    });
    names.collect()
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(message_type, module)?)?;
    module.add_function(wrap_pyfunction!(package_members, module)?)
}

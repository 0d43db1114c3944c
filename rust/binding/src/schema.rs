//! The bundled schema, and looking types up by name.

use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};
use tfproto_core::{Once, OnceRef, Schema};

use crate::class::Class;
use crate::enums::EnumClass;
use crate::errors::no_such;

static DESCRIPTORS: &[u8] = include_bytes!("../../../python/tfproto/messages/descriptors.binpb");

pub fn bundled() -> &'static Schema {
    static SCHEMA: OnceRef<Schema> = OnceRef::new();
    SCHEMA.get_or_init(|| Schema::trusted(DESCRIPTORS).expect("the bundled descriptors decode"))
}

pub fn is_bundled(schema: &Schema) -> bool {
    std::ptr::eq(schema, bundled())
}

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

/// The descriptor set that a pickle needs, if any. It is one object, so a pickle holds it once.
pub fn pickled_form(py: Python<'_>, schema: &'static Schema) -> Option<&'static Py<PyBytes>> {
    static SETS: Registry<Once<Py<PyBytes>>> = Registry::new();
    let make = || PyBytes::new(py, schema.descriptor_set).unbind();
    (!is_bundled(schema)).then(|| SETS.get(schema, Once::new).get_or_init(make))
}

/// One value for each schema or type. Like them, it is never freed.
///
/// Its lock is held only by attached threads that call no Python, so `fork` never finds it taken.
pub struct Registry<T: 'static>(LazyLock<Mutex<HashMap<usize, &'static T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Default::default))
    }

    /// `make` runs outside the lock. If threads race, all get the first one's value.
    pub fn get<K>(&self, key: &'static K, make: impl FnOnce() -> T) -> &'static T {
        let key = std::ptr::from_ref(key).addr();
        let table = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = table().get(&key).copied();
        found.unwrap_or_else(|| {
            let made = Box::leak(Box::new(make()));
            table().entry(key).or_insert(made)
        })
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(message_type, module)?)?;
    module.add_function(wrap_pyfunction!(package_members, module)?)
}

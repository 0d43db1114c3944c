//! The bundled schema, and how a schema's names and docstrings are spelled in Python.

pub mod docstrings;
pub mod names;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_core::{Once, OnceRef, Schema};

use crate::runtime::statics::Registry;

static DESCRIPTORS: &[u8] = include_bytes!("../../../../python/tfproto/messages/descriptors.binpb");

pub fn bundled() -> &'static Schema {
    static SCHEMA: OnceRef<Schema> = OnceRef::new();
    SCHEMA.get_or_init(|| Schema::trusted(DESCRIPTORS).expect("the bundled descriptors decode"))
}

pub fn is_bundled(schema: &Schema) -> bool {
    std::ptr::eq(schema, bundled())
}

/// The descriptor set that a pickle needs, if any. It is one object, so a pickle holds it once.
pub fn pickled_form(py: Python<'_>, schema: &'static Schema) -> Option<&'static Py<PyBytes>> {
    static SETS: Registry<Once<Py<PyBytes>>> = Registry::new();
    let make = || PyBytes::new(py, schema.descriptor_set).unbind();
    (!is_bundled(schema)).then(|| SETS.get(schema, Once::new).get_or_init(make))
}

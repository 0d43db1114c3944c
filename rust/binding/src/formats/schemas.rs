//! What `tfproto.Schema` is built on.

use std::path::PathBuf;

use foldhash::HashSet;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};
use tfproto_core::Schema;

use crate::classes::find_class;
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::detach_if_large;
use crate::schema::{bundled, pickled_form};

/// The types of a user's schema.
#[pyclass(frozen, module = "tfproto._native.formats")]
pub struct SchemaTypes(&'static Schema);

#[pymethods]
impl SchemaTypes {
    #[staticmethod]
    fn from_descriptor_set(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        detach_if_large(py, data.len(), || bundled().extend_with_set(data)).or_raise().map(Self)
    }

    #[staticmethod]
    fn compile(py: Python<'_>, names: Vec<String>, include: Vec<PathBuf>) -> PyResult<Self> {
        py.detach(|| bundled().extend_with_sources(&names, &include)).or_raise().map(Self)
    }

    fn descriptor_set(&self, py: Python<'_>) -> Option<&'static Py<PyBytes>> {
        pickled_form(py, self.0)
    }

    fn find<'py>(&self, py: Python<'py>, full_name: &str) -> PyResult<Bound<'py, PyType>> {
        find_class(py, self.0, full_name)
    }

    /// The sorted full names of the types in the schema's files, without map entries.
    fn names(&self) -> Vec<&'static str> {
        let files: HashSet<_> = self
            .0
            .files
            .iter()
            .chain(self.0.shared_files.iter().copied())
            .map(std::ptr::from_ref)
            .collect();
        let types = [self.0, bundled()].into_iter().flat_map(|schema| {
            let messages = schema.messages().filter(|ty| !ty.is_map_entry());
            let enums = schema.enums().map(|ty| (ty.full_name, ty.file));
            messages.map(|ty| (ty.full_name, ty.file)).chain(enums)
        });
        let listed = types.filter(|(_, file)| files.contains(&std::ptr::from_ref(*file)));
        let mut names: Vec<_> = listed.map(|(name, _)| name).collect();
        names.sort_unstable();
        names
    }
}

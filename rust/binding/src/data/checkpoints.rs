//! Checkpoints. Python reads the files, and adds their names to the errors.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};
use tfproto_data::checkpoints::{self, Damage, Stored, table};

use crate::runtime::errors::exception;
use crate::runtime::gil::{detach_if_large, paced_list};

fn raised(damage: Damage) -> PyErr {
    exception("DecodeError", "corrupt", &damage.to_string(), |_| Ok(()))
}

/// The keys and values in a checkpoint's index.
#[pyfunction]
pub fn table_entries<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyList>> {
    let entries = detach_if_large(py, data.len(), || table::entries(data)).map_err(raised)?;
    paced_list(py, entries, |(key, value)| Ok((PyBytes::new(py, &key), PyBytes::new(py, &value))))
}

/// Checks one tensor's bytes, which come in pieces.
#[pyclass(module = "tfproto._native.data")]
pub struct TensorCheck(checkpoints::TensorCheck);

#[pymethods]
impl TensorCheck {
    #[new]
    fn new(
        dtype: i32,
        elements: u64,
        size: u64,
        checksum: u32,
        is_big_endian: bool,
    ) -> PyResult<Self> {
        let stored = Stored { dtype, elements, size, checksum, is_big_endian };
        checkpoints::TensorCheck::new(stored).map(Self).map_err(raised)
    }

    fn update(&mut self, py: Python<'_>, piece: &[u8]) -> PyResult<()> {
        detach_if_large(py, piece.len(), || self.0.update(piece)).map_err(raised)
    }

    fn finish(&self) -> PyResult<()> {
        self.0.finish().map_err(raised)
    }
}

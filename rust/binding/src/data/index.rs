//! The index behind `records.Dataset`.

use std::sync::Arc;

use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTraverseError, PyVisit};
use tfproto_data::records::{self, Block, Run};

use super::files::{self, Files};
use super::host::{self, Host};
use super::reader::record;
use crate::raw::Class;
use crate::runtime::errors::OrRaise;

/// A [`Run`] as a pickle holds it: its first number, its little-endian offsets and its checksums.
type Packed<'py> = (u64, Bound<'py, PyBytes>, Bound<'py, PyBytes>);

fn pack<'py>(py: Python<'py>, run: &Run) -> Packed<'py> {
    let offsets: Vec<_> = run.offsets.iter().map(|at| at.to_le_bytes()).collect();
    let bytes = |bytes| PyBytes::new(py, bytes);
    (run.first, bytes(offsets.as_flattened()), bytes(run.checksums.as_flattened()))
}

fn unpack((first, offsets, checksums): &Packed<'_>) -> Run {
    let offsets = offsets.as_bytes().as_chunks().0.iter().copied().map(u64::from_le_bytes);
    let checksums = checksums.as_bytes().as_chunks().0.into();
    Run { first: *first, offsets: offsets.collect(), checksums }
}

/// The one run of a TFRecord file, from its headers alone.
#[pyfunction]
pub fn scan_headers<'py>(source: &Bound<'py, PyAny>) -> PyResult<Packed<'py>> {
    let (py, input) = (source.py(), host::input(source, || Host::weak(source))?);
    Ok(pack(py, &py.detach(|| Run::from_headers(&input)).or_raise()?))
}

/// The runs of one file, from all of its bytes.
#[pyfunction]
pub fn scan_records<'py>(py: Python<'py>, name: &str, file: &Files) -> PyResult<Vec<Packed<'py>>> {
    let reader = file.open_in_order().ok_or_else(|| PyTypeError::new_err("expected a file"))?;
    let runs = py.detach(|| Run::from_reader(name, reader)).or_raise()?;
    Ok(runs.iter().map(|run| pack(py, run)).collect())
}

/// The index, and the sources that it refers to weakly.
#[pyclass(frozen, module = "tfproto._native.data")]
pub struct Index(Arc<records::Index>, Vec<Py<PyAny>>);

#[pymethods]
impl Index {
    /// Takes each run with its source.
    #[new]
    fn new(runs: Vec<(Bound<'_, PyAny>, Packed<'_>)>, framing: &str) -> PyResult<Self> {
        let open =
            |(source, run): &(_, _)| Ok((host::input(source, || Host::weak(source))?, unpack(run)));
        let opened = runs.iter().map(open).collect::<PyResult<_>>()?;
        let index = records::Index::new(opened, files::framing(framing)?).or_raise()?;
        Ok(Self(Arc::new(index), runs.into_iter().map(|(source, _)| source.unbind()).collect()))
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }

    fn runs<'py>(&self, py: Python<'py>) -> Vec<(&Py<PyAny>, Packed<'py>)> {
        self.1.iter().zip(self.0.runs().map(|run| pack(py, run))).collect()
    }

    fn fetch<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        of: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, class) = (indices.py(), of.map(Class::from_python).transpose()?);
        let (indices, mut block) = (self.positions(indices)?, Block::default());
        py.detach(|| self.0.fetch(&indices, &mut block)).or_raise()?;
        (0..block.len()).map(|row| record(py, &block, row, class).or_raise()).collect()
    }

    fn select(this: Bound<'_, Self>, indices: &Bound<'_, PyAny>) -> PyResult<Files> {
        let (index, indices) = (this.get().0.clone(), this.get().positions(indices)?);
        Ok(Files::selected(this.into_any(), index, indices))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.1.iter().try_for_each(|source| visit.call(source))
    }
}

impl Index {
    /// Python's indices, which may count from the end, as positions.
    fn positions(&self, indices: &Bound<'_, PyAny>) -> PyResult<Vec<u64>> {
        let len = self.0.len();
        let position = |index: PyResult<Bound<'_, PyAny>>| {
            let index = index?;
            let found = match index.extract::<i64>() {
                Ok(back @ ..0) => len.checked_add_signed(back),
                Ok(forth) => Some(forth as u64),
                Err(error) if error.is_instance_of::<PyOverflowError>(index.py()) => None,
                Err(error) => return Err(error),
            };
            found.filter(|position| *position < len).ok_or_else(|| {
                PyIndexError::new_err(format!("index {index} is out of range for {len} records"))
            })
        };
        indices.try_iter()?.map(position).collect()
    }
}

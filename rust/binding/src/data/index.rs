//! The index behind `records.Dataset`.

use std::sync::Arc;

use pyo3::exceptions::{PyIndexError, PyOverflowError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_data::records::{self, Block};

use super::reader::record;
use super::sources::{self, Files};
use crate::class::Class;
use crate::errors::OrRaise;

#[pyclass(frozen, module = "tfproto._native.data")]
pub struct Index(Arc<records::Index>);

#[pymethods]
impl Index {
    /// Scans the files, unless it is given what `offsets` gave for them before.
    #[new]
    fn new(
        py: Python<'_>,
        files: Vec<Bound<'_, PyAny>>,
        framing: &str,
        offsets: Option<Vec<Bound<'_, PyBytes>>>,
    ) -> PyResult<Self> {
        let framing = sources::framing(framing)?;
        let inputs = files.iter().map(sources::input).collect::<PyResult<Vec<_>>>()?;
        let unpack = |packed: &Bound<'_, PyBytes>| {
            packed.as_bytes().as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
        };
        let scan = |input| records::Index::scan(input, framing);
        let offsets: Vec<_> = match offsets {
            Some(known) => known.iter().map(unpack).collect(),
            None => py.detach(|| inputs.iter().map(scan).collect::<Result<_, _>>()).or_raise()?,
        };
        let index = records::Index::new(inputs.into_iter().zip(offsets).collect(), framing);
        Ok(Self(Arc::new(index.or_raise()?)))
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }

    fn offsets(&self) -> Vec<Vec<u8>> {
        self.0.offsets().map(|file| file.iter().flat_map(|at| at.to_le_bytes()).collect()).collect()
    }

    fn fetch<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        of: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, class) = (indices.py(), of.map(Class::from_python).transpose()?);
        let (indices, mut block) = (self.positions(indices)?, Block::default());
        py.detach(|| self.0.fetch(&indices, &mut block)).or_raise()?;
        (0..block.len()).map(|row| record(py, &block, row, class)).collect()
    }

    fn select(&self, indices: &Bound<'_, PyAny>) -> PyResult<Files> {
        Ok(Files::selected(self.0.clone(), self.positions(indices)?))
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

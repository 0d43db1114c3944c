//! Writes records, or columns as Examples, to a Python stream.

use foldhash::HashMap;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTraverseError, PyVisit};
use tfproto_data::arrow::ArrowInput;
use tfproto_data::examples::{Dtype, Feature, Input, encode, for_each_window};
use tfproto_data::records::{self, Compression};

use super::capsules::Imported;
use super::files;
use super::inputs::{self, Column};
use super::sources::Item;
use crate::convert::streams;
use crate::raw::type_name;
use crate::runtime::errors::{OrRaise, Raised};
use crate::runtime::gil::{detach_if_large, thread_limit};

#[pyclass(module = "tfproto._native.data")]
pub struct Writer {
    writer: records::Writer,
    /// `None` once the collector has cleared it.
    stream: Option<Py<PyAny>>,
    /// How many records have been taken.
    #[pyo3(get)]
    count: usize,
    /// Whether some bytes failed to reach the stream, which then cannot be made whole.
    is_broken: bool,
    /// The kind that each feature and feature list was first written with.
    dtypes: HashMap<(bool, String), Dtype>,
}

type Drain = fn(&mut records::Writer) -> tfproto_data::Result<Vec<u8>>;

#[pymethods]
impl Writer {
    #[new]
    fn new(stream: Py<PyAny>, framing: &str, compression: Option<&str>) -> PyResult<Self> {
        let known = |name| {
            let mut formats = [Compression::Gzip, Compression::Zlib].into_iter();
            formats.find(|format| format.name() == name).ok_or_else(|| {
                let choices = "None, \"gzip\" or \"zlib\"";
                PyValueError::new_err(format!("compression must be {choices}, not {name:?}"))
            })
        };
        let compression = compression.map(known).transpose()?;
        let writer = records::Writer::new(files::framing(framing)?, compression).or_raise()?;
        let stream = Some(stream);
        Ok(Self { writer, stream, count: 0, is_broken: false, dtypes: HashMap::default() })
    }

    fn write(&mut self, object: &Bound<'_, PyAny>) -> PyResult<()> {
        self.check_unbroken()?;
        let item = Item::new(object, |_| true)?.ok_or_else(|| {
            let (count, found) = (self.count, type_name(object));
            PyTypeError::new_err(format!("record {count} is {found}, not a buffer or a message"))
        })?;
        self.writer.push(item.bytes()).or_raise()?;
        self.count += 1;
        self.send_if_full(object.py())
    }

    fn write_all(&mut self, items: &Bound<'_, PyAny>) -> PyResult<()> {
        items.try_iter()?.try_for_each(|item| self.write(&item?))
    }

    fn write_columns(
        &mut self,
        py: Python<'_>,
        columns: Vec<Column<'_>>,
        round: bool,
        threads: Option<isize>,
    ) -> PyResult<()> {
        let (inputs, rows) = inputs::of_columns(&columns)?;
        self.write_inputs(py, &inputs, rows, round, threads)
    }

    fn write_arrow(
        &mut self,
        table: &Bound<'_, PyAny>,
        round: bool,
        threads: Option<isize>,
    ) -> PyResult<()> {
        let (py, mut batches) = (table.py(), Imported::new(table)?);
        while let Some(batch) = batches.next(py)? {
            let rows = batch.len();
            let columns = ArrowInput::of_table(&batches.field, batch).or_raise()?;
            let inputs: Vec<_> = columns.into_iter().map(inputs::boxed).collect();
            self.write_inputs(py, &inputs, rows, round, threads)?;
        }
        Ok(())
    }

    fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        self.send(py, records::Writer::flush)
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        self.send(py, records::Writer::finish)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.stream)
    }

    fn __clear__(&mut self) {
        self.stream = None;
    }
}

impl Writer {
    fn check_unbroken(&self) -> PyResult<()> {
        if self.is_broken {
            return Err(PyValueError::new_err("an earlier write failed, so records are missing"));
        }
        Ok(())
    }

    fn send_if_full(&mut self, py: Python<'_>) -> PyResult<()> {
        if !self.writer.is_full() {
            return Ok(());
        }
        self.send(py, records::Writer::take)?;
        py.check_signals()
    }

    fn send(&mut self, py: Python<'_>, drain: Drain) -> PyResult<()> {
        self.check_unbroken()?;
        self.is_broken = true;
        let writer = &mut self.writer;
        let bytes = detach_if_large(py, writer.work(), || drain(writer)).or_raise()?;
        let stream =
            self.stream.as_ref().ok_or_else(|| PyValueError::new_err("the writer is closed"))?;
        streams::write_all(stream.bind(py), &PyBytes::new(py, &bytes))?;
        self.is_broken = false;
        Ok(())
    }

    fn write_inputs(
        &mut self,
        py: Python<'_>,
        inputs: &[Box<dyn Input + '_>],
        rows: usize,
        round: bool,
        threads: Option<isize>,
    ) -> PyResult<()> {
        let (framing, threads) = (self.writer.framing, thread_limit(threads)?);
        let write = |features: &[Feature], rows| {
            self.keep_dtypes(features).map_err(Raised)?;
            encode(features, rows, framing, threads, |framed| {
                self.writer.push_framed(framed);
                Python::attach(|py| self.send_if_full(py)).map_err(Raised)
            })?;
            self.count += rows;
            Ok::<_, Raised>(())
        };
        Ok(py.detach(|| for_each_window(inputs, rows, round, write))?)
    }

    fn keep_dtypes(&mut self, features: &[Feature]) -> PyResult<()> {
        for feature in features.iter().filter(|feature| feature.has_kind()) {
            let (name, dtype) = (feature.name, feature.values.dtype());
            let first = *self.dtypes.entry((feature.steps.is_some(), name.into())).or_insert(dtype);
            if first != dtype {
                let (first, now) = (first.name(), dtype.name());
                let message =
                    format!("feature {name:?} was {first} in an earlier batch, but is {now}");
                return Err(PyTypeError::new_err(message));
            }
        }
        Ok(())
    }
}

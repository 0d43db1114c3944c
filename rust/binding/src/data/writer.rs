//! Writes records, or columns as Examples, to a Python stream.

use std::borrow::Cow;

use arrow_buffer::NullBuffer;
use foldhash::HashMap;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_data::Error;
use tfproto_data::arrow::features_of;
use tfproto_data::examples::{
    Dtype, Feature, Nesting, Splits, Typed, encode, narrow_floats, narrow_integers,
};
use tfproto_data::records::{self, Compression};

use super::capsules::import_stream;
use super::sources::{self, Item};
use crate::errors::{OrRaise, Raised, type_name};
use crate::streams;
use crate::work::{detach_if_large, thread_limit};

#[pyclass(module = "tfproto._native.data")]
pub struct Writer {
    writer: records::Writer,
    stream: Py<PyAny>,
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
        let writer = records::Writer::new(sources::framing(framing)?, compression);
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
        rows: usize,
        round: bool,
        threads: Option<isize>,
    ) -> PyResult<()> {
        let features = columns.iter().map(|column| column.feature(round));
        self.write_features(py, &features.collect::<PyResult<Vec<_>>>()?, rows, threads)
    }

    fn write_arrow(
        &mut self,
        table: &Bound<'_, PyAny>,
        round: bool,
        threads: Option<isize>,
    ) -> PyResult<()> {
        let (py, mut batches) = (table.py(), import_stream(table)?);
        // The producer may need the GIL on threads of its own.
        while let Some(batch) = py.detach(|| batches.next()) {
            let batch = batch.map_err(Error::from).or_raise()?;
            let features = py.detach(|| features_of(&batch, round)).or_raise()?;
            self.write_features(py, &features, batch.num_rows(), threads)?;
        }
        Ok(())
    }

    fn flush(&mut self, py: Python<'_>) -> PyResult<()> {
        self.send(py, records::Writer::flush)
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        self.send(py, records::Writer::finish)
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
        streams::write_all(self.stream.bind(py), &PyBytes::new(py, &bytes))?;
        self.is_broken = false;
        Ok(())
    }

    fn write_features(
        &mut self,
        py: Python<'_>,
        features: &[Feature],
        rows: usize,
        threads: Option<isize>,
    ) -> PyResult<()> {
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
        let (framing, threads) = (self.writer.framing, thread_limit(threads)?);
        let take = |framed| {
            self.writer.push_framed(framed);
            Python::attach(|py| self.send_if_full(py)).map_err(Raised)
        };
        py.detach(|| encode(features, rows, framing, threads, take))?;
        self.count += rows;
        Ok(())
    }
}

/// A `tfproto._columns.Column`: a name, values, lists, and the steps of a feature list.
#[derive(FromPyObject)]
struct Column<'py>(String, Values<'py>, Groups<'py>, Option<Groups<'py>>);

#[derive(FromPyObject)]
enum Values<'py> {
    Int64(PyReadonlyArray1<'py, i64>),
    Float(PyReadonlyArray1<'py, f32>),
    UInt64(PyReadonlyArray1<'py, u64>),
    Double(PyReadonlyArray1<'py, f64>),
    Strings(Vec<Bound<'py, PyBytes>>),
}

/// The size of every group or else their splits, and which groups are there if some are not.
#[derive(FromPyObject)]
struct Groups<'py>(usize, Option<PyReadonlyArray1<'py, i64>>, Option<PyReadonlyArray1<'py, bool>>);

impl Column<'_> {
    fn feature(&self, round: bool) -> PyResult<Feature<'_>> {
        let Self(name, values, lists, steps) = self;
        let values = match values {
            Values::Int64(values) => Typed::Int64(Cow::Borrowed(values.as_slice()?)),
            Values::Float(values) => Typed::Float(Cow::Borrowed(values.as_slice()?)),
            Values::UInt64(values) => {
                Typed::Int64(narrow_integers(name, values.as_slice()?, None).or_raise()?.into())
            }
            Values::Double(values) => Typed::Float(
                narrow_floats(name, values.as_slice()?, None, round).or_raise()?.into(),
            ),
            Values::Strings(values) => Typed::Bytes(values.iter().map(|v| v.as_bytes()).collect()),
        };
        let steps = steps.as_ref().map(Groups::nesting).transpose()?;
        Ok(Feature { name, steps, lists: lists.nesting()?, values })
    }
}

impl Groups<'_> {
    fn nesting(&self) -> PyResult<Nesting<'_>> {
        let Self(width, splits, present) = self;
        let splits = match splits {
            // A copy, since another thread could change the array once it has been checked.
            Some(splits) => Splits::Uneven(splits.as_slice()?.to_vec().into()),
            None => Splits::Even(*width),
        };
        let present = present.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        Ok(Nesting { splits, nulls: present.map(NullBuffer::from) })
    }
}

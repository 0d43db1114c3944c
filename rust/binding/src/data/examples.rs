//! Examples as NumPy arrays.

use std::sync::Arc;

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use tfproto_core::interrupt::Ticker;
use tfproto_core::parallel;
use tfproto_data::Batch;
use tfproto_data::examples::{
    self, Column, Dtype, Layout, Parsed, Reading, Spec, Survey, Typed, Types,
};

use super::files::Files;
use super::reader::Reader;
use super::sources::{Item, items, with_source};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::{detach_if_large, paced_list, thread_limit};
use crate::schema::bundled;

pub fn types() -> PyResult<Types> {
    Types::of(bundled()).or_raise()
}

/// A `tfproto._features.Flat`, which Python has checked.
#[derive(FromPyObject)]
pub struct FlatSpec<'py>(String, bool, String, Vec<usize>, String, Bound<'py, PyAny>, bool);

/// The specs, and how the records are to be read for them.
pub fn specs(flat: Vec<FlatSpec>, sequence: bool) -> PyResult<(Reading, Vec<Spec>)> {
    let spec = |FlatSpec(name, is_list, layout, shape, dtype, fill, is_optional)| {
        let layout = match &*layout {
            "fixed" => Layout::Fixed,
            "padded" => Layout::Padded,
            _ => Layout::Ragged,
        };
        let fill = match &*dtype {
            "int64" => Typed::Int64(fill.extract()?),
            "float32" => Typed::Float(fill.extract()?),
            _ => Typed::Bytes(fill.extract()?),
        };
        Ok(Spec { name, is_list, layout, shape, fill, is_optional })
    };
    let reading = if sequence { Reading::Sequence } else { Reading::Example };
    Ok((reading, flat.into_iter().map(spec).collect::<PyResult<_>>()?))
}

#[pyclass(frozen, module = "tfproto._native.data")]
pub struct Parser {
    parser: Arc<examples::Parser>,
    names: Vec<Py<PyString>>,
    sequence: bool,
    /// The class `examples.Ragged`.
    ragged: Py<PyAny>,
}

#[pymethods]
impl Parser {
    #[new]
    fn new(
        py: Python<'_>,
        flat: Vec<FlatSpec>,
        sequence: bool,
        ragged: Py<PyAny>,
    ) -> PyResult<Self> {
        // The `numpy` crate would panic where this raises.
        py.import("numpy")?;
        let (reading, specs) = specs(flat, sequence)?;
        let names = specs.iter().map(|spec| PyString::new(py, &spec.name).unbind()).collect();
        let parser = Arc::new(examples::Parser::new(types()?, reading, specs));
        Ok(Self { parser, names, sequence, ragged })
    }

    fn parse<'py>(
        &self,
        buffers: &Bound<'py, PyAny>,
        threads: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, limit) = (buffers.py(), thread_limit(threads)?);
        let held = items(buffers, &self.parser.types.both())?;
        let batch = Batch::of_items(held.iter().map(Item::bytes).collect());
        let threads = parallel::thread_count(limit, batch.bytes);
        let parsed = detach_if_large(py, batch.bytes, || self.parser.parse(&batch, threads));
        self.arrays(py, parsed.or_raise()?, |row| batch.records[row])
    }

    fn read(
        this: Py<Self>,
        files: Py<Files>,
        size: isize,
        threads: Option<isize>,
    ) -> PyResult<Reader> {
        let parser = this.get().parser.clone();
        Reader::of_batches(
            files,
            size,
            threads,
            parser.specs.iter().any(|spec| spec.fill.dtype() == Dtype::Bytes),
            move |batch, threads| parser.parse(batch, threads),
            move |py, block, parsed| this.get().arrays(py, parsed, |row| block.record(row)),
        )
    }
}

impl Parser {
    /// A dict of features, or for sequences the context, the feature lists and their lengths.
    fn arrays<'py, 'r>(
        &self,
        py: Python<'py>,
        mut parsed: Parsed,
        record: impl Fn(usize) -> &'r [u8],
    ) -> PyResult<Bound<'py, PyAny>> {
        let [features, lists, lengths] = [(); 3].map(|()| PyDict::new(py));
        let (columns, mut ticker) = (std::mem::take(&mut parsed.columns), Ticker::default());
        for ((spec, name), column) in self.parser.specs.iter().zip(&self.names).zip(columns) {
            let Column { values, steps, row_splits, step_splits, .. } = column;
            let shape = match spec.layout {
                Layout::Fixed if !spec.shape.is_empty() => [&[parsed.rows], &*spec.shape].concat(),
                Layout::Padded => [&[parsed.rows, steps], &*spec.shape].concat(),
                _ => Vec::new(),
            };
            let mut value = match values {
                Typed::Int64(values) => array(py, values, shape)?,
                Typed::Float(values) => array(py, values, shape)?,
                Typed::Bytes(spans) => {
                    let mut strings = Vec::with_capacity(spans.len());
                    for span in spans {
                        let string = parsed.string(span, spec, |row| record(row));
                        ticker.tick(string.len() + 16).or_raise()?;
                        strings.push(PyBytes::new(py, string).into_any().unbind());
                    }
                    array(py, strings, shape)?
                }
            };
            let ragged = |values, splits| {
                self.ragged.bind(py).call1((values, PyArray1::<i64>::from_vec(py, splits)))
            };
            match (spec.layout, spec.is_list) {
                (Layout::Ragged, false) => value = ragged(value, row_splits)?,
                (Layout::Ragged, true) => value = ragged(ragged(value, step_splits)?, row_splits)?,
                (_, true) => {
                    let steps = row_splits.windows(2).map(|pair| pair[1] - pair[0]);
                    lengths.set_item(name, PyArray1::from_iter(py, steps))?;
                }
                _ => {}
            }
            if spec.is_list { &lists } else { &features }.set_item(name, value)?;
        }
        if !self.sequence {
            return Ok(features.into_any());
        }
        Ok((features, lists, lengths).into_pyobject(py)?.into_any())
    }
}

/// An array that takes over `values`. An empty `shape` leaves it flat.
fn array<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: Vec<usize>,
) -> PyResult<Bound<'_, PyAny>> {
    let flat = PyArray1::from_vec(py, values);
    if shape.is_empty() { Ok(flat.into_any()) } else { Ok(flat.reshape(shape)?.into_any()) }
}

/// Counts the records, and lists each feature's name, whether it is a feature list, and its stats.
#[pyfunction]
pub fn survey<'py>(
    source: &Bound<'py, PyAny>,
    threads: Option<isize>,
) -> PyResult<(u64, Bound<'py, PyList>)> {
    let (types, threads) = (types()?, thread_limit(threads)?);
    let survey = with_source(source, &types.both(), |source| Survey::of(types, source, threads))?;
    let survey = survey.or_raise()?;
    let found = paced_list(source.py(), survey.sorted(), |stats| {
        let dtype = stats.dtype.as_ref().map(|(dtype, _)| dtype.name());
        let fewest = stats.fewest.min(stats.most);
        Ok((&stats.name, stats.is_list, dtype, stats.present, fewest, stats.most))
    });
    Ok((survey.records, found?))
}

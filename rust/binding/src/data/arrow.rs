//! Records as Arrow tables.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tfproto_core::MessageType;
use tfproto_data::arrow::{self, Convert, ExampleColumns, MessageColumns};

use super::capsules;
use super::examples::{FlatSpec, specs, types};
use super::files::Files;
use super::reader::Reader;
use super::sources::with_source;
use crate::raw::Class;
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::thread_limit;

/// Columns in Arrow's format. pyarrow, Polars and DuckDB take them without a copy.
#[pyclass(frozen, module = "tfproto.records")]
pub struct Table(pub arrow::Table);

#[pymethods]
impl Table {
    /// The interface lets a producer ignore `requested_schema`, and the consumer then casts.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        _ = requested_schema;
        capsules::export_stream(py, self.0.clone())
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsules::export_schema(py, &self.0)
    }

    fn __len__(&self) -> usize {
        self.0.batches.iter().map(|batch| batch.num_rows()).sum()
    }

    #[getter]
    fn column_names(&self) -> Vec<&str> {
        self.0.schema.fields().iter().map(|field| field.name().as_str()).collect()
    }

    fn __repr__(&self) -> String {
        let names = self.column_names();
        let more = if names.len() > 20 { " and more" } else { "" };
        let shown = &names[..names.len().min(20)];
        format!("<tfproto Table of {} rows, with columns {shown:?}{more}>", self.__len__())
    }
}

/// A fixed way to turn records into columns.
#[pyclass(frozen, module = "tfproto._native.data")]
pub struct Columns {
    converter: Arc<dyn Convert>,
    /// The types of message that may stand for a record.
    types: Vec<&'static MessageType>,
}

#[pymethods]
impl Columns {
    #[staticmethod]
    fn of_messages(of: &Bound<'_, PyAny>, fields: Option<Vec<String>>) -> PyResult<Self> {
        let ty = Class::from_python(of)?.ty;
        let converter = Arc::new(MessageColumns::new(ty, fields.as_deref()).or_raise()?);
        Ok(Self { converter, types: vec![ty] })
    }

    #[staticmethod]
    fn of_examples(flat: Vec<FlatSpec>, sequence: bool) -> PyResult<Self> {
        let (types, (reading, specs)) = (types()?, specs(flat, sequence)?);
        let converter = Arc::new(ExampleColumns::new(types, reading, specs));
        Ok(Self { converter, types: types.both().into() })
    }

    fn table(&self, source: &Bound<'_, PyAny>, threads: Option<isize>) -> PyResult<Table> {
        let threads = thread_limit(threads)?;
        let table =
            with_source(source, &self.types, |source| self.converter.table(source, threads))?;
        table.or_raise().map(Table)
    }

    fn read(&self, files: Py<Files>, size: isize, threads: Option<isize>) -> PyResult<Reader> {
        let converter = self.converter.clone();
        Reader::of_batches(
            files,
            size,
            threads,
            false,
            move |batch, threads| converter.convert(batch, threads),
            |py, _, batch| Ok(Bound::new(py, Table(batch.into()))?.into_any()),
        )
    }
}

#[pyfunction]
pub fn examples_to_table(source: &Bound<'_, PyAny>, threads: Option<isize>) -> PyResult<Table> {
    let (types, threads) = (types()?, thread_limit(threads)?);
    let convert = |source: tfproto_data::Source| arrow::examples_to_table(types, source, threads);
    with_source(source, &types.both(), convert)?.or_raise().map(Table)
}

//! Arrow's PyCapsule interface. A consumer moves the struct out of its capsule, and what is left
//! behind is marked as released, so that the capsule's own drop does nothing.

use std::ffi::CStr;

use arrow_array::RecordBatchIterator;
use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tfproto_data::Error;
use tfproto_data::arrow::Table;

use crate::errors::OrRaise;

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";

pub fn export_stream(py: Python<'_>, table: Table) -> PyResult<Bound<'_, PyCapsule>> {
    let batches = RecordBatchIterator::new(table.batches.into_iter().map(Ok), table.schema);
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
}

pub fn export_schema<'py>(py: Python<'py>, table: &Table) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(&*table.schema).map_err(Error::from).or_raise()?;
    PyCapsule::new_with_value(py, schema, SCHEMA)
}

pub fn import_stream(table: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds a valid stream, and `capsule` keeps it alive.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
    table.py().detach(|| RecordBatchStreamReader::try_new(stream)).map_err(Error::from).or_raise()
}

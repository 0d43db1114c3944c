//! Arrow's PyCapsule interface. A consumer moves the struct out of its capsule, and what is left
//! behind is marked as released, so that the capsule's own drop does nothing.

use std::ffi::CStr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{ArrayReader, ArrayRef, RecordBatchIterator, make_array};
use arrow_schema::{Field, FieldRef};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use tfproto_data::Error;
use tfproto_data::arrow::Table;

use crate::runtime::errors::OrRaise;

const STREAM: &CStr = c"arrow_array_stream";
const ARRAY: &CStr = c"arrow_array";
const SCHEMA: &CStr = c"arrow_schema";

pub fn export_stream(py: Python<'_>, table: Table) -> PyResult<Bound<'_, PyCapsule>> {
    let batches = RecordBatchIterator::new(table.batches.into_iter().map(Ok), table.schema);
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM)
}

pub fn export_schema<'py>(py: Python<'py>, table: &Table) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(&*table.schema).map_err(Error::from).or_raise()?;
    PyCapsule::new_with_value(py, schema, SCHEMA)
}

/// The chunks of a column, or the batches of a table as arrays of structs.
pub struct Imported {
    pub field: FieldRef,
    stream: Option<ArrayStreamReader>,
    array: Option<ArrayRef>,
}

impl Imported {
    pub fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let imported = if object.hasattr("__arrow_c_stream__")? {
            let capsule = object.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
            let pointer = capsule.pointer_checked(Some(STREAM))?;
            // SAFETY: a capsule of this name holds a valid stream, and `capsule` keeps it alive.
            let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };
            object.py().detach(|| ArrayStreamReader::try_new(stream)).map(|stream| Self {
                field: stream.field().clone(),
                stream: Some(stream),
                array: None,
            })
        } else {
            let (schema, array): (Bound<PyCapsule>, Bound<PyCapsule>) =
                object.call_method0("__arrow_c_array__")?.extract()?;
            let pointers =
                (schema.pointer_checked(Some(SCHEMA))?, array.pointer_checked(Some(ARRAY))?);
            // SAFETY: capsules of these names hold a valid schema and an array of its type, and
            // `schema` and `array` keep them alive.
            unsafe {
                let moved = FFI_ArrowArray::from_raw(pointers.1.cast().as_ptr());
                Field::try_from(pointers.0.cast::<FFI_ArrowSchema>().as_ref()).and_then(|field| {
                    let data = from_ffi_and_data_type(moved, field.data_type().clone())?;
                    Ok(Self { field: field.into(), stream: None, array: Some(make_array(data)) })
                })
            }
        };
        imported.map_err(Error::from).or_raise()
    }

    pub fn next(&mut self, py: Python<'_>) -> PyResult<Option<ArrayRef>> {
        let Some(stream) = &mut self.stream else { return Ok(self.array.take()) };
        // The producer may need the GIL on threads of its own.
        py.detach(|| stream.next()).transpose().map_err(Error::from).or_raise()
    }
}

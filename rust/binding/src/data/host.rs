//! Calls from the readers into the Python objects of `tfproto._io`.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyWeakrefReference};
use tfproto_data::Error;
use tfproto_data::records::{Input, Stream};

use crate::convert::streams;
use crate::runtime::statics::interned;

/// A Python object that Rust calls with the GIL released.
///
/// The collector cannot see into the readers, so they refer to a caller's objects weakly. The
/// Python class that owns a reader keeps those alive, and shows them to the collector.
pub struct Host {
    /// It is `None` only while being dropped.
    reference: Option<Py<PyAny>>,
    is_weak: bool,
}

impl Host {
    pub fn weak(object: &Bound<'_, PyAny>) -> PyResult<Arc<Self>> {
        let reference = Some(PyWeakrefReference::new(object)?.into_any().unbind());
        Ok(Arc::new(Self { reference, is_weak: true }))
    }

    pub fn call<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let reference = self.reference.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let attached = |py: Python<'_>| match reference.bind(py) {
            object if !self.is_weak => call(object),
            weak => match weak.call0()? {
                gone if gone.is_none() => Err(PyValueError::new_err("the reader is closed")),
                object => call(&object),
            },
        };
        Python::attach(attached).map_err(io::Error::other)
    }
}

impl Stream for Host {
    fn read(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<usize> {
        self.call(|source| {
            let (py, size) = (source.py(), buffer.len());
            let data = match offset {
                Some(offset) => source.call_method1(interned!(py, "read_at"), (offset, size)),
                None => source.call_method1(interned!(py, "read"), (size,)),
            };
            let data = streams::bytes_read(&data?, size)?;
            buffer[..data.as_bytes().len()].copy_from_slice(data.as_bytes());
            Ok(data.as_bytes().len())
        })
    }

    fn size(&self) -> io::Result<u64> {
        self.call(|source| source.call_method0("size")?.extract())
    }

    fn expecting(&self, ranges: &[Range<u64>]) -> io::Result<Option<Arc<dyn Stream>>> {
        let spans: Vec<_> =
            ranges.iter().map(|range| (range.start, range.end - range.start)).collect();
        self.call(|source| {
            let ready = source.call_method1("expecting", (spans,))?;
            let host = |ready| Arc::new(Self { reference: Some(ready), is_weak: false }) as _;
            Ok(ready.extract::<Option<Py<PyAny>>>()?.map(host))
        })
    }
}

impl Drop for Host {
    /// A reader lets go of its last file while the GIL is released.
    fn drop(&mut self) {
        Python::try_attach(|_| self.reference = None);
    }
}

/// The input for a `tfproto._io.sources.Source`. Unless that is a local file, `read_by` gives what
/// reads it.
pub fn input(
    source: &Bound<'_, PyAny>,
    read_by: impl FnOnce() -> PyResult<Arc<Host>>,
) -> PyResult<Input> {
    let py = source.py();
    let name = source.getattr(interned!(py, "name"))?.cast_into::<PyString>()?;
    let name = name.to_string_lossy().into();
    Ok(match source.getattr(interned!(py, "local_path"))?.extract()? {
        Some(path) => Input::file(name, path),
        None => Input::stream(name, read_by()?),
    })
}

/// Carries an exception through the data crate.
#[cold]
pub fn raised(error: PyErr) -> Error {
    Error::Host(io::Error::other(error))
}

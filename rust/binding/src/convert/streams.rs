//! Python's binary streams. Any of them may read or write less than it was asked to.

use pyo3::exceptions::{PyBlockingIOError, PyOSError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PySlice};

use super::exact_bytes;
use crate::raw::type_name;
use crate::runtime::statics::interned;

/// A stream allocates all that it is asked for, so the requests start small and grow.
const FIRST_READ: usize = 1 << 20;
const LARGEST_READ: usize = 64 << 20;

/// One call of `read`. No bytes mean the end.
pub fn read<'py>(stream: &Bound<'py, PyAny>, size: usize) -> PyResult<Bound<'py, PyBytes>> {
    bytes_read(&stream.call_method1(interned!(stream.py(), "read"), (size,))?, size)
}

/// Checks what a stream gave when it was asked for `size` bytes.
#[pyfunction]
pub fn bytes_read<'py>(data: &Bound<'py, PyAny>, size: usize) -> PyResult<Bound<'py, PyBytes>> {
    if data.is_none() {
        return Err(PyBlockingIOError::new_err("the stream has no data ready; use a blocking one"));
    }
    let data = exact_bytes(data)?.ok_or_else(|| {
        let found = type_name(data);
        PyTypeError::new_err(format!("the stream gave {found}, not bytes; open it in binary mode"))
    })?;
    if data.as_bytes().len() > size {
        return Err(PyOSError::new_err("the stream gave more bytes than it was asked for"));
    }
    Ok(data)
}

/// Reads `limit` bytes, or all that is left if that is less.
pub fn read_up_to<'py>(stream: &Bound<'py, PyAny>, limit: usize) -> PyResult<Bound<'py, PyBytes>> {
    let py = stream.py();
    let next = |done: usize| match (limit - done).min(done.clamp(FIRST_READ, LARGEST_READ)) {
        0 => Ok(PyBytes::new(py, b"")),
        size => read(stream, size),
    };
    let first = next(0)?;
    let mut done = first.as_bytes().len();
    let mut piece = if done == 0 { first.clone() } else { next(done)? };
    if piece.as_bytes().is_empty() {
        return Ok(first);
    }
    // `BytesIO` grows in place, and gives up its buffer without a copy.
    let whole = py.import("io")?.call_method0("BytesIO")?;
    whole.call_method1("write", (first,))?;
    while !piece.as_bytes().is_empty() {
        py.check_signals()?;
        done += piece.as_bytes().len();
        whole.call_method1("write", (piece,))?;
        piece = next(done)?;
    }
    Ok(whole.call_method0("getvalue")?.cast_into()?)
}

#[pyfunction]
pub fn write_all(stream: &Bound<'_, PyAny>, data: &Bound<'_, PyBytes>) -> PyResult<()> {
    let (py, len) = (stream.py(), data.as_bytes().len());
    let (mut rest, mut done) = (data.clone().into_any(), 0);
    while done < len {
        let written = stream.call_method1(interned!(py, "write"), (&rest,))?;
        // `None` means "would block" from a raw stream. Other writers just return nothing.
        if written.is_none() && !stream.is_instance(&py.import("io")?.getattr("RawIOBase")?)? {
            break;
        }
        match written.extract::<Option<usize>>()? {
            None | Some(0) => {
                let message = format!("the stream took only {done} of {len} bytes");
                return Err(PyBlockingIOError::new_err(message));
            }
            Some(count) => done = done.saturating_add(count),
        }
        if done < len {
            py.check_signals()?;
            let range = PySlice::new(py, done as isize, len as isize, 1);
            rest = PyMemoryView::from(data)?.get_item(range)?;
        }
    }
    Ok(())
}

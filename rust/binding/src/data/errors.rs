//! Turns the errors of the data crate into exceptions.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use tfproto_data::{Cause, Error, RecordError};

use crate::errors::{OrRaise, Raised, exception, from_core};

#[cold]
fn from_data(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Core(error) => from_core(error),
        Error::Io(name, error) => match error.raw_os_error().filter(|_| cfg!(unix)) {
            Some(code) => {
                let text = error.to_string();
                let reason = text.split(" (os error").next().unwrap_or_default();
                PyOSError::new_err((code, reason.to_owned(), name.to_string()))
            }
            // What a stream raised comes back out as it was.
            None if error.get_ref().is_some() => error.into(),
            None => std::io::Error::new(error.kind(), message).into(),
        },
        Error::Record(error) => from_record(*error, &message),
        Error::Value(_) => PyValueError::new_err(message),
        Error::Type(_) => PyTypeError::new_err(message),
        Error::OutOfMemory => PyMemoryError::new_err(message),
    }
}

fn from_record(RecordError { place, cause }: RecordError, message: &str) -> PyErr {
    let (class, path, inner_offset) = match cause {
        Cause::Truncated(_) => ("TruncatedRecordError", None, None),
        Cause::Corrupt(_) => ("CorruptRecordError", None, None),
        Cause::Decode(error) => ("DecodeError", Some(error.path), Some(error.offset)),
        Cause::Feature(name, _) => ("DecodeError", Some(name), None),
        Cause::Unfit(_) => ("DecodeError", None, None),
    };
    exception(class, message, |details| {
        details.set_item("path", path)?;
        let Some((file, offset)) = place.file else {
            details.set_item("index", place.record)?;
            return details.set_item("offset", inner_offset);
        };
        details.set_item("file", &*file)?;
        details.set_item("record", place.record)?;
        details.set_item("offset", offset)
    })
}

impl<T> OrRaise<T> for Result<T, Error> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(from_data)
    }
}

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(from_data(error))
    }
}

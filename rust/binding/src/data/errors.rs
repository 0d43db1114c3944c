//! Turns the errors of the data crate into exceptions.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use tfproto_data::{Cause, Error, RecordError};

use crate::runtime::errors::{OrRaise, Raised, exception, from_core, kind_of};

#[cold]
pub fn from_data(error: Error) -> PyErr {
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
        Error::Host(error) => error.into(),
        Error::Record(error) => from_record(*error),
        Error::Compressed(name, _) => exception("DecodeError", "compressed", &message, |details| {
            details.set_item("file", &*name)
        }),
        Error::Inexact(_) => exception("EncodeError", "inexact", &message, |_| Ok(())),
        Error::Value(_) => PyValueError::new_err(message),
        Error::Type(_) => PyTypeError::new_err(message),
        Error::OutOfMemory => PyMemoryError::new_err(message),
    }
}

pub fn from_record(mut error: RecordError) -> PyErr {
    let mut corrupt = "corrupt";
    if let Cause::BadStart(_, head) = &error.cause
        && let Some(what) = other_format(head)
    {
        let reason = format!("the file holds no records, and seems to be {what}");
        (corrupt, error.cause) = ("other_format", Cause::Corrupt(reason));
    }
    let message = error.to_string();
    let RecordError { place, cause, skipped } = error;
    let (class, kind, path, inner_offset) = match cause {
        Cause::Truncated(_) => ("TruncatedRecordError", "truncated", None, None),
        Cause::Corrupt(_) | Cause::BadStart(..) => ("CorruptRecordError", corrupt, None, None),
        Cause::Changed => ("CorruptRecordError", "changed", None, None),
        Cause::Decode(error) => {
            ("DecodeError", kind_of(error.fault), Some(error.path), Some(error.offset))
        }
        Cause::Feature(name, _) => ("DecodeError", "unfit", Some(name), None),
        Cause::OtherType(_) => ("DecodeError", "wrong_type", None, None),
        Cause::Unfit(_) => ("DecodeError", "unfit", None, None),
    };
    exception(class, kind, &message, |details| {
        details.set_item("path", path)?;
        details.set_item("skipped", skipped)?;
        let Some((file, offset)) = place.file else {
            details.set_item("index", place.record)?;
            return details.set_item("offset", inner_offset);
        };
        details.set_item("file", &*file)?;
        details.set_item("record", place.record)?;
        details.set_item("offset", offset)
    })
}

/// What a file with these first bytes is, if that is known.
fn other_format(head: &[u8]) -> Option<String> {
    let ask = |py: Python<'_>| -> PyResult<Option<String>> {
        py.import("tfproto._io.signatures")?.call_method1("describe", (head,))?.extract()
    };
    Python::attach(ask).ok().flatten()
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

//! Turns the core's errors into the exceptions of `tfproto._errors`.

use std::cell::Cell;

use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfproto_core::error::Fault;
use tfproto_core::{Error, Field};

thread_local! {
    /// What a signal handler raised, kept while the core unwinds.
    static RAISED_BY_SIGNAL: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// The core's interrupt hook: runs Python's signal handlers, and says whether one raised.
pub fn signal_arrived() -> bool {
    let raised = Python::try_attach(|py| py.check_signals().err()).flatten();
    raised.map(|error| RAISED_BY_SIGNAL.set(Some(error))).is_some()
}

/// An exception of a class and a kind in `tfproto._errors`. `details` sets its other keywords.
#[cold]
pub fn exception(
    class: &str,
    kind: &str,
    message: &str,
    details: impl FnOnce(&Bound<'_, PyDict>) -> PyResult<()>,
) -> PyErr {
    let make = |py: Python<'_>| {
        let keywords = PyDict::new(py);
        keywords.set_item("kind", kind)?;
        details(&keywords)?;
        let class = py.import("tfproto._errors")?.getattr(class)?;
        Ok(PyErr::from_value(class.call((message,), Some(&keywords))?))
    };
    Python::attach(make).unwrap_or_else(|error| error)
}

#[cold]
pub fn from_core(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Decode(error) => {
            exception("DecodeError", kind_of(error.fault), &message, |details| {
                details.set_item("offset", error.offset)?;
                details.set_item("path", error.path)?;
                details.set_item("index", error.index)
            })
        }
        Error::TooDeep => exception("EncodeError", "too_deep", &message, |_| Ok(())),
        Error::TooLarge => exception("EncodeError", "too_large", &message, |_| Ok(())),
        Error::Schema(_) => exception("SchemaError", "invalid_schema", &message, |_| Ok(())),
        Error::MissingImport(_) => exception("SchemaError", "missing_import", &message, |_| Ok(())),
        Error::OutOfMemory => PyMemoryError::new_err(message),
        Error::Interrupted => {
            RAISED_BY_SIGNAL.take().unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
        }
    }
}

pub fn kind_of(fault: Fault) -> &'static str {
    match fault {
        Fault::StreamEnded => "truncated",
        Fault::TooDeep => "too_deep",
        Fault::TooLarge => "too_large",
        _ => "invalid",
    }
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(from_core)
    }
}

/// The error of a core function that calls back into Python.
pub struct Raised(pub PyErr);

impl From<Error> for Raised {
    fn from(error: Error) -> Self {
        Self(from_core(error))
    }
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

/// How an error message names a field. A map's key and value go by the map's name.
pub fn field_name(field: &Field) -> String {
    let ty = field.owner;
    let parent = ty.full_name.rsplit_once('.').and_then(|(scope, _)| ty.schema.message(scope));
    let fields = parent.filter(|_| ty.is_map_entry()).map_or(&[][..], |parent| parent.fields());
    match fields.iter().find(|map| map.kind.message() == Some(ty)) {
        Some(map) => format!("a {} of {}", field.name, map.full_name),
        None => field.full_name.clone(),
    }
}

/// Says that `name` is not among `known`, and suggests the nearest that is.
#[cold]
pub fn no_such<'k>(
    py: Python<'_>,
    owner: &str,
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'k str>,
) -> String {
    let known: Vec<_> = known.collect();
    let nearest = || -> PyResult<Vec<String>> {
        py.import("difflib")?.call_method1("get_close_matches", (name, known, 1))?.extract()
    };
    let hint = match nearest().unwrap_or_default().first() {
        Some(nearest) => format!(". Did you mean {nearest:?}?"),
        None => String::new(),
    };
    format!("{owner} has no {what} {name:?}{hint}")
}

//! What the process around the module may do: fork, or start another interpreter.

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyMapping, PyTuple};

use crate::raw;

/// The modules that the message classes import on first use.
const IMPORTED_ON_USE: [&str; 4] =
    ["tfproto._enums", "tfproto._pickles", "tfproto._unknown", "difflib"];

/// Python's imports and pyo3's look-ups take locks, which a child would find held if another thread
/// were in the middle of one. This finishes them all, so that none can be.
#[pyfunction]
fn finish_first_uses(py: Python<'_>) -> PyResult<()> {
    IMPORTED_ON_USE.iter().try_for_each(|name| py.import(name).map(drop))?;
    _ = PyTuple::empty(py).is_instance_of::<PyMapping>();
    if py.import("sys")?.getattr("modules")?.contains("numpy")? {
        // Any call sets up the table of NumPy's functions. The entry may stand for no module at all.
        _ = py
            .import("numpy")
            .and_then(|numpy| numpy.getattr("ndarray"))
            .map(|_| numpy::dtype::<u8>(py));
    }
    Ok(())
}

pub fn prepare(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // The classes are made once, and code that has let go of the GIL returns to the main interpreter.
    if !raw::is_main_interpreter(py) {
        return Err(PyImportError::new_err(
            "tfproto works only in the main interpreter; use threads or processes instead",
        ));
    }
    if let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? {
        let before = [("before", wrap_pyfunction!(finish_first_uses, module)?)];
        register.call((), Some(&before.into_py_dict(py)?))?;
    }
    Ok(())
}

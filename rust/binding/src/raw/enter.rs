//! What a C entry point needs in order to hand over to safe code.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use pyo3::ffi::PyObject;
use pyo3::panic::PanicException;
use pyo3::prelude::*;

/// Runs `body`, and gives its result as C expects it.
///
/// # Safety
/// The thread is attached.
#[inline(always)]
pub unsafe fn enter<'py>(
    body: impl FnOnce(Python<'py>) -> PyResult<Bound<'py, PyAny>>,
) -> *mut PyObject {
    // SAFETY: the caller promises it.
    unsafe {
        enter_or(
            null_mut(),
            #[inline(always)]
            |py| body(py).map(Bound::into_ptr),
        )
    }
}

/// The same for a function that gives `failure` when it raises.
///
/// # Safety
/// The thread is attached.
#[inline(always)]
pub unsafe fn enter_or<'py, R>(failure: R, body: impl FnOnce(Python<'py>) -> PyResult<R>) -> R {
    // SAFETY: the caller promises it.
    let py = unsafe { Python::assume_attached() };
    let result = catch_unwind(AssertUnwindSafe(
        #[inline(always)]
        || body(py).map_err(raise).ok(),
    ));
    let panicked = |_| raise(PanicException::new_err("tfproto panicked"));
    result.map_err(panicked).ok().flatten().unwrap_or(failure)
}

#[cold]
fn raise(error: PyErr) {
    // SAFETY: only `enter_or` calls this, so the thread is attached.
    let py = unsafe { Python::assume_attached() };
    within_pyo3(py, || error.restore(py));
}

/// Runs `work` with pyo3 knowing that the thread is attached, and frees what it had put off.
/// Whatever may drop a `PyErr` or a `Py<T>` below an entry point has to run in this.
#[inline(never)]
pub fn within_pyo3<R>(_: Python<'_>, work: impl FnOnce() -> R) -> R {
    // SAFETY: the thread is attached already, so this holds even during finalization.
    unsafe { Python::attach_unchecked(|_| work()) }
}

/// # Safety
/// `pointer` is to a `T` that stays alive for `'a`.
#[inline(always)]
pub unsafe fn bound<'a, 'py, T>(_: Python<'py>, pointer: &'a *mut PyObject) -> &'a Bound<'py, T> {
    // SAFETY: `Bound` is a transparent pointer.
    unsafe { &*std::ptr::from_ref(pointer).cast() }
}

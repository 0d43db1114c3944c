//! A value that one attached thread uses at a time. The GIL sees to that, where there is one, and
//! a mutex would cost more than a builder's edit.

use std::ops::DerefMut;

use pyo3::prelude::*;

#[cfg(not(Py_GIL_DISABLED))]
pub struct Exclusive<T>(std::cell::RefCell<T>);

#[cfg(Py_GIL_DISABLED)]
pub struct Exclusive<T>(std::sync::Mutex<T>);

// SAFETY: the cell is reached only with a `Python` token, and its guard cannot leave the thread.
#[cfg(not(Py_GIL_DISABLED))]
unsafe impl<T: Send> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    #[inline(always)]
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    /// It fails only in a signal handler, or in a thread that one lets run, during a long use.
    #[cfg(not(Py_GIL_DISABLED))]
    #[inline(always)]
    pub fn lock(&self, _: Python<'_>) -> PyResult<impl DerefMut<Target = T>> {
        let busy = |_| pyo3::exceptions::PyRuntimeError::new_err("the builder is in use");
        self.0.try_borrow_mut().map_err(busy)
    }

    #[cfg(Py_GIL_DISABLED)]
    #[inline(always)]
    pub fn lock(&self, py: Python<'_>) -> PyResult<impl DerefMut<Target = T>> {
        use pyo3::sync::MutexExt;
        Ok(self.0.lock_py_attached(py).unwrap_or_else(std::sync::PoisonError::into_inner))
    }
}

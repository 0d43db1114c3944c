//! A value that one attached thread uses at a time. The GIL sees to that, where there is one, and
//! a mutex would cost more than a builder's edit.

use std::ops::DerefMut;

pub use imp::Exclusive;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// Python code can run during a use: a signal handler, or a function given to `modify`.
#[cold]
fn in_use() -> PyErr {
    PyRuntimeError::new_err("the builder is in use")
}

#[cfg(not(Py_GIL_DISABLED))]
mod imp {
    use super::*;

    pub struct Exclusive<T>(std::cell::RefCell<T>);

    // SAFETY: the cell is reached only with a `Python` token, and its guard cannot leave the thread.
    unsafe impl<T: Send> Sync for Exclusive<T> {}

    impl<T> Exclusive<T> {
        #[inline(always)]
        pub fn new(value: T) -> Self {
            Self(value.into())
        }

        /// It fails during another use, by this thread or by one that has let go of the GIL.
        #[inline(always)]
        pub fn lock(&self, _: Python<'_>) -> PyResult<impl DerefMut<Target = T>> {
            self.0.try_borrow_mut().map_err(|_| in_use())
        }
    }
}

#[cfg(Py_GIL_DISABLED)]
mod imp {
    use std::ops::Deref;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::{Mutex, MutexGuard, PoisonError};

    use pyo3::sync::MutexExt;

    use super::*;

    pub struct Exclusive<T> {
        value: Mutex<T>,
        /// The thread that has the lock, or zero.
        holder: AtomicUsize,
    }

    struct Guard<'e, T>(MutexGuard<'e, T>, &'e AtomicUsize);

    impl<T> Exclusive<T> {
        #[inline(always)]
        pub fn new(value: T) -> Self {
            Self { value: value.into(), holder: AtomicUsize::new(0) }
        }

        /// It waits for another thread's use, and fails during one of this thread's own.
        #[inline(always)]
        pub fn lock(&self, py: Python<'_>) -> PyResult<impl DerefMut<Target = T>> {
            // SAFETY: the thread is attached, so it has a state.
            let this_thread = unsafe { pyo3::ffi::PyThreadState_Get() }.addr();
            if self.holder.load(Ordering::Relaxed) == this_thread {
                return Err(in_use());
            }
            let value = self.value.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
            self.holder.store(this_thread, Ordering::Relaxed);
            Ok(Guard(value, &self.holder))
        }
    }

    impl<T> Drop for Guard<'_, T> {
        fn drop(&mut self) {
            self.1.store(0, Ordering::Relaxed);
        }
    }

    impl<T> Deref for Guard<'_, T> {
        type Target = T;

        fn deref(&self) -> &T {
            &self.0
        }
    }

    impl<T> DerefMut for Guard<'_, T> {
        fn deref_mut(&mut self) -> &mut T {
            &mut self.0
        }
    }
}

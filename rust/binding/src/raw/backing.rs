//! Lets an object borrow from the `bytes` that it was parsed from. Reading then takes no allocation
//! and no atomic count.
//!
//! Such an object stores its value as `'static`, beside the [`Pin`] that makes this true for as
//! long as the object lives. Safe code never sees that lifetime. It gets the value in a closure that
//! has to work for any `'a`, with an [`Backing<'a>`]. The only values that it can have for that `'a`
//! borrow from the pin or from nothing, and only the backing can put one into a new object.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// A reference to `bytes`. It lives in a Python object, or on the way into one.
pub(super) struct Pin(ManuallyDrop<Py<PyBytes>>);

impl Pin {
    #[inline(always)]
    pub(super) fn new(bytes: Bound<'_, PyBytes>) -> Self {
        Self(ManuallyDrop::new(bytes.unbind()))
    }

    #[inline(always)]
    pub(super) fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyBytes> {
        self.0.bind(py)
    }
}

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the pin owns the reference. Objects are made and freed while attached.
        unsafe { ffi::Py_DECREF(self.0.as_ptr()) }
    }
}

/// What values of the lifetime `'a` borrow from. It is invariant, so `'a` cannot be shortened to
/// one that a local variable has.
#[derive(Clone, Copy)]
pub struct Backing<'a>(Option<&'a Pin>, PhantomData<Cell<&'a ()>>);

impl Backing<'static> {
    /// For values that keep their own bytes alive.
    pub const SHARED: Self = Self(None, PhantomData);
}

impl<'a> Backing<'a> {
    /// # Safety
    /// The backing goes only to a closure that is generic over `'a`, with values that borrow from
    /// nothing but `pin`.
    #[inline(always)]
    pub(super) unsafe fn of(pin: &'a Option<Pin>) -> Self {
        Self(pin.as_ref(), PhantomData)
    }

    /// A pin for a new object that holds a value of the lifetime `'a`.
    #[inline(always)]
    pub(super) fn pin(self, py: Python<'_>) -> Option<Pin> {
        self.0.map(|pin| Pin::new(pin.bind(py).clone()))
    }
}

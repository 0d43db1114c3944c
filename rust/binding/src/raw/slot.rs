//! A word in which an object keeps a Python value that it has made.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicU64, Ordering};

use pyo3::ffi;
use pyo3::prelude::*;
use tfproto_core::message::Spot;

/// It goes only forward: from zero, perhaps through a field's [`Spot`], to a reference that it owns.
///
/// Only `raw` can make one, and puts each in a Python object. So it is dropped while attached.
#[repr(transparent)]
pub struct Slot(AtomicU64);

impl Slot {
    #[inline(always)]
    pub(super) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
    }

    /// The value, or else the spot that stands in its place.
    #[inline(always)]
    pub fn get<'a, 'py>(&'a self, py: Python<'py>) -> Result<Borrowed<'a, 'py, PyAny>, Spot> {
        let word = self.0.load(Ordering::Acquire);
        let object = with_exposed_provenance_mut(word as usize);
        // SAFETY: any word but a spot is a reference, which the slot owns until it is dropped.
        Spot::from_bits(word).map_or_else(|| Ok(unsafe { Borrowed::from_ptr(py, object) }), Err)
    }

    /// The value. If threads race to make it, all get the first one's.
    #[inline(always)]
    pub fn get_or_make<'py>(
        &self,
        py: Python<'py>,
        make: impl FnOnce(Spot) -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let spot = match self.get(py) {
            Ok(value) => return Ok(value.to_owned()),
            Err(spot) => spot,
        };
        let made = make(spot)?;
        if self.advance(py, spot, made.as_ptr().expose_provenance() as u64) {
            std::mem::forget(made.clone());
            return Ok(made);
        }
        Ok(self.get(py).map_or(made, Borrowed::to_owned))
    }

    /// Notes a spot, unless another thread has come further.
    pub(super) fn note(&self, py: Python<'_>, spot: Spot) {
        self.advance(py, Spot::UNSET, spot.to_bits());
    }

    #[inline(always)]
    fn advance(&self, _: Python<'_>, from: Spot, to: u64) -> bool {
        if cfg!(Py_GIL_DISABLED) {
            return self
                .0
                .compare_exchange(from.to_bits(), to, Ordering::AcqRel, Ordering::Acquire)
                .is_ok();
        }
        // Another thread may have run since `from` was read, but none runs from here on.
        let is_first = self.0.load(Ordering::Relaxed) == from.to_bits();
        if is_first {
            self.0.store(to, Ordering::Relaxed);
        }
        is_first
    }
}

impl Drop for Slot {
    #[inline(always)]
    fn drop(&mut self) {
        let word = *self.0.get_mut();
        if Spot::from_bits(word).is_none() {
            // SAFETY: the slot owns the reference, and the thread is attached.
            unsafe { ffi::Py_DECREF(with_exposed_provenance_mut(word as usize)) }
        }
    }
}

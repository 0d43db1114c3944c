//! A message as a Python object: what keeps its bytes alive, and its cache of Python values.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use tfproto_core::{Chunk, Message};

use super::subtype::slots;
use crate::class::{Class, Member};
use crate::convert::read_field;

/// Copying up to this many bytes is quicker than sharing them, and lets their buffer go.
const COPIED: usize = 256;

/// The base class of all messages.
#[pyclass(frozen, subclass, immutable_type, name = "Message", module = "tfproto")]
pub struct PyMessage {
    /// If there is a pin, this borrows from it and is not really `'static`. Reading then takes no
    /// allocation and no atomic count.
    message: Message<'static>,
    pin: Option<Pin>,
    class: &'static Class,
}

/// A reference to `bytes` that is only ever dropped while attached.
struct Pin(ManuallyDrop<Py<PyBytes>>);

impl Pin {
    #[inline(always)]
    fn new(bytes: Bound<'_, PyBytes>) -> Self {
        Self(ManuallyDrop::new(bytes.unbind()))
    }
}

impl Drop for Pin {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a pin lives in a Python object, or on the way into one.
        unsafe { ffi::Py_DECREF(self.0.as_ptr()) }
    }
}

/// Where a value came from: the pin that its messages borrow from, if any.
///
/// Only [`PyMessage::read`] makes one with a pin. It goes to [`read_field`] with the message, which
/// keeps nothing but through [`Origin::wrap`].
#[derive(Clone, Copy)]
pub struct Origin<'a>(Option<&'a Pin>);

impl Origin<'_> {
    /// For values that keep their own bytes alive.
    pub const SHARED: Self = Self(None);

    #[inline(always)]
    pub fn wrap<'py>(
        self,
        py: Python<'py>,
        class: &'static Class,
        message: Message<'static>,
    ) -> PyResult<Bound<'py, PyMessage>> {
        let subtype = class.subtype(py)?;
        let pin = self.0.map(|pin| Pin::new(pin.0.bind(py).clone()));
        subtype.instance(py, PyMessage { message, pin, class })
    }
}

impl Class {
    /// A message over all of `bytes`, for which [`tfproto_core::check`] gave `depth`.
    #[inline(always)]
    pub fn checked<'py>(
        &'static self,
        bytes: Bound<'py, PyBytes>,
        depth: u8,
    ) -> PyResult<Bound<'py, PyMessage>> {
        let py = bytes.py();
        // SAFETY: `bytes` never changes or moves, and the pin keeps it for as long as the message.
        let borrowed = unsafe { &*std::ptr::from_ref(bytes.as_bytes()) };
        let message = Message::checked(self.ty, Chunk::borrowed(borrowed), depth);
        self.subtype(py)?
            .instance(py, PyMessage { message, pin: Some(Pin::new(bytes)), class: self })
    }
}

impl PyMessage {
    #[inline(always)]
    pub fn class(&self) -> &'static Class {
        self.class
    }

    /// The message, to read.
    #[inline(always)]
    pub fn view(&self) -> &Message<'_> {
        &self.message
    }

    /// The message, to keep or to edit.
    #[inline]
    pub fn share(&self, py: Python<'_>) -> Message<'static> {
        match &self.pin {
            None => self.message.clone(),
            Some(_) if self.message.size() <= COPIED => self.message.compact(),
            Some(pin) => {
                let shared = self.message.rehome(&shared_chunk(pin.0.bind(py)));
                shared.unwrap_or_else(|| self.message.compact())
            }
        }
    }

    /// The object that the message was parsed from, if the message is all of it.
    #[inline]
    pub fn whole_input<'py>(&self, py: Python<'py>) -> Option<&Bound<'py, PyBytes>> {
        let input = self.pin.as_ref()?.0.bind(py);
        std::ptr::eq(self.message.as_bytes()?, input.as_bytes()).then_some(input)
    }

    /// A field's Python value, which is made on the first read and then kept.
    #[inline(always)]
    pub fn read<'py>(
        object: &Bound<'py, Self>,
        member: &'static Member,
    ) -> PyResult<Bound<'py, PyAny>> {
        Self::cached(object, member.index, || {
            let Self { message, pin, .. } = object.get();
            read_field(object.py(), member, message, Origin(pin.as_ref()))
        })
    }

    /// The value in a slot. If threads race to make it, all get the first one's.
    #[inline(always)]
    pub fn cached<'py>(
        object: &Bound<'py, Self>,
        index: usize,
        make: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: every message is an instance of a subtype.
        let slot = unsafe { &slots::<Self>(object.as_ptr())[index] };
        let mut found = slot.load(Ordering::Acquire);
        if found.is_null() {
            let made = make()?;
            found = if cfg!(Py_GIL_DISABLED) {
                let swap = slot.compare_exchange(
                    null_mut(),
                    made.as_ptr(),
                    Ordering::AcqRel,
                    Ordering::Acquire,
                );
                swap.unwrap_or_else(|other| other)
            } else {
                // `make` may have let another thread run, but none runs from here on.
                let other = slot.load(Ordering::Relaxed);
                slot.store(if other.is_null() { made.as_ptr() } else { other }, Ordering::Relaxed);
                other
            };
            if found.is_null() {
                found = made.into_ptr();
            }
        }
        // SAFETY: the slot owns a reference for as long as `object` lives.
        Ok(unsafe { Bound::from_borrowed_ptr(object.py(), found) })
    }
}

/// A chunk that keeps `bytes` alive, or a copy if it is short.
pub fn shared_chunk(bytes: &Bound<'_, PyBytes>) -> Chunk<'static> {
    if bytes.as_bytes().len() <= COPIED {
        return Chunk::copy(bytes.as_bytes());
    }
    Chunk::shared(Arc::new(SharedBytes(Some(bytes.clone().into()))))
}

struct SharedBytes(Option<PyBackedBytes>);

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl Drop for SharedBytes {
    /// Frees the buffer now. pyo3 would wait for its next call, if it did not know of this one.
    fn drop(&mut self) {
        Python::try_attach(|_| self.0 = None);
    }
}

//! A message as a Python object: what keeps its bytes alive, and its cache of Python values.

use std::mem::transmute;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use smallvec::SmallVec;
use tfproto_core::interrupt::STRIDE;
use tfproto_core::message::Spot;
use tfproto_core::{Chunk, Field, Message};

use super::backing::{Backing, Pin};
use super::slot::Slot;
use super::subtype::slots;
use super::table::Class;
use crate::runtime::errors::OrRaise;

/// Copying up to this many bytes is quicker than sharing them, and lets their buffer go.
const COPIED: usize = 256;

/// The base class of all messages.
#[pyclass(frozen, subclass, immutable_type, name = "Message", module = "tfproto")]
pub struct PyMessage {
    /// If there is a pin, this borrows from it. See [`super::backing`].
    message: Message<'static>,
    pin: Option<Pin>,
    class: &'static Class,
    /// Whether each field that is set has a spot or a value in its slot. Until then none has.
    is_outlined: AtomicBool,
}

impl<'a> Backing<'a> {
    #[inline(always)]
    pub fn wrap<'py>(
        self,
        py: Python<'py>,
        class: &'static Class,
        message: impl FnOnce() -> Message<'a>,
    ) -> PyResult<Bound<'py, PyMessage>> {
        class.subtype(py)?.instance(
            py,
            #[inline(always)]
            || {
                let (pin, is_outlined) = (self.pin(py), AtomicBool::new(false));
                // SAFETY: the message is stored beside its pin.
                let message = unsafe { transmute::<Message<'a>, Message<'static>>(message()) };
                PyMessage { message, pin, class, is_outlined }
            },
        )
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
        self.subtype(py)?.instance(py, || PyMessage {
            message: Message::checked(self.ty, Chunk::borrowed(borrowed), depth),
            pin: Some(Pin::new(bytes)),
            class: self,
            is_outlined: AtomicBool::new(false),
        })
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

    /// The message, to make objects of its parts.
    #[inline(always)]
    pub fn with_backing<R>(&self, read: impl for<'a> FnOnce(&Message<'a>, Backing<'a>) -> R) -> R {
        // SAFETY: the message borrows from this pin.
        read(&self.message, unsafe { Backing::of(&self.pin) })
    }

    /// The message, to keep or to edit.
    #[inline]
    pub fn share(&self, py: Python<'_>) -> Message<'static> {
        match &self.pin {
            None => self.message.clone(),
            Some(_) if self.message.size() <= COPIED => self.message.compact(),
            Some(pin) => {
                let shared = self.message.rehome(&shared_chunk(pin.bind(py)));
                shared.unwrap_or_else(|| self.message.compact())
            }
        }
    }

    /// The object that the message was parsed from, if the message is all of it.
    #[inline]
    pub fn whole_input<'py>(&self, py: Python<'py>) -> Option<&Bound<'py, PyBytes>> {
        let input = self.pin.as_ref()?.bind(py);
        std::ptr::eq(self.message.as_bytes()?, input.as_bytes()).then_some(input)
    }

    /// The slot of a field, if the field is set.
    #[inline(always)]
    pub fn field_slot<'a>(
        object: &'a Bound<'_, Self>,
        field: &Field,
    ) -> PyResult<Option<&'a Slot>> {
        Ok(Some(&Self::outlined(object)?[field.index]).filter(|slot| !slot.is_empty()))
    }

    /// A test of whether a field is set.
    #[inline(always)]
    pub fn presence(object: &Bound<'_, Self>) -> PyResult<impl Fn(&Field) -> bool> {
        let slots = Self::outlined(object)?;
        Ok(|field: &Field| !slots[field.index].is_empty())
    }

    #[inline(always)]
    pub fn hash_slot<'a>(object: &'a Bound<'_, Self>) -> &'a Slot {
        &Self::slots(object)[object.get().class.members.len()]
    }

    #[inline(always)]
    pub fn unknown_slot<'a>(object: &'a Bound<'_, Self>) -> &'a Slot {
        &Self::slots(object)[object.get().class.members.len() + 1]
    }

    /// The slots that follow those of the fields.
    pub const EXTRA_SLOTS: usize = 2;

    #[inline(always)]
    fn slots<'a>(object: &'a Bound<'_, Self>) -> &'a [Slot] {
        // SAFETY: every message is an instance of a subtype.
        unsafe { &*slots::<Self>(object.as_ptr()) }
    }

    #[inline(always)]
    pub fn is_outlined(&self) -> bool {
        self.is_outlined.load(Ordering::Acquire)
    }

    /// The slots, after the one walk of the level.
    #[inline(always)]
    fn outlined<'a>(object: &'a Bound<'_, Self>) -> PyResult<&'a [Slot]> {
        if !object.get().is_outlined() {
            Self::outline(object)?;
        }
        Ok(Self::slots(object))
    }

    #[inline(never)]
    fn outline(object: &Bound<'_, Self>) -> PyResult<()> {
        let Self { message, class, is_outlined, .. } = object.get();
        let count = class.members.len();
        if cfg!(Py_GIL_DISABLED) || message.size() > STRIDE {
            // Other threads may see the slots meanwhile, so only the final spots go there.
            let mut spots = SmallVec::<[_; 32]>::from_elem(Spot::UNSET, count);
            message.outline(&mut spots).or_raise()?;
            let set =
                Self::slots(object).iter().zip(spots).filter(|(_, spot)| *spot != Spot::UNSET);
            set.for_each(|(slot, spot)| slot.note(object.py(), spot));
        } else {
            // SAFETY: the fields' slots are zero, and a spot is a valid content for one. This thread
            // has the GIL, and a small message is outlined with no call to Python.
            let spots = unsafe {
                std::slice::from_raw_parts_mut(slots::<Self>(object.as_ptr()).cast(), count)
            };
            message.outline(spots).or_raise()?;
        }
        is_outlined.store(true, Ordering::Release);
        Ok(())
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

/// The name of an object's type, for an error message.
pub fn type_name(object: &Bound<'_, PyAny>) -> String {
    if let Ok(message) = object.cast::<PyMessage>() {
        return message.get().class().ty.full_name.to_owned();
    }
    object.get_type().name().map_or_else(|_| "an unnamed type".into(), |name| name.to_string())
}

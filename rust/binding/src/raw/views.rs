//! The objects behind repeated numbers and maps, which read their message's bytes in place.

use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfproto_core::message::{MapView, NumberView, Spot};
use tfproto_core::{Chunk, Kind, Message};

use super::backing::{Backing, Pin};
use super::slot::Slot;
use super::subtype::Subtype;
use super::table::Member;
use crate::runtime::errors::OrRaise;

/// A repeated field of numbers: a read-only sequence that acts as the tuple of its values does.
///
/// It makes a Python object only for a value that is read. `numpy.array` makes none.
#[pyclass(frozen, sequence, generic, immutable_type, name = "Numbers", module = "tfproto")]
pub struct PyNumbers {
    view: NumberView<'static>,
    /// The values as a tuple, for the calls that need them all.
    pub tuple: Slot,
    _pin: Option<Pin>,
}

#[pyclass(frozen, immutable_type, module = "tfproto._native")]
pub struct NumbersIterator {
    run: Chunk<'static>,
    pub kind: Kind,
    /// Where the next number starts.
    pub position: AtomicUsize,
    _pin: Option<Pin>,
}

/// A map field: a read-only mapping, in wire order.
#[pyclass(frozen, mapping, immutable_type, name = "Map", module = "tfproto._native")]
pub struct PyMap {
    /// A map that has none has its dict from the start.
    view: Option<MapView<'static, Slot>>,
    pub member: &'static Member,
    /// The entries as a dict, for the calls that need them all. It is never given out.
    pub dict: Slot,
    pin: Option<Pin>,
}

struct ViewTypes {
    numbers: Subtype<PyNumbers>,
    iterator: Subtype<NumbersIterator>,
    map: Subtype<PyMap>,
}

static TYPES: OnceLock<ViewTypes> = OnceLock::new();

#[inline(always)]
fn types() -> &'static ViewTypes {
    TYPES.get().expect("the module has been set up")
}

impl<'a> Backing<'a> {
    #[inline(always)]
    pub fn numbers<'py>(
        self,
        py: Python<'py>,
        kind: Kind,
        run: impl FnOnce() -> Chunk<'a>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let numbers = || {
            // SAFETY: the run is stored beside its pin.
            let run = unsafe { transmute::<Chunk<'a>, Chunk<'static>>(run()) };
            PyNumbers { view: NumberView::new(kind, run), tuple: Slot::new(), _pin: self.pin(py) }
        };
        Ok(types().numbers.instance(py, numbers)?.into_any())
    }

    /// Gives `None` where [`MapView::new`] does.
    #[inline(always)]
    pub fn map<'py>(
        self,
        py: Python<'py>,
        member: &'static Member,
        message: &Message<'a>,
        spot: Spot,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(view) = MapView::new(message, member.field, spot, Slot::new).or_raise()? else {
            return Ok(None);
        };
        // SAFETY: the view is stored beside its pin.
        let view = Some(unsafe { transmute::<MapView<'a, Slot>, MapView<'static, Slot>>(view) });
        let map = || PyMap { view, member, dict: Slot::new(), pin: self.pin(py) };
        Ok(Some(types().map.instance(py, map)?.into_any()))
    }
}

impl PyNumbers {
    #[inline(always)]
    pub fn view(&self) -> &NumberView<'_> {
        &self.view
    }

    #[inline(always)]
    pub fn iterator<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let iterator = || NumbersIterator {
            run: self.view.run().clone(),
            kind: self.view.kind(),
            position: AtomicUsize::new(0),
            _pin: self._pin.as_ref().map(|pin| Pin::new(pin.bind(py).clone())),
        };
        Ok(types().iterator.instance(py, iterator)?.into_any())
    }
}

impl NumbersIterator {
    #[inline(always)]
    pub fn run(&self) -> &[u8] {
        &self.run
    }
}

impl PyMap {
    pub fn of_dict<'py>(
        member: &'static Member,
        entries: Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, dict) = (entries.py(), Slot::new());
        dict.get_or_make(py, |_| Ok(entries.into_any()))?;
        Ok(types().map.instance(py, || Self { view: None, member, dict, pin: None })?.into_any())
    }

    #[inline(always)]
    pub fn with_view<R>(
        &self,
        read: impl for<'a> FnOnce(&MapView<'a, Slot>, Backing<'a>) -> R,
    ) -> Option<R> {
        // SAFETY: the view borrows from this pin.
        Some(read(self.view.as_ref()?, unsafe { Backing::of(&self.pin) }))
    }
}

/// The C functions that take the place of pyo3's.
pub struct ViewSlots {
    pub numbers_len: ffi::lenfunc,
    pub numbers_item: ffi::binaryfunc,
    pub numbers_iter: ffi::getiterfunc,
    pub next_number: ffi::iternextfunc,
    pub map_item: ffi::binaryfunc,
    pub map_has: ffi::objobjproc,
}

impl ViewSlots {
    /// Sets up the three classes.
    ///
    /// # Safety
    /// Each function keeps Python's contract for its slot.
    pub unsafe fn install(self, py: Python<'_>) -> PyResult<()> {
        if TYPES.get().is_some() {
            return Ok(());
        }
        // SAFETY: there is no instance yet. A heap type has every table of slots.
        unsafe {
            let numbers = Subtype::adopt(py, ffi::Py_TPFLAGS_SEQUENCE, |ty| {
                (*(*ty).tp_as_sequence).sq_length = Some(self.numbers_len);
                (*(*ty).tp_as_mapping).mp_subscript = Some(self.numbers_item);
                (*ty).tp_iter = Some(self.numbers_iter);
            })?;
            let iterator = Subtype::adopt(py, 0, |ty| {
                (*ty).tp_iter = Some(ffi::PyObject_SelfIter);
                (*ty).tp_iternext = Some(self.next_number);
            })?;
            let map = Subtype::adopt(py, ffi::Py_TPFLAGS_MAPPING, |ty| {
                (*(*ty).tp_as_mapping).mp_subscript = Some(self.map_item);
                (*(*ty).tp_as_sequence).sq_contains = Some(self.map_has);
            })?;
            _ = TYPES.set(ViewTypes { numbers, iterator, map });
        }
        Ok(())
    }
}

//! The objects behind repeated numbers and maps, which read their message's bytes in place.

use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tfproto_core::message::{MapView, NumberView, Spot};
use tfproto_core::{Chunk, Kind, Message};

use super::calls::{bound, enter, enter_or};
use super::origin::{Origin, Pin};
use super::slot::Slot;
use super::subtype::Subtype;
use crate::class::Member;
use crate::errors::OrRaise;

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

struct Types {
    numbers: Subtype<PyNumbers>,
    iterator: Subtype<NumbersIterator>,
    map: Subtype<PyMap>,
}

static TYPES: OnceLock<Types> = OnceLock::new();

#[inline(always)]
fn types() -> &'static Types {
    TYPES.get().expect("the module has been set up")
}

impl<'a> Origin<'a> {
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
        read: impl for<'a> FnOnce(&MapView<'a, Slot>, Origin<'a>) -> R,
    ) -> Option<R> {
        // SAFETY: the view borrows from this pin.
        Some(read(self.view.as_ref()?, unsafe { Origin::of(&self.pin) }))
    }
}

/// Sets up the three classes. Their hottest slots go around pyo3's call layer, to the same methods.
pub fn prepare_views(py: Python<'_>) -> PyResult<()> {
    if TYPES.get().is_some() {
        return Ok(());
    }
    // SAFETY: there is no instance yet. A heap type has every table of slots. Python calls a slot
    // attached, with an instance of the class, which is final.
    unsafe {
        unsafe extern "C" fn numbers_len(this: *mut PyObject) -> ffi::Py_ssize_t {
            // SAFETY: see above.
            unsafe { enter_or(-1, |py| Ok(bound::<PyNumbers>(py, &this).get().view.len() as _)) }
        }
        unsafe extern "C" fn numbers_item(this: *mut PyObject, at: *mut PyObject) -> *mut PyObject {
            // SAFETY: see above.
            unsafe { enter(|py| bound::<PyNumbers>(py, &this).get().__getitem__(bound(py, &at))) }
        }
        unsafe extern "C" fn numbers_iter(this: *mut PyObject) -> *mut PyObject {
            // SAFETY: see above.
            unsafe { enter(|py| bound::<PyNumbers>(py, &this).get().iterator(py)) }
        }
        unsafe extern "C" fn next_number(this: *mut PyObject) -> *mut PyObject {
            // SAFETY: see above.
            unsafe {
                enter_or(std::ptr::null_mut(), |py| {
                    let next = bound::<NumbersIterator>(py, &this).get().__next__(py)?;
                    Ok(next.map_or(std::ptr::null_mut(), Bound::into_ptr))
                })
            }
        }
        unsafe extern "C" fn map_item(this: *mut PyObject, key: *mut PyObject) -> *mut PyObject {
            // SAFETY: see above.
            unsafe { enter(|py| bound::<PyMap>(py, &this).get().__getitem__(bound(py, &key))) }
        }
        unsafe extern "C" fn map_has(this: *mut PyObject, key: *mut PyObject) -> std::ffi::c_int {
            // SAFETY: see above.
            unsafe {
                enter_or(-1, |py| {
                    Ok(bound::<PyMap>(py, &this).get().__contains__(bound(py, &key))?.into())
                })
            }
        }

        let numbers = Subtype::adopt(py, ffi::Py_TPFLAGS_SEQUENCE, |ty| {
            (*(*ty).tp_as_sequence).sq_length = Some(numbers_len);
            (*(*ty).tp_as_mapping).mp_subscript = Some(numbers_item);
            (*ty).tp_iter = Some(numbers_iter);
        })?;
        let iterator = Subtype::adopt(py, 0, |ty| {
            (*ty).tp_iter = Some(ffi::PyObject_SelfIter);
            (*ty).tp_iternext = Some(next_number);
        })?;
        let map = Subtype::adopt(py, ffi::Py_TPFLAGS_MAPPING, |ty| {
            (*(*ty).tp_as_mapping).mp_subscript = Some(map_item);
            (*(*ty).tp_as_sequence).sq_contains = Some(map_has);
        })?;
        _ = TYPES.set(Types { numbers, iterator, map });
    }
    Ok(())
}

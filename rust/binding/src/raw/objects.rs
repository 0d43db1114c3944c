//! Quick ways to make Python's own objects.

use std::mem::MaybeUninit;

use pyo3::exceptions::PySystemError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyType};
use tfproto_core::interrupt::HUGE;
use tfproto_core::wire::BufMut;

use crate::runtime::gil::{fault_in, pace};

/// `function` as a method of `instance`.
#[inline]
pub fn bound_method<'py>(
    function: &Bound<'py, PyAny>,
    instance: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: pyo3 lacks `PyMethod_New`. The `__get__` of Python's functions is a call of just that,
    // and assumes nothing of its first argument.
    unsafe {
        let bind = ffi::PyFunction_Type
            .tp_descr_get
            .ok_or_else(|| PySystemError::new_err("no __get__"))?;
        Bound::from_owned_ptr_or_err(
            function.py(),
            bind(function.as_ptr(), instance.as_ptr(), std::ptr::null_mut()),
        )
    }
}

/// A native method that `class` inherits, as its own. Python's quick way to call one needs that.
pub fn adopted_method<'py>(class: &Bound<'py, PyType>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    let method = class.getattr(name)?;
    // SAFETY: the type is checked before the cast. pyo3 never frees a definition, and its function
    // takes any instance of a subclass.
    unsafe {
        if method.get_type_ptr() != &raw mut ffi::PyMethodDescr_Type {
            return Err(PySystemError::new_err("not a native method"));
        }
        let definition = (*method.as_ptr().cast::<ffi::PyMethodDescrObject>()).d_method;
        let adopted = ffi::PyDescr_NewMethod(class.as_type_ptr(), definition);
        Bound::from_owned_ptr_or_err(class.py(), adopted)
    }
}

/// An attribute as `object.__getattribute__` finds it.
pub fn plain_attribute<'py>(
    object: &Bound<'py, PyAny>,
    name: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: both objects are live.
    unsafe {
        Bound::from_owned_ptr_or_err(
            object.py(),
            ffi::PyObject_GenericGetAttr(object.as_ptr(), name.as_ptr()),
        )
    }
}

/// The value of an exact `int` that fits 64 signed bits. It makes no error for any other object.
#[inline(always)]
pub fn small_int(object: &Bound<'_, PyAny>) -> Option<i64> {
    let (int, mut overflow) = (object.cast_exact::<PyInt>().ok()?, 0);
    // SAFETY: the object is live. For an `int`, the call cannot raise.
    let value = unsafe { ffi::PyLong_AsLongLongAndOverflow(int.as_ptr(), &raw mut overflow) };
    (overflow == 0).then_some(value)
}

/// A tuple of `len` items that can form no cycle, which the collector therefore need not visit.
#[inline(always)]
pub fn frozen_tuple<'py, T>(
    py: Python<'py>,
    len: usize,
    mut items: impl Iterator<Item = T>,
    convert: impl Fn(T) -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: nobody else can see the tuple before it is full. Freeing it allows empty places.
    unsafe {
        let tuple = Bound::from_owned_ptr_or_err(py, ffi::PyTuple_New(len as ffi::Py_ssize_t))?;
        if len > 0 {
            ffi::PyObject_GC_UnTrack(tuple.as_ptr().cast());
        }
        for at in 0..len {
            let Some(item) = items.next() else {
                return Err(PySystemError::new_err("a field ended early"));
            };
            let item = convert(item)?;
            ffi::PyTuple_SET_ITEM(tuple.as_ptr(), at as ffi::Py_ssize_t, item.into_ptr());
            pace(py, at)?;
        }
        Ok(tuple)
    }
}

/// A copy of `data`. `PyBytes::new` would panic where this raises `MemoryError`.
#[inline]
pub fn bytes<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    if data.len() >= HUGE {
        return bytes_filled(py, data.len(), |out| out.put_slice(data));
    }
    // SAFETY: the pointer and the length are those of one slice.
    unsafe {
        let made = ffi::PyBytes_FromStringAndSize(data.as_ptr().cast(), data.len() as isize);
        Ok(Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked())
    }
}

/// `len` new bytes that are not zeroed first. `fill` must advance through all of them.
#[inline]
pub fn bytes_filled<'py>(
    py: Python<'py>,
    len: usize,
    fill: impl FnOnce(&mut &mut [MaybeUninit<u8>]),
) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: the new object has room for `len` bytes, and is given out only once they are written.
    unsafe {
        let made = ffi::PyBytes_FromStringAndSize(std::ptr::null(), len as ffi::Py_ssize_t);
        let made = Bound::from_owned_ptr_or_err(py, made)?;
        let start = ffi::PyBytes_AS_STRING(made.as_ptr()).cast_mut().cast();
        let mut rest = std::slice::from_raw_parts_mut(start, len);
        fault_in(py, rest)?;
        fill(&mut rest);
        if !rest.is_empty() {
            return Err(PySystemError::new_err("a message was shorter than its size"));
        }
        Ok(made.cast_into_unchecked())
    }
}

/// The bytes of an object with the buffer protocol, in C order, once `admit` has passed their count.
pub fn copy_of_buffer<'py>(
    object: &Bound<'py, PyAny>,
    admit: impl FnOnce(usize) -> PyResult<()>,
) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let py = object.py();
    // SAFETY: `object` is live. The view is read only between its filling and its release.
    unsafe {
        if ffi::PyObject_CheckBuffer(object.as_ptr()) == 0 {
            return Ok(None);
        }
        let mut view = MaybeUninit::<ffi::Py_buffer>::uninit();
        if ffi::PyObject_GetBuffer(object.as_ptr(), view.as_mut_ptr(), ffi::PyBUF_FULL_RO) != 0 {
            return Err(PyErr::fetch(py));
        }
        let ffi::Py_buffer { len, format, ndim, .. } = *view.as_ptr();
        let format = if format.is_null() { c"B" } else { std::ffi::CStr::from_ptr(format) };
        // Objects would give their addresses, NumPy's strings UTF-32, and a lone number its bits.
        let is_data = match format.to_bytes().last() {
            Some(b'O' | b'w') => false,
            Some(b's' | b'x' | b'}') => true,
            _ => ndim > 0,
        };
        ffi::PyBuffer_Release(view.as_mut_ptr());
        if !is_data {
            return Ok(None);
        }
        admit(len as usize)?;
        let copy = Bound::from_owned_ptr_or_err(py, ffi::PyBytes_FromObject(object.as_ptr()))?;
        Ok(Some(copy.cast_into_unchecked()))
    }
}

/// Runs `make`, which creates many containers and no garbage, without collections in between.
/// From 3.12 on, Python waits for the end of a call by itself.
pub fn without_collections<R>(_: Python<'_>, make: impl FnOnce() -> R) -> R {
    // SAFETY: the thread is attached.
    let was_on = cfg!(not(Py_3_12)) && unsafe { ffi::PyGC_Disable() } != 0;
    let made = make();
    if was_on {
        // SAFETY: as above.
        unsafe { ffi::PyGC_Enable() };
    }
    made
}

pub fn is_main_interpreter(_: Python<'_>) -> bool {
    // SAFETY: the thread is attached.
    unsafe { ffi::PyInterpreterState_Get() == ffi::PyInterpreterState_Main() }
}

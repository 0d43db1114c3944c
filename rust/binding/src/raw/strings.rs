//! Makes `str` objects. Short ones repeat so often (ops, devices, map keys) that they are shared.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicPtr, Ordering};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::runtime::gil::fault_in;

/// Three words hold a string up to this long.
const SHORT: usize = 24;

/// The latest ASCII string with each hash. The GIL guards it, so it is unused without one.
static RECENT: [AtomicPtr<ffi::PyObject>; 256] =
    [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

/// A `str` from UTF-8. Invalid bytes, which only proto2 allows, become lone surrogates.
#[inline]
pub fn string<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    if cfg!(Py_GIL_DISABLED) || bytes.len() > SHORT {
        return new_string(py, bytes);
    }
    let key = words(bytes);
    let hash = foldhash::fast::FixedState::with_seed(0).hash_one(key);
    let slot = &RECENT[hash as usize % RECENT.len()];
    // SAFETY: a slot owns a reference to an ASCII string, which has one byte for each character.
    // Nothing here can let another thread run.
    unsafe {
        let recent = slot.load(Ordering::Relaxed);
        if !recent.is_null()
            && ffi::PyUnicode_GET_LENGTH(recent) as usize == bytes.len()
            && words(std::slice::from_raw_parts(ffi::PyUnicode_DATA(recent).cast(), bytes.len()))
                == key
        {
            return Ok(Bound::from_borrowed_ptr(py, recent));
        }
        let made = new_string(py, bytes)?;
        if bytes.is_ascii() {
            slot.store(made.clone().into_ptr(), Ordering::Relaxed);
            ffi::Py_XDECREF(recent);
        }
        Ok(made)
    }
}

/// A string's UTF-8. It makes no error for one with a surrogate, which has none.
#[inline(always)]
pub fn utf8<'s>(text: &'s Bound<'_, PyString>) -> Option<&'s [u8]> {
    let mut len = 0;
    // SAFETY: the string keeps the bytes for as long as it lives.
    unsafe {
        let start = ffi::PyUnicode_AsUTF8AndSize(text.as_ptr(), &raw mut len);
        if start.is_null() {
            ffi::PyErr_Clear();
            return None;
        }
        Some(std::slice::from_raw_parts(start.cast(), len as usize))
    }
}

/// The start, the middle and the end of a short string, which together hold all of its bytes.
/// Hashing and comparing those takes no call.
#[inline(always)]
fn words(bytes: &[u8]) -> (u64, u64, u64) {
    fn of<const N: usize>(bytes: &[u8]) -> (u64, u64, u64) {
        let word = |start: usize| {
            let mut word = [0; 8];
            word[..N].copy_from_slice(&bytes[start..start + N]);
            u64::from_le_bytes(word)
        };
        (word(0), word((bytes.len() - N) / 2), word(bytes.len() - N))
    }
    match bytes.len() {
        0 => (0, 0, 0),
        1..4 => of::<1>(bytes),
        4..8 => of::<4>(bytes),
        _ => of::<8>(bytes),
    }
}

#[inline]
fn new_string<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let len = bytes.len() as ffi::Py_ssize_t;
    // SAFETY: a new ASCII string has room for `len` bytes, and nobody else has seen it.
    unsafe {
        if len < 2 || !bytes.is_ascii() {
            let made =
                ffi::PyUnicode_DecodeUTF8(bytes.as_ptr().cast(), len, c"surrogateescape".as_ptr());
            return Bound::from_owned_ptr_or_err(py, made);
        }
        let made = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(len, 127))?;
        let start = ffi::PyUnicode_DATA(made.as_ptr()).cast::<u8>();
        fault_in(py, std::slice::from_raw_parts_mut(start.cast(), bytes.len()))?;
        start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Ok(made)
    }
}

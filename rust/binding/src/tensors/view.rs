//! Read-only NumPy arrays of any dtype, over memory that never changes.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use numpy::npyffi::{NpyTypes, PY_ARRAY_API, get_type_object, npy_intp};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tfproto_core::Chunk;

/// Keeps an array's memory alive. It has no buffer protocol, so NumPy cannot make that writable.
#[pyclass(frozen, module = "tfproto._native.tensors")]
struct Memory(Chunk<'static>);

/// An array of `bytes`, which hold either every element or one that stands for all.
pub fn of_numbers<'py>(
    bytes: Chunk<'static>,
    dtype: Bound<'py, PyArrayDescr>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    if dtype.has_object() {
        return Err(PyValueError::new_err("bytes cannot stand for objects"));
    }
    let memory = Bound::new(dtype.py(), Memory(bytes))?;
    let (data, size) = (memory.get().0.as_ptr(), memory.get().0.len());
    // SAFETY: the chunk's bytes live as long as `memory`, and any bytes are valid numbers.
    unsafe { view(memory.into_any(), data.cast_mut().cast(), size, dtype, shape) }
}

/// The same for objects.
pub fn of_objects<'py>(
    py: Python<'py>,
    objects: Vec<Py<PyAny>>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let size = size_of_val(&*objects);
    let flat = PyArray1::from_vec(py, objects);
    let data = flat.data().cast();
    // SAFETY: `flat` holds the objects, and cannot be resized since it does not own its memory.
    unsafe { view(flat.into_any(), data, size, PyArrayDescr::object(py), shape) }
}

/// # Safety
///
/// `data` must point to `size` bytes of valid elements of `dtype`, for as long as `base` lives.
unsafe fn view<'py>(
    base: Bound<'py, PyAny>,
    data: *mut c_void,
    size: usize,
    dtype: Bound<'py, PyArrayDescr>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let (py, item) = (base.py(), dtype.itemsize());
    let needed = shape.iter().fold(item, |size, dim| size.saturating_mul(*dim));
    let mut zeros = if size == needed { Vec::new() } else { vec![0; shape.len()] };
    if size != needed && size != item {
        return Err(PyValueError::new_err("the elements do not fill the shape"));
    }
    // SAFETY: the shape and strides stay within `size`, as was just checked. `usize` has the
    // layout of `npy_intp`, and NumPy only reads the shape and refuses a negative size. The two
    // calls take over the references to `dtype` and `base`. No flags means read-only.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            c_int::try_from(shape.len())?,
            shape.as_ptr().cast::<npy_intp>().cast_mut(),
            if zeros.is_empty() { null_mut() } else { zeros.as_mut_ptr() },
            data,
            0,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        if PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), base.into_ptr()) < 0 {
            return Err(PyErr::fetch(py));
        }
        Ok(array)
    }
}

//! New NumPy arrays that are not zeroed first.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use numpy::npyffi::{NpyTypes, PY_ARRAY_API, get_type_object, npy_intp};
use numpy::{PyArray1, PyArrayDescr, PyArrayDescrMethods, PyArrayMethods};
use pyo3::exceptions::PySystemError;
use pyo3::prelude::*;

use crate::runtime::gil::fault_in;

/// A flat array of `len` numbers. `fill` must advance through all of their bytes.
#[inline]
pub fn array_filled<'py>(
    dtype: Bound<'py, PyArrayDescr>,
    len: usize,
    fill: impl FnOnce(&mut &mut [MaybeUninit<u8>]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, width, mut shape) = (dtype.py(), dtype.itemsize(), [npy_intp::try_from(len)?]);
    if dtype.has_object() {
        return Err(PySystemError::new_err("bytes cannot stand for objects"));
    }
    // SAFETY: the call takes over the reference to `dtype`, and allocates `len` items. The array
    // is given out only once they are written.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            1,
            shape.as_mut_ptr(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
        );
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        let start = array.cast_unchecked::<PyArray1<u8>>().data().cast();
        let mut rest = std::slice::from_raw_parts_mut(start, len * width);
        fault_in(py, rest)?;
        fill(&mut rest)?;
        if !rest.is_empty() {
            return Err(PySystemError::new_err("a field ended early"));
        }
        Ok(array)
    }
}

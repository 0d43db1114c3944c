//! `tfproto.Numbers`. What needs every value is left to a tuple of them, so the two act alike.

use std::sync::atomic::Ordering;

use numpy::{PyArrayDescr, PyArrayDescrMethods, dtype};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::pyclass::CompareOp;
use pyo3::types::{PyBool, PySlice, PyTuple};
use tfproto_core::Kind;
use tfproto_core::interrupt::STRIDE;
use tfproto_core::message::Unpacker;

use crate::convert::number_to_python;
use crate::raw::{self, NumbersIterator, PyNumbers};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::detach_if_large;
use crate::runtime::statics::interned;

impl PyNumbers {
    fn as_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (kind, view) = (self.view().kind(), self.view());
        self.tuple.get_or_make(py, |_| {
            let numbers = Unpacker::new(kind, view.run());
            raw::frozen_tuple(py, view.len(), numbers, |number| number_to_python(py, kind, number))
        })
    }

    #[inline(always)]
    fn item<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyAny>> {
        let view = self.view();
        let from_start = if index < 0 { index + view.len() as isize } else { index };
        match view.get(from_start as usize).or_raise()? {
            Some(number) => number_to_python(py, view.kind(), number),
            None => Err(PyIndexError::new_err(format!(
                "index {index} is out of range for {} numbers",
                view.len()
            ))),
        }
    }

    #[inline(never)]
    fn item_or_slice<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = key.py();
        let Ok(slice) = key.cast::<PySlice>() else {
            // A tuple has the right error for any other key.
            return key.extract().map_or_else(
                |_| PyTuple::empty(py).as_any().get_item(key),
                |at| self.item(py, at),
            );
        };
        let found = slice.indices(self.view().len() as isize)?;
        if found.step == 1 && found.slicelength == self.view().len() {
            return self.as_tuple(py);
        }
        let places = (0..found.slicelength as isize).map(|at| found.start + at * found.step);
        raw::frozen_tuple(py, found.slicelength, places, |at| self.item(py, at))
    }

    /// The numbers' `array` as another type. `astype` would wrap an integer that does not fit, so
    /// anything that may lose more than precision is left to NumPy's rules for a tuple.
    fn cast<'py>(
        &self,
        array: &Bound<'py, PyAny>,
        dtype: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = array.py();
        let (target, numpy) = (PyArrayDescr::new(py, dtype)?.kind(), || py.import("numpy"));
        let is_integer = !matches!(self.view().kind(), Kind::Float | Kind::Double);
        if target == b'f' || is_integer && matches!(target, b'i' | b'u') {
            let cast = array.call_method1(interned!(py, "astype"), (dtype,))?;
            if target == b'f'
                || numpy()?.call_method1("array_equal", (&cast, array))?.is_truthy()?
            {
                return Ok(cast);
            }
        }
        numpy()?.call_method1("array", (self.as_tuple(py)?, dtype))
    }

    /// What `operate` gives for two tuples, if `other` is a tuple or more numbers.
    fn with_other<'py>(
        &self,
        other: &Bound<'py, PyAny>,
        operate: impl FnOnce(Bound<'py, PyAny>, Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = other.py();
        match other.cast::<Self>() {
            Ok(other) => operate(self.as_tuple(py)?, other.get().as_tuple(py)?),
            Err(_) if other.is_instance_of::<PyTuple>() => {
                operate(self.as_tuple(py)?, other.clone())
            }
            Err(_) => Ok(py.NotImplemented().into_bound(py)),
        }
    }
}

fn dtype_of(py: Python<'_>, kind: Kind) -> Bound<'_, PyArrayDescr> {
    match (kind, kind.width(), kind.is_signed()) {
        (Kind::Float, ..) => dtype::<f32>(py),
        (Kind::Double, ..) => dtype::<f64>(py),
        (Kind::Bool, ..) => dtype::<bool>(py),
        (_, 4, true) => dtype::<i32>(py),
        (_, 4, false) => dtype::<u32>(py),
        (_, _, true) => dtype::<i64>(py),
        (_, _, false) => dtype::<u64>(py),
    }
}

#[pymethods]
impl PyNumbers {
    fn __len__(&self) -> usize {
        self.view().len()
    }

    #[inline(always)]
    pub fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match raw::small_int(key).and_then(|index| index.try_into().ok()) {
            Some(index) => self.item(key.py(), index),
            None => raw::within_pyo3(key.py(), || self.item_or_slice(key)),
        }
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.iterator(py)
    }

    fn __contains__(&self, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.as_tuple(value.py())?.contains(value)
    }

    /// The index of the first number that equals `value`.
    #[pyo3(signature = (value, start=0, stop=isize::MAX, /))]
    fn index(&self, value: &Bound<'_, PyAny>, start: isize, stop: isize) -> PyResult<usize> {
        self.as_tuple(value.py())?.call_method1("index", (value, start, stop))?.extract()
    }

    /// How many numbers equal `value`.
    #[pyo3(signature = (value, /))]
    fn count(&self, value: &Bound<'_, PyAny>) -> PyResult<usize> {
        self.as_tuple(value.py())?.call_method1("count", (value,))?.extract()
    }

    /// A new array, which has the field's own type unless `dtype` is given.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err("an array of a field's numbers is always a copy"));
        }
        let view = self.view();
        let mut array = raw::array_filled(dtype_of(py, view.kind()), view.len(), |out| {
            detach_if_large(py, view.run().len() / 8, || view.write_array(out)).or_raise()
        })?;
        if cfg!(target_endian = "big") {
            array = array.call_method0("byteswap")?;
        }
        match dtype {
            Some(dtype) if !dtype.is(dtype_of(py, view.kind())) => self.cast(&array, dtype),
            _ => Ok(array),
        }
    }

    fn __richcmp__<'py>(
        &self,
        other: &Bound<'py, PyAny>,
        op: CompareOp,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let (CompareOp::Eq | CompareOp::Ne, Ok(tuple)) = (op, other.cast_exact::<PyTuple>())
            && tuple.len() != self.view().len()
        {
            return PyBool::new(other.py(), matches!(op, CompareOp::Ne))
                .into_bound_py_any(other.py());
        }
        self.with_other(other, |mine, theirs| mine.rich_compare(theirs, op))
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        self.as_tuple(py)?.hash()
    }

    fn __add__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.with_other(other, |mine, theirs| mine.add(theirs))
    }

    fn __radd__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.with_other(other, |mine, theirs| theirs.add(mine))
    }

    fn __repeat__<'py>(&self, py: Python<'py>, count: isize) -> PyResult<Bound<'py, PyAny>> {
        self.as_tuple(py)?.mul(count)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        self.as_tuple(py)?.repr()?.extract()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        Ok((py.get_type::<PyTuple>(), (self.as_tuple(py)?,)))
    }
}

#[pymethods]
impl NumbersIterator {
    fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    /// Threads that share an iterator may see a number twice, as they may with a tuple's.
    #[inline(always)]
    pub fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (run, start) = (self.run(), self.position.load(Ordering::Relaxed));
        let mut numbers = Unpacker::new(self.kind, run.get(start..).unwrap_or_default());
        let Some(number) = numbers.next() else { return Ok(None) };
        let end = run.len() - numbers.rest().len();
        // `sum` and `list` never look for signals.
        if start / STRIDE != end / STRIDE {
            py.check_signals()?;
        }
        self.position.store(end, Ordering::Relaxed);
        number_to_python(py, self.kind, number).map(Some)
    }
}

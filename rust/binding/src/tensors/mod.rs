//! The submodule for tensors.

#[allow(unsafe_code)]
mod view;

use std::borrow::Cow;

use numpy::PyArrayDescr;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_core::interrupt::Ticker;
use tfproto_core::{Chunk, Level, Once};
use tfproto_data::Error;
use tfproto_data::tensors::{self, DTYPES, Dtype, Stored, Tensor};

use crate::raw::{PyMessage, type_name};
use crate::runtime::errors::{OrRaise, exception};
use crate::runtime::gil::detach_if_large;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(array_dtype, module)?)?;
    module.add_function(wrap_pyfunction!(check, module)?)?;
    module.add_function(wrap_pyfunction!(dtypes, module)?)?;
    module.add_function(wrap_pyfunction!(to_numpy, module)?)
}

/// For each dtype that has an array form: its number, that form's name, and its typed field.
#[pyfunction]
fn dtypes() -> Vec<(i32, &'static str, &'static str)> {
    DTYPES.iter().map(|dtype| (dtype.number, dtype.array_name, dtype.field)).collect()
}

/// The little-endian NumPy dtype for one of those numbers.
#[pyfunction]
fn array_dtype(py: Python<'_>, number: i32) -> PyResult<Bound<'_, PyArrayDescr>> {
    static MADE: [Once<Py<PyArrayDescr>>; DTYPES.len()] = [const { Once::new() }; DTYPES.len()];
    let Some(at) = DTYPES.iter().position(|dtype| dtype.number == number) else {
        return Err(PyValueError::new_err(format!("dtype {number} has no array form")));
    };
    Ok(MADE[at].get_or_try_init(|| make_dtype(py, &DTYPES[at]))?.bind(py).clone())
}

fn make_dtype(py: Python<'_>, dtype: &Dtype) -> PyResult<Py<PyArrayDescr>> {
    let make = py.import("numpy")?.getattr("dtype")?;
    let made = if dtype.is_in_numpy() {
        let native = make.call1((dtype.array_name,))?;
        if cfg!(target_endian = "big") { native.call_method0("newbyteorder")? } else { native }
    } else {
        let extras = py.import("tfproto._extras")?;
        let module = extras.call_method1("require", ("ml_dtypes", "dtypes"))?;
        make.call1((module.getattr(dtype.array_name)?,))?
    };
    Ok(made.cast_into::<PyArrayDescr>()?.unbind())
}

fn as_tensor<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<&'a PyMessage> {
    let message = object.cast::<PyMessage>().ok().map(Bound::get);
    message.filter(|m| m.view().ty().full_name == "tensorflow.TensorProto").ok_or_else(|| {
        PyTypeError::new_err(format!("expected tfproto's TensorProto, not {}", type_name(object)))
    })
}

/// Reads the tensor `object`, whose top level `level` gives.
fn read<'a>(
    object: &Bound<'_, PyAny>,
    level: impl Send + FnOnce() -> tfproto_core::Result<Cow<'a, Level<'a>>>,
) -> PyResult<Tensor<'a>> {
    let size = as_tensor(object)?.view().size();
    match detach_if_large(object.py(), size, || Tensor::read(&*level()?)) {
        Err(Error::Value(reason)) => Err(exception(
            "DecodeError",
            "invalid_tensor",
            &format!("invalid tensor: {reason}"),
            |_| Ok(()),
        )),
        Err(Error::Type(_)) => {
            let dtype = object.getattr("dtype")?.repr()?;
            Err(PyTypeError::new_err(format!("a tensor of {dtype} has no array form")))
        }
        other => other.or_raise(),
    }
}

/// Raises what `to_numpy` would for the tensor itself, without making an array.
#[pyfunction]
fn check(tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    let message = as_tensor(tensor)?.view();
    read(tensor, || message.level()).map(drop)
}

#[pyfunction]
fn to_numpy<'py>(tensor: &Bound<'py, PyAny>, max_fill: usize) -> PyResult<Bound<'py, PyAny>> {
    let (py, message) = (tensor.py(), as_tensor(tensor)?);
    let view = message.view();
    // Strings are copied, so they are only borrowed, which spares a reference count on each.
    if tensors::holds_strings(view) {
        return array(py, read(tensor, || view.level())?, max_fill, |bytes| Chunk::copy(&bytes));
    }
    let shared = message.share(py);
    array(py, read(tensor, || shared.to_level().map(Cow::Owned))?, max_fill, |bytes| bytes)
}

fn array<'py, 'a>(
    py: Python<'py>,
    tensor: Tensor<'a>,
    max_fill: usize,
    keep: impl FnOnce(Chunk<'a>) -> Chunk<'static>,
) -> PyResult<Bound<'py, PyAny>> {
    let count = tensor.stored_len();
    let Tensor { dtype, shape, len, stored } = tensor;
    // One value stands for all through strides of zero.
    let len = if count == 1 { 1 } else { len };
    let fill = (len - count) * dtype.size;
    if fill > max_fill {
        return Err(PyValueError::new_err(format!(
            "filling the shape {shape:?} from {count} values takes {fill} bytes, \
             over the limit of {max_fill}: raise max_fill if you trust the tensor"
        )));
    }
    // This also imports NumPy, without which the `numpy` crate would panic.
    let descriptor = array_dtype(py, dtype.number)?;
    match stored {
        Stored::Numbers(bytes) => {
            let all = detach_if_large(py, len * dtype.size, || tensors::aligned(dtype, bytes, len));
            view::of_numbers(keep(all.or_raise()?), descriptor, &shape)
        }
        Stored::Strings(strings) => {
            let (mut objects, mut ticker) = (Vec::<Py<PyAny>>::new(), Ticker::default());
            objects.try_reserve_exact(len).map_err(Error::from).or_raise()?;
            for at in 0..len {
                let string = strings.get(at);
                ticker.tick(string.map_or(0, |string| string.len()) + 16).or_raise()?;
                objects.push(match string {
                    Some(string) => PyBytes::new(py, string).into_any().unbind(),
                    None => objects[at - 1].clone_ref(py),
                });
            }
            view::of_objects(py, objects, &shape)
        }
    }
}

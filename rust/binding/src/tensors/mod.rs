//! The submodule for tensors.

#[allow(unsafe_code)]
mod view;

use numpy::PyArrayDescr;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use tfproto_core::interrupt::Ticker;
use tfproto_data::Error;
use tfproto_data::tensors::{self, DTYPES, Dtype, Stored, Tensor};

use crate::PyMessage;
use crate::errors::{OrRaise, exception, type_name};
use crate::work::detach_if_large;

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
    static MADE: [PyOnceLock<Py<PyArrayDescr>>; DTYPES.len()] =
        [const { PyOnceLock::new() }; DTYPES.len()];
    let Some(at) = DTYPES.iter().position(|dtype| dtype.number == number) else {
        return Err(PyValueError::new_err(format!("dtype {number} has no array form")));
    };
    Ok(MADE[at].get_or_try_init(py, || make_dtype(py, &DTYPES[at]))?.bind(py).clone())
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

fn read(tensor: &Bound<'_, PyAny>) -> PyResult<Tensor<'static>> {
    let is_tensor =
        |m: &&Bound<PyMessage>| m.get().view().ty().full_name == "tensorflow.TensorProto";
    let Some(message) = tensor.cast::<PyMessage>().ok().filter(is_tensor) else {
        let found = type_name(tensor);
        return Err(PyTypeError::new_err(format!("expected tfproto's TensorProto, not {found}")));
    };
    let message = message.get().share(tensor.py());
    match detach_if_large(tensor.py(), message.size(), || Tensor::read(&message.to_level()?)) {
        Err(Error::Value(reason)) => {
            Err(exception("DecodeError", &format!("invalid tensor: {reason}"), |_| Ok(())))
        }
        Err(Error::Type(_)) => {
            let dtype = tensor.getattr("dtype")?.repr()?;
            Err(PyTypeError::new_err(format!("a tensor of {dtype} has no array form")))
        }
        other => other.or_raise(),
    }
}

/// Raises what `to_numpy` would for the tensor itself, without making an array.
#[pyfunction]
fn check(tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    read(tensor).map(drop)
}

#[pyfunction]
fn to_numpy<'py>(tensor: &Bound<'py, PyAny>, max_fill: usize) -> PyResult<Bound<'py, PyAny>> {
    let (py, tensor) = (tensor.py(), read(tensor)?);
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
            view::of_numbers(all.or_raise()?, descriptor, &shape)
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

//! `pack` and `unpack`, which only `google.protobuf.Any` has.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use tfproto_core::MessageType;

use crate::raw::{self, Class, PyMessage};
use crate::schema::bundled;

fn any_type() -> &'static MessageType {
    bundled().message("google.protobuf.Any").expect("Any is bundled")
}

/// An `Any` that holds `message`.
#[pyfunction]
#[pyo3(signature = (message, /))]
fn pack<'py>(message: &Bound<'py, PyMessage>) -> PyResult<Bound<'py, PyAny>> {
    let (py, message) = (message.py(), message.get());
    message.require_initialized()?;
    let fields = PyDict::new(py);
    fields.set_item("type_url", format!("type.googleapis.com/{}", message.class().ty.full_name))?;
    fields.set_item("value", message.encoded(py)?)?;
    Class::of(py, any_type()).subtype(py)?.bind(py).call((), Some(&fields))
}

/// The message inside, which must be a `type` if that is given, and else one of the bundled types.
#[pyfunction]
#[pyo3(signature = (any, /, r#type=None), text_signature = "(self, /, type=None)")]
fn unpack<'py>(
    any: &Bound<'py, PyAny>,
    r#type: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyMessage>> {
    let py = any.py();
    Class::of(py, any_type()).expect_instance(any, "unpack takes")?;
    let url: String = any.getattr("type_url")?.extract()?;
    let name = url.rsplit_once('/').map_or("", |(_, name)| name);
    let class = match r#type {
        Some(given) => Some(Class::from_python(given)?),
        None => bundled().message(name).map(|ty| Class::of(py, ty)),
    };
    let reason = match class {
        Some(class) if class.ty.full_name == name => {
            return class.parse_source(&any.getattr("value")?);
        }
        _ if name.is_empty() && !url.is_empty() => {
            "no type URL: it has no name after a \"/\"".into()
        }
        Some(class) => format!("not a {}", class.ty.full_name),
        None => "no bundled type: pass its class".into(),
    };
    Err(PyValueError::new_err(format!("the Any holds {url:?}, which is {reason}")))
}

/// Makes a built-in function act as a method.
#[pyclass(frozen, module = "tfproto._native")]
struct Method(Py<PyAny>);

#[pymethods]
impl Method {
    fn __get__<'py>(
        &self,
        py: Python<'py>,
        instance: Option<&Bound<'py, PyAny>>,
        _owner: Option<&Bound<'py, PyType>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let function = self.0.bind(py);
        instance.map_or_else(|| Ok(function.clone()), |found| raw::bound_method(function, found))
    }
}

pub fn add_any_methods(ty: &MessageType, namespace: &Bound<'_, PyDict>) -> PyResult<()> {
    if ty != any_type() {
        return Ok(());
    }
    let py = namespace.py();
    namespace.set_item("pack", wrap_pyfunction!(pack, py)?)?;
    namespace.set_item("unpack", Method(wrap_pyfunction!(unpack, py)?.into_any().unbind()))
}

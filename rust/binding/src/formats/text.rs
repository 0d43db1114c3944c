//! The messages' methods for text and JSON.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyType};
use tfproto_core::{Message, MessageType};
use tfproto_text::json::Style;
use tfproto_text::text::{Leniency, Unknown};
use tfproto_text::{Error, Result, json, text};

use crate::raw::{self, Class, PyMessage, type_name};
use crate::runtime::errors::{exception, from_core};
use crate::runtime::gil::detach_if_large;

#[pymethods]
impl PyMessage {
    /// Parse protobuf's text format. With `merge`, a singular field may come more than once.
    /// `ignore_unknown` skips the fields that the schema lacks.
    #[classmethod]
    #[pyo3(signature = (text, /, merge = false, ignore_unknown = false))]
    fn from_text<'py>(
        class: &Bound<'py, PyType>,
        text: &Bound<'py, PyAny>,
        merge: bool,
        ignore_unknown: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let leniency = Leniency { merges: merge, ignores_unknown: ignore_unknown };
        parse(class, text, |ty, input| text::parse_with(ty, input, leniency))
    }

    /// Parse ProtoJSON. `ignore_unknown` skips the fields and enum names that the schema lacks.
    #[classmethod]
    #[pyo3(signature = (text, /, ignore_unknown = false))]
    fn from_json<'py>(
        class: &Bound<'py, PyType>,
        text: &Bound<'py, PyAny>,
        ignore_unknown: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        parse(class, text, |ty, input| json::parse(ty, input, ignore_unknown))
    }

    /// Protobuf's text format. Unknown fields are shown as "comments" or as "fields".
    #[pyo3(signature = (unknown = "comments"))]
    fn to_text<'py>(&self, py: Python<'py>, unknown: &str) -> PyResult<Bound<'py, PyAny>> {
        let unknown = match unknown {
            "comments" => Unknown::Comments,
            "fields" => Unknown::Fields,
            _ => {
                let reason = format!("unknown must be 'comments' or 'fields', not {unknown:?}");
                return Err(PyValueError::new_err(reason));
            }
        };
        raw::string(py, &self.print(py, |message| text::print(message, unknown))?)
    }

    fn __str__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.to_text(py, "comments")
    }

    /// ProtoJSON, which leaves unknown fields out. `indent=None` gives one line. With
    /// `proto_names`, keys are the names in the .proto file.
    #[pyo3(signature = (*, indent = Some(2), proto_names = false), text_signature = "($self, *, indent=2, proto_names=False)")]
    fn to_json<'py>(
        &self,
        py: Python<'py>,
        indent: Option<isize>,
        proto_names: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let indent = indent.map(u8::try_from).transpose();
        let indent =
            indent.map_err(|_| PyValueError::new_err("indent must be from 0 to 255, or None"))?;
        let style = Style { indent, refuses_unknown: false, proto_names };
        raw::string(py, &self.print(py, |message| json::print(message, style))?)
    }
}

impl PyMessage {
    #[inline]
    fn print(
        &self,
        py: Python<'_>,
        print: impl Send + FnOnce(&Message) -> Result<Vec<u8>>,
    ) -> PyResult<Vec<u8>> {
        let message = self.view();
        detach_if_large(py, message.size(), || print(message)).map_err(|error| raise(*error))
    }
}

/// The content of a text or JSON file. It raises instead of losing an unknown field.
#[pyfunction]
#[pyo3(signature = (message, /, *, as_json, one_line = false))]
pub fn print_for_file<'py>(
    message: &Bound<'py, PyMessage>,
    as_json: bool,
    one_line: bool,
) -> PyResult<Bound<'py, PyBytes>> {
    message.get().require_initialized()?;
    let printed = message.get().print(message.py(), |message| {
        if !as_json {
            return text::print(message, Unknown::Refuse);
        }
        let indent = if one_line { None } else { Some(2) };
        let mut printed =
            json::print(message, Style { indent, refuses_unknown: true, proto_names: false })?;
        printed.push(b'\n');
        Ok(printed)
    })?;
    raw::bytes(message.py(), &printed)
}

/// One line of JSON Lines. An error names the line by its `number` in the file.
#[pyfunction]
pub fn parse_json_line<'py>(
    of: &Bound<'py, PyType>,
    line: &Bound<'py, PyAny>,
    number: usize,
) -> PyResult<Bound<'py, PyAny>> {
    parse(of, line, |ty, input| {
        json::parse(ty, input, false).map_err(|mut error| {
            if let Error::Syntax(error) = &mut *error {
                error.line = number;
            }
            error
        })
    })
}

#[inline]
fn parse<'py>(
    class: &Bound<'py, PyType>,
    text: &Bound<'py, PyAny>,
    parse: impl Send + FnOnce(&'static MessageType, &[u8]) -> Result<Message<'static>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, class) = (text.py(), Class::from_python(class)?);
    let with_surrogates;
    let input = if let Ok(bytes) = text.cast::<PyBytes>() {
        bytes.as_bytes()
    } else if let Ok(string) = text.cast::<PyString>() {
        match string.to_str() {
            Ok(string) => string.as_bytes(),
            // The parser then refuses the surrogate, with its line and column.
            Err(_) => {
                let encoded = string.call_method1("encode", ("utf-8", "surrogatepass"))?;
                with_surrogates = encoded.cast_into::<PyBytes>()?;
                with_surrogates.as_bytes()
            }
        }
    } else {
        let found = type_name(text);
        return Err(PyTypeError::new_err(format!("text must be str or bytes, not {found}")));
    };
    let parsed = detach_if_large(py, input.len(), || parse(class.ty, input));
    Ok(class.wrap(py, parsed.map_err(|error| raise(*error))?)?.into_any())
}

#[cold]
fn raise(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Syntax(error) => exception("DecodeError", "syntax", &message, |details| {
            details.set_item("line", error.line)?;
            details.set_item("column", error.column)
        }),
        Error::Unprintable(_) => exception("EncodeError", "unprintable", &message, |_| Ok(())),
        Error::UnknownField(_) => exception("EncodeError", "unknown_field", &message, |_| Ok(())),
        Error::Core(error) => from_core(error),
    }
}

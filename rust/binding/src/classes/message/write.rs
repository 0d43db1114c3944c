//! From messages to bytes.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};
use tfproto_core::wire;

use crate::convert::streams;
use crate::raw::{self, Class, PyMessage};
use crate::runtime::errors::{OrRaise, exception};
use crate::runtime::gil::detach_if_large;
use crate::runtime::statics::interned;

/// An error lists no more than this many missing fields.
const LISTED: usize = 10;

impl PyMessage {
    /// The default encoding, whether or not required fields are set.
    #[inline]
    pub fn encoded<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        match self.whole_input(py) {
            Some(input) => Ok(input.clone()),
            None => self.encoded_after(py, &[]),
        }
    }

    #[inline]
    fn encoded_after<'py>(&self, py: Python<'py>, prefix: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
        let message = self.view();
        raw::bytes_filled(py, prefix.len() + message.size(), |out| {
            wire::BufMut::put_slice(out, prefix);
            detach_if_large(py, message.size(), || message.write(out));
        })
    }

    pub fn deterministic(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        let message = self.view();
        detach_if_large(py, message.size(), || message.to_deterministic_bytes()).or_raise()
    }

    /// Raises if a required field is unset, since other libraries would refuse to read that.
    #[inline]
    pub fn require_initialized(&self) -> PyResult<()> {
        let ty = self.class().ty;
        if !ty.may_lack_required() {
            return Ok(());
        }
        let missing = self.view().missing_required(LISTED + 1).or_raise()?;
        if missing.is_empty() {
            return Ok(());
        }
        let more = if missing.len() > LISTED { ", ..." } else { "" };
        let listed = missing[..missing.len().min(LISTED)].join(", ");
        let message = format!("{} lacks required fields: {listed}{more}", ty.full_name);
        Err(exception("EncodeError", "missing_field", &message, |_| Ok(())))
    }
}

impl Class {
    pub(super) fn expect_google_class(&self, other: &Bound<'_, PyType>) -> PyResult<()> {
        if self.google_class.get().is_some_and(|known| known.is(other)) {
            return Ok(());
        }
        let (py, name) = (other.py(), self.ty.full_name);
        let found = match other.getattr_opt(interned!(py, "DESCRIPTOR"))? {
            Some(descriptor) if other.hasattr(interned!(py, "FromString"))? => {
                descriptor.getattr(interned!(py, "full_name"))?
            }
            _ => other.clone().into_any(),
        };
        if found.eq(name)? {
            self.google_class.get_or_init(|| other.clone().unbind());
            return Ok(());
        }
        Err(PyTypeError::new_err(format!("expected Google's class for {name}, not {found}")))
    }
}

#[pymethods]
impl PyMessage {
    /// The encoded message. What was parsed and not edited is written as it came.
    ///
    /// With `deterministic`, equal messages give equal bytes. With `partial`, required fields may
    /// be unset.
    #[pyo3(signature = (deterministic=false, *, partial=false))]
    fn to_bytes<'py>(
        &self,
        py: Python<'py>,
        deterministic: bool,
        partial: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        if !partial {
            self.require_initialized()?;
        }
        if deterministic { raw::bytes(py, &self.deterministic(py)?) } else { self.encoded(py) }
    }

    fn __bytes__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.to_bytes(py, false, false)
    }

    /// The length of `to_bytes()`.
    #[getter]
    fn serialized_size(&self) -> usize {
        self.view().size()
    }

    /// Write `to_bytes()` to a binary stream.
    #[pyo3(signature = (stream, /))]
    fn write_to(&self, stream: &Bound<'_, PyAny>) -> PyResult<()> {
        streams::write_all(stream, &self.__bytes__(stream.py())?)
    }

    /// Write the length as a varint, and then the message.
    #[pyo3(signature = (stream, /))]
    fn write_delimited_to(&self, stream: &Bound<'_, PyAny>) -> PyResult<()> {
        self.require_initialized()?;
        let mut prefix = Vec::new();
        wire::put_varint(self.view().size() as u64, &mut prefix);
        streams::write_all(stream, &self.encoded_after(stream.py(), &prefix)?)
    }

    /// Convert to a class of Google's `protobuf` that has the same full name.
    #[pyo3(signature = (google_class, /))]
    fn to_pb2<'py>(&self, google_class: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
        let py = google_class.py();
        self.class().expect_google_class(google_class)?;
        google_class.call_method1(interned!(py, "FromString"), (self.encoded(py)?,))
    }

    /// Whether every required field is set, at any depth.
    fn is_initialized(&self) -> PyResult<bool> {
        Ok(self.view().missing_required(1).or_raise()?.is_empty())
    }

    /// The paths of the required fields that are unset.
    fn find_initialization_errors(&self) -> PyResult<Vec<String>> {
        self.view().missing_required(usize::MAX).or_raise()
    }
}

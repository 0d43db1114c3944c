//! A builder as a Python object.

use pyo3::prelude::*;
use tfproto_core::{Draft, Message};

use super::Class;
use super::exclusive::Exclusive;
use crate::runtime::errors::OrRaise;

/// The base class of all builders. Every edit returns the builder, so calls chain.
#[pyclass(frozen, subclass, immutable_type, module = "tfproto")]
pub struct Builder {
    pub class: &'static Class,
    /// Values are converted before the lock is taken, and after it is released. Only `update`
    /// calls Python while it is held.
    pub draft: Exclusive<Draft<'static>>,
}

impl Builder {
    #[inline(always)]
    pub fn new<'py>(
        py: Python<'py>,
        class: &'static Class,
        draft: Draft<'static>,
    ) -> PyResult<Bound<'py, Self>> {
        class.builder_subtype(py)?.instance(py, || Self { class, draft: Exclusive::new(draft) })
    }

    #[inline(always)]
    pub fn freeze(&self, py: Python<'_>) -> PyResult<Message<'static>> {
        let frozen = self.draft.lock(py)?.snapshot();
        frozen.or_raise()
    }
}

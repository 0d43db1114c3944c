//! Making messages, and changed copies of them.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyIterator, PyTuple, PyType};
use tfproto_core::{Draft, Message};

use crate::classes::lens::Update;
use crate::convert::{Assignments, unknown};
use crate::raw::{Builder, Class, PyMessage};
use crate::runtime::errors::{OrRaise, Raised};
use crate::runtime::gil::{detach_if_large, paced_list};

impl Class {
    /// The constructor.
    #[inline(always)]
    pub fn construct<'py>(
        &'static self,
        py: Python<'py>,
        positional: &[Bound<'py, PyAny>],
        names: &[Bound<'py, PyAny>],
        values: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyMessage>> {
        if !positional.is_empty() {
            return Err(PyTypeError::new_err(format!("{}() takes keywords only", self.qualname())));
        }
        let mut fields = Assignments::new(self, Draft::new(self.ty), 0);
        for (name, value) in names.iter().zip(values) {
            fields.assign(name, value)?;
        }
        self.wrap(py, fields.finish()?)
    }
}

impl PyMessage {
    #[inline(always)]
    pub fn draft(&self, py: Python<'_>) -> PyResult<Draft<'static>> {
        match Draft::copy_of(self.view()) {
            Some(draft) => Ok(draft),
            None => self.share(py).to_level().map(Draft::from).or_raise(),
        }
    }

    /// A copy with the changes that `edit` makes.
    #[inline(always)]
    pub fn edited<'py>(
        &self,
        py: Python<'py>,
        edit: impl FnOnce(&mut Draft<'static>) -> PyResult<()>,
    ) -> PyResult<Bound<'py, Self>> {
        let mut draft = self.draft(py)?;
        edit(&mut draft)?;
        self.class().wrap(py, draft.finish().or_raise()?)
    }
}

#[pymethods]
impl PyMessage {
    /// The message with no field set.
    #[classmethod]
    fn default_instance<'py>(cls: &Bound<'py, PyType>) -> PyResult<Bound<'py, Self>> {
        Class::from_python(cls)?.default_instance(cls.py())
    }

    /// A builder that starts empty, or from `prototype`.
    #[classmethod]
    #[pyo3(signature = (prototype=None))]
    fn new_builder<'py>(
        cls: &Bound<'py, PyType>,
        prototype: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, Builder>> {
        Builder::start(cls.py(), Class::from_python(cls)?, prototype)
    }

    /// A builder that starts from this message.
    fn to_builder<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, Builder>> {
        Builder::start(this.py(), this.get().class(), Some(this))
    }

    /// A copy with some fields replaced. `None` clears a field.
    #[pyo3(signature = (**fields))]
    fn replace<'py>(
        &self,
        py: Python<'py>,
        fields: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Self>> {
        let mut assignments = Assignments::new(self.class(), self.draft(py)?, 0);
        for (name, value) in fields.into_iter().flatten() {
            assignments.assign(&name, &value)?;
        }
        self.class().wrap(py, assignments.finish()?)
    }

    #[pyo3(signature = (**fields))]
    fn __replace__<'py>(
        &self,
        py: Python<'py>,
        fields: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Self>> {
        self.replace(py, fields)
    }

    /// A copy with `other` merged in: its scalars win, its elements are appended, its map entries
    /// are put, and its messages are merged.
    #[pyo3(signature = (other, /))]
    fn merge<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let (py, class) = (other.py(), self.class());
        let other = class.expect_instance(other, "merge takes")?.share(py);
        class.wrap(py, self.share(py).merge(&other).or_raise()?)
    }

    /// A copy with edits at any depth, in order. Each function gets a lens and returns its update:
    /// `graph.update(lambda g: g.node.each().device.set(""))`.
    #[pyo3(signature = (*functions))]
    fn update<'py>(&self, functions: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, Self>> {
        let (py, class) = (functions.py(), self.class());
        let apply = |message, function| Update::of(class, function)?.get().apply(py, message);
        class.wrap(py, functions.as_slice().iter().try_fold(self.share(py), apply)?)
    }

    /// Every message of a type in this one, itself included, parents first. It enters no `Any`.
    #[pyo3(signature = (type_, /))]
    fn find_all<'py>(&self, type_: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyIterator>> {
        let (py, target) = (type_.py(), Class::from_python(type_)?);
        self.with_backing(|message, backing| {
            let found = detach_if_large(py, message.size(), || message.find_all(target.ty));
            paced_list(py, found.or_raise()?, |found| backing.wrap(py, target, || found))?
                .try_iter()
        })
    }

    /// A copy in which each message of a type is replaced by `function`'s result, children first.
    /// It enters no `Any`.
    #[pyo3(signature = (type_, function, /))]
    fn transform<'py>(
        &self,
        type_: &Bound<'py, PyAny>,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let (py, target) = (type_.py(), Class::from_python(type_)?);
        let mut replace = |old: &Message<'static>| -> Result<_, Raised> {
            let old = target.wrap(py, old.clone())?;
            let new = function.call1((&old,))?;
            let message = target.expect_instance(&new, "the function must return")?;
            Ok((!new.is(&old)).then(|| message.share(py)))
        };
        self.class().wrap(py, self.share(py).transform(target.ty, &mut replace)?)
    }

    /// The same value in a buffer of its own, so that a larger parent's can be freed.
    fn compact<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Self>> {
        let message = self.view();
        self.class().wrap(py, detach_if_large(py, message.size(), || message.compact()))
    }

    /// The fields of this level that the schema does not know.
    #[getter]
    fn unknown_fields<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let (py, message) = (this.py(), this.get().view());
        let make = |_| unknown::to_python(py, message.level().or_raise()?.unknown());
        Self::unknown_slot(this).get_or_make(py, make)
    }

    /// A copy with other unknown fields.
    #[pyo3(signature = (fields, /))]
    fn with_unknown_fields<'py>(&self, fields: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        let encoded = unknown::from_python(fields)?;
        self.edited(fields.py(), |draft| unknown::set(draft.level(), &encoded))
    }

    /// A copy without unknown fields, at any depth. It enters no `Any`.
    fn discard_unknown_fields<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, Self>> {
        let message = self.share(py);
        let bare = detach_if_large(py, message.size(), || message.discard_unknown_fields());
        self.class().wrap(py, bare.or_raise()?)
    }
}

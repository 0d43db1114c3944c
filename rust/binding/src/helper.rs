//! The methods that each field adds to a class: `with_op`, `add_input`, `has_library` and so on.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyType};
use tfproto_core::{Draft, Shape};

use crate::class::{Class, Member};
use crate::convert::{Reader, lend, lend_scalar};
use crate::descriptors::FieldDescriptor;
use crate::edit::Edit;
use crate::names::Namespace;
use crate::process::interned;
use crate::{PyMessage, raw};

#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    Message,
    Builder,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Set,
    Clear,
    ClearOneof,
    Has,
    Add,
    AddAll,
    Put,
    PutAll,
    Remove,
}

impl Action {
    /// The start of the method's name, and its parameters.
    fn spelling(self, receiver: Receiver) -> (&'static str, &'static str) {
        match self {
            Self::Set if receiver == Receiver::Message => ("with", ", value, /"),
            Self::Set => ("set", ", value, /"),
            Self::Clear | Self::ClearOneof => ("clear", ", /"),
            Self::Has => ("has", ", /"),
            Self::Add => ("add", ", /, *values"),
            Self::AddAll => ("add_all", ", values, /"),
            Self::Put => ("put", ", key, value, /"),
            Self::PutAll => ("put_all", ", entries, /"),
            Self::Remove => ("remove", ", key, /"),
        }
    }
}

// One such method. A doc comment here would hide the `__doc__` of each.
#[pyclass(frozen, immutable_type, module = "tfproto._native")]
pub struct Helper {
    pub entry: ffi::vectorcallfunc,
    class: &'static Class,
    /// For a oneof, its first member.
    member: &'static Member,
    action: Action,
    receiver: Receiver,
    #[pyo3(get, name = "__name__")]
    name: String,
}

pub fn add_all(
    class: &'static Class,
    receiver: Receiver,
    names: &mut Namespace,
    namespace: &Bound<'_, PyDict>,
) -> PyResult<()> {
    let mut add = |action: Action, member: &'static Member, subject: &str| {
        let name = names.claim(format!("{}_{subject}", action.spelling(receiver).0));
        let entry = raw::HELPER_CALL;
        namespace.set_item(name.clone(), Helper { entry, class, member, action, receiver, name })
    };
    for member in class.attributes() {
        let more: &[_] = match member.field.shape {
            Shape::Singular if member.field.has_presence => &[Action::Has],
            Shape::Singular => &[],
            Shape::Repeated => &[Action::Add, Action::AddAll],
            Shape::Map { .. } => &[Action::Put, Action::PutAll, Action::Remove],
        };
        for action in [Action::Set, Action::Clear].iter().chain(more) {
            add(*action, member, member.field.name)?;
        }
    }
    for oneof in class.ty.oneofs() {
        if let Some(first) = oneof.fields.first() {
            add(Action::ClearOneof, &class.members[first.index], oneof.name)?;
        }
    }
    Ok(())
}

impl Helper {
    /// `arguments` starts with the message or builder.
    #[inline(always)]
    pub fn call<'py>(
        &self,
        arguments: &[Bound<'py, PyAny>],
        has_keywords: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let Some((this, arguments)) = arguments.split_first().filter(|_| !has_keywords) else {
            return Err(self.misuse());
        };
        let py = this.py();
        let answer = |yes| Ok(PyBool::new(py, yes).to_owned().into_any());
        let asks = self.action == Action::Has && arguments.is_empty();
        if self.receiver == Receiver::Builder {
            let builder = self.class.as_builder(this).ok_or_else(|| self.misuse())?;
            if asks {
                return answer(builder.has_any(py, &[self.member.field])?);
            }
            if !self.try_edit(&mut *builder.draft.lock(py)?, arguments) {
                self.edit(arguments)?.apply(self.member.field, &mut *builder.draft.lock(py)?);
            }
            return Ok(this.clone());
        }
        let message = self.class.as_message(this).ok_or_else(|| self.misuse())?;
        if asks {
            return answer(PyMessage::presence(message)?(self.member.field));
        }
        let edited = message.get().edited(py, |draft| {
            if !self.try_edit(draft, arguments) {
                self.edit(arguments)?.apply(self.member.field, draft);
            }
            Ok(())
        });
        Ok(edited?.into_any())
    }

    /// Makes the usual edits with borrowed values, and calls no Python. `false` means no change.
    #[inline(always)]
    fn try_edit(&self, draft: &mut Draft<'static>, arguments: &[Bound<'_, PyAny>]) -> bool {
        let (member, field) = (self.member, self.member.field);
        match (self.action, arguments, field.shape) {
            (Action::Set, [value], Shape::Singular) => {
                matches!(&lend(member, value), Some(value) if draft.try_set(field, value))
            }
            (Action::Add, [value], _) => {
                matches!(&lend(member, value), Some(value) if draft.try_push(field, value))
            }
            (Action::Put, [key, value], Shape::Map { key: key_field, .. }) => {
                let (key, value) = (lend_scalar(key_field.kind, key), lend(member, value));
                key.as_ref()
                    .zip(value.as_ref())
                    .is_some_and(|(key, value)| draft.try_put(field, key, value))
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn edit(&self, arguments: &[Bound<'_, PyAny>]) -> PyResult<Edit> {
        let reader = Reader::new(self.member);
        Ok(match (self.action, arguments) {
            (Action::Set, [value]) => Edit::Set(reader.field(value)?),
            (Action::Clear, []) => Edit::Clear,
            (Action::ClearOneof, []) => Edit::ClearOneof,
            (Action::Add, [value]) => Edit::Push(reader.element(value)?),
            (Action::Add, values) => Edit::Extend(reader.elements(values)?),
            (Action::AddAll | Action::PutAll, [values]) => Edit::Extend(reader.field(values)?),
            (Action::Put, [key, value]) => Edit::Put(reader.key(key)?, reader.element(value)?),
            (Action::Remove, [key]) => Edit::Remove(reader.key(key)?),
            _ => return Err(self.misuse()),
        })
    }

    #[cold]
    fn misuse(&self) -> PyErr {
        let parameters = self.action.spelling(self.receiver).1;
        PyTypeError::new_err(format!(
            "the arguments do not fit {}(self{parameters})",
            self.__qualname__()
        ))
    }
}

#[pymethods]
impl Helper {
    fn __get__<'py>(
        this: &Bound<'py, Self>,
        instance: Option<&Bound<'py, PyAny>>,
        _owner: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        instance.map_or_else(|| Ok(this.clone().into_any()), |found| raw::bound_method(this, found))
    }

    #[getter]
    fn __qualname__(&self) -> String {
        let builder = if self.receiver == Receiver::Builder { ".Builder" } else { "" };
        format!("{}{builder}.{}", self.class.qualname(), self.name)
    }

    #[getter]
    fn __doc__(&self) -> String {
        let field = self.member.field;
        let oneof = field.oneof.map_or("", |at| field.owner.oneofs()[at].name);
        let name = field.name;
        let edit = match self.action {
            Action::Has => return format!("Whether `{name}` is set."),
            Action::Set => format!("Set `{name}` to `value`"),
            Action::Clear => format!("Unset `{name}`"),
            Action::ClearOneof => format!("Unset whichever member of the oneof `{oneof}` is set"),
            Action::Add => format!("Append each of `values` to `{name}`"),
            Action::AddAll => format!("Append the items of the iterable `values` to `{name}`"),
            Action::Put => format!("Set the value of `key` in `{name}`"),
            Action::PutAll => format!("Put each entry of the mapping `entries` in `{name}`"),
            Action::Remove => format!("Remove `key` from `{name}`, if it is there"),
        };
        match self.receiver {
            Receiver::Message => {
                format!("{edit}. It returns a copy, and leaves this message as it is.")
            }
            Receiver::Builder => format!("{edit}. It returns the builder."),
        }
    }

    #[getter]
    fn __text_signature__(&self) -> String {
        format!("($self{})", self.action.spelling(self.receiver).1)
    }

    #[getter]
    fn __objclass__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyType>> {
        Ok(match self.receiver {
            Receiver::Message => self.class.subtype(py)?.bind(py).clone(),
            Receiver::Builder => self.class.builder_subtype(py)?.bind(py).clone(),
        })
    }

    /// The start of the name and the field, for the generator of the stubs. A oneof has no field.
    #[getter]
    fn _subject(&self) -> (&str, Option<FieldDescriptor>) {
        let field =
            (self.action != Action::ClearOneof).then_some(FieldDescriptor(self.member.field));
        (self.action.spelling(self.receiver).0, field)
    }

    fn __repr__(&self) -> String {
        format!("<method {}>", self.__qualname__())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let getattr = py.import("builtins")?.getattr(interned!(py, "getattr"))?;
        Ok((getattr, (self.__objclass__(py)?, self.name.clone())))
    }
}

//! The methods that each field adds to a class: `with_op`, `add_input`, `has_library` and so on.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyType};
use tfproto_core::{Draft, Shape};

use super::descriptors::FieldDescriptor;
use crate::convert::{Converter, Edit, borrow_element, borrow_scalar};
use crate::raw::{self, Class, Member, PyMessage};
use crate::runtime::statics::interned;
use crate::schema::names::Namespace;

#[derive(Clone, Copy, PartialEq)]
pub enum Receiver {
    Message,
    Builder,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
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

impl Verb {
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
pub struct FieldMethod {
    pub entry: ffi::vectorcallfunc,
    class: &'static Class,
    /// For a oneof, its first member.
    member: &'static Member,
    verb: Verb,
    receiver: Receiver,
    #[pyo3(get, name = "__name__")]
    name: String,
}

pub fn add_all(
    class: &'static Class,
    receiver: Receiver,
    entry: ffi::vectorcallfunc,
    names: &mut Namespace,
    namespace: &Bound<'_, PyDict>,
) -> PyResult<()> {
    let mut add = |verb: Verb, member: &'static Member, subject: &str| {
        let name = names.claim(format!("{}_{subject}", verb.spelling(receiver).0));
        namespace.set_item(name.clone(), FieldMethod { entry, class, member, verb, receiver, name })
    };
    for member in class.attributes() {
        let more: &[_] = match member.field.shape {
            Shape::Singular if member.field.has_presence => &[Verb::Has],
            Shape::Singular => &[],
            Shape::Repeated => &[Verb::Add, Verb::AddAll],
            Shape::Map { .. } => &[Verb::Put, Verb::PutAll, Verb::Remove],
        };
        for verb in [Verb::Set, Verb::Clear].iter().chain(more) {
            add(*verb, member, member.field.name)?;
        }
    }
    for oneof in class.ty.oneofs() {
        if let Some(first) = oneof.fields.first() {
            add(Verb::ClearOneof, &class.members[first.index], oneof.name)?;
        }
    }
    Ok(())
}

impl FieldMethod {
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
        let asks = self.verb == Verb::Has && arguments.is_empty();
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
        match (self.verb, arguments, field.shape) {
            (Verb::Set, [value], Shape::Singular) => {
                matches!(&borrow_element(member, value), Some(value) if draft.try_set(field, value))
            }
            (Verb::Add, [value], _) => {
                matches!(&borrow_element(member, value), Some(value) if draft.try_push(field, value))
            }
            (Verb::Put, [key, value], Shape::Map { key: key_field, .. }) => {
                let (key, value) =
                    (borrow_scalar(key_field.kind, key), borrow_element(member, value));
                key.as_ref()
                    .zip(value.as_ref())
                    .is_some_and(|(key, value)| draft.try_put(field, key, value))
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn edit(&self, arguments: &[Bound<'_, PyAny>]) -> PyResult<Edit> {
        let converter = Converter::new(self.member);
        Ok(match (self.verb, arguments) {
            (Verb::Set, [value]) => Edit::Set(converter.field(value)?),
            (Verb::Clear, []) => Edit::Clear,
            (Verb::ClearOneof, []) => Edit::ClearOneof,
            (Verb::Add, [value]) => Edit::Push(converter.element(value)?),
            (Verb::Add, values) => Edit::Extend(converter.elements(values)?),
            (Verb::AddAll | Verb::PutAll, [values]) => Edit::Extend(converter.field(values)?),
            (Verb::Put, [key, value]) => Edit::Put(converter.key(key)?, converter.element(value)?),
            (Verb::Remove, [key]) => Edit::Remove(converter.key(key)?),
            _ => return Err(self.misuse()),
        })
    }

    #[cold]
    fn misuse(&self) -> PyErr {
        let parameters = self.verb.spelling(self.receiver).1;
        PyTypeError::new_err(format!(
            "the arguments do not fit {}(self{parameters})",
            self.__qualname__()
        ))
    }
}

#[pymethods]
impl FieldMethod {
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
        let edit = match self.verb {
            Verb::Has => return format!("Whether `{name}` is set."),
            Verb::Set => format!("Set `{name}` to `value`"),
            Verb::Clear => format!("Unset `{name}`"),
            Verb::ClearOneof => format!("Unset whichever member of the oneof `{oneof}` is set"),
            Verb::Add => format!("Append each of `values` to `{name}`"),
            Verb::AddAll => format!("Append the items of the iterable `values` to `{name}`"),
            Verb::Put => format!("Set the value of `key` in `{name}`"),
            Verb::PutAll => format!("Put each entry of the mapping `entries` in `{name}`"),
            Verb::Remove => format!("Remove `key` from `{name}`, if it is there"),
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
        format!("($self{})", self.verb.spelling(self.receiver).1)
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
        let field = (self.verb != Verb::ClearOneof).then_some(FieldDescriptor(self.member.field));
        (self.verb.spelling(self.receiver).0, field)
    }

    fn __repr__(&self) -> String {
        format!("<method {}>", self.__qualname__())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        let getattr = py.import("builtins")?.getattr(interned!(py, "getattr"))?;
        Ok((getattr, (self.__objclass__(py)?, self.name.clone())))
    }
}

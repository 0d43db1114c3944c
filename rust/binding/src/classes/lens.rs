//! Lenses: a path that is checked as it is spelled, and the update at its end.

use pyo3::exceptions::{PyAttributeError, PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use tfproto_core::message::lens::{Change, update};
use tfproto_core::message::path::{Path, Segment};
use tfproto_core::{Error, Field, MAX_DEPTH, Message, Shape, Value};

use super::lookup::find_member;
use crate::convert::{Converter, element_to_python, to_python};
use crate::raw::{self, Backing, Class, Member, type_name};
use crate::runtime::errors::{Raised, from_core};

/// A place in a message: the message itself, a field, an element, or each of many.
#[pyclass(frozen, immutable_type, module = "tfproto")]
#[derive(Clone)]
pub struct Lens {
    root: &'static Class,
    path: Path<'static>,
    focus: Focus,
}

#[derive(Clone, Copy)]
enum Focus {
    Root,
    Field(&'static Member),
    /// One element of a repeated field, or one value of a map.
    Element(&'static Member),
}

/// An edit that `Message.update` applies.
#[pyclass(frozen, immutable_type, module = "tfproto")]
pub struct Update {
    lens: Lens,
    ending: Ending,
}

enum Ending {
    Set(Value<'static>),
    Clear,
    Extend(Value<'static>),
    Insert(&'static Field, isize, Value<'static>),
    Modify(Py<PyAny>),
}

impl Update {
    /// Calls `function` with a lens on a message of the class `root`, for the update that it gives.
    pub fn of<'py>(
        root: &'static Class,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let result = function.call1((Lens { root, path: Path::default(), focus: Focus::Root },))?;
        let found = result.cast_into::<Self>().map_err(|error| {
            PyTypeError::new_err(format!(
                "a function given to update must return one set, modify, clear, insert, append or \
                 extend of its lens, not {}",
                type_name(&error.into_inner())
            ))
        })?;
        let (found_for, needed_for) = (found.get().lens.root.ty, root.ty);
        if found_for != needed_for {
            let message = format!("the update is for {found_for:?}, not {needed_for:?}");
            return Err(PyTypeError::new_err(message));
        }
        Ok(found)
    }

    pub fn apply(&self, py: Python<'_>, message: Message<'static>) -> PyResult<Message<'static>> {
        Ok(update(message, &self.lens.path.0, &mut Applier { py, update: self })?)
    }
}

impl Lens {
    fn then(&self, segment: Segment<'static>, focus: Focus) -> Self {
        let path = Path(self.path.0.iter().cloned().chain([segment]).collect());
        Self { root: self.root, path, focus }
    }

    /// No message reaches past the limit on depth, and an update recurses along its path.
    fn field(&self, member: &'static Member) -> PyResult<Self> {
        let fields = self.path.0.iter().filter(|segment| matches!(segment, Segment::Field(_)));
        if fields.count() > MAX_DEPTH {
            return Err(from_core(Error::TooDeep));
        }
        Ok(self.then(Segment::Field(member.field), Focus::Field(member)))
    }

    fn place(&self) -> String {
        let dot = if self.path.0.is_empty() { "" } else { "." };
        format!("{}{dot}{}", self.root.qualname(), self.path)
    }

    /// The class of the message in focus.
    fn class(&self, py: Python<'_>) -> PyResult<&'static Class> {
        let member = match self.focus {
            Focus::Root => return Ok(self.root),
            Focus::Field(member) if !member.field.is_singular() => {
                let message =
                    format!("{} holds many values: choose with [...] or .each()", self.place());
                return Err(PyAttributeError::new_err(message));
            }
            Focus::Field(member) | Focus::Element(member) => member,
        };
        let kind = member.field.element().kind;
        let refuse = || {
            PyAttributeError::new_err(format!(
                "{} is a {}, which has no fields",
                self.place(),
                kind.name()
            ))
        };
        member.child(py, kind.message().ok_or_else(refuse)?)
    }

    /// The repeated or map field in focus.
    fn container(&self, needed_by: &str) -> PyResult<&'static Member> {
        match self.focus {
            Focus::Field(member) if !member.field.is_singular() => Ok(member),
            _ => Err(PyTypeError::new_err(format!(
                "{needed_by} needs a repeated field or a map, and {} is neither",
                self.place()
            ))),
        }
    }

    /// The repeated field in focus.
    fn list(&self, needed_by: &str) -> PyResult<&'static Member> {
        let member = self.container(needed_by)?;
        if member.field.is_map() {
            let message = format!("{} is a map: use [key].set(value)", self.place());
            return Err(PyTypeError::new_err(message));
        }
        Ok(member)
    }

    /// Whether `value` is what the focus reads as when it is unset.
    fn is_default(&self, value: &Value) -> bool {
        let (Focus::Field(member) | Focus::Element(member)) = self.focus else { return false };
        let default = member.field.element().default_value();
        match value {
            Value::Message(message) => message.size() == 0,
            Value::Number(_) | Value::Bytes(_) => {
                (value.number(), value.bytes()) == (default.number(), default.bytes())
            }
            _ => value.is_blank(),
        }
    }

    fn read(&self, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
        match self.focus {
            Focus::Root => Ok(Value::Message(
                self.root.expect_instance(object, "the lens takes")?.share(object.py()),
            )),
            Focus::Field(member) => Converter::new(member).field(object),
            Focus::Element(member) => Converter::new(member).element(object),
        }
    }

    fn show<'py>(
        &self,
        py: Python<'py>,
        value: Option<Value<'static>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match self.focus {
            Focus::Root => {
                let message = value.as_ref().and_then(Value::message).cloned();
                Ok(self.root.wrap(py, message.unwrap_or(Message::empty(self.root.ty)))?.into_any())
            }
            Focus::Field(member) => to_python(py, member, value.as_ref(), Backing::SHARED),
            Focus::Element(member) => {
                let value = value.unwrap_or_else(|| member.field.element().default_value());
                element_to_python(py, member, value, Backing::SHARED)
            }
        }
    }

    fn ending(&self, ending: Ending) -> Update {
        Update { lens: self.clone(), ending }
    }
}

#[pymethods]
impl Lens {
    /// Python reaches `__getattr__` only by raising an error, which is slow. A field also goes before
    /// a method of the same name, which is then one that only a repeated field has a use for.
    fn __getattribute__<'py>(
        this: &Bound<'py, Self>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, lens) = (this.py(), this.get());
        let class = match lens.focus {
            Focus::Root => Some(lens.root),
            Focus::Field(member) if !member.field.is_singular() => None,
            Focus::Field(member) | Focus::Element(member) => {
                member.field.element().kind.message().map(|ty| member.child(py, ty)).transpose()?
            }
        };
        let find = |class: &'static Class| {
            let by_text = || class.attributes().find(|member| name == member.name.as_str());
            class.attribute_at(name.as_ptr().addr()).or_else(|| (name == "insert").then(by_text)?)
        };
        match class.and_then(find) {
            Some(member) => lens.field(member)?.into_bound_py_any(py),
            None => raw::plain_attribute(this, name),
        }
    }

    fn __getattr__(&self, name: &Bound<'_, PyString>) -> PyResult<Self> {
        let class = self.class(name.py())?;
        let missing = || PyAttributeError::new_err(class.no_such_field(name));
        let member = class.member_named(name).ok_or_else(missing)?;
        self.field(member)
    }

    /// An element by index, a map's value by key, or a field or extension by descriptor.
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> PyResult<Self> {
        if key.is_instance_of::<super::descriptors::FieldDescriptor>() {
            let member = find_member(self.class(key.py())?, key)?;
            return self.field(member);
        }
        let member = self.container("[...]")?;
        let segment = match member.field.shape {
            Shape::Map { key: field, .. } => {
                Segment::Key(field.kind, Converter::new(member).key(key)?)
            }
            _ => Segment::Index(key.extract().map_err(|_| {
                PyTypeError::new_err(format!(
                    "{} takes an index, not {}",
                    self.place(),
                    type_name(key)
                ))
            })?),
        };
        Ok(self.then(segment, Focus::Element(member)))
    }

    /// Indexing never ends, so Python must not try to iterate that way.
    fn __iter__(&self) -> PyResult<()> {
        Err(PyTypeError::new_err("a lens holds no values; use .each() or .modify()"))
    }

    /// Every element of a repeated field, or every value of a map.
    fn each(&self) -> PyResult<Self> {
        Ok(self.then(Segment::Each, Focus::Element(self.container("each")?)))
    }

    /// Replace the value.
    #[pyo3(signature = (value, /))]
    fn set(&self, value: &Bound<'_, PyAny>) -> PyResult<Update> {
        Ok(self.ending(Ending::Set(self.read(value)?)))
    }

    /// Replace the value by `function`'s result for it.
    #[pyo3(signature = (function, /))]
    fn modify(&self, function: Bound<'_, PyAny>) -> PyResult<Update> {
        if !function.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "modify takes a function, not {}",
                type_name(&function)
            )));
        }
        Ok(self.ending(Ending::Modify(function.unbind())))
    }

    /// Unset a field, or remove an element or a map's entry.
    fn clear(&self) -> Update {
        self.ending(Ending::Clear)
    }

    /// Add an element to a repeated field.
    #[pyo3(signature = (value, /))]
    fn append(&self, value: Bound<'_, PyAny>) -> PyResult<Update> {
        Ok(self.ending(Ending::Extend(Converter::new(self.list("append")?).elements(&[value])?)))
    }

    /// Add an element to a repeated field, before the one at `index`, as `list.insert` does.
    #[pyo3(signature = (index, value, /))]
    fn insert(&self, index: isize, value: &Bound<'_, PyAny>) -> PyResult<Update> {
        let member = self.list("insert")?;
        Ok(self.ending(Ending::Insert(member.field, index, Converter::new(member).element(value)?)))
    }

    /// Add an iterable's elements to a repeated field, or a mapping's entries to a map.
    #[pyo3(signature = (values, /))]
    fn extend(&self, values: &Bound<'_, PyAny>) -> PyResult<Update> {
        Ok(self.ending(Ending::Extend(Converter::new(self.container("extend")?).field(values)?)))
    }

    fn __repr__(&self) -> String {
        format!("<lens on {}>", self.place())
    }
}

#[pymethods]
impl Update {
    fn __repr__(&self) -> String {
        format!("<update of {}>", self.lens.place())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Ending::Modify(function) = &self.ending { visit.call(function) } else { Ok(()) }
    }
}

struct Applier<'u, 'py> {
    py: Python<'py>,
    update: &'u Update,
}

impl Change<'static> for Applier<'_, '_> {
    type Error = Raised;

    fn apply(&mut self, old: Option<Value<'static>>) -> Result<Option<Value<'static>>, Raised> {
        let Update { lens, ending } = self.update;
        let was_set = old.is_some();
        let new = match (ending, old) {
            (Ending::Clear, _) => return Ok(None),
            (Ending::Set(new), _) => return Ok(Some(new.clone())),
            (Ending::Extend(new), None) => new.clone(),
            (Ending::Extend(more), Some(mut value)) => {
                value.extend(more.clone());
                value
            }
            (Ending::Insert(field, index, element), old) => {
                let mut list = old.unwrap_or_else(|| Value::unset(field));
                let len = list.elements(field.kind).remaining();
                let at =
                    if *index < 0 { len.saturating_add_signed(*index) } else { *index as usize };
                list.insert(field.kind, at.min(len), element.clone());
                list
            }
            (Ending::Modify(function), old) => {
                lens.read(&function.bind(self.py).call1((lens.show(self.py, old)?,))?)?
            }
        };
        // Setting it would make its parents too, and displace another member of its oneof.
        Ok((was_set || !lens.is_default(&new)).then_some(new))
    }

    fn constant(&self) -> Option<Option<&Value<'static>>> {
        match &self.update.ending {
            Ending::Set(new) => Some(Some(new)),
            Ending::Clear => Some(None),
            _ => None,
        }
    }

    fn index_error(&self, field: &Field, index: isize, len: usize) -> Raised {
        let name = &field.full_name;
        PyIndexError::new_err(format!(
            "index {index} is out of range for {name}, which has {len} elements"
        ))
        .into()
    }
}

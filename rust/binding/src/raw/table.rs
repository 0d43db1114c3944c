//! Ties a message type to its Python class and its builder class, which are made on first use.

use pyo3::exceptions::{PyAttributeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};
use tfproto_core::{EnumType, Field, Message, MessageType, Once, OnceRef};

use super::{Backing, Builder, EnumClass, PyMessage, Subtype, class_of, type_name};
use crate::runtime::errors::no_such;
use crate::runtime::statics::Registry;
use crate::schema::names::{Namespace, UNKNOWN_FIELDS, module_and_qualname};

/// Makes the Python classes. Their methods use every other module, so it is handed down at import.
pub struct Factory {
    pub message: fn(Python<'_>, &'static Class) -> PyResult<Subtype<PyMessage>>,
    pub builder: fn(Python<'_>, &'static Class) -> PyResult<Subtype<Builder>>,
    pub enumeration: for<'py> fn(Python<'py>, &'static EnumType) -> PyResult<Bound<'py, PyType>>,
}

static FACTORY: OnceRef<Factory> = OnceRef::new();

impl Factory {
    pub fn install(&'static self) {
        FACTORY.get_or_init(|| self);
    }
}

pub(super) fn factory() -> &'static Factory {
    FACTORY.get().expect("the module has been set up")
}

pub struct Class {
    pub ty: &'static MessageType,
    /// In the order of [`MessageType::fields`].
    pub members: Vec<Member>,
    /// Indexes into `members`, by the address of the interned name. A collision leaves one out.
    by_address: [u8; 256],
    subtype: Once<Subtype<PyMessage>>,
    builder: Once<Subtype<Builder>>,
    default: Once<Py<PyMessage>>,
    /// The first of Google's classes that was found to have the same full name.
    pub google_class: Once<Py<PyType>>,
}

/// A field as Python sees it.
pub struct Member {
    /// The field's place in [`Class::members`], and the slot that caches its value.
    pub index: usize,
    pub field: &'static Field,
    /// The attribute and keyword. For an extension, its full name.
    pub name: String,
    pub interned_name: Py<PyString>,
    /// The key in `to_dict`: the name in the .proto file, or an extension's full name.
    pub key: Py<PyString>,
    /// What the field reads as when it is unset.
    pub unset: Once<Py<PyAny>>,
    child: OnceRef<'static, Class>,
    enumeration: OnceRef<'static, EnumClass>,
}

impl Member {
    /// The class of the field's messages, which have type `ty`.
    #[inline(always)]
    pub fn child(&self, py: Python<'_>, ty: &'static MessageType) -> PyResult<&'static Class> {
        self.child.get_or_try_init(|| Ok(Class::of(py, ty)))
    }

    /// [`Self::child`], if it has been called.
    #[inline(always)]
    pub fn known_child(&self) -> Option<&'static Class> {
        self.child.get()
    }

    /// [`Self::enumeration`], if it has been called.
    #[inline(always)]
    pub fn known_enumeration(&self) -> Option<&'static EnumClass> {
        self.enumeration.get()
    }

    /// The class of the field's enum values, which have type `ty`.
    #[inline(always)]
    pub fn enumeration(
        &self,
        py: Python<'_>,
        ty: &'static EnumType,
    ) -> PyResult<&'static EnumClass> {
        self.enumeration.get_or_try_init(|| EnumClass::of(py, ty))
    }
}

impl Class {
    pub fn of(py: Python<'_>, ty: &'static MessageType) -> &'static Self {
        static CLASSES: Registry<Class> = Registry::new();
        CLASSES.get(ty, || {
            // A name that needs no underscore is never given to a field that needs one.
            let (reserved, mut names) = (Namespace::new(), Namespace::new());
            let is_plain = |field: &Field| reserved.is_free(field.name);
            ty.declared_fields().filter(|f| is_plain(f)).for_each(|f| _ = names.claim(f.name));
            let member = |field: &'static Field| {
                let key = if field.is_extension { &field.full_name } else { field.name };
                let name = if field.is_extension || is_plain(field) {
                    key.into()
                } else {
                    names.claim(key)
                };
                let key = if key == UNKNOWN_FIELDS { &name } else { key };
                let [interned_name, key] =
                    [&name, key].map(|text| PyString::intern(py, text).unbind());
                let (unset, child, enumeration) = Default::default();
                Member {
                    index: field.index,
                    field,
                    name,
                    interned_name,
                    key,
                    unset,
                    child,
                    enumeration,
                }
            };
            let members: Vec<_> = ty.fields().iter().map(member).collect();
            let mut by_address = [u8::MAX; 256];
            for (index, member) in (0..u8::MAX).zip(&members).filter(|(_, m)| !m.field.is_extension)
            {
                by_address[address_hash(member.interned_name.as_ptr().addr())] = index;
            }
            let (subtype, builder, default, google_class) = Default::default();
            Self { ty, members, by_address, subtype, builder, default, google_class }
        })
    }

    /// The class behind a Python message class.
    pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<&'static Self> {
        class_of::<PyMessage>(object).ok_or_else(|| {
            let found = match object.cast::<PyType>() {
                Ok(class) => class.to_string(),
                Err(_) => format!("an instance of {}", type_name(object)),
            };
            PyTypeError::new_err(format!("expected a tfproto message class, not {found}"))
        })
    }

    /// The members that are attributes, in the order of the .proto file.
    pub fn attributes(&'static self) -> impl Iterator<Item = &'static Member> {
        self.ty.declared_fields().map(|field| &self.members[field.index])
    }

    /// The attribute whose interned name is at an address. It may miss one.
    #[inline(always)]
    pub fn attribute_at(&'static self, address: usize) -> Option<&'static Member> {
        let member = self.members.get(usize::from(self.by_address[address_hash(address)]))?;
        (member.interned_name.as_ptr().addr() == address).then_some(member)
    }

    /// Finds a field by its Python name or by its name in the .proto file.
    #[inline]
    pub fn member_named(&'static self, name: &Bound<'_, PyAny>) -> Option<&'static Member> {
        self.members.iter().find(|member| member.interned_name.is(name)).or_else(|| {
            let name =
                name.cast::<PyString>().ok()?.to_str().ok().filter(|n| *n != UNKNOWN_FIELDS)?;
            let renamed = || self.members.iter().find(|member| member.name == name);
            self.ty.field_named(name).map(|field| &self.members[field.index]).or_else(renamed)
        })
    }

    #[cold]
    pub fn no_such_field(&'static self, name: &Bound<'_, PyAny>) -> String {
        let known = self.members.iter().map(|member| &*member.name);
        no_such(name.py(), self.ty.full_name, "field", &name.to_string(), known)
    }

    /// `message` as a Python object. It must have this class's type.
    #[inline(always)]
    pub fn wrap<'py>(
        &'static self,
        py: Python<'py>,
        message: Message<'static>,
    ) -> PyResult<Bound<'py, PyMessage>> {
        Backing::SHARED.wrap(py, self, || message)
    }

    /// `object`, if it is a message of this class.
    #[inline(always)]
    pub fn instance<'a>(&self, object: &'a Bound<'_, PyAny>) -> Option<&'a PyMessage> {
        self.as_message(object).map(Bound::get)
    }

    #[inline(always)]
    pub fn as_message<'a, 'py>(
        &self,
        object: &'a Bound<'py, PyAny>,
    ) -> Option<&'a Bound<'py, PyMessage>> {
        self.subtype.get()?.cast(object)
    }

    /// `object`, if it is a builder of this class.
    #[inline(always)]
    pub fn as_builder<'a>(&self, object: &'a Bound<'_, PyAny>) -> Option<&'a Builder> {
        self.builder.get()?.cast(object).map(Bound::get)
    }

    /// `object` as a message of this class, or a `TypeError` that starts with `needed_by`.
    pub fn expect_instance<'a>(
        &'static self,
        object: &'a Bound<'_, PyAny>,
        needed_by: &str,
    ) -> PyResult<&'a PyMessage> {
        self.instance(object).ok_or_else(|| {
            let (name, found) = (self.ty.full_name, type_name(object));
            let hint = if name == found { " from another schema" } else { "" };
            PyTypeError::new_err(format!("{needed_by} a {name}, not {found}{hint}"))
        })
    }

    pub fn default_instance<'py>(
        &'static self,
        py: Python<'py>,
    ) -> PyResult<Bound<'py, PyMessage>> {
        let make = || self.wrap(py, Message::empty(self.ty)).map(Bound::unbind);
        Ok(self.default.get_or_try_init(make)?.bind(py).clone())
    }

    pub fn qualname(&self) -> &'static str {
        self.module_and_qualname().1
    }

    pub fn module_and_qualname(&self) -> (String, &'static str) {
        module_and_qualname(self.ty.schema, self.ty.file.package(), self.ty.full_name)
    }

    #[inline(always)]
    pub fn subtype(&'static self, py: Python<'_>) -> PyResult<&'static Subtype<PyMessage>> {
        self.subtype.get_or_try_init(|| (factory().message)(py, self))
    }

    #[inline(always)]
    pub fn builder_subtype(&'static self, py: Python<'_>) -> PyResult<&'static Subtype<Builder>> {
        self.builder.get_or_try_init(|| (factory().builder)(py, self))
    }

    /// The error for an assignment to an attribute. `advice` is the prefix of the helper to use.
    pub fn refuse_assignment(
        &'static self,
        name: &Bound<'_, PyAny>,
        why: &str,
        advice: &str,
    ) -> PyErr {
        PyAttributeError::new_err(match self.member_named(name) {
            Some(member) => format!("{why}; use {advice}_{}()", member.field.name),
            None => self.no_such_field(name),
        })
    }
}

#[inline(always)]
fn address_hash(address: usize) -> usize {
    ((address as u32).wrapping_mul(0x9e37_79b1) >> 24) as usize
}

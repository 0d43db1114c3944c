//! Python objects as field values. Each is reduced to plain data, so none can change later.
//!
//! This runs below [`raw`]'s entry points, so a step that catches an error goes on in
//! [`raw::within_pyo3`], which frees it.

use std::fmt::Display;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyInt, PyList, PyMapping, PyString, PyTuple,
};
use tfproto_core::interrupt::STEPS;
use tfproto_core::message::{Map, Packed};
use tfproto_core::{
    Chunk, Draft, EnumType, Error, Field, Kind, MAX_DEPTH, MAX_SIZE, Message, MessageType, Shape,
    Value,
};

use super::Assignments;
use super::growth::Growth;
use super::{arrays, borrow_scalar, floats};
use crate::raw::{self, Class, Member, PyNumbers, type_name};
use crate::runtime::errors::{field_name, from_core, no_such};
use crate::runtime::statics::interned;

/// Reads values for one field.
#[derive(Clone, Copy)]
pub struct Converter {
    member: &'static Member,
    /// How many dicts enclose the value.
    depth: usize,
}

impl Converter {
    #[inline(always)]
    pub fn new(member: &'static Member) -> Self {
        Self::nested(member, 0)
    }

    #[inline(always)]
    pub fn nested(member: &'static Member, depth: usize) -> Self {
        Self { member, depth }
    }

    /// The whole field: one value, an iterable or a mapping.
    #[inline(always)]
    pub fn field(self, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
        match self.member.field.shape {
            Shape::Singular => self.element(object),
            Shape::Repeated => self.iterable(object),
            Shape::Map { .. } => self.mapping(object),
        }
    }

    /// A singular value, an element of a repeated field, or a value of a map.
    #[inline]
    pub fn element(self, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
        let field = self.member.field.element();
        match field.kind {
            Kind::Message(ty) => self.message(ty, object).map(Value::Message),
            Kind::Enum(ty) => {
                self.enum_number(ty, object).map(|number| Value::Number(number as u64))
            }
            _ => scalar(field, object),
        }
    }

    /// A key of a map field.
    #[inline]
    pub fn key(self, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
        let field = self.member.field;
        scalar(if let Shape::Map { key, .. } = field.shape { key } else { field }, object)
    }

    /// The elements of a repeated field.
    pub fn elements(self, objects: &[Bound<'_, PyAny>]) -> PyResult<Value<'static>> {
        self.collect(objects.len(), objects.iter().cloned().map(Ok))
    }

    fn iterable(self, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
        let field = self.member.field;
        if let Ok(list) = object.cast_exact::<PyList>() {
            return self.collect(list.len(), list.iter().map(Ok));
        }
        if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            return self.elements(tuple.as_slice());
        }
        if let Ok(numbers) = object.cast_exact::<PyNumbers>()
            && numbers.get().view().kind() == field.kind
        {
            return Ok(Value::Packed(Packed::new(Chunk::copy(numbers.get().view().run()))));
        }
        let refuse = || wrong_type(field, "a list or another iterable of values", object);
        // These are iterable, but whoever passes one meant it as a single value.
        if object.is_instance_of::<PyString>()
            || object.is_instance_of::<PyBytes>()
            || object.is_instance_of::<PyByteArray>()
            || object.is_instance_of::<PyDict>()
        {
            return Err(refuse());
        }
        if let Some(packed) = raw::within_pyo3(object.py(), || arrays::packed(field, object))? {
            return Ok(packed);
        }
        self.collect(0, object.try_iter().map_err(|error| or_if_type_error(object, error, refuse))?)
    }

    #[inline(always)]
    fn collect<'py>(
        self,
        expected: usize,
        objects: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
    ) -> PyResult<Value<'static>> {
        let field = self.member.field;
        let mut value = match field.kind.is_number() {
            true => Value::unset(field),
            false => Value::List(Vec::with_capacity(expected.min(STEPS)).into()),
        };
        let mut growth = Growth::default();
        for object in objects {
            let object = object?;
            match (&mut value, &borrow_scalar(field.kind, &object)) {
                (Value::Packed(packed), Some(Value::Number(number))) => {
                    packed.push(field.kind, *number)
                }
                _ => value.push(field.kind, growth.weigh(self.element(&object)?)),
            }
            growth.step(|| value.make_room())?;
        }
        Ok(value)
    }

    fn mapping(self, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
        let (mut map, mut growth) = (Map::default(), Growth::default());
        let put = |key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>| {
            map.insert(growth.weigh(self.key(key)?), growth.weigh(self.element(value)?));
            growth.step(|| Ok(()))
        };
        if !for_each_entry(object, put)? {
            return Err(wrong_type(self.member.field, "a mapping", object));
        }
        Ok(Value::Map(map.into()))
    }

    #[inline]
    fn message(
        self,
        ty: &'static MessageType,
        object: &Bound<'_, PyAny>,
    ) -> PyResult<Message<'static>> {
        let class = self.member.child(object.py(), ty)?;
        if let Some(message) = class.instance(object) {
            return Ok(message.share(object.py()));
        }
        if let Some(builder) = class.as_builder(object) {
            return builder.freeze(object.py());
        }
        if let Some(message) = from_mapping(class, object, self.depth + 1)? {
            return Ok(message);
        }
        let needed_by = format!("{} takes", field_name(self.member.field.element()));
        Ok(class.expect_instance(object, &needed_by)?.share(object.py()))
    }

    fn enum_number(self, ty: &'static EnumType, object: &Bound<'_, PyAny>) -> PyResult<i32> {
        let (py, field) = (object.py(), self.member.field.element());
        if let Ok(name) = object.cast::<PyString>() {
            let name = name.to_string_lossy();
            return ty.number_of(&name).ok_or_else(|| {
                let missing =
                    no_such(py, ty.full_name, "value", &name, ty.values().map(|v| v.name));
                PyValueError::new_err(format!("{}: {missing}", field_name(field)))
            });
        }
        if !object.is_exact_instance_of::<PyInt>()
            && !object.get_type().is(&self.member.enumeration(py, ty)?.class)
            && raw::within_pyo3(py, || object.hasattr(interned!(py, "DESCRIPTOR")))?
        {
            return Err(wrong_type(field, &format!("a {}", ty.full_name), object));
        }
        match integer(field, object)? as i32 {
            number if ty.admits(number) => Ok(number),
            number => Err(out_of_range(field, format!("{} has no value {number}", ty.full_name))),
        }
    }
}

/// A message from a mapping of field names. Gives `None` if `object` is not a mapping.
pub fn from_mapping(
    class: &'static Class,
    object: &Bound<'_, PyAny>,
    depth: usize,
) -> PyResult<Option<Message<'static>>> {
    if depth > MAX_DEPTH {
        return Err(from_core(Error::TooDeep));
    }
    let mut fields = Assignments::new(class, Draft::new(class.ty), depth);
    let is_mapping = for_each_entry(object, |name, value| fields.assign(name, value))?;
    is_mapping.then(|| fields.finish()).transpose()
}

/// Says whether `object` is a mapping.
#[inline(always)]
fn for_each_entry<'py>(
    object: &Bound<'py, PyAny>,
    mut visit: impl FnMut(&Bound<'py, PyAny>, &Bound<'py, PyAny>) -> PyResult<()>,
) -> PyResult<bool> {
    // Converting a value can run Python code that changes the mapping, so this reads a copy.
    let copy = if let Ok(dict) = object.cast_exact::<PyDict>() {
        dict.copy()?
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        let copy = PyDict::new(object.py());
        copy.update(mapping)?;
        copy
    } else {
        return Ok(false);
    };
    copy.iter().try_for_each(|(key, value)| visit(&key, &value)).map(|()| true)
}

#[inline(always)]
fn scalar(field: &'static Field, object: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    Ok(match field.kind {
        Kind::String => Value::Bytes(text(field, object)?),
        Kind::Bytes => match exact_bytes(object)? {
            Some(bytes) => Value::Bytes(raw::shared_chunk(&bytes)),
            None => return Err(wrong_type(field, "bytes or another buffer", object)),
        },
        Kind::Bool => Value::Number(boolean(field, object)?.into()),
        Kind::Float => Value::Number(floats::narrow(real(field, object)?).into()),
        Kind::Double => Value::Number(real(field, object)?.to_bits()),
        _ => Value::Number(integer(field, object)?),
    })
}

/// A buffer as `bytes`, or `None` if `object` is none. Any buffer but exact `bytes` is copied.
#[inline(always)]
pub fn exact_bytes<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyBytes>>> {
    match object.cast_exact::<PyBytes>() {
        Ok(bytes) => Ok(Some(bytes.clone())),
        Err(_) => raw::copy_of_buffer(object, |len| match len {
            0..=MAX_SIZE => Ok(()),
            _ => Err(from_core(Error::TooLarge)),
        }),
    }
}

#[inline(always)]
fn text(field: &Field, object: &Bound<'_, PyAny>) -> PyResult<Chunk<'static>> {
    match object.cast::<PyString>().ok().and_then(|text| text.to_str().ok()) {
        Some(text) => Ok(Chunk::copy(text.as_bytes())),
        None => raw::within_pyo3(object.py(), || unusual_text(field, object)),
    }
}

/// A string with surrogates, or one that comes as bytes.
#[cold]
fn unusual_text(field: &Field, object: &Bound<'_, PyAny>) -> PyResult<Chunk<'static>> {
    let invalid = || out_of_range(field, "the string is not valid UTF-8");
    let bytes = if object.is_instance_of::<PyString>() {
        let handler = if field.strict_utf8 { "strict" } else { "surrogateescape" };
        object.call_method1("encode", ("utf-8", handler)).map_err(|_| invalid())?
    } else {
        object.clone()
    };
    let bytes = bytes.cast::<PyBytes>().map_err(|_| wrong_type(field, "a str", object))?.as_bytes();
    if field.strict_utf8 && str::from_utf8(bytes).is_err() {
        return Err(invalid());
    }
    Ok(Chunk::copy(bytes))
}

#[inline]
fn integer(field: &Field, object: &Bound<'_, PyAny>) -> PyResult<u64> {
    let refuse = || wrong_type(field, "an int", object);
    if object.is_exact_instance_of::<PyBool>() {
        return Err(refuse());
    }
    match object.extract::<i64>().map(i128::from).or_else(|error| wide(object, error)) {
        Ok(number) => in_range(field, number),
        Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => Err(out_of_range(
            field,
            format!("the number is out of range for {}", field.kind.name()),
        )),
        Err(error) => Err(or_if_type_error(object, error, refuse)),
    }
}

/// A second try at a number, after the first gave `error`.
#[cold]
fn wide(object: &Bound<'_, PyAny>, error: PyErr) -> PyResult<i128> {
    raw::within_pyo3(object.py(), || drop(error));
    object.extract()
}

#[inline(always)]
pub(super) fn in_range(field: &Field, number: i128) -> PyResult<u64> {
    match field.kind.integer_range() {
        Some((least, most)) if (least..=most).contains(&number) => Ok(number as u64),
        _ => {
            Err(out_of_range(field, format!("{number} is out of range for {}", field.kind.name())))
        }
    }
}

#[inline]
fn real(field: &Field, object: &Bound<'_, PyAny>) -> PyResult<f64> {
    object.extract().map_err(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(object.py()) {
            return out_of_range(field, "the number is too large for a float");
        }
        or_if_type_error(object, error, || wrong_type(field, "a float", object))
    })
}

#[inline]
fn boolean(field: &Field, object: &Bound<'_, PyAny>) -> PyResult<bool> {
    // pyo3 takes NumPy's bool too.
    let as_number = |error| wide(object, error).map(|number| number != 0);
    let refuse = || wrong_type(field, "a bool", object);
    object
        .extract::<bool>()
        .or_else(as_number)
        .map_err(|error| or_if_type_error(object, error, refuse))
}

/// Replaces a `TypeError`, which does not name the field. Any other error is the object's own.
#[cold]
fn or_if_type_error(
    object: &Bound<'_, PyAny>,
    error: PyErr,
    better: impl FnOnce() -> PyErr,
) -> PyErr {
    if error.is_instance_of::<PyTypeError>(object.py()) { better() } else { error }
}

#[cold]
fn wrong_type(field: &Field, expected: &str, object: &Bound<'_, PyAny>) -> PyErr {
    PyTypeError::new_err(format!(
        "{} takes {expected}, not {}",
        field_name(field),
        type_name(object)
    ))
}

#[cold]
fn out_of_range(field: &Field, why: impl Display) -> PyErr {
    PyValueError::new_err(format!("{}: {why}", field_name(field)))
}

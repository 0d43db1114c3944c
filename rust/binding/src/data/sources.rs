//! Where the records of one call come from: files, or objects in memory.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use tfproto_core::MessageType;
use tfproto_data::Source;

use super::files::Files;
use crate::convert::exact_bytes;
use crate::raw::{PyMessage, type_name};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::pace;

/// An object whose bytes cannot change: exact `bytes`, or a message that lies in one piece.
pub enum Item<'py> {
    Bytes(Bound<'py, PyBytes>),
    Message(Bound<'py, PyMessage>),
}

impl<'py> Item<'py> {
    /// Gives `None` for anything but a buffer, or a message of a type that `admits`.
    #[inline]
    pub fn new(
        object: &Bound<'py, PyAny>,
        admits: impl Fn(&'static MessageType) -> bool,
    ) -> PyResult<Option<Self>> {
        if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            return Ok(Some(Self::Bytes(bytes.clone())));
        }
        let Ok(message) = object.cast::<PyMessage>() else {
            return Ok(exact_bytes(object)?.map(Self::Bytes));
        };
        let view = message.get().view();
        Ok(match view.as_bytes() {
            _ if !admits(view.ty()) => None,
            Some(_) if !view.ty().may_lack_required() => Some(Self::Message(message.clone())),
            _ => Some(Self::Bytes(object.call_method0("to_bytes")?.cast_into()?)),
        })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes.as_bytes(),
            Self::Message(message) => message.get().view().as_bytes().unwrap_or_default(),
        }
    }
}

/// The buffers in an iterable, and the messages of `types`.
pub fn items<'py>(
    iterable: &Bound<'py, PyAny>,
    types: &[&'static MessageType],
) -> PyResult<Vec<Item<'py>>> {
    let refuse = |what: String, found| {
        let wanted = format!("buffers or {} messages", types[0].full_name);
        PyTypeError::new_err(format!(
            "expected an iterable of {wanted}, but {what} is {}",
            type_name(found)
        ))
    };
    if iterable.is_instance_of::<PyBytes>() || iterable.is_instance_of::<PyString>() {
        return Err(refuse("the argument".into(), iterable));
    }
    let iterator = iterable.try_iter()?;
    let mut items = Vec::with_capacity(iterator.size_hint().0.min(1 << 20));
    for object in iterator {
        let object = object?;
        pace(object.py(), items.len())?;
        items.try_reserve(1).map_err(tfproto_core::Error::from).or_raise()?;
        match Item::new(&object, |ty| types.contains(&ty))? {
            Some(item) => items.push(item),
            None => return Err(refuse(format!("item {}", items.len()), &object)),
        }
    }
    Ok(items)
}

/// Runs `work`, with the GIL released, on [`Files`] or on the [`items`] of an iterable.
pub fn with_source<R: Send>(
    source: &Bound<'_, PyAny>,
    types: &[&'static MessageType],
    work: impl FnOnce(Source) -> R + Send,
) -> PyResult<R> {
    let held;
    let opened = match source.cast::<Files>() {
        Ok(files) => Source::Files(files.get().open()),
        Err(_) => {
            held = items(source, types)?;
            Source::Items(held.iter().map(Item::bytes).collect())
        }
    };
    Ok(source.py().detach(|| work(opened)))
}

//! Where records come from: files, open streams, or objects in memory.

use std::io;
use std::num::NonZeroU64;
use std::sync::Arc;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use tfproto_core::MessageType;
use tfproto_data::Source;
use tfproto_data::records::{self, Blocks, Framing, Input, Part, Selection, Stream};

use crate::convert::exact_bytes;
use crate::errors::{OrRaise, type_name};
use crate::work::pace;
use crate::{PyMessage, streams};

pub fn framing(name: &str) -> PyResult<Framing> {
    match name {
        "tfrecord" => Ok(Framing::TfRecord),
        "delimited" => Ok(Framing::Delimited),
        _ => Err(PyValueError::new_err(format!(
            "framing must be \"tfrecord\" or \"delimited\", not {name:?}"
        ))),
    }
}

/// A path, or a `tfproto._sources.Stream`.
pub fn input(object: &Bound<'_, PyAny>) -> PyResult<Input> {
    if object.is_instance_of::<PyString>() {
        return Ok(Input::Path(object.extract()?));
    }
    let name = object.getattr("name")?.cast_into::<PyString>()?.to_string_lossy().into();
    Ok(Input::Stream { name, stream: Arc::new(PyStream(Some(object.clone().unbind()))) })
}

/// It is `None` only while being dropped.
struct PyStream(Option<Py<PyAny>>);

impl PyStream {
    fn call<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> io::Result<T> {
        let stream = self.0.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        Python::attach(|py| call(stream.bind(py))).map_err(io::Error::other)
    }
}

impl Stream for PyStream {
    fn read(&self, buffer: &mut [u8], offset: Option<u64>) -> io::Result<usize> {
        self.call(|stream| {
            let data = streams::read(&stream.call_method1("at", (offset,))?, buffer.len())?;
            buffer[..data.as_bytes().len()].copy_from_slice(data.as_bytes());
            Ok(data.as_bytes().len())
        })
    }

    fn size(&self) -> io::Result<u64> {
        self.call(|stream| stream.call_method0("size")?.extract())
    }
}

impl Drop for PyStream {
    /// A reader lets go of its last file while the GIL is released.
    fn drop(&mut self) {
        Python::try_attach(|_| self.0 = None);
    }
}

/// Records in files, which can be read any number of times.
#[pyclass(frozen, module = "tfproto._native.data")]
pub struct Files(Plan);

enum Plan {
    Parts(Vec<Part>, Framing, usize),
    Selected(Arc<records::Index>, Vec<u64>),
}

#[pymethods]
impl Files {
    #[new]
    fn new(
        parts: Vec<(Bound<'_, PyAny>, u64, NonZeroU64)>,
        framing: &str,
        max_size: usize,
    ) -> PyResult<Self> {
        let part = |(file, index, count)| Ok(Part { input: input(&file)?, index, count });
        let parts = parts.into_iter().map(part).collect::<PyResult<_>>()?;
        Ok(Self(Plan::Parts(parts, self::framing(framing)?, max_size)))
    }
}

impl Files {
    pub fn selected(index: Arc<records::Index>, indices: Vec<u64>) -> Self {
        Self(Plan::Selected(index, indices))
    }

    pub fn open(&self) -> Box<dyn Blocks> {
        match &self.0 {
            Plan::Parts(parts, framing, max_size) => {
                Box::new(records::Reader::new(parts.clone(), *framing, *max_size))
            }
            Plan::Selected(index, indices) => {
                Box::new(Selection::new(index.clone(), indices.clone()))
            }
        }
    }
}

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

//! From bytes to messages.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString, PyType};
use tfproto_core::error::Fault;
use tfproto_core::{DecodeError, Error, MAX_SIZE, MessageType, check, parallel, wire};

use crate::convert::streams;
use crate::raw::{self, Class, PyMessage, type_name};
use crate::runtime::errors::{OrRaise, from_core};
use crate::runtime::gil::{detach_if_large, pace, thread_limit};
use crate::runtime::statics::interned;

/// A batch is cut into tasks of about this many bytes.
const TASK_BYTES: usize = 128 << 10;

impl Class {
    #[inline(always)]
    pub fn parse<'py>(
        &'static self,
        bytes: Bound<'py, PyBytes>,
    ) -> PyResult<Bound<'py, PyMessage>> {
        let data = bytes.as_bytes();
        let depth = detach_if_large(bytes.py(), data.len(), || check(self.ty, data)).or_raise()?;
        self.checked(bytes, depth)
    }

    /// Parses a buffer, or the rest of a stream.
    #[inline(always)]
    pub fn parse_source<'py>(
        &'static self,
        source: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyMessage>> {
        match self.input(source)? {
            Some(bytes) => self.parse(bytes),
            None => self.parse(raw::within_pyo3(source.py(), || read_stream(source))?),
        }
    }

    #[inline(always)]
    fn input<'py>(&self, object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        match object.cast_exact::<PyBytes>() {
            Ok(bytes) => Ok(Some(bytes.clone())),
            Err(_) => raw::copy_of_buffer(object, |len| self.admit(len as u64)),
        }
    }

    fn admit(&self, len: u64) -> PyResult<()> {
        if len > MAX_SIZE as u64 { Err(self.fault(Fault::TooLarge, 0)) } else { Ok(()) }
    }

    #[cold]
    fn fault(&self, fault: Fault, offset: usize) -> PyErr {
        let (type_name, path) = (self.ty.full_name, String::new());
        from_core(DecodeError { fault, type_name, offset, path, index: None }.into())
    }
}

#[cold]
fn read_stream<'py>(source: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    if source.hasattr(interned!(source.py(), "read"))? {
        return streams::read_up_to(source, MAX_SIZE + 1);
    }
    let is_path = source.is_instance_of::<PyString>() || source.hasattr("__fspath__")?;
    let hint = if is_path { "; tfproto.load reads a file, and from_text reads text" } else { "" };
    let found = type_name(source);
    Err(PyTypeError::new_err(format!(
        "parse_from takes a buffer or a binary stream, not {found}{hint}"
    )))
}

/// Checks each of `inputs`, and gives their depths.
fn check_batch(
    ty: &'static MessageType,
    inputs: &[&[u8]],
    threads: usize,
) -> Result<Vec<u8>, Error> {
    let mut next = 0;
    let tasks = std::iter::from_fn(|| {
        let (start, mut bytes) = (next, 0);
        while next < inputs.len() && bytes < TASK_BYTES {
            bytes += inputs[next].len() + 1;
            next += 1;
        }
        (start < next).then_some(start..next)
    });
    let check_one = |index: usize| {
        check(ty, inputs[index]).map_err(|mut error| {
            if let Error::Decode(error) = &mut error {
                error.index = Some(index);
            }
            error
        })
    };
    let check_task = |task: std::ops::Range<usize>| {
        let mut depths = Vec::with_capacity(task.len());
        for index in task {
            depths.push(check_one(index)?);
        }
        Ok::<_, Error>(depths)
    };
    Ok(parallel::map(tasks, threads, check_task)?.concat())
}

#[pymethods]
impl PyMessage {
    /// Parse a buffer or a binary stream.
    #[classmethod]
    #[pyo3(signature = (source, /))]
    fn parse_from<'py>(
        cls: &Bound<'py, PyType>,
        source: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        Class::from_python(cls)?.parse_source(source)
    }

    /// Parse each of many buffers, on up to `threads` threads.
    #[classmethod]
    #[pyo3(signature = (buffers, /, *, threads=None))]
    fn parse_many<'py>(
        cls: &Bound<'py, PyType>,
        buffers: &Bound<'py, PyAny>,
        threads: Option<isize>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, class, limit) = (cls.py(), Class::from_python(cls)?, thread_limit(threads)?);
        if buffers.is_instance_of::<PyBytes>() || buffers.is_instance_of::<PyString>() {
            let message =
                format!("parse_many takes an iterable of buffers, not {}", type_name(buffers));
            return Err(PyTypeError::new_err(message));
        }
        let mut objects = Vec::with_capacity(buffers.cast::<PyList>().map_or(0, |list| list.len()));
        for item in buffers.try_iter()? {
            let item = item?;
            pace(py, objects.len())?;
            objects.try_reserve(1).map_err(Error::from).or_raise()?;
            objects.push(class.input(&item)?.ok_or_else(|| {
                let (index, found) = (objects.len(), type_name(&item));
                PyTypeError::new_err(format!("item {index} is {found}, not a buffer"))
            })?);
        }
        let inputs: Vec<_> = objects.iter().map(|bytes| bytes.as_bytes()).collect();
        let total = inputs.iter().map(|input| input.len()).sum();
        let threads = parallel::thread_count(limit, total);
        let depths =
            detach_if_large(py, total, || check_batch(class.ty, &inputs, threads)).or_raise()?;
        let mut messages = Vec::with_capacity(objects.len());
        for (bytes, depth) in objects.into_iter().zip(depths) {
            pace(py, messages.len())?;
            messages.push(class.checked(bytes, depth)?);
        }
        PyList::new(py, messages)
    }

    /// Read one length-prefixed message, and nothing after it. Gives `None` at a clean end.
    #[classmethod]
    #[pyo3(signature = (stream, /))]
    fn parse_delimited_from<'py>(
        cls: &Bound<'py, PyType>,
        stream: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Bound<'py, Self>>> {
        let class = Class::from_python(cls)?;
        let mut prefix = Vec::new();
        while prefix.last().is_none_or(|byte| *byte >= 0x80) {
            if prefix.len() == wire::MAX_VARINT32 {
                return Err(class.fault(Fault::BadLength, 0));
            }
            match streams::read(stream, 1)?.as_bytes() {
                [] if prefix.is_empty() => return Ok(None),
                [] => return Err(class.fault(Fault::StreamEnded, 0)),
                byte => prefix.extend(byte),
            }
        }
        let len = wire::varint(&mut &*prefix).map_err(|fault| class.fault(fault, 0))?;
        class.admit(len)?;
        let bytes = streams::read_up_to(stream, len as usize)?;
        match bytes.as_bytes().len() {
            found if found < len as usize => Err(class.fault(Fault::StreamEnded, found)),
            _ => class.parse(bytes).map(Some),
        }
    }

    /// Convert a message of Google's `protobuf` that has the same full name.
    #[classmethod]
    #[pyo3(signature = (message, /))]
    fn from_pb2<'py>(
        cls: &Bound<'py, PyType>,
        message: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let class = Class::from_python(cls)?;
        class.expect_google_class(&message.get_type())?;
        class.parse_source(&message.call_method0(interned!(cls.py(), "SerializePartialToString"))?)
    }
}

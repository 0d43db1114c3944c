//! The iterator behind every streaming read.

use std::num::NonZeroUsize;

use pyo3::exceptions::{PyBaseException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTraverseError, PyVisit};
use tfproto_core::check;
use tfproto_data::records::{Block, Blocks, Size};
use tfproto_data::{Batch, Batches, Error, Result};

use super::errors::from_data;
use super::files::Files;
use super::host::raised;
use crate::raw::Class;
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::{detach_if_large, thread_limit};

/// An iterator over files. Damage, `close` or the end of a `with` block ends it.
#[pyclass(generic, module = "tfproto.records")]
pub struct Reader {
    state: State,
    /// How many bytes of the files have been read so far, as they are stored.
    #[pyo3(get)]
    bytes_read: u64,
}

enum State {
    /// The files keep alive the Python objects that the reading calls.
    Reading(Box<dyn Pull>, Py<Files>),
    /// Records may have been lost, so an end would look like that of the files.
    Failed(Py<PyBaseException>),
    Ended,
}

trait Pull: Send + Sync {
    /// The next item. It brings `bytes_read` up to date whenever it reads.
    fn pull<'py>(
        &mut self,
        py: Python<'py>,
        bytes_read: &mut u64,
    ) -> Result<Option<Bound<'py, PyAny>>>;
}

#[pymethods]
impl Reader {
    #[new]
    fn new(files: Py<Files>, of: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let (blocks, class) = (files.get().open(), of.map(Class::from_python).transpose()?);
        let records = Records { blocks, block: Block::default(), row: 0, class };
        Ok(Self { state: State::Reading(Box::new(records), files), bytes_read: 0 })
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let next = match &mut self.state {
            State::Reading(source, _) => source.pull(py, &mut self.bytes_read),
            State::Failed(error) => {
                return Err(PyErr::from_value(error.bind(py).clone().into_any()));
            }
            State::Ended => return Ok(None),
        };
        match next {
            Ok(Some(_)) | Err(Error::Io(..)) => {}
            Ok(None) | Err(Error::Record(_)) => self.close(),
            Err(error) => {
                let error = from_data(error);
                self.state = State::Failed(error.clone_ref(py).into_value(py));
                return Err(error);
            }
        }
        next.or_raise()
    }

    /// Close the file that is being read. A stream that was passed in stays open.
    fn close(&mut self) {
        self.state = State::Ended;
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        match &self.state {
            State::Reading(_, files) => visit.call(files),
            State::Failed(error) => visit.call(error),
            State::Ended => Ok(()),
        }
    }

    fn __clear__(&mut self) {
        self.close();
    }

    fn __enter__(this: Py<Self>) -> Py<Self> {
        this
    }

    #[pyo3(signature = (*_details))]
    fn __exit__(&mut self, _details: &Bound<'_, PyAny>) {
        self.close();
    }
}

impl Reader {
    /// Gives an object for each batch. `convert` runs without the GIL, and `finish` with it.
    /// `finish` gets the batch's records only with `keeps_records`.
    pub fn of_batches<R: Send + Sync + 'static>(
        files: Py<Files>,
        batch_size: isize,
        threads: Option<isize>,
        keeps_records: bool,
        convert: impl Fn(&Batch, usize) -> Result<R> + Send + Sync + 'static,
        finish: impl for<'py> Fn(Python<'py>, &Block, R) -> PyResult<Bound<'py, PyAny>>
        + Send
        + Sync
        + 'static,
    ) -> PyResult<Self> {
        let size =
            usize::try_from(batch_size).ok().and_then(NonZeroUsize::new).ok_or_else(|| {
                PyValueError::new_err(format!("batch_size must be at least 1, not {batch_size}"))
            })?;
        let batches =
            Batches::new(files.get().open(), Size::records(size.get()), thread_limit(threads)?)
                .keeping_records(keeps_records);
        let source = Box::new(Converted { batches, convert, finish });
        Ok(Self { state: State::Reading(source, files), bytes_read: 0 })
    }
}

/// A record as `bytes`, or as a message that holds no more than its own bytes.
#[inline]
pub fn record<'py>(
    py: Python<'py>,
    block: &Block,
    row: usize,
    class: Option<&'static Class>,
) -> Result<Bound<'py, PyAny>> {
    let data = block.record(row);
    let Some(class) = class else { return Ok(PyBytes::new(py, data).into_any()) };
    let depth = detach_if_large(py, data.len(), || check(class.ty, data));
    let depth = depth.map_err(|error| block.place(row).blame(error))?;
    Ok(class.checked(PyBytes::new(py, data), depth).map_err(raised)?.into_any())
}

struct Records {
    blocks: Box<dyn Blocks>,
    block: Block,
    row: usize,
    class: Option<&'static Class>,
}

impl Pull for Records {
    fn pull<'py>(
        &mut self,
        py: Python<'py>,
        bytes_read: &mut u64,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        loop {
            if self.row == self.block.len() {
                let found = py.detach(|| self.blocks.fill_and_report(&mut self.block, Size::SMALL));
                *bytes_read = self.blocks.bytes_read();
                self.row = if found.is_ok() { 0 } else { self.block.len() };
                if !found? {
                    return Ok(None);
                }
            }
            self.row += 1;
            match record(py, &self.block, self.row - 1, self.class) {
                Ok(record) => return Ok(Some(record)),
                Err(error) => self.blocks.pass_over(error)?,
            }
        }
    }
}

struct Converted<R, C, F> {
    batches: Batches<R>,
    convert: C,
    finish: F,
}

impl<R, C, F> Pull for Converted<R, C, F>
where
    R: Send + Sync,
    C: Fn(&Batch, usize) -> Result<R> + Send + Sync,
    F: for<'py> Fn(Python<'py>, &Block, R) -> PyResult<Bound<'py, PyAny>> + Send + Sync,
{
    fn pull<'py>(
        &mut self,
        py: Python<'py>,
        bytes_read: &mut u64,
    ) -> Result<Option<Bound<'py, PyAny>>> {
        let Self { batches, convert, finish } = self;
        let next = if batches.is_ready() {
            batches.next(&*convert)
        } else {
            py.detach(|| batches.next(&*convert))
        };
        *bytes_read = batches.bytes_read();
        let Some((block, converted)) = next.transpose()? else { return Ok(None) };
        let finished = finish(py, &block, converted);
        batches.recycle(block);
        finished.map(Some).map_err(raised)
    }
}

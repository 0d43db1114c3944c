//! The iterator behind every streaming read.

use std::num::NonZeroUsize;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfproto_core::check;
use tfproto_data::records::{Block, Blocks, Size};
use tfproto_data::{Batch, Batches};

use super::sources::Files;
use crate::class::Class;
use crate::errors::OrRaise;
use crate::work::{detach_if_large, thread_limit};

/// An iterator over files. An error, `close` or the end of a `with` block ends it.
#[pyclass(generic, module = "tfproto.records")]
pub struct Reader {
    /// `None` once it has ended.
    source: Option<Box<dyn Pull>>,
    /// How many bytes of the files have been read so far, as they are stored.
    #[pyo3(get)]
    bytes_read: u64,
}

trait Pull: Send + Sync {
    /// The next item. It brings `bytes_read` up to date whenever it reads.
    fn pull<'py>(
        &mut self,
        py: Python<'py>,
        bytes_read: &mut u64,
    ) -> PyResult<Option<Bound<'py, PyAny>>>;
}

#[pymethods]
impl Reader {
    #[new]
    fn new(files: &Files, of: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let class = of.map(Class::from_python).transpose()?;
        let records = Records { blocks: files.open(), block: Block::default(), row: 0, class };
        Ok(Self { source: Some(Box::new(records)), bytes_read: 0 })
    }

    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Some(source) = &mut self.source else { return Ok(None) };
        let next = source.pull(py, &mut self.bytes_read);
        if !matches!(next, Ok(Some(_))) {
            self.close();
        }
        next
    }

    /// Close the file that is being read. A stream that was passed in stays open.
    fn close(&mut self) {
        self.source = None;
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
        files: &Files,
        batch_size: isize,
        threads: Option<isize>,
        keeps_records: bool,
        convert: impl Fn(&Batch, usize) -> tfproto_data::Result<R> + Send + Sync + 'static,
        finish: impl for<'py> Fn(Python<'py>, &Block, R) -> PyResult<Bound<'py, PyAny>>
        + Send
        + Sync
        + 'static,
    ) -> PyResult<Self> {
        let size =
            usize::try_from(batch_size).ok().and_then(NonZeroUsize::new).ok_or_else(|| {
                PyValueError::new_err(format!("batch_size must be at least 1, not {batch_size}"))
            })?;
        let batches = Batches::new(files.open(), Size::records(size.get()), thread_limit(threads)?)
            .keeping_records(keeps_records);
        Ok(Self { source: Some(Box::new(Converted { batches, convert, finish })), bytes_read: 0 })
    }
}

/// A record as `bytes`, or as a message that holds no more than its own bytes.
#[inline]
pub fn record<'py>(
    py: Python<'py>,
    block: &Block,
    row: usize,
    class: Option<&'static Class>,
) -> PyResult<Bound<'py, PyAny>> {
    let data = block.record(row);
    let Some(class) = class else { return Ok(PyBytes::new(py, data).into_any()) };
    let depth = detach_if_large(py, data.len(), || check(class.ty, data));
    let depth = depth.map_err(|error| block.place(row).blame(error)).or_raise()?;
    Ok(class.checked(PyBytes::new(py, data), depth)?.into_any())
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
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        if self.row == self.block.len() {
            let found = py.detach(|| self.blocks.fill(&mut self.block, Size::SMALL));
            (self.row, *bytes_read) = (0, self.blocks.bytes_read());
            if !found.or_raise()? {
                return Ok(None);
            }
        }
        self.row += 1;
        record(py, &self.block, self.row - 1, self.class).map(Some)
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
    C: Fn(&Batch, usize) -> tfproto_data::Result<R> + Send + Sync,
    F: for<'py> Fn(Python<'py>, &Block, R) -> PyResult<Bound<'py, PyAny>> + Send + Sync,
{
    fn pull<'py>(
        &mut self,
        py: Python<'py>,
        bytes_read: &mut u64,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let Self { batches, convert, finish } = self;
        let next = if batches.is_ready() {
            batches.next(&*convert)
        } else {
            py.detach(|| batches.next(&*convert))
        };
        *bytes_read = batches.bytes_read();
        let Some((block, converted)) = next.transpose().or_raise()? else { return Ok(None) };
        let finished = finish(py, &block, converted);
        batches.recycle(block);
        finished.map(Some)
    }
}

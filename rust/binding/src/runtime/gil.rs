//! Long work: letting go of the GIL, looking for Ctrl-C, and how many threads to use.

use std::mem::MaybeUninit;
use std::num::NonZeroUsize;

use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::types::PyList;
use tfproto_core::interrupt::{self, HUGE, STEPS};

use super::errors::OrRaise;

/// On fewer bytes than this, getting the GIL back could take far longer than the work.
const LARGE: usize = 128 << 10;

/// Runs `work` on `bytes` of data, and lets other Python threads run if that is a lot.
#[inline]
pub fn detach_if_large<R: Ungil>(
    py: Python<'_>,
    bytes: usize,
    work: impl Ungil + FnOnce() -> R,
) -> R {
    if bytes < LARGE { work() } else { py.detach(work) }
}

/// Lets Ctrl-C stop a loop over Python's objects, which is in its round `count`.
#[inline(always)]
pub fn pace(py: Python<'_>, count: usize) -> PyResult<()> {
    if count % STEPS == STEPS - 1 { py.check_signals() } else { Ok(()) }
}

/// A list of what `make` gives for each item. Ctrl-C can stop it.
#[inline]
pub fn paced_list<'py, T, R: IntoPyObject<'py>>(
    py: Python<'py>,
    items: impl IntoIterator<Item = T>,
    mut make: impl FnMut(T) -> PyResult<R>,
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    for (count, item) in items.into_iter().enumerate() {
        list.append(make(item)?)?;
        pace(py, count)?;
    }
    Ok(list)
}

/// Lets Ctrl-C stop the slow part of filling a new buffer, if it is huge.
#[inline(always)]
pub fn fault_in(py: Python<'_>, memory: &mut [MaybeUninit<u8>]) -> PyResult<()> {
    if memory.len() < HUGE { Ok(()) } else { py.detach(|| interrupt::fault_in(memory)).or_raise() }
}

/// Checks a `threads=` argument.
pub fn thread_limit(threads: Option<isize>) -> PyResult<Option<NonZeroUsize>> {
    let check = |count: isize| {
        usize::try_from(count).ok().and_then(NonZeroUsize::new).ok_or_else(|| {
            PyValueError::new_err(format!("threads must be at least 1 or None, not {count}"))
        })
    };
    threads.map(check).transpose()
}

//! Where work runs: with or without the GIL, and on how many threads.

use std::num::NonZeroUsize;

use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;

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

/// Checks a `threads=` argument.
pub fn thread_limit(threads: Option<isize>) -> PyResult<Option<NonZeroUsize>> {
    let check = |count: isize| {
        usize::try_from(count).ok().and_then(NonZeroUsize::new).ok_or_else(|| {
            PyValueError::new_err(format!("threads must be at least 1 or None, not {count}"))
        })
    };
    threads.map(check).transpose()
}

//! Watches a field that is filled from Python's objects. A few of those, or an endless iterable,
//! can stand for more than fits in memory.

use pyo3::prelude::*;
use tfproto_core::interrupt::Ticker;
use tfproto_core::{Error, MAX_SIZE, Value};

use crate::runtime::errors::OrRaise;

#[derive(Default)]
pub struct Growth {
    /// At most the size of the encoded field.
    size: usize,
    /// The bytes of the element that is being added.
    pending: usize,
    ticker: Ticker,
}

impl Growth {
    /// Counts an element, or a part of an entry.
    #[inline(always)]
    pub fn weigh<'a>(&mut self, value: Value<'a>) -> Value<'a> {
        self.pending += value.message().map_or(value.bytes().len(), |message| message.size());
        value
    }

    /// Ends one element or entry. It fails once the field is too large, and on Ctrl-C.
    #[inline(always)]
    pub fn step(&mut self, make_room: impl FnOnce() -> Result<(), Error>) -> PyResult<()> {
        let bytes = std::mem::take(&mut self.pending);
        self.size += bytes + 1;
        let pause = || if self.size > MAX_SIZE { Err(Error::TooLarge) } else { make_room() };
        self.ticker.tick_with(bytes, pause).or_raise()
    }
}

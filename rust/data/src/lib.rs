//! Record files, and columns to and from messages. It knows nothing of Python.
//!
//! [`records`] turns files into blocks of checked records. [`examples`] and [`arrow`] turn a
//! [`Batch`] of records into columns, and [`Batches`] runs both steps on several threads.

pub mod arrow;
mod batch;
pub mod checkpoints;
mod error;
pub mod events;
pub mod examples;
mod foreign;
mod output;
pub mod records;
pub mod tensors;

pub use batch::{Batch, Batches, Source};
pub use error::{Cause, Error, Place, RecordError, Result};

/// Columns may always have this many slots, whatever the size of the input.
const FREE_SLOTS: usize = 1 << 24;
/// They may have this many more for each byte of input.
const SLOTS_PER_BYTE: usize = 16;

/// The most slots (values, padding and nulls) that columns made from `bytes` of input may have.
fn slot_limit(bytes: usize) -> usize {
    FREE_SLOTS.saturating_add(bytes.saturating_mul(SLOTS_PER_BYTE))
}

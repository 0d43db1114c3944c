//! Whole, checked records in one buffer.

use std::sync::Arc;

use crate::{Error, Place, Result};

/// The most data that one block may hold.
const MAX_BYTES: u64 = 4 << 30;

/// A block ends with the record that brings it to either number.
#[derive(Clone, Copy)]
pub struct Size {
    pub records: usize,
    pub bytes: usize,
}

impl Size {
    /// For a caller that takes one record at a time: small enough to stay in the cache.
    pub const SMALL: Self = Self { records: 4096, bytes: 256 << 10 };
    /// One chunk of a table.
    pub const CHUNK: Self = Self { records: 1 << 16, bytes: 4 << 20 };

    pub const fn records(records: usize) -> Self {
        Self { records, bytes: usize::MAX }
    }

    #[inline]
    pub(crate) fn is_reached(self, records: usize, bytes: usize) -> bool {
        records >= self.records || bytes >= self.bytes
    }
}

/// Where blocks come from.
pub trait Blocks: Send + Sync {
    /// Replaces the records of `block`, and says whether there were any more.
    ///
    /// The whole records before a fault are given first, and the next call gives the error.
    fn fill(&mut self, block: &mut Block, size: Size) -> Result<bool>;

    /// How much of the files has been read, as they are stored.
    fn bytes_read(&self) -> u64;

    /// Whether reading may call the host or wait for it, so that only its thread may read.
    fn calls_host(&self) -> bool;
}

#[derive(Default)]
pub struct Block {
    /// Its length only grows, so that a block that is used again is not zeroed again.
    pub(super) buffer: Vec<u8>,
    pub(super) entries: Vec<Entry>,
    pub(super) files: Vec<Arc<str>>,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Where the data is in the buffer.
    pub start: usize,
    pub len: u32,
    /// An index into the block's files.
    pub file: u32,
    pub record: u64,
    pub offset: u64,
}

impl Block {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The total size of the records' data.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub fn record(&self, row: usize) -> &[u8] {
        let Entry { start, len, .. } = self.entries[row];
        &self.buffer[start..][..len as usize]
    }

    pub fn records(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|row| self.record(row))
    }

    pub fn place(&self, row: usize) -> Place {
        let Entry { file, record, offset, .. } = self.entries[row];
        Place { record, file: Some((self.files[file as usize].clone(), offset)) }
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.files.clear();
        self.bytes = 0;
    }

    #[inline]
    pub(super) fn push(&mut self, entry: Entry) {
        self.bytes += entry.len as usize;
        self.entries.push(entry);
    }

    /// The `len` bytes of the buffer from `start` on, which it grows to hold.
    pub(super) fn room(&mut self, start: usize, len: usize) -> Result<&mut [u8]> {
        let end = start + len;
        if end as u64 > MAX_BYTES {
            let reason = "a batch holds over 4 GiB of records: use a smaller batch size";
            return Err(Error::Value(reason.into()));
        }
        if end > self.buffer.len() {
            self.buffer.try_reserve(end - self.buffer.len())?;
            self.buffer.resize(end, 0);
        }
        Ok(&mut self.buffer[start..end])
    }
}

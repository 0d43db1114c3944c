//! Whole, checked records in one buffer.

use std::sync::Arc;

use crate::{Error, Place, RecordError, Result};

/// The most data that one block may hold.
const MAX_BYTES: u64 = 4 << 30;

/// A block ends with the record that brings it to either number.
#[derive(Clone, Copy)]
pub struct Size {
    pub records: usize,
    pub bytes: usize,
    /// Whether it also ends before damage, and rather than wait for a stream.
    pub is_prompt: bool,
}

impl Size {
    /// For a caller that takes one record at a time: small enough to stay in the cache.
    pub const SMALL: Self = Self { records: 4096, bytes: 256 << 10, is_prompt: true };
    /// One chunk of a table.
    pub const CHUNK: Self = Self { records: 1 << 16, bytes: 4 << 20, is_prompt: false };

    pub const fn records(records: usize) -> Self {
        Self { records, bytes: usize::MAX, is_prompt: false }
    }

    #[inline]
    pub(crate) fn is_reached(self, records: usize, bytes: usize) -> bool {
        records >= self.records || bytes >= self.bytes
    }
}

/// Is told of each fault that reading passes over. Only the host's thread may call it.
pub type OnDamage = Arc<dyn Fn(RecordError) -> Result<()> + Send + Sync>;

/// Where blocks come from.
pub trait Blocks: Send + Sync {
    /// Replaces the records of `block`, and says whether there were any more.
    ///
    /// The whole records before a fault are given first, and the next call gives the error. With
    /// [`Self::on_damage`] the fault is noted in the block, which may then hold no record.
    fn fill(&mut self, block: &mut Block, size: Size) -> Result<bool>;

    /// How much of the files has been read, as they are stored.
    fn bytes_read(&self) -> u64;

    /// Whether reading may call the host or wait for it, so that only its thread may read.
    fn calls_host(&self) -> bool;

    fn on_damage(&self) -> Option<&OnDamage>;
}

impl dyn Blocks + '_ {
    /// [`Blocks::fill`] for a caller on the host's thread. A block that it gives has records.
    pub fn fill_and_report(&mut self, block: &mut Block, size: Size) -> Result<bool> {
        while self.fill(block, size)? {
            block.report(self.on_damage())?;
            if !block.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Reports an error in one record, if damage is to be passed over. Otherwise it is returned.
    pub fn pass_over(&self, error: Error) -> Result<()> {
        match (self.on_damage(), error) {
            (Some(report), Error::Record(error)) => report(*error),
            (_, error) => Err(error),
        }
    }

    /// Reads and checks every record, and gives their number.
    pub fn count(&mut self) -> Result<u64> {
        let (mut block, mut count) = (Block::default(), 0);
        while self.fill_and_report(&mut block, Size::SMALL)? {
            count += block.len() as u64;
        }
        Ok(count)
    }
}

#[derive(Default)]
pub struct Block {
    /// Its length only grows, so that a block that is used again is not zeroed again.
    pub(super) buffer: Vec<u8>,
    pub(super) entries: Vec<Entry>,
    pub(super) files: Vec<Arc<str>>,
    /// What was passed over, and has not been reported yet.
    pub(crate) damage: Vec<RecordError>,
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

    /// Whether there is a record to give, or damage to report.
    pub(super) fn has_news(&self) -> bool {
        !self.entries.is_empty() || !self.damage.is_empty()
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

    pub(crate) fn report(&mut self, on_damage: Option<&OnDamage>) -> Result<()> {
        on_damage.map_or(Ok(()), |report| self.damage.drain(..).try_for_each(&**report))
    }

    /// Turns each record for which `check` finds a fault into damage.
    pub(crate) fn sift(&mut self, check: impl Fn(&Self, usize) -> Result<()>) -> Result<()> {
        let mut sound = Vec::with_capacity(self.len());
        for row in 0..self.len() {
            match check(self, row) {
                Ok(()) => sound.push(self.entries[row]),
                Err(Error::Record(error)) => self.damage.push(*error),
                Err(other) => return Err(other),
            }
        }
        self.bytes = sound.iter().map(|entry| entry.len as usize).sum();
        self.entries = sound;
        let Self { files, damage, .. } = self;
        damage.sort_by_cached_key(|RecordError { place, .. }| {
            let is_its = |name| place.file.as_ref().is_some_and(|(its, _)| Arc::ptr_eq(its, name));
            (files.iter().position(is_its), place.record)
        });
        Ok(())
    }

    pub(super) fn clear(&mut self) {
        self.damage.clear();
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

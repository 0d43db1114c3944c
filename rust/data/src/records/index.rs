//! Random access to the records of plain files.
//!
//! A file is open only during a read, so any number of them can be indexed, and `fork` shares none.

use std::sync::Arc;

use tfproto_core::MAX_SIZE;

use super::block::Entry;
use super::compression::PROBE;
use super::framing::{MAX_HEADER, cut_short};
use super::input::Opened;
use super::{Block, Blocks, Compression, Framing, Input, Size};
use crate::{Cause, Error, Place, Result};

/// How much is read at once while records are small enough to lie many to a read.
const SCAN_SIZE: usize = 64 << 10;
/// Neighbouring records are fetched together, up to about this many bytes.
const RUN_SIZE: u64 = 256 << 10;

pub struct Index {
    framing: Framing,
    shards: Vec<Shard>,
    len: u64,
}

struct Shard {
    input: Input,
    /// How many records the earlier shards hold.
    first: u64,
    /// Where each record starts, and where the last one ends.
    offsets: Vec<u64>,
}

impl Index {
    /// Finds the offsets of a file's records, and of its end, by reading their headers.
    pub fn scan(input: &Input, framing: Framing) -> Result<Vec<u64>> {
        let mut file = input.open()?;
        let size = file.size()?;
        let mut buffer = vec![0; SCAN_SIZE];
        let (mut start, mut filled) = (0, file.read_at(&mut buffer[..PROBE], 0)?);
        if let Some(format) = Compression::detect(framing, &buffer[..filled]) {
            return Err(Error::Value(format!(
                "{:?} is compressed with {}, which allows no random access: make a plain copy with \
                 records.write(copy, records.read(path))",
                file.name,
                format.name()
            )));
        }
        let (mut offsets, mut offset, mut last_size) = (vec![0], 0, 0);
        while offset < size {
            if offset + MAX_HEADER as u64 > start + filled as u64 {
                let len = if last_size > SCAN_SIZE / 8 { MAX_HEADER } else { SCAN_SIZE };
                (start, filled) = (offset, file.read_at(&mut buffer[..len], offset)?);
            }
            let fail = |cause| place(&file, offsets.len() - 1, offset).error(cause);
            let header = &buffer[(offset - start) as usize..filled];
            last_size = match framing.frame(header, MAX_SIZE).map_err(fail)? {
                Some(frame) if frame.total as u64 <= size - offset => frame.total,
                frame => return Err(fail(cut_short(frame, (size - offset) as usize))),
            };
            offset += last_size as u64;
            offsets.try_reserve(1)?;
            offsets.push(offset);
        }
        offsets.shrink_to_fit();
        Ok(offsets)
    }

    /// Joins files, each with what [`Self::scan`] gave for it.
    pub fn new(files: Vec<(Input, Vec<u64>)>, framing: Framing) -> Result<Self> {
        let (mut shards, mut len) = (Vec::new(), 0);
        for (input, offsets) in files {
            if offsets.is_empty() || !offsets.is_sorted() {
                return Err(Error::Value("the offsets of an index must ascend".into()));
            }
            let first = len;
            len += offsets.len() as u64 - 1;
            shards.push(Shard { input, first, offsets });
        }
        Ok(Self { framing, shards, len })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// What [`Self::scan`] gave for each file.
    pub fn offsets(&self) -> impl Iterator<Item = &[u64]> {
        self.shards.iter().map(|shard| &*shard.offsets)
    }

    /// Replaces the records of `block` with those at `indices`, which must be in range.
    pub fn fetch(&self, indices: &[u64], block: &mut Block) -> Result<()> {
        block.clear();
        // Reading in the order of the files opens each once, and joins neighbours.
        let mut order: Vec<_> = indices.iter().copied().zip(0..indices.len()).collect();
        order.sort_unstable();
        let (mut rest, mut filled) = (&order[..], 0);
        while let Some((index, _)) = rest.first() {
            let shard = self.shard_of(*index);
            let mut file = shard.input.open()?;
            block.files.push(file.name.clone());
            while let Some((records, offsets)) = shard.leading_run(rest) {
                let len = (offsets[offsets.len() - 1] - offsets[0]) as usize;
                let end = filled + file.read_at(block.room(filled, len)?, offsets[0])?;
                for (record, bounds) in records.zip(offsets.windows(2)) {
                    let (offset, total) = (bounds[0], (bounds[1] - bounds[0]) as usize);
                    let (header, len) = self
                        .check(&block.buffer[filled..end], total)
                        .map_err(|cause| place(&file, record, offset).error(cause))?;
                    let (start, file) = (filled + header, block.files.len() as u32 - 1);
                    block.push(Entry { start, len, file, record: record as u64, offset });
                    filled += total;
                }
                rest = &rest[offsets.len() - 1..];
            }
        }
        for (entry, (_, row)) in block.entries.clone().into_iter().zip(order) {
            block.entries[row] = entry;
        }
        Ok(())
    }

    fn shard_of(&self, index: u64) -> &Shard {
        assert!(index < self.len, "the index is in range");
        &self.shards[self.shards.partition_point(|shard| shard.first <= index) - 1]
    }

    /// Checks a record that took `total` bytes when indexed. Gives its header's and data's sizes.
    fn check(&self, bytes: &[u8], total: usize) -> Result<(usize, u32), Cause> {
        match self.framing.frame(bytes, MAX_SIZE)? {
            Some(frame) if frame.total != total => {
                Err(Cause::Corrupt("the file has changed since it was indexed".into()))
            }
            Some(frame) if total <= bytes.len() => {
                self.framing.verify(frame, bytes)?;
                Ok((frame.header, frame.data as u32))
            }
            frame => Err(cut_short(frame, bytes.len())),
        }
    }
}

impl Shard {
    /// The numbers and bounds of the neighbours at the start of `wanted`, if they are in this file.
    fn leading_run(&self, wanted: &[(u64, usize)]) -> Option<(std::ops::RangeFrom<usize>, &[u64])> {
        let first = wanted.first()?.0;
        let record = usize::try_from(first - self.first).ok()?;
        let offsets = self.offsets.get(record..).filter(|offsets| offsets.len() > 1)?;
        let run = (first..).zip(wanted).zip(&offsets[..offsets.len() - 1]);
        let joins = |((next, (index, _)), at): &((u64, &(u64, usize)), &u64)| {
            next == index && *at - offsets[0] < RUN_SIZE
        };
        Some((record.., &offsets[..=run.take_while(joins).count()]))
    }
}

fn place(file: &Opened, record: usize, offset: u64) -> Place {
    Place { record: record as u64, file: Some((file.name.clone(), offset)) }
}

/// Chosen records of an index, in a chosen order.
pub struct Selection {
    index: Arc<Index>,
    indices: Vec<u64>,
    done: usize,
    bytes_read: u64,
}

impl Selection {
    /// The indices must be in range.
    pub fn new(index: Arc<Index>, indices: Vec<u64>) -> Self {
        Self { index, indices, done: 0, bytes_read: 0 }
    }
}

impl Blocks for Selection {
    fn fill(&mut self, block: &mut Block, size: Size) -> Result<bool> {
        let rest = &self.indices[self.done..];
        let (mut count, mut bytes) = (0, 0);
        while count < rest.len() && !size.is_reached(count, bytes) {
            let shard = self.index.shard_of(rest[count]);
            let record = (rest[count] - shard.first) as usize;
            bytes += (shard.offsets[record + 1] - shard.offsets[record]) as usize;
            count += 1;
        }
        // A fault is narrowed down by halves, so that the records before it are still given.
        while let Err(error) = self.index.fetch(&rest[..count], block) {
            if count == 1 || !matches!(error, Error::Record(_)) {
                return Err(error);
            }
            count /= 2;
        }
        self.done += count;
        self.bytes_read += block.bytes() as u64;
        Ok(count > 0)
    }

    fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    fn calls_host(&self) -> bool {
        self.index.shards.iter().any(|shard| matches!(shard.input, Input::Stream { .. }))
    }
}

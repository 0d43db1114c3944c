//! Random access to the records of plain files.
//!
//! A file is open only during a read, so any number of them can be indexed, and `fork` shares none.

use std::ops::Range;
use std::sync::Arc;

use tfproto_core::MAX_SIZE;

use super::block::Entry;
use super::framing::{checksum, cut_short};
use super::{Block, Blocks, Framing, Input, OnDamage, Run, Size};
use crate::{Cause, Error, Place, Result};

/// Neighbouring records are fetched together, up to about this many bytes.
const FETCH_SIZE: u64 = 256 << 10;

pub struct Index {
    framing: Framing,
    shards: Vec<Shard>,
    len: u64,
    calls_host: bool,
}

struct Shard {
    input: Input,
    /// How many records the earlier shards hold.
    first: u64,
    run: Run,
}

/// The index of a wanted record, and the row that it is to have.
type Wanted = (u64, usize);

impl Index {
    pub fn new(runs: Vec<(Input, Run)>, framing: Framing) -> Result<Self> {
        let (mut shards, mut len) = (Vec::new(), 0);
        for (input, run) in runs {
            if run.offsets.is_empty() || !run.offsets.is_sorted() {
                return Err(Error::Value("the offsets of an index must ascend".into()));
            }
            let first = len;
            len += run.offsets.len() as u64 - 1;
            shards.push(Shard { input, first, run });
        }
        let calls_host = shards.iter().any(|shard| shard.input.calls_host());
        Ok(Self { framing, shards, len, calls_host })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.shards.iter().map(|shard| &shard.run)
    }

    /// Replaces the records of `block` with those at `indices`, which must be in range.
    pub fn fetch(&self, indices: &[u64], block: &mut Block) -> Result<()> {
        block.clear();
        // Reading in the order of the files opens each once, and joins neighbours.
        let mut order: Vec<_> = indices.iter().copied().zip(0..indices.len()).collect();
        order.sort_unstable();
        // A server is asked for everything before any answer is waited for.
        let mut ready = Vec::new();
        if self.calls_host {
            for (shard, wanted) in self.by_shard(&order) {
                let ranges: Vec<_> = shard.neighbours(wanted).map(|all| shard.span(all)).collect();
                ready.push(shard.input.expecting(&ranges)?);
            }
        }
        let mut filled = 0;
        for (at, (shard, wanted)) in self.by_shard(&order).enumerate() {
            let mut file = ready.get(at).unwrap_or(&shard.input).open()?;
            block.files.push(file.name.clone());
            for neighbours in shard.neighbours(wanted) {
                let span = shard.span(neighbours.clone());
                let room = block.room(filled, (span.end - span.start) as usize)?;
                let end = filled + file.read_at(room, span.start)?;
                for at in neighbours {
                    let Range { start: offset, end: next } = shard.span(at..at + 1);
                    let (record, total) = (shard.run.first + at as u64, (next - offset) as usize);
                    let place = || Place { record, file: Some((file.name.clone(), offset)) };
                    let (header, len) = self
                        .check(&block.buffer[filled..end], total, shard.run.checksums.get(at))
                        .map_err(|cause| place().error(cause))?;
                    let (start, file) = (filled + header, block.files.len() as u32 - 1);
                    block.push(Entry { start, len, file, record, offset });
                    filled += total;
                }
            }
        }
        for (entry, (_, row)) in block.entries.clone().into_iter().zip(order) {
            block.entries[row] = entry;
        }
        Ok(())
    }

    fn by_shard<'a>(
        &'a self,
        mut sorted: &'a [Wanted],
    ) -> impl Iterator<Item = (&'a Shard, &'a [Wanted])> {
        std::iter::from_fn(move || {
            let shard = self.shard_of(sorted.first()?.0);
            let end = shard.first + shard.run.offsets.len() as u64 - 1;
            Some((shard, sorted.split_off(..sorted.partition_point(|(index, _)| *index < end))?))
        })
    }

    fn shard_of(&self, index: u64) -> &Shard {
        assert!(index < self.len, "the index is in range");
        &self.shards[self.shards.partition_point(|shard| shard.first <= index) - 1]
    }

    /// Checks a record against the size and the checksum that it had when it was indexed. Gives
    /// its header's and data's sizes.
    fn check(
        &self,
        bytes: &[u8],
        total: usize,
        sum: Option<&[u8; 4]>,
    ) -> Result<(usize, u32), Cause> {
        match self.framing.frame(bytes, MAX_SIZE)? {
            Some(frame) if frame.total != total => Err(Cause::Changed),
            Some(frame) if total <= bytes.len() => {
                if sum != Some(&checksum(&bytes[frame.header..][..frame.data])) {
                    self.framing.verify(frame, bytes)?;
                    sum.map_or(Ok(()), |_| Err(Cause::Changed))?;
                }
                Ok((frame.header, frame.data as u32))
            }
            frame => Err(cut_short(frame, bytes.len())),
        }
    }
}

impl Shard {
    /// The positions in the run of each group of wanted records that one read fetches.
    fn neighbours(&self, mut wanted: &[Wanted]) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let first = wanted.first()?.0;
            let at = (first - self.first) as usize;
            let offsets = &self.run.offsets[at..];
            let joins = |((next, (index, _)), offset): &((u64, &Wanted), &u64)| {
                next == index && *offset - offsets[0] < FETCH_SIZE
            };
            let count = (first..).zip(wanted).zip(offsets).take_while(joins).count();
            wanted = &wanted[count..];
            Some(at..at + count)
        })
    }

    /// The bytes of the records at these positions in the run.
    fn span(&self, records: Range<usize>) -> Range<u64> {
        self.run.offsets[records.start]..self.run.offsets[records.end]
    }
}

/// Chosen records of an index, in a chosen order.
pub struct Selection {
    index: Arc<Index>,
    indices: Arc<[u64]>,
    on_damage: Option<OnDamage>,
    done: usize,
    bytes_read: u64,
}

impl Selection {
    /// The indices must be in range.
    pub fn new(index: Arc<Index>, indices: Arc<[u64]>, on_damage: Option<OnDamage>) -> Self {
        Self { index, indices, on_damage, done: 0, bytes_read: 0 }
    }
}

impl Blocks for Selection {
    fn fill(&mut self, block: &mut Block, size: Size) -> Result<bool> {
        let rest = &self.indices[self.done..];
        let (mut count, mut bytes) = (0, 0);
        while count < rest.len() && !size.is_reached(count, bytes) {
            let shard = self.index.shard_of(rest[count]);
            let at = (rest[count] - shard.first) as usize;
            let span = shard.span(at..at + 1);
            (count, bytes) = (count + 1, bytes + (span.end - span.start) as usize);
        }
        // A fault is narrowed down by halves, so that the records before it are still given.
        while let Err(error) = self.index.fetch(&rest[..count], block) {
            match error {
                Error::Record(_) if count > 1 => count /= 2,
                Error::Record(error) if self.on_damage.is_some() => {
                    block.damage.push(*error);
                    break;
                }
                other => return Err(other),
            }
        }
        self.done += count;
        self.bytes_read += block.bytes() as u64;
        Ok(count > 0)
    }

    fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    fn calls_host(&self) -> bool {
        self.index.calls_host
    }

    fn on_damage(&self) -> Option<&OnDamage> {
        self.on_damage.as_ref()
    }
}

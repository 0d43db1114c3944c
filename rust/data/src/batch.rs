//! Batches of records, and the loop that reads and converts them on several threads.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use tfproto_core::parallel;

use crate::records::{Block, Blocks, OnDamage, Size};
use crate::{Cause, Error, Place, Result};

/// Each thread gets about this much input in one round, which repays its start.
const ROUND_BYTES: usize = 16 << 20;
/// No further batch is read ahead once a round's input, or its columns, take this much.
const MAX_ROUND_BYTES: usize = 256 << 20;
/// Nor once it has this many batches for each thread.
const MAX_ROUND_BATCHES: usize = 64;
/// The same for a round that is read whole before the size of any of its columns is known.
const MAX_HOSTED_BATCHES: usize = 2;
/// Reading is serial, so more threads than this only wait for it.
const MAX_DEFAULT_THREADS: usize = 8;

/// Encoded messages that know where they came from.
pub struct Batch<'a> {
    pub records: Vec<&'a [u8]>,
    /// The records' total size.
    pub bytes: usize,
    origin: Origin<'a>,
    /// How many slots its columns have. Small records can make wide rows.
    slots: AtomicUsize,
}

enum Origin<'a> {
    /// A block's records, from this row on.
    Block(&'a Block, usize),
    /// Buffers of the caller's, from this index on.
    Items(usize),
}

impl<'a> Batch<'a> {
    pub fn of_items(records: Vec<&'a [u8]>) -> Self {
        Self::new(records, Origin::Items(0))
    }

    pub fn of_block(block: &'a Block) -> Self {
        Self::new(block.records().collect(), Origin::Block(block, 0))
    }

    fn new(records: Vec<&'a [u8]>, origin: Origin<'a>) -> Self {
        let bytes = records.iter().map(|record| record.len()).sum();
        Self { bytes, records, origin, slots: AtomicUsize::new(0) }
    }

    /// Notes that columns of this many slots were made.
    pub(crate) fn charge(&self, slots: usize) {
        self.slots.fetch_add(slots, Relaxed);
    }

    pub fn place(&self, row: usize) -> Place {
        match self.origin {
            Origin::Block(block, first) => block.place(first + row),
            Origin::Items(first) => Place { record: (first + row) as u64, file: None },
        }
    }
}

/// Cuts `records` into runs. Each ends with the record that fills the size that `size_after` gives
/// for the bytes in the runs before.
pub(crate) fn cut(records: &[&[u8]], size_after: impl Fn(usize) -> Size) -> Vec<Range<usize>> {
    let (mut runs, mut start, mut bytes, mut done) = (Vec::new(), 0, 0, 0);
    let mut size = size_after(0);
    for (end, record) in (1..).zip(records) {
        bytes += record.len();
        if size.is_reached(end - start, bytes) || end == records.len() {
            runs.push(start..end);
            (start, done, bytes) = (end, done + bytes, 0);
            size = size_after(done);
        }
    }
    runs
}

/// Reads batches and converts them, a few ahead when there are several threads.
pub struct Batches<R> {
    /// `None` once it has ended or failed.
    blocks: Option<Box<dyn Blocks>>,
    on_damage: Option<OnDamage>,
    size: Size,
    threads: usize,
    /// A block that held only damage has no result.
    ready: VecDeque<Result<(Block, Option<R>)>>,
    spare: Vec<Block>,
    /// Whether a result needs its records. If not, their memory is used again while in the cache.
    keeps_records: bool,
    /// Whether the last round had several batches, so that this one can start its threads at once.
    was_shared: bool,
    bytes_read: u64,
}

impl<R: Send> Batches<R> {
    pub fn new(blocks: Box<dyn Blocks>, size: Size, threads: Option<NonZeroUsize>) -> Self {
        let default = || parallel::thread_count(None, usize::MAX).min(MAX_DEFAULT_THREADS);
        let threads = threads.map_or_else(default, NonZeroUsize::get);
        let (ready, spare) = Default::default();
        let (keeps_records, was_shared, bytes_read) = Default::default();
        Self {
            on_damage: blocks.on_damage().cloned(),
            blocks: Some(blocks),
            size,
            threads,
            ready,
            spare,
            keeps_records,
            was_shared,
            bytes_read,
        }
    }

    /// Sets whether each result comes with its block. Otherwise it comes with an empty one.
    pub fn keeping_records(self, keeps_records: bool) -> Self {
        Self { keeps_records, ..self }
    }

    /// How much of the files has been read, as they are stored.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// Whether [`Self::next`] has no work to do.
    pub fn is_ready(&self) -> bool {
        self.ready.front().map_or(self.blocks.is_none(), |next| !matches!(next, Ok((_, None))))
    }

    /// The next block, with what `convert` made of it, given the threads that it may use.
    pub fn next(
        &mut self,
        convert: impl Fn(&Batch, usize) -> Result<R> + Sync,
    ) -> Option<Result<(Block, R)>> {
        loop {
            if self.ready.is_empty() {
                self.run_round(&convert);
            }
            let next = self.ready.pop_front()?.and_then(|(mut block, converted)| {
                block.report(self.on_damage.as_ref())?;
                Ok(converted.map(|converted| (block, converted)))
            });
            if next.as_ref().is_err_and(|error| !matches!(error, Error::Io(..))) {
                self.close();
            }
            if let Some(next) = next.transpose() {
                return Some(next);
            }
        }
    }

    /// Takes back a block, so that its memory is used again.
    pub fn recycle(&mut self, block: Block) {
        if self.keeps_records && self.blocks.is_some() {
            self.spare.push(block);
        }
    }

    fn close(&mut self) {
        (self.blocks, self.ready, self.spare) = Default::default();
    }

    fn run_round(&mut self, convert: impl Fn(&Batch, usize) -> Result<R> + Sync) {
        let Self { blocks: Some(blocks), size, threads, spare, .. } = self else { return };
        let (threads, is_hosted) = (*threads, blocks.calls_host());
        let spare = Mutex::new(spare);
        let spare = || spare.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut count, mut bytes, mut ended, mut failed) = (0, 0, false, false);
        let most = if is_hosted { MAX_HOSTED_BATCHES } else { MAX_ROUND_BATCHES };
        let slots = AtomicUsize::new(0);
        let mut round = std::iter::from_fn(|| {
            let is_enough =
                threads == 1 || bytes / threads >= ROUND_BYTES || count / threads >= most;
            let is_full = bytes.max(slots.load(Relaxed) * size_of::<i64>()) >= MAX_ROUND_BYTES;
            // Ending on a multiple of the threads keeps them all busy to the last.
            if ended || failed || is_full || count > 0 && count % threads == 0 && is_enough {
                return None;
            }
            let mut block = spare().pop().unwrap_or_default();
            let read = blocks.fill(&mut block, *size);
            (ended, failed) = (matches!(read, Ok(false)), read.is_err());
            (count, bytes) = (count + 1, bytes + block.bytes());
            read.map(|found| found.then_some(block)).transpose()
        });
        let run = |block: Result<Block>, threads| {
            let mut block = block?;
            let threads = parallel::thread_count(NonZeroUsize::new(threads), block.bytes());
            let whole = |block: &Block| {
                let batch = Batch::of_block(block);
                let converted = (!block.is_empty()).then(|| convert(&batch, threads)).transpose();
                slots.fetch_add(batch.slots.into_inner(), Relaxed);
                converted
            };
            let converted = match whole(&block) {
                Err(Error::Record(error))
                    if self.on_damage.is_some() && !matches!(error.cause, Cause::OtherType(_)) =>
                {
                    block.sift(|block, row| {
                        let one = Batch::new(vec![block.record(row)], Origin::Block(block, row));
                        convert(&one, 1).map(drop)
                    })?;
                    whole(&block)?
                }
                converted => converted?,
            };
            if !self.keeps_records {
                let damage = std::mem::take(&mut block.damage);
                spare().push(std::mem::take(&mut block));
                block.damage = damage;
            }
            Ok((block, converted))
        };
        // Only this thread may call the host, so it reads all of such a round itself. Otherwise it
        // reads enough to tell whether the threads are better spent within one batch.
        let ahead = if is_hosted {
            usize::MAX
        } else if self.was_shared {
            0
        } else {
            2
        };
        let mut first: Vec<_> = round.by_ref().take(ahead).collect();
        let done = if ahead > 0 && first.len() < 2 {
            Ok(first.pop().map(|block| run(block, threads)).into_iter().collect())
        } else {
            let tasks = first.into_iter().chain(round.take(if is_hosted { 0 } else { usize::MAX }));
            // Errors travel as results, so that the batches before them are kept.
            parallel::map(tasks, threads.min(256), |block| Ok::<_, Error>(run(block, 1)))
        };
        self.bytes_read = blocks.bytes_read();
        self.ready = done.unwrap_or_else(|error| vec![Err(error)]).into();
        self.was_shared = self.ready.len() > 1;
        if ended {
            self.blocks = None;
        }
    }
}

/// All the records of one call.
pub enum Source<'a> {
    Files(Box<dyn Blocks>),
    Items(Vec<&'a [u8]>),
}

impl Source<'_> {
    /// Converts every batch, and gives the results to `take` in order, on this thread.
    pub fn for_each<R: Send>(
        self,
        threads: Option<NonZeroUsize>,
        convert: impl Fn(&Batch, usize) -> Result<R> + Sync,
        mut take: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Files(blocks) => {
                let mut batches = Batches::new(blocks, Size::CHUNK, threads);
                while let Some(next) = batches.next(&convert) {
                    take(next?.1)?;
                }
            }
            Self::Items(items) => {
                let bytes = items.iter().map(|item| item.len()).sum();
                let threads = parallel::thread_count(threads, bytes);
                for round in cut(&items, |_| Size::CHUNK).chunks(threads * 4) {
                    let inner = if round.len() == 1 { threads } else { 1 };
                    let run = |rows: &Range<usize>| {
                        let batch =
                            Batch::new(items[rows.clone()].into(), Origin::Items(rows.start));
                        Ok::<_, Error>(convert(&batch, inner))
                    };
                    let done = parallel::map(round.iter(), threads.min(round.len()), run)?;
                    done.into_iter().try_for_each(|converted| take(converted?))?;
                }
            }
        }
        Ok(())
    }
}

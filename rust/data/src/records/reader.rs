//! Reads files from start to end.

use std::num::NonZeroU64;

use super::block::Entry;
use super::compression::PROBE;
use super::content::{Content, Stop};
use super::framing::{MAX_HEADER, cut_short};
use super::{Block, Blocks, Compression, Framing, Input, OnDamage, Size, salvage};
use crate::{Cause, Error, Place, RecordError, Result};

/// The bounds on one read. Memory grows by reads, never by the size that a record claims.
const MIN_READ: usize = 4 << 10;
const MAX_READ: usize = 256 << 10;

/// The records of a file whose numbers leave the remainder `index` when divided by `count`.
#[derive(Clone)]
pub struct Part {
    pub input: Input,
    pub index: u64,
    pub count: NonZeroU64,
}

pub enum Parts {
    Listed(std::vec::IntoIter<Part>),
    /// The host is asked for each once the one before has been read.
    Asked(Box<dyn Iterator<Item = Result<Part>> + Send + Sync>),
}

#[derive(Clone)]
pub struct Options {
    pub framing: Framing,
    /// A record that claims more bytes than this is damage.
    pub max_size: usize,
    /// With it, reading goes on at the next sound record after damage.
    pub on_damage: Option<OnDamage>,
}

pub struct Reader {
    parts: Parts,
    options: Options,
    calls_host: bool,
    /// A part that could not be opened yet.
    next: Option<Part>,
    current: Option<Current>,
    /// Of the files before the current one.
    bytes_read: u64,
    /// Of the last file that was finished.
    compression: Option<Compression>,
    /// What stopped the last block. The next call gives it.
    fault: Option<Error>,
}

struct Current {
    content: Content,
    /// Bytes that were read past the end of the last block.
    carried: Vec<u8>,
    /// The number and offset of the next record. A damaged span takes one number.
    record: u64,
    offset: u64,
    /// The number of the next record that belongs to the part.
    wanted: u64,
    stride: u64,
    /// What is wrong at `offset`, while the next sound record has not been found.
    damage: Option<Cause>,
    /// Where reading went on after the last damage.
    resumed_at: Option<u64>,
    rechecked: u64,
    /// The offset of a record that [`salvage::is_lone_header`] has cleared.
    cleared: Option<u64>,
}

/// Why [`Current::read`] stopped.
enum Outcome {
    BlockEnded,
    FileEnded,
    Damage(Cause),
    /// The next record is sound, but may be a lone header.
    Doubt,
}

impl Reader {
    pub fn new(parts: Parts, options: Options) -> Self {
        let calls_host = match &parts {
            Parts::Listed(parts) => parts.as_slice().iter().any(|part| part.input.calls_host()),
            Parts::Asked(_) => true,
        };
        let (next, current, bytes_read, compression, fault) = Default::default();
        Self { parts, options, calls_host, next, current, bytes_read, compression, fault }
    }

    /// That of the file that is being read, or else of the last one.
    pub(super) fn compression(&self) -> Option<Compression> {
        self.current.as_ref().map_or(self.compression, |file| file.content.compression())
    }

    pub(super) fn framing(&self) -> Framing {
        self.options.framing
    }

    fn read(&mut self, block: &mut Block, size: Size) -> Result<()> {
        let may_wait = size.is_prompt && self.calls_host;
        // The end of the last record in the buffer.
        let mut kept = 0;
        loop {
            if self.current.is_none() && !(may_wait && block.has_news()) {
                self.open_next()?;
            }
            let Some(file) = &mut self.current else { return Ok(()) };
            block.files.push(file.content.file.name.clone());
            loop {
                if file.damage.is_some() {
                    if size.is_prompt && !block.is_empty() {
                        return Ok(());
                    }
                    file.pass_damage(&self.options, block)?;
                }
                match file.read(&self.options, block, size, may_wait, &mut kept)? {
                    Outcome::BlockEnded => return Ok(()),
                    Outcome::FileEnded => break,
                    Outcome::Doubt => file.settle_doubt(&self.options)?,
                    Outcome::Damage(cause) if file.can_pass_damage(&self.options) => {
                        file.damage = Some(cause)
                    }
                    Outcome::Damage(cause) => return Err(file.place().error(cause)),
                }
            }
            self.close_file();
        }
    }

    fn open_next(&mut self) -> Result<()> {
        if self.next.is_none() {
            self.next = match &mut self.parts {
                Parts::Listed(parts) => parts.next(),
                Parts::Asked(parts) => parts.next().transpose()?,
            };
        }
        let Some(Part { input, index, count }) = &self.next else { return Ok(()) };
        let Options { framing, on_damage, .. } = &self.options;
        self.current = Some(Current {
            content: Content::new(input.open()?, *framing, on_damage.is_some()),
            carried: Vec::new(),
            record: 0,
            offset: 0,
            wanted: *index,
            stride: count.get(),
            damage: None,
            resumed_at: None,
            rechecked: 0,
            cleared: None,
        });
        self.next = None;
        Ok(())
    }

    fn close_file(&mut self) {
        (self.bytes_read, self.compression) = (self.bytes_read(), self.compression());
        self.current = None;
    }
}

impl Current {
    /// Adds records to `block`, whose buffer is free from `kept` on.
    fn read(
        &mut self,
        options: &Options,
        block: &mut Block,
        size: Size,
        may_wait: bool,
        kept: &mut usize,
    ) -> Result<Outcome> {
        let (framing, salvages) = (options.framing, options.on_damage.is_some());
        let (mut at, mut filled) = (*kept, *kept + self.carried.len());
        block.room(at, self.carried.len())?.copy_from_slice(&self.carried);
        self.carried.clear();
        let outcome = loop {
            if size.is_reached(block.len(), block.bytes()) {
                break Ok(Outcome::BlockEnded);
            }
            let bytes = &block.buffer[at..filled];
            let frame = match framing.frame(bytes, options.max_size) {
                Ok(frame) => frame,
                Err(cause) => break Ok(Outcome::Damage(self.in_header(cause, bytes))),
            };
            if let Some(frame) = frame.filter(|frame| frame.total <= bytes.len()) {
                let is_wanted = self.record == self.wanted;
                // The parts of a file must all pass over the same damage, to agree on the numbers.
                if (is_wanted || salvages)
                    && let Err(cause) = framing.verify(frame, bytes)
                {
                    break Ok(Outcome::Damage(cause));
                }
                if salvages
                    && salvage::may_be_lone_header(frame, bytes)
                    && self.cleared != Some(self.offset)
                {
                    break Ok(Outcome::Doubt);
                }
                if is_wanted {
                    if at != *kept {
                        block.buffer.copy_within(at..at + frame.total, *kept);
                    }
                    block.push(Entry {
                        start: *kept + frame.header,
                        len: frame.data as u32,
                        file: block.files.len() as u32 - 1,
                        record: self.record,
                        offset: self.offset,
                    });
                    *kept += frame.total;
                }
                at += frame.total;
                self.advance(frame.total as u64);
                continue;
            }
            if may_wait && block.has_news() {
                break Ok(Outcome::BlockEnded);
            }
            if at != *kept {
                block.buffer.copy_within(at..filled, *kept);
                (at, filled) = (*kept, *kept + filled - at);
            }
            let missing = frame.map_or(0, |frame| frame.total - (filled - at));
            let len = self.guess(block, size).max(missing).clamp(MIN_READ, MAX_READ);
            let cause = match self.content.read(block.room(filled, len)?) {
                Ok(0) if at == filled => break Ok(Outcome::FileEnded),
                Ok(0) => cut_short(frame, filled - at),
                Ok(count) => {
                    filled += count;
                    continue;
                }
                Err(Stop::Damage(cause)) => self.in_header(cause, &[]),
                Err(Stop::Failed(error)) => break Err(error),
            };
            let is_cut = framing == Framing::TfRecord && matches!(cause, Cause::Truncated(_));
            let goes_on = is_cut && salvage::holds_record(&block.buffer[at..filled]);
            break Ok(Outcome::Damage(if goes_on { cut_in_the_middle() } else { cause }));
        };
        let rest = &block.buffer[at..filled];
        match outcome {
            Ok(Outcome::Damage(_) | Outcome::Doubt) if salvages => self.content.put_back(rest)?,
            Ok(Outcome::Damage(_)) => {}
            _ => self.carried.extend_from_slice(rest),
        }
        outcome
    }

    #[inline]
    fn advance(&mut self, bytes: u64) {
        if self.record == self.wanted {
            self.wanted = self.wanted.saturating_add(self.stride);
        }
        (self.record, self.offset) = (self.record + 1, self.offset + bytes);
    }

    #[cold]
    fn settle_doubt(&mut self, options: &Options) -> Result<()> {
        if salvage::is_lone_header(&mut self.content, options.max_size)? {
            self.content.skip(MAX_HEADER)?;
            self.damage = Some(cut_in_the_middle());
        } else {
            self.cleared = Some(self.offset);
            // Looking ahead goes past damage to the compression, which must still be reported.
            self.content.restore_damage();
        }
        Ok(())
    }

    /// Damage to the compression may have changed any record before it, which only a record's own
    /// checksum would show.
    fn can_pass_damage(&self, options: &Options) -> bool {
        let is_checked = options.framing == Framing::TfRecord;
        options.on_damage.is_some() && (is_checked || self.content.compression().is_none())
    }

    /// Moves on to the next sound record, and notes in `block` what lay before it.
    #[cold]
    fn pass_damage(&mut self, options: &Options, block: &mut Block) -> Result<()> {
        let Options { framing, max_size, .. } = *options;
        let goes_on =
            salvage::next_record(&mut self.content, framing, max_size, &mut self.rechecked)?;
        let position = self.content.position();
        // The search may have looked past further damage to the compression.
        let later = self.content.passed.take().filter(|(at, _)| *at > position);
        let spans = self.damage.take().map(|cause| (position - self.offset, cause, goes_on));
        for (skipped, cause, goes_on) in spans.into_iter().chain(later.map(|l| (0, l.1, false))) {
            let is_cut = goes_on && matches!(cause, Cause::Truncated(_));
            let cause = if is_cut { cut_in_the_middle() } else { cause };
            block.damage.push(RecordError { place: self.place(), cause, skipped: Some(skipped) });
            self.advance(skipped);
        }
        self.resumed_at = Some(position);
        Ok(())
    }

    /// About how many more bytes will fill the block. What is read past that has to be copied, and
    /// so has what is read past damage.
    fn guess(&self, block: &Block, size: Size) -> usize {
        let each = self.offset.checked_div(self.record).unwrap_or(0) as usize;
        let wanted =
            each.saturating_mul(size.records - block.len()).min(size.bytes - block.bytes());
        let sound = self.resumed_at.map_or(usize::MAX, |at| (self.offset - at) as usize);
        wanted.saturating_mul(self.stride as usize).min(sound)
    }

    #[cold]
    fn in_header(&self, cause: Cause, bytes: &[u8]) -> Cause {
        match cause {
            Cause::Corrupt(reason) if self.record == 0 => {
                Cause::BadStart(reason, bytes[..bytes.len().min(PROBE)].into())
            }
            other => other,
        }
    }

    #[cold]
    fn place(&self) -> Place {
        Place { record: self.record, file: Some((self.content.file.name.clone(), self.offset)) }
    }
}

fn cut_in_the_middle() -> Cause {
    Cause::Corrupt("the record is cut short, and whole records follow it".into())
}

impl Blocks for Reader {
    fn fill(&mut self, block: &mut Block, size: Size) -> Result<bool> {
        block.clear();
        self.fault.take().map_or(Ok(()), Err)?;
        if let Err(error) = self.read(block, size) {
            if !matches!(error, Error::Io(..)) {
                self.close_file();
                (self.parts, self.next) = (Parts::Listed(Default::default()), None);
            }
            let can_wait = matches!(error, Error::Record(_) | Error::Io(..) | Error::Host(_));
            if !can_wait || !block.has_news() {
                return Err(error);
            }
            self.fault = Some(error);
        }
        Ok(block.has_news())
    }

    fn bytes_read(&self) -> u64 {
        self.bytes_read + self.current.as_ref().map_or(0, |file| file.content.file.bytes_read)
    }

    fn calls_host(&self) -> bool {
        self.calls_host
    }

    fn on_damage(&self) -> Option<&OnDamage> {
        self.options.on_damage.as_ref()
    }
}

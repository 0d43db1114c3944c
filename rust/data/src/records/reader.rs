//! Reads files from start to end.

use std::collections::VecDeque;
use std::num::NonZeroU64;

use super::block::Entry;
use super::compression::{Plain, Stop};
use super::framing::cut_short;
use super::{Block, Blocks, Framing, Input, Size};
use crate::{Cause, Error, Place, Result};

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

pub struct Reader {
    parts: VecDeque<Part>,
    framing: Framing,
    max_size: usize,
    calls_host: bool,
    current: Option<Current>,
    /// Bytes of the current file that were read past the end of the last block.
    carried: Vec<u8>,
    /// Of the files before the current one.
    bytes_read: u64,
    fault: Option<Error>,
}

struct Current {
    plain: Plain,
    /// The number and offset of the next record.
    record: u64,
    offset: u64,
    /// The number of the next record that belongs to the part.
    wanted: u64,
    stride: u64,
}

impl Reader {
    /// A record that claims more than `max_size` bytes is refused.
    pub fn new(parts: Vec<Part>, framing: Framing, max_size: usize) -> Self {
        let calls_host = parts.iter().any(|part| part.input.needs_host());
        let (current, carried, fault) = Default::default();
        let parts = parts.into();
        Self { parts, framing, max_size, calls_host, current, carried, bytes_read: 0, fault }
    }

    fn read(&mut self, block: &mut Block, size: Size) -> Result<()> {
        // The end of the last record in the buffer.
        let mut kept = 0;
        loop {
            let file = match &mut self.current {
                Some(file) => file,
                none => {
                    let Some(Part { input, index, count }) = self.parts.pop_front() else {
                        return Ok(());
                    };
                    let plain = Plain::new(input.open()?, self.framing);
                    let stride = count.get();
                    none.insert(Current { plain, record: 0, offset: 0, wanted: index, stride })
                }
            };
            block.files.push(file.plain.file.name.clone());
            let (mut at, mut filled) = (kept, kept + self.carried.len());
            block.room(at, self.carried.len())?.copy_from_slice(&self.carried);
            self.carried.clear();
            loop {
                if size.is_reached(block.len(), block.bytes()) {
                    self.carried.extend_from_slice(&block.buffer[at..filled]);
                    return Ok(());
                }
                let bytes = &block.buffer[at..filled];
                let frame = self.framing.frame(bytes, self.max_size).map_err(|c| file.error(c))?;
                if let Some(frame) = frame.filter(|frame| frame.total <= bytes.len()) {
                    if file.record == file.wanted {
                        self.framing
                            .verify(frame, bytes)
                            .map_err(|cause| file.place().error(cause))?;
                        if at != kept {
                            block.buffer.copy_within(at..at + frame.total, kept);
                        }
                        block.push(Entry {
                            start: kept + frame.header,
                            len: frame.data as u32,
                            file: block.files.len() as u32 - 1,
                            record: file.record,
                            offset: file.offset,
                        });
                        kept += frame.total;
                        file.wanted = file.wanted.saturating_add(file.stride);
                    }
                    at += frame.total;
                    (file.record, file.offset) =
                        (file.record + 1, file.offset + frame.total as u64);
                    continue;
                }
                if at != kept {
                    block.buffer.copy_within(at..filled, kept);
                    (at, filled) = (kept, kept + filled - at);
                }
                let missing = frame.map_or(0, |frame| frame.total - (filled - at));
                let len = file.guess(block, size).max(missing).clamp(MIN_READ, MAX_READ);
                match file.plain.read(block.room(filled, len)?) {
                    Ok(0) if at == filled => break,
                    Ok(0) => return Err(file.error(cut_short(frame, filled - at))),
                    Ok(count) => filled += count,
                    Err(Stop::Damage(cause)) => return Err(file.error(cause)),
                    Err(Stop::Failed(error)) => return Err(error),
                }
            }
            self.close_file();
        }
    }

    fn close_file(&mut self) {
        self.bytes_read = self.bytes_read();
        self.current = None;
    }
}

impl Current {
    /// About how many more bytes will fill the block. What is read past that has to be copied.
    fn guess(&self, block: &Block, size: Size) -> usize {
        let each = self.offset.checked_div(self.record).unwrap_or(0) as usize;
        let wanted =
            each.saturating_mul(size.records - block.len()).min(size.bytes - block.bytes());
        wanted.saturating_mul(self.stride as usize)
    }

    #[cold]
    fn error(&self, mut cause: Cause) -> Error {
        if let (Cause::Corrupt(reason), 0) = (&mut cause, self.record) {
            reason.push_str(" (this is the first record, so the file may be of another format)");
        }
        self.place().error(cause)
    }

    #[cold]
    fn place(&self) -> Place {
        Place { record: self.record, file: Some((self.plain.file.name.clone(), self.offset)) }
    }
}

impl Blocks for Reader {
    fn fill(&mut self, block: &mut Block, size: Size) -> Result<bool> {
        block.clear();
        if let Err(error) = self.read(block, size) {
            self.close_file();
            self.parts.clear();
            if !matches!(error, Error::Record(_) | Error::Io(..)) {
                return Err(error);
            }
            self.fault = Some(error);
        }
        match self.fault.take_if(|_| block.is_empty()) {
            Some(error) => Err(error),
            None => Ok(!block.is_empty()),
        }
    }

    fn bytes_read(&self) -> u64 {
        self.bytes_read + self.current.as_ref().map_or(0, |file| file.plain.file.bytes_read)
    }

    fn calls_host(&self) -> bool {
        self.calls_host
    }
}

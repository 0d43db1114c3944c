//! The uncompressed bytes of a file, with a way to look ahead in them.

use std::ops::Range;

use tfproto_core::interrupt;

use super::compression::{Decoder, PROBE};
use super::input::Opened;
use super::{Compression, Framing};
use crate::{Cause, Error, Result};

/// The least that is asked of a file in one read.
const READ_SIZE: usize = 64 << 10;
/// The most that one read adds when looking ahead.
const PEEK_SIZE: usize = 256 << 10;
/// A cut stream takes in the start of the one after it before that shows as damage. So at least
/// this much of what came before the damage is searched for a stream too.
const LOOK_BACK: usize = 128 << 10;

/// Why no more bytes can be given for now. A further read goes on behind it.
pub(super) enum Stop {
    Damage(Cause),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub(super) struct Content {
    pub file: Opened,
    /// `None` once the compression is known.
    to_probe: Option<Framing>,
    /// Bytes of the file as it is stored.
    buffer: Vec<u8>,
    unread: Range<usize>,
    is_at_end: bool,
    decoder: Option<Decoder>,
    /// Found while making bytes that had to be given first.
    damage: Option<Cause>,
    /// The last bytes that the current stream took in, if reading is to go on after damage.
    recent: Option<Vec<u8>>,
    /// How many bytes may still be searched a second time. It keeps the time linear.
    credit: usize,
    /// Uncompressed bytes that were looked at or put back. They are given first.
    ahead: Vec<u8>,
    unseen: Range<usize>,
    /// How many uncompressed bytes have been made, those ahead included.
    made: u64,
    /// The last damage to the compression that looking ahead went past, and where it was.
    pub passed: Option<(u64, Cause)>,
}

impl Content {
    pub fn new(file: Opened, framing: Framing, salvages: bool) -> Self {
        Self {
            file,
            to_probe: Some(framing),
            buffer: vec![0; PROBE],
            unread: 0..0,
            is_at_end: false,
            decoder: None,
            damage: None,
            recent: salvages.then(Vec::new),
            credit: 0,
            ahead: Vec::new(),
            unseen: 0..0,
            made: 0,
            passed: None,
        }
    }

    /// It is known after the first read.
    pub fn compression(&self) -> Option<Compression> {
        self.decoder.as_ref().map(|decoder| decoder.format)
    }

    /// The offset of the next byte.
    pub fn position(&self) -> u64 {
        self.made - self.unseen.len() as u64
    }

    /// Reads some bytes into a buffer that is not empty. Zero means a clean end.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize, Stop> {
        if self.unseen.is_empty() {
            return self.make(out);
        }
        Ok(give(&self.ahead, &mut self.unseen, out))
    }

    /// Makes a read give the damage that looking ahead went past, once what is ahead has been read.
    pub fn restore_damage(&mut self) {
        self.damage = self.damage.take().or(self.passed.take().map(|(_, cause)| cause));
    }

    /// Takes back the bytes that were read last.
    pub fn put_back(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(start) = self.unseen.start.checked_sub(bytes.len()) {
            self.ahead[start..self.unseen.start].copy_from_slice(bytes);
            self.unseen.start = start;
        } else {
            self.ahead.try_reserve(bytes.len())?;
            self.ahead.splice(..self.unseen.start, bytes.iter().copied());
            self.unseen = 0..self.unseen.len() + bytes.len();
        }
        Ok(())
    }

    /// The next bytes, which are fewer than `len` only at the end. They stay unread.
    pub fn peek(&mut self, len: usize) -> Result<&[u8]> {
        while self.unseen.len() < len {
            if self.unseen.start >= self.unseen.len() {
                self.ahead.copy_within(self.unseen.clone(), 0);
                self.unseen = 0..self.unseen.len();
            }
            let end = self.unseen.end + PEEK_SIZE;
            if let Some(more) = end.checked_sub(self.ahead.len()) {
                self.ahead.try_reserve(more)?;
                self.ahead.resize(end, 0);
            }
            let mut ahead = std::mem::take(&mut self.ahead);
            let made = self.make(&mut ahead[self.unseen.end..end]);
            self.ahead = ahead;
            match made {
                Ok(0) => break,
                Ok(count) => self.unseen.end += count,
                Err(Stop::Damage(cause)) => self.passed = Some((self.made, cause)),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        Ok(&self.ahead[self.unseen.clone()])
    }

    /// Passes over `len` bytes, or all that are left.
    pub fn skip(&mut self, mut len: usize) -> Result<()> {
        while len > 0 {
            let count = self.peek(1)?.len().min(len);
            if count == 0 {
                break;
            }
            self.unseen.start += count;
            len -= count;
        }
        Ok(())
    }

    /// Reads no more than it takes to tell the compression, since a pipe may have no more yet.
    fn probe(&mut self, framing: Framing) -> Result<()> {
        loop {
            let head = &self.buffer[self.unread.clone()];
            if let Some(format) = Compression::detect(framing, head, self.is_at_end) {
                (self.decoder, self.to_probe) = (format.map(Decoder::new), None);
                return Ok(());
            }
            let count = self.file.read(&mut self.buffer[self.unread.end..])?;
            (self.unread.end, self.is_at_end) = (self.unread.end + count, count == 0);
        }
    }

    fn make(&mut self, out: &mut [u8]) -> Result<usize, Stop> {
        if let Some(framing) = self.to_probe {
            self.probe(framing)?;
        }
        let count = if self.decoder.is_some() { self.decode(out)? } else { self.copy(out)? };
        self.made += count as u64;
        Ok(count)
    }

    fn copy(&mut self, out: &mut [u8]) -> Result<usize> {
        if self.unread.is_empty() && !self.is_at_end && out.len() >= READ_SIZE {
            let count = self.file.read(out)?;
            self.is_at_end = count == 0;
            return Ok(count);
        }
        self.refill()?;
        Ok(give(&self.buffer, &mut self.unread, out))
    }

    fn refill(&mut self) -> Result<()> {
        if self.unread.is_empty() && !self.is_at_end {
            self.buffer.resize(READ_SIZE, 0);
            self.unread = 0..self.file.read(&mut self.buffer)?;
            self.is_at_end = self.unread.is_empty();
            self.credit = self.credit.saturating_add(4 * self.unread.len());
        }
        Ok(())
    }

    fn decode(&mut self, out: &mut [u8]) -> Result<usize, Stop> {
        loop {
            if let Some(cause) = self.damage.take() {
                return Err(Stop::Damage(cause));
            }
            if !self.decoder.as_ref().is_some_and(Decoder::has_output) {
                self.refill()?;
            }
            interrupt::poll().map_err(Error::from)?;
            let Some(decoder) = &mut self.decoder else { return Ok(0) };
            let input = &self.buffer[self.unread.clone()];
            let step = decoder.step(input, out)?;
            if input.is_empty() && step.made == 0 && step.damage.is_none() {
                return Ok(0);
            }
            self.unread.start += step.used;
            if let Some(recent) = &mut self.recent
                && decoder.format != Compression::Snappy
            {
                if recent.len() > 2 * LOOK_BACK {
                    recent.drain(..recent.len() - LOOK_BACK);
                }
                recent.extend_from_slice(&input[..step.used]);
                if step.damage.is_some() {
                    self.look_back();
                } else if !decoder.is_inflating() {
                    recent.clear();
                }
            }
            self.damage = step.damage;
            if step.made > 0 {
                return Ok(step.made);
            }
        }
    }

    /// Makes what the damaged stream took in unread again, but for its first byte.
    fn look_back(&mut self) {
        let recent = self.recent.replace(Vec::new()).unwrap_or_default();
        let Some((_, again)) = recent.split_first() else {
            self.unread.start = self.unread.end.min(self.unread.start + 1);
            return;
        };
        let Some(credit) = (self.credit + PROBE).checked_sub(again.len()) else { return };
        self.credit = credit.saturating_sub(PROBE);
        if let Some(start) = self.unread.start.checked_sub(again.len()) {
            self.buffer[start..self.unread.start].copy_from_slice(again);
            self.unread.start = start;
        } else {
            self.buffer = [again, &self.buffer[self.unread.clone()]].concat();
            self.unread = 0..self.buffer.len();
        }
    }
}

/// Moves as many bytes as fit from the front of `range` in `held` to `out`.
fn give(held: &[u8], range: &mut Range<usize>, out: &mut [u8]) -> usize {
    let count = range.len().min(out.len());
    out[..count].copy_from_slice(&held[range.start..][..count]);
    range.start += count;
    count
}

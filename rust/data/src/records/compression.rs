//! Tells gzip, zlib and plain files apart, and reads each as plain bytes.

use flate2::{Compress, Decompress, FlushDecompress, Status};
use tfproto_core::interrupt;

use super::Framing;
use super::input::Opened;
use crate::{Cause, Error, Result};

/// [`Compression::detect`] wants this much of a file, or all of a shorter one.
pub(super) const PROBE: usize = 4096;
/// The least that is asked of a file in one read.
const READ_SIZE: usize = 64 << 10;
const WINDOW_BITS: u8 = 15;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zlib,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zlib => "zlib",
        }
    }

    /// A plain length can start like either format, so a plain reading has to be ruled out.
    pub(super) fn detect(framing: Framing, head: &[u8]) -> Option<Self> {
        let is_checked = framing == Framing::TfRecord;
        let has_checksum = || {
            let len = head.first_chunk::<8>().map(|len| super::framing::checksum(len));
            len.is_some_and(|sum| head[8..].starts_with(&sum))
        };
        match *head {
            _ if is_checked && has_checksum() => None,
            [0x1f, 0x8b] | [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            // RFC 1950: method 8, a window of at most 32 KiB, no dictionary, and a multiple of 31.
            [method, flags, ..]
                if method & 0x8f == 8
                    && flags & 0x20 == 0
                    && u16::from_be_bytes([method, flags]).is_multiple_of(31) =>
            {
                (is_checked || inflates(head)).then_some(Self::Zlib)
            }
            _ => None,
        }
    }

    fn inflater(self) -> Decompress {
        match self {
            Self::Gzip => Decompress::new_gzip(WINDOW_BITS),
            Self::Zlib => Decompress::new(true),
        }
    }

    pub(super) fn deflater(self) -> Compress {
        let level = flate2::Compression::default();
        match self {
            Self::Gzip => Compress::new_gzip(level, WINDOW_BITS),
            Self::Zlib => Compress::new(level, true),
        }
    }
}

/// Whether the head of a file is a whole zlib stream, or fills the probe with the start of one.
fn inflates(head: &[u8]) -> bool {
    let (mut state, mut sink) = (Compression::Zlib.inflater(), vec![0; READ_SIZE]);
    loop {
        let rest = &head[state.total_in() as usize..];
        match state.decompress(rest, &mut sink, FlushDecompress::None) {
            Ok(Status::Ok) => {}
            Ok(Status::StreamEnd) => return true,
            Ok(Status::BufError) => return head.len() >= PROBE,
            Err(_) => return false,
        }
    }
}

/// Why no more bytes can be given.
pub(super) enum Stop {
    Damage(Cause),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The uncompressed bytes of a file.
pub(super) struct Plain {
    pub file: Opened,
    buffer: Vec<u8>,
    unread: std::ops::Range<usize>,
    inflate: Option<Inflate>,
    /// What stopped the first read. The bytes that came before it are given first.
    failure: Option<Error>,
}

struct Inflate {
    format: Compression,
    /// `None` between two joined streams, which is the one place where the file may end.
    state: Option<Decompress>,
    /// Found while making bytes that had to be given first.
    damage: Option<Cause>,
}

impl Plain {
    pub fn new(mut file: Opened, framing: Framing) -> Self {
        let mut buffer = vec![0; PROBE];
        let failure = file.read_fully(&mut buffer).err();
        let unread = 0..file.bytes_read as usize;
        let format = Compression::detect(framing, &buffer[unread.clone()]);
        let inflate = format.map(|format| Inflate { format, state: None, damage: None });
        Self { file, buffer, unread, inflate, failure }
    }

    /// Reads some bytes into a buffer that is not empty. Zero means a clean end.
    pub fn read(&mut self, out: &mut [u8]) -> Result<usize, Stop> {
        loop {
            if let Some(cause) = self.inflate.as_mut().and_then(|inflate| inflate.damage.take()) {
                return Err(Stop::Damage(cause));
            }
            if self.unread.is_empty() {
                self.failure.take().map_or(Ok(()), Err)?;
                if self.inflate.is_none() && out.len() >= READ_SIZE {
                    return Ok(self.file.read(out)?);
                }
                self.buffer.resize(READ_SIZE, 0);
                self.unread = 0..self.file.read(&mut self.buffer)?;
            }
            let input = &self.buffer[self.unread.clone()];
            let Some(inflate) = &mut self.inflate else {
                let count = input.len().min(out.len());
                out[..count].copy_from_slice(&input[..count]);
                self.unread.start += count;
                return Ok(count);
            };
            if input.is_empty() && inflate.state.is_none() {
                return Ok(0);
            }
            interrupt::poll().map_err(Error::from)?;
            let (used, made) = inflate.step(input, out);
            self.unread.start += used;
            if made > 0 {
                return Ok(made);
            }
        }
    }
}

impl Inflate {
    /// Gives the bytes used and made. Empty input stands for the end of the file.
    fn step(&mut self, input: &[u8], out: &mut [u8]) -> (usize, usize) {
        let name = self.format.name();
        let state = self.state.get_or_insert_with(|| self.format.inflater());
        let (read, written) = (state.total_in(), state.total_out());
        let status = state.decompress(input, out, FlushDecompress::None);
        let (used, made) = (state.total_in() - read, state.total_out() - written);
        match status {
            Ok(Status::StreamEnd) => self.state = None,
            Ok(_) if used + made > 0 => {}
            Ok(_) => self.damage = Some(Cause::Truncated(format!("the {name} data is cut short"))),
            Err(error) => {
                let reason = error.message().unwrap_or("it cannot be inflated");
                self.damage = Some(Cause::Corrupt(format!("the {name} data is damaged: {reason}")));
            }
        }
        (used as usize, made as usize)
    }
}

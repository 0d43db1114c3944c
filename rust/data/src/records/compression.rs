//! Tells gzip, zlib, Snappy and plain files apart, and decompresses them step by step.

use flate2::{Compress, Decompress, FlushDecompress, Status};

use super::Framing;
use super::framing::{MAX_HEADER, checked_length};
use super::salvage::mended_length;
use crate::{Cause, Error, Result};

/// [`Compression::detect`] never needs more of a file than this.
pub(super) const PROBE: usize = 4096;
const WINDOW_BITS: u8 = 15;
/// TensorFlow puts each raw Snappy block after its size, in this many big-endian bytes.
const SNAPPY_PREFIX: usize = 4;
/// Snappy's best case is 64 bytes from 3.
const SNAPPY_MAX_RATIO: usize = 22;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Zlib,
    /// It is only read.
    Snappy,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zlib => "zlib",
            Self::Snappy => "snappy",
        }
    }

    /// How a file that starts with `head` is compressed. The outer `None` asks for more bytes, and
    /// never comes if the head `is_whole`.
    ///
    /// A plain length can start like any of the formats, so a plain reading has to be ruled out.
    pub(super) fn detect(framing: Framing, head: &[u8], is_whole: bool) -> Option<Option<Self>> {
        let is_checked = framing == Framing::TfRecord;
        let unsure = |guess| is_whole.then_some(guess);
        match *head {
            _ if is_checked && head.len() < MAX_HEADER && !is_whole => None,
            _ if is_checked && checked_length(head).is_some() => Some(None),
            [0x1f, 0x8b, 8, ..] => Some(Some(Self::Gzip)),
            // The other two have so short a mark that one wrong byte in a length can make it.
            _ if is_checked && head.first_chunk().and_then(mended_length).is_some() => Some(None),
            [0x1f, 0x8b] => unsure(Some(Self::Gzip)),
            [] | [0x1f] => unsure(None),
            [method] if method & 0x8f == 8 => unsure(None),
            // RFC 1950: method 8, a window of at most 32 KiB, no dictionary, and a multiple of 31.
            [method, flags, ..]
                if method & 0x8f == 8
                    && flags & 0x20 == 0
                    && u16::from_be_bytes([method, flags]).is_multiple_of(31) =>
            {
                let is_zlib = if is_checked { Some(true) } else { inflates(head) };
                is_zlib.map_or(unsure(None), |is_zlib| Some(is_zlib.then_some(Self::Zlib)))
            }
            _ => Some((is_checked && starts_like_snappy(head)).then_some(Self::Snappy)),
        }
    }

    fn inflater(self) -> Decompress {
        match self {
            Self::Gzip => Decompress::new_gzip(WINDOW_BITS),
            _ => Decompress::new(true),
        }
    }

    pub(super) fn deflater(self) -> Result<Compress> {
        let level = flate2::Compression::default();
        match self {
            Self::Gzip => Ok(Compress::new_gzip(level, WINDOW_BITS)),
            Self::Zlib => Ok(Compress::new(level, true)),
            Self::Snappy => Err(Error::Value("Snappy can be read, but not written".into())),
        }
    }

    /// Whether a stream may begin at `bytes`, which may be too few to be sure.
    fn may_begin(self, bytes: &[u8]) -> bool {
        match self {
            Self::Gzip => matches!(bytes, [0x1f] | [0x1f, 0x8b] | [0x1f, 0x8b, 8, ..]),
            _ => matches!(bytes, [0x78] | [0x78, 0x01 | 0x5e | 0x9c | 0xda, ..]),
        }
    }
}

/// Whether `head` is a whole zlib stream, or fills the probe with the start of one. `None` if it
/// is a shorter start.
fn inflates(head: &[u8]) -> Option<bool> {
    let (mut state, mut sink) = (Compression::Zlib.inflater(), vec![0; 64 << 10]);
    loop {
        let rest = &head[state.total_in() as usize..];
        match state.decompress(rest, &mut sink, FlushDecompress::None) {
            Ok(Status::Ok) => {}
            Ok(Status::StreamEnd) => return Some(true),
            Ok(Status::BufError) => return (head.len() >= PROBE).then_some(true),
            Err(_) => return Some(false),
        }
    }
}

/// TensorFlow's first block is far below 16 MiB. It holds at least a header, and starts with a
/// literal, whose tag ends in two zero bits.
fn starts_like_snappy(head: &[u8]) -> bool {
    let Some((prefix @ [0, _, _, _], block)) =
        head[..head.len().min(MAX_HEADER)].split_first_chunk()
    else {
        return false;
    };
    let stored = u32::from_be_bytes(*prefix) as usize;
    let tag = block.iter().skip_while(|byte| **byte >= 0x80).nth(1);
    tag.is_some_and(|tag| tag & 3 == 0)
        && snap::raw::decompress_len(block).is_ok_and(|len| {
            (MAX_HEADER..=stored * SNAPPY_MAX_RATIO).contains(&len)
                && stored <= snap::raw::max_compress_len(len)
        })
}

/// What one call of [`Decoder::step`] did.
#[derive(Default)]
pub(super) struct Step {
    pub used: usize,
    pub made: usize,
    pub damage: Option<Cause>,
}

pub(super) struct Decoder {
    pub format: Compression,
    state: State,
}

enum State {
    /// Between two joined streams, which is the one place where the file may end.
    Between,
    Inflating(Box<Decompress>),
    /// After damage, until the next stream.
    Lost,
    /// What has come of the next block, and the last block's bytes from `given` on.
    Blocks {
        stored: Vec<u8>,
        plain: Vec<u8>,
        given: usize,
    },
}

impl Decoder {
    pub fn new(format: Compression) -> Self {
        let blocks = State::Blocks { stored: Vec::new(), plain: Vec::new(), given: 0 };
        Self { format, state: if format == Compression::Snappy { blocks } else { State::Between } }
    }

    pub fn is_inflating(&self) -> bool {
        matches!(self.state, State::Inflating(_))
    }

    /// Whether a step needs no input.
    pub fn has_output(&self) -> bool {
        matches!(&self.state, State::Blocks { plain, given, .. } if *given < plain.len())
    }

    /// Empty input stands for the end of the file, and there a step that does nothing is a clean
    /// end. After damage, it goes on with the next stream or block.
    pub fn step(&mut self, input: &[u8], out: &mut [u8]) -> Result<Step> {
        let (format, mut step) = (self.format, Step::default());
        let cut = || Cause::Truncated(format!("the {} data is cut short", format.name()));
        let damaged =
            |why: &str| Cause::Corrupt(format!("the {} data is damaged: {why}", format.name()));
        match &mut self.state {
            State::Between | State::Lost if input.is_empty() => {}
            State::Lost if !format.may_begin(input) => {
                let next = (1..input.len()).find(|at| format.may_begin(&input[*at..]));
                step.used = next.unwrap_or(input.len());
            }
            State::Between | State::Lost => {
                self.state = State::Inflating(Box::new(format.inflater()));
                return self.step(input, out);
            }
            State::Inflating(state) => {
                let (read, written) = (state.total_in(), state.total_out());
                let status = state.decompress(input, out, FlushDecompress::None);
                step.used = (state.total_in() - read) as usize;
                step.made = (state.total_out() - written) as usize;
                match status {
                    Ok(Status::StreamEnd) => self.state = State::Between,
                    Ok(_) if step.used + step.made > 0 => {}
                    Ok(_) => step.damage = Some(cut()),
                    Err(error) => {
                        step.damage =
                            Some(damaged(error.message().unwrap_or("it cannot be inflated")));
                    }
                }
                if step.damage.is_some() {
                    self.state = State::Lost;
                }
            }
            State::Blocks { plain, given, .. } if *given < plain.len() => {
                step.made = out.len().min(plain.len() - *given);
                out[..step.made].copy_from_slice(&plain[*given..][..step.made]);
                *given += step.made;
            }
            State::Blocks { stored, .. } if input.is_empty() => {
                step.damage = (!std::mem::take(stored).is_empty()).then(cut);
            }
            State::Blocks { stored, plain, given } => {
                step.used = input.len().min(block_size(stored) - stored.len());
                stored.try_reserve(step.used)?;
                stored.extend_from_slice(&input[..step.used]);
                if stored.len() == block_size(stored) {
                    *given = 0;
                    if !decompress_block(&stored[SNAPPY_PREFIX..], plain)? {
                        plain.clear();
                        step.damage = Some(damaged("a block cannot be decompressed"));
                    }
                    stored.clear();
                }
            }
        }
        Ok(step)
    }
}

/// The size of the Snappy block that starts with `stored`, as far as that shows it.
fn block_size(stored: &[u8]) -> usize {
    SNAPPY_PREFIX + stored.first_chunk().map_or(0, |prefix| u32::from_be_bytes(*prefix) as usize)
}

/// Says whether the block was valid.
fn decompress_block(block: &[u8], plain: &mut Vec<u8>) -> Result<bool> {
    let claimed = snap::raw::decompress_len(block).ok();
    let Some(len) = claimed.filter(|len| *len <= block.len() * SNAPPY_MAX_RATIO) else {
        return Ok(false);
    };
    plain.try_reserve(len.saturating_sub(plain.len()))?;
    plain.resize(len, 0);
    Ok(snap::raw::Decoder::new().decompress(block, plain).is_ok())
}

//! Checks a tensor's bytes in a data file, piece by piece.
//!
//! | Dtype | Layout |
//! |---|---|
//! | numbers | the elements |
//! | string | each length as a varint, a checksum, then all the bytes |
//! | variant | for each element: its length as a varint, its bytes, a checksum |
//!
//! One running checksum covers it all, and takes each length as a fixed-width number. The
//! checksums inside a tensor are its value up to there.

use crc_fast::{CrcAlgorithm, Digest};
use tfproto_core::error::Fault;
use tfproto_core::wire;

use super::{Damage, damage};
use crate::records::mask;
use crate::tensors::Dtype;

const STRING: i32 = 7;
const VARIANT: i32 = 21;

/// What the index says of a tensor.
pub struct Stored {
    /// Its value in the enum `DataType`.
    pub dtype: i32,
    pub elements: u64,
    pub size: u64,
    pub checksum: u32,
    pub is_big_endian: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Length,
    Checksum,
    Bytes,
    End,
}

/// Takes a tensor's bytes in pieces of any size, and holds none of them.
pub struct TensorCheck {
    stored: Stored,
    digest: Digest,
    next: Next,
    lengths_left: u64,
    bytes_left: u64,
    /// The start of a length or a checksum.
    partial: Vec<u8>,
}

impl TensorCheck {
    pub fn new(stored: Stored) -> Result<Self, Damage> {
        let Stored { dtype, elements, size, .. } = stored;
        let (next, bytes_left) = match dtype {
            STRING | VARIANT if elements > 0 => (Next::Length, 0),
            STRING if size > 0 => (Next::Checksum, 0),
            STRING | VARIANT => (Next::End, 0),
            _ => {
                // A dtype from a later TensorFlow has no known width, but still has its checksum.
                let width = Dtype::of(dtype).map(|dtype| dtype.size as u64);
                if width.is_some_and(|width| elements.checked_mul(width) != Some(size)) {
                    return damage(format!("{size} bytes do not fit its dtype and shape"));
                }
                (Next::Bytes, size)
            }
        };
        let (digest, partial) = (Digest::new(CrcAlgorithm::Crc32Iscsi), Vec::new());
        let mut check = Self { stored, digest, next, lengths_left: elements, bytes_left, partial };
        check.pass_empty_bytes();
        Ok(check)
    }

    pub fn update(&mut self, mut piece: &[u8]) -> Result<(), Damage> {
        while let Some((&byte, rest)) = piece.split_first() {
            piece = match self.next {
                Next::Length => self.length_byte(byte).map(|()| rest)?,
                Next::Checksum => self.checksum_byte(byte).map(|()| rest)?,
                Next::Bytes => {
                    let (bytes, rest) =
                        piece.split_at(self.bytes_left.min(piece.len() as u64) as _);
                    self.digest.update(bytes);
                    self.bytes_left -= bytes.len() as u64;
                    rest
                }
                Next::End => return damage("it has more bytes than its elements take"),
            };
            self.pass_empty_bytes();
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<(), Damage> {
        if self.next != Next::End {
            return damage("it ends before its last element");
        }
        self.compare(self.stored.checksum)
    }

    fn pass_empty_bytes(&mut self) {
        if self.next == Next::Bytes && self.bytes_left == 0 {
            self.next = if self.stored.dtype == VARIANT { Next::Checksum } else { Next::End };
        }
    }

    fn length_byte(&mut self, byte: u8) -> Result<(), Damage> {
        self.partial.push(byte);
        let length = match wire::varint(&mut &self.partial[..]) {
            Ok(length) => length,
            Err(Fault::Truncated) => return Ok(()),
            Err(_) => return damage("an element's length is not a varint"),
        };
        self.partial.clear();
        let is_variant = self.stored.dtype == VARIANT;
        let width = if is_variant || length > u32::MAX.into() { 8 } else { 4 };
        let fixed = &mut length.to_le_bytes()[..width];
        if self.stored.is_big_endian {
            fixed.reverse();
        }
        self.digest.update(fixed);
        self.bytes_left = self.bytes_left.saturating_add(length);
        self.lengths_left -= 1;
        if is_variant {
            self.next = Next::Bytes;
        } else if self.lengths_left == 0 {
            self.next = Next::Checksum;
        }
        Ok(())
    }

    fn checksum_byte(&mut self, byte: u8) -> Result<(), Damage> {
        self.partial.push(byte);
        let Ok(bytes) = <[u8; 4]>::try_from(&self.partial[..]) else { return Ok(()) };
        self.partial.clear();
        let read = if self.stored.is_big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
        self.compare(read(bytes))?;
        self.digest.update(&bytes);
        self.next = match self.stored.dtype {
            STRING => Next::Bytes,
            _ if self.lengths_left > 0 => Next::Length,
            _ => Next::End,
        };
        Ok(())
    }

    fn compare(&self, checksum: u32) -> Result<(), Damage> {
        if mask(self.digest.finalize() as u32) != checksum {
            return damage("the data does not match its checksum");
        }
        Ok(())
    }
}

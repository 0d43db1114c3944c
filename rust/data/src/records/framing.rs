//! The bytes around each record.
//!
//! A TFRecord is a 64-bit length, its checksum, the data, and the data's checksum, all
//! little-endian. A delimited record is a varint length and the data.

use tfproto_core::error::Fault;
use tfproto_core::{MAX_SIZE, wire};

use crate::{Cause, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    TfRecord,
    Delimited,
}

/// The longest header of either framing.
pub(super) const MAX_HEADER: usize = 12;
/// The checksum after a TFRecord's data.
pub(super) const TRAILER: usize = 4;

/// The sizes of a record's parts.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub header: usize,
    pub data: usize,
    /// With the header and the trailer.
    pub total: usize,
}

/// The masked CRC-32C.
#[inline]
pub(super) fn checksum(bytes: &[u8]) -> [u8; 4] {
    mask(crc_fast::crc32_iscsi(bytes)).to_le_bytes()
}

/// TensorFlow masks a CRC, so that data which holds checksums is still well covered.
#[inline]
pub(crate) fn mask(crc: u32) -> u32 {
    crc.rotate_right(15).wrapping_add(0xa282_ead8)
}

/// The length in the TFRecord header at the start of `bytes`, if it matches its checksum.
#[inline]
pub(super) fn checked_length(bytes: &[u8]) -> Option<u64> {
    let (len, rest) = bytes.split_first_chunk()?;
    (rest.first_chunk() == Some(&checksum(len))).then(|| u64::from_le_bytes(*len))
}

impl Framing {
    /// Reads the header at the start of `bytes`. `None` means that more bytes are needed.
    #[inline]
    pub(super) fn frame(self, bytes: &[u8], max_size: usize) -> Result<Option<Frame>, Cause> {
        let (header, len, trailer) = match self {
            Self::TfRecord => {
                if bytes.len() < MAX_HEADER {
                    return Ok(None);
                }
                let Some(len) = checked_length(bytes) else {
                    return Err(Cause::Corrupt("the length does not match its checksum".into()));
                };
                (MAX_HEADER, len, TRAILER)
            }
            Self::Delimited => {
                let mut rest = bytes;
                match wire::varint(&mut rest) {
                    Ok(len) => (bytes.len() - rest.len(), len, 0),
                    Err(Fault::Truncated) => return Ok(None),
                    Err(_) => return Err(Cause::Corrupt("the length is not a varint".into())),
                }
            }
        };
        if len > max_size.min(MAX_SIZE) as u64 {
            let limit = max_size.min(MAX_SIZE);
            let reason = format!("the record claims {len} bytes, over the limit of {limit}");
            return Err(Cause::Corrupt(reason));
        }
        Ok(Some(Frame { header, data: len as usize, total: header + len as usize + trailer }))
    }

    /// Checks the data of the whole record at the start of `bytes`.
    #[inline]
    pub(super) fn verify(self, frame: Frame, bytes: &[u8]) -> Result<(), Cause> {
        let (data, trailer) = bytes[frame.header..frame.total].split_at(frame.data);
        if self == Self::TfRecord && checksum(data) != trailer {
            return Err(Cause::Corrupt("the data does not match its checksum".into()));
        }
        Ok(())
    }

    /// Appends a record whose `len` bytes of data `write` appends.
    #[inline]
    pub fn put(
        self,
        len: usize,
        out: &mut Vec<u8>,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        if len > MAX_SIZE {
            let reason = format!("a record of {len} bytes is over the limit of {MAX_SIZE}");
            return Err(Error::Value(reason));
        }
        out.try_reserve(len + MAX_HEADER + TRAILER)?;
        if self == Self::Delimited {
            wire::put_varint(len as u64, out);
            write(out);
            return Ok(());
        }
        let header = (len as u64).to_le_bytes();
        out.extend_from_slice(&header);
        out.extend_from_slice(&checksum(&header));
        let start = out.len();
        write(out);
        out.extend_from_slice(&checksum(&out[start..]));
        Ok(())
    }
}

/// The cause for a file that ends after `found` bytes of a record.
pub(super) fn cut_short(frame: Option<Frame>, found: usize) -> Cause {
    Cause::Truncated(match frame {
        Some(frame) => format!("the file ends after {found} of the record's {} bytes", frame.total),
        None => "the file ends inside the record's header".into(),
    })
}

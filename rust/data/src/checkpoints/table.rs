//! Reads a LevelDB table: sorted keys and their values.
//!
//! A footer points to an index block, whose values point to the data blocks. Each block is
//! followed by a byte for its compression, and a checksum of both.

use std::borrow::Cow;

use tfproto_core::wire;

use super::{Damage, damage};
use crate::records::mask;

pub type Entry = (Vec<u8>, Vec<u8>);

const FOOTER: usize = 48;
const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();
const PLAIN: u8 = 0;
const SNAPPY: u8 = 1;
/// Snappy's densest element makes 64 bytes of three.
const MAX_INFLATION: usize = 22;
/// Keys share prefixes, so a small block could spell out huge ones. TensorFlow writes every 16th
/// key in full, and so stays well below this many bytes of keys for each byte of a block.
const MAX_KEY_GROWTH: usize = 64;

/// Every entry of the table, in order. All checksums are checked.
pub fn entries(file: &[u8]) -> Result<Vec<Entry>, Damage> {
    let parts = file.split_last_chunk::<FOOTER>().filter(|(_, footer)| footer.ends_with(&MAGIC));
    let Some((body, footer)) = parts else {
        return damage("it is cut short, or is not a checkpoint's index");
    };
    let mut footer = &footer[..];
    let (meta, index) = (Handle::read(&mut footer)?, Handle::read(&mut footer)?);
    meta.block(body)?;
    let (mut handles, mut found, mut end) = (Vec::new(), Vec::new(), 0);
    append_entries(&index.block(body)?, &mut handles)?;
    for (_, handle) in handles {
        let handle = Handle::read(&mut &handle[..])?;
        // No byte is read twice, which keeps the work in proportion to the file.
        if handle.offset < end {
            return damage("its blocks overlap");
        }
        append_entries(&handle.block(body)?, &mut found)?;
        end = handle.offset.saturating_add(handle.size);
    }
    Ok(found)
}

/// Where a block is.
struct Handle {
    offset: usize,
    size: usize,
}

impl Handle {
    fn read(bytes: &mut &[u8]) -> Result<Self, Damage> {
        Ok(Self { offset: number(bytes)?, size: number(bytes)? })
    }

    fn block<'a>(&self, body: &'a [u8]) -> Result<Cow<'a, [u8]>, Damage> {
        let fault = |what: &str| damage(format!("the block at byte {} {what}", self.offset));
        let rest = body.get(self.offset..).unwrap_or_default();
        let Some((data, &[compression, a, b, c, d, ..])) = rest.split_at_checked(self.size) else {
            return fault("runs past the end");
        };
        if mask(crc_fast::crc32_iscsi(&rest[..=self.size])) != u32::from_le_bytes([a, b, c, d]) {
            return fault("does not match its checksum");
        }
        match compression {
            PLAIN => Ok(Cow::Borrowed(data)),
            SNAPPY => inflate(data).map_or_else(|| fault("is not valid Snappy"), |v| Ok(v.into())),
            _ => fault("has an unknown compression"),
        }
    }
}

fn inflate(data: &[u8]) -> Option<Vec<u8>> {
    snap::raw::decompress_len(data).ok().filter(|len| len / MAX_INFLATION <= data.len())?;
    snap::raw::Decoder::new().decompress_vec(data).ok()
}

fn number(bytes: &mut &[u8]) -> Result<usize, Damage> {
    let value = wire::varint(bytes).ok().and_then(|value| value.try_into().ok());
    value.map_or_else(|| damage("an offset or a length is not a varint"), Ok)
}

/// A block ends with the offsets of the keys that are written in full, and then their count.
fn without_restarts(block: &[u8]) -> Option<&[u8]> {
    let (rest, count) = block.split_last_chunk()?;
    let size = usize::try_from(u32::from_le_bytes(*count)).ok()?.checked_mul(4)?;
    rest.get(..rest.len().checked_sub(size)?)
}

fn append_entries(block: &[u8], found: &mut Vec<Entry>) -> Result<(), Damage> {
    let Some(mut rest) = without_restarts(block) else {
        return damage("a block is too short for its list of keys");
    };
    let (mut key, mut allowance) = (Vec::new(), block.len().saturating_mul(MAX_KEY_GROWTH));
    while !rest.is_empty() {
        let (shared, own, size) = (number(&mut rest)?, number(&mut rest)?, number(&mut rest)?);
        let (Some(suffix), Some(value)) = (rest.split_off(..own), rest.split_off(..size)) else {
            return damage("an entry runs past the end of its block");
        };
        if shared > key.len() {
            return damage("a key shares more than the one before it has");
        }
        key.truncate(shared);
        key.extend_from_slice(suffix);
        if found.last().is_some_and(|(last, _)| *last >= key) {
            return damage("its keys are out of order");
        }
        let Some(left) = allowance.checked_sub(key.len()) else {
            return damage("a block's keys are far larger than the block");
        };
        allowance = left;
        found.push((key.clone(), value.to_vec()));
    }
    Ok(())
}

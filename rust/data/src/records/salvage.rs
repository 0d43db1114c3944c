//! Finds TFRecords by their checksums, after damage or in a file of unknown format.
//!
//! A record's data may itself hold framed records, which were never records of this file. So the
//! extent of a damaged record is worked out wherever its header allows, and what lies inside counts
//! only if it runs on past the record's end, as it does after a writer was cut off and restarted.

use std::sync::LazyLock;

use tfproto_core::MAX_SIZE;

use super::content::Content;
use super::framing::{Frame, MAX_HEADER, TRAILER, checked_length, checksum, mask};
use super::{Compression, Framing, Input};
use crate::Result;

/// The search looks at this many places at once, to rule them all out.
const STRIDE: usize = 64;
/// No byte is checked for more than about this many damaged records that each claim to hold it.
const MAX_OVERLAP: u64 = 8;

/// How a file starts, once it is decompressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Start {
    Empty,
    /// It ends, or its compression is damaged, before a whole header.
    Short,
    Records,
    Other,
}

/// Whether a file starts with a TFRecord's header, or has one in its first `reach` bytes.
pub fn sniff(input: &Input, reach: usize) -> Result<(Option<Compression>, Start)> {
    let mut content = Content::new(input.open()?, Framing::TfRecord, false);
    let is_empty = content.peek(1)?.is_empty() && content.passed.is_none();
    let start = match content.peek(MAX_HEADER)?.first_chunk() {
        None if is_empty => Start::Empty,
        None => Start::Short,
        Some(header) if mended_length(header).is_some() => Start::Records,
        Some(_) => {
            let head = content.peek(reach)?;
            find_header(&head[..head.len().min(reach)]).map_or(Start::Other, |_| Start::Records)
        }
    };
    Ok((content.compression(), start))
}

/// Moves on to the next sound record, and says whether there is one.
///
/// `rechecked` adds up the sizes of the file's damaged records.
pub(super) fn next_record(
    content: &mut Content,
    framing: Framing,
    max_size: usize,
    rechecked: &mut u64,
) -> Result<bool> {
    while framing == Framing::TfRecord
        && let Some(header) = content.peek(MAX_HEADER)?.first_chunk()
    {
        let Some(total) = mended_length(header).and_then(total_size) else {
            content.skip(1)?;
            skip_to_header(content)?;
            continue;
        };
        if total - MAX_HEADER - TRAILER > max_size {
            content.skip(total)?;
            continue;
        }
        if is_sound(content.peek(total)?) {
            return Ok(true);
        }
        let position = content.position();
        let bytes = content.peek(total + MAX_HEADER)?;
        let bytes = &bytes[..bytes.len().min(total + MAX_HEADER)];
        let size = total.min(bytes.len());
        *rechecked += size as u64;
        let may_search = *rechecked <= MAX_OVERLAP * (position + size as u64);
        let restart = may_search.then(|| restart_inside(bytes, total)).flatten();
        content.skip(restart.unwrap_or(size))?;
    }
    content.skip(usize::MAX).map(|()| false)
}

/// Whether the sound record at the start of `bytes` needs [`is_lone_header`].
///
/// A header is itself 8 bytes and their checksum. So the header of an 8-byte record that was cut
/// off makes a sound record with whatever header follows it.
#[inline]
pub(super) fn may_be_lone_header(frame: Frame, bytes: &[u8]) -> bool {
    frame.total == 2 * MAX_HEADER
        && frame.header == MAX_HEADER
        && checked_length(&bytes[frame.total..]).is_none()
}

/// Whether the 8-byte record that comes next is only a header, with another record behind it.
pub(super) fn is_lone_header(content: &mut Content, max_size: usize) -> Result<bool> {
    let bytes = content.peek(3 * MAX_HEADER)?;
    let inner =
        bytes.get(MAX_HEADER..).and_then(checked_length).filter(|len| *len <= max_size as u64);
    let is_followed = bytes.get(2 * MAX_HEADER..).and_then(checked_length).is_some();
    let Some(total) = inner.and_then(total_size).filter(|_| !is_followed) else { return Ok(false) };
    Ok(is_sound(&content.peek(MAX_HEADER + total)?[MAX_HEADER..]))
}

/// Whether a sound record lies inside the unfinished one that `bytes` holds.
pub(super) fn holds_record(bytes: &[u8]) -> bool {
    let next = |from: &usize| find_header(bytes.get(from + 1..)?).map(|at| from + 1 + at);
    let starts = std::iter::successors(Some(0), next).skip(1);
    starts.take(MAX_OVERLAP as usize).any(|start| is_sound(&bytes[start..]))
}

fn total_size(len: u64) -> Option<usize> {
    (len <= MAX_SIZE as u64).then(|| len as usize + MAX_HEADER + TRAILER)
}

/// Whether `bytes` starts with a whole record that matches both its checksums.
fn is_sound(bytes: &[u8]) -> bool {
    let framing = Framing::TfRecord;
    let frame = framing.frame(bytes, MAX_SIZE).ok().flatten();
    frame.is_some_and(|frame| frame.total <= bytes.len() && framing.verify(frame, bytes).is_ok())
}

/// The length in a header of which at most one byte is wrong.
pub(super) fn mended_length(header: &[u8; MAX_HEADER]) -> Option<u64> {
    let (len, sum) = header.split_first_chunk::<8>()?;
    let is_near = checksum(len).iter().zip(sum).filter(|(a, b)| a != b).count() <= 1;
    let len = u64::from_le_bytes(*len);
    if is_near {
        return Some(len);
    }
    let (sums, sum) = (&*LENGTH_SUMS, u32::from_le_bytes(sum.try_into().ok()?));
    let others = (0..8).flat_map(|at| {
        let rest = len & !(0xff << (8 * at));
        // A valid length has zeros in its upper half.
        let bytes = if rest >> 32 != 0 {
            0
        } else if at < 4 {
            256
        } else {
            1
        };
        (0..bytes).map(move |byte| rest | byte << (8 * at))
    });
    others.into_iter().find(|other| sums.of(*other as u32) == sum)
}

/// Where records begin inside a damaged one that claims `total` bytes, if they are not its data.
/// `bytes` holds it and the next header, as far as the file goes.
fn restart_inside(bytes: &[u8], total: usize) -> Option<usize> {
    let (end, is_cut) = (total.min(bytes.len()), bytes.len() < total);
    let is_whole = bytes.len() == total || !is_cut && checked_length(&bytes[total..]).is_some();
    let mut last = 0;
    loop {
        let start = Some(last + 1 + find_header(&bytes[last + 1..])?).filter(|at| *at < end)?;
        let mut at = start;
        while at < end
            && let Some(size) = checked_length(&bytes[at..]).and_then(total_size)
        {
            (last, at) = (at, at + size);
        }
        let runs_on = match at.cmp(&end) {
            std::cmp::Ordering::Less => is_cut && end - at < MAX_HEADER,
            std::cmp::Ordering::Equal => is_sound(&bytes[last..]),
            std::cmp::Ordering::Greater => !is_whole,
        };
        if runs_on {
            return Some(start);
        }
        last = last.max(start);
    }
}

fn skip_to_header(content: &mut Content) -> Result<()> {
    loop {
        let bytes = content.peek(MAX_HEADER)?;
        let Some(last) = bytes.len().checked_sub(MAX_HEADER) else { return Ok(()) };
        match find_header(bytes) {
            Some(start) => return content.skip(start),
            None => content.skip(last + 1)?,
        }
    }
}

/// The first place where a length of under 4 GiB is followed by its checksum.
fn find_header(bytes: &[u8]) -> Option<usize> {
    let sums = &*LENGTH_SUMS;
    let is_header = |header: &[u8]| {
        let word = |at| u32::from_le_bytes(*header[at..].first_chunk().unwrap_or(&[0; 4]));
        word(4) == 0 && sums.of(word(0)) == word(8)
    };
    (0..bytes.len()).step_by(STRIDE).find_map(|start| {
        let rest = &bytes[start..];
        // Four zeros in a row hold an aligned pair of them, and twelve are no header.
        if let Some(near) = rest.first_chunk::<{ STRIDE + 16 }>() {
            let pairs = near.as_chunks().0.iter().map(|pair| u16::from_ne_bytes(*pair));
            let (least, any) =
                pairs.fold((1, 0), |(least, any), pair| (pair.min(least), any | pair));
            if least != 0 || any == 0 {
                return None;
            }
        }
        rest.windows(MAX_HEADER).take(STRIDE).position(is_header).map(|at| start + at)
    })
}

/// The checksums of lengths, several times as fast as the general function. A CRC is linear, so
/// each byte's effect on it can be looked up.
struct LengthSums {
    of_zero: u32,
    effects: [[u32; 256]; 4],
}

static LENGTH_SUMS: LazyLock<LengthSums> = LazyLock::new(|| {
    let crc = |len: u64| crc_fast::crc32_iscsi(&len.to_le_bytes());
    let effects = |at| std::array::from_fn(|byte| crc((byte as u64) << (8 * at)) ^ crc(0));
    LengthSums { of_zero: crc(0), effects: std::array::from_fn(effects) }
});

impl LengthSums {
    #[inline]
    fn of(&self, len: u32) -> u32 {
        let effects = self.effects.iter().zip(len.to_le_bytes());
        mask(effects.fold(self.of_zero, |crc, (effect, byte)| crc ^ effect[usize::from(byte)]))
    }
}

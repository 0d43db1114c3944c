//! Tests on runs of bytes, sixteen at a time.

use wide::u8x16;

use crate::wire;

/// One bit for each byte, set where the byte is 128 or more.
#[inline(always)]
fn high_bits(bytes: &[u8; 16]) -> u32 {
    u8x16::from_array(*bytes).to_bitmask()
}

/// One bit for each byte, set where the byte is 0 or 1.
#[inline(always)]
fn bits_below_two(bytes: &[u8; 16]) -> u32 {
    (u8x16::from_array(*bytes) & u8x16::splat(!1)).simd_eq(u8x16::splat(0)).to_bitmask()
}

/// Whether the `len` bytes at `start` are ASCII. It looks past them, but not past `bytes`.
#[inline(always)]
pub(super) fn is_ascii(bytes: &[u8], mut start: usize, len: usize) -> bool {
    let end = start + len;
    while let Some(window) = bytes.get(start..start + 32) {
        let (halves, _) = window.as_chunks();
        let high = u64::from(high_bits(&halves[0]) | high_bits(&halves[1]) << 16);
        let ascii = (high | 1 << 32).trailing_zeros() as usize;
        if start + ascii >= end {
            return true;
        }
        if ascii < 32 {
            return false;
        }
        start = (start + 32) as u32 as usize;
    }
    is_ascii_tail(bytes, start, end)
}

/// For the last bytes of the input, which have no window of their own.
#[inline(never)]
fn is_ascii_tail(bytes: &[u8], start: usize, end: usize) -> bool {
    bytes.get(start..end).is_some_and(<[u8]>::is_ascii)
}

#[inline]
pub(super) fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}

/// Whether `bytes` is a whole number of valid varints.
#[inline]
pub(crate) fn is_varints(mut bytes: &[u8]) -> bool {
    while let Some(window) = bytes.first_chunk::<32>() {
        let (halves, _) = window.as_chunks();
        let both = |bits: fn(&[u8; 16]) -> u32| bits(&halves[0]) | bits(&halves[1]) << 16;
        // Only a varint's tenth byte can overflow, which comes after nine high bits.
        let high = both(high_bits);
        let threes = high & high >> 1 & high >> 2;
        let tenths = (threes & threes >> 3 & threes >> 6) << 9;
        if tenths & !both(bits_below_two) != 0 {
            return false;
        }
        bytes = &bytes[32 - high.leading_ones() as usize..];
    }
    while !bytes.is_empty() {
        if wire::varint(&mut bytes).is_err() {
            return false;
        }
    }
    true
}

/// How many bytes at `start` finish a valid varint whose first byte came just before.
#[inline(always)]
pub(super) fn varint_tail(bytes: &[u8], start: usize) -> Option<usize> {
    let (word, &[last]) = bytes.get(start..start + 9)?.split_first_chunk()? else { return None };
    let ends = !u64::from_le_bytes(*word) & 0x8080_8080_8080_8080;
    (ends != 0 || last < 2).then(|| ends.trailing_zeros() as usize / 8 + 1)
}

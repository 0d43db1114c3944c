//! Tests on runs of bytes, sixteen at a time.

use wide::u8x16;

use crate::wire;

/// One bit for each byte, set where the byte is 128 or more.
#[inline(always)]
fn high_bits(bytes: &[u8; 16]) -> u32 {
    u8x16::from_array(*bytes).to_bitmask()
}

/// Whether the `len` bytes at `start` are ASCII. It looks past them, but not past `bytes`.
#[inline(always)]
pub(super) fn is_ascii(bytes: &[u8], mut start: usize, mut len: usize) -> bool {
    while let Some(window) = bytes.get(start..start + 32) {
        let (halves, _) = window.as_chunks();
        let ascii = (high_bits(&halves[0]) | high_bits(&halves[1]) << 16).trailing_zeros() as usize;
        if ascii >= len || ascii < 32 {
            return ascii >= len;
        }
        (start, len) = (start + 32, len - 32);
    }
    bytes.get(start..start + len).is_some_and(<[u8]>::is_ascii)
}

#[inline]
pub(super) fn is_utf8(bytes: &[u8]) -> bool {
    bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok()
}

/// Whether `bytes` is a whole number of valid varints.
#[inline]
pub(crate) fn is_varints(mut bytes: &[u8]) -> bool {
    while !bytes.is_empty() {
        if let Some(window) = bytes.first_chunk() {
            // Only a varint of ten bytes can overflow, and it starts with a run of nine high bits.
            let high = high_bits(window);
            let threes = high & high >> 1 & high >> 2;
            if threes & threes >> 3 & threes >> 6 == 0 {
                bytes = &bytes[16 - (high as u16).leading_ones() as usize..];
                continue;
            }
        }
        if wire::varint(&mut bytes).is_err() {
            return false;
        }
    }
    true
}

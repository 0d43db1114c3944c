//! Packed runs of varints. Their lengths vary at random, so these readers avoid branching on them.

use wide::{u8x16, u32x4};

use super::{varint, varint_len};
use crate::check::scan;

const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// One bit for each of 64 bytes, set where a varint goes on.
#[inline(always)]
fn high_bits(bytes: &[u8]) -> u64 {
    let parts = bytes[..64].as_chunks().0.iter().rev();
    parts.fold(0, |bits, part| bits << 16 | u64::from(u8x16::from_array(*part).to_bitmask()))
}

/// How many varints `run` holds, if it is a whole number of valid ones.
#[inline]
pub fn count(run: &[u8]) -> Option<usize> {
    let (windows, tail) = run.as_chunks::<64>();
    let (mut count, mut fours) = (tail.iter().filter(|byte| **byte < 0x80).count(), 0);
    for high in windows.iter().map(|window| high_bits(window)) {
        count += high.count_zeros() as usize;
        let pairs = high & high >> 1;
        fours |= pairs & pairs >> 2;
    }
    // Only a varint with nine high bits can overflow. With no four in a row in any window, it would
    // have to reach into the tail.
    let unsure = if fours == 0 { &run[(run.len() - tail.len()).saturating_sub(3)..] } else { run };
    scan::is_varints(unsure).then_some(count)
}

/// The value of the first `len` of `bytes`, if they are exactly one varint.
#[inline(always)]
pub fn single(bytes: &[u8], len: usize) -> Option<u64> {
    if let Some((value, found)) = first_short(bytes) {
        return (found == len).then_some(value);
    }
    let mut run = bytes.get(..len)?;
    varint(&mut run).ok().filter(|_| run.is_empty())
}

/// Gives the values of a run that [`count`] accepts: up to four at a time, and how many those are.
#[inline(always)]
pub fn for_each(mut run: &[u8], mut take: impl FnMut([u64; 4], usize)) {
    // Varints end in the first 64 bytes. The other 8 let a word be loaded from any of those.
    while let Some(window) = run.first_chunk::<72>() {
        let high = high_bits(window);
        let pairs = high & high >> 1;
        let fours = pairs & pairs >> 2;
        let (mut starts, mut left) = (!high << 1 | 1, high.count_zeros() as usize);
        let mut next_word = || {
            let start = (starts | 1 << 63).trailing_zeros() as usize;
            starts &= starts.wrapping_sub(1);
            window[start..].first_chunk().map_or(0, |word| u64::from_le_bytes(*word))
        };
        if fours == 0 {
            while left > 0 {
                let words = u32x4::from([(); 4].map(|()| next_word() as u32));
                take(squeeze_four(words).to_array().map(u64::from), left.min(4));
                left = left.saturating_sub(4);
            }
        } else if fours & fours >> 4 == 0 {
            for word in std::iter::repeat_with(next_word).take(left) {
                let last = !word & HIGH_BITS;
                take([squeeze(word & (last ^ last.wrapping_sub(1))), 0, 0, 0], 1);
            }
        } else {
            // Some varint is longer than a word, as every negative number is.
            let stop = run.len() - 64;
            while run.len() > stop {
                let Some(value) = next(&mut run) else { return };
                take([value, 0, 0, 0], 1);
            }
            continue;
        }
        run = &run[64 - high.leading_ones() as usize..];
    }
    while !run.is_empty() {
        if let Some((value, len)) = first_short(run) {
            take([value, 0, 0, 0], 1);
            run = &run[len..];
        } else {
            let Ok(value) = varint(&mut run) else { return };
            take([value, 0, 0, 0], 1);
        }
    }
}

/// The value and length of the first varint, if `bytes` has a whole word and it ends in that.
#[inline(always)]
pub fn first_short(bytes: &[u8]) -> Option<(u64, usize)> {
    let word = u64::from_le_bytes(*bytes.first_chunk()?);
    let last = Some(!word & HIGH_BITS).filter(|last| *last != 0)?;
    Some((squeeze(word & (last ^ (last - 1))), last.trailing_zeros() as usize / 8 + 1))
}

/// Takes the first varint off a run that [`count`] accepts.
#[inline(always)]
pub fn next(run: &mut &[u8]) -> Option<u64> {
    let Some(window) = run.first_chunk() else { return varint(run).ok() };
    let words = u128::from_le_bytes(*window);
    let last = !words & u128::from_le_bytes([0x80; 16]);
    let words = words & (last ^ last.wrapping_sub(1));
    *run = run.get(last.trailing_zeros() as usize / 8 + 1..)?;
    let high = (words >> 64) as u64;
    Some(squeeze(words as u64) | (high & 0x7f | high >> 8 << 7) << 56)
}

/// The bytes of a varint that fits a word, and how many of them it takes.
#[inline(always)]
pub fn encode_short(value: u64) -> Option<([u8; 8], usize)> {
    let len = Some(varint_len(value)).filter(|len| *len <= 8)?;
    let fours = (value & 0x0fff_ffff) | (value >> 28) << 32;
    let pairs = (fours & 0x0000_3fff_0000_3fff) | (fours & 0x0fff_c000_0fff_c000) << 2;
    let word = (pairs & 0x007f_007f_007f_007f) | (pairs & 0x3f80_3f80_3f80_3f80) << 1;
    Some(((word | HIGH_BITS >> 8 >> (64 - 8 * len)).to_le_bytes(), len))
}

/// The values of the varints that start four words, and end within them.
#[inline(always)]
fn squeeze_four(words: u32x4) -> u32x4 {
    let mask = u32x4::splat;
    let last = !words & mask(0x8080_8080);
    let words = words & (last ^ (last - mask(1)));
    let pairs: u32x4 = (words & mask(0x007f_007f)) | (words & mask(0x7f00_7f00)) >> 1;
    (pairs & mask(0x3fff)) | (pairs & mask(0x3fff_0000)) >> 2
}

/// Joins the low seven bits of each byte.
#[inline(always)]
fn squeeze(word: u64) -> u64 {
    let pairs = (word & 0x007f_007f_007f_007f) | (word & 0x7f00_7f00_7f00_7f00) >> 1;
    let fours = (pairs & 0x0000_3fff_0000_3fff) | (pairs & 0x3fff_0000_3fff_0000) >> 2;
    (fours & 0x0fff_ffff) | (fours >> 32) << 28
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::put_varint;

    fn one_by_one(mut run: &[u8]) -> Option<Vec<u64>> {
        std::iter::from_fn(|| (!run.is_empty()).then(|| varint(&mut run).ok())).collect()
    }

    #[test]
    fn runs_read_as_they_do_one_by_one() {
        let mut state = 1_u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            state.rotate_right(33)
        };
        for _ in 0..20_000 {
            let (mut run, fewest_zeros) = (Vec::new(), random() % 64);
            for _ in 0..(random() % 100) >> (random() % 8) {
                let (value, start) = (random() >> (random() % 64).max(fewest_zeros), run.len());
                put_varint(value, &mut run);
                let short = encode_short(value).map(|(bytes, len)| bytes[..len].to_vec());
                assert_eq!(short.as_deref(), (value < 1 << 56).then(|| &run[start..]));
            }
            if random() % 2 == 0 && !run.is_empty() {
                let at = random() as usize % run.len();
                let len = random() as usize % 12;
                run.iter_mut().skip(at).take(len).for_each(|byte| *byte |= 0x80);
            }
            let expected = one_by_one(&run);
            assert_eq!(count(&run), expected.as_ref().map(Vec::len));
            let only = expected.as_ref().filter(|values| values.len() == 1).map(|values| values[0]);
            assert_eq!(single(&run, run.len()), only);
            assert_eq!(single(&[&run[..], &[0xff; 8]].concat(), run.len()), only);
            if let Some(expected) = expected {
                let mut found = Vec::<u64>::new();
                for_each(&run, |values, len| found.extend(&values[..len]));
                assert_eq!(found, expected);
                let mut rest = &run[..];
                assert_eq!(std::iter::from_fn(|| next(&mut rest)).collect::<Vec<_>>(), expected);
            }
        }
    }
}

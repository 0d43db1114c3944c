//! Packed runs of varints. Their lengths vary at random, so these readers avoid branching on them.

use wide::u8x16;

use super::varint;
use crate::check::scan;

const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// How many varints `run` holds, if it is a whole number of valid ones.
#[inline]
pub fn count(run: &[u8]) -> Option<usize> {
    // Byte-sized sums let the compiler add sixteen at a time.
    let ends = |part: &[u8]| part.iter().map(|byte| u8::from(*byte < 0x80)).sum::<u8>();
    scan::is_varints(run).then(|| run.chunks(224).map(|part| usize::from(ends(part))).sum())
}

/// The value of the first `len` of `bytes`, if they are exactly one varint.
#[inline(always)]
pub fn single(bytes: &[u8], len: usize) -> Option<u64> {
    if let (Some(word), 1..=8) = (bytes.first_chunk(), len) {
        let (word, keep) = (u64::from_le_bytes(*word), u64::MAX >> (64 - 8 * len));
        return (word & keep & HIGH_BITS == keep >> 8 & HIGH_BITS).then(|| squeeze(word & keep));
    }
    let mut run = bytes.get(..len)?;
    varint(&mut run).ok().filter(|_| run.is_empty())
}

/// Gives each value of a run that [`count`] accepts.
#[inline(always)]
pub fn for_each(mut run: &[u8], mut take: impl FnMut(u64)) {
    // Varints end in the first 64 bytes. The other 8 let a word be loaded from any of those.
    while let Some(window) = run.first_chunk::<72>() {
        let parts = window.as_chunks().0.iter().rev();
        let high = parts.fold(0, |bits: u64, part| {
            bits << 16 | u64::from(u8x16::from_array(*part).to_bitmask())
        });
        let pairs = high & high >> 1;
        let fours = pairs & pairs >> 2;
        let (mut ends, mut start) = (!high, 0);
        if fours & fours >> 4 != 0 {
            // Some varint is longer than a word, as every negative number is.
            let stop = run.len() - 64;
            while run.len() > stop {
                let Ok(value) = varint(&mut run) else { return };
                take(value);
            }
            continue;
        }
        while ends != 0 {
            let word = window[start % 64..].first_chunk().map_or(0, |w| u64::from_le_bytes(*w));
            let last = !word & HIGH_BITS;
            take(squeeze(word & (last ^ last.wrapping_sub(1))));
            start = ends.trailing_zeros() as usize + 1;
            ends &= ends - 1;
        }
        run = &run[start..];
    }
    while !run.is_empty()
        && let Ok(value) = varint(&mut run)
    {
        take(value);
    }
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
                put_varint(random() >> (random() % 64).max(fewest_zeros), &mut run);
            }
            if random() % 2 == 0 && !run.is_empty() {
                let at = random() as usize % run.len();
                run[at] ^= 0x80;
            }
            let expected = one_by_one(&run);
            assert_eq!(count(&run), expected.as_ref().map(Vec::len));
            let only = expected.as_ref().filter(|values| values.len() == 1).map(|values| values[0]);
            assert_eq!(single(&run, run.len()), only);
            assert_eq!(single(&[&run[..], &[0xff; 8]].concat(), run.len()), only);
            if let Some(expected) = expected {
                let mut found = Vec::new();
                for_each(&run, |value| found.push(value));
                assert_eq!(found, expected);
            }
        }
    }
}

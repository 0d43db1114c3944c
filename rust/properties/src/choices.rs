//! Bytes as a source of decisions, so that a fuzzer can steer a generator.

/// The bit of an input's first byte that asks for generated input.
pub const GENERATED: u8 = 0x80;

/// Once the bytes run out every decision is zero, which must end whatever is being made.
pub struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        usize::from(self.byte()) % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<'t, T>(&mut self, options: &'t [T]) -> Option<&'t T> {
        options.get(self.below(options.len().max(1)))
    }

    /// Mostly small numbers, and those at the edges of a type.
    pub fn number(&mut self) -> u64 {
        match self.below(8) {
            0..4 => self.below(4) as u64,
            4 => (self.below(3) as u64).wrapping_neg(),
            5 => (1u64 << self.below(64)).wrapping_sub(self.below(2) as u64),
            6 => u32::from_le_bytes(std::array::from_fn(|_| self.byte())).into(),
            _ => u64::from_le_bytes(std::array::from_fn(|_| self.byte())),
        }
    }
}

/// An input's first byte without [`GENERATED`], whether it had that bit, and the rest.
pub fn split(input: &[u8]) -> (usize, bool, &[u8]) {
    let (first, rest) = input.split_first().unwrap_or((&0, input));
    (usize::from(first & !GENERATED), first & GENERATED != 0, rest)
}

/// Bytes that depend only on `seed`, from SplitMix64.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let word = |at: u64| {
        let mut z = (seed << 32 | at).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ z >> 31).to_le_bytes()
    };
    (0..).flat_map(word).take(len).collect()
}

//! A repeated number that is read where it stands in its packed run.

use crate::Once;

use super::Unpacker;
use crate::interrupt::{self, STRIDE, Ticker};
use crate::wire::{BufMut, WireType, varints};
use crate::{Chunk, Kind, Result};

/// One varint in this many has its position noted, so that a search passes fewer than these.
const SPACING: usize = 16;

pub struct NumberView<'a> {
    run: Chunk<'a>,
    kind: Kind,
    len: usize,
    /// Made by the first search that needs them.
    marks: Once<Vec<u32>>,
}

impl<'a> NumberView<'a> {
    /// `run` must be a whole number of values of `kind`.
    #[inline(always)]
    pub fn new(kind: Kind, run: Chunk<'a>) -> Self {
        Self { len: Unpacker::new(kind, &run).remaining(), run, kind, marks: Once::new() }
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub fn run(&self) -> &Chunk<'a> {
        &self.run
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number at `index`. Only the first search far into a run of varints can fail.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Result<Option<u64>> {
        let (start, skipped) = match self.kind.wire_type() {
            _ if index >= self.len => return Ok(None),
            WireType::Varint if index < SPACING => (0, index),
            WireType::Varint => (self.marks()?[index / SPACING] as usize, index % SPACING),
            _ => (index * self.kind.width(), 0),
        };
        Ok(Unpacker::new(self.kind, &self.run[start..]).nth(skipped))
    }

    #[inline(never)]
    fn marks(&self) -> Result<&[u32]> {
        if let Some(marks) = self.marks.get() {
            return Ok(marks);
        }
        let (mut marks, mut ticker, mut rest) = (Vec::new(), Ticker::default(), &*self.run);
        marks.try_reserve_exact(self.len.div_ceil(SPACING))?;
        for _ in 0..self.len.div_ceil(SPACING) {
            marks.push((self.run.len() - rest.len()) as u32);
            (0..SPACING).for_each(|_| _ = varints::next(&mut rest));
            ticker.tick(SPACING)?;
        }
        Ok(self.marks.get_or_init(|| marks))
    }

    /// Writes each number as [`Kind::width`] bytes, least significant first.
    pub fn write_array(&self, out: &mut impl BufMut) -> Result<()> {
        let (kind, mut rest) = (self.kind, &*self.run);
        if kind.wire_type() != WireType::Varint {
            out.put_slice(rest);
            return Ok(());
        }
        loop {
            let last = rest.iter().skip(STRIDE).position(|byte| *byte < 0x80);
            let block;
            (block, rest) = rest.split_at(last.map_or(rest.len(), |last| STRIDE + last + 1));
            match kind {
                Kind::Int64 | Kind::UInt64 => widen(block, out, u64::to_le_bytes),
                Kind::SInt64 => widen(block, out, |raw| Kind::SInt64.decode(raw).to_le_bytes()),
                Kind::Bool => widen(block, out, |raw| [Kind::Bool.decode(raw) as u8]),
                _ => widen(block, out, |raw| (kind.decode(raw) as u32).to_le_bytes()),
            }
            if rest.is_empty() {
                return Ok(());
            }
            interrupt::poll()?;
        }
    }
}

#[inline(always)]
fn widen<const N: usize>(run: &[u8], out: &mut impl BufMut, bytes: impl Fn(u64) -> [u8; N]) {
    varints::for_each(run, |four, count| match count {
        4 => out.put_slice(four.map(&bytes).as_flattened()),
        _ => four[..count].iter().for_each(|raw| out.put_slice(&bytes(*raw))),
    });
}

//! Repeated numbers. They stay in their packed encoding, so a large run is never copied to be read.

use std::ops::Range;

use super::Shared;
use crate::wire::{Buf, WireType, varints};
use crate::{Chunk, Kind};

#[derive(Clone)]
pub struct Packed<'a>(Repr<'a>);

#[derive(Clone)]
enum Repr<'a> {
    Run(Chunk<'a>),
    Grown(Shared<Vec<u8>>),
}

impl<'a> Packed<'a> {
    /// `bytes` must be a whole number of values of the field's kind.
    #[inline]
    pub fn new(bytes: Chunk<'a>) -> Self {
        Self(Repr::Run(bytes))
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Repr::Run(chunk) => chunk,
            Repr::Grown(bytes) => bytes,
        }
    }

    /// The run, shared if it was read in one piece and else copied.
    pub fn to_chunk(&self) -> Chunk<'a> {
        match &self.0 {
            Repr::Run(chunk) => chunk.clone(),
            Repr::Grown(bytes) => Chunk::copy(bytes),
        }
    }

    #[inline]
    pub fn numbers(&self, kind: Kind) -> Unpacker<'_> {
        Unpacker::new(kind, self.bytes())
    }

    #[inline]
    pub fn push(&mut self, kind: Kind, number: u64) {
        kind.encode(number).put_value(self.bytes_mut());
    }

    /// Adds a run. The first is shared, and any other copied.
    #[inline]
    pub(super) fn append(&mut self, run: Chunk<'a>) {
        if self.bytes().is_empty() { *self = Self::new(run) } else { self.extend_run(&run) }
    }

    pub fn extend_run(&mut self, run: &[u8]) {
        self.bytes_mut().extend_from_slice(run);
    }

    /// The number at `at`.
    pub(super) fn get(&self, kind: Kind, at: usize) -> Option<u64> {
        Unpacker::new(kind, &self.bytes()[self.offset(kind, at)..]).next()
    }

    /// Puts `new` in the place of some numbers.
    pub(super) fn splice(&mut self, kind: Kind, old: Range<usize>, new: Option<u64>) {
        let (old, mut bytes) =
            (self.offset(kind, old.start)..self.offset(kind, old.end), Vec::new());
        new.into_iter().for_each(|number| kind.encode(number).put_value(&mut bytes));
        self.bytes_mut().splice(old, bytes);
    }

    fn offset(&self, kind: Kind, at: usize) -> usize {
        let run = self.bytes();
        if kind.wire_type() != WireType::Varint || at == 0 {
            return run.len().min(at.saturating_mul(kind.width()));
        }
        let mut ends = (1..).zip(run).filter(|(_, byte)| **byte < 0x80);
        ends.nth(at - 1).map_or(run.len(), |(end, _)| end)
    }

    pub(super) fn share(&mut self) {
        if let Repr::Grown(bytes) = &mut self.0 {
            bytes.share();
        }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut Vec<u8> {
        match self.0 {
            Repr::Grown(ref mut bytes) => bytes.make_mut(),
            Repr::Run(ref chunk) => {
                self.0 = Repr::Grown(chunk.to_vec().into());
                self.bytes_mut()
            }
        }
    }
}

/// The numbers of a packed run, each in the form that [`Kind`] describes.
#[derive(Clone)]
pub struct Unpacker<'a> {
    kind: Kind,
    wire: WireType,
    rest: &'a [u8],
}

impl<'a> Unpacker<'a> {
    #[inline]
    pub fn new(kind: Kind, run: &'a [u8]) -> Self {
        Self { kind, wire: kind.wire_type(), rest: run }
    }

    /// The bytes of the numbers that are left.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// How many numbers are left. For varints this takes a quick pass over them.
    #[inline]
    pub fn remaining(&self) -> usize {
        match self.wire {
            WireType::ThirtyTwoBit => self.rest.len() / 4,
            WireType::SixtyFourBit => self.rest.len() / 8,
            _ if self.rest.len() > 64 => varints::count(self.rest).unwrap_or(0),
            _ => self.rest.iter().filter(|byte| **byte < 0x80).count(),
        }
    }
}

impl Iterator for Unpacker<'_> {
    type Item = u64;

    #[inline(always)]
    fn next(&mut self) -> Option<u64> {
        if self.rest.is_empty() {
            return None;
        }
        let raw = match self.wire {
            WireType::ThirtyTwoBit => self.rest.try_get_u32_le().ok()?.into(),
            WireType::SixtyFourBit => self.rest.try_get_u64_le().ok()?,
            _ => varints::next(&mut self.rest)?,
        };
        Some(self.kind.decode(raw))
    }
}

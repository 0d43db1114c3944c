//! Where each field of a level stands, so that one walk serves any number of reads.

use super::read::{Datum, Reader, Visitor};
use super::{Body, Message};
use crate::interrupt::{STRIDE, Ticker};
use crate::wire::{self, Payload, Records, WireType};
use crate::{Chunk, Field, MessageType, Result};

/// Where a field's first value starts, and how many records the field has.
///
/// Its bits are zero if the field is unset, and odd if it is set. So a host can keep one in a word
/// that otherwise holds an aligned pointer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Spot(u64);

impl Spot {
    pub const UNSET: Self = Self(0);
    /// The field is set, but its value is not simply that of its records. It has no count.
    const INDIRECT: Self = Self(1);
    const ONE_RECORD: u64 = 1 << 32;

    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// Gives `None` for a word that could be a pointer.
    #[inline(always)]
    pub fn from_bits(bits: u64) -> Option<Self> {
        (bits & 1 != 0 || bits == 0).then_some(Self(bits))
    }

    /// A message is under 2 GiB, so `at` fits below the count.
    #[inline(always)]
    fn first(at: usize) -> Self {
        Self(Self::ONE_RECORD | (at as u64) << 1 | 1)
    }

    #[inline(always)]
    fn start(self) -> usize {
        (self.0 as u32 >> 1) as usize
    }

    #[inline(always)]
    fn count(self) -> usize {
        (self.0 >> 32) as usize
    }
}

struct Outliner<'s>(&'s mut [Spot]);

impl Outliner<'_> {
    #[inline(always)]
    fn add(&mut self, field: &Field, at: usize) {
        let spot = &mut self.0[field.index];
        *spot =
            if *spot == Spot::UNSET { Spot::first(at) } else { Spot(spot.0 + Spot::ONE_RECORD) };
    }
}

impl Visitor<'_> for Outliner<'_> {
    #[inline(always)]
    fn value(&mut self, field: &'static Field, _: Payload, at: usize) {
        match field.is_singular() {
            true => self.0[field.index] = Spot::first(at),
            false if field.kind.is_number() => self.0[field.index] = Spot::INDIRECT,
            false => self.add(field, at),
        }
    }

    /// Only a run that holds all of its field's numbers can be read where it stands.
    #[inline(always)]
    fn run(&mut self, field: &'static Field, _: &[u8], at: usize) {
        let spot = &mut self.0[field.index];
        *spot = if *spot == Spot::UNSET { Spot::first(at) } else { Spot::INDIRECT };
    }

    #[inline(always)]
    fn entry(&mut self, field: &'static Field, _: &[u8], at: usize) {
        self.add(field, at);
    }

    fn merge(&mut self, field: &'static Field, _: &[u8]) {
        self.0[field.index] = Spot::INDIRECT;
    }

    fn unset(&mut self, field: &'static Field) {
        self.0[field.index] = Spot::UNSET;
    }
}

impl<'a> Message<'a> {
    /// Fills in a spot for each of the type's fields. They must all start as [`Spot::UNSET`].
    ///
    /// A message of up to [`crate::interrupt::STRIDE`] bytes neither fails nor calls the host.
    #[inline(always)]
    pub fn outline(&self, spots: &mut [Spot]) -> Result<()> {
        match &self.body {
            Body::Wire(bytes) => Reader::new(self.ty, Outliner(spots)).read(bytes),
            _ => self.outline_presence(spots),
        }
    }

    #[inline(never)]
    fn outline_presence(&self, spots: &mut [Spot]) -> Result<()> {
        match self.parts() {
            Ok(pieces) => {
                let mut reader = Reader::new(self.ty, Outliner(spots));
                let mut ticker = Ticker::default();
                for piece in pieces {
                    reader.read(piece)?;
                    if self.size() > STRIDE {
                        ticker.tick(piece.len())?;
                    }
                }
                let set = spots.iter_mut().filter(|spot| **spot != Spot::UNSET);
                set.for_each(|spot| *spot = Spot::INDIRECT);
            }
            Err(level) => level.fields().iter().for_each(|(f, _)| spots[f.index] = Spot::INDIRECT),
        }
        Ok(())
    }

    /// The records of a field, given its spot in this message's outline.
    ///
    /// It gives `None` where they would have to be merged or sifted. [`Self::get`] does that.
    #[inline(always)]
    pub fn records(&self, field: &'static Field, spot: Spot) -> Option<FieldRecords<'_, 'a>> {
        let Body::Wire(source) = &self.body else { return None };
        let wire = match field.kind.is_number() {
            true if field.is_singular() => field.wire,
            true if !self.ty.is_message_set => WireType::LengthDelimited,
            _ => field.usual_wire?,
        };
        let mut rest = source.get(spot.start()..).filter(|_| spot.count() > 0)?;
        let first = wire::payload(field.number, wire, &mut rest).ok()?;
        let (count, depth) = (spot.count(), self.depth);
        Some(FieldRecords { field, source, depth, first, rest: Records(rest), count })
    }
}

/// One singular value, one packed run, the elements of a list, or the entries of a map.
pub struct FieldRecords<'m, 'a> {
    pub(super) field: &'static Field,
    pub(super) source: &'m Chunk<'a>,
    /// The bound on the depth of the level that holds them.
    pub(super) depth: usize,
    first: Payload<'m>,
    /// The level after the first record.
    rest: Records<'m>,
    count: usize,
}

impl<'m, 'a> FieldRecords<'m, 'a> {
    #[inline(always)]
    pub fn first(&self) -> Datum<'m> {
        Datum::new(self.field.kind, self.first)
    }

    /// The bytes of a record, kept as the message keeps its own.
    #[inline(always)]
    pub fn chunk(&self, bytes: &[u8]) -> Chunk<'a> {
        self.source.slice(bytes)
    }

    /// The bytes of a record, as a message of the field's type `ty`.
    #[inline(always)]
    pub fn message(&self, ty: &'static MessageType, bytes: &[u8]) -> Message<'a> {
        Message::wire(ty, self.chunk(bytes), self.depth.saturating_sub(1))
    }

    /// The bytes of each record.
    #[inline(always)]
    pub fn each(&self) -> impl ExactSizeIterator<Item = &'m [u8]> + use<'m> {
        let (number, mut next, mut rest) =
            (self.field.number, self.first.bytes(), self.rest.clone());
        (0..self.count).map(
            #[inline(always)]
            move |at| {
                while at > 0
                    && let Some(record) = rest.next()
                {
                    if let (true, Payload::Delimited(bytes)) = (record.0 == number, record.1) {
                        next = bytes;
                        break;
                    }
                }
                next
            },
        )
    }
}

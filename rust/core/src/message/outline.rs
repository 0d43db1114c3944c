//! Where each field of a level stands, so that one walk serves any number of reads.

use super::read::{Datum, LevelReader, Visitor};
use super::{Body, Message};
use crate::interrupt::{STRIDE, Ticker};
use crate::schema::Role;
use crate::wire::{self, Payload, WireRecords, WireType};
use crate::{Chunk, Field, Kind, MessageType, Result};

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
    fn set(&mut self, field: &'static Field, _: Payload, at: usize) {
        self.0[field.index] = Spot::first(at);
    }

    #[inline(always)]
    fn push(&mut self, field: &'static Field, _: Payload, at: usize) {
        match field.role {
            Role::Numbers => self.0[field.index] = Spot::INDIRECT,
            _ => self.add(field, at),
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
            Body::Wire(bytes) if !self.ty.has_unusual_wire() => {
                LevelReader::new(self.ty, Outliner(spots)).read(bytes)
            }
            _ => self.outline_with_care(spots),
        }
    }

    #[inline(never)]
    fn outline_with_care(&self, spots: &mut [Spot]) -> Result<()> {
        match self.parts() {
            Ok(pieces) => {
                let mut reader = LevelReader::new(self.ty, Outliner(spots));
                let mut ticker = Ticker::default();
                for piece in pieces {
                    reader.read(piece)?;
                    if self.size() > STRIDE {
                        ticker.tick(piece.len())?;
                    }
                }
                for (field, spot) in self.ty.fields().iter().zip(spots) {
                    if *spot != Spot::UNSET
                        && (self.as_bytes().is_none() || field.usual_wire.is_none())
                    {
                        *spot = Spot::INDIRECT;
                    }
                }
            }
            Err(level) => level.fields().iter().for_each(|(f, _)| spots[f.index] = Spot::INDIRECT),
        }
        Ok(())
    }

    /// The value of a singular field of `kind`, given its spot in this message's outline. For a
    /// repeated number, [`Kind::Bytes`] gives its packed run.
    ///
    /// This and [`Self::records`] give `None` where records would have to be merged or sifted.
    /// [`Self::get`] does that.
    #[inline(always)]
    pub fn datum_at(&self, kind: Kind, spot: Spot) -> Option<Datum<'_>> {
        let mut rest = self.as_bytes()?.get(spot.start()..).filter(|_| spot.count() > 0)?;
        let payload = match kind.wire_type() {
            WireType::LengthDelimited => wire::delimited(&mut rest).map(Payload::Delimited),
            WireType::Varint => wire::varint(&mut rest).map(Payload::Varint),
            fixed => wire::fixed(fixed, &mut rest),
        };
        Some(Datum::new(kind, payload.ok()?))
    }

    /// The records of a list or a map, given its spot in this message's outline.
    #[inline(always)]
    pub fn records(&self, field: &'static Field, spot: Spot) -> Option<FieldRecords<'_>> {
        let mut rest = self.as_bytes()?.get(spot.start()..).filter(|_| spot.count() > 0)?;
        let next = wire::delimited(&mut rest).ok()?;
        Some(FieldRecords {
            number: field.number,
            next,
            rest: WireRecords(rest),
            left: spot.count(),
        })
    }

    /// Some of this message's bytes, kept alive as they are.
    #[inline(always)]
    pub fn part(&self, bytes: &[u8]) -> Chunk<'a> {
        match &self.body {
            Body::Wire(whole) => whole.slice(bytes),
            _ => Chunk::EMPTY.slice(bytes),
        }
    }

    /// A child of the type `ty`, from the bytes of its record in this message.
    #[inline(always)]
    pub fn child(&self, ty: &'static MessageType, bytes: &[u8]) -> Self {
        Self::wire(ty, self.part(bytes), self.depth.saturating_sub(1))
    }
}

/// The bytes of each element of a list, or of each entry of a map.
pub struct FieldRecords<'m> {
    number: u32,
    next: &'m [u8],
    /// The level after the next record.
    rest: WireRecords<'m>,
    left: usize,
}

impl<'m> Iterator for FieldRecords<'m> {
    type Item = &'m [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'m [u8]> {
        self.left = self.left.checked_sub(1)?;
        let bytes = self.next;
        while self.left > 0
            && let Some((number, payload)) = self.rest.next()
        {
            if let Payload::Delimited(next) = payload
                && number == self.number
            {
                self.next = next;
                break;
            }
        }
        Some(bytes)
    }

    #[inline(always)]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for FieldRecords<'_> {}

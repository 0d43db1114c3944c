//! One level as a sorted row of wire values, for code that reads every field once and in order.
//!
//! It costs a fraction of a [`super::Level`], and gives the same values. It does not know how
//! repeats combine: a level that has any is first encoded afresh, with everything below it.

use smallvec::SmallVec;

use super::read::{self, Datum, LevelReader, Visitor};
use super::{Message, Unpacker};
use crate::interrupt::STEPS;
use crate::wire::Payload;
use crate::{Chunk, Error, Field, Kind, MAX_DEPTH, MessageType, Result, Shape};

/// A singular value, an element, a packed run, or the key or value of a map's entry.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub field: &'static Field,
    /// In the form that [`Kind`] describes.
    pub number: u64,
    /// A string, bytes, a checked message or a packed run. A run is never empty.
    pub bytes: &'a [u8],
}

#[derive(Default)]
pub struct Flat<'a> {
    items: SmallVec<[Item<'a>; 16]>,
    unknown: Vec<u8>,
}

impl<'a> Flat<'a> {
    /// Fills an empty row from checked `bytes`. `spare` holds them if they are encoded afresh.
    #[inline(always)]
    pub fn read(
        &mut self,
        ty: &'static MessageType,
        bytes: &'a [u8],
        spare: &'a mut Vec<u8>,
    ) -> Result<()> {
        if bytes.is_empty() || self.fill(ty, bytes)? {
            Ok(())
        } else {
            self.refill(ty, bytes, spare)
        }
    }

    /// The set fields by ascending number. A map's items are keys and values in turn, by key.
    #[inline(always)]
    pub fn fields(&self) -> impl Iterator<Item = (&'static Field, &[Item<'a>])> {
        self.items.chunk_by(|a, b| a.field == b.field).map(|items| (items[0].field, items))
    }

    /// Every item, in the order of [`Self::fields`].
    #[inline(always)]
    pub fn items(&self) -> &[Item<'a>] {
        &self.items
    }

    /// The items of one field, which are none if it is unset.
    pub fn get(&self, field: &Field) -> &[Item<'a>] {
        self.fields().find(|(other, _)| *other == field).map_or(&[], |(_, items)| items)
    }

    /// The encoded fields that the type does not know.
    #[inline(always)]
    pub fn unknown(&self) -> &[u8] {
        &self.unknown
    }

    #[cold]
    fn refill(
        &mut self,
        ty: &'static MessageType,
        bytes: &[u8],
        spare: &'a mut Vec<u8>,
    ) -> Result<()> {
        let message = Message::checked(ty, Chunk::borrowed(bytes), MAX_DEPTH as u8);
        (*self, *spare) = (Self::default(), message.to_deterministic_bytes()?);
        self.fill(ty, spare).map(drop)
    }

    /// Says whether each item is surely a live value. With deterministic bytes it is in any case.
    #[inline(always)]
    pub(super) fn fill(&mut self, ty: &'static MessageType, bytes: &'a [u8]) -> Result<bool> {
        let filler = Filler { row: self, is_live: true, is_sorted: true, last: 0 };
        let mut reader = LevelReader::new(ty, filler);
        reader.read(bytes)?;
        let Filler { is_live, is_sorted, .. } = reader.visitor;
        Ok(is_live & (is_sorted || self.sort()))
    }

    /// Orders the fields and each map's keys, and says whether no key repeats.
    fn sort(&mut self) -> bool {
        if !self.items.is_sorted_by_key(|item| item.field.number) {
            self.items.sort_by_key(|item| item.field.number);
        }
        self.items.chunk_by_mut(|a, b| a.field == b.field).all(|items| match items[0].field.shape {
            Shape::Map { key, .. } => sort_entries(items.as_chunks_mut().0, key.kind),
            _ => true,
        })
    }
}

/// Sorts by key, and says whether the keys differ.
fn sort_entries(entries: &mut [[Item; 2]], kind: Kind) -> bool {
    let order =
        |[a, _]: &[Item; 2], [b, _]: &[Item; 2]| a.datum().rank(kind).cmp(&b.datum().rank(kind));
    let ascends = |entries: &[[Item; 2]]| entries.is_sorted_by(|a, b| order(a, b).is_lt());
    ascends(entries) || {
        entries.sort_unstable_by(order);
        ascends(entries)
    }
}

struct Filler<'r, 'a> {
    row: &'r mut Flat<'a>,
    is_live: bool,
    is_sorted: bool,
    /// The number of the latest field.
    last: u32,
}

impl<'a> Filler<'_, 'a> {
    #[inline(always)]
    fn add(&mut self, field: &'static Field, Datum { number, bytes }: Datum<'a>) {
        self.is_sorted &= self.last <= field.number;
        self.last = field.number;
        self.row.items.push(Item { field, number, bytes });
    }
}

impl<'a> Visitor<'a> for Filler<'_, 'a> {
    #[inline(always)]
    fn set(&mut self, field: &'static Field, payload: Payload<'a>, _: usize) {
        self.add(field, Datum::new(field.kind, payload));
    }

    #[inline(always)]
    fn push(&mut self, field: &'static Field, payload: Payload<'a>, _: usize) {
        self.add(field, Datum::new(field.kind, payload));
    }

    #[inline(always)]
    fn run(&mut self, field: &'static Field, bytes: &'a [u8], _: usize) {
        self.add(field, Datum { number: 0, bytes });
    }

    #[inline(always)]
    fn entry(&mut self, field: &'static Field, entry: &'a [u8], _: usize) {
        let Some([key, value]) = read::entry(field, entry) else { return self.is_live = false };
        self.add(field, key);
        self.add(field, value);
        self.is_sorted = false;
    }

    fn merge(&mut self, _: &'static Field, _: &'a [u8]) {
        self.is_live = false;
    }

    fn unset(&mut self, _: &'static Field) {
        self.is_live = false;
    }

    fn unknown(&mut self, number: u32, payload: Payload<'a>) {
        payload.put(number, &mut self.row.unknown);
    }

    fn make_room(&mut self) -> Result<()> {
        // A map's entry takes two items.
        self.row.items.try_reserve(2 * STEPS).or(Err(Error::OutOfMemory))
    }
}

impl<'a> Item<'a> {
    #[inline(always)]
    pub fn datum(&self) -> Datum<'a> {
        Datum { number: self.number, bytes: self.bytes }
    }

    /// The default of a singular field that declares none.
    #[inline]
    pub fn blank(field: &'static Field) -> Self {
        Self { field, number: 0, bytes: &[] }
    }

    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.datum().is_blank()
    }

    /// Calls `see` on each number of a packed run, or else on this item.
    #[inline(always)]
    pub fn try_for_each<E>(&self, mut see: impl FnMut(&Self) -> Result<(), E>) -> Result<(), E> {
        if !self.field.kind.is_number() || self.bytes.is_empty() {
            return see(self);
        }
        let mut numbers = Unpacker::new(self.field.kind, self.bytes);
        numbers.try_for_each(|number| see(&Self { number, bytes: &[], ..*self }))
    }
}

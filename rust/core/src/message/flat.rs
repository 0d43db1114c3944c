//! One level as a sorted row of wire values, for code that reads every field once and in order.
//!
//! It costs a fraction of a [`super::Level`], and gives the same values. It does not know how
//! repeats combine: a level that has any is first encoded afresh, with everything below it.

use smallvec::SmallVec;

use super::decode::recognise;
use super::{Message, Numbers};
use crate::interrupt::{STEPS, STRIDE, Ticker};
use crate::wire::{Payload, Records};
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
        match bytes.len() {
            ..=STRIDE => self.fill_with(ty, bytes, |_| Ok(())),
            _ => self.fill_large(ty, bytes),
        }
    }

    #[inline(never)]
    fn fill_large(&mut self, ty: &'static MessageType, bytes: &'a [u8]) -> Result<bool> {
        let mut ticker = Ticker::default();
        self.fill_with(ty, bytes, |flat| {
            // A map's entry takes two items.
            ticker.tick_with(0, || flat.items.try_reserve(2 * STEPS).or(Err(Error::OutOfMemory)))
        })
    }

    #[inline(always)]
    fn fill_with(
        &mut self,
        ty: &'static MessageType,
        bytes: &'a [u8],
        mut before_record: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        let (mut is_plain, mut is_sorted, mut last, mut oneofs) = (true, true, 0, 0u64);
        for (number, payload) in Records(bytes) {
            before_record(self)?;
            let Some((field, payload)) = recognise(ty, number, payload) else {
                payload.put(number, &mut self.unknown);
                continue;
            };
            let item = Item::new(field, field.kind, payload);
            match field.shape {
                Shape::Singular => {
                    let oneof = field.oneof_bit();
                    is_plain &= oneofs & oneof == 0 && (field.has_presence || !item.is_blank());
                    is_sorted &= last < field.number;
                    oneofs |= oneof;
                    self.items.push(item);
                }
                Shape::Repeated => {
                    if let (Payload::Delimited(run), true) = (payload, field.kind.is_number()) {
                        is_plain &= is_plain_run(field.kind, run);
                    }
                    is_sorted &= last <= field.number;
                    self.items.push(item);
                }
                Shape::Map { key, value } => {
                    is_plain &= self.push_entry(item, [key, value]);
                    is_sorted = false;
                }
            }
            last = field.number;
        }
        Ok(is_plain & (is_sorted || self.sort()))
    }

    /// Says whether the entry is at most a key and then a value.
    #[inline(always)]
    fn push_entry(&mut self, entry: Item<'a>, parts: [&'static Field; 2]) -> bool {
        let mut records = Records(entry.bytes);
        let mut next = records.next();
        for part in parts {
            self.items.push(match next {
                Some((number, payload))
                    if (number, payload.wire_type()) == (part.number, part.wire) =>
                {
                    next = records.next();
                    Item::new(entry.field, part.kind, payload)
                }
                _ => Item { number: part.default_value().number(), bytes: &[], ..entry },
            });
        }
        next.is_none()
    }

    /// Orders the fields and each map's keys, and says whether no singular field or key repeats.
    fn sort(&mut self) -> bool {
        if !self.items.is_sorted_by_key(|item| item.field.number) {
            self.items.sort_by_key(|item| item.field.number);
        }
        self.items.chunk_by_mut(|a, b| a.field == b.field).all(|items| match items[0].field.shape {
            Shape::Singular => items.len() == 1,
            Shape::Repeated => true,
            Shape::Map { key, .. } => sort_entries(items.as_chunks_mut().0, key.kind),
        })
    }
}

/// Sorts by key, and says whether the keys differ.
fn sort_entries(entries: &mut [[Item; 2]], kind: Kind) -> bool {
    // Keys mostly differ in their first byte, which spares the call to `memcmp`.
    let order = |[a, _]: &[Item; 2], [b, _]: &[Item; 2]| {
        let start = |key: &Item| (kind.rank(key.number), key.bytes.first().copied());
        start(a).cmp(&start(b)).then_with(|| a.bytes.cmp(b.bytes))
    };
    let ascends = |entries: &[[Item; 2]]| entries.is_sorted_by(|a, b| order(a, b).is_lt());
    ascends(entries) || {
        entries.sort_unstable_by(order);
        ascends(entries)
    }
}

#[inline]
fn is_plain_run(kind: Kind, run: &[u8]) -> bool {
    match kind {
        _ if run.is_empty() => false,
        Kind::Enum(ty) if ty.closed => Numbers::new(kind, run).all(|n| ty.admits(n as i32)),
        _ => true,
    }
}

impl<'a> Item<'a> {
    #[inline(always)]
    fn new(field: &'static Field, kind: Kind, payload: Payload<'a>) -> Self {
        let (number, bytes) = match payload {
            Payload::Delimited(bytes) | Payload::Group(bytes) => (0, bytes),
            Payload::Varint(raw) | Payload::Fixed64(raw) => (kind.decode(raw), &[][..]),
            Payload::Fixed32(raw) => (kind.decode(raw.into()), &[][..]),
        };
        Self { field, number, bytes }
    }

    /// The default of a singular field that declares none.
    #[inline]
    pub fn blank(field: &'static Field) -> Self {
        Self { field, number: 0, bytes: &[] }
    }

    #[inline(always)]
    pub fn is_blank(&self) -> bool {
        self.number == 0 && self.bytes.is_empty()
    }

    /// Calls `see` on each number of a packed run, or else on this item.
    #[inline(always)]
    pub fn try_for_each<E>(&self, mut see: impl FnMut(&Self) -> Result<(), E>) -> Result<(), E> {
        if !self.field.kind.is_number() || self.bytes.is_empty() {
            return see(self);
        }
        let mut numbers = Numbers::new(self.field.kind, self.bytes);
        numbers.try_for_each(|number| see(&Self { number, bytes: &[], ..*self }))
    }
}

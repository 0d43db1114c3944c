//! A map field that is searched where it stands in its level's bytes.

use crate::Once;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU8, Ordering};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::read::{self, Datum};
use super::{Body, Message, Spot};
use crate::interrupt::Ticker;
use crate::{Chunk, Error, Field, MessageType, Result, Shape};

/// Up to this many entries, a search is quicker than a hash.
const UNINDEXED: usize = 32;
/// An index costs about as much as this many searches.
const SEARCHES: u8 = 8;

/// The entries in wire order, each with a `T` for the host. A key that repeats has a row each time,
/// and the last is the live one.
pub struct MapView<'a, T> {
    source: Chunk<'a>,
    key: &'static Field,
    value: &'static Field,
    /// The bound on the depth of the values.
    depth: u8,
    searches: AtomicU8,
    rows: Vec<Row<T>>,
    index: Once<RowIndex>,
}

struct Row<T> {
    key: Place,
    value: Place,
    kept: T,
}

/// A number, or else the start and the length of bytes in the source.
#[derive(Clone, Copy)]
struct Place(u64);

impl Place {
    #[inline(always)]
    fn new(datum: Datum, source: &[u8]) -> Self {
        match datum.bytes.len() as u64 {
            0 => Self(datum.number),
            len => {
                Self(((datum.bytes.as_ptr().addr() - source.as_ptr().addr()) as u64) << 32 | len)
            }
        }
    }

    #[inline(always)]
    fn bytes(self, source: &[u8]) -> &[u8] {
        let start = (self.0 >> 32) as usize;
        &source[start..start + self.0 as u32 as usize]
    }

    #[inline(always)]
    fn datum<'s>(self, field: &Field, source: &'s [u8]) -> Datum<'s> {
        match field.kind.is_number() {
            true => Datum { number: self.0, bytes: &[] },
            false => Datum { number: 0, bytes: self.bytes(source) },
        }
    }
}

#[derive(Default)]
struct RowIndex {
    rows: HashTable<u32>,
    hasher: RandomState,
}

impl<'a, T> MapView<'a, T> {
    /// A map of `message`, given its spot in the outline. It gives `None` where
    /// [`Message::records`] does, and if an entry has to be read as a level.
    #[inline(always)]
    pub fn new(
        message: &Message<'a>,
        field: &'static Field,
        spot: Spot,
        kept: impl Fn() -> T,
    ) -> Result<Option<Self>> {
        let (Shape::Map { key, value }, Body::Wire(source), Some(entries)) =
            (field.shape, &message.body, message.records(field, spot))
        else {
            return Ok(None);
        };
        let (mut rows, mut ticker) = (Vec::new(), Ticker::default());
        rows.try_reserve_exact(entries.len())?;
        for entry in entries {
            let Some([key, value]) = read::entry(field, entry) else { return Ok(None) };
            let (key, value) = (Place::new(key, source), Place::new(value, source));
            rows.push(Row { key, value, kept: kept() });
            ticker.tick(0)?;
        }
        let (source, depth) = (source.clone(), message.depth.saturating_sub(2) as u8);
        let (searches, index) = Default::default();
        Ok(Some(Self { source, key, value, depth, searches, rows, index }))
    }

    #[inline]
    pub fn rows(&self) -> std::ops::Range<usize> {
        0..self.rows.len()
    }

    #[inline(always)]
    pub fn key(&self, row: usize) -> Datum<'_> {
        self.rows[row].key.datum(self.key, &self.source)
    }

    #[inline(always)]
    pub fn value(&self, row: usize) -> Datum<'_> {
        self.rows[row].value.datum(self.value, &self.source)
    }

    /// The value of a row, if values are messages of the type `ty`.
    #[inline(always)]
    pub fn message(&self, row: usize, ty: &'static MessageType) -> Message<'a> {
        Message::wire(ty, self.source.slice(self.value(row).bytes), self.depth.into())
    }

    #[inline(always)]
    pub fn kept(&self, row: usize) -> &T {
        &self.rows[row].kept
    }

    /// The live row of a key. A long map gets an index once it has been searched a few times.
    #[inline]
    pub fn find(&self, key: Datum) -> Result<Option<usize>> {
        if self.rows.len() > UNINDEXED
            && let Some(RowIndex { rows, hasher }) = self.index()?
        {
            let found = rows.find(hasher.hash_one(key), |row| self.key(*row as usize) == key);
            return Ok(found.map(|row| *row as usize));
        }
        let mut keys = self.rows.iter().map(|row| row.key);
        Ok(match key.bytes.len() {
            0 => keys.rposition(|other| other.0 == key.number),
            len => keys.rposition(|other| {
                other.0 as u32 as usize == len
                    && Datum { bytes: other.bytes(&self.source), ..key } == key
            }),
        })
    }

    fn index(&self) -> Result<Option<&RowIndex>> {
        if let Some(index) = self.index.get() {
            return Ok(Some(index));
        }
        if self.searches.fetch_add(1, Ordering::Relaxed) < SEARCHES {
            return Ok(None);
        }
        let (mut index, mut ticker) = (RowIndex::default(), Ticker::default());
        let RowIndex { rows, hasher } = &mut index;
        let hash = |row: &u32| hasher.hash_one(self.key(*row as usize));
        rows.try_reserve(self.rows.len(), hash).or(Err(Error::OutOfMemory))?;
        for row in 0..self.rows.len() as u32 {
            let is_same = |other: &u32| self.key(*other as usize) == self.key(row as usize);
            rows.entry(hash(&row), is_same, hash).insert(row);
            ticker.tick(0)?;
        }
        Ok(Some(self.index.get_or_init(|| index)))
    }
}

//! Finds the features of a record that is encoded in the usual way.
//!
//! That means one key and one value in each entry, one packed run in each list, and no name twice.
//! Any other record goes to the core, which refuses it or encodes it afresh in that way. So the
//! rules for merging, overriding and unknown fields are the core's alone.

use tfproto_core::wire::{self, WireType, varints};
use tfproto_core::{Chunk, MAX_SIZE, Message, MessageType, Schema};

use super::Dtype;
use super::names::Key;
use crate::foreign::refuse_foreign;
use crate::{Batch, Error, Result};

/// The one-byte keys of length-delimited fields 1 and 2.
const FIRST: u8 = 0x0a;
const SECOND: u8 = 0x12;

/// The size of a `SequenceExample` whose two parts are set and empty.
pub(super) const BLANK: usize = 4;

#[derive(Clone, Copy)]
pub struct Types {
    example: &'static MessageType,
    sequence: &'static MessageType,
}

/// What the records are taken for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Example,
    Sequence,
    /// A `SequenceExample` where a record is valid as one, and else an `Example`.
    Either,
}

impl Types {
    pub fn of(schema: &'static Schema) -> Result<Self> {
        let find = |name| schema.message(name).ok_or_else(|| Error::Value(format!("no {name}")));
        Ok(Self {
            example: find("tensorflow.Example")?,
            sequence: find("tensorflow.SequenceExample")?,
        })
    }

    pub fn both(self) -> [&'static MessageType; 2] {
        [self.example, self.sequence]
    }

    pub(super) fn parse(
        self,
        reading: Reading,
        record: &[u8],
    ) -> tfproto_core::Result<Message<'_>> {
        let parse = |ty| Message::parse(ty, Chunk::borrowed(record));
        match reading {
            Reading::Example => parse(self.example),
            Reading::Sequence => parse(self.sequence),
            Reading::Either => match parse(self.sequence) {
                Err(tfproto_core::Error::Decode(_)) => parse(self.example),
                parsed => parsed,
            },
        }
    }

    /// The same features in the usual encoding. Every record with a clash of wire types comes here.
    #[cold]
    pub(super) fn rewrite(self, reading: Reading, batch: &Batch, row: usize) -> Result<Vec<u8>> {
        let blame = |error| batch.place(row).blame(error);
        let message = self.parse(reading, batch.records[row]).map_err(blame)?;
        refuse_foreign(message.ty(), batch, row)?;
        message.discard_unknown_fields().and_then(|m| m.to_deterministic_bytes()).map_err(blame)
    }
}

/// Where a feature's values are in its record.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub start: u32,
    pub len: u32,
    /// The number of strings or steps. Numbers are counted later, by [`Self::counted`].
    pub count: u32,
    pub kind: Kind,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Absent,
    /// A `Feature` with none of its lists.
    Unset,
    Values(Dtype),
    /// A `FeatureList`.
    Steps,
}

impl Cell {
    #[inline(always)]
    fn new(record: &[u8], part: &[u8], count: usize, kind: Kind) -> Self {
        let start = part.as_ptr().addr() - record.as_ptr().addr();
        Self { start: start as u32, len: part.len() as u32, count: count as u32, kind }
    }

    #[inline(always)]
    pub fn bytes(self, record: &[u8]) -> &[u8] {
        &record[self.start as usize..][..self.len as usize]
    }

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        !matches!(self.kind, Kind::Absent | Kind::Unset)
    }

    /// The value of a run of exactly one integer.
    #[inline(always)]
    pub fn integer(self, record: &[u8]) -> Option<u64> {
        varints::single(record.get(self.start as usize..)?, self.len as usize)
    }

    /// The cell with its count, unless its run of numbers is invalid.
    #[inline(always)]
    pub fn counted(self, record: &[u8]) -> Option<Self> {
        let count = match self.kind {
            Kind::Values(Dtype::Int64) if self.len <= 10 && self.integer(record).is_some() => 1,
            Kind::Values(Dtype::Int64) => varints::count(self.bytes(record))? as u32,
            Kind::Values(Dtype::Float) => self.len.is_multiple_of(4).then_some(self.len / 4)?,
            _ => self.count,
        };
        Some(Self { count, ..self })
    }

    /// The counted steps of a feature list that [`features`] gave.
    #[inline]
    pub fn steps(self, record: &[u8]) -> impl Iterator<Item = Self> {
        elements(self.bytes(record)).map_while(|step| feature(record, step)?.counted(record))
    }
}

/// Whether a record has content, and yet nothing of an `Example` or a `SequenceExample`.
pub(super) fn has_only_other_fields(mut record: &[u8]) -> bool {
    let has_content = record.len() > BLANK;
    while !record.is_empty() {
        if skip_unknown(&mut record, Reading::Either).is_none() {
            return false;
        }
    }
    has_content
}

/// The values of field 1, up to the first thing that is not one.
#[inline(always)]
pub(super) fn elements(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || field(FIRST, &mut bytes))
}

#[inline(always)]
fn field<'a>(key: u8, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    *bytes = bytes.strip_prefix(&[key])?;
    wire::delimited(bytes).ok()
}

/// A field that must be all of `bytes`.
#[inline(always)]
fn only_field(key: u8, mut bytes: &[u8]) -> Option<&[u8]> {
    field(key, &mut bytes).filter(|_| bytes.is_empty())
}

/// Gives `visit` the name and cell of each feature and feature list, as they come.
///
/// `None`, from either function, means that the record is unusual or invalid. It is left to `visit`
/// to refuse a repeated name, a name that is not UTF-8, and an invalid run of numbers.
#[inline(always)]
pub(super) fn features(
    record: &[u8],
    reading: Reading,
    mut visit: impl FnMut(Key, Cell) -> Option<()>,
) -> Option<()> {
    let mut rest = Some(record).filter(|record| record.len() <= MAX_SIZE)?;
    while let Some(&key) = rest.first() {
        let is_lists = key == SECOND && reading != Reading::Example;
        if key != FIRST && !is_lists {
            skip_unknown(&mut rest, reading)?;
            continue;
        }
        let mut entries = field(key, &mut rest)?;
        while !entries.is_empty() {
            let (name, cell) = match short_entry(record, &mut entries, is_lists) {
                Some(found) => found,
                None => entry(record, &mut entries, is_lists)?,
            };
            visit(Key::within(record, name), cell)?;
        }
    }
    Some(())
}

#[inline(always)]
fn entry<'a>(record: &[u8], entries: &mut &'a [u8], is_list: bool) -> Option<(&'a [u8], Cell)> {
    let mut entry = field(FIRST, entries)?;
    let name = field(FIRST, &mut entry)?;
    let value = only_field(SECOND, entry)?;
    Some((name, if is_list { list(record, value)? } else { feature(record, value)? }))
}

/// A shortcut for an entry of numbers whose lengths all take one byte. The three headers between
/// its name and its run are then six bytes that the run's length fixes.
#[inline(always)]
fn short_entry<'a>(
    record: &[u8],
    entries: &mut &'a [u8],
    is_list: bool,
) -> Option<(&'a [u8], Cell)> {
    let &[FIRST, len @ ..0x80, FIRST, name_len, ref rest @ ..] = *entries else { return None };
    let (name, rest) = rest.split_at_checked(name_len.into())?;
    let run_len = usize::from(len).checked_sub(name.len() + 8)?;
    let headers = u64::from_le_bytes(*rest.first_chunk()?);
    let empty = u64::from_le_bytes([SECOND, 4, SECOND, 2, FIRST, 0, 0, 0]);
    if headers & 0xffff_fff7_ffff != empty + run_len as u64 * 0x0100_0100_0100 || is_list {
        return None;
    }
    let (run, rest) = rest[6..].split_at_checked(run_len)?;
    *entries = rest;
    Some((name, Cell::new(record, run, 0, numbers((headers >> 16) as u8))))
}

/// The kind for a key of 0x12 or 0x1a, which differ in one bit. Shuffled records mix them at random.
#[inline(always)]
fn numbers(key: u8) -> Kind {
    Kind::Values(std::hint::select_unpredictable(key == SECOND, Dtype::Float, Dtype::Int64))
}

#[cold]
fn skip_unknown(rest: &mut &[u8], reading: Reading) -> Option<()> {
    let (number, wire) = wire::key(rest).ok()?;
    let known = if reading == Reading::Example { 1 } else { 2 };
    if number <= known || wire == WireType::StartGroup {
        return None;
    }
    wire::payload(number, wire, rest).ok().map(drop)
}

#[inline(always)]
fn feature(record: &[u8], bytes: &[u8]) -> Option<Cell> {
    let Some(&key) = bytes.first() else { return Some(Cell::new(record, bytes, 0, Kind::Unset)) };
    let list = only_field(key, bytes)?;
    if key == FIRST {
        let (mut rest, mut count) = (list, 0);
        while !rest.is_empty() {
            field(FIRST, &mut rest)?;
            count += 1;
        }
        return Some(Cell::new(record, list, count, Kind::Values(Dtype::Bytes)));
    }
    if key & !8 != SECOND {
        return None;
    }
    let run = if list.is_empty() { list } else { only_field(FIRST, list)? };
    Some(Cell::new(record, run, 0, numbers(key)))
}

fn list(record: &[u8], bytes: &[u8]) -> Option<Cell> {
    let (mut rest, mut count) = (bytes, 0);
    while !rest.is_empty() {
        feature(record, field(FIRST, &mut rest)?)?.counted(record)?;
        count += 1;
    }
    Some(Cell::new(record, bytes, count, Kind::Steps))
}

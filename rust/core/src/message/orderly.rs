//! Recognises levels that need none of protobuf's merge rules, as nearly all real ones do.
//!
//! A level is orderly if its fields are known and ascend, each has its usual wire type, and none
//! overrides another. Such bytes can be read, edited and copied in place, with no [`super::Level`].
//! Whatever is not recognised here takes the general path, to the same result.

use smallvec::SmallVec;

use super::read::{self, Datum, full_entry};
use super::{Message, SMALL, Unpacker};
use crate::wire::{BufMut, Payload, WireRecords, WireType};
use crate::{Field, Kind, MessageType, Shape};

/// A map with more keys than this is not searched for a repeated one.
const SEARCHED_KEYS: usize = 24;

impl Message<'_> {
    #[inline]
    pub(super) fn is_orderly(&self) -> bool {
        self.as_bytes().is_some_and(|bytes| last_number(self.ty, bytes).is_some())
    }

    /// Whether the message is known to have no unknown field and no shadowed data, at any depth.
    pub(super) fn is_small_and_deterministic(&self) -> bool {
        let mut unsorted = Vec::new();
        let is_flawless = |bytes| first_flaw(self.ty, bytes, &mut unsorted).is_none();
        self.as_bytes().filter(|bytes| bytes.len() <= SMALL).is_some_and(is_flawless)
            && unsorted.is_empty()
    }
}

/// Follows the records of one level.
struct Order {
    ty: &'static MessageType,
    by_key: &'static [Option<&'static Field>],
    last: u32,
    /// The bit of each field that has come. Sharing a bit only makes a level seem disorderly.
    present: u64,
}

impl Order {
    #[inline(always)]
    fn new(ty: &'static MessageType) -> Self {
        Self { ty, by_key: ty.fields_by_key(), last: 0, present: 0 }
    }

    /// The field of the next record, unless the record makes the level disorderly. Map keys are
    /// left to the caller.
    #[inline(always)]
    fn admit(&mut self, number: u32, payload: Payload) -> Option<&'static Field> {
        let wire = payload.wire_type();
        let field = match self.by_key.get((number << 3 | wire as u32) as usize) {
            Some(found) => (*found)?,
            None => self.ty.field(number).filter(|field| field.usual_wire == Some(wire))?,
        };
        let repeats = !field.is_singular() && !field.packed;
        let follows = number + u32::from(repeats) > self.last && self.present & field.rivals == 0;
        (self.last, self.present) = (number, self.present | field.bit);
        follows.then_some(field)
    }
}

/// If a level is orderly, its highest field number.
#[inline]
pub(super) fn last_number(ty: &'static MessageType, bytes: &[u8]) -> Option<u32> {
    let mut order = Order::new(ty);
    let mut keys = SmallVec::<[_; SEARCHED_KEYS]>::new();
    for (number, payload) in WireRecords(bytes) {
        if let Shape::Map { key, value } = order.admit(number, payload)?.shape {
            let key = (number, Datum::new(key.kind, full_entry(key, value, payload.bytes())?[0]));
            if keys.len() == SEARCHED_KEYS || keys.contains(&key) {
                return None;
            }
            keys.push(key);
        }
    }
    Some(order.last)
}

/// Appends the deterministic encoding of `bytes`, if only the order of maps keeps them from being
/// that. Otherwise it appends nothing, and gives the address of a record that is at fault.
pub(super) fn copy_sorted(
    ty: &'static MessageType,
    bytes: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), usize> {
    let (mut unsorted, mut scratch, start) = (Vec::new(), Vec::new(), out.len());
    first_flaw(ty, bytes, &mut unsorted).map_or(Ok(()), Err)?;
    out.extend_from_slice(bytes);
    for (field, map) in unsorted {
        let copy = &mut out[start + (map.as_ptr().addr() - bytes.as_ptr().addr())..][..map.len()];
        if sort_entries(field, copy, &mut scratch).is_none() {
            out.truncate(start);
            return Err(map.as_ptr().addr());
        }
    }
    Ok(())
}

/// Sorts the records of a map where they stand. It gives `None` if a key repeats.
fn sort_entries(field: &Field, mut map: &mut [u8], scratch: &mut Vec<u8>) -> Option<()> {
    let Shape::Map { key, .. } = field.shape else { return None };
    scratch.clear();
    scratch.extend_from_slice(map);
    let (mut entries, mut records) = (SmallVec::<[_; 8]>::new(), WireRecords(scratch));
    while let (before, Some((_, entry))) = (records.0, records.next()) {
        let rank = read::entry(field, entry.bytes())?[0].rank(key.kind);
        entries.push((rank, &before[..before.len() - records.0.len()]));
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries.iter().for_each(|(_, record)| map.put_slice(record));
    entries.is_sorted_by(|a, b| a.0 < b.0).then_some(())
}

/// The address of the first record, at any depth, that the deterministic encoding would not write
/// just so. The records of each map whose keys do not ascend go to `unsorted`, inner maps first.
fn first_flaw<'b>(
    ty: &'static MessageType,
    bytes: &'b [u8],
    unsorted: &mut Vec<(&'static Field, &'b [u8])>,
) -> Option<usize> {
    let (mut order, mut records) = (Order::new(ty), WireRecords(bytes));
    // The map of the latest record: the level from its start on, and whether its keys ascend.
    let (mut map, mut ascends, mut last_key) = (None::<(&Field, &[u8])>, true, None);
    loop {
        let (before, record) = (records.0, records.next());
        if let Some((field, from)) =
            map.take_if(|(field, _)| record.is_none_or(|(n, _)| n != field.number))
        {
            if !ascends {
                unsorted.push((field, &from[..from.len() - before.len()]));
            }
            (ascends, last_key) = (true, None);
        }
        let (number, payload) = record?;
        let flaw = Some(before.as_ptr().addr());
        let Some(field) = order.admit(number, payload) else { return flaw };
        // Two bytes leave no room for padding.
        let len = before.len() - records.0.len();
        if len > 2 && len != payload.size(number) {
            return flaw;
        }
        let (kind, payload) = match field.shape {
            Shape::Singular if !field.is_set_by(|| payload.is_zero()) => return flaw,
            Shape::Repeated if field.packed => match is_shortest_run(field.kind, payload.bytes()) {
                true => continue,
                false => return flaw,
            },
            Shape::Map { key, value } => {
                let Some([k, v]) = full_entry(key, value, payload.bytes()) else { return flaw };
                map.get_or_insert((field, before));
                ascends &= last_key.replace(Datum::new(key.kind, k).rank(key.kind)) < last_key;
                if k.size(1) + v.size(2) != payload.bytes().len() || !is_shortest(key.kind, k) {
                    return flaw;
                }
                (value.kind, v)
            }
            _ => (field.kind, payload),
        };
        match kind {
            Kind::Message(_) if payload.bytes().is_empty() => {}
            Kind::Message(child) => {
                if let found @ Some(_) = first_flaw(child, payload.bytes(), unsorted) {
                    return found;
                }
            }
            _ if is_shortest(kind, payload) => {}
            _ => return flaw,
        }
    }
}

/// Whether a varint has no bits that its type would drop or add.
#[inline(always)]
fn is_shortest(kind: Kind, payload: Payload) -> bool {
    !matches!(payload, Payload::Varint(raw @ 2..) if kind.encode(kind.decode(raw)) != payload)
}

#[inline]
fn is_shortest_run(kind: Kind, run: &[u8]) -> bool {
    if run.is_empty() || kind.wire_type() != WireType::Varint {
        return !run.is_empty();
    }
    let mut len = 0;
    let fits = Unpacker::new(Kind::UInt64, run).all(|raw| {
        len += crate::wire::varint_len(raw);
        is_shortest(kind, Payload::Varint(raw))
    });
    fits && len == run.len()
}

//! Recognises levels that need none of protobuf's merge rules, as nearly all real ones do.
//!
//! A level is orderly if its fields are known and ascend, each has its usual wire type, and none
//! overrides another. Such bytes can be read, edited and copied in place, with no [`super::Level`].
//! Whatever is not recognised here takes the general path, to the same result.

use smallvec::SmallVec;

use super::read::{Datum, full_entry};
use super::{Message, Numbers, SMALL};
use crate::wire::{Payload, Records, WireType};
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
        self.as_bytes().is_some_and(|b| b.len() <= SMALL && first_flaw(self.ty, b).is_none())
    }
}

/// Follows the records of one level.
struct Order {
    ty: &'static MessageType,
    last: u32,
    /// The bit of each field that has come. Sharing a bit only makes a level seem disorderly.
    present: u64,
}

impl Order {
    #[inline(always)]
    fn new(ty: &'static MessageType) -> Self {
        Self { ty, last: 0, present: 0 }
    }

    /// The field of the next record, unless the record makes the level disorderly. Map keys are
    /// left to the caller.
    #[inline(always)]
    fn admit(&mut self, number: u32, payload: Payload) -> Option<&'static Field> {
        let field = self.ty.field(number)?;
        let repeats = !field.is_singular() && !field.packed;
        let follows = number + u32::from(repeats) > self.last && self.present & field.rivals == 0;
        (self.last, self.present) = (number, self.present | field.bit);
        (follows && field.usual_wire == Some(payload.wire_type())).then_some(field)
    }
}

/// If a level is orderly, its highest field number.
#[inline]
pub(super) fn last_number(ty: &'static MessageType, bytes: &[u8]) -> Option<u32> {
    let mut order = Order::new(ty);
    let mut keys = SmallVec::<[_; SEARCHED_KEYS]>::new();
    for (number, payload) in Records(bytes) {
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

/// The address of the first record, at any depth, that the deterministic encoding would not write
/// just so. `None` means that `bytes` is that encoding.
pub(super) fn first_flaw(ty: &'static MessageType, bytes: &[u8]) -> Option<usize> {
    let (mut order, mut records) = (Order::new(ty), Records(bytes));
    let mut last_key = None;
    loop {
        let before = records.0;
        let (number, payload) = records.next()?;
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
                let previous = last_key.replace((number, Datum::new(key.kind, k).rank(key.kind)));
                let is_padded = k.size(1) + v.size(2) != payload.bytes().len();
                if previous >= last_key || is_padded || !is_shortest(key.kind, k) {
                    return flaw;
                }
                (value.kind, v)
            }
            _ => (field.kind, payload),
        };
        match kind {
            Kind::Message(_) if payload.bytes().is_empty() => {}
            Kind::Message(child) => {
                if let found @ Some(_) = first_flaw(child, payload.bytes()) {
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
    let fits = Numbers::new(Kind::UInt64, run).all(|raw| {
        len += crate::wire::varint_len(raw);
        is_shortest(kind, Payload::Varint(raw))
    });
    fits && len == run.len()
}

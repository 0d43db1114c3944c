//! The one reader of a level, with protobuf's rules for reading: which field takes a record, when a
//! field is present, how repeats and oneofs combine, packing, and map entries.
//!
//! It builds nothing. A [`Visitor`] keeps what it needs: values, positions or a row.

use std::hash::{Hash, Hasher};

use prost::encoding::{DecodeContext, skip_field};
use prost::{DecodeError, Message as _};

use super::Unpacker;
use crate::interrupt::{self, STEPS, STRIDE};
use crate::schema::{LAST_BIT, Role};
use crate::wire::{self, Buf, BufMut, Payload, WireRecords, WireType, message_set};
use crate::{Field, Kind, MessageType, Result, Shape};

/// A large level is read in pieces of about this size, which hold at most [`STEPS`] records.
const PIECE: usize = 2 * STEPS;

/// Takes the fields of a level in wire order. `at` is where a record's value starts in the input.
pub trait Visitor<'b>: Send + Sync {
    /// The value of a singular field that is unset.
    fn set(&mut self, field: &'static Field, payload: Payload<'b>, at: usize);
    /// The next element of a repeated field.
    fn push(&mut self, field: &'static Field, payload: Payload<'b>, at: usize);
    /// More elements of a repeated number. A run is never empty.
    fn run(&mut self, field: &'static Field, run: &'b [u8], at: usize);
    /// The next entry of a map, for [`entry`] to read. It replaces any with the same key.
    fn entry(&mut self, field: &'static Field, entry: &'b [u8], at: usize);
    /// More bytes for a singular message that is set.
    fn merge(&mut self, field: &'static Field, piece: &'b [u8]);
    /// A later record has overridden a singular field.
    fn unset(&mut self, field: &'static Field);

    #[inline(always)]
    fn unknown(&mut self, _number: u32, _payload: Payload<'b>) {}

    /// Called now and then in a large level. See [`interrupt::Ticker::tick_with`].
    fn make_room(&mut self) -> Result<()> {
        Ok(())
    }
}

/// It does not look inside strings or children, so [`crate::check`] has to accept the input first.
pub struct LevelReader<'b, V> {
    ty: &'static MessageType,
    bytes: &'b [u8],
    /// The [`Field::bit`] of each singular field that is set.
    present: u64,
    /// Which are set of the fields that share the last bit. Few types have any.
    beyond: Vec<bool>,
    pub visitor: V,
}

impl<'b, V: Visitor<'b>> prost::Message for LevelReader<'b, V> {
    #[inline(always)]
    fn merge_field(
        &mut self,
        number: u32,
        wire: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        // `buf` is the rest of `bytes`, but cannot lend slices for as long as visitors keep them.
        let at = self.bytes.len() - buf.remaining();
        let mut rest = &self.bytes[at..];
        let Ok(payload) = wire::payload(number, wire, &mut rest) else {
            // prost's error has no public constructor, so let prost find the fault itself.
            return skip_field(wire, number, buf, context);
        };
        buf.advance(buf.remaining() - rest.len());
        self.record(number, payload, at);
        Ok(())
    }

    /// What was read is written as it came.
    fn encode_raw(&self, out: &mut impl BufMut) {
        out.put_slice(self.bytes);
    }

    fn encoded_len(&self) -> usize {
        self.bytes.len()
    }

    fn clear(&mut self) {
        (self.bytes, self.present, self.beyond) = Default::default();
    }
}

impl<'b, V: Visitor<'b>> LevelReader<'b, V> {
    #[inline(always)]
    pub fn new(ty: &'static MessageType, visitor: V) -> Self {
        Self { ty, bytes: &[], present: 0, beyond: Vec::new(), visitor }
    }

    /// Reads checked bytes, which merge into any that were read before. Only a large level can
    /// fail, by an interrupt or for lack of memory.
    #[inline(always)]
    pub fn read(&mut self, bytes: &'b [u8]) -> Result<()> {
        if bytes.len() > STRIDE {
            return self.read_large(bytes);
        }
        self.read_at_once(bytes);
        Ok(())
    }

    /// [`Self::read`] that cannot be interrupted.
    #[inline(always)]
    pub(super) fn read_at_once(&mut self, bytes: &'b [u8]) {
        self.bytes = bytes;
        let rest = self.read_usual(bytes, 0);
        if !rest.is_empty() {
            self.read_any(rest);
        }
    }

    #[inline(never)]
    fn read_large(&mut self, bytes: &'b [u8]) -> Result<()> {
        let mut rest = bytes;
        while !rest.is_empty() {
            let stop = rest.len().saturating_sub(PIECE);
            self.bytes = bytes;
            rest = self.read_usual(rest, stop);
            let mut after = WireRecords(rest);
            while after.0.len() > stop {
                if after.next().is_none() {
                    return Ok(());
                }
            }
            self.bytes = &bytes[..bytes.len() - after.0.len()];
            self.read_any(&rest[..rest.len() - after.0.len()]);
            rest = after.0;
            self.visitor.make_room().and_then(|()| interrupt::poll())?;
        }
        Ok(())
    }

    /// A shortcut in front of prost, for records that have a one-byte key and their field's usual
    /// wire type, and that override nothing. It gives the rest, from the first other record or once
    /// only `stop` bytes are left.
    #[inline(always)]
    fn read_usual(&mut self, mut rest: &'b [u8], stop: usize) -> &'b [u8] {
        let (by_key, len, mut present) = (self.ty.fields_by_key(), self.bytes.len(), self.present);
        while let [key, ref after @ ..] = *rest
            && rest.len() > stop
            && let Some(&Some(field)) = by_key.get(usize::from(key))
            && present & field.rivals == 0
        {
            let (mut after, at) = (after, len - after.len());
            let visitor = &mut self.visitor;
            present |= if key & 7 == WireType::LengthDelimited as u8 {
                let Ok(bytes) = wire::delimited(&mut after) else { break };
                hand_over(field, Payload::Delimited(bytes), at, visitor)
            } else if key & 7 == WireType::Varint as u8 {
                let Ok(raw) = wire::varint(&mut after) else { break };
                hand_over(field, Payload::Varint(raw), at, visitor)
            } else {
                let Ok(fixed) = wire::fixed(field.wire, &mut after) else { break };
                hand_over(field, fixed, at, visitor)
            };
            rest = after;
        }
        self.present = present;
        rest
    }

    /// Reads `rest`, which is the end of `bytes`.
    #[inline(never)]
    fn read_any(&mut self, rest: &'b [u8]) {
        // Checked bytes cannot fail.
        _ = self.merge(rest);
    }

    #[inline(always)]
    fn record(&mut self, number: u32, payload: Payload<'b>, at: usize) {
        let Some((field, payload)) = recognise(self.ty, number, payload) else {
            return self.visitor.unknown(number, payload);
        };
        if let (Kind::Enum(ty), Payload::Delimited(run)) = (field.kind, payload)
            && ty.closed
        {
            return self.sift(number, run, at);
        }
        if self.present & field.rivals != 0 {
            if self.is_present(field) && field.kind.message().is_some() {
                return self.visitor.merge(field, payload.bytes());
            }
            self.displace(field);
        }
        let bit = hand_over(field, payload, at, &mut self.visitor);
        self.present |= bit;
        if bit == LAST_BIT {
            self.beyond.resize(self.ty.fields().len(), false);
            self.beyond[field.index] = true;
        }
    }

    /// Each number that a closed enum lacks is an unknown field of its own.
    #[cold]
    fn sift(&mut self, number: u32, run: &[u8], at: usize) {
        Unpacker::new(Kind::UInt64, run)
            .for_each(|raw| self.record(number, Payload::Varint(raw), at));
    }

    fn is_present(&self, field: &Field) -> bool {
        self.present & field.bit != 0 && (field.bit != LAST_BIT || self.beyond[field.index])
    }

    /// Unsets a singular field, or whichever member of its oneof is set.
    #[cold]
    fn displace(&mut self, field: &'static Field) {
        let alone = [field];
        for rival in field.oneof.map_or(&alone[..], |oneof| &self.ty.oneofs()[oneof].fields) {
            if self.is_present(rival) {
                match rival.bit {
                    LAST_BIT => self.beyond[rival.index] = false,
                    bit => self.present &= !bit,
                }
                self.visitor.unset(rival);
            }
        }
    }
}

/// Gives the visitor a record that overrides nothing. If that sets a singular field, it gives the
/// field's bit, and else zero.
#[inline(always)]
fn hand_over<'b>(
    field: &'static Field,
    payload: Payload<'b>,
    at: usize,
    visitor: &mut impl Visitor<'b>,
) -> u64 {
    if field.role == Role::Singular {
        // Only a varint with no low bits can lose them all to its type.
        let is_blank = || match payload {
            Payload::Varint(raw) => raw as u32 == 0 && field.kind.decode(raw) == 0,
            _ => payload.is_zero(),
        };
        if !field.is_set_by(is_blank) {
            return 0;
        }
        visitor.set(field, payload, at);
        return field.bit;
    }
    match (field.role, payload) {
        (Role::Map, Payload::Delimited(entry)) => visitor.entry(field, entry, at),
        (Role::Numbers, Payload::Delimited([])) => {}
        (Role::Numbers, Payload::Delimited(run)) => visitor.run(field, run, at),
        _ => visitor.push(field, payload, at),
    }
    0
}

/// The field that takes a record, and its value. `None` means that the record is an unknown field.
#[inline(always)]
pub(super) fn recognise<'p>(
    ty: &'static MessageType,
    mut number: u32,
    mut payload: Payload<'p>,
) -> Option<(&'static Field, Payload<'p>)> {
    if let Payload::Group(body) = payload
        && ty.is_message_set
        && number == message_set::ITEM
        && let Some((extension, bytes)) = message_set::item(body)
    {
        (number, payload) = (extension, Payload::Delimited(bytes));
    }
    let field = ty.field(number)?;
    accepts(field, payload).then_some((field, payload))
}

#[inline(always)]
fn accepts(field: &Field, payload: Payload) -> bool {
    match (payload, field.kind, field.shape) {
        (Payload::Delimited(entry), _, Shape::Map { value, .. }) => match value.kind {
            Kind::Enum(ty) if ty.closed => admits_entry(value, entry),
            _ => true,
        },
        (Payload::Delimited(_), _, Shape::Repeated) => !field.is_group(),
        (Payload::Varint(raw), Kind::Enum(ty), _) => ty.admits(raw as i32),
        _ => payload.wire_type() == field.wire,
    }
}

/// An entry whose closed enum has an unnamed number is an unknown field as a whole.
#[cold]
fn admits_entry(value: &Field, entry: &[u8]) -> bool {
    let is_value =
        |(n, found): &(u32, Payload)| *n == value.number && found.wire_type() == value.wire;
    WireRecords(entry).filter(is_value).all(|(_, payload)| accepts(value, payload))
}

/// One value that borrows from its record: a number, or else a string, bytes or a checked message.
#[derive(Clone, Copy, Default, Eq)]
pub struct Datum<'b> {
    /// In the form that [`Kind`] describes.
    pub number: u64,
    pub bytes: &'b [u8],
}

impl PartialEq for Datum<'_> {
    /// The last byte settles most pairs without a call, and `memcmp` is very slow on the dangling
    /// pointer of an empty slice.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let outside = |datum: &Self| (datum.number, datum.bytes.len(), datum.bytes.last().copied());
        outside(self) == outside(other) && (self.bytes.len() < 2 || self.bytes == other.bytes)
    }
}

impl Hash for Datum<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.bytes.is_empty() { state.write_u64(self.number) } else { state.write(self.bytes) }
    }
}

impl<'b> Datum<'b> {
    #[inline(always)]
    pub fn new(kind: Kind, payload: Payload<'b>) -> Self {
        match payload {
            Payload::Delimited(bytes) | Payload::Group(bytes) => Self { number: 0, bytes },
            _ => Self { number: kind.decode(payload.raw_number()), bytes: &[] },
        }
    }

    /// A map's key, in a form that sorts as keys of `kind` do: numbers by value, strings bytewise.
    #[inline(always)]
    pub fn rank(self, kind: Kind) -> impl Ord + use<'b> {
        // Keys mostly differ in their first byte, which spares the call to `memcmp`.
        let first = self.bytes.first().map(|first| (*first, self.bytes));
        (self.number ^ u64::from(kind.is_signed()) << 63, first)
    }

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.number == 0 && self.bytes.is_empty()
    }
}

/// The key and the value of an entry of the map `field`. A missing part reads as its default.
///
/// It gives `None` if a part repeats or is unknown. Such an entry has to be read as a level.
#[inline(always)]
pub fn entry<'b>(field: &Field, bytes: &'b [u8]) -> Option<[Datum<'b>; 2]> {
    let Shape::Map { key, value } = field.shape else { return None };
    match full_entry(key, value, bytes) {
        Some([k, v]) => Some([Datum::new(key.kind, k), Datum::new(value.kind, v)]),
        None => partial_entry(value, bytes),
    }
}

/// The records of an entry that has exactly a key and then a value, as every writer's do.
#[inline(always)]
pub(super) fn full_entry<'b>(
    key: &Field,
    value: &Field,
    entry: &'b [u8],
) -> Option<[Payload<'b>; 2]> {
    let mut records = WireRecords(entry);
    let (Some((1, k)), Some((2, v))) = (records.next(), records.next()) else { return None };
    let fits = records.0.is_empty() && k.wire_type() == key.wire && v.wire_type() == value.wire;
    fits.then_some([k, v])
}

#[cold]
fn partial_entry<'b>(value: &Field, bytes: &'b [u8]) -> Option<[Datum<'b>; 2]> {
    struct Parts<'b>(Option<[Datum<'b>; 2]>);

    impl<'b> Visitor<'b> for Parts<'b> {
        fn push(&mut self, _: &'static Field, _: Payload<'b>, _: usize) {}
        fn set(&mut self, field: &'static Field, payload: Payload<'b>, _: usize) {
            self.0
                .iter_mut()
                .for_each(|parts| parts[field.index] = Datum::new(field.kind, payload));
        }
        fn run(&mut self, _: &'static Field, _: &'b [u8], _: usize) {}
        fn entry(&mut self, _: &'static Field, _: &'b [u8], _: usize) {}
        fn merge(&mut self, _: &'static Field, _: &'b [u8]) {
            self.0 = None;
        }
        fn unset(&mut self, _: &'static Field) {
            self.0 = None;
        }
        fn unknown(&mut self, _: u32, _: Payload<'b>) {
            self.0 = None;
        }
    }

    let default = Datum { number: value.default_value().number(), bytes: &[] };
    let mut reader = LevelReader::new(value.owner, Parts(Some([Datum::default(), default])));
    reader.read_at_once(bytes);
    reader.visitor.0
}

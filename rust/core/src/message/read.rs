//! The one reader of a level, with protobuf's rules for reading: which field takes a record, when a
//! field is present, how repeats and oneofs combine, packing, and map entries.
//!
//! It builds nothing. A [`Visitor`] keeps what it needs: values, positions or a row.

use std::hash::{Hash, Hasher};

use prost::encoding::{DecodeContext, decode_key, skip_field};
use prost::{DecodeError, Message as _};

use super::Numbers;
use crate::interrupt::{STRIDE, Ticker};
use crate::wire::{self, Buf, BufMut, Payload, Records, WireType, message_set};
use crate::{Field, Kind, MessageType, Result, Shape};

/// Takes the fields of a level in wire order. `at` is where a record's value starts in the input.
pub(super) trait Visitor<'b>: Send + Sync {
    /// The value of a singular field that is unset, or the next element of a repeated one.
    fn value(&mut self, field: &'static Field, payload: Payload<'b>, at: usize);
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

    /// Called now and then in a large level. See [`Ticker::tick_with`].
    fn make_room(&mut self) -> Result<()> {
        Ok(())
    }
}

/// It does not look inside strings or children, so [`crate::check`] has to accept the input first.
pub(super) struct Reader<'b, V> {
    ty: &'static MessageType,
    by_number: &'static [Option<&'static Field>],
    bytes: &'b [u8],
    present: FieldSet,
    /// See [`Field::oneof_bit`].
    oneofs: u64,
    pub(super) visitor: V,
}

impl<'b, V: Visitor<'b>> prost::Message for Reader<'b, V> {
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
        match self.by_number.get(number as usize) {
            Some(Some(field)) if field.usual_wire == Some(wire) => self.field(field, payload, at),
            _ => self.unusual(number, payload, at),
        }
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
        (self.bytes, self.present, self.oneofs) = Default::default();
    }
}

impl<'b, V: Visitor<'b>> Reader<'b, V> {
    #[inline(always)]
    pub(super) fn new(ty: &'static MessageType, visitor: V) -> Self {
        let (bytes, present, oneofs) = Default::default();
        Self { ty, by_number: ty.fields_by_number(), bytes, present, oneofs, visitor }
    }

    /// Reads checked bytes, which merge into any that were read before. Only a large level can
    /// fail, by an interrupt or for lack of memory.
    #[inline(always)]
    pub(super) fn read(&mut self, bytes: &'b [u8]) -> Result<()> {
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
        // Checked bytes cannot fail.
        _ = self.merge(bytes);
    }

    /// The loop of prost's `merge`, with pauses.
    #[inline(never)]
    fn read_large(&mut self, mut bytes: &'b [u8]) -> Result<()> {
        let mut ticker = Ticker::default();
        self.bytes = bytes;
        while let Ok((number, wire)) = decode_key(&mut bytes)
            && self.merge_field(number, wire, &mut bytes, DecodeContext::default()).is_ok()
        {
            ticker.tick_with(0, || self.visitor.make_room())?;
        }
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, field: &'static Field, payload: Payload<'b>, at: usize) {
        match (field.shape, payload) {
            (Shape::Singular, _) => self.singular(field, payload, at),
            (Shape::Map { .. }, _) => self.visitor.entry(field, payload.bytes(), at),
            (_, Payload::Delimited(run)) if field.kind.is_number() => {
                if !run.is_empty() {
                    self.visitor.run(field, run, at);
                }
            }
            _ => self.visitor.value(field, payload, at),
        }
    }

    #[inline(always)]
    fn singular(&mut self, field: &'static Field, payload: Payload<'b>, at: usize) {
        if self.present.contains(field) || self.oneofs & field.oneof_bit != 0 {
            if self.present.contains(field) && field.kind.message().is_some() {
                return self.visitor.merge(field, payload.bytes());
            }
            self.displace(field);
        }
        if field.is_set_by(|| Datum::new(field.kind, payload).is_blank()) {
            self.present.toggle(field);
            self.oneofs |= field.oneof_bit;
            self.visitor.value(field, payload, at);
        }
    }

    /// Unsets a singular field, or whichever member of its oneof is set.
    #[cold]
    fn displace(&mut self, field: &'static Field) {
        let alone = [field];
        for rival in field.oneof.map_or(&alone[..], |oneof| &self.ty.oneofs()[oneof].fields) {
            if self.present.contains(rival) {
                self.present.toggle(rival);
                self.visitor.unset(rival);
            }
        }
    }

    #[inline(never)]
    fn unusual(&mut self, number: u32, payload: Payload<'b>, at: usize) {
        match recognise(self.ty, number, payload) {
            None => self.visitor.unknown(number, payload),
            // Each number that a closed enum lacks is an unknown field of its own.
            Some((Field { kind: Kind::Enum(ty), .. }, Payload::Delimited(run))) if ty.closed => {
                for raw in Numbers::new(Kind::UInt64, run) {
                    self.unusual(number, Payload::Varint(raw), at);
                }
            }
            Some((field, payload)) => self.field(field, payload, at),
        }
    }
}

/// A bit for each field. Only a type with over 64 fields can need an allocation.
#[derive(Default)]
struct FieldSet {
    first: u64,
    rest: Vec<bool>,
}

impl FieldSet {
    #[inline(always)]
    fn contains(&self, field: &Field) -> bool {
        match field.index {
            ..64 => self.first >> field.index & 1 != 0,
            index => self.rest.get(index) == Some(&true),
        }
    }

    #[inline(always)]
    fn toggle(&mut self, field: &Field) {
        #[cold]
        fn toggle_rest(rest: &mut Vec<bool>, field: &Field) {
            rest.resize(field.owner.fields().len(), false);
            rest[field.index] ^= true;
        }
        match field.index {
            ..64 => self.first ^= 1 << field.index,
            _ => toggle_rest(&mut self.rest, field),
        }
    }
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
    Records(entry).filter(is_value).all(|(_, payload)| accepts(value, payload))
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
pub(super) fn entry<'b>(field: &Field, bytes: &'b [u8]) -> Option<[Datum<'b>; 2]> {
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
    let mut records = Records(entry);
    let (Some((1, k)), Some((2, v))) = (records.next(), records.next()) else { return None };
    let fits = records.0.is_empty() && k.wire_type() == key.wire && v.wire_type() == value.wire;
    fits.then_some([k, v])
}

#[cold]
fn partial_entry<'b>(value: &Field, bytes: &'b [u8]) -> Option<[Datum<'b>; 2]> {
    struct Parts<'b>(Option<[Datum<'b>; 2]>);

    impl<'b> Visitor<'b> for Parts<'b> {
        fn value(&mut self, field: &'static Field, payload: Payload<'b>, _: usize) {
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
    let mut reader = Reader::new(value.owner, Parts(Some([Datum::default(), default])));
    reader.read_at_once(bytes);
    reader.visitor.0
}

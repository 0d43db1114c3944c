//! Protobuf's rules for reading: which records a field takes, and how repeats combine.

use super::{Level, Message, Numbers, Packed, Value, encode, orderly};
use crate::interrupt::Ticker;
use crate::wire::{
    self, Buf, BufMut, Codec, DecodeContext, Payload, Records, WireType, message_set,
};
use crate::{Chunk, Field, Kind, MessageType, Shape};

/// A level is a prost message. It does not look inside strings or children, so [`crate::check`]
/// has to accept the input first.
impl Codec for Level<'_> {
    #[inline]
    fn merge_field(
        &mut self,
        number: u32,
        wire: WireType,
        buf: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), prost::DecodeError> {
        let mut rest = buf.chunk();
        let Ok(payload) = wire::payload(number, wire, &mut rest) else {
            // prost's error has no public constructor, so let prost find the fault itself.
            return wire::skip_field(wire, number, buf, context);
        };
        self.absorb(number, payload);
        buf.advance(buf.chunk().len() - rest.len());
        Ok(())
    }

    #[inline]
    fn encode_raw(&self, out: &mut impl BufMut) {
        encode::write(self, out);
    }

    #[inline]
    fn encoded_len(&self) -> usize {
        encode::size(self)
    }

    fn clear(&mut self) {
        *self = Self::new(self.ty());
    }
}

impl<'a> Level<'a> {
    #[inline]
    pub(super) fn decode(
        ty: &'static MessageType,
        depth: usize,
        pieces: impl Iterator<Item = Chunk<'a>>,
    ) -> Self {
        let mut level = Self::new(ty);
        for piece in pieces {
            level.source = (piece.clone(), depth);
            // Checked bytes cannot fail.
            _ = level.merge(&*piece);
        }
        level.source.0 = Chunk::EMPTY;
        level
    }

    /// [`Self::decode`] for a level that may take long, or much memory.
    #[inline(never)]
    pub(super) fn decode_large(
        ty: &'static MessageType,
        depth: usize,
        pieces: impl Iterator<Item = Chunk<'a>>,
    ) -> crate::Result<Self> {
        let (mut level, mut ticker) = (Self::new(ty), Ticker::default());
        for piece in pieces {
            level.source = (piece.clone(), depth);
            for (number, payload) in Records(&piece) {
                level.absorb(number, payload);
                ticker.tick_with(0, || {
                    level.fields.iter_mut().try_for_each(|(_, value)| value.make_room())
                })?;
            }
        }
        level.source.0 = Chunk::EMPTY;
        Ok(level)
    }

    #[inline]
    fn absorb(&mut self, number: u32, payload: Payload) {
        let Some((field, payload)) = recognise(self.ty(), number, payload) else {
            return payload.put(number, self.unknown.make_mut());
        };
        if let (Kind::Enum(ty), Payload::Delimited(run)) = (field.kind, payload)
            && ty.closed
        {
            return Numbers::new(Kind::UInt64, run).for_each(|raw| self.absorb_one(number, raw));
        }
        let found = self.find(field);
        let source = Source { bytes: &self.source.0, depth: self.source.1 };
        match found {
            Ok(at) => {
                self.shadowed |= source.merge_into(&mut self.fields[at].1, field, payload);
                self.drop_if_blank(at);
            }
            Err(at) => {
                let (value, dropped) = source.first(field, payload);
                self.shadowed |= self.insert(at, field, value) | dropped;
            }
        }
    }

    #[cold]
    fn absorb_one(&mut self, number: u32, raw: u64) {
        self.absorb(number, Payload::Varint(raw));
    }
}

/// The field that takes a record, and its value. `None` means that the record is an unknown field.
#[inline(always)]
pub(super) fn recognise<'p>(
    ty: &'static MessageType,
    number: u32,
    payload: Payload<'p>,
) -> Option<(&'static Field, Payload<'p>)> {
    let (number, payload) = unwrap_item(ty, number, payload);
    let field = ty.field(number)?;
    accepts(field, payload).then_some((field, payload))
}

#[inline(always)]
fn unwrap_item<'p>(ty: &MessageType, number: u32, payload: Payload<'p>) -> (u32, Payload<'p>) {
    if let Payload::Group(body) = payload
        && ty.is_message_set
        && number == message_set::ITEM
        && let Some((number, bytes)) = message_set::item(body)
    {
        return (number, Payload::Delimited(bytes));
    }
    (number, payload)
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

/// The checked bytes of one level, and the bound on that level's depth.
#[derive(Clone, Copy)]
pub(super) struct Source<'s, 'a> {
    pub(super) bytes: &'s Chunk<'a>,
    pub(super) depth: usize,
}

impl<'a> Source<'_, 'a> {
    #[inline(always)]
    pub(super) fn element(self, kind: Kind, payload: Payload) -> Value<'a> {
        Value::decode(kind, payload, self.bytes, self.depth.saturating_sub(1))
    }

    /// The value after a field's first record, and whether any data was dropped.
    #[inline(always)]
    fn first(self, field: &Field, payload: Payload) -> (Value<'a>, bool) {
        if field.is_singular() {
            return (self.element(field.kind, payload), false);
        }
        let mut value = Value::unset(field);
        let dropped = self.merge_into(&mut value, field, payload);
        (value, dropped)
    }

    /// Applies a further record to a field's value, and says whether any data was dropped.
    #[inline]
    fn merge_into(self, value: &mut Value<'a>, field: &Field, payload: Payload) -> bool {
        match (value, payload, field.shape) {
            (Value::List(list), ..) => list.make_mut().push(self.element(field.kind, payload)),
            (Value::Map(map), Payload::Delimited(entry), Shape::Map { key, value }) => {
                let (key, value, dropped) = self.entry(key, value, entry);
                return map.make_mut().insert(key, value) | dropped;
            }
            (Value::Packed(packed), Payload::Delimited(run), _) => {
                self.add_run(packed, field.kind, run)
            }
            (Value::Packed(packed), ..) => {
                packed.push(field.kind, self.element(field.kind, payload).number());
            }
            (Value::Message(message), Payload::Delimited(more) | Payload::Group(more), _) => {
                message.join(self.bytes.slice(more));
            }
            (value, ..) => {
                *value = self.element(field.kind, payload);
                return true;
            }
        }
        false
    }

    fn add_run(self, packed: &mut Packed<'a>, kind: Kind, run: &[u8]) {
        match kind {
            Kind::Enum(ty) if ty.closed => Numbers::new(kind, run)
                .filter(|number| ty.admits(*number as i32))
                .for_each(|number| packed.push(kind, number)),
            _ if packed.bytes().is_empty() => *packed = Packed::new(self.bytes.slice(run)),
            _ => packed.extend_run(run),
        }
    }

    /// A map entry's key and value, and whether any data was dropped.
    #[inline(always)]
    pub(super) fn entry(
        self,
        key: &Field,
        value: &Field,
        entry: &[u8],
    ) -> (Value<'a>, Value<'a>, bool) {
        let inner = Self { depth: self.depth.saturating_sub(1), ..self };
        if let Some([k, v]) = orderly::entry(key, value, entry) {
            return (inner.element(key.kind, k), inner.element(value.kind, v), false);
        }
        inner.unusual_entry(key, value, entry)
    }

    #[cold]
    fn unusual_entry(
        self,
        key: &Field,
        value: &Field,
        entry: &[u8],
    ) -> (Value<'a>, Value<'a>, bool) {
        let level = Level::decode(key.owner, self.depth, std::iter::once(self.bytes.slice(entry)));
        let read = |field| level.get(field).cloned().unwrap_or_else(|| field.default_value());
        (read(key), read(value), level.shadowed || !level.unknown.is_empty())
    }
}

impl<'a> Value<'a> {
    /// One value of `kind` from a record in `source`. A message gets `depth` as its bound.
    #[inline(always)]
    pub(crate) fn decode(kind: Kind, payload: Payload, source: &Chunk<'a>, depth: usize) -> Self {
        match (payload, kind) {
            (Payload::Delimited(bytes) | Payload::Group(bytes), Kind::Message(ty)) => {
                Self::Message(Message::wire(ty, source.slice(bytes), depth))
            }
            (Payload::Delimited(bytes) | Payload::Group(bytes), _) => {
                Self::Bytes(source.slice(bytes))
            }
            _ => Self::Number(kind.decode(payload.raw_number())),
        }
    }
}

/// What decoding the whole level would give for `field`.
#[inline]
pub(super) fn one_field<'a>(
    field: &'static Field,
    depth: usize,
    pieces: &[Chunk<'a>],
) -> Option<Value<'a>> {
    let (ty, mut found) = (field.owner, None);
    for bytes in pieces {
        let source = Source { bytes, depth };
        for (number, payload) in Records(bytes) {
            let (number, payload) = unwrap_item(ty, number, payload);
            if number == field.number {
                match &mut found {
                    _ if !accepts(field, payload) => {}
                    None => found = Some(source.first(field, payload).0),
                    Some(value) => _ = source.merge_into(value, field, payload),
                }
            } else if field.oneof.is_some()
                && found.is_some()
                && recognise(ty, number, payload)
                    .is_some_and(|(other, _)| other.oneof == field.oneof)
            {
                found = None;
            }
        }
    }
    found
}

/// The member of a oneof that came last.
pub(super) fn last_member(
    ty: &'static MessageType,
    oneof: usize,
    pieces: &[Chunk],
) -> Option<&'static Field> {
    let records = pieces.iter().flat_map(|piece| Records(piece));
    let fields = records.filter_map(|(number, payload)| Some(recognise(ty, number, payload)?.0));
    fields.filter(|field| field.oneof == Some(oneof)).last()
}

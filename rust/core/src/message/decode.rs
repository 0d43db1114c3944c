//! Makes values of what the reader finds: a whole [`Level`], or one field.

use super::read::{self, Datum, LevelReader, Visitor};
use super::{Level, Message, Value};
use crate::interrupt::Ticker;
use crate::wire::Payload;
use crate::{Chunk, Field, Kind, MessageType, Result, Shape};

/// Where values go.
trait Store<'a>: Send + Sync {
    /// The value of a field, which starts as `first` if it is unset. `None` skips the field.
    fn slot(
        &mut self,
        field: &'static Field,
        first: impl FnOnce() -> Value<'a>,
    ) -> Option<&mut Value<'a>>;
    fn unset(&mut self, field: &Field);
    fn unknown(&mut self, _number: u32, _payload: Payload) {}
    fn mark_shadowed(&mut self) {}
    fn make_room(&mut self) -> Result<()>;
}

impl<'a> Store<'a> for Level<'a> {
    #[inline(always)]
    fn slot(
        &mut self,
        field: &'static Field,
        first: impl FnOnce() -> Value<'a>,
    ) -> Option<&mut Value<'a>> {
        let found = self.find(field);
        let (Ok(at) | Err(at)) = found;
        if found.is_err() {
            self.insert_at(at, field, first());
        }
        Some(&mut self.fields[at].1)
    }

    fn unset(&mut self, field: &Field) {
        self.take(field);
        self.mark_shadowed();
    }

    fn unknown(&mut self, number: u32, payload: Payload) {
        payload.put(number, self.unknown.make_mut());
    }

    fn mark_shadowed(&mut self) {
        self.shadowed = true;
    }

    fn make_room(&mut self) -> Result<()> {
        self.fields.iter_mut().try_for_each(|(_, value)| value.make_room())
    }
}

struct OneField<'a>(&'static Field, Option<Value<'a>>);

impl<'a> Store<'a> for OneField<'a> {
    #[inline(always)]
    fn slot(
        &mut self,
        field: &'static Field,
        first: impl FnOnce() -> Value<'a>,
    ) -> Option<&mut Value<'a>> {
        (field == self.0).then(|| self.1.get_or_insert_with(first))
    }

    fn unset(&mut self, field: &Field) {
        self.1.take_if(|_| field == self.0);
    }

    fn make_room(&mut self) -> Result<()> {
        self.1.as_mut().map_or(Ok(()), Value::make_room)
    }
}

struct ValueMaker<'a, S> {
    store: S,
    /// The piece that is being read, which values are slices of.
    piece: Chunk<'a>,
    /// The bound on the depth of the level's children.
    below: usize,
}

impl<'a, S: Store<'a>> Visitor<'_> for ValueMaker<'a, S> {
    #[inline(always)]
    fn set(&mut self, field: &'static Field, payload: Payload, _: usize) {
        let value =
            || Value::of(field.kind, Datum::new(field.kind, payload), &self.piece, self.below);
        self.store.slot(field, value);
    }

    #[inline(always)]
    fn push(&mut self, field: &'static Field, payload: Payload, _: usize) {
        let datum = Datum::new(field.kind, payload);
        match self.store.slot(field, || Value::unset(field)) {
            Some(Value::List(list)) => list.push_with(
                #[inline(always)]
                || Value::of(field.kind, datum, &self.piece, self.below),
            ),
            Some(Value::Packed(packed)) => packed.push(field.kind, datum.number),
            _ => {}
        }
    }

    #[inline]
    fn run(&mut self, field: &'static Field, run: &[u8], _: usize) {
        if let Some(Value::Packed(packed)) = self.store.slot(field, || Value::unset(field)) {
            packed.append(self.piece.slice(run));
        }
    }

    #[inline]
    fn entry(&mut self, field: &'static Field, entry: &[u8], _: usize) {
        let Shape::Map { key, value } = field.shape else { return };
        let Some(Value::Map(map)) = self.store.slot(field, || Value::unset(field)) else { return };
        let parts = read::entry(field, entry);
        let [key, value] = match parts {
            Some([k, v]) => [(key, k), (value, v)].map(|(part, datum)| {
                Value::of(part.kind, datum, &self.piece, self.below.saturating_sub(1))
            }),
            None => unusual_entry([key, value], self.piece.slice(entry), self.below),
        };
        if map.make_mut().insert(key, value) || parts.is_none() {
            self.store.mark_shadowed();
        }
    }

    #[cold]
    fn merge(&mut self, field: &'static Field, piece: &[u8]) {
        if let Some(Value::Message(message)) = self.store.slot(field, || Value::unset(field)) {
            message.join(self.piece.slice(piece));
        }
    }

    fn unset(&mut self, field: &'static Field) {
        self.store.unset(field);
    }

    fn unknown(&mut self, number: u32, payload: Payload) {
        self.store.unknown(number, payload);
    }

    fn make_room(&mut self) -> Result<()> {
        self.store.make_room()
    }
}

#[cold]
fn unusual_entry<'a>(parts: [&Field; 2], entry: Chunk<'a>, depth: usize) -> [Value<'a>; 2] {
    let mut level = Level::decode_at_once(parts[0].owner, depth, entry);
    parts.map(|part| level.take(part).unwrap_or_else(|| part.default_value()))
}

#[inline(always)]
fn reader<'a, 'b, S: Store<'a>>(
    ty: &'static MessageType,
    depth: usize,
    store: S,
) -> LevelReader<'b, ValueMaker<'a, S>> {
    LevelReader::new(ty, ValueMaker { store, piece: Chunk::EMPTY, below: depth.saturating_sub(1) })
}

impl<'a> Level<'a> {
    /// Decodes checked `pieces`, of at most `depth` levels. `hold` says how values keep a piece.
    #[inline]
    pub(super) fn decode<'p, 'c>(
        ty: &'static MessageType,
        depth: usize,
        pieces: &'p [Chunk<'c>],
        hold: impl Fn(&'p Chunk<'c>) -> Chunk<'a>,
    ) -> Result<Self> {
        let (mut reader, mut ticker) = (reader(ty, depth, Self::new(ty)), Ticker::default());
        for piece in pieces {
            reader.visitor.piece = hold(piece);
            reader.read(piece)?;
            ticker.tick_with(piece.len(), || reader.visitor.make_room())?;
        }
        Ok(reader.visitor.store)
    }

    /// [`Self::decode`] that cannot be interrupted.
    pub(super) fn decode_at_once(ty: &'static MessageType, depth: usize, bytes: Chunk<'a>) -> Self {
        let mut reader = reader(ty, depth, Self::new(ty));
        reader.visitor.piece = bytes.clone();
        reader.read_at_once(&bytes);
        reader.visitor.store
    }
}

/// What decoding the whole level would give for `field`. It cannot be interrupted.
#[inline]
pub(super) fn one_field<'a>(
    field: &'static Field,
    depth: usize,
    pieces: &[Chunk<'a>],
) -> Option<Value<'a>> {
    let mut reader = reader(field.owner, depth, OneField(field, None));
    for piece in pieces {
        reader.visitor.piece = piece.clone();
        reader.read_at_once(piece);
    }
    reader.visitor.store.1
}

impl<'a> Value<'a> {
    /// A value of `kind` from a datum in `source`. A message gets `depth` as its bound.
    #[inline(always)]
    pub(crate) fn of(kind: Kind, datum: Datum, source: &Chunk<'a>, depth: usize) -> Self {
        match kind {
            Kind::Message(ty) => Self::Message(Message::wire(ty, source.slice(datum.bytes), depth)),
            Kind::String | Kind::Bytes => Self::Bytes(source.slice(datum.bytes)),
            _ => Self::Number(datum.number),
        }
    }

    /// A number, a string or bytes, borrowed.
    #[inline(always)]
    pub fn datum(&self) -> Datum<'_> {
        Datum { number: self.number(), bytes: self.bytes() }
    }
}

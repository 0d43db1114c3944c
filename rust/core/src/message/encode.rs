//! Protobuf's rules for writing a level. Measuring and both ways of writing follow them as sinks.

use super::{Level, List, Map, Message, Packed, Value};
use crate::wire::{self, BufMut, Payload, WireType, message_set};
use crate::{Field, Kind, Shape};

pub(super) trait Sink: Sized {
    fn key(&mut self, number: u32, wire: WireType);
    fn record(&mut self, number: u32, payload: Payload);
    /// A length-delimited field. `body` writes `len` bytes, unless the sink encodes them afresh.
    fn delimited(&mut self, number: u32, len: usize, body: impl FnOnce(&mut Self));
    fn raw(&mut self, bytes: &[u8]);
    fn message(&mut self, message: &Message);

    #[inline]
    fn run(&mut self, _: Kind, packed: &Packed) {
        self.raw(packed.bytes());
    }

    #[inline]
    fn unknown(&mut self, encoded: &[u8]) {
        self.raw(encoded);
    }

    #[inline]
    fn list(&mut self, field: &Field, list: &List) {
        list.iter().for_each(|value| element(field, value, self));
    }

    #[inline]
    fn map(&mut self, number: u32, fields: [&Field; 2], map: &Map) {
        for (key, value) in map.entries() {
            entry(number, [(fields[0], key), (fields[1], value)].into_iter(), self);
        }
    }
}

#[inline]
pub(super) fn level(level: &Level, sink: &mut impl Sink) {
    for (field, value) in level.fields() {
        whole_field(field, value, sink);
    }
    if !level.unknown().is_empty() {
        sink.unknown(level.unknown());
    }
}

#[inline(always)]
fn whole_field(field: &Field, value: &Value, sink: &mut impl Sink) {
    match value {
        Value::Map(_) | Value::Packed(_) | Value::List(_) => container(field, value, sink),
        _ => element(field, value, sink),
    }
}

fn container(field: &Field, value: &Value, sink: &mut impl Sink) {
    match (value, field.shape) {
        (Value::Map(map), Shape::Map { key, value }) => sink.map(field.number, [key, value], map),
        (Value::Packed(packed), _) if field.packed => {
            sink.delimited(field.number, packed.bytes().len(), |sink| sink.run(field.kind, packed));
        }
        (Value::List(list), _) => sink.list(field, list),
        _ => value.elements(field.kind).for_each(|value| element(field, &value, sink)),
    }
}

/// A map entry. Both the key and the value are written, even if they are defaults.
#[inline(always)]
pub(super) fn entry<'v>(
    number: u32,
    parts: impl Iterator<Item = (&'v Field, &'v Value<'v>)> + Clone,
    sink: &mut impl Sink,
) {
    let mut size = Size(0);
    parts.clone().for_each(|(field, value)| element(field, value, &mut size));
    sink.delimited(number, size.0, |sink| {
        parts.for_each(|(field, value)| element(field, value, sink))
    });
}

#[inline(always)]
fn element(field: &Field, value: &Value, sink: &mut impl Sink) {
    match value {
        Value::Bytes(bytes) => sink.record(field.number, Payload::Delimited(bytes)),
        Value::Message(message) if field.is_group() || field.is_extension => {
            legacy(field, message, sink)
        }
        Value::Message(message) => child(field.number, message, sink),
        _ => sink.record(field.number, field.kind.encode(value.number())),
    }
}

#[inline(always)]
fn child(number: u32, message: &Message, sink: &mut impl Sink) {
    sink.delimited(number, message.size(), |sink| sink.message(message));
}

#[cold]
fn legacy(field: &Field, message: &Message, sink: &mut impl Sink) {
    if field.is_group() {
        sink.key(field.number, WireType::StartGroup);
        sink.message(message);
        sink.key(field.number, WireType::EndGroup);
    } else if field.owner.is_message_set && field.is_singular() {
        sink.key(message_set::ITEM, WireType::StartGroup);
        sink.record(message_set::TYPE_ID, Payload::Varint(field.number.into()));
        child(message_set::MESSAGE, message, sink);
        sink.key(message_set::ITEM, WireType::EndGroup);
    } else {
        child(field.number, message, sink);
    }
}

#[inline]
pub(super) fn size(values: &Level) -> usize {
    let mut size = Size(0);
    level(values, &mut size);
    size.0
}

pub(super) fn write(values: &Level, out: &mut impl BufMut) {
    level(values, &mut Copying(out));
}

pub(super) fn field_size(field: &Field, value: &Value) -> usize {
    let mut size = Size(0);
    whole_field(field, value, &mut size);
    size.0
}

#[inline(always)]
pub(super) fn write_field(field: &Field, value: &Value, out: &mut Vec<u8>) {
    whole_field(field, value, &mut Copying(out));
}

#[inline(always)]
pub(super) fn write_element(field: &Field, value: &Value, out: &mut Vec<u8>) {
    element(field, value, &mut Copying(out));
}

#[inline]
pub(super) fn write_entry<'v>(
    number: u32,
    parts: [(&'v Field, &'v Value<'v>); 2],
    out: &mut Vec<u8>,
) {
    entry(number, parts.into_iter(), &mut Copying(out));
}

/// Counts bytes. Children know their own size, so it never goes below one level.
struct Size(usize);

impl Sink for Size {
    #[inline(always)]
    fn key(&mut self, number: u32, _: WireType) {
        self.0 += wire::key_len(number);
    }

    #[inline(always)]
    fn record(&mut self, number: u32, payload: Payload) {
        self.0 += payload.size(number);
    }

    #[inline(always)]
    fn delimited(&mut self, number: u32, len: usize, _: impl FnOnce(&mut Self)) {
        self.0 += wire::key_len(number) + wire::delimited_len(len);
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.0 += bytes.len();
    }

    #[inline(always)]
    fn message(&mut self, message: &Message) {
        self.0 += message.size();
    }

    #[inline]
    fn list(&mut self, field: &Field, list: &List) {
        let totals = list.totals();
        let (keys, prefixes) = if field.is_group() { (2, 0) } else { (1, totals.prefixes) };
        self.0 +=
            keys * wire::key_len(field.number) * list.len() + prefixes as usize + totals.bytes;
    }
}

/// Writes children, runs and unknown fields as they came in.
struct Copying<'o, B>(&'o mut B);

impl<B: BufMut> Sink for Copying<'_, B> {
    #[inline(always)]
    fn key(&mut self, number: u32, wire: WireType) {
        wire::put_key(number, wire, self.0);
    }

    #[inline(always)]
    fn record(&mut self, number: u32, payload: Payload) {
        payload.put(number, self.0);
    }

    #[inline(always)]
    fn delimited(&mut self, number: u32, len: usize, body: impl FnOnce(&mut Self)) {
        self.key(number, WireType::LengthDelimited);
        wire::put_varint(len as u64, self.0);
        body(self);
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.0.put_slice(bytes);
    }

    #[inline(always)]
    fn message(&mut self, message: &Message) {
        message.write(self.0);
    }
}

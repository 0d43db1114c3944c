//! Protobuf's rules for writing: presence, packing, map entries, groups and MessageSets.
//!
//! They are written once, over a [`Sink`]. A sink counts bytes, fills a buffer of the right size, or
//! is a [`FieldWriter`], which takes fields whose lengths are not yet known.

use super::{Level, List, Map, Message, Packed, Value};
use crate::wire::{self, BufMut, Payload, WireType, message_set};
use crate::{Field, Kind, Shape};

/// A length-delimited field whose end has not been written.
#[derive(Clone, Copy, Default)]
pub struct Open {
    key: usize,
    length: usize,
    body: usize,
    expected: usize,
}

pub(super) trait Sink: Sized {
    fn key(&mut self, number: u32, wire: WireType);
    fn record(&mut self, number: u32, payload: Payload);
    /// Starts a length-delimited field of `len` bytes. Only a [`FieldWriter`] allows that to be wrong.
    fn open(&mut self, number: u32, len: usize) -> Open;
    fn raw(&mut self, bytes: &[u8]);
    fn message(&mut self, message: &Message);

    #[inline(always)]
    fn close(&mut self, _: Open) {}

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
            let open = sink.open(field.number, packed.bytes().len());
            sink.run(field.kind, packed);
            sink.close(open);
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
    let open = sink.open(number, size.0);
    parts.for_each(|(field, value)| element(field, value, sink));
    sink.close(open);
}

#[inline(always)]
fn element(field: &Field, value: &Value, sink: &mut impl Sink) {
    match value {
        Value::Bytes(bytes) => sink.record(field.number, Payload::Delimited(bytes)),
        Value::Message(message) => {
            let open = begin_child(field, message.size(), sink);
            sink.message(message);
            end_child(field, open, sink);
        }
        _ => sink.record(field.number, field.kind.encode(value.number())),
    }
}

#[inline(always)]
fn begin_child(field: &Field, len: usize, sink: &mut impl Sink) -> Open {
    if field.is_group() {
        sink.key(field.number, WireType::StartGroup);
        return Open::default();
    }
    if !is_set_item(field) {
        return sink.open(field.number, len);
    }
    sink.key(message_set::ITEM, WireType::StartGroup);
    sink.record(message_set::TYPE_ID, Payload::Varint(field.number.into()));
    sink.open(message_set::MESSAGE, len)
}

#[inline(always)]
fn end_child(field: &Field, open: Open, sink: &mut impl Sink) {
    if field.is_group() {
        return sink.key(field.number, WireType::EndGroup);
    }
    sink.close(open);
    if is_set_item(field) {
        sink.key(message_set::ITEM, WireType::EndGroup);
    }
}

#[inline(always)]
fn is_set_item(field: &Field) -> bool {
    field.is_extension && field.owner.is_message_set && field.is_singular()
}

#[inline]
pub(super) fn size(values: &Level) -> usize {
    let mut size = Size(0);
    level(values, &mut size);
    size.0
}

pub(super) fn copy(values: &Level, out: &mut impl BufMut) {
    level(values, &mut Copying(out));
}

pub(super) fn field_size(field: &Field, value: &Value) -> usize {
    let mut size = Size(0);
    whole_field(field, value, &mut size);
    size.0
}

#[inline(always)]
pub(super) fn copy_field(field: &Field, value: &Value, out: &mut Vec<u8>) {
    whole_field(field, value, &mut Copying(out));
}

#[inline(always)]
pub(super) fn copy_element(field: &Field, value: &Value, out: &mut Vec<u8>) {
    element(field, value, &mut Copying(out));
}

#[inline]
pub(super) fn copy_entry<'v>(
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
    fn open(&mut self, number: u32, len: usize) -> Open {
        self.0 += wire::key_len(number) + wire::varint_len(len as u64);
        Open::default()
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
    fn open(&mut self, number: u32, len: usize) -> Open {
        self.key(number, WireType::LengthDelimited);
        wire::put_varint(len as u64, self.0);
        Open::default()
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

/// Writes fields in the order in which they come, and corrects each length at its field's end.
pub struct FieldWriter {
    out: Vec<u8>,
    /// The packed field that the last value went into. The next value may join its run.
    run: Option<(u32, Open)>,
    /// Whether to write a blank value that sets nothing, so that it overrides an earlier one.
    pub keeps_blanks: bool,
}

impl FieldWriter {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { out: Vec::with_capacity(capacity), run: None, keeps_blanks: false }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.out
    }

    /// Writes one number, and says whether that set the field.
    #[inline]
    pub fn number(&mut self, field: &Field, number: u64) -> bool {
        if !field.packed {
            return self.scalar(field, field.kind.encode(number));
        }
        if self.run.is_none_or(|(current, _)| current != field.number) {
            self.end_run();
            self.run = Some((field.number, self.open(field.number, 0)));
        }
        field.kind.encode(number).put_value(&mut self.out);
        true
    }

    /// Writes one string or bytes value, and says whether that set the field.
    #[inline]
    pub fn bytes(&mut self, field: &Field, bytes: &[u8]) -> bool {
        self.scalar(field, Payload::Delimited(bytes))
    }

    #[inline(always)]
    fn scalar(&mut self, field: &Field, payload: Payload) -> bool {
        let is_written = !field.is_singular()
            || field.is_set_by(|| payload.is_zero())
            || field.owner.is_map_entry()
            || self.keeps_blanks;
        if is_written {
            self.end_run();
            self.record(field.number, payload);
        }
        is_written
    }

    /// Starts a field that holds a message, which [`Self::end`] finishes.
    #[inline]
    pub fn begin(&mut self, field: &Field) -> Open {
        self.end_run();
        begin_child(field, 0, self)
    }

    #[inline]
    pub fn end(&mut self, field: &Field, open: Open) {
        self.end_run();
        // An `Any` holds an empty message as unset bytes.
        if field.kind.message().is_none() && self.out.len() == open.body && !self.keeps_blanks {
            return self.cancel(open);
        }
        end_child(field, open, self);
    }

    /// Takes back a length-delimited field that was begun.
    pub fn cancel(&mut self, open: Open) {
        self.out.truncate(open.key);
    }

    /// What has been written, to add more to it. No run may be open.
    #[inline(always)]
    pub(super) fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }

    #[inline(always)]
    fn end_run(&mut self) {
        if let Some((_, open)) = self.run {
            self.run = None;
            self.close(open);
        }
    }

    #[inline(never)]
    fn correct_length(&mut self, Open { length, body, .. }: Open) {
        let (end, len) = (self.out.len(), self.out.len() - body);
        let start = length + wire::varint_len(len as u64);
        if start != body {
            self.out.resize(end.max(start + len), 0);
            self.out.copy_within(body..end, start);
            self.out.truncate(start + len);
        }
        wire::put_varint(len as u64, &mut &mut self.out[length..]);
    }
}

impl Sink for FieldWriter {
    #[inline(always)]
    fn key(&mut self, number: u32, wire: WireType) {
        wire::put_key(number, wire, &mut self.out);
    }

    #[inline(always)]
    fn record(&mut self, number: u32, payload: Payload) {
        payload.put(number, &mut self.out);
    }

    #[inline(always)]
    fn open(&mut self, number: u32, expected: usize) -> Open {
        let key = self.out.len();
        self.key(number, WireType::LengthDelimited);
        let length = self.out.len();
        wire::put_varint(expected as u64, &mut self.out);
        Open { key, length, body: self.out.len(), expected }
    }

    #[inline(always)]
    fn close(&mut self, open: Open) {
        match self.out.len() - open.body {
            len if len == open.expected => {}
            len if len | open.expected < 0x80 => self.out[open.length] = len as u8,
            _ => self.correct_length(open),
        }
    }

    #[inline(always)]
    fn raw(&mut self, bytes: &[u8]) {
        self.out.extend_from_slice(bytes);
    }

    fn message(&mut self, message: &Message) {
        message.write(&mut self.out);
    }
}

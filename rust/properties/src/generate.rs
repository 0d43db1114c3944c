//! Encoded messages as no tidy writer would make them: fields out of order and repeated, padded
//! varints, split runs, wrong wire types, unknown fields, and nesting up to the limit and past it.

use tfproto_core::wire::{self, Payload, WireType, message_set};
use tfproto_core::{Field, Kind, MAX_DEPTH, MessageType, Shape};

use crate::choices::Choices;
use crate::subjects::subject;

const WORDS: [&str; 8] = ["", "a", "b", "ab", "a_b.c", "é\u{1f600}", "\"'\\\n\0\x7f", "aB,"];

pub fn message(ty: &'static MessageType, choices: &mut Choices) -> Vec<u8> {
    let is_tidy = choices.one_in(3);
    let chain = if choices.one_in(16) { MAX_DEPTH - choices.below(6) } else { 0 };
    Generator { choices, is_tidy, chain }.message(ty, 0)
}

struct Generator<'c, 'a> {
    choices: &'c mut Choices<'a>,
    /// Tidy messages are those that the core's shortcuts take.
    is_tidy: bool,
    /// Down to this depth each message has one child and nothing else.
    chain: usize,
}

impl Generator<'_, '_> {
    fn oddity(&mut self, odds: usize) -> bool {
        self.choices.one_in(if self.is_tidy { 256 } else { odds })
    }

    fn message(&mut self, ty: &'static MessageType, depth: usize) -> Vec<u8> {
        let mut out = Vec::new();
        if depth < self.chain {
            let leads_back = |field: &&Field| field.kind.message().is_some_and(|t| t.can_hold(ty));
            let links: Vec<_> = ty.fields().iter().filter(leads_back).collect();
            if let Some(field) = self.choices.pick(&links) {
                self.field(field, depth, &mut out);
                return out;
            }
        }
        if ty.full_name == "google.protobuf.Any" && !self.oddity(4) && depth <= MAX_DEPTH {
            let inner = subject(self.choices.byte().into());
            Payload::Delimited(format!("x/{}", inner.full_name).as_bytes()).put(1, &mut out);
            Payload::Delimited(&self.message(inner, depth + 1)).put(2, &mut out);
            return out;
        }
        let count = if depth > MAX_DEPTH { 0 } else { self.choices.below(7) };
        let mut fields: Vec<_> =
            (0..count).filter_map(|_| self.choices.pick(ty.fields())).collect();
        if ty.is_map_entry() && !self.oddity(4) {
            fields = ty.fields().iter().collect();
        } else if self.is_tidy {
            fields.sort_by_key(|field| field.number);
            fields.dedup_by(|a, b| a == b && (a.is_singular() || a.packed));
        }
        for field in fields {
            if self.oddity(12) {
                let number = if self.choices.one_in(2) { field.number } else { 99 };
                self.stray(number, &mut out);
            }
            let is_many = !field.is_singular() && self.choices.one_in(24);
            (0..if is_many { 12 } else { 1 }).for_each(|_| self.field(field, depth, &mut out));
        }
        out
    }

    fn field(&mut self, field: &'static Field, depth: usize, out: &mut Vec<u8>) {
        let number = field.number;
        match field.kind {
            Kind::Message(ty) => {
                let body = self.message(ty, depth + 1);
                if field.is_group() {
                    Payload::Group(&body).put(number, out);
                } else if field.owner.is_message_set && !self.oddity(4) {
                    let mut item = Vec::new();
                    Payload::Varint(number.into()).put(message_set::TYPE_ID, &mut item);
                    self.put(message_set::MESSAGE, Payload::Delimited(&body), &mut item);
                    Payload::Group(&item).put(message_set::ITEM, out);
                } else {
                    self.put(number, Payload::Delimited(&body), out);
                }
            }
            Kind::String | Kind::Bytes => {
                let bytes = self.bytes(field.strict_utf8);
                self.put(number, Payload::Delimited(&bytes), out);
            }
            kind if matches!(field.shape, Shape::Repeated) && field.packed != self.oddity(4) => {
                let mut run = Vec::new();
                for _ in 0..self.choices.below(6) {
                    let payload = self.number(kind);
                    self.put_value(payload, &mut run);
                }
                self.put(number, Payload::Delimited(&run), out);
            }
            kind => {
                let payload = self.number(kind);
                self.put(number, payload, out);
            }
        }
    }

    fn number(&mut self, kind: Kind) -> Payload<'static> {
        match (self.choices.number(), kind.wire_type()) {
            (raw, WireType::Varint) if self.oddity(4) => Payload::Varint(raw),
            (raw, _) => kind.encode(kind.decode(raw)),
        }
    }

    fn bytes(&mut self, is_text: bool) -> Vec<u8> {
        let word = WORDS[self.choices.below(WORDS.len())];
        match self.choices.below(32) {
            // Past 1 KiB a message keeps its values instead of its bytes.
            31 => word.repeat(600).into(),
            30 => word.repeat(self.choices.byte().into()).into(),
            24.. if !is_text => (0..3).map(|_| self.choices.byte()).collect(),
            20.. => char::from(self.choices.byte()).to_string().into(),
            _ => word.into(),
        }
    }

    /// A record of any wire type.
    fn stray(&mut self, number: u32, out: &mut Vec<u8>) {
        let (raw, mut body) = (self.choices.number(), Vec::new());
        for _ in 0..self.choices.below(3) {
            let number = 1 + self.choices.below(3) as u32;
            self.put(number, Payload::Varint(raw), &mut body);
        }
        let payloads = [
            Payload::Varint(raw),
            Payload::Fixed32(raw as u32),
            Payload::Fixed64(raw),
            Payload::Delimited(&body),
            Payload::Group(&body),
        ];
        let payload = payloads[self.choices.below(payloads.len())];
        self.put(number, payload, out);
    }

    fn put(&mut self, number: u32, payload: Payload, out: &mut Vec<u8>) {
        if let Payload::Group(_) = payload {
            return payload.put(number, out);
        }
        self.varint(u64::from(number) << 3 | payload.wire_type() as u64, out);
        self.put_value(payload, out);
    }

    fn put_value(&mut self, payload: Payload, out: &mut Vec<u8>) {
        match payload {
            Payload::Varint(raw) => self.varint(raw, out),
            Payload::Delimited(bytes) => {
                self.varint(bytes.len() as u64, out);
                out.extend_from_slice(bytes);
            }
            _ => payload.put_value(out),
        }
    }

    fn varint(&mut self, value: u64, out: &mut Vec<u8>) {
        wire::put_varint(value, out);
        if wire::varint_len(value) < wire::MAX_VARINT32 && self.oddity(32) {
            *out.last_mut().unwrap() |= 0x80;
            out.push(0);
        }
    }
}

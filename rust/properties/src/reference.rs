//! Slow and simple forms of the check and of the deterministic encoding, to judge the core by.
//! They read only through [`Message::level`], the general path.

use tfproto_core::wire::{self, Payload, WireRecords, WireType, message_set};
use tfproto_core::{Field, Kind, MAX_DEPTH, Message, MessageType, Schema, Shape, Value};

use crate::subjects::parse;

/// The levels below a valid message, however many. `None` stands for a type that is not known.
pub fn depth(ty: Option<&'static MessageType>, mut bytes: &[u8]) -> Option<usize> {
    let mut deepest = 0;
    while !bytes.is_empty() {
        let (number, wire) = wire::key(&mut bytes).ok()?;
        let field = ty.and_then(|ty| ty.field(number));
        let below = match (wire::payload(number, wire, &mut bytes).ok()?, field) {
            (Payload::Group(body), _) => {
                let is_item = ty.is_some_and(|ty| ty.is_message_set) && number == message_set::ITEM;
                let item = message_set::item(body).filter(|_| is_item);
                let known = match item.and_then(|(number, body)| Some((ty?.field(number)?, body))) {
                    Some((field, body)) => depth(field.kind.message(), body)?,
                    None => 0,
                };
                let group = field.filter(|field| field.is_group());
                1 + depth(group.and_then(|field| field.kind.message()), body)?.max(known)
            }
            (Payload::Delimited(body), Some(field)) => match field.kind {
                Kind::Message(child) if !field.is_group() => 1 + depth(Some(child), body)?,
                _ => is_valid_leaf(field, body).then_some(0)?,
            },
            _ => 0,
        };
        deepest = deepest.max(below);
    }
    Some(deepest)
}

/// Whether a message can be built from its values. A map's entry on the last level is valid
/// without its message, but reads as having one.
pub fn fits(message: &Message, room: usize) -> bool {
    message.level().unwrap().fields().iter().all(|(field, value)| {
        let levels = if let Shape::Map { .. } = field.shape { 2 } else { 1 };
        value.messages().all(|child| room.checked_sub(levels).is_some_and(|room| fits(child, room)))
    })
}

fn is_valid_leaf(field: &Field, mut body: &[u8]) -> bool {
    if field.kind.is_number() && !field.is_singular() {
        while !body.is_empty() {
            if wire::payload(field.number, field.wire, &mut body).is_err() {
                return false;
            }
        }
    }
    !field.strict_utf8 || str::from_utf8(body).is_ok()
}

/// How much of a message counts. Each form leaves out what the one before it does.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Form {
    Exact,
    /// Without unknown fields.
    Known,
    /// Without a NaN's bits, or the encoding of what is in an `Any`.
    Text,
    /// Without the difference between a null `Value` and an empty one.
    Json,
}

/// A level within a message, whose schema names the types in an `Any`.
#[derive(Clone, Copy)]
struct At {
    schema: &'static Schema,
    depth: usize,
}

impl At {
    fn root(ty: &MessageType) -> Self {
        Self { schema: ty.schema, depth: 0 }
    }

    fn below(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

impl Form {
    pub fn of(self, message: &Message) -> Vec<u8> {
        self.message(message, At::root(message.ty()))
    }

    /// The encoding of one field, which is empty if the field is unset.
    pub fn field(self, field: &Field, value: Option<&Value>) -> Vec<u8> {
        let mut out = Vec::new();
        if let Some(value) = value.filter(|value| field.has_presence || !value.is_blank()) {
            self.put_field(field, value, At::root(field.owner), &mut out);
        }
        out
    }

    fn message(self, message: &Message, at: At) -> Vec<u8> {
        let (level, mut out) = (message.level().unwrap(), Vec::new());
        let mut packed_type = None;
        for (field, value) in level.fields() {
            match &*field.full_name {
                "google.protobuf.Value.null_value" if self == Self::Json => continue,
                "google.protobuf.Any.type_url" if self >= Self::Text && at.depth < MAX_DEPTH => {
                    let name = str::from_utf8(value.bytes()).unwrap().rsplit('/').next();
                    packed_type = at.schema.message(name.unwrap());
                }
                _ => {}
            }
            match packed_type.filter(|_| field.number == 2).and_then(|ty| parse(ty, value.bytes()))
            {
                Some(inner) => out.extend(self.message(&inner, at.below())),
                None => self.put_field(field, value, at, &mut out),
            }
        }
        if self == Self::Exact {
            put_unknown(level.unknown(), &mut out);
        }
        out
    }

    fn put_field(self, field: &Field, value: &Value, at: At, out: &mut Vec<u8>) {
        if let Shape::Map { key, value: element } = field.shape {
            let mut entries: Vec<_> = value.entries().iter().collect();
            entries.sort_by_key(|(name, _)| match key.kind.is_signed() {
                true => (i128::from(name.number() as i64), name.bytes()),
                false => (i128::from(name.number()), name.bytes()),
            });
            for (name, value) in entries {
                let mut entry = Vec::new();
                self.put_element(key, name, at.below(), &mut entry);
                if at.depth + 1 < MAX_DEPTH || value.message().is_none() {
                    self.put_element(element, value, at.below(), &mut entry);
                }
                Payload::Delimited(&entry).put(field.number, out);
            }
        } else if field.packed {
            let mut run = Vec::new();
            for element in value.elements(field.kind) {
                self.number(field.kind, element.number()).put_value(&mut run);
            }
            Payload::Delimited(&run).put(field.number, out);
        } else {
            value.elements(field.kind).for_each(|one| self.put_element(field, &one, at, out));
        }
    }

    fn put_element(self, field: &Field, value: &Value, at: At, out: &mut Vec<u8>) {
        let Value::Message(child) = value else {
            return match field.kind.is_number() {
                true => self.number(field.kind, value.number()).put(field.number, out),
                false => Payload::Delimited(value.bytes()).put(field.number, out),
            };
        };
        let body = self.message(child, at.below());
        if field.owner.is_message_set {
            let mut item = Vec::new();
            Payload::Varint(field.number.into()).put(message_set::TYPE_ID, &mut item);
            Payload::Delimited(&body).put(message_set::MESSAGE, &mut item);
            Payload::Group(&item).put(message_set::ITEM, out);
        } else if field.wire == WireType::StartGroup {
            Payload::Group(&body).put(field.number, out);
        } else {
            Payload::Delimited(&body).put(field.number, out);
        }
    }

    fn number(self, kind: Kind, bits: u64) -> Payload<'static> {
        let is_nan = match kind {
            Kind::Float => f32::from_bits(bits as u32).is_nan(),
            Kind::Double => f64::from_bits(bits).is_nan(),
            _ => false,
        };
        kind.encode(if is_nan && self >= Self::Text { u64::MAX } else { bits })
    }
}

fn put_unknown(encoded: &[u8], out: &mut Vec<u8>) {
    let mut records: Vec<_> = WireRecords(encoded).collect();
    records.sort_by_key(|(number, _)| *number);
    for (number, payload) in records {
        if let Payload::Group(body) = payload {
            let mut sorted = Vec::new();
            put_unknown(body, &mut sorted);
            Payload::Group(&sorted).put(number, out);
        } else {
            payload.put(number, out);
        }
    }
}

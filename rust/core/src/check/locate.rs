//! Turns the offset of a fault into a field path. It runs only once the check has failed.

use crate::message::Datum;
use crate::message::path::{Path, Segment};
use crate::wire::{self, Payload, WireRecords};
use crate::{Chunk, Field, MessageType, Shape, Value};

/// The path of the field that starts at `offset`. All that comes before it is valid.
pub(super) fn path(mut ty: &'static MessageType, input: &[u8], offset: usize) -> String {
    let fault = input.as_ptr().addr() + offset;
    let (mut path, mut bytes) = (Path::default(), input);
    loop {
        // Skip the records that end before the fault.
        let mut rest = bytes;
        let mut records = WireRecords(bytes);
        while records.next().is_some() && records.0.as_ptr().addr() <= fault {
            rest = records.0;
        }
        let before = &bytes[..bytes.len() - rest.len()];
        let is_fault = rest.as_ptr().addr() == fault;
        let Ok((number, wire)) = wire::key(&mut rest) else { break };
        let Some(field) = ty.field(number) else {
            path.0.push(Segment::Unknown(number));
            break;
        };
        let body = match wire::payload(number, wire, &mut rest) {
            Ok(Payload::Delimited(body) | Payload::Group(body)) if !is_fault => Some(body),
            _ => None,
        };
        if !ty.is_map_entry() {
            path.0.push(Segment::Field(field));
        }
        match (field.shape, body) {
            (Shape::Repeated, _) if !field.kind.is_number() => {
                let is_earlier =
                    |(n, value): &(u32, Payload)| *n == number && value.wire_type() == wire;
                path.0
                    .push(Segment::Index(WireRecords(before).filter(is_earlier).count() as isize));
            }
            (Shape::Map { key, .. }, Some(entry)) => path.0.extend(entry_key(key, entry)),
            _ => {}
        }
        let Some(child) = field.kind.message().zip(body) else { break };
        (ty, bytes) = child;
    }
    path.to_string()
}

fn entry_key<'a>(key: &'static Field, entry: &'a [u8]) -> Option<Segment<'a>> {
    let is_key = |(n, value): &(u32, Payload)| *n == key.number && value.wire_type() == key.wire;
    let (_, payload) = WireRecords(entry).filter(is_key).last()?;
    Some(Segment::Key(
        key.kind,
        Value::of(key.kind, Datum::new(key.kind, payload), &Chunk::borrowed(entry), 0),
    ))
}

//! Reads one field straight from its records, where each record is simply one value.

use super::decode::Source;
use super::{Body, Message, Value};
use crate::wire::{Payload, Records};
use crate::{Field, MessageType, Shape};

const LARGEST: usize = 128 << 20;

/// A field's records. See [`Message::plain`].
pub struct Plain<'m, 'a> {
    field: &'static Field,
    source: Source<'m, 'a>,
    /// The field's first record, until it is taken.
    first: Option<Payload<'m>>,
    /// The level after the records that have been seen.
    rest: Records<'m>,
    len: usize,
}

impl<'a> Message<'a> {
    /// A shortcut for [`Self::get`] that builds no container. It takes a pass over this level.
    ///
    /// It gives `None` for repeated numbers, wherever records would have to be merged or sifted,
    /// and for a level so large that the pass would have to be interruptible.
    #[inline(always)]
    pub fn plain(&self, field: &'static Field) -> Option<Plain<'_, 'a>> {
        let Body::Wire(bytes) = &self.body else { return None };
        if bytes.len() > LARGEST {
            return None;
        }
        let wire = field.usual_wire.filter(|_| field.is_singular() || !field.kind.is_number())?;
        let (mut records, mut first, mut rest, mut len) = (Records(bytes), None, Records(&[]), 0);
        while let Some((number, payload)) = records.next() {
            if number == field.number {
                if payload.wire_type() != wire {
                    return None;
                }
                if len == 0 {
                    (first, rest) = (Some(payload), records.clone());
                }
                len += 1;
            } else if len > 0
                && field.oneof.is_some()
                && self.ty.field(number)?.oneof == field.oneof
            {
                return None;
            }
        }
        let source = Source { bytes, depth: self.depth };
        (len <= 1 || !field.is_singular()).then_some(Plain { field, source, first, rest, len })
    }
}

impl<'m, 'a> Plain<'m, 'a> {
    /// How many values or entries are left. A map's repeated key counts each time.
    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.len
    }

    /// The next entry of a map. Of two with the same key, the later value is the live one.
    #[inline(always)]
    pub fn next_entry(&mut self) -> Option<(Value<'a>, Value<'a>)> {
        let Shape::Map { key, value } = self.field.shape else { return None };
        let (key, value, _) = self.source.entry(key, value, self.next_record()?.bytes());
        Some((key, value))
    }

    /// The next value of a field of strings or bytes, borrowed.
    #[inline(always)]
    pub fn next_bytes(&mut self) -> Option<&'m [u8]> {
        self.next_record().map(|payload| payload.bytes())
    }

    /// The next value of a field whose type is `ty`.
    #[inline(always)]
    pub fn next_message(&mut self, ty: &'static MessageType) -> Option<Message<'a>> {
        let bytes = self.source.bytes.slice(self.next_bytes()?);
        Some(Message::wire(ty, bytes, self.source.depth.saturating_sub(1)))
    }

    #[inline(always)]
    fn next_record(&mut self) -> Option<Payload<'m>> {
        self.len = self.len.checked_sub(1)?;
        if self.first.is_some() {
            return self.first.take();
        }
        loop {
            let (number, payload) = self.rest.next()?;
            if number == self.field.number {
                return Some(payload);
            }
        }
    }
}

impl<'a> Iterator for Plain<'_, 'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        let payload = self.next_record()?;
        Some(self.source.element(self.field.kind, payload))
    }
}

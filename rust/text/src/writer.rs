//! Builds a message's wire bytes in the order in which a parser meets the fields.

use tfproto_core::wire::{self, Payload, WireType, message_set};
use tfproto_core::{Field, Message, MessageType};

use crate::Result;
use crate::cursor::Cursor;

pub struct Writer {
    out: Vec<u8>,
    /// The packed field that the last value went into. The next value may join its run.
    run: Option<(u32, Open)>,
}

/// A field whose end has not been written.
#[derive(Clone, Copy)]
pub struct Open {
    key: usize,
    body: usize,
}

impl Writer {
    pub fn for_input(len: usize) -> Self {
        Self { out: Vec::with_capacity(len / 3), run: None }
    }

    pub fn finish(mut self, ty: &'static MessageType) -> Result<Message<'static>> {
        self.end_run();
        self.out.shrink_to_fit();
        Ok(Message::parse(ty, self.out.into())?)
    }

    /// Writes one number, and says whether that set the field.
    #[inline]
    pub fn number(&mut self, field: &Field, number: u64) -> bool {
        if field.packed {
            if self.run.is_none_or(|(current, _)| current != field.number) {
                self.run = Some((field.number, self.open(field.number)));
            }
            field.kind.encode(number).put_value(&mut self.out);
            return true;
        }
        self.record(field, field.kind.encode(number), number == 0)
    }

    /// Writes one string or bytes value, and says whether that set the field.
    #[inline]
    pub fn bytes(&mut self, field: &Field, bytes: &[u8]) -> bool {
        self.record(field, Payload::Delimited(bytes), bytes.is_empty())
    }

    #[inline(always)]
    fn record(&mut self, field: &Field, payload: Payload, is_blank: bool) -> bool {
        if is_blank && field.is_singular() && !field.has_presence && !field.owner.is_map_entry() {
            return false;
        }
        self.end_run();
        payload.put(field.number, &mut self.out);
        true
    }

    /// Starts a field that holds a message, which [`Self::end`] finishes.
    #[inline]
    pub fn begin(&mut self, field: &Field) -> Open {
        if !field.is_group() && !is_set_item(field) {
            return self.open(field.number);
        }
        self.end_run();
        if field.is_group() {
            wire::put_key(field.number, WireType::StartGroup, &mut self.out);
            return Open { key: self.out.len(), body: self.out.len() };
        }
        wire::put_key(message_set::ITEM, WireType::StartGroup, &mut self.out);
        Payload::Varint(field.number.into()).put(message_set::TYPE_ID, &mut self.out);
        self.open(message_set::MESSAGE)
    }

    #[inline]
    pub fn end(&mut self, field: &Field, open: Open) {
        self.end_run();
        if field.is_group() {
            return wire::put_key(field.number, WireType::EndGroup, &mut self.out);
        }
        if self.out.len() == open.body && field.kind.message().is_none() {
            // An `Any` holds an empty message as unset bytes.
            return self.cancel(open);
        }
        self.close(open);
        if is_set_item(field) {
            wire::put_key(message_set::ITEM, WireType::EndGroup, &mut self.out);
        }
    }

    /// Takes back a length-delimited field that was begun.
    pub fn cancel(&mut self, open: Open) {
        self.out.truncate(open.key);
    }

    /// Leaves one byte for the length, which is enough for most fields.
    #[inline(always)]
    fn open(&mut self, number: u32) -> Open {
        self.end_run();
        let key = self.out.len();
        wire::put_key(number, WireType::LengthDelimited, &mut self.out);
        self.out.push(0);
        Open { key, body: self.out.len() }
    }

    #[inline(always)]
    fn close(&mut self, Open { body, .. }: Open) {
        let (end, len) = (self.out.len(), self.out.len() - body);
        if len < 0x80 {
            self.out[body - 1] = len as u8;
            return;
        }
        let more = wire::varint_len(len as u64) - 1;
        self.out.resize(end + more, 0);
        self.out.copy_within(body..end, body + more);
        wire::put_varint(len as u64, &mut &mut self.out[body - 1..]);
    }

    #[inline(always)]
    fn end_run(&mut self) {
        if let Some((_, open)) = self.run {
            self.run = None;
            self.close(open);
        }
    }
}

#[inline(always)]
fn is_set_item(field: &Field) -> bool {
    field.is_extension && field.owner.is_message_set && field.is_singular()
}

/// The fields that one message has been given so far.
#[derive(Default)]
pub struct Seen {
    /// Two bits for each index: one for the field there, and one for the oneof.
    first: u64,
    rest: Option<foldhash::HashSet<usize>>,
}

impl Seen {
    #[inline]
    pub fn has(&self, field: &Field) -> bool {
        self.get(2 * field.index)
    }

    #[inline]
    pub fn add(&mut self, field: &Field) {
        self.set(2 * field.index);
    }

    /// Fails if `field`, whose name is at `start`, has come before.
    #[inline]
    pub fn refuse_repeat(&self, field: &Field, cursor: &Cursor, start: usize) -> Result<()> {
        if self.has(field) {
            return cursor.fail_at(start, format_args!("{} is given twice", field.full_name));
        }
        Ok(())
    }

    /// Takes the oneof that `field` is in, and fails if another member has it.
    #[inline]
    pub fn claim_oneof(&mut self, field: &Field, cursor: &Cursor, start: usize) -> Result<()> {
        let Some(index) = field.oneof else { return Ok(()) };
        if self.get(2 * index + 1) {
            let (name, oneof) = (&field.full_name, field.owner.oneofs()[index].name);
            let reason = format_args!("{name} is the second member given of the oneof {oneof:?}");
            return cursor.fail_at(start, reason);
        }
        self.set(2 * index + 1);
        Ok(())
    }

    #[inline(always)]
    fn get(&self, bit: usize) -> bool {
        match bit {
            ..64 => self.first >> bit & 1 != 0,
            _ => self.rest.as_ref().is_some_and(|rest| rest.contains(&bit)),
        }
    }

    #[inline(always)]
    fn set(&mut self, bit: usize) {
        match bit {
            ..64 => self.first |= 1 << bit,
            _ => _ = self.rest.get_or_insert_default().insert(bit),
        }
    }
}

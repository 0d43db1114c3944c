//! A message that is being edited. Constructors, builders, `with_` calls and lenses all use it.

use std::ops::Range;

use super::{Level, Message, SMALL, Value, orderly, read, write};
use crate::wire::WireRecords;
use crate::{Chunk, Error, Field, MAX_DEPTH, MAX_SIZE, MessageType, Result, Shape};

/// One mutable level.
///
/// For as long as each edit is small, or only appends, it is made in the level's orderly bytes.
/// The first edit that is not so turns them into a [`Level`], which shares what it holds.
pub struct Draft<'a> {
    ty: &'static MessageType,
    bytes: Vec<u8>,
    /// No field in `bytes` has a higher number.
    last: u32,
    /// A bound on the levels below `bytes`.
    depth: usize,
    /// Once it is there, it alone counts.
    level: Option<Box<Level<'a>>>,
}

/// Room for the usual message, so that its buffer never grows.
const SPARE: usize = 128;

impl<'a> Draft<'a> {
    #[inline(always)]
    pub fn new(ty: &'static MessageType) -> Self {
        Self { ty, bytes: Vec::with_capacity(SPARE), last: 0, depth: 0, level: None }
    }

    #[inline]
    pub fn of(message: &Message<'a>) -> Result<Self> {
        Self::copy_of(message).map_or_else(|| message.to_level().map(Self::from), Ok)
    }

    /// A draft that borrows nothing from `message`, if that is small and orderly.
    #[inline(always)]
    pub fn copy_of(message: &Message) -> Option<Self> {
        let source = message.as_bytes().filter(|bytes| bytes.len() <= SMALL)?;
        let last = orderly::last_number(message.ty, source)?;
        let mut bytes = Vec::with_capacity(source.len() + SPARE);
        bytes.extend_from_slice(source);
        Some(Self { ty: message.ty, bytes, last, depth: message.depth, level: None })
    }

    /// The draft as values, for any edit or read.
    pub fn level(&mut self) -> &mut Level<'a> {
        let level = self.level_with_gaps();
        for (_, value) in &mut level.fields {
            match value {
                Value::Map(map) if map.has_gaps() => map.make_mut().close_gaps(),
                _ => {}
            }
        }
        level
    }

    /// The level for an edit that reads no map's entries. See [`super::Map::leave_gap`].
    fn level_with_gaps(&mut self) -> &mut Level<'a> {
        self.level.get_or_insert_with(|| {
            let bytes = std::mem::take(&mut self.bytes).into();
            Box::new(Level::decode_at_once(self.ty, self.depth, bytes))
        })
    }

    /// The message as it now stands.
    #[inline(always)]
    pub fn snapshot(&mut self) -> Result<Message<'a>> {
        match self.level {
            Some(_) => self.level().snapshot(),
            None if self.bytes.len() > MAX_SIZE => Err(Error::TooLarge),
            None => Ok(Message::wire(self.ty, Chunk::copy(&self.bytes), self.depth)),
        }
    }

    /// [`Self::snapshot`] for a draft that is done with.
    #[inline(always)]
    pub fn finish(mut self) -> Result<Message<'a>> {
        match self.level {
            Some(_) => {
                let empty = Level::new(self.ty);
                Message::new(std::mem::replace(self.level(), empty))
            }
            None => self.snapshot(),
        }
    }

    #[inline]
    pub fn set(&mut self, field: &'static Field, value: Value<'a>) {
        if !self.try_set(field, &value) {
            self.level_with_gaps().set(field, value);
        }
    }

    #[inline]
    pub fn push(&mut self, field: &'static Field, element: Value<'a>) {
        if !self.try_push(field, &element) {
            self.level_with_gaps().push(field, element);
        }
    }

    #[inline]
    pub fn put(&mut self, field: &'static Field, key: Value<'a>, element: Value<'a>) {
        if !self.try_put(field, &key, &element) {
            self.level_with_gaps().put(field, key, element);
        }
    }

    /// Appends the elements, or puts the entries, of a value of the field.
    pub fn extend(&mut self, field: &'static Field, more: Value<'a>) {
        self.level_with_gaps().modify(field, |value| value.extend(more));
    }

    /// Removes one entry of a map field, if it is there.
    pub fn remove(&mut self, field: &'static Field, key: &Value) {
        self.level_with_gaps().modify(field, |value| {
            if let Value::Map(map) = value {
                map.make_mut().leave_gap(key);
            }
        });
    }

    /// Unsets a field, and says whether it may have been set.
    #[inline]
    pub fn clear(&mut self, field: &'static Field) -> bool {
        match self.span(field) {
            Some(span) => self.bytes.drain(span).len() > 0,
            None => self.level_with_gaps().take(field).is_some(),
        }
    }

    /// [`Self::set`] for a borrowed value. If it gives `false`, it has changed nothing.
    #[inline(always)]
    pub fn try_set(&mut self, field: &'static Field, value: &Value) -> bool {
        let depth = match value {
            Value::Number(_) => Some(0),
            Value::Bytes(bytes) => (bytes.len() <= SMALL).then_some(0),
            _ => depth_if_small(field, value),
        };
        let Some((depth, span)) = depth.zip(self.span(field)) else { return false };
        self.replace(
            field,
            span,
            depth,
            #[inline(always)]
            |out| {
                if field.is_set_by(|| value.is_blank()) {
                    write::copy_field(field, value, out);
                }
            },
        )
    }

    /// [`Self::push`] for a borrowed element. If it gives `false`, it has changed nothing.
    #[inline(always)]
    pub fn try_push(&mut self, field: &'static Field, element: &Value) -> bool {
        let Some(depth) = depth_of_element(element).filter(|_| !field.packed) else { return false };
        let end = match field.number >= self.last && self.is_open_to(field) {
            true => Some(self.bytes.len()),
            false => self.span(field).map(|span| span.end),
        };
        let Some(end) = end else { return false };
        self.replace(
            field,
            end..end,
            depth,
            #[inline(always)]
            |out| write::copy_element(field, element, out),
        )
    }

    /// [`Self::put`] for a borrowed entry. If it gives `false`, it has changed nothing.
    #[inline]
    pub fn try_put(&mut self, field: &'static Field, key: &Value, element: &Value) -> bool {
        let Shape::Map { key: key_field, value: value_field } = field.shape else { return false };
        let depth = depth_of_element(element).filter(|_| key.bytes().len() <= SMALL);
        let Some((depth, span)) = depth.zip(self.span(field)) else { return false };
        let is_new = WireRecords(&self.bytes[span.clone()]).all(|(_, entry)| {
            read::entry(field, entry.bytes()).is_some_and(|[other, _]| other != key.datum())
        });
        let parts = [(key_field, key), (value_field, element)];
        let write = |out: &mut Vec<u8>| write::copy_entry(field.number, parts, out);
        is_new && self.replace(field, span.end..span.end, depth + 1, write)
    }

    #[inline(always)]
    fn is_open_to(&self, field: &Field) -> bool {
        self.level.is_none() && field.usual_wire.is_some()
    }

    /// Where a field's records are or would go, if that is quick to tell and no rival is set.
    #[inline(always)]
    fn span(&self, field: &Field) -> Option<Range<usize>> {
        let len = self.bytes.len();
        match self.is_open_to(field) {
            true if field.number > self.last && (field.oneof.is_none() || len == 0) => {
                Some(len..len)
            }
            true if len <= SMALL => self.search(field),
            _ => None,
        }
    }

    fn search(&self, field: &Field) -> Option<Range<usize>> {
        let (mut records, mut span) = (WireRecords(&self.bytes), 0..0);
        while let Some((number, _)) = records.next() {
            let end = self.bytes.len() - records.0.len();
            if number == field.number {
                span.end = end;
            } else if field.oneof.is_some() && self.ty.field(number)?.oneof == field.oneof {
                return None;
            } else if number < field.number {
                span = end..end;
            } else if field.oneof.is_none() {
                break;
            }
        }
        Some(span)
    }

    /// Puts what `write` appends in the place of `span`, unless it would be too deep.
    #[inline(always)]
    fn replace(
        &mut self,
        field: &Field,
        span: Range<usize>,
        depth: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> bool {
        if depth > MAX_DEPTH {
            return false;
        }
        let old_len = self.bytes.len();
        write(&mut self.bytes);
        if span.start < old_len {
            self.move_tail(old_len, span);
        }
        (self.last, self.depth) = (self.last.max(field.number), self.depth.max(depth));
        true
    }

    /// Moves the bytes from `tail` on to the place of `span`.
    fn move_tail(&mut self, tail: usize, span: Range<usize>) {
        let len = self.bytes.len();
        self.bytes.extend_from_within(span.end..tail);
        self.bytes.copy_within(tail.., span.start);
        self.bytes.truncate(len - span.len());
    }
}

impl<'a> From<Level<'a>> for Draft<'a> {
    fn from(level: Level<'a>) -> Self {
        Self { ty: level.ty(), bytes: Vec::new(), last: 0, depth: 0, level: Some(Box::new(level)) }
    }
}

/// The levels that an element adds, if it is small enough to copy.
#[inline(always)]
fn depth_of_element(element: &Value) -> Option<usize> {
    let (size, depth) = element.extent();
    (size <= SMALL).then_some(depth)
}

fn depth_if_small(field: &Field, value: &Value) -> Option<usize> {
    let depth = || usize::from(field.is_map()) + value.depth();
    (write::field_size(field, value) <= SMALL).then(depth)
}

//! The value of a field.

use std::borrow::Cow;

use triomphe::Arc;

use super::{Body, List, ListIter, Map, Message, Packed, Shared, Unpacker};
use crate::interrupt::STEPS;
use crate::{Chunk, Field, Kind, Result, Shape};

/// A field's value, or one element of it. The field's [`Kind`] says what a number means.
///
/// An accessor for another variant gives zero or nothing, so readers need no error path.
#[derive(Clone)]
pub enum Value<'a> {
    Number(u64),
    /// A string or bytes.
    Bytes(Chunk<'a>),
    Message(Message<'a>),
    /// Repeated numbers.
    Packed(Packed<'a>),
    /// Repeated strings, bytes or messages.
    List(List<'a>),
    Map(Shared<Map<'a>>),
}

impl<'a> Value<'a> {
    /// What an unset field reads as: its default, or an empty container.
    #[inline]
    pub fn unset(field: &Field) -> Self {
        match field.shape {
            Shape::Singular => field.default_value(),
            Shape::Repeated if field.kind.is_number() => Self::Packed(Packed::new(Chunk::EMPTY)),
            Shape::Repeated => Self::List(Vec::new().into()),
            Shape::Map { .. } => Self::Map(Shared::default()),
        }
    }

    #[inline]
    pub fn number(&self) -> u64 {
        if let Self::Number(number) = self { *number } else { 0 }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if let Self::Bytes(chunk) = self { chunk } else { &[] }
    }

    #[inline]
    pub fn message(&self) -> Option<&Message<'a>> {
        if let Self::Message(message) = self { Some(message) } else { None }
    }

    /// A map's keys and values.
    #[inline]
    pub fn entries(&self) -> &[(Self, Self)] {
        if let Self::Map(map) = self { map.entries() } else { &[] }
    }

    /// The elements of a repeated field, or a singular value alone.
    #[inline]
    pub fn elements(&self, kind: Kind) -> Elements<'_, 'a> {
        match self {
            Self::Packed(packed) => Elements::Numbers(packed.numbers(kind)),
            Self::List(list) => Elements::Values(list.iter()),
            single => Elements::Values(ListIter::of(std::slice::from_ref(single))),
        }
    }

    /// The messages that the value holds directly, as itself, as elements or as a map's values.
    #[inline]
    pub fn messages(&self) -> impl Iterator<Item = &Message<'a>> {
        let list = match self {
            Self::List(list) => list.iter(),
            _ => ListIter::of(std::slice::from_ref(self)),
        };
        list.chain(self.entries().iter().map(|entry| &entry.1)).filter_map(Self::message)
    }

    /// An element's own bytes, and a bound on the levels that it adds.
    #[inline(always)]
    pub(super) fn extent(&self) -> (usize, usize) {
        self.message().map_or((self.bytes().len(), 0), |child| (child.size(), child.depth + 1))
    }

    /// A bound on the levels that the value's messages add.
    #[inline]
    pub(super) fn depth(&self) -> usize {
        match self {
            Self::List(list) => list.totals().depth as usize,
            Self::Map(map) => {
                map.entries().iter().map(|entry| entry.1.extent().1).max().unwrap_or(0)
            }
            _ => self.extent().1,
        }
    }

    /// Puts an element before the one at `at`, which is at most a repeated field's length.
    pub fn insert(&mut self, kind: Kind, at: usize, element: Self) {
        match self {
            Self::Packed(packed) => packed.splice(kind, at..at, Some(element.number())),
            Self::List(list) => list.insert(at, element),
            _ => {}
        }
    }

    /// Appends an element to a repeated field's value.
    #[inline]
    pub fn push(&mut self, kind: Kind, element: Self) {
        match self {
            Self::Packed(packed) => packed.push(kind, element.number()),
            Self::List(list) => list.push(element),
            _ => {}
        }
    }

    /// Appends the elements, or puts the entries, of another value of the same field.
    pub fn extend(&mut self, other: Self) {
        match (self, other) {
            (this, other) if this.is_blank() => *this = other,
            (Self::Packed(packed), Self::Packed(more)) => packed.extend_run(more.bytes()),
            (Self::List(list), Self::List(mut more)) if more.len() >= list.len() => {
                list.thaw().append(more.thaw());
            }
            (Self::List(list), Self::List(more)) => {
                more.iter().for_each(|one| list.push(one.clone()))
            }
            (Self::Map(map), Self::Map(more)) => {
                let map = map.make_mut();
                more.entries().iter().cloned().for_each(|(key, value)| _ = map.insert(key, value));
            }
            _ => {}
        }
    }

    /// Whether a field without presence is unset when it has this value. `-0.0` is not blank.
    #[inline]
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Number(number) => *number == 0,
            Self::Bytes(chunk) => chunk.is_empty(),
            Self::Message(_) => false,
            Self::Packed(packed) => packed.bytes().is_empty(),
            Self::List(list) => list.is_empty(),
            Self::Map(map) => map.entries().is_empty(),
        }
    }

    /// Lets a long container take the elements that can come before the next poll.
    pub fn make_room(&mut self) -> Result<()> {
        match self {
            Self::List(list) if list.len() >= STEPS => list.try_reserve(STEPS),
            Self::Map(map) if map.entries().len() >= STEPS => map.make_mut().try_reserve(STEPS),
            Self::Message(Message { body: Body::Pieces(pieces), .. }) => {
                let chunks = &mut Arc::make_mut(pieces).chunks;
                Ok(chunks.try_reserve(chunks.len().min(STEPS))?)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn share(&mut self) {
        match self {
            Self::Packed(packed) => packed.share(),
            Self::List(list) => _ = list.freeze(),
            Self::Map(map) => map.share(),
            _ => {}
        }
    }
}

/// See [`Value::elements`].
pub enum Elements<'v, 'a> {
    Numbers(Unpacker<'v>),
    Values(ListIter<'v, 'a>),
}

impl Elements<'_, '_> {
    #[inline]
    pub fn remaining(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.remaining(),
            Self::Values(values) => values.len(),
        }
    }
}

impl<'v, 'a> Iterator for Elements<'v, 'a> {
    type Item = Cow<'v, Value<'a>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Numbers(numbers) => {
                numbers.next().map(|number| Cow::Owned(Value::Number(number)))
            }
            Self::Values(values) => values.next().map(Cow::Borrowed),
        }
    }
}

//! Equality by value. Two messages are equal exactly when their deterministic bytes are.

use super::canonical::canonical_unknown;
use super::flat::{Flat, Item};
use super::{Message, Unpacker, Value};
use crate::interrupt::Ticker;
use crate::{Chunk, Field, MAX_DEPTH, MessageType, Result};

impl Message<'_> {
    /// It fails only by an interrupt, or for lack of memory.
    pub fn equals(&self, other: &Message) -> Result<bool> {
        let mut comparison = Comparison { ticker: Ticker::default(), outcome: Ok(()) };
        let is_equal = self.ty == other.ty && comparison.messages(self, other);
        comparison.outcome.map(|()| is_equal)
    }
}

struct Comparison {
    ticker: Ticker,
    outcome: Result<()>,
}

impl Comparison {
    fn messages(&mut self, a: &Message, b: &Message) -> bool {
        match (a.as_bytes(), b.as_bytes()) {
            (Some(first), Some(second)) => self.encoded(a.ty, first, second),
            _ => self.levels(a, b),
        }
    }

    #[inline]
    fn encoded(&mut self, ty: &'static MessageType, a: &[u8], b: &[u8]) -> bool {
        same_bytes(a, b) || self.rows(ty, a, b)
    }

    fn rows(&mut self, ty: &'static MessageType, a: &[u8], b: &[u8]) -> bool {
        let (mut first, mut second) = (Flat::default(), Flat::default());
        let ticked = self.ticker.tick(a.len());
        let filled = ticked.and_then(|()| Ok(first.fill(ty, a)? && second.fill(ty, b)?));
        let Some(are_plain) = self.unless_failed(filled) else { return false };
        if !are_plain {
            let [a, b] = [a, b].map(|bytes| Message::wire(ty, Chunk::borrowed(bytes), MAX_DEPTH));
            return self.levels(&a, &b);
        }
        let mut others = second.fields();
        first.fields().all(|(field, items)| {
            others.next().is_some_and(|other| field == other.0 && self.items(field, items, other.1))
        }) && others.next().is_none()
            && self.same_unknown(first.unknown(), second.unknown())
    }

    #[inline]
    fn items(&mut self, field: &Field, a: &[Item], b: &[Item]) -> bool {
        let child = field.element().kind.message();
        let is_map = field.is_map();
        let mut same = |at: usize, a: &Item, b: &Item| match child {
            Some(ty) if !is_map || at % 2 == 1 => self.encoded(ty, a.bytes, b.bytes),
            _ => a.number == b.number && same_bytes(a.bytes, b.bytes),
        };
        a.len() == b.len() && (0..a.len()).all(|at| same(at, &a[at], &b[at]))
            || !field.is_singular() && field.kind.is_number() && numbers(a).eq(numbers(b))
    }

    fn levels(&mut self, a: &Message, b: &Message) -> bool {
        let levels = self.ticker.tick(a.size()).and_then(|()| Ok((a.level()?, b.level()?)));
        let Some((a, b)) = self.unless_failed(levels) else { return false };
        let mut pairs = a.fields().iter().zip(b.fields());
        std::ptr::addr_eq(&raw const *a, &raw const *b)
            || a.fields().len() == b.fields().len()
                && pairs.all(|((field, a), (other, b))| field == other && self.values(field, a, b))
                && self.same_unknown(a.unknown(), b.unknown())
    }

    fn values(&mut self, field: &Field, a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => a == b,
            (Value::Bytes(a), Value::Bytes(b)) => same_bytes(a, b),
            (Value::Message(a), Value::Message(b)) => self.messages(a, b),
            (Value::Packed(a), Value::Packed(b)) => {
                same_bytes(a.bytes(), b.bytes()) || a.numbers(field.kind).eq(b.numbers(field.kind))
            }
            (Value::List(a), Value::List(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| self.values(field, a, b))
            }
            (Value::Map(a), Value::Map(b)) => {
                let is_in_b = |(key, a): &(Value, Value)| {
                    b.get(key).is_some_and(|b| self.values(field.element(), a, b))
                };
                a.entries().len() == b.entries().len() && a.entries().iter().all(is_in_b)
            }
            _ => false,
        }
    }

    #[inline]
    fn same_unknown(&mut self, a: &[u8], b: &[u8]) -> bool {
        let compare = || Ok(canonical_unknown(a)? == canonical_unknown(b)?);
        same_bytes(a, b) || self.unless_failed(compare()) == Some(true)
    }

    #[inline(always)]
    fn unless_failed<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.outcome = Err(error)).ok()
    }
}

/// The elements of a repeated number, however they were split into runs.
fn numbers<'i>(items: &'i [Item]) -> impl Iterator<Item = u64> + 'i {
    items.iter().flat_map(|item| {
        let alone = item.bytes.is_empty().then_some(item.number);
        alone.into_iter().chain(Unpacker::new(item.field.kind, item.bytes))
    })
}

#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && (a.is_empty() || std::ptr::eq(a, b) || a == b)
}

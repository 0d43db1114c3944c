//! Equality by value. Two messages are equal exactly when their deterministic bytes are.

use super::canonical::canonical_unknown;
use super::{Message, Value};
use crate::{Field, Shape};

impl PartialEq<Message<'_>> for Message<'_> {
    fn eq(&self, other: &Message) -> bool {
        if self.ty != other.ty {
            return false;
        }
        if self.as_bytes().zip(other.as_bytes()).is_some_and(|(a, b)| same_bytes(a, b)) {
            return true;
        }
        let (a, b) = (self.level(), other.level());
        if std::ptr::addr_eq(&raw const *a, &raw const *b) {
            return true;
        }
        let same_field = |((fa, va), (fb, vb)): (&(&Field, Value), &(&Field, Value))| {
            fa == fb && same_value(fa, va, vb)
        };
        a.fields().len() == b.fields().len()
            && a.fields().iter().zip(b.fields()).all(same_field)
            && (a.unknown() == b.unknown()
                || canonical_unknown(a.unknown()) == canonical_unknown(b.unknown()))
    }
}

#[inline]
fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    std::ptr::eq(a, b) || a == b
}

fn same_value(field: &Field, a: &Value, b: &Value) -> bool {
    match (a, b, field.shape) {
        (Value::Number(a), Value::Number(b), _) => a == b,
        (Value::Bytes(a), Value::Bytes(b), _) => same_bytes(a, b),
        (Value::Message(a), Value::Message(b), _) => a == b,
        (Value::Packed(a), Value::Packed(b), _) => {
            same_bytes(a.bytes(), b.bytes()) || a.numbers(field.kind).eq(b.numbers(field.kind))
        }
        (Value::List(a), Value::List(b), _) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same_value(field, a, b))
        }
        (Value::Map(a), Value::Map(b), Shape::Map { value, .. }) => {
            let is_in_b =
                |(key, a): &(Value, Value)| b.get(key).is_some_and(|b| same_value(value, a, b));
            a.entries().len() == b.entries().len() && a.entries().iter().all(is_in_b)
        }
        _ => false,
    }
}

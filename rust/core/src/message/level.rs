//! One level of a message as values, and the edits that everything else is made of.

use super::{Message, Shared, Value};
use crate::interrupt::Ticker;
use crate::wire::{self, Payload, WireType};
use crate::{Field, MAX_DEPTH, MessageType, Result, Shape};

/// The set fields of one message. Children stay as they are: a level never decodes them.
///
/// At most one member of a oneof is set, and a field without presence never has a blank value.
/// Callers pass fields of the level's own type, with values of the field's kind and shape.
#[derive(Clone)]
pub struct Level<'a> {
    ty: &'static MessageType,
    /// By ascending field number.
    pub(super) fields: Vec<(&'static Field, Value<'a>)>,
    pub(super) unknown: Shared<Vec<u8>>,
    pub(super) shadowed: bool,
}

impl<'a> Level<'a> {
    #[inline]
    pub fn new(ty: &'static MessageType) -> Self {
        Self { ty, fields: Vec::new(), unknown: Shared::default(), shadowed: false }
    }

    #[inline]
    pub fn ty(&self) -> &'static MessageType {
        self.ty
    }

    /// The set fields, extensions included, by ascending number.
    #[inline]
    pub fn fields(&self) -> &[(&'static Field, Value<'a>)] {
        &self.fields
    }

    #[inline]
    pub fn get(&self, field: &Field) -> Option<&Value<'a>> {
        self.find(field).ok().map(|at| &self.fields[at].1)
    }

    #[inline]
    pub fn oneof_member(&self, index: usize) -> Option<&'static Field> {
        self.fields.iter().map(|(field, _)| *field).find(|field| field.oneof == Some(index))
    }

    /// The encoded fields that the type does not know, in the order in which they came.
    #[inline]
    pub fn unknown(&self) -> &[u8] {
        &self.unknown
    }

    /// Whether decoding dropped data: an overridden value, a repeated map key, or an unknown field
    /// inside a map entry.
    pub fn had_shadowed_data(&self) -> bool {
        self.shadowed
    }

    /// Replaces a field's value, and unsets the other members of its oneof.
    #[inline]
    pub fn set(&mut self, field: &'static Field, value: Value<'a>) {
        match self.find(field) {
            Ok(at) => {
                self.fields[at].1 = value;
                self.drop_if_blank(at);
            }
            Err(at) => self.insert(at, field, value),
        }
    }

    /// Unsets a field, and gives the value that it had.
    #[inline]
    pub fn take(&mut self, field: &Field) -> Option<Value<'a>> {
        self.find(field).ok().map(|at| self.fields.remove(at).1)
    }

    /// Changes a field's value in place, starting from [`Value::unset`] if it has none.
    #[inline]
    pub fn modify(&mut self, field: &'static Field, change: impl FnOnce(&mut Value<'a>)) {
        match self.find(field) {
            Ok(at) => {
                change(&mut self.fields[at].1);
                self.drop_if_blank(at);
            }
            Err(at) => {
                let mut value = Value::unset(field);
                change(&mut value);
                self.insert(at, field, value);
            }
        }
    }

    /// Appends an element to a repeated field.
    #[inline]
    pub fn push(&mut self, field: &'static Field, element: Value<'a>) {
        self.modify(field, |value| value.push(field.kind, element));
    }

    /// Sets one entry of a map field, and says whether the key was there.
    #[inline]
    pub fn put(&mut self, field: &'static Field, key: Value<'a>, element: Value<'a>) -> bool {
        let mut replaced = false;
        self.modify(field, |value| {
            if let Value::Map(map) = value {
                replaced = map.make_mut().insert(key, element);
            }
        });
        replaced
    }

    /// Replaces the unknown fields with valid encoded fields.
    ///
    /// One that the type would read as a known field is refused, and that field is given back: it
    /// has not been checked, and it would change the message once written.
    pub fn set_unknown(&mut self, encoded: &[u8]) -> Result<(), &'static Field> {
        for (number, payload) in wire::WireRecords(encoded) {
            if let Some((field, _)) = super::read::recognise(self.ty, number, payload) {
                return Err(field);
            }
        }
        self.unknown = encoded.to_vec().into();
        Ok(())
    }

    /// Merges a message of the same type into this level, by protobuf's rules.
    ///
    /// After an error the level holds part of `other`.
    pub fn merge_from(&mut self, other: &Message<'a>) -> Result<()> {
        let (other, mut ticker) = (other.to_level()?, Ticker::default());
        for (field, value) in other.fields {
            match (field.shape, self.get(field), &value) {
                (Shape::Singular, Some(Value::Message(mine)), Value::Message(theirs)) => {
                    self.set(field, Value::Message(mine.merge(theirs)?));
                }
                (Shape::Singular, ..) => self.set(field, value),
                (Shape::Map { .. }, Some(_), _) => {
                    for (key, element) in value.entries() {
                        self.put(field, key.clone(), element.clone());
                        ticker.tick(0)?;
                    }
                }
                _ => self.modify(field, |mine| mine.extend(value)),
            }
        }
        if !other.unknown.is_empty() {
            self.unknown.make_mut().extend_from_slice(&other.unknown);
        }
        Ok(())
    }

    /// Makes clones of this level cheap, however long its containers are.
    pub fn share(&mut self) {
        self.shadowed = false;
        self.fields.iter_mut().for_each(|(_, value)| value.share());
        if !self.unknown.is_empty() {
            self.unknown.share();
        }
    }

    /// The levels below this one, given those that the messages in a value add.
    #[inline]
    pub(super) fn depth(&self, added: impl Fn(&Value<'a>) -> Result<usize>) -> Result<usize> {
        let mut depth = if self.unknown.is_empty() { 0 } else { group_depth(&self.unknown) };
        for (field, value) in &self.fields {
            if field.kind.message().is_some() {
                depth = depth.max(usize::from(field.is_map()) + added(value)?);
            }
        }
        Ok(depth)
    }

    /// Where a field is, or where it would go. Fields mostly come in order, so this starts last.
    #[inline]
    pub(super) fn find(&self, field: &Field) -> Result<usize, usize> {
        match self.fields.iter().rposition(|(other, _)| other.number <= field.number) {
            Some(at) if self.fields[at].0.number == field.number => Ok(at),
            before => Err(before.map_or(0, |at| at + 1)),
        }
    }

    /// Sets a field that is unset, in place of any other member of its oneof.
    #[inline]
    fn insert(&mut self, mut at: usize, field: &'static Field, value: Value<'a>) {
        if !field.is_set_by(|| value.is_blank()) {
            return;
        }
        let is_rival = |(other, _): &(&Field, _)| other.oneof == field.oneof;
        if let Some(rival) = field.oneof.and_then(|_| self.fields.iter().position(is_rival)) {
            self.fields.remove(rival);
            at -= usize::from(rival < at);
        }
        self.insert_at(at, field, value);
    }

    #[inline(always)]
    pub(super) fn insert_at(&mut self, at: usize, field: &'static Field, value: Value<'a>) {
        if self.fields.capacity() == 0 {
            self.fields = Vec::with_capacity(8);
        }
        self.fields.insert(at, (field, value));
    }

    #[inline]
    fn drop_if_blank(&mut self, at: usize) {
        let (field, value) = &self.fields[at];
        if !field.is_set_by(|| value.is_blank()) {
            self.fields.remove(at);
        }
    }
}

fn group_depth(mut encoded: &[u8]) -> usize {
    let mut depth = 0;
    while let Ok((number, wire)) = wire::key(&mut encoded) {
        if wire != WireType::StartGroup {
            let _: Result<Payload, _> = wire::payload(number, wire, &mut encoded);
            continue;
        }
        let Ok(group) = wire::group(number, encoded, MAX_DEPTH) else { return MAX_DEPTH + 1 };
        (depth, encoded) = (depth.max(group.depth), group.rest);
    }
    depth
}

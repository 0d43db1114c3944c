//! Edits at the end of a path. Only the levels on the path are decoded and rebuilt.

use super::path::Segment;
use super::{Draft, Message, Packed, Value};
use crate::interrupt::Ticker;
use crate::{Chunk, Error, Field, Shape};

/// What to do at the end of a path.
pub trait Change<'a> {
    type Error: From<Error>;

    /// Gives the new value for `old`, where `None` means unset or, for an element, removed.
    fn apply(&mut self, old: Option<Value<'a>>) -> Result<Option<Value<'a>>, Self::Error>;

    /// The new value, if it does not depend on the old one.
    fn constant(&self) -> Option<Option<&Value<'a>>>;

    fn index_error(&self, field: &Field, index: isize, len: usize) -> Self::Error;
}

/// Applies `change` to each value that `path` leads to. The path must fit the message's type.
///
/// An unset parent starts from its default, and stays unset if nothing below it changes. Shadowed
/// data on the path is dropped, so an old value cannot outlive its replacement.
pub fn update<'a, C: Change<'a>>(
    message: Message<'a>,
    path: &[Segment<'a>],
    change: &mut C,
) -> Result<Message<'a>, C::Error> {
    let (ty, mut root) = (message.ty(), Some(Value::Message(message)));
    Updater { change, ticker: Ticker::default() }.value(&mut root, None, path)?;
    Ok(if let Some(Value::Message(updated)) = root { updated } else { Message::empty(ty) })
}

struct Updater<'c, C> {
    change: &'c mut C,
    ticker: Ticker,
}

impl<'a, C: Change<'a>> Updater<'_, C> {
    /// Updates `slot`, which holds all of `field` or one element of it. Says whether it changed.
    fn value(
        &mut self,
        slot: &mut Option<Value<'a>>,
        field: Option<&'static Field>,
        path: &[Segment<'a>],
    ) -> Result<bool, C::Error> {
        match (path, field) {
            ([Segment::Field(next), rest @ ..], _) => self.field(slot, next, rest),
            ([step, rest @ ..], Some(field)) => {
                let mut container = slot.take().unwrap_or_else(|| Value::unset(field));
                let changed = match field.shape {
                    Shape::Map { .. } => self.entries(&mut container, step, rest)?,
                    _ => self.elements(&mut container, field, step, rest)?,
                };
                *slot = Some(container);
                Ok(changed)
            }
            _ => {
                self.ticker.tick(0)?;
                let was_set = slot.is_some();
                *slot = self.change.apply(slot.take())?;
                Ok(was_set || slot.is_some())
            }
        }
    }

    fn field(
        &mut self,
        parent: &mut Option<Value<'a>>,
        field: &'static Field,
        rest: &[Segment<'a>],
    ) -> Result<bool, C::Error> {
        let empty = Message::empty(field.owner);
        let message = parent.as_ref().and_then(Value::message).unwrap_or(&empty);
        // A built level is not read again, however much lies below it.
        self.ticker.tick(message.as_bytes().map_or(0, <[u8]>::len))?;
        if let ([], Some(new)) = (rest, self.change.constant())
            && let Some(mut draft) = Draft::copy_of(message)
        {
            match new {
                Some(new) if draft.try_set(field, new) => {}
                Some(new) => draft.set(field, new.clone()),
                None if draft.clear(field) => {}
                None => return Ok(false),
            }
            *parent = Some(Value::Message(draft.finish()?));
            return Ok(true);
        }
        let mut level = message.to_level()?;
        let mut slot = level.take(field);
        if !self.value(&mut slot, Some(field), rest)? && !level.had_shadowed_data() {
            return Ok(false);
        }
        if let Some(value) = slot {
            level.set(field, value);
        }
        *parent = Some(Value::Message(Message::new(level)?));
        Ok(true)
    }

    fn elements(
        &mut self,
        list: &mut Value<'a>,
        field: &'static Field,
        step: &Segment<'a>,
        rest: &[Segment<'a>],
    ) -> Result<bool, C::Error> {
        match (list, step) {
            (list, Segment::Index(index)) => self.element(list, field, *index, rest),
            (Value::Packed(packed), _) => {
                let old = std::mem::replace(packed, Packed::new(Chunk::EMPTY));
                for number in old.numbers(field.kind) {
                    let mut slot = Some(Value::Number(number));
                    self.value(&mut slot, None, rest)?;
                    slot.iter().for_each(|new| packed.push(field.kind, new.number()));
                }
                Ok(!old.bytes().is_empty())
            }
            (Value::List(list), _) => {
                let (list, mut changed, mut kept) = (list.thaw(), false, 0);
                for at in 0..list.len() {
                    let mut slot = Some(std::mem::replace(&mut list[at], Value::Number(0)));
                    changed |= self.value(&mut slot, None, rest)?;
                    if let Some(element) = slot {
                        list[kept] = element;
                        kept += 1;
                    }
                }
                list.truncate(kept);
                Ok(changed)
            }
            _ => Ok(false),
        }
    }

    fn element(
        &mut self,
        list: &mut Value<'a>,
        field: &'static Field,
        index: isize,
        rest: &[Segment<'a>],
    ) -> Result<bool, C::Error> {
        let len = list.elements(field.kind).remaining();
        let at = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
        let at = at.filter(|at| *at < len);
        let at = at.ok_or_else(|| self.change.index_error(field, index, len))?;
        let mut slot = match list {
            Value::Packed(packed) => packed.get(field.kind, at).map(Value::Number),
            Value::List(list) => list.get(at).cloned(),
            _ => None,
        };
        let changed = self.value(&mut slot, None, rest)?;
        match list {
            _ if !changed => {}
            Value::Packed(packed) => {
                packed.splice(field.kind, at..at + 1, slot.map(|new| new.number()))
            }
            Value::List(list) => list.replace(at, slot),
            _ => {}
        }
        Ok(changed)
    }

    fn entries(
        &mut self,
        map: &mut Value<'a>,
        step: &Segment<'a>,
        rest: &[Segment<'a>],
    ) -> Result<bool, C::Error> {
        let Value::Map(map) = map else { return Ok(false) };
        let map = map.make_mut();
        if let Segment::Key(_, key) = step {
            let mut slot = map.get(key).cloned();
            let changed = self.value(&mut slot, None, rest)?;
            match slot {
                Some(value) => _ = map.insert(key.clone(), value),
                None => map.remove(key),
            }
            return Ok(changed);
        }
        let mut changed = false;
        for (key, value) in std::mem::take(map).entries() {
            let mut slot = Some(value.clone());
            changed |= self.value(&mut slot, None, rest)?;
            if let Some(value) = slot {
                map.insert(key.clone(), value);
            }
        }
        Ok(changed)
    }
}

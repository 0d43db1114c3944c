//! Edits in place, merges and lenses give what the same edits of a [`Level`] give.

use tfproto_core::message::lens::{self, Change};
use tfproto_core::message::path::Segment;
use tfproto_core::{Draft, Error, Field, Level, Message, Result, Shape, Value};

use crate::binary::check_value;
use crate::choices::Choices;
use crate::reference::Form;
use crate::subjects::parse;

/// Edits `message` with values taken from `other`, which has the same type.
pub fn check<'a>(message: &Message<'a>, other: &Message<'a>, choices: &mut Choices) {
    let joined = [Form::Exact.of(message), Form::Exact.of(other)].concat();
    agree(message.merge(other), Ok(parse(message.ty(), &joined).unwrap()), "merge");

    let values =
        [other.to_level().unwrap().fields(), message.to_level().unwrap().fields()].concat();
    let (mut draft, mut level) = (Draft::of(message).unwrap(), message.to_level().unwrap());
    for _ in 0..choices.below(8) {
        let Some((field, value)) = choices.pick(&values) else { break };
        edit(&mut draft, &mut level, field, value, choices);
        if choices.one_in(4) {
            agree(draft.snapshot(), level.snapshot(), "draft");
        }
    }
    agree(draft.snapshot(), level.snapshot(), "draft");
    for (field, value) in level.fields() {
        let keys = |map: &Value| -> Vec<_> {
            map.entries().iter().map(|(key, _)| (key.number(), key.bytes().to_vec())).collect()
        };
        assert_eq!(draft.level().get(field).map(keys), Some(keys(value)), "the order of a map");
    }

    if let Some((field, value)) = choices.pick(&values) {
        let mut new = Set(choices.one_in(2).then(|| value.clone()));
        let mut level = message.to_level().unwrap();
        match new.0.clone() {
            Some(value) => level.set(field, value),
            None => _ = level.take(field),
        }
        agree(
            lens::update(message.clone(), &[Segment::Field(field)], &mut new),
            level.snapshot(),
            "lens",
        );
    }
}

fn edit<'a>(
    draft: &mut Draft<'a>,
    level: &mut Level<'a>,
    field: &'static Field,
    value: &Value<'a>,
    choices: &mut Choices,
) {
    match (choices.below(6), field.shape) {
        (0, _) => {
            let was_set = level.take(field).is_some();
            assert!(draft.clear(field) || !was_set);
        }
        (1, _) => {
            draft.set(field, Value::unset(field));
            level.set(field, Value::unset(field));
        }
        (2, _) | (_, Shape::Singular) => {
            draft.set(field, value.clone());
            level.set(field, value.clone());
        }
        (3, Shape::Map { .. }) => {
            let (count, old) = (choices.below(16), level.take(field));
            let removed: Vec<_> = value.entries().iter().take(count).map(|(key, _)| key).collect();
            removed.iter().for_each(|key| draft.remove(field, key));
            for (key, element) in old.iter().flat_map(Value::entries) {
                if !removed.iter().any(|k| (k.number(), k.bytes()) == (key.number(), key.bytes())) {
                    level.put(field, key.clone(), element.clone());
                }
            }
        }
        (_, Shape::Map { .. }) => {
            for (key, element) in value.entries() {
                draft.put(field, key.clone(), element.clone());
                level.put(field, key.clone(), element.clone());
            }
        }
        (_, Shape::Repeated) => {
            for element in value.elements(field.kind) {
                draft.push(field, element.clone().into_owned());
                level.push(field, element.into_owned());
            }
        }
    }
}

/// Values only move between messages of one type, so no edit can pass a limit.
fn agree(found: Result<Message>, expected: Result<Message>, what: &str) {
    let (found, expected) = (found.expect(what), expected.expect(what));
    assert_eq!(Form::Exact.of(&found), Form::Exact.of(&expected), "{what}");
    check_value(&found);
}

struct Set<'a>(Option<Value<'a>>);

impl<'a> Change<'a> for Set<'a> {
    type Error = Error;

    fn apply(&mut self, _: Option<Value<'a>>) -> Result<Option<Value<'a>>> {
        Ok(self.0.clone())
    }

    fn constant(&self) -> Option<Option<&Value<'a>>> {
        Some(self.0.as_ref())
    }

    fn index_error(&self, _: &Field, _: isize, _: usize) -> Error {
        unreachable!("the path has no index")
    }
}

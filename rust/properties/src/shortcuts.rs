//! Every quick way to read or walk a message gives what its levels give.

use tfproto_core::message::flat::{Flat, Item};
use tfproto_core::message::{Datum, MapView, NumberView, Spot};
use tfproto_core::{Chunk, Error, Field, Kind, Level, MAX_DEPTH, Message, Shape, Value};

use crate::binary::check_value;
use crate::reference::{Form, fits};
use crate::subjects::parse;

pub fn check(root: &Message) {
    let mut all = Vec::new();
    descend(root, &mut all);
    // A level is compared with all that is below it, so a long chain is only sampled.
    all.iter().step_by(1 + all.len() / 8).for_each(check_level);

    let ty = all.last().unwrap().ty();
    let expected = all.iter().filter(|message| message.ty() == ty).map(Message::to_bytes);
    assert!(root.find_all(ty).unwrap().iter().map(Message::to_bytes).eq(expected), "find_all");

    let compacted = root.transform(ty, &mut |found| Ok::<_, Error>(Some(found.compact())));
    for (result, form) in [(compacted, Form::Exact), (root.discard_unknown_fields(), Form::Known)] {
        match result {
            Ok(rewritten) => {
                assert_eq!(Form::Exact.of(&rewritten), form.of(root), "a rewrite");
                check_value(&rewritten);
            }
            Err(error) => assert!(matches!(error, Error::TooDeep) && !fits(root, MAX_DEPTH)),
        }
    }

    let has_unknown = all.iter().any(|message| !message.level().unwrap().unknown().is_empty());
    assert_eq!(root.first_unknown_field().unwrap().is_some(), has_unknown);

    let missing = |message: &Message| {
        let required = message.ty().fields().iter().filter(|field| field.is_required());
        required.filter(|field| message.level().unwrap().get(field).is_none()).count()
    };
    assert_eq!(
        root.missing_required(usize::MAX).unwrap().len(),
        all.iter().map(missing).sum::<usize>()
    );
}

fn descend<'a>(message: &Message<'a>, all: &mut Vec<Message<'a>>) {
    all.push(message.clone());
    for (_, value) in message.to_level().unwrap().fields() {
        value.messages().for_each(|child| descend(child, all));
    }
}

fn check_level(message: &Message) {
    let (ty, level, bytes) = (message.ty(), message.to_level().unwrap(), message.to_bytes());
    let (mut spare, mut flat) = (Vec::new(), Flat::default());
    flat.read(ty, &bytes, &mut spare).unwrap();
    assert_eq!(flat.unknown().is_empty(), level.unknown().is_empty());
    let mut spots = vec![Spot::UNSET; ty.fields().len()];
    message.outline(&mut spots).unwrap();
    for field in ty.fields() {
        let expected = Form::Exact.field(field, level.get(field));
        let agrees = |found: Option<&Value>| Form::Exact.field(field, found) == expected;
        assert!(agrees(message.get(field).as_deref()), "get {field:?}");
        assert!(agrees(from_items(field, flat.get(field)).get(field)), "flat {field:?}");
        let spot = spots[field.index];
        assert_eq!(spot != Spot::UNSET, level.get(field).is_some(), "presence of {field:?}");
        if let Some(found) = in_place(message, field, spot) {
            assert!(agrees(found.get(field)), "outline {field:?}");
        }
    }
}

fn in_place<'a>(message: &Message<'a>, field: &'static Field, spot: Spot) -> Option<Level<'a>> {
    let mut level = Level::new(field.owner);
    let value_of = |kind, Datum { number, bytes }| match kind {
        Kind::Message(ty) => Value::Message(message.child(ty, bytes)),
        Kind::String | Kind::Bytes => Value::Bytes(message.part(bytes)),
        _ => Value::Number(number),
    };
    match (field.shape, field.kind) {
        (Shape::Singular, kind) => level.set(field, value_of(kind, message.datum_at(kind, spot)?)),
        (Shape::Map { key, value }, _) => {
            let view = MapView::new(message, field, spot, || ()).unwrap()?;
            for row in view.rows() {
                let live = view.value(view.find(view.key(row)).unwrap().unwrap());
                level.put(field, value_of(key.kind, view.key(row)), value_of(value.kind, live));
            }
        }
        (_, kind) if kind.is_number() => {
            let view =
                NumberView::new(kind, message.part(message.datum_at(Kind::Bytes, spot)?.bytes));
            let mut array = Vec::new();
            view.write_array(&mut array).unwrap();
            assert_eq!(array.len(), view.len() * kind.width());
            for (at, bytes) in array.chunks(kind.width()).enumerate() {
                let number = view.get(at).unwrap().unwrap();
                assert_eq!(bytes, &number.to_le_bytes()[..kind.width()]);
                level.push(field, Value::Number(number));
            }
        }
        (_, kind) => {
            for bytes in message.records(field, spot)? {
                level.push(field, value_of(kind, Datum { number: 0, bytes }));
            }
        }
    }
    Some(level)
}

fn from_items<'a>(field: &'static Field, items: &[Item<'a>]) -> Level<'a> {
    let value_of = |kind, item: &Item<'a>| match kind {
        Kind::Message(ty) => Value::Message(parse(ty, item.bytes).unwrap()),
        Kind::String | Kind::Bytes => Value::Bytes(Chunk::borrowed(item.bytes)),
        _ => Value::Number(item.number),
    };
    let mut level = Level::new(field.owner);
    if let Shape::Map { key, value } = field.shape {
        for [k, v] in items.as_chunks().0 {
            assert!(!level.put(field, value_of(key.kind, k), value_of(value.kind, v)));
        }
        return level;
    }
    assert!(items.len() < 2 || !field.is_singular());
    for item in items {
        _ = item.try_for_each(|item| {
            add(&mut level, field, value_of(field.kind, item));
            Ok::<_, ()>(())
        });
    }
    level
}

fn add<'a>(level: &mut Level<'a>, field: &'static Field, value: Value<'a>) {
    if field.is_singular() { level.set(field, value) } else { level.push(field, value) }
}

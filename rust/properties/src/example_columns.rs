//! Examples: the column readers accept what the message reader does, and give the same values.
//!
//! An input's first byte picks `Example` or `SequenceExample`. Its records end at [`END`].

use std::collections::{BTreeMap, BTreeSet};

use tfproto_core::{Message, MessageType, Value};
use tfproto_data::arrow::examples_to_table;
use tfproto_data::examples::{
    Column, Dtype, Layout, Parsed, Parser, Reading, Spec, Survey, Typed, Types,
};
use tfproto_data::{Batch, Cause, Error, Source};

use crate::choices::{Choices, noise, split};
use crate::generate;
use crate::subjects::{BUNDLED, parse};

const END: u8 = 0xfe;

/// A feature's kind, and each of its values as bytes. `None` is a feature without a kind.
type Feature = Option<(Dtype, Vec<Vec<u8>>)>;
/// By whether it is a feature list, and by name. A plain feature is one step.
type Row = BTreeMap<(bool, String), Vec<Feature>>;

pub fn check(input: &[u8]) -> bool {
    let (mode, is_generated, rest) = split(input);
    let types = Types::of(&BUNDLED).unwrap();
    let (ty, reading) = (types.both()[mode % 2], [Reading::Example, Reading::Sequence][mode % 2]);
    let records = match is_generated {
        true => generate(ty, &mut Choices(rest)),
        false => rest.split(|byte| *byte == END).map(Vec::from).collect(),
    };
    let items: Vec<_> = records.iter().map(Vec::as_slice).collect();
    let rows: Vec<_> = items.iter().map(|item| parse(ty, item).as_ref().map(row_of)).collect();
    let is_valid = rows.iter().all(Option::is_some);

    let run = |specs: Vec<Spec>| {
        let parser = Parser::new(types, reading, specs);
        let parsed = parser.parse(&Batch::of_items(items.clone()), 1);
        let fits = |row: &Option<Row>| {
            row.as_ref().is_some_and(|row| parser.specs.iter().all(|spec| fits(spec, row)))
        };
        match (parsed, rows.iter().position(|row| !fits(row))) {
            (Ok(parsed), None) => {
                for (spec, column) in parser.specs.iter().zip(&parsed.columns) {
                    let found = values_of(&parsed, spec, column, &items);
                    compare(spec, column, found, rows.iter().flatten());
                }
            }
            (Err(Error::Record(_)), Some(_)) => {}
            // Only a record with fields that its type lacks may be taken for another type.
            (Err(Error::Record(error)), None) if matches!(error.cause, Cause::Unfit(_)) => {
                let message = parse(ty, items[error.place.record as usize]).unwrap();
                assert!(message.discard_unknown_fields().unwrap().size() < message.size());
            }
            (found, bad) => panic!("{:?}, and the first bad record is {bad:?}", found.err()),
        }
    };
    run(Vec::new());
    let names: BTreeSet<_> = rows.iter().flatten().flat_map(Row::keys).collect();
    let layout = [Layout::Ragged, Layout::Fixed, Layout::Padded][mode / 2 % 3];
    let specs: Vec<_> = names.into_iter().map(|name| spec_for(name, layout, &rows)).collect();
    specs.iter().take(3).for_each(|spec| run(vec![spec.clone()]));
    run(specs);

    let survey = Survey::of(types, Source::Items(items.clone()), None);
    match examples_to_table(types, Source::Items(items.clone()), None) {
        Ok(table) => {
            assert_eq!(survey.unwrap().records, items.len() as u64);
            let columns = table.batches.iter().flat_map(|batch| batch.columns());
            columns.for_each(|column| column.to_data().validate_full().unwrap());
        }
        Err(Error::Value(_)) => {}
        Err(error) => assert!(survey.is_err(), "{error:?}"),
    }
    is_valid
}

pub fn seeds(_: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let seed = |mode: u8| {
        let ty = Types::of(&BUNDLED).unwrap().both()[usize::from(mode % 2)];
        [vec![mode], generate(ty, &mut Choices(&noise(mode.into(), 300))).join(&END)].concat()
    };
    (0..128).map(seed).collect()
}

/// Half of the records are encoded afresh, since only those take the readers' quick paths.
fn generate(ty: &'static MessageType, choices: &mut Choices) -> Vec<Vec<u8>> {
    let record = |_| {
        let (is_usual, bytes) = (choices.one_in(2), generate::message(ty, choices));
        let known = parse(ty, &bytes).map(|message| message.discard_unknown_fields().unwrap());
        let usual = known.filter(|_| is_usual).map(|known| known.to_deterministic_bytes().unwrap());
        usual.unwrap_or(bytes)
    };
    (0..3).map(record).collect()
}

/// The value of the one field that a message has set.
fn only<'a>(message: &Message<'a>) -> Option<Value<'a>> {
    message.to_level().unwrap().fields().first().map(|(_, value)| value.clone())
}

fn row_of(message: &Message) -> Row {
    let mut row = Row::new();
    for (field, holder) in message.level().unwrap().fields() {
        let (is_list, map) = (field.number == 2, only(holder.message().unwrap()));
        for (name, value) in map.iter().flat_map(Value::entries) {
            let steps = if is_list { only(value.message().unwrap()) } else { Some(value.clone()) };
            let name = String::from_utf8(name.bytes().into()).unwrap();
            row.insert(
                (is_list, name),
                steps.iter().flat_map(Value::messages).map(feature_of).collect(),
            );
        }
    }
    row
}

fn feature_of(feature: &Message) -> Feature {
    let dtype =
        [Dtype::Bytes, Dtype::Float, Dtype::Int64][feature.level().unwrap().oneof_member(0)?.index];
    let list = only(feature)?;
    let (kind, list) = (list.message()?.ty().fields()[0].kind, only(list.message()?));
    let values = list.iter().flat_map(|list| list.elements(kind)).map(|value| match dtype {
        Dtype::Bytes => value.bytes().to_vec(),
        _ => value.number().to_le_bytes().to_vec(),
    });
    Some((dtype, values.collect()))
}

/// A spec that fits the first value that the feature has. Its default and its padding are zero.
fn spec_for(name: &(bool, String), layout: Layout, rows: &[Option<Row>]) -> Spec {
    let mut features = rows.iter().flatten().filter_map(|row| row.get(name)).flatten().flatten();
    let (dtype, len) =
        features.next().map_or((Dtype::Int64, 1), |(dtype, all)| (*dtype, all.len()));
    let ragged = Spec::ragged(name.1.clone(), dtype, name.0);
    if name.0 || layout == Layout::Ragged {
        return ragged;
    }
    let width = if layout == Layout::Fixed { len } else { 1 };
    let fill = match dtype {
        Dtype::Int64 => Typed::Int64(vec![0; width]),
        Dtype::Float => Typed::Float(vec![0.0; width]),
        Dtype::Bytes => Typed::Bytes(vec![Vec::new(); width]),
    };
    Spec { layout, shape: vec![width], fill, ..ragged }
}

fn steps<'r>(spec: &Spec, row: &'r Row) -> &'r [Feature] {
    row.get(&(spec.is_list, spec.name.clone())).map_or(&[], Vec::as_slice)
}

fn fits(spec: &Spec, row: &Row) -> bool {
    steps(spec, row).iter().flatten().all(|(dtype, values)| {
        *dtype == spec.fill.dtype()
            && (spec.layout != Layout::Fixed || values.len() == spec.width())
    })
}

fn values_of(parsed: &Parsed, spec: &Spec, column: &Column, items: &[&[u8]]) -> Vec<Vec<u8>> {
    match &column.values {
        Typed::Int64(all) => all.iter().map(|value| value.to_le_bytes().into()).collect(),
        Typed::Float(all) => {
            all.iter().map(|x| u64::from(x.to_bits()).to_le_bytes().into()).collect()
        }
        Typed::Bytes(all) => {
            all.iter().map(|s| parsed.string(*s, spec, |r| items[r]).into()).collect()
        }
    }
}

fn compare<'r>(
    spec: &Spec,
    column: &Column,
    found: Vec<Vec<u8>>,
    rows: impl Iterator<Item = &'r Row>,
) {
    let zero = vec![0; if spec.fill.dtype() == Dtype::Bytes { 0 } else { 8 }];
    let (mut values, mut row_splits, mut step_splits) = (Vec::new(), vec![0], vec![0]);
    for (row, steps) in (1..).zip(rows.map(|row| steps(spec, row))) {
        for step in steps {
            values.extend(step.iter().flat_map(|(_, values)| values).cloned());
            step_splits.push(values.len() as i64);
        }
        row_splits.push(if spec.is_list { step_splits.len() - 1 } else { values.len() } as i64);
        let width = match spec.layout {
            Layout::Fixed => spec.width(),
            Layout::Padded => column.steps,
            Layout::Ragged => continue,
        };
        assert!(values.len() <= row * width, "{spec:?} is too narrow");
        values.resize(row * width, zero.clone());
    }
    assert_eq!(found, values, "{spec:?}");
    assert!(spec.layout != Layout::Ragged || column.row_splits == row_splits, "{spec:?}");
    assert!(!spec.is_list || column.step_splits == step_splits, "{spec:?}");
}

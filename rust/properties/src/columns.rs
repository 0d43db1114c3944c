//! The Arrow columns of any message type hold what the message reader gives.

use arrow_array::cast::AsArray;
use arrow_array::{Array, StructArray};
use arrow_schema::DataType;
use tfproto_core::{Field, Kind, Message, Shape, Value};
use tfproto_data::arrow::{Convert, MessageColumns};
use tfproto_data::{Batch, Cause, Error};

/// Wider types take far longer to convert than to parse, and have no further kind of column.
const MAX_FIELDS_BELOW: usize = 150;

pub fn check(messages: &[Message]) {
    let ty = messages[0].ty();
    let below = ty.fields().iter().filter_map(|field| field.element().kind.message());
    if ty.full_name.starts_with("tensorflow.") && ty.full_name != "tensorflow.NodeDef"
        || below.map(|ty| ty.fields().len()).sum::<usize>() > MAX_FIELDS_BELOW
    {
        return;
    }
    let Ok(columns) = MessageColumns::new(ty, None) else { return };
    let records: Vec<_> = messages.iter().map(Message::to_bytes).collect();
    match columns.convert(&Batch::of_items(records.iter().map(Vec::as_slice).collect()), 1) {
        Ok(batch) => {
            let table = StructArray::from(batch);
            table.to_data().validate_full().unwrap();
            messages.iter().enumerate().for_each(|(row, message)| fields(&table, row, message));
        }
        Err(Error::Record(error)) if matches!(error.cause, Cause::Unfit(_)) => {}
        Err(error) => panic!("{error:?}"),
    }
}

fn fields(columns: &StructArray, row: usize, message: &Message) {
    let level = message.level().unwrap();
    for field in message.ty().fields() {
        let name = if field.is_extension { &field.full_name } else { field.name };
        let column = columns.column_by_name(name).unwrap();
        let is_null = field.has_presence && level.get(field).is_none();
        if !field.owner.is_map_entry() {
            assert_eq!(column.is_null(row), is_null, "{field:?}");
        }
        if !is_null {
            whole(column, row, field, level.get(field).unwrap_or(&Value::unset(field)));
        }
    }
}

fn whole(column: &dyn Array, row: usize, field: &Field, value: &Value) {
    match field.shape {
        Shape::Singular => element(column, row, field, value),
        Shape::Repeated => {
            let items = column.as_list::<i64>().value(row);
            assert_eq!(items.len(), value.elements(field.kind).count(), "{field:?}");
            let elements = value.elements(field.kind).enumerate();
            elements.for_each(|(at, value)| element(&items, at, field, &value));
        }
        Shape::Map { key, value: of } => {
            let entries = column.as_map().value(row);
            assert_eq!(entries.len(), value.entries().len(), "{field:?}");
            for (at, entry) in value.entries().iter().enumerate() {
                element(entries.column(0), at, key, &entry.0);
                element(entries.column(1), at, of, &entry.1);
            }
        }
    }
}

fn element(column: &dyn Array, row: usize, field: &Field, value: &Value) {
    let number = value.number();
    let agrees = match (column.data_type(), value, field.kind) {
        (DataType::Struct(_), Value::Message(message), _) => {
            return fields(column.as_struct(), row, message);
        }
        (DataType::Boolean, Value::Message(_), _) => column.as_boolean().value(row),
        (DataType::Boolean, ..) => u64::from(column.as_boolean().value(row)) == number,
        (_, Value::Message(message), _) => {
            column.as_binary::<i64>().value(row) == message.to_bytes()
        }
        (_, _, Kind::Bytes) => column.as_binary::<i64>().value(row) == value.bytes(),
        (_, _, Kind::String) => column.as_string::<i64>().value(row).as_bytes() == value.bytes(),
        (_, _, Kind::Enum(ty)) => {
            let digits = (number as i32).to_string();
            column.as_string::<i64>().value(row) == ty.name_of(number as i32).unwrap_or(&digits)
        }
        (data_type, _, kind) => {
            assert_eq!(data_type.is_signed_integer(), kind.is_signed());
            let data = column.to_data();
            match data_type.primitive_width() {
                Some(4) => data.buffer::<u32>(0)[row] == number as u32,
                _ => data.buffer::<u64>(0)[row] == number,
            }
        }
    };
    assert!(agrees, "the column of {field:?}");
}

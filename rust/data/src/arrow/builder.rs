//! Arrow arrays that are filled from the values of a field.
//!
//! Rows are set by index, in ascending order, so a field that is unset costs nothing. A plain
//! record goes straight into its column. Wherever protobuf's rules take more than "the last scalar
//! wins, and lists append", the core works out the field's value.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array, LargeBinaryArray,
    LargeStringArray, MapArray, StructArray, UInt32Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field as ArrowField};
use tfproto_core::message::Numbers;
use tfproto_core::wire::{Payload, Records, WireType};
use tfproto_core::{Chunk, EnumType, Field, Kind, MAX_DEPTH, Message, MessageType, Shape, Value};

use super::{fields_of, list_of};
use crate::Result;

/// Counts slots, since a few bytes of input can stand for a row of a very wide struct.
pub(super) struct Budget {
    /// How many are left.
    pub slots: usize,
    /// Why the message has no form as columns. The builders are of no use once this is set.
    pub refusal: Option<String>,
}

impl Budget {
    pub fn new(slots: usize) -> Self {
        Self { slots, refusal: None }
    }

    /// Takes `weight` slots for each of `count` values, and says whether there were so many.
    #[inline]
    pub fn spend(&mut self, count: usize, weight: usize) -> bool {
        let left = self.slots.checked_sub(count.saturating_mul(weight));
        left.map(|left| self.slots = left).is_some() || self.run_out()
    }

    #[cold]
    fn run_out(&mut self) -> bool {
        let reason = "the columns would be nearly all gaps, and over the limit";
        self.refusal.get_or_insert_with(|| format!("{reason}: pick fewer with fields="));
        false
    }
}

#[derive(Clone)]
pub(super) struct Builder {
    field: &'static Field,
    data: Data,
    /// Whether a row that was not set is null. Otherwise it is zero or empty.
    is_nullable: bool,
    is_set: Vec<bool>,
    /// One more than the last row that was set, for all but numbers.
    rows: usize,
}

/// An `ends` holds where each row that was set ends, one place on, and zero for the other rows.
#[derive(Clone)]
enum Data {
    /// Bit patterns, as [`Kind`] describes them. Bools and enums are narrow until the end.
    Narrow(Vec<u32>),
    Wide(Vec<u64>),
    /// A message without fields. DuckDB and Parquet refuse an empty struct, so it reads as `true`.
    Marker,
    /// Strings, bytes or encoded messages, and where the last one starts.
    Bytes {
        ends: Vec<i64>,
        data: Vec<u8>,
        last: usize,
    },
    Struct(Struct),
    List {
        ends: Vec<i64>,
        len: usize,
        items: Box<Builder>,
    },
    Map {
        ends: Vec<i64>,
        len: usize,
        keys: Box<Builder>,
        values: Box<Builder>,
    },
}

/// The columns of a message's fields.
#[derive(Clone)]
pub(super) struct Struct {
    ty: &'static MessageType,
    columns: Vec<Builder>,
    /// By field number: the field's column. Empty if the numbers are too large for a table.
    routes: Vec<Route>,
    /// The slots that one row takes, apart from the elements of its lists.
    pub weight: usize,
}

/// What to do with a record.
#[derive(Clone, Copy)]
enum Route {
    Skip,
    /// To a column of numbers or strings, or of lists, if the record has the wire type.
    Plain(u16, WireType),
    /// To a column whose value may depend on later records.
    Ruled(u16),
}

const MAX_ROUTED_NUMBER: usize = 2048;

impl Struct {
    pub fn new(ty: &'static MessageType, columns: Vec<Builder>) -> Self {
        let largest = columns.iter().map(|column| column.field.number as usize).max().unwrap_or(0);
        let mut routes = Vec::new();
        if largest <= MAX_ROUTED_NUMBER && !ty.is_message_set {
            routes.resize(largest + 1, Route::Skip);
            for (at, Builder { field, .. }) in (0..).zip(&columns) {
                let is_ruled = match (field.shape, field.kind) {
                    (Shape::Map { .. }, _) | (Shape::Singular, Kind::Message(_)) => true,
                    (_, Kind::Enum(ty)) if ty.closed => true,
                    (_, kind) => {
                        field.oneof.is_some() || kind == Kind::String && !field.strict_utf8
                    }
                };
                routes[field.number as usize] =
                    if is_ruled { Route::Ruled(at) } else { Route::Plain(at, field.wire) };
            }
        }
        Self { ty, weight: 1 + columns.iter().map(Builder::weight).sum::<usize>(), columns, routes }
    }

    /// Sets a row from checked bytes.
    pub fn set(&mut self, row: usize, bytes: &[u8], budget: &mut Budget) {
        let whole = || Message::checked(self.ty, Chunk::borrowed(bytes), MAX_DEPTH as u8);
        if self.routes.is_empty() {
            return self.set_message(row, &whole(), budget);
        }
        let mut records = Records(bytes);
        while let Some((number, payload)) = records.next() {
            match self.routes.get(number as usize) {
                Some(&Route::Plain(at, wire)) => {
                    let column = &mut self.columns[usize::from(at)];
                    if payload.wire_type() == wire {
                        column.add(row, payload, budget);
                    } else if let Payload::Delimited(run) = payload {
                        column.add_run(row, run, budget);
                    }
                }
                Some(&Route::Ruled(at)) if self.columns[usize::from(at)].rows <= row => {
                    let column = &mut self.columns[usize::from(at)];
                    let field = column.field;
                    // A child that comes once has nothing to merge with, or to be displaced by.
                    if matches!(column.data, Data::Struct(_))
                        && payload.wire_type() == field.wire
                        && !records.clone().any(|(next, _)| next == number || field.oneof.is_some())
                    {
                        column.set_payload(row, payload, budget);
                    } else if let Some(value) = whole().get(field) {
                        column.set(row, &value, budget);
                    }
                    column.rows = row + 1;
                }
                _ => {}
            }
        }
    }

    fn set_message(&mut self, row: usize, message: &Message, budget: &mut Budget) {
        if let Some(bytes) = message.as_bytes().filter(|_| !self.routes.is_empty()) {
            return self.set(row, bytes, budget);
        }
        let level = message.level();
        for column in &mut self.columns {
            if let Some(value) = level.get(column.field) {
                column.set(row, value, budget);
            }
        }
    }

    pub fn finish(self, len: usize) -> Result<Vec<(&'static str, ArrayRef)>> {
        let finish = |column: Builder| {
            let field = column.field;
            Ok((
                if field.is_extension { &field.full_name } else { field.name },
                column.finish(len)?,
            ))
        };
        self.columns.into_iter().map(finish).collect()
    }
}

/// Sets a value of a vector that grows with zeros.
#[inline(always)]
fn store<T: Clone + Default>(values: &mut Vec<T>, at: usize, value: T) {
    #[cold]
    fn grow<T: Clone + Default>(values: &mut Vec<T>, at: usize, value: T) {
        values.resize(at * 2 + 64, T::default());
        values[at] = value;
    }
    match values.get_mut(at) {
        Some(slot) => *slot = value,
        None => grow(values, at, value),
    }
}

impl Builder {
    fn new(field: &'static Field, data: Data) -> Self {
        // Every key and value of a map is set, so that no bit has to say so.
        let is_nullable = field.has_presence && !field.owner.is_map_entry();
        Self { field, data, is_nullable, is_set: Vec::new(), rows: 0 }
    }

    pub fn leaf(field: &'static Field) -> Self {
        let data = match field.kind {
            Kind::String | Kind::Bytes | Kind::Message(_) => {
                Data::Bytes { ends: Vec::new(), data: Vec::new(), last: 0 }
            }
            Kind::Double | Kind::Int64 | Kind::UInt64 | Kind::SInt64 => Data::Wide(Vec::new()),
            Kind::Fixed64 | Kind::SFixed64 => Data::Wide(Vec::new()),
            _ => Data::Narrow(Vec::new()),
        };
        Self::new(field, data)
    }

    pub fn marker(field: &'static Field) -> Self {
        Self::new(field, Data::Marker)
    }

    pub fn nested(field: &'static Field, columns: Struct) -> Self {
        Self::new(field, Data::Struct(columns))
    }

    pub fn list(field: &'static Field, items: Self) -> Self {
        Self::new(field, Data::List { ends: Vec::new(), len: 0, items: items.into() })
    }

    pub fn map(field: &'static Field, keys: Self, values: Self) -> Self {
        let (keys, values) = (keys.into(), values.into());
        Self::new(field, Data::Map { ends: Vec::new(), len: 0, keys, values })
    }

    #[inline]
    fn weight(&self) -> usize {
        if let Data::Struct(columns) = &self.data { columns.weight } else { 1 }
    }

    /// Takes a record of the field's own wire type: an element of a list, or else the row's value.
    #[inline(always)]
    fn add(&mut self, row: usize, payload: Payload, budget: &mut Budget) {
        let Data::List { ends, len, items } = &mut self.data else {
            return self.set_payload(row, payload, budget);
        };
        if budget.spend(1, items.weight()) {
            items.set_payload(*len, payload, budget);
            *len += 1;
            store(ends, row + 1, *len as i64);
        }
    }

    /// Takes a packed run. For any field but a list of numbers, it is an unknown field.
    fn add_run(&mut self, row: usize, run: &[u8], budget: &mut Budget) {
        if let Data::List { ends, len, items } = &mut self.data
            && self.field.kind.is_number()
            && budget.spend(run.len(), 1)
        {
            for number in Numbers::new(self.field.kind, run) {
                items.set_number(*len, number);
                *len += 1;
            }
            store(ends, row + 1, *len as i64);
        }
    }

    #[inline(always)]
    fn mark(&mut self, row: usize) {
        if self.is_nullable {
            store(&mut self.is_set, row, true);
        }
    }

    #[inline(always)]
    fn set_payload(&mut self, row: usize, payload: Payload, budget: &mut Budget) {
        let raw = match payload {
            Payload::Varint(raw) | Payload::Fixed64(raw) => raw,
            Payload::Fixed32(raw) => raw.into(),
            Payload::Delimited(bytes) | Payload::Group(bytes) => {
                return self.set_bytes(row, bytes, budget);
            }
        };
        // The other kinds need no decoding but to be cut to the column's width.
        let kind = self.field.kind;
        let is_coded = matches!(kind, Kind::SInt32 | Kind::SInt64 | Kind::Bool);
        self.set_number(row, if is_coded { kind.decode(raw) } else { raw });
    }

    #[inline(always)]
    fn set_number(&mut self, row: usize, number: u64) {
        self.mark(row);
        match &mut self.data {
            Data::Narrow(values) => store(values, row, number as u32),
            Data::Wide(values) => store(values, row, number),
            _ => {}
        }
    }

    /// Sets a string, or a message that lies in one piece.
    #[inline(always)]
    fn set_bytes(&mut self, row: usize, bytes: &[u8], budget: &mut Budget) {
        self.mark(row);
        match &mut self.data {
            Data::Struct(columns) => columns.set(row, bytes, budget),
            Data::Bytes { ends, data, last } => {
                if std::mem::replace(&mut self.rows, row + 1) > row {
                    data.truncate(*last);
                }
                *last = data.len();
                data.extend_from_slice(bytes);
                store(ends, row + 1, data.len() as i64);
            }
            _ => {}
        }
    }

    /// Sets a row to a whole value from the core.
    fn set(&mut self, row: usize, value: &Value, budget: &mut Budget) {
        let field = self.field;
        match (&mut self.data, value) {
            (Data::List { ends, len, items }, _) => {
                let elements = value.elements(field.kind);
                if budget.spend(elements.remaining(), items.weight()) {
                    for element in elements {
                        items.set(*len, &element, budget);
                        *len += 1;
                    }
                    store(ends, row + 1, *len as i64);
                }
            }
            (Data::Map { ends, len, keys, values }, _) => {
                if budget.spend(value.entries().len(), 1 + values.weight()) {
                    for (key, value) in value.entries() {
                        keys.set(*len, key, budget);
                        values.set(*len, value, budget);
                        *len += 1;
                    }
                    store(ends, row + 1, *len as i64);
                }
            }
            (Data::Struct(columns), Value::Message(message)) => {
                columns.set_message(row, message, budget);
                self.mark(row);
            }
            (_, Value::Message(message)) => match message.as_bytes() {
                Some(bytes) => self.set_bytes(row, bytes, budget),
                None => self.set_bytes(row, &message.to_bytes(), budget),
            },
            (_, Value::Bytes(bytes)) => {
                if field.kind == Kind::String
                    && !field.strict_utf8
                    && str::from_utf8(bytes).is_err()
                {
                    let reason = "is not valid UTF-8, as an Arrow string must be";
                    budget.refusal = Some(format!("{} {reason}", field.full_name));
                }
                self.set_bytes(row, bytes, budget);
            }
            _ => self.set_number(row, value.number()),
        }
    }

    fn finish(self, len: usize) -> Result<ArrayRef> {
        let Self { field, data, is_nullable, is_set, .. } = self;
        let nulls = is_nullable.then(|| NullBuffer::from(sized(is_set, len)));
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let is_signed = field.kind.is_signed();
        Ok(match data {
            Data::Narrow(values) => match (field.kind, ScalarBuffer::from(sized(values, len))) {
                (Kind::Bool, bits) => Arc::new(BooleanArray::new(
                    BooleanBuffer::collect_bool(len, |at| bits[at] != 0),
                    nulls,
                )),
                (Kind::Enum(ty), bits) => names_of(ty, &bits, nulls)?,
                (Kind::Float, bits) => Arc::new(Float32Array::new(bits.into_inner().into(), nulls)),
                (_, bits) if is_signed => {
                    Arc::new(Int32Array::new(bits.into_inner().into(), nulls))
                }
                (_, bits) => Arc::new(UInt32Array::new(bits, nulls)),
            },
            Data::Wide(values) => match (field.kind, ScalarBuffer::from(sized(values, len))) {
                (Kind::Double, bits) => {
                    Arc::new(Float64Array::new(bits.into_inner().into(), nulls))
                }
                (_, bits) if is_signed => {
                    Arc::new(Int64Array::new(bits.into_inner().into(), nulls))
                }
                (_, bits) => Arc::new(UInt64Array::new(bits, nulls)),
            },
            Data::Marker => Arc::new(BooleanArray::new(BooleanBuffer::new_set(len), nulls)),
            Data::Bytes { ends, data, .. } => {
                let offsets = OffsetBuffer::new(offsets(ends, len).into());
                match field.kind {
                    Kind::String => {
                        Arc::new(LargeStringArray::try_new(offsets, data.into(), nulls)?)
                    }
                    _ => Arc::new(LargeBinaryArray::try_new(offsets, data.into(), nulls)?),
                }
            }
            Data::Struct(columns) => {
                let (fields, arrays) = fields_of(columns.finish(len)?);
                Arc::new(StructArray::try_new(fields, arrays, nulls)?)
            }
            Data::List { ends, len: count, items } => {
                list_of(items.finish(count)?, offsets(ends, len), None)?
            }
            Data::Map { ends, len: count, keys, values } => {
                map_of(keys.finish(count)?, values.finish(count)?, &offsets(ends, len))?
            }
        })
    }
}

fn sized<T: Clone + Default>(mut values: Vec<T>, len: usize) -> Vec<T> {
    values.resize(len, T::default());
    values
}

/// Fills in the ends of the rows that were not set.
fn offsets(ends: Vec<i64>, len: usize) -> Vec<i64> {
    let (mut offsets, mut last) = (sized(ends, len + 1), 0);
    for offset in &mut offsets {
        last = last.max(*offset);
        *offset = last;
    }
    offsets
}

/// The name of each number, or else its digits.
fn names_of(ty: &EnumType, numbers: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let (mut ends, mut data) = (Vec::with_capacity(numbers.len() + 1), Vec::new());
    ends.push(0);
    for run in numbers.chunk_by(|a, b| a == b) {
        let number = run[0] as i32;
        let name = ty.name_of(number).map_or_else(|| Cow::Owned(number.to_string()), Cow::Borrowed);
        for _ in run {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(ends.len() - 1)) {
                data.extend_from_slice(name.as_bytes());
            }
            ends.push(data.len() as i64);
        }
    }
    Ok(Arc::new(LargeStringArray::try_new(OffsetBuffer::new(ends.into()), data.into(), nulls)?))
}

fn map_of(keys: ArrayRef, values: ArrayRef, ends: &[i64]) -> Result<ArrayRef> {
    let fields = vec![
        ArrowField::new("key", keys.data_type().clone(), false),
        ArrowField::new("value", values.data_type().clone(), true),
    ];
    let entries = StructArray::try_new(fields.into(), vec![keys, values], None)?;
    let field = ArrowField::new("entries", DataType::Struct(entries.fields().clone()), false);
    // A batch has at most 4 GiB of input, and an entry takes two bytes or more of it.
    let offsets = OffsetBuffer::new(ends.iter().map(|end| *end as i32).collect());
    Ok(Arc::new(MapArray::try_new(field.into(), offsets, entries, None, false)?))
}

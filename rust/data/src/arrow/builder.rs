//! Arrow arrays that grow by the values of a field.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array, LargeBinaryArray,
    LargeStringArray, MapArray, StructArray, UInt32Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field as ArrowField};
use tfproto_core::{Field, Kind, Message, MessageType, Value};

use super::{fields_of, list_of};
use crate::Result;

/// Counts slots, since a few bytes of input can stand for a row of a very wide struct.
pub(super) struct Budget {
    slots: usize,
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
        self.slots = left.unwrap_or(0);
        if left.is_none() {
            let reason = "the columns would be nearly all gaps, and over the limit";
            self.refusal = Some(format!("{reason}: pick fewer with fields="));
        }
        left.is_some()
    }
}

#[derive(Clone)]
pub(super) struct Builder {
    field: &'static Field,
    data: Data,
    len: usize,
    /// The rows that are null, as a bit for each. It ends at the last word that has one.
    nulls: Vec<u64>,
}

#[derive(Clone)]
enum Data {
    /// Bit patterns, as [`Kind`] describes them.
    Narrow(Vec<u32>),
    Wide(Vec<u64>),
    Flags(Vec<bool>),
    /// A message without fields. DuckDB and Parquet refuse an empty struct, so it reads as `true`.
    Marker,
    /// Strings, bytes, the names of enums, or encoded messages.
    Bytes {
        ends: Vec<i64>,
        data: Vec<u8>,
    },
    Struct(Struct),
    List {
        ends: Vec<i64>,
        items: Box<Builder>,
    },
    Map {
        ends: Vec<i64>,
        keys: Box<Builder>,
        values: Box<Builder>,
    },
}

/// The columns of a message's fields.
#[derive(Clone)]
pub(super) struct Struct {
    columns: Vec<Builder>,
    /// By [`Field::index`]: the field's column, if it has one.
    places: Vec<Option<usize>>,
    len: usize,
    /// The slots that one row takes, apart from the elements of its lists.
    pub weight: usize,
}

impl Struct {
    pub fn new(ty: &'static MessageType, columns: Vec<Builder>) -> Self {
        let mut places = vec![None; ty.fields().len()];
        columns.iter().enumerate().for_each(|(at, column)| places[column.field.index] = Some(at));
        Self {
            weight: 1 + columns.iter().map(Builder::weight).sum::<usize>(),
            columns,
            places,
            len: 0,
        }
    }

    /// Appends a row. Columns of unset fields fall behind, and catch up when they are next used.
    pub fn push(&mut self, message: &Message, budget: &mut Budget) {
        for (field, value) in message.level().fields() {
            if let Some(at) = self.places[field.index] {
                let column = &mut self.columns[at];
                column.pad(self.len);
                column.push(value, budget);
            }
        }
        self.len += 1;
    }

    pub fn finish(self) -> Result<Vec<(&'static str, ArrayRef)>> {
        let finish = |mut column: Builder| {
            column.pad(self.len);
            let field = column.field;
            Ok((if field.is_extension { &field.full_name } else { field.name }, column.finish()?))
        };
        self.columns.into_iter().map(finish).collect()
    }
}

impl Builder {
    fn new(field: &'static Field, data: Data) -> Self {
        Self { field, data, len: 0, nulls: Vec::new() }
    }

    pub fn leaf(field: &'static Field) -> Self {
        let data = match field.kind {
            Kind::Bool => Data::Flags(Vec::new()),
            Kind::Float | Kind::Int32 | Kind::SInt32 | Kind::SFixed32 => Data::Narrow(Vec::new()),
            Kind::UInt32 | Kind::Fixed32 => Data::Narrow(Vec::new()),
            Kind::String | Kind::Bytes | Kind::Enum(_) | Kind::Message(_) => {
                Data::Bytes { ends: vec![0], data: Vec::new() }
            }
            _ => Data::Wide(Vec::new()),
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
        Self::new(field, Data::List { ends: vec![0], items: items.into() })
    }

    pub fn map(field: &'static Field, keys: Self, values: Self) -> Self {
        Self::new(field, Data::Map { ends: vec![0], keys: keys.into(), values: values.into() })
    }

    fn weight(&self) -> usize {
        if let Data::Struct(columns) = &self.data { columns.weight } else { 1 }
    }

    #[inline]
    fn push(&mut self, value: &Value, budget: &mut Budget) {
        self.len += 1;
        match &mut self.data {
            Data::Narrow(values) => values.push(value.number() as u32),
            Data::Wide(values) => values.push(value.number()),
            Data::Flags(values) => values.push(value.number() != 0),
            Data::Marker => {}
            Data::Bytes { ends, data } => {
                put_bytes(self.field, value, data, budget);
                ends.push(data.len() as i64);
            }
            Data::Struct(columns) => value.message().map_or((), |m| columns.push(m, budget)),
            Data::List { ends, items } => {
                let elements = value.elements(self.field.kind);
                if budget.spend(elements.remaining(), items.weight()) {
                    elements.for_each(|element| items.push(&element, budget));
                }
                ends.push(items.len as i64);
            }
            Data::Map { ends, keys, values } => {
                if budget.spend(value.entries().len(), 1 + values.weight()) {
                    for (key, value) in value.entries() {
                        keys.push(key, budget);
                        values.push(value, budget);
                    }
                }
                ends.push(keys.len as i64);
            }
        }
    }

    /// Grows to `len` rows with what an unset field is: null if it has presence, or else its default.
    #[inline(always)]
    fn pad(&mut self, len: usize) {
        if self.len < len {
            self.grow(len);
        }
    }

    fn grow(&mut self, len: usize) {
        if self.field.has_presence {
            self.nulls.resize(len.div_ceil(64), 0);
            (self.len..len).for_each(|row| self.nulls[row / 64] |= 1 << (row % 64));
        }
        match &mut self.data {
            Data::Narrow(values) => values.resize(len, 0),
            Data::Wide(values) => values.resize(len, 0),
            Data::Flags(values) => values.resize(len, false),
            Data::Marker => {}
            Data::Bytes { ends, data }
                if self.field.kind.is_number() && !self.field.has_presence =>
            {
                for _ in self.len..len {
                    put_name(self.field.kind, 0, data);
                    ends.push(data.len() as i64);
                }
            }
            Data::Bytes { ends, .. } | Data::List { ends, .. } | Data::Map { ends, .. } => {
                ends.resize(len + 1, ends[self.len]);
            }
            Data::Struct(columns) => columns.len = len,
        }
        self.len = len;
    }

    fn finish(self) -> Result<ArrayRef> {
        let Self { field, data, len, mut nulls } = self;
        let nulls = (!nulls.is_empty()).then(|| {
            nulls.resize(len.div_ceil(64), 0);
            let valid: Vec<_> = nulls.into_iter().map(|word| (!word).to_le()).collect();
            NullBuffer::new(BooleanBuffer::new(valid.into(), 0, len))
        });
        let is_signed = field.kind.is_signed();
        Ok(match data {
            Data::Narrow(values) => match (field.kind, ScalarBuffer::from(values).into_inner()) {
                (Kind::Float, bits) => Arc::new(Float32Array::new(bits.into(), nulls)),
                (_, bits) if is_signed => Arc::new(Int32Array::new(bits.into(), nulls)),
                (_, bits) => Arc::new(UInt32Array::new(bits.into(), nulls)),
            },
            Data::Wide(values) => match (field.kind, ScalarBuffer::from(values).into_inner()) {
                (Kind::Double, bits) => Arc::new(Float64Array::new(bits.into(), nulls)),
                (_, bits) if is_signed => Arc::new(Int64Array::new(bits.into(), nulls)),
                (_, bits) => Arc::new(UInt64Array::new(bits.into(), nulls)),
            },
            Data::Flags(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Data::Marker => Arc::new(BooleanArray::new(BooleanBuffer::new_set(len), nulls)),
            Data::Bytes { ends, data } => {
                let offsets = OffsetBuffer::new(ends.into());
                match field.kind {
                    Kind::String | Kind::Enum(_) => {
                        Arc::new(LargeStringArray::try_new(offsets, data.into(), nulls)?)
                    }
                    _ => Arc::new(LargeBinaryArray::try_new(offsets, data.into(), nulls)?),
                }
            }
            Data::Struct(columns) => {
                let (fields, arrays) = fields_of(columns.finish()?);
                Arc::new(StructArray::try_new(fields, arrays, nulls)?)
            }
            Data::List { ends, items } => list_of(items.finish()?, ends, None)?,
            Data::Map { ends, keys, values } => map_of(keys.finish()?, values.finish()?, &ends)?,
        })
    }
}

#[inline]
fn put_bytes(field: &Field, value: &Value, data: &mut Vec<u8>, budget: &mut Budget) {
    match value {
        Value::Number(number) => put_name(field.kind, *number as i32, data),
        Value::Message(message) => message.write(data),
        _ => {
            let is_unchecked = field.kind == Kind::String && !field.strict_utf8;
            if is_unchecked && str::from_utf8(value.bytes()).is_err() {
                let reason = "is not valid UTF-8, as an Arrow string must be";
                budget.refusal = Some(format!("{} {reason}", field.full_name));
            }
            data.extend_from_slice(value.bytes());
        }
    }
}

/// Appends the name of an enum's number, or else its digits.
fn put_name(kind: Kind, number: i32, data: &mut Vec<u8>) {
    match if let Kind::Enum(ty) = kind { ty.name_of(number) } else { None } {
        Some(name) => data.extend_from_slice(name.as_bytes()),
        None => _ = write!(data, "{number}"),
    }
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

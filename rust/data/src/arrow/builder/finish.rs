//! Turns filled builders into arrays.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int32Array, Int64Array, LargeBinaryArray,
    LargeStringArray, MapArray, StructArray, UInt32Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field as ArrowField};
use tfproto_core::interrupt::{self, STRIDE};
use tfproto_core::{EnumType, Kind};

use super::{Builder, Data, Struct};
use crate::Result;
use crate::arrow::{fields_of, list_of};

impl Struct {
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

impl Builder {
    fn finish(self, len: usize) -> Result<ArrayRef> {
        let Self { field, data, is_nullable, is_set, .. } = self;
        let nulls = is_nullable.then(|| sized(is_set, len).map(NullBuffer::from)).transpose()?;
        let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
        let is_signed = field.kind.is_signed();
        Ok(match data {
            Data::Narrow(values) => match (field.kind, ScalarBuffer::from(sized(values, len)?)) {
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
            Data::Wide(values) => match (field.kind, ScalarBuffer::from(sized(values, len)?)) {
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
                let offsets = OffsetBuffer::new(offsets(ends, len)?.into());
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
                list_of(items.finish(count)?, offsets(ends, len)?, None)?
            }
            Data::Map { ends, len: count, keys, values } => {
                map_of(keys.finish(count)?, values.finish(count)?, &offsets(ends, len)?)?
            }
        })
    }
}

/// A column that is mostly unset grows nearly all of its length here, so this can be interrupted.
fn sized<T: Clone + Default>(mut values: Vec<T>, len: usize) -> Result<Vec<T>> {
    values
        .try_reserve_exact(len.saturating_sub(values.len()))
        .map_err(tfproto_core::Error::from)?;
    while values.len() + STRIDE < len {
        values.resize(values.len() + STRIDE, T::default());
        interrupt::poll()?;
    }
    values.resize(len, T::default());
    Ok(values)
}

/// Fills in the ends of the rows that were not set.
fn offsets(ends: Vec<i64>, len: usize) -> Result<Vec<i64>> {
    let (mut offsets, mut last) = (sized(ends, len + 1)?, 0);
    for offset in &mut offsets {
        last = last.max(*offset);
        *offset = last;
    }
    Ok(offsets)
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

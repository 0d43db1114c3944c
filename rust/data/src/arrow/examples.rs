//! Examples as a table with a column for each feature.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, Float32Array, Int64Array, LargeBinaryArray, RecordBatch,
    StructArray, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use foldhash::HashMap;

use super::{Convert, FEATURE_LISTS, Table, batch_of, fields_of, list_of};
use crate::error::quote;
use crate::examples::{Column, Dtype, Layout, Parser, Reading, Spec, Stats, Survey, Typed, Types};
use crate::{Batch, Error, Result, Source};

/// Without a spec, a chunk's features are first guessed from this many records.
const SAMPLE: usize = 64;

/// The columns of a spec. Arrow has lists, so a column that NumPy pads is left ragged.
pub struct ExampleColumns(Parser);

impl ExampleColumns {
    pub fn new(types: Types, reading: Reading, mut specs: Vec<Spec>) -> Self {
        for spec in specs.iter_mut().filter(|spec| spec.layout == Layout::Padded) {
            spec.layout = Layout::Ragged;
        }
        Self(Parser::new(types, reading, specs))
    }
}

impl Convert for ExampleColumns {
    fn convert(&self, batch: &Batch, threads: usize) -> Result<RecordBatch> {
        let names = self.0.specs.iter().map(|spec| (spec.is_list, &*spec.name));
        assemble(names.zip(arrays(&self.0, batch, threads)?), batch.records.len())
    }
}

fn arrays(parser: &Parser, batch: &Batch, threads: usize) -> Result<Vec<ArrayRef>> {
    let mut parsed = parser.parse(batch, threads)?;
    let columns = std::mem::take(&mut parsed.columns);
    let array = |(spec, column): (&Spec, Column)| {
        let mut array: ArrayRef = match column.values {
            Typed::Int64(values) => Arc::new(Int64Array::from(values)),
            Typed::Float(values) => Arc::new(Float32Array::from(values)),
            Typed::Bytes(spans) => {
                let strings =
                    spans.iter().map(|span| parsed.string(*span, spec, |r| batch.records[r]));
                let offsets = OffsetBuffer::from_lengths(strings.clone().map(<[u8]>::len));
                let mut data = Vec::new();
                data.try_reserve_exact(offsets[spans.len()] as usize)?;
                strings.for_each(|string| data.extend_from_slice(string));
                Arc::new(LargeBinaryArray::try_new(offsets, data.into(), None)?)
            }
        };
        if spec.layout == Layout::Fixed {
            return nest(array, parsed.rows, &spec.shape);
        }
        let nulls =
            |present: Vec<bool>| Some(NullBuffer::from(present)).filter(|n| n.null_count() > 0);
        if spec.is_list {
            array = list_of(array, column.step_splits, nulls(column.step_present))?;
        }
        list_of(array, column.row_splits, nulls(column.row_present))
    };
    parser.specs.iter().zip(columns).map(array).collect()
}

/// `len` rows of a shape, as fixed-size lists.
fn nest(values: ArrayRef, len: usize, shape: &[usize]) -> Result<ArrayRef> {
    let Some((size, inner)) = shape.split_first() else { return Ok(values) };
    let values = nest(values, len.saturating_mul(*size), inner)?;
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    let size = i32::try_from(*size).map_err(|_| Error::Value("a shape is too large".into()))?;
    Ok(Arc::new(FixedSizeListArray::try_new_with_length(item, size, values, None, len)?))
}

/// Puts the feature lists, which are marked `true`, into a struct column after the features.
fn assemble<'n>(
    columns: impl Iterator<Item = ((bool, &'n str), ArrayRef)>,
    rows: usize,
) -> Result<RecordBatch> {
    let (mut features, mut lists) = (Vec::new(), Vec::new());
    for ((is_list, name), array) in columns {
        if name.contains('\0') {
            let reason = "has a zero byte in its name, which Arrow cannot pass on";
            return Err(Error::Value(format!("feature {} {reason}", quote(name))));
        }
        if is_list { &mut lists } else { &mut features }.push((name, array));
    }
    if !lists.is_empty() {
        if features.iter().any(|(name, _)| *name == FEATURE_LISTS) {
            let reason = "has the name of the column that holds the feature lists";
            return Err(Error::Value(format!("feature {FEATURE_LISTS:?} {reason}")));
        }
        let (fields, arrays) = fields_of(lists);
        features.push((FEATURE_LISTS, Arc::new(StructArray::try_new(fields, arrays, None)?)));
    }
    batch_of(features, rows)
}

/// Some records, with a column for each of their own features.
struct Chunk {
    rows: usize,
    /// By whether it is a feature list, and its name.
    columns: [HashMap<String, ArrayRef>; 2],
}

/// A table of every feature, made in one pass. Chunks that lack a feature get nulls at the end.
pub fn examples_to_table(
    types: Types,
    source: Source,
    threads: Option<NonZeroUsize>,
) -> Result<Table> {
    let (mut total, mut chunks) = (Survey::default(), Vec::new());
    let (mut rows, mut bytes) = (0, 0);
    let convert = |batch: &Batch, threads| {
        let attempt = |sample: usize| {
            let survey = Survey::of_rows(types, batch, 0..sample)?;
            let chunk = Chunk::new(types, &survey, batch, threads)?;
            Ok(chunk.map(|chunk| (survey, chunk, batch.bytes)))
        };
        // Whatever is wrong after a guess, a full survey either mends or reports.
        match attempt(SAMPLE.min(batch.records.len())) {
            Ok(Some(found)) => Ok(found),
            Err(error @ Error::Core(_)) => Err(error),
            _ => attempt(batch.records.len())?
                .ok_or_else(|| Error::Value("the input changed".into())),
        }
    };
    source.for_each(threads, convert, |(survey, chunk, size)| {
        total.merge(&survey)?;
        (rows, bytes) = (rows + chunk.rows, bytes + size);
        chunks.push(chunk);
        Parser::check_slots(rows, total.width(), bytes)
    })?;
    total.confirm_type()?;
    let features = total.sorted();
    let schema = Chunk { rows: 0, columns: Default::default() }.widen(&features)?.schema();
    let batches = chunks.into_iter().map(|chunk| {
        tfproto_core::interrupt::poll()?;
        Ok(chunk.widen(&features)?.with_schema(schema.clone())?)
    });
    Ok(Table { batches: batches.collect::<Result<_>>()?, schema })
}

impl Chunk {
    /// Gives `None` if a feature has a kind that the survey did not see.
    fn new(types: Types, survey: &Survey, batch: &Batch, threads: usize) -> Result<Option<Self>> {
        let features = survey.sorted();
        let spec = |stats: &&Stats| {
            let dtype = stats.dtype.as_ref().map_or(Dtype::Int64, |(dtype, _)| *dtype);
            Spec::ragged(stats.name.clone(), dtype, stats.is_list)
        };
        let parser =
            Parser::new(types, Reading::Either, features.iter().map(spec).collect()).closed();
        let mut chunk = Self { rows: batch.records.len(), columns: Default::default() };
        for (stats, array) in features.iter().zip(arrays(&parser, batch, threads)?) {
            let lists = if stats.is_list { array.as_list::<i64>().values() } else { &array };
            if stats.dtype.is_none() && lists.null_count() < lists.len() {
                return Ok(None);
            }
            chunk.columns[usize::from(stats.is_list)].insert(stats.name.clone(), array);
        }
        Ok(Some(chunk))
    }

    /// The chunk with a column for each of `features`, of the type that the whole input gives it.
    fn widen(mut self, features: &[&Stats]) -> Result<RecordBatch> {
        let column = |stats: &&Stats| {
            let list = |item| DataType::new_large_list(item, true);
            let values = match stats.dtype {
                Some((Dtype::Int64, _)) => list(DataType::Int64),
                Some((Dtype::Float, _)) => list(DataType::Float32),
                Some((Dtype::Bytes, _)) => list(DataType::LargeBinary),
                None => DataType::Null,
            };
            let wanted = if stats.is_list { list(values.clone()) } else { values.clone() };
            match self.columns[usize::from(stats.is_list)].remove(&stats.name) {
                Some(array) if *array.data_type() == wanted => Ok(array),
                // Here the feature list has steps, but none of them has a kind.
                Some(array) if stats.is_list => {
                    let rows = array.as_list::<i64>();
                    let steps = new_null_array(&values, rows.values().len());
                    list_of(steps, rows.offsets().to_vec(), rows.nulls().cloned())
                }
                _ => Ok(new_null_array(&wanted, self.rows)),
            }
        };
        let arrays = features.iter().map(column).collect::<Result<Vec<_>>>()?;
        assemble(features.iter().map(|stats| (stats.is_list, &*stats.name)).zip(arrays), self.rows)
    }
}

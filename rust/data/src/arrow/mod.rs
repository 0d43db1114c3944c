//! Arrow tables to and from Examples, and from messages of any type.

mod annotations;
mod builder;
mod examples;
mod import;
mod messages;
mod values;

use std::sync::Arc;

use arrow_array::{ArrayRef, LargeListArray, RecordBatch, RecordBatchOptions};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, Fields, Schema, SchemaRef};
pub use examples::{ExampleColumns, examples_to_table};
pub use import::ArrowInput;
pub use messages::MessageColumns;

use crate::{Batch, Result, Source};

/// The struct column that holds the feature lists of `SequenceExample`s.
pub const FEATURE_LISTS: &str = "feature_lists";

#[derive(Clone)]
pub struct Table {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }
}

/// A way to turn records into columns. Every batch gets the same schema.
pub trait Convert: Send + Sync {
    fn convert(&self, batch: &Batch, threads: usize) -> Result<RecordBatch>;

    fn table(&self, source: Source, threads: Option<std::num::NonZeroUsize>) -> Result<Table> {
        let mut batches = Vec::new();
        let keep = |batch| {
            batches.push(batch);
            Ok(())
        };
        source.for_each(threads, |batch, threads| self.convert(batch, threads), keep)?;
        let schema = match batches.first() {
            Some(first) => RecordBatch::schema(first),
            None => self.convert(&Batch::of_items(Vec::new()), 1)?.schema(),
        };
        Ok(Table { schema, batches })
    }
}

fn list_of(values: ArrayRef, splits: Vec<i64>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
    Ok(Arc::new(LargeListArray::try_new(item, OffsetBuffer::new(splits.into()), values, nulls)?))
}

fn fields_of(columns: Vec<(&str, ArrayRef)>) -> (Fields, Vec<ArrayRef>) {
    let field =
        |(name, array): &(&str, ArrayRef)| Field::new(*name, array.data_type().clone(), true);
    (columns.iter().map(field).collect(), columns.into_iter().map(|(_, array)| array).collect())
}

pub(crate) fn batch_of(columns: Vec<(&str, ArrayRef)>, rows: usize) -> Result<RecordBatch> {
    let (fields, arrays) = fields_of(columns);
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

//! Columns to write, converted a window of rows at a time.
//!
//! A byte becomes an `i64` on its way into a record, so converting a whole column at once could
//! take eight times its size.

use std::borrow::Cow;
use std::ops::Range;

use super::{Feature, Nesting, Splits, Typed, narrow_floats, narrow_integers};
use crate::error::quote;
use crate::{Error, Result};

/// The converted values of a window take at most this much, unless it is a single row.
const WINDOW_BYTES: usize = 8 << 20;

/// A column that becomes one feature or feature list.
pub trait Input: Send + Sync {
    /// Where the piece that holds `row` ends. No window reaches across pieces.
    fn run_end(&self, row: usize) -> usize;

    /// About how much memory converting `rows` takes.
    fn copied_bytes(&self, rows: Range<usize>) -> usize;

    /// `round` allows doubles to be rounded to floats.
    fn convert(&self, rows: Range<usize>, round: bool) -> Result<Box<dyn Take + '_>>;
}

/// Holds what the feature of a window borrows from.
pub trait Take {
    fn feature(&self) -> Result<Feature<'_>>;
}

/// Gives `write` the features and the number of rows of each window. Every input has `rows` rows.
pub fn for_each_window<E: From<Error>>(
    inputs: &[Box<dyn Input + '_>],
    rows: usize,
    round: bool,
    mut write: impl FnMut(&[Feature], usize) -> Result<(), E>,
) -> Result<(), E> {
    let mut start = 0;
    while start < rows {
        let end = window_end(inputs, start..rows);
        let parts = inputs.iter().map(|input| input.convert(start..end, round));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        write(&parts.iter().map(|part| part.feature()).collect::<Result<Vec<_>>>()?, end - start)?;
        start = end;
    }
    Ok(())
}

fn window_end(inputs: &[Box<dyn Input + '_>], Range { start, end }: Range<usize>) -> usize {
    let bytes = |end| inputs.iter().map(|input| input.copied_bytes(start..end)).sum::<usize>();
    let mut end = inputs.iter().map(|input| input.run_end(start)).fold(end, usize::min);
    while end > start + 1 {
        match bytes(end).div_ceil(WINDOW_BYTES) {
            0 | 1 => break,
            parts => end = start + (end - start).div_ceil(parts),
        }
    }
    end
}

/// A column whose values lie in one slice.
pub struct SliceInput<'a> {
    name: &'a str,
    steps: Option<Nesting<'a>>,
    lists: Nesting<'a>,
    values: Slice<'a>,
}

pub enum Slice<'a> {
    Int8(&'a [i8]),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    UInt8(&'a [u8]),
    UInt16(&'a [u16]),
    UInt32(&'a [u32]),
    UInt64(&'a [u64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Strings(Vec<&'a [u8]>),
}

impl Slice<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Int8(values) => values.len(),
            Self::Int16(values) => values.len(),
            Self::Int32(values) => values.len(),
            Self::Int64(values) => values.len(),
            Self::UInt8(values) => values.len(),
            Self::UInt16(values) => values.len(),
            Self::UInt32(values) => values.len(),
            Self::UInt64(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Double(values) => values.len(),
            Self::Strings(values) => values.len(),
        }
    }
}

impl<'a> SliceInput<'a> {
    /// Checks that `rows` rows lie within the values.
    pub fn new(
        name: &'a str,
        steps: Option<Nesting<'a>>,
        lists: Nesting<'a>,
        values: Slice<'a>,
        rows: usize,
    ) -> Result<Self> {
        let groups = steps.as_ref().map_or(Some(rows), |steps| steps.reach(rows));
        match groups.and_then(|groups| lists.reach(groups)) {
            Some(reach) if reach <= values.len() => Ok(Self { name, steps, lists, values }),
            _ => Err(Error::Value(format!(
                "feature {}: the row splits must ascend, and lie within the values",
                quote(name)
            ))),
        }
    }

    /// The lists that `rows` have, and the values of those.
    fn spans(&self, rows: Range<usize>) -> [Range<usize>; 2] {
        let lists = self.steps.as_ref().map_or(rows.clone(), |steps| steps.splits.span(rows));
        [lists.clone(), self.lists.splits.span(lists)]
    }
}

impl Input for SliceInput<'_> {
    fn run_end(&self, _: usize) -> usize {
        usize::MAX
    }

    fn copied_bytes(&self, rows: Range<usize>) -> usize {
        let [lists, values] = self.spans(rows);
        let size = match self.values {
            Slice::Int64(_) | Slice::Float(_) => 0,
            Slice::Strings(_) => size_of::<&[u8]>(),
            _ => size_of::<i64>(),
        };
        let has_splits = matches!(self.lists.splits, Splits::Uneven(_));
        values.len() * size + usize::from(has_splits) * lists.len() * size_of::<i64>()
    }

    fn convert(&self, rows: Range<usize>, round: bool) -> Result<Box<dyn Take + '_>> {
        Ok(Box::new(Window { input: self, rows, round }))
    }
}

struct Window<'a> {
    input: &'a SliceInput<'a>,
    rows: Range<usize>,
    round: bool,
}

impl Take for Window<'_> {
    fn feature(&self) -> Result<Feature<'_>> {
        fn widened<T: Copy + Into<i64>>(values: &[T]) -> Cow<'static, [i64]> {
            values.iter().map(|value| (*value).into()).collect()
        }
        let SliceInput { name, steps, lists, values } = self.input;
        let [groups, used] = self.input.spans(self.rows.clone());
        let values = match values {
            Slice::Int8(all) => Typed::Int64(widened(&all[used])),
            Slice::Int16(all) => Typed::Int64(widened(&all[used])),
            Slice::Int32(all) => Typed::Int64(widened(&all[used])),
            Slice::Int64(all) => Typed::Int64(all[used].into()),
            Slice::UInt8(all) => Typed::Int64(widened(&all[used])),
            Slice::UInt16(all) => Typed::Int64(widened(&all[used])),
            Slice::UInt32(all) => Typed::Int64(widened(&all[used])),
            Slice::UInt64(all) => Typed::Int64(narrow_integers(name, &all[used], None)?.into()),
            Slice::Float(all) => Typed::Float(all[used].into()),
            Slice::Double(all) => {
                Typed::Float(narrow_floats(name, &all[used], None, self.round)?.into())
            }
            Slice::Strings(all) => Typed::Bytes(all[used].to_vec()),
        };
        let steps = steps.as_ref().map(|steps| steps.window(self.rows.clone()));
        Ok(Feature { name, steps, lists: lists.window(groups), values })
    }
}

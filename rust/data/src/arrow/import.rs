//! Reads Arrow columns as features to write.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::{DataType, Field, FieldRef};
use foldhash::HashSet;

use super::FEATURE_LISTS;
use super::annotations::{is_unnamed_index, refuse_periods, tensor_order};
use super::values::{Reader, copied_size, unfit};
use crate::error::quote;
use crate::examples::{Feature, Input, Nesting, Splits, Take};
use crate::{Error, Result};

/// An Arrow column that becomes one feature or feature list.
pub struct ArrowInput {
    name: String,
    is_list: bool,
    field: FieldRef,
    chunks: Vec<Chunk>,
}

struct Chunk {
    first_row: usize,
    array: ArrayRef,
    /// The null rows of the structs around the column. It may have any values there.
    absent: Option<NullBuffer>,
}

impl ArrowInput {
    /// The features of some rows of a table, which are an array of structs.
    pub fn of_table(field: &FieldRef, rows: ArrayRef) -> Result<Vec<Self>> {
        let table = Self::new("", false, field, vec![rows]);
        let Some(columns) = table.members(false) else {
            let found = field.data_type().to_string();
            let reason = "give it a name in a dict";
            return Err(Error::Type(format!(
                "expected a table, not a column of {}: {reason}",
                found.escape_debug()
            )));
        };
        let columns = columns.into_iter().filter(|column| !is_unnamed_index(field, &column.field));
        let inputs: Vec<_> = columns.flat_map(Self::features).collect();
        let mut names = HashSet::default();
        if let Some(twice) = inputs.iter().find(|one| !names.insert((one.is_list, &one.name))) {
            return Err(Error::Value(format!("two columns are named {}", quote(&twice.name))));
        }
        drop(names);
        Ok(inputs)
    }

    pub fn new(name: &str, is_list: bool, field: &FieldRef, arrays: Vec<ArrayRef>) -> Self {
        let mut rows = 0;
        let chunk = |array: ArrayRef| {
            rows += array.len();
            Chunk { first_row: rows - array.len(), array, absent: None }
        };
        let chunks = arrays.into_iter().filter(|array| !array.is_empty()).map(chunk).collect();
        Self { name: name.into(), is_list, field: field.clone(), chunks }
    }

    pub fn rows(&self) -> usize {
        self.chunks.last().map_or(0, |chunk| chunk.first_row + chunk.array.len())
    }

    /// The column itself, or the members of the struct that holds the feature lists.
    pub fn features(self) -> Vec<Self> {
        let holds_lists = !self.is_list && self.name == FEATURE_LISTS;
        let lists = holds_lists.then(|| self.members(true)).flatten();
        let mut features = lists.unwrap_or_else(|| vec![self]);
        features.retain(|input| !(input.is_list && input.field.data_type().is_null()));
        features
    }

    fn members(&self, is_list: bool) -> Option<Vec<Self>> {
        let DataType::Struct(fields) = self.field.data_type() else { return None };
        let member = |(at, field): (usize, &FieldRef)| {
            let chunk = |Chunk { first_row, array, absent }: &Chunk| Chunk {
                first_row: *first_row,
                array: array.as_struct().column(at).clone(),
                absent: NullBuffer::union(absent.as_ref(), array.nulls()),
            };
            let chunks = self.chunks.iter().map(chunk).collect();
            Self { name: field.name().clone(), is_list, field: field.clone(), chunks }
        };
        Some(fields.iter().enumerate().map(member).collect())
    }

    fn chunk(&self, row: usize) -> &Chunk {
        &self.chunks[self.chunks.partition_point(|chunk| chunk.first_row <= row) - 1]
    }

    /// Some rows of one chunk.
    fn slice(&self, rows: Range<usize>) -> Level<'_> {
        let Chunk { first_row, array, absent } = self.chunk(rows.start);
        let (start, len) = (rows.start - first_row, rows.len());
        let hidden = absent.as_ref().map(|absent| absent.slice(start, len));
        Level { field: &self.field, array: array.slice(start, len), hidden }
    }
}

impl Input for ArrowInput {
    fn run_end(&self, row: usize) -> usize {
        let chunk = self.chunk(row);
        chunk.first_row + chunk.array.len()
    }

    fn copied_bytes(&self, rows: Range<usize>) -> usize {
        let Chunk { first_row, array, .. } = self.chunk(rows.start);
        let (mut array, mut used) = (array, rows.start - first_row..rows.end - first_row);
        let mut bytes = 0;
        while let Some((values, inner)) = values_of(array, &used) {
            (bytes, array, used) = (bytes + used.len() * size_of::<i64>(), values, inner);
        }
        // A tensor's values may have to be picked in another order.
        let is_picked = self.field.extension_type_name().is_some();
        bytes + used.len() * (copied_size(array.data_type()) + usize::from(is_picked) * 16)
    }

    fn convert(&self, rows: Range<usize>, round: bool) -> Result<Box<dyn Take + '_>> {
        let (name, mut level) = (&*self.name, self.slice(rows));
        refuse_periods(name, &self.field)?;
        let mut steps = None;
        if self.is_list {
            let found = level.open().ok_or_else(|| unfit(name, self.field.data_type()))?;
            (steps, level) = (Some(found.0), found.1);
        }
        let mut order = level.tensor_order(name)?;
        let Some((mut lists, mut values)) = level.open() else {
            let unused = level.nulls();
            let lists = Nesting { splits: Splits::Even(1), nulls: unused.clone() };
            let values = level.array;
            return Ok(Box::new(OpenedRows { name, round, steps, lists, values, unused, order }));
        };
        // Inner fixed-size lists are the further axes of a shape, and a feature holds them flat.
        loop {
            if values.has_visible_null() {
                let reason = "a list holds a null, which a feature cannot";
                return Err(Error::Value(format!("feature {}: {reason}", quote(name))));
            }
            order = order.or(values.tensor_order(name)?);
            let is_fixed = matches!(values.array.data_type(), DataType::FixedSizeList(..));
            let inner = is_fixed.then(|| values.open()).flatten();
            let Some((Nesting { splits: Splits::Even(size), .. }, inner)) = inner else { break };
            lists.splits = match lists.splits {
                Splits::Even(width) => Splits::Even(width * size),
                Splits::Uneven(at) => Splits::Uneven(at.iter().map(|n| n * size as i64).collect()),
            };
            values = inner;
        }
        if values.array.data_type().is_null() && level.null_count() < level.array.len() {
            let reason = "its lists do not say what type their values have: cast the column";
            return Err(Error::Type(format!("column {}: {reason}", quote(name))));
        }
        let Level { array: values, hidden: unused, .. } = values;
        Ok(Box::new(OpenedRows { name, round, steps, lists, values, unused, order }))
    }
}

/// Some rows of a column, with all its levels of lists opened.
struct OpenedRows<'a> {
    name: &'a str,
    round: bool,
    steps: Option<Nesting<'static>>,
    lists: Nesting<'static>,
    values: ArrayRef,
    unused: Option<NullBuffer>,
    order: Option<Vec<usize>>,
}

impl Take for OpenedRows<'_> {
    fn feature(&self) -> Result<Feature<'_>> {
        let picks = self.order.as_ref().map(|order| {
            let tensors = (0..self.values.len()).step_by(order.len());
            tensors.flat_map(|start| order.iter().map(move |at| start + at)).collect::<Vec<_>>()
        });
        let reader = Reader { name: self.name, round: self.round, unused: self.unused.as_ref() };
        Ok(Feature {
            name: self.name,
            steps: self.steps.as_ref().map(Nesting::borrowed),
            lists: self.lists.borrowed(),
            values: reader.read(&self.values, picks.as_deref())?,
        })
    }
}

/// One level of a column's nesting, cut to what some rows reach.
struct Level<'a> {
    field: &'a Field,
    array: ArrayRef,
    /// Marks as null whatever lies under a null of an outer level.
    hidden: Option<NullBuffer>,
}

impl<'a> Level<'a> {
    fn nulls(&self) -> Option<NullBuffer> {
        // An empty array of the type `Null` would give `None`, which means that all is valid.
        if self.array.data_type().is_null() {
            return Some(NullBuffer::new_null(self.array.len()));
        }
        NullBuffer::union(self.hidden.as_ref(), self.array.logical_nulls().as_ref())
    }

    fn null_count(&self) -> usize {
        self.nulls().map_or(0, |nulls| nulls.null_count())
    }

    fn has_visible_null(&self) -> bool {
        self.null_count() > self.hidden.as_ref().map_or(0, NullBuffer::null_count)
    }

    fn tensor_order(&self, name: &str) -> Result<Option<Vec<usize>>> {
        match self.field.data_type() {
            DataType::FixedSizeList(item, size) if !item.data_type().is_nested() => {
                tensor_order(name, self.field, *size as usize)
            }
            _ => Ok(None),
        }
    }

    /// The lists of an array of lists, and their values.
    fn open(&self) -> Option<(Nesting<'static>, Level<'a>)> {
        let (array, len) = (&self.array, self.array.len());
        let (values, used) = values_of(array, &(0..len))?;
        let from_zero = |at: i64| at - used.start as i64;
        let (field, splits) = match self.field.data_type() {
            DataType::List(item) => {
                let offsets = array.as_list::<i32>().offsets().iter();
                (item, Splits::Uneven(offsets.map(|at| from_zero((*at).into())).collect()))
            }
            DataType::LargeList(item) => {
                let offsets = array.as_list::<i64>().offsets().iter();
                (item, Splits::Uneven(offsets.copied().map(from_zero).collect()))
            }
            DataType::FixedSizeList(item, size) => (item, Splits::Even(*size as usize)),
            _ => return None,
        };
        let lists = Nesting { splits, nulls: self.nulls() };
        let hidden = lists.nulls.as_ref().filter(|nulls| nulls.null_count() > 0).map(|nulls| {
            let mut shown = BooleanBufferBuilder::new(used.len());
            for (start, end) in nulls.valid_slices() {
                let values = lists.splits.span(start..end);
                shown.append_n(values.start - shown.len(), false);
                shown.append_n(values.len(), true);
            }
            shown.append_n(used.len() - shown.len(), false);
            shown.finish().into()
        });
        Some((lists, Level { field, array: values.slice(used.start, used.len()), hidden }))
    }
}

/// The values of an array of lists, and which of them belong to `lists`.
fn values_of<'a>(
    array: &'a ArrayRef,
    lists: &Range<usize>,
) -> Option<(&'a ArrayRef, Range<usize>)> {
    let ends = [lists.start, lists.end];
    let (values, [start, end]) = match array.data_type() {
        DataType::List(_) => {
            let array = array.as_list::<i32>();
            (array.values(), ends.map(|at| array.offsets()[at] as usize))
        }
        DataType::LargeList(_) => {
            let array = array.as_list::<i64>();
            (array.values(), ends.map(|at| array.offsets()[at] as usize))
        }
        DataType::FixedSizeList(_, size) => {
            (array.as_fixed_size_list().values(), ends.map(|at| at * *size as usize))
        }
        _ => return None,
    };
    Some((values, start..end))
}

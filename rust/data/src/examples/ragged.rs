//! The parser's second pass, which fills the padded and ragged columns.

use tfproto_core::parallel;

use super::fill::{AnyArray, AnyPart, Gathered, Rows};
use super::parse::{Piece, records, transpose};
use super::scan::Cell;
use super::{Column, Layout, Spec};
use crate::error::quote;
use crate::output::{Output, Window};
use crate::{Batch, Error, Result, slot_limit};

/// The arrays of a padded or ragged column.
struct Varied {
    values: AnyArray,
    row_splits: Output<i64>,
    step_splits: Output<i64>,
    /// The steps, and the values, in each padded row.
    steps: usize,
    padded_len: usize,
}

/// One piece's share of a [`Varied`], with the number of steps and values in the pieces before.
struct VariedPart<'a> {
    values: AnyPart<'a>,
    row_splits: Window<'a, i64>,
    step_splits: Window<'a, i64>,
    padded_len: usize,
    before: (usize, usize),
}

pub(super) fn decode_ragged(
    batch: &Batch,
    specs: &[&Spec],
    pieces: &[Piece],
    threads: usize,
) -> Result<Vec<Column>> {
    if specs.is_empty() {
        return Ok(Vec::new());
    }
    let of = |column: usize| pieces.iter().map(move |piece| &piece.gathered[column]);
    let mut room = slot_limit(batch.bytes);
    let new = |(at, spec): (usize, &&Spec)| Varied::new(batch, spec, of(at), &mut room);
    let mut arrays = specs.iter().enumerate().map(new).collect::<Result<Vec<_>>>()?;
    let parts = arrays.iter_mut().enumerate().map(|(at, array)| array.split(specs[at], of(at)));
    let tasks = pieces.iter().zip(transpose(parts, pieces.len()));
    parallel::map(tasks, threads, |(piece, parts)| {
        let records = &records(batch, piece.rows.clone(), &piece.rewritten);
        for ((spec, gathered), mut part) in specs.iter().zip(&piece.gathered).zip(parts) {
            let rows = Rows { first: piece.rows.start, cells: &gathered.rows, records };
            part.values.put_gathered(rows, gathered, part.padded_len);
            let (steps, values) = part.before;
            let start = if spec.is_list { steps } else { values };
            part.row_splits.extend(ends(start, &gathered.rows));
            part.step_splits.extend(ends(values, &gathered.steps));
        }
        Ok::<_, Error>(())
    })?;
    Ok(arrays.into_iter().enumerate().map(|(at, array)| array.finish(specs[at], of(at))).collect())
}

/// Where each cell ends, if the first starts at `start`.
fn ends(start: usize, cells: &[Cell]) -> impl Iterator<Item = i64> {
    let mut end = start as i64;
    cells.iter().map(move |cell| {
        end += i64::from(cell.count);
        end
    })
}

/// Writes the zero that splits start with, and cuts the rest into windows.
fn after_zero(
    splits: &mut Output<i64>,
    sizes: impl Iterator<Item = usize>,
) -> impl Iterator<Item = Window<'_, i64>> {
    let mut windows = splits.split(std::iter::once(1).chain(sizes));
    windows[0].extend(std::iter::once(0));
    windows.into_iter().skip(1)
}

impl Varied {
    fn new<'g>(
        batch: &Batch,
        spec: &Spec,
        pieces: impl Iterator<Item = &'g Gathered> + Clone,
        room: &mut usize,
    ) -> Result<Self> {
        let rows = batch.records.len();
        let longest = pieces.clone().map(|piece| piece.longest).max().unwrap_or(0);
        let (steps, len) = if spec.layout == Layout::Padded {
            let per_step = if spec.is_list { 1 } else { spec.width().max(1) };
            let steps = longest as usize / per_step;
            (steps, rows.saturating_mul(steps * spec.width()))
        } else {
            (0, pieces.clone().map(|piece| piece.values).sum())
        };
        *room = room.checked_sub(len).ok_or_else(|| {
            let mut cells = pieces.clone().flat_map(|piece| &piece.rows);
            let place = batch.place(cells.position(|cell| cell.count == longest).unwrap_or(0));
            Error::Value(format!(
                "{place}: feature {} is so long that padding {rows} records to it would take {len} \
                 values, which is over the limit: use VarLenFeature, or a smaller batch",
                quote(&spec.name)
            ))
        })?;
        Ok(Self {
            values: AnyArray::new(spec, len)?,
            row_splits: Output::new(rows + 1)?,
            step_splits: Output::new(pieces.map(|piece| piece.steps.len()).sum::<usize>() + 1)?,
            steps,
            padded_len: steps * spec.width(),
        })
    }

    fn split<'g>(
        &mut self,
        spec: &Spec,
        pieces: impl Iterator<Item = &'g Gathered> + Clone,
    ) -> Vec<VariedPart<'_>> {
        let padded_len = self.padded_len;
        let values = self.values.split(pieces.clone().map(|piece| match spec.layout {
            Layout::Padded => piece.rows.len() * padded_len,
            _ => piece.values,
        }));
        let rows = after_zero(&mut self.row_splits, pieces.clone().map(|piece| piece.rows.len()));
        let steps =
            after_zero(&mut self.step_splits, pieces.clone().map(|piece| piece.steps.len()));
        let splits = rows.zip(steps);
        let mut sums = (0, 0);
        let part = |((piece, values), (row_splits, step_splits)): ((&Gathered, _), _)| {
            let before = sums;
            sums = (before.0 + piece.steps.len(), before.1 + piece.values);
            VariedPart { values, row_splits, step_splits, padded_len, before }
        };
        pieces.zip(values).zip(splits).map(part).collect()
    }

    fn finish<'g>(self, spec: &Spec, pieces: impl Iterator<Item = &'g Gathered> + Clone) -> Column {
        let mut column = Column::new(self.values.finish());
        column.steps = self.steps;
        column.row_splits = self.row_splits.finish();
        if spec.is_list {
            column.step_splits = self.step_splits.finish();
        }
        if pieces.clone().any(|piece| piece.has_gaps) {
            for piece in pieces {
                column.row_present.extend(piece.rows.iter().map(Cell::is_present));
                column.step_present.extend(piece.steps.iter().map(Cell::is_present));
            }
        }
        column
    }
}

//! Turns a batch of records into columns.
//!
//! The batch is cut into pieces for the threads, which write straight into the final arrays. The
//! first pass finds every feature and fills the fixed columns. The sizes of the other columns are
//! then known, and a second pass fills those.

use std::ops::Range;

use tfproto_core::parallel;

use super::fill::{AnyArray, AnyPart, Gathered, Misfit, Rows};
use super::names::{Key, Names, Order};
use super::ragged::decode_ragged;
use super::scan::{self, Cell, Kind};
use super::survey::stranger;
use super::{Column, Layout, Parsed, Reading, Spec, Types};
use crate::batch::cut;
use crate::records::Size;
use crate::{Batch, Cause, Error, Result, slot_limit};

/// Records are scanned this many at a time, and then read a column at a time while in the cache.
/// A power of two would put every column's cells in the same cache sets.
const TILE: usize = 60;
/// An interrupt is noticed between pieces.
const MAX_PIECE_BYTES: usize = 4 << 20;
const MIN_PIECE_BYTES: usize = 64 << 10;

pub struct Parser {
    pub specs: Vec<Spec>,
    pub types: Types,
    reading: Reading,
    /// The features, and then the feature lists, whose columns follow those of the features.
    names: [Names; 2],
    /// Whether a feature that has no spec is an error.
    is_closed: bool,
}

/// What the first pass leaves for the second.
pub(super) struct Piece {
    pub rows: Range<usize>,
    /// One for each column that is not fixed.
    pub gathered: Vec<Gathered>,
    pub rewritten: Vec<(usize, Vec<u8>)>,
}

impl Parser {
    /// The feature lists must come last, and be padded or ragged. No name may come twice.
    pub fn new(types: Types, reading: Reading, specs: Vec<Spec>) -> Self {
        let mut names = [Names::default(), Names::default()];
        for spec in &specs {
            names[usize::from(spec.is_list)].add(Key::new(spec.name.as_bytes()));
        }
        Self { specs, types, reading, names, is_closed: false }
    }

    /// The same parser, but one that fails on any feature without a spec.
    pub fn closed(self) -> Self {
        Self { is_closed: true, ..self }
    }

    pub fn parse(&self, batch: &Batch, threads: usize) -> Result<Parsed> {
        let rows = batch.records.len();
        Self::check_slots(rows, self.specs.len(), batch.bytes)?;
        // One such record could be from a newer schema, but not the whole start of the input.
        let is_strange = |record: &&[u8]| scan::has_only_other_fields(record);
        if rows > 0 && batch.records.iter().all(is_strange) && batch.place(0).record == 0 {
            return Err(stranger(batch.place(0)));
        }
        let ranges = cut(&batch.records, |done| {
            // Pieces shrink towards the end, so that there are few and the threads finish together.
            let share = (batch.bytes - done) / (2 * threads - 1);
            Size { bytes: share.clamp(MIN_PIECE_BYTES, MAX_PIECE_BYTES), ..Size::CHUNK }
        });
        let (fixed, ragged): (Vec<_>, Vec<_>) =
            self.specs.iter().partition(|spec| spec.layout == Layout::Fixed);

        let new_array = |spec: &&Spec| AnyArray::new(spec, rows.saturating_mul(spec.width()));
        let mut arrays = fixed.iter().map(new_array).collect::<Result<Vec<_>>>()?;
        let parts = arrays.iter_mut().zip(&fixed).map(|(array, spec)| {
            array.split(ranges.iter().map(|range| range.len() * spec.width()))
        });
        let tasks = ranges.iter().cloned().zip(transpose(parts, ranges.len()));
        let pieces =
            parallel::map(tasks, threads, |(rows, parts)| self.gather(batch, rows, parts))?;

        let mut ragged = decode_ragged(batch, &ragged, &pieces, threads)?.into_iter();
        let mut fixed = arrays.into_iter().map(|array| Column::new(array.finish()));
        let column = |spec: &Spec| match spec.layout {
            Layout::Fixed => fixed.next(),
            _ => ragged.next(),
        };
        let columns: Vec<_> = self.specs.iter().filter_map(column).collect();
        batch.charge(columns.iter().map(Column::slots).sum());
        let rewritten = pieces.into_iter().flat_map(|piece| piece.rewritten).collect();
        Ok(Parsed { rows, columns, rewritten })
    }

    /// Refuses a table that would be almost all gaps, and far larger than its input.
    pub(crate) fn check_slots(rows: usize, features: usize, bytes: usize) -> Result<()> {
        if rows.saturating_mul(features) <= slot_limit(bytes) {
            return Ok(());
        }
        Err(Error::Value(format!(
            "{features} features in {rows} records of {bytes} bytes would make columns that are \
             nearly all gaps, and over the limit: give a spec with fewer features"
        )))
    }

    /// The first pass over some rows.
    fn gather(&self, batch: &Batch, rows: Range<usize>, mut parts: Vec<AnyPart>) -> Result<Piece> {
        let new = |_| Gathered { rows: Vec::with_capacity(rows.len()), ..Gathered::default() };
        let gathered = (parts.len()..self.specs.len()).map(new).collect();
        let mut piece = Piece { rows: rows.clone(), gathered, rewritten: Vec::new() };
        let height = TILE.min(rows.len());
        let mut cells = vec![Cell::default(); height * self.specs.len()];
        let mut orders = [Order::default(), Order::default()];
        for first in rows.clone().step_by(height) {
            let known = piece.rewritten.len();
            let (mut end, mut failure) = (rows.end.min(first + height), None);
            cells.fill(Cell::default());
            for row in (first..rows.end).take(height) {
                let cells = cells.get_mut(row - first..).unwrap_or_default();
                match self.scan_any(batch, row, cells, height, &mut orders) {
                    Ok(rewritten) => piece.rewritten.extend(rewritten.map(|bytes| (row, bytes))),
                    Err(error) => {
                        (end, failure) = (row, Some(error));
                        break;
                    }
                }
            }
            let records = &records(batch, first..end, &piece.rewritten[known..]);
            let (mut parts, mut gathered) = (parts.iter_mut(), piece.gathered.iter_mut());
            let misfits =
                self.specs.iter().zip(cells.chunks(height)).filter_map(|(spec, cells)| {
                    let rows = Rows { first, cells: &cells[..records.len()], records };
                    let added = match spec.layout {
                        Layout::Fixed => parts.next()?.put_fixed(spec, rows),
                        _ => gathered.next()?.add(spec, rows),
                    };
                    added.err().map(|(row, misfit)| (row, spec, misfit))
                });
            if let Some((row, spec, misfit)) = misfits.min_by_key(|(row, ..)| *row) {
                return Err(self.explain(batch, row, spec, &misfit));
            }
            failure.map_or(Ok(()), Err)?;
        }
        Ok(piece)
    }

    /// Scans a record in any encoding, and gives its new bytes if it had to be encoded afresh.
    #[inline]
    fn scan_any(
        &self,
        batch: &Batch,
        row: usize,
        cells: &mut [Cell],
        stride: usize,
        orders: &mut [Order; 2],
    ) -> Result<Option<Vec<u8>>> {
        let record = batch.records[row];
        if self.scan(record, cells, stride, orders).is_some() {
            return Ok(None);
        }
        let bytes = self.types.rewrite(self.reading, batch, row)?;
        cells.iter_mut().step_by(stride).for_each(|cell| *cell = Cell::default());
        match self.scan(&bytes, cells, stride, orders) {
            Some(()) => Ok(Some(bytes)),
            None => {
                Err(batch.place(row).error(Cause::Unfit("a feature is not in the spec".into())))
            }
        }
    }

    /// Puts the record's cell for each column `stride` after that for the one before.
    #[inline(never)]
    fn scan(
        &self,
        record: &[u8],
        cells: &mut [Cell],
        stride: usize,
        [order, list_order]: &mut [Order; 2],
    ) -> Option<()> {
        let [names, list_names] = &self.names;
        order.start_record(names);
        list_order.start_record(list_names);
        scan::features(
            record,
            self.reading,
            #[inline(always)]
            |name, cell| {
                let column = match cell.kind {
                    Kind::Steps => list_names.find(name, list_order).map(|at| names.len() + at),
                    _ => names.find(name, order),
                };
                let Some(column) = column else {
                    let is_text = name.bytes.is_ascii() || str::from_utf8(name.bytes).is_ok();
                    return cell.counted(record).filter(|_| is_text && !self.is_closed).map(drop);
                };
                let old = std::mem::replace(&mut cells[column * stride], cell);
                (old.kind == Kind::Absent).then_some(())
            },
        )
    }

    /// An invalid record is reported as that, whatever else is wrong with it.
    #[cold]
    fn explain(&self, batch: &Batch, row: usize, spec: &Spec, misfit: &Misfit) -> Error {
        match self.types.parse(self.reading, batch.records[row]) {
            Ok(_) => {
                batch.place(row).error(Cause::Feature(spec.name.clone(), misfit.describe(spec)))
            }
            Err(error) => batch.place(row).blame(error),
        }
    }
}

/// The bytes that the cells of `rows` point into.
pub(super) fn records<'a>(
    batch: &Batch<'a>,
    rows: Range<usize>,
    rewritten: &'a [(usize, Vec<u8>)],
) -> Vec<&'a [u8]> {
    let mut records = batch.records[rows.clone()].to_vec();
    rewritten.iter().for_each(|(row, bytes)| records[row - rows.start] = bytes);
    records
}

/// Turns a list of pieces for each column into a list of columns for each piece.
pub(super) fn transpose<T>(columns: impl Iterator<Item = Vec<T>>, pieces: usize) -> Vec<Vec<T>> {
    let mut out: Vec<_> = (0..pieces).map(|_| Vec::with_capacity(columns.size_hint().0)).collect();
    for column in columns {
        out.iter_mut().zip(column).for_each(|(piece, part)| piece.push(part));
    }
    out
}

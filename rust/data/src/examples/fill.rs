//! Checks the cells of one column against its spec, and decodes them into its array.

use tfproto_core::wire::varints;

use super::scan::{Cell, Kind, elements};
use super::{Dtype, Layout, Span, Spec, Typed, Values};
use crate::Result;
use crate::output::{Output, Window};

/// Why a row does not fit.
pub(super) enum Misfit {
    /// The record is not a valid message.
    Invalid,
    Missing,
    Dtype(Dtype),
    Count(u32),
}

impl Misfit {
    pub fn describe(&self, spec: &Spec) -> String {
        let (shape, width) = (&spec.shape, spec.width());
        let step = if spec.is_list { "a step of " } else { "" };
        match self {
            Self::Invalid => "is invalid".into(),
            Self::Missing if spec.is_list => "is missing, and allow_missing is not set".into(),
            Self::Missing => "is missing, and has no default value".into(),
            Self::Dtype(found) => {
                format!("is {}, but the spec says {}", found.name(), spec.fill.dtype().name())
            }
            Self::Count(count) => {
                let values = if *count == 1 { "value" } else { "values" };
                let is_multiple = spec.layout == Layout::Padded && !spec.is_list;
                let needs = if is_multiple { "a multiple of " } else { "" };
                format!("has {step}{count} {values}, but the shape {shape:?} needs {needs}{width}")
            }
        }
    }
}

/// The number of values in a cell, or `None` if it has no kind.
#[inline(always)]
fn admit(cell: Cell, record: &[u8], dtype: Dtype) -> Result<Option<u32>, Misfit> {
    match cell.kind {
        // Naming the kind again lets the compiler drop the code for the others.
        kind if kind == Kind::Values(dtype) => {
            let counted = Cell { kind: Kind::Values(dtype), ..cell }.counted(record);
            counted.map(|cell| Some(cell.count)).ok_or(Misfit::Invalid)
        }
        Kind::Values(found) => Err(Misfit::Dtype(found)),
        _ => Ok(None),
    }
}

/// Some rows of one column: the first row's index, and each row's cell and record.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub first: usize,
    pub cells: &'a [Cell],
    pub records: &'a [&'a [u8]],
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = (usize, Cell, &'a [u8])> {
        let pairs = self.cells.iter().zip(self.records).enumerate();
        pairs.map(move |(at, (cell, record))| (self.first + at, *cell, *record))
    }
}

/// The counted cells of a column whose size is not known until every row has been seen.
#[derive(Default)]
pub(super) struct Gathered {
    pub rows: Vec<Cell>,
    /// The steps of all the rows of a feature list.
    pub steps: Vec<Cell>,
    pub values: usize,
    /// The most values in a row, or the most steps in a feature list.
    pub longest: u32,
    pub has_gaps: bool,
}

impl Gathered {
    pub fn add(&mut self, spec: &Spec, rows: Rows) -> Result<(), (usize, Misfit)> {
        let start = self.rows.len();
        self.rows.extend_from_slice(rows.cells);
        match spec.fill.dtype() {
            _ if spec.is_list => self.add_steps(spec, rows)?,
            Dtype::Int64 => count::<i64>(spec, rows, &mut self.rows[start..])?,
            Dtype::Float => count::<f32>(spec, rows, &mut self.rows[start..])?,
            Dtype::Bytes => count::<Span>(spec, rows, &mut self.rows[start..])?,
        }
        let (mut total, mut longest, mut has_gaps) = (0, self.longest, self.has_gaps);
        for cell in &self.rows[start..] {
            (total, longest) = (total + cell.count as usize, longest.max(cell.count));
            has_gaps |= !cell.is_present();
        }
        (self.longest, self.has_gaps) = (longest, has_gaps);
        self.values += if spec.is_list { 0 } else { total };
        Ok(())
    }

    fn add_steps(&mut self, spec: &Spec, rows: Rows) -> Result<(), (usize, Misfit)> {
        let (dtype, width) = (spec.fill.dtype(), spec.width());
        for (row, cell, record) in rows.iter() {
            if !cell.is_present() && !spec.is_optional {
                return Err((row, Misfit::Missing));
            }
            for step in cell.steps(record) {
                match step.kind {
                    Kind::Values(found) if found != dtype => {
                        return Err((row, Misfit::Dtype(found)));
                    }
                    _ if spec.layout == Layout::Padded && step.count as usize != width => {
                        return Err((row, Misfit::Count(step.count)));
                    }
                    _ => self.has_gaps |= !step.is_present(),
                }
                self.values += step.count as usize;
                self.steps.push(step);
            }
        }
        Ok(())
    }
}

/// Checks the rows of a feature, and sets the counts in `copies` of their cells.
fn count<T: Item>(spec: &Spec, rows: Rows, copies: &mut [Cell]) -> Result<(), (usize, Misfit)> {
    let step = if spec.layout == Layout::Padded { spec.width() } else { 1 };
    for ((row, cell, record), copy) in rows.iter().zip(copies) {
        match admit(cell, record, T::DTYPE).map_err(|misfit| (row, misfit))? {
            Some(count) if step == 1 || (count as usize).is_multiple_of(step) => copy.count = count,
            Some(count) => return Err((row, Misfit::Count(count))),
            None if spec.is_optional => {}
            None => return Err((row, Misfit::Missing)),
        }
    }
    Ok(())
}

/// A type of value in a column.
pub(super) trait Item: Copy + Default {
    const DTYPE: Dtype;

    /// The value of a valid cell that holds exactly one. Such a cell need not be counted first.
    fn single(cell: Cell, record: &[u8], row: usize) -> Option<Self>;

    /// The same for a counted cell. It gives any value for an empty one.
    #[inline(always)]
    fn known_single(cell: Cell, record: &[u8], row: usize) -> Self {
        Self::single(cell, record, row).unwrap_or_default()
    }

    /// Appends the values of a counted cell.
    fn decode(cell: Cell, record: &[u8], row: usize, out: &mut Window<Self>);
}

impl Item for i64 {
    const DTYPE: Dtype = Dtype::Int64;

    #[inline(always)]
    fn single(cell: Cell, record: &[u8], _: usize) -> Option<Self> {
        cell.integer(record).map(|value| value as i64)
    }

    #[inline(always)]
    fn known_single(cell: Cell, record: &[u8], row: usize) -> Self {
        let first = record.get(cell.start as usize..).and_then(varints::first_short);
        first
            .map_or_else(|| Self::single(cell, record, row).unwrap_or(0), |(value, _)| value as i64)
    }

    fn decode(cell: Cell, record: &[u8], _: usize, out: &mut Window<Self>) {
        out.append(|out| {
            varints::for_each(
                cell.bytes(record),
                #[inline(always)]
                |values, len| out.push(values.map(|value| value as i64), len),
            );
        });
    }
}

impl Item for f32 {
    const DTYPE: Dtype = Dtype::Float;

    #[inline(always)]
    fn single(cell: Cell, record: &[u8], _: usize) -> Option<Self> {
        cell.bytes(record).try_into().ok().map(Self::from_le_bytes)
    }

    #[inline(always)]
    fn known_single(cell: Cell, record: &[u8], _: usize) -> Self {
        let bytes = record.get(cell.start as usize..).and_then(<[u8]>::first_chunk);
        bytes.copied().map_or(0.0, Self::from_le_bytes)
    }

    fn decode(cell: Cell, record: &[u8], _: usize, out: &mut Window<Self>) {
        out.extend(cell.bytes(record).as_chunks().0.iter().copied().map(Self::from_le_bytes));
    }
}

impl Item for Span {
    const DTYPE: Dtype = Dtype::Bytes;

    #[inline(always)]
    fn single(cell: Cell, record: &[u8], row: usize) -> Option<Self> {
        spans(cell, record, row).next().filter(|_| cell.count == 1)
    }

    fn decode(cell: Cell, record: &[u8], row: usize, out: &mut Window<Self>) {
        out.extend(spans(cell, record, row));
    }
}

#[inline(always)]
fn spans(cell: Cell, record: &[u8], row: usize) -> impl Iterator<Item = Span> {
    elements(cell.bytes(record)).map(move |string| {
        let start = string.as_ptr().addr() - record.as_ptr().addr();
        Span { row, start: start as u32, len: string.len() as u32 }
    })
}

/// A column's array, with the values that stand in for what is missing.
pub(super) struct Array<T> {
    output: Output<T>,
    fill: Vec<T>,
}

/// One thread's part of an [`Array`].
pub(super) struct Part<'a, T: Item> {
    out: Window<'a, T>,
    fill: &'a [T],
}

impl<T: Item> Array<T> {
    fn split(&mut self, sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Part<'_, T>> {
        self.output.split(sizes).into_iter().map(|out| Part { out, fill: &self.fill })
    }
}

impl<T: Item> Part<'_, T> {
    #[inline(always)]
    fn put(&mut self, cell: Cell, record: &[u8], row: usize) {
        match cell.count {
            0 => {}
            1 => self.out.extend(T::single(cell, record, row).into_iter()),
            _ => T::decode(cell, record, row, &mut self.out),
        }
    }

    fn put_fixed(&mut self, spec: &Spec, rows: Rows) -> Result<(), (usize, Misfit)> {
        let width = spec.width();
        if width == 1 {
            return self.put_scalars(spec, rows);
        }
        for (row, cell, record) in rows.iter() {
            match admit(cell, record, T::DTYPE).map_err(|misfit| (row, misfit))? {
                Some(count) if count as usize == width => {
                    self.put(Cell { count, ..cell }, record, row)
                }
                Some(count) => return Err((row, Misfit::Count(count))),
                None if spec.is_optional => self.out.extend(self.fill.iter().copied()),
                None => return Err((row, Misfit::Missing)),
            }
        }
        Ok(())
    }

    fn put_scalars(&mut self, spec: &Spec, rows: Rows) -> Result<(), (usize, Misfit)> {
        let default = self.fill.first().copied().filter(|_| spec.is_optional);
        let mut done = 0;
        self.out.extend(rows.iter().map_while(|(row, cell, record)| {
            let value = match cell.kind {
                Kind::Values(dtype) if dtype == T::DTYPE => T::single(cell, record, row),
                Kind::Values(_) => None,
                _ => default,
            };
            value.inspect(|_| done += 1)
        }));
        let Some((row, cell, record)) = rows.iter().nth(done) else { return Ok(()) };
        Err(match admit(cell, record, T::DTYPE) {
            Ok(Some(count)) => (row, Misfit::Count(count)),
            Ok(None) => (row, Misfit::Missing),
            Err(misfit) => (row, misfit),
        })
    }

    fn put_gathered(&mut self, rows: Rows, gathered: &Gathered, padded_len: usize) {
        let mut steps = &gathered.steps[..];
        if gathered.longest <= 1 && steps.is_empty() && padded_len == 0 {
            // Scalars with gaps, which come at random.
            return self.out.append(|out| {
                for (row, cell, record) in rows.iter() {
                    out.push([T::known_single(cell, record, row)], cell.count as usize);
                }
            });
        }
        let pad = self.fill.first().copied().unwrap_or_default();
        for (row, cell, record) in rows.iter() {
            let mut len = 0;
            if cell.kind == Kind::Steps {
                for step in steps.split_off(..cell.count as usize).unwrap_or_default() {
                    self.put(*step, record, row);
                    len += step.count as usize;
                }
            } else {
                self.put(cell, record, row);
                len = cell.count as usize;
            }
            if len < padded_len {
                self.out.extend(std::iter::repeat_n(pad, padded_len - len));
            }
        }
    }
}

pub(super) type AnyArray = Typed<Array<i64>, Array<f32>, Array<Span>>;
pub(super) type AnyPart<'a> = Typed<Part<'a, i64>, Part<'a, f32>, Part<'a, Span>>;

impl AnyArray {
    pub fn new(spec: &Spec, len: usize) -> Result<Self> {
        Ok(match &spec.fill {
            Typed::Int64(fill) => {
                Self::Int64(Array { output: Output::new(len)?, fill: fill.clone() })
            }
            Typed::Float(fill) => {
                Self::Float(Array { output: Output::new(len)?, fill: fill.clone() })
            }
            Typed::Bytes(fill) => {
                let span = |start| Span { row: Span::FILL, start, len: 0 };
                let fill = (0..fill.len() as u32).map(span).collect();
                Self::Bytes(Array { output: Output::new(len)?, fill })
            }
        })
    }

    pub fn split(&mut self, sizes: impl Iterator<Item = usize>) -> Vec<AnyPart<'_>> {
        match self {
            Self::Int64(array) => array.split(sizes).map(Typed::Int64).collect(),
            Self::Float(array) => array.split(sizes).map(Typed::Float).collect(),
            Self::Bytes(array) => array.split(sizes).map(Typed::Bytes).collect(),
        }
    }

    pub fn finish(self) -> Values {
        match self {
            Self::Int64(array) => Typed::Int64(array.output.finish()),
            Self::Float(array) => Typed::Float(array.output.finish()),
            Self::Bytes(array) => Typed::Bytes(array.output.finish()),
        }
    }
}

impl AnyPart<'_> {
    /// Checks and appends rows of a fixed column.
    pub fn put_fixed(&mut self, spec: &Spec, rows: Rows) -> Result<(), (usize, Misfit)> {
        match self {
            Self::Int64(part) => part.put_fixed(spec, rows),
            Self::Float(part) => part.put_fixed(spec, rows),
            Self::Bytes(part) => part.put_fixed(spec, rows),
        }
    }

    /// Appends rows that were [`Gathered`], each padded to at least `padded_len` values.
    pub fn put_gathered(&mut self, rows: Rows, gathered: &Gathered, padded_len: usize) {
        match self {
            Self::Int64(part) => part.put_gathered(rows, gathered, padded_len),
            Self::Float(part) => part.put_gathered(rows, gathered, padded_len),
            Self::Bytes(part) => part.put_gathered(rows, gathered, padded_len),
        }
    }
}

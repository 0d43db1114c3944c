//! Turns columns into records.

use std::borrow::Cow;
use std::num::NonZeroUsize;
use std::ops::Range;

use arrow_buffer::NullBuffer;
use tfproto_core::parallel;
use tfproto_core::wire::{self, WireType, delimited_len, varints};

use super::{Dtype, Typed};
use crate::error::quote;
use crate::records::Framing;
use crate::{Error, Result};

/// Each thread encodes about this much at a time.
const PIECE_BYTES: usize = 512 << 10;
const PIECES_PER_THREAD: usize = 8;

pub type Items<'a> = Typed<Cow<'a, [i64]>, Cow<'a, [f32]>, Vec<&'a [u8]>>;

/// One feature of every row. Its splits ascend, and lie within its values.
pub struct Feature<'a> {
    pub name: &'a str,
    /// For a feature list: which steps each row has.
    pub steps: Option<Nesting<'a>>,
    /// Which values each row has, or each step.
    pub lists: Nesting<'a>,
    pub values: Items<'a>,
}

/// Groups of items. A null row lacks the feature, and a null step has no kind.
pub struct Nesting<'a> {
    pub splits: Splits<'a>,
    pub nulls: Option<NullBuffer>,
}

pub enum Splits<'a> {
    /// Each group has this many.
    Even(usize),
    /// Where each group starts, and the last ends.
    Uneven(Cow<'a, [i64]>),
}

impl Splits<'_> {
    /// The items of some groups.
    #[inline(always)]
    pub(crate) fn span(&self, groups: Range<usize>) -> Range<usize> {
        match self {
            Self::Even(width) => groups.start * width..groups.end * width,
            Self::Uneven(splits) => splits[groups.start] as usize..splits[groups.end] as usize,
        }
    }
}

impl Nesting<'_> {
    #[inline(always)]
    pub(crate) fn get(&self, at: usize) -> Option<Range<usize>> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(at)) {
            return None;
        }
        Some(self.splits.span(at..at + 1))
    }

    pub(crate) fn borrowed(&self) -> Nesting<'_> {
        let splits = match &self.splits {
            Splits::Even(width) => Splits::Even(*width),
            Splits::Uneven(splits) => Splits::Uneven(Cow::Borrowed(splits)),
        };
        Nesting { splits, nulls: self.nulls.clone() }
    }

    /// Some of the groups, with their items counted from zero.
    pub(super) fn window(&self, groups: Range<usize>) -> Nesting<'static> {
        let splits = match &self.splits {
            Splits::Even(width) => Splits::Even(*width),
            Splits::Uneven(splits) => {
                let splits = &splits[groups.start..=groups.end];
                Splits::Uneven(splits.iter().map(|at| at - splits[0]).collect())
            }
        };
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(groups.start, groups.len()));
        Nesting { splits, nulls }
    }

    /// How many items `groups` groups reach to, if the splits are sound.
    pub(super) fn reach(&self, groups: usize) -> Option<usize> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.len() < groups) {
            return None;
        }
        match &self.splits {
            Splits::Even(width) => groups.checked_mul(*width),
            Splits::Uneven(splits) => {
                let splits = splits.get(..=groups).filter(|s| s[0] >= 0 && s.is_sorted())?;
                usize::try_from(splits[groups]).ok()
            }
        }
    }
}

/// The size of a field with a one-byte key and `len` bytes of content.
#[inline(always)]
fn field_len(len: usize) -> usize {
    1 + delimited_len(len)
}

#[inline(always)]
fn put_header(number: u32, len: usize, out: &mut Vec<u8>) {
    wire::put_key(number, WireType::LengthDelimited, out);
    wire::put_varint(len as u64, out);
}

impl Feature<'_> {
    /// Whether any row or step is written with the kind of the values.
    pub fn has_kind(&self) -> bool {
        self.lists.nulls.as_ref().is_none_or(|nulls| nulls.null_count() < nulls.len())
    }

    /// About how many bytes it takes in its `rows` rows.
    fn weigh(&self, rows: usize) -> usize {
        let bytes = match &self.values {
            Typed::Int64(values) => values.len() * 4,
            Typed::Float(values) => values.len() * 4,
            Typed::Bytes(values) => values.iter().map(|v| v.len() + 2).sum(),
        };
        bytes + rows * (self.name.len() + 10)
    }

    /// The size of the packed run, or of the strings with their keys.
    #[inline(always)]
    fn run_len(&self, range: Range<usize>) -> usize {
        match &self.values {
            Typed::Int64(values) => values[range].iter().map(|v| wire::varint_len(*v as u64)).sum(),
            Typed::Float(_) => range.len() * 4,
            Typed::Bytes(values) => values[range].iter().map(|v| field_len(v.len())).sum(),
        }
    }

    #[inline(always)]
    fn list_len(&self, run: usize) -> usize {
        if run == 0 || matches!(self.values, Typed::Bytes(_)) { run } else { field_len(run) }
    }

    /// Writes the content of a `Feature`.
    #[inline(always)]
    fn put_feature(&self, range: Range<usize>, run: usize, out: &mut Vec<u8>) {
        let list = self.list_len(run);
        put_header(self.values.dtype() as u32, list, out);
        if list != run {
            put_header(1, run, out);
        }
        match &self.values {
            Typed::Int64(values) => {
                values[range].iter().for_each(|v| wire::put_varint(*v as u64, out))
            }
            Typed::Float(values) => out.extend(values[range].iter().flat_map(|v| v.to_le_bytes())),
            Typed::Bytes(values) => values[range].iter().for_each(|value| {
                put_header(1, value.len(), out);
                out.extend_from_slice(value);
            }),
        }
    }

    /// The values of a row or a step, and the size of their run.
    #[inline(always)]
    fn list(&self, at: usize) -> Option<(Range<usize>, usize)> {
        self.lists.get(at).map(|range| (range.clone(), self.run_len(range)))
    }

    /// Writes a map entry, up to the content of its value.
    #[inline(always)]
    fn put_name(&self, value_len: usize, out: &mut Vec<u8>) {
        put_header(1, field_len(self.name.len()) + field_len(value_len), out);
        put_header(1, self.name.len(), out);
        out.extend_from_slice(self.name.as_bytes());
        put_header(2, value_len, out);
    }

    /// Writes a row's map entry, if it has one.
    fn put_entry(&self, row: usize, out: &mut Vec<u8>) {
        let feature_len = |(_, run): &(_, usize)| field_len(self.list_len(*run));
        let Some(steps) = &self.steps else {
            let Some(list) = self.list(row) else { return };
            self.put_name(feature_len(&list), out);
            return self.put_feature(list.0, list.1, out);
        };
        let Some(steps) = steps.get(row) else { return };
        let steps: Vec<_> = steps.map(|step| self.list(step)).collect();
        let step_len = |step: &Option<_>| step.as_ref().map_or(0, feature_len);
        self.put_name(steps.iter().map(step_len).map(field_len).sum(), out);
        for step in steps {
            put_header(1, step_len(&step), out);
            if let Some((range, run)) = step {
                self.put_feature(range, run, out);
            }
        }
    }
}

/// A feature with the start of its entry made in advance, for rows of one number.
struct Prepared<'f> {
    feature: &'f Feature<'f>,
    /// By the length of the number, less one: all that comes before it. Empty for other features.
    heads: Vec<[u8; HEAD]>,
    head_len: usize,
}

/// A head is copied whole, whatever its length, since a copy of a fixed size needs no call.
const HEAD: usize = 64;

impl<'f> Prepared<'f> {
    fn new(feature: &'f Feature<'f>) -> Self {
        let (mut heads, mut head) = (Vec::new(), Vec::new());
        if feature.steps.is_none() && feature.values.dtype() != Dtype::Bytes {
            for run in 1..=8 {
                head.clear();
                feature.put_name(field_len(field_len(run)), &mut head);
                feature.put_feature(0..0, run, &mut head);
                if head.len() + 8 <= HEAD {
                    heads.push(std::array::from_fn(|at| head.get(at).copied().unwrap_or(0)));
                }
            }
        }
        Self { feature, heads, head_len: head.len() }
    }

    #[inline(always)]
    fn put_entry(&self, row: usize, out: &mut Vec<u8>) {
        if let Some((head, number, len)) = self.single_number(row) {
            let start = out.len() + self.head_len;
            out.extend_from_slice(head);
            out[start..start + 8].copy_from_slice(&number);
            out.truncate(start + len);
        } else {
            self.feature.put_entry(row, out);
        }
    }

    #[inline(always)]
    fn single_number(&self, row: usize) -> Option<(&[u8; HEAD], [u8; 8], usize)> {
        self.heads.first()?;
        let at = self.feature.lists.get(row).filter(|range| range.len() == 1)?.start;
        let (number, len) = match &self.feature.values {
            Typed::Int64(values) => varints::encode_short(values[at] as u64)?,
            Typed::Float(values) => (u64::from(values[at].to_bits()).to_le_bytes(), 4),
            Typed::Bytes(_) => return None,
        };
        Some((self.heads.get(len - 1)?, number, len))
    }
}

/// Encodes `rows` records, and gives their framed bytes to `take` in order, on this thread.
///
/// With any feature list the records are `SequenceExample`s, and the others are their context.
pub fn encode<E: From<Error>>(
    features: &[Feature],
    rows: usize,
    framing: Framing,
    threads: Option<NonZeroUsize>,
    mut take: impl FnMut(Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let bytes = rows * 18 + features.iter().map(|f| f.weigh(rows)).sum::<usize>();
    let threads = parallel::thread_count(threads, bytes);
    let row_bytes = bytes / rows.max(1) + 1;
    let piece = PIECE_BYTES.div_ceil(row_bytes);
    let round = if threads == 1 { piece } else { piece * threads * PIECES_PER_THREAD };
    let (context, lists): (Vec<_>, Vec<_>) =
        features.iter().map(Prepared::new).partition(|p| p.feature.steps.is_none());
    for first in (0..rows).step_by(round) {
        let end = rows.min(first + round);
        let pieces = (first..end).step_by(piece).map(|start| start..end.min(start + piece));
        let encode = |rows: Range<usize>| {
            let mut out = Vec::with_capacity(rows.len() * row_bytes * 3 / 2);
            encode_rows([&context, &lists], rows, framing, &mut out).map(|()| out)
        };
        parallel::map(pieces, threads, encode)?.into_iter().try_for_each(&mut take)?;
    }
    Ok(())
}

fn encode_rows(
    maps: [&[Prepared]; 2],
    rows: Range<usize>,
    framing: Framing,
    out: &mut Vec<u8>,
) -> Result<()> {
    let maps = &maps[..if maps[1].is_empty() { 1 } else { 2 }];
    let mut bodies = vec![Vec::new(); maps.len()];
    for row in rows {
        for (body, features) in bodies.iter_mut().zip(maps) {
            body.clear();
            features.iter().for_each(|feature| feature.put_entry(row, body));
        }
        framing.put(bodies.iter().map(|body| field_len(body.len())).sum(), out, |out| {
            for (number, body) in (1..).zip(&bodies) {
                wire::Payload::Delimited(body).put(number, out);
            }
        })?;
    }
    Ok(())
}

/// The values as int64. One that is too large is an error, unless it is null.
pub fn narrow_integers(name: &str, values: &[u64], nulls: Option<&NullBuffer>) -> Result<Vec<i64>> {
    match first_misfit(values, nulls, |value| i64::try_from(value).is_ok()) {
        Some(value) => {
            Err(Error::Value(format!("feature {}: {value} does not fit int64", quote(name))))
        }
        None => Ok(values.iter().map(|value| *value as i64).collect()),
    }
}

/// The values as float32. One that would change is an error, unless it only has to be rounded and
/// `round` allows that.
pub fn narrow_floats(
    name: &str,
    values: &[f64],
    nulls: Option<&NullBuffer>,
    round: bool,
) -> Result<Vec<f32>> {
    let rounds = |value: f64| (value as f32).is_finite() == value.is_finite();
    let is_exact = |value: f64| f64::from(value as f32) == value || value.is_nan();
    let misfit = first_misfit(values, nulls, |v| if round { rounds(v) } else { is_exact(v) });
    let Some(value) = misfit else { return Ok(values.iter().map(|value| *value as f32).collect()) };
    let what = format!("feature {}: {value:?}", quote(name));
    Err(if rounds(value) {
        Error::Inexact(format!("{what} is not exact in float32"))
    } else {
        Error::Value(format!("{what} is too large for float32"))
    })
}

fn first_misfit<T: Copy>(
    values: &[T],
    nulls: Option<&NullBuffer>,
    fits: impl Fn(T) -> bool,
) -> Option<T> {
    let is_valid = |at| nulls.is_none_or(|nulls| nulls.is_valid(at));
    values.iter().enumerate().find(|(at, value)| !fits(**value) && is_valid(*at)).map(|(_, v)| *v)
}

//! What is asked of a feature, and the column that comes of it.

use foldhash::HashMap;

/// One thing for each of the three kinds of feature.
#[derive(Debug, Clone)]
pub enum Typed<I, F, B> {
    Int64(I),
    Float(F),
    Bytes(B),
}

/// The kind of a feature. Each is numbered as its field of `Feature`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dtype {
    Bytes = 1,
    Float = 2,
    Int64 = 3,
}

impl<I, F, B> Typed<I, F, B> {
    pub fn dtype(&self) -> Dtype {
        match self {
            Self::Int64(_) => Dtype::Int64,
            Self::Float(_) => Dtype::Float,
            Self::Bytes(_) => Dtype::Bytes,
        }
    }
}

impl Dtype {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Float => "float32",
            Self::Int64 => "int64",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Spec {
    pub name: String,
    /// Whether this is one of a `SequenceExample`'s feature lists.
    pub is_list: bool,
    pub layout: Layout,
    /// The shape of one row, or of one step. It is empty for [`Layout::Ragged`].
    pub shape: Vec<usize>,
    /// The kind, with a fixed row's default or the one value that pads.
    pub fill: Typed<Vec<i64>, Vec<f32>, Vec<Vec<u8>>>,
    /// Whether a record may lack the feature.
    pub is_optional: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// Each row has the shape.
    Fixed,
    /// Each row has any number of steps of the shape, and is padded to the longest.
    Padded,
    Ragged,
}

impl Spec {
    /// A feature with any number of values.
    pub fn ragged(name: String, dtype: Dtype, is_list: bool) -> Self {
        let fill = match dtype {
            Dtype::Int64 => Typed::Int64(Vec::new()),
            Dtype::Float => Typed::Float(Vec::new()),
            Dtype::Bytes => Typed::Bytes(Vec::new()),
        };
        Self { name, is_list, layout: Layout::Ragged, shape: Vec::new(), fill, is_optional: true }
    }

    /// The number of values in the shape.
    pub fn width(&self) -> usize {
        self.shape.iter().fold(1, |width, size| width.saturating_mul(*size))
    }
}

/// Where a byte string is. Strings stay in their records, so the caller copies each only once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Span {
    /// [`Self::FILL`] stands for the spec's own strings, and then `start` is an index into them.
    pub(super) row: usize,
    pub(super) start: u32,
    pub(super) len: u32,
}

impl Span {
    pub(super) const FILL: usize = usize::MAX;
}

pub type Values = Typed<Vec<i64>, Vec<f32>, Vec<Span>>;

pub struct Column {
    pub values: Values,
    /// The steps in each row of a padded column.
    pub steps: usize,
    /// Where each row starts, and the last ends: among the steps of a feature list, and else among
    /// the values. Padding is not counted. A fixed column has none.
    pub row_splits: Vec<i64>,
    /// The same for the steps of a feature list, among the values.
    pub step_splits: Vec<i64>,
    /// Whether each row, and each step, is there and has a kind. Empty if all are.
    pub row_present: Vec<bool>,
    pub step_present: Vec<bool>,
}

impl Column {
    pub(super) fn new(values: Values) -> Self {
        let (row_splits, step_splits, row_present, step_present) = Default::default();
        Self { values, steps: 0, row_splits, step_splits, row_present, step_present }
    }

    pub(super) fn slots(&self) -> usize {
        let values = match &self.values {
            Typed::Int64(values) => values.len(),
            Typed::Float(values) => values.len(),
            Typed::Bytes(values) => values.len(),
        };
        values + self.row_splits.len() + self.step_splits.len()
    }
}

pub struct Parsed {
    pub rows: usize,
    /// In the order of the specs.
    pub columns: Vec<Column>,
    /// The records that were encoded afresh to be read. Their spans point into these.
    pub(super) rewritten: HashMap<usize, Vec<u8>>,
}

impl Parsed {
    /// The string at `span`, given the records that were parsed.
    #[inline]
    pub fn string<'a>(
        &'a self,
        span: Span,
        spec: &'a Spec,
        record: impl Fn(usize) -> &'a [u8],
    ) -> &'a [u8] {
        match &spec.fill {
            Typed::Bytes(fill) if span.row == Span::FILL => &fill[span.start as usize],
            _ => {
                let record =
                    self.rewritten.get(&span.row).map_or_else(|| record(span.row), Vec::as_slice);
                &record[span.start as usize..][..span.len as usize]
            }
        }
    }
}

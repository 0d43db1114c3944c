//! `Example` and `SequenceExample` to and from columns, with no message objects.

mod column;
mod encode;
mod fill;
mod input;
mod names;
mod parse;
mod ragged;
mod scan;
mod survey;

pub use column::{Column, Dtype, Layout, Parsed, Span, Spec, Typed, Values};
pub use encode::{Feature, Items, Nesting, Splits, encode, narrow_floats, narrow_integers};
pub use input::{Input, Slice, SliceInput, Take, for_each_window};
pub use parse::Parser;
pub use scan::{Reading, Types};
pub use survey::{Stats, Survey};

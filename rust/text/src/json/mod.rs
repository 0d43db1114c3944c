//! ProtoJSON: protobuf's mapping to JSON.

mod bytes;
mod lex;
mod parse;
mod print;
mod scalars;
mod strings;

pub use parse::parse;
pub(crate) use print::label;
pub use print::{Style, print};

/// The members of `google.protobuf.Value`, by [`tfproto_core::Field::index`].
mod value {
    pub const NULL: usize = 0;
    pub const NUMBER: usize = 1;
    pub const STRING: usize = 2;
    pub const BOOL: usize = 3;
    pub const STRUCT: usize = 4;
    pub const LIST: usize = 5;
}

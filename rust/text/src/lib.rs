//! Protobuf's text format and ProtoJSON, in both directions.
//!
//! The parsers write wire bytes as they read, with no tree in between. The printers read a
//! level at a time, and give UTF-8. The type inside an `Any` is looked up in the
//! schema of the outermost message, and counts as a level towards the depth limit.

mod any;
mod cursor;
mod error;
mod floats;
pub mod json;
mod output;
mod table;
pub mod text;
mod writer;

pub use error::{Error, Result, SyntaxError};

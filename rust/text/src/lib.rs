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
mod seen;
mod spellings;
pub mod text;

use tfproto_core::message::FieldWriter;
use tfproto_core::{Message, MessageType};

pub use error::{Error, Result, SyntaxError};

/// The message that a parser has written.
fn finish(ty: &'static MessageType, out: FieldWriter) -> Result<Message<'static>> {
    let mut bytes = out.finish();
    bytes.shrink_to_fit();
    Ok(Message::parse(ty, bytes.into())?)
}

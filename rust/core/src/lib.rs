//! The protobuf engine behind tfproto. It knows nothing of Python.
//!
//! Input is checked once ([`Message::parse`]), decoded a [`Level`] at a time on use, and written
//! by copying whatever was not edited. `docs/design.md` gives the reasons.

mod check;
mod chunk;
pub mod error;
pub mod interrupt;
pub mod message;
mod once;
pub mod parallel;
pub mod schema;
pub mod wire;

pub use check::check;
pub use chunk::{Chunk, Owner};
pub use error::{DecodeError, Error, Result};
pub use message::{Draft, Level, Message, Value};
pub use once::Once;
pub use once_cell::race::OnceRef;
pub use schema::{EnumType, Field, Kind, MessageType, Schema, Shape};

/// The most levels that may lie below a root. A map entry and a group each count as a level.
pub const MAX_DEPTH: usize = 100;

/// The largest encoded message, in bytes: protobuf's lengths are signed 32-bit numbers.
pub const MAX_SIZE: usize = i32::MAX as usize;

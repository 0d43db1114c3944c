//! The methods that every message has.

mod dict;
mod edits;
mod parse;
mod protocols;
mod reflect;
mod repr;
mod write;

pub use reflect::{find_member, find_oneof};

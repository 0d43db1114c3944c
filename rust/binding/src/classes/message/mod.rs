//! The methods that every message has.

mod any;
mod dict;
mod edits;
mod hints;
mod parse;
mod protocols;
mod reflect;
mod repr;
mod write;

pub use any::add_any_methods;

//! What must hold for any input. The fuzz targets and the seeded tests both call this.
//!
//! Each of [`TARGETS`] takes arbitrary bytes, and panics if a property fails. Its first byte picks a
//! type or a mode. With that byte's high bit set, the rest steers a generator of valid but untidy
//! input. Otherwise the rest is the input itself.

pub mod binary;
mod choices;
mod columns;
mod edits;
pub mod example_columns;
mod generate;
pub mod json;
mod printed;
pub mod records;
mod reference;
pub mod schemas;
mod shortcuts;
pub mod subjects;
pub mod text;

pub use choices::{GENERATED, noise};

pub struct Target {
    pub name: &'static str,
    /// Says whether the parser accepted the input.
    pub check: fn(&[u8]) -> bool,
    /// Valid inputs to start from. Those of the files' bytes that suit the target are among them.
    pub seeds: fn(files: &[Vec<u8>]) -> Vec<Vec<u8>>,
}

macro_rules! targets {
    ($($name:ident),*) => {
        [$(Target { name: stringify!($name), check: $name::check, seeds: $name::seeds }),*]
    };
}

pub const TARGETS: [Target; 6] = targets![binary, text, json, schemas, records, example_columns];

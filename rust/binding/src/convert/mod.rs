//! Field values to and from Python objects.

mod arrays;
mod floats;
mod from_python;
mod growth;
mod lend;
mod to_python;

pub use from_python::{Reader, exact_bytes, from_mapping};
pub use lend::{lend, lend_scalar};
pub use to_python::{
    datum_to_python, element_to_python, number_to_python, read_field, scalar_to_python, to_python,
    unset,
};

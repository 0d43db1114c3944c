//! Field values, unknown fields and streams, to and from Python objects.

mod arrays;
mod assignments;
mod borrow;
mod floats;
mod from_python;
mod growth;
pub mod streams;
mod to_python;
pub mod unknown;

pub use assignments::{Assignments, Edit};
pub use borrow::{borrow_element, borrow_scalar};
pub use from_python::{Converter, exact_bytes, from_mapping};
pub use to_python::{
    datum_to_python, element_to_python, number_to_python, read_attribute, scalar_to_python,
    to_python,
};

//! The parts that go below pyo3, where its call layer or its object layout costs too much.
//!
//! Invariants:
//!
//! 1. Every message, builder and view is made by [`Subtype::instance`]. The base classes
//!    have no constructor, and the subtypes are final and immutable, so Python cannot make one in
//!    another way or change its class.
//! 2. Classes and their tables are never freed.
//! 3. An entry point here runs attached, but pyo3 does not know it, and would put off the drop of a
//!    `Py<T>`. So this code holds `Bound`s and raw pointers. Raising, and any conversion that may
//!    catch an error, runs in [`within_pyo3`].
//! 4. Instances are not tracked by the cycle collector. They hold only exact `bytes`, numbers,
//!    strings, enum members, unknown fields, other messages and frozen containers of those, so they
//!    form no cycle.
//! 5. No safe code can keep a value for longer than the bytes that it borrows: see [`origin`].

mod arrays;
mod calls;
mod exclusive;
mod message;
mod objects;
mod origin;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod shutdown;
mod slot;
mod strings;
mod subtype;
mod views;

pub use arrays::array_filled;
pub use calls::{HELPER_CALL, bound_parse_from, enable_vectorcall, within_pyo3};
pub use exclusive::Exclusive;
pub use message::{PyMessage, shared_chunk};
pub use objects::{
    adopted_method, bound_method, bytes, bytes_filled, copy_of_buffer, frozen_tuple,
    is_main_interpreter, plain_attribute, small_int, without_collections,
};
pub use origin::Origin;
pub use slot::Slot;
pub use strings::{string, utf8};
pub use subtype::{Subtype, class_of};
pub use views::{NumbersIterator, PyMap, PyNumbers, prepare_views};

//! The objects behind messages, builders and views, and the tables that say what their memory holds.
//! They go below pyo3, whose call layer and object layout cost too much.
//!
//! Invariants:
//!
//! 1. Every message, builder and view is made by [`Subtype::instance`]. The base classes
//!    have no constructor, and the subtypes are final and immutable, so Python cannot make one in
//!    another way or change its class.
//! 2. Classes and their tables are never freed.
//! 3. A C entry point runs attached, but pyo3 does not know it, and would put off the drop of a
//!    `Py<T>`. So code below one holds `Bound`s and raw pointers. Raising, and any conversion that may
//!    catch an error, runs in [`within_pyo3`].
//! 4. Instances are not tracked by the cycle collector. They hold only exact `bytes`, numbers,
//!    strings, enum members, unknown fields, other messages and frozen containers of those, so they
//!    form no cycle.
//! 5. No safe code can keep a value for longer than the bytes that it borrows: see [`backing`].

mod arrays;
mod backing;
mod builder;
mod enter;
mod enums;
mod exclusive;
mod message;
mod objects;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod shutdown;
mod slot;
mod strings;
mod subtype;
mod table;
mod views;

pub use arrays::array_filled;
pub use backing::Backing;
pub use builder::Builder;
pub use enter::{bound, enter, enter_or, within_pyo3};
pub use enums::EnumClass;
pub use message::{PyMessage, shared_chunk, type_name};
pub use objects::{
    adopted_method, bound_method, bytes, bytes_filled, copy_of_buffer, frozen_tuple,
    is_main_interpreter, plain_attribute, small_int, without_collections,
};
pub use slot::Slot;
pub use strings::{string, utf8};
pub use subtype::{Entries, Instance, Subtype, class_of, class_unchecked};
pub use table::{Class, Factory, Member};
pub use views::{NumbersIterator, PyMap, PyNumbers, ViewSlots};

//! The extension module `tfproto._native`.
//!
//! - [`class::Class`] ties a core message type to its Python class, in both directions.
//! - [`PyMessage`] is an instance: `view` and `share` give its core message, and `wrap`,
//!   `Class::parse` and `Class::checked` make one.
//! - [`convert`] turns field values into Python objects and back.
//! - [`errors`] turns the core's errors into exceptions.
//! - [`work`] releases the GIL and reads `threads=`; [`streams`] reads and writes Python's streams.
//! - [`raw`] holds the `unsafe` code under the message classes.

mod builder;
mod class;
mod convert;
mod data;
mod descriptors;
mod docstrings;
mod edit;
mod enums;
mod errors;
mod formats;
mod helper;
mod lens;
mod message;
mod names;
mod process;
#[allow(unsafe_code)]
mod raw;
mod schema;
mod streams;
mod tensors;
mod unknown;
mod views;
mod work;

use pyo3::prelude::*;
use raw::PyMessage;

#[cfg(not(feature = "system-allocator"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(gil_used = false)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    process::prepare(module)?;
    tfproto_core::interrupt::set_hook(errors::signal_arrived);
    raw::enable_vectorcall(module.py());
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<PyMessage>()?;
    module.add_class::<builder::Builder>()?;
    module.add_class::<lens::Lens>()?;
    module.add_class::<lens::Update>()?;
    descriptors::register(module)?;
    schema::register(module)?;
    unknown::register(module)?;
    views::register(module)?;
    add_submodule(module, "formats", formats::register)?;
    add_submodule(module, "tensors", tensors::register)?;
    add_submodule(module, "data", data::register)
}

fn add_submodule(
    parent: &Bound<'_, PyModule>,
    name: &str,
    fill: fn(&Bound<'_, PyModule>) -> PyResult<()>,
) -> PyResult<()> {
    let full_name = format!("tfproto._native.{name}");
    let module = PyModule::new(parent.py(), &full_name)?;
    fill(&module)?;
    parent.py().import("sys")?.getattr("modules")?.set_item(full_name, &module)?;
    parent.add(name, module)
}

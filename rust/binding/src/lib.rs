//! The extension module `tfproto._native`.
//!
//! Each module imports only from those before it here:
//!
//! 1. [`runtime`] turns errors into exceptions, lets go of the GIL, and looks for Ctrl-C.
//! 2. [`schema`] has the bundled schema, and spells names in Python.
//! 3. [`raw`] holds the objects, and the `unsafe` code under them. [`raw::Class`] ties a core type to
//!    its Python class. [`raw::PyMessage`] is an instance: `view` and `share` give its core message.
//! 4. [`convert`] turns field values into Python objects and back.
//! 5. [`classes`] has the methods of messages, builders, lenses and views, and makes their classes.
//! 6. [`formats`], [`tensors`] and [`data`] are the submodules, and [`process`] prepares for `fork`.

mod classes;
mod convert;
mod data;
mod formats;
mod process;
#[allow(unsafe_code)]
mod raw;
mod runtime;
mod schema;
mod tensors;

use pyo3::prelude::*;

#[cfg(not(feature = "system-allocator"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule(gil_used = false)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    process::prepare(module)?;
    tfproto_core::interrupt::set_hook(runtime::errors::signal_arrived);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    classes::register(module)?;
    convert::unknown::register(module)?;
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

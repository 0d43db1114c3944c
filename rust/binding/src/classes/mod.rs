//! The Python classes: their methods, and the factory that makes one for each type.

mod builder;
mod descriptors;
#[allow(unsafe_code)]
mod entries;
mod factory;
mod field_methods;
mod lens;
mod lookup;
mod message;
mod views;

pub use lookup::find_class;
use pyo3::prelude::*;

use crate::raw::{Builder, PyMessage};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    factory::FACTORY.install();
    entries::enable_vectorcall(module.py());
    entries::prepare_views(module.py())?;
    module.add_class::<PyMessage>()?;
    module.add_class::<Builder>()?;
    module.add_class::<lens::Lens>()?;
    module.add_class::<lens::Update>()?;
    descriptors::register(module)?;
    lookup::register(module)?;
    views::register(module)
}

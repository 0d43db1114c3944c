//! The methods of repeated numbers and of maps.

mod map;
mod numbers;

use pyo3::prelude::*;

use crate::raw::{PyMap, PyNumbers};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    // This is `collections.abc`, which Python has imported under this name before it starts.
    let abc = py.import("_collections_abc")?;
    abc.getattr("Sequence")?.call_method1("register", (py.get_type::<PyNumbers>(),))?;
    abc.getattr("Mapping")?.call_method1("register", (py.get_type::<PyMap>(),))?;
    module.add_class::<PyNumbers>()
}

//! The submodule for records and columns.

mod arrow;
#[allow(unsafe_code)]
mod capsules;
mod checkpoints;
mod errors;
mod events;
mod examples;
mod files;
mod host;
mod index;
mod inputs;
mod reader;
mod sources;
mod writer;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<arrow::Columns>()?;
    module.add_class::<arrow::Table>()?;
    module.add_class::<checkpoints::TensorCheck>()?;
    module.add_class::<examples::Parser>()?;
    module.add_class::<index::Index>()?;
    module.add_class::<reader::Reader>()?;
    module.add_class::<files::Files>()?;
    module.add_class::<writer::Writer>()?;
    module.add_function(wrap_pyfunction!(checkpoints::table_entries, module)?)?;
    module.add_function(wrap_pyfunction!(crate::convert::streams::bytes_read, module)?)?;
    module.add_function(wrap_pyfunction!(crate::convert::streams::write_all, module)?)?;
    module.add_function(wrap_pyfunction!(files::sniff, module)?)?;
    module.add_function(wrap_pyfunction!(index::scan_headers, module)?)?;
    module.add_function(wrap_pyfunction!(index::scan_records, module)?)?;
    module.add_function(wrap_pyfunction!(events::event_scalars, module)?)?;
    module.add_function(wrap_pyfunction!(events::event_series, module)?)?;
    module.add_function(wrap_pyfunction!(arrow::examples_to_table, module)?)?;
    module.add_function(wrap_pyfunction!(examples::survey, module)?)
}

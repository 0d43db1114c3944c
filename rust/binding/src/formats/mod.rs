//! The submodule for text, JSON and users' schemas.

mod fit;
mod schemas;
mod text;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<schemas::SchemaTypes>()?;
    module.add_function(wrap_pyfunction!(fit::first_unknown_field, module)?)?;
    module.add_function(wrap_pyfunction!(fit::count_fields, module)?)?;
    module.add_function(wrap_pyfunction!(fit::valid_start, module)?)?;
    module.add_function(wrap_pyfunction!(text::parse_json_line, module)?)?;
    module.add_function(wrap_pyfunction!(text::print_for_file, module)?)
}

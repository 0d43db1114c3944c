//! Event logs.

use pyo3::exceptions::PyLookupError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use tfproto_core::MessageType;
use tfproto_data::events::{self, Run, Series};

use super::arrow::Table;
use super::files::Files;
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::paced_list;
use crate::schema::bundled;

/// Each run's name, and its files one by one.
type Runs = Vec<(String, Vec<Py<Files>>)>;

/// The readers need `runs` to stay alive.
fn open(runs: &Runs) -> PyResult<(&'static MessageType, Vec<Run>)> {
    let name = "tensorflow.Event";
    let event = bundled().message(name).ok_or_else(|| PyLookupError::new_err(name))?;
    let readers = |files: &[Py<Files>]| files.iter().map(|file| file.get().open()).collect();
    Ok((event, runs.iter().map(|(name, files)| (name.clone(), readers(files))).collect()))
}

#[pyfunction]
pub fn event_scalars(py: Python<'_>, runs: Runs, tags: Option<Vec<String>>) -> PyResult<Table> {
    let (event, runs) = open(&runs)?;
    py.detach(|| events::scalars(event, runs, tags)).or_raise().map(Table)
}

/// The fields of each `tfproto.events.Series`.
#[pyfunction]
pub fn event_series(py: Python<'_>, runs: Runs) -> PyResult<Bound<'_, PyList>> {
    let (event, runs) = open(&runs)?;
    let runs = py.detach(|| events::series(event, runs)).or_raise()?;
    let rows = runs.iter().flat_map(|(run, tags)| tags.iter().map(move |tag| (run, tag)));
    paced_list(py, rows, |(run, (tag, Series { plugin, count, last_step, last_value }))| {
        Ok((run, tag, plugin, count, last_step, last_value))
    })
}

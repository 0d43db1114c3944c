//! Event logs.

use pyo3::exceptions::PyLookupError;
use pyo3::prelude::*;
use tfproto_core::MessageType;
use tfproto_data::events::{self, Run, Series};

use super::arrow::Table;
use super::sources::Files;
use crate::errors::OrRaise;
use crate::schema::bundled;

/// Each run's name, and its files one by one.
type Runs = Vec<(String, Vec<Py<Files>>)>;

fn open(runs: Runs) -> PyResult<(&'static MessageType, Vec<Run>)> {
    let name = "tensorflow.Event";
    let event = bundled().message(name).ok_or_else(|| PyLookupError::new_err(name))?;
    let readers = |files: Vec<Py<Files>>| files.iter().map(|file| file.get().open()).collect();
    Ok((event, runs.into_iter().map(|(name, files)| (name, readers(files))).collect()))
}

#[pyfunction]
pub fn event_scalars(py: Python<'_>, runs: Runs, tags: Option<Vec<String>>) -> PyResult<Table> {
    let (event, runs) = open(runs)?;
    py.detach(|| events::scalars(event, runs, tags)).or_raise().map(Table)
}

/// The fields of `tfproto.events.Series`.
type Row = (String, String, String, u64, i64, Option<f64>);

#[pyfunction]
pub fn event_series(py: Python<'_>, runs: Runs) -> PyResult<Vec<Row>> {
    let (event, runs) = open(runs)?;
    let mut rows = Vec::new();
    for (run, tags) in py.detach(|| events::series(event, runs)).or_raise()? {
        for (tag, Series { plugin, count, last_step, last_value }) in tags {
            rows.push((run.clone(), tag, plugin, count, last_step, last_value));
        }
    }
    Ok(rows)
}

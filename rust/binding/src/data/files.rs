//! The record files of one read.

use std::num::NonZeroU64;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use pyo3::{PyTraverseError, PyVisit};
use tfproto_data::Error;
use tfproto_data::records::{
    self, Blocks, Framing, OnDamage, Options, Part, Parts, Selection, Start,
};

use super::errors::from_record;
use super::host::{self, Host};
use crate::runtime::errors::OrRaise;

pub fn framing(name: &str) -> PyResult<Framing> {
    match name {
        "tfrecord" => Ok(Framing::TfRecord),
        "delimited" => Ok(Framing::Delimited),
        _ => Err(PyValueError::new_err(format!(
            "framing must be \"tfrecord\" or \"delimited\", not {name:?}"
        ))),
    }
}

/// Record files, and how to read them.
#[pyclass(frozen, module = "tfproto._native.data")]
pub struct Files {
    plan: Plan,
    on_damage: Option<OnDamage>,
    /// What its [`Host`]s refer to.
    kept: Vec<Py<PyAny>>,
}

#[derive(Clone)]
enum Plan {
    /// With the largest size of a record.
    InOrder(Supply, Framing, usize),
    Selected(Arc<records::Index>, Arc<[u64]>),
}

#[derive(Clone)]
enum Supply {
    Listed(Vec<Part>),
    /// By a `tfproto._io.feeds.Feed`, which serves one read.
    Fed(Arc<Host>),
}

#[pymethods]
impl Files {
    /// `parts` is a list of parts of local files, or a feed.
    #[new]
    fn new(parts: Bound<'_, PyAny>, framing: &str, max_size: usize) -> PyResult<Self> {
        let supply = if parts.is_instance_of::<PyList>() {
            let not_local = || Err(PyValueError::new_err("only local files can be listed"));
            let listed = parts.try_iter()?.map(|one| part(&one?, not_local));
            Supply::Listed(listed.collect::<PyResult<_>>()?)
        } else {
            Supply::Fed(Host::weak(&parts)?)
        };
        let plan = Plan::InOrder(supply, self::framing(framing)?, max_size);
        Ok(Self { plan, on_damage: None, kept: vec![parts.unbind()] })
    }

    /// The same files, with their damage passed over and given to `report`. That must allow weak
    /// references.
    fn salvaged(this: Bound<'_, Self>, report: Bound<'_, PyAny>) -> PyResult<Self> {
        let (plan, on_damage) = (this.get().plan.clone(), Some(reporter(&report)?));
        Ok(Self { plan, on_damage, kept: vec![this.into_any().unbind(), report.unbind()] })
    }

    /// Reads and checks every record, and gives their number.
    fn count(&self, py: Python<'_>) -> PyResult<u64> {
        py.detach(|| self.open().count()).or_raise()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.kept.iter().try_for_each(|object| visit.call(object))
    }
}

impl Files {
    /// `owner` keeps alive what the index calls.
    pub fn selected(
        owner: Bound<'_, PyAny>,
        index: Arc<records::Index>,
        indices: Vec<u64>,
    ) -> Self {
        Self {
            plan: Plan::Selected(index, indices.into()),
            on_damage: None,
            kept: vec![owner.unbind()],
        }
    }

    /// The result works only as long as `self` is alive.
    pub fn open(&self) -> Box<dyn Blocks> {
        match &self.plan {
            Plan::InOrder(supply, framing, max_size) => {
                Box::new(self.reader(supply, *framing, *max_size))
            }
            Plan::Selected(index, indices) => {
                Box::new(Selection::new(index.clone(), indices.clone(), self.on_damage.clone()))
            }
        }
    }

    /// The same, unless it is a selection.
    pub fn open_in_order(&self) -> Option<records::Reader> {
        let Plan::InOrder(supply, framing, max_size) = &self.plan else { return None };
        Some(self.reader(supply, *framing, *max_size))
    }

    fn reader(&self, supply: &Supply, framing: Framing, max_size: usize) -> records::Reader {
        let parts = match supply {
            Supply::Listed(parts) => Parts::Listed(parts.clone().into_iter()),
            Supply::Fed(feed) => {
                let feed = feed.clone();
                Parts::Asked(Box::new(std::iter::from_fn(move || {
                    let next = feed.call(|object| {
                        let next = Some(object.call_method0("next_part")?).filter(|n| !n.is_none());
                        next.map(|next| part(&next, || Ok(feed.clone()))).transpose()
                    });
                    next.map_err(Error::Host).transpose()
                })))
            }
        };
        records::Reader::new(
            parts,
            Options { framing, max_size, on_damage: self.on_damage.clone() },
        )
    }
}

/// From a `tfproto._io.feeds.Part`.
fn part(part: &Bound<'_, PyAny>, read_by: impl FnOnce() -> PyResult<Arc<Host>>) -> PyResult<Part> {
    let (source, index, count): (Bound<'_, PyAny>, u64, NonZeroU64) = part.extract()?;
    Ok(Part { input: host::input(&source, read_by)?, index, count })
}

fn reporter(on_damage: &Bound<'_, PyAny>) -> PyResult<OnDamage> {
    let host = Host::weak(on_damage)?;
    Ok(Arc::new(move |error| {
        let report = |function: &Bound<'_, PyAny>| {
            function.call1((from_record(error).into_value(function.py()),)).map(drop)
        };
        host.call(report).map_err(Error::Host)
    }))
}

/// A source's compression, and how it starts. `stream` reads it, unless it is a local file.
#[pyfunction]
pub fn sniff(
    source: &Bound<'_, PyAny>,
    stream: &Bound<'_, PyAny>,
    reach: usize,
) -> PyResult<(Option<&'static str>, &'static str)> {
    let input = host::input(source, || Host::weak(stream))?;
    let (compression, start) = source.py().detach(|| records::sniff(&input, reach)).or_raise()?;
    let start = match start {
        Start::Empty => "empty",
        Start::Short => "short",
        Start::Records => "records",
        Start::Other => "other",
    };
    Ok((compression.map(|format| format.name()), start))
}

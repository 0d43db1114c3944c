//! What makes a message act like one of Python's own values.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tfproto_core::Once;

use crate::raw::PyMessage;
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::detach_if_large;
use crate::schema::pickled_form;

#[pymethods]
impl PyMessage {
    fn __eq__(&self, other: &Bound<'_, Self>) -> PyResult<bool> {
        let (mine, theirs) = (self.view(), other.get().view());
        detach_if_large(other.py(), mine.size(), || mine.equals(theirs)).or_raise()
    }

    fn __hash__(this: &Bound<'_, Self>) -> PyResult<isize> {
        static HASHER: Once<RandomState> = Once::new();
        let (py, message) = (this.py(), this.get());
        let make = |_| {
            let hash = HASHER
                .get_or_init(RandomState::default)
                .hash_one((message.class().ty, message.deterministic(py)?));
            Ok((hash as isize).into_pyobject(py)?.into_any())
        };
        Self::hash_slot(this).get_or_make(py, make)?.extract()
    }

    fn __setattr__(&self, name: &Bound<'_, PyAny>, _value: &Bound<'_, PyAny>) -> PyResult<()> {
        Err(self.class().refuse_assignment(name, "messages are frozen", "with"))
    }

    fn __delattr__(&self, name: &Bound<'_, PyAny>) -> PyResult<()> {
        Err(self.class().refuse_assignment(name, "messages are frozen", "clear"))
    }

    fn __copy__(this: Bound<'_, Self>) -> Bound<'_, Self> {
        this
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: &Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        static RESTORE: Once<Py<PyAny>> = Once::new();
        let ty = self.class().ty;
        let arguments = (ty.full_name, self.encoded(py)?, pickled_form(py, ty.schema));
        let find = || py.import("tfproto._pickles")?.getattr("restore_message").map(Bound::unbind);
        (RESTORE.get_or_try_init(find)?, arguments).into_pyobject(py)
    }
}

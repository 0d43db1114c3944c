//! Ties an enum type to its `IntEnum` class and its members.

use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::types::PyType;
use tfproto_core::{EnumType, Once};

use super::table::factory;
use crate::runtime::statics::Registry;

pub struct EnumClass {
    pub class: Py<PyType>,
    members: HashMap<i32, Py<PyAny>>,
    /// The members from zero up to the first gap, which are nearly all that are ever read.
    first: Vec<Py<PyAny>>,
}

impl EnumClass {
    pub fn of(py: Python<'_>, ty: &'static EnumType) -> PyResult<&'static Self> {
        static CLASSES: Registry<Once<EnumClass>> = Registry::new();
        CLASSES.get(ty, Once::new).get_or_try_init(|| {
            let class = (factory().enumeration)(py, ty)?;
            let member = |number: i32| Ok((number, class.call1((number,))?.unbind()));
            let members: HashMap<_, Py<PyAny>> =
                ty.values().map(|value| member(value.number)).collect::<PyResult<_>>()?;
            let first =
                (0..).map_while(|number| Some(members.get(&number)?.clone_ref(py))).collect();
            Ok(Self { class: class.unbind(), members, first })
        })
    }

    #[inline(always)]
    pub fn member<'py>(&self, py: Python<'py>, number: i32) -> PyResult<Bound<'py, PyAny>> {
        match self.first.get(number as usize) {
            Some(member) => Ok(member.bind(py).clone()),
            None => self.any_member(py, number),
        }
    }

    fn any_member<'py>(&self, py: Python<'py>, number: i32) -> PyResult<Bound<'py, PyAny>> {
        match self.members.get(&number) {
            Some(member) => Ok(member.bind(py).clone()),
            None => self.class.bind(py).call1((number,)),
        }
    }
}

//! Enum types as `IntEnum` classes.

use std::sync::OnceLock;

use foldhash::HashMap;
use pyo3::prelude::*;
use pyo3::types::PyType;
use tfproto_core::EnumType;

use crate::descriptors::EnumDescriptor;
use crate::names::module_and_qualname;
use crate::schema::{Registry, once, pickled_form};

pub struct EnumClass {
    pub class: Py<PyType>,
    members: HashMap<i32, Py<PyAny>>,
}

impl EnumClass {
    pub fn of(py: Python<'_>, ty: &'static EnumType) -> PyResult<&'static Self> {
        static CLASSES: Registry<OnceLock<EnumClass>> = Registry::new();
        once(CLASSES.get(ty, OnceLock::new), || {
            let (module, qualname) =
                module_and_qualname(ty.schema, ty.file.package(), ty.full_name);
            let arguments = (EnumDescriptor(ty), module, qualname, pickled_form(py, ty.schema));
            let class = py.import("tfproto._enums")?.call_method1("make_enum", arguments)?;
            let member = |number: i32| Ok((number, class.call1((number,))?.unbind()));
            let members = ty.values().map(|value| member(value.number)).collect::<PyResult<_>>()?;
            Ok(Self { class: class.cast_into()?.unbind(), members })
        })
    }

    #[inline]
    pub fn member<'py>(&self, py: Python<'py>, number: i32) -> PyResult<Bound<'py, PyAny>> {
        match self.members.get(&number) {
            Some(member) => Ok(member.bind(py).clone()),
            None => self.class.bind(py).call1((number,)),
        }
    }
}

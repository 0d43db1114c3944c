//! Messages to and from plain dicts.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use tfproto_core::interrupt::Ticker;
use tfproto_core::{Message, Shape, Value};

use crate::convert::{datum_to_python, from_mapping, scalar_to_python, unknown};
use crate::raw::{self, Class, Member, PyMessage, type_name};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::{pace, paced_list};
use crate::schema::names::UNKNOWN_FIELDS;

struct DictMaker<'py> {
    py: Python<'py>,
    ticker: Ticker,
}

impl<'py> DictMaker<'py> {
    fn message(
        &mut self,
        class: &'static Class,
        message: &Message<'_>,
    ) -> PyResult<Bound<'py, PyDict>> {
        self.ticker.tick(message.size()).or_raise()?;
        let (dict, level) = (PyDict::new(self.py), message.level().or_raise()?);
        for (field, value) in level.fields() {
            let member = &class.members[field.index];
            dict.set_item(&member.key, self.field(member, value)?)?;
        }
        if !level.unknown().is_empty() {
            dict.set_item(UNKNOWN_FIELDS, unknown::to_python(self.py, level.unknown())?)?;
        }
        Ok(dict)
    }

    fn field(&mut self, member: &Member, value: &Value<'_>) -> PyResult<Bound<'py, PyAny>> {
        match member.field.shape {
            Shape::Singular => self.element(member, value),
            Shape::Repeated => {
                let elements = value.elements(member.field.kind);
                Ok(paced_list(self.py, elements, |one| self.element(member, &one))?.into_any())
            }
            Shape::Map { key: key_field, .. } => {
                let dict = PyDict::new(self.py);
                for (count, (key, value)) in value.entries().iter().enumerate() {
                    pace(self.py, count)?;
                    dict.set_item(
                        datum_to_python(self.py, key_field.kind, key.datum())?,
                        self.element(member, value)?,
                    )?;
                }
                Ok(dict.into_any())
            }
        }
    }

    #[inline]
    fn element(&mut self, member: &Member, value: &Value<'_>) -> PyResult<Bound<'py, PyAny>> {
        match value {
            Value::Message(child) => {
                Ok(self.message(member.child(self.py, child.ty())?, child)?.into_any())
            }
            _ => scalar_to_python(self.py, member, value.datum()),
        }
    }
}

#[pymethods]
impl PyMessage {
    /// The fields that are set, by their names in the .proto file, as dicts, lists and values.
    fn to_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mut maker = DictMaker { py, ticker: Ticker::default() };
        raw::without_collections(py, || maker.message(self.class(), self.view()))
    }

    /// The reverse of `to_dict`.
    #[classmethod]
    #[pyo3(signature = (fields, /))]
    fn from_dict<'py>(
        cls: &Bound<'py, PyType>,
        fields: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, Self>> {
        let class = Class::from_python(cls)?;
        let refuse = || {
            PyTypeError::new_err(format!("from_dict takes a mapping, not {}", type_name(fields)))
        };
        class.wrap(cls.py(), from_mapping(class, fields, 0)?.ok_or_else(refuse)?)
    }
}

//! A map field. A lookup makes one value. What needs every entry is left to a dict of them.

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use tfproto_core::message::{Datum, MapView};
use tfproto_core::{Field, Kind, Shape};

use crate::convert::{datum_to_python, scalar_to_python};
use crate::raw::{self, Backing, PyMap, Slot};
use crate::runtime::errors::OrRaise;
use crate::runtime::gil::pace;
use crate::runtime::statics::interned;

impl PyMap {
    #[inline(always)]
    fn key_field(&self) -> &'static Field {
        if let Shape::Map { key, .. } = self.member.field.shape { key } else { self.member.field }
    }

    /// `key` as the map holds it. Only a dict can tell what an object of another type equals.
    #[inline(always)]
    fn datum_of<'k>(&self, key: &'k Bound<'_, PyAny>) -> Option<Datum<'k>> {
        match self.key_field().kind {
            Kind::String => {
                Some(Datum { number: 0, bytes: raw::utf8(key.cast_exact::<PyString>().ok()?)? })
            }
            kind => {
                let number = raw::small_int(key).filter(|n| *n >= 0 || kind.is_signed())?;
                Some(Datum { number: number as u64, bytes: &[] })
            }
        }
    }

    #[inline(always)]
    fn value<'a, 'py>(
        &self,
        py: Python<'py>,
        view: &MapView<'a, Slot>,
        backing: Backing<'a>,
        row: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        view.kept(row).get_or_make(
            py,
            #[inline(always)]
            |_| match self.member.field.element().kind {
                Kind::Message(ty) => {
                    let class = self.member.child(py, ty)?;
                    Ok(backing
                        .wrap(
                            py,
                            class,
                            #[inline(always)]
                            || view.message(row, ty),
                        )?
                        .into_any())
                }
                _ => scalar_to_python(py, self.member, view.value(row)),
            },
        )
    }

    #[inline(always)]
    fn find<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = key.py();
        let found = self.datum_of(key).and_then(|key| {
            self.with_view(|view, backing| {
                view.find(key).or_raise()?.map(|row| self.value(py, view, backing, row)).transpose()
            })
        });
        found.unwrap_or_else(|| self.find_in_dict(key))
    }

    #[inline(never)]
    fn find_in_dict<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.as_dict(key.py())?.get_item(key)
    }

    fn as_dict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let make = |_| {
            let (dict, kind) = (PyDict::new(py), self.key_field().kind);
            let filled = self.with_view(|view, backing| {
                view.rows().try_for_each(|row| {
                    let key = datum_to_python(py, kind, view.key(row))?;
                    dict.set_item(key, self.value(py, view, backing, row)?)?;
                    pace(py, row)
                })
            });
            filled.transpose().map(|_| dict.into_any())
        };
        Ok(self.dict.get_or_make(py, make)?.cast_into()?)
    }

    /// `other`, or its dict if it is a map.
    fn plain<'py>(other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match other.cast::<Self>() {
            Ok(map) => Ok(map.get().as_dict(other.py())?.into_any()),
            Err(_) => Ok(other.clone()),
        }
    }
}

#[pymethods]
impl PyMap {
    #[inline(always)]
    pub fn __getitem__<'py>(&self, key: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.find(key)?.ok_or_else(|| PyKeyError::new_err((key.clone().unbind(),)))
    }

    #[inline(always)]
    pub fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        match self.datum_of(key).and_then(|key| self.with_view(|view, _| view.find(key))) {
            Some(row) => Ok(row.or_raise()?.is_some()),
            None => Ok(self.find_in_dict(key)?.is_some()),
        }
    }

    /// The value of `key`, or else `default`.
    #[pyo3(signature = (key, default=None, /))]
    fn get<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.find(key)?.or(default))
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.as_dict(py)?.len())
    }

    fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
        self.with_view(|view, _| Ok(!view.rows().is_empty()))
            .unwrap_or_else(|| Ok(self.__len__(py)? > 0))
    }

    fn __iter__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        self.as_dict(py)?.try_iter()
    }

    fn __reversed__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.as_dict(py)?.call_method0("__reversed__")
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.as_dict(py)?.call_method0(interned!(py, "keys"))
    }

    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.as_dict(py)?.call_method0(interned!(py, "values"))
    }

    fn items<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.as_dict(py)?.call_method0(interned!(py, "items"))
    }

    /// The entries, in a new dict.
    fn copy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.as_dict(py)?.copy()
    }

    fn __eq__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.as_dict(other.py())?.call_method1("__eq__", (Self::plain(other)?,))
    }

    /// `other` could keep or change what an operator gives it, so that is a copy.
    fn __or__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.copy(other.py())?.bitor(Self::plain(other)?)
    }

    fn __ror__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        other.bitor(self.copy(other.py())?)
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        self.as_dict(py)?.repr()?.extract()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<impl IntoPyObject<'py>> {
        Ok((py.get_type::<PyDict>(), (self.copy(py)?,)))
    }
}

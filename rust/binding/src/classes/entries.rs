//! The C entry points of the hottest calls. Each hands over to safe code at once.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr::null_mut;

use pyo3::PyTypeInfo;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};
use tfproto_core::message::Spot;

use super::field_methods::FieldMethod;
use crate::convert::read_attribute;
use crate::raw::{
    Builder, Class, Entries, Instance, Member, NumbersIterator, PyMap, PyMessage, PyNumbers, Slot,
    ViewSlots, bound, class_of, class_unchecked, enter, enter_or, within_pyo3,
};

// SAFETY: each function below says what it relies on.
unsafe impl Entries for PyMessage {
    const CONSTRUCT: ffi::vectorcallfunc = construct_message;
    const READ: ffi::getter = read_message;
    const GET_ATTRIBUTE: ffi::getattrofunc = message_attribute;
}

// SAFETY: each function below says what it relies on.
unsafe impl Entries for Builder {
    const CONSTRUCT: ffi::vectorcallfunc = construct_builder;
    const READ: ffi::getter = read_builder;
    const GET_ATTRIBUTE: ffi::getattrofunc = ffi::PyObject_GenericGetAttr;
}

pub const FIELD_METHOD_CALL: ffi::vectorcallfunc = call_field_method;

type Objects<'a, 'py> = &'a [Bound<'py, PyAny>];

/// The positional arguments, keyword names and keyword values of a vectorcall.
///
/// # Safety
/// The arguments are those of a vectorcall that lasts for `'a`.
#[inline(always)]
unsafe fn split<'a, 'py>(
    py: Python<'py>,
    args: *const *mut PyObject,
    flags: usize,
    names: &'a *mut PyObject,
) -> (Objects<'a, 'py>, Objects<'a, 'py>, Objects<'a, 'py>) {
    // SAFETY: `Bound` is a transparent pointer. The array holds the positional arguments and then
    // a value for each name, and may be null when there are none.
    unsafe {
        let names = match names.is_null() {
            true => &[],
            false => bound::<PyTuple>(py, names).as_slice(),
        };
        let count = ffi::PyVectorcall_NARGS(flags) as usize;
        let all = match count + names.len() {
            0 => &[],
            total => std::slice::from_raw_parts(args.cast(), total),
        };
        (&all[..count], names, &all[count..])
    }
}

unsafe extern "C" fn construct_message(
    ty: *mut PyObject,
    args: *const *mut PyObject,
    flags: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: Python calls a subtype's `tp_vectorcall` with that type.
    unsafe {
        enter(|py| {
            let (positional, names, values) = split(py, args, flags, &names);
            class_unchecked(ty.cast()).construct(py, positional, names, values).map(Bound::into_any)
        })
    }
}

unsafe extern "C" fn construct_builder(
    ty: *mut PyObject,
    args: *const *mut PyObject,
    flags: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: Python calls a subtype's `tp_vectorcall` with that type.
    unsafe {
        enter(|py| match split(py, args, flags, &names) {
            (prototype @ ([] | [_]), [], _) => {
                Builder::start(py, class_unchecked(ty.cast()), prototype.first())
                    .map(Bound::into_any)
            }
            _ => Err(PyTypeError::new_err("a Builder takes only a message to start from")),
        })
    }
}

/// Finds a field without Python's walk through the class and its descriptor.
unsafe extern "C" fn message_attribute(
    object: *mut PyObject,
    name: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: Python calls this with an instance, whose class the member then belongs to.
    unsafe {
        match (*object.cast::<Instance<PyMessage>>()).value.class().attribute_at(name.addr()) {
            Some(member) => read_message(object, std::ptr::from_ref(member).cast_mut().cast()),
            None => other_attribute(object, name),
        }
    }
}

/// # Safety
/// As for [`message_attribute`].
#[inline(never)]
unsafe fn other_attribute(object: *mut PyObject, name: *mut PyObject) -> *mut PyObject {
    // SAFETY: the caller promises it.
    unsafe {
        let found = ffi::PyObject_GenericGetAttr(object, name);
        if !found.is_null() {
            return found;
        }
        enter(|py| {
            within_pyo3(py, || {
                let (error, message) = (PyErr::fetch(py), bound::<PyMessage>(py, &object).get());
                Err(message.no_such_attribute(bound(py, &name)).unwrap_or(error))
            })
        })
    }
}

#[inline(always)]
unsafe extern "C" fn read_message(object: *mut PyObject, member: *mut c_void) -> *mut PyObject {
    // SAFETY: Python has checked that `object` is of the class that `member` belongs to, so it has
    // a slot at the member's index.
    unsafe {
        let member = &*member.cast::<Member>();
        let slot = &*object.cast::<Instance<PyMessage>>().add(1).cast::<Slot>().add(member.index);
        let py = Python::assume_attached();
        // The flag is read first, since another thread may fill the slot and then set it.
        let is_outlined = (*object.cast::<Instance<PyMessage>>()).value.is_outlined();
        match (slot.get(py), member.unset.get()) {
            (Ok(value), _) => value.to_owned().into_ptr(),
            (Err(Spot::UNSET), Some(unset)) if is_outlined => unset.bind(py).clone().into_ptr(),
            _ => first_read(object, member),
        }
    }
}

/// # Safety
/// As for [`read_message`].
#[inline(never)]
unsafe fn first_read(object: *mut PyObject, member: &'static Member) -> *mut PyObject {
    // SAFETY: the caller promises it.
    unsafe {
        enter(
            #[inline(always)]
            |py| read_attribute(bound(py, &object), member),
        )
    }
}

unsafe extern "C" fn read_builder(object: *mut PyObject, member: *mut c_void) -> *mut PyObject {
    // SAFETY: Python has checked that `object` is of the class that `member` belongs to.
    unsafe {
        enter(|py| (*object.cast::<Instance<Builder>>()).value.read(py, &*member.cast::<Member>()))
    }
}

unsafe extern "C" fn call_field_method(
    method: *mut PyObject,
    args: *const *mut PyObject,
    flags: usize,
    names: *mut PyObject,
) -> *mut PyObject {
    // SAFETY: Python found this function inside `method`, which is a `FieldMethod`.
    unsafe {
        enter(|py| {
            let (positional, names, _) = split(py, args, flags, &names);
            (*method.cast::<Instance<FieldMethod>>()).value.call(positional, !names.is_empty())
        })
    }
}

/// Lets Python call a [`FieldMethod`] as it does a built-in method: with no tuple and no bound method.
pub fn enable_vectorcall(py: Python<'_>) {
    let ty = FieldMethod::type_object_raw(py);
    // SAFETY: there is no instance yet. `Subtype::new` checks the layout before it makes any.
    unsafe {
        (*ty).tp_vectorcall_offset =
            offset_of!(Instance<FieldMethod>, value.entry) as ffi::Py_ssize_t;
        (*ty).tp_call = Some(ffi::PyVectorcall_Call);
        // The same as `FieldMethod::__get__`, without pyo3's call layer.
        (*ty).tp_descr_get = ffi::PyFunction_Type.tp_descr_get;
        let flags = ffi::Py_TPFLAGS_HAVE_VECTORCALL | ffi::Py_TPFLAGS_METHOD_DESCRIPTOR;
        *(&raw mut (*ty).tp_flags).cast::<std::ffi::c_ulong>() |= flags;
    }
}

/// `parse_from`, already bound to a message class. A class method would be bound on every call.
pub fn bound_parse_from<'py>(ty: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" fn parse_from(ty: *mut PyObject, source: *mut PyObject) -> *mut PyObject {
        // SAFETY: `ty` is the subtype that the function was bound to below.
        unsafe {
            let class: &Class = class_unchecked(ty.cast());
            enter(|py| class.parse_source(bound(py, &source)).map(Bound::into_any))
        }
    }
    let definition = Box::leak(Box::new(ffi::PyMethodDef {
        ml_name: c"parse_from".as_ptr(),
        ml_meth: ffi::PyMethodDefPointer { PyCFunction: parse_from },
        ml_flags: ffi::METH_O,
        ml_doc: c"parse_from($type, source, /)\n--\n\nParse a buffer or a binary stream.".as_ptr(),
    }));
    if class_of::<PyMessage>(ty).is_none() {
        return Err(PyTypeError::new_err("not a message class"));
    }
    // SAFETY: the definition is never freed.
    unsafe {
        Bound::from_owned_ptr_or_err(
            ty.py(),
            ffi::PyCFunction_NewEx(definition, ty.as_ptr(), null_mut()),
        )
    }
}

/// The hottest slots of the views, which go around pyo3's call layer to the same methods.
pub fn prepare_views(py: Python<'_>) -> PyResult<()> {
    unsafe extern "C" fn numbers_len(this: *mut PyObject) -> ffi::Py_ssize_t {
        // SAFETY: Python calls a slot attached, with an instance of its class.
        unsafe { enter_or(-1, |py| Ok(bound::<PyNumbers>(py, &this).get().view().len() as _)) }
    }
    unsafe extern "C" fn numbers_item(this: *mut PyObject, at: *mut PyObject) -> *mut PyObject {
        // SAFETY: Python calls a slot attached, with an instance of its class.
        unsafe { enter(|py| bound::<PyNumbers>(py, &this).get().__getitem__(bound(py, &at))) }
    }
    unsafe extern "C" fn numbers_iter(this: *mut PyObject) -> *mut PyObject {
        // SAFETY: Python calls a slot attached, with an instance of its class.
        unsafe { enter(|py| bound::<PyNumbers>(py, &this).get().iterator(py)) }
    }
    unsafe extern "C" fn next_number(this: *mut PyObject) -> *mut PyObject {
        // SAFETY: Python calls a slot attached, with an instance of its class.
        unsafe {
            enter_or(null_mut(), |py| {
                let next = bound::<NumbersIterator>(py, &this).get().__next__(py)?;
                Ok(next.map_or(null_mut(), Bound::into_ptr))
            })
        }
    }
    unsafe extern "C" fn map_item(this: *mut PyObject, key: *mut PyObject) -> *mut PyObject {
        // SAFETY: Python calls a slot attached, with an instance of its class.
        unsafe { enter(|py| bound::<PyMap>(py, &this).get().__getitem__(bound(py, &key))) }
    }
    unsafe extern "C" fn map_has(this: *mut PyObject, key: *mut PyObject) -> std::ffi::c_int {
        // SAFETY: Python calls a slot attached, with an instance of its class.
        unsafe {
            enter_or(-1, |py| {
                Ok(bound::<PyMap>(py, &this).get().__contains__(bound(py, &key))?.into())
            })
        }
    }

    let slots =
        ViewSlots { numbers_len, numbers_item, numbers_iter, next_number, map_item, map_has };
    // SAFETY: each function takes an instance of the class that its slot belongs to.
    unsafe { slots.install(py) }
}

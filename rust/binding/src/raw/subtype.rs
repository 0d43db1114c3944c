//! The class of one message type or builder, made from a type spec, and its instances' memory.

use std::alloc::{self, Layout};
use std::ffi::{CString, c_int, c_ulong, c_void};
use std::marker::PhantomData;
use std::ptr::{self, null_mut};

use pyo3::exceptions::{PyMemoryError, PySystemError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use pyo3::{PyClass, PyTypeInfo, ffi};

use super::slot::Slot;
use super::table::Class;

/// The functions that a [`Subtype`] of this class needs.
///
/// # Safety
/// Python calls each with a subtype of this class, or with an instance of one, and trusts its result.
pub unsafe trait Entries {
    const CONSTRUCT: ffi::vectorcallfunc;
    const READ: ffi::getter;
    const GET_ATTRIBUTE: ffi::getattrofunc;
}

/// How pyo3 lays out a frozen class. The subtype's [`Slot`]s follow.
#[repr(C)]
pub struct Instance<T> {
    head: ffi::PyObject,
    pub value: T,
}

/// A final, immutable class: the pyclass `T`, or a subclass of it.
pub struct Subtype<T>(Py<PyType>, PhantomData<fn() -> T>);

impl<T: PyClass + Entries> Subtype<T> {
    /// Makes the class, with a read-only attribute for each field and `slots` slots an instance.
    /// `fill` adds to its namespace.
    pub fn new<'py>(
        py: Python<'py>,
        class: &'static Class,
        qualname: &str,
        slots: usize,
        fill: impl FnOnce(&Bound<'py, PyType>, &Bound<'py, PyDict>) -> PyResult<()>,
    ) -> PyResult<Self> {
        let base = laid_out::<T>(py)?;
        let short_name = qualname.rsplit('.').next().unwrap_or_default();
        let name = leak_text(&format!("tfproto.{short_name}"))?;
        let mut functions = [
            (ffi::Py_tp_new, new_from_tuple as *mut c_void),
            (ffi::Py_tp_dealloc, dealloc::<T> as *mut c_void),
            // A type with a traversal of its own does not inherit its base's collector flag.
            (ffi::Py_tp_traverse, traverse_nothing as *mut c_void),
            (ffi::Py_tp_getset, attribute_table::<T>(class)?.cast()),
            (ffi::Py_tp_getattro, T::GET_ATTRIBUTE as *mut c_void),
            (0, null_mut()),
        ]
        .map(|(slot, pfunc)| ffi::PyType_Slot { slot, pfunc });
        let mut spec = ffi::PyType_Spec {
            name,
            basicsize: (size_of::<Instance<T>>() + slots * size_of::<Slot>()).try_into()?,
            itemsize: 0,
            flags: (ffi::Py_TPFLAGS_DEFAULT | ffi::Py_TPFLAGS_IMMUTABLETYPE) as _,
            slots: functions.as_mut_ptr(),
        };
        let qualname_object = qualname.into_pyobject(py)?;
        // SAFETY: the spec is complete, and what the type keeps of it is leaked. No other code
        // has seen the type yet, so it may still be changed.
        unsafe {
            let made = ffi::PyType_FromSpecWithBases(&raw mut spec, base.as_ptr());
            let made = Bound::from_owned_ptr_or_err(py, made)?.cast_into_unchecked::<PyType>();
            let heap = made.as_type_ptr().cast::<ffi::PyHeapTypeObject>();
            ffi::Py_DECREF(ptr::replace(&raw mut (*heap).ht_qualname, qualname_object.into_ptr()));
            (*heap).ht_type.tp_vectorcall = Some(T::CONSTRUCT);
            let namespace = Bound::from_borrowed_ptr(py, (*heap).ht_type.tp_dict);
            fill(&made, namespace.cast_unchecked())?;
            ffi::PyType_Modified(made.as_type_ptr());
            Ok(Self(made.unbind(), PhantomData))
        }
    }
}

impl<T: PyClass> Subtype<T> {
    /// Takes over the memory of a final pyclass, and adds `flags`. `patch` may replace its slots.
    ///
    /// # Safety
    /// The class has no instance yet, and gets none but from [`Self::instance`].
    pub(super) unsafe fn adopt(
        py: Python<'_>,
        flags: c_ulong,
        patch: impl FnOnce(*mut ffi::PyTypeObject),
    ) -> PyResult<Self> {
        let class = laid_out::<T>(py)?;
        let ty = class.as_type_ptr();
        // SAFETY: the caller promises it.
        unsafe {
            let old = (&raw mut (*ty).tp_flags).cast::<c_ulong>();
            *old = *old & !ffi::Py_TPFLAGS_HAVE_GC | flags;
            (*ty).tp_dealloc = Some(dealloc::<T>);
            patch(ty);
            ffi::PyType_Modified(ty);
        }
        Ok(Self(class.unbind(), PhantomData))
    }

    pub fn bind<'py>(&self, py: Python<'py>) -> &Bound<'py, PyType> {
        self.0.bind(py)
    }

    /// `object`, if it is an instance. The class is final, so one comparison tells.
    #[inline(always)]
    pub fn cast<'a, 'py>(&self, object: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, T>> {
        // SAFETY: this is a subclass of `T`.
        (object.get_type_ptr().cast() == self.0.as_ptr())
            .then(|| unsafe { object.cast_unchecked() })
    }

    /// `value` is made after its memory, so that it is written there and not copied.
    #[inline(always)]
    pub(super) fn instance<'py>(
        &self,
        py: Python<'py>,
        value: impl FnOnce() -> T,
    ) -> PyResult<Bound<'py, T>> {
        let ty = self.bind(py).as_type_ptr();
        // SAFETY: the block has the type's size. The header, the value and every slot are written
        // before anything reads them.
        unsafe {
            let size = (*ty).tp_basicsize as usize;
            let object = allocate(size).cast::<Instance<T>>();
            if object.is_null() {
                return Err(PyMemoryError::new_err(()));
            }
            (&raw mut (*object).value).write(value());
            // Volatile, since a call of `memset` takes longer than these few stores.
            let slots = object.add(1).cast::<Slot>();
            let count = (size - size_of::<Instance<T>>()) / size_of::<Slot>();
            (0..count).for_each(|at| slots.add(at).write_volatile(Slot::new()));
            Ok(Bound::from_owned_ptr(py, ffi::PyObject_Init(object.cast(), ty))
                .cast_into_unchecked())
        }
    }
}

/// The class of `T`, if pyo3 lays it out as an [`Instance`].
fn laid_out<T: PyClass>(py: Python<'_>) -> PyResult<Bound<'_, PyType>> {
    const { assert!(size_of::<Instance<T>>().is_multiple_of(align_of::<Slot>())) };
    let class = T::type_object(py);
    // SAFETY: `class` is a live type.
    if unsafe { (*class.as_type_ptr()).tp_basicsize } as usize != size_of::<Instance<T>>() {
        return Err(PySystemError::new_err("pyo3 has changed the layout of its classes"));
    }
    Ok(class)
}

/// The slots of an instance.
///
/// # Safety
/// `object` is an instance of a `Subtype<T>` that is alive.
#[inline(always)]
pub(super) unsafe fn slots<T>(object: *mut ffi::PyObject) -> *mut [Slot] {
    // SAFETY: `Subtype::instance` put them after the value, up to the type's size.
    unsafe {
        let bytes = (*ffi::Py_TYPE(object)).tp_basicsize as usize - size_of::<Instance<T>>();
        let first = object.cast::<Instance<T>>().add(1).cast();
        ptr::slice_from_raw_parts_mut(first, bytes / size_of::<Slot>())
    }
}

unsafe extern "C" fn dealloc<T>(object: *mut ffi::PyObject) {
    // SAFETY: Python calls this once, attached, when nothing else refers to the instance. It
    // recurses no deeper than messages nest.
    unsafe {
        let ty = ffi::Py_TYPE(object);
        slots::<T>(object).drop_in_place();
        (&raw mut (*object.cast::<Instance<T>>()).value).drop_in_place();
        free(object.cast(), (*ty).tp_basicsize as usize);
        ffi::Py_DECREF(ty.cast());
    }
}

/// Python's allocator hands a freed batch's pages back to the system, and then faults them in again.
/// Without the GIL, though, Python relies on every object being in its own heap.
///
/// # Safety
/// The thread is attached, and `size` is that of a type.
#[inline(always)]
unsafe fn allocate(size: usize) -> *mut c_void {
    // SAFETY: the caller promises it.
    unsafe {
        match cfg!(Py_GIL_DISABLED) {
            true => ffi::PyObject_Malloc(size),
            false => {
                alloc::alloc(Layout::from_size_align_unchecked(size, align_of::<Slot>())).cast()
            }
        }
    }
}

/// # Safety
/// The thread is attached, and `block` came from [`allocate`] for `size`.
#[inline(always)]
unsafe fn free(block: *mut c_void, size: usize) {
    // SAFETY: the caller promises it.
    unsafe {
        match cfg!(Py_GIL_DISABLED) {
            true => ffi::PyObject_Free(block),
            false => alloc::dealloc(
                block.cast(),
                Layout::from_size_align_unchecked(size, align_of::<Slot>()),
            ),
        }
    }
}

/// `tp_new`, for calls that come with a tuple and a dict.
unsafe extern "C" fn new_from_tuple(
    ty: *mut ffi::PyTypeObject,
    args: *mut ffi::PyObject,
    keywords: *mut ffi::PyObject,
) -> *mut ffi::PyObject {
    // SAFETY: subtypes are final, so `ty` is one, and has a `tp_vectorcall`.
    unsafe { ffi::PyVectorcall_Call(ty.cast(), args, keywords) }
}

extern "C" fn traverse_nothing(_: *mut ffi::PyObject, _: ffi::visitproc, _: *mut c_void) -> c_int {
    0
}

fn leak_text(text: &str) -> PyResult<*const std::ffi::c_char> {
    Ok(CString::new(text)?.into_raw())
}

/// The type's attributes. The entry before the first holds `class`, for [`class_unchecked`].
fn attribute_table<T: Entries>(class: &'static Class) -> PyResult<*mut ffi::PyGetSetDef> {
    let closure = ptr::from_ref(class).cast_mut().cast();
    let mut table = vec![ffi::PyGetSetDef { closure, ..Default::default() }];
    for member in class.attributes() {
        table.push(ffi::PyGetSetDef {
            name: leak_text(&member.name)?,
            get: Some(T::READ),
            set: None,
            doc: leak_text(&crate::schema::docstrings::of_field(member.field))?,
            closure: ptr::from_ref(member).cast_mut().cast(),
        });
    }
    table.push(ffi::PyGetSetDef::default());
    Ok(table.leak().as_mut_ptr().wrapping_add(1))
}

/// # Safety
/// `ty` was made by [`Subtype::new`].
#[inline(always)]
pub unsafe fn class_unchecked(ty: *mut ffi::PyTypeObject) -> &'static Class {
    // SAFETY: see `attribute_table`.
    unsafe { &*(*(*ty).tp_getset.sub(1)).closure.cast() }
}

/// The [`Class`] behind a Python class, if that is a `Subtype<T>`.
pub fn class_of<T: PyTypeInfo>(object: &Bound<'_, PyAny>) -> Option<&'static Class> {
    let ty = object.cast::<PyType>().ok()?.as_type_ptr();
    // SAFETY: a class that Python code derives from the base is mutable, and ours are not.
    unsafe {
        let is_ours = (*ty).tp_base == T::type_object_raw(object.py())
            && ffi::PyType_HasFeature(ty, ffi::Py_TPFLAGS_IMMUTABLETYPE) != 0;
        is_ours.then(|| class_unchecked(ty))
    }
}

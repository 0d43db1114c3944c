//! Lets the program end while a daemon thread is inside this library.
//!
//! Before 3.14, Python ends a thread that asks for the GIL during shutdown with `pthread_exit`,
//! which glibc carries out by unwinding the stack. Any call back into Python can end so. Unwinding
//! through Rust would drop Python objects without the GIL, and abort at the first `catch_unwind`.
//! So the thread is stopped for good before that, which is what Python 3.14 does by itself.
//!
//! Rust's personality routine asks the unwinder for a frame's table before it runs any of that
//! frame's cleanup. `build.rs` has the linker send that request here, for this library only. That
//! covers every entry point and every callback, and costs them nothing.

use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn __real__Unwind_GetLanguageSpecificData(context: *mut c_void) -> *mut c_void;

    /// It reads one atomic, and needs no GIL.
    #[cfg_attr(not(Py_3_13), link_name = "_Py_IsFinalizing")]
    safe fn Py_IsFinalizing() -> c_int;
}

/// # Safety
/// `context` is the one that the unwinder gave to the personality routine.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap__Unwind_GetLanguageSpecificData(context: *mut c_void) -> *mut c_void {
    if !std::thread::panicking() && Py_IsFinalizing() != 0 {
        loop {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }
    // SAFETY: the caller promises it.
    unsafe { __real__Unwind_GetLanguageSpecificData(context) }
}

//! Values that are made once and never freed, in ways that survive `fork`.

use std::sync::{LazyLock, Mutex, PoisonError};

use foldhash::HashMap;

/// pyo3's `intern!` holds a lock while it waits for the GIL, which is just when another thread forks.
macro_rules! interned {
    ($py:expr, $text:literal) => {{
        static STRING: tfproto_core::Once<pyo3::Py<pyo3::types::PyString>> =
            tfproto_core::Once::new();
        STRING.get_or_init(|| pyo3::types::PyString::intern($py, $text).unbind()).bind($py)
    }};
}
pub(crate) use interned;

/// One value for each schema or type. Like them, it is never freed.
///
/// Its lock is held only by attached threads that call no Python, so `fork` never finds it taken.
pub struct Registry<T: 'static>(LazyLock<Mutex<HashMap<usize, &'static T>>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Default::default))
    }

    /// `make` runs outside the lock. If threads race, all get the first one's value.
    pub fn get<K>(&self, key: &'static K, make: impl FnOnce() -> T) -> &'static T {
        let key = std::ptr::from_ref(key).addr();
        let table = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = table().get(&key).copied();
        found.unwrap_or_else(|| {
            let made = Box::leak(Box::new(make()));
            table().entry(key).or_insert(made)
        })
    }
}

//! A value that is made on first use, with no lock.
//!
//! A child of `fork` would wait for ever on a lock that another thread held at that moment.

use once_cell::race::OnceBox;

/// Threads that race each make a value, and all get the first one's. So making it must have no
/// effect that matters.
pub struct Once<T>(OnceBox<T>);

impl<T> Once<T> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make()))
    }

    #[inline(always)]
    pub fn get_or_try_init<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.0.get_or_try_init(|| make().map(Box::new))
    }
}

impl<T> Default for Once<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

//! Copy-on-write storage for the containers in a level.

use std::ops::Deref;

use triomphe::Arc;

/// A value that is plainly owned while it is being filled, and counted once frozen.
#[derive(Clone)]
pub struct Shared<T>(Repr<T>);

#[derive(Clone)]
enum Repr<T> {
    Own(T),
    Counted(Arc<T>),
}

impl<T: Clone + Default> Shared<T> {
    #[inline]
    pub fn make_mut(&mut self) -> &mut T {
        match &mut self.0 {
            Repr::Own(value) => value,
            Repr::Counted(value) => Arc::make_mut(value),
        }
    }

    /// Makes later clones cheap.
    pub(super) fn share(&mut self) {
        if let Repr::Own(value) = &mut self.0 {
            self.0 = Repr::Counted(Arc::new(std::mem::take(value)));
        }
    }
}

impl<T: Default> Default for Shared<T> {
    #[inline]
    fn default() -> Self {
        T::default().into()
    }
}

impl<T> From<T> for Shared<T> {
    #[inline]
    fn from(value: T) -> Self {
        Self(Repr::Own(value))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match &self.0 {
            Repr::Own(value) => value,
            Repr::Counted(value) => value,
        }
    }
}

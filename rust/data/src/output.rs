//! An array that several threads fill in place. It is not zeroed first, since one thread would have
//! to do that while the others wait.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;

pub(crate) struct Output<T> {
    values: Vec<T>,
    len: usize,
    /// How many slots the dropped windows of the last split have written.
    written: AtomicUsize,
}

/// One thread's part of an [`Output`], written from its start. All of it must be written.
pub(crate) struct Window<'a, T> {
    free: &'a mut [MaybeUninit<T>],
    len: usize,
    written: &'a AtomicUsize,
}

impl<T: Copy> Output<T> {
    pub fn new(len: usize) -> Result<Self> {
        let mut values = Vec::new();
        values.try_reserve_exact(len)?;
        Ok(Self { values, len, written: AtomicUsize::new(0) })
    }

    /// Consecutive windows, whose sizes must add up to the length.
    pub fn split(&mut self, sizes: impl Iterator<Item = usize>) -> Vec<Window<'_, T>> {
        *self.written.get_mut() = 0;
        let (mut rest, written) =
            (&mut self.values.spare_capacity_mut()[..self.len], &self.written);
        let window = |len| {
            let free = rest.split_off_mut(..len).expect("the sizes add up to the length");
            Window { free, len, written }
        };
        sizes.map(window).collect()
    }

    pub fn finish(mut self) -> Vec<T> {
        assert_eq!(*self.written.get_mut(), self.len, "the windows were filled");
        // SAFETY: windows are disjoint parts of the first `len` slots, and each counts only the
        // slots that it wrote. So the count shows that every slot is written.
        unsafe { self.values.set_len(self.len) };
        self.values
    }
}

impl<T: Copy> Window<'_, T> {
    /// Appends values, for as long as there is room.
    #[inline(always)]
    pub fn extend(&mut self, values: impl Iterator<Item = T>) {
        let free = std::mem::take(&mut self.free);
        let count = free.iter_mut().zip(values).map(|(slot, value)| _ = slot.write(value)).count();
        self.free = &mut free[count..];
    }

    /// Appends the values that `make` gives to its argument, for as long as there is room.
    #[inline(always)]
    pub fn append(&mut self, make: impl FnOnce(&mut Appender<T>)) {
        // A cursor on the stack stays in registers, where one behind `self` would not.
        let mut appender = Appender { slots: self.free, count: 0 };
        make(&mut appender);
        let count = appender.count;
        self.free = &mut std::mem::take(&mut self.free)[count..];
    }
}

pub(crate) struct Appender<'a, T> {
    slots: &'a mut [MaybeUninit<T>],
    count: usize,
}

impl<T: Copy> Appender<'_, T> {
    /// Appends the first `len` of `values`. Storing all of them spares a branch on `len`.
    #[inline(always)]
    pub fn push<const N: usize>(&mut self, values: [T; N], len: usize) {
        let free = &mut self.slots[self.count..];
        if let Some(slots) = free.first_chunk_mut() {
            *slots = values.map(MaybeUninit::new);
            self.count += len.min(N);
        } else {
            free.iter_mut().zip(values).for_each(|(slot, value)| _ = slot.write(value));
            self.count += len.min(free.len());
        }
    }
}

impl<T> Drop for Window<'_, T> {
    fn drop(&mut self) {
        self.written.fetch_add(self.len - self.free.len(), Ordering::Relaxed);
    }
}

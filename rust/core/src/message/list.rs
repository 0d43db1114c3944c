//! Repeated strings, bytes or messages.

use super::Value;
use super::rope::Rope;
use crate::wire::varint_len;

/// A plain `Vec` while it is being filled. Once frozen, an edit of one element copies none of the
/// others, and keeps the totals up to date without a look at them.
#[derive(Clone)]
pub struct List<'a>(Repr<'a>);

#[derive(Clone)]
enum Repr<'a> {
    Filling(Vec<Value<'a>>),
    Frozen(Rope<Value<'a>>, Totals),
}

/// What a level needs to know of a list to measure itself.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    /// The elements' own bytes.
    pub(super) bytes: usize,
    /// The bytes of their lengths. It saturates only far past the limit on a message's size.
    pub(super) prefixes: u32,
    /// At least the levels that any element adds.
    pub(super) depth: u32,
}

impl Totals {
    #[inline(always)]
    fn add(mut self, element: &Value) -> Self {
        let (size, depth) = element.extent();
        self.bytes += size;
        self.prefixes = self.prefixes.saturating_add(varint_len(size as u64) as u32);
        self.depth = self.depth.max(depth as u32);
        self
    }

    #[inline(always)]
    fn subtract(&mut self, element: &Value) {
        let (size, _) = element.extent();
        self.bytes -= size;
        self.prefixes -= varint_len(size as u64) as u32;
    }
}

impl<'a> List<'a> {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Repr::Filling(elements) => elements.len(),
            Repr::Frozen(rope, _) => rope.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, at: usize) -> Option<&Value<'a>> {
        match &self.0 {
            Repr::Filling(elements) => elements.get(at),
            Repr::Frozen(rope, _) => rope.stretch(at.min(rope.len())).first(),
        }
    }

    #[inline]
    pub fn iter(&self) -> ListIter<'_, 'a> {
        match &self.0 {
            Repr::Filling(elements) => ListIter::of(elements),
            Repr::Frozen(rope, _) => ListIter { stretch: [].iter(), rope: Some(rope), end: 0 },
        }
    }

    #[inline(always)]
    pub fn push(&mut self, element: Value<'a>) {
        match &mut self.0 {
            Repr::Filling(elements) => elements.push(element),
            Repr::Frozen(..) => self.insert(self.len(), element),
        }
    }

    /// [`Self::push`] that makes the element in its place.
    #[inline(always)]
    pub(super) fn push_with(&mut self, element: impl FnOnce() -> Value<'a>) {
        self.thaw().extend(std::iter::once_with(element));
    }

    /// `at` is at most the length.
    pub fn insert(&mut self, at: usize, element: Value<'a>) {
        let (rope, totals) = self.freeze();
        *totals = totals.add(&element);
        rope.insert(at, element);
    }

    /// Replaces an element that is there, or with `None` removes it.
    pub fn replace(&mut self, at: usize, element: Option<Value<'a>>) {
        let (rope, totals) = self.freeze();
        *totals = element.iter().fold(*totals, Totals::add);
        totals.subtract(&match element {
            Some(element) => std::mem::replace(rope.get_mut(at), element),
            None => rope.remove(at),
        });
    }

    /// The elements, for an edit of them all.
    #[inline(always)]
    pub fn thaw(&mut self) -> &mut Vec<Value<'a>> {
        match self.0 {
            Repr::Filling(ref mut elements) => elements,
            Repr::Frozen(..) => self.copy_out(),
        }
    }

    #[cold]
    fn copy_out(&mut self) -> &mut Vec<Value<'a>> {
        self.0 = Repr::Filling(self.iter().cloned().collect());
        self.thaw()
    }

    /// Lets a list that is being filled take `more` elements.
    pub(super) fn try_reserve(&mut self, more: usize) -> crate::Result<()> {
        let Repr::Filling(elements) = &mut self.0 else { return Ok(()) };
        Ok(elements.try_reserve(more)?)
    }

    #[inline]
    pub(super) fn totals(&self) -> Totals {
        match &self.0 {
            Repr::Filling(elements) => elements.iter().fold(Totals::default(), Totals::add),
            Repr::Frozen(_, totals) => *totals,
        }
    }

    #[inline]
    pub(super) fn freeze(&mut self) -> (&mut Rope<Value<'a>>, &mut Totals) {
        match self.0 {
            Repr::Frozen(ref mut rope, ref mut totals) => (rope, totals),
            Repr::Filling(_) => {
                let totals = self.totals();
                self.0 = Repr::Frozen(Rope::new(std::mem::take(self.thaw())), totals);
                self.freeze()
            }
        }
    }
}

impl<'a> From<Vec<Value<'a>>> for List<'a> {
    #[inline]
    fn from(elements: Vec<Value<'a>>) -> Self {
        Self(Repr::Filling(elements))
    }
}

pub struct ListIter<'l, 'a> {
    stretch: std::slice::Iter<'l, Value<'a>>,
    /// What holds the elements after the stretch, from `end` on.
    rope: Option<&'l Rope<Value<'a>>>,
    end: usize,
}

impl<'l, 'a> ListIter<'l, 'a> {
    #[inline]
    pub(super) fn of(elements: &'l [Value<'a>]) -> Self {
        Self { stretch: elements.iter(), rope: None, end: 0 }
    }
}

impl<'l, 'a> Iterator for ListIter<'l, 'a> {
    type Item = &'l Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.stretch.len() == 0 {
            self.stretch = self.rope?.stretch(self.end).iter();
            self.end += self.stretch.len();
        }
        self.stretch.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.stretch.len() + self.rope.map_or(0, |rope| rope.len() - self.end);
        (len, Some(len))
    }
}

impl ExactSizeIterator for ListIter<'_, '_> {}

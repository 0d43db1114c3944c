//! A persistent sequence: a clone is free, and an edit copies only the path to its element.
//!
//! It starts as one leaf over a whole `Vec`, and a long leaf is cut up only where an edit reaches
//! it. So freezing a list costs nothing, where the vectors of `imbl` and `rpds` would be built
//! element by element. The price is that a replaced element lives as long as its old neighbours do.

use triomphe::Arc;

/// The most children of a branch, and the most elements that an edit copies.
const WIDTH: usize = 8;

#[derive(Clone)]
pub(super) struct Rope<T> {
    len: usize,
    node: Node<T>,
}

#[derive(Clone)]
enum Node<T> {
    /// The elements from a start on.
    Leaf(Arc<Vec<T>>, u32),
    /// No child is empty.
    Branch(Arc<Vec<Rope<T>>>),
}

enum Contents<'r, T> {
    Elements(&'r mut Vec<T>),
    Children(&'r mut Vec<Rope<T>>),
}

impl<T: Clone> Rope<T> {
    pub(super) fn new(elements: Vec<T>) -> Self {
        Self { len: elements.len(), node: Node::Leaf(Arc::new(elements), 0) }
    }

    fn branch(children: Vec<Self>) -> Self {
        Self { len: children.iter().map(Self::len).sum(), node: Node::Branch(Arc::new(children)) }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The elements from `at` to the end of their leaf. There are none only at the rope's end.
    pub(super) fn stretch(&self, mut at: usize) -> &[T] {
        match &self.node {
            Node::Leaf(all, start) => &all[*start as usize..][at..self.len],
            Node::Branch(children) => children[choose(children, &mut at)].stretch(at),
        }
    }

    pub(super) fn get_mut(&mut self, mut at: usize) -> &mut T {
        match self.open() {
            Contents::Elements(elements) => &mut elements[at],
            Contents::Children(children) => {
                let child = choose(children, &mut at);
                children[child].get_mut(at)
            }
        }
    }

    pub(super) fn insert(&mut self, at: usize, element: T) {
        // Appends leave full nodes behind them, and other insertions half-full ones.
        let kept = if at == self.len { WIDTH } else { WIDTH / 2 };
        if let Some(overflow) = self.insert_or_split(at, element, kept) {
            *self = Self::branch(vec![self.clone(), overflow]);
        }
    }

    /// Gives what did not fit, which belongs just after this node.
    fn insert_or_split(&mut self, mut at: usize, element: T, kept: usize) -> Option<Self> {
        let overflow = match self.open() {
            Contents::Elements(elements) => {
                elements.insert(at, element);
                (elements.len() > WIDTH).then(|| Self::new(elements.split_off(kept)))
            }
            Contents::Children(children) => {
                let child = choose(children, &mut at);
                if let Some(overflow) = children[child].insert_or_split(at, element, kept) {
                    children.insert(child + 1, overflow);
                }
                (children.len() > WIDTH).then(|| Self::branch(children.split_off(kept)))
            }
        };
        self.len = self.len + 1 - overflow.as_ref().map_or(0, Self::len);
        overflow
    }

    /// Nodes are not joined again, so a rope stays as tall as it has ever been.
    pub(super) fn remove(&mut self, mut at: usize) -> T {
        let removed = match self.open() {
            Contents::Elements(elements) => elements.remove(at),
            Contents::Children(children) => {
                let child = choose(children, &mut at);
                let removed = children[child].remove(at);
                if children[child].len == 0 {
                    children.remove(child);
                }
                removed
            }
        };
        self.len -= 1;
        if self.len == 0 {
            *self = Self::new(Vec::new());
        }
        removed
    }

    /// What this node holds, as at most [`WIDTH`] items that nothing else shares.
    fn open(&mut self) -> Contents<'_, T> {
        let len = self.len;
        match &self.node {
            Node::Leaf(all, start) if len > WIDTH => {
                let step = len.div_ceil(WIDTH).max(WIDTH);
                let part = |at: usize| Self {
                    len: step.min(len - at),
                    node: Node::Leaf(all.clone(), start + at as u32),
                };
                *self = Self::branch((0..len).step_by(step).map(part).collect());
            }
            Node::Leaf(all, _) if !all.is_unique() || all.len() != len => {
                self.node = Node::Leaf(roomy_copy(self.stretch(0)), 0);
            }
            Node::Branch(children) if !children.is_unique() => {
                self.node = Node::Branch(roomy_copy(children));
            }
            _ => {}
        }
        match &mut self.node {
            Node::Leaf(elements, _) => Contents::Elements(Arc::make_mut(elements)),
            Node::Branch(children) => Contents::Children(Arc::make_mut(children)),
        }
    }
}

#[inline]
fn roomy_copy<T: Clone>(items: &[T]) -> Arc<Vec<T>> {
    let mut copy = Vec::with_capacity(items.len() + 1);
    copy.extend_from_slice(items);
    Arc::new(copy)
}

/// The child that holds `at`, or the last one for the end. It makes `at` count from that child.
#[inline]
fn choose<T>(children: &[Rope<T>], at: &mut usize) -> usize {
    let mut child = 0;
    while child + 1 < children.len() && *at >= children[child].len {
        *at -= children[child].len;
        child += 1;
    }
    child
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_vec(rope: &Rope<u32>) -> Vec<u32> {
        let mut all = Vec::new();
        while all.len() < rope.len() {
            all.extend(rope.stretch(all.len()));
        }
        all
    }

    fn height(rope: &Rope<u32>) -> usize {
        let Node::Branch(children) = &rope.node else { return 1 };
        1 + children.iter().map(height).max().unwrap()
    }

    #[test]
    fn edits_match_a_vec_and_leave_clones_alone() {
        let mut state = 1_u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        for _ in 0..200 {
            let mut model: Vec<_> = (0..below(600) as u32 >> below(8)).collect();
            let (mut rope, mut kept, removals) = (Rope::new(model.clone()), Vec::new(), below(8));
            for new in 1000..1300 {
                match (below(3 + removals), model.len()) {
                    (0, len) | (_, len @ 0) => (rope.insert(len, new), model.push(new)).0,
                    (choice, len) => match (choice, below(len)) {
                        (1, at) => (rope.insert(at, new), model.insert(at, new)).0,
                        (2, at) => (*rope.get_mut(at), model[at]) = (new, new),
                        (_, at) => assert_eq!(rope.remove(at), model.remove(at)),
                    },
                }
                if below(10) == 0 {
                    kept.push((rope.clone(), model.clone()));
                }
            }
            kept.push((rope, model));
            kept.iter().for_each(|(rope, model)| assert_eq!(&to_vec(rope), model));
        }
    }

    #[test]
    fn a_rope_stays_shallow_wherever_it_grows() {
        for place in [|_| 0, |len| len / 2, |len: usize| len.min(WIDTH), |len| len] {
            let mut rope = Rope::new(Vec::new());
            (0..20_000).for_each(|new| rope.insert(place(rope.len()), new));
            assert!(height(&rope) <= 8, "{}", height(&rope));
        }
    }
}

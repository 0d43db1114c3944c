//! Finds a feature's column by its name.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Names, numbered from zero as they are added.
#[derive(Default)]
pub(super) struct Names {
    names: Vec<Name>,
    table: HashTable<u32>,
    hasher: RandomState,
}

struct Name {
    ends: Ends,
    bytes: Box<[u8]>,
}

/// Two words that, with the length, tell apart any names of up to 16 bytes.
#[derive(Clone, Copy, PartialEq)]
struct Ends(u64, u64);

impl Ends {
    #[inline(always)]
    fn of(name: &[u8]) -> Self {
        if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
            return Self(u64::from_le_bytes(*head), u64::from_le_bytes(*tail));
        }
        if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
            return Self(u32::from_le_bytes(*head).into(), u32::from_le_bytes(*tail).into());
        }
        Self(name.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)), 0)
    }
}

impl Name {
    #[inline(always)]
    fn is(&self, name: &[u8], ends: Ends) -> bool {
        self.ends == ends
            && self.bytes.len() == name.len()
            && (name.len() <= 16 || *self.bytes == *name)
    }
}

/// What one thread has learnt of the order of the names. Most files keep one order throughout.
#[derive(Default)]
pub(super) struct Order {
    /// By one more than a name's number: the name that followed it last time.
    next: Vec<u32>,
    last: usize,
}

impl Order {
    #[inline]
    pub fn start_record(&mut self, names: &Names) {
        self.last = 0;
        if self.next.len() <= names.len() {
            self.next.resize(names.len() + 1, 0);
        }
    }
}

impl Names {
    #[inline]
    pub fn len(&self) -> usize {
        self.names.len()
    }

    #[inline(always)]
    pub fn find(&self, name: &[u8], order: &mut Order) -> Option<usize> {
        let ends = Ends::of(name);
        let mut unused = 0;
        let guess = order.next.get_mut(order.last).unwrap_or(&mut unused);
        if !self.names.get(*guess as usize).is_some_and(|known| known.is(name, ends)) {
            let is_it = |at: &u32| self.names[*at as usize].is(name, ends);
            *guess = *self.table.find(hash(&self.hasher, name, ends), is_it)?;
        }
        order.last = *guess as usize + 1;
        Some(*guess as usize)
    }

    /// Adds a name that is not there yet, and gives its number.
    pub fn add(&mut self, name: &[u8]) -> usize {
        let Self { names, table, hasher } = self;
        let number = names.len();
        names.push(Name { ends: Ends::of(name), bytes: name.into() });
        let rehash = |at: &u32| hash(hasher, &names[*at as usize].bytes, names[*at as usize].ends);
        table.insert_unique(rehash(&(number as u32)), number as u32, rehash);
        number
    }
}

#[inline(always)]
fn hash(hasher: &RandomState, name: &[u8], ends: Ends) -> u64 {
    if name.len() <= 16 { hasher.hash_one((ends.0, ends.1)) } else { hasher.hash_one(name) }
}

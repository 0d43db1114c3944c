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
    head: u128,
    bytes: Box<[u8]>,
}

/// A name to look up. Its length and first 16 bytes tell most names apart, with no loop.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    head: u128,
    pub bytes: &'a [u8],
}

const HEAD: usize = size_of::<u128>();

impl<'a> Key<'a> {
    #[inline(never)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let head =
            bytes.iter().take(HEAD).rev().fold(0, |head, byte| head << 8 | u128::from(*byte));
        Self { head, bytes }
    }

    /// The key for a part of `whole`, whose later bytes are loaded too and then masked off.
    #[inline(always)]
    pub fn within(whole: &[u8], bytes: &'a [u8]) -> Self {
        const MASKS: &[u8] = [[0xff; HEAD], [0; HEAD]].as_flattened();
        let start = bytes.as_ptr().addr() - whole.as_ptr().addr();
        let load = |bytes: &[u8]| bytes.first_chunk().copied().map(u128::from_le_bytes);
        match (whole.get(start..).and_then(load), load(&MASKS[HEAD - bytes.len().min(HEAD)..])) {
            (Some(head), Some(mask)) => Self { head: head & mask, bytes },
            _ => Self::new(bytes),
        }
    }

    #[inline(always)]
    fn hash(self, hasher: &RandomState) -> u64 {
        if self.bytes.len() <= HEAD {
            hasher.hash_one(self.head)
        } else {
            hasher.hash_one(self.bytes)
        }
    }
}

impl Name {
    #[inline(always)]
    fn is(&self, key: Key) -> bool {
        (self.head == key.head) & (self.bytes.len() == key.bytes.len())
            && (key.bytes.len() <= HEAD || *self.bytes == *key.bytes)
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
    pub fn find(&self, key: Key, order: &mut Order) -> Option<usize> {
        let mut unused = 0;
        let guess = order.next.get_mut(order.last).unwrap_or(&mut unused);
        if !self.names.get(*guess as usize).is_some_and(|known| known.is(key)) {
            let mut candidates = self.table.iter_hash(key.hash(&self.hasher));
            *guess = loop {
                let at = *candidates.next()?;
                if self.names[at as usize].is(key) {
                    break at;
                }
            };
        }
        order.last = *guess as usize + 1;
        Some(*guess as usize)
    }

    /// Adds a name that is not there yet, and gives its number.
    pub fn add(&mut self, key: Key) -> usize {
        let Self { names, table, hasher } = self;
        let number = names.len();
        names.push(Name { head: key.head, bytes: key.bytes.into() });
        let rehash = |at: &u32| {
            let Name { head, bytes } = &names[*at as usize];
            Key { head: *head, bytes }.hash(hasher)
        };
        table.insert_unique(key.hash(hasher), number as u32, rehash);
        number
    }
}

//! Map fields, in the order in which each key first came.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::Value;
use crate::Kind;

/// Up to this many entries, a search is quicker than a hash.
const UNINDEXED: usize = 8;

type Entry<'a> = (Value<'a>, Value<'a>);

#[derive(Clone, Default)]
pub struct Map<'a> {
    entries: Vec<Entry<'a>>,
    index: Option<Box<Index>>,
}

#[derive(Clone, Default)]
struct Index {
    positions: HashTable<u32>,
    hasher: RandomState,
}

/// A key is a number or bytes, and reads as zero or empty when taken for the other.
#[inline]
fn identity<'k>(key: &'k Value) -> (u64, &'k [u8]) {
    (key.number(), key.bytes())
}

impl<'a> Map<'a> {
    #[inline]
    pub fn entries(&self) -> &[Entry<'a>] {
        &self.entries
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value<'a>> {
        self.entries.iter_mut().map(|(_, value)| value)
    }

    /// The entries by ascending key: numbers by value, and strings bytewise.
    pub fn sorted(&self, key_kind: Kind) -> SmallVec<[&Entry<'a>; UNINDEXED]> {
        let sign = if key_kind.is_signed() { 1 << 63 } else { 0 };
        let order = |a: &Value, b: &Value| -> Ordering {
            (a.number() ^ sign, a.bytes()).cmp(&(b.number() ^ sign, b.bytes()))
        };
        let mut sorted: SmallVec<_> = self.entries.iter().collect();
        sorted.sort_unstable_by(|a: &&Entry, b| order(&a.0, &b.0));
        sorted
    }

    #[inline]
    pub fn get(&self, key: &Value) -> Option<&Value<'a>> {
        self.position(key).map(|at| &self.entries[at].1)
    }

    /// Sets the value of `key`, and says whether it had one.
    #[inline]
    pub fn insert(&mut self, key: Value<'a>, value: Value<'a>) -> bool {
        if let Some(at) = self.position(&key) {
            self.entries[at].1 = value;
            return true;
        }
        self.entries.push((key, value));
        if self.entries.len() > UNINDEXED {
            self.extend_index();
        }
        false
    }

    pub fn remove(&mut self, key: &Value) -> Option<Value<'a>> {
        let at = self.position(key)?;
        if let Some(index) = &mut self.index {
            index.positions.retain(|position| *position as usize != at);
            index.positions.iter_mut().for_each(|p| *p -= u32::from(*p as usize > at));
        }
        Some(self.entries.remove(at).1)
    }

    #[inline]
    fn position(&self, key: &Value) -> Option<usize> {
        let key = identity(key);
        let Some(index) = &self.index else {
            return self.entries.iter().position(|entry| identity(&entry.0) == key);
        };
        let is_key = |at: &u32| identity(&self.entries[*at as usize].0) == key;
        index.positions.find(index.hasher.hash_one(key), is_key).map(|at| *at as usize)
    }

    fn extend_index(&mut self) {
        let Index { positions, hasher } = &mut **self.index.get_or_insert_default();
        let hash = |at: &u32| hasher.hash_one(identity(&self.entries[*at as usize].0));
        for at in positions.len() as u32..self.entries.len() as u32 {
            positions.insert_unique(hash(&at), at, hash);
        }
    }
}

//! Map fields, in the order in which each key first came.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::Value;
use crate::{Error, Kind, Result};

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
    /// The places in the entries that were removed, and are not among the positions.
    gaps: Vec<u32>,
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
        let mut sorted: SmallVec<_> = self.entries.iter().collect();
        sorted.sort_unstable_by_key(|&(key, _): &&Entry| key.datum().rank(key_kind));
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
        if self.entries.len() > UNINDEXED || self.index.is_some() {
            self.extend_index();
        }
        false
    }

    /// Removes `key`, if it is there. It takes a pass over the map.
    pub fn remove(&mut self, key: &Value) {
        self.leave_gap(key);
        self.close_gaps();
    }

    /// [`Self::remove`] in amortised constant time. Until [`Self::close_gaps`], the map may be
    /// edited and asked whether it is empty, but its entries must not be read.
    pub(super) fn leave_gap(&mut self, key: &Value) {
        let Some(at) = self.position(key) else { return };
        let Some(index) = &mut self.index else { return drop(self.entries.remove(at)) };
        let hash = index.hasher.hash_one(key.datum());
        _ = index.positions.find_entry(hash, |other| *other as usize == at).map(|e| e.remove());
        self.entries[at] = (Value::Number(0), Value::Number(0));
        index.gaps.push(at as u32);
        if index.gaps.len() > index.positions.len() {
            self.close_gaps();
        }
    }

    pub(super) fn has_gaps(&self) -> bool {
        self.index.as_ref().is_some_and(|index| !index.gaps.is_empty())
    }

    pub(super) fn close_gaps(&mut self) {
        let Some(index) = self.index.as_mut().filter(|index| !index.gaps.is_empty()) else {
            return;
        };
        let mut gaps = std::mem::take(&mut index.gaps);
        gaps.sort_unstable();
        // Visiting the positions takes as long as the table is large, however few they are.
        if index.positions.len() < index.positions.capacity() / 8 {
            let hash = |at: &u32| index.hasher.hash_one(self.entries[*at as usize].0.datum());
            index.positions.shrink_to_fit(hash);
        }
        index
            .positions
            .iter_mut()
            .for_each(|at| *at -= gaps.partition_point(|gap| gap < at) as u32);
        let (mut gaps, mut at) = (gaps.into_iter().peekable(), 0..);
        self.entries.retain(|_| gaps.next_if_eq(&at.next().unwrap_or_default()).is_none());
    }

    pub(super) fn try_reserve(&mut self, more: usize) -> Result<()> {
        self.entries.try_reserve(more)?;
        let Some(Index { positions, hasher, .. }) = self.index.as_deref_mut() else {
            return Ok(());
        };
        let hash = |at: &u32| hasher.hash_one(self.entries[*at as usize].0.datum());
        positions.try_reserve(more, hash).or(Err(Error::OutOfMemory))
    }

    #[inline]
    fn position(&self, key: &Value) -> Option<usize> {
        let key = key.datum();
        let Some(index) = &self.index else {
            return self.entries.iter().position(|entry| entry.0.datum() == key);
        };
        let is_key = |at: &u32| self.entries[*at as usize].0.datum() == key;
        index.positions.find(index.hasher.hash_one(key), is_key).map(|at| *at as usize)
    }

    fn extend_index(&mut self) {
        let Index { positions, hasher, gaps } = &mut **self.index.get_or_insert_default();
        let hash = |at: &u32| hasher.hash_one(self.entries[*at as usize].0.datum());
        for at in (positions.len() + gaps.len()) as u32..self.entries.len() as u32 {
            positions.insert_unique(hash(&at), at, hash);
        }
    }
}

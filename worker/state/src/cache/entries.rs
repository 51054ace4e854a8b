//! A cache's entries, and the index that finds them.
//!
//! Invariant: the entries are numbered from 0 without a gap, and lie in chunks. So growing copies none of them, and
//! the memory of those that are removed is really freed.

use std::hash::{BuildHasher, Hasher};
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::Address;
use crate::table::{PREFIX, StoreKey};

const CHUNK: usize = 1024;

pub(super) struct Entry<V> {
    pub key: StoreKey,
    pub value: V,
    /// When the value was last changed, in a table that expires.
    pub written: i64,
    pub hash: u32,
    /// During a call, one more than the position in [`Loaded::values`](super::Loaded::values). Otherwise zero.
    pub loaded: u32,
    /// The store has some value for this key.
    pub stored: bool,
    /// Used since the clock hand last passed.
    pub recent: bool,
}

pub(super) struct Entries<V> {
    hasher: RandomState,
    /// Each entry's hash and number, so that neither a miss nor the table's growth has to visit an entry.
    index: HashTable<(u32, u32)>,
    chunks: Vec<Vec<Entry<V>>>,
    /// For each entry. Kept apart, so that a checkpoint visits only those that have changed.
    pub dirty: Vec<bool>,
}

/// The table takes bits from both ends of a hash.
#[inline]
pub(super) fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl<V> Entries<V> {
    pub fn new() -> Self {
        Self {
            hasher: RandomState::default(),
            index: HashTable::new(),
            chunks: Vec::new(),
            dirty: Vec::new(),
        }
    }

    pub fn len(&self) -> u32 {
        self.dirty.len() as u32
    }

    #[inline]
    pub fn hash(&self, address: Address) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(address.key);
        hasher.write(address.part);
        (hasher.finish() >> 32) as u32
    }

    #[inline]
    pub fn find(&self, hash: u32, address: Address) -> Option<u32> {
        let matches = |&(known, slot): &(u32, u32)| {
            known == hash
                && self[slot].key[PREFIX..]
                    .split_at_checked(address.key.len())
                    .is_some_and(|(key, part)| equal(key, address.key) && equal(part, address.part))
        };
        self.index.find(spread(hash), matches).map(|&(_, slot)| slot)
    }

    pub fn push(&mut self, entry: Entry<V>) -> u32 {
        let slot = self.len();
        self.index.insert_unique(spread(entry.hash), (entry.hash, slot), |&(hash, _)| spread(hash));
        if slot as usize == self.chunks.len() * CHUNK {
            self.chunks.push(Vec::with_capacity(if slot == 0 { 0 } else { CHUNK }));
        }
        self.chunks[slot as usize / CHUNK].push(entry);
        self.dirty.push(false);
        slot
    }

    /// Hands the entries at `slots` to `removed`. Others take their numbers.
    pub fn remove(&mut self, mut slots: Vec<u32>, mut removed: impl FnMut(Entry<V>)) {
        slots.sort_unstable();
        for slot in slots.into_iter().rev() {
            let last = self.len() - 1;
            let Some(mut entry) = self.chunks[last as usize / CHUNK].pop() else { break };
            self.dirty.swap_remove(slot as usize);
            let moved = (entry.hash, last);
            if slot != last {
                std::mem::swap(&mut entry, &mut self[slot]);
            }
            if let Ok(found) = self.index.find_entry(spread(entry.hash), |&(_, known)| known == slot) {
                found.remove();
            }
            if let Some(found) = self.index.find_mut(spread(moved.0), |&known| known == moved) {
                found.1 = slot;
            }
            removed(entry);
        }
        // What one batch adds and removes again is not worth freeing.
        let spare = self.dirty.len() + 4 * CHUNK;
        self.chunks.truncate(spare / CHUNK);
        if self.index.capacity() > 4 * spare {
            self.index.shrink_to(2 * spare, |&(hash, _)| spread(hash));
            self.dirty.shrink_to(2 * spare);
        }
    }
}

/// Most keys are short, and then two words compare faster than a call of `memcmp`.
#[inline]
fn equal(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        0 => true,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        _ => a == b,
    }
}

impl<V> Index<u32> for Entries<V> {
    type Output = Entry<V>;

    #[inline]
    fn index(&self, slot: u32) -> &Entry<V> {
        &self.chunks[slot as usize / CHUNK][slot as usize % CHUNK]
    }
}

impl<V> IndexMut<u32> for Entries<V> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut Entry<V> {
        &mut self.chunks[slot as usize / CHUNK][slot as usize % CHUNK]
    }
}

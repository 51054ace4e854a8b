//! Numbers distinct keys from 0 on, in the order in which they first come.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use weir_dataflow::key::Keys;

#[derive(Default)]
pub struct KeyIndex {
    keys: Keys,
    key_bytes: usize,
    slots: HashTable<Slot>,
    hasher: RandomState,
}

struct Slot {
    number: u32,
    /// So that growing reads no key.
    hash: u32,
}

impl KeyIndex {
    /// What a key takes beside its own bytes, just after the index has grown.
    pub const OVERHEAD: usize = 36;

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        self.key_bytes + self.len() * Self::OVERHEAD
    }

    pub fn key(&self, number: usize) -> &[u8] {
        self.keys.get(number)
    }

    /// The number of each key. One that is new gets the next.
    pub fn add(&mut self, keys: &Keys) -> Vec<u32> {
        let hashes = self.hashes(keys);
        let number = |(key, hash): (&[u8], u32)| {
            self.number(key, hash).unwrap_or_else(|| {
                let number = self.keys.len() as u32;
                self.slots.insert_unique(widen(hash), Slot { number, hash }, |slot| widen(slot.hash));
                self.keys.push(key);
                self.key_bytes += key.len();
                number
            })
        };
        keys.iter().zip(hashes).map(number).collect()
    }

    /// The number of each key that has one.
    pub fn find<'a>(&'a self, keys: &'a Keys) -> impl Iterator<Item = Option<u32>> {
        keys.iter().zip(self.hashes(keys)).map(|(key, hash)| self.number(key, hash))
    }

    /// All at once, since a short loop of lookups waits for several cache misses at a time.
    fn hashes(&self, keys: &Keys) -> Vec<u32> {
        keys.iter().map(|key| self.hasher.hash_one(key) as u32).collect()
    }

    #[inline]
    fn number(&self, key: &[u8], hash: u32) -> Option<u32> {
        let is_it = |slot: &Slot| slot.hash == hash && self.keys.get(slot.number as usize) == key;
        self.slots.find(widen(hash), is_it).map(|slot| slot.number)
    }
}

/// The table reads both the highest bits and the lowest.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

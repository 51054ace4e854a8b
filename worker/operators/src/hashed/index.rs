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
        let known = self.numbers(keys, &hashes);
        let number = |((key, hash), known): ((&[u8], u32), Option<u32>)| {
            known.or_else(|| self.number(key, hash)).unwrap_or_else(|| {
                let number = self.keys.len() as u32;
                self.slots.insert_unique(widen(hash), Slot { number, hash }, |slot| widen(slot.hash));
                self.keys.push(key);
                self.key_bytes += key.len();
                number
            })
        };
        keys.iter().zip(hashes).zip(known).map(number).collect()
    }

    /// The number of each key that has one.
    pub fn find(&self, keys: &Keys) -> Vec<Option<u32>> {
        self.numbers(keys, &self.hashes(keys))
    }

    /// A lookup reads a slot, then the key's place, and then its bytes. Each of those has a loop of its own, since a
    /// short loop waits for several cache misses at a time.
    fn numbers(&self, keys: &Keys, hashes: &[u32]) -> Vec<Option<u32>> {
        let guess =
            |&hash: &u32| self.slots.find(widen(hash), |slot| slot.hash == hash).map(|slot| slot.number);
        let mut numbers = Vec::from_iter(hashes.iter().map(guess));
        let guessed = Vec::from_iter(numbers.iter().flatten().map(|&number| self.key(number as usize)));
        let checked = numbers.iter_mut().zip(keys.iter().zip(hashes)).filter(|(number, _)| number.is_some());
        for ((number, (key, &hash)), guessed) in checked.zip(guessed) {
            if guessed != key {
                *number = self.number(key, hash);
            }
        }
        numbers
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_share_a_hash_are_told_apart() {
        // So many have about twenty pairs with equal hashes.
        let (count, mut keys, mut index) = (400_000_u32, Keys::default(), KeyIndex::default());
        (0..count).for_each(|number| keys.push(&u64::from(number).wrapping_mul(u64::MAX / 61).to_le_bytes()));
        assert!(index.add(&keys).into_iter().eq(0..count));
        assert!(index.find(&keys).into_iter().eq((0..count).map(Some)));
    }
}

//! What is known of the stored values that have no entry, so that a key that is new costs no read.
//!
//! Invariant: [`Absent::may_include`] is true for every hash that was added, and for all once anything was restored.

use super::entries::spread;

/// Below this, too many new keys pass for old ones to be worth the memory.
const LEAST_BITS_PER_KEY: usize = 3;

pub(super) enum Absent {
    /// Every stored value has an entry.
    Nothing,
    /// A Bloom filter of those that were evicted, with each key's bits in one word.
    Evicted {
        words: Vec<u64>,
        keys: usize,
    },
    Unknown,
}

impl Absent {
    #[inline]
    pub fn may_include(&self, hash: u32) -> bool {
        match self {
            Self::Nothing => false,
            Self::Evicted { words, .. } => {
                let (word, bits) = place(hash, words.len());
                words[word] & bits == bits
            }
            Self::Unknown => true,
        }
    }

    /// The first call makes a filter of so many `bytes`.
    pub fn add(&mut self, hash: u32, bytes: usize) {
        if matches!(self, Self::Nothing) {
            *self = Self::Evicted { words: vec![0; bytes / 8 + 1], keys: 0 };
        }
        if let Self::Evicted { words, keys } = self {
            let (word, bits) = place(hash, words.len());
            *keys += usize::from(words[word] & bits != bits);
            words[word] |= bits;
            if *keys * LEAST_BITS_PER_KEY > words.len() * 64 {
                *self = Self::Unknown;
            }
        }
    }

    pub fn bytes(&self) -> usize {
        if let Self::Evicted { words, .. } = self { words.len() * 8 } else { 0 }
    }
}

#[inline]
fn place(hash: u32, words: usize) -> (usize, u64) {
    let bits = [40, 46, 52, 58].into_iter().fold(0, |bits, shift| bits | 1 << (spread(hash) >> shift & 63));
    (((u64::from(hash) * words as u64) >> 32) as usize, bits)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_filter_knows_every_evicted_key_and_few_others_until_it_is_full() {
        let (mut random, mut absent) = (StdRng::seed_from_u64(1), Absent::Nothing);
        let evicted: Vec<u32> = (0..4000).map(|_| random.random()).collect();
        evicted.iter().for_each(|&hash| absent.add(hash, 8000));
        assert!(evicted.iter().all(|&hash| absent.may_include(hash)));
        assert!((0..10_000).filter(|_| absent.may_include(random.random())).count() < 200);
        (0..100_000).for_each(|_| absent.add(random.random(), 8000));
        assert_eq!((absent.bytes(), absent.may_include(7)), (0, true));
    }
}

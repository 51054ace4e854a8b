//! The memory that all the caches of a process share, so that one with much to hold can use what the others leave.
//!
//! Invariant: a cache that is within its share gets its way before one that has borrowed, and together they stay
//! within a sixteenth above the pool's size, unless that would leave one with less than an eighth of its share.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Clones share their memory. The default has none to lend, and leaves each cache its share.
#[derive(Clone, Debug, Default)]
pub struct CachePool {
    size: usize,
    used: Arc<AtomicUsize>,
}

impl CachePool {
    /// For caches whose shares add up to `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self { size: bytes - bytes / 16, used: Arc::default() }
    }

    pub fn lease(&self, share: usize) -> Lease {
        Lease { pool: self.clone(), share, held: 0 }
    }
}

/// One cache's part of the pool.
#[derive(Debug)]
pub struct Lease {
    pool: CachePool,
    share: usize,
    held: usize,
}

impl Lease {
    /// Notes that the cache holds so many `bytes`, and returns the most that it may hold now.
    pub fn hold(&mut self, bytes: usize) -> usize {
        let (CachePool { size, used }, before) = (&self.pool, std::mem::replace(&mut self.held, bytes));
        let of_others = used.fetch_add(bytes.wrapping_sub(before), Ordering::Relaxed) - before;
        if *size == 0 {
            return self.share;
        }
        let own = (size + size / 16).saturating_sub(of_others).clamp(self.share / 8, self.share);
        own.max(size.saturating_sub(of_others))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.hold(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_borrows_what_is_free_and_gives_it_back() {
        let pool = CachePool::new(1600);
        let (mut large, mut small) = (pool.lease(800), pool.lease(800));
        assert_eq!(large.hold(1500), 1500);
        assert_eq!(small.hold(90), 100);
        assert_eq!(large.hold(1500), 1410);
        large.hold(700);
        assert_eq!((small.hold(800), large.hold(700)), (800, 793));
        drop(small);
        assert_eq!(large.hold(700), 1500);
    }
}

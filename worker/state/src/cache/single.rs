//! A cache's values one at a time, for an operator that cannot tell in advance which it needs.
//!
//! Invariant: an entry that these calls leave empty stays only until the next [`Cache::trim`].

use weir_dataflow::Result;

use super::Cache;
use super::absent::Absent;
use crate::{Address, Value};

/// After so many calls the cache trims itself, so that one long row cannot outgrow the memory.
const CALLS_PER_TRIM: usize = 1 << 15;

impl<V: Value> Cache<V> {
    /// Reads those of `addresses` that are missing in one request, so that asking for them costs no read.
    pub fn prefetch<'a>(&mut self, addresses: impl Iterator<Item = Address<'a>>) -> Result<()> {
        if !matches!(self.absent, Absent::Nothing) {
            let slots = self.load(addresses)?.slots;
            slots.iter().for_each(|&slot| self.entries[slot].loaded = 0);
            self.touched.extend(slots);
        }
        Ok(())
    }

    pub fn get(&mut self, address: Address) -> Result<&V> {
        let slot = self.slot(address)?;
        Ok(&self.entries[slot].value)
    }

    pub fn change<T>(&mut self, address: Address, change: impl FnOnce(&mut V) -> T) -> Result<T> {
        let slot = self.slot(address)?;
        self.entries.dirty[slot as usize] = true;
        let entry = &mut self.entries[slot];
        entry.written = self.table.moment().now;
        self.bytes -= entry.value.heap_bytes();
        let result = change(&mut entry.value);
        self.bytes += entry.value.heap_bytes();
        Ok(result)
    }

    /// Makes the entries fit the memory again. Call it after each batch.
    pub fn trim(&mut self) -> Result<()> {
        self.forget_empty();
        self.evict()
    }

    /// Entries change their numbers when any is removed, so this comes before every other removal.
    pub(super) fn forget_empty(&mut self) {
        let mut gone = std::mem::take(&mut self.touched);
        gone.retain(|&slot| self.entries[slot].value.is_empty() && !self.entries[slot].stored);
        gone.sort_unstable();
        gone.dedup();
        self.remove(gone);
    }

    fn slot(&mut self, address: Address) -> Result<u32> {
        if self.touched.len() >= CALLS_PER_TRIM {
            self.trim()?;
        }
        let hash = self.entries.hash(address);
        let slot = match self.entries.find(hash, address) {
            Some(slot) => slot,
            None => {
                let slot = self.insert(hash, address);
                if self.absent.may_include(hash) {
                    self.fetch(&[slot])?;
                }
                slot
            }
        };
        if self.table.moment().has_expired(self.entries[slot].written) {
            self.expire(slot);
        }
        self.entries[slot].recent = true;
        self.touched.push(slot);
        Ok(slot)
    }
}

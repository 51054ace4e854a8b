//! A write-back cache of native values, found by their exact address.
//!
//! Invariant: an address's value is its entry's if it has one, and otherwise the store's. Between calls
//! the entries fit the table's memory; during a call they also hold every value that the call asked for.
//!
//! The store is written only on eviction and at a checkpoint, and only with what has changed, so a value
//! that comes and goes between two checkpoints never reaches it. It is read only for a key that may have been
//! restored or evicted.

mod absent;
mod entries;
mod single;

use std::mem;
use std::ops::ControlFlow;

use weir_dataflow::Result;

use self::absent::Absent;
use self::entries::{Entries, Entry};
use crate::expiry::VISITS_PER_CHECKPOINT;
use crate::{Address, StateTable, Value, table};

/// The most entries that are sorted and written at once, which bounds the memory that this takes.
const WRITTEN_AT_ONCE: usize = 1 << 18;

pub struct Cache<V> {
    table: StateTable,
    entries: Entries<V>,
    absent: Absent,
    /// Of the entries.
    bytes: usize,
    /// Where the next eviction starts to look.
    clock_hand: u32,
    /// The entries that were asked for one at a time since the last trim.
    touched: Vec<u32>,
}

/// The values that one call of [`Cache::update`] works on.
pub struct Loaded<'a, V> {
    /// One value for each distinct address, in order of first appearance.
    pub values: &'a mut [V],
    /// For each address, the position of its value in `values`.
    pub value_of: &'a [u32],
    /// For each value, the position of the first address that named it.
    pub first_address: &'a [u32],
    /// For each value, true at first. Clear it for a value left as it was, which is then neither written
    /// nor kept from expiring.
    pub changed: &'a mut [bool],
}

/// The distinct entries that a list of addresses names.
#[derive(Default)]
struct Lookup {
    slots: Vec<u32>,
    value_of: Vec<u32>,
    first_address: Vec<u32>,
}

impl<V: Value> Cache<V> {
    /// An entry, its place in an index that may be half empty, and the allocator's share.
    const ENTRY_BYTES: usize = size_of::<Entry<V>>() + 32;

    pub fn new(table: StateTable) -> Self {
        let absent = if table.store.is_pristine() { Absent::Nothing } else { Absent::Unknown };
        Self { table, entries: Entries::new(), absent, bytes: 0, clock_hand: 0, touched: Vec::new() }
    }

    /// False only if the value at `address` is empty. Reads nothing from the store.
    #[inline]
    pub fn may_hold(&self, address: Address) -> bool {
        let hash = self.entries.hash(address);
        self.absent.may_include(hash) || self.entries.find(hash, address).is_some()
    }

    /// Lends `work` the values at `addresses`, having read all that are missing in one request.
    pub fn update<'a, T>(
        &mut self,
        addresses: impl Iterator<Item = Address<'a>>,
        work: impl FnOnce(Loaded<V>) -> Result<T>,
    ) -> Result<T> {
        self.forget_empty();
        let Lookup { slots, value_of, first_address } = self.load(addresses)?;
        let (moment, mut values) = (self.table.moment(), Vec::with_capacity(slots.len()));
        for &slot in &slots {
            if moment.has_expired(self.entries[slot].written) {
                self.expire(slot);
            }
            let value = mem::take(&mut self.entries[slot].value);
            self.bytes -= value.heap_bytes();
            values.push(value);
        }
        let mut changed = vec![true; slots.len()];
        let result = work(Loaded {
            values: &mut values,
            value_of: &value_of,
            first_address: &first_address,
            changed: &mut changed,
        });
        let mut gone = Vec::new();
        for ((slot, value), changed) in slots.into_iter().zip(values).zip(changed) {
            self.entries.dirty[slot as usize] |= changed;
            let entry = &mut self.entries[slot];
            (entry.loaded, entry.recent) = (0, true);
            if changed {
                entry.written = moment.now;
            }
            if !value.is_empty() {
                self.bytes += value.heap_bytes();
                entry.value = value;
            } else if !entry.stored {
                gone.push(slot);
            }
        }
        self.remove(gone);
        self.evict()?;
        result
    }

    /// Writes every change to the store. Call it at a checkpoint.
    pub fn write_back(&mut self) -> Result<()> {
        self.forget_empty();
        let (moment, mut gone) = (self.table.moment(), Vec::new());
        for slot in 0..if self.table.expiry.is_some() { self.entries.len() } else { 0 } {
            if moment.has_expired(self.entries[slot].written) {
                self.expire(slot);
                gone.extend((!self.entries[slot].stored).then_some(slot));
            }
        }
        let dirty =
            Vec::from_iter((0..).zip(&self.entries.dirty).filter(|(_, dirty)| **dirty).map(|(slot, _)| slot));
        self.write(&dirty)?;
        gone.extend(dirty.into_iter().filter(|&slot| self.entries[slot].value.is_empty()));
        self.remove(gone);
        // With nothing absent, all that has expired has just been deleted.
        if !matches!(self.absent, Absent::Nothing) {
            self.table.sweep::<V>(VISITS_PER_CHECKPOINT)?;
        }
        // A cache that gets no rows gives back here what it has borrowed.
        self.evict()
    }

    /// Shows `visit` every value, after its key and part, in the order of the store. Only for values that do not expire.
    pub fn visit_all(&mut self, mut visit: impl FnMut(&[u8], V) -> Result<()>) -> Result<()> {
        self.write_back()?;
        self.table.scan_groups(|address, value| visit(address, value).map(ControlFlow::Continue))
    }

    fn expire(&mut self, slot: u32) {
        self.bytes -= mem::take(&mut self.entries[slot].value).heap_bytes();
        self.entries.dirty[slot as usize] = self.entries[slot].stored;
    }

    fn load<'a>(&mut self, addresses: impl Iterator<Item = Address<'a>>) -> Result<Lookup> {
        let mut lookup =
            Lookup { value_of: Vec::with_capacity(addresses.size_hint().0), ..Lookup::default() };
        let mut misses = Vec::new();
        for (position, address) in (0..).zip(addresses) {
            let hash = self.entries.hash(address);
            let slot = self.entries.find(hash, address).unwrap_or_else(|| {
                let slot = self.insert(hash, address);
                misses.extend(self.absent.may_include(hash).then_some(slot));
                slot
            });
            let entry = &mut self.entries[slot];
            if entry.loaded == 0 {
                lookup.slots.push(slot);
                lookup.first_address.push(position);
                entry.loaded = lookup.slots.len() as u32;
            }
            lookup.value_of.push(entry.loaded - 1);
        }
        self.fetch(&misses)?;
        Ok(lookup)
    }

    fn fetch(&mut self, misses: &[u32]) -> Result<()> {
        let keys: Vec<&[u8]> = misses.iter().map(|&slot| &self.entries[slot].key[..]).collect();
        for (position, (value, written)) in self.table.read::<V>(&keys)? {
            self.bytes += value.heap_bytes();
            let entry = &mut self.entries[misses[position]];
            (entry.value, entry.written, entry.stored) = (value, written, true);
        }
        Ok(())
    }

    fn insert(&mut self, hash: u32, address: Address) -> u32 {
        let (key, value) = (self.table.store_key(address), V::default());
        let entry = Entry { key, value, written: 0, hash, loaded: 0, stored: false, recent: false };
        self.bytes += Self::bytes_of(&entry);
        self.entries.push(entry)
    }

    fn remove(&mut self, slots: Vec<u32>) {
        if !slots.is_empty() {
            self.entries.remove(slots, |entry| self.bytes -= Self::bytes_of(&entry));
        }
    }

    /// Frees an eighth of the memory at once, so that writes are few and large.
    fn evict(&mut self) -> Result<()> {
        let allowed = self.table.memory.hold(self.bytes + self.absent.bytes());
        if self.bytes + self.absent.bytes() <= allowed || self.bytes == 0 {
            return Ok(());
        }
        // The filter was made when the cache could borrow much more.
        if self.absent.bytes() > (allowed / 2).max(size_of::<u64>()) {
            self.absent = Absent::Unknown;
        }
        let target = (allowed - allowed / 8).saturating_sub(self.absent.bytes());
        while self.bytes > target {
            let victims = self.choose_victims(self.bytes - target);
            self.write(&victims)?;
            for &slot in victims.iter().filter(|&&slot| self.entries[slot].stored) {
                self.absent.add(self.entries[slot].hash, allowed / 16);
            }
            self.remove(victims);
        }
        self.table.memory.hold(self.bytes + self.absent.bytes());
        self.table.sweep::<V>(0)
    }

    /// Moves the clock hand at most once around. An entry used since it last passed is spared.
    fn choose_victims(&mut self, mut bytes: usize) -> Vec<u32> {
        let mut victims = Vec::new();
        for _ in 0..self.entries.len() {
            self.clock_hand = (self.clock_hand + 1) % self.entries.len();
            let entry = &mut self.entries[self.clock_hand];
            if !mem::take(&mut entry.recent) {
                victims.push(self.clock_hand);
                bytes = bytes.saturating_sub(Self::bytes_of(entry));
                if bytes == 0 {
                    break;
                }
            }
        }
        victims
    }

    /// Writes those of `slots` that are dirty, in order of their keys.
    fn write(&mut self, slots: &[u32]) -> Result<()> {
        for slots in slots.chunks(WRITTEN_AT_ONCE) {
            let mut order = Vec::with_capacity(slots.len());
            for &slot in slots {
                if mem::take(&mut self.entries.dirty[slot as usize]) {
                    let (entry, mut start) = (&mut self.entries[slot], [0; 16]);
                    entry.stored = !entry.value.is_empty();
                    start.iter_mut().zip(&entry.key).for_each(|(to, from)| *to = *from);
                    order.push((u128::from_be_bytes(start), slot));
                }
            }
            // The start of a key mostly decides, and spares the sort a visit to its entry.
            order.sort_unstable_by(|a, b| {
                a.0.cmp(&b.0).then_with(|| self.entries[a.1].key.cmp(&self.entries[b.1].key))
            });
            let entries = order.iter().map(|&(_, slot)| &self.entries[slot]);
            self.table.write(entries.map(|entry| (&entry.key[..], &entry.value, entry.written)))?;
        }
        Ok(())
    }

    fn bytes_of(entry: &Entry<V>) -> usize {
        Self::ENTRY_BYTES + table::heap_bytes(&entry.key) + entry.value.heap_bytes()
    }
}

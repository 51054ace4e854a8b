//! A write-back cache whose values can also be read in order, a key at a time.
//!
//! Invariant: an address's value is its entry's if it has one, and otherwise the store's. A scan merges
//! the two and holds one stored value at a time, so a key may have more values than fit in memory.
//!
//! Finding a value costs more than in a [`Cache`](crate::Cache), and a full map is emptied all at once.

use std::collections::{BTreeMap, btree_map};
use std::mem;
use std::ops::{Bound, ControlFlow};

use weir_dataflow::Result;

use crate::expiry::{Moment, VISITS_PER_CHECKPOINT};
use crate::table::{self, PREFIX, StoreKey};
use crate::{Address, StateTable, Value};

pub struct SortedMap<V> {
    table: StateTable,
    entries: BTreeMap<StoreKey, Entry<V>>,
    bytes: usize,
    /// Every stored value has an entry, so the store need not be read.
    complete: bool,
}

#[derive(Default)]
struct Entry<V> {
    value: V,
    /// When the value was last changed, in a table that expires.
    written: i64,
    dirty: bool,
    /// The store has some value for this key.
    stored: bool,
}

impl<V: Value> Entry<V> {
    /// Empties the value if it has expired, and returns the memory that this frees.
    fn expire(&mut self, moment: Moment) -> usize {
        if !moment.has_expired(self.written) {
            return 0;
        }
        self.dirty = self.stored;
        mem::take(&mut self.value).heap_bytes()
    }
}

impl<V: Value> SortedMap<V> {
    pub fn new(table: StateTable) -> Self {
        Self { complete: table.store.is_pristine(), table, entries: BTreeMap::new(), bytes: 0 }
    }

    /// Calls `change` for each of `addresses` in turn, with its position and its value, having read all
    /// that are missing in one request.
    pub fn update<'a>(
        &mut self,
        addresses: impl Iterator<Item = Address<'a>>,
        mut change: impl FnMut(usize, &mut V),
    ) -> Result<()> {
        let keys: Vec<_> = addresses.map(|address| self.table.store_key(address)).collect();
        self.fetch(&keys)?;
        let moment = self.table.moment();
        for (position, key) in keys.into_iter().enumerate() {
            self.change_fetched(key, moment, |value| change(position, value));
        }
        self.fit()
    }

    pub fn change<T>(&mut self, address: Address, change: impl FnOnce(&mut V) -> T) -> Result<T> {
        let key = self.table.store_key(address);
        self.fetch(std::slice::from_ref(&key))?;
        let result = self.change_fetched(key, self.table.moment(), change);
        self.fit().map(|()| result)
    }

    fn change_fetched<T>(&mut self, key: StoreKey, moment: Moment, change: impl FnOnce(&mut V) -> T) -> T {
        let mut entry = match self.entries.entry(key) {
            btree_map::Entry::Vacant(vacant) => vacant.insert_entry(Entry::default()),
            btree_map::Entry::Occupied(entry) => {
                self.bytes -= bytes_of(entry.key(), &entry.get().value);
                entry
            }
        };
        let changed = entry.get_mut();
        changed.expire(moment);
        (changed.dirty, changed.written) = (true, moment.now);
        let result = change(&mut changed.value);
        if entry.get().stored || !entry.get().value.is_empty() {
            self.bytes += bytes_of(entry.key(), &entry.get().value);
        } else {
            entry.remove();
        }
        result
    }

    fn fit(&mut self) -> Result<()> {
        if self.bytes > self.table.memory.hold(self.bytes) { self.write_back() } else { Ok(()) }
    }

    /// Lends `read` the value at `address`, which is then at hand for the next call.
    pub fn get<T>(&mut self, address: Address, read: impl FnOnce(&V) -> T) -> Result<T> {
        let key = [self.table.store_key(address)];
        self.fetch(&key)?;
        let moment = self.table.moment();
        let result = match self.entries.get(&key[0]).filter(|entry| !moment.has_expired(entry.written)) {
            Some(entry) => read(&entry.value),
            None => read(&V::default()),
        };
        if self.complete { Ok(result) } else { self.fit().map(|()| result) }
    }

    /// Visits the parts and values of `from.key`, in order from `from.part` on, until `visit` breaks.
    /// Deleted values take time to pass, so start as late as is known to be right.
    pub fn scan(&self, from: Address, mut visit: impl FnMut(&[u8], &V) -> ControlFlow<()>) -> Result<()> {
        let start = self.table.store_key(from);
        let key_length = PREFIX + from.key.len();
        let end = table::end_of(&start[..key_length]);
        let moment = self.table.moment();
        let mut visit = |key: &[u8], value: &V, written| {
            let is_gone = value.is_empty() || moment.has_expired(written);
            if is_gone { ControlFlow::Continue(()) } else { visit(&key[key_length..], value) }
        };
        let range = (Bound::Included(&start[..]), Bound::Excluded(&end[..]));
        let mut cached = self.entries.range::<[u8], _>(range).peekable();
        let mut flow = ControlFlow::Continue(());
        if !self.complete {
            self.table.store.scan(&start, &end, &mut |stored_key, bytes| {
                while let Some((key, entry)) = cached.next_if(|(key, _)| &key[..] <= stored_key) {
                    flow = visit(key, &entry.value, entry.written);
                    if flow.is_break() || &key[..] == stored_key {
                        return Ok(flow);
                    }
                }
                let (value, written) = self.table.decode(bytes)?;
                flow = visit(stored_key, &value, written);
                Ok(flow)
            })?;
        }
        if flow.is_continue() {
            let _ = cached.try_for_each(|(key, entry)| visit(key, &entry.value, entry.written));
        }
        Ok(())
    }

    /// Writes every change to the store, and empties a map that is full. Call it at a checkpoint.
    pub fn write_back(&mut self) -> Result<()> {
        let is_full = self.bytes > self.table.memory.hold(self.bytes);
        if self.table.expiry.is_some() {
            let moment = self.table.moment();
            self.bytes -= self.entries.values_mut().map(|entry| entry.expire(moment)).sum::<usize>();
        }
        let dirty = self.entries.iter().filter(|(_, entry)| entry.dirty);
        self.table.write(dirty.map(|(key, entry)| (&key[..], &entry.value, entry.written)))?;
        self.entries.retain(|key, entry| {
            (entry.dirty, entry.stored) = (false, !entry.value.is_empty());
            if !entry.stored {
                self.bytes -= bytes_of(key, &entry.value);
            }
            entry.stored
        });
        // A complete map has just deleted all that has expired.
        if !self.complete {
            self.table.sweep::<V>(VISITS_PER_CHECKPOINT)?;
        }
        if is_full {
            self.entries.clear();
            (self.bytes, self.complete) = (0, false);
        }
        self.table.memory.hold(self.bytes);
        Ok(())
    }

    fn fetch(&mut self, keys: &[StoreKey]) -> Result<()> {
        if self.complete {
            return Ok(());
        }
        let missing = keys.iter().filter(|&key| !self.entries.contains_key(key));
        let mut missing: Vec<&[u8]> = missing.map(|key| &key[..]).collect();
        missing.sort_unstable();
        missing.dedup();
        for (position, (value, written)) in self.table.read::<V>(&missing)? {
            let key = StoreKey::from_slice(missing[position]);
            self.bytes += bytes_of(&key, &value);
            self.entries.insert(key, Entry { value, written, dirty: false, stored: true });
        }
        Ok(())
    }
}

fn bytes_of<V: Value>(key: &StoreKey, value: &V) -> usize {
    // The nodes of a B-tree may be only half full.
    2 * size_of::<(StoreKey, Entry<V>)>() + table::heap_bytes(key) + value.heap_bytes()
}

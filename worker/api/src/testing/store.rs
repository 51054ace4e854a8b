//! Keyed state in memory.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use weir_dataflow::{Found, KeyGroup, KeyGroupRange, KeyedStore, Result, Visit};

pub(super) type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

pub(super) struct MemoryStore {
    key_groups: KeyGroupRange,
    pub entries: Mutex<Entries>,
}

impl MemoryStore {
    /// Holds those of the `stored` entries that are in `key_groups`.
    pub fn new(key_groups: KeyGroupRange, stored: &Entries) -> Self {
        let is_own = |key: &[u8]| key_groups.contains(KeyGroup(u16::from_be_bytes([key[0], key[1]])));
        let own =
            stored.iter().filter(|(key, _)| is_own(key)).map(|(key, value)| (key.clone(), value.clone()));
        Self { key_groups, entries: Mutex::new(own.collect()) }
    }
}

impl KeyedStore for MemoryStore {
    fn key_groups(&self) -> KeyGroupRange {
        self.key_groups
    }

    fn is_pristine(&self) -> bool {
        self.entries.lock().is_empty()
    }

    fn multi_get(&self, keys: &[&[u8]], found: &mut Found<'_>) -> Result<()> {
        let entries = self.entries.lock();
        let mut values =
            keys.iter().enumerate().filter_map(|(position, key)| Some((position, entries.get(*key)?)));
        values.try_for_each(|(position, value)| found(position, value))
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Option<&[u8]>)>) -> Result<()> {
        let mut entries = self.entries.lock();
        for (key, value) in changes {
            match value {
                Some(value) => entries.insert(key.to_vec(), value.to_vec()),
                None => entries.remove(key),
            };
        }
        Ok(())
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        for (key, value) in
            self.entries.lock().range(from.to_vec()..).take_while(|(key, _)| key.as_slice() < to)
        {
            if visit(key, value)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

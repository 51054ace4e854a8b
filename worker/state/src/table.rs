//! The layout of an operator's store.
//!
//! Invariant: a stored key is `key group | table id | key | part`, the first two as two big-endian bytes
//! each. The group depends on the key alone, so all that belongs to a key moves with it in a rescale.

use std::ops::ControlFlow;
use std::sync::Arc;

use smallvec::SmallVec;
use weir_dataflow::{Clock, Error, KeyGroup, KeyedStore, Lease, MaxParallelism, OperatorContext, Result};

use crate::Value;
use crate::expiry::Expiry;

pub(crate) type StoreKey = SmallVec<[u8; 40]>;

/// The bytes of key group and table id.
pub(crate) const PREFIX: usize = 4;

/// Bounds the memory that one write takes.
const WRITE_BYTES: usize = 1 << 20;

/// Where a value lives in a table.
#[derive(Clone, Copy, Debug)]
pub struct Address<'a> {
    /// The [encoded](weir_dataflow::key) key by which the operator's input is partitioned.
    pub key: &'a [u8],
    /// Tells one key's values apart: a window, a row, a sort key. It may be empty.
    pub part: &'a [u8],
}

/// A share of an operator's store, to be handed to one [`Cache`](crate::Cache),
/// [`SortedMap`](crate::SortedMap) or [`Timers`](crate::Timers).
pub struct StateTable {
    pub(crate) store: Arc<dyn KeyedStore>,
    pub(crate) memory: Lease,
    pub(crate) max_parallelism: MaxParallelism,
    pub(crate) id: u16,
    pub(crate) clock: Clock,
    pub(crate) expiry: Option<Expiry>,
}

impl StateTable {
    /// `id` is unique within the operator, and part of its state's format. The `memory_bytes` of an
    /// operator's tables should add up to its `cache_bytes`. A table holds more while others hold less.
    pub fn new(context: &OperatorContext, id: u16, memory_bytes: usize) -> Result<Self> {
        let store = context.store.clone().ok_or_else(|| Error::invalid("a keyed operator has no store"))?;
        let (max_parallelism, clock) = (context.max_parallelism, context.clock.clone());
        Ok(Self { store, memory: context.pool.lease(memory_bytes), max_parallelism, id, clock, expiry: None })
    }

    /// Shows `check` the first stored value of each key group, after its key and part.
    pub fn sample<V: Value>(&self, mut check: impl FnMut(&[u8], V) -> Result<()>) -> Result<()> {
        self.scan_groups(|address, value| check(address, value).map(ControlFlow::Break))
    }

    /// Shows `visit` the stored values in order, each after its key and part. A break skips the rest of a key group.
    pub(crate) fn scan_groups<V: Value>(
        &self,
        mut visit: impl FnMut(&[u8], V) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut groups = self.store.key_groups().groups().filter(|_| !self.store.is_pristine());
        groups.try_for_each(|group| {
            let start = self.key_in(group, &[], &[]);
            self.store
                .scan(&start, &end_of(&start), &mut |key, bytes| visit(&key[PREFIX..], self.decode(bytes)?.0))
        })
    }

    pub(crate) fn group_of(&self, key: &[u8]) -> KeyGroup {
        self.max_parallelism.group_of(key)
    }

    pub(crate) fn store_key(&self, address: Address) -> StoreKey {
        self.key_in(self.group_of(address.key), address.key, address.part)
    }

    pub(crate) fn key_in(&self, group: KeyGroup, first: &[u8], second: &[u8]) -> StoreKey {
        let mut key = StoreKey::with_capacity(PREFIX + first.len() + second.len());
        key.extend_from_slice(&(u32::from(group.0) << 16 | u32::from(self.id)).to_be_bytes());
        key.extend_from_slice(first);
        key.extend_from_slice(second);
        key
    }

    /// The values of those `keys` that have one, each with its position in `keys` and the time of its write.
    pub(crate) fn read<V: Value>(&self, keys: &[&[u8]]) -> Result<Vec<(usize, (V, i64))>> {
        let mut values = Vec::new();
        if !keys.is_empty() {
            self.store.multi_get(keys, &mut |position, bytes| {
                values.push((position, self.decode(bytes)?));
                Ok(())
            })?;
        }
        Ok(values)
    }

    /// Writes the values, which come in key order with the times of their writes, and deletes those that are empty.
    pub(crate) fn write<'a, V: Value + 'a>(
        &mut self,
        changes: impl Iterator<Item = (&'a [u8], &'a V, i64)>,
    ) -> Result<()> {
        let mut changes = changes.peekable();
        let (mut bytes, mut chunk) = (Vec::new(), Vec::new());
        while changes.peek().is_some() {
            let mut key_bytes = 0;
            while let Some((key, value, written)) = changes.next_if(|_| key_bytes + bytes.len() < WRITE_BYTES)
            {
                let start = bytes.len();
                let range = (!value.is_empty()).then(|| {
                    value.encode(&mut bytes);
                    if let Some(expiry) = &mut self.expiry {
                        written.encode(&mut bytes);
                        expiry.note_write();
                    }
                    start..bytes.len()
                });
                key_bytes += key.len();
                chunk.push((key, range));
            }
            self.store
                .write(&mut chunk.drain(..).map(|(key, range)| (key, range.map(|range| &bytes[range]))))?;
            bytes.clear();
        }
        Ok(())
    }
}

/// The least key after all those that start with `prefix`.
pub(crate) fn end_of(prefix: &[u8]) -> StoreKey {
    // A key group is below 2^15, so some byte can be raised.
    let last = prefix.iter().rposition(|&byte| byte != u8::MAX).unwrap_or(0);
    let mut end = StoreKey::from_slice(&prefix[..=last]);
    end[last] += 1;
    end
}

pub(crate) fn heap_bytes(key: &StoreKey) -> usize {
    if key.spilled() { key.capacity() } else { 0 }
}

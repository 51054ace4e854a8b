//! One operator's state in one task: routes each key to the shard that holds its key group.
//!
//! Invariant: a write, a snapshot and a step of the merge exclude each other, and no step is long. Reads
//! go on during a snapshot. A store has no shard until its first write, so state that stays in the cache
//! costs no RocksDB.
//!
//! Shards are merged a portion after each checkpoint that the job goes on from. What is merged has to be
//! uploaded by the next checkpoint, and that may be the one that a rescale waits for.

use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};
use rocksdb::WriteBatch;
use weir_dataflow::{Barrier, Error, Found, KeyGroupRange, KeyedStore, Result, Visit};

use super::layout::{Layout, Part};
use super::shard::{Shard, group_of};
use super::snapshot::Linking;
use super::{Backend, Snapshot};

/// Bounds the copy that a large write makes.
const WRITE_BATCH_BYTES: usize = 1 << 20;
/// Bounds how long the merge keeps the task waiting.
const MERGE_STEP_BYTES: usize = 128 << 10;
/// For each shard beyond the first, so the merge gains speed if rescales come faster than it ends.
const MERGE_PORTION_BYTES: usize = 16 << 20;

pub struct Store {
    /// Declared before `backend`, which waits for its shards to close.
    inner: Arc<Inner>,
    backend: Backend,
    range: KeyGroupRange,
}

struct Inner {
    layout: Mutex<Layout>,
    /// The bytes that the merge may still copy before the next checkpoint, or why it failed.
    portion: Mutex<Result<usize>>,
    linking: Mutex<Option<Linking>>,
}

impl Inner {
    /// The layout, once the last snapshot has its links.
    fn layout_to_change(&self) -> Result<MutexGuard<'_, Layout>> {
        let layout = self.layout.lock();
        if let Some(linking) = self.linking.lock().take() {
            linking.join().map_err(|_| Error::invalid("a snapshot of the state panicked"))??;
        }
        Ok(layout)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        drop(self.inner.layout_to_change());
    }
}

impl Store {
    pub(super) fn new(backend: Backend, range: KeyGroupRange, layout: Layout) -> Self {
        let inner =
            Inner { layout: Mutex::new(layout), portion: Mutex::new(Ok(0)), linking: Mutex::default() };
        Self { inner: Arc::new(inner), backend, range }
    }

    /// Fixes what has been written so far. Call it on the thread that writes.
    pub fn snapshot(&self, barrier: &Barrier) -> Result<Snapshot> {
        std::mem::replace(&mut *self.inner.portion.lock(), Ok(0))?;
        let layout = self.inner.layout_to_change()?;
        let (snapshot, linking) = Snapshot::take(&self.backend, layout.parts(), barrier)?;
        *self.inner.linking.lock() = Some(linking);
        if layout.parts().len() > 1 && !barrier.pauses && !barrier.moving {
            *self.inner.portion.lock() = Ok(MERGE_PORTION_BYTES * (layout.parts().len() - 1));
            let inner = Arc::downgrade(&self.inner);
            self.backend.chores().add(move || merge_portion(&inner));
        }
        Ok(snapshot)
    }

    /// Drops the store and its `user` on another thread. Freeing a cache takes longer the more it holds, and
    /// the next attempt need not wait for that.
    pub fn discard(self: Arc<Self>, user: impl Send + 'static) {
        let closing = self.backend.0.closing.clone().try_read_owned();
        // If no thread can be had, they are dropped here.
        _ = std::thread::Builder::new().name("discard".into()).spawn(move || drop((user, self, closing)));
    }

    #[cfg(test)]
    pub(super) fn layout(&self) -> MutexGuard<'_, Layout> {
        self.inner.layout_to_change().unwrap()
    }

    /// A copy, so that a visitor may write while it is being scanned for. A group that changes hands
    /// meanwhile is still whole in the shard that it has left.
    fn parts(&self) -> Vec<Part> {
        self.inner.layout.lock().parts().to_vec()
    }

    fn part_to_write(&self, layout: &mut Layout, key: &[u8]) -> Result<Part> {
        if layout.parts().is_empty() {
            let shard = Arc::new(Shard::create(&self.backend)?);
            *layout = Layout::new(self.range, vec![Part { range: self.range, shard }])?;
        }
        let (group, KeyGroupRange { start, end }) = (group_of(key), self.range);
        layout.parts().iter().find(|part| part.range.contains(group)).cloned().ok_or_else(|| {
            Error::invalid(format!("key group {} is outside this task's {start}..{end}", group.0))
        })
    }
}

/// Ends early once the store is dropped.
fn merge_portion(inner: &Weak<Inner>) {
    while let Some(inner) = inner.upgrade()
        && matches!(*inner.portion.lock(), Ok(1..))
    {
        let mut layout = match inner.layout_to_change() {
            Ok(layout) => layout,
            Err(error) => {
                *inner.portion.lock() = Err(error);
                return;
            }
        };
        let step = layout.merge_step(MERGE_STEP_BYTES);
        let mut portion = inner.portion.lock();
        let left = *portion.as_ref().unwrap_or(&0);
        *portion = step.map(|copied| copied.map_or(0, |bytes| left.saturating_sub(bytes)));
        MutexGuard::unlock_fair(layout);
    }
}

impl KeyedStore for Store {
    fn key_groups(&self) -> KeyGroupRange {
        self.range
    }

    fn is_pristine(&self) -> bool {
        self.inner.layout.lock().parts().is_empty()
    }

    fn multi_get(&self, keys: &[&[u8]], found: &mut Found<'_>) -> Result<()> {
        for Part { range, shard } in self.parts() {
            let own = keys.iter().copied().enumerate().filter(|(_, key)| range.contains(group_of(key)));
            shard.multi_get(own.collect(), found)?;
        }
        Ok(())
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Option<&[u8]>)>) -> Result<()> {
        let mut changes = changes.peekable();
        let mut layout = self.inner.layout_to_change()?;
        while let Some((first, _)) = changes.peek() {
            let part = self.part_to_write(&mut layout, first)?;
            let copy = layout.copy_of(&part);
            let (mut batch, mut copied) = (WriteBatch::default(), WriteBatch::default());
            let mut bytes = 0;
            while bytes < WRITE_BATCH_BYTES
                && let Some((key, value)) = changes.next_if(|(key, _)| part.range.contains(group_of(key)))
            {
                bytes += key.len() + value.map_or(0, <[u8]>::len);
                add(&mut batch, key, value);
                if copy.is_some_and(|(group, _)| group == group_of(key)) {
                    add(&mut copied, key, value);
                }
            }
            part.shard.write(batch)?;
            if let Some((_, shard)) = copy.filter(|_| !copied.is_empty()) {
                shard.write(copied)?;
            }
        }
        Ok(())
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        for Part { range, shard } in self.parts() {
            let (start, end) = (range.start.to_be_bytes(), range.end.to_be_bytes());
            if shard.scan(from.max(&start), to.min(&end), visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn add(batch: &mut WriteBatch, key: &[u8], value: Option<&[u8]>) {
    match value {
        Some(value) => batch.put(key, value),
        None => batch.delete(key),
    }
}

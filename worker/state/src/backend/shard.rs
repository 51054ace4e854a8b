//! One RocksDB instance.
//!
//! Invariant: opening a shard reads none of its data, and dropping one waits for nothing. After a rescale
//! its files also hold keys of other tasks, which are stale; compaction drops them over time.
//!
//! There is no write-ahead log, since a crash goes back to a checkpoint anyway.

use std::collections::BTreeMap;
use std::fs;
use std::ops::{ControlFlow, Deref};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use rocksdb::checkpoint::Checkpoint;
use rocksdb::{
    ColumnFamily, CompactionDecision, DB, DEFAULT_COLUMN_FAMILY_NAME, ReadOptions, WriteBatch, WriteOptions,
};
use tempfile::TempDir;
use weir_dataflow::{CheckpointId, Error, Found, KeyGroup, KeyGroupRange, Result, Visit};
use weir_proto::manifest::{self, StateFile};

use super::chores::Chores;
use super::{Backend, disk_error};

/// Each value that a read finds pins its block until the read ends, however full the cache is.
const KEYS_PER_READ: usize = 128;

pub struct Shard {
    /// `None` only while the shard is being dropped.
    instance: Option<Instance>,
    chores: Chores,
    writes: AtomicU64,
    is_compaction_held: AtomicBool,
    pub history: History,
}

pub struct Instance {
    // Declared before `dir`, so that it closes before its folder goes.
    db: DB,
    dir: TempDir,
}

impl Deref for Shard {
    type Target = Instance;

    fn deref(&self) -> &Instance {
        self.instance.as_ref().expect("a shard is open until it is dropped")
    }
}

impl Drop for Shard {
    /// Closing waits for RocksDB's compactions and deletes every file.
    fn drop(&mut self) {
        let instance = self.instance.take();
        self.chores.add(move || drop(instance));
    }
}

/// What each checkpoint that may yet be a barrier's base holds of one shard.
pub type History = Arc<Mutex<BTreeMap<CheckpointId, Stored>>>;

#[derive(Clone)]
pub struct Stored {
    /// The shard's count of writes at the time.
    pub writes: u64,
    pub files: Vec<StateFile>,
}

impl Shard {
    pub fn create(backend: &Backend) -> Result<Self> {
        let dir = backend.scratch_dir()?;
        let mut options = backend.0.tuning.options().map_err(disk_error(dir.path()))?;
        options.create_if_missing(true);
        Self::open(backend, dir, &options)
    }

    /// Opens `files`, which the pool already holds, for the groups in `range`. A merge may add others of
    /// the task's, so compaction keeps all of `task_range`.
    pub fn restore(
        backend: Backend,
        range: KeyGroupRange,
        task_range: KeyGroupRange,
        checkpoint: Option<CheckpointId>,
        files: Vec<StateFile>,
    ) -> Result<Self> {
        let dir = backend.scratch_dir()?;
        for file in &files {
            if Path::new(&file.name).file_name() != Some(file.name.as_ref()) {
                return Err(Error::damaged(format!("the checkpoint names a state file {:?}", file.name)));
            }
            let (source, path) = (backend.0.pool.path(file), dir.path().join(&file.name));
            let placed = if is_table(&file.name) {
                fs::hard_link(source, &path)
            } else {
                fs::copy(source, &path).map(drop)
            };
            placed.map_err(disk_error(&path))?;
        }
        let mut options = backend.0.tuning.options().map_err(disk_error(dir.path()))?;
        options.set_compaction_filter(
            "key-groups",
            move |_level, key: &[u8], _value: &[u8]| match task_range.contains(group_of(key)) {
                true => CompactionDecision::Keep,
                false => CompactionDecision::Remove,
            },
        );
        let shard = Self::open(&backend, dir, &options)?;
        shard.drop_files_outside(range)?;
        shard.history.lock().extend(checkpoint.map(|checkpoint| (checkpoint, Stored { writes: 0, files })));
        Ok(shard)
    }

    fn open(backend: &Backend, dir: TempDir, options: &rocksdb::Options) -> Result<Self> {
        let family = [(DEFAULT_COLUMN_FAMILY_NAME, options.clone())];
        let db = DB::open_cf_with_opts(options, dir.path(), family).map_err(disk_error(dir.path()))?;
        let (instance, chores) = (Some(Instance { db, dir }), backend.chores().clone());
        Ok(Self {
            instance,
            chores,
            writes: AtomicU64::new(0),
            is_compaction_held: AtomicBool::new(false),
            history: History::default(),
        })
    }

    /// Forgets the files that lie wholly outside `range`, without reading them.
    fn drop_files_outside(&self, range: KeyGroupRange) -> Result<()> {
        let above = self.db.delete_file_in_range(range.end.to_be_bytes(), [u8::MAX; 2]);
        // Both bounds are inclusive, and a key may be a bare key group.
        let below = range.start.checked_sub(1).map_or(Ok(()), |last| {
            self.db.delete_file_in_range([].as_slice(), &[last.to_be_bytes(), [u8::MAX; 2]].concat())
        });
        above.and(below).map_err(self.failure())
    }

    /// While compaction is held, a checkpoint adds only what was written since the one before.
    pub fn hold_compaction(&self, hold: bool) -> Result<()> {
        if self.is_compaction_held.swap(hold, Ordering::Relaxed) == hold {
            return Ok(());
        }
        let option = ("disable_auto_compactions", if hold { "true" } else { "false" });
        self.db.set_options_cf(self.family(), &[option]).map_err(self.failure())
    }

    pub fn writes(&self) -> u64 {
        self.writes.load(Ordering::Relaxed)
    }

    /// `keys` holds each key with its position in the caller's request.
    pub fn multi_get(&self, mut keys: Vec<(usize, &[u8])>, found: &mut Found<'_>) -> Result<()> {
        keys.sort_unstable_by_key(|&(_, key)| key);
        for keys in keys.chunks(KEYS_PER_READ) {
            let values = self.db.batched_multi_get_cf(self.family(), keys.iter().map(|(_, key)| *key), true);
            for (&(position, _), value) in keys.iter().zip(values) {
                if let Some(value) = value.map_err(self.failure())? {
                    found(position, &value)?;
                }
            }
        }
        Ok(())
    }

    pub fn write(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        options.set_memtable_insert_hint_per_batch(true);
        self.writes.fetch_add(1, Ordering::Relaxed);
        self.db.write_opt(batch, &options).map_err(self.failure())
    }

    pub fn clear(&self, range: KeyGroupRange) -> Result<()> {
        if range.start >= range.end {
            return Ok(());
        }
        let mut batch = WriteBatch::default();
        batch.delete_range(range.start.to_be_bytes(), range.end.to_be_bytes());
        self.write(batch)
    }

    pub fn scan(&self, from: &[u8], to: &[u8], visit: &mut Visit<'_>) -> Result<ControlFlow<()>> {
        if from >= to {
            return Ok(ControlFlow::Continue(()));
        }
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(to);
        let mut cursor = self.db.raw_iterator_opt(options);
        cursor.seek(from);
        while let Some((key, value)) = cursor.item() {
            if visit(key, value)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            cursor.next();
        }
        cursor.status().map(ControlFlow::Continue).map_err(self.failure())
    }

    /// Flushes, and hard-links the live files into `destination`, which must not exist yet.
    pub fn link_into(&self, destination: &Path) -> Result<()> {
        Checkpoint::new(&self.db)
            .and_then(|checkpoint| checkpoint.create_checkpoint(destination))
            .map_err(self.failure())
    }

    fn family(&self) -> &ColumnFamily {
        self.db.cf_handle(DEFAULT_COLUMN_FAMILY_NAME).expect("every shard is opened with this family")
    }

    fn failure(&self) -> impl Fn(rocksdb::Error) -> Error {
        disk_error(self.dir.path())
    }
}

/// Table files never change, and within one shard their names are never reused.
pub fn is_table(name: &str) -> bool {
    name.ends_with(".sst")
}

/// A key too short to have a group gets one that no range holds.
pub fn group_of(key: &[u8]) -> KeyGroup {
    KeyGroup(key.first_chunk().map_or(u16::MAX, |prefix| u16::from_be_bytes(*prefix)))
}

pub fn range_of(shard: &manifest::Shard) -> KeyGroupRange {
    KeyGroupRange { start: shard.first_key_group as u16, end: shard.end_key_group as u16 }
}

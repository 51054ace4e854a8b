//! A store's part in a checkpoint: hard links to its files as of the barrier, and their upload. The task
//! waits for neither.
//!
//! Invariant: a snapshot shares stored files only with the barrier's base, which is complete. What an
//! aborted checkpoint uploaded may be cleaned up at any time, so it is uploaded again.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::thread::{self, JoinHandle};

use futures::future::try_join_all;
use tempfile::TempDir;
use tokio::sync::oneshot;
use weir_checkpoint::{Folder, Upload};
use weir_dataflow::{Barrier, CheckpointId, Error, KeyGroupRange, Result};
use weir_proto::manifest::{self, StateFile};

use super::layout::Part;
use super::shard::{History, Stored, is_table};
use super::{Backend, blocking, disk_error, folder_error};

/// Files below this size share objects. A packed object lives as long as any file in it, so packing
/// large ones would keep much that is dead.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// At a time, in the whole process.
const MOST_UPLOADS: u64 = 4;

pub(super) type Linking = JoinHandle<Result<()>>;

pub struct Snapshot {
    backend: Backend,
    checkpoint: CheckpointId,
    shards: oneshot::Receiver<Result<Vec<ShardSnapshot>>>,
}

struct ShardSnapshot {
    range: KeyGroupRange,
    history: History,
    /// Starts with the files that the base holds.
    stored: Stored,
    /// Each new file with its length.
    new: Vec<(Upload, u64)>,
    _links: Option<TempDir>,
}

#[derive(Clone, Debug, Default)]
pub struct Uploaded {
    pub shards: Vec<manifest::Shard>,
    /// What this snapshot added to the store.
    pub bytes: u64,
}

impl Snapshot {
    /// Nothing may be written to `parts` until the thread that flushes and links them has ended.
    pub(super) fn take(backend: &Backend, parts: &[Part], barrier: &Barrier) -> Result<(Self, Linking)> {
        parts.iter().try_for_each(|part| part.shard.hold_compaction(barrier.moving))?;
        let (linked, shards) = oneshot::channel();
        let snapshot = Self { backend: backend.clone(), checkpoint: barrier.checkpoint, shards };
        let (backend, parts, base) = (backend.clone(), parts.to_vec(), barrier.base);
        let link = move || {
            let shards: Result<Vec<_>> =
                parts.into_iter().map(|part| ShardSnapshot::take(&backend, &part, base)).collect();
            let outcome = shards.as_ref().map(drop).map_err(Error::clone);
            _ = linked.send(shards);
            outcome
        };
        let thread = thread::Builder::new().name("snapshot".into()).spawn(link);
        Ok((snapshot, thread.map_err(|cause| Error::transient(format!("cannot start a thread: {cause}")))?))
    }

    /// Dropping the future abandons the upload.
    pub async fn upload(mut self, folder: &Folder, epoch: u64) -> Result<Uploaded> {
        let shards = (&mut self.shards).await.map_err(Error::transient)??;
        let mut uploaded = Uploaded::default();
        for shard in &shards {
            let mut stored = shard.stored.clone();
            for file in &stored.files {
                self.backend.0.pool.claim(file, Some(self.checkpoint));
            }
            let objects = pack(&shard.new).into_iter().map(|files| self.upload_object(folder, epoch, files));
            for file in try_join_all(objects.collect::<Vec<_>>()).await?.into_iter().flatten() {
                uploaded.bytes += file.length;
                stored.files.push(file);
            }
            uploaded.shards.push(manifest::Shard {
                first_key_group: shard.range.start.into(),
                end_key_group: shard.range.end.into(),
                files: stored.files.clone(),
            });
            shard.history.lock().insert(self.checkpoint, stored);
        }
        // Removing the links may wait for the disk, and this thread also serves the network.
        blocking(move || {
            drop(shards);
            Ok(uploaded)
        })
        .await
    }

    async fn upload_object(
        &self,
        folder: &Folder,
        epoch: u64,
        files: Vec<(Upload, u64)>,
    ) -> Result<Vec<StateFile>> {
        let (files, lengths): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let room = self.backend.0.tuning.memtable_bytes as u64;
        let bytes = lengths.iter().sum::<u64>().clamp(room / MOST_UPLOADS, room);
        let _turn = self.backend.0.uploads.acquire_many(bytes as u32).await.map_err(Error::transient)?;
        let stored = folder.upload(epoch, self.checkpoint.0, &files).await.map_err(folder_error)?;
        for (local, file) in files.iter().zip(&stored) {
            self.backend.0.pool.keep(&local.path, file, self.checkpoint).await?;
        }
        Ok(stored)
    }
}

impl ShardSnapshot {
    fn take(backend: &Backend, part: &Part, base: Option<CheckpointId>) -> Result<Self> {
        let shard = &part.shard;
        let base = base.and_then(|base| {
            let mut history = shard.history.lock();
            history.retain(|checkpoint, _| *checkpoint == base);
            history.get(&base).cloned()
        });
        let (range, history, writes) = (part.range, shard.history.clone(), shard.writes());
        let base = match base {
            Some(stored) if stored.writes == writes => {
                return Ok(Self { range, history, stored, new: Vec::new(), _links: None });
            }
            base => base.map(|stored| stored.files).unwrap_or_default(),
        };

        let links = backend.scratch_dir()?;
        let dir = links.path().join("links");
        shard.link_into(&dir)?;
        let mut tables: HashMap<_, _> = base
            .into_iter()
            .filter(|file| is_table(&file.name))
            .map(|file| (file.name.clone(), file))
            .collect();
        let (mut files, mut new) = (Vec::new(), Vec::new());
        for (upload, length) in needed_files(&dir).map_err(disk_error(&dir))? {
            match tables.remove(&upload.name) {
                Some(shared) => files.push(shared),
                None => new.push((upload, length)),
            }
        }
        Ok(Self { range, history, stored: Stored { writes, files }, new, _links: Some(links) })
    }
}

/// Leaves out the empty write-ahead log, and the options, which a restore sets for itself.
fn needed_files(dir: &Path) -> std::io::Result<Vec<(Upload, u64)>> {
    let mut files = Vec::new();
    for item in fs::read_dir(dir)? {
        let item = item?;
        let (name, length) = (item.file_name().to_string_lossy().into_owned(), item.metadata()?.len());
        if length > 0 && !name.starts_with("OPTIONS") {
            files.push((Upload { name, path: item.path() }, length));
        }
    }
    Ok(files)
}

/// One object for each large file, and one for all the small ones.
fn pack(files: &[(Upload, u64)]) -> Vec<Vec<(Upload, u64)>> {
    let (small, large): (Vec<_>, Vec<_>) =
        files.iter().cloned().partition(|(_, length)| *length < SMALL_FILE_BYTES);
    let mut objects: Vec<_> = large.into_iter().map(|file| vec![file]).collect();
    if !small.is_empty() {
        objects.push(small);
    }
    objects
}

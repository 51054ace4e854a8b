//! Keyed state on a TaskManager's disk, and its way to and from a checkpoint.
//!
//! A shard is one RocksDB instance and a range of key groups, and a task's [`Store`] is one shard or a
//! few. A restore opens the checkpoint's files as they are, with the range narrowed to the task's, so
//! no rescale rewrites data while the job waits. Afterwards the shards are [merged](layout).
//!
//! The state folder holds `files/`, the [files of recent checkpoints](pool), and `work/`, the open
//! shards and the snapshots being uploaded. Only the first is of use after a crash.

mod chores;
mod layout;
mod pool;
mod shard;
mod snapshot;
mod store;
#[cfg(test)]
mod tests;
mod tuning;

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;
use weir_checkpoint::Folder;
use weir_dataflow::{CheckpointId, Error, KeyGroupRange, Result};
use weir_proto::manifest;
use weir_proto::worker::LocalFile;

use self::chores::{ChoreThread, Chores};
use self::layout::{Layout, Part};
use self::pool::{Origin, Pool};
use self::shard::Shard;
pub use self::snapshot::{Snapshot, Uploaded};
pub use self::store::Store;
use self::tuning::Tuning;

const DOWNLOADS_PER_STORE: usize = 4;

/// One for each TaskManager. Cloning shares it.
#[derive(Clone)]
pub struct Backend(Arc<Shared>);

struct Shared {
    chore_thread: ChoreThread,
    work: PathBuf,
    pool: Pool,
    tuning: Tuning,
    /// An upload holds its object in memory, so it takes a permit for each byte. There is a memtable's worth.
    uploads: Semaphore,
    /// Each store that is being discarded holds a read guard.
    closing: Arc<tokio::sync::RwLock<()>>,
}

/// Where a restore found its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Restored {
    pub local_bytes: u64,
    pub downloaded_bytes: u64,
}

impl Backend {
    /// Takes over `dir`, with the checkpoint files that an earlier process left there.
    /// `memory_bytes` covers the memtables and block cache of all shards.
    pub fn open(dir: impl AsRef<Path>, memory_bytes: u64) -> Result<Self> {
        let dir = dir.as_ref();
        let work = dir.join("work");
        if work.exists() {
            fs::remove_dir_all(&work).map_err(disk_error(&work))?;
        }
        fs::create_dir_all(&work).map_err(disk_error(&work))?;
        let pool = Pool::open(dir.join("files"))?;
        let tuning = Tuning::new(memory_bytes as usize);
        let chore_thread = ChoreThread::start().map_err(disk_error(dir))?;
        Ok(Self(Arc::new(Shared {
            chore_thread,
            work,
            pool,
            uploads: Semaphore::new(tuning.memtable_bytes),
            tuning,
            closing: Arc::default(),
        })))
    }

    /// The files that a restore here would not have to download.
    pub fn local_files(&self) -> Vec<LocalFile> {
        self.0.pool.list()
    }

    /// A store with nothing in it. It touches the disk only once it is written to.
    pub fn create(&self, range: KeyGroupRange) -> Arc<Store> {
        Arc::new(Store::new(self.clone(), range, Layout::default()))
    }

    /// The part of `shards` that lies in `range`. `restored` is the checkpoint of `folder` that holds
    /// them, and that later checkpoints may share files with.
    pub async fn restore(
        &self,
        folder: &Folder,
        range: KeyGroupRange,
        restored: Option<CheckpointId>,
        shards: &[manifest::Shard],
    ) -> Result<(Arc<Store>, Restored)> {
        let mut sizes = Restored::default();
        let mut opened = Vec::new();
        for stored in shards {
            let Some(own) = shard::range_of(stored).overlap(range) else { continue };
            self.fetch(folder, restored, stored, &mut sizes).await?;
            let (backend, files) = (self.clone(), stored.files.clone());
            opened.push(blocking(move || {
                let shard = Arc::new(Shard::restore(backend, own, range, restored, files)?);
                Ok(Part { range: own, shard })
            }));
        }
        let layout = Layout::new(range, try_join_all(opened).await?)?;
        Ok((Arc::new(Store::new(self.clone(), range, layout)), sizes))
    }

    async fn fetch(
        &self,
        folder: &Folder,
        checkpoint: Option<CheckpointId>,
        shard: &manifest::Shard,
        sizes: &mut Restored,
    ) -> Result<()> {
        let fetches: Vec<_> = (shard.files.iter())
            .map(|file| async move {
                self.0.pool.fetch(folder, file, checkpoint).await.map(|origin| (origin, file.length))
            })
            .collect();
        let mut fetches = stream::iter(fetches).buffer_unordered(DOWNLOADS_PER_STORE);
        while let Some((origin, length)) = fetches.try_next().await? {
            match origin {
                Origin::Local => sizes.local_bytes += length,
                Origin::Downloaded => sizes.downloaded_bytes += length,
            }
        }
        Ok(())
    }

    /// Keeps `files` until the next call, whatever checkpoints complete.
    pub fn pin(&self, files: &[manifest::StateFile]) {
        self.0.pool.pin(files);
    }

    /// Leaves the pinned files to the next checkpoint that completes.
    pub fn unpin(&self) {
        self.0.pool.unpin();
    }

    /// Downloads or checks the pinned `files`, so that a restore only has to link them. Returns the bytes
    /// downloaded. It goes on past a failure, as a later checkpoint will need most of the other files too.
    pub async fn prefetch(&self, folder: &Folder, files: &[manifest::StateFile]) -> Result<u64> {
        let fetch = async |file: &manifest::StateFile| {
            let origin = self.0.pool.prefetch(folder, file).await?;
            Ok(if origin == Origin::Downloaded { file.length } else { 0 })
        };
        let fetches: Vec<_> = files.iter().map(fetch).collect();
        let fetched: Vec<_> = stream::iter(fetches).buffer_unordered(DOWNLOADS_PER_STORE).collect().await;
        fetched.into_iter().sum()
    }

    /// Resolves once every [discarded](Store::discard) store has let go of the backend.
    pub async fn closed(&self) {
        drop(self.0.closing.write().await);
    }

    /// Frees the local files that only checkpoints before this one need.
    pub fn completed(&self, checkpoint: CheckpointId) {
        self.0.pool.release_before(checkpoint);
    }

    /// Has the next restore read every local file through, as one of them may be why a task failed.
    pub fn distrust_local_files(&self) {
        self.0.pool.distrust();
    }

    fn chores(&self) -> &Chores {
        &self.0.chore_thread.chores
    }

    fn scratch_dir(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.0.work).map_err(disk_error(&self.0.work))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
}

fn disk_error<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| {
        Error::transient(format!(
            "local state at {} failed: {cause}; check that the disk has room and is writable",
            path.display()
        ))
    }
}

fn folder_error(error: weir_checkpoint::Error) -> Error {
    match error {
        weir_checkpoint::Error::Damaged(_) => Error::damaged(error),
        _ => Error::transient(error),
    }
}

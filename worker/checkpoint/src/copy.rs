//! Copies a checkpoint's files from one folder to another.
//!
//! Invariant: a copy is named after its contents, and appears only once its checksum has matched. So a
//! copy that was interrupted, or that starts again from a newer checkpoint, skips whatever is there.

use std::collections::{BTreeMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use object_store::buffered::BufWriter;
use tokio::io::AsyncWriteExt;
use weir_proto::manifest::{Checkpoint, StateFile};

use crate::{Error, Folder, Result};

/// Where a job's sinks keep output until its commit.
pub(crate) const OUTPUT: &str = "output";
const CONCURRENT_FILES: usize = 4;
/// Of one request. The copier may be a JobManager, which has little memory.
const PIECE_BYTES: usize = 8 << 20;

impl Folder {
    /// Returns `checkpoint` as it reads in `to`, where each file is an object `<directory>/<prefix><hex>`.
    pub(crate) async fn copy_files(
        &self,
        mut checkpoint: Checkpoint,
        to: &Folder,
        directory: &str,
        prefix: &str,
    ) -> Result<Checkpoint> {
        let present: HashSet<String> = to.names(directory).await?.into_iter().collect();
        let mut missing = BTreeMap::new();
        let shards = checkpoint.operators.iter_mut().flat_map(|operator| &mut operator.shards);
        for file in shards.flat_map(|shard| &mut shard.files) {
            let name = format!("{prefix}{:016x}{:016x}", file.checksum, file.length);
            let copy = StateFile { object: format!("{directory}/{name}"), offset: 0, ..file.clone() };
            let original = std::mem::replace(file, copy);
            if !present.contains(&name) {
                missing.insert(file.object.clone(), original);
            }
        }
        let copy =
            |(object, file): (String, StateFile)| async move { self.copy_file(&file, to, &object).await };
        stream::iter(missing).map(Ok).try_for_each_concurrent(CONCURRENT_FILES, copy).await?;
        Ok(checkpoint)
    }

    async fn copy_file(&self, file: &StateFile, to: &Folder, object: &str) -> Result<()> {
        let unwritable = |cause| to.unwritable(object, &cause);
        let mut writer =
            BufWriter::with_capacity(to.store().clone(), object.into(), PIECE_BYTES).with_max_concurrency(1);
        if let Err(error) = self.read_into(file, &mut writer, unwritable).await {
            if let Err(cause) = writer.abort().await {
                tracing::debug!("cannot abort the upload of {object}: {cause}");
            }
            return Err(error);
        }
        writer.shutdown().await.map_err(unwritable)
    }

    /// Copies what sinks keep in `directory` until its commit. Nothing that `to` had before is replaced.
    ///
    /// A sink notes that it has sent an object before it deletes it. So the second round brings that note for
    /// whatever the first one missed.
    pub(crate) async fn copy_output(&self, directory: &str, to: &Folder, to_directory: &str) -> Result<()> {
        let kept: HashSet<String> = to.names(to_directory).await?.into_iter().collect();
        let mut copied = BTreeMap::new();
        for _ in 0..2 {
            let listing = self.store().list_with_delimiter(Some(&directory.into())).await;
            for object in listing.map_err(|cause| self.failure("list", directory, &cause))?.objects {
                let name = object.location.filename().unwrap_or_default();
                let is_draft = weir_hdfs::without_draft(name) != name;
                if is_draft || kept.contains(name) || copied.get(name) == Some(&object) {
                    continue;
                }
                if let Some(bytes) = self.read_object(&object.location).await? {
                    let path = format!("{to_directory}/{name}");
                    let stored = to.store().put(&path.as_str().into(), bytes.into()).await;
                    stored.map_err(|cause| to.failure("write", &path, &cause))?;
                }
                copied.insert(name.to_owned(), object);
            }
        }
        Ok(())
    }

    /// Whether `error`, from a copy of this folder's checkpoint `id`, means only that clean-up came first.
    pub(crate) async fn was_overtaken(&self, id: u64, error: &Error) -> Result<bool> {
        if !matches!(error, Error::Damaged(_)) {
            return Ok(false);
        }
        Ok(self.read_head().await?.is_some_and(|head| head.retained(id).is_none()))
    }
}

/// Whether `name` is one that a copy without a prefix gets.
pub(crate) fn is_copy(name: &str) -> bool {
    name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

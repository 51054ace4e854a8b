//! Savepoints: copies of one checkpoint, which need nothing of the job's folder.
//!
//! Invariant: a savepoint exists exactly while its manifest does. That is written last and create-only,
//! and deleted first, so a savepoint is whole or absent, and never changes. Its files are not under
//! `state/`, the only place from which clean-up deletes state.

use std::collections::HashSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::PutMode;
use weir_proto::manifest::Savepoint;

use crate::copy::is_copy;
use crate::format::{self, SAVEPOINT};
use crate::{Error, Folder, Result, state_files};

pub(crate) const MANIFEST: &str = "savepoint";
pub(crate) const FILES: &str = "files";
pub(crate) const SAVED_OUTPUT: &str = "files/output";
const SAVEPOINTS: &str = "savepoints";
const LONGEST_NAME: usize = 253;
const CONCURRENT_READS: usize = 8;
/// A copy without a manifest that has not grown for this long has no writer.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A savepoint within a job's folder.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: String,
    pub folder: Folder,
    /// `None` while it is being taken, or if that was interrupted.
    pub manifest: Result<Option<Savepoint>>,
}

impl Folder {
    /// The place of this job's savepoint `name`.
    pub fn savepoint_named(&self, name: &str) -> Result<Folder> {
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_plain || name.len() > LONGEST_NAME {
            return Err(Error::Invalid(format!(
                "{name:?} cannot name a savepoint; use up to {LONGEST_NAME} letters, digits, `-`, `_` and `.`, \
                 and start with a letter or a digit"
            )));
        }
        Ok(self.within(&format!("{SAVEPOINTS}/{name}")))
    }

    /// The savepoint that this folder is, if it is one.
    pub async fn read_savepoint(&self) -> Result<Option<Savepoint>> {
        self.read_manifest(MANIFEST).await
    }

    pub(crate) async fn read_manifest(&self, path: &str) -> Result<Option<Savepoint>> {
        let Some(bytes) = self.read_object(&path.into()).await? else { return Ok(None) };
        let place = format!("{}/{path}", self.url());
        let savepoint: Savepoint = format::decode(SAVEPOINT, &bytes, &place)?;
        match savepoint.checkpoint {
            Some(_) => Ok(Some(savepoint)),
            None => Err(Error::Damaged(format!("{place} names no checkpoint; use another savepoint"))),
        }
    }

    /// Returns the manifest that is stored, which is another if that came first.
    pub(crate) async fn write_manifest(&self, path: &str, savepoint: Savepoint) -> Result<Savepoint> {
        let bytes = format::encode(SAVEPOINT, &savepoint);
        match self.store().put_opts(&path.into(), bytes.into(), PutMode::Create.into()).await {
            Ok(_) => Ok(savepoint),
            Err(cause) => self.read_manifest(path).await?.ok_or_else(|| self.failure("write", path, &cause)),
        }
    }

    /// Deletes the copies that `savepoint`, which is stored here, does not name.
    pub(crate) async fn delete_spare_files(&self, savepoint: &Savepoint) -> Result<()> {
        let files = savepoint.checkpoint.iter().flat_map(state_files);
        let needed: HashSet<&str> = files.map(|file| file.object.as_str()).collect();
        self.delete_where(FILES, |name| is_copy(name) && !needed.contains(format!("{FILES}/{name}").as_str()))
            .await
    }

    /// This job's savepoints, by name.
    pub async fn savepoints(&self) -> Result<Vec<Listed>> {
        let listing = self.store().list_with_delimiter(Some(&SAVEPOINTS.into())).await;
        let folders = listing.map_err(|cause| self.failure("list", SAVEPOINTS, &cause))?.common_prefixes;
        let mut names: Vec<_> =
            folders.iter().filter_map(|path| path.filename()).map(str::to_owned).collect();
        names.sort();
        let places = names.into_iter().filter_map(|name| Some((self.savepoint_named(&name).ok()?, name)));
        let read = |(folder, name): (Folder, String)| async move {
            Listed { manifest: folder.read_savepoint().await, name, folder }
        };
        Ok(stream::iter(places.collect::<Vec<_>>()).map(read).buffered(CONCURRENT_READS).collect().await)
    }

    /// Deletes the savepoint that this folder is, or what is left of one. Returns whether there was any.
    pub async fn delete_savepoint(&self) -> Result<bool> {
        let had_manifest = self.names("").await?.iter().any(|name| name == MANIFEST);
        let had_files = self.names(FILES).await?.iter().any(|name| is_copy(name));
        self.delete_where("", |name| name == MANIFEST).await?;
        self.delete_where(SAVED_OUTPUT, |_| had_manifest || had_files).await?;
        self.delete_where(FILES, is_copy).await?;
        if had_manifest || had_files {
            for directory in [SAVED_OUTPUT, FILES, ""] {
                self.remove_directory(directory).await;
            }
        }
        Ok(had_manifest || had_files)
    }

    /// Of this job's savepoints whose names start with `prefix`, deletes all but the newest `keep`, and
    /// the abandoned copies. One that cannot be read stays, since its age is unknown.
    pub async fn prune_savepoints(&self, prefix: &str, keep: usize, now_unix_ms: i64) -> Result<()> {
        let mut complete = Vec::new();
        for Listed { name, folder, manifest } in self.savepoints().await? {
            match manifest {
                _ if !name.starts_with(prefix) => {}
                Ok(Some(savepoint)) => complete.push((savepoint.taken_unix_ms, folder)),
                Ok(None) if folder.is_abandoned(now_unix_ms).await? => _ = folder.delete_savepoint().await?,
                Ok(None) => {}
                Err(error @ Error::Unavailable(_)) => return Err(error),
                // The error names the folder, whose URL may hold the value of a job's variable.
                Err(_) => tracing::warn!("savepoint {name} is not pruned; `weir checkpoints` tells why"),
            }
        }
        complete.sort_by_key(|(taken, _)| *taken);
        for (_, folder) in &complete[..complete.len().saturating_sub(keep)] {
            folder.delete_savepoint().await?;
        }
        Ok(())
    }

    async fn is_abandoned(&self, now_unix_ms: i64) -> Result<bool> {
        let files: Result<Vec<_>, _> = self.store().list(Some(&FILES.into())).try_collect().await;
        let files = files.map_err(|cause| self.failure("list", FILES, &cause))?;
        let newest = files.iter().map(|file| file.last_modified.timestamp_millis()).max();
        Ok(newest.is_some_and(|newest| now_unix_ms - newest > ABANDONED_AFTER.as_millis() as i64))
    }
}

//! Deletes old log entries, and the state objects that no checkpoint needs.
//!
//! Invariant: whatever any later entry names survives a clean-up from an earlier one. A later entry names
//! only what the earlier one reaches, or what was uploaded for a later checkpoint or in a later epoch, and
//! clean-up spares both. It is therefore safe beside uploads in flight, and in the hands of an owner that
//! has been fenced and does not know it yet. It remembers nothing, so it may be killed at any point.

use std::collections::HashSet;

use futures::{StreamExt, stream};
use object_store::path::Path;

use crate::log::{LOG, entry_number};
use crate::{Folder, Head, Result, state_files};

pub(crate) const STATE: &str = "state";
/// Stands for the checkpoint in the names of what a restore copies in. Real ones count from 1.
pub(crate) const IMPORTED: u64 = 0;
/// A listing is no snapshot. If only the newest entry stayed, one could miss both it and its successor.
const RETAINED_ENTRIES: u64 = 3;

/// What a state object was uploaded for. A later upload compares greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    epoch: u64,
    checkpoint: u64,
}

impl Origin {
    /// `None` for a name that weir did not give.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let (epoch, rest) = name.split_once('-')?;
        let (checkpoint, random) = rest.split_once('-')?;
        uuid::Uuid::try_parse(random).ok()?;
        Some(Self { epoch: epoch.parse().ok()?, checkpoint: checkpoint.parse().ok()? })
    }

    /// Only a restore into an empty folder stores state before the first fence.
    pub(crate) fn proves_a_log(self) -> bool {
        self != Self { epoch: 1, checkpoint: IMPORTED }
    }
}

impl Folder {
    /// `head` must be an entry that the caller appended, and that was confirmed.
    pub async fn clean_up(&self, head: &Head) -> Result<()> {
        let files = head.entry.checkpoints.iter().flat_map(state_files);
        let reached: HashSet<&str> = files.map(|file| file.object.as_str()).collect();
        let settled = Origin { epoch: head.epoch(), checkpoint: head.latest().map_or(0, |latest| latest.id) };
        let is_unreachable = |name: &str| {
            Origin::of(name).is_some_and(|origin| origin <= settled)
                && !reached.contains(format!("{STATE}/{name}").as_str())
        };
        let is_old = |name: &str| {
            entry_number(name).is_some_and(|number| head.number.saturating_sub(number) >= RETAINED_ENTRIES)
        };
        let (objects, entries) =
            futures::join!(self.delete_where(STATE, is_unreachable), self.delete_where(LOG, is_old));
        objects.and(entries)
    }

    /// Goes on past an object that cannot be deleted, so that it does not shield the others.
    pub(crate) async fn delete_where(
        &self,
        directory: &str,
        is_garbage: impl Fn(&str) -> bool,
    ) -> Result<()> {
        self.delete_staged_where(directory, &is_garbage).await;
        let mut names = self.names(directory).await?;
        names.retain(|name| is_garbage(weir_hdfs::without_draft(name)));
        let paths: Vec<_> = names.iter().map(|name| Ok(Path::from(format!("{directory}/{name}")))).collect();
        let mut replies = self.store().delete_stream(stream::iter(paths).boxed());
        let mut outcome = Ok(());
        while let Some(reply) = replies.next().await {
            match reply {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(cause) => outcome = Err(self.failure("delete from", directory, &cause)),
            }
        }
        outcome
    }

    /// The local store writes to `<name>#<n>` first. A kill leaves that file, which it neither lists nor
    /// deletes. A disk that fails here also fails the listing that follows, which reports it.
    async fn delete_staged_where(&self, directory: &str, is_garbage: &impl Fn(&str) -> bool) {
        let Some(root) = self.local_path() else { return };
        let Ok(mut files) = tokio::fs::read_dir(root.join(directory)).await else { return };
        while let Ok(Some(file)) = files.next_entry().await {
            if file.file_name().to_string_lossy().split_once('#').is_some_and(|(name, _)| is_garbage(name))
                && let Err(cause) = tokio::fs::remove_file(file.path()).await
            {
                tracing::debug!("cannot delete {}: {cause}", file.path().display());
            }
        }
    }
}

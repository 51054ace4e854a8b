//! Puts a `_SUCCESS` file in each partition that is complete.
//!
//! Invariant: that file appears only after the files of a checkpoint at which every task's watermark had
//! passed the partition, so all of its on-time rows can be read by then.
//!
//! Tasks keep no state for this. Each adds a [`Report`] to its output at every barrier, and the one
//! committer keeps the partitions that still wait in a hidden file beside the output. The reports stay in
//! the manifest until that file is written, so neither a crash nor a rescale loses a partition.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use weir_dataflow::{Attempt, Committer, EventTime, OperatorId, Result};

use super::PartitionCommit;
use super::local::replace;
use crate::filesystem::Files;
use crate::filesystem::location::{Location, disk_error, on_disk, unless_missing};
use crate::stored;

/// Tells a report from a file among the prepared output.
const REPORT: &[u8] = b"report ";

/// Folders, with the [start](PartitionCommit::start) of their delay.
pub(super) type Partitions = BTreeMap<String, i64>;

/// One task at one barrier.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub epoch: u64,
    pub checkpoint: u64,
    pub watermark: i64,
    /// Those written since the barrier before.
    pub written: Partitions,
}

impl Report {
    pub fn encode(&self) -> Bytes {
        [REPORT, &stored::encode(self)].concat().into()
    }
}

/// Commits the files, and then the partitions. It takes reports also if an edit has removed the policy.
pub(super) struct PartitionCommitter {
    pub files: Arc<Files>,
    pub parts: Box<dyn Committer>,
    pub sink: OperatorId,
}

impl Committer for PartitionCommitter {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (reports, parts): (Vec<_>, Vec<_>) =
                prepared.iter().cloned().partition(|output| output.starts_with(REPORT));
            self.parts.commit(&parts).await?;
            let Some(policy) = &self.files.partition_commit else { return Ok(()) };
            let reports = reports.iter().map(|report| stored::decode(&report[REPORT.len()..]));
            let reports = reports.collect::<Result<_>>()?;
            self.commit_partitions(policy, reports).await
        })
    }

    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        self.parts.sweep(current, running)
    }
}

impl PartitionCommitter {
    async fn commit_partitions(&self, policy: &PartitionCommit, reports: Vec<Report>) -> Result<()> {
        // The newest checkpoint is complete, so every task has reported on it.
        let barrier = |report: &Report| (report.epoch, report.checkpoint);
        let newest = reports.iter().map(barrier).max();
        let watermarks = reports.iter().filter(|it| Some(barrier(it)) == newest).map(|it| it.watermark);
        let Some(watermark) = watermarks.min().map(EventTime) else { return Ok(()) };

        // Without the job's id, so that a job which starts from a savepoint takes the list over.
        let list = format!("_weir-{}.partitions", self.sink);
        let before: Partitions = match self.read(&list).await? {
            Some(bytes) => {
                stored::decode(&bytes).map_err(|error| error.at(self.files.location.describe(&list)))?
            }
            None => Partitions::new(),
        };
        let mut all = before.clone();
        for (folder, start) in reports.into_iter().flat_map(|report| report.written) {
            all.entry(folder).and_modify(|earliest| *earliest = start.min(*earliest)).or_insert(start);
        }
        let (due, waiting): (Partitions, Partitions) =
            all.into_iter().partition(|(_, start)| policy.is_due(*start, watermark));
        for folder in due.into_keys() {
            self.mark(folder, &policy.file_name).await?;
        }
        if waiting == before { Ok(()) } else { self.write(&list, stored::encode(&waiting)).await }
    }

    async fn mark(&self, folder: String, name: &str) -> Result<()> {
        let Location::Local(root) = &self.files.location else {
            return self.write(&(folder + name), Bytes::new()).await;
        };
        let (folder, name) = (root.join(folder), name.to_owned());
        on_disk(move || {
            let path = folder.join(name);
            let marked = File::create(&path).and_then(|_| File::open(&folder)?.sync_all());
            // A consumer may have taken the folder.
            unless_missing(marked).map(drop).map_err(disk_error("write", &path))
        })
        .await
    }

    async fn read(&self, name: &str) -> Result<Option<Bytes>> {
        match &self.files.location {
            Location::Local(root) => {
                let path = root.join(name);
                let read = move || unless_missing(fs::read(&path)).map_err(disk_error("read", &path));
                Ok(on_disk(read).await?.map(Bytes::from))
            }
            Location::Remote(root) => root.read(&root.key(name)?).await,
        }
    }

    async fn write(&self, name: &str, bytes: Bytes) -> Result<()> {
        match &self.files.location {
            Location::Local(root) => {
                let path = root.join(name);
                on_disk(move || replace(&path, &bytes)).await
            }
            Location::Remote(root) => root.write(&root.key(name)?, bytes).await,
        }
    }
}

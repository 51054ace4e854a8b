//! What a running piece of a job knows about where it runs.

use std::task::Waker;

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::{Dropped, Error, OperatorId, Result, Stash, Trouble};

/// Names one deployment of a region, which is a connected set of tasks. A later deployment always compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attempt {
    /// Rises when a JobManager takes the job over.
    pub epoch: u64,
    /// Rises with each deployment within the epoch.
    pub number: u64,
}

/// Given to one source, operator or sink in one task.
#[derive(Clone, Debug)]
pub struct TaskContext {
    /// Drawn when the job's checkpoint folder is first written, and kept for as long as that folder.
    /// It consists of lower-case hexadecimal digits.
    pub job_id: String,
    /// Drawn by each JobManager process, so it differs even between two copies of one folder. Within a run,
    /// output is committed in the order of its checkpoints.
    pub run_id: String,
    pub attempt: Attempt,
    pub operator: OperatorId,
    pub subtask: u32,
    pub parallelism: u32,
    /// The number of rows to aim for in a batch.
    pub batch_rows: usize,
    /// Runs network and object store calls.
    pub runtime: Handle,
    /// Wakes the task's thread, so that it asks its pending splits again.
    pub waker: Waker,
    pub cancel: CancellationToken,
    pub dropped: Dropped,
    pub trouble: Trouble,
    pub stash: Stash,
}

impl TaskContext {
    /// Waits for `work` on the task's thread, unless the task is cancelled first.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime
            .block_on(self.cancel.run_until_cancelled(work))
            .unwrap_or_else(|| Err(Error::cancelled()))
    }
}

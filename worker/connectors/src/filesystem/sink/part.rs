//! The name of an output file, and what a checkpoint holds of it.
//!
//! Invariant: no two files of any job, sink, attempt or task have the same name, and the names of one
//! sink sort in the order in which each key's changes were written.

use std::fmt::{self, Display};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use weir_dataflow::{Attempt, OperatorId, Result};

use crate::stored;

/// Names one sink of one job.
pub(super) fn owner(job_id: &str, sink: OperatorId) -> String {
    format!("{job_id}-{sink}")
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Part {
    pub owner: String,
    pub epoch: u64,
    pub attempt: u64,
    pub task: u32,
    pub counter: u64,
    /// The partition's folders, each followed by a slash.
    pub folder: String,
}

impl Part {
    pub fn sorted(prepared: &[Bytes]) -> Result<Vec<Self>> {
        let mut parts: Vec<Self> = prepared.iter().map(|part| stored::decode(part)).collect::<Result<_>>()?;
        parts.sort_unstable();
        Ok(parts)
    }

    /// Where the file appears, relative to the sink's path.
    pub fn committed_name(&self) -> String {
        format!("{}{self}", self.folder)
    }

    /// The name of what stands for the file until its commit.
    pub fn hidden_name(&self) -> String {
        format!(".{self}.inprogress")
    }
}

impl Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { owner, epoch, attempt, task, counter, .. } = self;
        write!(f, "part-{owner}-{epoch:06}-{attempt:06}-{task:04}-{counter:010}")
    }
}

/// Whether `name` is the hidden name of a file that `owner` began before `current`, in an attempt that is
/// no longer running.
pub(super) fn is_leftover(name: &str, owner: &str, current: Attempt, running: &[Attempt]) -> bool {
    let attempt = || {
        let numbers = name.strip_prefix(".part-")?.strip_prefix(owner)?.strip_prefix('-')?;
        let mut numbers = numbers.strip_suffix(".inprogress")?.split('-');
        Some(Attempt { epoch: numbers.next()?.parse().ok()?, number: numbers.next()?.parse().ok()? })
    };
    attempt().is_some_and(|attempt| attempt < current && !running.contains(&attempt))
}

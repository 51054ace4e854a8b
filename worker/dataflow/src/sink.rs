//! Where rows go, in two phases.
//!
//! Invariant: output becomes visible only after the checkpoint that covers it is stored. At a barrier
//! a writer makes its output durable but invisible, and describes it in opaque bytes. Those go into
//! the manifest, and the JobManager then hands them to the committer, again after a crash.

use std::fmt::Debug;

use bytes::Bytes;
use futures::future::BoxFuture;

use crate::{Attempt, Batch, CheckpointId, EventTime, OperatorId, Result, Stash, TaskContext};

/// Resolves, off the task's thread, once the output is durable. An error fails the task.
pub type Prepared = BoxFuture<'static, Result<Vec<Bytes>>>;

/// What the primary key of its table means to a sink that takes retractions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyUse {
    Ignored,
    /// The sink logs every change, and a reader of the log may keep only the last of each key.
    Logged,
    /// The sink holds one row for each key. Any retraction deletes that row, unless the key's next change replaces it.
    Upserted,
}

pub trait Sink: Debug + Send + Sync {
    /// What is written, under the rules of [`Source::identity`](crate::Source::identity).
    fn identity(&self) -> String;

    /// Whether the sink takes changes other than inserts.
    fn accepts_retractions(&self) -> bool;

    fn key_use(&self) -> KeyUse {
        KeyUse::Logged
    }

    /// Whether its writers act on watermarks. A job makes none unless something waits for them.
    fn waits_for_watermarks(&self) -> bool {
        false
    }

    fn writer(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>>;

    /// `None` for a sink whose writers never return anything to commit.
    fn committer(&self, _context: &CommitContext) -> Result<Option<Box<dyn Committer>>> {
        Ok(None)
    }
}

/// What a committer knows of its job. The fields are as in a [`TaskContext`].
#[derive(Clone, Debug)]
pub struct CommitContext {
    pub job_id: String,
    pub operator: OperatorId,
    pub stash: Stash,
}

pub trait SinkWriter: Send {
    fn write(&mut self, batch: &Batch) -> Result<()>;

    fn advance(&mut self, _watermark: EventTime) -> Result<()> {
        Ok(())
    }

    /// Called when [`Operator::flush`](crate::Operator::flush) is.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Closes the output written since the last call.
    fn prepare(&mut self, _checkpoint: CheckpointId) -> Result<Prepared> {
        Ok(Box::pin(std::future::ready(Ok(Vec::new()))))
    }
}

pub trait Committer: Send + Sync {
    /// Makes prepared output visible. Safe to repeat, in whole or in part.
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>>;

    /// Discards the uncommitted output of this job's attempts before `current`, but for those that are
    /// still `running`. Called only once the restored checkpoint's output is committed.
    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>>;
}

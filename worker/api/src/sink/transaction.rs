//! The names of transactions.
//!
//! Invariant: a name tells the job, the sink and the attempt that began the transaction, so a sweep takes
//! nothing that another job, another sink or a running task may still commit.

use weir_dataflow::{Attempt, OperatorId, TaskContext};

fn prefix(job_id: &str, sink: OperatorId) -> String {
    format!("weir-{job_id}-{sink}-")
}

/// The name of a task's transaction with this number.
pub(super) fn name(task: &TaskContext, number: u64) -> String {
    let TaskContext { job_id, operator, attempt, subtask, run_id, .. } = task;
    let run = run_id.get(..8).unwrap_or(run_id);
    format!("{}{}-{}-{subtask}-{number}-{run}", prefix(job_id, *operator), attempt.epoch, attempt.number)
}

/// The transactions of one sink that will never be committed, unless they are already.
#[derive(Clone, Debug)]
pub struct Abandoned {
    prefix: String,
    current: Attempt,
    running: Vec<Attempt>,
}

impl Abandoned {
    pub(super) fn new(job_id: &str, sink: OperatorId, current: Attempt, running: Vec<Attempt>) -> Self {
        Self { prefix: prefix(job_id, sink), current, running }
    }

    /// Whether the transaction that was [begun](super::Sink::begin) with `name` is among them.
    pub fn includes(&self, name: &str) -> bool {
        let mut numbers = name.strip_prefix(&self.prefix).unwrap_or_default().split('-').map(str::parse);
        let (Some(Ok(epoch)), Some(Ok(number))) = (numbers.next(), numbers.next()) else { return false };
        let attempt = Attempt { epoch, number };
        attempt < self.current && !self.running.contains(&attempt)
    }
}

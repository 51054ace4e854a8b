//! The job's tasks at one parallelism. Each deployment has its own.
//!
//! Invariant: in a streaming job, slot `i` runs subtask `i` of every chain that has one.

use weir_proto::worker::TaskId;

use super::Job;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub parallelism: u32,
    /// The number of subtasks of each chain.
    widths: Vec<u32>,
}

impl Layout {
    pub fn new(job: &Job, parallelism: u32) -> Self {
        let widths = job.chains.iter().map(|chain| job.graph.nodes[chain.head()].parallelism(parallelism));
        Self { parallelism, widths: widths.collect() }
    }

    /// How many subtasks the chain has; none if there is no such chain.
    pub fn width(&self, chain: u32) -> u32 {
        self.widths.get(chain as usize).copied().unwrap_or(0)
    }

    /// One, whatever the parallelism, if every chain is a singleton.
    pub fn slots(&self) -> u32 {
        self.widths.iter().copied().max().unwrap_or(0)
    }

    pub fn task_count(&self) -> usize {
        self.widths.iter().map(|&width| width as usize).sum()
    }

    pub fn tasks(&self) -> impl Iterator<Item = TaskId> {
        (0..self.widths.len() as u32).flat_map(|chain| self.tasks_of(chain))
    }

    pub fn tasks_of(&self, chain: u32) -> impl Iterator<Item = TaskId> + use<> {
        (0..self.width(chain)).map(move |subtask| TaskId { chain, subtask })
    }
}

//! Finds one source's splits, and shares them among its tasks.
//!
//! Invariant: the enumerator's snapshot is replaced in the same step that sends its splits. Commands are
//! ordered, so whenever a Trigger is sent, the snapshot covers exactly the splits that the tasks will have
//! taken before their barriers. Restored splits go out with the first discovery, because a task may send
//! watermarks once it has any assignment, and a split that comes after those could be late.
//!
//! When a region restarts, the enumerator runs on. So each task's splits as of the latest checkpoint, and all
//! that it was given since, are kept to be given to it again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Instant;

use bytes::Bytes;
use weir_dataflow::{Attempt, EventTime, NodeIndex, NodeKind, Result};
use weir_proto::control::Problem;
use weir_proto::manifest::{Checkpoint, Split};
use weir_proto::worker::{Assign, Follow, SourceProgress, TaskId, command};

use super::retry::{GiveUp, Impact, Retry};
use super::step::{Found, on_wire};
use super::watermarks::Following;
use super::{Action, Connection, Job, Layout, Step, restore};

#[derive(Clone, Default)]
struct Reader {
    /// `None` while the task is down.
    address: Option<(Connection, Attempt)>,
    /// Its splits in the latest checkpoint that it took part in.
    stored: Vec<Split>,
    /// Those that it was given since, each with the first checkpoint that can cover it.
    given: Vec<(u64, Split)>,
}

pub struct Assigner {
    pub node: NodeIndex,
    pub chain: u32,
    attempt: Attempt,
    snapshot: Option<Bytes>,
    /// The restored splits, until the first assignment.
    held: Option<Vec<Split>>,
    /// `None` once there will never be another split.
    next_discovery: Option<Instant>,
    discovery: Retry,
    /// The weight that each task was given in this execution.
    loads: Vec<u64>,
    readers: Vec<Reader>,
    following: Following,
}

impl Assigner {
    pub fn of_each_source(
        job: &Job,
        layout: &Layout,
        step: &Step,
        attempt: Attempt,
        restored: Option<&Checkpoint>,
    ) -> Vec<Self> {
        let mut assigners = Vec::new();
        for (index, chain) in (0..).zip(&job.chains) {
            let node = &job.graph.nodes[chain.head()];
            if !matches!(node.kind, NodeKind::Source(_)) {
                continue;
            }
            let state = restored.and_then(|checkpoint| restore::state_of(checkpoint, node)?.source.as_ref());
            let highest = state.map_or(EventTime::START.0, |state| state.highest_watermark);
            let parallelism = layout.width(index);
            assigners.push(Self {
                node: chain.head(),
                chain: index,
                attempt,
                snapshot: state.and_then(|state| state.enumerator.clone()),
                held: Some(state.map(|state| state.splits.clone()).unwrap_or_default()),
                next_discovery: Some(step.now),
                discovery: Retry::default(),
                loads: vec![0; parallelism as usize],
                readers: vec![Reader::default(); parallelism as usize],
                following: Following::new(parallelism, highest),
            });
        }
        assigners
    }

    /// Until then, a checkpoint would lack the restored splits.
    pub fn has_assigned(&self) -> bool {
        self.held.is_none()
    }

    pub fn snapshot(&self) -> Option<Bytes> {
        self.snapshot.clone()
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.discovery.problem()
    }

    pub fn advance(&mut self, step: &mut Step) {
        if self.next_discovery.is_some_and(|time| step.is_due(time)) && self.discovery.start(step) {
            step.act(Action::Discover {
                attempt: self.attempt,
                source: self.node,
                parallelism: self.loads.len() as u32,
                snapshot: self.snapshot(),
            });
        }
    }

    pub fn discovered(
        &mut self,
        job: &Job,
        step: &mut Step,
        next_checkpoint: u64,
        found: Result<Found>,
    ) -> Result<(), GiveUp> {
        let Found { discovery, snapshot } = match found {
            Ok(found) => found,
            Err(error) => {
                let problem = job.problem("DiscoveryFailing", &error.at(&job.graph.nodes[self.node].name));
                let impact = if self.has_assigned() { Impact::Background } else { Impact::Blocking };
                return self.discovery.failed(job, step, problem, impact);
            }
        };
        self.discovery.succeeded();
        self.snapshot = Some(snapshot);
        let last = discovery.again.is_none();
        self.next_discovery = discovery.again.and_then(|pause| step.now.checked_add(pause));
        let first = !self.has_assigned();
        let mut splits = self.held.take().unwrap_or_default();
        splits.extend(discovery.splits.into_iter().map(|split| Split {
            id: split.id,
            position: split.position,
            weight: split.weight,
            watermark: None,
        }));
        for (subtask, splits) in (0..).zip(share(splits, &mut self.loads)) {
            let given = splits.iter().map(|split| (next_checkpoint, split.clone()));
            self.readers[subtask as usize].given.extend(given);
            if first || last || !splits.is_empty() {
                self.assign(step, subtask, splits);
            }
        }
        Ok(())
    }

    fn assign(&mut self, step: &mut Step, subtask: u32, splits: Vec<Split>) {
        let Some((host, attempt)) = self.readers[subtask as usize].address else { return };
        self.following.assigned(subtask);
        let (task, last) = (self.task(subtask), self.next_discovery.is_none());
        step.send(host, command::Kind::Assign(Assign { attempt: on_wire(attempt), task, splits, last }));
    }

    /// The task has been deployed from the latest checkpoint.
    pub fn deployed(&mut self, step: &mut Step, subtask: u32, host: Connection, attempt: Attempt) {
        self.readers[subtask as usize].address = Some((host, attempt));
        if self.has_assigned() {
            let Reader { stored, given, .. } = &self.readers[subtask as usize];
            let splits = stored.iter().chain(given.iter().map(|(_, split)| split)).cloned().collect();
            self.assign(step, subtask, splits);
        }
    }

    pub fn cancelled(&mut self, subtask: u32) {
        self.readers[subtask as usize].address = None;
        self.following.cancelled(subtask);
    }

    /// `checkpoint` is being appended. No task is deployed before it has become the latest.
    pub fn checkpointed(&mut self, checkpoint: u64, subtask: u32, splits: Vec<Split>) {
        let reader = &mut self.readers[subtask as usize];
        reader.stored = splits;
        reader.given.retain(|(first, _)| *first > checkpoint);
    }

    pub fn progressed(&mut self, step: &mut Step, subtask: u32, progress: SourceProgress) {
        let told = self.following.progressed(subtask, progress);
        let idle = self.following.is_idle();
        for (subtask, watermark) in told {
            if let Some((host, attempt)) = self.readers[subtask as usize].address {
                let follow = Follow { attempt: on_wire(attempt), task: self.task(subtask), watermark, idle };
                step.send(host, command::Kind::Follow(follow));
            }
        }
    }

    fn task(&self, subtask: u32) -> Option<TaskId> {
        Some(TaskId { chain: self.chain, subtask })
    }
}

pub fn source_of(sources: &mut [Assigner], chain: u32) -> Option<&mut Assigner> {
    sources.iter_mut().find(|source| source.chain == chain)
}

/// Gives the heaviest split to the least loaded task, and so on. Each share keeps the order of `splits`.
fn share(splits: Vec<Split>, loads: &mut [u64]) -> Vec<Vec<Split>> {
    let mut heaviest_first: Vec<usize> = (0..splits.len()).collect();
    heaviest_first.sort_by_key(|&split| Reverse(splits[split].weight));
    let mut lightest: BinaryHeap<_> = loads.iter().copied().zip(0usize..).map(Reverse).collect();
    let mut owners = vec![0; splits.len()];
    for split in heaviest_first {
        if let Some(Reverse((load, task))) = lightest.pop() {
            loads[task] = load.saturating_add(splits[split].weight.max(1));
            lightest.push(Reverse((loads[task], task)));
            owners[split] = task;
        }
    }
    let mut shares = vec![Vec::new(); loads.len()];
    for (split, owner) in splits.into_iter().zip(owners) {
        shares[owner].push(split);
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shared(weights: &[u64], loads: &mut [u64]) -> Vec<Vec<u64>> {
        let splits = weights.iter().map(|&weight| Split { weight, ..Split::default() }).collect();
        share(splits, loads).iter().map(|share| share.iter().map(|split| split.weight).collect()).collect()
    }

    #[test]
    fn shares_are_balanced_by_weight_and_keep_their_order() {
        assert_eq!(shared(&[1, 2, 3, 6], &mut [0, 0]), [vec![6], vec![1, 2, 3]]);
    }

    #[test]
    fn weightless_splits_that_come_one_by_one_take_turns() {
        let mut loads = [0, 0];
        assert_eq!(shared(&[0], &mut loads), [vec![0], vec![]]);
        assert_eq!(shared(&[0], &mut loads), [vec![], vec![0]]);
    }
}

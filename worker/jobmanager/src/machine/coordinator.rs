//! Takes one checkpoint at a time: triggers it, collects the tasks' answers, and merges them.
//!
//! Invariant: a checkpoint is handed on only with an answer from every task, and none is triggered while
//! another is being collected or stored. So the base that a Trigger names stays the latest checkpoint until
//! this one completes, and what tasks report since the base is listed exactly once.

use std::collections::BTreeMap;
use std::ops::Add;
use std::time::{Duration, Instant};

use bytes::Bytes;
use weir_dataflow::{Attempt, Error, EventTime, Node, NodeIndex, NodeKind, Partitioning};
use weir_proto::control::Problem;
use weir_proto::manifest::{Checkpoint, OperatorState, SinkOutput, SourceState, Split};
use weir_proto::worker::{self, Abort, Acknowledged, Completed, TaskId, Trigger, command};

use super::ledger::Ledger;
use super::retry::{GiveUp, Impact, Retry};
use super::step::on_wire;
use super::{Connection, Job, Layout, Step};

const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Periodic,
    /// Sources pause at the barrier, and the job stops.
    Stop,
    /// Sources pause at the barrier, and new tasks go on from it.
    Handover,
    /// All input has ended.
    Finish,
}

impl Purpose {
    pub fn impact(self) -> Impact {
        if self == Self::Periodic { Impact::Background } else { Impact::Blocking }
    }
}

/// What the leader wants of the next checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub purpose: Purpose,
    /// It is not to wait for the interval.
    pub at_once: bool,
    /// The tasks are about to move.
    pub moving: bool,
    /// The parallelism that the job aims for.
    pub parallelism: u32,
}

/// By chain and subtask.
pub type Answers = BTreeMap<(u32, u32), Acknowledged>;

struct Pending {
    id: u64,
    purpose: Purpose,
    parallelism: u32,
    deadline: Instant,
    /// As they were when the Trigger was sent.
    enumerators: BTreeMap<NodeIndex, Bytes>,
    answers: Answers,
}

/// Lives as long as one execution.
pub struct Coordinator {
    /// Each attempt that runs, on each of its hosts.
    pub recipients: Vec<(Connection, Attempt)>,
    task_count: usize,
    next_id: u64,
    next_periodic: Option<Instant>,
    pending: Option<Pending>,
    /// The hand-over checkpoint that has paused the sources, and when it was triggered.
    pause: Option<(u64, Instant)>,
    /// The last Trigger told the tasks to hold compaction, and only another lets them resume it.
    holds_compaction: bool,
    retry: Retry,
}

impl Coordinator {
    pub fn new(layout: &Layout, next_id: u64) -> Self {
        Self {
            recipients: Vec::new(),
            task_count: layout.task_count(),
            next_id,
            next_periodic: None,
            pending: None,
            pause: None,
            holds_compaction: false,
            retry: Retry::default(),
        }
    }

    /// An aborted checkpoint's id is not used again within the epoch.
    pub fn next_id(&self) -> u64 {
        self.next_id
    }

    pub fn pause(&self) -> Option<(u64, Instant)> {
        self.pause
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.retry.problem()
    }

    /// Called only while all tasks are running.
    pub fn advance(
        &mut self,
        job: &Job,
        step: &mut Step,
        ledger: &Ledger,
        demand: Demand,
        enumerators: impl Iterator<Item = (NodeIndex, Bytes)>,
    ) -> Result<(), GiveUp> {
        if let Some(pending) = &self.pending {
            if !step.is_due(pending.deadline) {
                return Ok(());
            }
            let cause = format!(
                "it took longer than {CHECKPOINT_TIMEOUT:?}; check for a slow sink or a slow checkpoint store"
            );
            self.abort(job, step, pending.id, &cause)?;
        }
        let next_periodic = *self.next_periodic.get_or_insert(step.now + job.checkpoint_interval);
        let at_once = demand.at_once || (self.holds_compaction && !demand.moving);
        let is_wanted = at_once || demand.purpose != Purpose::Periodic || step.is_due(next_periodic);
        if is_wanted && self.pause.is_none() && !ledger.is_appending() && self.retry.is_due(step) {
            self.trigger(step, ledger, demand, enumerators.collect());
            self.next_periodic = Some(step.now + job.checkpoint_interval);
        }
        Ok(())
    }

    fn trigger(
        &mut self,
        step: &mut Step,
        ledger: &Ledger,
        Demand { purpose, parallelism, moving, .. }: Demand,
        enumerators: BTreeMap<NodeIndex, Bytes>,
    ) {
        let (id, deadline) = (self.next_id, step.now + CHECKPOINT_TIMEOUT);
        tracing::debug!(checkpoint = id, "triggered a checkpoint");
        self.next_id += 1;
        self.pending =
            Some(Pending { id, purpose, parallelism, deadline, enumerators, answers: BTreeMap::new() });
        self.pause = (purpose == Purpose::Handover).then_some((id, step.now));
        self.holds_compaction = moving;
        step.wake_by(deadline);
        let trigger = Trigger {
            attempt: None,
            checkpoint: id,
            base: ledger.head().latest().map(|base| base.id),
            finishes_job: purpose == Purpose::Finish,
            pause: matches!(purpose, Purpose::Stop | Purpose::Handover),
            moving,
        };
        self.broadcast(step, |attempt| command::Kind::Trigger(Trigger { attempt, ..trigger }));
    }

    /// With the last answer, hands the checkpoint to `ledger`, and returns all the answers.
    pub fn acknowledged(
        &mut self,
        job: &Job,
        step: &Step,
        ledger: &mut Ledger,
        task: TaskId,
        answer: Acknowledged,
    ) -> Option<Answers> {
        let pending = self.pending.as_mut().filter(|pending| pending.id == answer.checkpoint)?;
        pending.answers.insert((task.chain, task.subtask), answer);
        let pending = self.pending.take_if(|pending| pending.answers.len() == self.task_count)?;
        self.retry.succeeded();
        let checkpoint = pending.merge(job, step.unix_ms, ledger.head().latest());
        ledger.record(checkpoint, pending.output(), pending.purpose == Purpose::Stop);
        Some(pending.answers)
    }

    /// Gives up the checkpoint that is being collected, if there is one, and does not count that as a failure.
    pub fn abandon(&mut self, step: &mut Step) {
        if let Some(Pending { id: checkpoint, .. }) = self.pending.take() {
            self.pause = None;
            self.broadcast(step, |attempt| command::Kind::Abort(Abort { attempt, checkpoint }));
        }
    }

    /// Does nothing unless `checkpoint` is being collected.
    pub fn abort(&mut self, job: &Job, step: &mut Step, checkpoint: u64, cause: &str) -> Result<(), GiveUp> {
        let pending = self.pending.as_ref().filter(|pending| pending.id == checkpoint);
        let Some(impact) = pending.map(|pending| pending.purpose.impact()) else { return Ok(()) };
        self.abandon(step);
        let error = Error::transient(format!("checkpoint {checkpoint} failed: {cause}"));
        self.retry.failed(job, step, job.problem("CheckpointsFailing", &error), impact)
    }

    pub fn completed(&self, step: &mut Step, checkpoint: u64) {
        self.broadcast(step, |attempt| command::Kind::Completed(Completed { attempt, checkpoint }));
    }

    fn broadcast(&self, step: &mut Step, command: impl Fn(Option<worker::Attempt>) -> command::Kind) {
        for &(host, attempt) in &self.recipients {
            step.send(host, command(on_wire(attempt)));
        }
    }
}

/// What ends a batch job, from the answers that its tasks gave as they finished.
pub fn last_checkpoint(
    job: &Job,
    step: &Step,
    id: u64,
    parallelism: u32,
    answers: Answers,
    base: Option<&Checkpoint>,
) -> (Checkpoint, Vec<SinkOutput>) {
    let (purpose, enumerators) = (Purpose::Finish, BTreeMap::new());
    let pending = Pending { id, purpose, parallelism, deadline: step.now, enumerators, answers };
    (pending.merge(job, step.unix_ms, base), pending.output())
}

impl Pending {
    fn output(&self) -> Vec<SinkOutput> {
        let output = self.answers.values().flat_map(|answer| &answer.output);
        output.filter(|output| !output.prepared.is_empty()).cloned().collect()
    }

    fn merge(&self, job: &Job, unix_ms: i64, base: Option<&Checkpoint>) -> Checkpoint {
        let mut parts: BTreeMap<u64, Vec<&OperatorState>> = BTreeMap::new();
        for state in self.answers.values().flat_map(|answer| &answer.operators) {
            parts.entry(state.operator).or_default().push(state);
        }
        // At least once, a subtask may have read past the barrier, and its rows would come again as late.
        let may_differ = job.graph.may_idle() && !job.at_least_once;
        let operators = job.graph.nodes.iter().enumerate().map(|(index, node)| {
            let parts = parts.remove(&node.id.0).unwrap_or_default();
            merge_node(node, &parts, self.enumerators.get(&index).cloned(), may_differ)
        });
        let counts = self.answers.values().filter_map(|answer| answer.counts);
        Checkpoint {
            id: self.id,
            completed_unix_ms: unix_ms,
            max_parallelism: job.graph.max_parallelism.get(),
            finished: self.purpose == Purpose::Finish,
            operators: operators.collect(),
            uploaded_bytes: self.answers.values().map(|answer| answer.uploaded_bytes).sum(),
            revision: job.revision.clone(),
            parallelism: self.parallelism,
            counts: counts.chain(base.and_then(|base| base.counts)).reduce(Add::add),
        }
    }
}

/// Subtasks that own keys hear the same watermarks. Theirs `may_differ` all the same if each saw for itself
/// when an input was idle, and then a restore must reopen no window that one of them has fired.
fn merge_node(
    node: &Node,
    parts: &[&OperatorState],
    enumerator: Option<Bytes>,
    may_differ: bool,
) -> OperatorState {
    let start = EventTime::START.0;
    let owns_keys = node.inputs.iter().any(|edge| matches!(edge.partitioning, Partitioning::Keyed(_)));
    let watermarks = parts.iter().map(|part| part.watermark);
    let sources = || parts.iter().filter_map(|part| part.source.as_ref());
    OperatorState {
        operator: node.id.0,
        name: node.name.clone(),
        schema: node.state_schema(),
        watermark: if owns_keys && may_differ { watermarks.max() } else { watermarks.min() }.unwrap_or(start),
        shards: parts.iter().flat_map(|part| &part.shards).cloned().collect(),
        lists: parts.iter().flat_map(|part| &part.lists).cloned().collect(),
        source: matches!(node.kind, NodeKind::Source(_)).then(|| SourceState {
            enumerator,
            splits: interleave(sources()),
            highest_watermark: sources().map(|source| source.highest_watermark).max().unwrap_or(start),
        }),
    }
}

/// Every task's first split, then every task's second, which is close to the order of their discovery.
fn interleave<'a>(sources: impl Iterator<Item = &'a SourceState>) -> Vec<Split> {
    let mut splits: Vec<_> = sources.flat_map(|source| source.splits.iter().enumerate()).collect();
    splits.sort_by_key(|(place, _)| *place);
    splits.into_iter().map(|(_, split)| split.clone()).collect()
}

//! A job as the runtime sees it: sources, operators and sinks, and how rows travel between them.
//!
//! No graph crosses the wire. Every process builds its own from the same SQL or the same binary, and
//! they compare [fingerprints](JobGraph::fingerprint). A graph does not depend on the parallelism.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Expression, Loop, MaxParallelism, Mode, OperatorFactory, Secrets, Sink, Source};

/// A position in [`JobGraph::nodes`].
pub type NodeIndex = usize;

/// Names a node across edits of the job, so that it finds its state again. Unique within a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperatorId(pub u64);

impl OperatorId {
    /// From a canonical text of what the node computes.
    pub fn of(canonical: &str) -> Self {
        Self(xxh3_64(canonical.as_bytes()))
    }
}

impl fmt::Display for OperatorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partitioning {
    /// To the subtask with the same number. Where the two nodes differ in parallelism, subtask `i`
    /// sends to `i` modulo the receivers, so that the order of its rows holds.
    Forward,
    /// To the owner of the key in these columns.
    Keyed(Vec<usize>),
    /// To all subtasks in equal shares.
    Rebalance,
    /// To every subtask.
    Broadcast,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: NodeIndex,
    pub partitioning: Partitioning,
}

#[derive(Clone, Debug)]
pub struct WatermarkRule {
    /// The event-time column among the source node's columns.
    pub time_column: usize,
    /// For each row of the source node, a timestamp that the split's watermark rises to, or NULL.
    pub watermark: Arc<dyn Expression>,
    /// How far the watermark may run ahead, in event time, of the one that a late row is judged by.
    /// At zero each row sees exactly the watermark of the rows before it, wherever batches are cut.
    pub slack: Duration,
    /// The job reads the watermark, so the slack binds for every row, and not only for a late one.
    pub is_read: bool,
    /// A split of an unbounded source that has had nothing to read for this long holds no watermark back.
    pub idle_timeout: Option<Duration>,
    pub alignment: Option<Alignment>,
}

/// Keeps the splits of some sources close together in event time, so that few rows wait for watermarks.
#[derive(Clone, Debug)]
pub struct Alignment {
    pub group: String,
    /// A split is not read while its watermark is more than this ahead of the least in the group.
    pub max_drift: Duration,
}

/// How many rows one source task may read in each period, on average.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateLimit {
    /// Above zero.
    pub rows: u32,
    pub period: Duration,
}

#[derive(Clone, Debug)]
pub struct SourceNode {
    pub source: Arc<dyn Source>,
    /// Evaluated on each batch read, and appended to its columns. The event time may be one of them.
    pub computed: Vec<Arc<dyn Expression>>,
    pub watermarks: Option<WatermarkRule>,
}

#[derive(Clone, Debug)]
pub enum NodeKind {
    Source(SourceNode),
    Operator(Arc<dyn OperatorFactory>),
    Sink(Arc<dyn Sink>),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub id: OperatorId,
    /// Short, for messages: `Source orders`, `GroupAggregate`.
    pub name: String,
    /// What the node computes, for plans. Holds no option value.
    pub detail: String,
    pub kind: NodeKind,
    pub inputs: Vec<Edge>,
    /// The columns that the node emits or, for a sink, takes.
    pub schema: SchemaRef,
    /// Whether those rows can be changes other than inserts.
    pub retracts: bool,
    /// Runs in no more tasks than these, whatever the job's parallelism.
    pub most_tasks: Option<u32>,
}

impl Node {
    pub fn parallelism(&self, of_job: u32) -> u32 {
        self.most_tasks.map_or(of_job, |most| most.min(of_job))
    }

    /// The layout of the node's keyed state, if it has any.
    pub fn state_schema(&self) -> Option<String> {
        match &self.kind {
            NodeKind::Operator(factory) => factory.state_schema(),
            NodeKind::Source(_) | NodeKind::Sink(_) => None,
        }
    }

    /// Whether the node can go on from state that was stored with this [schema](Self::state_schema).
    pub fn accepts_state(&self, stored: Option<&str>) -> bool {
        match (&self.kind, stored) {
            (NodeKind::Operator(factory), Some(stored)) => factory.accepts_state(stored),
            _ => stored.is_none() && self.state_schema().is_none(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct JobGraph {
    /// Every node comes after its inputs.
    pub nodes: Vec<Node>,
    pub mode: Mode,
    pub loops: Vec<Loop>,
    pub max_parallelism: MaxParallelism,
    /// The number of rows to aim for in a batch.
    pub batch_rows: usize,
    /// The longest that a busy task holds rows back to fill a batch.
    pub buffer_timeout: Duration,
    /// The most that one operator caches in one task, where its share of the memory would be more.
    pub cache_bytes: Option<usize>,
    pub rate_limit: Option<RateLimit>,
    pub secrets: Secrets,
}

impl JobGraph {
    /// A graph with the default tuning.
    pub fn new(nodes: Vec<Node>) -> Self {
        Self {
            nodes,
            mode: Mode::Streaming,
            loops: Vec::new(),
            max_parallelism: MaxParallelism::default(),
            batch_rows: 4096,
            buffer_timeout: Duration::from_millis(100),
            cache_bytes: None,
            rate_limit: None,
            secrets: Secrets::default(),
        }
    }

    pub fn is_bounded(&self) -> bool {
        self.nodes.iter().all(|node| match &node.kind {
            NodeKind::Source(source) => source.source.is_bounded(),
            NodeKind::Operator(_) | NodeKind::Sink(_) => true,
        })
    }

    /// Whether a source may stop holding the watermark back.
    pub fn may_idle(&self) -> bool {
        let times_out =
            |it: &SourceNode| it.watermarks.as_ref().is_some_and(|rule| rule.idle_timeout.is_some());
        self.nodes.iter().any(|node| matches!(&node.kind, NodeKind::Source(source) if times_out(source)))
    }

    /// Equal in two processes only if they planned the same job.
    pub fn fingerprint(&self) -> u64 {
        let nodes: Vec<_> =
            self.nodes.iter().map(|node| (node.id, &node.detail, &node.inputs, node.most_tasks)).collect();
        xxh3_64(format!("{:?}", (self.max_parallelism, nodes, self.mode, &self.loops)).as_bytes())
    }
}

//! Every subtask of a job graph on one thread.
//!
//! Invariant: whatever a subtask emits is handled, all the way down, before the next thing that it emits. So
//! a test has one possible outcome.

mod stages;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::task::Waker;
use std::time::{Duration, UNIX_EPOCH};

use arrow::array::BooleanArray;
use tokio::runtime::Runtime;
use weir_dataflow::key::Keys;
use weir_dataflow::{
    Attempt, Batch, Clock, Dropped, Error, EventTime, JobGraph, KeyedStore, Mode, Node, NodeIndex, NodeKind,
    Operator, OperatorContext, OperatorId, Output, Partitioning, Result, SinkWriter, Stash, StateList,
    TaskContext,
};

use super::store::{Entries, MemoryStore};

#[derive(Clone)]
pub(super) struct Setup {
    pub parallelism: u32,
    pub cache_bytes: usize,
    /// What the clock shows.
    pub time: Arc<AtomicI64>,
}

/// The state of all steps of a [`Harness`](super::Harness) at one moment.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    nodes: HashMap<OperatorId, Stored>,
    pub(super) now: i64,
}

#[derive(Clone, Debug, Default)]
struct Stored {
    name: String,
    schema: Option<String>,
    watermark: Option<EventTime>,
    entries: Entries,
    lists: Vec<StateList>,
}

impl Snapshot {
    /// How many values, timers and items it holds. A function that cleans up after itself leaves none.
    pub fn entries(&self) -> usize {
        let items = |stored: &Stored| stored.lists.iter().map(|list| list.items.len()).sum::<usize>();
        self.nodes.values().map(|stored| stored.entries.len() + items(stored)).sum()
    }
}

enum Event {
    Rows(Batch),
    Watermark(EventTime),
}

struct Events(Vec<Event>);

impl Output for Events {
    fn emit(&mut self, batch: Batch) -> Result<()> {
        self.0.extend((!batch.is_empty()).then_some(Event::Rows(batch)));
        Ok(())
    }

    fn advance(&mut self, watermark: EventTime, _: bool) -> Result<()> {
        self.0.push(Event::Watermark(watermark));
        Ok(())
    }
}

/// Passes on what the test pushes or, for a sink, writes it.
struct Endpoint(Option<Box<dyn SinkWriter>>);

impl Operator for Endpoint {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        match &mut self.0 {
            Some(writer) => writer.write(&batch),
            None => out.emit(batch),
        }
    }
}

struct Subtask {
    operator: Box<dyn Operator>,
    store: Arc<MemoryStore>,
    heard: EventTime,
    sent: EventTime,
}

pub(super) struct Tasks {
    pub graph: Arc<JobGraph>,
    pub dropped: Dropped,
    setup: Setup,
    subtasks: Vec<Vec<Subtask>>,
    /// In batch mode, which keeps no subtasks, what each one of each node has emitted.
    written: Vec<Vec<Vec<Batch>>>,
    /// Counts the pushes, so that tasks take turns.
    turn: usize,
    runtime: Runtime,
}

impl Tasks {
    pub fn start(graph: JobGraph, setup: Setup, from: &Snapshot) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(Error::transient)?;
        let (graph, dropped) = (Arc::new(graph), Dropped::default());
        let written = graph
            .nodes
            .iter()
            .map(|node| vec![Vec::new(); node.parallelism(setup.parallelism) as usize])
            .collect();
        let mut tasks =
            Self { graph, dropped, setup: setup.clone(), subtasks: Vec::new(), written, turn: 0, runtime };
        if tasks.graph.mode == Mode::Batch {
            return Ok(tasks);
        }
        tasks.restart(setup, from).map(|()| tasks)
    }

    pub fn restart(&mut self, setup: Setup, from: &Snapshot) -> Result<()> {
        let fits = |id, stored: &Stored| {
            self.graph.nodes.iter().any(|node| node.id == id && node.accepts_state(stored.schema.as_deref()))
        };
        if let Some((_, lost)) =
            from.nodes.iter().find(|(id, stored)| stored.schema.is_some() && !fits(**id, stored))
        {
            let (name, schema) = (&lost.name, lost.schema.as_deref().unwrap_or_default());
            return Err(Error::invalid(format!(
                "the snapshot holds state of `{name}` as {schema}, which no step keeps"
            )));
        }
        self.setup = setup;
        let start = |node: &Node| {
            let stored = from.nodes.get(&node.id).cloned().unwrap_or_default();
            let subtasks = (0..node.parallelism(self.setup.parallelism))
                .map(|subtask| self.subtask(node, subtask, &stored));
            subtasks.collect::<Result<_>>().map_err(|error| error.at(&node.name))
        };
        self.subtasks = self.graph.nodes.iter().map(start).collect::<Result<_>>()?;
        for (node, subtask) in self.all() {
            let heard = self.subtasks[node][subtask].heard;
            self.hear(node, subtask, heard)?;
        }
        self.settle()
    }

    pub fn push(&mut self, node: NodeIndex, batch: Batch) -> Result<()> {
        self.turn += 1;
        let subtask = (self.turn - 1) % self.tasks_of(node);
        if self.graph.mode == Mode::Batch {
            self.written[node][subtask].extend((!batch.is_empty()).then_some(batch));
            return Ok(());
        }
        self.call(node, subtask, |source, out| source.process(0, batch, out))?;
        self.settle()
    }

    pub fn advance(&mut self, node: NodeIndex, watermark: EventTime) -> Result<()> {
        (0..self.subtasks[node].len())
            .try_for_each(|subtask| self.hear_if_higher(node, subtask, watermark))?;
        self.settle()
    }

    /// Rings the alarms that are due, and has every operator emit what it holds back.
    pub fn settle(&mut self) -> Result<()> {
        let now = UNIX_EPOCH + Duration::from_millis(self.setup.time.load(Ordering::Relaxed).unsigned_abs());
        self.all().into_iter().try_for_each(|(node, subtask)| {
            self.call(node, subtask, |operator, out| {
                if operator.alarm().is_some_and(|alarm| alarm <= now) {
                    operator.wake(now, out)?;
                }
                operator.flush(out)
            })
        })
    }

    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let mut nodes = HashMap::new();
        for (node, subtasks) in self.graph.nodes.iter().zip(&mut self.subtasks) {
            let watermark = subtasks.iter().map(|subtask| subtask.heard).min();
            let mut stored = Stored {
                name: node.name.clone(),
                schema: node.state_schema(),
                watermark,
                ..Stored::default()
            };
            for Subtask { operator, store, .. } in subtasks {
                let lists = operator.checkpoint().and_then(|()| operator.lists());
                stored.lists.extend(lists.map_err(|error| error.at(&node.name))?);
                stored.entries.extend(store.entries.lock().clone());
            }
            nodes.insert(node.id, stored);
        }
        Ok(Snapshot { nodes, now: self.setup.time.load(Ordering::Relaxed) })
    }

    fn subtask(&self, node: &Node, subtask: u32, stored: &Stored) -> Result<Subtask> {
        let (parallelism, max_parallelism) =
            (node.parallelism(self.setup.parallelism), self.graph.max_parallelism);
        let task = TaskContext {
            job_id: "0".to_owned(),
            run_id: "0".to_owned(),
            attempt: Attempt { epoch: 1, number: 0 },
            operator: node.id,
            subtask,
            parallelism,
            batch_rows: self.graph.batch_rows,
            runtime: self.runtime.handle().clone(),
            waker: Waker::noop().clone(),
            cancel: Default::default(),
            dropped: self.dropped.clone(),
            trouble: Default::default(),
            stash: Stash {
                folder: String::new(),
                open_folder: |_| Err(Error::invalid("a harness has no checkpoint folder")),
            },
        };
        let store = Arc::new(MemoryStore::new(max_parallelism.range(subtask, parallelism), &stored.entries));
        let watermark = stored.watermark.unwrap_or(EventTime::START);
        let mut operator = match &node.kind {
            NodeKind::Source(_) => Box::new(Endpoint(None)),
            NodeKind::Sink(sink) => Box::new(Endpoint(Some(sink.writer(&task)?))),
            NodeKind::Operator(factory) => factory.create(OperatorContext {
                spill: weir_dataflow::Spill::default(),
                task,
                max_parallelism,
                store: Some(store.clone() as Arc<dyn KeyedStore>),
                cache_bytes: self.setup.cache_bytes,
                pool: Default::default(),
                watermark,
                clock: Clock::showing(self.setup.time.clone()),
            })?,
        };
        operator.start(StateList::share(&stored.lists, subtask, parallelism))?;
        Ok(Subtask { operator, store, heard: watermark, sent: EventTime::START })
    }

    fn tasks_of(&self, node: NodeIndex) -> usize {
        self.graph.nodes[node].parallelism(self.setup.parallelism) as usize
    }

    fn all(&self) -> Vec<(NodeIndex, usize)> {
        self.subtasks
            .iter()
            .enumerate()
            .flat_map(|(node, all)| (0..all.len()).map(move |subtask| (node, subtask)))
            .collect()
    }

    fn hear_if_higher(&mut self, node: NodeIndex, subtask: usize, watermark: EventTime) -> Result<()> {
        if watermark > self.subtasks[node][subtask].heard {
            self.hear(node, subtask, watermark)
        } else {
            Ok(())
        }
    }

    fn hear(&mut self, node: NodeIndex, subtask: usize, watermark: EventTime) -> Result<()> {
        self.subtasks[node][subtask].heard = watermark;
        self.call(node, subtask, |operator, out| {
            operator.advance(watermark, out).and_then(|onward| out.advance(onward, false))
        })
    }

    fn call(
        &mut self,
        node: NodeIndex,
        subtask: usize,
        call: impl FnOnce(&mut dyn Operator, &mut dyn Output) -> Result<()>,
    ) -> Result<()> {
        let mut events = Events(Vec::new());
        call(&mut *self.subtasks[node][subtask].operator, &mut events)
            .map_err(|error| error.at(&self.graph.nodes[node].name))?;
        self.deliver(node, subtask, events)
    }

    fn deliver(&mut self, node: NodeIndex, subtask: usize, events: Events) -> Result<()> {
        let graph = self.graph.clone();
        for event in events.0 {
            if let Event::Watermark(watermark) = event {
                let sent = &mut self.subtasks[node][subtask].sent;
                *sent = watermark.max(*sent);
            }
            for (to, below) in graph.nodes.iter().enumerate() {
                for (input, edge) in below.inputs.iter().enumerate().filter(|(_, edge)| edge.from == node) {
                    for receiver in 0..self.subtasks[to].len() {
                        match &event {
                            Event::Watermark(_) => {
                                self.hear_if_higher(to, receiver, self.least_sent(below, receiver))?
                            }
                            Event::Rows(batch) => {
                                let share = self.share(batch, &edge.partitioning, subtask, (to, receiver))?;
                                share.map_or(Ok(()), |share| {
                                    self.call(to, receiver, |it, out| it.process(input, share, out))
                                })?;
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn least_sent(&self, node: &Node, subtask: usize) -> EventTime {
        let senders = node.inputs.iter().flat_map(|edge| {
            let all = &self.subtasks[edge.from][..];
            let is_pairwise = edge.partitioning == Partitioning::Forward
                && all.len() == node.parallelism(self.setup.parallelism) as usize;
            if is_pairwise { &all[subtask..=subtask] } else { all }
        });
        senders.map(|sender| sender.sent).min().unwrap_or(EventTime::START)
    }

    /// The rows of `batch` that go to one receiver, if any.
    fn share(
        &self,
        batch: &Batch,
        by: &Partitioning,
        sender: usize,
        (to, receiver): (NodeIndex, usize),
    ) -> Result<Option<Batch>> {
        let (receivers, groups) = (self.tasks_of(to), self.graph.max_parallelism);
        let is_own = match by {
            Partitioning::Forward => return Ok((sender % receivers == receiver).then(|| batch.clone())),
            Partitioning::Broadcast => return Ok(Some(batch.clone())),
            Partitioning::Rebalance => {
                Vec::from_iter((0..batch.len()).map(|row| (self.turn + row) % receivers == receiver))
            }
            Partitioning::Keyed(columns) => {
                let keys = Keys::encode(batch.rows().project(columns)?.columns(), batch.len())?;
                keys.iter()
                    .map(|key| groups.owner(groups.group_of(key), receivers as u32) as usize == receiver)
                    .collect()
            }
        };
        Ok(Some(batch.filter(&BooleanArray::from(is_own))?).filter(|share| !share.is_empty()))
    }
}

//! A model of a task: it reads splits or channels, perhaps counts, and perhaps writes.
//!
//! Invariant: it keeps the promises of `worker.proto`, and no others. Barriers align, an acknowledgement
//! lists all output since the barrier's base, and a paused source reads again only after an abort.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use weir_dataflow::{Attempt, KeyGroup, KeyGroupRange, NodeIndex, NodeKind};
use weir_proto::manifest::{OperatorState, SinkOutput, SourceState, Split};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{
    self, Acknowledged, Assign, Declined, Deploy, Drained, Failure, Load, Running, SourceLoad, TaskId,
    TaskReport, Trigger, failure, report,
};

use super::input::{Counts, KEYS, Row, is_last_of_split, key_of};
use super::oracle::Prepared;
use super::state::Stored;
use super::world::{SECOND, Time, World};

#[derive(Clone)]
pub enum Control {
    Assign(Assign),
    Trigger(Trigger),
    Abort(u64),
}

#[derive(Clone, Copy)]
pub enum Message {
    Row(Row),
    Barrier(Trigger),
    End,
}

/// By attempt, receiving subtask and sending subtask.
pub type Channels = BTreeMap<(Attempt, u32, u32), VecDeque<Message>>;

#[derive(Default)]
struct Source {
    splits: Vec<Split>,
    has_all_splits: bool,
    paused_at: Option<u64>,
}

#[derive(Default)]
struct Counter {
    counts: Counts,
    /// What each checkpoint that may become a base holds of this task.
    stored: BTreeMap<u64, Stored>,
    ended_channels: u32,
    /// Barriers up to this one are dropped.
    aborted: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Restoring,
    Running,
    Drained,
    Failed,
}

pub struct Task {
    pub id: TaskId,
    attempt: Attempt,
    parallelism: u32,
    /// The chain's. Each node's id is its index.
    nodes: Range<NodeIndex>,
    phase: Phase,
    controls: VecDeque<Control>,
    /// A task is one of these two, and leaves the other alone.
    is_source: bool,
    source: Source,
    counter: Counter,
    written: Vec<(Row, Option<u8>)>,
    /// With the checkpoint at which it was prepared.
    uncovered: Vec<(u64, Bytes)>,
    reported_load: Time,
}

impl World {
    pub fn start_task(&mut self, pod: &str, deploy: &Deploy, task: &worker::Task) {
        let (id, worker::Attempt { epoch, number }) = (task.id.unwrap(), deploy.attempt.unwrap());
        let (attempt, graph) = (Attempt { epoch, number }, &self.input.graph);
        let chain = &graph.chains()[id.chain as usize];
        let started = Task {
            id,
            attempt,
            parallelism: deploy.parallelism,
            nodes: chain.head()..chain.head() + chain.nodes.len(),
            phase: Phase::Restoring,
            controls: VecDeque::new(),
            is_source: matches!(graph.nodes[chain.head()].kind, NodeKind::Source(_)),
            source: Source::default(),
            counter: Counter::default(),
            written: Vec::new(),
            uncovered: Vec::new(),
            reported_load: self.now,
        };
        self.task_manager(pod).tasks.push(started);
        let shards: Vec<_> = task.operators.iter().flat_map(|state| state.shards.clone()).collect();
        let files = shards.iter().flat_map(|shard| shard.files.clone()).collect();
        let (name, restored) = (pod.to_owned(), deploy.checkpoint);
        self.download(pod, files, move |world, has_answered| {
            world.with_task(&name, (attempt, id), |world, task| {
                let (keys, disk) = (task.keys(world), &world.task_managers[&name].disk);
                match Stored::read(&shards, keys, |file| disk.get(&file.checksum).cloned()) {
                    Ok(stored) => {
                        (task.phase, task.counter.counts) = (Phase::Running, stored.counts);
                        task.counter
                            .stored
                            .extend(restored.filter(|_| !shards.is_empty()).map(|id| (id, stored)));
                        task.report(world, &name, Kind::Running(Running::default()));
                    }
                    Err(_) if has_answered => task.fail(world, &name, failure::Kind::Damaged),
                    Err(_) => task.fail(world, &name, failure::Kind::Transient),
                }
            });
        });
    }

    /// Does nothing if the task has been cancelled.
    pub fn with_task(&mut self, pod: &str, key: (Attempt, TaskId), work: impl FnOnce(&mut Self, &mut Task)) {
        let mut tasks = std::mem::take(&mut self.task_manager(pod).tasks);
        if let Some(task) = tasks.iter_mut().find(|task| task.key() == key) {
            work(self, task);
        }
        self.task_manager(pod).tasks = tasks;
    }
}

impl Task {
    pub fn key(&self) -> (Attempt, TaskId) {
        (self.attempt, self.id)
    }

    pub fn is_of(&self, attempt: Option<worker::Attempt>) -> bool {
        attempt == Some(worker::Attempt { epoch: self.attempt.epoch, number: self.attempt.number })
    }

    pub fn tell(&mut self, control: &Control) {
        match control {
            Control::Abort(checkpoint) if !self.is_source => {
                self.counter.aborted = self.counter.aborted.max(*checkpoint)
            }
            Control::Assign(assign) if assign.task != Some(self.id) => {}
            _ if self.is_source => self.controls.push_back(control.clone()),
            _ => {}
        }
    }

    pub fn fail(&mut self, world: &mut World, pod: &str, kind: failure::Kind) {
        self.phase = Phase::Failed;
        self.report(world, pod, Kind::Failed(Failure { kind: kind.into(), message: "it broke".to_owned() }));
    }

    pub fn turn(&mut self, world: &mut World, pod: &str) {
        if matches!(self.phase, Phase::Restoring | Phase::Failed) {
            return;
        }
        let has_ended =
            if self.is_source { self.read_splits(world, pod) } else { self.read_channels(world, pod) };
        if has_ended && self.phase == Phase::Running {
            self.phase = Phase::Drained;
            self.broadcast(world, Message::End);
            self.report(world, pod, Kind::Drained(Drained {}));
        }
        if world.operator.autoscales() && world.now >= self.reported_load + SECOND {
            let elapsed_micros = (world.now - std::mem::replace(&mut self.reported_load, world.now)) * 1000;
            let busy = (world.weather.load / f64::from(self.parallelism)).min(1.0);
            let source =
                self.is_source.then_some(SourceLoad { splits: KEYS as u64, ..SourceLoad::default() });
            let load = Load {
                elapsed_micros,
                busy_micros: (elapsed_micros as f64 * busy) as u64,
                rows_in: 1,
                source,
            };
            self.report(world, pod, Kind::Load(load));
        }
    }

    fn read_splits(&mut self, world: &mut World, pod: &str) -> bool {
        while let Some(control) = self.controls.pop_front() {
            match control {
                Control::Assign(assign) => {
                    assert!(
                        !self.source.has_all_splits || assign.splits.is_empty(),
                        "splits after the last ones"
                    );
                    self.source.splits.extend(assign.splits);
                    self.source.has_all_splits |= assign.last;
                }
                Control::Trigger(trigger) => {
                    self.source.paused_at =
                        self.source.paused_at.or(trigger.pause.then_some(trigger.checkpoint));
                    self.broadcast(world, Message::Barrier(trigger));
                    self.checkpoint(world, pod, trigger);
                }
                Control::Abort(checkpoint) => _ = self.source.paused_at.take_if(|at| *at == checkpoint),
            }
        }
        if self.source.paused_at.is_some() {
            return false;
        }
        let mut splits = std::mem::take(&mut self.source.splits);
        splits.retain_mut(|split| {
            let row = split.position[0];
            if !world.input.has_arrived(row, world.now) {
                return true;
            }
            self.emit(world, row);
            split.position = vec![row + 1].into();
            !is_last_of_split(row)
        });
        self.source.splits = splits;
        self.source.has_all_splits && self.source.splits.is_empty()
    }

    fn writes(&self) -> bool {
        self.nodes.len() > 1
    }

    fn emit(&mut self, world: &mut World, row: Row) {
        if self.writes() {
            return self.written.push((row, None));
        }
        let owner = world.input.graph.max_parallelism.owner(KeyGroup(key_of(row) as u16), self.parallelism);
        self.send(world, owner, Message::Row(row));
    }

    fn broadcast(&self, world: &mut World, message: Message) {
        (0..self.parallelism).filter(|_| !self.writes()).for_each(|to| self.send(world, to, message));
    }

    fn send(&self, world: &mut World, to: u32, message: Message) {
        world.network.channels.entry((self.attempt, to, self.id.subtask)).or_default().push_back(message);
    }

    fn read_channels(&mut self, world: &mut World, pod: &str) -> bool {
        let own = (self.attempt, self.id.subtask, 0)..(self.attempt, self.id.subtask, self.parallelism);
        let mut barriers = Vec::new();
        for (_, channel) in world.network.channels.range_mut(own.clone()) {
            while let Some(&message) = channel.front() {
                match message {
                    Message::Row(row) => {
                        self.counter.counts[key_of(row)] += 1;
                        self.written.push((row, Some(self.counter.counts[key_of(row)])));
                    }
                    Message::Barrier(barrier) if barrier.checkpoint > self.counter.aborted => {
                        barriers.push(barrier);
                        break;
                    }
                    Message::Barrier(_) => {}
                    Message::End => self.counter.ended_channels += 1,
                }
                channel.pop_front();
            }
        }
        // Every source sends every barrier, so the channels all stop at the same one.
        if barriers.len() == self.parallelism as usize {
            assert!(barriers.iter().all(|barrier| *barrier == barriers[0]), "{barriers:?}");
            world.network.channels.range_mut(own).for_each(|(_, channel)| _ = channel.pop_front());
            self.checkpoint(world, pod, barriers[0]);
        }
        self.counter.ended_channels == self.parallelism
    }

    fn checkpoint(&mut self, world: &mut World, pod: &str, barrier: Trigger) {
        let checkpoint = barrier.checkpoint;
        self.uncovered.retain(|(prepared_at, _)| Some(*prepared_at) > barrier.base);
        if !self.written.is_empty() {
            let rows = std::mem::take(&mut self.written);
            self.uncovered.push((checkpoint, world.prepare(Prepared { attempt: self.attempt, rows })));
        }
        let prepared = self.uncovered.iter().map(|(_, name)| name.clone()).collect();
        let state = |node| OperatorState { operator: node as u64, ..OperatorState::default() };
        let mut answer = Acknowledged {
            checkpoint,
            operators: self.nodes.clone().map(state).collect(),
            output: vec![SinkOutput { operator: self.nodes.end as u64 - 1, prepared }],
            ..Acknowledged::default()
        };
        if self.is_source {
            answer.operators[0].source =
                Some(SourceState { splits: self.source.splits.clone(), ..SourceState::default() });
        }
        if self.is_source || barrier.finishes_job {
            return self.report(world, pod, Kind::Acknowledged(answer));
        }
        self.counter.stored.retain(|id, _| Some(*id) >= barrier.base);
        let base = barrier.base.and_then(|base| self.counter.stored.get(&base)).filter(|_| world.chance(0.7));
        let mut stored = base.cloned().unwrap_or_else(|| Stored::empty(self.keys(world)));
        let file = stored.update(self.counter.counts, (self.attempt.epoch, checkpoint), world.serial());
        answer.operators[0].shards.clone_from(&stored.shards);
        let (key, pod, manager) = (self.key(), pod.to_owned(), world.task_manager(pod));
        manager.disk.extend(file.clone().map(|(file, bytes)| (file.checksum, bytes)));
        let process = manager.process;
        let upload = move |world: &mut World| {
            file.into_iter().for_each(|(file, bytes)| world.store.put(&file.object, bytes))
        };
        world.call(process, upload, move |world, uploaded| {
            world.with_task(&pod, key, |world, task| {
                if uploaded.is_none() {
                    return task.report(
                        world,
                        &pod,
                        Kind::Declined(Declined { checkpoint, reason: "timed out".to_owned() }),
                    );
                }
                task.counter.stored.insert(checkpoint, stored);
                task.report(world, &pod, Kind::Acknowledged(answer));
            });
        });
    }

    fn keys(&self, world: &World) -> KeyGroupRange {
        world.input.graph.max_parallelism.range(self.id.subtask, self.parallelism)
    }

    fn report(&self, world: &mut World, pod: &str, kind: Kind) {
        let attempt = Some(worker::Attempt { epoch: self.attempt.epoch, number: self.attempt.number });
        world.report(pod, report::Kind::Task(TaskReport { attempt, task: Some(self.id), kind: Some(kind) }));
    }
}

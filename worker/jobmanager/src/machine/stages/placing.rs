//! Puts the tasks of a batch job in slots, and tells which TaskManagers the job can do without.
//!
//! Invariant: a slot runs one task at a time, and a task starts only once all of its input is there. So a
//! single slot gets any job done.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use weir_proto::worker::assignment::Input;
use weir_proto::worker::{self, Assignment, Deploy, Piece, Slot, TaskId, command};

use super::{Done, Run, Stages, State};
use crate::machine::Connection;
use crate::machine::leader::Context;
use crate::machine::splits::source_of;
use crate::machine::step::on_wire;

impl Stages {
    pub(super) fn start_ready(&mut self, cx: &mut Context) {
        let free =
            cx.workers.iter().map(|(host, worker)| (host, worker.slots.saturating_sub(self.slots_on(host))));
        let mut free = BTreeMap::from_iter(free.filter(|(_, slots)| *slots > 0));
        for id in self.layout.clone().tasks() {
            if free.is_empty() {
                return;
            }
            if !self.tasks[id].is_waiting() {
                continue;
            }
            let Some(inputs) = self.inputs_of(id) else { continue };
            let local_bytes = |name: &str| -> u64 {
                let pieces = inputs.iter().flat_map(|input| &input.pieces);
                let here =
                    pieces.filter(|piece| piece.holder.as_ref().is_some_and(|it| it.task_manager == name));
                here.filter_map(|piece| piece.lane).map(|lane| lane.bytes).sum()
            };
            let candidates = cx.workers.iter().filter(|(host, worker)| {
                free.contains_key(host)
                    && self.resumed(id).map_or(!worker.is_draining(), |it| it.run.host == *host)
            });
            let best =
                candidates.min_by_key(|(host, worker)| Reverse((free[host], local_bytes(&worker.name))));
            let Some((host, worker)) = best else { continue };
            free.entry(host).and_modify(|slots| *slots -= 1);
            free.retain(|_, slots| *slots > 0);
            let slot = Slot { task_manager: worker.name.clone(), data_address: worker.data_address.clone() };
            self.start(cx, id, Run { host, slot, attempt: self.next_attempt }, inputs);
        }
    }

    /// `None` while any of it is missing.
    fn inputs_of(&self, id: TaskId) -> Option<Vec<Input>> {
        let exchanges = self.exchanges.iter().filter(|exchange| exchange.to == id.chain);
        let inputs = exchanges.map(|exchange| {
            let writers = exchange.writers_for(id.subtask).filter(|_| self.is_read(exchange));
            let writers: Vec<_> =
                writers.map(|writer| self.readable(exchange, writer)).collect::<Option<_>>()?;
            let position = exchange.position(id.subtask);
            let pieces = writers.into_iter().map(|Done { run, report, .. }| Piece {
                holder: Some(run.slot.clone()),
                attempt: on_wire(run.attempt),
                position,
                lane: report.lanes.get(position as usize).copied(),
            });
            Some(Input { pieces: pieces.collect() })
        });
        inputs.collect()
    }

    /// The run whose first operator this task goes on with.
    fn resumed(&self, id: TaskId) -> Option<&Done> {
        self.loop_of(id.chain).filter(|it| it.head == id.chain && it.is_resident)?;
        self.tasks[id].before.as_ref()
    }

    fn start(&mut self, cx: &mut Context, id: TaskId, run: Run, inputs: Vec<Input>) {
        let round = self.loop_of(id.chain).map(|it| it.round);
        if round.is_none_or(|round| round.number == 0) {
            let (task_manager, head) = (&run.slot.task_manager, cx.job.chains[id.chain as usize].head());
            let operator = cx.job.graph.secrets.hide(&cx.job.graph.nodes[head].name);
            tracing::info!(stage = id.chain, subtask = id.subtask, operator, task_manager, "starting a task");
        }
        let assignment = Assignment {
            inputs,
            outputs: self.outputs_of(id.chain).map(|exchange| exchange.output).collect(),
            checkpoint: self.checkpoint,
            round,
            resumes: self.resumed(id).and_then(|done| on_wire(done.run.attempt)),
        };
        let deploy = Deploy {
            attempt: on_wire(run.attempt),
            job_id: self.job_id.clone(),
            run_id: cx.job.fresh_id.clone(),
            checkpoint_url: cx.job.checkpoint_url.clone(),
            parallelism: self.layout.slots(),
            tasks: vec![worker::Task { id: Some(id), operators: Vec::new(), batch: Some(assignment) }],
            ..Deploy::default()
        };
        cx.step.send(run.host, command::Kind::Deploy(deploy));
        if let Some(source) = source_of(&mut self.sources, id.chain) {
            source.deployed(cx.step, id.subtask, run.host, run.attempt);
        }
        self.next_attempt.number += 1;
        (self.tasks[id].state, self.tasks[id].has_started) = (State::Running(run), true);
    }

    pub fn slots_on(&self, host: Connection) -> u32 {
        self.tasks.0.iter().flatten().filter(|task| task.run().is_some_and(|run| run.host == host)).count()
            as u32
    }

    /// As many as the widest stage has tasks left, and never none.
    pub fn wanted_slots(&self) -> u32 {
        let left = |chain| self.layout.tasks_of(chain).filter(|&id| self.has_work(id)).count() as u32;
        (0..self.tasks.0.len() as u32).map(left).max().unwrap_or(0).max(1)
    }

    /// The TaskManagers that run a task, or keep something that a task has yet to read.
    pub fn needed_hosts(&self) -> BTreeSet<Connection> {
        let mut hosts =
            BTreeSet::from_iter(self.tasks.0.iter().flatten().filter_map(|task| Some(task.run()?.host)));
        let is_open = |chain| self.layout.tasks_of(chain).any(|id| self.has_work(id));
        for exchange in self.exchanges.iter().filter(|it| self.is_in_use(it) && is_open(it.to)) {
            let is_awaited =
                |writer: &TaskId| exchange.readers_of(writer.subtask).any(|it| self.has_work(it));
            let awaited = self.layout.tasks_of(exchange.from).filter(is_awaited);
            hosts.extend(awaited.filter_map(|writer| Some(self.readable(exchange, writer)?.run.host)));
        }
        for it in self.loops.iter().filter(|it| is_open(it.head)) {
            let carried = self.layout.tasks().filter(|id| it.carries(id.chain)).map(|id| &self.tasks[id]);
            hosts.extend(carried.filter_map(|task| Some(task.kept().or(task.kept_before())?.run.host)));
        }
        hosts
    }
}

//! One run of a batch job: which tasks wait, run or have finished, and where their output is.
//!
//! Invariant: what a finished task has read is what its writers last reported. A task that runs again may write
//! other rows, so those whose lanes differ then run again too. No other finished task does, unless its output is
//! lost and one that waits needs it.

mod exchanges;
mod loops;
mod placing;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use weir_dataflow::{Attempt, NodeIndex, Result};
use weir_proto::control::Problem;
use weir_proto::worker::{self, Finished, Release, Slot, TaskId, Trouble, command};

use self::exchanges::{Exchange, Role};
use self::loops::Looping;
use super::coordinator::Answers;
use super::leader::Context;
use super::retry::GiveUp;
use super::splits::{Assigner, source_of};
use super::step::{Found, on_wire};
use super::troubles::Troubles;
use super::{Connection, Layout};

/// One start of a task.
#[derive(Clone)]
struct Run {
    host: Connection,
    slot: Slot,
    attempt: Attempt,
}

struct Done {
    run: Run,
    report: Finished,
    /// Its host still has its lanes.
    is_kept: bool,
}

impl Done {
    fn release(&mut self, cx: &mut Context) {
        if std::mem::take(&mut self.is_kept) {
            let attempts = Vec::from_iter(on_wire(self.run.attempt));
            cx.step.send(self.run.host, command::Kind::Release(Release { attempts }));
        }
    }
}

#[derive(Default)]
enum State {
    #[default]
    Waiting,
    Running(Run),
    Finished,
}

#[derive(Default)]
struct Task {
    state: State,
    /// The last run that finished, also while the task has to run again.
    done: Option<Done>,
    /// In a loop, the run of the round before.
    before: Option<Done>,
    /// In this round, if it is in a loop.
    has_started: bool,
    has_failed: bool,
}

impl Task {
    fn is_waiting(&self) -> bool {
        matches!(self.state, State::Waiting)
    }

    fn is_finished(&self) -> bool {
        matches!(self.state, State::Finished)
    }

    fn run(&self) -> Option<&Run> {
        if let State::Running(run) = &self.state { Some(run) } else { None }
    }

    fn kept(&self) -> Option<&Done> {
        self.done.as_ref().filter(|done| done.is_kept)
    }

    fn kept_before(&self) -> Option<&Done> {
        self.before.as_ref().filter(|done| done.is_kept)
    }

    fn results(&mut self) -> impl Iterator<Item = &mut Done> {
        self.done.iter_mut().chain(&mut self.before)
    }
}

/// By chain and subtask.
struct Tasks(Vec<Vec<Task>>);

impl Index<TaskId> for Tasks {
    type Output = Task;

    fn index(&self, id: TaskId) -> &Task {
        &self.0[id.chain as usize][id.subtask as usize]
    }
}

impl IndexMut<TaskId> for Tasks {
    fn index_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.0[id.chain as usize][id.subtask as usize]
    }
}

pub struct Stages {
    /// Names the run, and is that of its first task.
    pub attempt: Attempt,
    pub next_attempt: Attempt,
    pub layout: Layout,
    /// The one that will end the job.
    pub checkpoint: u64,
    job_id: String,
    exchanges: Vec<Exchange>,
    tasks: Tasks,
    loops: Vec<Looping>,
    sources: Vec<Assigner>,
    troubles: Troubles,
}

impl Stages {
    pub fn new(cx: &Context, job_id: String, attempt: Attempt, checkpoint: u64) -> Self {
        let layout = Layout::new(cx.job, cx.steering.target());
        let chain = |chain| (0..layout.width(chain)).map(|_| Task::default()).collect();
        Self {
            attempt,
            next_attempt: attempt,
            checkpoint,
            job_id,
            exchanges: Exchange::all(cx.job, &layout),
            tasks: Tasks((0..cx.job.chains.len() as u32).map(chain).collect()),
            loops: Looping::all(cx.job),
            sources: Assigner::of_each_source(cx.job, &layout, cx.step, attempt, None),
            troubles: Troubles::default(),
            layout,
        }
    }

    /// Works out what has to run, and starts what can if it `may_start`.
    pub fn advance(&mut self, cx: &mut Context, may_start: bool) {
        self.sources.iter_mut().for_each(|source| source.advance(cx.step));
        while self.advance_loops(cx) | self.revive_writers(cx) {}
        if may_start {
            self.start_ready(cx);
        }
    }

    /// Returns whether a task that waits needed output that is lost.
    fn revive_writers(&mut self, cx: &mut Context) -> bool {
        let is_lost = |task: &Task| task.is_finished() && task.kept().is_none();
        let mut needed = Vec::new();
        for exchange in self.exchanges.iter().filter(|it| it.role != Role::Feedback && self.is_in_use(it)) {
            let lost = self.layout.tasks_of(exchange.from).filter(|&writer| is_lost(&self.tasks[writer]));
            needed.extend(
                lost.filter(|it| exchange.readers_of(it.subtask).any(|it| self.tasks[it].is_waiting())),
            );
        }
        needed.iter().for_each(|&task| self.reset(cx, task));
        !needed.is_empty()
    }

    /// Has the task run again, or for the first time.
    fn reset(&mut self, cx: &mut Context, id: TaskId) {
        self.stop(cx, id, State::Waiting);
        self.tasks[id].done.iter_mut().for_each(|done| done.release(cx));
    }

    /// Returns the run that this ends, if there is one.
    fn stop(&mut self, cx: &mut Context, id: TaskId, state: State) -> Option<Run> {
        let State::Running(run) = std::mem::replace(&mut self.tasks[id].state, state) else { return None };
        cx.workers.cancel(cx.step, run.host, run.attempt);
        if self.tasks[id].is_waiting() {
            // It may have finished meanwhile.
            Done { run: run.clone(), report: Finished::default(), is_kept: true }.release(cx);
        }
        self.troubles.forget(id);
        if let Some(source) = source_of(&mut self.sources, id.chain) {
            source.cancelled(id.subtask);
        }
        Some(run)
    }

    pub fn cancel(mut self, cx: &mut Context) {
        for id in self.layout.clone().tasks() {
            self.reset(cx, id);
            self.tasks[id].results().for_each(|done| done.release(cx));
        }
    }

    pub fn runs(&self, host: Connection, attempt: Option<worker::Attempt>, id: TaskId) -> bool {
        id.subtask < self.layout.width(id.chain)
            && self.tasks[id].run().is_some_and(|run| run.host == host && on_wire(run.attempt) == attempt)
    }

    /// Returns whether the task had failed before.
    pub fn finished(&mut self, cx: &mut Context, id: TaskId, report: Finished) -> bool {
        let Some(run) = self.stop(cx, id, State::Finished) else { return false };
        let lanes = report.lanes.clone();
        if let Some(earlier) = self.tasks[id].done.replace(Done { run, report, is_kept: true }) {
            let written = self.outputs_of(id.chain).filter(|exchange| exchange.role != Role::Feedback);
            let misled = Vec::from_iter(written.flat_map(|&exchange| {
                let differs = |position: u32| {
                    lanes.get(position as usize) != earlier.report.lanes.get(position as usize)
                };
                exchange
                    .readers_of(id.subtask)
                    .filter(move |reader| differs(exchange.position(reader.subtask)))
            }));
            misled.into_iter().for_each(|reader| self.input_changed(cx, id, reader));
        }
        std::mem::take(&mut self.tasks[id].has_failed)
    }

    pub fn failed(&mut self, cx: &mut Context, id: TaskId) {
        self.tasks[id].has_failed = true;
        self.reset(cx, id);
    }

    pub fn unreadable(&mut self, cx: &mut Context, attempt: worker::Attempt) {
        let results = self.tasks.0.iter_mut().flatten().flat_map(Task::results);
        results.filter(|done| on_wire(done.run.attempt) == Some(attempt)).for_each(|done| done.release(cx));
    }

    /// Gives up what runs and what is kept on `host`.
    pub fn vacate(&mut self, cx: &mut Context, host: Connection) {
        for id in self.layout.clone().tasks() {
            if self.tasks[id].run().is_some_and(|run| run.host == host) {
                self.failed(cx, id);
            }
            self.tasks[id].results().filter(|done| done.run.host == host).for_each(|done| done.release(cx));
        }
    }

    /// Those that run a task or keep any output, each with its name.
    pub fn hosts(&self) -> BTreeSet<(Connection, String)> {
        let runs = self.tasks.0.iter().flatten().flat_map(|task| {
            task.kept().into_iter().chain(task.kept_before()).map(|done| &done.run).chain(task.run())
        });
        let hosts = BTreeSet::from_iter(runs.map(|run| (run.host, &run.slot.task_manager)));
        hosts.into_iter().map(|(host, name)| (host, name.clone())).collect()
    }

    pub fn note_trouble(&mut self, cx: &Context, id: TaskId, trouble: Trouble) {
        self.troubles.note(cx.job, id, trouble);
    }

    pub fn discovered(
        &mut self,
        cx: &mut Context,
        node: NodeIndex,
        found: Result<Found>,
    ) -> Result<(), GiveUp> {
        let source = self.sources.iter_mut().find(|source| source.node == node);
        source.map_or(Ok(()), |source| source.discovered(cx.job, cx.step, self.checkpoint, found))
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.troubles.first().or(self.sources.iter().find_map(Assigner::problem))
    }

    /// Present once all tasks have finished.
    pub fn answers(&self) -> Option<Answers> {
        let answer =
            |id: TaskId| Some(((id.chain, id.subtask), self.tasks[id].done.as_ref()?.report.answer.clone()?));
        let is_over = self.tasks.0.iter().flatten().all(Task::is_finished);
        is_over.then(|| self.layout.tasks().filter_map(answer).collect())
    }
}

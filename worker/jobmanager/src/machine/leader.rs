//! The life of a job under the JobManager that owns its folder: one execution after another, then an end.
//!
//! Invariant: between two executions, and before the end, four things happen in order. The old tasks stop,
//! the append in flight is settled, all output that the latest entry lists is committed, and only then are
//! the sinks swept. So a sweep never takes output that a checkpoint counts on, and a new execution
//! starts from exactly the output that is visible.

mod autoscaling;
mod batch;
mod failover;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use weir_checkpoint::{Appended, Head};
use weir_dataflow::{Attempt, Error, Mode, NodeIndex, Result};
use weir_proto::control::{JobStatus, Phase, Problem, Recovery};
use weir_proto::worker::{Failure, TaskReport, failure, task_report};

use super::autoscaler::Autoscaler;
use super::coordinator::{Demand, Purpose};
use super::execution::{Deployment, Execution};
use super::handover::{Mover, Need};
use super::ledger::Ledger;
use super::prompts::Prompts;
use super::retry::{GiveUp, Impact, Retry};
use super::scheduler::{Placement, Scheduler};
use super::stages::Stages;
use super::steering::Steering;
use super::step::{Found, on_wire};
use super::workers::Workers;
use super::{Action, Connection, Job, Layout, Requests, Step, restore};

/// An execution that runs this long, or completes a checkpoint, resets the back-off.
const HEALTHY_RUN: Duration = Duration::from_secs(60);

/// What the leader works with, beside its own state.
pub struct Context<'a> {
    pub job: &'a Job,
    pub step: &'a mut Step,
    pub workers: &'a mut Workers,
    pub steering: &'a mut Steering,
    pub requests: Requests,
}

impl Context<'_> {
    fn purpose(&self) -> Purpose {
        match self.requests {
            Requests { stop: true, .. } => Purpose::Stop,
            Requests { leave: true, .. } => Purpose::Handover,
            Requests { .. } => Purpose::Periodic,
        }
    }
}

pub struct Leader {
    ledger: Ledger,
    scheduler: Scheduler,
    mover: Mover,
    prompts: Prompts,
    /// Made when the first load is reported.
    autoscaler: Option<Autoscaler>,
    execution: Option<Execution>,
    /// What a batch job has in its place, and the TaskManagers that those cannot do without.
    stages: Option<Stages>,
    needed_hosts: BTreeSet<Connection>,
    next_attempt: Attempt,
    next_checkpoint: u64,
    swept: bool,
    /// Tasks have been cancelled since the last sweep began.
    sweep_is_stale: bool,
    sweep: Retry,
    restart: Retry,
    /// The attempts that have just failed, while their tasks may still tell why.
    failed_attempts: Vec<Attempt>,
    /// Set once the job has given up on its tasks. It still commits and sweeps, if that works at once.
    given_up: Option<Problem>,
    restarts: u64,
    last_recovery: Option<Recovery>,
}

impl Leader {
    /// `prepared` is where the files were fetched in standby.
    pub fn new(fence: Arc<Head>, prepared: Option<Placement>) -> Self {
        Self {
            scheduler: Scheduler::default(),
            mover: Mover::new(prepared),
            prompts: Prompts::default(),
            autoscaler: None,
            execution: None,
            stages: None,
            needed_hosts: BTreeSet::new(),
            next_attempt: Attempt { epoch: fence.epoch(), number: 1 },
            next_checkpoint: fence.latest().map_or(1, |latest| latest.id + 1),
            swept: false,
            sweep_is_stale: false,
            sweep: Retry::default(),
            restart: Retry::default(),
            failed_attempts: Vec::new(),
            given_up: None,
            restarts: 0,
            last_recovery: None,
            ledger: Ledger::new(fence),
        }
    }

    /// Returns the job's last phase once it has ended well.
    pub fn advance(&mut self, cx: &mut Context) -> Result<Option<Phase>, GiveUp> {
        self.ledger.advance(cx.step);
        let next_id = self.execution.as_ref().map_or(self.next_checkpoint, |it| it.coordinator.next_id());
        self.prompts.advance(cx, self.ledger.head(), next_id);
        self.run(cx);
        self.recover(cx);
        self.run_stages(cx);
        if self.execution.is_some() || self.stages.is_some() {
            return Ok(None);
        }
        let is_stuck = self.ledger.problem().or(self.sweep.problem()).is_some();
        let is_tidy = self.tidy(cx);
        let head = self.ledger.head();
        let (finished, stopped) = (head.is_finished(), head.is_stopped() || cx.requests.stop);
        match &self.given_up {
            Some(problem) if is_tidy || is_stuck => Err(GiveUp(problem.clone())),
            _ if !is_tidy => Ok(None),
            _ if finished => Ok(self.ledger.close(cx.step, false).then_some(Phase::Finished)),
            _ if stopped => Ok(self.ledger.close(cx.step, true).then_some(Phase::Stopped)),
            _ if cx.requests.leave => Ok(self.ledger.close(cx.step, false).then_some(Phase::Stopped)),
            _ if cx.job.graph.mode == Mode::Batch => {
                let job_id = head.entry.job_id.clone();
                self.stages = Some(Stages::new(cx, job_id, self.next_attempt, self.next_checkpoint));
                self.run_stages(cx);
                Ok(None)
            }
            _ => {
                self.deploy(cx);
                Ok(None)
            }
        }
    }

    /// Drives the execution, or ends it if its work is done.
    fn run(&mut self, cx: &mut Context) {
        let Some(execution) = &mut self.execution else { return };
        let (head, was_running) = (self.ledger.head(), execution.running_since().is_some());
        if head.is_finished() || head.is_stopped() || (cx.requests.end_the_run() && !was_running) {
            return self.cancel(cx);
        }
        let need = self.mover.advance(cx, execution, &self.ledger, &self.scheduler);
        let demand = Demand {
            purpose: match (need, cx.purpose()) {
                (Need::Cancel, _) => return self.cancel(cx),
                (Need::Pause, Purpose::Periodic) => Purpose::Handover,
                (_, purpose) => purpose,
            },
            at_once: need == Need::Checkpoint || self.prompts.is_due(cx, head, execution.running_since()),
            moving: self.mover.is_moving(cx.step),
            parallelism: cx.steering.target(),
        };
        if let Err(reason) = execution.advance(cx.job, cx.step, &self.ledger, demand) {
            return self.give_up(cx, reason);
        }
        let Some(since) = execution.running_since() else { return };
        if !was_running {
            self.last_recovery = execution.recovery().or(self.last_recovery);
            // A permanent problem stays until the run proves healthy, or a poison row would make it flap.
            self.restart.hide_transient();
            self.mover.arrived(cx.step, execution.layout.parallelism);
            // What waited for the tasks to run can start now.
            return self.run(cx);
        }
        if cx.step.is_due(since + HEALTHY_RUN) {
            self.restart.relax();
        }
    }

    /// Returns whether nothing of earlier attempts is left.
    fn tidy(&mut self, cx: &mut Context) -> bool {
        if !(cx.workers.are_idle(cx.step) && self.ledger.is_settled()) {
            return false;
        }
        if !self.swept && self.sweep.start(cx.step) {
            let job_id = self.ledger.head().entry.job_id.clone();
            let running = self.execution.as_ref().map(|it| it.regions.attempts()).unwrap_or_default();
            cx.step.act(Action::Sweep { job_id, current: self.next_attempt, running });
            self.sweep_is_stale = false;
        }
        self.swept
    }

    fn deploy(&mut self, cx: &mut Context) {
        if !self.restart.is_due(cx.step) {
            return;
        }
        let Some(parallelism) = self.mover.parallelism(cx) else { return };
        let (head, attempt) = (self.ledger.head(), self.next_attempt);
        let layout = Layout::new(cx.job, parallelism);
        let tasks = restore::tasks(cx.job, &layout, head.latest());
        let prepared = self.mover.take_prepared();
        let Some(placement) = self.scheduler.place(cx.step, cx.workers, layout.slots(), &tasks, prepared)
        else {
            return;
        };
        let checkpoint = head.latest().map(|checkpoint| checkpoint.id);
        let rows_read = head.latest().and_then(|checkpoint| Some(checkpoint.counts?.rows_read));
        tracing::info!(
            attempt.epoch,
            attempt.number,
            checkpoint,
            rows_read,
            parallelism,
            "deploying the job's tasks"
        );
        let deployment =
            Deployment { attempt, layout, placement, tasks, next_checkpoint: self.next_checkpoint };
        let execution = self.execution.insert(Execution::deploy(cx.job, cx.step, head, deployment));
        self.next_attempt = execution.next_attempt;
        self.failed_attempts.clear();
    }

    /// Ends the execution, and with it the checkpoint that is being collected.
    pub fn cancel(&mut self, cx: &mut Context) {
        if let Some(stages) = self.stages.take() {
            // The next run's enumerators are told apart by its first attempt.
            self.next_attempt = Attempt { number: stages.next_attempt.number + 1, ..stages.next_attempt };
            stages.cancel(cx);
            self.needed_hosts.clear();
            self.vacated(cx);
        }
        let Some(execution) = self.execution.take() else { return };
        self.next_checkpoint = execution.coordinator.next_id();
        self.vacated(cx);
        for (host, attempt) in execution.coordinator.recipients {
            cx.workers.cancel(cx.step, host, attempt);
        }
    }

    /// Notes that some or all of the tasks are being cancelled.
    fn vacated(&mut self, cx: &Context) {
        self.scheduler.vacated(cx.step, cx.workers);
        self.mover.vacated();
        (self.swept, self.sweep_is_stale) = (false, true);
    }

    fn give_up(&mut self, cx: &mut Context, GiveUp(problem): GiveUp) {
        self.cancel(cx);
        self.given_up = Some(problem);
    }

    pub fn report(&mut self, cx: &mut Context, from: Connection, report: TaskReport) {
        let TaskReport { attempt, task: Some(task), kind: Some(kind) } = report else { return };
        if self.stages.as_ref().is_some_and(|stages| stages.runs(from, attempt, task)) {
            return self.report_of_stage(cx, task, kind);
        }
        let current = self.execution.as_mut();
        let current = current.filter(|it| it.runs(from, attempt, task));
        match (current, kind) {
            (Some(execution), task_report::Kind::Failed(failure)) => {
                let failed = execution.regions.attempt_of(task);
                self.fail(cx, failed.as_slice(), task_problem(cx.job, &failure));
            }
            (Some(_), task_report::Kind::Load(load)) => self.measure(cx, task, load),
            (Some(execution), kind) => {
                if let Err(reason) = execution.report(cx.job, cx.step, &mut self.ledger, task, kind) {
                    self.give_up(cx, reason);
                }
            }
            // A task's neighbours may report their broken channels before it reports the cause.
            (None, task_report::Kind::Failed(failure))
                if failure.kind() != failure::Kind::Transient
                    && self.failed_attempts.iter().any(|failed| on_wire(*failed) == attempt) =>
            {
                self.fail(cx, &[], task_problem(cx.job, &failure));
            }
            (None, _) => {}
        }
    }

    pub fn discovered(
        &mut self,
        cx: &mut Context,
        attempt: Attempt,
        source: NodeIndex,
        found: Result<Found>,
    ) {
        let outcome = match (&mut self.execution, &mut self.stages) {
            (Some(it), _) if it.attempt == attempt => it.discovered(cx.job, cx.step, source, found),
            (_, Some(it)) if it.attempt == attempt => it.discovered(cx, source, found),
            _ => Ok(()),
        };
        if let Err(reason) = outcome {
            self.give_up(cx, reason);
        }
    }

    pub fn appended(&mut self, cx: &mut Context, reply: Result<Appended>) -> Result<(), GiveUp> {
        if let Some(checkpoint) = self.ledger.appended(cx.job, cx.step, reply, self.impact(cx))?
            && let Some(execution) = &self.execution
        {
            execution.coordinator.completed(cx.step, checkpoint);
            if execution.regions.are_up() {
                self.restart.succeeded();
            }
        }
        Ok(())
    }

    pub fn committed(&mut self, cx: &Context, reply: Result<()>) -> Result<(), GiveUp> {
        self.ledger.committed(cx.job, cx.step, reply, self.impact(cx))
    }

    pub fn cleaned_up(&mut self, cx: &Context, reply: Result<()>) {
        self.ledger.cleaned_up(cx.job, reply);
    }

    pub fn swept(&mut self, cx: &Context, reply: Result<()>) -> Result<(), GiveUp> {
        if let Err(error) = reply {
            let problem = self.given_up.clone().unwrap_or_else(|| cx.job.problem("SweepFailing", &error));
            return self.sweep.failed(cx.job, cx.step, problem, Impact::Blocking);
        }
        self.sweep.succeeded();
        self.swept = !self.sweep_is_stale;
        Ok(())
    }

    /// Of a failed append or commit.
    fn impact(&self, cx: &Context) -> Impact {
        self.execution.as_ref().map_or(Impact::Blocking, |execution| execution.purpose(cx.purpose()).impact())
    }

    pub fn slots_on(&self, host: Connection) -> u32 {
        let of_stages = self.stages.as_ref().map_or(0, |stages| stages.slots_on(host));
        self.execution.as_ref().map_or(of_stages, |execution| execution.placement.slots_on(host))
    }

    /// Whether the job would lose work with this TaskManager.
    pub fn relies_on(&self, host: Connection) -> bool {
        self.slots_on(host) > 0 || self.needed_hosts.contains(&host)
    }

    /// Whether a TaskManager that runs no task may yet be given one.
    pub fn may_need(&self, host: Connection) -> bool {
        let is_starting = self.execution.as_ref().and_then(Execution::running_since).is_none();
        self.stages.is_none() && (is_starting || self.mover.may_need(host))
    }

    /// `slots` are those of the target parallelism.
    pub fn status(&self, slots: u32, stop: bool) -> JobStatus {
        let (head, execution) = (self.ledger.head(), self.execution.as_ref());
        let stages = self.stages.as_ref();
        let phase = match execution {
            _ if stop || head.is_stopped() => Phase::Stopping,
            Some(execution) if execution.running_since().is_some() => Phase::Running,
            Some(execution) if !execution.regions.are_up() => Phase::Restarting,
            None if stages.is_some_and(|stages| stages.next_attempt > stages.attempt) => Phase::Running,
            // Only the last commit is left, which belongs to the run.
            None if head.is_finished() => Phase::Running,
            None if self.restart.problem().is_some() || self.given_up.is_some() => Phase::Restarting,
            Some(_) | None => Phase::Deploying,
        };
        let problems = [
            self.ledger.problem(),
            self.sweep.problem(),
            execution.and_then(Execution::problem),
            stages.and_then(Stages::problem),
            self.mover.problem(),
            self.restart.problem(),
        ];
        let needs_slots = execution.is_some() || !(stop || head.is_stopped() || head.is_finished());
        JobStatus {
            phase: phase.into(),
            wanted_slots: if needs_slots { stages.map_or(slots, Stages::wanted_slots) } else { 0 },
            parallelism: execution
                .map(|it| &it.layout)
                .or(stages.map(|it| &it.layout))
                .map_or(0, |it| it.parallelism),
            task_managers: Vec::new(),
            last_checkpoint: self.ledger.last_checkpoint(),
            last_recovery: self.last_recovery,
            problem: problems.into_iter().flatten().min_by_key(|problem| !problem.permanent).cloned(),
            restarts: self.restarts,
            last_handover: self.mover.last(),
            checkpoint_request_met: self.prompts.met(),
            ..JobStatus::default()
        }
    }
}

fn lost_problem(job: &Job, name: &str) -> Problem {
    let error = Error::transient(format!("lost TaskManager {name}; its log or its pod may tell why"));
    job.problem("TaskManagerLost", &error)
}

fn task_problem(job: &Job, failure: &Failure) -> Problem {
    match failure.kind() {
        failure::Kind::Transient => job.problem("TaskFailed", &Error::transient(&failure.message)),
        failure::Kind::Invalid => job.problem("TaskFailed", &Error::invalid(&failure.message)),
        failure::Kind::Damaged => job.problem("StateDamaged", &Error::damaged(&failure.message)),
    }
}

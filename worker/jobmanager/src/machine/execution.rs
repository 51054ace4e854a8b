//! One run of the job at one parallelism: the regions that are deployed, and what their tasks report.
//!
//! Invariant: a report counts only if it names the attempt that runs its task, and comes from the TaskManager
//! that was given it. Checkpoints are triggered only while every task runs and every source has its first
//! splits.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use weir_checkpoint::Head;
use weir_dataflow::{Attempt, NodeIndex, Result};
use weir_proto::control::{Problem, Recovery};
use weir_proto::worker::{self, Align, Deploy, Task, TaskId, command, task_report};

use super::alignment::Alignments;
use super::coordinator::{Answers, Coordinator, Demand, Purpose};
use super::ledger::Ledger;
use super::regions::{Region, Regions};
use super::retry::GiveUp;
use super::scheduler::Placement;
use super::splits::{Assigner, source_of};
use super::step::{Found, on_wire};
use super::troubles::Troubles;
use super::workers::Workers;
use super::{Connection, Job, Layout, Step};

pub struct Execution {
    /// The first attempt of the first region, which names the execution.
    pub attempt: Attempt,
    pub next_attempt: Attempt,
    pub regions: Regions,
    pub layout: Layout,
    pub placement: Placement,
    pub coordinator: Coordinator,
    sources: Vec<Assigner>,
    alignments: Alignments,
    troubles: Troubles,
    starting: HashSet<TaskId>,
    undrained: HashSet<TaskId>,
    /// Present if the regions that started last did so from a checkpoint.
    recovery: Option<Recovery>,
    running_since: Option<Instant>,
}

/// What an execution is made of.
pub struct Deployment {
    pub attempt: Attempt,
    pub layout: Layout,
    pub placement: Placement,
    pub tasks: Vec<Task>,
    pub next_checkpoint: u64,
}

impl Execution {
    pub fn deploy(job: &Job, step: &mut Step, head: &Head, deployment: Deployment) -> Self {
        let Deployment { attempt, layout, placement, tasks, next_checkpoint } = deployment;
        let mut execution = Self {
            attempt,
            next_attempt: attempt,
            regions: Regions::new(job, &layout),
            coordinator: Coordinator::new(&layout, next_checkpoint),
            placement,
            sources: Assigner::of_each_source(job, &layout, step, attempt, head.latest()),
            alignments: Alignments::new(job, &layout),
            troubles: Troubles::default(),
            starting: layout.tasks().collect(),
            undrained: layout.tasks().collect(),
            recovery: head.latest().map(|_| Recovery::default()),
            running_since: None,
            layout,
        };
        execution.start_regions(job, step, head, tasks);
        execution.sources.iter_mut().for_each(|source| source.advance(step));
        execution
    }

    /// Deploys the regions that are down. `tasks` are the job's, with their state in the latest checkpoint.
    pub fn start_regions(&mut self, job: &Job, step: &mut Step, head: &Head, tasks: Vec<Task>) {
        let mut tasks: HashMap<_, _> = tasks.into_iter().filter_map(|task| Some((task.id?, task))).collect();
        for region in self.regions.all.iter_mut().filter(|region| region.attempt.is_none()) {
            region.attempt = Some(self.next_attempt);
            self.next_attempt.number += 1;
            for (host, attempt) in region.recipients(&self.placement) {
                let here = region.tasks.iter().filter(|task| self.placement.of_slot(task.subtask) == host);
                let deploy = Deploy {
                    attempt: on_wire(attempt),
                    job_id: head.entry.job_id.clone(),
                    run_id: job.fresh_id.clone(),
                    checkpoint_url: job.checkpoint_url.clone(),
                    parallelism: self.layout.slots(),
                    slots: self.placement.slots(),
                    checkpoint: head.latest().map(|checkpoint| checkpoint.id),
                    at_least_once: job.at_least_once,
                    tasks: here.clone().filter_map(|task| tasks.remove(task)).collect(),
                };
                step.send(host, command::Kind::Deploy(deploy));
                for task in here {
                    if let Some(source) = source_of(&mut self.sources, task.chain) {
                        source.deployed(step, task.subtask, host, attempt);
                    }
                }
            }
        }
        self.coordinator.recipients = self.regions.recipients(&self.placement);
        self.recovery = self.recovery.or(head.latest().map(|_| Recovery::default()));
    }

    /// Cancels the regions that run one of `attempts`, and with them the checkpoint that is being collected.
    pub fn cancel_regions(&mut self, step: &mut Step, workers: &mut Workers, attempts: &[Attempt]) {
        let is_meant = |region: &&mut Region| region.attempt.is_some_and(|it| attempts.contains(&it));
        for region in self.regions.all.iter_mut().filter(is_meant) {
            for (host, attempt) in region.recipients(&self.placement) {
                workers.cancel(step, host, attempt);
            }
            region.attempt = None;
            self.starting.extend(&region.tasks);
            self.undrained.extend(&region.tasks);
            for task in &region.tasks {
                self.troubles.forget(*task);
                self.alignments.cancelled(*task);
                if let Some(source) = source_of(&mut self.sources, task.chain) {
                    source.cancelled(task.subtask);
                }
            }
        }
        self.coordinator.recipients = self.regions.recipients(&self.placement);
        self.coordinator.abandon(step);
        if self.running_since.take().is_some() {
            self.recovery = None;
        }
    }

    /// Since when all regions have run.
    pub fn running_since(&self) -> Option<Instant> {
        self.running_since
    }

    /// Present once a restore is complete.
    pub fn recovery(&self) -> Option<Recovery> {
        self.recovery.filter(|_| self.running_since.is_some())
    }

    pub fn problem(&self) -> Option<&Problem> {
        let of_sources = self.sources.iter().find_map(Assigner::problem);
        self.troubles.first().or(of_sources).or(self.coordinator.problem())
    }

    /// What the next checkpoint is for.
    pub fn purpose(&self, wanted: Purpose) -> Purpose {
        if self.undrained.is_empty() { Purpose::Finish } else { wanted }
    }

    pub fn advance(
        &mut self,
        job: &Job,
        step: &mut Step,
        ledger: &Ledger,
        demand: Demand,
    ) -> Result<(), GiveUp> {
        self.sources.iter_mut().for_each(|source| source.advance(step));
        if !self.starting.is_empty() || !self.sources.iter().all(Assigner::has_assigned) {
            return Ok(());
        }
        if self.running_since.is_none() {
            self.running_since = Some(step.now);
            self.recovery = self.recovery.map(|recovery| Recovery { unix_ms: step.unix_ms, ..recovery });
        }
        let enumerators = self.sources.iter().filter_map(|source| Some((source.node, source.snapshot()?)));
        let demand = Demand { purpose: self.purpose(demand.purpose), ..demand };
        self.coordinator.advance(job, step, ledger, demand, enumerators)
    }

    pub fn runs(&self, host: Connection, attempt: Option<worker::Attempt>, task: TaskId) -> bool {
        self.regions.attempt_of(task).is_some_and(|running| on_wire(running) == attempt)
            && self.placement.of_slot(task.subtask) == host
    }

    /// `task` must be one that this execution [runs](Self::runs).
    pub fn report(
        &mut self,
        job: &Job,
        step: &mut Step,
        ledger: &mut Ledger,
        task: TaskId,
        report: task_report::Kind,
    ) -> Result<(), GiveUp> {
        match report {
            task_report::Kind::Running(running) => {
                if self.starting.remove(&task)
                    && let Some(recovery) = &mut self.recovery
                {
                    recovery.local_bytes += running.local_bytes;
                    recovery.downloaded_bytes += running.downloaded_bytes;
                }
            }
            task_report::Kind::SourceProgress(progress) => {
                if let Some(source) = source_of(&mut self.sources, task.chain) {
                    source.progressed(step, task.subtask, progress);
                }
                for (task, watermark) in self.alignments.progressed(task, &progress) {
                    if let Some(attempt) = self.regions.attempt_of(task) {
                        let align = Align { attempt: on_wire(attempt), task: Some(task), watermark };
                        step.send(self.placement.of_slot(task.subtask), command::Kind::Align(align));
                    }
                }
            }
            task_report::Kind::Trouble(trouble) => self.troubles.note(job, task, trouble),
            task_report::Kind::Acknowledged(answer) => {
                if let Some(answers) = self.coordinator.acknowledged(job, step, ledger, task, answer) {
                    self.note_splits(answers);
                }
            }
            task_report::Kind::Declined(declined) => {
                self.coordinator.abort(job, step, declined.checkpoint, &declined.reason)?;
            }
            task_report::Kind::Drained(_) => {
                self.undrained.remove(&task);
            }
            // A failure may end the execution, so it is for its owner to handle.
            task_report::Kind::Failed(_) => {}
            // It is for the autoscaler, which outlives the attempt.
            task_report::Kind::Load(_) => {}
            // Only the tasks of a batch job send these.
            task_report::Kind::Finished(_) | task_report::Kind::Unreadable(_) => {}
        }
        Ok(())
    }

    fn note_splits(&mut self, answers: Answers) {
        for ((chain, subtask), answer) in answers {
            if let Some(source) = source_of(&mut self.sources, chain) {
                let states = answer.operators.into_iter().filter_map(|state| state.source);
                source.checkpointed(
                    answer.checkpoint,
                    subtask,
                    states.flat_map(|state| state.splits).collect(),
                );
            }
        }
    }

    pub fn discovered(
        &mut self,
        job: &Job,
        step: &mut Step,
        node: NodeIndex,
        found: Result<Found>,
    ) -> Result<(), GiveUp> {
        let source = self.sources.iter_mut().find(|source| source.node == node);
        source.map_or(Ok(()), |source| source.discovered(job, step, self.coordinator.next_id(), found))
    }
}

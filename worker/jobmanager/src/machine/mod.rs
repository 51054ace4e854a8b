//! Every decision that a JobManager makes, as a state machine with no clock, socket or store.
//!
//! Invariant: an event only records what has happened. What to do next is then derived from the whole
//! state, the same way after any event, so no order of events can make the machine miss a step.

mod alignment;
mod autoscaler;
mod coordinator;
mod execution;
mod fit;
mod handover;
mod job;
mod layout;
mod leader;
mod ledger;
mod prefetch;
mod prompts;
mod regions;
mod restore;
mod retry;
mod rewind;
mod room;
mod scheduler;
mod splits;
mod stages;
mod standby;
mod steering;
mod step;
mod takeover;
mod troubles;
mod watermarks;
mod workers;

use weir_checkpoint::Head;
use weir_dataflow::Mode;
use weir_proto::control::{JobStatus, Phase, Problem, TaskManager};
use weir_proto::worker::{Register, report};

pub use fit::{Fit, Loss, Stateful};
pub use job::{Job, folder_error};
use layout::Layout;
use leader::{Context, Leader};
use retry::GiveUp;
use room::INSUFFICIENT_SLOTS;
use standby::Standby;
use steering::Steering;
pub use step::{Action, Connection, Event, Found, Step};
use takeover::{Outcome, Takeover};
use workers::{Worker, Workers};

/// What has been asked for. Only a promotion can lapse.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    promoted: bool,
    stop: bool,
    leave: bool,
}

impl Requests {
    fn end_the_run(self) -> bool {
        self.stop || self.leave
    }
}

enum Stage {
    Takeover(Takeover),
    Leading(Box<Leader>),
    Ended(JobStatus),
}

impl Stage {
    fn leader(&self) -> Option<&Leader> {
        if let Self::Leading(leader) = self { Some(leader) } else { None }
    }
}

pub struct Machine {
    job: Job,
    stage: Stage,
    requests: Requests,
    steering: Steering,
    standby: Standby,
    workers: Workers,
    /// Why the last TaskManager to register was turned away.
    rejection: Option<Problem>,
}

impl Machine {
    /// Does nothing before its first event, which may be a tick.
    pub fn new(job: Job) -> Self {
        let stage = Stage::Takeover(Takeover::default());
        Self {
            steering: Steering::new(&job),
            standby: Standby::default(),
            job,
            stage,
            requests: Requests::default(),
            workers: Workers::default(),
            rejection: None,
        }
    }

    pub fn handle(&mut self, step: &mut Step, event: Event) {
        match self.record(step, event).and_then(|()| self.advance(step)) {
            Ok(None) => {}
            Ok(Some(phase)) => self.end(step, phase, None),
            Err(GiveUp(problem)) => self.end(step, Phase::Failed, Some(problem)),
        }
        let leader = self.stage.leader();
        self.workers.dismiss(step, |host| leader.is_some_and(|leader| leader.relies_on(host)));
    }

    fn record(&mut self, step: &mut Step, event: Event) -> Result<(), GiveUp> {
        match event {
            Event::Promote => self.requests.promoted = true,
            Event::Stop => self.requests.stop = true,
            Event::Leave => self.requests.leave = true,
            Event::Steer(directions) => self.steering.steer(&self.job, directions),
            Event::Report(from, report::Kind::Register(register)) => self.register(step, from, register)?,
            Event::Report(from, report::Kind::Cancelled(reply)) => self.workers.cancelled(from, reply),
            Event::Report(from, report::Kind::Prefetched(reply)) => self.workers.prefetched(from, reply),
            Event::Report(from, report::Kind::Leaving(_)) => self.workers.leaving(step, from),
            Event::Detached(connection) => self.detach(step, connection),
            event => self.record_in_stage(step, event)?,
        }
        Ok(())
    }

    fn record_in_stage(&mut self, step: &mut Step, event: Event) -> Result<(), GiveUp> {
        let Self { job, requests, workers, steering, .. } = self;
        let cx = &mut Context { job, step, workers, steering, requests: *requests };
        match (&mut self.stage, event) {
            (Stage::Takeover(takeover), Event::Read(head)) => {
                if let Ok(Some(head)) = &head {
                    cx.steering.resume(cx.job, head);
                }
                if let Ok(head) = &head {
                    // The operator may have given up on this pod since, and promoted the one that has fenced.
                    requests.promoted &= !takeover.sees_new_owner(head.as_ref().map_or(0, Head::epoch));
                }
                self.standby.read(cx.step);
                takeover.read(cx.job, cx.step, *requests, head)?
            }
            (Stage::Takeover(takeover), Event::Located(start)) => takeover.located(cx.job, cx.step, start)?,
            (Stage::Takeover(takeover), Event::Appended(reply)) => {
                takeover.appended(cx.job, cx.step, reply)?
            }
            (Stage::Leading(leader), Event::Appended(reply)) => leader.appended(cx, reply)?,
            (Stage::Leading(leader), Event::Committed(reply)) => leader.committed(cx, reply)?,
            (Stage::Leading(leader), Event::Swept(reply)) => leader.swept(cx, reply)?,
            (Stage::Leading(leader), Event::CleanedUp(reply)) => leader.cleaned_up(cx, reply),
            (Stage::Leading(leader), Event::Report(from, report::Kind::Task(report))) => {
                leader.report(cx, from, report);
            }
            (Stage::Leading(leader), Event::Discovered { attempt, source, found }) => {
                leader.discovered(cx, attempt, source, found);
            }
            // A tick, or a reply to a stage that is over.
            _ => {}
        }
        Ok(())
    }

    /// Returns the job's last phase once it has ended well.
    fn advance(&mut self, step: &mut Step) -> Result<Option<Phase>, GiveUp> {
        self.workers.drain(step, &self.steering.directions().draining);
        if let Stage::Takeover(takeover) = &mut self.stage {
            match takeover.advance(&self.job, step, self.requests) {
                Some(Outcome::Owner(fence)) => {
                    self.stage = Stage::Leading(Box::new(Leader::new(fence, self.standby.promote())));
                }
                Some(Outcome::Ended(phase)) => return Ok(Some(phase)),
                None if self.requests.leave => return Ok(Some(Phase::Stopped)),
                None if takeover.standby().is_some() => {
                    if self.standby.is_stale(step) {
                        takeover.refresh(step);
                    }
                    let Self { job, requests, workers, steering, .. } = self;
                    let cx = &mut Context { job, step, workers, steering, requests: *requests };
                    self.standby.advance(cx, takeover.standby().flatten());
                }
                None => {}
            }
        }
        self.with_leader(step, Leader::advance).unwrap_or(Ok(None))
    }

    fn with_leader<T>(
        &mut self,
        step: &mut Step,
        work: impl FnOnce(&mut Leader, &mut Context) -> T,
    ) -> Option<T> {
        let Self { job, stage: Stage::Leading(leader), requests, workers, steering, .. } = self else {
            return None;
        };
        Some(work(leader, &mut Context { job, step, workers, steering, requests: *requests }))
    }

    fn register(&mut self, step: &mut Step, from: Connection, register: Register) -> Result<(), GiveUp> {
        match self.workers.register(&self.job, from, register) {
            Ok(replaced) => {
                self.rejection = None;
                if let Some(earlier) = replaced {
                    step.act(Action::Disconnect(
                        earlier,
                        "another process has registered under this name".into(),
                    ));
                    self.detach(step, earlier);
                }
            }
            Err(error) => {
                let problem = self.job.problem("TaskManagerMismatch", &error);
                step.act(Action::Disconnect(from, problem.message.clone()));
                // Under the operator, it may be a pod of another revision that is on its way out.
                if !self.job.supervised && !matches!(self.stage, Stage::Ended(_)) {
                    return Err(GiveUp(Problem { permanent: true, ..problem }));
                }
                self.rejection = Some(problem);
            }
        }
        Ok(())
    }

    fn detach(&mut self, step: &mut Step, connection: Connection) {
        if let Some(worker) = self.workers.remove(connection) {
            self.with_leader(step, |leader, cx| leader.lost(cx, connection, &worker.name));
        }
    }

    fn end(&mut self, step: &mut Step, phase: Phase, problem: Option<Problem>) {
        self.with_leader(step, Leader::cancel);
        let last = self.status();
        self.stage = Stage::Ended(JobStatus {
            phase: phase.into(),
            wanted_slots: 0,
            prepared: false,
            problem,
            ..last
        });
    }

    pub fn status(&self) -> JobStatus {
        let slots = self.steering.wanted_slots(&self.job);
        let mut status = match &self.stage {
            Stage::Takeover(takeover) => takeover.status(slots),
            Stage::Leading(leader) => leader.status(slots, self.requests.end_the_run()),
            Stage::Ended(status) => status.clone(),
        };
        if status.phase() == Phase::Standby {
            status.prepared = self.standby.is_prepared();
            status.problem = status.problem.or_else(|| self.standby.problem().cloned());
        }
        let is_unexplained = status.problem.as_ref().is_none_or(|it| it.reason == INSUFFICIENT_SLOTS);
        if is_unexplained && self.workers.usable_slots() < status.wanted_slots {
            status.problem = self.rejection.clone().or(status.problem);
        }
        JobStatus {
            task_managers: self
                .workers
                .iter()
                .map(|(host, worker)| self.task_manager(host, worker))
                .collect(),
            problem: status.problem.or_else(|| self.steering.problem().cloned()),
            directions: Some(self.steering.directions().clone()),
            target_parallelism: self.steering.target(),
            batch: self.job.graph.mode == Mode::Batch,
            ..status
        }
    }

    fn task_manager(&self, host: Connection, worker: &Worker) -> TaskManager {
        let used_slots = self.stage.leader().map_or(0, |leader| leader.slots_on(host));
        let may_be_needed = match &self.stage {
            Stage::Leading(leader) if leader.relies_on(host) => true,
            _ if worker.is_draining() => false,
            Stage::Takeover(_) => self.standby.may_need(host),
            Stage::Leading(leader) => leader.may_need(host),
            Stage::Ended(_) => false,
        };
        TaskManager {
            name: worker.name.clone(),
            slots: worker.slots,
            used_slots,
            draining: worker.is_draining(),
            released: !worker.is_cancelling() && !may_be_needed,
        }
    }
}

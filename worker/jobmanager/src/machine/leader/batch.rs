//! The leader's side of a batch job: its failures, and the one checkpoint that ends it.
//!
//! Invariant: nothing is committed or swept until every task has finished, so a job that fails or is stopped
//! commits nothing. A failure that would recur ends the job, under the operator too.

use weir_proto::control::Problem;
use weir_proto::worker::{TaskId, task_report};

use super::{Context, Leader, lost_problem, task_problem};
use crate::machine::coordinator::last_checkpoint;
use crate::machine::retry::{GiveUp, Impact};

impl Leader {
    /// Drives the stages, or ends them if their work is done or no longer wanted.
    pub(super) fn run_stages(&mut self, cx: &mut Context) {
        let Some(stages) = &self.stages else { return };
        let is_rescaled = stages.layout.parallelism != cx.steering.target();
        if self.ledger.head().is_finished() || cx.requests.end_the_run() || is_rescaled {
            return self.cancel(cx);
        }
        if self.ledger.is_appending() {
            return;
        }
        self.notice_losses(cx);
        let Some(stages) = &mut self.stages else { return };
        let may_start = self.restart.is_due(cx.step);
        stages.advance(cx, may_start);
        self.needed_hosts = stages.needed_hosts();
        if let Some(answers) = stages.answers() {
            let base = self.ledger.head().latest();
            let (checkpoint, output) =
                last_checkpoint(cx.job, cx.step, stages.checkpoint, stages.layout.parallelism, answers, base);
            self.ledger.record(checkpoint, output, false);
            self.ledger.advance(cx.step);
        }
    }

    /// Gives up the TaskManagers that are gone, and those that have to go.
    fn notice_losses(&mut self, cx: &mut Context) {
        cx.workers.are_idle(cx.step);
        for (host, name) in self.stages.iter().flat_map(|stages| stages.hosts()).collect::<Vec<_>>() {
            let is_attached = cx.workers.iter().any(|(attached, _)| attached == host);
            let is_overdue = cx.workers.deadlines(&[host]).is_some_and(|it| cx.step.is_due(it.end));
            if let Some(stages) = self.stages.as_mut().filter(|_| !is_attached || is_overdue) {
                stages.vacate(cx, host);
                if self.needed_hosts.contains(&host) {
                    self.stage_failed(cx, lost_problem(cx.job, &name));
                }
            }
        }
    }

    /// `task` must be one that the stages run.
    pub(super) fn report_of_stage(&mut self, cx: &mut Context, task: TaskId, report: task_report::Kind) {
        let Some(stages) = &mut self.stages else { return };
        match report {
            task_report::Kind::Running(_) if self.restart.is_due(cx.step) => self.restart.hide_transient(),
            task_report::Kind::Trouble(trouble) => stages.note_trouble(cx, task, trouble),
            task_report::Kind::Unreadable(attempt) => stages.unreadable(cx, attempt),
            task_report::Kind::Finished(finished) => {
                let had_failed = stages.finished(cx, task, finished);
                if had_failed {
                    self.restart.succeeded();
                }
            }
            task_report::Kind::Failed(failure) => {
                stages.failed(cx, task);
                self.stage_failed(cx, task_problem(cx.job, &failure));
            }
            _ => {}
        }
    }

    /// Failures that come during the back-off count as one.
    fn stage_failed(&mut self, cx: &mut Context, problem: Problem) {
        if problem.permanent {
            return self.give_up(cx, GiveUp(problem));
        }
        if self.restart.is_due(cx.step) {
            self.restarts += 1;
            if let Err(reason) = self.restart.failed(cx.job, cx.step, problem, Impact::Blocking) {
                self.give_up(cx, reason);
            }
        }
    }
}

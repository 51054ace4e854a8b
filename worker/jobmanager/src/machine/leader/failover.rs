//! What a failure takes down, and how it comes back while the rest of the job runs on.
//!
//! Invariant: regions restart by the same four steps as a whole job, and no checkpoint is taken while one is
//! down. So the checkpoint that they restart from stays the latest until they all run, and the sweep has
//! only the running attempts to spare. Failures that come while a region is down count as one.

use weir_dataflow::Attempt;
use weir_proto::control::Problem;

use super::{Context, Leader, lost_problem};
use crate::machine::retry::Impact;
use crate::machine::{Connection, restore};

impl Leader {
    /// Cancels `attempts`, and ends the execution if no others are left.
    pub(super) fn fail(&mut self, cx: &mut Context, attempts: &[Attempt], problem: Problem) {
        let is_news = self.execution.as_ref().is_some_and(|execution| execution.regions.are_up());
        self.restarts += u64::from(is_news);
        self.failed_attempts.extend(attempts);
        if problem.permanent {
            self.failed_attempts.clear();
        }
        if let Some(execution) = &mut self.execution {
            execution.cancel_regions(cx.step, cx.workers, attempts);
            if execution.regions.attempts().is_empty() {
                self.cancel(cx);
            } else {
                self.vacated(cx);
            }
        }
        if (is_news || problem.permanent)
            && let Err(reason) = self.restart.failed(cx.job, cx.step, problem, Impact::Blocking)
        {
            self.give_up(cx, reason);
        }
    }

    pub fn lost(&mut self, cx: &mut Context, host: Connection, name: &str) {
        let recipients = self.execution.iter().flat_map(|execution| &execution.coordinator.recipients);
        let attempts: Vec<_> =
            recipients.filter(|(at, _)| *at == host).map(|(_, attempt)| *attempt).collect();
        if !attempts.is_empty() {
            self.fail(cx, &attempts, lost_problem(cx.job, name));
        }
    }

    /// Brings back the regions that are down, or ends the execution if it has no room for them.
    pub(super) fn recover(&mut self, cx: &mut Context) {
        let Some(execution) = self.execution.as_ref().filter(|it| !it.regions.are_up()) else { return };
        // A TaskManager that is dropped for ignoring a Cancel takes its other regions with it.
        cx.workers.are_idle(cx.step);
        for (host, name) in execution.placement.absent(cx.workers) {
            self.lost(cx, host, &name);
        }
        let Some(execution) = &self.execution else { return };
        if !execution.placement.can_be_mended(cx.workers) && self.mover.parallelism(cx).is_some() {
            return self.cancel(cx);
        }
        if !self.tidy(cx) || !self.restart.is_due(cx.step) {
            return;
        }
        let (Some(execution), head) = (&mut self.execution, self.ledger.head()) else { return };
        let tasks = restore::tasks(cx.job, &execution.layout, head.latest());
        let Some(placement) = self.scheduler.mend(cx.step, cx.workers, &execution.placement, &tasks) else {
            return;
        };
        let regions = execution.regions.all.len() - execution.regions.attempts().len();
        let checkpoint = head.latest().map(|checkpoint| checkpoint.id);
        tracing::info!(regions, checkpoint, "deploying the regions that failed");
        execution.placement = placement;
        execution.start_regions(cx.job, cx.step, head, tasks);
        self.next_attempt = execution.next_attempt;
        self.failed_attempts.clear();
    }
}

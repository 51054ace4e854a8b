//! What has happened to a job: its checkpoints, recoveries, rescales and exceptions.

use weir_proto::control::{self, JobStatus};

use super::load::push_latest;
use super::report::{Checkpoint, Exception, Problem, Recovery, Report, Rescale};

/// Of each kind.
const KEPT: usize = 100;
const PENDING: &str = "pending";
pub const COMPLETED: &str = "completed";

impl Report {
    pub(super) fn triggered(&mut self, id: u64, now_ms: i64) {
        if self.checkpoints.back().is_none_or(|last| last.id != id) {
            self.abandon_checkpoint(now_ms);
            let checkpoint =
                Checkpoint { id, status: PENDING.to_owned(), triggered_ms: now_ms, ..Checkpoint::default() };
            push_latest(&mut self.checkpoints, checkpoint, KEPT);
        }
    }

    pub(super) fn pending_checkpoint(&mut self) -> Option<&mut Checkpoint> {
        self.checkpoints.back_mut().filter(|last| last.status == PENDING)
    }

    /// Does nothing unless one is pending.
    pub(super) fn abandon_checkpoint(&mut self, now_ms: i64) {
        let why = self
            .summary
            .problem
            .as_ref()
            .map_or("its tasks were stopped", |problem| &problem.message)
            .to_owned();
        if let Some(pending) = self.pending_checkpoint() {
            (pending.status, pending.duration_ms, pending.failure) =
                ("failed".to_owned(), now_ms - pending.triggered_ms, Some(why));
            self.failed_checkpoints += 1;
        }
    }

    /// Takes note of all that differs between two statuses.
    pub(super) fn follow(&mut self, old: &JobStatus, new: &JobStatus, now_ms: i64) {
        if let Some(last) =
            new.last_checkpoint.as_ref().filter(|_| new.last_checkpoint != old.last_checkpoint)
        {
            let counts = last.counts.unwrap_or_default();
            (self.rows_read, self.late_rows, self.malformed_records) =
                (counts.rows_read, counts.late_rows, counts.malformed_records);
            self.completed(last, now_ms);
        }
        if let Some(recovery) = new.last_recovery.filter(|_| new.last_recovery != old.last_recovery) {
            let control::Recovery { unix_ms: time_ms, local_bytes, downloaded_bytes } = recovery;
            push_latest(&mut self.recoveries, Recovery { time_ms, local_bytes, downloaded_bytes }, KEPT);
        }
        if let Some(it) = new.last_handover.as_ref().filter(|_| new.last_handover != old.last_handover) {
            let (from, to, reason) = (it.from_parallelism, it.to_parallelism, it.reason.clone());
            push_latest(
                &mut self.rescales,
                Rescale { time_ms: it.unix_ms, from, to, pause_ms: it.pause_ms, reason },
                KEPT,
            );
        }
        let problem =
            new.problem.clone().map(|control::Problem { reason, message, .. }| Problem { reason, message });
        if let Some(problem) =
            problem.clone().filter(|_| new.problem != old.problem || new.restarts > old.restarts)
        {
            let earlier =
                self.exceptions.pop_back_if(|last| last.problem == problem).map_or(0, |last| last.count);
            push_latest(
                &mut self.exceptions,
                Exception { time_ms: now_ms, count: earlier + 1, problem },
                KEPT,
            );
        }
        self.summary.problem = problem;
    }

    fn completed(&mut self, stored: &control::CheckpointSummary, now_ms: i64) {
        match self.pending_checkpoint().filter(|pending| pending.id == stored.id) {
            Some(pending) => {
                pending.duration_ms = now_ms - pending.triggered_ms;
                self.completed_checkpoints += 1;
            }
            // An earlier JobManager took it.
            None => push_latest(
                &mut self.checkpoints,
                Checkpoint { id: stored.id, triggered_ms: stored.unix_ms, ..Checkpoint::default() },
                KEPT,
            ),
        }
        if let Some(last) = self.checkpoints.back_mut() {
            (last.status, last.uploaded_bytes, last.total_bytes) =
                (COMPLETED.to_owned(), stored.uploaded_bytes, stored.total_bytes);
        }
    }
}

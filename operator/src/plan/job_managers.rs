//! Each revision's one JobManager, and how the job passes from one to the next.
//!
//! An upgrade, a rollback, a drain and a suspension all end the same way: whichever JobManager is not the
//! chosen one of the current revision is stopped at a checkpoint, and then the chosen one is promoted.

use k8s_openapi::jiff::SignedDuration;
use weir_proto::control::{JobStatus, Phase};
use weir_proto::tls::Tls;

use super::{Action, Planner};
use crate::model::{Life, Member, NodeState, Role, is_at_work};
use crate::objects::wiring;
use crate::pod::Part;
use crate::report::last_checkpoint;
use crate::revision::{Revision, RevisionId};

/// How long a JobManager may take to stop at a checkpoint before it is removed regardless.
pub const STOP_DEADLINE: SignedDuration = SignedDuration::from_secs(60);
/// When to plan again while a step waits for the job's status to be written.
const STATUS_RECHECK: SignedDuration = SignedDuration::from_millis(200);

impl<'a> Planner<'a, '_> {
    /// Keeps the revision's Service on a JobManager that can stay.
    pub(super) fn provide_job_manager(&mut self, revision: &'a Revision, tls: &Tls) {
        let (seen, id) = (self.seen, &revision.id);
        let chosen = seen.chosen(id);
        if chosen.is_some_and(|pod| self.can_stay(pod)) {
            return;
        }
        let mut heirs = seen.members_of(id, Role::JobManager);
        heirs.retain(|pod| chosen.is_none_or(|chosen| chosen.name != pod.name));
        heirs.retain(|pod| self.can_stay(pod) || self.report_of(pod).is_some_and(is_at_work));
        heirs.sort_by_key(|pod| !self.report_of(pod).is_some_and(is_at_work));
        let Some(heir) = heirs.first() else {
            let token = revision.restore.as_ref().map(|restore| &restore.token);
            // The folder remembers only its last restore, which may by now be another cluster's.
            let part = Part::JobManager { restore: token != self.memory.restored.as_ref() };
            return self.create_pod(revision, part, wiring(tls, None));
        };
        let job_manager = &heir.name;
        if seen.route(id).is_none() {
            self.act(Action::CreateRoute { revision: id, job_manager });
        } else if self.phase(heir) == Some(Phase::Standby) || !chosen.is_some_and(|pod| self.serves(pod)) {
            self.act(Action::RedirectRoute { revision: id, job_manager });
        }
    }

    /// Removes those of a finished revision, once the status shows the checkpoint that only they can tell of.
    pub(super) fn dismiss_job_managers(&mut self, revision: &RevisionId, report: &JobStatus) {
        let shown = self.seen.job.status.last_checkpoint.as_ref();
        if last_checkpoint(report).is_some_and(|last| shown != Some(&last)) {
            return self.wake_at(self.now + STATUS_RECHECK);
        }
        let pods = self.seen.members_of(revision, Role::JobManager);
        self.plan.actions.extend(pods.into_iter().map(|pod| Action::DeletePod(&pod.name)));
    }

    fn can_stay(&mut self, pod: &Member) -> bool {
        let stops = matches!(self.phase(pod), Some(Phase::Stopping | Phase::Stopped));
        !(pod.is_leaving() || stops || pod.node_state() != NodeState::Usable || self.is_silent(pod))
    }

    /// Whether it is worth keeping until a successor stands by. One that does not answer may be, since
    /// the fault may lie with the operator's own network.
    fn serves(&self, pod: &Member) -> bool {
        match self.report_of(pod) {
            Some(report) if is_at_work(report) => true,
            Some(report) => !pod.is_leaving() && !matches!(report.phase(), Phase::Stopping | Phase::Stopped),
            None => !pod.is_leaving(),
        }
    }

    /// Stops and removes what is not of the `kept` revisions or has been succeeded, and then promotes.
    pub(super) fn hand_over(&mut self, kept: &[&Revision]) {
        let seen = self.seen;
        let is_kept = |pod: &Member| kept.iter().any(|revision| revision.id == pod.revision);
        let leader = seen.current().and_then(|current| seen.chosen(&current.id)).filter(|pod| is_kept(pod));
        let mut done = Vec::new();
        let mut busy = Vec::new();
        for pod in seen.pods.iter().filter(|pod| pod.role == Role::JobManager) {
            if is_kept(pod) && self.is_in_line(pod) {
                continue;
            }
            if self.stop(pod) { done.push(pod) } else { busy.push(pod) }
        }
        let redirects = |action: &Action| matches!(action, Action::RedirectRoute { .. });
        if let Some(leader) =
            leader.filter(|pod| !pod.is_leaving() && self.phase(pod) == Some(Phase::Standby))
            && busy.is_empty()
            && !self.plan.actions.iter().any(redirects)
        {
            self.act(Action::Promote(&leader.name));
        }
        // The last checkpoint needs the TaskManagers.
        let is_needed = |pod: &Member| is_kept(pod) || busy.iter().any(|it| it.revision == pod.revision);
        done.extend(seen.pods.iter().filter(|pod| pod.role == Role::TaskManager && !is_needed(pod)));
        let members = done.into_iter().filter(|pod| !pod.is_leaving());
        self.plan.actions.extend(members.map(|pod| Action::DeletePod(&pod.name)));
    }

    /// Whether it is its revision's chosen JobManager, or may yet become that.
    fn is_in_line(&mut self, pod: &Member) -> bool {
        match self.seen.chosen(&pod.revision) {
            _ if matches!(self.phase(pod), Some(Phase::Stopping | Phase::Stopped)) => false,
            Some(chosen) if chosen.name == pod.name => true,
            Some(chosen) => !self.can_stay(chosen) && self.can_stay(pod),
            None => !pod.is_leaving(),
        }
    }

    /// Has a JobManager stop at a checkpoint, and returns whether it holds no work.
    fn stop(&mut self, pod: &'a Member) -> bool {
        if !self.may_hold_work(pod) {
            return true;
        }
        if self.is_silent(pod) || self.has_held(format!("stopping/{}", pod.name), STOP_DEADLINE) {
            self.act(Action::AbandonPod(&pod.name));
        } else if self.phase(pod).is_some_and(|phase| phase != Phase::Stopping) {
            self.act(Action::Stop(&pod.name));
        }
        false
    }

    pub(super) fn may_hold_work(&self, pod: &Member) -> bool {
        let idle = [Phase::Standby, Phase::Stopped, Phase::Finished, Phase::Failed];
        match self.phase(pod) {
            Some(phase) => !idle.contains(&phase) && self.may_run(pod),
            None => pod.role == Role::JobManager && matches!(pod.life, Life::Running { .. }),
        }
    }
}

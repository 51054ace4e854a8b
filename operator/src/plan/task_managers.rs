//! As many TaskManagers as the JobManager wants slots, and which of them are to hand their tasks over.
//!
//! Invariant: one that the JobManager knows is deleted only once it is released. And one is told to drain
//! for its node's sake only when another stands ready, so a cordon alone never takes slots from a job.

use weir_proto::control::{JobStatus, Phase, TaskManager};
use weir_proto::tls::Tls;

use super::{Action, Planner};
use crate::model::{Member, NodeState, Role};
use crate::objects::wiring;
use crate::revision::{Revision, RevisionId};

impl<'a> Planner<'a, '_> {
    /// `steered` says that the JobManager's report follows from the directions of today.
    pub(super) fn provide_slots(&mut self, revision: &'a Revision, steered: bool, tls: &Tls) {
        let Some(route) = self.seen.route(&revision.id) else { return };
        let report = self.seen.report(self.reports, &revision.id);
        let wanted = self.wanted_pods(revision);
        let (departing, staying): (Vec<_>, Vec<_>) = (self.seen.members_of(&revision.id, Role::TaskManager))
            .into_iter()
            .partition(|pod| is_displaced(pod) || entry(report, pod).is_some_and(|it| it.draining));
        // Until the JobManager has had its new directions, it may be wrong about who drains.
        let leaving = |pod: &&Member| is_displaced(pod) || steered;
        let present = staying.len() + departing.iter().copied().filter(|pod| !leaving(pod)).count();
        let missing = wanted.saturating_sub(present);
        self.add_task_managers(revision, missing, route.ip, &wiring(tls, Some(route.ip)));

        // A JobManager that starts or stops has no use for TaskManagers that its successor will need.
        let settled = if self.is_current(&revision.id) { Phase::Running } else { Phase::Standby };
        if !steered || report.map(JobStatus::phase) != Some(settled) {
            return;
        }
        let is_released = |pod: &&Member| entry(report, pod).is_some_and(|it| it.released);
        let is_unknown = |pod: &&Member| entry(report, pod).is_none();
        let joined = staying.iter().filter(|pod| !is_unknown(pod)).count();
        let is_drained = |pod: &&Member| entry(report, pod).is_some_and(|it| it.draining && it.released);
        let replaced =
            departing.iter().copied().filter(|pod| is_drained(pod) || (is_unknown(pod) && joined >= wanted));
        let newest_first = || staying.iter().rev().copied();
        let surplus = newest_first().filter(is_unknown).chain(newest_first().filter(is_released));
        let gone = replaced.chain(surplus.take(staying.len().saturating_sub(wanted)));
        self.plan.actions.extend(gone.map(|pod| Action::DeletePod(&pod.name)));
    }

    pub(super) fn remove_task_managers(&mut self, revision: &RevisionId) {
        let pods = self.seen.members_of(revision, Role::TaskManager);
        self.plan.actions.extend(pods.into_iter().map(|pod| Action::DeletePod(&pod.name)));
    }

    fn wanted_pods(&self, revision: &Revision) -> usize {
        let job = &self.seen.job;
        let report = self.seen.report(self.reports, &revision.id);
        let declared =
            report.filter(|it| it.wanted_slots > 0 || matches!(it.phase(), Phase::Standby | Phase::Running));
        let slots = match declared {
            // An edit gets no TaskManagers before it is checked: they might take its JobManager's room.
            _ if !self.is_current(&revision.id) && report.is_none_or(|it| it.phase() != Phase::Standby) => 0,
            Some(report) => report.wanted_slots,
            // A guess, so that both kinds of pod start together.
            None => {
                let last = Some(job.status.target_parallelism).filter(|last| *last > 0);
                match job.size.autoscaling {
                    Some(range) => last.or(job.size.parallelism).unwrap_or(1).max(range.min).min(range.max),
                    None => job.size.parallelism.or(last).unwrap_or(1),
                }
            }
        };
        slots.div_ceil(revision.spec.task_manager.slots()) as usize
    }

    /// The names of the TaskManagers that are to hand their tasks over, in order.
    pub(super) fn draining(&self, revision: &Revision) -> Vec<String> {
        let report = self.seen.report(self.reports, &revision.id);
        let told = report.and_then(|it| it.directions.as_ref()).map_or(&[][..], |it| &it.draining);
        let pods =
            self.seen.pods.iter().filter(|pod| pod.revision == revision.id && pod.role == Role::TaskManager);
        let (known, unknown): (Vec<_>, Vec<_>) = pods.partition(|pod| entry(report, pod).is_some());
        let (deleted, members): (Vec<_>, Vec<_>) = known.into_iter().partition(|pod| pod.is_leaving());

        let mut displaced: Vec<_> = members.iter().copied().filter(|pod| is_displaced(pod)).collect();
        displaced.sort_by_key(|pod| !told.contains(&pod.name));
        // Waiting for the replacements that are about to join moves the tasks once, and not once for each.
        let is_coming = |pod: &&Member| {
            !pod.is_leaving() && pod.seat.is_some() && !is_displaced(pod) && pod.trouble.is_none()
        };
        if unknown.iter().any(is_coming) {
            displaced.retain(|pod| told.contains(&pod.name));
        }
        displaced.truncate(members.len().saturating_sub(self.wanted_pods(revision)));

        let mut names: Vec<_> = deleted.into_iter().chain(displaced).map(|pod| pod.name.clone()).collect();
        names.sort();
        names
    }
}

fn is_displaced(pod: &Member) -> bool {
    pod.node_state() != NodeState::Usable
}

/// What the JobManager knows of a TaskManager, once that has registered.
pub fn entry<'r>(report: Option<&'r JobStatus>, pod: &Member) -> Option<&'r TaskManager> {
    report?.task_managers.iter().find(|it| it.name == pod.name)
}

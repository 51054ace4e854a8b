//! Decides the next steps for one job, as a pure function of what was observed.
//!
//! Invariant: only the chosen JobManager of the current revision is ever promoted, and only once no other
//! may hold work. Every step is safe to repeat, or to lose in a crash. Exactly-once results do not rest on
//! any of this, but on the fence in the checkpoint log: a stop at a checkpoint only spares the next
//! JobManager from reading input again.
//!
//! Two writes decide, and the other steps follow from them: the memory says which revision is current,
//! and a revision's Service says which of its JobManagers is chosen.

mod budget;
mod claims;
mod health;
mod job_managers;
mod task_managers;
mod upgrade;

use std::collections::BTreeSet;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use weir_proto::control::{Directions, JobStatus, Phase};
use weir_proto::tls::Tls;

use crate::memory::Memory;
use crate::model::{Member, Observed, Problem, Reports, Size};
use crate::pod::Part;
use crate::revision::{Revision, RevisionId};

pub enum Action<'a> {
    Remember(Memory),
    IssueCertificate,
    StoreRevision(&'a Revision),
    DeleteRevision(&'a RevisionId),
    CreateRoute {
        revision: &'a RevisionId,
        job_manager: &'a str,
    },
    RedirectRoute {
        revision: &'a RevisionId,
        job_manager: &'a str,
    },
    DeleteRoute(&'a RevisionId),
    CreatePod(PodOrder<'a>),
    DeletePod(&'a str),
    /// Deletes a pod without waiting for its node to confirm that it has stopped.
    AbandonPod(&'a str),
    CreateClaim(&'a Revision),
    DeleteClaim(&'a str),
    /// How many pods evictions must leave available; with 0, there is no budget.
    SetBudget(u32),
    Steer(&'a str, Directions),
    Promote(&'a str),
    Stop(&'a str),
}

/// What sets a new pod apart from the others of its revision.
pub struct PodOrder<'a> {
    pub revision: &'a Revision,
    pub part: Part<'a>,
    pub wiring: String,
    /// The nodes that it should keep away from.
    pub shunned: Vec<String>,
}

impl Action<'_> {
    /// Whether it changes the cluster, and so outdates what was observed.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Steer(..) | Self::Promote(_) | Self::Stop(_))
    }
}

#[derive(Default)]
pub struct Plan<'a> {
    /// To be applied in order. After a write, the job is to be observed and planned again.
    pub actions: Vec<Action<'a>>,
    /// The next deadline, at which the same observation may give another plan.
    pub wake: Option<Timestamp>,
    /// Why the revision that the spec asks for is not yet in charge.
    pub holdup: Option<Problem>,
}

pub fn plan<'a>(seen: &'a Observed, reports: &Reports, now: Timestamp) -> Plan<'a> {
    let memory = seen.memory.clone();
    let mut planner = Planner { seen, reports, now, memory, holding: BTreeSet::new(), plan: Plan::default() };
    let complete = planner.run().is_some();
    let Planner { mut memory, holding, mut plan, .. } = planner;
    if complete {
        memory.since.retain(|condition, _| holding.contains(condition));
    }
    if memory != seen.memory {
        plan.actions.insert(0, Action::Remember(memory));
    }
    plan
}

struct Planner<'a, 'b> {
    seen: &'a Observed,
    reports: &'b Reports,
    now: Timestamp,
    /// As it is to be stored.
    memory: Memory,
    /// The conditions in `memory.since` that this pass has found to hold still.
    holding: BTreeSet<String>,
    plan: Plan<'a>,
}

impl<'a, 'b> Planner<'a, 'b> {
    /// `None` if it ended early, with steps whose outcome the later stages must see.
    fn run(&mut self) -> Option<()> {
        let seen = self.seen;
        let target = seen.target().filter(|_| !seen.job.suspend);
        let unstored = target.filter(|target| !seen.is_stored(&target.id));
        // An edit that cannot be stored must not keep the current revision from being cared for.
        let is_refused = |id: &RevisionId| seen.refusals.iter().any(|it| it.revision.as_ref() == Some(id));
        if target.is_some() && seen.tls.is_none() {
            self.act(Action::IssueCertificate);
        } else if let Some(revision) = unstored.filter(|revision| !is_refused(&revision.id)) {
            self.act(Action::StoreRevision(revision));
        }
        self.is_settled()?;
        self.learn();
        self.remove_useless();
        self.is_settled()?;
        let mut kept = Vec::new();
        if let Some(tls) = seen.tls.as_ref().filter(|_| !seen.job.suspend) {
            self.choose_revision();
            self.is_settled()?;
            // Its JobManager would copy the state at once, and take over from that stale copy later.
            let is_early = |it: &Revision| seen.current().is_some_and(|current| it.moves_state_of(current));
            kept.extend(seen.current().into_iter().chain(self.candidate().filter(|it| !is_early(it))));
            kept.iter().for_each(|revision| self.tend(revision, tls));
        }
        self.hand_over(&kept);
        self.plan.actions.extend(unstored.map(Action::StoreRevision));
        // A step that is refused stays in every plan.
        if self.is_settled().is_some() || !seen.refusals.is_empty() {
            self.sweep(&kept);
            self.remove_surplus_claims();
            self.set_budget();
        }
        Some(())
    }

    /// `Some` if nothing is to be written so far, apart from the start of a deadline.
    fn is_settled(&self) -> Option<()> {
        let decided = Memory { since: self.seen.memory.since.clone(), ..self.memory.clone() };
        (decided == self.seen.memory && !self.plan.actions.iter().any(Action::writes)).then_some(())
    }

    /// Gives a revision the pods that it needs, and its JobManager its directions.
    fn tend(&mut self, revision: &'a Revision, tls: &Tls) {
        let report = self.seen.report(self.reports, &revision.id);
        let finished = self.is_current(&revision.id) && self.memory.finished;
        if !finished {
            self.provide_job_manager(revision, tls);
        } else if let Some(report) = report.filter(|report| report.batch) {
            self.dismiss_job_managers(&revision.id, report);
        }
        if finished || report.is_some_and(|report| matches!(report.phase(), Phase::Finished | Phase::Failed))
        {
            return self.remove_task_managers(&revision.id);
        }
        let size = match report {
            // A rescale that comes with an edit is left to the new revision.
            Some(report) if self.is_current(&revision.id) && self.is_upgrading() => Size::of(report),
            _ => self.seen.job.size,
        };
        let directions = Directions {
            parallelism: size.parallelism,
            autoscaling: size.autoscaling,
            draining: self.draining(revision),
            checkpoint_request: self.seen.checkpoint_request.clone(),
        };
        let told = report.map(|report| report.directions.clone().unwrap_or_default());
        let steered = told.as_ref() == Some(&directions);
        if let Some(pod) = self.seen.chosen(&revision.id).filter(|_| told.is_some() && !steered) {
            self.act(Action::Steer(&pod.name, directions));
        }
        self.provide_slots(revision, steered, tls);
    }

    /// Removes the Services and revisions that nothing needs.
    fn sweep(&mut self, kept: &[&Revision]) {
        let seen = self.seen;
        let has_pods = |id: &RevisionId| seen.pods.iter().any(|pod| pod.revision == *id && self.may_run(pod));
        let is_kept = |id: &RevisionId| kept.iter().any(|revision| revision.id == *id) || has_pods(id);
        let routes = seen.routes.iter().map(|route| &route.revision).filter(|id| !is_kept(id));
        let Memory { current, proven, .. } = &seen.memory;
        let named = [current.as_ref(), proven.as_ref(), seen.target().map(|target| &target.id)];
        let revisions = (seen.revisions.iter().map(|revision| &revision.id))
            .filter(|id| current.is_some() && !named.contains(&Some(id)) && !has_pods(id));
        let steps: Vec<_> =
            routes.map(Action::DeleteRoute).chain(revisions.map(Action::DeleteRevision)).collect();
        self.plan.actions.extend(steps);
    }

    fn act(&mut self, action: Action<'a>) {
        self.plan.actions.push(action);
    }

    fn create_pod(&mut self, revision: &'a Revision, part: Part<'a>, wiring: String) {
        let shunned = self.memory.shunned.keys().cloned().collect();
        self.act(Action::CreatePod(PodOrder { revision, part, wiring, shunned }));
    }

    fn is_current(&self, revision: &RevisionId) -> bool {
        self.memory.current.as_ref() == Some(revision)
    }

    fn report_of(&self, pod: &Member) -> Option<&'b JobStatus> {
        self.reports.get(&pod.name)
    }

    fn phase(&self, pod: &Member) -> Option<Phase> {
        self.report_of(pod).map(JobStatus::phase)
    }

    /// Whether that time has come. If not, the job is planned again when it has.
    fn is_past(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake_at(time);
        }
        self.now >= time
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.plan.wake = Some(self.plan.wake.map_or(time, |wake| wake.min(time)));
    }

    /// Notes that a condition holds now, and returns whether it has done so for this long.
    fn has_held(&mut self, condition: String, patience: SignedDuration) -> bool {
        let since = *self.memory.since.entry(condition.clone()).or_insert(self.now);
        self.holding.insert(condition);
        self.is_past(since + patience)
    }
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

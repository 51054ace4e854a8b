//! Works out a job's status, as a pure function of what was observed.
//!
//! Invariant: exactly one of `Ready`, `Reconciling` and `Stalled` is true. kstatus reads any job that
//! is not ready as in progress, so `Ready` means "as the spec asks", which a suspended or finished job is.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use weir_crds::{LastCheckpoint, LastHandover, LastRecovery, Phase, StreamJobStatus};
use weir_proto::control::{self, JobStatus};

use crate::model::{Job, Life, Observed, Problem, Reports, Role, Size, is_at_work};
use crate::objects::{JOB_LABEL, ROLE_LABEL};
use crate::revision::RevisionId;

/// Keeps a message that quotes a huge record from making the status too large to store.
const MESSAGE_CHARS: usize = 4096;

/// A phase, and what keeps the job from being as its spec asks.
type Verdict = (Phase, Option<Problem>);

/// `holdup` is why the plan has not yet put the revision that the spec asks for in charge.
pub fn status(
    seen: &Observed,
    reports: &Reports,
    holdup: Option<Problem>,
    now: Timestamp,
) -> StreamJobStatus {
    let (job, before) = (&seen.job, &seen.job.status);
    let heard = || seen.pods.iter().filter_map(|pod| Some((pod, reports.get(&pod.name)?)));
    let running = heard().find(|(_, report)| report.phase() == control::Phase::Running);
    let stopping =
        heard().find(|(_, it)| matches!(it.phase(), control::Phase::Stopping | control::Phase::Stopped));
    let report = (running.or_else(|| heard().find(|(_, report)| is_at_work(report))).or(stopping))
        .map(|(_, report)| report)
        .or_else(|| seen.report(reports, seen.memory.current.as_ref()?));

    let (mut phase, mut problem) = verdict(seen, reports, now);
    if let Some(obstacle) = obstacle(seen, holdup) {
        if !obstacle.stalls && !job.suspend && seen.wanted.is_ok() {
            phase = Phase::Upgrading;
        }
        problem = Some(obstacle);
    }
    if problem.as_ref().is_some_and(|problem| problem.stalls) && !job.suspend {
        phase = match phase {
            Phase::Finished => phase,
            _ if running.is_some() => Phase::Running,
            // The revision before is on its way back.
            Phase::Restarting | Phase::Starting | Phase::Upgrading if is_recovering(seen, reports) => {
                Phase::Restarting
            }
            _ => Phase::Failed,
        };
    }
    let stored = seen.target().filter(|target| seen.is_stored(&target.id));
    let target_parallelism = report.map(|report| report.target_parallelism).filter(|target| *target > 0);
    StreamJobStatus {
        phase,
        observed_generation: job.generation,
        conditions: conditions(job, phase, problem, now),
        parallelism: report.map_or(0, |report| report.parallelism),
        target_parallelism: target_parallelism.unwrap_or(before.target_parallelism),
        selector: format!("{JOB_LABEL}={},{ROLE_LABEL}={}", job.name, Role::TaskManager.label()),
        revision: stored.map(|target| target.id.0.clone()).or_else(|| before.revision.clone()),
        running_revision: running
            .map(|(pod, _)| pod.revision.0.clone())
            .or_else(|| before.running_revision.clone()),
        last_checkpoint: report.and_then(last_checkpoint).or_else(|| before.last_checkpoint.clone()),
        last_recovery: report.and_then(last_recovery).or_else(|| before.last_recovery.clone()),
        last_handover: report.and_then(last_handover).or_else(|| before.last_handover.clone()),
    }
}

/// What keeps the spec from taking effect, however the current revision fares.
fn obstacle(seen: &Observed, holdup: Option<Problem>) -> Option<Problem> {
    let rolled_back = seen.memory.rolled_back.as_ref().filter(|_| !seen.job.suspend).map(|undone| {
        let message = format!(
            "revision {} failed before its first checkpoint, so the one before it carries on; edit the spec \
             to try again. {}",
            undone.revision.0, undone.cause
        );
        Problem::stalling("RolledBack", message)
    });
    let refusal = seen.refusals.first().map(|refusal| refusal.problem.clone());
    seen.wanted.as_ref().err().cloned().or(rolled_back).or(holdup).or(refusal)
}

fn is_recovering(seen: &Observed, reports: &Reports) -> bool {
    let is_sound = |current| !seen.problems(reports, current).iter().any(|problem| problem.stalls);
    seen.memory.proven.is_some() && seen.memory.current.as_ref().is_some_and(is_sound)
}

fn verdict(seen: &Observed, reports: &Reports, now: Timestamp) -> Verdict {
    let stopping = |phase| (phase, Some(Problem::passing("Stopping", "stopping at a checkpoint")));
    if seen.job.suspend {
        let gone = seen.pods.iter().all(|pod| matches!(pod.life, Life::Leaving { due } if due <= now));
        return if gone { (Phase::Suspended, None) } else { stopping(Phase::Suspending) };
    }
    let Some(current) = seen.current() else {
        return (Phase::Pending, Some(Problem::passing("Starting", "storing the job's first revision")));
    };
    let (phase, problem) = progress(seen, reports, &current.id);
    let is_new = seen.memory.fallback().is_some();
    let holds_work = |report: &JobStatus| is_at_work(report) || report.phase() == control::Phase::Stopping;
    let mut others = seen.pods.iter().filter(|pod| pod.revision != current.id);
    match problem {
        _ if others.any(|pod| reports.get(&pod.name).is_some_and(holds_work)) => stopping(Phase::Upgrading),
        // Until then it may be rolled back.
        None if is_new => {
            let message = "waiting for the new revision's first checkpoint";
            (Phase::Upgrading, Some(Problem::passing("WaitingForCheckpoint", message)))
        }
        _ if is_new => (Phase::Upgrading, problem),
        // An edit that the plan has yet to take up.
        None if seen.target().is_some_and(|target| target.id != current.id) => {
            (phase, Some(Problem::passing("Checking", "the edit has not been checked yet")))
        }
        _ => (phase, problem),
    }
}

fn progress(seen: &Observed, reports: &Reports, current: &RevisionId) -> Verdict {
    use control::Phase::{Failed, Restarting, Running};
    let report = seen.report(reports, current);
    let said = report.and_then(Problem::reported);
    let problems = seen.problems(reports, current);
    let phase = match (report, seen.job.status.phase) {
        _ if seen.memory.finished => return (Phase::Finished, None),
        (Some(report), _) if report.phase() == Running => {
            let mut problem = said.or_else(|| rescaling(&seen.job, report));
            // Why the slots do not come.
            if let Some((problem, cause)) =
                problem.as_mut().zip(seen.members().find_map(|it| it.trouble.as_ref()))
                && report.parallelism < report.target_parallelism
            {
                problem.message = format!("{}; {}", problem.message, cause.message);
            }
            return (Phase::Running, problem);
        }
        (Some(report), _) if report.phase() == Failed => return (Phase::Failed, said),
        (Some(report), _) if report.phase() == Restarting => Phase::Restarting,
        (_, Phase::Running | Phase::Restarting) => Phase::Restarting,
        _ => Phase::Starting,
    };
    (phase, problems.into_iter().next().or_else(|| Some(awaited(report))))
}

fn rescaling(job: &Job, report: &JobStatus) -> Option<Problem> {
    let (now, target) = (report.parallelism, report.target_parallelism);
    if Size::of(report) != job.size {
        return Some(Problem::passing("Rescaling", "passing the new size on"));
    }
    let message = format!("going from parallelism {now} to {target}");
    (now != target && target > 0).then(|| Problem::passing("Rescaling", message))
}

fn awaited(report: Option<&JobStatus>) -> Problem {
    let Some(report) = report else {
        return Problem::passing("WaitingForJobManager", "waiting for the JobManager to answer");
    };
    let (slots, wanted) = (report.task_managers.iter().map(|it| it.slots).sum::<u32>(), report.wanted_slots);
    match slots < wanted {
        true => Problem::passing("WaitingForSlots", format!("{slots} of {wanted} slots are there")),
        false => Problem::passing("Deploying", "restoring state and starting tasks"),
    }
}

fn conditions(job: &Job, phase: Phase, problem: Option<Problem>, now: Timestamp) -> Vec<Condition> {
    let (holds, reason, message) = match problem {
        None => ("Ready", format!("{phase:?}"), String::new()),
        Some(Problem { reason, message, stalls }) => (
            if stalls { "Stalled" } else { "Reconciling" },
            reason,
            message.chars().take(MESSAGE_CHARS).collect(),
        ),
    };
    let condition = |kind: &str| {
        let status = if kind == holds { "True" } else { "False" };
        let unchanged = job.status.conditions.iter().find(|it| it.type_ == kind && it.status == status);
        Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.clone(),
            message: if kind == holds || kind == "Ready" { message.clone() } else { String::new() },
            observed_generation: Some(job.generation),
            last_transition_time: unchanged
                .map_or(time(now.as_millisecond()), |it| it.last_transition_time.clone()),
        }
    };
    ["Ready", "Reconciling", "Stalled"].map(condition).into()
}

pub fn last_checkpoint(report: &JobStatus) -> Option<LastCheckpoint> {
    let control::CheckpointSummary { id, unix_ms, uploaded_bytes, total_bytes, .. } =
        *report.last_checkpoint.as_ref()?;
    Some(LastCheckpoint { id, time: time(unix_ms), uploaded_bytes, total_bytes })
}

fn last_recovery(report: &JobStatus) -> Option<LastRecovery> {
    let control::Recovery { unix_ms, local_bytes, downloaded_bytes } = report.last_recovery?;
    Some(LastRecovery { time: time(unix_ms), local_bytes, downloaded_bytes })
}

fn last_handover(report: &JobStatus) -> Option<LastHandover> {
    let control::Handover { unix_ms, from_parallelism: from, to_parallelism: to, pause_ms, reason } =
        report.last_handover.clone()?;
    Some(LastHandover { time: time(unix_ms), from, to, pause_millis: pause_ms, reason })
}

/// In whole seconds, as Kubernetes stores it, so that an unchanged status compares equal.
fn time(unix_ms: i64) -> Time {
    Time(Timestamp::from_second(unix_ms / 1000).unwrap_or_default())
}

#[cfg(test)]
mod tests;

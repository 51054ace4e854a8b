//! What the operator tells Prometheus. `docs/metrics.md` lists it.
//!
//! Invariant: a job has samples for as long as this operator reconciles it, whether or not it has a pod. So a
//! standby has none, and a deleted job raises no alert.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus::process_collector::ProcessCollector;
use prometheus::{
    Histogram, IntCounter, IntGauge, IntGaugeVec, Registry, Result, TEXT_FORMAT, TextEncoder, histogram_opts,
    opts,
};
use weir_crds::{Phase, StreamJobStatus};

use crate::observe::JobKey;

const PHASES: [Phase; 9] = {
    use Phase::*;
    [Pending, Starting, Running, Restarting, Upgrading, Suspending, Suspended, Finished, Failed]
};

pub struct Metrics {
    leader: IntGauge,
    passes: IntCounter,
    failed_passes: IntCounter,
    pass_seconds: Histogram,
    /// By UID, since a job's reconciler may end after that of its namesake has started.
    jobs: Mutex<HashMap<String, JobState>>,
}

struct JobState {
    namespace: String,
    name: String,
    status: StreamJobStatus,
}

impl Metrics {
    /// The names say `controller`, because `weir_operator_` is about the operators of a job's graph.
    pub fn new() -> Result<Self> {
        Ok(Self {
            leader: IntGauge::new("weir_controller_leader", "1 while this replica is the one that acts.")?,
            passes: IntCounter::new("weir_controller_reconciliations_total", "Passes over a StreamJob.")?,
            failed_passes: IntCounter::new(
                "weir_controller_reconciliation_errors_total",
                "Passes that failed, and are tried again.",
            )?,
            pass_seconds: Histogram::with_opts(histogram_opts!(
                "weir_controller_reconciliation_duration_seconds",
                "How long a pass takes."
            ))?,
            jobs: Mutex::default(),
        })
    }

    /// There is no way back: a leader that loses the Lease exits.
    pub fn note_leading(&self) {
        self.leader.set(1);
    }

    pub fn note_pass(&self, took: Duration, failed: bool) {
        self.passes.inc();
        self.failed_passes.inc_by(failed.into());
        self.pass_seconds.observe(took.as_secs_f64());
    }

    pub fn note_status(&self, job: &JobKey, status: &StreamJobStatus) {
        let (namespace, name) = (job.namespace.clone(), job.name.clone());
        self.jobs().insert(job.uid.clone(), JobState { namespace, name, status: status.clone() });
    }

    pub fn forget(&self, job: &JobKey) {
        self.jobs().remove(&job.uid);
    }

    pub fn scrape(&self) -> Response {
        match self.text() {
            Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }

    fn jobs(&self) -> MutexGuard<'_, HashMap<String, JobState>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn text(&self) -> Result<String> {
        let phases = IntGaugeVec::new(
            opts!("weir_streamjob_phase", "1 for the phase that the StreamJob is in."),
            &["namespace", "streamjob", "phase"],
        )?;
        let conditions = IntGaugeVec::new(
            opts!("weir_streamjob_condition", "1 for the condition that is true of the StreamJob."),
            &["namespace", "streamjob", "condition", "reason"],
        )?;
        for JobState { namespace, name, status } in self.jobs().values() {
            for phase in PHASES {
                let sample = phases.with_label_values(&[namespace, name, &format!("{phase:?}")]);
                sample.set((phase == status.phase).into());
            }
            for it in &status.conditions {
                let sample = conditions.with_label_values(&[namespace, name, &it.type_, &it.reason]);
                sample.set((it.status == "True").into());
            }
        }
        let all = Registry::new();
        all.register(Box::new(ProcessCollector::for_self()))?;
        all.register(Box::new(self.leader.clone()))?;
        all.register(Box::new(self.passes.clone()))?;
        all.register(Box::new(self.failed_passes.clone()))?;
        all.register(Box::new(self.pass_seconds.clone()))?;
        all.register(Box::new(phases))?;
        all.register(Box::new(conditions))?;
        TextEncoder::new().encode_to_string(&all.gather())
    }
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::*;
    use crate::fixtures::World;

    fn key(uid: &str) -> JobKey {
        JobKey { namespace: "shop".into(), name: "revenue".into(), uid: uid.into() }
    }

    /// But for the process's own, the buckets, and those that are 0.
    fn samples(metrics: &Metrics) -> String {
        let is_telling =
            |it: &&str| it.starts_with("weir_") && !it.contains("_bucket") && !it.ends_with(" 0");
        metrics.text().unwrap().lines().filter(is_telling).flat_map(|line| [line, "\n"]).collect()
    }

    #[test]
    fn a_leader_tells_of_its_passes_and_of_each_jobs_latest_status() {
        let metrics = Metrics::new().unwrap();
        assert_eq!(samples(&metrics), "");
        metrics.note_leading();
        metrics.note_pass(Duration::from_millis(250), false);
        metrics.note_pass(Duration::from_secs(1), true);
        metrics.note_status(&key("a"), &StreamJobStatus::default());
        metrics.note_status(&key("a"), &World::running().seen.job.status);
        expect![[r#"
            weir_controller_leader 1
            weir_controller_reconciliation_duration_seconds_sum 1.25
            weir_controller_reconciliation_duration_seconds_count 2
            weir_controller_reconciliation_errors_total 1
            weir_controller_reconciliations_total 2
            weir_streamjob_condition{condition="Ready",namespace="shop",reason="Running",streamjob="revenue"} 1
            weir_streamjob_phase{namespace="shop",phase="Running",streamjob="revenue"} 1
        "#]]
        .assert_eq(&samples(&metrics));
    }

    #[test]
    fn a_deleted_job_takes_its_own_samples_along_and_not_those_of_its_namesake() {
        let metrics = Metrics::new().unwrap();
        metrics.note_status(&key("old"), &StreamJobStatus { phase: Phase::Failed, ..Default::default() });
        metrics.note_status(&key("new"), &StreamJobStatus::default());
        metrics.forget(&key("old"));
        let pending = "weir_streamjob_phase{namespace=\"shop\",phase=\"Pending\",streamjob=\"revenue\"} 1\n";
        assert_eq!(samples(&metrics), pending);
        metrics.forget(&key("new"));
        assert!(!metrics.text().unwrap().contains("revenue"));
    }
}

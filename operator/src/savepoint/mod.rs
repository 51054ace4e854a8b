//! Takes the savepoint that a Savepoint resource asks for, in a pod of its own.
//!
//! The operator has no right to a job's store, and a suspended job has no JobManager. So a one-off pod
//! with the job's identity reads the job's folder. An attempt's pod has a fixed name, and its outcome is
//! in the status before the pod is deleted, so the operator may be killed at any step.

mod plan;
mod pod;
pub mod schedule;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::json;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tracing::Span;
use weir_crds::{Phase, Savepoint, SavepointPhase, SavepointStatus, StreamJobStatus};

use self::plan::Outcome;
use crate::events::{self, Teller};
use crate::logging;
use crate::model::Job;
use crate::objects::{JOB_LABEL, ROLE_LABEL, digest};
use crate::observe::{self, JobKey};
use crate::reconcile::Context;

const ROLE: &str = "savepoint";
/// On a pod, the UID of its Savepoint.
const SAVEPOINT_LABEL: &str = "weir.dev/savepoint";
/// On a Savepoint that the job's schedule made, and will delete.
const SCHEDULED_LABEL: &str = "weir.dev/scheduled";

/// Bounds how long a deadline, or the job's deletion, goes unseen.
const RESYNC: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Spares the API server when the operator starts among many Savepoints, each of which it reads once.
static TURNS: Semaphore = Semaphore::const_new(4);

/// Changes with each new attempt, so that the job takes a checkpoint for it. Empty while there is none.
pub async fn checkpoint_request(client: &Client, job: &Job) -> kube::Result<String> {
    let labelled = ListParams::default().labels(&format!("{JOB_LABEL}={},{ROLE_LABEL}={ROLE}", job.name));
    let pods = Api::<Pod>::namespaced(client.clone(), &job.namespace).list_metadata(&labelled).await?;
    let uids: String = pods.iter().filter_map(ResourceExt::uid).collect();
    Ok(if uids.is_empty() { uids } else { digest(uids.as_bytes()) })
}

fn phase(savepoint: &Savepoint) -> SavepointPhase {
    savepoint.status.as_ref().map_or(SavepointPhase::Pending, |status| status.phase)
}

enum Next {
    Done,
    Wait,
    BackOff,
}

pub struct Taker {
    context: Arc<Context>,
    savepoints: Api<Savepoint>,
    pods: Api<Pod>,
    name: String,
    uid: String,
    teller: Teller,
}

impl Taker {
    pub fn new(context: Arc<Context>, namespace: &str, name: String, uid: String) -> Self {
        let client = &context.client;
        Self {
            savepoints: Api::namespaced(client.clone(), namespace),
            pods: Api::namespaced(client.clone(), namespace),
            teller: Teller::new(client.clone()),
            context,
            name,
            uid,
        }
    }

    /// Returns once the Savepoint has ended or is gone, and its pods are deleted.
    pub async fn run(mut self, pod_news: Arc<Notify>) {
        loop {
            let turn = TURNS.acquire().await;
            let passed = timeout(CALL_TIMEOUT, self.pass()).await.unwrap_or_else(|late| Err(late.into()));
            drop(turn);
            match passed {
                Ok(Next::Done) => return,
                Ok(Next::Wait) => _ = timeout(RESYNC, pod_news.notified()).await,
                Ok(Next::BackOff) => sleep(PAUSE_AFTER_FAILURE).await,
                Err(error) => {
                    tracing::warn!("{error:#}; trying again");
                    sleep(RESYNC).await;
                }
            }
        }
    }

    async fn pass(&mut self) -> Result<Next> {
        let savepoint = self.savepoints.get_opt(&self.name).await?;
        let Some(mut savepoint) = savepoint.filter(|it| it.uid().as_ref() == Some(&self.uid)) else {
            return Ok(Next::Done);
        };
        logging::name_job(&Span::current(), &savepoint.namespace().unwrap_or_default(), &savepoint.spec.job);
        let labelled = ListParams::default().labels(&format!("{SAVEPOINT_LABEL}={}", self.uid));
        let pods = self.pods.list(&labelled).await?.items;
        let attempt = pod::name(&savepoint);
        if phase(&savepoint) == SavepointPhase::Pending {
            let outcome = self.advance(&savepoint, pods.iter().find(|pod| pod.name_any() == attempt)).await?;
            let status = plan::status(&savepoint, outcome, Timestamp::now());
            self.publish(&mut savepoint, status).await?;
        }

        let current = (phase(&savepoint) == SavepointPhase::Pending).then(|| pod::name(&savepoint));
        for pod in pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            if pod.metadata.name != current {
                match self.pods.delete(&pod.name_any(), &DeleteParams::default()).await {
                    Err(kube::Error::Api(status)) if status.is_not_found() => {}
                    deleted => _ = deleted?,
                }
            }
        }
        Ok(match current {
            None => Next::Done,
            Some(current) if current == attempt => Next::Wait,
            Some(_) => Next::BackOff,
        })
    }

    async fn advance(&self, savepoint: &Savepoint, pod: Option<&Pod>) -> Result<Outcome> {
        let (namespace, name) = (savepoint.namespace().unwrap_or_default(), savepoint.spec.job.clone());
        let job = observe::jobs(&self.context.client, &namespace).get_opt(&name).await?;
        if let Some(outcome) = plan::judge(savepoint, job.is_some(), pod, Timestamp::now()) {
            return Ok(outcome);
        }
        let key =
            JobKey { namespace, name, uid: job.as_ref().and_then(ResourceExt::uid).unwrap_or_default() };
        let Context { client, defaults, .. } = &*self.context;
        let seen = observe::observe(client, &key, defaults, &Default::default()).await?.map(|(seen, _)| seen);
        let has_started = |status: &StreamJobStatus| {
            status.last_checkpoint.is_some() || !matches!(status.phase, Phase::Pending | Phase::Starting)
        };
        let seen = seen.as_ref().filter(|seen| has_started(&seen.job.status));
        // A job that was applied suspended has no current revision, and may yet have state.
        let Some((seen, revision)) = seen.and_then(|seen| Some((seen, seen.current().or(seen.target())?)))
        else {
            return Ok(plan::await_start(savepoint, Timestamp::now()));
        };
        let keep = job.as_ref().and_then(schedule::of).map(|schedule| schedule.keep());
        let pod = pod::Attempt { savepoint, job: &seen.job, revision, keep, image: &defaults.image }.build();

        // Untyped, because a podTemplate may use any field that the cluster knows.
        let pods = Api::namespaced_with(client.clone(), &key.namespace, &ApiResource::erase::<Pod>(&()));
        match pods.create(&PostParams::default(), &serde_json::from_value::<DynamicObject>(pod)?).await {
            Ok(pod) => Ok(Outcome::Waiting("Starting", format!("pod {} has not started", pod.name_any()))),
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 413 | 422) => {
                Ok(Outcome::AttemptFailed(format!("Kubernetes refuses the pod: {}", status.message)))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn publish(&mut self, savepoint: &mut Savepoint, status: SavepointStatus) -> Result<()> {
        if savepoint.status.as_ref() == Some(&status) {
            return Ok(());
        }
        let patch = json!({"metadata": {"resourceVersion": savepoint.resource_version()}, "status": status});
        *savepoint =
            self.savepoints.patch_status(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
        let Some(note) = events::of_savepoint(&status) else { return Ok(()) };
        tracing::info!(reason = note.reason, detail = note.message, "{:?}", status.phase);
        self.teller.tell(&savepoint.object_ref(&()), vec![note.clone()]);
        // People look at the job, and a scheduled Savepoint is soon gone.
        let (namespace, name) = (savepoint.namespace().unwrap_or_default(), &savepoint.spec.job);
        if let Ok(job) = observe::jobs(&self.context.client, &namespace).get(name).await {
            let job = events::job_reference(&namespace, name, &job.uid().unwrap_or_default());
            let message = format!("Savepoint {}: {}", self.name, note.message);
            self.teller.tell(&job, vec![events::Note { message, ..note }]);
        }
        Ok(())
    }
}

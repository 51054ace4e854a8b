//! Keeps one job as its spec asks, for as long as the job exists.
//!
//! A pass runs when the cluster or a JobManager has news, and otherwise on a timer. The cluster is
//! read again before any write and after it, but not for a JobManager's news alone, so a steady job
//! costs the API server one status write per checkpoint.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use kube::Client;
use tokio::sync::broadcast::Receiver;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, sleep_until, timeout};
use weir_crds::StreamJobStatus;
use weir_proto::launch::CONTROL_PORT;

use crate::apply::{Applied, Applier};
use crate::events::{self, Teller};
use crate::link::Link;
use crate::metrics::Metrics;
use crate::model::{Life, Member, Observed, Refusal, Reports, Role, is_at_work};
use crate::news::{Change, News, Subject};
use crate::observe::{JobKey, observe};
use crate::plan::plan;
use crate::report;
use crate::revision::Defaults;

/// These bound how long a change goes unseen that no watch tells of, such as to a Service or a claim.
const READY_RESYNC: Duration = Duration::from_secs(60);
const UNREADY_RESYNC: Duration = Duration::from_secs(5);
const SHORTEST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// However often a job checkpoints, that alone is written no more often than this.
const CHECKPOINT_NEWS_GAP: Duration = Duration::from_secs(1);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// Spares the API server when the operator starts among many jobs.
const CONCURRENT_READS: usize = 16;

/// What all jobs' reconcilers share.
pub struct Context {
    pub client: Client,
    pub news: News,
    cluster: String,
    pub defaults: Defaults,
    pub metrics: Metrics,
    readers: Semaphore,
}

impl Context {
    pub fn new(client: Client, cluster: String, defaults: Defaults, metrics: Metrics) -> Arc<Self> {
        Arc::new(Self {
            client,
            news: News::default(),
            cluster,
            defaults,
            metrics,
            readers: Semaphore::new(CONCURRENT_READS),
        })
    }
}

enum Outcome {
    Gone,
    /// What was planned from is out of date.
    Changed,
    /// To be tried again, and no later than this.
    Refused(Instant),
    /// Nothing to do before this, unless there is news.
    Settled(Instant),
}

pub struct Reconciler {
    context: Arc<Context>,
    key: JobKey,
    /// The last reading of the cluster and when it expires, unless it may already be out of date.
    cached: Option<(Observed, Instant)>,
    links: BTreeMap<String, Link>,
    job_manager_news: Arc<Notify>,
    /// What the job depended on at the last reading.
    subjects: BTreeSet<Subject>,
    refusals: Vec<Refusal>,
    status_written: Instant,
    teller: Teller,
}

impl Reconciler {
    pub fn new(context: Arc<Context>, key: JobKey) -> Self {
        Self {
            teller: Teller::new(context.client.clone()),
            context,
            key,
            cached: None,
            links: BTreeMap::new(),
            job_manager_news: Arc::default(),
            subjects: BTreeSet::new(),
            refusals: Vec::new(),
            status_written: Instant::now(),
        }
    }

    pub async fn run(mut self, cluster_news: Arc<Notify>) {
        let mut changes = self.context.news.subscribe();
        let mut retry = SHORTEST_RETRY;
        loop {
            let started = Instant::now();
            let outcome = self.pass().await;
            self.context.metrics.note_pass(started.elapsed(), outcome.is_err());
            let next = match outcome {
                Ok(Outcome::Gone) => {
                    self.context.metrics.forget(&self.key);
                    return self.stop_job_managers().await;
                }
                Ok(Outcome::Changed) => continue,
                Ok(Outcome::Settled(next)) => {
                    retry = SHORTEST_RETRY;
                    next
                }
                Ok(Outcome::Refused(deadline)) => {
                    retry = LONGEST_RETRY.min(retry * 2);
                    deadline.min(Instant::now() + retry)
                }
                Err(error) => {
                    tracing::warn!("{error:#}; trying again");
                    retry = LONGEST_RETRY.min(retry * 2);
                    Instant::now() + retry
                }
            };
            tokio::select! {
                biased;
                () = cluster_news.notified() => self.cached = None,
                () = self.next_change(&mut changes) => self.cached = None,
                () = self.job_manager_news.notified() => {}
                () = sleep_until(next) => {}
            }
        }
    }

    /// Returns once something has changed that the job depends on.
    async fn next_change(&self, changes: &mut Receiver<Change>) {
        while let Ok(Change::One(namespace, subject)) = changes.recv().await {
            if namespace.is_none_or(|it| it == self.key.namespace) && self.subjects.contains(&subject) {
                return;
            }
        }
    }

    /// The pods of a deleted job would otherwise work on for their whole grace period, awaiting successors.
    async fn stop_job_managers(&self) {
        for link in self.links.values().filter(|link| link.status().as_ref().is_some_and(is_at_work)) {
            if let Err(error) = link.stop().await {
                tracing::debug!("cannot stop the deleted job's JobManager: {error:#}");
            }
        }
    }

    async fn pass(&mut self) -> Result<Outcome> {
        let cached = self.cached.take().filter(|(_, expiry)| Instant::now() < *expiry);
        let (mut seen, expiry) = match cached.filter(|(seen, _)| self.has_nothing_to_do(seen)) {
            Some((seen, expiry)) => (seen, expiry),
            None => match self.observe().await? {
                Some(seen) => (seen, Instant::now() + READY_RESYNC),
                None => return Ok(Outcome::Gone),
            },
        };
        let (reports, now) = (self.reports(), Timestamp::now());
        let planned = plan(&seen, &reports, now);
        let wake = planned.wake.map(|wake| Instant::now() + wake.duration_since(now).unsigned_abs());
        let (failure, applied) = match self.applier(&seen).apply_all(&planned.actions).await {
            Ok(mut applied) => (applied.unanswered.take(), applied),
            Err(error) => (Some(error), Applied { refusals: self.refusals.clone(), ..Applied::default() }),
        };
        let refused = |refusals: &[Refusal]| Vec::from_iter(refusals.iter().map(|it| it.revision.clone()));
        let is_news = refused(&applied.refusals) != refused(&self.refusals);
        self.refusals = applied.refusals;
        if applied.wrote || is_news {
            return Ok(Outcome::Changed);
        }
        let holdup = planned.holdup;
        seen.refusals.clone_from(&self.refusals);
        let status = report::status(&seen, &reports, holdup, now);
        self.context.metrics.note_status(&self.key, &status);
        let ready = status.conditions.iter().any(|it| it.type_ == "Ready" && it.status == "True");
        let expiry = if ready { expiry } else { expiry.min(Instant::now() + UNREADY_RESYNC) };
        let put_off = self.publish(&mut seen, status).await?;
        let next = [put_off, wake].into_iter().flatten().fold(expiry, Instant::min);
        match failure {
            Some(error) => Err(error),
            None if !self.refusals.is_empty() => Ok(Outcome::Refused(next)),
            None => {
                self.cached = Some((seen, expiry));
                Ok(Outcome::Settled(next))
            }
        }
    }

    fn has_nothing_to_do(&self, seen: &Observed) -> bool {
        plan(seen, &self.reports(), Timestamp::now()).actions.is_empty()
    }

    fn reports(&self) -> Reports {
        self.links.iter().filter_map(|(pod, link)| Some((pod.clone(), link.status()?))).collect()
    }

    /// Reads the cluster, and keeps a link to each JobManager in it that has an address.
    async fn observe(&mut self) -> Result<Option<Observed>> {
        let Context { client, news, defaults, readers, .. } = &*self.context;
        let nodes = news.nodes().await;
        let seen = {
            let _turn = readers.acquire().await?;
            timeout(READ_TIMEOUT, observe(client, &self.key, defaults, &nodes)).await??
        };
        let Some((mut seen, subjects)) = seen else { return Ok(None) };
        (self.subjects, seen.refusals) = (subjects, self.refusals.clone());
        // One that was deleted works on until it is stopped for its successor.
        let is_gone = |pod: &Member| matches!(pod.life, Life::Leaving { due } if due <= Timestamp::now());
        let addresses: BTreeMap<_, _> =
            (seen.pods.iter().filter(|pod| pod.role == Role::JobManager && !is_gone(pod)))
                .filter_map(|pod| Some((pod.name.clone(), SocketAddr::new(pod.ip?, CONTROL_PORT))))
                .collect();
        self.links.retain(|pod, link| addresses.get(pod) == Some(&link.address));
        for (pod, address) in addresses {
            if let Some(tls) = seen.tls.as_ref().filter(|_| !self.links.contains_key(&pod)) {
                self.links.insert(pod, Link::open(address, tls, self.job_manager_news.clone()).await?);
            }
        }
        Ok(Some(seen))
    }

    fn applier<'a>(&'a self, seen: &'a Observed) -> Applier<'a> {
        let Context { client, cluster, .. } = &*self.context;
        Applier { client, cluster, seen, links: &self.links }
    }

    /// Writes the status if it has changed. If that is put off, returns until when.
    async fn publish(&mut self, seen: &mut Observed, status: StreamJobStatus) -> Result<Option<Instant>> {
        let before = &seen.job.status;
        if status == *before {
            return Ok(None);
        }
        let due = self.status_written + CHECKPOINT_NEWS_GAP;
        let routine =
            StreamJobStatus { last_checkpoint: before.last_checkpoint.clone(), ..status.clone() } == *before;
        if routine && Instant::now() < due {
            return Ok(Some(due));
        }
        let version = self.applier(seen).write_status(&status).await?;
        if let Some(holding) = status.conditions.iter().find(|it| !routine && it.status == "True") {
            tracing::info!(phase = ?status.phase, reason = holding.reason, detail = holding.message, "{}", holding.type_);
        }
        let JobKey { namespace, name, uid } = &self.key;
        self.teller.tell(&events::job_reference(namespace, name, uid), events::of_job(before, &status));
        (seen.job.resource_version, seen.job.status) = (version, status);
        self.status_written = Instant::now();
        Ok(None)
    }
}

//! Runs a reconciler and a savepoint schedule for each StreamJob and a taker for each Savepoint, and wakes
//! each when its spec or one of its pods changes. Dropping the supervisor ends them all.
//!
//! Only metadata is watched and none is kept, so memory does not grow with the size of specs, and no
//! one object that fails to parse can break the watch of all the others.

use std::collections::HashMap;
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ObjectMeta, PartialObjectMeta};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{Instrument, Span};
use weir_crds::{Savepoint, StreamJob};

use crate::logging;
use crate::objects::JOB_LABEL;
use crate::observe::JobKey;
use crate::reconcile::{Context, Reconciler};
use crate::savepoint::Taker;
use crate::savepoint::schedule::Scheduler;

struct Task {
    news: Arc<Notify>,
    handle: AbortHandle,
}

struct JobTasks {
    uid: String,
    generation: Option<i64>,
    reconciler: Task,
    scheduler: Task,
}

struct Supervisor {
    context: Arc<Context>,
    tasks: JoinSet<()>,
    /// By namespace and name.
    jobs: HashMap<(String, String), JobTasks>,
    /// By the Savepoint's UID.
    takers: HashMap<String, Task>,
}

/// With no namespaces, serves all.
pub async fn run(context: Arc<Context>, namespaces: &[String]) {
    let client = &context.client;
    let mut jobs = watch::<StreamJob>(client, namespaces, watcher::Config::default());
    let mut savepoints = watch::<Savepoint>(client, namespaces, watcher::Config::default());
    let mut pods = watch::<Pod>(client, namespaces, watcher::Config::default().labels(JOB_LABEL));
    let mut news = pin!(context.news.gather(client, namespaces));
    let mut supervisor = Supervisor {
        context: context.clone(),
        tasks: JoinSet::new(),
        jobs: HashMap::new(),
        takers: HashMap::new(),
    };
    loop {
        tokio::select! {
            Some(event) = jobs.next() => match event {
                Event::Apply(job) | Event::InitApply(job) => supervisor.job_changed(job.metadata),
                Event::Delete(job) => supervisor.job_deleted(job.metadata),
                Event::InitDone => supervisor.wake_all(),
                Event::Init => {}
            },
            Some(event) = savepoints.next() => match event {
                Event::Apply(it) | Event::InitApply(it) | Event::Delete(it) => {
                    supervisor.savepoint_changed(it.metadata);
                }
                Event::Init | Event::InitDone => {}
            },
            Some(event) = pods.next() => match event {
                Event::Apply(pod) | Event::Delete(pod) => supervisor.pod_changed(pod.metadata),
                Event::InitDone => supervisor.wake_all(),
                Event::Init | Event::InitApply(_) => {}
            },
            Some(_) = supervisor.tasks.join_next() => supervisor.forget_finished(),
            () = &mut news => return,
        }
    }
}

impl Task {
    fn wake(&self) {
        self.news.notify_one();
    }
}

impl Drop for JobTasks {
    /// The reconciler finds the job gone, stops the JobManager, and ends.
    fn drop(&mut self) {
        self.reconciler.wake();
        self.scheduler.handle.abort();
    }
}

impl Supervisor {
    fn spawn<F>(&mut self, span: Span, run: impl FnOnce(Arc<Notify>) -> F) -> Task
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let news = Arc::new(Notify::new());
        Task { handle: self.tasks.spawn(run(news.clone()).instrument(span)), news }
    }

    fn job_changed(&mut self, job: ObjectMeta) {
        let (Some(namespace), Some(name), Some(uid)) = (job.namespace, job.name, job.uid) else { return };
        let place = (namespace.clone(), name.clone());
        if let Some(tasks) = self.jobs.get_mut(&place).filter(|tasks| tasks.uid == uid) {
            // The reconciler's own status writes come back here, and leave the generation as it was.
            if tasks.generation != job.generation {
                tasks.generation = job.generation;
                tasks.reconciler.wake();
                tasks.scheduler.wake();
            }
            return;
        }
        let span = logging::span(None);
        logging::name_job(&span, &namespace, &name);
        let key = || JobKey { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() };
        let reconciler = Reconciler::new(self.context.clone(), key());
        let scheduler = Scheduler::new(self.context.client.clone(), key());
        let reconciler = self.spawn(span.clone(), |news| reconciler.run(news));
        let scheduler = self.spawn(span, |news| scheduler.run(news));
        self.jobs.insert(place, JobTasks { uid, generation: job.generation, reconciler, scheduler });
    }

    fn job_deleted(&mut self, job: ObjectMeta) {
        if let Some(place) = job.namespace.zip(job.name) {
            self.jobs.remove(&place);
        }
    }

    fn savepoint_changed(&mut self, savepoint: ObjectMeta) {
        self.labelled_job(&savepoint).inspect(|tasks| tasks.scheduler.wake());
        let (Some(namespace), Some(name), Some(uid)) = (savepoint.namespace, savepoint.name, savepoint.uid)
        else {
            return;
        };
        if let Some(taker) = self.takers.get(&uid) {
            return taker.wake();
        }
        let span = logging::span(Some(&format!("{namespace}/{name}")));
        let taker = Taker::new(self.context.clone(), &namespace, name, uid.clone());
        let task = self.spawn(span, |news| taker.run(news));
        self.takers.insert(uid, task);
    }

    /// A Savepoint's pod is news to the job too, which is to take a checkpoint for it.
    fn pod_changed(&self, pod: ObjectMeta) {
        self.labelled_job(&pod).inspect(|tasks| tasks.reconciler.wake());
        let owners = pod.owner_references.iter().flatten();
        owners.filter_map(|owner| self.takers.get(&owner.uid)).for_each(Task::wake);
    }

    fn labelled_job(&self, object: &ObjectMeta) -> Option<&JobTasks> {
        self.jobs.get(&(object.namespace.clone()?, object.labels.as_ref()?.get(JOB_LABEL)?.clone()))
    }

    /// A watch that had to list again may have missed deletions.
    fn wake_all(&self) {
        self.jobs.values().for_each(|tasks| tasks.reconciler.wake());
    }

    fn forget_finished(&mut self) {
        self.jobs.retain(|_, tasks| !tasks.reconciler.handle.is_finished());
        self.takers.retain(|_, taker| !taker.handle.is_finished());
    }
}

pub fn watch<K>(
    client: &Client,
    namespaces: &[String],
    config: watcher::Config,
) -> BoxStream<'static, Event<PartialObjectMeta<K>>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + 'static,
{
    let apis = match namespaces {
        [] => vec![Api::<PartialObjectMeta<K>>::all(client.clone())],
        _ => namespaces.iter().map(|namespace| Api::namespaced(client.clone(), namespace)).collect(),
    };
    let watches = apis.into_iter().map(|api| watcher(api, config.clone()).default_backoff().boxed());
    let warn = |error: &watcher::Error| tracing::warn!(kind = &*K::kind(&()), "cannot watch: {error}");
    stream::select_all(watches).filter_map(move |event| async move { event.inspect_err(warn).ok() }).boxed()
}

//! The tasks and connections of one attempt, so of one region, on this TaskManager.
//!
//! Invariant: connections stay open until the deployment is cancelled, also after a task has failed,
//! so the first failure that the JobManager hears of is the cause and not a consequence.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use weir_checkpoint::Folder;
use weir_dataflow::{Attempt, Chain, CheckpointId, Error, JobGraph, Mode, NodeKind, Result};
use weir_proto::worker::{self, Deploy, TaskId, report};

use crate::Host;
use crate::budget::{self, Budget};
use crate::exchange::{Control, Placement, Wiring};
use crate::probe::Probe;
use crate::task::{self, Reporter, Shared};

/// A thread cannot be killed, so a task that ignores its cancellation for this long ends the process.
const CANCEL_LIMIT: Duration = Duration::from_secs(60);

pub struct Deployment {
    pub attempt: worker::Attempt,
    pub probes: Vec<Probe>,
    shared: Arc<Shared>,
    wiring: Wiring,
    tasks: JoinSet<()>,
    links: JoinSet<()>,
}

impl Deployment {
    /// If the deployment cannot start, all of its tasks are reported as failed.
    pub fn start(host: &Host, deploy: Deploy, session: &UnboundedSender<report::Kind>) -> Option<Self> {
        let attempt = deploy.attempt.unwrap_or_default();
        let reporter = |task: &worker::Task| Reporter {
            graph: host.config.graph.clone(),
            session: session.clone(),
            attempt,
            task: task.id.unwrap_or_default(),
        };
        let reporters: Arc<[Reporter]> = deploy.tasks.iter().map(reporter).collect();
        Self::try_start(host, deploy, &reporters).inspect_err(|error| fail_all(&reporters, error)).ok()
    }

    fn try_start(host: &Host, deploy: Deploy, reporters: &Arc<[Reporter]>) -> Result<Self> {
        let graph = &host.config.graph;
        let chains = graph.chains();
        let attempt = deploy.attempt.unwrap_or_default();
        let placement = Placement {
            job_id: &deploy.job_id,
            attempt: Attempt { epoch: attempt.epoch, number: attempt.number },
            here: &host.config.name,
            slots: deploy.slots.get(..deploy.parallelism as usize).unwrap_or_default(),
        };
        let is_batch = graph.mode == Mode::Batch;
        // The memory is shared with the other regions in the same slots, and with whatever other slots run.
        let tasks = if is_batch {
            Vec::from_iter(reporters.iter().flat_map(|it| vec![it.task; host.config.slots as usize]))
        } else {
            tasks_here(graph, &chains, placement)
        };
        if !reporters.iter().all(|reporter| tasks.contains(&reporter.task)) {
            return Err(Error::invalid(
                "the deployment's tasks do not match its slots; run one version of weir in all pods",
            ));
        }
        let nodes =
            tasks.iter().flat_map(|task| &chains[task.chain as usize].nodes).map(|&node| &graph.nodes[node]);
        let operators = nodes.filter(|node| matches!(node.kind, NodeKind::Operator(_)));
        let shared = Arc::new(Shared {
            graph: graph.clone(),
            operators: operators.map(budget::holds_much).collect(),
            chains,
            job_id: deploy.job_id.clone(),
            run_id: deploy.run_id.clone(),
            attempt: placement.attempt,
            parallelism: deploy.parallelism,
            at_least_once: deploy.at_least_once,
            restored: deploy.checkpoint.map(CheckpointId),
            folder: Folder::open(&deploy.checkpoint_url).map_err(Error::invalid)?,
            backend: host.backend.clone(),
            budget: Budget(host.config.memory_bytes),
            // A job that limits its caches borrows nothing.
            caches: if graph.cache_bytes.is_some() { Default::default() } else { host.caches.clone() },
            network: host.network.clone(),
            name: host.config.name.clone(),
            slots: host.config.slots,
            spill: host.spill.clone(),
            runtime: Handle::current(),
            cancel: CancellationToken::new(),
            aborted: watch::Sender::new(None),
        });
        let deployed = |task| reporters.iter().any(|reporter| reporter.task == task);
        let mut wiring =
            if is_batch { Wiring::default() } else { Wiring::new(graph, placement, shared.budget, deployed) };
        let (mut tasks, mut links) = (JoinSet::new(), JoinSet::new());
        for link in wiring.take_links(&host.network, placement) {
            let reporters = reporters.clone();
            links.spawn(async move { fail_all(&reporters, &link.await) });
        }
        let mut probes = Vec::new();
        for (task, reporter) in deploy.tasks.into_iter().zip(reporters.iter().cloned()) {
            let probe =
                Probe::new(attempt, reporter.task, shared.chains[reporter.task.chain as usize].nodes.len());
            probes.push(probe.clone());
            tasks.spawn(task::run(shared.clone(), task, wiring.take_ports(reporter.task), reporter, probe));
        }
        Ok(Self { attempt, probes, shared, wiring, tasks, links })
    }

    pub fn tell(&self, task: Option<TaskId>, control: Control) {
        match task.and_then(|task| self.wiring.inboxes().get(&task)) {
            Some(inbox) => inbox.tell(control),
            None => tracing::error!(?task, "the JobManager addressed a task that does not run here"),
        }
    }

    pub fn tell_sources(&self, control: &Control) {
        for (task, inbox) in self.wiring.inboxes() {
            let head = &self.shared.graph.nodes[self.shared.chains[task.chain as usize].head()];
            if matches!(head.kind, NodeKind::Source(_)) {
                inbox.tell(control.clone());
            }
        }
    }

    pub fn abort(&self, checkpoint: CheckpointId) {
        self.shared.aborted.send_modify(|aborted| *aborted = Some(checkpoint).max(*aborted));
        self.wiring.inboxes().values().for_each(|inbox| inbox.tell(Control::Abort(checkpoint)));
    }

    /// Returns once no task runs any more.
    pub async fn cancel(&mut self) -> Result<()> {
        self.interrupt();
        let stopped = async { while self.tasks.join_next().await.is_some() {} };
        timeout(CANCEL_LIMIT, stopped).await.map_err(|_| {
            Error::transient(format!(
                "a task still runs {CANCEL_LIMIT:?} after it was cancelled; restart the TaskManager"
            ))
        })
    }

    fn interrupt(&mut self) {
        self.links.abort_all();
        self.shared.cancel.cancel();
        self.wiring.interrupt();
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        self.interrupt();
    }
}

fn tasks_here(graph: &JobGraph, chains: &[Chain], placement: Placement<'_>) -> Vec<TaskId> {
    let tasks = (0..).zip(chains).flat_map(|(chain, members)| {
        let subtasks = graph.nodes[members.head()].parallelism(placement.slots.len() as u32);
        (0..subtasks).take(placement.slots.len()).map(move |subtask| TaskId { chain, subtask })
    });
    tasks.filter(|&task| placement.is_here(task)).collect()
}

fn fail_all(reporters: &[Reporter], error: &Error) {
    reporters.iter().for_each(|reporter| reporter.fail(error));
}

//! Runs a whole job on this machine, over loopback.

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::signal::unix::SignalKind;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use weir_dataflow::{Error, JobGraph, Mode, Result};
use weir_jobmanager::{JobManager, is_over};
use weir_proto::control::{JobStatus, Phase};
use weir_proto::launch::{Launch, Restore, Role, TaskManagerLaunch};
use weir_proto::manifest::Counts;

use crate::scratch::Scratch;
use crate::{Job, block_on, catch, children, http, listen, logging, memory, pod, progress};

#[derive(Clone, Debug, Default)]
pub struct LocalOptions {
    /// How many child processes run the tasks. With none, this process does.
    pub task_managers: u32,
    /// For each TaskManager. Absent, they have as many in all as the job's parallelism.
    pub slots: Option<NonZeroU16>,
    /// The limit for each TaskManager. Absent, the TaskManagers share the container's limit.
    pub memory_bytes: Option<u64>,
    /// How many of the newest checkpoints to keep.
    pub retained_checkpoints: Option<u32>,
    /// State that the job has no place for is dropped, and not a reason to refuse the job.
    pub allow_state_loss: bool,
    pub restore: Option<Restore>,
    /// Absent, 8081 or any that is free.
    pub dashboard_port: Option<u16>,
    /// On a terminal, tell of the dashboard and show progress.
    pub shows_progress: bool,
    /// Takes the place of signals. It ends the job at once, with no last checkpoint.
    pub abandon: Option<CancellationToken>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// All input has ended, and all output is committed.
    Finished,
    /// The checkpoint folder says that an earlier run finished, so this one processed nothing.
    FinishedBefore,
    /// A signal stopped the job at a checkpoint, or it was abandoned.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub outcome: Outcome,
    /// Of this run and of those that it resumed.
    pub counts: Counts,
}

/// Returns when the job has ended. Without a checkpoint URL, it checkpoints to a temporary folder.
pub fn run(job: &Job, options: LocalOptions) -> Result<Summary> {
    logging::to_terminal();
    let graph = job.checked_graph()?;
    let temporary = std::env::temp_dir();
    let scratch = Scratch::new(&temporary).map_err(|cause| {
        Error::invalid(format!(
            "cannot make a folder in {}: {cause}; set TMPDIR to another",
            temporary.display()
        ))
    })?;
    let result = block_on(run_in(&scratch, job, graph, options));
    result.map_err(|error| Error { message: job.graph.secrets.hide(&error.message), ..error })
}

async fn run_in(
    scratch: &Scratch,
    job: &Job,
    graph: Arc<JobGraph>,
    options: LocalOptions,
) -> Result<Summary> {
    let count = options.task_managers.max(1);
    let memory_bytes = options.memory_bytes.unwrap_or_else(|| memory::limit(None) / u64::from(count));
    memory::budget(memory_bytes)?;
    let slots = options.slots.map(|each| u32::from(each.get()));
    let too_few = slots.map(|each| each * count).filter(|all| *all < job.parallelism());
    if let Some(slots) = too_few.filter(|_| graph.mode == Mode::Streaming) {
        return Err(Error::invalid(format!(
            "a streaming job needs as many slots as its parallelism, {}, and has {slots}; give it more, or run \
             it in batch mode",
            job.parallelism()
        )));
    }
    let listener = listen(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).await?;
    let address = listener.local_addr().map_err(Error::transient)?;
    let temporary_url = || scratch.path().join("checkpoints").display().to_string();
    let config = weir_jobmanager::Config {
        about: job.about(None),
        job: Ok(graph.clone()),
        revision: format!("{:016x}", graph.fingerprint()),
        parallelism: None,
        autoscaling: None,
        default_parallelism: job.parallelism(),
        at_least_once: job.at_least_once,
        retained_checkpoints: options.retained_checkpoints,
        allow_state_loss: options.allow_state_loss,
        restore: options.restore,
        checkpoint_url: job.checkpoint_url.clone().unwrap_or_else(temporary_url),
        checkpoint_interval: job.checkpoint_interval(),
        cluster: String::new(),
        process: uuid::Uuid::new_v4().to_string(),
        supervised: false,
        tls: None,
    };
    let started = SystemTime::now();
    let web_listener = http::listen_locally(options.dashboard_port).await?;
    let url = http::url_of(&web_listener)?;
    let job_manager = weir_jobmanager::start(config, listener)?;
    let mut displays = http::serve(web_listener, weir_jobmanager::job_routes(job_manager.monitor()));
    tracing::info!("the dashboard is at {url}");
    if options.shows_progress && io::stderr().is_terminal() {
        eprintln!("dashboard: {url}");
        displays.spawn(progress::show(job_manager.monitor()));
    }

    let (shutdown, mut task_managers) = (CancellationToken::new(), JoinSet::new());
    for index in 0..count {
        let name = format!("taskmanager-{index}");
        let part = TaskManagerLaunch {
            job_manager: address.to_string(),
            // Dealt out like cards, so that every TaskManager gets its share.
            slots: slots.unwrap_or(((job.parallelism() + count - 1 - index) / count).max(1)),
            state_dir: scratch.path().join(&name),
            memory_bytes: Some(memory_bytes),
        };
        if options.task_managers == 0 {
            let config = pod::task_manager_config(graph.clone(), name, part, None, None)?;
            task_managers.spawn(weir_taskmanager::run(config, shutdown.clone()));
        } else {
            let max_parallelism = Some(graph.max_parallelism.get());
            let launch =
                Launch { name, job: None, role: Role::TaskManager(part), max_parallelism, tls_dir: None };
            task_managers.spawn(children::supervise(launch, shutdown.clone()));
        }
    }

    let (heeds_signals, abandon) = (options.abandon.is_none(), options.abandon.unwrap_or_default());
    let summary = tokio::select! {
        status = until_signalled(&job_manager), if heeds_signals => status.and_then(|it| summary(it, started)),
        status = until_over(&job_manager), if !heeds_signals => status.and_then(|it| summary(it, started)),
        () = abandon.cancelled() => Ok(Summary { outcome: Outcome::Stopped, counts: Counts::default() }),
        Some(ended) = task_managers.join_next() => match ended {
            Ok(Err(error)) => Err(error),
            _ => Err(Error::transient("a TaskManager ended before the job did")),
        },
    };
    displays.shutdown().await;
    if job_manager.monitor().report().summary.has_ended {
        job_manager.archived().await;
    }
    // It would take the end of the TaskManagers for a failure.
    if abandon.is_cancelled() {
        drop(job_manager);
    }
    shutdown.cancel();
    while task_managers.join_next().await.is_some() {}
    summary
}

async fn until_over(job_manager: &JobManager) -> Result<JobStatus> {
    let mut status = job_manager.status();
    let over = status.wait_for(is_over).await;
    over.map(|status| status.clone()).map_err(|_| Error::transient("the JobManager ended"))
}

/// The first signal stops the job at a checkpoint, and the second gives up on that.
async fn until_signalled(job_manager: &JobManager) -> Result<JobStatus> {
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    let mut stopping = false;
    loop {
        tokio::select! {
            over = until_over(job_manager) => return over,
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        if std::mem::replace(&mut stopping, true) {
            return Err(Error::transient(
                "interrupted; the output since the last checkpoint is not committed",
            ));
        }
        job_manager.stop();
    }
}

fn summary(status: JobStatus, started: SystemTime) -> Result<Summary> {
    // A checkpoint's time is rounded down to the millisecond.
    let before_start =
        |unix_ms: i64| SystemTime::UNIX_EPOCH + Duration::from_millis(unix_ms as u64 + 1) < started;
    let outcome = match status.phase() {
        Phase::Finished if status.last_checkpoint.as_ref().is_some_and(|last| before_start(last.unix_ms)) => {
            Outcome::FinishedBefore
        }
        Phase::Finished => Outcome::Finished,
        Phase::Stopped => Outcome::Stopped,
        _ => return Err(Error::invalid(status.problem.unwrap_or_default().message)),
    };
    Ok(Summary { outcome, counts: status.last_checkpoint.and_then(|last| last.counts).unwrap_or_default() })
}

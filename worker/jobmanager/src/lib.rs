//! The JobManager: it owns a job's checkpoint folder, deploys its tasks, coordinates its checkpoints and
//! commits its output.
//!
//! `machine` makes every decision and does no I/O; `driver` does the I/O and makes no decision. `monitor`
//! watches them, for `web` to show and `archive` to keep. This crate knows no SQL,
//! no particular operator or connector, and nothing of Kubernetes.

mod archive;
mod config;
mod driver;
mod machine;
mod monitor;
#[cfg(test)]
mod tests;
mod web;

use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::{CancellationToken, DropGuard};
use weir_checkpoint::Folder;
use weir_dataflow::{Result, Secrets};
use weir_proto::control::{JobStatus, Phase, Problem};

pub use config::{About, Config};
use driver::{Driver, Input};
use machine::{Event, Job, folder_error};
pub use machine::{Fit, Loss, Stateful};
pub use monitor::{COMPLETED, Monitor, report};
pub use web::{Metrics, history_routes, job_routes, resource_name};

/// A running JobManager. It serves its final status until it is dropped. Dropping it earlier is as safe
/// as a crash.
pub struct JobManager {
    inputs: mpsc::UnboundedSender<Input>,
    status: watch::Receiver<JobStatus>,
    monitor: Monitor,
    archived: CancellationToken,
    _shutdown: DropGuard,
}

impl JobManager {
    pub fn status(&self) -> watch::Receiver<JobStatus> {
        self.status.clone()
    }

    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Resolves once the job has ended, and its archive is stored or given up.
    pub async fn archived(&self) {
        self.archived.cancelled().await;
    }

    /// Starts to stop at a checkpoint; `STOPPED` follows, unless the job finishes or fails first.
    pub fn stop(&self) {
        self.inputs.send(Input::Event(Event::Stop)).ok();
    }

    /// As [`stop`](Self::stop), for a process that is about to end: if it is restarted, the job goes on.
    pub fn leave(&self) {
        self.inputs.send(Input::Event(Event::Leave)).ok();
    }
}

/// Whether the job has reached a phase that it never leaves.
pub fn is_over(status: &JobStatus) -> bool {
    matches!(status.phase(), Phase::Stopped | Phase::Finished | Phase::Failed)
}

/// Starts a JobManager on the current tokio runtime. It fails only if it cannot serve: whatever is wrong
/// with the job or its folder shows in the status.
pub fn start(mut config: Config, listener: TcpListener) -> Result<JobManager> {
    let (tls, shutdown) = (config.tls.take(), CancellationToken::new());
    let (inputs, received) = mpsc::unbounded_channel();
    let (monitor, run) =
        (Monitor::new(&config, monitor::unix_ms()), uuid::Uuid::new_v4().simple().to_string());
    let secrets = config.job.as_ref().map(|graph| graph.secrets.clone()).unwrap_or_default();
    let driver = prepare(config, run.clone(), &secrets, monitor.clone());
    let (publisher, status) = watch::channel(driver.as_ref().map_or_else(invalid_job, Driver::status));
    monitor.follow(&[], &status.borrow(), monitor::unix_ms());
    let archived = CancellationToken::new();
    let (folder, done) = (driver.as_ref().ok().map(Driver::folder), archived.clone().drop_guard());
    if let Some(folder) = folder {
        let keep = archive::keep(monitor.clone(), folder, run, secrets, status.clone());
        tokio::spawn(shutdown.clone().run_until_cancelled_owned(keep.map(|()| drop(done))));
    }
    driver::serve(listener, tls.as_ref(), inputs.clone(), status.clone(), shutdown.clone())?;
    tokio::spawn(shutdown.clone().run_until_cancelled_owned(async move {
        match driver {
            Ok(driver) => driver.run(received, publisher).await,
            Err(_) => {
                // Turns TaskManagers away, and keeps `publisher` so that watchers stay attached.
                drop(received);
                publisher.closed().await;
            }
        }
    }));
    Ok(JobManager { inputs, status, monitor, archived, _shutdown: shutdown.drop_guard() })
}

fn prepare(config: Config, run: String, secrets: &Secrets, monitor: Monitor) -> Result<Driver, Problem> {
    let driver = Job::new(config, run).and_then(|job| {
        let folder = Folder::open(&job.checkpoint_url).map_err(folder_error)?;
        // A relative path would mean another folder to a TaskManager that runs elsewhere.
        Ok(Driver::new(Job { checkpoint_url: folder.url().to_owned(), ..job }, folder, monitor))
    });
    driver.map_err(|error| Problem {
        reason: "InvalidJob".to_owned(),
        message: secrets.hide(&error.message),
        permanent: true,
    })
}

fn invalid_job(problem: &Problem) -> JobStatus {
    JobStatus { phase: Phase::Failed.into(), problem: Some(problem.clone()), ..JobStatus::default() }
}

//! Wires a job graph into a process.
//!
//! There is one runtime. [`run`] starts the same JobManager and TaskManagers on this machine that
//! [`serve`] starts, one to a pod, in a cluster.

mod children;
mod ending;
mod http;
mod local;
mod logging;
mod memory;
mod pod;
mod progress;
mod restore;
mod scratch;

use std::sync::Arc;
use std::time::Duration;

pub use http::serve_history;
pub use local::{LocalOptions, Outcome, Summary, run};
pub use logging::to_terminal as log_to_terminal;
pub use pod::{launch_from_env, serve};
pub use restore::{RestoreFlags, parse_time};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind};
use weir_dataflow::{Error, JobGraph, Result};
use weir_jobmanager::About;

/// A planned job, and how it asks to be run.
#[derive(Clone)]
pub struct Job {
    /// For the dashboard. Without one, a StreamJob goes by its own.
    pub name: Option<String>,
    /// What the user should hear once. A pod logs these.
    pub notices: Vec<String>,
    /// The script, which the dashboard shows without its secrets.
    pub sql: Option<String>,
    pub graph: JobGraph,
    pub parallelism: Option<u32>,
    pub checkpoint_interval: Option<Duration>,
    pub checkpoint_url: Option<String>,
    pub at_least_once: bool,
}

const DEFAULT_PARALLELISM: u32 = 1;
const DEFAULT_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);
/// These threads only serve the network and the object store. Rows are processed on the tasks' own.
const MOST_IO_THREADS: usize = 4;

impl Job {
    /// The graph, once the settings are known to suit it.
    pub fn checked_graph(&self) -> Result<Arc<JobGraph>> {
        let (parallelism, most) = (self.parallelism(), self.graph.max_parallelism.get());
        if !(1..=most).contains(&parallelism) {
            return Err(Error::invalid(format!(
                "the parallelism is {parallelism}, but must be from 1 to {most}; lower it, or raise \
                 'pipeline.max-parallelism' before the job first runs"
            )));
        }
        if self.checkpoint_interval().is_zero() {
            return Err(Error::invalid("the checkpoint interval is zero; give one such as '10 s'"));
        }
        self.graph.check_mode()?;
        Ok(Arc::new(self.graph.clone()))
    }

    fn about(&self, resource: Option<String>) -> About {
        let name = self.name.as_deref().or(resource.as_deref().map(weir_jobmanager::resource_name));
        About { name: name.unwrap_or("job").to_owned(), resource, sql: self.sql.clone() }
    }

    fn parallelism(&self) -> u32 {
        self.parallelism.unwrap_or(DEFAULT_PARALLELISM)
    }

    fn checkpoint_interval(&self) -> Duration {
        self.checkpoint_interval.unwrap_or(DEFAULT_CHECKPOINT_INTERVAL)
    }
}

/// Runs `work` to its end, and does not wait for what it leaves in the background.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // Large state and partitioned sinks keep more files open than the usual soft limit of 1,024 allows.
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_IO_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let runtime = runtime.map_err(|cause| Error::transient(format!("cannot start threads: {cause}")))?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

async fn listen(address: std::net::SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|cause| Error::transient(format!("cannot listen on {address}: {cause}")))
}

/// From here on, the signal no longer ends the process.
fn catch(kind: SignalKind) -> Result<Signal> {
    tokio::signal::unix::signal(kind)
        .map_err(|cause| Error::transient(format!("cannot catch signals: {cause}")))
}

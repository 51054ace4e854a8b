//! Runs a job's tasks: a thread for each, the channels between them, and their side of checkpoints.
//!
//! A TaskManager decides nothing. It does what the JobManager commands and reports what happened, and
//! when it loses the JobManager it stops its tasks and keeps its files. It knows no SQL, no particular
//! operator or connector, and nothing of Kubernetes.

mod budget;
mod config;
mod deployment;
mod exchange;
mod load;
mod prefetch;
mod probe;
mod session;
mod task;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use weir_dataflow::{CachePool, Error, Result, Spill};
use weir_state::backend::Backend;

use crate::budget::Budget;
pub use crate::config::Config;
use crate::exchange::Network;
use crate::session::Detached;

/// A task's thread is named with this, its chain, a full stop and its subtask.
pub const THREAD_PREFIX: &str = "task-";

const FIRST_PAUSE: Duration = Duration::from_millis(10);
/// Short, because the whole job waits for its TaskManagers after the JobManager restarts.
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A JobManager that is starting or has just finished is briefly away, which is not worth a warning.
const QUIET_TRIES: u32 = 15;
const TRIES_PER_WARNING: u32 = 120;

/// What outlasts sessions and deployments.
struct Host {
    config: Config,
    backend: Backend,
    caches: CachePool,
    network: Arc<Network>,
    spill: Spill,
}

/// Attaches to the JobManager, and again whenever the session ends, until `shutdown`. After
/// [`Config::leave`], the session that is under way is the last. Returns only once the tasks have closed
/// their stores: RocksDB aborts a process that exits while one is closing.
///
/// Fails if the TaskManager cannot start, or if a task does not stop when it is cancelled. The process
/// should then exit.
pub async fn run(config: Config, shutdown: CancellationToken) -> Result<()> {
    let address = config.job_manager.clone();
    let endpoint = weir_proto::tls::endpoint(&address, config.tls.as_ref()).map_err(|error| {
        Error::invalid(format!("cannot use '{address}' as the JobManager's host:port: {error}"))
    })?;
    let network = Arc::new(Network::bind(config.data_address, config.tls.as_ref()).await?);
    let budget = Budget(config.memory_bytes);
    let backend = Backend::open(&config.state_dir, budget.backend())?;
    let (caches, spill) = (CachePool::new(budget.caches() as usize), Spill::new(config.state_dir.clone()));
    let host = Host { config, backend, caches, network, spill };
    let mut tries = 0;
    while let Some(Detached { reason, was_attached }) = session::attend(&host, &endpoint, &shutdown).await? {
        if host.config.leave.is_cancelled() {
            break;
        }
        tries = if was_attached { 0 } else { tries + 1 };
        if tries % TRIES_PER_WARNING == QUIET_TRIES {
            tracing::warn!("cannot attach to the JobManager at {address}: {reason}; still trying");
        } else {
            tracing::debug!("not attached to the JobManager at {address}: {reason}");
        }
        shutdown.run_until_cancelled(sleep(LONGEST_PAUSE.min(FIRST_PAUSE * (1 << tries.min(5))))).await;
    }
    host.backend.closed().await;
    Ok(())
}

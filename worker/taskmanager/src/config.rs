//! What a TaskManager is told when it starts.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use weir_dataflow::JobGraph;
use weir_proto::tls::Tls;
use weir_proto::worker::Stats;

pub struct Config {
    pub graph: Arc<JobGraph>,
    /// Unique among the job's TaskManagers, and the same after a restart of the process.
    pub name: String,
    /// `host:port` of the JobManager.
    pub job_manager: String,
    pub slots: u32,
    /// Bound for the data exchange, and advertised with the port that the system gave.
    pub data_address: SocketAddr,
    /// Holds the keyed state, and the files that a restart recovers from.
    pub state_dir: PathBuf,
    /// Covers the state backend, the operators' caches and the channels' buffers.
    pub memory_bytes: u64,
    /// What the process may keep resident. It is only reported.
    pub limit_bytes: u64,
    /// Gets what the JobManager is sent each second.
    pub stats: watch::Sender<Stats>,
    pub tls: Option<Tls>,
    /// Once this is cancelled, the TaskManager asks for its tasks to be moved, and ends when they have.
    pub leave: CancellationToken,
}

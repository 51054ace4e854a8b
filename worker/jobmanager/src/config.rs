//! What a JobManager is told when it starts.

use std::sync::Arc;
use std::time::Duration;

use weir_dataflow::{JobGraph, Result};
use weir_proto::control::Autoscaling;
use weir_proto::launch::Restore;
use weir_proto::tls::Tls;

/// What the dashboard says of a job beside its graph.
#[derive(Clone, Default)]
pub struct About {
    pub name: String,
    /// `NAMESPACE/NAME` of the StreamJob.
    pub resource: Option<String>,
    /// As written, so it may hold secrets.
    pub sql: Option<String>,
}

pub struct Config {
    pub about: About,
    /// An error is served as phase `FAILED` with the reason `InvalidJob`, so that the operator can show
    /// it. Its message must hold no secret.
    pub job: Result<Arc<JobGraph>>,
    /// Stored with each checkpoint. Outside a cluster, the graph's fingerprint in hex.
    pub revision: String,
    /// With `autoscaling`, the directions that hold until the operator sends others.
    pub parallelism: Option<u32>,
    pub autoscaling: Option<Autoscaling>,
    /// The script's, for as long as the directions name none.
    pub default_parallelism: u32,
    /// The job's own folder.
    pub checkpoint_url: String,
    pub checkpoint_interval: Duration,
    /// Tasks do not align barriers, so a restore may repeat rows.
    pub at_least_once: bool,
    /// How many of the newest checkpoints to keep.
    pub retained_checkpoints: Option<u32>,
    /// State that the job has no place for is dropped, and not a reason to refuse the job.
    pub allow_state_loss: bool,
    pub restore: Option<Restore>,
    /// Empty outside Kubernetes.
    pub cluster: String,
    /// The pod, or a random name outside Kubernetes.
    pub process: String,
    /// Under the operator, a JobManager waits in `STANDBY` until it is promoted, and retries every
    /// failure for ever. On its own it takes the job over at once, and gives up on a failure that is
    /// permanent or keeps recurring.
    pub supervised: bool,
    pub tls: Option<Tls>,
}

//! How a process learns its part in a job.
//!
//! The settings travel in the environment, so that a job's own command line stays its own. The reader
//! may be of an older release than the writer: fields are only ever added, with defaults.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::control::Autoscaling;

/// Holds a [`Launch`] as JSON.
pub const LAUNCH_VARIABLE: &str = "WEIR_LAUNCH";
/// Holds the pod's IP address. Without it, the process binds to loopback, on ports that are free.
pub const POD_IP_VARIABLE: &str = "WEIR_POD_IP";

/// A JobManager's gRPC port in a pod.
pub const CONTROL_PORT: u16 = 6123;
/// A TaskManager's data exchange port in a pod.
pub const DATA_PORT: u16 = 6121;
/// Either process's plain HTTP port in a pod.
pub const HTTP_PORT: u16 = 8081;
/// Answers 200 while the process serves.
pub const HEALTH_PATH: &str = "/healthz";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// The pod's name. It outlives a restart of the container, and is never given to another pod.
    pub name: String,
    pub role: Role,
    /// `NAMESPACE/NAME` of the StreamJob.
    pub job: Option<String>,
    /// Overrides the script's `pipeline.max-parallelism`.
    pub max_parallelism: Option<u32>,
    /// A folder with the files that [`Tls`](crate::tls::Tls) names.
    pub tls_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    JobManager(JobManagerLaunch),
    TaskManager(TaskManagerLaunch),
}

/// A field that is set overrides the script's setting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobManagerLaunch {
    /// Tells this Kubernetes cluster from any other that can reach the checkpoint folder.
    pub cluster: String,
    /// The job's own folder.
    pub checkpoint_url: String,
    /// Such as `10s`.
    pub checkpoint_interval: Option<String>,
    /// With `autoscaling`, the directions that hold until the operator sends others.
    pub parallelism: Option<u32>,
    pub autoscaling: Option<Autoscaling>,
    /// Stored with each checkpoint.
    pub revision: String,
    /// Tasks do not align barriers, so a restore may repeat rows.
    pub at_least_once: Option<bool>,
    /// How many of the newest checkpoints to keep.
    pub retained_checkpoints: Option<u32>,
    /// State that the job has no place for is dropped, and not a reason to refuse the job.
    pub allow_state_loss: bool,
    pub restore: Option<Restore>,
}

/// Where a job is to start from, once. The checkpoint folder remembers that it was done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// The restore is skipped if the last one that the folder has seen had this token.
    pub token: String,
    pub from: RestoreFrom,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RestoreFrom {
    /// A savepoint, a checkpoint folder for its newest checkpoint, or `FOLDER#ID` for a retained one.
    Url(String),
    /// The newest retained checkpoint or savepoint of the job's own folder before this time.
    BeforeUnixMs(i64),
    Fresh,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskManagerLaunch {
    /// `host:port`.
    pub job_manager: String,
    pub slots: u32,
    /// Holds local state. It should outlive a restart of the process.
    pub state_dir: PathBuf,
    /// The memory budget. Absent, it is derived from the container's limit.
    pub memory_bytes: Option<u64>,
}

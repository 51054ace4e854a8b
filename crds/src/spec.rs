//! What a user declares. The doc comments here are what `kubectl explain` shows.
//!
//! No field has a default in the schema: an absent one leaves the choice to the script or to weir.
#![allow(clippy::duplicated_attributes, reason = "two printer columns may be of one type")]

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::StreamJobStatus;

/// The most key groups, and so the most parallel tasks, that a job can have.
pub const PARALLELISM_LIMIT: u32 = 32768;
pub(crate) const RETAIN_LIMIT: u32 = 100;
pub(crate) const KEEP_LIMIT: u32 = 1000;

/// The job, and how to run it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "weir.dev",
    version = "v1alpha1",
    kind = "StreamJob",
    namespaced,
    shortname = "sj",
    doc = "A stateful stream job, written in Flink SQL or as a Rust program.",
    status = "StreamJobStatus",
    derive = "PartialEq",
    scale(
        spec_replicas_path = ".spec.parallelism",
        status_replicas_path = ".status.parallelism",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(name = "Parallelism", type_ = "integer", json_path = ".status.parallelism"),
    printcolumn(name = "Checkpoint", type_ = "date", json_path = ".status.lastCheckpoint.time"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].reason"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(default, rename_all = "camelCase")]
pub struct StreamJobSpec {
    /// A Flink SQL script. Set exactly one of `sql`, `sqlFrom` and `command`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// The parts of a Flink SQL script, which are joined in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sql_from: Vec<SqlSource>,
    /// A Rust job's program in `image`, as on a container.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The arguments of `command`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The image of the job's pods. By default, the operator's own at the job's last upgrade.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// How many parallel tasks run each step. Overrides the script's `parallelism.default`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = PARALLELISM_LIMIT))]
    pub parallelism: Option<u32>,
    /// The number of key groups, which caps `parallelism`. By default, the script's or 128. It cannot change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = PARALLELISM_LIMIT))]
    pub max_parallelism: Option<u32>,
    /// Sizes the job from its load. `parallelism` is then only where a new job starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaling: Option<Autoscaling>,
    /// What an edit may do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<Upgrade>,
    /// Replaces the job's state, once for each change of this field. It may take over another cluster's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore: Option<Restore>,
    /// Takes savepoints on a schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub savepoints: Option<SavepointSchedule>,
    /// Where and how often the job's state is stored.
    pub checkpoints: Checkpoints,
    /// Stops the job at a checkpoint and removes its pods, until it is unset. A batch job then starts over.
    pub suspend: bool,
    /// The service account of the job's pods, for a cloud identity. Its API token is not mounted.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub service_account_name: String,
    /// Variables for every pod, as on a container. They fill `${NAME}` in option values and configure stores.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// ConfigMaps and Secrets to take variables from, as on a container.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFromSource>,
    /// The pods that process rows.
    pub task_manager: TaskManagerSpec,
    /// The pod that coordinates the job.
    pub job_manager: JobManagerSpec,
}

/// One part of a script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SqlSource {
    /// A key of a ConfigMap in the job's namespace.
    pub config_map_key_ref: KeyRef,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// The key that holds the SQL.
    #[schemars(length(min = 1))]
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoints {
    /// Such as `s3://bucket/weir`. The job's own folder is `URL/NAMESPACE/NAME`. By default, the operator's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub url: Option<String>,
    /// Such as `10s`. Overrides the script's `execution.checkpointing.interval`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub interval: Option<String>,
    /// Overrides the script's `execution.checkpointing.mode`. By default, `ExactlyOnce`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<CheckpointMode>,
    /// How many of the newest checkpoints to keep. By default, 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = RETAIN_LIMIT))]
    pub retain: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CheckpointMode {
    ExactlyOnce,
    AtLeastOnce,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscaling {
    /// The least parallelism. By default, 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = PARALLELISM_LIMIT))]
    pub min: Option<u32>,
    /// The most parallelism.
    #[schemars(range(min = 1, max = PARALLELISM_LIMIT))]
    pub max: u32,
    /// The share of their time that the busiest tasks should work, from 0.1 to 1. By default, 0.7.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_utilization: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Upgrade {
    /// Lets an edit drop the state that the new job has no place for. Without it, such an edit is refused.
    pub allow_state_loss: bool,
}

/// Set exactly one of `savepoint`, `url`, `before` and `fresh`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Restore {
    /// The name of a Savepoint in the job's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub savepoint: Option<String>,
    /// A savepoint's URL, a job's checkpoint folder for its newest checkpoint, or `FOLDER#ID` for another.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub url: Option<String>,
    /// The job's newest retained checkpoint or savepoint before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Time>,
    /// Starts with no state, and reads the inputs from their start.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
    /// Any text. Change it to repeat the same restore.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub nonce: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SavepointSchedule {
    /// In cron's five fields, in UTC, such as `0 3 * * *`.
    #[schemars(length(max = 128))]
    pub schedule: String,
    /// How many scheduled savepoints to keep. Older ones are deleted, from the store too. By default, 7.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = KEEP_LIMIT))]
    pub keep: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskManagerSpec {
    /// How much of the job's parallelism one pod takes. By default, 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = PARALLELISM_LIMIT))]
    pub slots: Option<u32>,
    /// As on a container. The memory limit sets the budget for caches and buffers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// The `metadata` and `spec` of a PersistentVolumeClaim, for local state that outlives a pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub volume_claim_template: Option<PodTemplate>,
    /// Merged into each pod. The job's container is named `weir`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobManagerSpec {
    /// As on a container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourceRequirements>,
    /// Merged into the pod. The job's container is named `weir`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

// Untyped inside, so that it takes whatever the cluster's release knows. The API server checks the merged pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodTemplate {
    /// Labels and annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    /// Any part of the object's spec.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec: Option<Map<String, Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TemplateMetadata {
    /// Added to weir's own.
    pub labels: BTreeMap<String, String>,
    /// Added to weir's own.
    pub annotations: BTreeMap<String, String>,
}

impl Checkpoints {
    /// The folder of one job under a checkpoint URL.
    pub fn folder(url: &str, namespace: &str, name: &str) -> String {
        format!("{}/{namespace}/{name}", url.strip_suffix('/').unwrap_or(url))
    }
}

impl Restore {
    /// What the checkpoint folder remembers of this restore, so its form must never change. It is the same
    /// under the operator and under `weir run`, and for a job that is deleted and applied again.
    pub fn token(&self) -> String {
        let fields = serde_json::json!([self.savepoint, self.url, self.before, self.nonce]);
        format!("{:012x}", xxhash_rust::xxh3::xxh3_64(fields.to_string().as_bytes()) >> 16)
    }
}

impl TaskManagerSpec {
    pub fn slots(&self) -> u32 {
        self.slots.unwrap_or(2)
    }
}

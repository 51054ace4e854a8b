//! What the HTTP API serves and an archive holds. `docs/monitoring.md` explains the fields.
//!
//! Invariant: fields are only ever added, with defaults, so every release reads the archives of the earlier ones.
//! No text in here holds a secret.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

macro_rules! documents {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }
    )*};
}

documents! {
    /// One run of one JobManager.
    struct Summary {
        name: String,
        /// `NAMESPACE/NAME` of the StreamJob.
        resource: Option<String>,
        revision: String,
        phase: String,
        problem: Option<Problem>,
        started_ms: i64,
        /// When this was made.
        now_ms: i64,
        has_ended: bool,
        parallelism: u32,
        restarts: u64,
    }

    struct Report {
        #[serde(flatten)]
        summary: Summary,
        sql: Option<String>,
        plan: String,
        /// 0 in batch mode.
        checkpoint_interval_ms: u64,
        /// As of the last checkpoint, since the job first started.
        rows_read: u64,
        late_rows: u64,
        malformed_records: u64,
        /// The share of a bounded input that has been read, of what was left at the start.
        progress: Option<f64>,
        /// A position in `operators`.
        bottleneck: Option<usize>,
        operators: Vec<Operator>,
        completed_checkpoints: u64,
        failed_checkpoints: u64,
        /// These lists hold the latest, oldest first.
        checkpoints: VecDeque<Checkpoint>,
        recoveries: VecDeque<Recovery>,
        rescales: VecDeque<Rescale>,
        exceptions: VecDeque<Exception>,
        task_managers: Vec<TaskManager>,
    }

    struct Problem {
        reason: String,
        message: String,
    }

    struct Operator {
        id: String,
        name: String,
        detail: String,
        /// `source`, `operator` or `sink`.
        kind: String,
        /// The operators of one chain share their threads.
        chain: usize,
        has_state: bool,
        inputs: Vec<Input>,
        /// Since the JobManager started.
        rows_in: u64,
        rows_out: u64,
        /// What a source has yet to read, in its own unit.
        backlog: Option<u64>,
        /// The sum of the subtasks' rates, and the worst of their other figures.
        #[serde(flatten)]
        load: Load,
        subtasks: Vec<Subtask>,
    }

    struct Input {
        from: usize,
        /// `forward`, `keyed`, `rebalance` or `broadcast`.
        partitioning: String,
    }

    /// Over the last few seconds.
    struct Load {
        in_rate: f64,
        out_rate: f64,
        /// The share of the time spent in this operator.
        busy: f64,
        /// The share that its task waited to send.
        backpressure: f64,
        /// Absent before the first watermark, and after the last.
        watermark_ms: Option<i64>,
        watermark_lag_ms: Option<i64>,
    }

    struct Subtask {
        subtask: u32,
        task_manager: String,
        /// All its inputs are, so it holds no watermark back.
        is_idle: bool,
        #[serde(flatten)]
        load: Load,
    }

    struct Checkpoint {
        id: u64,
        /// `pending`, `completed` or `failed`.
        status: String,
        triggered_ms: i64,
        duration_ms: i64,
        /// The longest that a task waited from its first barrier to its last.
        alignment_ms: f64,
        uploaded_bytes: u64,
        total_bytes: u64,
        failure: Option<String>,
    }

    struct Recovery {
        time_ms: i64,
        local_bytes: u64,
        downloaded_bytes: u64,
    }

    struct Rescale {
        time_ms: i64,
        from: u32,
        to: u32,
        pause_ms: u64,
        reason: String,
    }

    struct Exception {
        /// Of the last of `count` in a row.
        time_ms: i64,
        count: u64,
        #[serde(flatten)]
        problem: Problem,
    }

    struct TaskManager {
        name: String,
        slots: u32,
        used_slots: u32,
        is_draining: bool,
        resident_bytes: u64,
        limit_bytes: u64,
    }

    /// Each list has one value for each time.
    struct Series {
        times_ms: VecDeque<i64>,
        operators: Vec<OperatorSeries>,
        /// By TaskManager.
        resident_bytes: BTreeMap<String, VecDeque<Option<u64>>>,
    }

    struct OperatorSeries {
        in_rate: VecDeque<f32>,
        out_rate: VecDeque<f32>,
        busy: VecDeque<f32>,
        backpressure: VecDeque<f32>,
        watermark_lag_ms: VecDeque<Option<i64>>,
    }

    struct Archive {
        format: u32,
        report: Report,
        series: Series,
    }
}

//! Prometheus metrics, made anew for each scrape. `docs/metrics.md` lists them.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use prometheus::process_collector::ProcessCollector;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};

use crate::monitor::COMPLETED;
use crate::monitor::report::{Operator, Report, Subtask};

const PHASES: [&str; 9] = [
    "Starting",
    "Standby",
    "Deploying",
    "Running",
    "Restarting",
    "Stopping",
    "Stopped",
    "Finished",
    "Failed",
];

/// One scrape of a job's process. Every sample has the job's name as the label `streamjob`.
pub struct Metrics(prometheus::Result<Registry>);

impl Metrics {
    /// Holds the usual `process_` metrics.
    pub fn new(job: &str) -> Self {
        let registry = Registry::new_custom(None, Some([("streamjob".to_owned(), job.to_owned())].into()));
        Self(registry.and_then(|registry| {
            registry.register(Box::new(ProcessCollector::for_self())).map(|()| registry)
        }))
    }

    /// `None` leaves the metric out.
    pub fn add(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.add_each(name, help, [], value.into().map(|value| ([], value)));
    }

    /// A name that ends in `_total` makes a counter, and any other a gauge.
    fn add_each<const N: usize>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        samples: impl IntoIterator<Item = ([String; N], f64)>,
    ) {
        let Ok(registry) = &self.0 else { return };
        let (opts, samples) = (Opts::new(name, help).namespace("weir"), samples.into_iter());
        let added = if name.ends_with("_total") {
            CounterVec::new(opts, &labels).and_then(|all| {
                samples.for_each(|(values, value)| all.with_label_values(&values).inc_by(value));
                registry.register(Box::new(all))
            })
        } else {
            GaugeVec::new(opts, &labels).and_then(|all| {
                samples.for_each(|(values, value)| all.with_label_values(&values).set(value));
                registry.register(Box::new(all))
            })
        };
        if let Err(error) = added {
            self.0 = Err(error);
        }
    }
}

impl IntoResponse for Metrics {
    fn into_response(self) -> Response {
        match self.0.and_then(|registry| TextEncoder::new().encode_to_string(&registry.gather())) {
            Ok(text) => ([(CONTENT_TYPE, TEXT_FORMAT)], text).into_response(),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
        }
    }
}

pub fn of_job(report: &Report) -> Metrics {
    let summary = &report.summary;
    let mut all = Metrics::new(summary.resource.as_deref().map_or(&summary.name, resource_name));
    let phases = PHASES.map(|phase| ([phase.to_owned()], f64::from(phase == summary.phase)));
    all.add_each("job_phase", "1 for the phase that the job is in.", ["phase"], phases);
    let problem = summary.problem.iter().map(|problem| ([problem.reason.clone()], 1.0));
    all.add_each("job_problem", "Present while the job has a problem.", ["reason"], problem);
    all.add("job_parallelism", "The parallelism of the last deployment.", f64::from(summary.parallelism));
    all.add("job_restarts_total", "Restarts after a failure.", summary.restarts as f64);
    all.add("job_rows_read_total", "Rows read, as of the last checkpoint.", report.rows_read as f64);
    all.add("job_late_rows_total", "Rows dropped behind the watermark.", report.late_rows as f64);
    all.add(
        "job_malformed_records_total",
        "Records skipped or mended by a format.",
        report.malformed_records as f64,
    );
    checkpoints(&mut all, report);
    operators(&mut all, &report.operators);
    all
}

/// `NAME` of `NAMESPACE/NAME`.
pub fn resource_name(resource: &str) -> &str {
    resource.rsplit('/').next().unwrap_or(resource)
}

fn checkpoints(all: &mut Metrics, report: &Report) {
    all.add("checkpoints_completed_total", "Checkpoints completed.", report.completed_checkpoints as f64);
    all.add("checkpoints_failed_total", "Checkpoints given up.", report.failed_checkpoints as f64);
    all.add(
        "checkpoint_interval_seconds",
        "The time between checkpoints.",
        Some(report.checkpoint_interval_ms as f64 / 1e3).filter(|&seconds| seconds > 0.0),
    );
    let last = report.checkpoints.iter().rfind(|checkpoint| checkpoint.status == COMPLETED);
    let since = last.map_or(report.summary.started_ms, |last| last.triggered_ms + last.duration_ms);
    let age = (report.summary.now_ms - since.max(report.summary.started_ms)) as f64 / 1e3;
    all.add(
        "checkpoint_age_seconds",
        "Since the last one completed or the JobManager started, whichever is later.",
        age,
    );
    all.add(
        "checkpoint_duration_seconds",
        "Of the last one completed.",
        last.map(|it| it.duration_ms as f64 / 1e3),
    );
    all.add("checkpoint_alignment_seconds", "Its longest alignment.", last.map(|it| it.alignment_ms / 1e3));
    all.add(
        "checkpoint_uploaded_bytes",
        "What it added to the store.",
        last.map(|it| it.uploaded_bytes as f64),
    );
    all.add("checkpoint_size_bytes", "All its state files.", last.map(|it| it.total_bytes as f64));
    let last = report.recoveries.back();
    all.add(
        "recovery_local_bytes",
        "What the last restore found on disk.",
        last.map(|it| it.local_bytes as f64),
    );
    all.add("recovery_downloaded_bytes", "What it downloaded.", last.map(|it| it.downloaded_bytes as f64));
}

fn operators(all: &mut Metrics, operators: &[Operator]) {
    let mut add = |name, help, value: fn(&Operator) -> Option<u64>| {
        let samples = operators
            .iter()
            .filter_map(|it| Some(([it.name.clone(), it.id.clone(), it.kind.clone()], value(it)? as f64)));
        all.add_each(name, help, ["operator", "id", "kind"], samples);
    };
    add("operator_rows_in_total", "Rows that the operator has taken.", |it| Some(it.rows_in));
    add("operator_rows_out_total", "Rows that it has emitted.", |it| Some(it.rows_out));
    add("source_backlog", "What a source has yet to read: bytes of files, or records.", |it| it.backlog);

    let mut add = |name, help, value: fn(&Subtask) -> Option<f64>| {
        let subtasks = operators.iter().flat_map(|it| it.subtasks.iter().map(move |subtask| (it, subtask)));
        let samples = subtasks.filter_map(|(it, of)| {
            Some(([it.name.clone(), it.id.clone(), of.subtask.to_string()], value(of)?))
        });
        all.add_each(name, help, ["operator", "id", "subtask"], samples);
    };
    add("subtask_busy_ratio", "The share of the last seconds spent in the operator.", |it| {
        Some(it.load.busy)
    });
    add("subtask_backpressure_ratio", "The share that its task waited to send.", |it| {
        Some(it.load.backpressure)
    });
    add("subtask_watermark_lag_seconds", "The clock less the watermark, unless the subtask is idle.", |it| {
        Some(it.load.watermark_lag_ms.filter(|_| !it.is_idle)? as f64 / 1e3)
    });
}

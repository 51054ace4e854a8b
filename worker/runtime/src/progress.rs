//! One line on a terminal that says how a job is getting on.

use std::time::Duration;

use chrono::DateTime;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use weir_jobmanager::Monitor;
use weir_jobmanager::report::Report;

const INTERVAL: Duration = Duration::from_millis(500);
const STEPS: u64 = 1000;

/// Draws until it is dropped, and then clears its line.
pub async fn show(monitor: Monitor) {
    let style =
        |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let line = ProgressBar::new(STEPS).with_finish(ProgressFinish::AndClear);
    loop {
        tokio::time::sleep(INTERVAL).await;
        let report = monitor.report();
        line.set_style(style(if report.progress.is_some() {
            "{bar:16} {percent:>3}%  {wide_msg}"
        } else {
            "{wide_msg}"
        }));
        line.set_position((report.progress.unwrap_or(0.0) * STEPS as f64) as u64);
        line.set_message(describe(&report));
    }
}

fn describe(report: &Report) -> String {
    let sources = || report.operators.iter().filter(|operator| operator.kind == "source");
    let rate: f64 = sources().map(|source| source.load.out_rate).sum();
    let watermark = sources()
        .filter_map(|source| source.load.watermark_ms)
        .min()
        .and_then(DateTime::from_timestamp_millis);
    let checkpoint =
        report.checkpoints.iter().rfind(|it| it.status == weir_jobmanager::COMPLETED).map(|last| {
            format!(
                "checkpoint {}, {} s ago",
                last.id,
                (report.summary.now_ms - last.triggered_ms - last.duration_ms) / 1000
            )
        });
    let parts = [
        Some(report.summary.phase.clone()).filter(|phase| phase != "Running"),
        Some(format!("{} rows/s", HumanCount(rate.round() as u64))),
        watermark.map(|time| format!("watermark {}", time.format("%F %T"))),
        checkpoint,
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" | ")
}

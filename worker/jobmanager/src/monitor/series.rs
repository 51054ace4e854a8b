//! The last half hour of a job's figures, for charts.

use super::load::push_latest;
use super::report::{OperatorSeries, Report, Series};

const INTERVAL_MS: i64 = 2000;
const POINTS: usize = 900;

impl Series {
    pub(super) fn is_due(&self, now_ms: i64) -> bool {
        // Readings come about each second, so a little early must do. The clock may also step back.
        self.times_ms.back().is_none_or(|last| (now_ms - last).abs() >= INTERVAL_MS - 200)
    }

    pub(super) fn add(&mut self, report: &Report) {
        self.operators.resize_with(report.operators.len(), OperatorSeries::default);
        for (series, operator) in self.operators.iter_mut().zip(&report.operators) {
            push_latest(&mut series.in_rate, operator.load.in_rate as f32, POINTS);
            push_latest(&mut series.out_rate, operator.load.out_rate as f32, POINTS);
            push_latest(&mut series.busy, operator.load.busy as f32, POINTS);
            push_latest(&mut series.backpressure, operator.load.backpressure as f32, POINTS);
            push_latest(&mut series.watermark_lag_ms, operator.load.watermark_lag_ms, POINTS);
        }
        for task_manager in &report.task_managers {
            let earlier = || vec![None; self.times_ms.len()].into();
            self.resident_bytes.entry(task_manager.name.clone()).or_insert_with(earlier);
        }
        self.resident_bytes.retain(|name, series| {
            let present = report.task_managers.iter().find(|it| it.name == *name && it.resident_bytes > 0);
            push_latest(series, present.map(|it| it.resident_bytes), POINTS);
            series.iter().any(Option::is_some)
        });
        push_latest(&mut self.times_ms, report.summary.now_ms, POINTS);
    }
}

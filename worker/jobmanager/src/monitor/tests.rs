//! The monitor on invented readings and statuses.

use weir_proto::control::{self, CheckpointSummary};
use weir_proto::worker::{Attempt, OperatorStats, Register, TaskId, TaskStats, Trigger};

use super::*;
use crate::tests::graph::config;

const FROM: Connection = Connection(1);

fn monitor() -> Monitor {
    let monitor = Monitor::new(&config("a"), 0);
    monitor.hear(
        Event::Report(FROM, wire::Kind::Register(Register { name: "tm".into(), ..Register::default() })),
        0,
    );
    monitor
}

/// A reading of the chain of the counter and the sink, each busy for so many percent of `second` seconds.
fn read(monitor: &Monitor, (attempt, subtask): (u64, u32), second: u64, busy: [u64; 2]) {
    let operator = |percent| OperatorStats {
        rows_in: second * 100,
        rows_out: second,
        busy_micros: second * percent * 10_000,
        watermark: 500,
    };
    let task = TaskStats {
        attempt: Some(Attempt { epoch: 1, number: attempt }),
        task: Some(TaskId { chain: 1, subtask }),
        elapsed_micros: second * 1_000_000,
        operators: busy.map(operator).into(),
        ..TaskStats::default()
    };
    let stats = Stats { tasks: vec![task], ..Stats::default() };
    assert!(monitor.hear(Event::Report(FROM, wire::Kind::Stats(stats)), second as i64 * 1000).is_none());
}

#[test]
fn the_bottleneck_is_the_busiest_operator_of_a_saturated_task() {
    let monitor = monitor();
    for second in 1..=9 {
        read(&monitor, (1, 0), second, [40, 10]);
    }
    assert_eq!(monitor.0.lock().report_at(9000).bottleneck, None);
    read(&monitor, (1, 1), 9, [30, 60]);
    let report = monitor.0.lock().report_at(9000);
    let load = &report.operators[1].load;
    assert_eq!(
        (report.bottleneck, load.in_rate.round(), load.busy, load.watermark_lag_ms),
        (Some(2), 200.0, 0.4, Some(8500))
    );
    assert_eq!(monitor.0.lock().report_at(20_000).operators[1].subtasks, []);
}

#[test]
fn totals_run_on_across_attempts_and_a_stale_one_is_ignored() {
    let monitor = monitor();
    for (attempt, second) in [(1, 1), (1, 3), (2, 1), (1, 4), (2, 2)] {
        read(&monitor, (attempt, 0), second, [0, 0]);
    }
    assert_eq!(monitor.report().operators[1].rows_in, 500);
}

#[test]
fn what_is_kept_stays_bounded_and_repeated_exceptions_are_counted() {
    let monitor = monitor();
    let problem = control::Problem { reason: "TaskFailed".into(), message: "no".into(), permanent: false };
    for id in 1..3000 {
        let trigger =
            Action::Send(FROM, command::Kind::Trigger(Trigger { checkpoint: id, ..Trigger::default() }));
        let last_checkpoint =
            (id > 2).then(|| CheckpointSummary { id: (id - 1) / 2 * 2, ..CheckpointSummary::default() });
        let status = JobStatus {
            last_checkpoint,
            restarts: id,
            problem: Some(problem.clone()),
            ..JobStatus::default()
        };
        monitor.follow(&[trigger], &status, id as i64);
        read(&monitor, (1, 0), id, [0, 0]);
    }
    let report = monitor.report();
    assert_eq!(
        (report.completed_checkpoints, report.failed_checkpoints, report.checkpoints.len()),
        (1499, 1499, 100)
    );
    assert_eq!(Vec::from_iter(report.exceptions.iter().map(|it| it.count)), [2999]);
    assert_eq!((monitor.series().times_ms.len(), monitor.series().operators[0].busy.len()), (900, 900));
}

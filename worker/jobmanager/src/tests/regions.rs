//! A failure restarts its own region, and the others run on.

use std::sync::Arc;
use std::time::Duration;

use weir_dataflow::{Attempt, Edge, JobGraph, OperatorId, Partitioning};
use weir_proto::control::{Phase, Recovery};
use weir_proto::worker::{Deploy, Drained, Failure, TaskId, command, failure, report, task_report};

use super::graph::{Files, INTERVAL, config, graph, supervised};
use super::world::{World, is_append};
use crate::Config;
use crate::machine::{Action, Connection, Event};

const SECOND: Duration = Duration::from_secs(1);
const A: Connection = Connection(0);
const B: Connection = Connection(1);

/// The source feeds the sink with no exchange. Subtask 0 is attempt 1 on `a`, and subtask 1 attempt 2 on `b`.
fn forward(config: Config) -> World {
    let mut graph = graph(Files::default());
    graph.nodes.remove(1);
    graph.nodes[1].inputs[0].from = 0;
    World::running(Config { job: Ok(Arc::new(graph)), ..config })
}

fn report_of(world: &World, host: Connection, kind: &task_report::Kind) -> Event {
    let mut reports = world.reports(|_, _| kind.clone()).into_iter();
    reports.find(|event| matches!(event, Event::Report(from, _) if *from == host)).unwrap()
}

fn failure_on(world: &World, host: Connection) -> Event {
    let failure = Failure { kind: failure::Kind::Transient.into(), message: "it broke".into() };
    report_of(world, host, &task_report::Kind::Failed(failure))
}

fn fail_on(world: &mut World, host: Connection) -> &mut World {
    world.sent.clear();
    let failure = failure_on(world, host);
    world.handle(failure)
}

/// The commands that `host` was sent about its tasks, each with its attempt's number.
fn commands(world: &World, host: Connection) -> Vec<String> {
    let shown = world.sent.iter().filter(|(to, _)| *to == host).filter_map(|(_, command)| {
        let (text, attempt) = match command {
            command::Kind::Deploy(it) => (format!("deploy from {:?}", it.checkpoint), it.attempt),
            command::Kind::Cancel(it) => ("cancel".to_owned(), it.attempt),
            command::Kind::Abort(it) => (format!("abort {}", it.checkpoint), it.attempt),
            command::Kind::Assign(it) => {
                let ids: Vec<_> = it.splits.iter().map(|split| split.id.as_str()).collect();
                (format!("assign {}", ids.join(" ")), it.attempt)
            }
            _ => return None,
        };
        Some(format!("{}: {text}", attempt?.number))
    });
    shown.collect()
}

/// The attempts that the sweep in flight spares.
fn spared(world: &World) -> Option<Vec<u64>> {
    world.in_flight.iter().find_map(|action| match action {
        Action::Sweep { running, .. } => Some(running.iter().map(|Attempt { number, .. }| *number).collect()),
        _ => None,
    })
}

fn is_sweep(action: &Action) -> bool {
    matches!(action, Action::Sweep { .. })
}

#[test]
fn regions_are_the_connected_sets_of_tasks() {
    let regions = |edit: fn(&mut JobGraph)| {
        let mut graph = graph(Files::default());
        edit(&mut graph);
        let mut world = World::new(Config { job: Ok(Arc::new(graph)), ..config("a") }, None);
        world.attach("a", 2, &[]);
        let tasks = |deploy: &Deploy| {
            let ids = deploy.tasks.iter().filter_map(|task| task.id);
            ids.map(|TaskId { chain, subtask }| format!("{chain}.{subtask}")).collect::<Vec<_>>().join(" ")
        };
        let deploys = world.settle().sent.iter().filter_map(|(_, command)| match command {
            command::Kind::Deploy(deploy) => Some(tasks(deploy)),
            _ => None,
        });
        deploys.collect::<Vec<_>>()
    };
    assert_eq!(regions(|_| {}), ["0.0 0.1 1.0 1.1"]);
    let add_a_pipeline = |graph: &mut JobGraph| {
        graph.nodes.extend([graph.nodes[0].clone(), graph.nodes[2].clone()]);
        (graph.nodes[3].id, graph.nodes[4].id) = (OperatorId(4), OperatorId(5));
        graph.nodes[4].inputs[0].from = 3;
    };
    assert_eq!(regions(add_a_pipeline), ["0.0 0.1 1.0 1.1", "2.0", "2.1"]);
    let unite = |graph: &mut JobGraph| {
        graph.nodes[1].inputs = vec![Edge { from: 0, partitioning: Partitioning::Forward }; 2];
    };
    assert_eq!(regions(unite), ["0.0 1.0", "0.1 1.1"]);
    let gather = |graph: &mut JobGraph| {
        graph.nodes[1].inputs[0].partitioning = Partitioning::Forward;
        graph.nodes[2].most_tasks = Some(1);
    };
    assert_eq!(regions(gather), ["0.0 0.1 1.0"]);
}

#[test]
fn a_failed_region_gets_its_stored_splits_and_all_since_while_the_other_runs_on() {
    let mut world = forward(config("a"));
    // Splits come in turns, `s2`, `s4` and `s6` to subtask 1. Only `s2` comes before checkpoint 2.
    world.checkpoint(&[]).checkpoint(&[]);
    world.pass(INTERVAL).settle();
    fail_on(&mut world, B).pass(INTERVAL).settle().pass(INTERVAL).settle();
    assert_eq!(world.phase(), Phase::Restarting);
    world.answer_cancel().settle();
    assert_eq!(commands(&world, A), ["1: abort 3", "1: assign s5"]);
    assert_eq!(commands(&world, B), ["2: cancel", "3: deploy from Some(2)", "3: assign unread1 s4 s6"]);

    let status = world.run_tasks().status();
    assert_eq!((status.phase(), status.restarts, &status.problem), (Phase::Running, 1, &None));
    assert_eq!(status.last_recovery, Some(Recovery { unix_ms: 1_000, local_bytes: 7, downloaded_bytes: 1 }));
    assert_eq!((world.last_trigger().checkpoint, world.last_trigger().base), (4, Some(2)));
    assert_eq!(world.acknowledge(&[]).settle().status().last_checkpoint.unwrap().id, 4);
}

#[test]
fn a_region_restarts_from_the_append_in_flight_with_the_splits_given_after_its_trigger() {
    let mut world = forward(config("a"));
    world.pass(INTERVAL).settle().acknowledge(&[]);
    fail_on(&mut world, B).answer_cancel().pass(SECOND).settle_but(is_append);
    assert_eq!((commands(&world, B), spared(&world)), (vec!["2: cancel".to_owned()], None));
    assert_eq!(spared(world.settle_but(is_sweep)), Some(vec![1]));
    assert_eq!(commands(world.settle(), B), ["2: cancel", "3: deploy from Some(1)", "3: assign unread1 s2"]);
}

#[test]
fn a_lost_task_managers_region_moves_to_a_free_slot() {
    let mut world = forward(config("a"));
    world.sent.clear();
    world.handle(Event::Detached(B)).settle().pass(SECOND);
    assert_eq!((world.phase(), world.reason().as_str()), (Phase::Restarting, "TaskManagerLost"));
    let spare = world.attach("spare", 2, &[]);
    assert_eq!(commands(&world, spare), ["3: deploy from None", "3: assign "]);
    assert_eq!(commands(&world, A), [""; 0]);
}

#[test]
fn with_no_slot_for_a_region_the_job_restarts_on_those_that_it_has() {
    let mut world = forward(supervised("a"));
    world.checkpoint(&[]).handle(Event::Detached(B)).settle().pass(SECOND * 30);
    world.deploys.remove(&B);
    let status = world.answer_cancel().settle().run_tasks().status();
    assert_eq!((status.phase(), status.parallelism), (Phase::Running, 1));
}

#[test]
fn reports_of_a_regions_earlier_attempt_are_dropped() {
    let mut world = forward(config("a"));
    let stale = vec![failure_on(&world, B), report_of(&world, B, &task_report::Kind::Drained(Drained {}))];
    fail_on(&mut world, B).answer_cancel().settle().pass(SECOND).run_tasks().trace();
    let drained = report_of(&world, A, &task_report::Kind::Drained(Drained {}));
    assert_eq!(world.handle(drained).handle_all(stale).settle().trace(), "");
}

#[test]
fn a_region_that_had_drained_must_drain_again() {
    let mut world = forward(config("a"));
    let drained = [A, B].map(|host| report_of(&world, host, &task_report::Kind::Drained(Drained {})));
    world.handle_all(drained.into());
    fail_on(&mut world, B).answer_cancel().settle().pass(SECOND).run_tasks().pass(INTERVAL);
    assert!(!world.last_trigger().finishes_job);
}

#[test]
fn a_failure_during_the_sweep_brings_another_and_counts_as_the_same_restart() {
    let mut world = forward(config("a"));
    fail_on(&mut world, B).answer_cancel();
    assert_eq!(spared(&world), Some(vec![1]));
    world.trace();
    fail_on(&mut world, A).answer_cancel().pass(SECOND).settle();
    assert_eq!(world.trace(), "cancel, sweep before 1.3, sweep before 1.3, deploy from None");
    assert_eq!(world.status().restarts, 1);
}

#[test]
fn a_region_that_keeps_failing_backs_off_and_then_fails_the_job() {
    let mut world = forward(config("a"));
    let mut delays = Vec::new();
    for _ in 0..4 {
        delays.push(fail_on(&mut world, B).answer_cancel().settle().sleep().as_millis());
        world.run_tasks();
    }
    assert_eq!(delays, [100, 200, 400, 800]);
    let mut poison = failure_on(&world, B);
    if let Event::Report(_, report::Kind::Task(report)) = &mut poison {
        let failure = Failure { kind: failure::Kind::Invalid.into(), message: "a bad row".into() };
        report.kind = Some(task_report::Kind::Failed(failure));
    }
    assert_eq!(fail_on(&mut world, B).handle(poison).answer_cancel().settle().phase(), Phase::Failed);
}

#[test]
fn a_stop_while_a_region_is_down_ends_the_others_at_the_latest_checkpoint() {
    let mut world = forward(config("a"));
    fail_on(world.checkpoint(&[]), B).handle(Event::Stop).answer_cancel().settle();
    assert_eq!((world.phase(), commands(&world, A)), (Phase::Stopped, vec!["1: cancel".to_owned()]));
}

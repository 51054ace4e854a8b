//! Whole jobs, as the JobManager sees them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{sleep, timeout};
use weir_proto::manifest::{OperatorState, Split};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{Abort, Acknowledged, Failure, Follow, TaskId, Trigger, command, failure};

use super::PATIENCE;
use super::cluster::Cluster;
use super::parts::{Collect, Listed, Logic, NULL, forward, graph, keyed, pack, unpack};

pub fn split(id: usize, values: &[i64]) -> Split {
    Split { id: format!("split-{id}"), position: pack(values), weight: 1, watermark: None }
}

/// What the sink with this node index prepared, sorted.
fn output(acks: &[Acknowledged], sink: u64) -> Vec<i64> {
    let output = acks.iter().flat_map(|ack| &ack.output).filter(|output| output.operator == sink);
    let mut values: Vec<_> =
        output.flat_map(|output| &output.prepared).flat_map(|bytes| unpack(bytes)).collect();
    values.sort_unstable();
    values
}

/// One state for each node, in the order of the graph.
pub fn merge(acks: &[Acknowledged]) -> Vec<OperatorState> {
    let mut merged = BTreeMap::<u64, OperatorState>::new();
    for state in acks.iter().flat_map(|ack| ack.operators.clone()) {
        let all = merged.entry(state.operator).or_insert(OperatorState {
            shards: Vec::new(),
            source: None,
            ..state.clone()
        });
        all.watermark = all.watermark.min(state.watermark);
        all.shards.extend(state.shards);
        all.source.get_or_insert_default().splits.extend(state.source.unwrap_or_default().splits);
    }
    merged.into_values().collect()
}

pub async fn reaches(counter: &AtomicUsize, value: usize) {
    let wait = async {
        while counter.load(Ordering::SeqCst) != value {
            sleep(Duration::from_millis(1)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}

pub async fn running(cluster: &mut Cluster) {
    cluster.each_task(|report| matches!(report, Kind::Running(_)).then_some(())).await;
}

async fn finish(cluster: &mut Cluster, checkpoint: u64, base: Option<u64>) -> Vec<Acknowledged> {
    cluster.each_task(|report| matches!(report, Kind::Drained(_)).then_some(())).await;
    cluster.checkpoint(Trigger { finishes_job: true, ..cluster.trigger(checkpoint, base) }).await
}

async fn failure(cluster: &mut Cluster) -> Failure {
    cluster
        .any_task(|report| if let Kind::Failed(failure) = report { Some(failure.clone()) } else { None })
        .await
}

#[tokio::test(flavor = "multi_thread")]
async fn output_is_exact_across_aborts_restarts_and_rescales() {
    for seed in 0..3 {
        let mut random = StdRng::seed_from_u64(seed);
        let (source, sink) = (Listed::new(0), Collect::default());
        let mut graph = graph(vec![
            source.node(),
            source.node(),
            Logic::Tally.node([keyed(0), keyed(1)]),
            sink.node(forward(2)),
            sink.node(forward(2)),
            sink.node(forward(2)),
        ]);
        (graph.nodes[1].most_tasks, graph.nodes[5].most_tasks, graph.batch_rows) = (Some(1), Some(1), 16);
        let lists: Vec<Vec<i64>> =
            (0..8).map(|_| (0..70).map(|_| random.random_range(0..40)).collect()).collect();
        let splits: Vec<_> = lists.iter().enumerate().map(|(id, values)| split(id, values)).collect();
        let mut left = [splits[..7].to_vec(), splits[7..].to_vec()];
        let mut cluster = Cluster::start(graph, 2).await;
        let (mut state, mut base, mut committed) = (Vec::new(), None, Vec::new());
        for round in 0..4 {
            cluster.deploy(random.random_range(1..5), base, &state);
            (0..).zip(&left).for_each(|(chain, splits)| cluster.assign(chain, splits, true));
            running(&mut cluster).await;
            let [aborted, kept] = [2 * round + 1, 2 * round + 2];
            if round == 3 {
                source.reads.store(usize::MAX, Ordering::SeqCst);
                committed.extend(finish(&mut cluster, kept, base).await);
                break;
            }
            source.reads.store(random.random_range(5..20), Ordering::SeqCst);
            cluster.broadcast(command::Kind::Trigger(cluster.trigger(aborted, base)));
            sleep(Duration::from_millis(random.random_range(0..6))).await;
            cluster.broadcast(command::Kind::Abort(Abort { attempt: cluster.attempt, checkpoint: aborted }));
            let acks = cluster.checkpoint(cluster.trigger(kept, base)).await;
            (state, base) = (merge(&acks), Some(kept));
            left = [0, 1].map(|node| state[node].source.clone().unwrap().splits);
            committed.extend(acks);
            source.reads.store(3, Ordering::SeqCst);
            reaches(&source.reads, 0).await;
            if random.random_bool(0.5) { cluster.cancel().await } else { cluster.detach().await }
        }
        let mut counts = HashMap::<i64, i64>::new();
        let tally = |&value| value * 1000 + *counts.entry(value).and_modify(|count| *count += 1).or_insert(1);
        let mut expected: Vec<_> = lists.iter().flatten().map(tally).collect();
        expected.sort_unstable();
        (3..6).for_each(|sink| assert_eq!(output(&committed, sink), expected, "seed {seed}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn at_least_once_reads_on_past_a_barrier_that_another_channel_has_yet_to_bring() {
    let (source, sink) = (Listed::new(0), Collect::default());
    let mut cluster = Cluster::start(graph(vec![source.node(), sink.node(keyed(0))]), 2).await;
    cluster.at_least_once = true;
    cluster.deploy(2, None, &[]);
    cluster.assign(0, &[split(0, &[1, 2, 3])], true);
    running(&mut cluster).await;
    let trigger = command::Kind::Trigger(cluster.trigger(1, None));
    let answer = |report: &Kind| if let Kind::Acknowledged(ack) = report { Some(ack.clone()) } else { None };
    cluster.tell(TaskId { chain: 0, subtask: 0 }, trigger.clone());
    cluster.any_task(answer).await;
    source.reads.store(usize::MAX, Ordering::SeqCst);
    reaches(&sink.written, 3).await;
    cluster.tell(TaskId { chain: 0, subtask: 1 }, trigger);
    let mut acks = Vec::new();
    for _ in 0..3 {
        acks.push(cluster.any_task(answer).await);
    }
    assert_eq!(output(&acks, 1), [1, 2, 3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn two_exchanges_downstream_each_row_sees_the_watermark_of_the_rows_before_it() {
    let mut random = StdRng::seed_from_u64(1);
    let times: Vec<i64> = (0..500).map(|row| row * 4 + random.random_range(0..7)).collect();
    let nodes = vec![
        Listed::new(usize::MAX).node(),
        Logic::Pass.node([keyed(0)]),
        Logic::DropLate.node([keyed(1)]),
        Collect::default().node(forward(2)),
    ];
    let mut cluster = Cluster::start(graph(nodes), 1).await;
    cluster.deploy(1, None, &[]);
    cluster.assign(0, &[split(0, &times)], true);
    let mut highest = i64::MIN;
    let on_time = times.iter().copied().filter(|&time| {
        let before = highest;
        highest = highest.max(time);
        time > before
    });
    assert_eq!(output(&finish(&mut cluster, 1, None).await, 3), on_time.collect::<Vec<_>>());
}

#[tokio::test(flavor = "multi_thread")]
async fn prepared_output_is_reported_until_a_base_covers_it_and_a_pause_holds_until_an_abort() {
    let sink = Collect::default();
    let nodes = vec![Listed::new(usize::MAX).node(), Logic::Delay.node([forward(0)]), sink.node(keyed(1))];
    let mut cluster = Cluster::start(graph(nodes), 1).await;
    cluster.deploy(1, None, &[]);
    cluster.assign(0, &[split(0, &[1, 2])], false);
    reaches(&sink.written, 2).await;
    assert_eq!(
        output(&cluster.checkpoint(Trigger { pause: true, ..cluster.trigger(1, None) }).await, 2),
        [1, 2]
    );

    cluster.assign(0, &[split(1, &[3])], false);
    let acks = cluster.checkpoint(cluster.trigger(2, None)).await;
    assert_eq!(merge(&acks)[0].source.clone().unwrap().splits, [split(1, &[3])]);
    cluster.broadcast(command::Kind::Abort(Abort { attempt: cluster.attempt, checkpoint: 1 }));
    reaches(&sink.written, 3).await;
    assert_eq!(output(&cluster.checkpoint(cluster.trigger(3, None)).await, 2), [1, 2, 3]);
    assert_eq!(output(&cluster.checkpoint(cluster.trigger(4, Some(2))).await, 2), [3]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_task_without_splits_holds_the_watermark_until_it_may_follow() {
    let source = Listed { bounded: false, ..Listed::new(usize::MAX) };
    let mut cluster = Cluster::start(graph(vec![source.node(), Collect::default().node(keyed(0))]), 2).await;
    let progress = async |cluster: &mut Cluster, watermark| {
        let is_wanted = |report: &Kind| matches!(report, Kind::SourceProgress(at) if !at.reading && at.watermark == watermark);
        cluster.any_task(|report| is_wanted(report).then_some(())).await;
    };
    cluster.deploy(2, None, &[]);
    cluster.assign(0, &[split(0, &[10, 20])], false);
    progress(&mut cluster, 20).await;
    assert_eq!(merge(&cluster.checkpoint(cluster.trigger(1, None)).await)[1].watermark, i64::MIN);

    let task = TaskId { chain: 0, subtask: 1 };
    cluster.tell(
        task,
        command::Kind::Follow(Follow {
            attempt: cluster.attempt,
            task: Some(task),
            watermark: 15,
            idle: false,
        }),
    );
    progress(&mut cluster, 15).await;
    assert_eq!(merge(&cluster.checkpoint(cluster.trigger(2, Some(1))).await)[1].watermark, 15);
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_name_their_cause_and_hide_secrets() {
    let mut graph = graph(vec![Listed::new(usize::MAX).node(), Logic::Panic.node([keyed(0)])]);
    graph.secrets.add("hunter2", "******");
    let mut cluster = Cluster::start(graph, 1).await;
    cluster.deploy(1, None, &[]);
    cluster.assign(0, &[split(0, &[1])], true);
    let message = failure(&mut cluster).await.message;
    assert!(
        message
            .starts_with("the task that starts at Node1 panicked at worker/taskmanager/src/tests/parts.rs:")
    );
    assert!(message.ends_with(": the password is ******"));

    cluster.cancel().await;
    cluster.deploy(1, None, &[]);
    cluster.assign(0, &[split(0, &[1, NULL])], true);
    let null_time = failure(&mut cluster).await;
    assert_eq!(null_time.kind(), failure::Kind::Invalid);
    assert!(null_time.message.starts_with("Node0: a row of split-0 has NULL in the event-time column `at`"));

    cluster.cancel().await;
    let state =
        OperatorState { operator: 1, name: "Old".into(), schema: Some("old".into()), ..Default::default() };
    cluster.deploy(1, Some(1), &[state]);
    assert!(
        failure(&mut cluster).await.message.starts_with("the checkpoint's state of `Old` has another layout")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn tasks_report_their_rows_and_splits_also_when_idle() {
    let (source, sink) = (Listed::new(usize::MAX), Collect::default());
    let mut cluster = Cluster::start(graph(vec![source.node(), sink.node(keyed(0))]), 1).await;
    cluster.deploy(1, None, &[]);
    cluster.assign(0, &[split(0, &[1, 2, 3]), split(1, &[4, 5])], false);
    let (mut rows, mut ended_splits, mut was_idle) = ([0, 0], 0, false);
    for _ in 0..60 {
        let load = cluster.any_task(|it| if let Kind::Load(load) = it { Some(*load) } else { None }).await;
        rows[usize::from(load.source.is_none())] += load.rows_in;
        ended_splits += load.source.unwrap_or_default().ended_splits;
        was_idle |= load.busy_micros < load.elapsed_micros / 2;
        if (rows, ended_splits, was_idle) == ([5, 5], 2, true) {
            return;
        }
    }
    panic!("{rows:?} rows, {ended_splits} splits, idle: {was_idle}");
}

//! Batch jobs: stages on few slots, what a failure runs again, and loops.

mod cluster;

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use weir_dataflow::Partitioning::{Broadcast, Forward, Keyed, Rebalance};
use weir_dataflow::{
    Edge, JobGraph, Loop, Mode, Node, NodeKind, Operator, OperatorContext, OperatorFactory, OperatorId,
    Partitioning, Result,
};
use weir_proto::control::{Autoscaling, Phase};
use weir_proto::worker::failure;

use self::cluster::{Cluster, Lineage, MIXED};
use super::graph::{self, Files, supervised, task_only};
use super::world::World;
use crate::Config;
use crate::machine::{Event, Job};

#[derive(Debug)]
struct Stateless;

impl OperatorFactory for Stateless {
    fn create(&self, _: OperatorContext) -> Result<Box<dyn Operator>> {
        task_only()
    }
}

/// A source, an operator for each of `inputs`, and a sink in the last one's chain.
fn job(inputs: Vec<Vec<(usize, Partitioning)>>) -> JobGraph {
    let [source, operator, sink] = <[Node; 3]>::try_from(graph::graph(Files::default()).nodes).unwrap();
    let mut nodes = vec![source];
    for edges in inputs {
        let inputs = edges.into_iter().map(|(from, partitioning)| Edge { from, partitioning }).collect();
        let (id, kind) = (OperatorId(10 + nodes.len() as u64), NodeKind::Operator(Arc::new(Stateless)));
        nodes.push(Node { id, inputs, kind, ..operator.clone() });
    }
    nodes.push(Node { inputs: vec![Edge { from: nodes.len() - 1, partitioning: Forward }], ..sink });
    JobGraph { mode: Mode::Batch, ..JobGraph::new(nodes) }
}

fn three_stages() -> JobGraph {
    job(vec![vec![(0, Keyed(vec![0]))], vec![(1, Keyed(vec![0]))]])
}

fn released(cluster: &Cluster) -> Vec<String> {
    cluster.world.status().task_managers.into_iter().filter(|it| it.released).map(|it| it.name).collect()
}

#[test]
fn one_slot_runs_all_tasks_and_their_output_is_committed_together() {
    let mut cluster = Cluster::new(three_stages(), 2);
    cluster.attach(1);
    cluster.finish_while(|chain| chain < 2);
    cluster.finish(0);
    assert_eq!((cluster.world.phase(), cluster.committed().len()), (Phase::Running, 0));
    cluster.finish(0);
    assert_eq!(cluster.take_started(), "0.0 0.1 1.0 1.1 2.0 2.1");
    assert_eq!((cluster.world.phase(), cluster.committed().len()), (Phase::Finished, 2));
    assert!(cluster.shelves.is_empty());
}

#[test]
fn a_lost_task_manager_costs_only_its_own_tasks_unless_they_write_other_rows() {
    for (erratic, again) in [(vec![], "0.1 1.1 2.1"), (vec![0], "0.1 1.0 1.1 2.0 2.1")] {
        let mut cluster = Cluster::new(three_stages(), 2);
        cluster.erratic = erratic;
        let hosts = [cluster.attach(1), cluster.attach(1)];
        cluster.finish_while(|chain| chain < 2);
        cluster.finish(0);
        cluster.take_started();
        cluster.kill(hosts[1]);
        assert_eq!(cluster.world.reason(), "TaskManagerLost");
        cluster.wait();
        cluster.finish_while(|_| true);
        assert_eq!((cluster.take_started().as_str(), cluster.world.phase()), (again, Phase::Finished));
    }
}

#[test]
fn a_task_manager_is_released_once_nobody_has_to_read_from_it() {
    let mut graph = three_stages();
    graph.nodes[1..].iter_mut().for_each(|node| node.most_tasks = Some(1));
    let mut cluster = Cluster::new(graph, 3);
    (0..3).for_each(|_| _ = cluster.attach(1));
    assert_eq!(cluster.world.status().wanted_slots, 3);
    cluster.finish_while(|chain| chain == 0);
    assert_eq!((cluster.world.status().wanted_slots, released(&cluster).len()), (1, 0));
    cluster.finish(0);
    assert_eq!(released(&cluster), ["tm1", "tm2"]);
    cluster.kill(*cluster.slots.keys().last().unwrap());
    assert_eq!(cluster.world.status().restarts, 0);
}

#[test]
fn a_job_that_fails_for_good_or_is_stopped_commits_nothing() {
    for phase in [Phase::Failed, Phase::Stopped] {
        let mut cluster = Cluster::new(three_stages(), 2);
        cluster.attach(2);
        cluster.finish_while(|chain| chain < 2);
        cluster.finish(0);
        if phase == Phase::Failed {
            cluster.fail(0, failure::Kind::Invalid);
        } else {
            cluster.world.handle(Event::Stop);
            cluster.obey();
        }
        let trace = cluster.world.trace();
        assert!(!trace.contains("commit") && trace.contains("sweep before 1.8"), "{trace}");
        assert_eq!((cluster.world.phase(), cluster.shelves.len()), (phase, 0));
    }
}

#[test]
fn the_checkpoint_of_a_streaming_job_is_refused() {
    let mut streaming = World::running(supervised("jm"));
    streaming.checkpoint(&[]);
    let graph = JobGraph { mode: Mode::Batch, ..graph::graph(Files::default()) };
    let mut batch = World::new(Config { job: Ok(Arc::new(graph)), ..supervised("next") }, streaming.head);
    let problem = batch.settle().status().problem.unwrap();
    assert!(problem.message.contains("that of a streaming job"), "{problem:?}");
}

#[test]
fn autoscaling_is_refused() {
    let autoscaling = Some(Autoscaling { min: 1, max: 4, target_utilization: 0.7 });
    let config = Config { job: Ok(Arc::new(three_stages())), autoscaling, ..supervised("jm") };
    let refusal = Job::new(config, "fresh".into()).err().unwrap();
    assert!(refusal.to_string().contains("a batch job cannot autoscale"), "{refusal}");
}

fn random_job(random: &mut StdRng) -> JobGraph {
    let mut spread = || [Forward, Keyed(vec![0]), Rebalance, Broadcast][random.random_range(0..4)].clone();
    let mut edges = |from: &[usize]| Vec::from_iter(from.iter().map(|&from| (from, spread())));
    // 2 is the head of a loop, whose body of 3 and 4 also reads from outside.
    let mut graph = job([&[0][..], &[1], &[2, 0], &[3], &[2, 1], &[5]].map(&mut edges).into());
    let feedback = Edge { from: 4, partitioning: spread() };
    if random.random_bool(0.7) {
        graph.loops.push(Loop {
            head: 2,
            body: vec![3, 4],
            feedback,
            while_rows_from: Some(3),
            most_rounds: 4,
        });
    }
    if random.random_bool(0.5) {
        graph.nodes[2].kind = NodeKind::Operator(Arc::new(graph::Keyed("v1")));
    }
    graph.nodes[..6].iter_mut().for_each(|node| node.most_tasks = random.random_bool(0.2).then_some(1));
    graph
}

/// All that the committed output was made from, if no two parts of it saw one task end differently.
fn outcome(cluster: &mut Cluster, seed: u64) -> (usize, Vec<(u32, u32, u32)>) {
    let (committed, mut all) = (cluster.committed(), Lineage::new());
    for (task, outcome) in committed.iter().flatten() {
        let known = *all.entry(*task).or_insert(*outcome);
        assert!(known == *outcome && known != MIXED, "seed {seed}: two outcomes of {task:?}");
    }
    (committed.len(), all.into_keys().collect())
}

#[test]
fn whatever_fails_the_output_is_that_of_one_undisturbed_run() {
    for seed in 0..300 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (graph, parallelism) = (random_job(random), random.random_range(1..=3));
        let (mut calm, mut cluster) =
            (Cluster::new(graph.clone(), parallelism), Cluster::new(graph, parallelism));
        let converges_at = random.random_range(0..6);
        (calm.converges_at, cluster.converges_at) = (converges_at, converges_at);
        calm.attach(1);
        calm.finish_while(|_| true);

        cluster.erratic = (0..7).filter(|_| random.random_bool(0.3)).collect();
        (0..2).for_each(|_| _ = cluster.attach(random.random_range(1..=2)));
        let mut faults = 5;
        for _ in 0..2000 {
            let task = (0..cluster.running.len()).choose(random);
            let fault = if faults > 0 { random.random_range(0..30) } else { 30 };
            faults -= u32::from(fault < 3);
            match (task, fault) {
                _ if cluster.world.phase() == Phase::Finished => break,
                (Some(task), 0) => cluster.fail(task, failure::Kind::Transient),
                (_, 1) => {
                    cluster.kill(*cluster.slots.keys().choose(random).unwrap());
                    cluster.attach(random.random_range(1..=2));
                }
                (_, 2) => {
                    let oldest = cluster.shelves.keys().copied().min_by_key(|it| it.number);
                    oldest.map(|it| cluster.shelves.remove(&it));
                }
                (Some(task), _) => cluster.finish(task),
                (None, _) => cluster.wait(),
            }
        }
        assert_eq!(cluster.world.phase(), Phase::Finished, "seed {seed}");
        assert_eq!(outcome(&mut cluster, seed), outcome(&mut calm, seed), "seed {seed}");
        assert!(cluster.shelves.is_empty(), "seed {seed}");
    }
}

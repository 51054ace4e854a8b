//! Restoring at another parallelism, and into a graph that has changed.

use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_checkpoint::Head;
use weir_dataflow::{JobGraph, KeyGroup, MaxParallelism, NodeKind, OperatorId};
use weir_proto::control::Phase;
use weir_proto::worker::command;

use super::graph::{Files, Keyed, config, graph, supervised};
use super::world::World;
use crate::Config;
use crate::machine::Event;

fn deployed(parallelism: u32, head: Option<Head>) -> World {
    let mut world = World::new(Config { parallelism: Some(parallelism), ..config("a") }, head);
    world.attach("a", parallelism, &[]);
    world.settle().run_tasks();
    world
}

#[test]
fn at_any_parallelism_each_task_gets_the_shards_of_its_key_groups_and_each_split_goes_to_one_task() {
    let (mut random, max) = (StdRng::seed_from_u64(1), MaxParallelism::default());
    let drawn = (0..20).map(|_| (random.random_range(1..=20), random.random_range(1..=20)));
    for (before, after) in drawn.chain([(1, 128), (128, 1), (128, 127)]) {
        let world = deployed(after, deployed(before, None).checkpoint(&[]).head.clone());
        for task in world.deploys.values().flat_map(|deploy| &deploy.tasks) {
            let (id, state) = (task.id.unwrap(), &task.operators[0]);
            let groups = (0..128).map(KeyGroup).filter(|group| max.owner(*group, after) == id.subtask);
            let mut writers: Vec<_> = groups.map(|group| u64::from(max.owner(group, before))).collect();
            writers.dedup();
            writers.retain(|_| id.chain == 1);
            let given: Vec<_> = state.shards.iter().map(|shard| shard.files[0].checksum).collect();
            assert_eq!((given, state.watermark), (writers, 10), "from {before} to {after}");
        }
        let shares = world.sent.iter().filter_map(|(_, command)| match command {
            command::Kind::Assign(assign) => Some(&assign.splits),
            _ => None,
        });
        let shares: Vec<_> = shares.collect();
        let mut ids: Vec<_> = shares.iter().copied().flatten().map(|split| split.id.clone()).collect();
        let mut expected: Vec<_> =
            (0..before).map(|task| format!("unread{task}")).chain(["s2".into()]).collect();
        ids.sort();
        expected.sort();
        assert_eq!((shares.len(), ids), (after as usize, expected));
        assert!(shares.iter().all(|share| share.len() as u32 <= (before + 1).div_ceil(after)));
    }
}

fn edited(edit: impl FnOnce(&mut JobGraph), config: Config) -> Config {
    let mut graph = graph(Files::default());
    edit(&mut graph);
    Config { job: Ok(Arc::new(graph)), ..config }
}

#[test]
fn a_job_of_singletons_needs_one_slot_at_any_parallelism() {
    let singletons =
        edited(|graph| graph.nodes.iter_mut().for_each(|node| node.most_tasks = Some(1)), config("a"));
    let mut world = World::new(singletons, None);
    let host = world.attach("a", 1, &[]);
    assert_eq!(world.settle().status().wanted_slots, 1);
    let deploy = &world.deploys[&host];
    assert_eq!((deploy.parallelism, deploy.slots.len(), deploy.tasks.len()), (1, 1, 2));
}

fn refusal(head: &Option<Head>, edit: impl FnOnce(&mut JobGraph)) -> String {
    let mut world = World::new(edited(edit, config("b")), head.clone());
    assert_eq!((world.settle().phase(), &world.head), (Phase::Failed, head));
    world.status().problem.unwrap().message
}

#[test]
fn state_or_output_that_the_graph_has_no_place_for_is_refused_before_the_fence() {
    let head = &World::running(config("a")).checkpoint(&["x"]).head.clone();
    let refusals = [
        (refusal(head, |graph| graph.nodes[0].id = OperatorId(9)), "state of `Source orders`"),
        (refusal(head, |graph| graph.nodes[1].id = OperatorId(9)), "state of `Count`"),
        (refusal(head, |graph| graph.nodes[2].id = OperatorId(9)), "output of `Sink totals`"),
        (
            refusal(head, |graph| graph.nodes[1].kind = NodeKind::Operator(Arc::new(Keyed("v2")))),
            "`Count` (0000000000000002) as v1, and this job keeps v2",
        ),
        (
            refusal(head, |graph| graph.max_parallelism = MaxParallelism::new(64).unwrap()),
            "set it back to 128",
        ),
    ];
    for (message, cause) in refusals {
        assert!(message.contains(cause) && message.contains("use another checkpoint folder"), "{message}");
    }
}

#[test]
fn a_sink_may_go_once_the_predecessor_has_stopped() {
    let mut old = World::running(supervised("old"));
    let without_sink = edited(|graph| graph.nodes[2].id = OperatorId(9), supervised("new"));
    let mut new = World::new(without_sink, old.checkpoint(&["x"]).head.clone());
    assert_eq!(new.settle().phase(), Phase::Standby);
    new.head = old.handle(Event::Stop).acknowledge(&["y"]).settle().answer_cancel().settle().head.clone();
    assert_eq!(new.handle(Event::Promote).settle().phase(), Phase::Deploying);
}

#[test]
fn the_folder_of_a_finished_job_does_not_pass_another_job_off_as_finished() {
    let mut world = World::running(config("a"));
    world.drain_tasks().acknowledge(&[]).settle().answer_cancel().settle();
    let message = refusal(&world.head, |graph| graph.nodes[0].id = OperatorId(9));
    assert!(message.contains("has finished, and that lacked `Source orders`"), "{message}");
}

//! Divides a job's tasks into regions, which fail and restart apart from each other.
//!
//! Invariant: no channel joins two regions, so any of them can go back to the latest checkpoint while the
//! others run on. Each start of a region is an attempt with a number of its own, higher than all before.
//! That number keeps its commands, reports, channels and files apart from those of any other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use weir_dataflow::{Attempt, Partitioning};
use weir_proto::worker::TaskId;

use super::scheduler::Placement;
use super::{Connection, Job, Layout};

pub struct Region {
    pub tasks: Vec<TaskId>,
    /// `None` while the region is down.
    pub attempt: Option<Attempt>,
}

impl Region {
    /// Where commands for the region go; nowhere while it is down.
    pub fn recipients(&self, placement: &Placement) -> Vec<(Connection, Attempt)> {
        let hosts: BTreeSet<_> = self.tasks.iter().map(|task| placement.of_slot(task.subtask)).collect();
        hosts.into_iter().filter_map(|host| Some((host, self.attempt?))).collect()
    }
}

pub struct Regions {
    pub all: Vec<Region>,
    positions: HashMap<TaskId, usize>,
}

impl Regions {
    /// They start out down.
    pub fn new(job: &Job, layout: &Layout) -> Self {
        let nodes = &job.graph.nodes;
        let edges = || {
            let inputs = nodes.iter().enumerate();
            inputs.flat_map(|(to, node)| node.inputs.iter().map(move |edge| (edge, to)))
        };
        // A pipeline is a connected set of nodes, and is known by one of them.
        let mut pipelines: Vec<usize> = (0..nodes.len()).collect();
        for (edge, to) in edges() {
            let (kept, joined) = (pipelines[edge.from], pipelines[to]);
            pipelines.iter_mut().filter(|it| **it == joined).for_each(|it| *it = kept);
        }
        // A single edge that is not one to one ties all subtasks of its pipeline together.
        let tying = edges().filter(|(edge, to)| {
            edge.partitioning != Partitioning::Forward || nodes[edge.from].most_tasks != nodes[*to].most_tasks
        });
        let tied: BTreeSet<_> = tying.map(|(_, to)| pipelines[to]).collect();

        let mut members: BTreeMap<_, Vec<TaskId>> = BTreeMap::new();
        for task in layout.tasks() {
            let pipeline = pipelines[job.chains[task.chain as usize].head()];
            let subtask = (!tied.contains(&pipeline)).then_some(task.subtask);
            members.entry((pipeline, subtask)).or_default().push(task);
        }
        let all: Vec<_> = members.into_values().map(|tasks| Region { tasks, attempt: None }).collect();
        let positions = (all.iter().enumerate())
            .flat_map(|(position, region)| region.tasks.iter().map(move |&task| (task, position)))
            .collect();
        Self { all, positions }
    }

    /// The attempt that runs `task`, if the job has that task and it is not down.
    pub fn attempt_of(&self, task: TaskId) -> Option<Attempt> {
        self.all[*self.positions.get(&task)?].attempt
    }

    /// Of the regions that are not down.
    pub fn attempts(&self) -> Vec<Attempt> {
        self.all.iter().filter_map(|region| region.attempt).collect()
    }

    pub fn are_up(&self) -> bool {
        self.all.iter().all(|region| region.attempt.is_some())
    }

    pub fn recipients(&self, placement: &Placement) -> Vec<(Connection, Attempt)> {
        self.all.iter().flat_map(|region| region.recipients(placement)).collect()
    }
}

//! TaskManagers that run a batch job's tasks at a test's word, and know what each result was made from.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use weir_dataflow::JobGraph;
use weir_proto::manifest::SinkOutput;
use weir_proto::worker::{
    Acknowledged, Assignment, Attempt, Cancelled, Deploy, Failure, Finished, Lane, TaskId, TaskReport,
    command, failure, report, task_report,
};

use crate::Config;
use crate::machine::{Connection, Event};
use crate::tests::graph::{SINK, supervised};
use crate::tests::world::World;

/// For each chain, subtask and round that has had a part in a result: which of its possible outcomes.
pub type Lineage = BTreeMap<(u32, u32, u32), u64>;

/// Stands for several outcomes of one task.
pub const MIXED: u64 = u64::MAX;

pub struct Cluster {
    pub world: World,
    graph: Arc<JobGraph>,
    pub slots: BTreeMap<Connection, u32>,
    pub running: Vec<(Connection, Deploy)>,
    pub shelves: HashMap<Attempt, Connection>,
    /// By the number of the attempt that made it.
    pub lineages: HashMap<u64, Lineage>,
    /// Every start of a task, as `chain.subtask`.
    pub started: Vec<String>,
    /// The tasks of these chains write other rows each time.
    pub erratic: Vec<u32>,
    /// A loop's nodes emit no row from this round on.
    pub converges_at: u32,
}

impl Cluster {
    pub fn new(graph: JobGraph, parallelism: u32) -> Self {
        let graph = Arc::new(graph);
        let config = Config { job: Ok(graph.clone()), default_parallelism: parallelism, ..supervised("jm") };
        let mut world = World::new(config, None);
        world.handle(Event::Promote).settle();
        let (slots, running, shelves, lineages, started, erratic) = Default::default();
        Self { world, graph, slots, running, shelves, lineages, started, erratic, converges_at: u32::MAX }
    }

    pub fn attach(&mut self, slots: u32) -> Connection {
        let host = self.world.attach(&format!("tm{}", self.world.connections), slots, &[]);
        self.slots.insert(host, slots);
        self.obey();
        host
    }

    pub fn kill(&mut self, host: Connection) {
        self.slots.remove(&host);
        self.running.retain(|(at, _)| *at != host);
        self.shelves.retain(|_, at| *at != host);
        self.world.handle(Event::Detached(host));
        self.obey();
    }

    /// Lets any back-off pass.
    pub fn wait(&mut self) {
        self.world.pass(Duration::from_secs(30));
        self.obey();
    }

    pub fn obey(&mut self) {
        while !self.world.settle().sent.is_empty() {
            let (host, command) = self.world.sent.remove(0);
            match command {
                _ if !self.slots.contains_key(&host) => {}
                command::Kind::Deploy(deploy) => {
                    let TaskId { chain, subtask } = deploy.tasks[0].id.unwrap();
                    self.started.push(format!("{chain}.{subtask}"));
                    self.running.push((host, deploy));
                    assert!(
                        self.running.iter().filter(|(at, _)| *at == host).count() as u32 <= self.slots[&host]
                    );
                }
                command::Kind::Cancel(cancel) => {
                    self.running.retain(|(_, deploy)| deploy.attempt != cancel.attempt);
                    let cancelled = Cancelled { attempt: cancel.attempt, local_files: Vec::new() };
                    self.world.handle(Event::Report(host, report::Kind::Cancelled(cancelled)));
                }
                command::Kind::Release(release) => {
                    self.shelves.retain(|it, _| !release.attempts.contains(it))
                }
                _ => {}
            }
        }
    }

    fn report(&mut self, (host, deploy): &(Connection, Deploy), kind: task_report::Kind) {
        let report = TaskReport { attempt: deploy.attempt, task: deploy.tasks[0].id, kind: Some(kind) };
        self.world.handle(Event::Report(*host, report::Kind::Task(report)));
    }

    pub fn fail(&mut self, index: usize, kind: failure::Kind) {
        let failure = Failure { kind: kind.into(), message: "it broke".into() };
        self.report(&self.running[index].clone(), task_report::Kind::Failed(failure));
        self.obey();
    }

    /// Runs the task to its end, or to the failure that missing input makes.
    pub fn finish(&mut self, index: usize) {
        let task = self.running[index].clone();
        let (attempt, id) = (task.1.attempt.unwrap(), task.1.tasks[0].id.unwrap());
        let Assignment { inputs, outputs, round, resumes, .. } = task.1.tasks[0].batch.clone().unwrap();
        let read = inputs.iter().flat_map(|input| &input.pieces).filter_map(|piece| piece.attempt);
        if let Some(missing) = read.clone().chain(resumes).find(|it| !self.shelves.contains_key(it)) {
            self.report(&task, task_report::Kind::Unreadable(missing));
            return self.fail(index, failure::Kind::Transient);
        }
        assert!(resumes.is_none_or(|it| self.shelves[&it] == task.0), "a head with state has moved");
        let round = round.unwrap_or_default().number;
        let outcome = if self.erratic.contains(&id.chain) { attempt.number } else { 0 };
        let mut lineage = Lineage::from([((id.chain, id.subtask, round), outcome)]);
        // A mixture is allowed here, as long as it is never committed.
        for (part, outcome) in read.chain(resumes).flat_map(|it| &self.lineages[&it.number]) {
            lineage
                .entry(*part)
                .and_modify(|known| *known = if known == outcome { *known } else { MIXED })
                .or_insert(*outcome);
        }

        let mut hasher = DefaultHasher::new();
        lineage.hash(&mut hasher);
        let lanes = outputs.iter().map(|output| output.lanes as usize).sum();
        let nodes = self.graph.chains().swap_remove(id.chain as usize).nodes;
        let has_sink = nodes.iter().any(|&node| self.graph.nodes[node].id.0 == SINK);
        let output = has_sink
            .then(|| SinkOutput { operator: SINK, prepared: vec![attempt.number.to_string().into()] });
        let finished = Finished {
            answer: Some(Acknowledged { output: Vec::from_iter(output), ..Acknowledged::default() }),
            lanes: vec![Lane { rows: 1, bytes: 1, checksum: hasher.finish() }; lanes],
            rows_out: vec![u64::from(round < self.converges_at); nodes.len()],
        };
        self.lineages.insert(attempt.number, lineage);
        self.shelves.insert(attempt, task.0);
        self.report(&task, task_report::Kind::Finished(finished));
        self.obey();
    }

    /// Finishes tasks in the order of their starts, while `is_meant` holds for a task's chain.
    pub fn finish_while(&mut self, is_meant: impl Fn(u32) -> bool) {
        while let Some(index) =
            self.running.iter().position(|(_, it)| is_meant(it.tasks[0].id.unwrap().chain))
        {
            self.finish(index);
        }
    }

    /// Those since the last call.
    pub fn take_started(&mut self) -> String {
        std::mem::take(&mut self.started).join(" ")
    }

    /// Of each sink task's output that was committed.
    pub fn committed(&mut self) -> Vec<Lineage> {
        let trace = self.world.trace();
        let commits = trace.split(", ").filter_map(|it| it.strip_prefix("commit [")?.strip_suffix(']'));
        commits
            .flat_map(str::split_whitespace)
            .map(|it| self.lineages[&it.parse().unwrap()].clone())
            .collect()
    }
}

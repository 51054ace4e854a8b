//! Turns steps into the nodes of a job graph.
//!
//! Invariant: a node that emits records as they are feeds only nodes of its own chain.
//!
//! A step's id hashes the id that the user chose. Without one, it hashes what a source reads or a sink
//! writes, or the kind of the step and the ids of the sources and stateful steps that feed it. So adding or
//! removing a step without state changes no other id. Steps that would get one id are told apart by their order.

use std::collections::{BTreeSet, HashMap, HashSet};

use weir_dataflow::{
    Edge, Error, JobGraph, Mode, Node, NodeIndex, NodeKind, OperatorId, Partitioning, Result,
};

use super::twins::Twins;
use super::{Link, Plan, Planned, Step, StepIndex};
use crate::records::{self, Intake, Port};

/// A chain of steps is run by recursion.
const MOST_STEPS: usize = 1000;

impl Plan {
    /// Also returns the node of each step.
    pub fn lower(mut self) -> Result<(JobGraph, Vec<NodeIndex>)> {
        self.check()?;
        #[cfg(feature = "sql")]
        let tuned = self.splice_tables()?;
        #[cfg(not(feature = "sql"))]
        let tuned = JobGraph::new(Vec::new());
        if self.steps.len() > MOST_STEPS {
            return Err(Error::invalid(format!("the job has more than {MOST_STEPS} steps; split it")));
        }
        let count = self.steps.len();
        let mut lowering = Lowering {
            node_of: vec![0; count],
            origins: vec![BTreeSet::new(); count],
            heads: self.iterations.iter().map(|it| it.head).collect(),
            ..Lowering::default()
        };
        for link in self.steps.iter().flat_map(|step| &step.links) {
            *lowering.readers.entry((link.from, link.port)).or_default() += 1;
        }
        let places = Vec::from_iter(self.steps.iter().map(|step| step.place));
        let mut steps = Vec::from_iter(self.steps.drain(..).map(Some));
        (0..count).try_for_each(|index| lowering.add_after_inputs(index, &mut steps, &mut Vec::new()))?;
        lowering.twins.rename(&mut lowering.nodes);
        lowering.nodes.iter_mut().for_each(|node| node.name = self.secrets.hide(&node.name));
        let Lowering { nodes, node_of, .. } = lowering;
        let loops =
            self.iterations.iter().map(|it| it.to_loop(&nodes, &node_of, &places)).collect::<Result<_>>()?;
        let mode = if self.is_batch { Mode::Batch } else { Mode::Streaming };
        let graph = JobGraph { nodes, mode, loops, secrets: self.secrets, ..tuned };
        graph.check_mode().map(|()| (graph, node_of))
    }
}

#[derive(Default)]
struct Lowering {
    nodes: Vec<Node>,
    node_of: Vec<NodeIndex>,
    /// For each step, the nearest sources and stateful steps at or above it.
    origins: Vec<BTreeSet<OperatorId>>,
    ids: HashSet<OperatorId>,
    twins: Twins,
    /// Of iterations. No such step shares the task of its input.
    heads: HashSet<StepIndex>,
    /// How many links from each output are still to be lowered.
    readers: HashMap<(StepIndex, Port), usize>,
}

impl Lowering {
    /// Takes the step out of `steps`, unless that was done before. `readers` wait for it.
    fn add_after_inputs(
        &mut self,
        index: StepIndex,
        steps: &mut [Option<Step>],
        readers: &mut Vec<StepIndex>,
    ) -> Result<()> {
        let Some(step) = steps[index].take() else { return Ok(()) };
        readers.push(index);
        for link in &step.links {
            if readers.contains(&link.from) {
                return Err(
                    Error::invalid("this reads its own results, and a job can have no cycle").at(step.place)
                );
            }
            self.add_after_inputs(link.from, steps, readers)?;
        }
        readers.pop();
        self.add(index, step)
    }

    fn add(&mut self, index: StepIndex, step: Step) -> Result<()> {
        let most_tasks = step.most_tasks.or_else(|| self.inherited_tasks(&step.links));
        let origins =
            BTreeSet::from_iter(step.links.iter().flat_map(|link| &self.origins[link.from]).copied());
        let above = Vec::from_iter(origins.iter().map(OperatorId::to_string)).join(" ");
        let may_chain = step.links.len() == 1 && !self.heads.contains(&index);
        let (mut intake, mut inputs) = (Intake::SOLE, Vec::new());
        for Link { from, port, mut partitioning, sender } in step.links {
            let unread = self.readers.entry((from, port)).or_default();
            *unread -= 1;
            intake = Intake { port, is_last_reader: *unread == 0 };
            let mut from = self.node_of[from];
            let stays = partitioning == Partitioning::Forward && self.nodes[from].most_tasks == most_tasks;
            if let Some(sender) = sender.filter(|_| !(stays && may_chain)) {
                if partitioning == Partitioning::Forward && !stays && step.most_tasks.is_some() {
                    partitioning = Partitioning::Rebalance;
                }
                from = self.add_sender(from, sender(intake), &partitioning);
            }
            inputs.push(Edge { from, partitioning });
        }
        let label = step.chosen_name.or(step.chosen_id.clone()).or(step.identity.clone());
        let mut node = Node {
            id: OperatorId(0),
            name: format!("{} {}", step.kind, label.unwrap_or_else(|| format!("at {}", step.place))),
            detail: String::new(),
            kind: (step.make)(intake),
            inputs,
            schema: step.schema,
            retracts: step.retracts,
            most_tasks,
        };
        let has_state = node.state_schema().is_some();
        node.detail = node.state_schema().unwrap_or_default();
        node.id = match (step.chosen_id, step.identity) {
            (Some(id), _) => self.chosen_id(&id).map_err(|error| error.at(step.place))?,
            (None, Some(identity)) => {
                let canonical = format!("{} of {identity}", step.kind);
                if matches!(node.kind, NodeKind::Source(_)) {
                    self.twins.add(self.nodes.len(), &canonical);
                }
                self.free_id(&canonical)
            }
            (None, None) if has_state && step.planned.is_none() => {
                let canonical = format!("{} with state below {above}", step.kind);
                self.twins.add(self.nodes.len(), &canonical);
                self.free_id(&canonical)
            }
            (None, None) => self.free_id(&format!("{} below {above}", step.kind)),
        };
        if let Some(Planned { id, name, detail }) = step.planned {
            self.ids.remove(&node.id);
            (node.id, node.name, node.detail) = (id, name, detail);
        }
        let is_origin = has_state || matches!(node.kind, NodeKind::Source(_));
        self.origins[index] = if is_origin { [node.id].into() } else { origins };
        self.node_of[index] = self.nodes.len();
        self.nodes.push(node);
        Ok(())
    }

    fn add_sender(&mut self, from: NodeIndex, kind: NodeKind, to: &Partitioning) -> NodeIndex {
        let keyed = matches!(to, Partitioning::Keyed(_));
        // A restore gives a node the watermark that is stored under its id, and that of rules is the final one.
        let id = self.free_id(&format!("Send after {}", self.nodes[from].id));
        self.nodes.push(Node {
            id,
            name: format!("{} after {}", if keyed { "KeyBy" } else { "Send" }, self.nodes[from].name),
            detail: String::new(),
            kind,
            inputs: vec![Edge { from, partitioning: Partitioning::Forward }],
            schema: records::serialised_schema(keyed),
            retracts: false,
            most_tasks: self.nodes[from].most_tasks,
        });
        self.nodes.len() - 1
    }

    fn inherited_tasks(&self, links: &[Link]) -> Option<u32> {
        let links = links.iter().filter(|link| link.partitioning != Partitioning::Broadcast);
        let limits = links.map(|link| {
            self.nodes[self.node_of[link.from]]
                .most_tasks
                .filter(|_| link.partitioning == Partitioning::Forward)
        });
        limits.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    fn chosen_id(&mut self, id: &str) -> Result<OperatorId> {
        let hashed = OperatorId::of(&format!("chosen {id}"));
        if !self.ids.insert(hashed) {
            return Err(Error::invalid(format!("two steps have the id `{id}`; give each its own")));
        }
        Ok(hashed)
    }

    fn free_id(&mut self, canonical: &str) -> OperatorId {
        let mut id = OperatorId::of(canonical);
        while !self.ids.insert(id) {
            id = OperatorId::of(&format!("after {id}"));
        }
        id
    }
}

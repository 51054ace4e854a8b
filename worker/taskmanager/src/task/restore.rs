//! Builds a task's steps, each with its restored state.
//!
//! Invariant: every piece of state in the deployment reaches its node, or the task fails.

use std::sync::Arc;
use std::task::Waker;

use tokio_util::sync::CancellationToken;
use weir_checkpoint::Folder;
use weir_dataflow::{
    Clock, Dropped, Error, EventTime, KeyedStore, Node, NodeIndex, NodeKind, OperatorContext,
    OperatorFactory, Result, Round, SourceNode, Stash, StateList, TaskContext,
};
use weir_proto::manifest::OperatorState;
use weir_proto::worker::{Assignment, Attempt, Running, TaskId};

use super::gate::Gate;
use super::pieces::Pieces;
use super::source::SourceInput;
use super::step::{Below, Body, Step};
use super::{Input, Reporter, Shared};
use crate::budget;
use crate::exchange::{Outlet, Ports};

pub struct Built {
    pub input: Box<dyn Input>,
    pub head: Step,
    pub running: Running,
    /// Shared by all the steps.
    pub dropped: Dropped,
}

struct Builder<'a> {
    shared: &'a Shared,
    task: TaskId,
    restored: &'a [OperatorState],
    assignment: Option<&'a Assignment>,
    reporter: &'a Reporter,
    waker: Waker,
    outlets: Vec<(NodeIndex, Outlet)>,
    running: Running,
    dropped: Dropped,
}

pub fn build(
    shared: &Arc<Shared>,
    restored: &[OperatorState],
    assignment: Option<&Assignment>,
    ports: Ports,
    reporter: &Reporter,
) -> Result<Built> {
    let Ports { inbox, receivers, outlets } = ports;
    let task = reporter.task;
    let chain = &shared.chains[task.chain as usize];
    for state in restored {
        let node = chain
            .nodes
            .iter()
            .map(|&node| &shared.graph.nodes[node])
            .find(|node| node.id.0 == state.operator);
        check(state, node)?;
    }
    let waker = Waker::from(inbox.clone());
    let (running, dropped) = Default::default();
    let mut builder =
        Builder { shared, task, restored, assignment, reporter, waker, outlets, running, dropped };
    let head = builder.step(chain.head())?;
    let node = &shared.graph.nodes[chain.head()];
    let input: Box<dyn Input> = match (&node.kind, assignment) {
        (NodeKind::Source(source), _) => {
            let (state, context) = (builder.state(node), builder.context(node));
            let watermarks = source.watermarks.clone().filter(|_| assignment.is_none());
            let source = SourceNode { watermarks, ..source.clone() };
            Box::new(SourceInput::new((node, &source), state, context, inbox, reporter.clone()))
        }
        (_, Some(assignment)) => {
            Box::new(Pieces::new(shared.clone(), assignment, builder.context(node), reporter.clone()))
        }
        (_, None) => {
            // A retraction that is repeated would take away a row that it was not meant for.
            let retracts = node.inputs.iter().any(|edge| shared.graph.nodes[edge.from].retracts);
            Box::new(Gate::new(inbox, receivers, shared.at_least_once && !retracts))
        }
    };
    Ok(Built { input, head, running: builder.running, dropped: builder.dropped })
}

fn check(state: &OperatorState, node: Option<&Node>) -> Result<()> {
    let fault = match node {
        None => "belongs to no operator of this task",
        Some(node) if state.schema.is_some() && !node.accepts_state(state.schema.as_deref()) => {
            "has another layout"
        }
        Some(node) if !state.shards.is_empty() && node.state_schema().is_none() => {
            "has keys, but the operator keeps none"
        }
        Some(_) if state.source.as_ref().is_some_and(|source| !source.splits.is_empty()) => {
            "has unassigned splits"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::invalid(format!(
        "the checkpoint's state of `{}` {fault}; run the job that wrote it, or use another checkpoint folder",
        state.name
    )))
}

impl<'a> Builder<'a> {
    fn step(&mut self, index: NodeIndex) -> Result<Step> {
        let Shared { graph, chains, cancel, .. } = self.shared;
        let node = &graph.nodes[index];
        let watermark = self.state(node).map_or(EventTime::START, |state| EventTime(state.watermark));
        let body = match &node.kind {
            NodeKind::Source(_) => Ok(Body::Source),
            NodeKind::Operator(factory) => match self.resumed(index) {
                Some(attempt) => self.shared.network.shelf().take_resident(attempt).map(Body::from),
                None => self.operator(index, factory.as_ref(), watermark),
            },
            NodeKind::Sink(sink) => sink.writer(&self.context(node)).map(Body::Sink),
        };
        let mut body = body.map_err(|error| error.at(&node.name))?;
        let round = self.assignment.and_then(|it| it.round);
        if let (Body::Operator(operator, _), Some(round)) = (&mut body, round) {
            operator.begin_round(Round { number: round.number, closing: round.closing });
        }
        let members = &chains[self.task.chain as usize].nodes;
        let fed = members[1..].iter().filter(|&&member| graph.nodes[member].inputs[0].from == index);
        let fed = fed.filter(|_| round.is_none_or(|round| !round.closing));
        let steps = fed.map(|&member| self.step(member)).collect::<Result<_>>()?;
        let outlets =
            self.outlets.extract_if(.., |(from, _)| *from == index).map(|(_, outlet)| outlet).collect();
        let position = members.partition_point(|&member| member < index);
        let below = Below::new(position, steps, outlets, graph.mode, cancel.clone());
        Ok(Step::new(node, body, below, watermark))
    }

    /// The attempt that has left this node's operator, if it goes on from an earlier round.
    fn resumed(&self, index: NodeIndex) -> Option<Attempt> {
        self.assignment?.resumes.filter(|_| self.shared.graph.outlasts_rounds(index))
    }

    fn operator(
        &mut self,
        index: NodeIndex,
        factory: &dyn OperatorFactory,
        watermark: EventTime,
    ) -> Result<Body> {
        let (shared, node) = (self.shared, &self.shared.graph.nodes[index]);
        let mut task = self.context(node);
        if shared.graph.outlasts_rounds(index) {
            // This attempt's is cancelled when the round ends.
            task.cancel = CancellationToken::new();
        }
        let max_parallelism = shared.graph.max_parallelism;
        let mut store = None;
        if factory.state_schema().is_some() {
            let key_groups = max_parallelism.range(task.subtask, task.parallelism);
            let shards = self.state(node).map_or(&[][..], |state| &state.shards);
            let (opened, bytes) =
                task.block_on(shared.backend.restore(&shared.folder, key_groups, shared.restored, shards))?;
            self.running.local_bytes += bytes.local_bytes;
            self.running.downloaded_bytes += bytes.downloaded_bytes;
            store = Some(opened);
        }
        let share = shared.budget.cache(budget::holds_much(node), &shared.operators);
        let mut operator = factory.create(OperatorContext {
            task,
            max_parallelism,
            store: store.clone().map(|store| store as Arc<dyn KeyedStore>),
            cache_bytes: shared.graph.cache_bytes.map_or(share, |most| most.min(share)),
            pool: shared.caches.clone(),
            spill: shared.spill.clone(),
            watermark,
            clock: Clock::default(),
        })?;
        let lists = self.state(node).into_iter().flat_map(|state| state.lists.clone());
        operator.start(
            lists.map(|it| StateList { name: it.name, united: it.united, items: it.items }).collect(),
        )?;
        Ok(Body::Operator(operator, store))
    }

    fn state(&self, node: &Node) -> Option<&'a OperatorState> {
        self.restored.iter().find(|state| state.operator == node.id.0)
    }

    fn context(&self, node: &Node) -> TaskContext {
        TaskContext {
            job_id: self.shared.job_id.clone(),
            run_id: self.shared.run_id.clone(),
            attempt: self.shared.attempt,
            operator: node.id,
            subtask: self.task.subtask,
            parallelism: node.parallelism(self.shared.parallelism),
            batch_rows: self.shared.graph.batch_rows,
            runtime: self.shared.runtime.clone(),
            waker: self.waker.clone(),
            dropped: self.dropped.clone(),
            cancel: self.shared.cancel.clone(),
            trouble: self.reporter.trouble_of(node),
            stash: Stash {
                folder: self.shared.folder.url().to_owned(),
                open_folder: |url| Ok(Folder::open(url).map_err(Error::invalid)?.store().clone()),
            },
        }
    }
}

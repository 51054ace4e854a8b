//! Which of a checkpoint's state a graph keeps. Takeovers, deployments and `weir diff` all go by this.
//!
//! Invariant: a node gets stored state only if that has the node's id and a layout it accepts, and no state upstream of
//! it was dropped. An operator that starts empty sends again what those below it have already counted.

use std::collections::{HashMap, HashSet};

use weir_dataflow::{EventTime, JobGraph, Node, NodeKind, OperatorId};
use weir_proto::manifest::{Checkpoint, OperatorState, SourceState};

/// The sources and stateful operators of a checkpoint and a graph, by what becomes of their state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fit {
    pub kept: Vec<Stateful>,
    /// These start empty.
    pub new: Vec<Stateful>,
    pub lost: Vec<(Stateful, Loss)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stateful {
    pub id: OperatorId,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The graph has no such node.
    Removed,
    Layout {
        stored: String,
        wanted: String,
    },
    Upstream,
}

impl Fit {
    pub fn of(graph: &JobGraph, checkpoint: &Checkpoint) -> Self {
        let holds_state = |state: &&OperatorState| state.schema.is_some() || state.source.is_some();
        let states = || checkpoint.operators.iter().filter(holds_state);
        let mut stored: HashMap<_, _> = states().map(|state| (state.operator, state)).collect();
        let (mut fit, mut below_a_loss) = (Self::default(), HashSet::new());
        for (index, node) in graph.nodes.iter().enumerate() {
            let this = Stateful { id: node.id, name: node.name.clone() };
            let mut is_affected = node.inputs.iter().any(|edge| below_a_loss.contains(&edge.from));
            let state = stored.remove(&node.id.0);
            match state.map(|state| loss(node, state).or(is_affected.then_some(Loss::Upstream))) {
                Some(Some(loss)) => {
                    is_affected = true;
                    fit.lost.push((this, loss));
                }
                Some(None) => fit.kept.push(this),
                None if is_source(node) || node.state_schema().is_some() => fit.new.push(this),
                None => {}
            }
            below_a_loss.extend(is_affected.then_some(index));
        }
        let removed = states().filter(|state| stored.contains_key(&state.operator));
        let removed =
            removed.map(|state| Stateful { id: OperatorId(state.operator), name: state.name.clone() });
        fit.lost.extend(removed.map(|stateful| (stateful, Loss::Removed)));
        fit
    }

    /// As if `new` were started from a checkpoint of `old`.
    pub fn between(old: &JobGraph, new: &JobGraph) -> Self {
        let state = |node: &Node| OperatorState {
            operator: node.id.0,
            name: node.name.clone(),
            schema: node.state_schema(),
            watermark: EventTime::START.0,
            source: is_source(node).then(SourceState::default),
            ..OperatorState::default()
        };
        Self::of(
            new,
            &Checkpoint { operators: old.nodes.iter().map(state).collect(), ..Checkpoint::default() },
        )
    }

    pub fn loses(&self, node: &Node) -> bool {
        self.lost.iter().any(|(lost, _)| lost.id == node.id)
    }
}

fn loss(node: &Node, state: &OperatorState) -> Option<Loss> {
    if is_source(node) != state.source.is_some() {
        return Some(Loss::Removed);
    }
    let show = |schema: Option<String>| schema.unwrap_or_else(|| "nothing".to_owned());
    let is_lost = !node.accepts_state(state.schema.as_deref());
    is_lost.then(|| Loss::Layout { stored: show(state.schema.clone()), wanted: show(node.state_schema()) })
}

fn is_source(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Source(_))
}

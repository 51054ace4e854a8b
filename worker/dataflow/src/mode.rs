//! What a job that runs in batch mode has beyond its nodes.
//!
//! In batch mode each chain is a stage. A task starts once all that feed it have ended, and reads its inputs one
//! after the other, each from disk. No watermark comes before the final one, so no row is late. There are no
//! checkpoints: a task that fails runs again from its start, and all output is committed at the job's end.

use crate::{Edge, Error, JobGraph, NodeIndex, NodeKind, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Streaming,
    Batch,
}

/// What waits for a task on one input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputSize {
    pub rows: u64,
    pub bytes: u64,
}

/// Nodes that run again and again, each time to the end of their input.
///
/// The head reads its own inputs in the first round, and only the feedback in each later one. The other nodes
/// read their inputs in every round, also those from outside. A last, closing round runs the head alone, and only
/// what it emits then leaves the loop.
///
/// Operators are made anew for each round, except a head with keyed state, which lasts as long as the loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    pub head: NodeIndex,
    /// Operators, in no other loop, that the head feeds directly or not. They feed nothing outside.
    pub body: Vec<NodeIndex>,
    /// From the head or the body. To the head it is one more input, after its own.
    pub feedback: Edge,
    /// The loop closes after a round in which this node of it has emitted no row.
    pub while_rows_from: Option<NodeIndex>,
    /// Above zero. The closing round does not count.
    pub most_rounds: u32,
}

impl Loop {
    pub fn contains(&self, node: NodeIndex) -> bool {
        node == self.head || self.body.contains(&node)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Round {
    /// Counted from 0.
    pub number: u32,
    pub closing: bool,
}

impl JobGraph {
    /// The position in [`loops`](Self::loops) of the one that `node` is in.
    pub fn loop_of(&self, node: NodeIndex) -> Option<usize> {
        self.loops.iter().position(|it| it.contains(node))
    }

    /// Whether `node` is a head whose operator lasts as long as its loop.
    pub fn outlasts_rounds(&self, node: NodeIndex) -> bool {
        self.loops.iter().any(|it| it.head == node) && self.nodes[node].state_schema().is_some()
    }

    /// The node's inputs and, after those of a loop's head, the feedback.
    pub fn edges_to(&self, node: NodeIndex) -> impl Iterator<Item = &Edge> {
        let feedback = self.loops.iter().filter(move |it| it.head == node).map(|it| &it.feedback);
        self.nodes[node].inputs.iter().chain(feedback)
    }

    /// Refuses a job that cannot run in its mode.
    pub fn check_mode(&self) -> Result<()> {
        let is_endless = |kind: &NodeKind| matches!(kind, NodeKind::Source(it) if !it.source.is_bounded());
        match (self.mode, self.nodes.iter().find(|node| is_endless(&node.kind))) {
            (Mode::Batch, Some(source)) => Err(Error::invalid(format!(
                "batch mode needs input that ends, and `{}` has no end; bound it, or use streaming mode",
                source.name
            ))),
            (Mode::Streaming, _) if !self.loops.is_empty() => {
                Err(Error::invalid("an iteration runs only in batch mode; set the job's mode to batch"))
            }
            _ => self.loops.iter().try_for_each(|it| self.check_exits(it)),
        }
    }

    fn check_exits(&self, of: &Loop) -> Result<()> {
        let mut outside = self.nodes.iter().enumerate().filter(|(index, _)| !of.contains(*index));
        match outside.find(|(_, node)| node.inputs.iter().any(|edge| of.body.contains(&edge.from))) {
            None => Ok(()),
            Some((_, node)) => Err(Error::invalid(format!(
                "`{}` reads from within an iteration; have it read the iteration's result",
                node.name
            ))),
        }
    }
}

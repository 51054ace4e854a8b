//! Finds the nodes that run in each round of an iteration.
//!
//! Invariant: a step is in a loop if it follows from the head other than through the result. One that does not is
//! computed once, even if the body's closure has added it.

use weir_dataflow::{Edge, Error, Loop, Node, NodeIndex, NodeKind, Partitioning, Result};

use super::{Place, StepIndex};

pub(crate) struct Iteration {
    pub place: Place,
    pub head: StepIndex,
    /// Reads the head at the close. The steps between the two were added for the body.
    pub result: StepIndex,
    pub feedback: StepIndex,
    pub to_head: Partitioning,
    /// The iteration goes on while this emits records.
    pub test: Option<StepIndex>,
    pub most_rounds: u32,
}

impl Iteration {
    /// Each step has its node in `node_of`, and its place in `places`.
    pub(super) fn to_loop(&self, nodes: &[Node], node_of: &[NodeIndex], places: &[Place]) -> Result<Loop> {
        let (head, result) = (node_of[self.head], node_of[self.result]);
        let mut is_within = vec![false; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            let follows = node.inputs.iter().any(|edge| is_within[edge.from]);
            is_within[index] = index == head || (follows && index != result);
        }
        for (step, &node) in node_of.iter().enumerate().filter(|(_, node)| is_within[**node]) {
            let mistake = if !(self.head..self.result).contains(&step) {
                "a stream of an iteration's body cannot be used outside it, or as a table; use the iteration's result"
            } else if matches!(nodes[node].kind, NodeKind::Sink(_)) {
                "an iteration's body cannot have a sink; write the iteration's result"
            } else {
                continue;
            };
            return Err(Error::invalid(mistake).at(places[step]));
        }
        let (from, while_rows_from) = (node_of[self.feedback], self.test.map(|step| node_of[step]));
        if !while_rows_from.into_iter().chain([from]).all(|node| is_within[node]) {
            let mistake = "the body returns a stream that is the same in every round; compute it from the body's argument";
            return Err(Error::invalid(mistake).at(self.place));
        }
        Ok(Loop {
            head,
            body: (head + 1..nodes.len()).filter(|&node| is_within[node]).collect(),
            feedback: Edge { from, partitioning: self.to_head.clone() },
            while_rows_from,
            most_rounds: self.most_rounds,
        })
    }
}

//! Stateful steps without a chosen id that only their order tells apart.
//!
//! Invariant: their ids, and those that follow from them, depend on how many they are. So a restore refuses
//! an edit that adds one, which could otherwise take over the state of the one that it comes before.

use std::collections::HashMap;

use weir_dataflow::{Node, NodeIndex, OperatorId};

#[derive(Default)]
pub(super) struct Twins {
    /// What each id was made from.
    canonical: HashMap<NodeIndex, OperatorId>,
    counts: HashMap<OperatorId, usize>,
}

impl Twins {
    /// Notes a stateful node whose id follows from `canonical`.
    pub fn add(&mut self, node: NodeIndex, canonical: &str) {
        let canonical = OperatorId::of(canonical);
        self.canonical.insert(node, canonical);
        *self.counts.entry(canonical).or_default() += 1;
    }

    pub fn rename(&self, nodes: &mut [Node]) {
        // For each node, how many twins it and the steps that its id follows from have.
        let mut twins: Vec<usize> = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter_mut().enumerate() {
            let above = node.inputs.iter().map(|edge| twins[edge.from]).max().unwrap_or(0);
            let own = self.canonical.get(&index).map(|canonical| above + self.counts[canonical] - 1);
            if let Some(own @ 1..) = own {
                node.id = OperatorId::of(&format!("{} with {own} twins", node.id));
            }
            twins.push(own.unwrap_or(if node.state_schema().is_some() { 0 } else { above }));
        }
    }
}

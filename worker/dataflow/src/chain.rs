//! Operator chaining: nodes that need no exchange between them share a thread, and pass batches by
//! calling each other.

use crate::{Edge, JobGraph, NodeIndex, Partitioning};

/// A tree of nodes that runs as one task for each subtask. Only its head has inputs from outside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// In graph order, so the head comes first.
    pub nodes: Vec<NodeIndex>,
}

impl Chain {
    pub fn head(&self) -> NodeIndex {
        self.nodes[0]
    }
}

impl JobGraph {
    /// Every node in exactly one chain, each chain after those that feed it.
    pub fn chains(&self) -> Vec<Chain> {
        let mut chains: Vec<Chain> = Vec::new();
        let mut chain_of = Vec::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            let chain = match node.inputs[..] {
                [Edge { from, partitioning: Partitioning::Forward }]
                    if self.nodes[from].most_tasks == node.most_tasks
                        && self.loop_of(from) == self.loop_of(index) =>
                {
                    chain_of[from]
                }
                _ => {
                    chains.push(Chain { nodes: Vec::new() });
                    chains.len() - 1
                }
            };
            chains[chain].nodes.push(index);
            chain_of.push(chain);
        }
        chains
    }
}

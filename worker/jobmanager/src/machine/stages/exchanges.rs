//! Which lanes the tasks of a batch job write, and who reads each.
//!
//! Invariant: rows go where they would go in a streaming job of the same layout.

use std::ops::Range;

use weir_dataflow::{NodeIndex, Partitioning};
use weir_proto::worker::TaskId;
use weir_proto::worker::assignment::Output;

use crate::machine::{Job, Layout};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Plain,
    /// It is read in the loop's next round.
    Feedback,
    /// It is written in its loop's closing round, and no other is.
    Exit,
}

#[derive(Clone, Copy)]
enum Spread {
    /// One lane, for one reader.
    Paired,
    /// One lane, for all readers.
    Shared,
    /// A lane for each reader.
    Split,
}

/// An edge between two chains.
#[derive(Clone, Copy)]
pub struct Exchange {
    pub from: u32,
    pub to: u32,
    pub role: Role,
    pub output: Output,
    /// Where its lanes start among those of a writer.
    first_lane: u32,
    spread: Spread,
    writers: u32,
    readers: u32,
}

impl Exchange {
    /// Each chain's inputs, in their order.
    pub fn all(job: &Job, layout: &Layout) -> Vec<Self> {
        let graph = &job.graph;
        // For each chain, the lanes so far of an ordinary round and of a closing one.
        let (mut all, mut lanes_so_far) = (Vec::new(), vec![[0, 0]; job.chains.len()]);
        for (to, chain) in (0..).zip(&job.chains) {
            let node = chain.head();
            for (input, edge) in (0..).zip(graph.edges_to(node)) {
                let role = match graph.loop_of(edge.from) {
                    _ if input as usize >= graph.nodes[node].inputs.len() => Role::Feedback,
                    Some(inner) if graph.loop_of(node) != Some(inner) => Role::Exit,
                    _ => Role::Plain,
                };
                let (from, readers) = (place_of(job, edge.from).0, layout.width(to));
                let (spread, lanes) = match edge.partitioning {
                    Partitioning::Forward => (Spread::Paired, 1),
                    Partitioning::Broadcast => (Spread::Shared, 1),
                    Partitioning::Keyed(_) | Partitioning::Rebalance => (Spread::Split, readers),
                };
                let so_far = &mut lanes_so_far[from as usize][usize::from(role == Role::Exit)];
                let first_lane = std::mem::replace(so_far, *so_far + lanes);
                let (output, writers) = (Output { node: node as u32, input, lanes }, layout.width(from));
                all.push(Self { from, to, role, output, first_lane, spread, writers, readers });
            }
        }
        all
    }

    pub fn writers_for(self, reader: u32) -> impl Iterator<Item = TaskId> {
        let (first, step) = if let Spread::Paired = self.spread { (reader, self.readers) } else { (0, 1) };
        (first..self.writers).step_by(step as usize).map(move |subtask| TaskId { chain: self.from, subtask })
    }

    pub fn readers_of(self, writer: u32) -> impl Iterator<Item = TaskId> {
        let own = writer % self.readers;
        let subtasks: Range<u32> =
            if let Spread::Paired = self.spread { own..own + 1 } else { 0..self.readers };
        subtasks.map(move |subtask| TaskId { chain: self.to, subtask })
    }

    /// Where a reader's lane is among those of a writer.
    pub fn position(self, reader: u32) -> u32 {
        self.first_lane + if let Spread::Split = self.spread { reader } else { 0 }
    }
}

/// The node's chain, and its position there.
pub fn place_of(job: &Job, node: NodeIndex) -> (u32, usize) {
    let mut chains = (0..).zip(&job.chains);
    chains
        .find_map(|(index, chain)| Some((index, chain.nodes.binary_search(&node).ok()?)))
        .unwrap_or_default()
}

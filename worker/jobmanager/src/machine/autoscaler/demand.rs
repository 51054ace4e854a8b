//! Predicts how busy each chain would be at another parallelism, if it kept up with the input.
//!
//! Invariant: a chain's work comes in pieces that cannot be divided: splits, key groups, or the tasks
//! that it is limited to. Its busiest task is as busy as the pieces that it holds. So a parallelism that takes no piece
//! from any busiest task is never chosen, and no chain is sized for more rows than another can pass.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use weir_dataflow::{JobGraph, NodeKind};
use weir_proto::control::Autoscaling;

use super::window::Measured;

/// A backlog is to be worked off within this time.
const CATCH_UP_SECONDS: f64 = 30.0;

/// What the prediction needs to know of the graph.
pub struct Shape {
    pub chains: Vec<ChainShape>,
    pub key_groups: u32,
}

pub struct ChainShape {
    pub most_tasks: Option<u32>,
    /// The chains whose sources feed this one. A source's chain names itself.
    pub sources: BTreeSet<usize>,
}

impl Shape {
    pub fn of(graph: &JobGraph) -> Self {
        let mut chains: Vec<ChainShape> = Vec::new();
        let mut chain_of = vec![0; graph.nodes.len()];
        for (index, chain) in graph.chains().iter().enumerate() {
            chain.nodes.iter().for_each(|&node| chain_of[node] = index);
            let head = &graph.nodes[chain.head()];
            let upstream = head.inputs.iter().flat_map(|edge| &chains[chain_of[edge.from]].sources).copied();
            let own = matches!(head.kind, NodeKind::Source(_)).then_some(index);
            chains.push(ChainShape { most_tasks: head.most_tasks, sources: upstream.chain(own).collect() });
        }
        Self { chains, key_groups: graph.max_parallelism.get() }
    }

    /// How many tasks each chain has.
    pub(super) fn tasks(&self, parallelism: u32) -> Vec<u32> {
        self.chains
            .iter()
            .map(|chain| chain.most_tasks.map_or(parallelism, |most| most.min(parallelism)))
            .collect()
    }
}

struct Work {
    pieces: u64,
    /// The share of a task's time that one piece took.
    per_piece: f64,
    /// By how much the chain's rate has to change.
    factor: f64,
}

impl Work {
    fn measured_at(&self, parallelism: u32) -> f64 {
        self.per_piece * self.pieces.div_ceil(parallelism.into()) as f64
    }

    fn needed_at(&self, parallelism: u32) -> f64 {
        self.measured_at(parallelism) * self.factor
    }
}

pub struct Demand {
    /// At which it was measured.
    pub parallelism: u32,
    sizes: RangeInclusive<u32>,
    chains: Vec<Work>,
    /// Per second, from all sources.
    rows: f64,
}

impl Demand {
    pub fn new(shape: &Shape, measured: &[Measured], parallelism: u32, settings: &Autoscaling) -> Self {
        let most = settings.max.clamp(1, shape.key_groups);
        let is_source = |chain: usize| shape.chains[chain].sources.contains(&chain);
        let work = |(index, chain): (usize, &Measured)| {
            let pieces = match (shape.chains[index].most_tasks, is_source(index)) {
                (Some(most), _) => most.into(),
                (None, true) => chain.splits.max(1),
                (None, false) => shape.key_groups.into(),
            };
            let per_piece = chain.busiest / pieces.div_ceil(parallelism.into()) as f64;
            Work { pieces, per_piece, factor: 1.0 }
        };
        let mut chains: Vec<Work> = measured.iter().enumerate().map(work).collect();
        let mut factors: Vec<f64> = measured.iter().map(wanted_factor).collect();
        for (work, chain) in chains.iter().zip(&shape.chains) {
            let attainable = (1.0 / work.measured_at(most)).max(1.0);
            chain.sources.iter().for_each(|&source| factors[source] = factors[source].min(attainable));
        }
        for (work, chain) in chains.iter_mut().zip(&shape.chains) {
            let rows: f64 = chain.sources.iter().map(|&source| measured[source].rows).sum();
            let wanted: f64 =
                chain.sources.iter().map(|&source| measured[source].rows * factors[source]).sum();
            work.factor = if rows > 0.0 { wanted / rows } else { 1.0 };
        }
        let rows =
            (0..measured.len()).filter(|&chain| is_source(chain)).map(|chain| measured[chain].rows).sum();
        Self { parallelism, sizes: settings.min.clamp(1, most)..=most, chains, rows }
    }

    /// The share of its time that the busiest task worked.
    pub fn busiest(&self) -> f64 {
        self.chains.iter().map(|work| work.measured_at(self.parallelism)).fold(0.0, f64::max)
    }

    /// The share that it would have to work, which may be above 1.
    pub fn needed(&self) -> f64 {
        self.chains.iter().map(|work| work.needed_at(self.parallelism)).fold(0.0, f64::max)
    }

    /// Whether a chain that could be spread further both was and would stay busier than `utilization`.
    /// Input that has only just arrived is therefore not enough, and neither is a backlog that is nearly gone.
    pub fn is_above(&self, utilization: f64) -> bool {
        let (now, most) = (self.parallelism, *self.sizes.end());
        self.chains.iter().any(|work| {
            work.measured_at(now).min(work.needed_at(now)) > utilization
                && work.measured_at(most) < work.measured_at(now)
        })
    }

    /// The rows per second that would saturate the busiest task.
    pub fn capacity(&self) -> f64 {
        self.rows / self.busiest()
    }

    /// The least parallelism at which each chain is within `utilization`, or as close to it as it gets.
    pub fn size_for(&self, utilization: f64) -> u32 {
        let most = *self.sizes.end();
        let is_enough = |size: &u32| {
            self.chains.iter().all(|work| work.needed_at(*size) <= utilization.max(work.needed_at(most)))
        };
        self.sizes.clone().find(is_enough).unwrap_or(most)
    }
}

/// The rate at which a source should read, over that at which it did.
fn wanted_factor(source: &Measured) -> f64 {
    let arriving = (source.read + source.backlog_growth).max(0.0);
    if source.read > 0.0 { (arriving + source.backlog / CATCH_UP_SECONDS) / source.read } else { 1.0 }
}

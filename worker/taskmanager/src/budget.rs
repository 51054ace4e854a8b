//! Splits a TaskManager's memory. No other place decides how much anything may hold.

use weir_dataflow::{Node, NodeKind};

/// Below this, a channel would carry nothing but tiny batches.
const LEAST_WINDOW: u64 = 64 << 10;
/// A barrier waits behind whatever is in flight, so more would only slow checkpoints down.
const MOST_WINDOW: u64 = 2 << 20;
/// An operator that [holds much](holds_much) gets this many times the cache of another, which at most gathers
/// rows between two flushes.
const STATEFUL_WEIGHT: u64 = 8;
/// Room for memtables of their full size.
const BACKEND_START: u64 = 64 << 20;

pub fn holds_much(node: &Node) -> bool {
    matches!(&node.kind, NodeKind::Operator(it) if it.spills() || it.state_schema().is_some())
}

#[derive(Clone, Copy, Debug)]
pub struct Budget(pub u64);

impl Budget {
    /// For memtables and the block cache. Past a small start it gets only a quarter, since a value in an
    /// operator's cache costs neither a write nor a read.
    pub fn backend(self) -> u64 {
        self.0 / 4 + (self.0 / 4).min(BACKEND_START)
    }

    /// For the caches of all operators together.
    pub fn caches(self) -> u64 {
        (self.0 / 8 * 7).saturating_sub(self.backend())
    }

    /// The share of one operator's cache, among all that run here. Each is given by whether it holds much.
    pub fn cache(self, stateful: bool, all: &[bool]) -> usize {
        let weight = |stateful: bool| if stateful { STATEFUL_WEIGHT } else { 1 };
        let total: u64 = all.iter().copied().map(weight).sum();
        (self.caches() / total.max(1) * weight(stateful)) as usize
    }

    /// The bytes that may be in flight on a channel, when `ends` senders and receivers are here.
    pub fn window(self, ends: usize) -> u64 {
        (self.0 / 8 / ends.max(1) as u64).clamp(LEAST_WINDOW, MOST_WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_stay_within_the_budget() {
        let budget = Budget(256 << 20);
        let operators = [true, false, true, false, false];
        let caches: usize = operators.iter().map(|&stateful| budget.cache(stateful, &operators)).sum();
        let total = budget.backend() + caches as u64 + budget.window(100) * 100;
        assert!((budget.0 / 100 * 99..=budget.0).contains(&total));
    }
}

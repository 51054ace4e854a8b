//! Runs, with the one that began first at the front.
//!
//! Invariant: the runs lie as they would in a `java.util.PriorityQueue` after the same calls. Where several
//! matches begin and end with the same events and a skip keeps only one, Flink's choice follows from that
//! order alone. No other heap, such as the standard library's, makes the same choice.

use super::run::Run;

/// A binary heap.
#[derive(Default)]
pub struct Queue(pub Vec<Run>);

impl Queue {
    pub fn first(&self) -> Option<&Run> {
        self.0.first()
    }

    pub fn push(&mut self, run: Run) {
        let mut at = self.0.len();
        self.0.push(run);
        while at > 0 && self.0[at].start < self.0[(at - 1) / 2].start {
            self.0.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    pub fn pop_if(&mut self, is_wanted: impl FnOnce(&Run) -> bool) -> Option<Run> {
        let first = is_wanted(self.first()?).then(|| self.0.swap_remove(0))?;
        self.sink(0);
        Some(first)
    }

    /// Takes out the runs that began before the event `start`.
    pub fn remove_before(&mut self, start: i64) -> Vec<Run> {
        if self.first().is_none_or(|first| first.start >= start) {
            return Vec::new();
        }
        let removed = self.0.extract_if(.., |run| run.start < start).collect();
        (0..self.0.len() / 2).rev().for_each(|at| self.sink(at));
        removed
    }

    fn sink(&mut self, mut at: usize) {
        let runs = &mut self.0;
        // Of two children that tie, this finds the left.
        while let Some(child) = (2 * at + 1..runs.len()).take(2).min_by_key(|&child| runs[child].start)
            && runs[child].start < runs[at].start
        {
            runs.swap(at, child);
            at = child;
        }
    }
}

//! Finds how many rows a task gets through in a round, which is about a fifth of a second of its work.
//!
//! Invariant: a task reads no more than a round's rows at once, lets no more wait in its channels, and
//! flushes after as many. What a barrier finds ahead of it is thus bounded in time, however slow the rows are.
//!
//! Waiting for a sink or for credit counts as work, so a slow sink sets the pace of all tasks above it.

use std::time::Duration;

const ROUND: Duration = Duration::from_millis(200);
const FIRST_ROWS: u64 = 256;
/// The pace grows by this part of each round. A buffer that swallows rows at once looks like a fast sink
/// until it is full, and by then the pace has reached only this part of its size.
const GROWTH_DIVISOR: u64 = 8;
/// One stall, such as a window's firing, divides the pace by no more than this.
const MOST_SHRINKAGE: u64 = 4;
/// A round lasts at least so many times its overhead.
const OVERHEADS_PER_ROUND: u32 = 4;

pub struct Pace {
    rows: u64,
    /// What a round costs however few rows it has, such as a trip to a distant database. Without it,
    /// rounds would shrink to no avail.
    overhead: Duration,
    taken: u64,
    spent: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { rows: FIRST_ROWS, overhead: Duration::ZERO, taken: 0, spent: Duration::ZERO }
    }
}

impl Pace {
    /// At least one.
    pub fn rows(&self) -> usize {
        self.rows as usize
    }

    pub fn note(&mut self, rows: u64, time: Duration) {
        self.taken += rows;
        self.spent += time;
    }

    pub fn round_is_over(&self) -> bool {
        self.taken >= self.rows || self.taken > 0 && self.spent >= self.round()
    }

    /// Takes the time of the flush that has ended the round.
    pub fn next_round(&mut self, flush: Duration) {
        let (taken, spent) = (std::mem::take(&mut self.taken), std::mem::take(&mut self.spent) + flush);
        self.overhead = if self.rows == 1 { spent } else { self.overhead.min(spent) };
        let fitting = (taken as f64 * self.round().div_duration_f64(spent)) as u64;
        let growth = if self.round() > ROUND { self.rows } else { self.rows.div_ceil(GROWTH_DIVISOR) };
        self.rows = fitting.clamp(self.rows.div_ceil(MOST_SHRINKAGE), self.rows + growth);
    }

    fn round(&self) -> Duration {
        ROUND.max(self.overhead * OVERHEADS_PER_ROUND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pace after each of `rounds`, whose flushes take the microseconds that `cost` gives for their rows.
    fn run(pace: &mut Pace, rounds: usize, mut cost: impl FnMut(u64) -> u64) -> Vec<u64> {
        let round = |_| {
            pace.note(pace.rows, Duration::ZERO);
            assert!(pace.round_is_over());
            pace.next_round(Duration::from_micros(cost(pace.rows)));
            pace.rows
        };
        (0..rounds).map(round).collect()
    }

    #[test]
    fn the_pace_follows_a_sink_down_and_up_again() {
        let mut pace = Pace::default();
        for (rounds, micros_per_row, rows) in [(60, 1, 200_000), (6, 1000, 200), (60, 1, 200_000)] {
            run(&mut pace, rounds, |rows| rows * micros_per_row);
            assert!(pace.rows.abs_diff(rows) <= 1, "{} rows", pace.rows);
        }
    }

    #[test]
    fn a_buffer_before_a_slow_sink_raises_the_pace_to_a_fraction_of_its_size() {
        let mut room = 10_000;
        let paces = run(&mut Pace::default(), 40, |rows| {
            let swallowed = rows.min(room);
            room -= swallowed;
            (rows - swallowed) * 1000
        });
        assert!(paces.iter().all(|&rows| rows < 2000), "{paces:?}");
    }

    #[test]
    fn a_sink_whose_every_flush_is_slow_still_gets_large_batches() {
        let mut pace = Pace::default();
        run(&mut pace, 30, |rows| 300_000 + rows * 10);
        assert!(pace.rows > 4096, "{} rows", pace.rows);
    }
}

//! Credit-based flow control, in bytes to bound memory, and in rows to bound the wait of a barrier.
//!
//! Invariant: a channel holds at most its window, by either measure, and one more batch. A sender whose
//! receiver has taken everything can always send, however large the batch.

use parking_lot::{Condvar, Mutex};
use weir_dataflow::{Error, Result};

use crate::load;
use crate::probe::Doing;

/// A channel's window until its receiver has taken something.
const FIRST_WINDOW_ROWS: u32 = 128;

/// What a receiver tells its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub bytes: u64,
    /// Taken since the last grant.
    pub rows: u32,
    /// How many may be in flight from now on.
    pub window_rows: u32,
}

/// What a sender may still send. It starts empty, since the receiver chooses the window.
#[derive(Debug)]
struct Balance {
    bytes: i64,
    rows_in_flight: usize,
    window_rows: usize,
}

impl Default for Balance {
    fn default() -> Self {
        Self { bytes: 0, rows_in_flight: 0, window_rows: FIRST_WINDOW_ROWS as usize }
    }
}

impl Balance {
    fn grant(&mut self, grant: Grant) {
        self.bytes = self.bytes.saturating_add_unsigned(grant.bytes);
        self.rows_in_flight = self.rows_in_flight.saturating_sub(grant.rows as usize);
        self.window_rows = grant.window_rows as usize;
    }

    /// Any credit at all buys one batch.
    fn try_spend(&mut self, cost: u64, rows: usize) -> bool {
        let allowed = self.bytes > 0 && self.rows_in_flight < self.window_rows;
        if allowed {
            self.bytes = self.bytes.saturating_sub_unsigned(cost);
            self.rows_in_flight += rows;
        }
        allowed
    }
}

/// What a receiver owes its sender. It pays half a window at a time, to save frames and wake-ups.
#[derive(Debug)]
pub struct Debt {
    window_bytes: u64,
    /// With the window that the sender was last told.
    owed: Grant,
}

impl Debt {
    /// Comes with the first grant.
    pub fn new(window_bytes: u64) -> (Self, Grant) {
        let owed = Grant { bytes: 0, rows: 0, window_rows: FIRST_WINDOW_ROWS };
        (Self { window_bytes, owed }, Grant { bytes: window_bytes, ..owed })
    }

    /// Notes that a batch was taken, and what the window should be. Returns the credit to grant now.
    pub fn take(&mut self, cost: u64, rows: usize, window_rows: usize) -> Option<Grant> {
        let window_rows = window_rows.clamp(1, i32::MAX as usize) as u32;
        let Self { window_bytes, owed } = self;
        owed.bytes += cost;
        owed.rows += rows as u32;
        let is_due = owed.bytes >= *window_bytes / 2
            || owed.rows >= owed.window_rows.min(window_rows) / 2
            || window_rows / 2 >= owed.window_rows;
        is_due.then(|| {
            owed.window_rows = window_rows;
            std::mem::replace(owed, Grant { bytes: 0, rows: 0, window_rows })
        })
    }
}

/// A balance that a task's thread can wait on.
#[derive(Debug, Default)]
pub struct Credit {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    balance: Balance,
    cancelled: bool,
}

impl Credit {
    pub fn grant(&self, grant: Grant) {
        self.state.lock().balance.grant(grant);
        self.changed.notify_one();
    }

    pub fn window_rows(&self) -> usize {
        self.state.lock().balance.window_rows
    }

    /// Waits for credit, unless the task is cancelled first.
    pub fn spend(&self, cost: u64, rows: usize) -> Result<()> {
        let mut state = self.state.lock();
        while !state.cancelled {
            if state.balance.try_spend(cost, rows) {
                return Ok(());
            }
            load::waiting(Doing::WaitingForCredit, || self.changed.wait(&mut state));
        }
        Err(Error::cancelled())
    }

    pub fn cancel(&self) {
        self.state.lock().cancelled = true;
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_channel_neither_overflows_nor_starves() {
        for seed in 0..50 {
            let mut random = StdRng::seed_from_u64(seed);
            let window = random.random_range(1..1000);
            let (mut balance, (mut debt, first)) = (Balance::default(), Debt::new(window));
            assert!(!balance.try_spend(1, 1));
            balance.grant(first);
            let mut in_flight = VecDeque::new();
            for _ in 0..500 {
                let cost = random.random_range(1..=window * 2) / random.random_range(1..20) + 1;
                let rows = random.random_range(1..100_usize);
                if random.random_bool(0.6) {
                    let held: u64 = in_flight.iter().map(|(cost, _)| cost).sum();
                    let held_rows: usize = in_flight.iter().map(|(_, rows)| rows).sum();
                    if balance.try_spend(cost, rows) {
                        assert!(held < window && held_rows < balance.window_rows, "seed {seed}");
                        in_flight.push_back((cost, rows));
                    } else {
                        assert!(held > 0, "seed {seed}");
                    }
                } else if let Some((cost, rows)) = in_flight.pop_front()
                    && let Some(grant) = debt.take(cost, rows, random.random_range(0..400))
                {
                    balance.grant(grant);
                }
            }
        }
    }
}

//! Measures how hard a task works, for the autoscaler.
//!
//! Invariant: a task is busy whenever its thread waits neither for input nor for credit. Only a wait that
//! really happens reads the clock, so the measuring costs a busy task nothing.

use std::cell::Cell;
use std::time::{Duration, Instant};

use weir_proto::worker::{Load, SourceLoad};

use crate::probe::{self, Doing};

const INTERVAL: Duration = Duration::from_secs(1);

thread_local! {
    /// Since the last report. A task has its thread to itself.
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Keeps the time that `wait` takes out of the calling task's busy time.
pub fn waiting(what: Doing, wait: impl FnOnce()) {
    let start = Instant::now();
    probe::doing(what, wait);
    WAITED.set(WAITED.get() + start.elapsed());
}

/// Stays on its task's thread.
pub struct Meter {
    since: Instant,
    rows_in: u64,
}

impl Meter {
    pub fn start(now: Instant) -> Self {
        WAITED.take();
        Self { since: now, rows_in: 0 }
    }

    pub fn count(&mut self, rows: u64) {
        self.rows_in += rows;
    }

    /// When the next report is due.
    pub fn due(&self) -> Instant {
        self.since + INTERVAL
    }

    /// Covers the time since the last one.
    pub fn report(&mut self, now: Instant, source: Option<SourceLoad>) -> Load {
        let elapsed = now - std::mem::replace(&mut self.since, now);
        let busy = elapsed.saturating_sub(WAITED.take());
        Load {
            elapsed_micros: elapsed.as_micros() as u64,
            busy_micros: busy.as_micros() as u64,
            rows_in: std::mem::take(&mut self.rows_in),
            source,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_taken_off_the_busy_time_of_one_report() {
        let start = Instant::now();
        let mut meter = Meter::start(start);
        waiting(Doing::WaitingForInput, || std::thread::sleep(Duration::from_millis(5)));
        let first = meter.report(start + INTERVAL, None);
        assert!(first.elapsed_micros == 1_000_000 && first.busy_micros <= 995_000);
        assert_eq!(meter.report(start + INTERVAL * 2, None).busy_micros, 1_000_000);
    }
}

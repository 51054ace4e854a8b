//! Counts a task's rows and time, step by step, where another thread can read them.
//!
//! Invariant: each moment of a task's life is charged to exactly one thing: a step, the wait for input, or the
//! wait for credit. A reading includes the moment itself, so a task that is stuck shows where.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_dataflow::EventTime;
use weir_proto::worker::{Attempt, OperatorStats, TaskId, TaskStats};

thread_local! {
    /// A task has its thread to itself.
    static OWN: RefCell<Option<Probe>> = const { RefCell::new(None) };
}

#[derive(Clone, Copy)]
pub enum Doing {
    /// At this position in the chain. Reading the task's input counts for the first.
    Step(usize),
    WaitingForInput,
    WaitingForCredit,
}

/// Clones share their counts.
#[derive(Clone)]
pub struct Probe(Arc<Mutex<Counts>>);

struct Counts {
    stats: TaskStats,
    started: Instant,
    doing: Doing,
    since: Instant,
    /// Of each step, and then of the wait for credit.
    spent: Vec<Duration>,
}

impl Counts {
    fn switch(&mut self, to: Doing) -> Doing {
        let (now, credit) = (Instant::now(), self.spent.len() - 1);
        let spent = now - std::mem::replace(&mut self.since, now);
        match self.doing {
            Doing::Step(position) => self.spent[position] += spent,
            Doing::WaitingForCredit => self.spent[credit] += spent,
            Doing::WaitingForInput => {}
        }
        std::mem::replace(&mut self.doing, to)
    }
}

impl Probe {
    pub fn new(attempt: Attempt, task: TaskId, steps: usize) -> Self {
        let operators =
            vec![OperatorStats { watermark: EventTime::START.0, ..OperatorStats::default() }; steps];
        let stats = TaskStats { attempt: Some(attempt), task: Some(task), operators, ..TaskStats::default() };
        let (now, spent) = (Instant::now(), vec![Duration::ZERO; steps + 1]);
        Self(Arc::new(Mutex::new(Counts { stats, started: now, doing: Doing::Step(0), since: now, spent })))
    }

    /// Makes this the probe of the calling thread.
    pub fn attach(self) {
        OWN.set(Some(self));
    }

    pub fn read(&self) -> TaskStats {
        let counts = &mut *self.0.lock();
        counts.switch(counts.doing);
        let (mut stats, micros) = (counts.stats.clone(), |time: Duration| time.as_micros() as u64);
        stats.elapsed_micros = micros(counts.since - counts.started);
        stats.backpressure_micros = micros(counts.spent[stats.operators.len()]);
        stats
            .operators
            .iter_mut()
            .zip(&counts.spent)
            .for_each(|(step, spent)| step.busy_micros = micros(*spent));
        stats
    }
}

/// Charges the time of `work` to `what`, less what that charges to something else.
pub fn doing<T>(what: Doing, work: impl FnOnce() -> T) -> T {
    let before = with_own(|counts| counts.switch(what));
    let result = work();
    before.map(|before| with_own(|counts| counts.switch(before)));
    result
}

/// Changes the calling task's counts.
pub fn note(change: impl FnOnce(&mut TaskStats)) {
    with_own(|counts| change(&mut counts.stats));
}

fn with_own<T>(work: impl FnOnce(&mut Counts) -> T) -> Option<T> {
    OWN.with_borrow(|probe| probe.as_ref().map(|probe| work(&mut probe.0.lock())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_goes_to_the_innermost_doing_and_shows_while_that_lasts() {
        let probe = Probe::new(Attempt::default(), TaskId::default(), 3);
        probe.clone().attach();
        let pause = || std::thread::sleep(Duration::from_millis(3));
        let stats = doing(Doing::Step(2), || {
            doing(Doing::WaitingForCredit, pause);
            pause();
            probe.read()
        });
        let busy = Vec::from_iter(stats.operators.iter().map(|step| step.busy_micros));
        assert!(busy[1] == 0 && busy[2] >= 3000 && stats.backpressure_micros >= 3000, "{stats:?}");
        assert!(busy.iter().sum::<u64>() + stats.backpressure_micros <= stats.elapsed_micros);
    }
}

//! A source task's watermark, from those of its splits.
//!
//! Invariant: the watermark never falls, and never passes that of a split which the task holds, opened
//! or not; an idle split is not held. A row that is behind it sees it, give or take the slack, wherever
//! batches were cut. If the job reads the watermark, every row does.

use std::collections::BTreeMap;

use weir_dataflow::EventTime;

/// The final watermark means that the input has ended, so no row may cause it.
const LATEST: EventTime = EventTime(EventTime::END.0 - 1);

/// The rows from `row` on must not be processed before `watermark` is.
#[derive(Debug, PartialEq, Eq)]
pub struct Cut {
    pub row: usize,
    pub watermark: EventTime,
}

pub struct SplitWatermarks {
    /// How many splits stand at each watermark.
    held: BTreeMap<EventTime, usize>,
    current: EventTime,
    highest: EventTime,
    /// The watermark of the last cut.
    settled: EventTime,
    slack_ms: i64,
    is_read: bool,
}

impl SplitWatermarks {
    pub fn new(restored: EventTime, highest: EventTime, slack_ms: i64, is_read: bool) -> Self {
        Self {
            held: BTreeMap::new(),
            current: restored,
            highest,
            settled: EventTime::START,
            slack_ms,
            is_read,
        }
    }

    /// Raises the task's watermark to that of the splits held now, and returns it.
    pub fn advance(&mut self) -> EventTime {
        self.current = self.current.max(self.least().unwrap_or(EventTime::START));
        self.current
    }

    /// The highest watermark that any split has reached.
    pub fn highest(&self) -> EventTime {
        self.highest
    }

    pub fn hold(&mut self, split: EventTime) {
        *self.held.entry(split).or_default() += 1;
        self.highest = self.highest.max(split);
    }

    pub fn release(&mut self, split: EventTime) {
        if let Some(count) = self.held.remove(&split).filter(|&count| count > 1) {
            self.held.insert(split, count - 1);
        }
    }

    /// The watermark past which an aligned split is not read, given the least of the `others` in its group.
    pub fn ceiling(&self, others: EventTime, max_drift_ms: i64) -> EventTime {
        let own = self.held.keys().find(|&&split| split > EventTime::START);
        EventTime(own.map_or(others, |&own| own.min(others)).0.saturating_add(max_drift_ms))
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// Only a task that holds no split follows the others.
    pub fn follow(&mut self, watermark: EventTime) {
        if self.held.is_empty() {
            self.current = self.current.max(watermark.min(LATEST));
        }
    }

    /// Moves the watermark of a held `split` over a batch, given as each row's time and the watermark
    /// that it allows. Returns where to cut the batch: nowhere, unless a row is behind.
    pub fn read(
        &mut self,
        split: &mut EventTime,
        rows: impl Iterator<Item = (i64, Option<i64>)>,
    ) -> Vec<Cut> {
        self.release(*split);
        let others = self.least().unwrap_or(LATEST);
        let mut cuts = Vec::new();
        for (row, (time, allowed)) in rows.enumerate() {
            let running = self.current.max(others.min(*split));
            if (self.is_read || time <= running.0) && running.0 > self.settled.0.saturating_add(self.slack_ms)
            {
                self.settled = running;
                cuts.push(Cut { row, watermark: running });
            }
            *split = EventTime(split.0.max(allowed.unwrap_or(i64::MIN)));
        }
        *split = LATEST.min(*split);
        self.hold(*split);
        cuts
    }

    fn least(&self) -> Option<EventTime> {
        self.held.keys().next().copied()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const START: EventTime = EventTime::START;

    fn holding(splits: usize, slack_ms: i64) -> SplitWatermarks {
        let mut watermarks = SplitWatermarks::new(START, START, slack_ms, false);
        (0..splits).for_each(|_| watermarks.hold(START));
        watermarks
    }

    fn rows(times: &[i64]) -> impl Iterator<Item = (i64, Option<i64>)> {
        times.iter().map(|&time| (time, Some(time - 5)))
    }

    #[test]
    fn an_unopened_split_holds_the_watermark_back() {
        let (mut watermarks, mut first, mut second) = (holding(2, 0), START, START);
        assert_eq!(watermarks.read(&mut first, rows(&[100, 1])), []);
        watermarks.release(first);
        assert_eq!(watermarks.advance(), START);
        assert_eq!(watermarks.read(&mut second, rows(&[20, 30])), []);
        assert_eq!((watermarks.advance(), watermarks.highest()), (EventTime(25), EventTime(95)));
    }

    #[test]
    fn only_a_task_without_splits_follows() {
        let mut watermarks = holding(1, 0);
        watermarks.follow(EventTime(9));
        watermarks.release(START);
        assert_eq!(watermarks.advance(), START);
        watermarks.follow(EventTime(7));
        watermarks.hold(START);
        assert_eq!(watermarks.advance(), EventTime(7));
    }

    #[test]
    fn a_row_that_is_behind_sees_the_watermark_of_the_rows_before_it() {
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let slack = [0, 10][random.random_range(0..2)];
            let mut splits = vec![START; random.random_range(1..4)];
            let mut watermarks = holding(splits.len(), slack);
            let (mut plain, mut settled, mut clock) = (vec![i64::MIN; splits.len()], i64::MIN, 0);
            for _ in 0..30 {
                let split = random.random_range(0..splits.len());
                let times: Vec<i64> =
                    (0..random.random_range(0..9)).map(|i| clock + i + random.random_range(-20..5)).collect();
                clock += 8;
                let cuts = watermarks.read(&mut splits[split], rows(&times));
                for (row, &time) in times.iter().enumerate() {
                    let exact = *plain.iter().min().unwrap();
                    if let Some(cut) = cuts.iter().find(|cut| cut.row == row) {
                        assert!(time <= exact && cut.watermark.0 == exact, "seed {seed}");
                        settled = exact;
                    }
                    assert!(time > exact || exact - settled <= slack, "seed {seed}");
                    plain[split] = plain[split].max(time - 5);
                }
                assert_eq!(watermarks.advance().0, *plain.iter().min().unwrap(), "seed {seed}");
            }
        }
    }
}

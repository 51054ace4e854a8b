//! Which windows a record belongs to.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use chrono::TimeDelta;

use super::Window;
use crate::time::millis;
use crate::{Result, TimeDomain, Timestamp};

/// The most sliding windows that one record may be in.
const MOST_OVERLAP: i64 = 100_000;

/// Puts records into windows.
pub trait Assigner<T>: Send + Sync + 'static {
    /// Adds the windows of a record to `windows`. `time` is read from the assigner's clock.
    fn assign(&self, record: &T, time: Timestamp, windows: &mut Vec<Window>);

    /// The clock by which windows end, or `None` if they never do.
    fn domain(&self) -> Option<TimeDomain> {
        Some(TimeDomain::Event)
    }

    /// Whether a key's windows that overlap or touch become one.
    fn merges(&self) -> bool {
        false
    }

    /// An error refuses the job.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// Windows of one size that start at a fixed interval, counted from the Unix epoch.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Sliding {
    size: i64,
    slide: i64,
    offset: i64,
    domain: TimeDomain,
}

impl Sliding {
    /// In event time.
    pub fn of(size: Duration, slide: Duration) -> Self {
        Self { size: millis(size), slide: millis(slide), offset: 0, domain: TimeDomain::Event }
    }

    /// Shifts all windows. Days in UTC+8 need `TimeDelta::hours(-8)`.
    pub fn offset(self, offset: TimeDelta) -> Self {
        Self { offset: offset.num_milliseconds(), ..self }
    }

    /// Goes by the machine's clock. The end of input closes the windows that are still open.
    pub fn in_processing_time(self) -> Self {
        Self { domain: TimeDomain::Processing, ..self }
    }
}

impl<T> Assigner<T> for Sliding {
    fn assign(&self, _: &T, time: Timestamp, windows: &mut Vec<Window>) {
        let into_latest =
            (time.0.rem_euclid(self.slide) - self.offset.rem_euclid(self.slide)).rem_euclid(self.slide);
        windows.extend((into_latest..self.size).step_by(self.slide as usize).map(|into| Window {
            start: Timestamp(time.0.saturating_sub(into)),
            end: Timestamp(time.0.saturating_add(self.size - into)),
        }));
    }

    fn domain(&self) -> Option<TimeDomain> {
        Some(self.domain)
    }

    fn check(&self) -> Result<()> {
        ensure!(self.size > 0 && self.slide > 0, "a window's size and slide must be at least a millisecond");
        ensure!(
            self.size / self.slide <= MOST_OVERLAP,
            "each record would be in more than {MOST_OVERLAP} windows; slide them further"
        );
        Ok(())
    }
}

/// Windows of one size that follow each other without a gap.
#[derive(Clone, Copy, Debug)]
pub enum Tumbling {}

impl Tumbling {
    /// Windows that slide by their own size.
    pub fn of(size: Duration) -> Sliding {
        Sliding::of(size, size)
    }
}

type GapAfter<T> = Arc<dyn Fn(&T) -> Duration + Send + Sync>;

/// Windows that end when a key has had no record for some time.
#[must_use]
pub struct Sessions<T> {
    gap_after: GapAfter<T>,
    has_no_gap: bool,
    domain: TimeDomain,
}

impl<T> Sessions<T> {
    /// In event time.
    pub fn with_gap(gap: Duration) -> Self {
        Self { has_no_gap: millis(gap) == 0, ..Self::with_gap_after(move |_| gap) }
    }

    /// Each record says how long its session stays open, which is at least a millisecond.
    pub fn with_gap_after(gap_after: impl Fn(&T) -> Duration + Send + Sync + 'static) -> Self {
        Self { gap_after: Arc::new(gap_after), has_no_gap: false, domain: TimeDomain::Event }
    }

    /// Like [`Sliding::in_processing_time`].
    pub fn in_processing_time(self) -> Self {
        Self { domain: TimeDomain::Processing, ..self }
    }
}

impl<T: 'static> Assigner<T> for Sessions<T> {
    fn assign(&self, record: &T, time: Timestamp, windows: &mut Vec<Window>) {
        windows
            .push(Window { start: time, end: time + (self.gap_after)(record).max(Duration::from_millis(1)) });
    }

    fn domain(&self) -> Option<TimeDomain> {
        Some(self.domain)
    }

    fn merges(&self) -> bool {
        true
    }

    fn check(&self) -> Result<()> {
        ensure!(!self.has_no_gap, "a session's gap must be at least a millisecond");
        Ok(())
    }
}

/// One window for each key. Without a [`Trigger`](super::Trigger) of your choice it fires only when all
/// input has ended.
#[derive(Clone, Copy, Debug)]
pub struct Global;

impl<T> Assigner<T> for Global {
    fn assign(&self, _: &T, _: Timestamp, windows: &mut Vec<Window>) {
        windows.push(Window::GLOBAL);
    }

    fn domain(&self) -> Option<TimeDomain> {
        None
    }
}

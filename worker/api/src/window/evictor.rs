//! Which records a window keeps when it fires.

use std::time::Duration;

use super::Window;
use crate::Timed;

/// Removes records from a window for good. With one, a window keeps all its records and not just a result.
pub trait Evictor<T>: Send + Sync + 'static {
    /// Called each time before the window's function.
    fn before(&self, records: &mut Vec<Timed<T>>, window: Window);

    /// Called each time after it.
    fn after(&self, _records: &mut Vec<Timed<T>>, _window: Window) {}
}

/// Keeps so many of the records that came last.
#[derive(Clone, Copy, Debug)]
pub struct KeepLast(pub usize);

impl<T> Evictor<T> for KeepLast {
    fn before(&self, records: &mut Vec<Timed<T>>, _: Window) {
        records.drain(..records.len().saturating_sub(self.0));
    }
}

/// Keeps the records that are less than this behind the latest in event time, and those without one.
#[derive(Clone, Copy, Debug)]
pub struct KeepRecent(pub Duration);

impl<T> Evictor<T> for KeepRecent {
    fn before(&self, records: &mut Vec<Timed<T>>, _: Window) {
        if let Some(latest) = records.iter().filter_map(|record| record.time).max() {
            records.retain(|record| record.time.is_none_or(|time| time > latest - self.0));
        }
    }
}

//! Groups each key's records into windows, and emits a result for each.
//!
//! An [`Assigner`] puts a record into windows. A [`Trigger`] says when a window fires, by default at its end.
//! An [`Evictor`] may remove records from it first. A window's state is deleted once its end, and the lateness
//! that is allowed, have passed.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use weir::process::SideOutput;
//! use weir::window::Tumbling;
//!
//! fn revenue(sales: &weir::Stream<(String, u64)>) {
//!     let too_late = SideOutput::new();
//!     let sums = sales
//!         .key_by(|(shop, _)| shop.clone())
//!         .window(Tumbling::of(Duration::from_secs(60)))
//!         .allowed_lateness(Duration::from_secs(10))
//!         .late_to(too_late)
//!         .reduce(|(shop, sum), (_, amount)| (shop, sum + amount));
//!     sums.print();
//!     sums.side_output(too_late).print();
//! }
//! ```

mod assigner;
mod contents;
mod evictor;
mod function;
mod stream;
mod trigger;

use std::time::Duration;

pub use assigner::{Assigner, Global, Sessions, Sliding, Tumbling};
pub use evictor::{Evictor, KeepLast, KeepRecent};
use serde::{Deserialize, Serialize};
pub use stream::WindowedStream;
pub use trigger::{Action, AtEnd, Count, Every, Purging, Trigger, TriggerContext};

use crate::{TimeDomain, Timer, Timestamp};

/// The times from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first time in the window.
    pub start: Timestamp,
    /// The first time after it.
    pub end: Timestamp,
}

impl Window {
    /// The window that never ends.
    pub const GLOBAL: Self = Self { start: Timestamp::MIN, end: Timestamp::MAX };

    /// The last time in the window, which is the event time of its results.
    pub fn last(self) -> Timestamp {
        self.end - Duration::from_millis(1)
    }

    /// A watermark promises that its own millisecond is over, and the machine's clock does not.
    fn closing(self, domain: TimeDomain) -> Timer {
        Timer { domain, time: if domain == TimeDomain::Event { self.last() } else { self.end } }
    }

    /// Tells the window's state and timers from those of the key's other windows.
    fn to_part(self) -> [u8; 16] {
        (i128::from(self.end.0) << 64 | i128::from(self.start.0.cast_unsigned())).to_be_bytes()
    }

    fn of_part(part: &[u8]) -> Option<Self> {
        let bits = i128::from_be_bytes(part.try_into().ok()?);
        Some(Self { start: Timestamp(bits as i64), end: Timestamp((bits >> 64) as i64) })
    }
}

/// The result of one firing of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Windowed<K, V> {
    /// Whose window it is.
    pub key: K,
    /// For a session, as far as it had grown.
    pub window: Window,
    /// What was computed.
    pub value: V,
}

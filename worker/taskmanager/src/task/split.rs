//! One split while a source task has it.
//!
//! Invariant: a split becomes idle only when it is asked, has nothing ready, and knows of nothing unread.
//! So however long the task is held up, a split whose rows are waiting stays active.

use std::time::{Duration, Instant};

use weir_dataflow::{EventTime, Split, SplitReader};
use weir_proto::manifest;

pub struct Held {
    pub split: Split,
    pub watermark: EventTime,
}

impl Held {
    pub fn stored(&self) -> manifest::Split {
        let Split { id, position, weight } = self.split.clone();
        let watermark = (self.watermark > EventTime::START).then_some(self.watermark.0);
        manifest::Split { id, position, weight, watermark }
    }
}

pub struct Open {
    pub held: Held,
    pub reader: Box<dyn SplitReader>,
    /// Whether the split is worth asking. If not, it is again when the waker fires or at `until`.
    pub ready: bool,
    pub until: Option<Instant>,
    activity: Activity,
    /// How much of the split the load reports have counted as read.
    counted: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Active,
    /// It has had nothing to read since then.
    Quiet(Instant),
    Idle,
}

impl Open {
    pub fn new(held: Held, reader: Box<dyn SplitReader>) -> Self {
        Self { held, reader, ready: true, until: None, activity: Activity::Active, counted: 0 }
    }

    pub fn take_read(&mut self) -> u64 {
        let read = self.reader.backlog().read;
        read.saturating_sub(std::mem::replace(&mut self.counted, read))
    }

    /// The reader had nothing ready at `now`. Returns whether that has made the split idle.
    pub fn pend(&mut self, now: Instant, until: Option<Instant>, idle_timeout: Option<Duration>) -> bool {
        (self.ready, self.until) = (false, until);
        let Some(timeout) = idle_timeout else { return false };
        let since = match self.activity {
            Activity::Idle => return false,
            Activity::Quiet(since) if self.reader.backlog().unread == 0 => since,
            Activity::Quiet(_) | Activity::Active => now,
        };
        if now >= since + timeout {
            self.activity = Activity::Idle;
            return true;
        }
        self.activity = Activity::Quiet(since);
        self.until = until.into_iter().chain([since + timeout]).min();
        false
    }

    pub fn is_idle(&self) -> bool {
        self.activity == Activity::Idle
    }

    /// The reader has given something. Returns whether the split was idle.
    pub fn resume(&mut self) -> bool {
        std::mem::replace(&mut self.activity, Activity::Active) == Activity::Idle
    }
}

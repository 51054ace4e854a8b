//! Points in time, and the two clocks that a job has.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use chrono::{DateTime, NaiveDateTime, SecondsFormat, TimeZone, Utc};
use serde::{Deserialize, Serialize};
use weir_dataflow::EventTime;

/// Milliseconds since the Unix epoch. Adding and subtracting saturate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The watermark before any is known.
    pub const MIN: Self = Self(i64::MIN);
    /// The watermark once all input has ended.
    pub const MAX: Self = Self(i64::MAX);

    /// `None` beyond the years that chrono knows.
    pub fn to_utc(self) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp_millis(self.0)
    }
}

pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn untimed() -> weir_dataflow::Error {
    weir_dataflow::Error::invalid(
        "there is no event time here; give the stream one with `timed_source` or `assign_watermarks`, also \
         after a processing-time timer or window",
    )
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

impl From<i64> for Timestamp {
    fn from(millis: i64) -> Self {
        Self(millis)
    }
}

impl<Zone: TimeZone> From<DateTime<Zone>> for Timestamp {
    fn from(time: DateTime<Zone>) -> Self {
        Self(time.timestamp_millis())
    }
}

/// Reads the time as UTC.
impl From<NaiveDateTime> for Timestamp {
    fn from(time: NaiveDateTime) -> Self {
        time.and_utc().into()
    }
}

impl From<Timestamp> for EventTime {
    fn from(time: Timestamp) -> Self {
        Self(time.0)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_utc() {
            Some(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::Millis, true)),
            None => write!(f, "{} ms", self.0),
        }
    }
}

/// Which clock a timer or a window goes by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TimeDomain {
    /// The watermark, which comes from the records.
    Event,
    /// The machine's clock.
    Processing,
}

/// A moment at which to be called. A key has at most one timer for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timer {
    /// The clock to go by.
    pub domain: TimeDomain,
    /// The timer fires once that clock has reached this.
    pub time: Timestamp,
}

impl Timer {
    /// Fires when the watermark reaches `time`.
    pub fn event(time: impl Into<Timestamp>) -> Self {
        Self { domain: TimeDomain::Event, time: time.into() }
    }

    /// Fires when the machine's clock reaches `time`, or earlier if all input ends.
    pub fn processing(time: impl Into<Timestamp>) -> Self {
        Self { domain: TimeDomain::Processing, time: time.into() }
    }
}

/// A record with its event time, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timed<T> {
    /// `None` in a stream without [watermarks](crate::Watermarks), and for what a processing-time timer emits.
    pub time: Option<Timestamp>,
    /// The record.
    pub value: T,
}

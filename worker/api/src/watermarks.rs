//! Gives records their event time, and a stream its watermarks.
//!
//! Invariant: watermarks follow from the records alone. A record that is behind the watermark of those
//! before it meets exactly that watermark, wherever batches are cut.

use std::sync::Arc;
use std::time::Duration;

use weir_dataflow::{self as dataflow, Alignment, Batch, EventTime, Operator, Output};

use crate::each::operator;
use crate::plan::Step;
use crate::records::{self, Intake, MAIN};
use crate::{Data, Stream, Timed, Timestamp};

type TimeOf<T> = Arc<dyn Fn(&T) -> Timestamp + Send + Sync>;
type WatermarkOf<T> = Arc<dyn Fn(&T, Timestamp) -> Option<Timestamp> + Send + Sync>;

/// How records get their event time, and when that time counts as passed.
///
/// ```no_run
/// # use std::time::Duration;
/// # struct Click { at: i64 }
/// let watermarks = weir::Watermarks::new(|click: &Click| click.at)
///     .out_of_order_by(Duration::from_secs(5))
///     .idle_after(Duration::from_secs(60));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Watermarks<T> {
    time_of: TimeOf<T>,
    watermark_of: WatermarkOf<T>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) alignment: Option<Alignment>,
}

impl<T> Watermarks<T> {
    /// For records whose times never fall.
    pub fn new<Time: Into<Timestamp>>(time_of: impl Fn(&T) -> Time + Send + Sync + 'static) -> Self {
        let time_of: TimeOf<T> = Arc::new(move |record| time_of(record).into());
        let watermarks =
            Self { time_of, watermark_of: Arc::new(|_, _| None), idle_timeout: None, alignment: None };
        watermarks.out_of_order_by(Duration::ZERO)
    }

    /// A record is late only if one before it is more than `delay` ahead of it.
    pub fn out_of_order_by(self, delay: Duration) -> Self {
        self.punctuated(move |_, time| Some(time - delay - Duration::from_millis(1)))
    }

    /// Raises the watermark to what `watermark_of` returns for a record and its time, if anything.
    pub fn punctuated(
        self,
        watermark_of: impl Fn(&T, Timestamp) -> Option<Timestamp> + Send + Sync + 'static,
    ) -> Self {
        Self { watermark_of: Arc::new(watermark_of), ..self }
    }

    /// A split that has had nothing to read for this long holds no watermark back. Only for a source.
    pub fn idle_after(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// Pauses a split while it is more than `max_drift` ahead of any split of the sources in `group`. Only
    /// for a source.
    pub fn aligned(self, group: impl Into<String>, max_drift: Duration) -> Self {
        Self { alignment: Some(Alignment { group: group.into(), max_drift }), ..self }
    }

    /// A record's time, and the watermark that it allows.
    pub(crate) fn stamp(&self, record: &T) -> (Timestamp, Option<Timestamp>) {
        let time = (self.time_of)(record);
        (time, (self.watermark_of)(record, time))
    }
}

impl<T: Data> Stream<T> {
    /// Replaces the stream's event time and watermarks. Each task judges the records in the order in which
    /// they reach it, and one that gets none holds the watermark back. So prefer
    /// [`Job::timed_source`](crate::Job::timed_source) for a source with several splits.
    #[track_caller]
    #[must_use]
    pub fn assign_watermarks(&self, watermarks: Watermarks<T>) -> Self {
        if watermarks.idle_timeout.is_some() || watermarks.alignment.is_some() {
            self.refuse("only a source can be idle or aligned; give these watermarks to `timed_source`");
        }
        let step = Step::new("Watermarks", self.links(), |intake| {
            operator(None, move |_| {
                Ok(Assigner { intake, watermarks: watermarks.clone(), outbox: Outbox::new() })
            })
        });
        Self::of(&self.plan, step, true)
    }
}

struct Assigner<T> {
    intake: Intake,
    watermarks: Watermarks<T>,
    outbox: Outbox<T>,
}

impl<T: Data> Operator for Assigner<T> {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> dataflow::Result<()> {
        for Timed { value, .. } in self.intake.records(&batch)? {
            let (time, allowed) = self.watermarks.stamp(&value);
            self.outbox.push(Timed { value, time: Some(time) }, out)?;
            // Only the end of input sends the final watermark.
            self.outbox.raise(EventTime(allowed.unwrap_or(Timestamp::MIN).0.min(EventTime::END.0 - 1)));
        }
        self.outbox.send(out).map(drop)
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        if watermark == EventTime::END { Ok(watermark) } else { self.outbox.send(out) }
    }
}

/// Gathers records and the watermarks between them, and cuts a batch only before a record that is behind.
pub(crate) struct Outbox<T> {
    records: Vec<Timed<T>>,
    watermark: EventTime,
    /// The last watermark that was sent as exact.
    settled: EventTime,
}

impl<T: Data> Outbox<T> {
    pub fn new() -> Self {
        Self { records: Vec::new(), watermark: EventTime::START, settled: EventTime::START }
    }

    pub fn push(&mut self, record: Timed<T>, out: &mut dyn Output) -> dataflow::Result<()> {
        if self.settled < self.watermark && record.time.is_some_and(|time| time.0 <= self.watermark.0) {
            records::emit(MAIN, std::mem::take(&mut self.records), out)?;
            self.settled = self.watermark;
            out.advance(self.watermark, true)?;
        }
        self.records.push(record);
        Ok(())
    }

    pub fn raise(&mut self, watermark: EventTime) {
        self.watermark = self.watermark.max(watermark);
    }

    /// Returns the watermark.
    pub fn send(&mut self, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        records::emit(MAIN, std::mem::take(&mut self.records), out)?;
        out.advance(self.watermark, false).map(|()| self.watermark)
    }
}

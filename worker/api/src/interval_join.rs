//! Joins the records of two streams that are close in event time.
//!
//! Invariant: a record is kept until the watermark has passed every time that could still match it.

use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use chrono::TimeDelta;

use crate::process::{Context, Process, Recipe};
use crate::state::{States, Timeline};
use crate::{Data, Either, Key, KeyedStream, Result, Stream, Timer, Timestamp};

impl<K: Key, L: Data> KeyedStream<K, L> {
    /// Calls `join` for each pair of records with one key for which the time of the `right` one, less that of
    /// this stream's, lies `within` these bounds. A result has the later of the two times. A record that is
    /// behind the watermark is dropped and counted.
    #[track_caller]
    pub fn interval_join<R: Data, Out: Data>(
        &self,
        right: &KeyedStream<K, R>,
        within: impl RangeBounds<TimeDelta>,
        join: impl Fn(&L, &R) -> Out + Send + Sync + 'static,
    ) -> Stream<Out> {
        let both = self.connect(right);
        both.stream.require_time("an interval join");
        let included = |bound: Bound<&TimeDelta>, inward| match bound {
            Bound::Included(delta) => Some(delta.num_milliseconds()),
            Bound::Excluded(delta) => Some(delta.num_milliseconds().saturating_add(inward)),
            Bound::Unbounded => None,
        };
        let bounds = included(within.start_bound(), 1).zip(included(within.end_bound(), -1));
        let (lower, upper) = bounds.unwrap_or_default();
        if bounds.is_none() || lower > upper {
            both.stream.refuse("an interval join needs two bounds, the lower one first");
        }
        Recipe::keyed("IntervalJoin", &both).build(|states: &mut States<K>| Joining {
            left: Side { records: states.timeline("left"), tag: 0, reach: (lower, upper) },
            right: Side {
                records: states.timeline("right"),
                tag: 1,
                reach: (upper.saturating_neg(), lower.saturating_neg()),
            },
            join: Arc::new(join),
        })
    }
}

#[derive(Clone)]
struct Side<T> {
    records: Timeline<T>,
    /// Follows the time in the part of the timer that removes a record.
    tag: u8,
    /// The times of the other side that match, as distances from a record of this one.
    reach: (i64, i64),
}

impl<T: Data> Side<T> {
    fn meet<U: Data, Out: Data>(
        &self,
        record: T,
        other: &Side<U>,
        ctx: &mut Context<impl Key, Out>,
        join: impl Fn(&T, &U) -> Out,
    ) -> Result<()> {
        let time = ctx.time()?;
        if time < ctx.watermark() {
            ctx.late(None, record);
            return Ok(());
        }
        let (shifted, mut results) = (|by| Timestamp(time.0.saturating_add(by)), Vec::new());
        let reached = shifted(self.reach.0)..=shifted(self.reach.1);
        other.records.visit(ctx, reached, |at, found| results.push((at.max(time), join(&record, found))))?;
        for (at, result) in results {
            ctx.time = Some(at);
            ctx.emit(result);
        }
        self.records.push(ctx, time, record)?;
        let mut part = [0; 9];
        part[..8].copy_from_slice(&time.0.to_be_bytes());
        part[8] = self.tag;
        ctx.switch_timer(Timer::event(shifted(self.reach.1.max(0).saturating_add(1))), &part, true)
    }
}

type Join<L, R, Out> = Arc<dyn Fn(&L, &R) -> Out + Send + Sync>;

#[derive(Clone)]
struct Joining<L, R, Out> {
    left: Side<L>,
    right: Side<R>,
    join: Join<L, R, Out>,
}

impl<K: Key, L: Data, R: Data, Out: Data> Process<Either<L, R>, K> for Joining<L, R, Out> {
    type Out = Out;

    fn on_record(&mut self, record: Either<L, R>, ctx: &mut Context<K, Out>) -> Result<()> {
        match record {
            Either::Left(left) => self.left.meet(left, &self.right, ctx, &*self.join),
            Either::Right(right) => {
                self.right.meet(right, &self.left, ctx, |right, left| (self.join)(left, right))
            }
        }
    }

    fn on_timer(&mut self, _: Timer, ctx: &mut Context<K, Out>) -> Result<()> {
        let Some((time, tag)) = ctx.address.part.split_first_chunk() else { return Ok(()) };
        let time = Timestamp(i64::from_be_bytes(*time));
        if tag == [self.left.tag] {
            self.left.records.remove(ctx, time)
        } else {
            self.right.records.remove(ctx, time)
        }
    }
}

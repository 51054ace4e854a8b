//! Looks for a pattern in one task.
//!
//! Invariant: a match is sent on before the watermark that has let it out, and its time is after the one before.
//!
//! State: that of [`Matcher`], with the records as events.

use std::cmp::Ordering;
use std::sync::Arc;
use std::time::SystemTime;

use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Clock, Dropped, EventTime, Operator, OperatorContext, Output, Result};
use weir_operators::pattern::{Arrivals, Automaton, Case, Condition, Judge, Matcher, Outcome, Trail};

use super::builder::Rules;
use super::{Match, Options, SoFar};
use crate::process::Outputs;
use crate::records::{Intake, KEY};
use crate::state::Held;
use crate::time::untimed;
use crate::{Data, Timed, Timestamp};

pub(super) struct Plan<T, Out> {
    pub rules: Rules<T>,
    pub options: Options<T>,
    pub select: Box<dyn Fn(Match<T>) -> Out + Send + Sync>,
}

pub(super) struct Matching<T, Out> {
    plan: Arc<Plan<T, Out>>,
    matcher: Matcher<Held<T>>,
    intake: Intake,
    watermark: EventTime,
    clock: Clock,
    batch_rows: usize,
    dropped: Dropped,
}

impl<T: Data, Out: Data> Matching<T, Out> {
    pub fn new(
        plan: Arc<Plan<T, Out>>,
        automaton: Arc<Automaton>,
        intake: Intake,
        context: OperatorContext,
    ) -> Result<Self> {
        let matcher = Matcher::new(automaton, &context)?;
        let OperatorContext { watermark, clock, task, .. } = context;
        Ok(Self {
            plan,
            matcher,
            intake,
            watermark,
            clock,
            batch_rows: task.batch_rows,
            dropped: task.dropped,
        })
    }

    /// Sends on all that `work` has the judge emit.
    fn with_judge(
        &mut self,
        out: &mut dyn Output,
        work: impl FnOnce(&mut Matcher<Held<T>>, &mut Closures<T, Out>) -> Result<()>,
    ) -> Result<()> {
        let mut judge =
            Closures { plan: &self.plan, outputs: Outputs::new(), batch_rows: self.batch_rows, out };
        work(&mut self.matcher, &mut judge)?;
        judge.outputs.send(judge.out)
    }
}

impl<T: Data, Out: Data> Operator for Matching<T, Out> {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let keys = Keys::encode(&batch.rows().columns()[KEY..], batch.len())?;
        let Options { in_event_time, late, .. } = self.plan.options;
        let (now, mut arrivals, mut outputs) = (self.clock.now(), Arrivals::default(), Outputs::<Out>::new());
        for (key, record) in keys.iter().zip(self.intake.records::<T>(&batch)?) {
            let time = if in_event_time { record.time.ok_or_else(untimed)?.0 } else { now };
            match late {
                _ if !in_event_time || time > self.watermark.0 => {
                    arrivals.push(key, time, Held::new(record.value)?)
                }
                Some(side) => outputs.push_side(side, record),
                None => self.dropped.add_late(1),
            }
        }
        if in_event_time {
            self.matcher.hold(arrivals)?;
            return outputs.send(out);
        }
        self.with_judge(out, |matcher, judge| matcher.feed(&arrivals, judge))
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> Result<EventTime> {
        self.watermark = watermark;
        // The end of input is also the end of processing time, as it is for timers.
        if self.plan.options.in_event_time || watermark == EventTime::END {
            self.with_judge(out, |matcher, judge| {
                let ties = judge.plan.options.ties.as_ref();
                let order = |a: &Held<T>, b: &Held<T>| match (ties, &a.value, &b.value) {
                    (Some(compare), Some(a), Some(b)) => compare(a, b),
                    _ => Ordering::Equal,
                };
                while let Some(due) = matcher.due(watermark, order)? {
                    matcher.feed(&due, judge)?;
                }
                matcher.expire(watermark, judge)
            })?;
        }
        Ok(watermark)
    }

    fn alarm(&self) -> Option<SystemTime> {
        self.matcher.alarm().filter(|_| !self.plan.options.in_event_time)
    }

    fn wake(&mut self, _: SystemTime, out: &mut dyn Output) -> Result<()> {
        let now = EventTime(self.clock.now());
        self.with_judge(out, |matcher, judge| matcher.expire(now, judge))
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.matcher.write_back()
    }
}

/// Judges events with the user's closures.
struct Closures<'a, T, Out> {
    plan: &'a Plan<T, Out>,
    outputs: Outputs<Out>,
    batch_rows: usize,
    out: &'a mut dyn Output,
}

impl<T: Data, Out: Data> Judge<Held<T>> for Closures<'_, T, Out> {
    fn holds(
        &mut self,
        condition: Condition,
        case: &Case<Held<T>>,
        run: &mut Trail<Held<T>>,
    ) -> Result<bool> {
        let rules = &self.plan.rules;
        let so_far = SoFar::new(rules.steps(), case.time, run.reborrow());
        let holds = case.event.value.as_ref().is_some_and(|event| rules.holds(condition, event, &so_far));
        so_far.close().map(|()| holds)
    }

    fn report(&mut self, outcome: Outcome, time: i64, run: &mut Trail<Held<T>>) -> Result<()> {
        let Plan { rules, options, select } = self.plan;
        let mut read = || Match::read(rules.steps(), time, run);
        let time = options.in_event_time.then_some(Timestamp(time));
        match (outcome, options.timed_out) {
            (Outcome::Matched, _) => self.outputs.main.push(Timed { time, value: select(read()?) }),
            (Outcome::TimedOut, Some(side)) => self.outputs.push_side(side, Timed { time, value: read()? }),
            (Outcome::TimedOut, None) => {}
        }
        if self.outputs.len() >= self.batch_rows { self.outputs.send(self.out) } else { Ok(()) }
    }
}

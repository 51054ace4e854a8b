//! When a window fires.

use std::time::Duration;

use anyhow::ensure;
use weir_dataflow::Clock;

use super::Window;
use crate::time::millis;
use crate::{Data, Result, TimeDomain, Timer, Timestamp};

/// What is to happen to a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing.
    Continue,
    /// Emit a result, and keep the records.
    Fire,
    /// Emit a result, and forget the records.
    FireAndPurge,
    /// Forget the records.
    Purge,
}

impl Action {
    fn fire_if(condition: bool) -> Self {
        if condition { Self::Fire } else { Self::Continue }
    }
}

/// Says when a window fires. Its state and timers are deleted with the window.
pub trait Trigger<T>: Clone + Send + Sync + 'static {
    /// Kept for each window. While it equals its default, it takes no room.
    type State: Data + Default + PartialEq;

    /// Called for each record. The action comes after the record is added.
    fn on_record(&self, record: &T, state: &mut Self::State, ctx: &mut TriggerContext) -> Action;

    /// Called for each timer that the trigger has set.
    fn on_timer(&self, _timer: Timer, _state: &mut Self::State, _ctx: &mut TriggerContext) -> Action {
        Action::Fire
    }

    /// Joins the states of two windows that merge. The new window gets their timers, except those at their ends.
    fn merge(&self, _state: &mut Self::State, _other: Self::State) {}

    /// An error refuses the job.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

/// What a [`Trigger`] can see and do.
pub struct TriggerContext<'a> {
    pub(super) window: Window,
    pub(super) domain: TimeDomain,
    pub(super) time: Option<Timestamp>,
    pub(super) watermark: Timestamp,
    pub(super) clock: &'a Clock,
    pub(super) timers: &'a mut Vec<Timer>,
    /// Each timer that was set or cancelled, and which.
    pub(super) switched: Vec<(Timer, bool)>,
}

impl TriggerContext<'_> {
    /// The window in question.
    pub fn window(&self) -> Window {
        self.window
    }

    /// The timer that fires when the window is over, by the assigner's clock.
    pub fn end_of_window(&self) -> Timer {
        self.window.closing(self.domain)
    }

    /// The event time of the current record or timer.
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// No more records are expected at or before this time.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// Processing time.
    pub fn now(&self) -> Timestamp {
        Timestamp(self.clock.now())
    }

    /// The window's timers that have not fired yet.
    pub fn timers(&self) -> &[Timer] {
        self.timers
    }

    /// Has [`Trigger::on_timer`] called, once, however often it is set.
    pub fn set_timer(&mut self, timer: Timer) {
        if !self.timers.contains(&timer) {
            self.timers.push(timer);
            self.switched.push((timer, true));
        }
    }

    /// Does nothing if the window has no such timer.
    pub fn cancel_timer(&mut self, timer: Timer) {
        self.switched.extend(self.timers.extract_if(.., |set| *set == timer).map(|timer| (timer, false)));
    }
}

/// Fires at the end of the window, and again for each record that comes within the allowed lateness.
#[derive(Clone, Copy, Debug)]
pub struct AtEnd;

impl<T> Trigger<T> for AtEnd {
    type State = ();

    fn on_record(&self, _: &T, (): &mut (), ctx: &mut TriggerContext) -> Action {
        let has_passed = ctx.domain == TimeDomain::Event && ctx.window.last() <= ctx.watermark;
        if !has_passed {
            ctx.set_timer(ctx.end_of_window());
        }
        Action::fire_if(has_passed)
    }
}

/// Like [`AtEnd`], and also at each multiple of this interval on the assigner's clock. A global window goes
/// by the event time of its records, or by the machine's clock if they have none.
#[derive(Clone, Copy, Debug)]
pub struct Every(pub Duration);

impl Every {
    fn set_next(self, Timer { domain, time: after }: Timer, ctx: &mut TriggerContext) {
        let next = Timestamp(after.0.saturating_sub(after.0.rem_euclid(millis(self.0)))) + self.0;
        // A window without an end would fire for ever once the input has ended.
        let is_endless = ctx.window.end == Timestamp::MAX && ctx.watermark >= ctx.window.last();
        if next < ctx.end_of_window().time && !is_endless {
            ctx.set_timer(Timer { domain, time: next });
        }
    }
}

impl<T> Trigger<T> for Every {
    type State = ();

    fn on_record(&self, record: &T, state: &mut (), ctx: &mut TriggerContext) -> Action {
        let action = AtEnd.on_record(record, state, ctx);
        if action == Action::Continue && ctx.timers.len() == 1 {
            let time = ctx.time.filter(|_| ctx.domain == TimeDomain::Event);
            self.set_next(time.map_or_else(|| Timer::processing(ctx.now()), Timer::event), ctx);
        }
        action
    }

    fn on_timer(&self, timer: Timer, (): &mut (), ctx: &mut TriggerContext) -> Action {
        self.set_next(timer, ctx);
        Action::Fire
    }

    fn check(&self) -> Result<()> {
        ensure!(millis(self.0) > 0, "a trigger's interval must be at least a millisecond");
        Ok(())
    }
}

/// Fires each time that a window has got so many more records, and not at its end.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub usize);

impl<T> Trigger<T> for Count {
    type State = usize;

    fn on_record(&self, _: &T, count: &mut usize, _: &mut TriggerContext) -> Action {
        *count = if *count + 1 >= self.0 { 0 } else { *count + 1 };
        Action::fire_if(*count == 0)
    }

    fn merge(&self, count: &mut usize, other: usize) {
        *count += other;
    }

    fn check(&self) -> Result<()> {
        ensure!(self.0 > 0, "a window's count must be at least 1");
        Ok(())
    }
}

/// Makes a window forget its records whenever the given trigger fires.
#[derive(Clone, Copy, Debug)]
pub struct Purging<G>(pub G);

impl<T, G: Trigger<T>> Trigger<T> for Purging<G> {
    type State = G::State;

    fn on_record(&self, record: &T, state: &mut G::State, ctx: &mut TriggerContext) -> Action {
        purging(self.0.on_record(record, state, ctx))
    }

    fn on_timer(&self, timer: Timer, state: &mut G::State, ctx: &mut TriggerContext) -> Action {
        purging(self.0.on_timer(timer, state, ctx))
    }

    fn merge(&self, state: &mut G::State, other: G::State) {
        self.0.merge(state, other);
    }

    fn check(&self) -> Result<()> {
        self.0.check()
    }
}

fn purging(action: Action) -> Action {
    if action == Action::Fire { Action::FireAndPurge } else { action }
}

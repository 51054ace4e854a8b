//! The process function that runs windows.
//!
//! Invariant: a window that ends has a timer for the moment at which it expires, which deletes its pane, its
//! records and its other timers. A key's sessions neither overlap nor touch.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::{Action, Assigner, Trigger, TriggerContext, Window};
use crate::process::{Context, Process, SideOutput};
use crate::state::{Held, ValueState};
use crate::{Data, Key, Result, TimeDomain, Timer, Timestamp};

/// The state of one window of one key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Pane<State, Kept> {
    trigger: State,
    timers: Vec<Timer>,
    /// The tuple keeps contents that serialise as nothing apart from `None`.
    kept: Option<(Kept,)>,
}

#[derive(Clone)]
pub(super) struct Windowing<T, G, C, P> {
    pub assigner: Arc<dyn Assigner<T>>,
    pub trigger: G,
    pub contents: C,
    pub lateness: Duration,
    pub late: Option<SideOutput<T>>,
    pub panes: ValueState<P>,
    /// If windows merge, those of the key, in order.
    pub sessions: Option<ValueState<Vec<Window>>>,
    pub assigned: Vec<Window>,
}

type PaneOf<K, T, G, C> = Pane<<G as Trigger<T>>::State, <C as Contents<K, T>>::Kept>;

impl<K: Key, T: Data, G: Trigger<T>, C: Contents<K, T>> Process<T, K>
    for Windowing<T, G, C, PaneOf<K, T, G, C>>
{
    type Out = C::Out;

    fn on_record(&mut self, record: T, ctx: &mut Context<K, C::Out>) -> Result<()> {
        let time = match self.assigner.domain() {
            Some(TimeDomain::Event) => ctx.time()?,
            Some(TimeDomain::Processing) => ctx.now(),
            None => Timestamp::MIN,
        };
        let mut windows = std::mem::take(&mut self.assigned);
        self.assigner.assign(&record, time, &mut windows);
        // Each window but the last gets a clone.
        let (mut record, mut is_taken) = (Some(record), false);
        while let Some(window) = windows.pop() {
            let Some((window, mut held)) = self.open(window, ctx)? else { continue };
            let Some(record) = (if windows.is_empty() { record.take() } else { record.clone() }) else {
                break;
            };
            let pane = held.value.get_or_insert_default();
            let action =
                self.ask(window, pane, ctx, |state, ctx| self.trigger.on_record(&record, state, ctx))?;
            self.contents.add(&mut pane.kept.get_or_insert_default().0, record, window, ctx)?;
            self.act(action, window, pane, ctx)?;
            self.close(window, held, ctx)?;
            is_taken = true;
        }
        self.assigned = windows;
        let is_late =
            self.assigner.domain() == Some(TimeDomain::Event) && time + self.lateness <= ctx.watermark();
        record.filter(|_| is_late && !is_taken).into_iter().for_each(|record| ctx.late(self.late, record));
        Ok(())
    }

    fn on_timer(&mut self, timer: Timer, ctx: &mut Context<K, C::Out>) -> Result<()> {
        let Some(window) = Window::of_part(ctx.address.part) else { return Ok(()) };
        let mut held = self.panes.check_out(ctx, &window.to_part())?;
        if let Some(pane) = &mut held.value
            && pane.timers.extract_if(.., |set| *set == timer).count() > 0
        {
            let action =
                self.ask(window, pane, ctx, |state, ctx| self.trigger.on_timer(timer, state, ctx))?;
            self.act(action, window, pane, ctx)?;
        }
        // An edit of the job may have moved the moment at which the window expires.
        match self.expiry(window).filter(|expiry| expiry.domain == timer.domain) {
            Some(expiry) if expiry.time <= timer.time => self.delete(window, held, ctx),
            Some(expiry) => {
                ctx.switch_timer(expiry, &window.to_part(), true).and_then(|()| self.close(window, held, ctx))
            }
            None => self.close(window, held, ctx),
        }
    }
}

impl<T: Data, G: Trigger<T>, C, Kept: Data + Default> Windowing<T, G, C, Pane<G::State, Kept>> {
    fn expiry(&self, window: Window) -> Option<Timer> {
        self.assigner.domain().map(|domain| match domain {
            TimeDomain::Event => Timer::event(window.last() + self.lateness),
            TimeDomain::Processing => window.closing(domain),
        })
    }

    /// The window that a record joins, with its pane checked out; `None` if it has expired.
    #[expect(clippy::type_complexity, reason = "the pane's type has no shorter name")]
    fn open<K: Key>(
        &self,
        window: Window,
        ctx: &mut Context<K, C::Out>,
    ) -> Result<Option<(Window, Held<Pane<G::State, Kept>>)>>
    where
        C: Contents<K, T, Kept = Kept>,
    {
        let watermark = ctx.watermark();
        let is_open = |window| {
            self.expiry(window).is_none_or(|it| it.domain == TimeDomain::Processing || it.time > watermark)
        };
        let (window, joined) = match self.sessions {
            Some(sessions) => sessions.update(ctx, |all| join(all, window, is_open))?,
            None => (window, Vec::new()),
        };
        if joined.is_empty() && !is_open(window) {
            return Ok(None);
        }
        let has_grown = !joined.is_empty() && joined != [window];
        let held = if has_grown {
            self.merge(&joined, window, ctx)
        } else {
            self.panes.check_out(ctx, &window.to_part())
        }?;
        if let Some(expiry) = self.expiry(window).filter(|_| held.value.is_none() || has_grown) {
            ctx.switch_timer(expiry, &window.to_part(), true)?;
        }
        Ok(Some((window, held)))
    }

    fn merge<K: Key>(
        &self,
        joined: &[Window],
        into: Window,
        ctx: &mut Context<K, C::Out>,
    ) -> Result<Held<Pane<G::State, Kept>>>
    where
        C: Contents<K, T, Kept = Kept>,
    {
        let mut merged = Held::<Pane<G::State, Kept>>::default();
        for &window in joined {
            let mut held = self.panes.check_out(ctx, &window.to_part())?;
            cancel_timers(&held, window, ctx)?;
            self.expiry(window)
                .map_or(Ok(()), |expiry| ctx.switch_timer(expiry, &window.to_part(), false))?;
            held.value
                .iter_mut()
                .for_each(|pane| pane.timers.retain(|timer| *timer != window.closing(timer.domain)));
            let Some(pane) = &mut merged.value else {
                merged = held;
                continue;
            };
            let other = held.value.unwrap_or_default();
            self.trigger.merge(&mut pane.trigger, other.trigger);
            pane.timers.extend(other.timers);
            if let Some((other,)) = other.kept {
                self.contents.merge(&mut pane.kept.get_or_insert_default().0, other);
            }
        }
        if let Some(Pane { timers, .. }) = &mut merged.value {
            timers.sort_unstable();
            timers.dedup();
            timers.iter().try_for_each(|&timer| ctx.switch_timer(timer, &into.to_part(), true))?;
        }
        Ok(merged)
    }

    fn ask(
        &self,
        window: Window,
        pane: &mut Pane<G::State, Kept>,
        ctx: &mut Context<impl Key, impl Data>,
        ask: impl FnOnce(&mut G::State, &mut TriggerContext) -> Action,
    ) -> Result<Action> {
        let mut context = TriggerContext {
            window,
            domain: self.assigner.domain().unwrap_or(TimeDomain::Event),
            time: ctx.time,
            watermark: ctx.watermark(),
            clock: ctx.clock(),
            timers: &mut pane.timers,
            switched: Vec::new(),
        };
        let action = ask(&mut pane.trigger, &mut context);
        for (timer, on) in
            context.switched.into_iter().filter(|(timer, _)| Some(*timer) != self.expiry(window))
        {
            ctx.switch_timer(timer, &window.to_part(), on)?;
        }
        Ok(action)
    }

    fn act<K: Key>(
        &self,
        action: Action,
        window: Window,
        pane: &mut Pane<G::State, Kept>,
        ctx: &mut Context<K, C::Out>,
    ) -> Result<()>
    where
        C: Contents<K, T, Kept = Kept>,
    {
        if let (Action::Fire | Action::FireAndPurge, Some((kept,))) = (action, &mut pane.kept) {
            let cause = ctx.time;
            if self.assigner.domain().is_some() {
                ctx.time = Some(window.last());
            }
            self.contents.fire(kept, window, ctx)?;
            ctx.time = cause;
        }
        let purged = pane.kept.take_if(|_| matches!(action, Action::Purge | Action::FireAndPurge));
        purged.map_or(Ok(()), |(kept,)| self.contents.discard(kept, ctx))
    }

    fn close(
        &self,
        window: Window,
        mut held: Held<Pane<G::State, Kept>>,
        ctx: &mut Context<impl Key, impl Data>,
    ) -> Result<()> {
        held.value.take_if(|pane| {
            pane.kept.is_none() && pane.timers.is_empty() && pane.trigger == G::State::default()
        });
        self.panes.check_in(ctx, &window.to_part(), held)
    }

    fn delete<K: Key>(
        &self,
        window: Window,
        held: Held<Pane<G::State, Kept>>,
        ctx: &mut Context<K, C::Out>,
    ) -> Result<()>
    where
        C: Contents<K, T, Kept = Kept>,
    {
        cancel_timers(&held, window, ctx)?;
        if let Some(sessions) = self.sessions {
            sessions.update(ctx, |all| {
                all.iter_mut().for_each(|all| _ = all.binary_search(&window).map(|index| all.remove(index)));
                all.take_if(|all| all.is_empty());
            })?;
        }
        held.value.and_then(|pane| pane.kept).map_or(Ok(()), |(kept,)| self.contents.discard(kept, ctx))
    }
}

fn cancel_timers<State, Kept>(
    held: &Held<Pane<State, Kept>>,
    window: Window,
    ctx: &mut Context<impl Key, impl Data>,
) -> Result<()> {
    let mut timers = held.value.iter().flat_map(|pane| &pane.timers);
    timers.try_for_each(|&timer| ctx.switch_timer(timer, &window.to_part(), false))
}

/// Adds `window` to a key's `sessions`, unless it stays alone and is not open. Returns the session that it
/// is now part of, and those that this replaces.
fn join(
    sessions: &mut Option<Vec<Window>>,
    window: Window,
    is_open: impl Fn(Window) -> bool,
) -> (Window, Vec<Window>) {
    let all = sessions.as_deref().unwrap_or_default();
    let touched =
        all.partition_point(|it| it.end < window.start)..all.partition_point(|it| it.start <= window.end);
    let cover = |a: Window, b: &Window| Window { start: a.start.min(b.start), end: a.end.max(b.end) };
    let session = all[touched.clone()].iter().fold(window, cover);
    if touched.is_empty() && !is_open(session) {
        return (session, Vec::new());
    }
    (session, sessions.get_or_insert_default().splice(touched, [session]).collect())
}

//! Functions that see one record at a time, and have [state](crate::state), timers and side outputs.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use weir::process::{Context, Process};
//! use weir::state::ValueState;
//! use weir::{Result, Stream, Timer};
//!
//! /// Emits a sensor once it has been silent for a minute.
//! #[derive(Clone)]
//! struct Silence {
//!     alarm: ValueState<Timer>,
//! }
//!
//! impl Process<String, String> for Silence {
//!     type Out = String;
//!
//!     fn on_record(&mut self, _: String, ctx: &mut Context<String, String>) -> Result<()> {
//!         if let Some(earlier) = self.alarm.get(ctx)? {
//!             ctx.cancel_timer(earlier)?;
//!         }
//!         let alarm = Timer::event(ctx.time()? + Duration::from_secs(60));
//!         ctx.set_timer(alarm)?;
//!         self.alarm.set(ctx, alarm)
//!     }
//!
//!     fn on_timer(&mut self, _: Timer, ctx: &mut Context<String, String>) -> Result<()> {
//!         ctx.emit(ctx.key().clone());
//!         self.alarm.clear(ctx)
//!     }
//! }
//!
//! fn silent(sensors: &Stream<String>) -> Stream<String> {
//!     sensors.key_by(String::clone).process(|states| Silence { alarm: states.value("alarm") })
//! }
//! ```
//!
//! Keyed state and timers need a key, and the compiler sees to that:
//!
//! ```compile_fail,E0599
//! fn unkeyed(ctx: &mut weir::process::Context<weir::process::Unkeyed, u64>) {
//!     ctx.set_timer(weir::Timer::event(0));
//! }
//! ```

mod context;
mod operator;
mod outputs;
mod recipe;
mod timers;

pub use context::Context;
pub(crate) use outputs::Outputs;
pub use outputs::SideOutput;
pub(crate) use recipe::Recipe;

use crate::state::States;
use crate::{Data, Key, KeyedStream, Result, Stream, Timer};

/// Stands for the key where there is none.
#[derive(Clone, Copy, Debug)]
pub struct Unkeyed;

/// Stands for the key while a broadcast record is handled, which is when broadcast state can change.
#[derive(Clone, Copy, Debug)]
pub struct Broadcasting;

/// Handles records of type `In` with keys of type `K`.
///
/// Each task has its own clone, and calls it from one thread. Its fields are lost in a restart, so whatever
/// must survive belongs in [state](crate::state).
pub trait Process<In, K = Unkeyed>: Clone + Send + Sync + 'static {
    /// What the function emits.
    type Out: Data;

    /// Called for each record.
    fn on_record(&mut self, record: In, ctx: &mut Context<K, Self::Out>) -> Result<()>;

    /// Called for each timer, in order of time, with the key that set it.
    fn on_timer(&mut self, _timer: Timer, _ctx: &mut Context<K, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// Called whenever a task starts, once its state is restored.
    fn on_start(&mut self, _ctx: &mut Context<Unkeyed, Self::Out>) -> Result<()> {
        Ok(())
    }

    /// Called when the task's input has ended and its timers have fired. What it emits from
    /// [task state](crate::state::TaskList) it should also remove from there, since a restore may call it again.
    fn on_end(&mut self, _ctx: &mut Context<Unkeyed, Self::Out>) -> Result<()> {
        Ok(())
    }
}

/// A [`Process`] that also reads a second stream, each record of which reaches every task.
pub trait BroadcastProcess<In, Rule, K = Unkeyed>: Process<In, K> {
    /// Every task must change its [broadcast state](crate::state::BroadcastState) alike, since a restore
    /// gives all of them that of one.
    fn on_broadcast(&mut self, rule: Rule, ctx: &mut Context<Broadcasting, Self::Out>) -> Result<()>;
}

impl<T: Data> Stream<T> {
    /// Calls the function that `declare` returns for each record.
    #[track_caller]
    pub fn process<F: Process<T>>(&self, declare: impl FnOnce(&mut States) -> F) -> Stream<F::Out> {
        Recipe::unkeyed("Process", self).build(declare)
    }

    /// Like [`process`](Self::process), with `rules` sent to every task. The two streams reach it in no fixed
    /// order. Rules without event time hold the watermark back until they end, if their sources are bounded.
    /// Otherwise they hold nothing back, and the step's input counts as ended when this stream has. In batch mode
    /// all rules come first.
    #[track_caller]
    pub fn process_with<Rule: Data, F: BroadcastProcess<T, Rule>>(
        &self,
        rules: &Stream<Rule>,
        declare: impl FnOnce(&mut States) -> F,
    ) -> Stream<F::Out> {
        Recipe::unkeyed("Process", self).with_rules(rules).build(declare)
    }
}

impl<K: Key, T: Data> KeyedStream<K, T> {
    /// Calls the function that `declare` returns for each record, with the state and timers of the record's key.
    #[track_caller]
    pub fn process<F: Process<T, K>>(&self, declare: impl FnOnce(&mut States<K>) -> F) -> Stream<F::Out> {
        Recipe::keyed("Process", self).build(declare)
    }

    /// Like [`Stream::process_with`].
    #[track_caller]
    pub fn process_with<Rule: Data, F: BroadcastProcess<T, Rule, K>>(
        &self,
        rules: &Stream<Rule>,
        declare: impl FnOnce(&mut States<K>) -> F,
    ) -> Stream<F::Out> {
        Recipe::keyed("Process", self).with_rules(rules).build(declare)
    }
}

//! What a function can see and do during one call.
//!
//! Invariant: once a use of state or of timers has failed, the task fails, even if the function goes on.

use std::any::Any;

use weir_dataflow::{self as dataflow, Clock, Error, EventTime, TaskContext};
use weir_state::Address;

use super::SideOutput;
use super::outputs::Outputs;
use super::timers::KeyTimers;
use crate::state::{Slot, Table};
use crate::{Data, Key, Result, Timed, Timer, Timestamp};

/// All that outlives a call.
pub(super) struct Scene<Out> {
    /// Each with its name.
    pub tables: Vec<(String, Box<dyn Table>)>,
    /// As in the [`Slot`]s of these tables.
    pub owner: u32,
    pub timers: Option<KeyTimers>,
    pub outputs: Outputs<Out>,
    pub watermark: EventTime,
    pub clock: Clock,
    pub task: TaskContext,
    pub broken: Option<Error>,
}

/// What a [`Process`](super::Process) can see and do during one call, for a key of type `K`.
pub struct Context<'a, K, Out> {
    pub(super) key: &'a K,
    /// The encoded key and, for a timer, the part that it was set with.
    pub(crate) address: Address<'a>,
    /// The event time of what is emitted.
    pub(crate) time: Option<Timestamp>,
    pub(super) scene: &'a mut Scene<Out>,
}

impl<K, Out: Data> Context<'_, K, Out> {
    /// Emits a record with the event time of the current record or timer.
    pub fn emit(&mut self, record: Out) {
        self.scene.outputs.main.push(Timed { value: record, time: self.time });
    }

    /// Like [`emit`](Self::emit), to a side output.
    pub fn emit_to<T: Data>(&mut self, side: SideOutput<T>, record: T) {
        self.scene.outputs.push_side(side, Timed { value: record, time: self.time });
    }

    /// The event time of the current record or event-time timer. It is an error if there is none.
    pub fn time(&self) -> Result<Timestamp> {
        self.time.ok_or_else(|| crate::time::untimed().into())
    }

    /// No more records are expected at or before this time.
    pub fn watermark(&self) -> Timestamp {
        Timestamp(self.scene.watermark.0)
    }

    /// Whether all input has ended, so that every timer is due.
    pub fn input_has_ended(&self) -> bool {
        self.scene.watermark == EventTime::END
    }

    /// Processing time.
    pub fn now(&self) -> Timestamp {
        Timestamp(self.scene.clock.now())
    }

    /// Which of the step's tasks this is, from 0.
    pub fn subtask(&self) -> u32 {
        self.scene.task.subtask
    }

    /// How many tasks the step has.
    pub fn parallelism(&self) -> u32 {
        self.scene.task.parallelism
    }

    pub(crate) fn clock(&self) -> &Clock {
        &self.scene.clock
    }

    /// Sends a record that came too late to `side`, or else counts it as dropped.
    pub(crate) fn late<T: Data>(&mut self, side: Option<SideOutput<T>>, record: T) {
        match side {
            Some(side) => self.emit_to(side, record),
            None => self.scene.task.dropped.add_late(1),
        }
    }

    /// Lends `work` a table and the encoded key.
    pub(crate) fn with_table<'c, T: Table, R>(
        &'c mut self,
        slot: Slot,
        work: impl FnOnce(&'c mut T, &'c [u8]) -> dataflow::Result<R>,
    ) -> Result<R> {
        let Scene { tables, owner, broken, .. } = &mut *self.scene;
        let found = tables.get_mut(slot.position).filter(|_| slot.owner == *owner);
        let found =
            found.and_then(|(name, table)| Some((name, (&mut **table as &mut dyn Any).downcast_mut()?)));
        let result = match found {
            Some((name, table)) => {
                work(table, self.address.key).map_err(|error| error.at(format!("state `{name}`")))
            }
            None => {
                Err(Error::invalid("this state belongs to another step; declare each step's state for it"))
            }
        };
        Ok(result.inspect_err(|error| *broken = Some(error.clone()))?)
    }
}

impl<'a, K: Key, Out: Data> Context<'a, K, Out> {
    /// The key of the current record or timer.
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// Has [`on_timer`](super::Process::on_timer) called for the current key, once, however often it is set.
    /// An event-time timer that is already due fires with the next watermark.
    pub fn set_timer(&mut self, timer: Timer) -> Result<()> {
        self.switch_timer(timer, &[], true)
    }

    /// Does nothing if the key has no such timer.
    pub fn cancel_timer(&mut self, timer: Timer) -> Result<()> {
        self.switch_timer(timer, &[], false)
    }

    pub(crate) fn switch_timer(&mut self, timer: Timer, part: &[u8], on: bool) -> Result<()> {
        let Some(timers) = &mut self.scene.timers else { return Ok(()) };
        let address = Address { key: self.address.key, part };
        let result = if on { timers.set(timer, address) } else { timers.cancel(timer, address) };
        Ok(result.inspect_err(|error| self.scene.broken = Some(error.clone()))?)
    }
}

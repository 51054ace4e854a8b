//! For each key, records in order of their event time.

use std::marker::PhantomData;
use std::ops::{ControlFlow, RangeInclusive};

use weir_dataflow::{self as dataflow, EventTime};
use weir_state::{Address, SortedMap, time_part};

use super::held::Held;
use super::{Slot, States, copy_handle};
use crate::process::Context;
use crate::{Data, Key, Result, Timestamp};

/// The records of each time.
type Moments<T> = SortedMap<Held<(Timestamp, Vec<T>)>>;

pub(crate) struct Timeline<T>(Slot, PhantomData<fn() -> T>);

copy_handle!(Timeline<T>);

impl<K: Key> States<'_, K> {
    pub(crate) fn timeline<T: Data>(&mut self, name: &str) -> Timeline<T> {
        let slot = self.declare("timeline", name, |opening| {
            Ok(Box::new(Moments::<T>::new(opening.table(|_, _: Held<(Timestamp, Vec<T>)>| Ok(()))?)))
        });
        Timeline(slot, PhantomData)
    }
}

impl<T: Data> Timeline<T> {
    pub fn push(self, ctx: &mut Context<impl Key, impl Data>, time: Timestamp, record: T) -> Result<()> {
        self.change(ctx, time, |held| {
            held.value.get_or_insert((time, Vec::new())).1.push(record);
            held.note_change()
        })
    }

    pub fn remove(self, ctx: &mut Context<impl Key, impl Data>, time: Timestamp) -> Result<()> {
        self.change(ctx, time, |held| {
            *held = Held::default();
            Ok(())
        })
    }

    pub fn visit(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        times: RangeInclusive<Timestamp>,
        mut visit: impl FnMut(Timestamp, &T),
    ) -> Result<()> {
        ctx.with_table(self.0, |moments: &mut Moments<T>, key| {
            moments.scan(Address { key, part: &time_part(EventTime(times.start().0)) }, |_, held| match &held
                .value
            {
                Some((time, records)) if time <= times.end() => {
                    records.iter().for_each(|record| visit(*time, record));
                    ControlFlow::Continue(())
                }
                _ => ControlFlow::Break(()),
            })
        })
    }

    fn change(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        time: Timestamp,
        change: impl FnOnce(&mut Held<(Timestamp, Vec<T>)>) -> dataflow::Result<()>,
    ) -> Result<()> {
        ctx.with_table(self.0, |moments: &mut Moments<T>, key| {
            moments.change(Address { key, part: &time_part(time.into()) }, change)?
        })
    }
}

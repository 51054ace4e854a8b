//! A set of (time, key) pairs that are taken out in order of time.
//!
//! Invariant: a timer is in memory, in the store, or both, and is taken once however often it was set.
//! Memory holds those not yet written, and for each key group a bound below which the store has none. So
//! taking timers reads only those that are due, and never passes over the ones already deleted.
//!
//! A stored timer's key is `key group | table id | time | key | part`.

use std::collections::BTreeSet;
use std::mem;
use std::ops::ControlFlow;

use weir_dataflow::key::Keys;
use weir_dataflow::{EventTime, KeyGroup, Result};

use crate::table::{self, PREFIX, StoreKey};
use crate::value::malformed;
use crate::{Address, ShortBytes, StateTable, Value};

pub struct Timers {
    table: StateTable,
    unwritten: BTreeSet<Timer>,
    /// These may still be in the store.
    cancelled: BTreeSet<Timer>,
    /// No stored timer is later.
    last_stored: EventTime,
    bytes: usize,
    /// Up to this, `bytes` may grow without asking the pool, which all threads share.
    allowed: usize,
    /// For each key group that may have stored timers, a bound at or below the first of them.
    heads: BTreeSet<Timer>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    time: EventTime,
    /// With its part.
    key: ShortBytes,
    group: KeyGroup,
}

impl Timers {
    pub fn new(table: StateTable) -> Self {
        let groups = table.store.key_groups().groups().filter(|_| !table.store.is_pristine());
        let heads =
            groups.map(|group| Timer { time: EventTime::START, key: ShortBytes::new(), group }).collect();
        let last_stored = if table.store.is_pristine() { EventTime::START } else { EventTime::END };
        let (unwritten, cancelled) = Default::default();
        Self { table, unwritten, cancelled, last_stored, bytes: 0, allowed: 0, heads }
    }

    /// `key` is the encoded key by which the operator's input is partitioned.
    pub fn set(&mut self, time: EventTime, key: &[u8]) -> Result<()> {
        self.set_at(time, Address { key, part: &[] })
    }

    /// The timer is taken with the part appended to its key.
    pub fn set_at(&mut self, time: EventTime, address: Address) -> Result<()> {
        let timer = self.timer(time, address);
        let bytes = timer.bytes();
        if self.cancelled.remove(&timer) {
            self.bytes -= bytes;
        }
        if self.unwritten.insert(timer) {
            self.bytes += bytes;
        }
        self.fit()
    }

    /// Does nothing if there is no such timer.
    pub fn cancel(&mut self, time: EventTime, address: Address) -> Result<()> {
        let timer = self.timer(time, address);
        let bytes = timer.bytes();
        if self.unwritten.remove(&timer) {
            self.bytes -= bytes;
        }
        if time <= self.last_stored && self.cancelled.insert(timer) {
            self.bytes += bytes;
        }
        self.fit()
    }

    fn timer(&self, time: EventTime, Address { key, part }: Address) -> Timer {
        let mut timer = Timer { time, key: ShortBytes::from_slice(key), group: self.table.group_of(key) };
        timer.key.extend_from_slice(part);
        timer
    }

    fn fit(&mut self) -> Result<()> {
        if self.bytes > self.allowed && self.bytes > self.ask() { self.write_back() } else { Ok(()) }
    }

    /// A time at or before that of the first timer; `None` only if there is no timer.
    pub fn earliest(&self) -> Option<EventTime> {
        let stored = self.heads.first().map(|timer| timer.time);
        stored.into_iter().chain(self.unwritten.first().map(|timer| timer.time)).min()
    }

    /// Takes from 1 to `limit` timers of the earliest time, unless that is after `until`.
    /// Call it until it gives `None`; timers set in between are taken in their turn.
    pub fn take_due(&mut self, until: EventTime, limit: usize) -> Result<Option<(EventTime, Keys)>> {
        let mut keys = Keys::default();
        loop {
            let Some(time) = self.earliest().filter(|&time| time <= until) else { return Ok(None) };
            if self.heads.first().is_some_and(|timer| timer.time == time) {
                self.take_stored(time, until, limit.max(1), &mut keys)?;
            } else {
                self.take_unwritten(time, limit.max(1), &mut keys);
            }
            if !keys.is_empty() {
                return Ok(Some((time, keys)));
            }
        }
    }

    /// Writes every timer to the store. Call it at a checkpoint.
    pub fn write_back(&mut self) -> Result<()> {
        let mut firsts = Vec::from_iter(mem::take(&mut self.heads));
        let mut keys = Vec::with_capacity(self.unwritten.len() + self.cancelled.len());
        keys.extend(mem::take(&mut self.cancelled).iter().map(|timer| (timer.store_key(&self.table), UNSET)));
        let mut seen = BTreeSet::new();
        for timer in mem::take(&mut self.unwritten) {
            keys.push((timer.store_key(&self.table), SET));
            self.last_stored = self.last_stored.max(timer.time);
            if seen.insert(timer.group) {
                firsts.push(timer);
            }
        }
        firsts.sort_unstable();
        seen.clear();
        self.heads = firsts.into_iter().filter(|timer| seen.insert(timer.group)).collect();
        self.bytes = 0;
        self.ask();
        keys.sort_unstable();
        self.table.write(keys.iter().map(|(key, value)| (&key[..], value, 0)))
    }

    /// Returns the most that may be held.
    fn ask(&mut self) -> usize {
        let most = self.table.memory.hold(self.bytes);
        self.allowed = most.min(self.bytes + ASKED_AHEAD);
        most
    }

    fn take_unwritten(&mut self, time: EventTime, limit: usize, keys: &mut Keys) {
        while keys.len() < limit
            && self.unwritten.first().is_some_and(|timer| timer.time == time)
            && let Some(timer) = self.unwritten.pop_first()
        {
            self.bytes -= timer.bytes();
            keys.push(&timer.key);
        }
    }

    /// Also moves some later timers that are due into memory, since a scan costs as much as many timers.
    fn take_stored(
        &mut self,
        time: EventTime,
        until: EventTime,
        limit: usize,
        keys: &mut Keys,
    ) -> Result<()> {
        let mut taken = Vec::new();
        while keys.len() < limit
            && self.heads.first().is_some_and(|timer| timer.time == time)
            && let Some(head) = self.heads.pop_first()
        {
            let start = head.store_key(&self.table);
            let mut ahead = READ_AHEAD / (self.heads.len() + 1);
            self.table.store.scan(&start, &table::end_of(&start[..PREFIX]), &mut |store_key, _| {
                let timer = Timer::parse(store_key, head.group)?;
                let (bytes, is_later) = (timer.bytes(), timer.time != time);
                if keys.len() == limit || is_later && (timer.time > until || ahead == 0) {
                    self.heads.insert(timer);
                    return Ok(ControlFlow::Break(()));
                }
                taken.push(StoreKey::from_slice(store_key));
                if self.cancelled.remove(&timer) {
                    self.bytes -= bytes;
                } else if is_later {
                    ahead -= 1;
                    self.bytes += if self.unwritten.insert(timer) { bytes } else { 0 };
                } else {
                    self.bytes -= if self.unwritten.remove(&timer) { bytes } else { 0 };
                    keys.push(&timer.key);
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        taken.sort_unstable();
        self.table.write(taken.iter().map(|key| (&key[..], &UNSET, 0)))
    }
}

/// Over all key groups.
const READ_AHEAD: usize = 1 << 13;
const ASKED_AHEAD: usize = 64 << 10;
const SET: i64 = 1;
const UNSET: i64 = 0;

impl Timer {
    fn store_key(&self, table: &StateTable) -> StoreKey {
        table.key_in(self.group, &time_part(self.time), &self.key)
    }

    fn parse(store_key: &[u8], group: KeyGroup) -> Result<Self> {
        let (time, key) = store_key[PREFIX..].split_first_chunk().ok_or_else(malformed)?;
        Ok(Self {
            time: EventTime(i64::from_be_bytes(*time) ^ i64::MIN),
            key: ShortBytes::from_slice(key),
            group,
        })
    }

    fn bytes(&self) -> usize {
        // The nodes of a B-tree may be only half full.
        2 * size_of::<Self>() + self.key.heap_bytes()
    }
}

/// A time as bytes that sort as times do, for use as an [`Address::part`](crate::Address::part).
pub fn time_part(time: EventTime) -> [u8; 8] {
    (time.0 ^ i64::MIN).to_be_bytes()
}

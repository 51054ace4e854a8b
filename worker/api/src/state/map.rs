//! A map for each key, whose entries are stored one by one.

use std::marker::PhantomData;
use std::ops::ControlFlow;

use weir_dataflow::{self as dataflow};
use weir_state::{Address, ShortBytes, SortedMap, Value};

use super::held::Held;
use super::{Slot, States, Table, copy_handle};
use crate::process::Context;
use crate::{Data, Key, Result, data};

type Entries<V> = SortedMap<Held<V>>;

impl<V: Data> Table for Entries<V> {
    fn write_back(&mut self) -> dataflow::Result<()> {
        SortedMap::write_back(self)
    }
}

impl<K: Key> States<'_, K> {
    /// Declares a map from `M` to `V` for each key.
    pub fn map<M: Key, V: Data>(&mut self, name: &str) -> MapState<M, V> {
        let slot = self.declare("map", name, |opening| {
            let table = opening.table(|part, _: Held<V>| data::check_key::<M>(part))?;
            Ok(Box::new(Entries::<V>::new(table)))
        });
        MapState(slot, PhantomData)
    }
}

/// A map for each key, which is empty at first and may be larger than memory. Its methods work on that of the
/// current key. Entries come in a fixed order, which is not that of `M`.
pub struct MapState<M, V>(Slot, PhantomData<fn() -> (M, V)>);

copy_handle!(MapState<M, V>);

impl<M: Key, V: Data> MapState<M, V> {
    /// A clone of the value at `at`.
    pub fn get(self, ctx: &mut Context<impl Key, impl Data>, at: &M) -> Result<Option<V>> {
        self.read(ctx, at, |held| held.value.clone())
    }

    /// Whether there is a value at `at`.
    pub fn contains(self, ctx: &mut Context<impl Key, impl Data>, at: &M) -> Result<bool> {
        self.read(ctx, at, |held| !held.is_empty())
    }

    /// Returns the value that was there.
    pub fn insert(self, ctx: &mut Context<impl Key, impl Data>, at: &M, value: V) -> Result<Option<V>> {
        self.change(ctx, at, |held| Ok(std::mem::replace(held, Held::new(value)?).value))
    }

    /// Returns the value that was there.
    pub fn remove(self, ctx: &mut Context<impl Key, impl Data>, at: &M) -> Result<Option<V>> {
        self.update(ctx, at, Option::take)
    }

    /// Changes the value at `at` in place. `None` removes it.
    pub fn update<R>(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        at: &M,
        update: impl FnOnce(&mut Option<V>) -> R,
    ) -> Result<R> {
        self.change(ctx, at, |held| {
            let result = update(&mut held.value);
            held.note_change().map(|()| result)
        })
    }

    /// Shows `visit` one entry after the other, until it breaks.
    pub fn visit(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        mut visit: impl FnMut(M, &V) -> ControlFlow<()>,
    ) -> Result<()> {
        ctx.with_table(self.0, |entries: &mut Entries<V>, key| {
            let mut unreadable = None;
            entries.scan(Address { key, part: &[] }, |part, held| {
                match (data::decode(part), &held.value) {
                    (Ok(at), value) => {
                        value.as_ref().map_or(ControlFlow::Continue(()), |value| visit(at, value))
                    }
                    (Err(error), _) => {
                        unreadable = Some(error);
                        ControlFlow::Break(())
                    }
                }
            })?;
            unreadable.map_or(Ok(()), Err)
        })
    }

    /// Clones of all entries.
    pub fn entries(self, ctx: &mut Context<impl Key, impl Data>) -> Result<Vec<(M, V)>> {
        let mut entries = Vec::new();
        self.visit(ctx, |at, value| {
            entries.push((at, value.clone()));
            ControlFlow::Continue(())
        })?;
        Ok(entries)
    }

    /// Whether there are no entries.
    pub fn is_empty(self, ctx: &mut Context<impl Key, impl Data>) -> Result<bool> {
        let mut is_empty = true;
        self.visit(ctx, |_, _| {
            is_empty = false;
            ControlFlow::Break(())
        })?;
        Ok(is_empty)
    }

    /// Removes all entries.
    pub fn clear(self, ctx: &mut Context<impl Key, impl Data>) -> Result<()> {
        const REMOVED_AT_ONCE: usize = 4096;
        ctx.with_table(self.0, |entries: &mut Entries<V>, key| {
            let mut from = ShortBytes::new();
            loop {
                let mut parts = Vec::new();
                entries.scan(Address { key, part: &from }, |part, _| {
                    parts.push(ShortBytes::from_slice(part));
                    if parts.len() < REMOVED_AT_ONCE {
                        ControlFlow::Continue(())
                    } else {
                        ControlFlow::Break(())
                    }
                })?;
                entries.update(parts.iter().map(|part| Address { key, part }), |_, held| {
                    *held = Held::default()
                })?;
                let Some(last) = parts.get(REMOVED_AT_ONCE - 1) else { return Ok(()) };
                from = last.clone();
            }
        })
    }

    fn read<R>(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        at: &M,
        read: impl FnOnce(&Held<V>) -> R,
    ) -> Result<R> {
        ctx.with_table(self.0, |entries: &mut Entries<V>, key| {
            entries.get(Address { key, part: &part_of(at)? }, read)
        })
    }

    fn change<R>(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        at: &M,
        change: impl FnOnce(&mut Held<V>) -> dataflow::Result<R>,
    ) -> Result<R> {
        ctx.with_table(self.0, |entries: &mut Entries<V>, key| {
            entries.change(Address { key, part: &part_of(at)? }, change)?
        })
    }
}

fn part_of(at: &impl Key) -> dataflow::Result<Vec<u8>> {
    let mut part = Vec::new();
    data::encode_key(at, &mut part).map(|()| part)
}

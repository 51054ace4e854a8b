//! One value for each key.

use std::marker::PhantomData;
use std::sync::Arc;

use weir_dataflow::key::Keys;
use weir_dataflow::{self as dataflow};
use weir_state::{Address, Cache, Value};

use super::declare::Opening;
use super::held::Held;
use super::{Slot, States, Table, copy_handle};
use crate::process::Context;
use crate::{Aggregate, Data, Key, Result};

/// A cache of keyed state.
pub(super) struct Values<V> {
    pub cache: Cache<V>,
    /// The values have parts that only the function knows, so a batch's keys do not tell which it needs.
    pub has_parts: bool,
}

impl<V: Value + Send + 'static> Table for Values<V> {
    fn prefetch(&mut self, keys: &Keys) -> dataflow::Result<()> {
        if self.has_parts {
            Ok(())
        } else {
            self.cache.prefetch(keys.iter().map(|key| Address { key, part: &[] }))
        }
    }

    fn trim(&mut self) -> dataflow::Result<()> {
        self.cache.trim()
    }

    fn write_back(&mut self) -> dataflow::Result<()> {
        self.cache.write_back()
    }
}

fn open<T: Data, const HAS_PARTS: bool>(opening: &Opening) -> dataflow::Result<Box<dyn Table>> {
    let cache = Cache::<Held<T>>::new(opening.table(|_, _: Held<T>| Ok(()))?);
    Ok(Box::new(Values { cache, has_parts: HAS_PARTS }))
}

impl<K: Key> States<'_, K> {
    /// Declares one value for each key.
    pub fn value<T: Data>(&mut self, name: &str) -> ValueState<T> {
        ValueState(self.declare("value", name, open::<T, false>), PhantomData)
    }

    /// Declares a value for each key, with which `reduce` combines each one that is added.
    pub fn reducing<T: Data>(
        &mut self,
        name: &str,
        reduce: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> ReducingState<T> {
        ReducingState { state: self.value(name), reduce: Arc::new(reduce) }
    }

    /// Declares an accumulator for each key.
    pub fn aggregating<T, G: Aggregate<T>>(&mut self, name: &str, aggregate: G) -> AggregatingState<T, G> {
        AggregatingState { state: self.value(name), aggregate: Arc::new(aggregate), records: PhantomData }
    }

    /// A value for each key and part.
    pub(crate) fn values<T: Data>(&mut self, name: &str) -> ValueState<T> {
        ValueState(self.declare("values", name, open::<T, true>), PhantomData)
    }
}

/// At most one value for each key. Its methods work on that of the current key.
pub struct ValueState<T>(Slot, PhantomData<fn() -> T>);

copy_handle!(ValueState<T>);

impl<T: Data> ValueState<T> {
    /// A clone of the value.
    pub fn get(self, ctx: &mut Context<impl Key, impl Data>) -> Result<Option<T>> {
        Ok(self.peek(ctx)?.cloned())
    }

    /// The value, without cloning it.
    pub fn peek<'c>(self, ctx: &'c mut Context<impl Key, impl Data>) -> Result<Option<&'c T>> {
        ctx.with_table(self.0, |table: &mut Values<Held<T>>, key| {
            Ok(table.cache.get(Address { key, part: &[] })?.value.as_ref())
        })
    }

    /// Replaces the value.
    pub fn set(self, ctx: &mut Context<impl Key, impl Data>, value: T) -> Result<()> {
        self.change(ctx, &[], |held| Held::new(value).map(|new| *held = new))
    }

    /// Changes the value in place, at a cost that does not grow with its size. `None` deletes it.
    pub fn update<R>(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        update: impl FnOnce(&mut Option<T>) -> R,
    ) -> Result<R> {
        self.change(ctx, &[], |held| {
            let result = update(&mut held.value);
            held.note_change().map(|()| result)
        })
    }

    /// Deletes the value, and returns it.
    pub fn take(self, ctx: &mut Context<impl Key, impl Data>) -> Result<Option<T>> {
        self.update(ctx, Option::take)
    }

    /// Deletes the value.
    pub fn clear(self, ctx: &mut Context<impl Key, impl Data>) -> Result<()> {
        self.take(ctx).map(drop)
    }

    /// Takes the value at `part` out, so that the context can be used while it is worked on.
    pub(crate) fn check_out(self, ctx: &mut Context<impl Key, impl Data>, part: &[u8]) -> Result<Held<T>> {
        self.change(ctx, part, |held| Ok(std::mem::take(held)))
    }

    pub(crate) fn check_in(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        part: &[u8],
        mut value: Held<T>,
    ) -> Result<()> {
        self.change(ctx, part, |held| value.note_change().map(|()| *held = value))
    }

    fn change<R>(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        part: &[u8],
        change: impl FnOnce(&mut Held<T>) -> dataflow::Result<R>,
    ) -> Result<R> {
        ctx.with_table(self.0, |table: &mut Values<Held<T>>, key| {
            table.cache.change(Address { key, part }, change)?
        })
    }
}

/// For each key, all values that were added, combined into one.
#[derive(Clone)]
pub struct ReducingState<T> {
    state: ValueState<T>,
    reduce: Arc<dyn Fn(T, T) -> T + Send + Sync>,
}

impl<T: Data> ReducingState<T> {
    /// Combines the result so far with `value`.
    pub fn add(&self, ctx: &mut Context<impl Key, impl Data>, value: T) -> Result<()> {
        self.state.update(ctx, |result| {
            *result = Some(match result.take() {
                Some(earlier) => (self.reduce)(earlier, value),
                None => value,
            });
        })
    }

    /// `None` until a value is added.
    pub fn get(&self, ctx: &mut Context<impl Key, impl Data>) -> Result<Option<T>> {
        self.state.get(ctx)
    }

    /// Forgets all that was added.
    pub fn clear(&self, ctx: &mut Context<impl Key, impl Data>) -> Result<()> {
        self.state.clear(ctx)
    }
}

/// For each key, an [`Aggregate`] of all records that were added.
pub struct AggregatingState<T, G: Aggregate<T>> {
    state: ValueState<G::Accumulator>,
    aggregate: Arc<G>,
    records: PhantomData<fn(T)>,
}

impl<T, G: Aggregate<T>> Clone for AggregatingState<T, G> {
    fn clone(&self) -> Self {
        Self { aggregate: self.aggregate.clone(), ..*self }
    }
}

impl<T, G: Aggregate<T>> AggregatingState<T, G> {
    /// Adds `record` to the accumulator.
    pub fn add(&self, ctx: &mut Context<impl Key, impl Data>, record: T) -> Result<()> {
        self.state.update(ctx, |accumulator| self.aggregate.add(accumulator.get_or_insert_default(), record))
    }

    /// `None` until a record is added.
    pub fn get(&self, ctx: &mut Context<impl Key, impl Data>) -> Result<Option<G::Out>> {
        Ok(self.state.peek(ctx)?.map(|accumulator| self.aggregate.result(accumulator)))
    }

    /// Forgets all that was added.
    pub fn clear(&self, ctx: &mut Context<impl Key, impl Data>) -> Result<()> {
        self.state.clear(ctx)
    }
}

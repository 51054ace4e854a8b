//! What a window keeps of its records: an accumulator, or all of them.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Evictor, Window, Windowed};
use crate::process::Context;
use crate::state::ListState;
use crate::{Aggregate, Data, Key, Result, Timed};

pub(super) trait Contents<K: Key, T>: Clone + Send + Sync + 'static {
    /// Stored with the window. It starts as its default.
    type Kept: Data + Default;
    type Out: Data;

    fn add(
        &self,
        kept: &mut Self::Kept,
        record: T,
        window: Window,
        ctx: &mut Context<K, Self::Out>,
    ) -> Result<()>;

    fn merge(&self, kept: &mut Self::Kept, other: Self::Kept);

    fn fire(&self, kept: &mut Self::Kept, window: Window, ctx: &mut Context<K, Self::Out>) -> Result<()>;

    fn discard(&self, _kept: Self::Kept, _ctx: &mut Context<K, Self::Out>) -> Result<()> {
        Ok(())
    }
}

/// `value_of` turns the aggregate's result into the window's, if there is one.
pub(super) struct Folded<T, G: Aggregate<T>, V> {
    pub aggregate: Arc<G>,
    pub value_of: fn(G::Out) -> Option<V>,
    pub records: PhantomData<fn(T)>,
}

impl<T, G: Aggregate<T>, V> Clone for Folded<T, G, V> {
    fn clone(&self) -> Self {
        Self { aggregate: self.aggregate.clone(), ..*self }
    }
}

impl<T, G: Aggregate<T>, V> Folded<T, G, V> {
    pub fn result<K: Clone>(
        &self,
        accumulator: &G::Accumulator,
        key: &K,
        window: Window,
    ) -> Option<Windowed<K, V>> {
        (self.value_of)(self.aggregate.result(accumulator)).map(|value| Windowed {
            key: key.clone(),
            window,
            value,
        })
    }
}

impl<K: Key, T: Data, G: Aggregate<T>, V: Data> Contents<K, T> for Folded<T, G, V> {
    type Kept = G::Accumulator;
    type Out = Windowed<K, V>;

    fn add(&self, kept: &mut Self::Kept, record: T, _: Window, _: &mut Context<K, Self::Out>) -> Result<()> {
        self.aggregate.add(kept, record);
        Ok(())
    }

    fn merge(&self, kept: &mut Self::Kept, other: Self::Kept) {
        self.aggregate.merge(kept, other);
    }

    fn fire(&self, kept: &mut Self::Kept, window: Window, ctx: &mut Context<K, Self::Out>) -> Result<()> {
        self.result(kept, ctx.key(), window).into_iter().for_each(|result| ctx.emit(result));
        Ok(())
    }
}

pub(super) type Apply<K, T, Out> =
    Arc<dyn Fn(Window, Vec<T>, &mut Context<K, Out>) -> Result<()> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Buffered<K, T, Out> {
    pub records: ListState<Timed<T>>,
    pub evictor: Option<Arc<dyn Evictor<T>>>,
    pub apply: Apply<K, T, Out>,
}

impl<K: Key, T: Data, Out: Data> Contents<K, T> for Buffered<K, T, Out> {
    /// The windows under which the records were stored, so that no merge has to move any.
    type Kept = Vec<Window>;
    type Out = Out;

    fn add(
        &self,
        homes: &mut Vec<Window>,
        value: T,
        window: Window,
        ctx: &mut Context<K, Out>,
    ) -> Result<()> {
        if homes.is_empty() {
            homes.push(window);
        }
        let record = Timed { value, time: ctx.time };
        self.records.push_at(ctx, &homes[homes.len() - 1].to_part(), &record)
    }

    fn merge(&self, homes: &mut Vec<Window>, other: Vec<Window>) {
        homes.extend(other);
    }

    fn fire(&self, homes: &mut Vec<Window>, window: Window, ctx: &mut Context<K, Out>) -> Result<()> {
        let mut records = Vec::new();
        for home in homes.iter() {
            records.append(&mut self.records.get_at(ctx, &home.to_part())?);
        }
        let Some(evictor) = &self.evictor else {
            if records.is_empty() {
                return Ok(());
            }
            return (self.apply)(window, records.into_iter().map(|record| record.value).collect(), ctx);
        };
        evictor.before(&mut records, window);
        if !records.is_empty() {
            (self.apply)(window, records.iter().map(|record| record.value.clone()).collect(), ctx)?;
        }
        evictor.after(&mut records, window);
        self.discard(std::mem::replace(homes, vec![window]), ctx)?;
        records.iter().try_for_each(|record| self.records.push_at(ctx, &window.to_part(), record))
    }

    fn discard(&self, homes: Vec<Window>, ctx: &mut Context<K, Out>) -> Result<()> {
        homes.iter().try_for_each(|home| self.records.clear_at(ctx, &home.to_part()))
    }
}

//! A stream that is partitioned by key.

use std::sync::Arc;

use crate::aggregate::Reducing;
use crate::plan::Link;
use crate::process::{Context, Process, Recipe};
use crate::state::{AggregatingState, ReducingState, States};
use crate::{Aggregate, Data, Either, Key, Result, Stream, data};

pub(crate) type KeyOf<K, T> = Arc<dyn Fn(&T) -> K + Send + Sync>;

/// A stream in which all records with one key go to one task, in the order in which each sender emits them.
/// Made by [`Stream::key_by`].
#[derive(Clone)]
#[must_use = "a keyed stream does nothing until a step reads it"]
pub struct KeyedStream<K, T> {
    pub(crate) stream: Stream<T>,
    pub(crate) key_of: KeyOf<K, T>,
    pub(crate) most_tasks: Option<u32>,
}

impl<K: Key, T: Data> KeyedStream<K, T> {
    /// Combines each record with its key's result so far, and emits the new result. In batch mode it emits
    /// only the last.
    #[track_caller]
    pub fn reduce(&self, reduce: impl Fn(T, T) -> T + Send + Sync + 'static) -> Stream<T> {
        if self.stream.is_batch() {
            return self.final_results("Reduce", Reducing(reduce), |_, result| result);
        }
        Recipe::keyed("Reduce", self)
            .build(|states: &mut States<K>| Rolling(states.reducing("result", reduce)))
    }

    /// Adds each record to its key's accumulator, and emits the key with the new result. In batch mode it emits
    /// only the last.
    #[track_caller]
    pub fn aggregate<A: Aggregate<T>>(&self, aggregate: A) -> Stream<(K, A::Out)> {
        if self.stream.is_batch() {
            return self.final_results("Aggregate", aggregate, |key, result| Some((key, result)));
        }
        Recipe::keyed("Aggregate", self)
            .build(|states: &mut States<K>| Accumulating(states.aggregating("result", aggregate)))
    }

    /// The records of both streams, so that one step sees all with the same key.
    #[track_caller]
    pub fn connect<U: Data>(&self, other: &KeyedStream<K, U>) -> KeyedStream<K, Either<T, U>> {
        let (left_key, right_key) = (self.key_of.clone(), other.key_of.clone());
        let connected = self.stream.connect(&other.stream).key_by(move |record| match record {
            Either::Left(record) => left_key(record),
            Either::Right(record) => right_key(record),
        });
        KeyedStream { most_tasks: self.most_tasks, ..connected }
    }

    /// The inputs of a step that reads this stream.
    pub(crate) fn links(&self) -> Vec<Link> {
        let key_of = self.key_of.clone();
        self.stream.links_by(Some(Arc::new(move |record, out| data::encode_key(&key_of(record), out))))
    }
}

#[derive(Clone)]
struct Rolling<T>(ReducingState<T>);

impl<K: Key, T: Data> Process<T, K> for Rolling<T> {
    type Out = T;

    fn on_record(&mut self, record: T, ctx: &mut Context<K, T>) -> Result<()> {
        self.0.add(ctx, record)?;
        self.0.get(ctx)?.into_iter().for_each(|result| ctx.emit(result));
        Ok(())
    }
}

struct Accumulating<T, A: Aggregate<T>>(AggregatingState<T, A>);

impl<T, A: Aggregate<T>> Clone for Accumulating<T, A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Key, T: Data, A: Aggregate<T>> Process<T, K> for Accumulating<T, A> {
    type Out = (K, A::Out);

    fn on_record(&mut self, record: T, ctx: &mut Context<K, Self::Out>) -> Result<()> {
        self.0.add(ctx, record)?;
        self.0.get(ctx)?.into_iter().for_each(|result| ctx.emit((ctx.key().clone(), result)));
        Ok(())
    }
}

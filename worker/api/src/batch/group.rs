//! Steps that see all records of a key together.
//!
//! Invariant: they sort their inputs and keep no state, so no key has to fit in memory.

use std::sync::Arc;

use weir_dataflow::{self as dataflow, Batch, EventTime, Operator, OperatorContext, Output};

use super::Emitter;
use super::by_key::{ByKey, Cursor};
use crate::each::spilling_operator;
use crate::error::failure;
use crate::plan::Step;
use crate::records::{self, MAIN};
use crate::{Aggregate, Data, Key, KeyedStream, Result, Stream, Timed};

/// The records of one key, which are read as they are asked for. They come in order of their event time, if they
/// have one.
pub struct Group<'a, T>(&'a mut dyn Iterator<Item = T>);

impl<'a, T> Group<'a, T> {
    /// For calling a function that takes a group with other records, as a test or an adapter does.
    pub fn new(records: &'a mut dyn Iterator<Item = T>) -> Self {
        Self(records)
    }

    /// If `next` fails, the group ends early, and that failure is the result.
    pub(super) fn lend(
        mut next: impl FnMut() -> dataflow::Result<Option<T>>,
        work: impl FnOnce(Group<T>) -> dataflow::Result<()>,
    ) -> dataflow::Result<()> {
        let mut failure = None;
        let records = std::iter::from_fn(|| next().map_err(|error| failure = Some(error)).ok().flatten());
        let outcome = work(Group(&mut records.fuse()));
        failure.map_or(outcome, Err)
    }
}

impl<T> Iterator for Group<'_, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.next()
    }
}

impl<K: Key, T: Data> KeyedStream<K, T> {
    /// Calls `apply` once for each key, with all its records. Only in batch mode.
    #[track_caller]
    pub fn group<Out: Data>(
        &self,
        apply: impl Fn(K, Group<T>, &mut Emitter<Out>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<Out> {
        self.stream.require_batch("`group`");
        self.by_groups::<T, _>("Group", None, move |Meeting { key, left, .. }, out| {
            left.with_group(key, |all| apply(records::deserialise_one(key)?, all, out).map_err(failure))
        })
    }

    /// Calls `apply` once for each key of either stream, with its records in both. Only in batch mode.
    #[track_caller]
    pub fn co_group<R: Data, Out: Data>(
        &self,
        right: &KeyedStream<K, R>,
        apply: impl Fn(K, Group<T>, Group<R>, &mut Emitter<Out>) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<Out> {
        self.stream.require_batch("`co_group`");
        self.by_groups("CoGroup", Some(right), move |Meeting { key, left, right, .. }, out| {
            left.with_group(key, |lefts| {
                right.with_group(key, |rights| {
                    apply(records::deserialise_one(key)?, lefts, rights, out).map_err(failure)
                })
            })
        })
    }

    /// Emits what `conclude` makes of each key and the `aggregate` of its records, at the time of the last.
    #[track_caller]
    pub(crate) fn final_results<A: Aggregate<T>, Out: Data>(
        &self,
        kind: &'static str,
        aggregate: A,
        conclude: fn(K, A::Out) -> Option<Out>,
    ) -> Stream<Out> {
        let mut results = self.by_groups::<T, _>(kind, None, move |Meeting { key, left, .. }, out| {
            let (mut accumulator, mut last) = (A::Accumulator::default(), None);
            while let Some(Timed { time, value }) = left.next(key)? {
                aggregate.add(&mut accumulator, value);
                last = time;
            }
            let result = conclude(records::deserialise_one(key)?, aggregate.result(&accumulator));
            result.into_iter().for_each(|result| out.emit_at(last, result));
            Ok(())
        });
        results.is_timed = self.stream.is_timed;
        results
    }

    #[track_caller]
    pub(super) fn by_groups<R: Data, Out: Data>(
        &self,
        kind: &'static str,
        right: Option<&KeyedStream<K, R>>,
        meet: impl Fn(Meeting, &mut Emitter<Out>) -> dataflow::Result<()> + Send + Sync + 'static,
    ) -> Stream<Out> {
        let (mut links, meet): (_, Meet<Out>) = (self.links(), Arc::new(meet));
        let first_right = links.len();
        if let Some(right) = right
            && self.stream.is_of_one_job_with(&right.stream)
        {
            links.extend(right.links());
        }
        let (left_is_timed, right_is_timed) = (self.stream.is_timed, right.map(|it| it.stream.is_timed));
        let step = Step::new(kind, links, move |_| {
            spilling_operator(move |context| {
                // With two sides, a third is left for what a join holds of one key.
                let share = context.cache_bytes / if right_is_timed.is_some() { 3 } else { 1 };
                let left = ByKey::new(&context, left_is_timed, share)?;
                let right =
                    ByKey::new(&context, right_is_timed == Some(true), right_is_timed.map_or(0, |_| share))?;
                Ok(Grouping { left, right, first_right, meet: meet.clone(), context })
            })
        });
        Stream::of(&self.stream.plan, Step { most_tasks: self.most_tasks, ..step }, false)
    }
}

/// One key, with each side at its first record that has it, or else at a later key.
pub(super) struct Meeting<'a> {
    pub key: &'a [u8],
    pub left: &'a mut Cursor,
    pub right: &'a mut Cursor,
    pub context: &'a OperatorContext,
}

type Meet<Out> = Arc<dyn Fn(Meeting, &mut Emitter<Out>) -> dataflow::Result<()> + Send + Sync>;

struct Grouping<Out> {
    left: ByKey,
    right: ByKey,
    first_right: usize,
    meet: Meet<Out>,
    context: OperatorContext,
}

impl<Out: Data> Operator for Grouping<Out> {
    fn process(&mut self, input: usize, batch: Batch, _: &mut dyn Output) -> dataflow::Result<()> {
        if input < self.first_right { self.left.push(&batch) } else { self.right.push(&batch) }
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        if watermark != EventTime::END {
            return Ok(watermark);
        }
        let (left, right, context) = (&mut self.left.finish()?, &mut self.right.finish()?, &self.context);
        let send = |records| records::emit(MAIN, records, out);
        Emitter::lend(context.task.batch_rows, send, |out| {
            let mut key = Vec::new();
            while let Some(least) = left.key().into_iter().chain(right.key()).min() {
                least.clone_into(&mut key);
                (self.meet)(Meeting { key: &key, left, right, context }, out)?;
                out.check().and_then(|()| left.skip(&key)).and_then(|()| right.skip(&key))?;
            }
            Ok(())
        })?;
        Ok(watermark)
    }
}

//! Delta iterations, whose rounds touch only the keys that have work.
//!
//! Invariant: the solution and the fixed records are read once, into the head's state. A later round sorts its
//! workset, and looks up only the keys in it.

mod solution;

use std::marker::PhantomData;
use std::sync::Arc;

use weir_dataflow::{self as dataflow, Batch, EventTime, Operator, Output, Partitioning, Round};

use self::solution::Solution;
use super::by_key::ByKey;
use super::iterate::Open;
use super::{Emitter, Group};
use crate::each::operator;
use crate::error::failure;
use crate::plan::{Link, Step};
use crate::records::{self, WriteKey};
use crate::{Data, Key, Result, Stream, Timed, data};

/// A solution with values `S`, its first workset of `W`s, and records `F` that stay beside it. Made by
/// [`Stream::delta`].
#[must_use = "a delta iteration does nothing until `iterate` gives it a body"]
pub struct Delta<K, S, W, F = ()> {
    solution: Stream<(K, S)>,
    workset: Stream<(K, W)>,
    fixed: Option<Stream<(K, F)>>,
}

/// One key that has work in one round of a [`Delta`] iteration.
#[non_exhaustive]
pub struct Visit<'a, K, S, W, F = ()> {
    /// The key.
    pub key: &'a K,
    /// Counted from 0.
    pub round: u32,
    /// The key's value in the solution. Setting it adds the key, and `None` removes it.
    pub value: &'a mut Option<S>,
    /// The key's records in this round's workset, of which there is at least one.
    pub work: Group<'a, W>,
    /// The key's records from [`Delta::beside`]. Those that are not asked for cost nothing.
    pub fixed: Group<'a, F>,
}

impl<K: Key, S: Data> Stream<(K, S)> {
    /// Starts a delta iteration, with this stream as the solution. It may have each key once.
    pub fn delta<W: Data>(&self, workset: &Stream<(K, W)>) -> Delta<K, S, W> {
        Delta { solution: self.clone(), workset: workset.clone(), fixed: None }
    }
}

impl<K: Key, S: Data, W: Data> Delta<K, S, W> {
    /// Stores these records, such as a graph's edges, by their keys beside the solution. Unlike a stream that the
    /// body joins, they are not read again in every round.
    pub fn beside<F: Data>(self, fixed: &Stream<(K, F)>) -> Delta<K, S, W, F> {
        Delta { solution: self.solution, workset: self.workset, fixed: Some(fixed.clone()) }
    }
}

impl<K: Key, S: Data, W: Data, F: Data> Delta<K, S, W, F> {
    /// In each round, calls `update` for each key of the workset. `body` turns what that emits into the next
    /// workset, under the rules of [`Stream::iterate`]. Returns the solution once a workset is empty, or else after
    /// `most_rounds`. Only in batch mode.
    #[track_caller]
    pub fn iterate<D: Data>(
        self,
        most_rounds: u32,
        update: impl Fn(Visit<K, S, W, F>, &mut Emitter<D>) -> Result<()> + Send + Sync + 'static,
        body: impl FnOnce(Stream<D>) -> Stream<(K, W)>,
    ) -> Stream<(K, S)> {
        let Self { solution, workset, fixed } = self;
        let mut links = by_key(&solution);
        let first_fixed = links.len();
        if let Some(fixed) = fixed
            && solution.is_of_one_job_with(&fixed)
        {
            links.extend(by_key(&fixed));
        }
        let first_work = links.len();
        if solution.is_of_one_job_with(&workset) {
            links.extend(by_key(&workset));
        }
        let update: Update<K, S, W, F, D> = Arc::new(update);
        let head = Step::new("DeltaIteration", links, move |_| {
            operator(Some("DeltaIteration v1".to_owned()), move |context| {
                let share = context.cache_bytes / 4;
                Ok(Head {
                    solution: Solution::new(&context, 2 * share)?,
                    fixed: ByKey::new(&context, false, share)?,
                    work: ByKey::new(&context, false, share)?,
                    first_fixed,
                    first_work,
                    round: Round::default(),
                    batch_rows: context.task.batch_rows,
                    update: update.clone(),
                    keys: PhantomData,
                })
            })
        });
        let (open, changes) = Open::new(&solution, head, most_rounds);
        let feedback = open.feed_back(&body(changes), Some(write_key()));
        open.close(feedback, Partitioning::Keyed(vec![records::KEY]), Some(feedback))
    }
}

fn write_key<K: Key, T>() -> WriteKey<(K, T)> {
    Arc::new(|(key, _), out| data::encode_key(key, out))
}

fn by_key<K: Key, T: Data>(pairs: &Stream<(K, T)>) -> Vec<Link> {
    pairs.links_by(Some(write_key()))
}

type Update<K, S, W, F, D> = Arc<dyn Fn(Visit<K, S, W, F>, &mut Emitter<D>) -> Result<()> + Send + Sync>;

/// Its inputs are the solution, the fixed records, the first workset and the feedback.
struct Head<K, S, W, F, D> {
    solution: Solution<S>,
    fixed: ByKey,
    work: ByKey,
    first_fixed: usize,
    first_work: usize,
    round: Round,
    batch_rows: usize,
    update: Update<K, S, W, F, D>,
    keys: PhantomData<K>,
}

impl<K: Key, S: Data, W: Data, F: Data, D: Data> Head<K, S, W, F, D> {
    fn work_off(&mut self, out: &mut Emitter<D>) -> dataflow::Result<()> {
        self.solution.add_fixed(self.fixed.finish()?)?;
        let (mut workset, mut bytes, round) = (self.work.finish()?, Vec::new(), self.round.number);
        while let Some(next) = workset.key() {
            next.clone_into(&mut bytes);
            let key = &records::deserialise_one(&bytes)?;
            let next_work = || Ok(workset.next::<(K, W)>(&bytes)?.map(|record| record.value.1));
            Group::lend(next_work, |mut work| {
                self.solution.visit::<K, F>(&bytes, |value, mut fixed| {
                    let (work, fixed) = (Group::new(&mut work), Group::new(&mut fixed));
                    (self.update)(Visit { key, round, value, work, fixed }, out).map_err(failure)
                })
            })?;
            out.check().and_then(|()| workset.skip(&bytes))?;
        }
        Ok(())
    }
}

impl<K: Key, S: Data, W: Data, F: Data, D: Data> Operator for Head<K, S, W, F, D> {
    fn begin_round(&mut self, round: Round) {
        self.round = round;
    }

    fn process(&mut self, input: usize, batch: Batch, _: &mut dyn Output) -> dataflow::Result<()> {
        match input {
            _ if self.round.closing => Ok(()),
            _ if input < self.first_fixed => self.solution.add::<K>(&batch),
            _ if input < self.first_work => self.fixed.push(&batch),
            _ => self.work.push(&batch),
        }
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        fn serialising<T: Data>(out: &mut dyn Output) -> impl FnMut(Vec<Timed<T>>) -> dataflow::Result<()> {
            let schema = records::serialised_schema(false);
            move |records| records::serialise(&records, None, &schema, out)
        }
        if watermark == EventTime::END && self.round.closing {
            Emitter::lend(self.batch_rows, serialising(out), |out| self.solution.emit_all::<K>(out))?;
        } else if watermark == EventTime::END {
            Emitter::lend(self.batch_rows, serialising(out), |out| self.work_off(out))?;
        }
        Ok(watermark)
    }
}

//! Steps that make one record of a whole stream, or use a whole stream for each record.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::AsArray;
use weir_dataflow::{self as dataflow, Batch, Error, InputSize, Operator, Output};

use super::in_order::broadcast_first;
use crate::each::spilling_operator;
use crate::error::failure;
use crate::plan::Step;
use crate::process::{Context, Process, Recipe, Unkeyed};
use crate::records::{self, Intake, MAIN, RECORD};
use crate::state::memory_of;
use crate::{Data, Result, Stream, Timed};

/// A step may hold so much of a broadcast stream, however small its share of the memory is.
const LEAST_BROADCAST_BYTES: usize = 16 << 20;

impl<T: Data> Stream<T> {
    /// Exactly one record, which sums all up. Each task `add`s its records to a clone of `empty`, and one task
    /// `merge`s those. Only in batch mode.
    #[track_caller]
    pub fn fold<A: Data>(
        &self,
        empty: A,
        add: impl Fn(&mut A, T) -> Result<()> + Send + Sync + 'static,
        merge: impl Fn(&mut A, A) -> Result<()> + Send + Sync + 'static,
    ) -> Stream<A> {
        self.require_batch("`fold`");
        let start = empty.clone();
        let add: Add<A, T> =
            Arc::new(move |sum, record| add(sum.get_or_insert_with(|| start.clone()), record));
        let merge: Add<A, A> = Arc::new(move |sum, part| match sum {
            Some(sum) => merge(sum, part),
            None => {
                *sum = Some(part);
                Ok(())
            }
        });
        let parts = Recipe::unkeyed("Fold", self).build(|_| Folding { sum: None, otherwise: None, add });
        let merging = Folding { sum: None, otherwise: Some(empty), add: merge };
        let mut whole = Recipe::unkeyed("Merge", &parts).build(|_| merging).parallelism(1);
        whole.is_timed = false;
        whole
    }

    /// Like [`try_map`](Self::try_map), with all records of `whole` at hand. Every task holds those, and fails
    /// if they outgrow its share of the memory. Only in batch mode.
    #[track_caller]
    pub fn map_with<W: Data, U: Data>(
        &self,
        whole: &Stream<W>,
        map: impl Fn(T, &[W]) -> Result<U> + Send + Sync + 'static,
    ) -> Stream<U> {
        self.require_batch("`map_with`");
        let (mut links, map) = (self.links(), Arc::new(map));
        let first_broadcast = links.len();
        if self.is_of_one_job_with(whole) {
            links.extend(whole.broadcast().links());
        }
        self.then(Step::new("MapWith", links, move |_| {
            spilling_operator(move |context| {
                let most_bytes = context.cache_bytes.max(LEAST_BROADCAST_BYTES);
                let (map, types) = (map.clone(), PhantomData);
                Ok(Mapping { map, first_broadcast, whole: Vec::new(), bytes: 0, most_bytes, types })
            })
        }))
    }
}

type Add<A, T> = Arc<dyn Fn(&mut Option<A>, T) -> Result<()> + Send + Sync>;

/// In batch mode a task that fails starts anew, so fields are as good as state.
#[derive(Clone)]
struct Folding<A, T> {
    sum: Option<A>,
    otherwise: Option<A>,
    add: Add<A, T>,
}

impl<A: Data, T: Data> Process<T> for Folding<A, T> {
    type Out = A;

    fn on_record(&mut self, record: T, _: &mut Context<Unkeyed, A>) -> Result<()> {
        (self.add)(&mut self.sum, record)
    }

    fn on_end(&mut self, ctx: &mut Context<Unkeyed, A>) -> Result<()> {
        self.sum.take().or(self.otherwise.take()).into_iter().for_each(|sum| ctx.emit(sum));
        Ok(())
    }
}

struct Mapping<T, W, F> {
    map: Arc<F>,
    first_broadcast: usize,
    whole: Vec<W>,
    bytes: usize,
    most_bytes: usize,
    types: PhantomData<T>,
}

impl<T: Data, W: Data, U: Data, F: Fn(T, &[W]) -> Result<U> + Send + Sync> Operator for Mapping<T, W, F> {
    fn order_inputs(&mut self, sizes: &[InputSize]) -> Vec<usize> {
        broadcast_first(self.first_broadcast, sizes)
    }

    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> dataflow::Result<()> {
        if input < self.first_broadcast {
            let map = |Timed { time, value }| Ok(Timed { time, value: (self.map)(value, &self.whole)? });
            let results = Intake::SOLE.records(&batch)?.into_iter().map(map).collect::<Result<_>>();
            return records::emit(MAIN, results.map_err(failure)?, out);
        }
        for record in batch.rows().column(RECORD).as_binary::<i32>().iter().flatten() {
            self.bytes += memory_of::<W>(record.len());
            self.whole.push(records::deserialise_one(record)?);
        }
        if self.bytes > self.most_bytes {
            return Err(Error::invalid(format!(
                "the stream that every task must hold takes more than the step's {} MiB; give the TaskManagers \
                 more memory, or use `join`",
                self.most_bytes >> 20
            )));
        }
        Ok(())
    }
}

//! Rust closures as aggregate functions.
//!
//! State: a group's accumulator is stored as any [value](crate::data) is. A batch decodes and encodes it once.

use std::sync::Arc;

use arrow::array::ArrayRef;
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_dataflow::Error;
use weir_sql::{Body, Fold, FoldStep};

use super::function::{Definition, Signature};
use crate::error::failure;
use crate::{Result, data};

type Update<S, A> = Box<dyn Fn(&mut S, A) -> Result<()> + Send + Sync>;
type Finish<S, R> = Box<dyn Fn(S) -> Result<R> + Send + Sync>;

/// An aggregate function from arguments `A` to a result `R`, by way of an accumulator `S`.
///
/// `A` is a tuple if there are several arguments. A row is skipped if it has NULL for one that is no `Option`.
/// Each group starts from `S::default()`, and its accumulator is part of every checkpoint.
#[must_use]
pub struct AggregateFunction<S, A, R> {
    accumulate: Update<S, A>,
    finish: Finish<S, R>,
    retract: Option<Update<S, A>>,
    merge: Option<Update<S, S>>,
}

impl<S, A, R> AggregateFunction<S, A, R> {
    /// `accumulate` adds a row, and `finish` gives the result so far. Equal accumulators must give equal
    /// results, since an update first takes back the old result.
    pub fn new(
        accumulate: impl Fn(&mut S, A) -> Result<()> + Send + Sync + 'static,
        finish: impl Fn(S) -> Result<R> + Send + Sync + 'static,
    ) -> Self {
        Self { accumulate: Box::new(accumulate), finish: Box::new(finish), retract: None, merge: None }
    }

    /// Takes back a row that was added. Needed for updating input, an OVER frame with a start, and DISTINCT
    /// in a window.
    pub fn retract(self, retract: impl Fn(&mut S, A) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { retract: Some(Box::new(retract)), ..self }
    }

    /// Adds the accumulator of later rows. Needed for hopping, cumulating and session windows, and for an
    /// OVER that is not in the order of time.
    pub fn merge(self, merge: impl Fn(&mut S, S) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { merge: Some(Box::new(merge)), ..self }
    }
}

impl<S, A, R> AggregateFunction<S, A, R>
where
    S: Default + Serialize + DeserializeOwned + 'static,
    A: DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
{
    pub(super) fn define(self) -> weir_dataflow::Result<Definition> {
        Ok(Signature::new()?.define(|signature| Body::Aggregate(Arc::new(Folding { of: self, signature }))))
    }
}

struct Folding<S, A, R> {
    of: AggregateFunction<S, A, R>,
    signature: Signature<A, R>,
}

impl<S, A, R> Fold for Folding<S, A, R>
where
    S: Default + Serialize + DeserializeOwned,
    A: DeserializeOwned,
    R: Serialize + DeserializeOwned,
{
    fn can_retract(&self) -> bool {
        self.of.retract.is_some()
    }

    fn can_merge(&self) -> bool {
        self.of.merge.is_some()
    }

    fn update(
        &self,
        arguments: &[ArrayRef],
        steps: &[FoldStep],
        groups: &[Option<&[u8]>],
        store: &mut dyn FnMut(usize, &[u8]),
    ) -> weir_dataflow::Result<()> {
        let reader = &self.signature.reader;
        let is_complete = reader.is_complete(arguments);
        let steps = steps.iter().filter(|step| is_complete(step.row));
        let values = reader.read_rows(arguments, steps.clone().map(|step| step.row))?;
        let mut touched = Vec::from_iter(groups.iter().map(|_| None::<S>));
        for (step, value) in steps.zip(values) {
            let accumulator = match &mut touched[step.group] {
                Some(accumulator) => accumulator,
                fresh => fresh.insert(decode(groups[step.group])?),
            };
            let apply = if step.retracts { given(&self.of.retract, "retract")? } else { &self.of.accumulate };
            apply(accumulator, value).map_err(failure)?;
        }
        let mut bytes = Vec::new();
        for (group, accumulator) in touched.iter().enumerate() {
            if let Some(accumulator) = accumulator {
                bytes.clear();
                data::encode(accumulator, &mut bytes)?;
                store(group, &bytes);
            }
        }
        Ok(())
    }

    fn merge(&self, earlier: &[u8], later: &[u8]) -> weir_dataflow::Result<Vec<u8>> {
        let mut all = data::decode(earlier)?;
        given(&self.of.merge, "merge")?(&mut all, data::decode(later)?).map_err(failure)?;
        data::encoded(&all)
    }

    fn finish(&self, groups: &[Option<&[u8]>]) -> weir_dataflow::Result<ArrayRef> {
        let results = groups.iter().map(|&group| (self.of.finish)(decode(group)?).map_err(failure));
        self.signature.column(&results.collect::<weir_dataflow::Result<Vec<_>>>()?)
    }
}

fn given<'a, T>(part: &'a Option<T>, verb: &str) -> weir_dataflow::Result<&'a T> {
    part.as_ref().ok_or_else(|| Error::invalid(format!("it has to {verb} here; give it a `{verb}`")))
}

fn decode<S: Default + DeserializeOwned>(bytes: Option<&[u8]>) -> weir_dataflow::Result<S> {
    bytes.map_or_else(|| Ok(S::default()), data::decode)
}

//! Aggregate functions that a job brings along. To weir their accumulators are only bytes.
//!
//! Invariant: a group's cell is a list of accumulators that together stand for its rows, oldest first. It
//! has more than one only after a merge has failed. Merging cannot report that, so the next use of the
//! group tries again and does; no failure is ever stored in a checkpoint.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use weir_dataflow::{Error, Result};
use weir_state::ShortBytes;

use super::accumulators::{Accumulators, Aggregator, Changes, Layout};
use super::cells;

/// What a user's function does with its encoded accumulators. `None` is the one for no rows.
pub trait Fold: Send + Sync {
    fn can_retract(&self) -> bool;

    fn can_merge(&self) -> bool;

    /// Applies the `steps` in order, and hands `store` each group's new accumulator.
    fn update(
        &self,
        arguments: &[ArrayRef],
        steps: &[FoldStep],
        groups: &[Option<&[u8]>],
        store: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<()>;

    fn merge(&self, earlier: &[u8], later: &[u8]) -> Result<Vec<u8>>;

    /// One result for each group.
    fn finish(&self, groups: &[Option<&[u8]>]) -> Result<ArrayRef>;
}

/// One row of arguments that enters or leaves a group.
#[derive(Clone, Copy, Debug)]
pub struct FoldStep {
    pub row: usize,
    pub group: usize,
    pub retracts: bool,
}

/// Within a job the name tells it from any other.
#[derive(Clone)]
pub struct UserAggregate {
    pub name: String,
    pub parameters: Vec<DataType>,
    pub result: DataType,
    pub fold: Arc<dyn Fold>,
}

impl UserAggregate {
    pub(super) fn check_retracts(&self) -> Result<()> {
        let needed = "rows leave its groups here, as they do with updating input, with an OVER frame that has \
                      a start, and with DISTINCT in a window";
        self.check(self.fold.can_retract(), "retract", needed)
    }

    pub(super) fn check_merges(&self, needed: &str) -> Result<()> {
        self.check(self.fold.can_merge(), "merge", needed)
    }

    fn check(&self, can: bool, verb: &str, needed: &str) -> Result<()> {
        if can {
            return Ok(());
        }
        let name = &self.name;
        Err(Error::invalid(format!("function {name} cannot {verb}, but {needed}; give it a `{verb}`")))
    }
}

impl fmt::Debug for UserAggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for UserAggregate {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for UserAggregate {}

impl Hash for UserAggregate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Debug)]
pub struct User {
    cell: usize,
    function: Arc<UserAggregate>,
}

impl User {
    pub fn new(function: &Arc<UserAggregate>, layout: &mut Layout) -> Self {
        Self { cell: layout.add_string(), function: function.clone() }
    }

    /// The one accumulator that `cell` stands for.
    fn settled<'a>(&self, cell: &'a [u8]) -> Result<Option<Cow<'a, [u8]>>> {
        let mut parts = cells::items(cell);
        let Some(first) = parts.next() else { return Ok(None) };
        let merge = |all: Cow<[u8]>, next| self.function.fold.merge(&all, next).map(Cow::Owned);
        parts.try_fold(Cow::Borrowed(first), merge).map(Some)
    }

    fn with_groups<T>(
        &self,
        groups: &[Accumulators],
        work: impl FnOnce(&[Option<&[u8]>]) -> Result<T>,
    ) -> Result<T> {
        let settled = groups.iter().map(|group| self.settled(&group.strings[self.cell]));
        let done = settled
            .collect::<Result<Vec<_>>>()
            .and_then(|all| work(&Vec::from_iter(all.iter().map(Option::as_deref))));
        done.map_err(|error| error.at(format_args!("function {}", self.function.name)))
    }
}

fn cell_of(accumulator: &[u8]) -> ShortBytes {
    let mut cell = ShortBytes::new();
    cells::push(&mut cell, &[accumulator]);
    cell
}

impl Aggregator for User {
    fn update(&self, arguments: &[ArrayRef], changes: Changes, groups: &mut [Accumulators]) -> Result<()> {
        let steps = changes.iter().map(|(row, group, weight)| FoldStep { row, group, retracts: weight < 0 });
        let (steps, mut updated) = (Vec::from_iter(steps), Vec::new());
        self.with_groups(groups, |before| {
            let mut store = |group, accumulator: &[u8]| updated.push((group, cell_of(accumulator)));
            self.function.fold.update(arguments, &steps, before, &mut store)
        })?;
        updated.into_iter().for_each(|(group, cell)| groups[group].strings[self.cell] = cell);
        Ok(())
    }

    fn merge(&self, into: &mut Accumulators, from: &Accumulators) {
        let cell = &mut into.strings[self.cell];
        cell.extend_from_slice(&from.strings[self.cell]);
        if let Ok(Some(Cow::Owned(merged))) = self.settled(cell) {
            *cell = cell_of(&merged);
        }
    }

    fn finish(&self, groups: &[Accumulators]) -> Result<ArrayRef> {
        self.with_groups(groups, |groups| self.function.fold.finish(groups))
    }
}

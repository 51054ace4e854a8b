//! A list of aggregate calls, evaluated a column at a time over many groups. Every operator that
//! aggregates shares it, and decides only what a group is and when to emit it.
//!
//! Invariant: a group's [`Accumulators`] alone give its results. A call that must remember more than
//! it returns, such as a count of distinct values, keeps that in state tables, which [`Groups`] owns.
//!
//! To add a function, name it in [`function`], implement [`Aggregator`], and bind it in [`aggregator`].

mod accumulators;
mod bag;
mod call;
mod cells;
mod distinct;
mod edge;
mod expand;
mod extreme;
mod function;
mod group;
mod groups;
mod hash;
mod list;
mod spread;
mod sum;
mod user;

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Schema};
use weir_dataflow::{Batch, Error, Result};
use weir_state::Value;

pub(crate) use self::accumulators::Accumulators;
use self::accumulators::{Aggregator, Changes, Layout};
pub use self::call::AggregateCall;
use self::distinct::{Distinct, Mark};
pub use self::expand::Expand;
pub use self::function::{AggregateFunction, Fractions};
pub use self::group::GroupAggregate;
pub(crate) use self::groups::Groups;
pub use self::hash::{HashAggregate, Phase};
pub use self::user::{Fold, FoldStep, UserAggregate};
use crate::columns::{check_key_types, type_list, type_of};
pub use crate::hashed::Firsts;

#[derive(Debug)]
pub(crate) struct Aggregation {
    calls: Vec<Call>,
    distincts: Vec<Distinct>,
    layout: Layout,
}

#[derive(Debug)]
struct Call {
    call: AggregateCall,
    argument_types: Vec<DataType>,
    result_type: DataType,
    aggregator: Box<dyn Aggregator>,
    /// Which of the layout's tables are the aggregator's.
    tables: Range<usize>,
    /// Present for DISTINCT.
    mark: Option<Mark>,
}

impl Aggregation {
    /// For an input that only inserts.
    pub fn new(input: &Schema, calls: Vec<AggregateCall>) -> Result<Self> {
        Self::for_groups(input, false, calls)
    }

    pub fn for_groups(input: &Schema, input_retracts: bool, calls: Vec<AggregateCall>) -> Result<Self> {
        let (mut layout, mut distincts) = (Layout::new(input_retracts), Vec::new());
        let bind = |call: AggregateCall| {
            if let Some(filter) = call.filter
                && *type_of(input, filter)? != DataType::Boolean
            {
                return Err(Error::invalid("the condition of a FILTER must be a BOOLEAN"));
            }
            let argument_types = call.argument_types(input)?;
            let result_type = call.function.result_type(&argument_types)?;
            if call.distinct {
                check_key_types(&argument_types)?;
            }
            if let AggregateFunction::User(function) = &call.function
                && input_retracts
            {
                function.check_retracts()?;
            }
            let first_table = layout.tables;
            let aggregator = aggregator(&call.function, &argument_types, &result_type, &mut layout);
            let tables = first_table..layout.tables;
            let mark = call.distinct.then(|| Mark::assign(&call, &mut distincts, &mut layout));
            Ok(Call { call, argument_types, result_type, aggregator, tables, mark })
        };
        let calls = calls.into_iter().map(bind).collect::<Result<_>>()?;
        Ok(Self { calls, distincts, layout })
    }

    pub fn result_types(&self) -> impl Iterator<Item = DataType> {
        self.calls.iter().map(|call| call.result_type.clone())
    }

    /// For a `state_schema`.
    pub fn describe(&self) -> String {
        let describe = |call: &Call| {
            let mark = call.mark.map_or_else(String::new, |mark| format!("{mark} "));
            format!("{}({mark}{})", call.call.function.name(), type_list(&call.argument_types))
        };
        self.calls.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    /// Whether some call is not [plain](AggregateCall::is_plain). Only [`Groups`] can then apply rows.
    pub fn has_tables(&self) -> bool {
        self.table_count() > 1
    }

    /// Refuses a function that cannot [merge](Self::merge). `needed` says why it would have to.
    pub fn check_merges(&self, needed: &str) -> Result<()> {
        self.calls.iter().try_for_each(|call| match &call.call.function {
            AggregateFunction::User(function) => function.check_merges(needed),
            _ => Ok(()),
        })
    }

    /// The number of table ids that [`Groups`] takes.
    pub fn table_count(&self) -> usize {
        1 + self.layout.tables + self.distincts.len()
    }

    /// Gives `group` the state for no rows.
    pub fn reset(&self, group: &mut Accumulators) {
        self.layout.reset(group);
    }

    /// Readies groups that come from state, where one that has no rows has no cells either.
    pub fn prepare(&self, groups: &mut [Accumulators]) {
        groups.iter_mut().filter(|group| group.is_empty()).for_each(|group| self.reset(group));
    }

    /// Adds each row of `batch`, which only inserts, to the group that `group_of` names.
    pub fn insert(&self, batch: &Batch, group_of: &[u32], groups: &mut [Accumulators]) -> Result<()> {
        check_inserts(batch)?;
        self.update(batch, group_of, groups)
    }

    /// The same for a batch that may retract, if the calls were planned for that.
    pub fn update(&self, batch: &Batch, group_of: &[u32], groups: &mut [Accumulators]) -> Result<()> {
        if self.has_tables() {
            return Err(Error::invalid("an aggregate that needs tables of its own was planned without"));
        }
        let rows = self.count_rows(batch, group_of, groups)?;
        self.each_call(batch, &rows, |call, arguments, weights| {
            call.aggregator.update(arguments, Changes { group_of, weights }, groups)
        })
    }

    /// The rows of `from` came after those of `into`.
    pub fn merge(&self, into: &mut Accumulators, from: &Accumulators) {
        if !from.is_empty() {
            into.words[0] += from.rows();
            self.calls.iter().for_each(|call| call.aggregator.merge(into, from));
        }
    }

    /// One column for each call, with one row for each group.
    pub fn finish(&self, groups: &[Accumulators]) -> Result<Vec<ArrayRef>> {
        self.calls.iter().map(|call| call.aggregator.finish(groups)).collect()
    }

    /// Returns each row's weight. As in Flink, a retraction from a group that has no rows is ignored: a
    /// changelog may begin after the row that it deletes was inserted.
    fn count_rows(&self, batch: &Batch, group_of: &[u32], groups: &mut [Accumulators]) -> Result<Vec<i8>> {
        if !self.layout.input_retracts {
            check_inserts(batch)?;
        }
        let weigh = |(row, &group): (usize, &u32)| {
            let rows = &mut groups[group as usize].words[0];
            let weight = if batch.kind(row).retracts() { -i8::from(*rows > 0) } else { 1 };
            *rows += i64::from(weight);
            weight
        };
        Ok(group_of.iter().enumerate().map(weigh).collect())
    }

    /// Hands `update` each call with its arguments, and the weights of the `rows` that count for it.
    fn each_call(
        &self,
        batch: &Batch,
        rows: &[i8],
        mut update: impl FnMut(&Call, &[ArrayRef], &mut [i8]) -> Result<()>,
    ) -> Result<()> {
        let (mut weights, mut arguments) = (rows.to_vec(), Vec::new());
        for call in &self.calls {
            weights.copy_from_slice(rows);
            arguments.clear();
            arguments.extend(call.call.arguments.iter().map(|&column| batch.rows().column(column).clone()));
            if call.call.function.skips_nulls() {
                for nulls in arguments.iter().filter_map(|argument| argument.logical_nulls()) {
                    keep_only(&mut weights, nulls.inner());
                }
            }
            if let Some(filter) = call.call.filter {
                keep_only(&mut weights, &passing(batch, filter));
            }
            update(call, &arguments, &mut weights)?;
        }
        Ok(())
    }
}

/// `function` has accepted the `arguments`.
fn aggregator(
    function: &AggregateFunction,
    arguments: &[DataType],
    result: &DataType,
    layout: &mut Layout,
) -> Box<dyn Aggregator> {
    use AggregateFunction as F;
    match function {
        F::Count => Box::new(sum::Count::new(layout)),
        F::Sum | F::Sum0 | F::Avg => sum::sum(function, &arguments[0], result, layout),
        F::Min | F::Max => Box::new(extreme::Extreme::new(result, *function == F::Max, layout)),
        F::FirstValue | F::LastValue => Box::new(edge::Edge::new(result, *function == F::LastValue, layout)),
        F::VarPop | F::VarSamp | F::StddevPop | F::StddevSamp => {
            Box::new(spread::Spread::new(function, result, layout))
        }
        F::SingleValue | F::ListAgg(_) | F::ArrayAgg | F::JsonArrayAgg => {
            Box::new(list::List::new(function, &arguments[0], layout))
        }
        F::Percentile(_) | F::Collect | F::JsonObjectAgg => Box::new(bag::Bag::new(function, result, layout)),
        F::User(function) => Box::new(user::User::new(function, layout)),
    }
}

fn check_inserts(batch: &Batch) -> Result<()> {
    if batch.kinds().is_some_and(|kinds| kinds.iter().any(|kind| kind.retracts())) {
        return Err(Error::invalid("an aggregate that was planned for inserts received a retraction"));
    }
    Ok(())
}

/// The rows in which the column `filter` is true.
pub(crate) fn passing(batch: &Batch, filter: usize) -> BooleanBuffer {
    let column = batch.rows().column(filter);
    let values = column.as_boolean().values();
    column.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

fn keep_only(weights: &mut [i8], keep: &BooleanBuffer) {
    weights.iter_mut().zip(keep).for_each(|(weight, keep)| *weight *= i8::from(keep));
}

//! GROUP BY in batch mode, which emits each group once.
//!
//! Where the calls can be merged, a [partial](Phase::Partial) aggregate before the exchange sends on each group's
//! accumulators in place of its rows. It never spills, since it may emit a group as often as it likes.

mod table;

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use weir_dataflow::{Batch, Error, Operator, OperatorContext, OperatorFactory, Output, Result};

use self::table::GroupTable;
use super::{AggregateCall, Aggregation};
use crate::columns::{KeyColumns, check_output};
use crate::hashed::{Budget, Spilling, Table, keys_of};

/// With more groups, a partial aggregate would lose more time to cache misses than it saves the exchange.
const MOST_PARTIAL_GROUPS: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// From rows to results.
    Whole,
    /// From any of the rows to keys and a column of BYTES.
    Partial,
    /// From those to results.
    Final,
}

/// A result is the key columns, and then one column for each call. Unless the aggregate is partial, its input must
/// be partitioned by the keys. Without keys there is a result even for no rows.
#[derive(Clone, Debug)]
pub struct HashAggregate {
    phase: Phase,
    keys: KeyColumns,
    aggregation: Arc<Aggregation>,
    schema: SchemaRef,
}

impl HashAggregate {
    /// In every phase, `keys` and `calls` name columns of the `rows` that are grouped. `schema` names the output
    /// columns. No call is DISTINCT: that takes [`Firsts`](super::Firsts).
    pub fn new(
        phase: Phase,
        rows: &Schema,
        keys: Vec<usize>,
        calls: Vec<AggregateCall>,
        schema: SchemaRef,
    ) -> Result<Self> {
        let (mut keys, aggregation) = (KeyColumns::new(rows, keys)?, Aggregation::new(rows, calls)?);
        if aggregation.has_tables() {
            return Err(Error::invalid(
                "a DISTINCT call was planned without a step that finds the first rows",
            ));
        }
        let mut types = keys.types.clone();
        match phase {
            Phase::Partial => types.push(DataType::Binary),
            Phase::Whole | Phase::Final => types.extend(aggregation.result_types()),
        }
        check_output(&schema, &types)?;
        if phase == Phase::Final {
            aggregation.check_merges("its groups are computed in parts")?;
            keys.columns = (0..keys.types.len()).collect();
        }
        Ok(Self { phase, keys, aggregation: Arc::new(aggregation), schema })
    }
}

impl OperatorFactory for HashAggregate {
    fn spills(&self) -> bool {
        !self.keys.types.is_empty()
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let (table, keys) =
            (GroupTable::new(self.clone(), context.task.batch_rows), self.keys.columns.clone());
        Ok(match self.phase {
            Phase::Partial => Box::new(Partial { table, keys, budget: Budget::new(&context) }),
            Phase::Whole | Phase::Final => Box::new(Spilling::new(table, vec![keys], context)),
        })
    }
}

struct Partial {
    table: GroupTable,
    keys: Vec<usize>,
    budget: Budget,
}

impl Operator for Partial {
    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        self.table.add(input, batch.rows(), &keys_of(batch.rows(), &self.keys)?, out)?;
        let fits = self.keys.is_empty() || self.budget.allows(self.table.bytes());
        if fits && self.table.index().len() < MOST_PARTIAL_GROUPS {
            Ok(())
        } else {
            self.end_input(input, out)
        }
    }

    fn end_input(&mut self, _: usize, out: &mut dyn Output) -> Result<()> {
        self.table.finish(out)?;
        self.budget.release();
        Ok(())
    }
}

//! INTERSECT, EXCEPT and DISTINCT in batch mode.
//!
//! Invariant: the second input is counted first, so one number for each key decides on a row of the first input
//! as soon as that comes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Operator, OperatorContext, OperatorFactory, Output, Result};

use super::counts::Counts;
use super::{KeyIndex, Spilling, Table};
use crate::aggregate::passing;
use crate::columns::{KeyColumns, check_output, column_types};
use crate::join::SetKind;

/// Both inputs have the columns of the output, and must be partitioned by all of them.
#[derive(Clone, Debug)]
pub struct HashSetOperation {
    kind: SetKind,
    columns: KeyColumns,
}

/// Adds a BOOLEAN column, which is true in the first row of each key. As the FILTER of an aggregate call, that
/// makes the call DISTINCT. Rows of one key must come to one task.
#[derive(Clone, Debug)]
pub struct Firsts {
    keys: KeyColumns,
    filter: Option<usize>,
    schema: SchemaRef,
}

impl HashSetOperation {
    pub fn new(kind: SetKind, schema: &Schema) -> Result<Self> {
        Ok(Self { kind, columns: KeyColumns::new(schema, (0..schema.fields().len()).collect())? })
    }
}

impl Firsts {
    /// Only rows in which the BOOLEAN column `filter` is true count. `schema` names the output columns.
    pub fn new(input: &Schema, keys: Vec<usize>, filter: Option<usize>, schema: SchemaRef) -> Result<Self> {
        check_output(&schema, &[column_types(input), vec![DataType::Boolean]].concat())?;
        Ok(Self { keys: KeyColumns::new(input, keys)?, filter, schema })
    }
}

impl OperatorFactory for HashSetOperation {
    fn spills(&self) -> bool {
        true
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Tally::start(Rule::Set(self.kind), &self.columns, 2, context))
    }
}

impl OperatorFactory for Firsts {
    fn spills(&self) -> bool {
        true
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Tally::start(Rule::Firsts(self.clone()), &self.keys, 1, context))
    }
}

enum Rule {
    Set(SetKind),
    Firsts(Firsts),
}

struct Tally {
    rule: Rule,
    counts: Counts,
}

impl Tally {
    fn start(rule: Rule, keys: &KeyColumns, inputs: usize, context: OperatorContext) -> Box<dyn Operator> {
        let tally = Self { rule, counts: Counts::new(keys, &context) };
        Box::new(Spilling::new(tally, vec![keys.columns.clone(); inputs], context))
    }

    /// Whether each row passes. Those that are not `eligible` neither pass nor count.
    fn judge(&mut self, kind: SetKind, keys: &Keys, eligible: impl Fn(usize) -> bool) -> BooleanArray {
        let Counts { index, values, .. } = &mut self.counts;
        let numbers: Vec<_> = match kind {
            SetKind::Except => index.add(keys).into_iter().map(Some).collect(),
            _ => index.find(keys),
        };
        values.resize(index.len(), 0);
        let mut passes = |row: usize| {
            let mut absent = 0;
            let count = numbers[row].map_or(&mut absent, |number| &mut values[number as usize]);
            let found = *count > 0;
            *count = match kind {
                SetKind::Intersect => 0,
                SetKind::Except => 1,
                SetKind::IntersectAll | SetKind::ExceptAll => *count - i64::from(found),
            };
            found == matches!(kind, SetKind::Intersect | SetKind::IntersectAll)
        };
        BooleanBuffer::collect_bool(keys.len(), |row| eligible(row) && passes(row)).into()
    }
}

impl Table for Tally {
    fn index(&self) -> &KeyIndex {
        &self.counts.index
    }

    fn bytes(&self) -> usize {
        self.counts.bytes()
    }

    fn add(&mut self, input: usize, rows: &RecordBatch, keys: &Keys, out: &mut dyn Output) -> Result<()> {
        if input == 1 {
            self.counts.add(keys, std::iter::repeat(1));
            return Ok(());
        }
        let batch = Batch::inserts(rows.clone());
        let result = match &self.rule {
            &Rule::Set(kind) => batch.filter(&self.judge(kind, keys, |_| true))?,
            Rule::Firsts(Firsts { filter, schema, .. }) => {
                let (eligible, schema) = (filter.map(|filter| passing(&batch, filter)), schema.clone());
                let marks =
                    self.judge(SetKind::Except, keys, |row| eligible.as_ref().is_none_or(|it| it.value(row)));
                batch.with_columns(schema, [rows.columns(), &[Arc::new(marks) as ArrayRef]].concat())?
            }
        };
        if result.is_empty() { Ok(()) } else { out.emit(result) }
    }

    fn unload(&mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        self.counts.unload(emit)
    }

    fn load(&mut self, entries: &RecordBatch, keys: &Keys) -> Result<()> {
        self.counts.load(entries, keys);
        Ok(())
    }

    fn finish(&mut self, _: &mut dyn Output) -> Result<()> {
        self.counts.take();
        Ok(())
    }
}

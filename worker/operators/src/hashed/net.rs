//! The rows that a changelog leaves, in batch mode.
//!
//! Invariant: a row's count is a sum, so its changes may come in any order.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::SchemaRef;
use weir_dataflow::key::{self, Keys};
use weir_dataflow::{Batch, Error, Operator, OperatorContext, OperatorFactory, Output, Result};

use super::counts::Counts;
use super::{KeyIndex, Spilling, Table, cuts};
use crate::batches::unnamed_rows;
use crate::columns::KeyColumns;

/// The input must be partitioned by all its columns. It fails if a row is deleted more often than inserted.
#[derive(Clone, Debug)]
pub struct NetRows {
    table: String,
    schema: SchemaRef,
    columns: KeyColumns,
}

impl NetRows {
    pub fn new(table: &str, schema: SchemaRef) -> Result<Self> {
        let columns = KeyColumns::new(&schema, (0..schema.fields().len()).collect())?;
        Ok(Self { table: table.into(), schema, columns })
    }
}

impl OperatorFactory for NetRows {
    fn spills(&self) -> bool {
        true
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let netting = Netting { plan: self.clone(), counts: Counts::new(&self.columns, &context) };
        Ok(Box::new(Spilling::new(netting, vec![self.columns.columns.clone()], context)))
    }
}

struct Netting {
    plan: NetRows,
    counts: Counts,
}

impl Table for Netting {
    fn index(&self) -> &KeyIndex {
        &self.counts.index
    }

    fn bytes(&self) -> usize {
        self.counts.bytes()
    }

    /// With a last column of 1 or -1, so that a change has the form of an entry.
    fn rows_of(batch: &Batch) -> Result<RecordBatch> {
        let signs = (0..batch.len()).map(|row| if batch.kind(row).retracts() { -1 } else { 1 });
        let signs: ArrayRef = Arc::new(Int64Array::from_iter_values(signs));
        unnamed_rows([batch.rows().columns(), &[signs]].concat())
    }

    fn add(&mut self, _: usize, rows: &RecordBatch, keys: &Keys, _: &mut dyn Output) -> Result<()> {
        self.load(rows, keys)
    }

    fn unload(&mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        self.counts.unload(emit)
    }

    fn load(&mut self, entries: &RecordBatch, keys: &Keys) -> Result<()> {
        self.counts.load(entries, keys);
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        let NetRows { table, schema, columns } = &self.plan;
        let ((index, counts), batch_rows) = (self.counts.take(), self.counts.batch_rows);
        if counts.iter().any(|&count| count < 0) {
            return Err(Error::invalid(format!(
                "table `{table}` deletes or updates a row that it does not have; read its changelog from the \
                 start, and no metadata that differs between the changes of one row"
            )));
        }
        let mut copies = (0..).zip(counts).flat_map(|(row, count)| repeat_n(index.key(row), count as usize));
        loop {
            let next = Vec::from_iter(copies.by_ref().take(batch_rows));
            if next.is_empty() {
                return Ok(());
            }
            for cut in cuts(next.len(), batch_rows, |row| next[row].len()) {
                let rows = key::decode(&columns.types, next[cut].iter().copied())?;
                out.emit(Batch::inserts(RecordBatch::try_new(schema.clone(), rows)?))?;
            }
        }
    }
}

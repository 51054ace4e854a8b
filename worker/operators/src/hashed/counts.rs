//! A number for each key.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Int64Type};
use weir_dataflow::key::{self, Keys};
use weir_dataflow::{OperatorContext, Result};

use super::{KeyIndex, cuts};
use crate::batches::unnamed_rows;
use crate::columns::KeyColumns;

pub struct Counts {
    pub index: KeyIndex,
    /// By the keys' numbers.
    pub values: Vec<i64>,
    pub batch_rows: usize,
    key_types: Vec<DataType>,
}

impl Counts {
    pub fn new(keys: &KeyColumns, context: &OperatorContext) -> Self {
        let (key_types, batch_rows) = (keys.types.clone(), context.task.batch_rows);
        Self { index: KeyIndex::default(), values: Vec::new(), batch_rows, key_types }
    }

    pub fn bytes(&self) -> usize {
        self.index.bytes() + self.values.capacity() * size_of::<i64>()
    }

    pub fn add(&mut self, keys: &Keys, amounts: impl Iterator<Item = i64>) {
        let numbers = self.index.add(keys);
        self.values.resize(self.index.len(), 0);
        numbers.into_iter().zip(amounts).for_each(|(number, amount)| self.values[number as usize] += amount);
    }

    pub fn take(&mut self) -> (KeyIndex, Vec<i64>) {
        (std::mem::take(&mut self.index), std::mem::take(&mut self.values))
    }

    /// As rows of a key and its number.
    pub fn unload(&mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let (index, counts) = self.take();
        cuts(counts.len(), self.batch_rows, |number| index.key(number).len()).try_for_each(|cut| {
            let mut columns = key::decode(&self.key_types, cut.clone().map(|number| index.key(number)))?;
            columns.push(Arc::new(Int64Array::from(counts[cut].to_vec())));
            emit(unnamed_rows(columns)?)
        })
    }

    /// Adds rows of that form.
    pub fn load(&mut self, entries: &RecordBatch, keys: &Keys) {
        let amounts = entries.column(self.key_types.len()).as_primitive::<Int64Type>();
        self.add(keys, amounts.values().iter().copied());
    }
}

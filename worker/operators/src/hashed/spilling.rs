//! Runs a table of one entry for each key within the budget.
//!
//! A table that outgrows it is unloaded into partitions, and all later rows follow it there. At the end each
//! partition is run in the same way, its entries first. Invariant: a key's entry sees its rows in their order, and
//! is never merged with another, so any state can spill. Only a single entry can exceed the budget.

use arrow::array::RecordBatch;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Error, InputSize, Operator, OperatorContext, Output, Result, Spill, TaskContext};

use super::{Budget, KeyIndex, Partitions, keys_of};

pub trait Table: Send {
    fn index(&self) -> &KeyIndex;

    /// Those of the index too.
    fn bytes(&self) -> usize;

    /// What [`add`](Self::add) is to get of a batch.
    fn rows_of(batch: &Batch) -> Result<RecordBatch> {
        Ok(batch.rows().clone())
    }

    fn add(&mut self, input: usize, rows: &RecordBatch, keys: &Keys, out: &mut dyn Output) -> Result<()>;

    /// Hands over the entries as rows that start with their keys, and is then empty.
    fn unload(&mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()>;

    /// Takes back entries whose keys it does not have.
    fn load(&mut self, entries: &RecordBatch, keys: &Keys) -> Result<()>;

    /// No more rows of its keys will come. It is then empty.
    fn finish(&mut self, out: &mut dyn Output) -> Result<()>;
}

/// Reads its inputs from the last to the first.
pub struct Spilling<T> {
    table: T,
    /// The key columns of each input, and then those of the entries.
    keys: Vec<Vec<usize>>,
    /// Once the table has been unloaded, in the same order.
    spilled: Option<Vec<Partitions>>,
    level: u64,
    budget: Budget,
    spill: Spill,
    task: TaskContext,
}

impl<T: Table> Spilling<T> {
    /// `keys` has the key columns of each input.
    pub fn new(table: T, mut keys: Vec<Vec<usize>>, context: OperatorContext) -> Self {
        keys.push((0..keys[0].len()).collect());
        let (budget, OperatorContext { spill, task, .. }) = (Budget::new(&context), context);
        Self { table, keys, spilled: None, level: 0, budget, spill, task }
    }

    fn add(&mut self, input: usize, rows: &RecordBatch, out: &mut dyn Output) -> Result<()> {
        let (keys, entries) = (keys_of(rows, &self.keys[input])?, self.keys.len() - 1);
        match &mut self.spilled {
            Some(spilled) => return spilled[input].write(rows, &keys),
            None if input == entries => self.table.load(rows, &keys)?,
            None => self.table.add(input, rows, &keys, out)?,
        }
        if !self.budget.allows(self.table.bytes()) && self.table.index().len() > 1 {
            let all = self.keys.iter().map(|_| Partitions::new(&self.spill, self.level));
            let spilled = &mut self.spilled.insert(all.collect())[entries];
            self.table.unload(&mut |rows| spilled.write(&rows, &keys_of(&rows, &self.keys[entries])?))?;
            self.budget.release();
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        let Some(spilled) = self.spilled.take() else { return self.table.finish(out) };
        let mut inputs: Vec<_> = spilled.into_iter().map(Partitions::finish).collect::<Result<_>>()?;
        self.level += 1;
        for _ in 0..Partitions::COUNT {
            for (input, partitions) in inputs.iter_mut().enumerate().rev() {
                for rows in partitions.remove(0).read()? {
                    if self.task.cancel.is_cancelled() {
                        return Err(Error::cancelled());
                    }
                    self.add(input, &rows?, out)?;
                }
            }
            self.finish(out)?;
        }
        self.level -= 1;
        Ok(())
    }
}

impl<T: Table> Operator for Spilling<T> {
    fn order_inputs(&mut self, sizes: &[InputSize]) -> Vec<usize> {
        (0..sizes.len()).rev().collect()
    }

    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        self.add(input, &T::rows_of(&batch)?, out)
    }

    fn end_input(&mut self, input: usize, out: &mut dyn Output) -> Result<()> {
        if input == 0 {
            self.finish(out)?;
            self.budget.release();
        }
        Ok(())
    }
}

//! The join of batch mode: the smaller input is [held](held) in memory, and the other passes by.
//!
//! If the smaller one does not fit, both go to disk in partitions, and each pair of those is joined in the same way.
//! Where parting hardly helps, as with one hot key, the smaller side is held a block at a time, and the other is
//! read once for each block. Invariant: a row is emitted alone only after it has met all its possible partners.

mod held;
mod results;

use std::mem::take;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use weir_dataflow::{Batch, InputSize, Operator, OperatorContext, OperatorFactory, Output, Result};

use self::held::Held;
use self::results::Results;
use super::Join;
use crate::hashed::{Budget, Partition, Partitions, keys_of};
use crate::spool::bytes_of;

/// Both inputs only insert. Without keys every pair of rows meets, so one input may be broadcast in place of being
/// partitioned, unless its rows can stand alone in the result.
#[derive(Clone, Debug)]
pub struct HashJoin(pub Join);

impl OperatorFactory for HashJoin {
    fn spills(&self) -> bool {
        true
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let keys = (0..self.0.null_safe.len()).collect();
        let shared = Shared { join: self.0.clone(), keys, budget: Budget::new(&context), context };
        Ok(Box::new(Running { shared, first: 0, stage: Stage::Gathering(Block::default()) }))
    }
}

struct Running {
    shared: Shared,
    /// The input that comes first.
    first: usize,
    stage: Stage,
}

enum Stage {
    Gathering(Block),
    Holding(Box<Held>),
    Spilled(Box<[Partitions; 2]>),
}

/// What every stage works with.
struct Shared {
    join: Join,
    keys: Vec<usize>,
    budget: Budget,
    context: OperatorContext,
}

/// Rows that are to be held.
#[derive(Default)]
struct Block {
    batches: Vec<RecordBatch>,
    cost: usize,
}

impl Block {
    /// Returns the memory that holding the block would take.
    fn push(&mut self, rows: RecordBatch) -> usize {
        self.cost += Held::cost(rows.num_rows(), bytes_of(&rows));
        self.batches.push(rows);
        self.cost
    }
}

impl Operator for Running {
    fn order_inputs(&mut self, sizes: &[InputSize]) -> Vec<usize> {
        let cost = |side: usize| Held::cost(sizes[side].rows as usize, sizes[side].bytes as usize);
        self.first = usize::from(cost(1) <= cost(0));
        vec![self.first, 1 - self.first]
    }

    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let (shared, rows) = (&mut self.shared, batch.rows());
        match &mut self.stage {
            Stage::Gathering(block) => {
                if !shared.budget.allows(block.push(rows.clone())) {
                    let mut sides = shared.partitions(0);
                    take(block).batches.iter().try_for_each(|rows| shared.write(&mut sides[input], rows))?;
                    shared.budget.release();
                    self.stage = Stage::Spilled(Box::new(sides));
                }
                Ok(())
            }
            Stage::Holding(held) => {
                let mut results = shared.results(out);
                let matched = held.meet(rows, &mut results)?;
                results.alone(input, rows, &matched)
            }
            Stage::Spilled(sides) => shared.write(&mut sides[input], rows),
        }
    }

    fn end_input(&mut self, input: usize, out: &mut dyn Output) -> Result<()> {
        if input == self.first {
            if let Stage::Gathering(block) = &mut self.stage {
                self.stage =
                    Stage::Holding(Box::new(Held::new(&self.shared.join, input, take(block).batches)?));
            }
            return Ok(());
        }
        match std::mem::replace(&mut self.stage, Stage::Gathering(Block::default())) {
            Stage::Gathering(_) => {}
            Stage::Holding(held) => held.finish(&mut self.shared.results(out))?,
            Stage::Spilled(sides) => self.shared.join_partitions(*sides, 0, out)?,
        }
        self.shared.budget.release();
        Ok(())
    }
}

impl Shared {
    fn results<'a>(&'a self, out: &'a mut dyn Output) -> Results<'a> {
        Results { join: &self.join, task: &self.context.task, out }
    }

    fn partitions(&self, level: u64) -> [Partitions; 2] {
        [0, 1].map(|_| Partitions::new(&self.context.spill, level))
    }

    fn write(&self, partitions: &mut Partitions, rows: &RecordBatch) -> Result<()> {
        partitions.write(rows, &keys_of(rows, &self.keys)?)
    }

    fn join_partitions(
        &mut self,
        [left, right]: [Partitions; 2],
        level: u64,
        out: &mut dyn Output,
    ) -> Result<()> {
        let (left, right) = (left.finish()?, right.finish()?);
        let total: usize = left.iter().chain(&right).map(|partition| partition.rows).sum();
        for pair in left.into_iter().zip(right) {
            let pair = <[Partition; 2]>::from(pair);
            let costs = pair.each_ref().map(|partition| Held::cost(partition.rows, partition.bytes));
            let (smaller, has_shrunk) =
                (usize::from(costs[1] <= costs[0]), (pair[0].rows + pair[1].rows) * 4 < total * 3);
            if self.budget.allows(costs[smaller]) || !has_shrunk {
                self.join_blocks(pair, smaller, out)?;
                continue;
            }
            self.budget.release();
            let mut sides = self.partitions(level + 1);
            for (partition, parts) in pair.into_iter().zip(&mut sides) {
                partition.read()?.try_for_each(|rows| self.write(parts, &rows?))?;
            }
            self.join_partitions(sides, level + 1, out)?;
        }
        Ok(())
    }

    /// Holds as much of side number `smaller` at a time as fits.
    fn join_blocks(&mut self, mut pair: [Partition; 2], smaller: usize, out: &mut dyn Output) -> Result<()> {
        pair.swap(0, smaller);
        let [own, other] = &pair;
        let (mut unread, mut is_last) = (own.read()?.peekable(), false);
        // For each batch of the other side, the rows that have had a match.
        let mut so_far: Vec<BooleanBuffer> = Vec::new();
        while !is_last {
            let mut block = Block::default();
            while let Some(rows) = unread.next()
                && self.budget.allows(block.push(rows?))
            {}
            is_last = unread.peek().is_none();
            let mut held = Held::new(&self.join, smaller, block.batches)?;
            let mut results = self.results(out);
            for (number, rows) in other.read()?.enumerate() {
                let rows = rows?;
                let matched = held.meet(&rows, &mut results)?;
                match so_far.get_mut(number) {
                    Some(earlier) => *earlier = &*earlier | &matched,
                    None => so_far.push(matched),
                }
                if is_last {
                    results.alone(1 - smaller, &rows, &so_far[number])?;
                }
            }
            held.finish(&mut results)?;
        }
        Ok(())
    }
}

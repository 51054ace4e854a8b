//! The groups of a hash aggregate, in memory.
//!
//! Invariant: a batch costs no more with more groups, because the functions see only those that it has rows of.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, RecordBatch};
use weir_dataflow::key::{self, Keys};
use weir_dataflow::{Batch, Output, Result};
use weir_state::Value;

use super::{HashAggregate, Phase};
use crate::aggregate::{Accumulators, Aggregation, cells};
use crate::batches::{rows_of, unnamed_rows};
use crate::hashed::{KeyIndex, Table, cuts};

const UNTOUCHED: u32 = u32::MAX;

pub struct GroupTable {
    plan: HashAggregate,
    batch_rows: usize,
    index: KeyIndex,
    groups: Vec<Accumulators>,
    heap_bytes: usize,
    /// For each group, its place among those of the batch in hand.
    places: Vec<u32>,
}

impl GroupTable {
    pub fn new(plan: HashAggregate, batch_rows: usize) -> Self {
        Self {
            plan,
            batch_rows,
            index: KeyIndex::default(),
            groups: Vec::new(),
            heap_bytes: 0,
            places: Vec::new(),
        }
    }

    /// Hands `change` the groups of `keys`, and for each key the place of its group among those.
    fn change(
        &mut self,
        keys: &Keys,
        change: impl FnOnce(&Aggregation, &[u32], &mut [Accumulators]) -> Result<()>,
    ) -> Result<()> {
        let (mut group_of, mut numbers) = (self.index.add(keys), Vec::new());
        self.groups.resize_with(self.index.len(), Accumulators::default);
        self.places.resize(self.index.len(), UNTOUCHED);
        for group in &mut group_of {
            let place = &mut self.places[*group as usize];
            if *place == UNTOUCHED {
                *place = numbers.len() as u32;
                numbers.push(*group as usize);
            }
            *group = *place;
        }
        let mut touched = Vec::from_iter(numbers.iter().map(|&number| take(&mut self.groups[number])));
        self.heap_bytes -= touched.iter().map(Value::heap_bytes).sum::<usize>();
        self.plan.aggregation.prepare(&mut touched);
        change(&self.plan.aggregation, &group_of, &mut touched)?;
        for (number, group) in numbers.into_iter().zip(touched) {
            self.heap_bytes += group.heap_bytes();
            (self.groups[number], self.places[number]) = (group, UNTOUCHED);
        }
        Ok(())
    }

    /// Hands `emit` the key columns of some groups at a time, with those groups.
    fn drain(&mut self, mut emit: impl FnMut(Vec<ArrayRef>, &[Accumulators]) -> Result<()>) -> Result<()> {
        let Self { index, groups, .. } =
            std::mem::replace(self, Self::new(self.plan.clone(), self.batch_rows));
        let bytes = |number: usize| index.key(number).len() + groups[number].heap_bytes();
        cuts(groups.len(), self.batch_rows, bytes).try_for_each(|cut| {
            emit(key::decode(&self.plan.keys.types, cut.clone().map(|it| index.key(it)))?, &groups[cut])
        })
    }
}

impl Table for GroupTable {
    fn index(&self) -> &KeyIndex {
        &self.index
    }

    fn bytes(&self) -> usize {
        let each = size_of::<Accumulators>() + size_of::<u32>();
        self.index.bytes() + self.groups.capacity() * each + self.heap_bytes
    }

    fn add(&mut self, _: usize, rows: &RecordBatch, keys: &Keys, _: &mut dyn Output) -> Result<()> {
        if self.plan.phase == Phase::Final {
            return self.load(rows, keys);
        }
        let batch = Batch::inserts(rows.clone());
        self.change(keys, |aggregation, group_of, groups| aggregation.insert(&batch, group_of, groups))
    }

    fn unload(&mut self, emit: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        self.drain(|mut columns, groups| {
            columns.push(encode(groups)?);
            emit(unnamed_rows(columns)?)
        })
    }

    fn load(&mut self, entries: &RecordBatch, keys: &Keys) -> Result<()> {
        let encoded = entries.column(self.plan.keys.types.len()).as_binary::<i32>();
        self.change(keys, |aggregation, group_of, groups| {
            let mut part = Accumulators::default();
            aggregation.reset(&mut part);
            for (row, &group) in group_of.iter().enumerate() {
                decode(encoded.value(row), &mut part)?;
                aggregation.merge(&mut groups[group as usize], &part);
            }
            Ok(())
        })
    }

    fn finish(&mut self, out: &mut dyn Output) -> Result<()> {
        let HashAggregate { phase, keys, aggregation, schema } = self.plan.clone();
        if keys.types.is_empty() && phase != Phase::Partial {
            self.change(&Keys::encode(&[], 1)?, |_, _, _| Ok(()))?;
        }
        self.drain(|mut columns, groups| {
            match phase {
                Phase::Partial => columns.push(encode(groups)?),
                Phase::Whole | Phase::Final => columns.extend(aggregation.finish(groups)?),
            }
            out.emit(Batch::inserts(rows_of(&schema, columns, groups.len())?))
        })
    }
}

/// Only the cells, since the reader knows how many there are.
fn encode(groups: &[Accumulators]) -> Result<ArrayRef> {
    let (mut bytes, mut lengths) = (Vec::new(), Vec::with_capacity(groups.len()));
    for group in groups {
        let start = bytes.len();
        group.words.iter().for_each(|word| word.encode(&mut bytes));
        group.strings.iter().for_each(|string| string.encode(&mut bytes));
        lengths.push(bytes.len() - start);
    }
    Ok(Arc::new(BinaryArray::try_new(cells::offsets(&lengths)?, bytes.into(), None)?))
}

fn decode(mut bytes: &[u8], group: &mut Accumulators) -> Result<()> {
    for word in &mut group.words {
        *word = Value::decode(&mut bytes)?;
    }
    for string in &mut group.strings {
        *string = Value::decode(&mut bytes)?;
    }
    Ok(())
}

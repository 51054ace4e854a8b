//! Rows of one side of a hash join, chained by key, and the search of the other side's rows among them.
//!
//! Invariant: where only the existence of a partner counts, a left row that has found one is paired no further. So
//! a semi or an anti join of one hot key does not meet all its pairs.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat_batches;
use arrow::datatypes::{Field, Schema};
use weir_dataflow::Result;
use weir_dataflow::key::Keys;

use super::results::{Pairs, Results, widest_row};
use crate::hashed::KeyIndex;
use crate::join::Join;

const END: u32 = u32::MAX;

pub struct Held {
    side: usize,
    rows: RecordBatch,
    widest_row: usize,
    index: KeyIndex,
    /// For each key its first row, and for each row the next of its key. A row that can match nothing is in no chain.
    first: Vec<u32>,
    next: Vec<u32>,
    matched: Vec<bool>,
}

/// A row of the other side, and the held row that it meets next.
struct Search {
    row: u32,
    partner: u32,
}

impl Held {
    /// The rows count twice, since they are copied into one batch. Their keys then take the room that this frees.
    pub fn cost(rows: usize, bytes: usize) -> usize {
        2 * bytes + rows * (KeyIndex::OVERHEAD + 3 * size_of::<u32>())
    }

    pub fn new(join: &Join, side: usize, batches: Vec<RecordBatch>) -> Result<Self> {
        let fields = join.inputs[side].types.iter().map(|data_type| Field::new("", data_type.clone(), true));
        let rows = concat_batches(&Arc::new(Schema::new(Vec::from_iter(fields))), &batches)?;
        let lengths = Vec::from_iter(batches.into_iter().map(|batch| batch.num_rows()));
        let (mut index, mut next) = (KeyIndex::default(), Vec::with_capacity(rows.num_rows()));
        for length in lengths {
            next.extend(index.add(&keys(join, &rows.slice(next.len(), length))?));
        }
        let (mut first, nulls) = (vec![END; index.len()], join.unmatchable(rows.columns()));
        for (row, link) in next.iter_mut().enumerate().rev() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                *link = std::mem::replace(&mut first[*link as usize], row as u32);
            }
        }
        let (widest_row, matched) = (widest_row(&rows), vec![false; rows.num_rows()]);
        Ok(Self { side, rows, widest_row, index, first, next, matched })
    }

    /// Emits the pairs that `rows` of the other side are in, and returns which of them have a match.
    pub fn meet(&mut self, rows: &RecordBatch, results: &mut Results) -> Result<BooleanBuffer> {
        let join = results.join;
        let search =
            |(row, key): (u32, Option<u32>)| Some(Search { row, partner: self.first[key? as usize] });
        let keys = keys(join, rows)?;
        let found = (0..).zip(self.index.find(&keys)).filter_map(search);
        let mut open: Vec<_> = found.filter(|search| search.partner != END).collect();
        let mut matched = vec![false; rows.num_rows()];
        if !join.emits_pairs() && join.residual.is_none() {
            for Search { row, mut partner } in open.drain(..) {
                matched[row as usize] = true;
                while self.side == 0 && partner != END && !self.matched[partner as usize] {
                    self.matched[partner as usize] = true;
                    partner = self.next[partner as usize];
                }
            }
        }
        let (settles, seeks_one) =
            (!join.emits_pairs() && self.side == 0, !join.emits_pairs() && self.side == 1);
        let (mut pairs, mut reach) = (Pairs::default(), if seeks_one { 1 } else { usize::MAX });
        let most = if open.is_empty() { 0 } else { results.batch_rows(self.widest_row + widest_row(rows)) };
        while !open.is_empty() {
            for Search { row, partner } in &mut open {
                for _ in 0..reach {
                    if !(settles && self.matched[*partner as usize]) {
                        pairs[self.side].push(*partner);
                        pairs[1 - self.side].push(*row);
                    }
                    if pairs[0].len() == most {
                        self.try_pairs(&mut pairs, rows, &mut matched, results)?;
                    }
                    *partner = self.after(*partner as usize, settles);
                    if *partner == END {
                        break;
                    }
                }
            }
            self.try_pairs(&mut pairs, rows, &mut matched, results)?;
            open.retain(|search| search.partner != END && !matched[search.row as usize]);
            reach = reach.saturating_mul(2);
        }
        Ok(matched.into())
    }

    /// No more rows of the other side will come.
    pub fn finish(self, results: &mut Results) -> Result<()> {
        results.alone(self.side, &self.rows, &self.matched.into())
    }

    /// With `settles`, the rows that have a match leave the chain on the way.
    #[inline]
    fn after(&mut self, row: usize, settles: bool) -> u32 {
        while settles && self.next[row] != END && self.matched[self.next[row] as usize] {
            self.next[row] = self.next[self.next[row] as usize];
        }
        self.next[row]
    }

    fn try_pairs(
        &mut self,
        pairs: &mut Pairs,
        rows: &RecordBatch,
        matched: &mut [bool],
        results: &mut Results,
    ) -> Result<()> {
        let sides = if self.side == 0 { [&self.rows, rows] } else { [rows, &self.rows] };
        let passed = results.pairs(sides, std::mem::take(pairs))?;
        if results.join.alone_if_matched(self.side).is_some() {
            passed[self.side].values().iter().for_each(|&row| self.matched[row as usize] = true);
        }
        passed[1 - self.side].values().iter().for_each(|&row| matched[row as usize] = true);
        Ok(())
    }
}

fn keys(join: &Join, rows: &RecordBatch) -> Result<Keys> {
    Keys::encode(&rows.columns()[..join.null_safe.len()], rows.num_rows())
}

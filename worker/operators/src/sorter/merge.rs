//! Merges sorted runs through a tournament, which takes one comparison for each of its levels to find the next row.
//!
//! Invariant: each node of the tree names the run that lost there, and the first names the winner of all. Of two
//! rows that tie, the one of the earlier run wins.

use std::mem;

use arrow::array::RecordBatch;
use arrow::compute::interleave;
use weir_dataflow::Result;
use weir_dataflow::key::Keys;

use super::BlockSize;
use super::chunk::head;
use crate::batches::rows_of;
use crate::order::Order;
use crate::spool::{Blocks, bytes_of};

pub struct Merge {
    order: Order,
    size: BlockSize,
    cursors: Vec<Cursor>,
    /// The start of each run's next key. It decides most comparisons.
    heads: Vec<u128>,
    tree: Vec<usize>,
    /// Those that the cursors are in, and those that they have left since the last batch was made.
    batches: Vec<RecordBatch>,
}

struct Cursor {
    run: Blocks,
    /// `None` at the end of the run.
    batch: Option<usize>,
    keys: Keys,
    row: usize,
    /// The average in this batch.
    row_bytes: usize,
}

impl Cursor {
    fn key(&self) -> Option<&[u8]> {
        self.batch.map(|_| self.keys.get(self.row))
    }
}

impl Merge {
    /// No batch of the `runs` may be empty.
    pub fn new(runs: Vec<Blocks>, order: Order, size: BlockSize) -> Result<Self> {
        let count = runs.len();
        let cursor = |run| Cursor { run, batch: None, keys: Keys::default(), row: 0, row_bytes: 0 };
        let cursors = runs.into_iter().map(cursor).collect();
        let mut merge =
            Self { order, size, cursors, heads: vec![0; count], tree: vec![0; count], batches: Vec::new() };
        (0..count).try_for_each(|run| merge.load(run))?;
        // The runs are the leaves, and node `n` has the children `2n` and `2n + 1`.
        let mut winners = Vec::from_iter((0..count).chain(0..count));
        for node in (1..count).rev() {
            let (a, b) = (winners[2 * node], winners[2 * node + 1]);
            (winners[node], merge.tree[node]) = if merge.beats(a, b) { (a, b) } else { (b, a) };
        }
        if count > 0 {
            merge.tree[0] = winners[1];
        }
        Ok(merge)
    }

    #[inline]
    fn beats(&self, a: usize, b: usize) -> bool {
        if self.heads[a] != self.heads[b] {
            return self.heads[a] < self.heads[b];
        }
        let (one, other) = (self.cursors[a].key(), self.cursors[b].key());
        (one.is_none(), one, a) < (other.is_none(), other, b)
    }

    /// Moves `run` to its next batch.
    fn load(&mut self, run: usize) -> Result<()> {
        let cursor = &mut self.cursors[run];
        (cursor.batch, cursor.row) = (None, 0);
        if let Some(rows) = cursor.run.next().transpose()? {
            cursor.keys = self.order.encode_rows(&rows)?;
            (cursor.batch, cursor.row_bytes) = (Some(self.batches.len()), bytes_of(&rows) / rows.num_rows());
            self.batches.push(rows);
        }
        self.heads[run] = cursor.key().map_or(u128::MAX, head);
        Ok(())
    }

    /// Moves the winner on by a row, and plays its way up the tree again.
    #[inline]
    fn step(&mut self) -> Result<()> {
        let mut winner = self.tree[0];
        let cursor = &mut self.cursors[winner];
        cursor.row += 1;
        if cursor.row < cursor.keys.len() {
            self.heads[winner] = head(cursor.keys.get(cursor.row));
        } else {
            self.load(winner)?;
        }
        let mut node = (self.tree.len() + winner) / 2;
        while node > 0 {
            let other = self.tree[node];
            (winner, self.tree[node]) =
                if self.beats(other, winner) { (other, winner) } else { (winner, other) };
            node /= 2;
        }
        self.tree[0] = winner;
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut chosen, mut bytes) = (Vec::new(), 0);
        while chosen.len() < self.size.rows
            && bytes < self.size.bytes
            && let Some(winner) = self.tree.first().map(|&run| &self.cursors[run])
            && let Some(batch) = winner.batch
        {
            chosen.push((batch, winner.row));
            bytes += winner.row_bytes;
            self.step()?;
        }
        let batches = mem::take(&mut self.batches);
        let Some(schema) = batches.first().map(RecordBatch::schema_ref) else { return Ok(None) };
        for batch in self.cursors.iter_mut().filter_map(|cursor| cursor.batch.as_mut()) {
            self.batches.push(batches[*batch].clone());
            *batch = self.batches.len() - 1;
        }
        let column =
            |index| interleave(&Vec::from_iter(batches.iter().map(|it| it.column(index).as_ref())), &chosen);
        let columns = (0..schema.fields().len()).map(column).collect::<Result<_, _>>()?;
        rows_of(schema, columns, chosen.len()).map(Some)
    }
}

impl Iterator for Merge {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

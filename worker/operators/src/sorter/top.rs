//! The first rows of each partition, among rows that are sorted.
//!
//! Invariant: a row's rank among some rows is never above its rank among all. So what is not in the top of one
//! run is not in that of the whole, and can go at once.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use weir_dataflow::Result;

use crate::order::Order;
use crate::spool::Blocks;

/// How rows that tie are counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numbering {
    RowNumber,
    Rank,
    DenseRank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Top {
    /// So many keys at the start of the order tell the partitions apart.
    pub partition_keys: usize,
    pub numbering: Numbering,
    /// Counted from 1.
    pub last: usize,
}

/// Finds where the key changes, across batches.
pub struct Boundaries {
    order: Order,
    last: Option<Vec<u8>>,
}

impl Boundaries {
    pub fn new(order: Order) -> Self {
        Self { order, last: None }
    }

    /// For each of `rows`, whether its key differs from that of the row before.
    pub fn starts(&mut self, rows: &RecordBatch) -> Result<Vec<bool>> {
        let (keys, mut last) = (self.order.encode_rows(rows)?, self.last.as_deref());
        let starts = keys.iter().map(|key| last.replace(key) != Some(key)).collect();
        self.last = last.map(Vec::from);
        Ok(starts)
    }
}

impl Top {
    pub(super) fn of(self, mut sorted: Blocks, order: &Order) -> Blocks {
        let mut partitions = Boundaries::new(order.first(self.partition_keys));
        let (mut peers, mut rows_seen, mut rank) = (Boundaries::new(order.clone()), 0, 0);
        let mut next = move || {
            while (self.partition_keys > 0 || rank <= self.last)
                && let Some(rows) = sorted.next().transpose()?
            {
                let starts = partitions.starts(&rows)?.into_iter().zip(peers.starts(&rows)?);
                let keep = BooleanArray::from_iter(starts.map(|(starts_partition, starts_peers)| {
                    (rows_seen, rank) = if starts_partition { (1, 0) } else { (rows_seen + 1, rank) };
                    rank = match (self.numbering, starts_peers) {
                        (Numbering::RowNumber, _) | (Numbering::Rank, true) => rows_seen,
                        (Numbering::DenseRank, true) => rank + 1,
                        (_, false) => rank,
                    };
                    rank <= self.last
                }));
                if keep.true_count() > 0 {
                    return Ok(Some(filter_record_batch(&rows, &keep)?));
                }
            }
            Ok(None)
        };
        Box::new(std::iter::from_fn(move || next().transpose()))
    }
}

/// Those of `rows` whose key is no greater than `cutoff`.
pub fn up_to(cutoff: &[u8], order: &Order, rows: RecordBatch) -> Result<RecordBatch> {
    let keep = BooleanArray::from_iter(order.encode_rows(&rows)?.iter().map(|key| key <= cutoff));
    Ok(filter_record_batch(&rows, &keep)?)
}

//! What the operators of batch mode that find rows by their keys share: an index, and the way to the disk.
//!
//! Invariant: no order depends on a random seed. Keys are numbered as they come, and partitioned by a fixed hash.

mod counts;
mod index;
mod net;
mod partitions;
mod spilling;
mod tally;

use arrow::array::RecordBatch;
use weir_dataflow::key::Keys;
use weir_dataflow::{Lease, OperatorContext, Result};

pub use self::index::KeyIndex;
pub use self::net::NetRows;
pub use self::partitions::{Partition, Partitions};
pub use self::spilling::{Spilling, Table};
pub use self::tally::{Firsts, HashSetOperation};

/// A batch is cut short where its rows would take more.
pub const BATCH_BYTES: usize = 4 << 20;

/// Whatever the budget, so that a table's rows and the bytes of any column can be counted in 32 bits.
const MOST_TABLE_BYTES: usize = 2 << 30;

/// An operator's memory.
pub struct Budget(Lease);

impl Budget {
    pub fn new(context: &OperatorContext) -> Self {
        Self(context.pool.lease(context.cache_bytes))
    }

    /// Notes that the operator holds so many `bytes`, and says whether it may.
    pub fn allows(&mut self, bytes: usize) -> bool {
        bytes <= self.0.hold(bytes).min(MOST_TABLE_BYTES)
    }

    pub fn release(&mut self) {
        self.0.hold(0);
    }
}

pub fn keys_of(rows: &RecordBatch, columns: &[usize]) -> Result<Keys> {
    Keys::encode(&Vec::from_iter(columns.iter().map(|&it| rows.column(it).clone())), rows.num_rows())
}

/// Cuts `0..count` into batches, by the `bytes` of each row.
pub fn cuts(
    count: usize,
    batch_rows: usize,
    bytes: impl Fn(usize) -> usize,
) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let (start, mut total) = (end, 0);
        while end < count.min(start + batch_rows) && total < BATCH_BYTES {
            total += bytes(end);
            end += 1;
        }
        (start < end).then_some(start..end)
    })
}

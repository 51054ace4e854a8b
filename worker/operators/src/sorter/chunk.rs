//! Sorts rows that are all in memory.
//!
//! A row is sorted as one number: twelve bytes of its key, and then its position, which keeps ties in their order.
//! Rows that agree in those bytes are sorted again by the next twelve.

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_arrays;
use weir_dataflow::Result;
use weir_dataflow::key::Keys;

use super::BlockSize;
use crate::batches::rows_of;
use crate::order::Order;
use crate::spool::{Blocks, bytes_of};

const STEP_BYTES: usize = 12;
const POSITION: u128 = u32::MAX as u128;

/// Each batch is a copy, so it is freed on its own.
pub fn sorted(rows: RecordBatch, order: &Order, size: BlockSize) -> Result<Blocks> {
    let positions = UInt32Array::from(positions(&order.encode_rows(&rows)?));
    let step = (size.bytes * rows.num_rows() / bytes_of(&rows).max(1)).clamp(1, size.rows);
    Ok(Box::new((0..positions.len()).step_by(step).map(move |start| {
        let chosen = positions.slice(start, step.min(positions.len() - start));
        rows_of(rows.schema_ref(), take_arrays(rows.columns(), &chosen, None)?, chosen.len())
    })))
}

/// The first sixteen of `bytes`, as a number that sorts as they do. Zeros stand for those that are missing, which
/// confuses no two keys, since none is a prefix of another.
#[inline]
pub fn head(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }))
}

fn positions(keys: &Keys) -> Vec<u32> {
    let key = |entry: u128| keys.get((entry & POSITION) as usize);
    let mut entries = Vec::from_iter(0..keys.len() as u128);
    let mut undecided = vec![(0..entries.len(), 0)];
    while let Some((range, depth)) = undecided.pop() {
        let mut start = range.start;
        let entries = &mut entries[range];
        for entry in &mut *entries {
            *entry = head(&key(*entry)[depth..]) & !POSITION | *entry & POSITION;
        }
        entries.sort_unstable();
        for ties in entries.chunk_by(|a, b| a ^ b <= POSITION) {
            if ties.len() > 1 && key(ties[0]).len() > depth + STEP_BYTES {
                undecided.push((start..start + ties.len(), depth + STEP_BYTES));
            }
            start += ties.len();
        }
    }
    entries.into_iter().map(|entry| entry as u32).collect()
}

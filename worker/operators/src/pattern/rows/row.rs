//! A row as an event, from which single columns are read without decoding the others.
//!
//! Invariant: a row is a list of cells, each with its length in front. The first is its place among the rows
//! of its time, and the others are its columns, encoded as keys.

use std::cmp::Ordering;
use std::iter::once;

use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Result};
use weir_state::{ShortBytes, Value};

use crate::order::Order;

pub type Row = ShortBytes;

/// The key of NULL.
const NULL: &[u8] = &[0];

pub fn encode(batch: &Batch, ties: &Order) -> Result<impl Iterator<Item = Row> + use<>> {
    let columns = batch.rows().columns().chunks(1).map(|column| Keys::encode(column, batch.len()));
    let cells: Vec<_> = once(ties.encode(batch)).chain(columns).collect::<Result<_>>()?;
    let mut bytes = Vec::new();
    Ok((0..batch.len()).map(move |row| {
        bytes.clear();
        for cell in cells.iter().map(|column| column.get(row)) {
            (cell.len() as i64).encode(&mut bytes);
            bytes.extend_from_slice(cell);
        }
        Row::from_slice(&bytes)
    }))
}

/// The order of two rows that have one time.
pub fn compare(a: &Row, b: &Row) -> Ordering {
    cells(a).next().cmp(&cells(b).next())
}

/// The value of a column as a key, which is NULL without a row.
pub fn column(row: Option<&Row>, column: usize) -> &[u8] {
    row.and_then(|row| cells(row).nth(1 + column)).unwrap_or(NULL)
}

fn cells(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = i64::decode(&mut rest).ok()?;
        rest.split_off(..length as usize)
    })
}

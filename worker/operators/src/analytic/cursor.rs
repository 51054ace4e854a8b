//! Finds rows of a spool by their positions, which must never fall.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use weir_dataflow::{Error, Result};

use crate::spool::{Blocks, Spooled};

pub struct Cursor {
    blocks: Blocks,
    pub batch: RecordBatch,
    /// The positions of that batch's rows.
    pub rows: Range<usize>,
}

impl Cursor {
    pub fn new(spool: &Spooled) -> Result<Self> {
        Ok(Self {
            blocks: spool.read()?,
            batch: RecordBatch::new_empty(Arc::new(Schema::empty())),
            rows: 0..0,
        })
    }

    /// Goes to the batch that has `row`. True if that is another than before.
    #[inline]
    pub fn seek(&mut self, row: usize) -> Result<bool> {
        let moves = row >= self.rows.end;
        while row >= self.rows.end {
            let missing = || Error::transient("a temporary file has fewer rows than were written to it");
            self.batch = self.blocks.next().ok_or_else(missing)??;
            self.rows = self.rows.end..self.rows.end + self.batch.num_rows();
        }
        Ok(moves)
    }
}

/// Replaces the values of the batch before, whose memory it may use again.
type Decode<T> = Box<dyn Fn(&RecordBatch, &mut Vec<T>) -> Result<()>>;

/// A value for each row, made a batch at a time.
pub struct Values<T> {
    cursor: Cursor,
    decode: Decode<T>,
    values: Vec<T>,
}

impl<T> Values<T> {
    pub fn new(spool: &Spooled, decode: Decode<T>) -> Result<Self> {
        Ok(Self { cursor: Cursor::new(spool)?, decode, values: Vec::new() })
    }

    #[inline]
    pub fn get(&mut self, row: usize) -> Result<&T> {
        if self.cursor.seek(row)? {
            (self.decode)(&self.cursor.batch, &mut self.values)?;
        }
        Ok(&self.values[row - self.cursor.rows.start])
    }
}

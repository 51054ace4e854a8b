//! Files that have a structure of their own, such as a header or a footer. Their readers and writers do no I/O.

use std::ops::Range;

use bytes::Bytes;
use weir_dataflow::{Batch, Result};

use super::Position;

pub enum Step {
    /// Nothing more can be read until these parts of the file are [supplied](Container::supply).
    Needs(Vec<Range<u64>>),
    Rows(Batch),
    End,
}

pub trait Container: Send {
    fn step(&mut self) -> Result<Step>;

    /// The bytes of each range that the last step needed.
    fn supply(&mut self, ranges: Vec<Range<u64>>, bytes: Vec<Bytes>) -> Result<()>;

    /// As for a [`SplitReader`](weir_dataflow::SplitReader).
    fn aim_for(&mut self, rows: usize);

    /// Just after the rows that were returned, which its `lines` count.
    fn position(&self) -> Position;
}

pub trait FileEncoder: Send {
    /// Appends as much of the file as is settled.
    fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()>;

    /// Appends the rest.
    fn finish(&mut self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    /// The memory that holds the rest until then.
    fn buffered(&self) -> usize {
        0
    }
}

//! Slides a frame by merging accumulators, at a few merges for each row however wide the frame is. Nothing is
//! ever subtracted, so MIN needs no more state than SUM, and no rounding error outlasts its row.
//!
//! The frame is cut in two. Rows enter the back, which keeps their total. They leave the front, which knows the
//! total from each of its rows to its end. When the front is used up, the back becomes the front.
//!
//! Invariant: both keep only one total for each chunk of rows. The front reads a chunk's rows again when the
//! frame's start gets there.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use weir_dataflow::{Batch, Result};

use super::aggregates::Slide;
use super::cursor::Values;
use super::places::Place;
use crate::aggregate::{Accumulators, Aggregation};
use crate::spool::Spooled;

const CHUNK_ROWS: usize = 256;

pub struct Sliding {
    aggregation: Arc<Aggregation>,
    /// Each row's own accumulators.
    entering: Values<Accumulators>,
    leaving: Values<Accumulators>,
    /// Its chunks are counted from its start.
    back: Range<usize>,
    full_chunks: Vec<Accumulators>,
    full_total: Accumulators,
    open_chunk: Accumulators,
    /// Where the front's chunks are counted from. It ends where the back starts.
    front_start: usize,
    /// For each of its chunks, the total from there to its end.
    chunk_tails: Vec<Accumulators>,
    /// The same for each of the rows of one chunk.
    row_tails: Vec<Accumulators>,
    rows: Range<usize>,
}

impl Sliding {
    pub fn new(aggregation: &Arc<Aggregation>, operands: &Spooled) -> Result<Self> {
        let alone = || {
            let aggregation = aggregation.clone();
            let decode = move |rows: &RecordBatch, groups: &mut Vec<Accumulators>| {
                groups.resize_with(rows.num_rows(), Accumulators::default);
                groups.iter_mut().for_each(|group| aggregation.reset(group));
                aggregation.insert(
                    &Batch::inserts(rows.clone()),
                    &Vec::from_iter(0..groups.len() as u32),
                    groups,
                )
            };
            Values::new(operands, Box::new(decode))
        };
        Ok(Self {
            aggregation: aggregation.clone(),
            entering: alone()?,
            leaving: alone()?,
            back: 0..0,
            full_chunks: Vec::new(),
            full_total: Accumulators::default(),
            open_chunk: Accumulators::default(),
            front_start: 0,
            chunk_tails: Vec::new(),
            row_tails: vec![Accumulators::default(); CHUNK_ROWS],
            rows: 0..0,
        })
    }

    fn empty_back(&mut self, at: usize) {
        self.back = at..at;
        self.full_chunks.clear();
        self.aggregation.reset(&mut self.full_total);
        self.aggregation.reset(&mut self.open_chunk);
    }

    fn enter_until(&mut self, end: usize) -> Result<()> {
        for row in self.back.end..end {
            self.aggregation.merge(&mut self.open_chunk, self.entering.get(row)?);
            self.back.end += 1;
            if self.back.len().is_multiple_of(CHUNK_ROWS) {
                self.aggregation.merge(&mut self.full_total, &self.open_chunk);
                self.full_chunks.push(mem::take(&mut self.open_chunk));
                self.aggregation.reset(&mut self.open_chunk);
            }
        }
        Ok(())
    }

    fn turn_back_into_front(&mut self) {
        mem::swap(&mut self.chunk_tails, &mut self.full_chunks);
        if !self.chunk_tails.is_empty() {
            self.chunk_tails.push(self.open_chunk.clone());
            sum_backwards(&self.aggregation, &mut self.chunk_tails);
        }
        self.front_start = self.back.start;
        self.empty_back(self.back.end);
    }

    /// Finds the tails of the rows from `start` to the end of their chunk.
    fn read_chunk(&mut self, start: usize) -> Result<()> {
        let next = (start - self.front_start) / CHUNK_ROWS + 1;
        self.rows = start..self.back.start.min(self.front_start + next * CHUNK_ROWS);
        let tails = &mut self.row_tails[..self.rows.len()];
        for (tail, row) in tails.iter_mut().zip(start..) {
            copy(tail, self.leaving.get(row)?);
        }
        if let (Some(last), Some(rest)) = (tails.last_mut(), self.chunk_tails.get(next)) {
            self.aggregation.merge(last, rest);
        }
        sum_backwards(&self.aggregation, tails);
        Ok(())
    }
}

impl Slide for Sliding {
    fn slide(&mut self, _: &Place, frame: Range<usize>, into: &mut Accumulators) -> Result<()> {
        if frame.start >= self.back.end {
            self.empty_back(frame.start);
        }
        self.enter_until(frame.end)?;
        if frame.start > self.back.start {
            self.turn_back_into_front();
        }
        if frame.start == self.back.start {
            copy(into, &self.full_total);
        } else {
            if frame.start >= self.rows.end {
                self.read_chunk(frame.start)?;
            }
            copy(into, &self.row_tails[frame.start - self.rows.start]);
            self.aggregation.merge(into, &self.full_total);
        }
        self.aggregation.merge(into, &self.open_chunk);
        Ok(())
    }
}

/// Adds to each of `parts` all that follow it.
fn sum_backwards(aggregation: &Aggregation, mut parts: &mut [Accumulators]) {
    while let [before @ .., last] = parts {
        before.last_mut().into_iter().for_each(|part| aggregation.merge(part, last));
        parts = before;
    }
}

/// Uses the memory that `into` has.
fn copy(into: &mut Accumulators, from: &Accumulators) {
    into.words.clone_from(&from.words);
    into.strings.clone_from(&from.strings);
}

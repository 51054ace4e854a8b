//! Where each sorted row stands in its partition and among its peers, which are the rows that tie with it. The
//! ranking functions need nothing else.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use weir_dataflow::{OperatorContext, Result};

use super::cursor::Values;
use crate::order::Order;
use crate::sorter::{Boundaries, Numbering};
use crate::spool::Spool;

/// Positions count all the rows of a task, from 0.
#[derive(Clone, Default)]
pub struct Place {
    pub row: usize,
    pub partition: Range<usize>,
    pub peers: Range<usize>,
    dense_rank: usize,
}

impl Place {
    pub fn number(&self, numbering: Numbering) -> usize {
        match numbering {
            Numbering::RowNumber => self.row - self.partition.start + 1,
            Numbering::Rank => self.peers.start - self.partition.start + 1,
            Numbering::DenseRank => self.dense_rank,
        }
    }

    /// The first tiles have one row more than the others.
    pub fn tile(&self, tiles: usize) -> usize {
        let (size, larger) = (self.partition.len() / tiles, self.partition.len() % tiles);
        let before = self.row - self.partition.start;
        1 + if before < larger * (size + 1) { before / (size + 1) } else { (before - larger) / size }
    }

    pub fn percent_rank(&self) -> f64 {
        (self.peers.start - self.partition.start) as f64 / (self.partition.len() - 1).max(1) as f64
    }

    pub fn cumulative_share(&self) -> f64 {
        (self.peers.end - self.partition.start) as f64 / self.partition.len() as f64
    }
}

pub fn numbers(places: &[Place], number: impl Fn(&Place) -> usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(places.iter().map(|place| number(place) as i64)))
}

pub fn shares(places: &[Place], share: fn(&Place) -> f64) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(places.iter().map(share)))
}

/// Notes where the partitions start, and the runs of peers.
pub struct Marks {
    starts: [(Boundaries, Spool); 2],
    rows: i64,
}

impl Marks {
    pub fn new(context: &OperatorContext, order: &Order, partition_keys: usize, memory_bytes: usize) -> Self {
        let starts = [order.first(partition_keys), order.clone()]
            .map(|order| (Boundaries::new(order), Spool::new(context, memory_bytes / 2)));
        Self { starts, rows: 0 }
    }

    pub fn push(&mut self, sorted: &RecordBatch) -> Result<()> {
        for (boundaries, spool) in &mut self.starts {
            let starts = boundaries.starts(sorted)?.into_iter().zip(self.rows..);
            note(spool, starts.filter_map(|(starts, row)| starts.then_some(row)).collect())?;
        }
        self.rows += sorted.num_rows() as i64;
        Ok(())
    }

    pub fn finish(self) -> Result<Places> {
        let [partitions, peers] = self.starts.map(|(_, mut spool)| -> Result<_> {
            note(&mut spool, vec![self.rows])?;
            let decode = |rows: &RecordBatch, starts: &mut Vec<usize>| {
                starts.clear();
                starts.extend(
                    rows.column(0).as_primitive::<Int64Type>().values().iter().map(|&it| it as usize),
                );
                Ok(())
            };
            Ok(Extents { starts: Values::new(&spool.finish()?, Box::new(decode))?, passed: 0 })
        });
        Ok(Places { partitions: partitions?, peers: peers?, next: Place::default() })
    }
}

fn note(spool: &mut Spool, starts: Vec<i64>) -> Result<()> {
    if starts.is_empty() {
        return Ok(());
    }
    spool.push(RecordBatch::try_from_iter([("start", Arc::new(Int64Array::from(starts)) as ArrayRef)])?)
}

struct Extents {
    /// After the last comes the number of rows.
    starts: Values<usize>,
    passed: usize,
}

impl Extents {
    fn next_end(&mut self) -> Result<usize> {
        self.passed += 1;
        self.starts.get(self.passed).copied()
    }
}

pub struct Places {
    partitions: Extents,
    peers: Extents,
    /// Has the next row, and the extents of the one before.
    next: Place,
}

impl Places {
    pub fn next(&mut self, count: usize) -> Result<Vec<Place>> {
        let (place, mut places) = (&mut self.next, Vec::with_capacity(count));
        for _ in 0..count {
            if place.row == place.partition.end {
                (place.partition, place.dense_rank) = (place.row..self.partitions.next_end()?, 0);
            }
            if place.row == place.peers.end {
                (place.peers, place.dense_rank) = (place.row..self.peers.next_end()?, place.dense_rank + 1);
            }
            places.push(place.clone());
            place.row += 1;
        }
        Ok(places)
    }
}

//! Rows on disk, parted by the hash of their keys.
//!
//! Invariant: at one level, equal keys go to the same partition, where rows keep their order. Each level has
//! another hash, so a partition that is still too large can be parted again.

use std::hash::BuildHasher;

use arrow::array::{RecordBatch, UInt32Array};
use foldhash::quality::FixedState;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Result, Spill};

use crate::spool::{Segment, SegmentWriter, SpillFile, bytes_of};

pub struct Partitions {
    spill: Spill,
    hasher: FixedState,
    all: [(Option<SegmentWriter>, Partition); Self::COUNT],
}

#[derive(Default)]
pub struct Partition {
    /// Only if there are rows.
    segment: Option<Segment>,
    pub rows: usize,
    pub bytes: usize,
}

impl Partitions {
    pub const COUNT: usize = 16;

    pub fn new(spill: &Spill, level: u64) -> Self {
        Self { spill: spill.clone(), hasher: FixedState::with_seed(level), all: Default::default() }
    }

    /// `keys` has one for each row.
    pub fn write(&mut self, rows: &RecordBatch, keys: &Keys) -> Result<()> {
        let mut shares = vec![Vec::new(); Self::COUNT];
        for (row, key) in (0..).zip(keys.iter()) {
            shares[self.hasher.hash_one(key) as usize % Self::COUNT].push(row);
        }
        let batch = Batch::inserts(rows.clone());
        for ((writer, partition), share) in self.all.iter_mut().zip(shares).filter(|it| !it.1.is_empty()) {
            let share = batch.take(&UInt32Array::from(share))?;
            let writer = match writer {
                Some(writer) => writer,
                None => writer.insert(SpillFile::new(&self.spill)?.segment(rows.schema_ref())?),
            };
            writer.write(share.rows())?;
            partition.rows += share.len();
            partition.bytes += bytes_of(share.rows());
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Vec<Partition>> {
        let finish = |(writer, partition): (Option<SegmentWriter>, _)| {
            Ok(Partition { segment: writer.map(SegmentWriter::finish).transpose()?, ..partition })
        };
        self.all.into_iter().map(finish).collect()
    }
}

impl Partition {
    pub fn read(&self) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        Ok(self.segment.as_ref().map(Segment::read).transpose()?.into_iter().flatten())
    }
}

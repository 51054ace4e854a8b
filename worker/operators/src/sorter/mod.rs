//! Sorts more rows than fit in memory, by the bytes of their [`Order`].
//!
//! Rows are sorted in chunks that suit the processor's cache, and each chunk is a run in memory. When memory is
//! full, those are merged into one run on disk. In the end the runs are merged, in as few passes as memory allows.
//!
//! Invariant: the runs are listed in the order in which their rows came, and a merge prefers the earlier run. So
//! rows that tie keep their order, however much memory there is.

mod chunk;
mod merge;
mod top;

use std::mem;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use weir_dataflow::{CachePool, Error, Lease, OperatorContext, Result, Spill, TaskContext};

use self::merge::Merge;
pub(crate) use self::top::Boundaries;
pub use self::top::{Numbering, Top};
use crate::order::Order;
use crate::spool::{Blocks, Segment, SpillFile, bytes_of};

/// What sorting a chunk takes for each row, besides copies of it.
const SORTING_BYTES: usize = 32;
const MAX_CHUNK_BYTES: usize = 8 << 20;
const MAX_MERGED_RUNS: usize = 256;

/// How large a batch may be. It has at least one row.
#[derive(Clone, Copy)]
struct BlockSize {
    rows: usize,
    bytes: usize,
}

pub struct Sorter {
    order: Order,
    top: Option<Top>,
    memory_bytes: usize,
    block: BlockSize,
    pool: CachePool,
    lease: Lease,
    spill: Spill,
    task: TaskContext,
    runs: Runs,
}

#[derive(Default)]
struct Runs {
    /// The rows of the next chunk.
    unsorted: Vec<RecordBatch>,
    unsorted_bytes: usize,
    held: Vec<Vec<RecordBatch>>,
    held_bytes: usize,
    stored: Vec<Segment>,
    file: Option<SpillFile>,
    /// The bytes of the largest stored batch.
    widest: usize,
    /// No row whose key is above this is in the top.
    cutoff: Option<Vec<u8>>,
}

impl Sorter {
    pub fn new(context: &OperatorContext, order: Order) -> Self {
        Self::with_memory(context, order, context.cache_bytes)
    }

    /// It borrows more than `memory_bytes` while the pool has some to spare.
    pub fn with_memory(context: &OperatorContext, order: Order, memory_bytes: usize) -> Self {
        let bytes = (memory_bytes / (4 * MAX_MERGED_RUNS)).clamp(16 << 10, 1 << 20);
        Self {
            order,
            top: None,
            memory_bytes,
            block: BlockSize { rows: context.task.batch_rows, bytes },
            pool: context.pool.clone(),
            lease: context.pool.lease(memory_bytes),
            spill: context.spill.clone(),
            task: context.task.clone(),
            runs: Runs::default(),
        }
    }

    /// Gives only the rows that are in `top`, and drops the others as early as it can.
    #[must_use]
    pub fn keeping(self, top: Option<Top>) -> Self {
        Self { top, ..self }
    }

    /// All rows must have one schema.
    pub fn push(&mut self, mut rows: RecordBatch) -> Result<()> {
        if let Some(cutoff) = &self.runs.cutoff {
            rows = top::up_to(cutoff, &self.order, rows)?;
        }
        if rows.num_rows() == 0 {
            return Ok(());
        }
        self.runs.unsorted_bytes += bytes_of(&rows) + SORTING_BYTES * rows.num_rows();
        self.runs.unsorted.push(rows);
        let chunk_bytes = (self.memory_bytes / 16).min(MAX_CHUNK_BYTES);
        if self.runs.unsorted_bytes < chunk_bytes {
            return Ok(());
        }
        self.sort_chunk()?;
        // Room is left for the next chunk, and the copies that sorting makes of it.
        let bytes = self.runs.held_bytes + 4 * chunk_bytes;
        if bytes > self.lease.hold(bytes) {
            self.make_room(self.top.map_or(0, |_| self.memory_bytes / 4))?;
            self.lease.hold(self.runs.held_bytes + 4 * chunk_bytes);
        }
        Ok(())
    }

    /// The rows so far, in batches that are never empty. The sorter can then take other rows.
    pub fn finish(&mut self) -> Result<Sorted> {
        self.sort_chunk()?;
        let (runs, bytes) = if self.runs.stored.is_empty() {
            let bytes = self.runs.held_bytes;
            (self.take_held(), bytes)
        } else {
            self.make_room(0)?;
            self.merge_stored()?;
            let runs = self.runs.stored.iter().map(Segment::read).collect::<Result<Vec<_>>>()?;
            (runs, 2 * self.runs.widest * self.runs.stored.len())
        };
        let is_held = mem::take(&mut self.runs).stored.is_empty();
        let mut lease = mem::replace(&mut self.lease, self.pool.lease(self.memory_bytes));
        lease.hold(bytes);
        let blocks = self.merged(runs, BlockSize { bytes: 8 * self.block.bytes, ..self.block })?;
        Ok(Sorted { blocks, lease, held_bytes: is_held.then_some(bytes) })
    }

    fn sort_chunk(&mut self) -> Result<()> {
        let unsorted = mem::take(&mut self.runs.unsorted);
        let Some(first) = unsorted.first() else { return Ok(()) };
        let rows = concat_batches(first.schema_ref(), &unsorted)?;
        drop(unsorted);
        let count = rows.num_rows();
        let run: Vec<_> =
            self.thinned(chunk::sorted(rows, &self.order, self.block)?).collect::<Result<_>>()?;
        if let Some(last) = run.last()
            && self.top.is_some_and(|top| top.partition_keys == 0)
            && run.iter().map(RecordBatch::num_rows).sum::<usize>() < count
        {
            self.runs.cutoff = Some(self.order.encode_rows(last)?.get(last.num_rows() - 1).to_vec());
        }
        self.runs.unsorted_bytes = 0;
        self.runs.held_bytes += run.iter().map(bytes_of).sum::<usize>();
        self.runs.held.push(run);
        Ok(())
    }

    fn take_held(&mut self) -> Vec<Blocks> {
        self.runs.held_bytes = 0;
        self.runs.held.drain(..).map(|run| Box::new(run.into_iter().map(Ok)) as Blocks).collect()
    }

    /// Merges the runs in memory into one, which goes to disk if it has more than `most_held` bytes.
    fn make_room(&mut self, most_held: usize) -> Result<()> {
        let held = self.take_held();
        let (mut merged, mut run, mut bytes) = (self.merged(held, self.block)?, Vec::new(), 0);
        while bytes <= most_held {
            let Some(rows) = merged.next().transpose()? else {
                (self.runs.held, self.runs.held_bytes) = (vec![run], bytes);
                return Ok(());
            };
            bytes += 1 + bytes_of(&rows);
            run.push(rows);
        }
        self.store(run.into_iter().map(Ok).chain(merged))
    }

    fn store(&mut self, run: impl Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        let mut run = run.peekable();
        let Some(first) = run.peek() else { return Ok(()) };
        let schema = first.as_ref().map_err(Error::clone)?.schema();
        let file = self.runs.file.take().map_or_else(|| SpillFile::new(&self.spill), Ok)?;
        let mut writer = self.runs.file.insert(file).segment(&schema)?;
        for rows in run {
            if self.task.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            let rows = rows?;
            self.runs.widest = self.runs.widest.max(bytes_of(&rows));
            writer.write(&rows)?;
        }
        self.runs.stored.push(writer.finish()?);
        Ok(())
    }

    /// Leaves no more runs than can be read at once, and rewrites no more than that takes.
    fn merge_stored(&mut self) -> Result<()> {
        // Each run that is read has a batch in memory, and its keys.
        let at_once = (self.memory_bytes / (3 * self.runs.widest).max(1)).clamp(2, MAX_MERGED_RUNS);
        while self.runs.stored.len() > at_once {
            // Each pass has its own file, so that the room of the one before comes free.
            self.runs.file = None;
            let stored = mem::take(&mut self.runs.stored);
            let mut rest = &stored[..];
            while rest.len() > 1 && self.runs.stored.len() + rest.len() > at_once {
                let surplus = self.runs.stored.len() + rest.len() - at_once;
                let group;
                (group, rest) = rest.split_at((surplus + 1).min(at_once).min(rest.len()));
                self.store(
                    self.merged(group.iter().map(Segment::read).collect::<Result<_>>()?, self.block)?,
                )?;
            }
            self.runs.stored.extend_from_slice(rest);
        }
        Ok(())
    }

    fn merged(&self, mut runs: Vec<Blocks>, size: BlockSize) -> Result<Blocks> {
        if runs.len() == 1 {
            return Ok(runs.remove(0));
        }
        Ok(self.thinned(Box::new(Merge::new(runs, self.order.clone(), size)?)))
    }

    fn thinned(&self, sorted: Blocks) -> Blocks {
        match self.top {
            Some(top) => top.of(sorted, &self.order),
            None => sorted,
        }
    }
}

/// Gives the sorter's memory back as its rows leave.
pub struct Sorted {
    blocks: Blocks,
    lease: Lease,
    /// What is left, if the rows are in memory.
    held_bytes: Option<usize>,
}

impl Iterator for Sorted {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.blocks.next()?;
        if let (Some(held), Ok(rows)) = (&mut self.held_bytes, &rows) {
            *held = held.saturating_sub(bytes_of(rows));
            self.lease.hold(*held);
        }
        Some(rows)
    }
}

//! Sends one node's output along one edge, gathering each receiver's rows into large batches.
//!
//! Invariant: a watermark never overtakes a row, and a row never overtakes an exact watermark. Any
//! other watermark waits to leave with the channel's next batch, so that it cuts no batch short.

use arrow::array::{Array, UInt32Array};
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, ChangeKind, EventTime, JobGraph, MaxParallelism, Partitioning, Result};

use super::channel::Sender;
use super::{Message, Watermark};

/// What a batch takes in memory besides its values. It also bounds how many tiny ones are in flight.
const BATCH_OVERHEAD: u64 = 1 << 10;
/// Larger batches are cut, to keep frames far below their limit.
const LARGEST_BATCH: u64 = 16 << 20;

/// When gathered rows are worth sending, unless half of the channel's window is fewer.
#[derive(Clone, Copy)]
pub struct Full {
    pub rows: usize,
    pub bytes: u64,
}

impl Full {
    /// For channels that may have `window` bytes in flight.
    pub fn new(graph: &JobGraph, window: u64) -> Self {
        // A batch that is nearly full leaves as it is, which saves copying it together with the next.
        Self { rows: graph.batch_rows - graph.batch_rows / 4, bytes: window / 2 }
    }
}

/// Sends each row to the owner of the key in `columns`.
pub struct ByKey {
    pub columns: Vec<usize>,
    pub max_parallelism: MaxParallelism,
}

impl ByKey {
    /// The rows of each receiver, in order.
    fn split(&self, batch: &Batch, receivers: usize) -> Result<Vec<Vec<u32>>> {
        let expected = batch.len() / receivers * 5 / 4;
        let mut parts: Vec<_> = (0..receivers).map(|_| Vec::with_capacity(expected)).collect();
        let columns: Vec<_> =
            self.columns.iter().map(|&column| batch.rows().column(column).clone()).collect();
        let groups = self.max_parallelism;
        for (row, key) in (0..).zip(Keys::encode(&columns, batch.len())?.iter()) {
            parts[groups.owner(groups.group_of(key), receivers as u32) as usize].push(row);
        }
        Ok(parts)
    }
}

/// Which lanes take a row.
pub enum Route {
    To(usize),
    Keyed(ByKey),
    /// Each takes a slice of every batch.
    InTurn {
        next: usize,
    },
    All,
}

impl Route {
    pub fn new(graph: &JobGraph, partitioning: &Partitioning, subtask: u32, lanes: usize) -> Self {
        let own = subtask as usize % lanes;
        match partitioning {
            Partitioning::Keyed(columns) if lanes > 1 => {
                Self::Keyed(ByKey { columns: columns.clone(), max_parallelism: graph.max_parallelism })
            }
            Partitioning::Forward | Partitioning::Keyed(_) => Self::To(own),
            Partitioning::Rebalance => Self::InTurn { next: own },
            Partitioning::Broadcast => Self::All,
        }
    }
}

pub struct Outlet {
    route: Route,
    lanes: Vec<Lane>,
    full: Full,
    /// Never exact.
    watermark: Watermark,
    /// The last watermark that was sent as exact.
    settled: EventTime,
}

impl Outlet {
    pub(super) fn new(senders: Vec<Sender>, route: Route, full: Full) -> Self {
        let lanes = senders.into_iter().map(Lane::new).collect();
        Self { route, lanes, full, watermark: Watermark::START, settled: EventTime::START }
    }

    pub fn push(&mut self, batch: Batch) -> Result<()> {
        let (rows, bytes) = (batch.len() as u64, size_of_values(&batch)?);
        let lanes = self.lanes.len();
        let mut push = |lane: usize, part: Batch| {
            let share = bytes * part.len() as u64 / rows;
            self.lanes[lane].push(part, share, self.full, self.watermark)
        };
        match &mut self.route {
            Route::To(lane) => push(*lane, batch),
            Route::All => (0..lanes).try_for_each(|lane| push(lane, batch.clone())),
            Route::InTurn { next } => {
                let size = batch.len().div_ceil(lanes);
                (0..batch.len()).step_by(size).try_for_each(|start| {
                    let lane = std::mem::replace(next, (*next + 1) % lanes);
                    push(lane, batch.slice(start, size.min(batch.len() - start)))
                })
            }
            Route::Keyed(by_key) => {
                let parts = by_key.split(&batch, lanes)?.into_iter().enumerate();
                parts.filter(|(_, part)| !part.is_empty()).try_for_each(|(lane, part)| {
                    let is_whole = part.len() == batch.len();
                    push(lane, if is_whole { batch.clone() } else { batch.take(&UInt32Array::from(part))? })
                })
            }
        }
    }

    pub fn advance(&mut self, watermark: EventTime) {
        self.watermark.time = self.watermark.time.max(watermark);
    }

    pub fn set_idle(&mut self, idle: bool) {
        self.watermark.idle = idle;
    }

    /// Puts the watermark ahead of every later row.
    pub fn settle(&mut self) -> Result<()> {
        if self.settled == self.watermark.time {
            return Ok(());
        }
        self.settled = self.watermark.time;
        let watermark = Watermark { exact: true, ..self.watermark };
        self.lanes.iter_mut().try_for_each(|lane| lane.flush(watermark))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.lanes.iter_mut().try_for_each(|lane| lane.flush(self.watermark))
    }

    /// Sends `message` to every receiver, behind all that is gathered.
    pub fn broadcast(&mut self, message: &Message) -> Result<()> {
        self.flush()?;
        self.lanes.iter_mut().try_for_each(|lane| lane.sender.send(message.clone()))
    }
}

/// What waits for one receiver.
struct Lane {
    sender: Sender,
    parts: Vec<Batch>,
    rows: usize,
    bytes: u64,
    /// Never exact.
    sent: Watermark,
}

impl Lane {
    fn new(sender: Sender) -> Self {
        Self { sender, parts: Vec::new(), rows: 0, bytes: 0, sent: Watermark::START }
    }

    fn push(&mut self, part: Batch, bytes: u64, full: Full, watermark: Watermark) -> Result<()> {
        self.rows += part.len();
        self.bytes += bytes;
        self.parts.push(part);
        if self.rows >= full.rows.min(self.sender.credit.window_rows() / 2) || self.bytes >= full.bytes {
            self.flush(watermark)?;
        }
        Ok(())
    }

    fn flush(&mut self, watermark: Watermark) -> Result<()> {
        if self.parts.len() > 1 {
            self.parts = vec![Batch::concat(&self.parts)?];
        }
        if let Some(batch) = self.parts.pop() {
            self.rows = 0;
            let bytes = std::mem::take(&mut self.bytes);
            self.send_rows(batch, bytes, watermark)?;
        } else if watermark != self.sent {
            self.sender.send(Message::Watermark(watermark))?;
        }
        self.sent = Watermark { exact: false, ..watermark };
        Ok(())
    }

    fn send_rows(&mut self, batch: Batch, bytes: u64, watermark: Watermark) -> Result<()> {
        let fits = bytes <= LARGEST_BATCH && batch.len() <= self.sender.credit.window_rows();
        // The halves of an update stay together, or a sink could show the row as deleted in between.
        let half = batch.len().div_ceil(2);
        let half = half + usize::from(batch.kind(half - 1) == ChangeKind::UpdateBefore);
        if fits || half >= batch.len() {
            return self.sender.send(Message::Rows { batch, cost: bytes + BATCH_OVERHEAD, watermark });
        }
        // An input that wakes must hold the receiver's time back from its first piece on.
        let so_far = Watermark { idle: self.sent.idle && watermark.idle, ..self.sent };
        self.send_rows(batch.slice(0, half), bytes / 2, so_far)?;
        self.send_rows(batch.slice(half, batch.len() - half), bytes / 2, watermark)
    }
}

fn size_of_values(batch: &Batch) -> Result<u64> {
    let sizes = batch.rows().columns().iter().map(|column| column.to_data().get_slice_memory_size());
    Ok(sizes.sum::<Result<usize, _>>()? as u64)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, RecordBatch};

    use super::*;
    use crate::exchange::Inbox;
    use crate::exchange::channel::Destination;
    use crate::exchange::credit::{Credit, Grant};

    #[test]
    fn an_input_that_wakes_says_so_with_the_first_piece_of_a_batch_that_is_cut() {
        let (inbox, credit) = (Arc::<Inbox>::default(), Arc::<Credit>::default());
        credit.grant(Grant { bytes: 1 << 30, rows: 0, window_rows: 3 });
        let destination = Destination::Local { inbox: inbox.clone(), position: inbox.add_channel() };
        let mut outlet =
            Outlet::new(vec![Sender { credit, destination }], Route::To(0), Full { rows: 9, bytes: 99 });
        outlet.set_idle(true);
        outlet.flush().unwrap();
        outlet.set_idle(false);
        outlet.advance(EventTime(7));
        let rows = RecordBatch::try_from_iter([("n", Arc::new(UInt32Array::from(vec![1; 4])) as ArrayRef)]);
        outlet.push(Batch::inserts(rows.unwrap())).unwrap();

        let watermarks = std::iter::from_fn(|| match inbox.take_message(|_| true)?.1 {
            Message::Rows { watermark, .. } | Message::Watermark(watermark) => {
                Some((watermark.time, watermark.idle))
            }
            Message::Barrier(_) | Message::End => None,
        });
        assert_eq!(
            Vec::from_iter(watermarks),
            [(EventTime::START, true), (EventTime::START, false), (EventTime(7), false)]
        );
    }
}

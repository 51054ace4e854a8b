//! Slides a frame for the calls that cannot be merged, such as those with DISTINCT.
//!
//! Invariant: the group of the current partition holds exactly the rows of the last frame. Its values are keyed
//! state, so they may be more than fit in memory.

use std::ops::Range;
use std::sync::Arc;

use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, ChangeKind, Result};

use super::aggregates::Slide;
use super::cursor::Cursor;
use super::places::Place;
use crate::aggregate::{Accumulators, Aggregation, Groups};
use crate::spool::Spooled;

pub struct Retracting {
    aggregation: Arc<Aggregation>,
    groups: Groups,
    partition: Vec<usize>,
    entering: Cursor,
    leaving: Cursor,
    held: Range<usize>,
    /// The accumulators of those rows.
    group: Accumulators,
}

impl Retracting {
    pub fn new(
        aggregation: Arc<Aggregation>,
        groups: Groups,
        partition: Vec<usize>,
        operands: &Spooled,
    ) -> Result<Self> {
        let (entering, leaving) = (Cursor::new(operands)?, Cursor::new(operands)?);
        Ok(Self {
            aggregation,
            groups,
            partition,
            entering,
            leaving,
            held: 0..0,
            group: Accumulators::default(),
        })
    }

    fn apply(&mut self, mut rows: Range<usize>, kind: ChangeKind) -> Result<()> {
        let cursor = if kind.retracts() { &mut self.leaving } else { &mut self.entering };
        while !rows.is_empty() {
            cursor.seek(rows.start)?;
            let count = rows.end.min(cursor.rows.end) - rows.start;
            let batch = cursor.batch.slice(rows.start - cursor.rows.start, count);
            let keys = Keys::encode(batch.project(&self.partition)?.columns(), count)?;
            let changes = Batch::changes(batch, vec![kind; count]);
            self.group = self.groups.apply(&changes, &keys, |groups| Ok(groups[0].clone()))?;
            rows.start += count;
        }
        Ok(())
    }
}

impl Slide for Retracting {
    fn slide(&mut self, place: &Place, frame: Range<usize>, into: &mut Accumulators) -> Result<()> {
        // The group of an earlier partition is never read again.
        if self.held.start >= place.partition.start {
            self.apply(self.held.start..frame.start.min(self.held.end), ChangeKind::Delete)?;
        }
        self.apply(frame.start.max(self.held.end)..frame.end, ChangeKind::Insert)?;
        if frame.is_empty() {
            self.aggregation.reset(&mut self.group);
        }
        self.held = frame;
        into.clone_from(&self.group);
        Ok(())
    }
}

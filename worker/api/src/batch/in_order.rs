//! Runs an operator that was written for streams in batch mode.
//!
//! Invariant: it gets all broadcast records first. If its input is keyed and has event time, it then gets that in
//! order of time, behind watermarks that make no record late. Processing time passes only at the end.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use weir_dataflow::{
    Batch, Error, EventTime, InputSize, NodeKind, Operator, OperatorContext, Output, Result, StateList,
    TaskContext,
};
use weir_operators::sorter::Sorter;

use super::by_key::sorter;
use crate::each::operator;
use crate::records::TIME;

/// How a process function or a pattern gets its input.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub is_batch: bool,
    /// For keyed input with event time: by how many milliseconds the watermark is behind each record.
    pub lag: Option<i64>,
    /// The inputs from this one on are broadcast.
    pub first_broadcast: usize,
}

impl Reading {
    pub fn operator<O: Operator + 'static>(
        self,
        state_schema: Option<String>,
        create: impl Fn(OperatorContext) -> Result<O> + Send + Sync + 'static,
    ) -> NodeKind {
        if !self.is_batch {
            return operator(state_schema, create);
        }
        operator(state_schema, move |mut context| {
            let mut waiting = None;
            if self.lag.is_some() {
                context.cache_bytes /= 2;
                waiting = Some(sorter(&context, &[TIME], context.cache_bytes)?);
            }
            let task = context.task.clone();
            Ok(InOrder { inner: create(context)?, waiting, reading: self, task })
        })
    }
}

pub(super) fn broadcast_first(first_broadcast: usize, sizes: &[InputSize]) -> Vec<usize> {
    (first_broadcast..sizes.len()).chain(0..first_broadcast).collect()
}

struct InOrder<O> {
    inner: O,
    waiting: Option<Sorter>,
    reading: Reading,
    task: TaskContext,
}

impl<O: Operator> Operator for InOrder<O> {
    fn start(&mut self, restored: Vec<StateList>) -> Result<()> {
        self.inner.start(restored)
    }

    fn order_inputs(&mut self, sizes: &[InputSize]) -> Vec<usize> {
        broadcast_first(self.reading.first_broadcast, sizes)
    }

    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        match &mut self.waiting {
            Some(waiting) if input < self.reading.first_broadcast => waiting.push(batch.rows().clone()),
            _ => self.inner.process(input, batch, out),
        }
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> Result<EventTime> {
        if watermark != EventTime::END {
            return Ok(watermark);
        }
        for rows in self.waiting.as_mut().map(Sorter::finish).transpose()?.into_iter().flatten() {
            if self.task.cancel.is_cancelled() {
                return Err(Error::cancelled());
            }
            let rows = rows?;
            let first = rows.column(TIME).as_primitive::<Int64Type>().iter().next().flatten();
            if let Some((first, lag)) = first.zip(self.reading.lag) {
                self.inner.advance(EventTime(first.saturating_sub(lag)), out)?;
            }
            self.inner.process(0, Batch::inserts(rows), out)?;
        }
        self.inner.advance(watermark, out)
    }

    fn flush(&mut self, out: &mut dyn Output) -> Result<()> {
        self.inner.flush(out)
    }
}

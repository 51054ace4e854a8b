//! The input of a batch job's task that other tasks have fed.
//!
//! Invariant: the inputs are read one after the other, in the operator's order, and each one's pieces in the
//! order of their writers. The JobManager hears whose piece was unreadable before it hears of the failure.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_dataflow::{Batch, Error, ErrorKind, InputSize, Result, TaskContext};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{Assignment, Piece};

use super::step::Step;
use super::{Input, Reporter, Shared, Turn};
use crate::exchange::PieceReader;

pub struct Pieces {
    shared: Arc<Shared>,
    context: TaskContext,
    reporter: Reporter,
    /// For each input, those that are not read to their end.
    inputs: Vec<VecDeque<Piece>>,
    /// The inputs that have not ended. `None` until the operator is asked.
    order: Option<VecDeque<usize>>,
    /// Of the first piece of the first of those.
    reader: Option<PieceReader>,
}

impl Pieces {
    pub fn new(
        shared: Arc<Shared>,
        assignment: &Assignment,
        context: TaskContext,
        reporter: Reporter,
    ) -> Self {
        let inputs = assignment.inputs.iter().map(|input| input.pieces.clone().into()).collect();
        Self { shared, context, reporter, inputs, order: None, reader: None }
    }

    fn sizes(&self) -> Vec<InputSize> {
        let size = |pieces: &VecDeque<Piece>| {
            let lanes = || pieces.iter().filter_map(|piece| piece.lane);
            InputSize { rows: lanes().map(|it| it.rows).sum(), bytes: lanes().map(|it| it.bytes).sum() }
        };
        self.inputs.iter().map(size).collect()
    }

    fn next_batch(&mut self, input: usize) -> Result<Option<Batch>> {
        while let Some(piece) = self.inputs[input].front() {
            let Shared { network, name, .. } = &*self.shared;
            let reader = self.reader.get_or_insert_with(|| PieceReader::new(network, name, piece));
            match reader.next(&self.context) {
                Ok(Some(batch)) => return Ok(Some(batch)),
                Ok(None) => {}
                Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
                Err(error) => {
                    self.reporter.report(Kind::Unreadable(piece.attempt.unwrap_or_default()));
                    let holder = piece.holder.as_ref().map_or("", |holder| &holder.task_manager);
                    return Err(Error::transient(format!(
                        "cannot read the output of an earlier stage from TaskManager {holder}: {}",
                        error.message
                    )));
                }
            }
            self.reader = None;
            self.inputs[input].pop_front();
        }
        Ok(None)
    }
}

impl Input for Pieces {
    fn turn(&mut self, head: &mut Step, _pace: usize) -> Result<Turn> {
        let mut order = match self.order.take() {
            Some(order) => order,
            None => head.order_inputs(&self.sizes())?.into(),
        };
        let Some(&input) = order.front() else { return Ok(Turn::Ended) };
        match self.next_batch(input)? {
            Some(batch) => head.process(input, batch)?,
            None => {
                order.pop_front();
                head.end_input(input)?;
            }
        }
        self.order = Some(order);
        Ok(Turn::Worked)
    }
}

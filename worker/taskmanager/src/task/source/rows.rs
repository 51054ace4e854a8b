//! What happens to a batch between its split and the task's first step.
//!
//! Invariant: if the source has watermarks, every row but a tombstone or a dead letter has an event time, and
//! no row is passed on before a watermark that it must see.

use arrow::array::Array;
use weir_dataflow::types::event_times;
use weir_dataflow::{Batch, ChangeKind, DEAD_LETTER, Error, Result, metadata_name};

use super::SourceInput;
use crate::task::split::Held;
use crate::task::step::Step;
use crate::task::watermarks::Cut;

impl SourceInput {
    /// `batch` is not empty.
    pub(super) fn pass_on(&mut self, batch: &Batch, held: &mut Held, head: &mut Step) -> Result<()> {
        for batch in pieces(batch, self.context.batch_rows) {
            let (batch, cuts) = self.stamp(batch, held).map_err(|error| error.at(&self.name))?;
            emit(batch, &cuts, head)?;
        }
        Ok(())
    }

    /// Adds the computed columns, and moves the split's watermark.
    fn stamp(&mut self, mut batch: Batch, held: &mut Held) -> Result<(Batch, Vec<Cut>)> {
        if !self.node.computed.is_empty() {
            let read = batch.rows().columns().iter().cloned().map(Ok);
            let computed = self.node.computed.iter().map(|column| column.evaluate(batch.rows()));
            let columns = read.chain(computed).collect::<Result<_>>();
            batch = batch
                .with_columns(self.schema.clone(), columns.map_err(|error| error.at(&held.split.id))?)?;
        }
        let Some(rule) = &self.node.watermarks else { return Ok((batch, Vec::new())) };
        let times = event_times(batch.rows().column(rule.time_column))?;
        let letters = batch.rows().column_by_name(&metadata_name(DEAD_LETTER));
        let is_dead = |row| letters.is_some_and(|letters| letters.is_valid(row));
        let is_tombstone = |row| batch.kind(row) == ChangeKind::Delete && self.node.source.emits_upserts();
        let lacks_time = |row| times.is_null(row) && !is_dead(row) && !is_tombstone(row);
        if times.null_count() > 0 && (0..batch.len()).any(lacks_time) {
            return Err(Error::invalid(format!(
                "a row of {} has NULL in the event-time column `{}`; give every row a time, or declare the \
                 watermark on a computed column that fills one in with COALESCE",
                held.split.id,
                self.schema.field(rule.time_column).name()
            )));
        }
        let allowed = event_times(&rule.watermark.evaluate(batch.rows())?)?;
        let rows = times.iter().zip(&allowed).enumerate().map(|(row, stamp)| match stamp {
            (Some(time), allowed) if !is_dead(row) => (time, allowed),
            _ => (i64::MAX, None),
        });
        let cuts = self.watermarks.read(&mut held.watermark, rows);
        Ok((batch, cuts))
    }
}

/// Readers only estimate a batch's size. One that has at least twice the `rows` is cut into equal pieces.
fn pieces(batch: &Batch, rows: usize) -> impl Iterator<Item = Batch> {
    let size = batch.len().div_ceil((batch.len() / rows).max(1));
    (0..batch.len()).step_by(size).map(move |start| batch.slice(start, size.min(batch.len() - start)))
}

fn emit(batch: Batch, cuts: &[Cut], head: &mut Step) -> Result<()> {
    let mut start = 0;
    for cut in cuts {
        head.process(0, batch.slice(start, cut.row - start))?;
        head.advance(cut.watermark)?;
        head.settle()?;
        start = cut.row;
    }
    head.process(0, if start == 0 { batch } else { batch.slice(start, batch.len() - start) })
}

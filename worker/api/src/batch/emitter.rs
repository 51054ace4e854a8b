//! Where a function puts any number of results.

use weir_dataflow::{Error, Result};

use crate::{Timed, Timestamp};

/// Takes a function's results, and sends them on while it runs, so they need not fit in memory.
pub struct Emitter<'a, T> {
    records: Vec<Timed<T>>,
    batch_rows: usize,
    send: &'a mut dyn FnMut(Vec<Timed<T>>) -> Result<()>,
    failure: Option<Error>,
}

impl<T> Emitter<'_, T> {
    /// Adds a record to the step's stream.
    pub fn emit(&mut self, record: T) {
        self.emit_at(None, record);
    }

    pub(super) fn emit_at(&mut self, time: Option<Timestamp>, value: T) {
        if self.failure.is_none() {
            self.records.push(Timed { time, value });
            if self.records.len() >= self.batch_rows {
                self.failure = (self.send)(std::mem::take(&mut self.records)).err();
            }
        }
    }

    /// Whether all has gone well below so far.
    pub(super) fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Hands all that `work` emits to `send`, in batches.
    pub(super) fn lend(
        batch_rows: usize,
        mut send: impl FnMut(Vec<Timed<T>>) -> Result<()>,
        work: impl FnOnce(&mut Emitter<T>) -> Result<()>,
    ) -> Result<()> {
        let mut emitter = Emitter { records: Vec::new(), batch_rows, send: &mut send, failure: None };
        let outcome = work(&mut emitter);
        emitter.check().and(outcome)?;
        (emitter.send)(emitter.records)
    }
}

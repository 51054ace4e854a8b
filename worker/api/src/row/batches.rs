//! The steps between records and the batches that hold them as columns.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, TimestampMillisecondArray};
use arrow::datatypes::SchemaRef;
use weir_dataflow::types::event_times;
use weir_dataflow::{Batch, ChangeKind, Error, NodeKind, Result};

use super::{Change, Reader, Writer};
use crate::each::each_batch;
use crate::plan::Make;
use crate::records::{self, MAIN};
use crate::{Data, Timed, Timestamp};

/// How a record `R` holds a row `T`: as it is, or in a [`Change`].
pub(crate) struct Envelope<R, T> {
    pub retracts: bool,
    open: fn(&R) -> (ChangeKind, &T),
    seal: fn(ChangeKind, T) -> R,
}

impl<R, T> Clone for Envelope<R, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, T> Copy for Envelope<R, T> {}

impl<T> Envelope<T, T> {
    pub const PLAIN: Self =
        Self { retracts: false, open: |row| (ChangeKind::Insert, row), seal: |_, row| row };
}

impl<T> Envelope<Change<T>, T> {
    pub const CHANGE: Self =
        Self { retracts: true, open: |change| (change.kind(), change.row()), seal: Change::new };
}

impl<R: Data, T: Data> Envelope<R, T> {
    pub fn records(self, reader: &Reader<T>, batch: &Batch) -> Result<Vec<R>> {
        let rows = reader.read(batch.rows().columns(), batch.len())?.into_iter().enumerate();
        Ok(rows.map(|(position, row)| (self.seal)(batch.kind(position), row)).collect())
    }

    /// Emits records, whose event time is in the column `time`.
    pub fn reading(self, reader: Reader<T>, time: Option<usize>) -> NodeKind {
        each_batch(move |batch, out| {
            let times = time.map(|time| event_times(batch.rows().column(time))).transpose()?;
            let mut times = times.iter().flatten();
            let timed = |value| Timed { value, time: times.next().flatten().map(Timestamp) };
            records::emit(MAIN, self.records(&reader, &batch)?.into_iter().map(timed).collect(), out)
        })
    }

    /// Emits the `writer`'s columns, and among them the event time as the column `time`.
    pub fn writing(self, writer: Writer<T>, schema: SchemaRef, time: Option<usize>) -> Make {
        Box::new(move |intake| {
            each_batch(move |batch, out| {
                let records = intake.records::<R>(&batch)?;
                let opened = || records.iter().map(|record| (self.open)(&record.value));
                let mut columns = writer.write(opened().map(|(_, row)| row))?;
                if let Some(time) = time {
                    let times = records.iter().map(|record| Some(record.time?.0)).collect::<Option<Vec<_>>>();
                    let times = TimestampMillisecondArray::from(times.ok_or_else(untimed)?);
                    columns
                        .insert(time, Arc::new(times.with_data_type(schema.field(time).data_type().clone())));
                }
                let options = RecordBatchOptions::new().with_row_count(Some(records.len()));
                let rows = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
                out.emit(match self.retracts {
                    true => Batch::changes(rows, Vec::from_iter(opened().map(|(kind, _)| kind))),
                    false => Batch::inserts(rows),
                })
            })
        })
    }
}

fn untimed() -> Error {
    Error::invalid("a record has no event time for its table; give it one with `assign_watermarks`")
}

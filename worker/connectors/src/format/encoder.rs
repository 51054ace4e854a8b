//! Writes each row as a line, or as a message of its own.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use weir_dataflow::{Batch, Error, Result, TaskContext};

use super::{FileEncoder, Format, Kind, avro, canal, csv, debezium, json, raw};

/// Is called after each record, with all that has been written.
pub(super) type EndRecord<'a> = &'a mut dyn FnMut(&mut Vec<u8>);

#[derive(Clone, Debug)]
pub struct Encoder(pub(super) Format);

impl Encoder {
    /// Appends each row as a record that ends in a line feed. Fields are named after the batch's columns.
    /// After an error `out` is as it was.
    pub fn encode(&self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.records(batch, out, &mut |out| out.push(b'\n')).inspect_err(|_| out.truncate(start))
    }

    fn records(&self, batch: &Batch, out: &mut Vec<u8>, end: EndRecord) -> Result<()> {
        let Self(format) = self;
        if !format.retracts() && batch.kinds().is_some_and(|kinds| kinds.iter().any(|kind| kind.retracts())) {
            return Err(Error::invalid(format!(
                "format '{}' cannot hold an update or a delete; use 'debezium-json'",
                format.name()
            )));
        }
        match &format.kind {
            Kind::Json(settings) => json::write(settings, batch, out, end),
            Kind::Csv(dialect) => csv::write(dialect, batch, out, end),
            Kind::Debezium(settings) => debezium::write(settings, batch, out, end),
            Kind::Canal(settings) => canal::write(settings, batch, out, end),
            Kind::Raw(settings) => raw::write(*settings, batch, out, end),
            Kind::Avro(_) | Kind::Parquet(_) => Err(format.misplaced()),
        }
    }
}

impl FileEncoder for Encoder {
    fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        self.encode(batch, out)
    }
}

#[derive(Clone, Debug)]
pub struct MessageEncoder {
    writer: Writer,
    /// Of the last batch, as the next is usually about as large.
    bytes: usize,
}

#[derive(Clone, Debug)]
enum Writer {
    Lines(Encoder),
    Avro(avro::MessageWriter),
}

impl MessageEncoder {
    pub(super) fn of_lines(encoder: Encoder) -> Self {
        Self { writer: Writer::Lines(encoder), bytes: 0 }
    }

    pub(super) fn of_avro(writer: avro::MessageWriter) -> Self {
        Self { writer: Writer::Avro(writer), bytes: 0 }
    }

    /// A column of BYTES with one message for each row. May wait for a schema registry.
    pub fn encode(&mut self, batch: &Batch, context: &TaskContext) -> Result<ArrayRef> {
        let (mut bytes, mut ends) = (Vec::with_capacity(self.bytes + self.bytes / 8), vec![0]);
        let mut end = |bytes: &mut Vec<u8>| ends.push(bytes.len() as i32);
        let mut nulls: Option<NullBuffer> = None;
        match &mut self.writer {
            Writer::Lines(encoder) => {
                encoder.records(batch, &mut bytes, &mut end)?;
                if matches!(encoder.0.kind, Kind::Raw(_)) {
                    nulls = batch.rows().column(0).logical_nulls();
                }
            }
            Writer::Avro(writer) => writer.write(batch, context, &mut bytes, &mut end)?,
        }
        self.bytes = bytes.len();
        if i32::try_from(bytes.len()).is_err() {
            return Err(Error::invalid(
                "the messages of one batch take more than 2 GiB; lower 'weir.batch-rows'",
            ));
        }
        Ok(Arc::new(BinaryArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), nulls)?))
    }
}

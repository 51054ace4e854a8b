//! Makes rows of records: the columns of the key, those of the value, and the metadata.
//!
//! Invariant: a record gives all of its rows or none. As in Flink, each row of its value is paired with each row
//! of its key. A record that gives none although it has a value is counted, or becomes a dead letter.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema, SchemaRef};
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use weir_dataflow::{
    Batch, ChangeKind, Dropped, Error, ErrorKind, Result, TaskContext, metadata_key, metadata_name,
};

use super::facts::Facts;
use super::{BadRecords, Position};
use crate::format::Decoder;
use crate::kafka::Settings;
use crate::kafka::layout::Part;

enum Origin {
    Key(usize),
    Value(usize),
    /// By its metadata key.
    Record(String),
}

/// The key's or the value's decoder, and which of its rows each row of the batch has.
struct Side {
    decoder: Decoder,
    decoded: u32,
    chosen: Vec<Option<u32>>,
}

impl Side {
    fn new(part: &Part, fields: Vec<Field>, context: Option<&TaskContext>) -> Result<Self> {
        let decoder = part.format.message_decoder(&part.stored, &Arc::new(Schema::new(fields)), context)?;
        Ok(Self { decoder, decoded: 0, chosen: Vec::new() })
    }

    /// Returns the new rows.
    fn push(&mut self, message: Option<&[u8]>) -> Result<std::ops::Range<u32>> {
        let first = self.decoded;
        self.decoded += self.decoder.push_message(message)? as u32;
        Ok(first..self.decoded)
    }

    /// The columns of the chosen rows, and the kind of each change if there are any but inserts.
    fn take(&mut self) -> Result<(Vec<ArrayRef>, Option<Vec<ChangeKind>>)> {
        let (batch, all) = (self.decoder.flush()?, 0..std::mem::take(&mut self.decoded));
        let kind = |row: &Option<u32>| row.map_or(ChangeKind::Insert, |row| batch.kind(row as usize));
        let kinds = batch.kinds().map(|_| self.chosen.iter().map(kind).collect());
        let mut columns = batch.rows().columns().to_vec();
        if !all.map(Some).eq(self.chosen.iter().copied()) {
            let rows = UInt32Array::from_iter(&self.chosen);
            columns = columns.iter().map(|column| take(column, &rows, None)).collect::<Result<_, _>>()?;
        }
        self.chosen.clear();
        Ok((columns, kinds))
    }
}

pub(super) struct Decoding {
    wanted: SchemaRef,
    origins: Vec<Origin>,
    key: Option<Side>,
    value: Side,
    /// Present if any metadata of the record is wanted.
    facts: Option<Facts>,
    /// Present if records are upserts.
    kinds: Option<Vec<ChangeKind>>,
    bad_records: BadRecords,
    dropped: Dropped,
}

impl Decoding {
    /// While planning there is no `context`.
    pub fn new(settings: &Settings, wanted: &SchemaRef, context: Option<&TaskContext>) -> Result<Self> {
        let (layout, mut of_key, mut of_value) = (&settings.layout, Vec::new(), Vec::new());
        let origin = |field: &Arc<Field>| {
            let in_key = layout.key.as_ref().and_then(|key| key.as_stored(field));
            let in_value = match metadata_key(field.name()) {
                Some(key) => {
                    key.strip_prefix("value.").map(|key| field.as_ref().clone().with_name(metadata_name(key)))
                }
                // A tombstone has no value.
                None => layout.value.as_stored(field).filter(|_| !layout.upserts || in_key.is_none()),
            };
            match (in_value, in_key) {
                (Some(field), _) => {
                    of_value.push(field);
                    Origin::Value(of_value.len() - 1)
                }
                (None, Some(field)) => {
                    of_key.push(field);
                    Origin::Key(of_key.len() - 1)
                }
                (None, None) => Origin::Record(metadata_key(field.name()).unwrap_or_default().to_owned()),
            }
        };
        let origins = Vec::from_iter(wanted.fields().iter().map(origin));
        let facts = Vec::from_iter(
            origins.iter().filter_map(|it| if let Origin::Record(key) = it { Some(&**key) } else { None }),
        );
        Ok(Self {
            wanted: wanted.clone(),
            key: layout.key.as_ref().map(|key| Side::new(key, of_key, context)).transpose()?,
            value: Side::new(&layout.value, of_value, context)?,
            facts: (!facts.is_empty()).then(|| Facts::new(&facts)),
            origins,
            kinds: layout.upserts.then(Vec::new),
            bad_records: settings.reading.bad_records,
            dropped: context.map(|context| context.dropped.clone()).unwrap_or_default(),
        })
    }

    pub fn push(&mut self, record: &BorrowedMessage) -> Result<()> {
        let error = match self.pair(record) {
            Err(error) if error.kind == ErrorKind::Invalid => error,
            outcome => return outcome,
        };
        match self.bad_records {
            BadRecords::Fail => {
                let remedy =
                    "to go on past bad records, set 'scan.bad-records' = 'skip' or 'scan.dead-letter.table'";
                return Err(Error::invalid(format!("{error}; {remedy}")));
            }
            BadRecords::Skip => {}
            BadRecords::DeadLetter => {
                self.add(record, [None, None], ChangeKind::Insert, Some(&error.message))
            }
        }
        self.dropped.add_malformed(1);
        Ok(())
    }

    fn pair(&mut self, record: &BorrowedMessage) -> Result<()> {
        let keys = self
            .key
            .as_mut()
            .map_or(Ok(0..1), |key| key.push(record.key()))
            .map_err(|error| error.at("key"))?;
        if self.kinds.is_some() && record.payload().is_none() {
            keys.for_each(|key| self.add(record, [Some(key), None], ChangeKind::Delete, None));
            return Ok(());
        }
        let values = self.value.push(record.payload())?;
        if keys.is_empty() && !values.is_empty() {
            if self.bad_records == BadRecords::DeadLetter {
                return Err(Error::invalid("the record has no key"));
            }
            self.dropped.add_malformed(1);
        }
        for value in values {
            keys.clone()
                .for_each(|key| self.add(record, [Some(key), Some(value)], ChangeKind::UpdateAfter, None));
        }
        Ok(())
    }

    /// `upsert` is the row's kind if records are upserts, and `fault` makes it a dead letter.
    fn add(
        &mut self,
        record: &BorrowedMessage,
        [key, value]: [Option<u32>; 2],
        upsert: ChangeKind,
        fault: Option<&str>,
    ) {
        self.key.iter_mut().for_each(|side| side.chosen.push(key));
        self.value.chosen.push(value);
        self.kinds.iter_mut().for_each(|kinds| kinds.push(upsert));
        self.facts.iter_mut().for_each(|facts| facts.push(record, fault));
    }

    /// The rows of the records that were pushed, which came from the partition of `at`.
    pub fn take(&mut self, at: &Position) -> Result<Batch> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.value.chosen.len()));
        let (keys, _) = self.key.as_mut().map(Side::take).transpose()?.unwrap_or_default();
        let (values, changes) = self.value.take()?;
        let sides = self.key.iter_mut().chain([&mut self.value]);
        self.dropped.add_malformed(sides.map(|side| side.decoder.take_ignored()).sum());
        let facts = self.facts.as_mut().map(Facts::take).unwrap_or_default();
        let columns = self.origins.iter().map(|origin| match origin {
            Origin::Key(column) => Ok(keys[*column].clone()),
            Origin::Value(column) => Ok(values[*column].clone()),
            Origin::Record(key) => facts.column(key, at),
        });
        let rows = RecordBatch::try_new_with_options(
            self.wanted.clone(),
            columns.collect::<Result<_>>()?,
            &options,
        )?;
        Ok(match self.kinds.as_mut().map(std::mem::take).or(changes) {
            Some(kinds) => Batch::changes(rows, kinds),
            None => Batch::inserts(rows),
        })
    }
}

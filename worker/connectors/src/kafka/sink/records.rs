//! Makes Kafka's records of rows. They are a batch too, with the columns `value` and, if there are any, `key`
//! and the written metadata under its keys.
//!
//! Invariant: a record that the producer would refuse is refused here, before a checkpoint can hold it.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, RecordBatch, StringArray, TimestampMillisecondArray,
};
use arrow::compute::nullif;
use arrow::datatypes::{Field, Schema, SchemaRef};
use weir_dataflow::types::NULL_KEY;
use weir_dataflow::{Batch, Error, Result, TaskContext};

use crate::format::MessageEncoder;
use crate::kafka::Settings;
use crate::kafka::layout::Part;

/// What Kafka's framing adds to a batch of one record, and to each header, at most.
const RECORD_OVERHEAD: usize = 100;
const HEADER_OVERHEAD: usize = 10;

#[derive(Clone, Debug)]
struct PartEncoder {
    columns: Vec<usize>,
    encoder: MessageEncoder,
    /// The columns' names, for the format.
    stored: SchemaRef,
}

impl PartEncoder {
    fn new(part: &Part, subject: Option<String>) -> Result<Self> {
        let columns = part.columns.iter().map(|(position, _)| *position).collect();
        Ok(Self {
            columns,
            encoder: part.format.message_encoder(&part.stored, subject)?,
            stored: Arc::new(part.stored.clone()),
        })
    }

    /// Unless it `keeps_kinds`, each row is written as an insert.
    fn encode(&mut self, batch: &Batch, keeps_kinds: bool, context: &TaskContext) -> Result<ArrayRef> {
        let columns =
            Vec::from_iter(self.columns.iter().map(|&position| batch.rows().column(position).clone()));
        let named = self.stored.fields().iter().zip(&columns);
        let fields = named.map(|(field, column)| Field::new(field.name(), column.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let part = batch.with_columns(schema, columns)?;
        self.encoder.encode(&if keeps_kinds { part } else { Batch::inserts(part.rows().clone()) }, context)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Encoding {
    settings: Arc<Settings>,
    key: Option<PartEncoder>,
    value: PartEncoder,
    /// The keys of the last columns.
    metadata: Vec<String>,
}

impl Encoding {
    pub fn new(settings: Arc<Settings>, metadata: Vec<String>) -> Result<Self> {
        let writes = |key: &str| metadata.iter().any(|written| written == key);
        if writes("headers") && writes("header-list") {
            return Err(Error::invalid(
                "only one of the metadata 'headers' and 'header-list' can be written; declare the other VIRTUAL",
            ));
        }
        let single = settings.topics.single();
        if single.is_none() && !writes("topic") {
            return Err(Error::invalid("with more than one topic, a column must write the metadata 'topic'"));
        }
        let encoder =
            |part, role: &str| PartEncoder::new(part, single.map(|topic| format!("{topic}-{role}")));
        let key = settings.layout.key.as_ref().map(|key| encoder(key, "key")).transpose()?;
        Ok(Self { key, value: encoder(&settings.layout.value, "value")?, settings, metadata })
    }

    pub fn records(&mut self, batch: &Batch, context: &TaskContext) -> Result<RecordBatch> {
        let upserts = self.settings.layout.upserts;
        let mut values = self.value.encode(batch, !upserts, context)?;
        if let Some(kinds) = batch.kinds().filter(|_| upserts) {
            values =
                nullif(&values, &BooleanArray::from_iter(kinds.iter().map(|kind| Some(kind.retracts()))))?;
        }
        let keys = self.key.as_mut().map(|key| key.encode(batch, false, context)).transpose()?;
        let metadata =
            self.metadata.iter().map(String::as_str).rev().zip(batch.rows().columns().iter().rev().cloned());
        let columns = [("value", values)].into_iter().chain(keys.map(|keys| ("key", keys))).chain(metadata);
        let records =
            RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?;
        self.check(&Records::of(&records)?)?;
        Ok(records)
    }

    fn check(&self, records: &Records) -> Result<()> {
        let (topics, most) = (&self.settings.topics, self.settings.properties.max_record_bytes());
        let mut allowed = topics.single();
        for row in 0..records.len() {
            let topic = records.topic(row).or(topics.single());
            if topic.is_none() || topic != allowed && !topic.is_some_and(|topic| topics.contains(topic)) {
                let topic: String = topic.unwrap_or("NULL").chars().take(250).collect();
                return Err(Error::invalid(format!(
                    "a row's topic is {topic:?}, which is none of the table's; correct the query"
                )));
            }
            allowed = topic;
            if records.timestamp(row).is_some_and(|time| time <= 0) {
                return Err(Error::invalid(
                    "a record's timestamp must be after 1970-01-01 00:00:00; write NULL for the present",
                ));
            }
            let mut bytes = RECORD_OVERHEAD
                + [records.key(row), records.value(row)].iter().flatten().map(|it| it.len()).sum::<usize>();
            for (name, value) in records.headers(row) {
                let name =
                    name.ok_or_else(|| Error::invalid("a header's name is NULL; give each one a name"))?;
                bytes += HEADER_OVERHEAD + name.len() + value.map_or(0, <[u8]>::len);
            }
            if bytes > most {
                return Err(Error::invalid(format!(
                    "a record takes {bytes} bytes, and the limit is {most}; raise 'properties.max.request.size' and \
                     the topic's 'max.message.bytes', or write less"
                )));
            }
        }
        Ok(())
    }
}

/// A batch of records with its columns found.
pub(super) struct Records<'a> {
    values: &'a BinaryArray,
    keys: Option<&'a BinaryArray>,
    topics: Option<&'a StringArray>,
    timestamps: Option<&'a TimestampMillisecondArray>,
    headers: Option<Headers<'a>>,
}

struct Headers<'a> {
    column: &'a ArrayRef,
    offsets: &'a [i32],
    names: &'a StringArray,
    values: &'a BinaryArray,
}

impl<'a> Records<'a> {
    pub fn of(batch: &'a RecordBatch) -> Result<Self> {
        let headers =
            batch.column_by_name("headers").or(batch.column_by_name("header-list")).and_then(|column| {
                let (offsets, entries) = match column.as_map_opt() {
                    Some(maps) => (maps.value_offsets(), maps.entries()),
                    None => column
                        .as_list_opt::<i32>()
                        .and_then(|it| Some((it.value_offsets(), it.values().as_struct_opt()?)))?,
                };
                Some(Headers {
                    column,
                    offsets,
                    names: entries.column(0).as_string_opt()?,
                    values: entries.column(1).as_binary_opt()?,
                })
            });
        let values = batch.column_by_name("value").and_then(|column| column.as_binary_opt());
        Ok(Self {
            values: values.ok_or_else(|| Error::damaged("stored records have no values"))?,
            keys: batch.column_by_name("key").and_then(|column| column.as_binary_opt()),
            topics: batch.column_by_name("topic").and_then(|column| column.as_string_opt()),
            timestamps: batch.column_by_name("timestamp").and_then(|column| column.as_primitive_opt()),
            headers,
        })
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn value(&self, row: usize) -> Option<&'a [u8]> {
        self.values.is_valid(row).then(|| self.values.value(row))
    }

    pub fn key(&self, row: usize) -> Option<&'a [u8]> {
        self.keys.filter(|keys| keys.is_valid(row)).map(|keys| keys.value(row))
    }

    /// `None` stands for the table's only one.
    pub fn topic(&self, row: usize) -> Option<&'a str> {
        self.topics.filter(|topics| topics.is_valid(row)).map(|topics| topics.value(row))
    }

    pub fn timestamp(&self, row: usize) -> Option<i64> {
        self.timestamps.filter(|times| times.is_valid(row)).map(|times| times.value(row))
    }

    pub fn headers(&self, row: usize) -> impl Iterator<Item = (Option<&'a str>, Option<&'a [u8]>)> {
        self.headers.iter().filter(move |it| it.column.is_valid(row)).flat_map(
            move |&Headers { offsets, names, values, .. }| {
                (offsets[row] as usize..offsets[row + 1] as usize).map(move |at| {
                    let name = names.is_valid(at).then(|| names.value(at)).filter(|&name| name != NULL_KEY);
                    (name, values.is_valid(at).then(|| values.value(at)))
                })
            },
        )
    }
}

//! What `METADATA` columns can tell of a record, and the dead letter of one that cannot be read.

use std::ffi::CStr;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, Int32Array, Int64Array, ListArray, MapArray, StringArray, StructArray,
    TimestampMillisecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Fields};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR as SUCCESS;
use rdkafka::{Message, Timestamp, bindings};
use weir_dataflow::{DEAD_LETTER, Error, Result, types};

use super::Position;

type Header = (String, Option<Vec<u8>>);

pub(in crate::kafka) fn record_metadata() -> impl Iterator<Item = (String, DataType)> {
    let header = fields([("key", DataType::Utf8), ("value", DataType::Binary)]);
    let all = [
        ("topic", DataType::Utf8),
        ("partition", DataType::Int32),
        ("offset", DataType::Int64),
        ("timestamp", types::timestamp(3, true)),
        ("timestamp-type", DataType::Utf8),
        ("leader-epoch", DataType::Int32),
        ("headers", types::map_of(DataType::Utf8, DataType::Binary)),
        ("header-list", types::array_of(DataType::Struct(header))),
    ];
    all.into_iter().map(|(key, data_type)| (key.to_owned(), data_type))
}

pub(super) fn letter_fields() -> Fields {
    fields([
        ("topic", DataType::Utf8),
        ("partition", DataType::Int32),
        ("offset", DataType::Int64),
        ("timestamp", types::timestamp(3, true)),
        ("key", DataType::Binary),
        ("value", DataType::Binary),
        ("reason", DataType::Utf8),
    ])
}

fn fields<const N: usize>(all: [(&str, DataType); N]) -> Fields {
    all.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

struct Letter {
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    reason: String,
}

struct Fact {
    offset: i64,
    timestamp: Timestamp,
    leader_epoch: i32,
    headers: Vec<Header>,
    letter: Option<Box<Letter>>,
}

/// One for each row.
#[derive(Default)]
pub(super) struct Facts {
    rows: Vec<Fact>,
    wants_headers: bool,
}

impl Facts {
    pub fn new(keys: &[&str]) -> Self {
        Self { rows: Vec::new(), wants_headers: keys.iter().any(|key| key.starts_with("header")) }
    }

    pub fn push(&mut self, record: &BorrowedMessage, fault: Option<&str>) {
        let letter = fault.map(|reason| {
            let [key, value] = [record.key(), record.payload()].map(|bytes| bytes.map(Vec::from));
            Box::new(Letter { key, value, reason: reason.to_owned() })
        });
        self.rows.push(Fact {
            offset: record.offset(),
            timestamp: record.timestamp(),
            leader_epoch: leader_epoch(record),
            headers: if self.wants_headers { headers(record) } else { Vec::new() },
            letter,
        });
    }

    pub fn take(&mut self) -> Self {
        Self { rows: std::mem::take(&mut self.rows), ..*self }
    }

    /// The metadata `key`, or a field of a dead letter.
    pub fn column(&self, key: &str, at: &Position) -> Result<ArrayRef> {
        let (rows, letters) = (self.rows.iter(), self.rows.iter().map(|row| row.letter.as_deref()));
        Ok(match key {
            "topic" => Arc::new(StringArray::new_repeated(&at.topic, rows.len())),
            "partition" => Arc::new(Int32Array::from_value(at.partition, rows.len())),
            "offset" => Arc::new(Int64Array::from_iter_values(rows.map(|row| row.offset))),
            "timestamp" => {
                let times = rows.map(|row| row.timestamp.to_millis().unwrap_or(-1));
                Arc::new(TimestampMillisecondArray::from_iter_values(times).with_timezone("UTC"))
            }
            "timestamp-type" => {
                Arc::new(StringArray::from_iter_values(rows.map(|row| match row.timestamp {
                    Timestamp::NotAvailable => "NoTimestampType",
                    Timestamp::CreateTime(_) => "CreateTime",
                    Timestamp::LogAppendTime(_) => "LogAppendTime",
                })))
            }
            "leader-epoch" => {
                Arc::new(Int32Array::from_iter(rows.map(|row| Some(row.leader_epoch).filter(|it| *it >= 0))))
            }
            "key" => Arc::new(BinaryArray::from_iter(letters.map(|letter| letter?.key.as_ref()))),
            "value" => Arc::new(BinaryArray::from_iter(letters.map(|letter| letter?.value.as_ref()))),
            "reason" => Arc::new(StringArray::from_iter(letters.map(|letter| Some(&letter?.reason)))),
            DEAD_LETTER => {
                let parts = letter_fields()
                    .iter()
                    .map(|field| self.column(field.name(), at))
                    .collect::<Result<_>>()?;
                let present = letters.map(|letter| letter.is_some()).collect();
                Arc::new(StructArray::try_new(letter_fields(), parts, Some(present))?)
            }
            _ => self.headers(key)?,
        })
    }

    /// As a list, or as a map in which the last of a name wins.
    fn headers(&self, key: &str) -> Result<ArrayRef> {
        let data_type = record_metadata().find(|(known, _)| known == key).map(|(_, data_type)| data_type);
        let (entry, is_map) = match data_type {
            Some(DataType::List(entry)) => (entry, false),
            Some(DataType::Map(entry, _)) => (entry, true),
            _ => return Err(Error::invalid(format!("a record has no metadata '{key}'"))),
        };
        let of_rows = Vec::from_iter(self.rows.iter().map(|row| {
            let mut names = hashbrown::HashSet::new();
            let mut kept =
                Vec::from_iter(row.headers.iter().rev().filter(|(name, _)| !is_map || names.insert(name)));
            kept.reverse();
            kept
        }));
        let (all, offsets) = (of_rows.concat(), OffsetBuffer::from_lengths(of_rows.iter().map(Vec::len)));
        let names: ArrayRef = Arc::new(StringArray::from_iter_values(all.iter().map(|(name, _)| name)));
        let values = Arc::new(BinaryArray::from_iter(all.iter().map(|(_, value)| value.as_ref())));
        let pair =
            if let DataType::Struct(pair) = entry.data_type() { pair.clone() } else { Fields::empty() };
        let entries = StructArray::try_new(pair, vec![names, values], None)?;
        Ok(match is_map {
            true => Arc::new(MapArray::try_new(entry, offsets, entries, None, false)?),
            false => Arc::new(ListArray::try_new(entry, offsets, Arc::new(entries), None)?),
        })
    }
}

#[expect(unsafe_code, reason = "the crate has no safe way to ask")]
fn leader_epoch(record: &BorrowedMessage) -> i32 {
    // SAFETY: the pointer is valid for as long as `record` is borrowed.
    unsafe { bindings::rd_kafka_message_leader_epoch(record.ptr()) }
}

#[expect(unsafe_code, reason = "the crate's safe way panics on a name that is not UTF-8")]
fn headers(record: &BorrowedMessage) -> Vec<Header> {
    let (mut list, mut all) = (std::ptr::null_mut(), Vec::new());
    let (mut name, mut value, mut length) = (std::ptr::null(), std::ptr::null(), 0);
    // SAFETY: the record owns the list, its names and its values, which are copied while it is borrowed. Each
    // pointer is read only after the call that sets it has succeeded.
    unsafe {
        if bindings::rd_kafka_message_headers(record.ptr(), &raw mut list) != SUCCESS {
            return all;
        }
        while bindings::rd_kafka_header_get_all(
            list,
            all.len(),
            &raw mut name,
            &raw mut value,
            &raw mut length,
        ) == SUCCESS
        {
            let bytes =
                (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast::<u8>(), length).to_vec());
            all.push((CStr::from_ptr(name).to_string_lossy().into_owned(), bytes));
        }
    }
    all
}

//! How records travel: as they are between the steps of one task, and serialised between tasks.
//!
//! Invariant: the steps that read a batch are called in the order of the graph, and a source's slices in
//! their own order. So the last reader can move its records out of the front of the payload, and the
//! readers before it clone them.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use parking_lot::Mutex;
use weir_dataflow::{Batch, Error, NodeKind, Output, Result};

use crate::each::each_batch;
use crate::{Data, Timed, Timestamp, data};

/// Tells a step's main output from its side outputs.
pub(crate) type Port = u32;
pub(crate) const MAIN: Port = 0;

pub(crate) const TIME: usize = 0;
pub(crate) const RECORD: usize = 1;
pub(crate) const KEY: usize = 2;

/// The largest record, with its key, that can be sent to another task.
const MOST_RECORD_BYTES: usize = 16 << 20;

struct Payload<T> {
    port: Port,
    records: Mutex<VecDeque<Timed<T>>>,
}

/// The schema of a node that emits records as they are.
pub(crate) fn no_columns() -> SchemaRef {
    static EMPTY: LazyLock<SchemaRef> = LazyLock::new(|| Arc::new(Schema::empty()));
    EMPTY.clone()
}

/// A batch that carries `records`, beside columns that describe them.
pub(crate) fn pack_beside<T: Data>(rows: RecordBatch, port: Port, records: Vec<Timed<T>>) -> Batch {
    Batch::carrying(rows, Arc::new(Payload { port, records: Mutex::new(records.into()) }))
}

pub(crate) fn pack<T: Data>(port: Port, records: Vec<Timed<T>>) -> Result<Batch> {
    let options = RecordBatchOptions::new().with_row_count(Some(records.len()));
    Ok(pack_beside(RecordBatch::try_new_with_options(no_columns(), Vec::new(), &options)?, port, records))
}

pub(crate) fn emit<T: Data>(port: Port, records: Vec<Timed<T>>, out: &mut dyn Output) -> Result<()> {
    if records.is_empty() { Ok(()) } else { out.emit(pack(port, records)?) }
}

/// How one step gets its records out of the batches that reach it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Intake {
    pub port: Port,
    pub is_last_reader: bool,
}

impl Intake {
    pub const SOLE: Self = Self { port: MAIN, is_last_reader: true };

    /// None, if the batch is for another port.
    pub fn records<T: Data>(self, batch: &Batch) -> Result<Vec<Timed<T>>> {
        let Some(payload) = batch.payload() else { return deserialise(batch) };
        let Some(payload) = payload.downcast_ref::<Payload<T>>().filter(|it| it.port == self.port) else {
            return Ok(Vec::new());
        };
        let mut records = payload.records.lock();
        Ok(if !self.is_last_reader {
            records.range(..batch.len()).cloned().collect()
        } else if records.len() == batch.len() {
            std::mem::take(&mut *records).into()
        } else {
            records.drain(..batch.len()).collect()
        })
    }
}

/// Appends the bytes of a record's key.
pub(crate) type WriteKey<T> = Arc<dyn Fn(&T, &mut Vec<u8>) -> Result<()> + Send + Sync>;

pub(crate) fn serialised_schema(keyed: bool) -> SchemaRef {
    let columns = [("time", DataType::Int64), ("record", DataType::Binary), ("key", DataType::Binary)];
    let fields = columns.into_iter().take(KEY + usize::from(keyed));
    Arc::new(Schema::new(Vec::from_iter(fields.map(|(name, data_type)| Field::new(name, data_type, true)))))
}

/// A node that emits the records that it gets in the [`serialised_schema`].
pub(crate) fn serialiser<T: Data>(intake: Intake, write_key: Option<WriteKey<T>>) -> NodeKind {
    let schema = serialised_schema(write_key.is_some());
    each_batch(move |batch, out| serialise(&intake.records::<T>(&batch)?, write_key.as_ref(), &schema, out))
}

/// Emits batches of the [`serialised_schema`].
pub(crate) fn serialise<T: Data>(
    mut records: &[Timed<T>],
    write_key: Option<&WriteKey<T>>,
    schema: &SchemaRef,
    out: &mut dyn Output,
) -> Result<()> {
    while !records.is_empty() {
        let (mut values, mut keys, mut times) = (Column::new(), Column::new(), Vec::new());
        while values.bytes.len() + keys.bytes.len() < MOST_RECORD_BYTES
            && let Some(record) = records.split_off_first()
        {
            data::encode(&record.value, &mut values.bytes)?;
            write_key.map_or(Ok(()), |write| write(&record.value, &mut keys.bytes))?;
            if values.end_value() + keys.end_value() > MOST_RECORD_BYTES {
                return Err(Error::invalid(format!(
                    "a record is larger than {} MiB, the most that can go to another task; split it",
                    MOST_RECORD_BYTES >> 20
                )));
            }
            times.push(record.time.map(|time| time.0));
        }
        let mut columns = vec![Arc::new(Int64Array::from(times)) as ArrayRef, values.finish()];
        columns.extend(write_key.map(|_| keys.finish()));
        out.emit(Batch::inserts(RecordBatch::try_new(schema.clone(), columns)?))?;
    }
    Ok(())
}

fn deserialise<T: Data>(batch: &Batch) -> Result<Vec<Timed<T>>> {
    let times = batch.rows().column(TIME).as_primitive::<Int64Type>();
    let values = batch.rows().column(RECORD).as_binary::<i32>();
    let mut records = Vec::with_capacity(batch.len());
    for (row, time) in times.iter().enumerate() {
        records.push(Timed { value: deserialise_one(values.value(row))?, time: time.map(Timestamp) });
    }
    Ok(records)
}

/// Reads a record or a key.
pub(crate) fn deserialise_one<T: Data>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| {
        let name = std::any::type_name::<T>();
        Error::invalid(format!(
            "`{name}` cannot deserialise what it serialises: {cause}; check its serde attributes"
        ))
    })
}

struct Column {
    bytes: Vec<u8>,
    ends: Vec<i32>,
}

impl Column {
    fn new() -> Self {
        Self { bytes: Vec::new(), ends: vec![0] }
    }

    /// Returns the value's length.
    fn end_value(&mut self) -> usize {
        let start = self.ends[self.ends.len() - 1] as usize;
        self.ends.push(self.bytes.len() as i32);
        self.bytes.len() - start
    }

    fn finish(self) -> ArrayRef {
        Arc::new(BinaryArray::new(OffsetBuffer::new(self.ends.into()), self.bytes.into(), None))
    }
}

//! Serialised records in the order of their keys' bytes, within a share of the memory.
//!
//! Invariant: a key's records are in order of event time if they have one, and otherwise of arrival.

use arrow::array::{Array, AsArray, BinaryArray, Int64Array, RecordBatch};
use weir_dataflow::{Batch, OperatorContext, Result};
use weir_operators::order::{Order, SortKey};
use weir_operators::sorter::{Sorted, Sorter};

use super::Group;
use crate::records::{self, KEY, RECORD, TIME};
use crate::{Data, Timed, Timestamp};

/// Sorts the batches that a keyed link brings by these of their columns.
pub(super) fn sorter(context: &OperatorContext, columns: &[usize], bytes: usize) -> Result<Sorter> {
    let keys = columns.iter().map(|&column| SortKey { column, descending: false, nulls_first: true });
    Ok(Sorter::with_memory(context, Order::new(&records::serialised_schema(true), keys.collect())?, bytes))
}

pub(super) struct ByKey(Sorter);

impl ByKey {
    pub fn new(context: &OperatorContext, is_timed: bool, bytes: usize) -> Result<Self> {
        sorter(context, if is_timed { &[KEY, TIME] } else { &[KEY] }, bytes).map(Self)
    }

    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        self.0.push(batch.rows().clone())
    }

    /// Takes all records out.
    pub fn finish(&mut self) -> Result<Cursor> {
        let mut cursor = Cursor { sorted: self.0.finish()?, rows: None, row: 0 };
        cursor.load().map(|()| cursor)
    }
}

pub(super) struct Cursor {
    sorted: Sorted,
    /// `None` at the end.
    rows: Option<Rows>,
    row: usize,
}

struct Rows {
    all: RecordBatch,
    times: Int64Array,
    records: BinaryArray,
    keys: BinaryArray,
}

impl Cursor {
    /// That of the next record.
    pub fn key(&self) -> Option<&[u8]> {
        self.rows.as_ref().map(|rows| rows.keys.value(self.row))
    }

    /// Takes the next record if it has this `key`, and shows `read` its bytes and its time.
    pub fn read<R>(
        &mut self,
        key: &[u8],
        read: impl FnOnce(&[u8], Option<Timestamp>) -> Result<R>,
    ) -> Result<Option<R>> {
        let Some(rows) = self.rows.as_ref().filter(|_| self.key() == Some(key)) else { return Ok(None) };
        let time = rows.times.is_valid(self.row).then(|| Timestamp(rows.times.value(self.row)));
        let result = read(rows.records.value(self.row), time)?;
        self.pass(1).map(|()| Some(result))
    }

    pub fn next<T: Data>(&mut self, key: &[u8]) -> Result<Option<Timed<T>>> {
        self.read(key, |bytes, time| Ok(Timed { time, value: records::deserialise_one(bytes)? }))
    }

    /// Takes some of the next records with this `key`, as they are.
    pub fn next_rows(&mut self, key: &[u8]) -> Result<Option<RecordBatch>> {
        let count = self.run_of(key);
        let rows = self.rows.as_ref().filter(|_| count > 0).map(|rows| rows.all.slice(self.row, count));
        self.pass(count).map(|()| rows)
    }

    /// Lends `work` the records with this `key`.
    pub fn with_group<T: Data>(
        &mut self,
        key: &[u8],
        work: impl FnOnce(Group<T>) -> Result<()>,
    ) -> Result<()> {
        Group::lend(|| Ok(self.next(key)?.map(|record| record.value)), work)
    }

    pub fn skip(&mut self, key: &[u8]) -> Result<()> {
        while let count @ 1.. = self.run_of(key) {
            self.pass(count)?;
        }
        Ok(())
    }

    /// How many of the next records in hand have this `key`.
    fn run_of(&self, key: &[u8]) -> usize {
        let Some(Rows { keys, .. }) = &self.rows else { return 0 };
        (self.row..keys.len()).take_while(|&row| keys.value(row) == key).count()
    }

    fn pass(&mut self, count: usize) -> Result<()> {
        self.row += count;
        if self.rows.as_ref().is_some_and(|rows| self.row == rows.keys.len()) { self.load() } else { Ok(()) }
    }

    fn load(&mut self) -> Result<()> {
        self.row = 0;
        self.rows = self.sorted.next().transpose()?.map(|all| Rows {
            times: all.column(TIME).as_primitive().clone(),
            records: all.column(RECORD).as_binary().clone(),
            keys: all.column(KEY).as_binary().clone(),
            all,
        });
        Ok(())
    }
}

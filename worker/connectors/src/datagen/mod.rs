//! A source of made-up rows.
//!
//! Invariant: the rows are numbered from 0, and every number below the limit is emitted once. Of `n`
//! splits, split `k` emits the numbers `k`, `k + n` and so on, at one `n`th of the rate. `n` is the
//! parallelism of the first start, and travels in the positions, so any task can go on with any split.

mod field;
mod values;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use weir_dataflow::{
    Backlog, Batch, Connector, Enumerator, Error, Read, Result, Sink, Source, Split, SplitReader, Table,
    TaskContext,
};

use self::field::Generator;
use self::values::Draw;
use crate::fixed_splits::FixedSplits;
use crate::stored;

const MAX_BATCH_BYTES: usize = 16 << 20;
/// A reader that has caught up rests this long, so that its batches are not single rows.
const TICK: Duration = Duration::from_millis(20);
/// A reader that was held up makes good no more than this.
const MAX_BURST: Duration = Duration::from_secs(1);

pub(crate) struct Datagen;

impl Connector for Datagen {
    fn name(&self) -> &'static str {
        "datagen"
    }

    fn source(&self, mut table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        crate::refuse_partitions(&table, self.name())?;
        let rows_per_second = table.options.take_number("rows-per-second")?.unwrap_or(10_000);
        if rows_per_second == 0 {
            return Err(Error::invalid("option 'rows-per-second' must be at least 1"));
        }
        let rows = table.options.take_number::<u64>("number-of-rows")?;
        let row = Generator::of_table(table.schema.fields(), &mut table.options)?;
        table.options.finish("connector 'datagen'")?;
        if row.bytes() > MAX_BATCH_BYTES {
            return Err(Error::invalid("a generated row would pass 16 MiB; lower the 'length' options"));
        }
        let limit = rows.into_iter().chain(row.shortest_sequence()).min();
        Ok(Arc::new(Rows { table: table.name, row: Arc::new(row), wanted, rows_per_second, limit }))
    }

    fn sink(&self, _table: Table) -> Result<Arc<dyn Sink>> {
        Err(Error::invalid("connector 'datagen' is only a source; its table cannot be written"))
    }
}

#[derive(Clone, Debug)]
struct Rows {
    table: String,
    row: Arc<Generator>,
    wanted: SchemaRef,
    rows_per_second: u64,
    limit: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Position {
    next: u64,
    stride: u64,
    seed: u64,
}

impl Source for Rows {
    fn identity(&self) -> String {
        format!("datagen {}", self.table)
    }

    fn is_bounded(&self) -> bool {
        self.limit.is_some()
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        FixedSplits::restore(restored, |parallelism| {
            let (stride, seed) = (u64::from(parallelism), rand::random());
            let position = |next| stored::encode(&Position { next, stride, seed });
            (0..stride).map(|k| Split { id: k.to_string(), position: position(k), weight: 1 }).collect()
        })
    }

    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        let position: Position = stored::decode(&split.position)?;
        let row_time = 1.0 / self.rows_per_second as f64;
        // Splits take turns, so that a low rate is even rather than one row from each at once.
        let turn = Duration::from_secs_f64((position.next % position.stride) as f64 * row_time);
        let due = Instant::now() + turn;
        Ok(Box::new(Reader {
            rows: self.clone(),
            batch_rows: context.batch_rows,
            seconds_per_row: position.stride as f64 * row_time,
            position,
            due,
            rest_until: due,
            emitted: 0,
        }))
    }
}

struct Reader {
    rows: Rows,
    position: Position,
    batch_rows: usize,
    seconds_per_row: f64,
    /// When the next row may leave.
    due: Instant,
    rest_until: Instant,
    emitted: u64,
}

impl Reader {
    /// Takes up to `most` rows from what the rate allows at `now`.
    fn allowance(&mut self, now: Instant, most: u64) -> u64 {
        let behind = now.duration_since(self.due).min(MAX_BURST);
        let allowed = ((behind.as_secs_f64() / self.seconds_per_row) as u64).saturating_add(1);
        let count = allowed.min(most);
        self.due = now - behind + Duration::from_secs_f64(count as f64 * self.seconds_per_row);
        self.rest_until = if count < allowed { now } else { self.due.max(now + TICK) };
        count
    }
}

impl SplitReader for Reader {
    fn read(&mut self) -> Result<Read> {
        let Position { next, stride, seed } = self.position;
        let left = self.remaining();
        if left == 0 {
            return Ok(Read::End);
        }
        let now = Instant::now();
        if now < self.rest_until {
            return Ok(Read::Pending { until: Some(self.rest_until) });
        }
        let most = self.batch_rows.min(MAX_BATCH_BYTES / self.rows.row.bytes().max(1));
        let count = self.allowance(now, left.min(most as u64));
        let numbers: Vec<u64> = (0..count).map(|row| next + row * stride).collect();
        let draw = Draw { numbers: &numbers, seed, now: chrono::Utc::now() };
        let columns = self.rows.row.columns(self.rows.wanted.fields(), draw)?;
        let options = RecordBatchOptions::new().with_row_count(Some(numbers.len()));
        let rows = RecordBatch::try_new_with_options(self.rows.wanted.clone(), columns, &options)?;
        self.position.next = next.saturating_add(count * stride);
        self.emitted += count;
        Ok(Read::Rows(Batch::inserts(rows)))
    }

    fn aim_for(&mut self, rows: usize) {
        self.batch_rows = rows;
    }

    fn position(&self) -> Bytes {
        stored::encode(&self.position)
    }

    fn remaining(&self) -> u64 {
        self.rows.limit.unwrap_or(u64::MAX).saturating_sub(self.position.next).div_ceil(self.position.stride)
    }

    fn backlog(&self) -> Backlog {
        let behind = self.due.elapsed().min(MAX_BURST);
        Backlog { read: self.emitted, unread: (behind.as_secs_f64() / self.seconds_per_row) as u64 }
    }
}

//! Makes any source emit records. Their times and watermarks travel beside them as columns, so that the
//! runtime keeps a watermark for each split as it does for SQL.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch, TimestampMillisecondArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use bytes::Bytes;
use weir_dataflow::{
    Backlog, Batch, Committer, Enumerator, Expression, NodeKind, Read, Result, Source, SourceNode, Split,
    SplitReader, TaskContext, WatermarkRule, types,
};

use super::{IntoSource, Items, ReadRecords, Reading};
use crate::plan::{SharedPlan, Step};
use crate::records::{self, MAIN};
use crate::{Data, Stream, Timed, Watermarks};

#[track_caller]
pub(crate) fn add<T: Data>(
    plan: &SharedPlan,
    source: impl IntoSource<T>,
    watermarks: Option<Watermarks<T>>,
) -> Stream<T> {
    let Reading { source, records, secrets } = match source.into_source() {
        Ok(reading) => reading,
        Err(error) => {
            plan.borrow_mut().refuse(Location::caller(), format!("{error:#}"));
            return add(plan, Items::new([]), watermarks);
        }
    };
    plan.borrow_mut().secrets.add_all(&secrets);
    let rule = watermarks.as_ref().map(|watermarks| WatermarkRule {
        time_column: 0,
        watermark: Arc::new(WatermarkColumn),
        slack: Duration::ZERO,
        is_read: false,
        idle_timeout: watermarks.idle_timeout,
        alignment: watermarks.alignment.clone(),
    });
    let is_timed = rule.is_some();
    let fields = ["time", "watermark"].map(|name| Field::new(name, types::timestamp(3, false), true));
    let schema = if is_timed { Arc::new(Schema::new(fields.to_vec())) } else { records::no_columns() };
    let (identity, most_tasks) = (Some(source.identity()), source.is_sequential().then_some(1));
    let is_bounded = source.is_bounded();
    let source = Arc::new(Typed { source, typing: Typing { records, watermarks, schema: schema.clone() } });
    let step = Step::new("Source", Vec::new(), |_| {
        NodeKind::Source(SourceNode { source, computed: Vec::new(), watermarks: rule })
    });
    Stream::of(plan, Step { identity, most_tasks, schema, is_bounded, ..step }, is_timed)
}

#[derive(Debug)]
struct WatermarkColumn;

impl Expression for WatermarkColumn {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        Ok(rows.column(1).clone())
    }
}

#[derive(Clone)]
struct Typing<T> {
    records: ReadRecords<T>,
    watermarks: Option<Watermarks<T>>,
    schema: SchemaRef,
}

impl<T: Data> Typing<T> {
    fn apply(&self, batch: &Batch) -> Result<Batch> {
        let values = (self.records)(batch)?.into_iter();
        let Some(watermarks) = &self.watermarks else {
            return records::pack(MAIN, values.map(|value| Timed { value, time: None }).collect());
        };
        let (mut times, mut allowed) = (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
        let records = Vec::from_iter(values.map(|value| {
            let (time, watermark) = watermarks.stamp(&value);
            times.push(time.0);
            allowed.push(watermark.map_or(i64::MIN, |watermark| watermark.0));
            Timed { value, time: Some(time) }
        }));
        let columns =
            [times, allowed].map(|column| Arc::new(TimestampMillisecondArray::from(column)) as ArrayRef);
        Ok(records::pack_beside(RecordBatch::try_new(self.schema.clone(), columns.to_vec())?, MAIN, records))
    }
}

struct Typed<T> {
    source: Arc<dyn Source>,
    typing: Typing<T>,
}

impl<T> fmt::Debug for Typed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}

impl<T: Data> Source for Typed<T> {
    fn identity(&self) -> String {
        self.source.identity()
    }

    fn is_bounded(&self) -> bool {
        self.source.is_bounded()
    }

    fn committer(&self) -> Option<Box<dyn Committer>> {
        self.source.committer()
    }

    fn is_sequential(&self) -> bool {
        self.source.is_sequential()
    }

    fn max_open_splits(&self) -> usize {
        self.source.max_open_splits()
    }

    fn backlog(&self, split: &Split) -> u64 {
        self.source.backlog(split)
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        self.source.enumerator(restored)
    }

    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        Ok(Box::new(Reader {
            reader: self.source.open(split, context)?,
            typing: self.typing.clone(),
            split: split.id.clone(),
        }))
    }
}

struct Reader<T> {
    reader: Box<dyn SplitReader>,
    typing: Typing<T>,
    split: String,
}

impl<T: Data> SplitReader for Reader<T> {
    fn read(&mut self) -> Result<Read> {
        match self.reader.read()? {
            Read::Rows(batch) if !batch.is_empty() => {
                self.typing.apply(&batch).map(Read::Rows).map_err(|error| error.at(&self.split))
            }
            other => Ok(other),
        }
    }

    fn aim_for(&mut self, rows: usize) {
        self.reader.aim_for(rows);
    }

    fn position(&self) -> Bytes {
        self.reader.position()
    }

    fn backlog(&self) -> Backlog {
        self.reader.backlog()
    }

    fn remaining(&self) -> u64 {
        self.reader.remaining()
    }
}

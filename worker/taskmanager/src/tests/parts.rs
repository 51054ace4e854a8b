//! A source, operators and a sink for rows of one column, which is both their key and their time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use arrow::array::{ArrayRef, AsArray, RecordBatch, TimestampMillisecondArray};
use arrow::datatypes::TimestampMillisecondType;
use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use weir_dataflow::key::Keys;
use weir_dataflow::{
    Batch, CheckpointId, Edge, Enumerator, Error, EventTime, Expression, JobGraph, Node, NodeKind, Operator,
    OperatorContext, OperatorFactory, OperatorId, Output, Partitioning, Prepared, Read, Result, Sink,
    SinkWriter, Source, SourceNode, Split, SplitReader, TaskContext, WatermarkRule,
};

/// Ends the values of a split that stays open.
pub const SILENT: i64 = -2;
/// Stands for NULL among the values.
pub const NULL: i64 = -1;
const ROWS_PER_READ: usize = 7;

pub fn batch(values: impl IntoIterator<Item = i64>) -> Batch {
    let column: TimestampMillisecondArray =
        values.into_iter().map(|value| (value != NULL).then_some(value)).collect();
    Batch::inserts(
        RecordBatch::try_from_iter_with_nullable([("at", Arc::new(column) as ArrayRef, true)]).unwrap(),
    )
}

pub fn values(batch: &Batch) -> Vec<i64> {
    batch.rows().column(0).as_primitive::<TimestampMillisecondType>().values().to_vec()
}

pub fn pack(values: &[i64]) -> Bytes {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

pub fn unpack(mut bytes: &[u8]) -> Vec<i64> {
    std::iter::from_fn(|| bytes.try_get_i64().ok()).collect()
}

/// Each node is given with its inputs.
pub fn graph(nodes: Vec<(NodeKind, Vec<Edge>)>) -> JobGraph {
    let node = |(index, (kind, inputs))| Node {
        id: OperatorId(index),
        name: format!("Node{index}"),
        detail: String::new(),
        kind,
        inputs,
        schema: batch([]).rows().schema(),
        retracts: false,
        most_tasks: None,
    };
    JobGraph::new((0..).zip(nodes).map(node).collect())
}

pub fn keyed(from: usize) -> Edge {
    Edge { from, partitioning: Partitioning::Keyed(vec![0]) }
}

pub fn forward(from: usize) -> Edge {
    Edge { from, partitioning: Partitioning::Forward }
}

/// A split's position is the values that it has left.
#[derive(Clone, Debug)]
pub struct Listed {
    /// How many more reads, over all splits, return rows.
    pub reads: Arc<AtomicUsize>,
    pub bounded: bool,
    pub idle_timeout: Option<Duration>,
}

impl Listed {
    pub fn new(reads: usize) -> Self {
        Self { reads: Arc::new(reads.into()), bounded: true, idle_timeout: None }
    }

    /// The watermark is the highest time so far.
    pub fn node(&self) -> (NodeKind, Vec<Edge>) {
        let rule = WatermarkRule {
            alignment: None,
            time_column: 0,
            watermark: Arc::new(FirstColumn),
            slack: Duration::ZERO,
            is_read: false,
            idle_timeout: self.idle_timeout,
        };
        let node =
            SourceNode { source: Arc::new(self.clone()), computed: Vec::new(), watermarks: Some(rule) };
        (NodeKind::Source(node), Vec::new())
    }
}

impl Source for Listed {
    fn identity(&self) -> String {
        "listed".into()
    }

    fn is_bounded(&self) -> bool {
        self.bounded
    }

    fn max_open_splits(&self) -> usize {
        2
    }

    fn enumerator(&self, _restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        Err(Error::invalid("a TaskManager does not enumerate"))
    }

    fn open(&self, split: &Split, _context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        Ok(Box::new(ListReader { left: split.position.clone(), reads: self.reads.clone() }))
    }
}

struct ListReader {
    left: Bytes,
    reads: Arc<AtomicUsize>,
}

impl SplitReader for ListReader {
    fn read(&mut self) -> Result<Read> {
        if self.left.is_empty() {
            return Ok(Read::End);
        }
        if self.left.starts_with(&pack(&[SILENT])) {
            return Ok(Read::Pending { until: None });
        }
        if self.reads.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |reads| reads.checked_sub(1)).is_err()
        {
            return Ok(Read::Pending { until: Some(Instant::now() + Duration::from_millis(2)) });
        }
        let rows = self.left.chunks(8).take_while(|&value| value != SILENT.to_be_bytes()).take(ROWS_PER_READ);
        let bytes = 8 * rows.count();
        Ok(Read::Rows(batch(unpack(&self.left.split_to(bytes)))))
    }

    fn position(&self) -> Bytes {
        self.left.clone()
    }
}

#[derive(Debug)]
struct FirstColumn;

impl Expression for FirstColumn {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        Ok(rows.column(0).clone())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logic {
    Pass,
    /// Emits a thousand times each value, plus how often it has come.
    Tally,
    DropLate,
    /// Emits rows only at an alarm.
    Delay,
    Panic,
}

impl Logic {
    pub fn node(self, inputs: impl Into<Vec<Edge>>) -> (NodeKind, Vec<Edge>) {
        (NodeKind::Operator(Arc::new(self)), inputs.into())
    }
}

impl OperatorFactory for Logic {
    fn state_schema(&self) -> Option<String> {
        (*self == Self::Tally).then(|| "tally 1".into())
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Running { logic: *self, context, delayed: Vec::new(), alarm: None }))
    }
}

struct Running {
    logic: Logic,
    context: OperatorContext,
    delayed: Vec<i64>,
    alarm: Option<SystemTime>,
}

impl Running {
    fn count(&self, key: &[u8]) -> i64 {
        let (store, group) =
            (self.context.store.as_ref().unwrap(), self.context.max_parallelism.group_of(key));
        assert!(store.key_groups().contains(group));
        let (key, mut count) = ([&group.0.to_be_bytes(), key].concat(), 1);
        let mut found = |_, stored: &[u8]| {
            count += unpack(stored)[0];
            Ok(())
        };
        store.multi_get(&[&key], &mut found).unwrap();
        store.write(&mut [(&key[..], Some(&count.to_be_bytes()[..]))].into_iter()).unwrap();
        count
    }
}

impl Operator for Running {
    fn process(&mut self, _input: usize, rows: Batch, out: &mut dyn Output) -> Result<()> {
        let values = values(&rows).into_iter();
        match self.logic {
            Logic::Pass => out.emit(rows),
            Logic::Tally => {
                let keys = Keys::encode(rows.rows().columns(), rows.len())?;
                out.emit(batch(values.zip(keys.iter()).map(|(value, key)| value * 1000 + self.count(key))))
            }
            Logic::DropLate => {
                let kept = batch(values.filter(|&time| time > self.context.watermark.0));
                self.context.task.dropped.add_late(rows.len() - kept.len());
                out.emit(kept)
            }
            Logic::Delay => {
                self.delayed.extend(values);
                self.alarm = Some(SystemTime::now() + Duration::from_millis(10));
                Ok(())
            }
            Logic::Panic => panic!("the password is hunter2"),
        }
    }

    fn advance(&mut self, watermark: EventTime, _out: &mut dyn Output) -> Result<EventTime> {
        self.context.watermark = watermark;
        Ok(watermark)
    }

    fn alarm(&self) -> Option<SystemTime> {
        self.alarm
    }

    fn wake(&mut self, _now: SystemTime, out: &mut dyn Output) -> Result<()> {
        self.alarm = None;
        out.emit(batch(self.delayed.drain(..)))
    }
}

/// Prepares the values that it was given, and counts them.
#[derive(Clone, Debug, Default)]
pub struct Collect {
    pub written: Arc<AtomicUsize>,
    /// How long the next write takes.
    pub stall: Arc<Mutex<Duration>>,
    values: Vec<i64>,
}

impl Collect {
    pub fn node(&self, input: Edge) -> (NodeKind, Vec<Edge>) {
        (NodeKind::Sink(Arc::new(self.clone())), vec![input])
    }
}

impl Sink for Collect {
    fn identity(&self) -> String {
        "collect".into()
    }

    fn accepts_retractions(&self) -> bool {
        false
    }

    fn writer(&self, _context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl SinkWriter for Collect {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        std::thread::sleep(std::mem::take(&mut *self.stall.lock()));
        self.values.extend(values(batch));
        self.written.fetch_add(batch.len(), Ordering::SeqCst);
        Ok(())
    }

    fn prepare(&mut self, _checkpoint: CheckpointId) -> Result<Prepared> {
        let values = std::mem::take(&mut self.values);
        Ok(Box::pin(async move { Ok(vec![pack(&values)]) }))
    }
}

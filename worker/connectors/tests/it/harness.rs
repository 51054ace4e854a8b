//! Drives a connector as a task would, on a table of `id BIGINT` and `name STRING`.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use bytes::Bytes;
use tokio::runtime::Runtime;
use weir_dataflow::{
    Attempt, Batch, CheckpointId, CommitContext, Committer, Connector, Enumerator, Error, OperatorId, Read,
    Result, Sink, Source, Split, SplitReader, Stash, Table, TaskContext,
};

pub type Row = (i64, Option<String>);

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub fn context(attempt: u64) -> TaskContext {
    TaskContext {
        job_id: "ab12".into(),
        run_id: "cd34".into(),
        attempt: Attempt { epoch: 1, number: attempt },
        operator: OperatorId(7),
        subtask: 0,
        parallelism: 1,
        batch_rows: 16,
        runtime: RUNTIME.handle().clone(),
        waker: Waker::from(Arc::new(Unpark(thread::current()))),
        dropped: Default::default(),
        cancel: Default::default(),
        trouble: Default::default(),
        stash: Stash { folder: String::new(), open_folder: |_| Err(Error::invalid("there is no stash")) },
    }
}

pub fn connector(name: &str) -> Arc<dyn Connector> {
    weir_connectors::builtin().into_iter().find(|connector| connector.name() == name).unwrap()
}

pub fn table_of(columns: &[(&str, DataType)], options: &[(&str, &str)]) -> Table {
    let fields: Vec<_> = columns.iter().map(|(name, kind)| Field::new(*name, kind.clone(), true)).collect();
    Table::new("t".into(), Arc::new(Schema::new(fields)), options.iter().copied().collect())
}

pub fn table(options: &[(&str, &str)]) -> Table {
    table_of(&[("id", DataType::Int64), ("name", DataType::Utf8)], options)
}

pub fn files(path: impl AsRef<Path>, format: &str, more: &[(&str, &str)]) -> Table {
    table(&[&[("path", path.as_ref().to_str().unwrap()), ("format", format)], more].concat())
}

pub fn source(connector: &dyn Connector, table: Table) -> Arc<dyn Source> {
    connector.source(table.clone(), table.schema).unwrap()
}

pub fn numbered(ids: std::ops::Range<i64>) -> Vec<Row> {
    ids.map(|id| (id, Some(format!("row {id}")))).collect()
}

pub fn batch(rows: &[Row]) -> Batch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)));
    let names = Arc::new(StringArray::from_iter(rows.iter().map(|row| row.1.as_deref())));
    Batch::inserts(RecordBatch::try_new(table(&[]).schema, vec![ids, names]).unwrap())
}

pub fn rows_of(batch: &Batch) -> Vec<Row> {
    let ids = batch.rows().column(0).as_primitive::<Int64Type>().values().iter().copied();
    ids.zip(batch.rows().column(1).as_string::<i32>().iter().map(|name| name.map(String::from))).collect()
}

pub fn discover(enumerator: &mut dyn Enumerator, parallelism: u32) -> Result<Vec<Split>> {
    Ok(RUNTIME.block_on(enumerator.discover(parallelism))?.splits)
}

pub fn splits(source: &dyn Source) -> Result<Vec<Split>> {
    discover(&mut *source.enumerator(None)?, 1)
}

/// The next batch with rows in it. A reader that forgets to wake its task fails here.
pub fn next(reader: &mut dyn SplitReader) -> Result<Option<Batch>> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match reader.read()? {
            Read::Rows(batch) if batch.is_empty() => {}
            Read::Rows(batch) => return Ok(Some(batch)),
            Read::End => return Ok(None),
            Read::Pending { until } => thread::park_timeout(until.unwrap_or(deadline) - Instant::now()),
        }
        assert!(Instant::now() < deadline, "the task was not woken");
    }
}

/// Reads to the end, and restores from the position after each batch for which `restores` says so.
pub fn read_split(
    source: &dyn Source,
    split: &Split,
    batch_rows: usize,
    mut restores: impl FnMut() -> bool,
) -> Result<Vec<Row>> {
    let context = TaskContext { batch_rows, ..context(0) };
    let (mut reader, mut rows) = (source.open(split, &context)?, Vec::new());
    while let Some(batch) = next(&mut *reader)? {
        rows.extend(rows_of(&batch));
        if restores() {
            reader = source.open(&Split { position: reader.position(), ..split.clone() }, &context)?;
        }
    }
    Ok(rows)
}

pub fn read_all(source: &dyn Source) -> Result<Vec<Row>> {
    let parts = splits(source)?.into_iter().map(|split| read_split(source, &split, 4096, || false));
    Ok(parts.collect::<Result<Vec<_>>>()?.concat())
}

/// The source's first split as a checkpoint would hold it after one batch, and that batch's rows.
pub fn begun(source: &dyn Source) -> (Split, Vec<Row>) {
    let split = splits(source).unwrap().remove(0);
    let mut reader = source.open(&split, &context(0)).unwrap();
    let rows = rows_of(&next(&mut *reader).unwrap().unwrap());
    (Split { position: reader.position(), ..split }, rows)
}

/// Writes `rows` in a task that crashes just after its barrier.
pub fn prepare(sink: &dyn Sink, context: &TaskContext, rows: &[Row]) -> Vec<Bytes> {
    let mut writer = sink.writer(context).unwrap();
    rows.chunks(100).for_each(|rows| writer.write(&batch(rows)).unwrap());
    RUNTIME.block_on(writer.prepare(CheckpointId(1)).unwrap()).unwrap()
}

/// A new one, as after a restart of the JobManager.
fn committer(sink: &dyn Sink) -> Box<dyn Committer> {
    let TaskContext { job_id, operator, stash, .. } = context(0);
    sink.committer(&CommitContext { job_id, operator, stash }).unwrap().unwrap()
}

pub fn commit(sink: &dyn Sink, prepared: &[Bytes]) -> Result<()> {
    RUNTIME.block_on(committer(sink).commit(prepared))
}

pub fn sweep(sink: &dyn Sink, attempt: u64, running: &[u64]) {
    let running = running.iter().map(|&attempt| context(attempt).attempt).collect();
    RUNTIME.block_on(committer(sink).sweep(context(attempt).attempt, running)).unwrap();
}

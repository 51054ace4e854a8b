//! Decides which file each row goes to, and when a file closes.
//!
//! Invariant: a file is made for its first row, so none is empty, and every file that was made is in
//! the next `prepare`. The open files, and the memory that they hold, are bounded.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use weir_dataflow::{
    Batch, CheckpointId, EventTime, Options, Prepared, Result, SinkWriter, TaskContext, units,
};

use super::part::{self, Part};
use super::staging::{Durable, StagedFile, Staging};
use super::success::{Partitions, Report};
use crate::filesystem::Files;
use crate::format::FileEncoder;

const MAX_OPEN_FILES: usize = 128;
const MAX_BUFFERED_BYTES: usize = 32 << 20;
const CONCURRENT_SYNCS: usize = 8;
/// Keeps an upload below S3's 10,000 pieces.
const MAX_FILE_BYTES: u64 = 32 << 30;

/// When a file closes ahead of the barrier.
#[derive(Debug)]
pub(crate) struct Rolling {
    size: u64,
    age: Duration,
    inactivity: Duration,
    check_interval: Duration,
}

impl Rolling {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let size = options.take_with("sink.rolling-policy.file-size", |text| {
            Some(units::size(text)?).filter(|size| *size <= MAX_FILE_BYTES).ok_or("expected at most 32 GB")
        })?;
        let age = options.take_duration("sink.rolling-policy.rollover-interval")?;
        let inactivity = options.take_duration("sink.rolling-policy.inactivity-interval")?;
        let check_interval = options.take_duration("sink.rolling-policy.check-interval")?;
        Ok(Self {
            size: size.unwrap_or(128 << 20),
            age: age.unwrap_or(Duration::from_mins(30)),
            inactivity: inactivity.unwrap_or(Duration::from_mins(30)),
            check_interval: check_interval.unwrap_or(Duration::from_mins(1)),
        })
    }
}

struct OpenFile {
    file: Box<dyn StagedFile>,
    encoder: Box<dyn FileEncoder>,
    size: u64,
    opened: Instant,
    written: Instant,
}

impl OpenFile {
    fn buffered(&self) -> usize {
        self.file.buffered() + self.encoder.buffered()
    }

    fn close(mut self) -> Result<Durable> {
        let mut rest = Vec::new();
        self.encoder.finish(&mut rest)?;
        self.file.append(&rest)?;
        self.file.close()
    }
}

pub(super) struct FileWriter {
    files: Arc<Files>,
    staging: Box<dyn Staging>,
    /// The next file's name, but for its folder.
    next: Part,
    /// By folder.
    open: BTreeMap<String, OpenFile>,
    closed: Vec<Durable>,
    /// Since the last barrier, if partitions are committed.
    written: Partitions,
    watermark: EventTime,
    ages_checked: Instant,
    encoded: Vec<u8>,
}

impl FileWriter {
    pub fn new(files: Arc<Files>, staging: Box<dyn Staging>, context: &TaskContext) -> Self {
        let next = Part {
            owner: part::owner(&context.job_id, context.operator),
            epoch: context.attempt.epoch,
            attempt: context.attempt.number,
            task: context.subtask,
            counter: 0,
            folder: String::new(),
        };
        let (open, closed, written, encoded) = Default::default();
        let (watermark, ages_checked) = (EventTime::START, Instant::now());
        Self { files, staging, next, open, closed, written, watermark, ages_checked, encoded }
    }

    fn append(&mut self, folder: String, rows: &Batch, now: Instant) -> Result<()> {
        let mut entry = match self.open.entry(folder) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => {
                if let Some(policy) = &self.files.partition_commit {
                    self.written.entry(entry.key().clone()).or_insert(policy.start(entry.key())?);
                }
                let file = self.staging.create(Part { folder: entry.key().clone(), ..self.next.clone() })?;
                self.next.counter += 1;
                entry.insert_entry(OpenFile {
                    file,
                    encoder: self.files.encoder()?,
                    size: 0,
                    opened: now,
                    written: now,
                })
            }
        };
        let open = entry.get_mut();
        self.encoded.clear();
        open.encoder.write(rows, &mut self.encoded)?;
        open.file.append(&self.encoded)?;
        open.size += self.encoded.len() as u64;
        open.written = now;
        if open.size >= self.files.rolling.size {
            self.closed.push(entry.remove().close()?);
        }
        Ok(())
    }

    fn keep_within_bounds(&mut self) -> Result<()> {
        loop {
            let victim = if self.open.len() > MAX_OPEN_FILES {
                self.open.iter().min_by_key(|(_, open)| open.written)
            } else if self.open.values().map(OpenFile::buffered).sum::<usize>() > MAX_BUFFERED_BYTES {
                self.open.iter().max_by_key(|(_, open)| open.buffered())
            } else {
                return Ok(());
            };
            let victim = victim.map(|(folder, _)| folder.clone());
            self.close_where(|folder, _| Some(folder) == victim.as_deref())?;
        }
    }

    fn close_where(&mut self, is_due: impl Fn(&str, &OpenFile) -> bool) -> Result<()> {
        for (_, open) in self.open.extract_if(.., |folder, open| is_due(folder, open)) {
            self.closed.push(open.close()?);
        }
        Ok(())
    }
}

impl SinkWriter for FileWriter {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let now = Instant::now();
        let Rolling { age, inactivity, check_interval, .. } = self.files.rolling;
        if now - self.ages_checked >= check_interval {
            self.ages_checked = now;
            self.close_where(|_, open| now - open.opened >= age || now - open.written >= inactivity)?;
        }
        for (folder, rows) in self.files.partitioning.divide(batch)? {
            self.append(folder, &rows, now)?;
            self.keep_within_bounds()?;
        }
        Ok(())
    }

    fn advance(&mut self, watermark: EventTime) -> Result<()> {
        self.watermark = watermark;
        Ok(())
    }

    fn prepare(&mut self, CheckpointId(checkpoint): CheckpointId) -> Result<Prepared> {
        self.close_where(|_, _| true)?;
        if self.files.partition_commit.is_some() {
            let written = mem::take(&mut self.written);
            let report = Report { epoch: self.next.epoch, checkpoint, watermark: self.watermark.0, written };
            self.closed.push(Box::pin(std::future::ready(Ok(report.encode()))));
        }
        Ok(Box::pin(stream::iter(mem::take(&mut self.closed)).buffered(CONCURRENT_SYNCS).try_collect()))
    }
}

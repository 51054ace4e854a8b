//! Rows that are written once and read in order, any number of times: on the local disk, or in memory while
//! they fit.
//!
//! Invariant: rows come back in the batches in which they were written.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use weir_dataflow::{Error, Lease, OperatorContext, Result, Spill};

pub type Blocks = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What an array takes besides its values.
const ARRAY_BYTES: usize = 128;

/// The memory that a copy of `rows` would take. Unlike Arrow's own count, it leaves out the rest of a buffer
/// that they share.
pub fn bytes_of(rows: &RecordBatch) -> usize {
    let values = |column: &ArrayRef| {
        column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size())
    };
    rows.columns().iter().map(|column| ARRAY_BYTES + values(column)).sum()
}

/// A file of segments. It is gone once all its clones and segments are.
#[derive(Clone)]
pub struct SpillFile {
    file: Arc<File>,
    spill: Spill,
}

impl SpillFile {
    pub fn new(spill: &Spill) -> Result<Self> {
        Ok(Self { file: Arc::new(spill.file()?), spill: spill.clone() })
    }

    /// The one before must be finished.
    pub fn segment(&self, schema: &Schema) -> Result<SegmentWriter> {
        let (start, buffered) = (self.end()?, BufWriter::with_capacity(64 << 10, self.file.clone()));
        let stream = StreamWriter::try_new(buffered, schema).map_err(|error| self.error(error))?;
        Ok(SegmentWriter { file: self.clone(), start, stream })
    }

    fn end(&self) -> Result<u64> {
        self.file.as_ref().stream_position().map_err(|error| self.spill.error(&error))
    }

    fn error(&self, error: ArrowError) -> Error {
        match error {
            ArrowError::IoError(_, cause) => self.spill.error(&cause),
            other => self.spill.error(&io::Error::other(other)),
        }
    }
}

pub struct SegmentWriter {
    file: SpillFile,
    start: u64,
    stream: StreamWriter<BufWriter<Arc<File>>>,
}

impl SegmentWriter {
    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.stream.write(rows).map_err(|error| self.file.error(error))
    }

    pub fn finish(self) -> Result<Segment> {
        let Self { file, start, stream } = self;
        let mut buffered = stream.into_inner().map_err(|error| file.error(error))?;
        buffered.flush().map_err(|error| file.spill.error(&error))?;
        Ok(Segment { bytes: start..file.end()?, file })
    }
}

#[derive(Clone)]
pub struct Segment {
    file: SpillFile,
    bytes: Range<u64>,
}

impl Segment {
    pub fn read(&self) -> Result<Blocks> {
        let file = self.file.clone();
        let stream = StreamReader::try_new(Unread(self.clone()), None).map_err(|error| file.error(error))?;
        Ok(Box::new(stream.map(move |rows| rows.map_err(|error| file.error(error)))))
    }
}

/// The rest of a segment. Reading it moves no other reader, nor the writer.
struct Unread(Segment);

impl Read for Unread {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Segment { file, bytes } = &mut self.0;
        let wanted = (bytes.end - bytes.start).min(buffer.len() as u64) as usize;
        let count = file.file.read_at(&mut buffer[..wanted], bytes.start)?;
        bytes.start += count as u64;
        Ok(count)
    }
}

/// Gathers batches in memory, and moves them all to a file once they are too many.
pub(crate) struct Spool {
    held: Vec<RecordBatch>,
    bytes: usize,
    lease: Lease,
    spill: Spill,
    writer: Option<SegmentWriter>,
}

pub(crate) enum Spooled {
    Held(Arc<(Vec<RecordBatch>, Lease)>),
    Stored(Segment),
}

impl Spool {
    pub fn new(context: &OperatorContext, memory_bytes: usize) -> Self {
        let (lease, spill) = (context.pool.lease(memory_bytes), context.spill.clone());
        Self { held: Vec::new(), bytes: 0, lease, spill, writer: None }
    }

    pub fn push(&mut self, rows: RecordBatch) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            return writer.write(&rows);
        }
        self.bytes += bytes_of(&rows);
        self.held.push(rows);
        if self.bytes > self.lease.hold(self.bytes) {
            let writer = self.writer.insert(SpillFile::new(&self.spill)?.segment(self.held[0].schema_ref())?);
            self.held.drain(..).try_for_each(|rows| writer.write(&rows))?;
            self.lease.hold(0);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Spooled> {
        match self.writer {
            Some(writer) => writer.finish().map(Spooled::Stored),
            None => Ok(Spooled::Held(Arc::new((self.held, self.lease)))),
        }
    }
}

impl Spooled {
    pub fn read(&self) -> Result<Blocks> {
        match self {
            Self::Stored(segment) => segment.read(),
            Self::Held(held) => {
                let held = held.clone();
                Ok(Box::new((0..held.0.len()).map(move |index| Ok(held.0[index].clone()))))
            }
        }
    }
}

//! Cuts a stream of bytes into records, and counts what it has consumed.
//!
//! Invariant: [`Decoder::position`] lies on a record boundary, just after the rows that
//! [`Decoder::flush`] has returned. Only a record that spans chunks is copied, and no byte is
//! searched twice for the end of its record.

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use weir_dataflow::{Batch, ChangeKind, Error, Result};

use super::fault::{Fault, Tolerance};

const MAX_RECORD_BYTES: usize = 64 << 20;
const BOM: &[u8] = b"\xEF\xBB\xBF";

/// How much of a stream has been consumed. The default is its start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub bytes: u64,
    pub lines: u64,
}

/// Where a record ends.
pub(super) struct End {
    /// The bytes of this chunk that belong to the record, with its line break.
    pub length: usize,
    /// The line breaks in the whole record.
    pub lines: u64,
}

/// Decoded rows, not yet given a schema.
pub(super) struct Rows {
    pub count: usize,
    pub columns: Vec<ArrayRef>,
    pub kinds: Option<Vec<ChangeKind>>,
}

/// What one format adds to the decoder.
pub(super) trait Records: Send {
    /// Looks for the end of a record in its next bytes.
    fn find_end(&mut self, bytes: &[u8]) -> Option<End> {
        memchr::memchr(b'\n', bytes).map(|at| End { length: at + 1, lines: 1 })
    }

    /// Adds the rows of one record, which may be blank. After a fault it has added none.
    fn read(&mut self, record: &[u8]) -> Result<(), Fault>;

    /// Fetches what it takes to read a message. Only an invalid error is that message's fault.
    fn prepare(&mut self, _message: &[u8]) -> Result<()> {
        Ok(())
    }

    /// Like [`read`](Self::read), for a record that came with its own framing, or for the lack of one.
    fn read_message(&mut self, message: Option<&[u8]>) -> Result<(), Fault> {
        message.map_or(Ok(()), |text| self.read(text.strip_prefix(BOM).unwrap_or(text)))
    }

    /// How many wait to be taken.
    fn rows(&self) -> usize;

    fn take(&mut self) -> Result<Rows>;

    /// `None` for a format that cannot ignore parse errors.
    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        None
    }
}

/// Push bytes, then flush the rows. After an error from [`Decoder::push`] or [`Decoder::end`], the rows
/// before the bad record can still be flushed, but nothing more may be pushed.
pub struct Decoder {
    /// What the keys of its options start with.
    format: String,
    records: Box<dyn Records>,
    schema: SchemaRef,
    /// The start of a record whose end has not arrived.
    partial: Vec<u8>,
    /// The stream's first bytes, for as long as they may turn out to be a byte order mark.
    opening: Option<Vec<u8>>,
    decoded: Position,
    flushed: Position,
    ignored: usize,
}

impl Decoder {
    pub(super) fn new(format: String, records: Box<dyn Records>, schema: SchemaRef, from: Position) -> Self {
        let opening = (from.bytes == 0).then(Vec::new);
        Self {
            format,
            records,
            schema,
            partial: Vec::new(),
            opening,
            decoded: from,
            flushed: from,
            ignored: 0,
        }
    }

    /// Decodes the records that `chunk` completes. An error starts with `line N`.
    pub fn push(&mut self, chunk: &[u8]) -> Result<()> {
        let Some(mut opening) = self.opening.take() else { return self.split(chunk) };
        let (head, rest) = chunk.split_at(chunk.len().min(BOM.len() - opening.len()));
        opening.extend_from_slice(head);
        if opening == BOM {
            self.decoded.bytes += BOM.len() as u64;
        } else if BOM.starts_with(&opening) {
            self.opening = Some(opening);
        } else {
            self.split(&opening)?;
        }
        self.split(rest)
    }

    /// Marks the end of the stream, which completes a last record that has no line break.
    pub fn end(&mut self) -> Result<()> {
        let opening = self.opening.take().unwrap_or_default();
        self.split(&opening)?;
        let record = std::mem::take(&mut self.partial);
        if record.is_empty() {
            return Ok(());
        }
        self.record(&record, memchr::memchr_iter(b'\n', &record).count() as u64 + 1)
    }

    /// Decodes one whole record, for a transport that has its own framing, and returns how many rows it held.
    /// An error names no place, and more may be pushed after it.
    pub fn push_message(&mut self, message: Option<&[u8]>) -> Result<usize> {
        if let Some(message) = message {
            check_size(message.len())?;
            self.records.prepare(message)?;
        }
        let before = self.records.rows();
        let outcome = self.records.read_message(message);
        self.settle(outcome).map(|()| self.records.rows() - before)
    }

    /// The rows decoded since the last flush, of which there may be none.
    pub fn flush(&mut self) -> Result<Batch> {
        let Rows { count, columns, kinds } = self.records.take()?;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let rows = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        self.flushed = self.decoded;
        Ok(match kinds {
            Some(kinds) => Batch::changes(rows, kinds),
            None => Batch::inserts(rows),
        })
    }

    /// Where a new decoder must start in order to yield every row that has not been flushed.
    pub fn position(&self) -> Position {
        self.flushed
    }

    /// How many records `ignore-parse-errors` has dropped or given a NULL field since the last call.
    pub fn take_ignored(&mut self) -> usize {
        std::mem::take(&mut self.ignored)
    }

    fn split(&mut self, mut chunk: &[u8]) -> Result<()> {
        while let Some(End { length, lines }) = self.records.find_end(chunk) {
            let (tail, rest) = chunk.split_at(length);
            check_size(self.partial.len() + length).map_err(|error| self.at_line(error))?;
            if self.partial.is_empty() {
                self.record(tail, lines)?;
            } else {
                let mut record = std::mem::take(&mut self.partial);
                record.extend_from_slice(tail);
                self.record(&record, lines)?;
            }
            chunk = rest;
        }
        check_size(self.partial.len() + chunk.len()).map_err(|error| self.at_line(error))?;
        self.partial.extend_from_slice(chunk);
        Ok(())
    }

    fn record(&mut self, record: &[u8], lines: u64) -> Result<()> {
        if self.decoded.bytes == 0 {
            check_opening(record).map_err(|error| self.at_line(error))?;
        }
        let outcome = self.records.read(record);
        self.settle(outcome).map_err(|error| self.at_line(error))?;
        self.decoded.bytes += record.len() as u64;
        self.decoded.lines += lines;
        Ok(())
    }

    fn settle(&mut self, outcome: Result<(), Fault>) -> Result<()> {
        let Some(tolerance) = self.records.tolerance() else {
            return outcome.map_err(|fault| fault.explain(&self.format, false));
        };
        let damaged = std::mem::take(&mut tolerance.used) || outcome.is_err();
        match outcome {
            Err(fault) if !tolerance.may_skip(&fault) => return Err(fault.explain(&self.format, true)),
            _ => self.ignored += usize::from(damaged),
        }
        Ok(())
    }

    fn at_line(&self, error: Error) -> Error {
        error.at(format_args!("line {}", self.decoded.lines + 1))
    }
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= MAX_RECORD_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a record is longer than the limit of {} MiB; check for an unclosed quote or missing line breaks",
        MAX_RECORD_BYTES >> 20
    )))
}

/// Refuses a stream in which every record would be bad, even if parse errors are ignored.
fn check_opening(record: &[u8]) -> Result<()> {
    match record {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Err(Error::invalid("the text is UTF-16; save it as UTF-8")),
        [0x1F, 0x8B, ..] => Err(Error::invalid("the data is compressed with gzip; decompress it")),
        _ => Ok(()),
    }
}

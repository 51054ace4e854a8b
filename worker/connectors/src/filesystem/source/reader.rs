//! Reads one file in batches.
//!
//! Invariant: the position lies just after the last row returned, together with
//! the version of the file that those rows came from.

use std::ops::Range;
use std::task::Poll;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use weir_dataflow::{Backlog, Batch, Dropped, Read, Result, Split, SplitReader, TaskContext};

use super::content::{Content, Lines, Parts};
use super::input::{Input, Version};
use super::listing::Listed;
use super::local::LocalInput;
use super::ranges::Ranges;
use super::remote::RemoteInput;
use super::{FileSource, metadata};
use crate::filesystem::location::Location;
use crate::format;
use crate::stored;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    name: String,
    bytes: u64,
    lines: u64,
    version: Version,
    /// As listed. An older checkpoint lacks it.
    modified: Option<i64>,
}

impl Position {
    pub fn start_of(file: &Listed) -> Self {
        Self { name: file.name.clone(), modified: Some(file.modified), ..Self::default() }
    }
}

/// A position that does not decode is reported when the split is opened.
pub(super) fn unread_bytes(split: &Split) -> u64 {
    stored::decode(&split.position).map_or(0, |at: Position| split.weight.saturating_sub(at.bytes))
}

pub(super) struct FileReader {
    name: String,
    modified: Option<i64>,
    /// For messages.
    path: String,
    content: Box<dyn Content>,
    wanted: SchemaRef,
    /// The partition columns and the file's metadata: their places in `wanted`, rising, and their one value.
    constants: Vec<(usize, ArrayRef)>,
    /// From where the reader started to the size that the file was listed with.
    span: Range<u64>,
    dropped: Dropped,
    /// The records in which parse errors were ignored.
    ignored: usize,
}

impl FileReader {
    pub fn open(source: &FileSource, split: &Split, context: &TaskContext) -> Result<Self> {
        let Position { name, bytes, lines, version, modified } = stored::decode(&split.position)?;
        let (location, partitioning) = (&source.files.location, &source.files.partitioning);
        let path = location.describe(&name);
        let file = metadata::File { path: location.absolute(&name)?, size: split.weight, modified };
        let mut constants = Vec::new();
        for (place, field) in source.wanted.fields().iter().enumerate() {
            if partitioning.is_key(field.name()) {
                constants.push((place, partitioning.value(field, &path).map_err(|error| error.at(&path))?));
            } else if let Some(value) = metadata::value(field.name()) {
                constants.push((place, value(&file)));
            }
        }
        let (from, batch_rows) = (format::Position { bytes, lines }, context.batch_rows);
        let content: Box<dyn Content> = match source.container(split.weight, from, batch_rows)? {
            Some(container) => {
                let ranges = Ranges::open(location, &name, split.weight, version, context)?;
                Box::new(Parts { path: path.clone(), ranges, container, needed: None })
            }
            None => {
                let input: Box<dyn Input> = match location {
                    Location::Local(root) if name.is_empty() => {
                        Box::new(LocalInput::open(root.clone(), bytes, version)?)
                    }
                    Location::Local(root) => Box::new(LocalInput::open(root.join(&name), bytes, version)?),
                    Location::Remote(root) => {
                        Box::new(RemoteInput::open(root.clone(), &name, bytes, version, context)?)
                    }
                };
                Box::new(Lines {
                    path: path.clone(),
                    input,
                    decoder: source.decoder(from)?,
                    batch_rows,
                    ended: false,
                })
            }
        };
        Ok(Self {
            name,
            modified,
            path,
            content,
            wanted: source.wanted.clone(),
            constants,
            span: bytes..split.weight,
            dropped: context.dropped.clone(),
            ignored: 0,
        })
    }

    fn with_constants(&self, batch: Batch) -> Result<Batch> {
        if self.constants.is_empty() {
            return Ok(batch);
        }
        let first_row = UInt32Array::from_value(0, batch.len());
        let mut columns = batch.rows().columns().to_vec();
        for (place, value) in &self.constants {
            columns.insert(*place, take(value, &first_row, None)?);
        }
        batch.with_columns(self.wanted.clone(), columns)
    }
}

impl SplitReader for FileReader {
    fn read(&mut self) -> Result<Read> {
        let Poll::Ready(batch) = self.content.next()? else { return Ok(Read::Pending { until: None }) };
        let ignored = self.content.take_ignored();
        self.dropped.add_malformed(ignored);
        self.ignored += ignored;
        let Some(batch) = batch else {
            if self.ignored > 0 {
                tracing::warn!(file = self.path, records = self.ignored, "ignored parse errors");
            }
            return Ok(Read::End);
        };
        Ok(Read::Rows(self.with_constants(batch)?))
    }

    fn aim_for(&mut self, rows: usize) {
        self.content.aim_for(rows);
    }

    fn position(&self) -> Bytes {
        let format::Position { bytes, lines } = self.content.position();
        // Until a row has left, any version of the file will do.
        let version = if bytes == 0 { Version::default() } else { self.content.version() };
        stored::encode(&Position { name: self.name.clone(), bytes, lines, version, modified: self.modified })
    }

    fn backlog(&self) -> Backlog {
        let at = self.content.position().bytes;
        Backlog { read: at.saturating_sub(self.span.start), unread: self.span.end.saturating_sub(at) }
    }
}

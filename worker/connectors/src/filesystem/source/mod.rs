//! Reads files. Each is one split, and a task reads its splits one after the other.
//!
//! Invariant: one task reads all the files of a changelog, so that its changes keep their order.

mod content;
mod enumerator;
mod input;
mod listing;
mod local;
pub(super) mod metadata;
mod ranges;
mod reader;
mod remote;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use weir_dataflow::{Enumerator, Result, Source, Split, SplitReader, TaskContext};

use self::enumerator::FileEnumerator;
use self::reader::FileReader;
use super::Files;
use crate::format::{self, Container, Decoder};

#[derive(Debug)]
pub(super) struct FileSource {
    files: Arc<Files>,
    wanted: SchemaRef,
    /// `wanted` less the columns that have one value for a whole file.
    decoded: SchemaRef,
}

impl FileSource {
    pub fn new(files: Files, wanted: SchemaRef) -> Result<Self> {
        let is_constant = |name: &str| files.partitioning.is_key(name) || metadata::value(name).is_some();
        let decoded = wanted.fields().iter().filter(|field| !is_constant(field.name()));
        let decoded = Arc::new(Schema::new(decoded.cloned().collect::<Vec<_>>()));
        let source = Self { files: Arc::new(files), wanted, decoded };
        if source.container(0, format::Position::default(), 1)?.is_none() {
            source.decoder(format::Position::default())?;
        }
        Ok(source)
    }

    fn container(
        &self,
        size: u64,
        from: format::Position,
        batch_rows: usize,
    ) -> Result<Option<Box<dyn Container>>> {
        self.files.format.container(&self.decoded, self.files.range_filter.as_ref(), (size, from), batch_rows)
    }

    fn decoder(&self, from: format::Position) -> Result<Decoder> {
        self.files.format.decoder(&self.files.partitioning.stored, &self.decoded, from)
    }
}

impl Source for FileSource {
    fn identity(&self) -> String {
        self.files.identity()
    }

    fn is_bounded(&self) -> bool {
        self.files.monitor_interval.is_none()
    }

    fn retracts(&self) -> bool {
        self.files.format.retracts()
    }

    fn skips_ranges(&self) -> bool {
        self.files.format.skips_ranges()
    }

    fn is_sequential(&self) -> bool {
        self.retracts()
    }

    fn max_open_splits(&self) -> usize {
        1
    }

    fn backlog(&self, split: &Split) -> u64 {
        reader::unread_bytes(split)
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(FileEnumerator::restore(self.files.clone(), restored)?))
    }

    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        Ok(Box::new(FileReader::open(self, split, context)?))
    }
}

//! Avro's container files: a header with the schema, and then compressed blocks of records.
//!
//! Invariant: a position is the start of a block, and every block ends with the header's marker.

use std::collections::HashMap;
use std::ops::Range;

use apache_avro::Codec;
use arrow::array::{RecordBatch, RecordBatchOptions, StructArray};
use arrow::datatypes::{Fields, SchemaRef};
use bytes::{Buf, Bytes};
use weir_dataflow::{Batch, Error, Result};

use super::input::{Input, malformed};
use super::read::Parser;
use super::schema::Model;
use super::{Settings, write};
use crate::format::column::Row;
use crate::format::fault::{Fault, Scope};
use crate::format::view::View;
use crate::format::{Container, FileEncoder, Position, Step};

const MAGIC: &[u8] = b"Obj\x01";
const READ_BYTES: usize = 1 << 20;
const MAX_BLOCK_BYTES: usize = 64 << 20;
const WRITTEN_BLOCK_BYTES: usize = 64 << 10;

struct Header {
    model: Model,
    codec: Codec,
    marker: [u8; 16],
}

pub(in crate::format) struct FileReader {
    wanted: SchemaRef,
    row: Row,
    batch_rows: usize,
    size: u64,
    header: Option<Header>,
    position: Position,
    /// From the position on or, while there is no header, from the start.
    buffer: Bytes,
}

impl FileReader {
    pub fn new(wanted: &SchemaRef, size: u64, position: Position, batch_rows: usize) -> Result<Self> {
        apache_avro::util::max_allocation_bytes(MAX_BLOCK_BYTES);
        let (wanted, row) = (wanted.clone(), Row::new(wanted.fields())?);
        Ok(Self { wanted, row, batch_rows, size, header: None, position, buffer: Bytes::new() })
    }

    /// Asks for more than the buffer holds, which starts at `start`.
    fn more(&self, start: u64) -> Result<Step> {
        let held = self.buffer.len();
        if start + held as u64 >= self.size || held >= MAX_BLOCK_BYTES {
            return Err(Error::invalid(format!(
                "the Avro file is cut short or damaged after byte {start}, or has a block above 64 MiB; write it again"
            )));
        }
        let range = start..self.size.min(start + (2 * held).max(READ_BYTES) as u64);
        Ok(Step::Needs(vec![range]))
    }

    /// Returns whether the buffer held all of it.
    fn read_header(&mut self) -> Result<bool> {
        let Some(rest) = self.buffer.strip_prefix(MAGIC) else {
            let error = Error::invalid("it is no Avro container file; check the table's 'format'");
            return if self.buffer.is_empty() { Ok(false) } else { Err(error) };
        };
        let (mut input, mut entries) = (Input::new(rest), HashMap::new());
        let read = input.each(|input| {
            entries.insert(input.sized()?, String::from_utf8_lossy(input.sized()?));
            Ok(())
        });
        let Ok(marker) = read.and_then(|()| input.array()) else { return Ok(false) };
        let entry = |key: &str| entries.get(key.as_bytes()).map(|text| &**text);
        let model = Model::parse(entry("avro.schema").unwrap_or_default()).map_err(Error::invalid)?;
        let codec = entry("avro.codec").unwrap_or("null").parse().map_err(|_| {
            Error::invalid(
                "its codec is not supported; write it with 'snappy', 'deflate', 'zstandard' or 'null'",
            )
        })?;
        self.header = Some(Header { model, codec, marker });
        self.position.bytes = self.position.bytes.max((self.buffer.len() - input.rest.len()) as u64);
        self.buffer.advance(self.buffer.len().min(self.position.bytes as usize));
        Ok(true)
    }

    /// Returns whether the buffer held all of it.
    fn read_block(&mut self) -> Result<bool, Fault> {
        let (Some(header), mut input) = (&self.header, Input::new(&self.buffer)) else { return Ok(false) };
        let (Ok(count), Ok(block), Ok(marker)) = (input.long(), input.sized(), input.array()) else {
            return Ok(false);
        };
        let (mut block, length) = (block.to_vec(), self.buffer.len() - input.rest.len());
        if marker != header.marker {
            return Err(malformed("a block does not end with the file's marker"));
        }
        header.codec.decompress(&mut block).map_err(|why| Fault::new(Scope::Stream, why))?;
        let (parser, mut input) = (Parser { model: &header.model, evolution: None }, Input::new(&block));
        for _ in 0..count {
            input.spend()?;
            parser.row(&header.model.root, &mut input, &mut self.row)?;
            self.position.lines += 1;
        }
        input.finish()?;
        self.buffer.advance(length);
        self.position.bytes += length as u64;
        Ok(true)
    }
}

impl Container for FileReader {
    fn step(&mut self) -> Result<Step> {
        if self.position.bytes >= self.size {
            return Ok(Step::End);
        }
        if self.header.is_none() && !self.read_header()? {
            return self.more(0);
        }
        let start = self.position;
        while self.row.len < self.batch_rows {
            match self.read_block() {
                Ok(true) => {}
                Ok(false) if self.position == start && start.bytes < self.size => {
                    return self.more(start.bytes);
                }
                Ok(false) => break,
                Err(fault) => {
                    return Err(fault
                        .explain("avro", false)
                        .at(format_args!("record {}", self.position.lines + 1)));
                }
            }
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.row.len));
        let rows = RecordBatch::try_new_with_options(self.wanted.clone(), self.row.take()?, &options)?;
        Ok(Step::Rows(Batch::inserts(rows)))
    }

    fn supply(&mut self, _: Vec<Range<u64>>, mut bytes: Vec<Bytes>) -> Result<()> {
        self.buffer = bytes.pop().unwrap_or_default();
        Ok(())
    }

    fn aim_for(&mut self, rows: usize) {
        self.batch_rows = rows;
    }

    fn position(&self) -> Position {
        self.position
    }
}

pub(in crate::format) struct FileWriter {
    header: Header,
    has_begun: bool,
    block: Vec<u8>,
    count: i64,
}

impl FileWriter {
    pub fn new(settings: &Settings, stored: &Fields) -> Result<Self> {
        let model = Model::of(stored, false, settings.legacy_timestamps)?;
        let header = Header { model, codec: settings.codec, marker: rand::random() };
        Ok(Self { header, has_begun: false, block: Vec::new(), count: 0 })
    }
}

impl FileEncoder for FileWriter {
    fn write(&mut self, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        let rows = StructArray::from(batch.rows().clone());
        let view = View::new(&rows)?;
        for row in 0..batch.len() {
            write::value(&self.header.model, &self.header.model.root, &view, row, &mut self.block)?;
            self.count += 1;
            if self.block.len() >= WRITTEN_BLOCK_BYTES {
                self.finish(out)?;
            }
        }
        Ok(())
    }

    /// Ends a block, after which the file is whole.
    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let Header { model, codec, marker } = &self.header;
        if !std::mem::replace(&mut self.has_begun, true) {
            out.extend_from_slice(MAGIC);
            write::long(out, 2);
            for text in ["avro.schema", &model.text, "avro.codec", <&str>::from(*codec)] {
                write::sized(out, text.as_bytes());
            }
            write::long(out, 0);
            out.extend_from_slice(marker);
        }
        if self.count > 0 {
            codec.compress(&mut self.block).map_err(Error::invalid)?;
            write::long(out, std::mem::take(&mut self.count));
            write::sized(out, &std::mem::take(&mut self.block));
            out.extend_from_slice(marker);
        }
        Ok(())
    }

    fn buffered(&self) -> usize {
        self.block.len()
    }
}

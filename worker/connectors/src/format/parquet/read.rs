//! Reads a Parquet file: its footer, and then one row group at a time.
//!
//! Invariant: the position counts the file's rows from its start, those of skipped groups too, so it holds
//! whichever columns and groups the job wants after a restore.

use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::basic::Compression;
use parquet::file::metadata::{
    PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder, RowGroupMetaData,
};
use weir_dataflow::{Batch, Error, RangeFilter, Result};

use super::conform::by_name;
use super::footer::{choose_leaves, may_pass, typed};
use crate::format::{Container, Position, Step};

/// For the wanted columns of one row group, as they are stored.
const MAX_FETCHED_BYTES: u64 = 1 << 30;

enum Phase {
    Unopened,
    Footer(Box<ParquetMetaDataPushDecoder>),
    Rows(Box<ParquetPushDecoder>),
}

pub(in crate::format) struct Reader {
    wanted: SchemaRef,
    filter: Option<RangeFilter>,
    batch_rows: usize,
    /// Of a decoded batch, so many are returned at a time, and the `rest` waits.
    most_rows: usize,
    rest: Option<RecordBatch>,
    size: u64,
    phase: Phase,
    position: Position,
    /// The rows that are still to be read, by group, and the number in the whole file.
    groups: VecDeque<Range<u64>>,
    total_rows: u64,
}

fn unreadable(why: impl Display) -> Error {
    Error::invalid(format!(
        "cannot read it as Parquet: {why}; check the table's 'format', and that the file is whole"
    ))
}

/// Refuses a group that cannot be read, or whose number of rows cannot be right.
fn check(group: &RowGroupMetaData) -> Result<()> {
    let rows = group.num_rows();
    group.columns().iter().try_for_each(|chunk| {
        let (values, start) = (chunk.num_values(), chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()));
        let counts_agree = if chunk.column_descr().max_rep_level() == 0 { values == rows } else { values >= rows };
        match chunk.compression() {
            Compression::BROTLI(_) | Compression::LZO => Err(Error::invalid(
                "the Parquet codecs BROTLI and LZO are not supported; write the file with SNAPPY, GZIP or ZSTD",
            )),
            _ if counts_agree && rows.min(start).min(chunk.compressed_size()) >= 0 => Ok(()),
            _ => Err(unreadable("its footer contradicts itself")),
        }
    })
}

impl Reader {
    pub fn new(
        wanted: &SchemaRef,
        filter: Option<&RangeFilter>,
        size: u64,
        from: Position,
        batch_rows: usize,
    ) -> Self {
        let (wanted, filter, phase) = (wanted.clone(), filter.cloned(), Phase::Unopened);
        let (most_rows, rest, groups) = (batch_rows, None, VecDeque::new());
        Self {
            wanted,
            filter,
            batch_rows,
            most_rows,
            rest,
            size,
            phase,
            position: from,
            groups,
            total_rows: 0,
        }
    }

    fn plan(&mut self, footer: ParquetMetaData) -> Result<ParquetPushDecoder> {
        footer.row_groups().iter().try_for_each(check)?;
        let file = typed(footer, self.wanted.fields()).map_err(unreadable)?;
        // If the statistics are of no use, the rows themselves tell.
        let passes = self.filter.as_ref().and_then(|filter| may_pass(filter, &file));
        let (mut chosen, mut passed_rows) = (Vec::new(), 0);
        for (number, group) in file.metadata().row_groups().iter().enumerate() {
            let start = self.total_rows;
            self.total_rows = start.saturating_add(group.num_rows().max(0) as u64);
            let unread = start.max(self.position.lines)..self.total_rows;
            if !unread.is_empty() && passes.as_ref().is_none_or(|it| it.is_null(number) || it.value(number)) {
                passed_rows += unread.start - start;
                chosen.push(number);
                self.groups.push_back(unread);
            }
        }
        let paths = Vec::from_iter(file.parquet_schema().columns().iter().map(|leaf| leaf.path().parts()));
        let mut leaves = Vec::new();
        choose_leaves(&paths, 0..paths.len(), 0, self.wanted.fields(), &mut leaves);
        let projection = ProjectionMask::leaves(file.parquet_schema(), leaves);
        let builder = ParquetPushDecoderBuilder::new_with_metadata(file.clone()).with_projection(projection);
        builder
            .with_row_groups(chosen)
            .with_offset(passed_rows as usize)
            .with_batch_size(self.batch_rows)
            .build()
            .map_err(unreadable)
    }

    fn rows(&mut self, stored: &RecordBatch) -> Result<Step> {
        let count = stored.num_rows().min(self.most_rows);
        self.rest = (count < stored.num_rows()).then(|| stored.slice(count, stored.num_rows() - count));
        let stored = stored.slice(0, count);
        let columns = by_name(stored.schema_ref().fields(), stored.columns(), count, self.wanted.fields())?;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        // No batch spans two groups.
        let group = self.groups.front_mut().filter(|group| count as u64 <= group.end - group.start);
        let group =
            group.ok_or_else(|| unreadable("a row group's rows are not as many as its footer says"))?;
        group.start += count as u64;
        let share = u128::from(self.size) * u128::from(group.start) / u128::from(self.total_rows);
        self.position = Position { bytes: (share as u64).max(1), lines: group.start };
        self.groups.pop_front_if(|group| group.is_empty());
        Ok(Step::Rows(Batch::inserts(RecordBatch::try_new_with_options(
            self.wanted.clone(),
            columns,
            &options,
        )?)))
    }

    fn advance(&mut self) -> Result<Step> {
        if let Some(rest) = self.rest.take() {
            return self.rows(&rest);
        }
        let ranges = loop {
            self.phase = match &mut self.phase {
                Phase::Unopened if self.size == 0 => return Ok(Step::End),
                Phase::Unopened => {
                    let footer = ParquetMetaDataPushDecoder::try_new(self.size).map_err(unreadable)?;
                    Phase::Footer(Box::new(footer.with_page_index_policy(PageIndexPolicy::Skip)))
                }
                Phase::Footer(footer) => match footer.try_decode().map_err(unreadable)? {
                    DecodeResult::NeedsData(ranges) => break ranges,
                    DecodeResult::Data(footer) => Phase::Rows(Box::new(self.plan(footer)?)),
                    DecodeResult::Finished => return Ok(Step::End),
                },
                Phase::Rows(rows) => match rows.try_decode().map_err(unreadable)? {
                    DecodeResult::NeedsData(ranges) => break ranges,
                    DecodeResult::Data(stored) => return self.rows(&stored),
                    DecodeResult::Finished if self.groups.is_empty() => return Ok(Step::End),
                    DecodeResult::Finished => {
                        return Err(unreadable("it has fewer rows than its footer says"));
                    }
                },
            };
        };
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(unreadable("its footer points past its end"));
        }
        if ranges.iter().map(|range| range.end - range.start).sum::<u64>() > MAX_FETCHED_BYTES {
            return Err(Error::invalid(
                "a row group is above the limit of 1 GiB; write the file with smaller ones",
            ));
        }
        Ok(Step::Needs(ranges))
    }
}

impl Container for Reader {
    /// The library asserts some things that only an intact file holds to.
    fn step(&mut self) -> Result<Step> {
        catch_unwind(AssertUnwindSafe(|| self.advance())).unwrap_or_else(|_| Err(unreadable("it is damaged")))
    }

    fn supply(&mut self, ranges: Vec<Range<u64>>, bytes: Vec<Bytes>) -> Result<()> {
        match &mut self.phase {
            Phase::Unopened => Ok(()),
            Phase::Footer(footer) => footer.push_ranges(ranges, bytes).map_err(unreadable),
            Phase::Rows(rows) => rows.push_ranges(ranges, bytes).map_err(unreadable),
        }
    }

    fn aim_for(&mut self, rows: usize) {
        self.most_rows = rows;
    }

    fn position(&self) -> Position {
        self.position
    }
}

//! Reads a Parquet file: its footer, and then one row group at a time.
//!
//! Invariant: the position counts the file's rows from its start, those of skipped groups too, so it holds
//! whichever columns and groups the job wants after a restore.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataPushDecoder};
use weir_dataflow::{Batch, Error, RangeFilter, Result};

use super::conform::{by_name, conform};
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
    size: u64,
    phase: Phase,
    position: Position,
    /// The rows that are still to be read, by group, and the number in the whole file.
    groups: VecDeque<Range<u64>>,
    total_rows: u64,
}

fn unreadable(why: ParquetError) -> Error {
    Error::invalid(format!(
        "cannot read it as Parquet: {why}; check the table's 'format', and that the file is whole"
    ))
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
        Self {
            wanted,
            filter,
            batch_rows,
            size,
            phase,
            position: from,
            groups: VecDeque::new(),
            total_rows: 0,
        }
    }

    fn plan(&mut self, footer: ParquetMetaData) -> Result<ParquetPushDecoder, ParquetError> {
        let file = self.typed(Arc::new(footer))?;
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
    }

    /// Reads the old 96-bit timestamps in their column's unit, as nanoseconds reach only from 1678 to 2261.
    fn typed(&self, footer: Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata, ParquetError> {
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(footer.clone(), options.clone())?;
        let mut fields = plain.schema().fields().to_vec();
        for leaf in plain.parquet_schema().columns().iter().filter(|leaf| leaf.physical_type() == Type::INT96)
        {
            if let [name] = leaf.path().parts()
                && let Some(field) = fields.iter_mut().find(|field| field.name() == name)
                && let Ok(DataType::Timestamp(unit, _)) =
                    self.wanted.field_with_name(name).map(|it| it.data_type())
            {
                let data_type = DataType::Timestamp(TimeUnit::Millisecond.max(*unit), None);
                *field = Arc::new(field.as_ref().clone().with_data_type(data_type));
            }
        }
        if fields[..] == plain.schema().fields()[..] {
            return Ok(plain);
        }
        ArrowReaderMetadata::try_new(footer, options.with_schema(Arc::new(Schema::new(fields))))
    }

    fn rows(&mut self, stored: &RecordBatch) -> Result<Step> {
        let count = stored.num_rows();
        let columns = by_name(stored.schema_ref().fields(), stored.columns(), count, self.wanted.fields())?;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        // No batch spans two groups.
        if let Some(group) = self.groups.front_mut() {
            group.start += count as u64;
            let share = u128::from(self.size) * u128::from(group.start) / u128::from(self.total_rows);
            self.position = Position { bytes: (share as u64).max(1), lines: group.start };
        }
        self.groups.pop_front_if(|group| group.is_empty());
        Ok(Step::Rows(Batch::inserts(RecordBatch::try_new_with_options(
            self.wanted.clone(),
            columns,
            &options,
        )?)))
    }
}

impl Container for Reader {
    fn step(&mut self) -> Result<Step> {
        let ranges = loop {
            self.phase = match &mut self.phase {
                Phase::Unopened if self.size == 0 => return Ok(Step::End),
                Phase::Unopened => {
                    let footer = ParquetMetaDataPushDecoder::try_new(self.size).map_err(unreadable)?;
                    Phase::Footer(Box::new(footer.with_page_index_policy(PageIndexPolicy::Skip)))
                }
                Phase::Footer(footer) => match footer.try_decode().map_err(unreadable)? {
                    DecodeResult::NeedsData(ranges) => break ranges,
                    DecodeResult::Data(footer) => {
                        Phase::Rows(Box::new(self.plan(footer).map_err(unreadable)?))
                    }
                    DecodeResult::Finished => return Ok(Step::End),
                },
                Phase::Rows(rows) => match rows.try_decode().map_err(unreadable)? {
                    DecodeResult::NeedsData(ranges) => break ranges,
                    DecodeResult::Data(stored) => return self.rows(&stored),
                    DecodeResult::Finished => return Ok(Step::End),
                },
            };
        };
        if ranges.iter().any(|range| range.start > range.end || range.end > self.size) {
            return Err(unreadable(ParquetError::General("its footer points past its end".into())));
        }
        if ranges.iter().map(|range| range.end - range.start).sum::<u64>() > MAX_FETCHED_BYTES {
            return Err(Error::invalid(
                "a row group is above the limit of 1 GiB; write the file with smaller ones",
            ));
        }
        Ok(Step::Needs(ranges))
    }

    fn supply(&mut self, ranges: Vec<Range<u64>>, bytes: Vec<Bytes>) -> Result<()> {
        match &mut self.phase {
            Phase::Unopened => Ok(()),
            Phase::Footer(footer) => footer.push_ranges(ranges, bytes).map_err(unreadable),
            Phase::Rows(rows) => rows.push_ranges(ranges, bytes).map_err(unreadable),
        }
    }

    fn position(&self) -> Position {
        self.position
    }
}

/// One answer for each row group.
fn may_pass(filter: &RangeFilter, file: &ArrowReaderMetadata) -> Option<BooleanArray> {
    let (groups, mut ends) = (file.metadata().row_groups(), Vec::new());
    for column in &filter.columns {
        let statistics = StatisticsConverter::try_new(column.name(), file.schema(), file.parquet_schema());
        let statistics = statistics.ok().map(|it| {
            it.with_column_orders(file.metadata().file_metadata().column_orders().map(Vec::as_slice))
        });
        let least = statistics.as_ref().and_then(|it| it.row_group_mins(groups).ok());
        for end in [least, statistics.and_then(|it| it.row_group_maxes(groups).ok())] {
            let known = end.and_then(|end| conform(&end, column.data_type()).ok());
            ends.push((
                column.name(),
                known.unwrap_or_else(|| new_null_array(column.data_type(), groups.len())),
                true,
            ));
        }
    }
    let passes = filter.may_pass.evaluate(&RecordBatch::try_from_iter_with_nullable(ends).ok()?).ok()?;
    passes.as_boolean_opt().cloned()
}

/// Adds those `leaves` that hold the `wanted` fields, whose names stand at `depth` in the leaves' `paths`.
fn choose_leaves(
    paths: &[&[String]],
    leaves: Range<usize>,
    depth: usize,
    wanted: &Fields,
    chosen: &mut Vec<usize>,
) {
    for field in wanted {
        let is_own = |leaf: &usize| paths[*leaf].get(depth) == Some(field.name());
        let (Some(first), Some(last)) = (leaves.clone().find(is_own), leaves.clone().rfind(is_own)) else {
            continue;
        };
        let before = chosen.len();
        if let DataType::Struct(inner) = field.data_type() {
            choose_leaves(paths, first..last + 1, depth + 1, inner, chosen);
        }
        // A ROW that has none of the wanted fields is read whole, to tell where it is NULL.
        if chosen.len() == before {
            chosen.extend(first..=last);
        }
    }
}

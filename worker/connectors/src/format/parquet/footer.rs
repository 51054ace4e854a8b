//! What a file's footer tells: the types to read, and the columns and row groups that can be left unread.
//!
//! Invariant: a group is ruled out only by statistics that order values as SQL does.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::statistics::Statistics;
use weir_dataflow::RangeFilter;

use super::conform::conform;

/// Reads the old 96-bit timestamps in their column's unit, as nanoseconds reach only from 1678 to 2261.
pub(super) fn typed(footer: ParquetMetaData, wanted: &Fields) -> Result<ArrowReaderMetadata, ParquetError> {
    let (footer, options) = (Arc::new(footer), ArrowReaderOptions::new().with_skip_arrow_metadata(true));
    let plain = ArrowReaderMetadata::try_new(footer.clone(), options.clone())?;
    let mut leaves = plain.parquet_schema().columns().iter().map(|leaf| leaf.physical_type());
    let fields = retyped_by_name(plain.schema().fields(), wanted, &mut leaves);
    if fields == *plain.schema().fields() {
        return Ok(plain);
    }
    ArrowReaderMetadata::try_new(footer, options.with_schema(Arc::new(Schema::new(fields))))
}

/// The stored type of each leaf that is still to come.
type Leaves<'a> = &'a mut dyn Iterator<Item = Type>;

fn retyped_by_name(stored: &Fields, wanted: &Fields, leaves: Leaves) -> Fields {
    stored.iter().map(|field| retyped(field, wanted.find(field.name()).map(|(_, it)| it), leaves)).collect()
}

fn retyped(stored: &FieldRef, wanted: Option<&FieldRef>, leaves: Leaves) -> FieldRef {
    use DataType::{List, Map, Struct, Timestamp};
    let parts = |data_type: &DataType| match data_type {
        List(part) => Fields::from([part.clone()]),
        Map(entry, _) if let Struct(pair) = entry.data_type() => pair.clone(),
        Struct(fields) => fields.clone(),
        _ => Fields::empty(),
    };
    let with_type = |field: &FieldRef, data_type| Arc::new(field.as_ref().clone().with_data_type(data_type));
    let wanted = wanted.map_or(&DataType::Null, |field| field.data_type());
    let data_type = match stored.data_type() {
        Struct(fields) => Struct(retyped_by_name(fields, &parts(wanted), leaves)),
        List(item) => List(retyped(item, parts(wanted).first(), leaves)),
        map @ Map(entry, sorted) => {
            let (pair, wanted) = (parts(map), parts(wanted));
            let pair = pair.iter().enumerate().map(|(at, part)| retyped(part, wanted.get(at), leaves));
            Map(with_type(entry, Struct(pair.collect())), *sorted)
        }
        leaf => match (leaves.next(), wanted) {
            (Some(Type::INT96), Timestamp(unit, _)) => Timestamp(TimeUnit::Millisecond.max(*unit), None),
            _ => leaf.clone(),
        },
    };
    with_type(stored, data_type)
}

/// One answer for each row group.
pub(super) fn may_pass(filter: &RangeFilter, file: &ArrowReaderMetadata) -> Option<BooleanArray> {
    let ends = filter.columns.iter().flat_map(|column| {
        let unknown = || new_null_array(column.data_type(), file.metadata().num_row_groups());
        ends_of(column, file).unwrap_or_else(|| [unknown(), unknown()]).map(|end| (column.name(), end, true))
    });
    let passes = filter.may_pass.evaluate(&RecordBatch::try_from_iter_with_nullable(ends).ok()?).ok()?;
    passes.as_boolean_opt().cloned()
}

/// The least and the greatest value in each row group.
fn ends_of(column: &FieldRef, file: &ArrowReaderMetadata) -> Option<[ArrayRef; 2]> {
    let (groups, orders) = (file.metadata().row_groups(), file.metadata().file_metadata().column_orders());
    let statistics =
        StatisticsConverter::try_new(column.name(), file.schema(), file.parquet_schema()).ok()?;
    let statistics = statistics.with_column_orders(orders.map(Vec::as_slice));
    let leaf = statistics.parquet_column_index()?;
    let misleading = groups.iter().map(|group| Some(group.column(leaf).statistics().is_none_or(misleads)));
    let misleading = BooleanArray::from_iter(misleading);
    let known = |end: ArrayRef| conform(&nullif(&end, &misleading).ok()?, column.data_type()).ok();
    Some([known(statistics.row_group_mins(groups).ok()?)?, known(statistics.row_group_maxes(groups).ok()?)?])
}

/// Old writers compared bytes as signed numbers, and let one NaN hide the other values.
fn misleads(statistics: &Statistics) -> bool {
    match statistics {
        _ if statistics.is_min_max_deprecated() => true,
        Statistics::Float(it) => it.min_opt().into_iter().chain(it.max_opt()).any(|end| end.is_nan()),
        Statistics::Double(it) => it.min_opt().into_iter().chain(it.max_opt()).any(|end| end.is_nan()),
        _ => false,
    }
}

/// Adds those `leaves` that hold the `wanted` fields, whose names stand at `depth` in the leaves' `paths`.
pub(super) fn choose_leaves(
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

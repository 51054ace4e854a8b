//! Gives a file's column the type that the table declares.
//!
//! Invariant: fields match by name, and one that the file lacks is NULL. A value changes only within its kind,
//! and one that does not fit is an error.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Fields, Int64Type};
use weir_dataflow::types::{precision, sql_name};
use weir_dataflow::{Error, Result};

/// The `wanted` columns, from `rows` values of the `stored` ones.
pub(super) fn by_name(
    stored: &Fields,
    columns: &[ArrayRef],
    rows: usize,
    wanted: &Fields,
) -> Result<Vec<ArrayRef>> {
    let each = wanted.iter().map(|field| match stored.find(field.name()) {
        Some((at, _)) => conform(&columns[at], field.data_type())
            .map_err(|error| error.at(format_args!("field `{}`", field.name()))),
        None => Ok(new_null_array(field.data_type(), rows)),
    });
    each.collect()
}

pub(super) fn conform(array: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    use DataType::{
        Binary, Decimal128, FixedSizeBinary, Float32, Float64, List, Map, Struct, Time32, Time64, Utf8,
    };
    let (stored, nulls) = (array.data_type(), array.nulls().cloned());
    let is_alike = match (stored, wanted) {
        _ if stored == wanted => return Ok(array.clone()),
        (Struct(stored), Struct(wanted)) => {
            let columns = by_name(stored, array.as_struct().columns(), array.len(), wanted)?;
            return Ok(Arc::new(StructArray::try_new_with_length(
                wanted.clone(),
                columns,
                nulls,
                array.len(),
            )?));
        }
        (List(_), List(item)) => {
            let lists = array.as_list::<i32>();
            let items = conform(lists.values(), item.data_type())?;
            return Ok(Arc::new(ListArray::try_new(item.clone(), lists.offsets().clone(), items, nulls)?));
        }
        (Map(..), Map(entry, sorted)) if let Struct(pair) = entry.data_type() => {
            let maps = array.as_map();
            let parts = vec![
                conform(maps.keys(), pair[0].data_type())?,
                conform(maps.values(), pair[1].data_type())?,
            ];
            let entries = StructArray::try_new(pair.clone(), parts, None)?;
            return Ok(Arc::new(MapArray::try_new(
                entry.clone(),
                maps.offsets().clone(),
                entries,
                nulls,
                *sorted,
            )?));
        }
        // The zone only labels the number, and Arrow would round a time before 1970 up.
        (DataType::Timestamp(from, _), DataType::Timestamp(to, _)) => {
            let (ticks, [from, to]) = (cast(array, &DataType::Int64)?, [from, to].map(|it| precision(*it)));
            let (ticks, factor) = (ticks.as_primitive::<Int64Type>(), 10_i64.pow(from.abs_diff(to).into()));
            let scaled = ticks.try_unary::<_, Int64Type, _>(|tick| {
                let scaled = if from > to { Some(tick.div_euclid(factor)) } else { tick.checked_mul(factor) };
                scaled
                    .ok_or_else(|| Error::invalid(format!("a time is out of range for {}", sql_name(wanted))))
            });
            return Ok(cast(&scaled?, wanted)?);
        }
        (DataType::Null, _) | (Time32(_) | Time64(_), Time32(_)) => true,
        (Utf8 | Binary | FixedSizeBinary(_), Binary) | (Binary, Utf8) => true,
        (_, Float32 | Float64) => stored.is_integer() || stored.is_floating() && *stored != Float64,
        (_, Decimal128(..)) => stored.is_numeric() && !stored.is_floating(),
        _ => stored.is_integer() && wanted.is_integer(),
    };
    let unfit = |why: &str| {
        let (stored, wanted) = (sql_name(stored), sql_name(wanted));
        Error::invalid(format!(
            "cannot read {stored} as {wanted}{why}; declare the column with the file's type"
        ))
    };
    if !is_alike {
        return Err(unfit(""));
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, wanted, &strict).map_err(|why| unfit(&format!(" ({why})")))
}

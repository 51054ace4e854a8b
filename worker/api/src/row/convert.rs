//! Turns a column into its [carrier](super::shape), or back.
//!
//! Invariant: a value that does not fit is an error, and never becomes NULL.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Fields, Float64Type, TimeUnit};
use arrow::error::ArrowError;
use weir_dataflow::types::sql_name;

type Result<T> = std::result::Result<T, ArrowError>;

/// The fields of a ROW are matched by name, and those that `to` lacks are dropped.
pub fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let nulls = array.nulls().cloned();
    Ok(match (array.data_type(), to) {
        (from, _) if from == to => array.clone(),
        (DataType::Null, _) => new_null_array(to, array.len()),
        (DataType::List(_), DataType::List(element)) => {
            let lists = array.as_list::<i32>();
            let values = convert(lists.values(), element.data_type())?;
            if !element.is_nullable() && has_nulls(&values, None) {
                return Err(ArrowError::CastError("an element is NULL; make its type an Option".into()));
            }
            Arc::new(ListArray::try_new(element.clone(), lists.offsets().clone(), values, nulls)?)
        }
        (DataType::Map(..), DataType::Map(entry, sorted))
            if let DataType::Struct(pair) = entry.data_type() =>
        {
            let maps = array.as_map();
            let entries = row(pair, maps.entries().columns().iter(), None, maps.entries().len())?;
            Arc::new(MapArray::try_new(entry.clone(), maps.offsets().clone(), entries, nulls, *sorted)?)
        }
        (DataType::Struct(_), DataType::Struct(fields)) => {
            let column = |name: &String| {
                let missing = || ArrowError::SchemaError(format!("there is no field `{name}`"));
                array.as_struct().column_by_name(name).ok_or_else(missing)
            };
            let columns = fields.iter().map(|field| column(field.name())).collect::<Result<Vec<_>>>()?;
            Arc::new(row(fields, columns.into_iter(), nulls, array.len())?)
        }
        (DataType::Timestamp(_, zone), DataType::Int64) | (DataType::Int64, DataType::Timestamp(_, zone)) => {
            let millis = DataType::Timestamp(TimeUnit::Millisecond, zone.clone());
            checked_cast(&checked_cast(array, &millis)?, to)?
        }
        (DataType::Float64, _)
            if array.as_primitive::<Float64Type>().iter().flatten().any(|value| is_lost(value, to)) =>
        {
            return Err(ArrowError::CastError(format!("a DOUBLE does not fit {}", sql_name(to))));
        }
        _ => checked_cast(array, to)?,
    })
}

fn row<'a>(
    fields: &Fields,
    columns: impl Iterator<Item = &'a ArrayRef>,
    nulls: Option<NullBuffer>,
    len: usize,
) -> Result<StructArray> {
    let columns = columns.zip(fields).map(|(column, field)| {
        let column = convert(column, field.data_type())?;
        if !field.is_nullable() && has_nulls(&column, nulls.as_ref()) {
            let name = field.name();
            return Err(ArrowError::CastError(format!("`{name}` is NULL; make its type an Option")));
        }
        Ok(column)
    });
    StructArray::try_new_with_length(fields.clone(), columns.collect::<Result<_>>()?, nulls, len)
}

/// Those where the `outer` value is NULL too do not count.
fn has_nulls(array: &ArrayRef, outer: Option<&NullBuffer>) -> bool {
    let own = array.logical_nulls().filter(|own| own.null_count() > 0);
    own.is_some_and(|own| outer.is_none_or(|outer| !outer.contains(&own)))
}

fn checked_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
}

/// Arrow would cut its fraction off, or make it infinite.
fn is_lost(value: f64, to: &DataType) -> bool {
    match to {
        DataType::Float32 => value.is_finite() && (value as f32).is_infinite(),
        _ => to.is_integer() && value.fract() != 0.0,
    }
}

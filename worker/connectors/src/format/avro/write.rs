//! Writes rows in Avro's binary encoding, under a schema that has their fields in their order.

use apache_avro::Schema;
use apache_avro::schema::{InnerDecimalSchema, UuidSchema};
use arrow::datatypes::{DataType, TimeUnit};
use weir_dataflow::types::{NULL_KEY, sql_name};
use weir_dataflow::{Error, Result};

use super::schema::{Model, convert, kind, unit_of};
use crate::format::view::{Cells, View, span};

#[inline]
pub(super) fn long(out: &mut Vec<u8>, value: i64) {
    let mut bits = ((value << 1) ^ (value >> 63)) as u64;
    while bits >= 0x80 {
        out.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    out.push(bits as u8);
}

#[inline]
pub(super) fn sized(out: &mut Vec<u8>, bytes: &[u8]) {
    long(out, bytes.len() as i64);
    out.extend_from_slice(bytes);
}

/// The member of a union that takes every value but NULL, with its number.
fn present(variants: &[Schema]) -> Option<(usize, &Schema)> {
    variants.iter().enumerate().find(|(_, variant)| !matches!(variant, Schema::Null))
}

/// Refuses a `schema` that cannot hold the values of `data_type`.
pub(super) fn check(model: &Model, schema: &Schema, data_type: &DataType) -> Result<()> {
    use DataType::{
        Binary, Date32, Decimal128, Float32, Float64, Int8, Int16, Int32, Int64, Time32, Timestamp, Utf8,
    };
    let schema = model.resolve(schema);
    let fits = match (schema, data_type) {
        (Schema::Union(union), _) if let Some((_, variant)) = present(union.variants()) => {
            return check(model, variant, data_type);
        }
        (Schema::Array(array), DataType::List(item)) => return check(model, &array.items, item.data_type()),
        (Schema::Map(map), DataType::Map(entry, _)) if let DataType::Struct(pair) = entry.data_type() => {
            check(model, &Schema::String, pair[0].data_type())?;
            return check(model, &map.types, pair[1].data_type());
        }
        (Schema::Record(record), DataType::Struct(fields))
            if record.fields.iter().map(|field| &field.name).eq(fields.iter().map(|field| field.name())) =>
        {
            return record.fields.iter().zip(fields).try_for_each(|(member, field)| {
                let checked = check(model, &member.schema, field.data_type());
                checked.map_err(|error| error.at(format_args!("field `{}`", field.name())))
            });
        }
        (Schema::Boolean, DataType::Boolean) | (Schema::Float, Float32) | (Schema::Double, Float64) => true,
        (Schema::Int | Schema::Long, Int8 | Int16 | Int32)
        | (Schema::Long, Int64)
        | (Schema::Date, Date32) => true,
        (Schema::String | Schema::Enum(_) | Schema::Uuid(UuidSchema::String), Utf8) => true,
        (Schema::Bytes | Schema::Fixed(_), Binary) => true,
        (Schema::Decimal(decimal), &Decimal128(_, scale)) => decimal.scale == scale as usize,
        (Schema::TimeMillis | Schema::TimeMicros, _) => matches!(data_type, Time32(_)),
        _ => unit_of(schema).is_some() && matches!(data_type, Timestamp(..) | Int64),
    };
    let (found, given) = (kind(schema), sql_name(data_type));
    fits.then_some(()).ok_or_else(|| {
        Error::invalid(format!(
            "the schema's {found} cannot hold {given}; give both the same fields, order and types"
        ))
    })
}

/// `schema` has passed [`check`] for the view's type.
pub(super) fn value(
    model: &Model,
    schema: &Schema,
    view: &View,
    row: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    let unfit = |what: &str| Error::invalid(format!("the Avro schema has no place for {what}"));
    let schema = match schema {
        Schema::Union(union) if view.is_null(row) => {
            let null = union.variants().iter().position(|variant| matches!(variant, Schema::Null));
            return null.map(|number| long(out, number as i64)).ok_or_else(|| unfit("NULL"));
        }
        _ if view.is_null(row) => {
            return Err(unfit("NULL; give the value with COALESCE, or drop its NOT NULL"));
        }
        Schema::Union(union) if let Some((number, variant)) = present(union.variants()) => {
            long(out, number as i64);
            model.resolve(variant)
        }
        other => model.resolve(other),
    };
    let time = |value, unit| {
        unit_of(schema).and_then(|to| convert(value, unit, to)).ok_or_else(|| unfit("this time"))
    };
    match (&view.cells, schema) {
        (Cells::Boolean(values), _) => out.push(values.value(row).into()),
        (Cells::Int8(values), _) => long(out, values[row].into()),
        (Cells::Int16(values), _) => long(out, values[row].into()),
        (Cells::Int32(values) | Cells::Date(values), _) => long(out, values[row].into()),
        (Cells::Int64(values), _) => long(out, values[row]),
        (Cells::Float(values), _) => out.extend(values[row].to_le_bytes()),
        (Cells::Double(values), _) => out.extend(values[row].to_le_bytes()),
        (Cells::Time(values), _) => long(out, time(values[row].into(), TimeUnit::Millisecond)?),
        (Cells::Timestamp { values, unit, .. }, _) => long(out, time(values[row], *unit)?),
        (Cells::String(values), Schema::Enum(symbols)) => {
            let number = symbols.symbols.iter().position(|symbol| symbol == values.value(row));
            long(out, number.ok_or_else(|| unfit("a text that its enum does not list"))? as i64);
        }
        (Cells::String(values), _) => sized(out, values.value(row).as_bytes()),
        (Cells::Binary(values), Schema::Fixed(fixed)) => {
            let bytes = Some(values.value(row)).filter(|bytes| bytes.len() == fixed.size);
            out.extend_from_slice(bytes.ok_or_else(|| unfit("bytes of this length"))?);
        }
        (Cells::Binary(values), _) => sized(out, values.value(row)),
        (Cells::Decimal(values, _), Schema::Decimal(decimal)) => {
            let (unscaled, all) = (values[row], values[row].to_be_bytes());
            let spare_bits =
                if unscaled < 0 { unscaled.leading_ones() } else { unscaled.leading_zeros() } - 1;
            let bytes = &all[spare_bits as usize / 8..];
            let InnerDecimalSchema::Fixed(fixed) = &decimal.inner else {
                sized(out, bytes);
                return Ok(());
            };
            let padding = fixed.size.checked_sub(bytes.len()).ok_or_else(|| unfit("so many digits"))?;
            out.extend(std::iter::repeat_n((unscaled >> 127) as u8, padding).chain(bytes.iter().copied()));
        }
        (Cells::Row(fields), Schema::Record(record)) => {
            for ((name, field), member) in fields.iter().zip(&record.fields) {
                value(model, &member.schema, field, row, out)
                    .map_err(|it| it.at(format_args!("field `{name}`")))?;
            }
        }
        (Cells::List { offsets, items }, Schema::Array(array)) => {
            block(span(offsets, row), out, |item, out| value(model, &array.items, items, item, out))?;
        }
        (Cells::Map { offsets, keys, items }, Schema::Map(map)) if let Cells::String(keys) = &keys.cells => {
            block(span(offsets, row), out, |entry, out| {
                let key = Some(keys.value(entry)).filter(|&key| key != NULL_KEY);
                sized(out, key.ok_or_else(|| unfit("a map's NULL key"))?.as_bytes());
                value(model, &map.types, items, entry, out)
            })?;
        }
        _ => return Err(unfit("this value")),
    }
    Ok(())
}

fn block(
    mut elements: std::ops::Range<usize>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    if !elements.is_empty() {
        long(out, elements.len() as i64);
        elements.try_for_each(|element| write(element, out))?;
    }
    long(out, 0);
    Ok(())
}

//! Reads Avro values into the wanted columns, and skips the rest.
//!
//! Invariant: a value is converted to its column's type without loss, or refused, but that an integer may become
//! a float, and a time or a decimal is rounded to the column's digits. Recursion follows the columns' types.

use std::collections::HashMap;
use std::sync::Arc;

use apache_avro::Schema;
use apache_avro::schema::{RecordSchema, UuidSchema};
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use arrow::datatypes::{DataType, TimeUnit};
use weir_dataflow::{Error, text, types};

use super::input::Input;
use super::schema::{Model, convert, kind, unit_of};
use crate::format::column::{Column, Row, Values};
use crate::format::fault::{Fault, Scope};

type Result<T = ()> = std::result::Result<T, Fault>;

/// What the reader's schema says of one record's fields, for data that was written with another.
#[derive(Default)]
struct Amendments {
    /// The name of a field, by each of its aliases.
    renamed: HashMap<String, String>,
    /// Names, types and encoded values.
    defaults: Vec<(String, Schema, Vec<u8>)>,
}

/// By the name of the record without its namespace, or for the outermost one by the empty name.
pub(super) struct Evolution {
    model: Arc<Model>,
    records: HashMap<String, Amendments>,
}

impl Evolution {
    pub fn of(model: Arc<Model>) -> weir_dataflow::Result<Self> {
        let named = model.names.values().filter_map(|schema| model.record(schema));
        let named = named.map(|record| (record.name.name(), record));
        let mut records = HashMap::<_, Amendments>::new();
        for (name, record) in named.chain(model.record(&model.root).map(|root| ("", root))) {
            let own = records.entry(name.to_owned()).or_default();
            for field in &record.fields {
                own.renamed.extend(field.aliases.iter().map(|alias| (alias.clone(), field.name.clone())));
                let Some(default) = field.default.clone().filter(|default| !default.is_null()) else {
                    continue;
                };
                let encode = || {
                    let value =
                        Value::try_from(default)?.resolve_schemata(&field.schema, vec![&model.root])?;
                    let writer = GenericDatumWriter::builder(&field.schema).schemata(vec![&model.root])?;
                    writer.build()?.write_value_to_vec(value)
                };
                let bytes = encode().map_err(|why| {
                    Error::invalid(format!("the default of the field `{}`: {why}", field.name))
                })?;
                own.defaults.push((field.name.clone(), field.schema.clone(), bytes));
            }
        }
        Ok(Self { model, records })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Parser<'a> {
    /// What the data was written with.
    pub model: &'a Model,
    pub evolution: Option<&'a Evolution>,
}

impl Parser<'_> {
    /// Adds one row, or none for NULL, and returns which. After a fault the caller must truncate `row`.
    pub fn row(self, schema: &Schema, input: &mut Input, row: &mut Row) -> Result<bool> {
        match input.actual(self.model, schema)? {
            Schema::Null => Ok(false),
            Schema::Record(record) => {
                let name = if std::ptr::eq(schema, &self.model.root) { "" } else { record.name.name() };
                self.record(record, name, input, row).map(|()| true)
            }
            other => {
                Err(Fault::new(Scope::Record, format!("expected an Avro record, found a {}", kind(other))))
            }
        }
    }

    fn record(self, record: &RecordSchema, name: &str, input: &mut Input, row: &mut Row) -> Result {
        let amended = self.evolution.and_then(|all| Some((&*all.model, all.records.get(name)?)));
        for field in &record.fields {
            let renamed = || row.find(amended?.1.renamed.get(&field.name)?.as_bytes());
            match row
                .find(field.name.as_bytes())
                .or_else(renamed)
                .filter(|&at| row.columns[at].len() == row.len)
            {
                Some(at) => {
                    let read = self.value(&field.schema, input, &mut row.columns[at]);
                    read.map_err(|fault| fault.within(&field.name))?;
                }
                None => input.skip(self.model, &field.schema, 0)?,
            }
        }
        if let Some((model, amendments)) = amended {
            for (name, schema, bytes) in &amendments.defaults {
                if let Some(at) = row.find(name.as_bytes()).filter(|&at| row.columns[at].len() == row.len) {
                    let parser = Parser { model, evolution: None };
                    let read = parser.value(schema, &mut Input::new(bytes), &mut row.columns[at]);
                    read.map_err(|fault| fault.within(name))?;
                }
            }
        }
        row.end();
        Ok(())
    }

    fn value(self, schema: &Schema, input: &mut Input, column: &mut Column) -> Result {
        let schema = input.actual(self.model, schema)?;
        match (schema, &mut column.values) {
            (Schema::Null, _) => {
                column.push_null();
                return Ok(());
            }
            (Schema::Boolean, Values::Boolean(values)) => values.push(input.array()? != [0]),
            (Schema::Float, Values::Float(values)) => values.push(f32::from_le_bytes(input.array()?).into()),
            (Schema::Double, Values::Float(values)) if column.data_type == DataType::Float64 => {
                values.push(f64::from_le_bytes(input.array()?));
            }
            (Schema::Record(record), Values::Row(row)) => {
                self.record(record, record.name.name(), input, row)?
            }
            (Schema::Array(array), Values::List { ends, items }) => {
                input.each(|input| self.value(&array.items, input, items))?;
                ends.push(items.len());
            }
            (Schema::Map(map), Values::Map { ends, keys, items }) => {
                input.each(|input| {
                    keys.push_bytes(input.sized()?).ok_or_else(|| mismatch(&Schema::String, keys))?;
                    self.value(&map.types, input, items)
                })?;
                ends.push(items.len());
            }
            (Schema::Enum(symbols), _) => {
                let symbol = input.choose(&symbols.symbols)?;
                return column.push_bytes(symbol.as_bytes()).ok_or_else(|| mismatch(schema, column));
            }
            (Schema::Int | Schema::Long | Schema::Date, _) => return number(schema, input.long()?, column),
            _ if unit_of(schema).is_some() => return number(schema, input.long()?, column),
            _ => {
                let pushed = input.bytes(schema)?.and_then(|value| bytes(schema, value, column));
                return pushed.ok_or_else(|| mismatch(schema, column));
            }
        }
        column.valid.push(true);
        Ok(())
    }
}

#[inline]
fn number(schema: &Schema, value: i64, column: &mut Column) -> Result {
    let is_time = matches!(schema, Schema::TimeMillis | Schema::TimeMicros);
    let is_plain = matches!(schema, Schema::Int | Schema::Long);
    // A plain number counts in the column's unit, and in milliseconds at least.
    let in_unit =
        |unit: TimeUnit| convert(value, unit_of(schema).unwrap_or(unit.max(TimeUnit::Millisecond)), unit);
    let pushed = match (&mut column.values, &column.data_type) {
        (Values::Integer(values, range), _) => range.contains(&value).then(|| values.push(value)),
        (Values::Float(values), _) => is_plain.then(|| values.push(value as f64)),
        (Values::Temporal(values), DataType::Date32) if unit_of(schema).is_none() => {
            i32::try_from(value).ok().map(|days| values.push(days.into()))
        }
        (Values::Temporal(values), DataType::Time32(unit)) if is_plain || is_time => {
            in_unit(*unit).filter(|time| (0..86_400_000).contains(time)).map(|time| values.push(time))
        }
        (Values::Temporal(values), DataType::Timestamp(unit, _))
            if !is_time && !matches!(schema, Schema::Date) =>
        {
            in_unit(*unit).map(|time| values.push(time))
        }
        _ => None,
    };
    pushed.ok_or_else(|| mismatch(schema, column))?;
    column.valid.push(true);
    Ok(())
}

#[inline]
fn bytes(schema: &Schema, value: &[u8], column: &mut Column) -> Option<()> {
    let (Values::Decimal(values), &DataType::Decimal128(precision, scale)) =
        (&mut column.values, &column.data_type)
    else {
        return match schema {
            Schema::Uuid(UuidSchema::Fixed(_) | UuidSchema::Bytes) if column.data_type == DataType::Utf8 => {
                column.push_bytes(apache_avro::Uuid::from_slice(value).ok()?.to_string().as_bytes())
            }
            _ => column.push_bytes(value),
        };
    };
    let written_scale = match schema {
        Schema::Decimal(decimal) => i8::try_from(decimal.scale).ok().filter(|scale| *scale <= 38)?,
        Schema::Bytes | Schema::Fixed(_) => scale,
        _ => return None,
    };
    let sign = if value.first().is_some_and(|&first| first >= 0x80) { -1 } else { 0 };
    let unscaled =
        value.iter().try_fold(sign, |sum: i128, &byte| sum.checked_mul(256)?.checked_add(byte.into()))?;
    let fitted = if written_scale == scale {
        Some(unscaled).filter(|value| value.unsigned_abs() < 10_u128.pow(precision.into()))
    } else {
        let mut digits = Vec::new();
        text::write_decimal(&mut digits, unscaled, written_scale);
        text::parse_decimal(&digits, precision, scale).ok()
    };
    // As in Flink, too many digits give NULL.
    values.push(fitted.unwrap_or_default());
    column.valid.push(fitted.is_some());
    Some(())
}

#[cold]
fn mismatch(schema: &Schema, column: &Column) -> Fault {
    let (found, wanted) = (kind(schema), types::sql_name(&column.data_type));
    Fault::new(Scope::Record, format!("cannot read this Avro {found} as {wanted}"))
        .advise("declare the column with a type that holds it")
}

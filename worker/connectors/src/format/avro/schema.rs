//! Avro schemas: parsed from text, or made from a table's columns as Flink makes them.

use apache_avro::Schema;
use apache_avro::schema::{Names, RecordSchema, ResolvedSchema};
use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde_json::{Value, json};
use weir_dataflow::{Error, Result};

use crate::format::column::unsupported;

const RECORD_NAME: &str = "org.apache.flink.avro.generated.record";

/// A schema with the named types that it refers to.
#[derive(Debug)]
pub(super) struct Model {
    pub text: String,
    pub root: Schema,
    pub names: Names,
}

impl Model {
    pub fn parse(text: &str) -> Result<Self, String> {
        let explain = |why| format!("expected an Avro schema ({why})");
        let root = Schema::parse_str(text).map_err(explain)?;
        let resolved = ResolvedSchema::new(&root).map_err(explain)?;
        let names =
            resolved.get_names().iter().map(|(name, &schema)| (name.clone(), schema.clone())).collect();
        Ok(Self { text: text.to_owned(), root, names })
    }

    /// For rows with the `declared` columns, which may be missing altogether if they are `nullable`.
    pub fn of(declared: &Fields, nullable: bool, legacy_timestamps: bool) -> Result<Self> {
        let row = Field::new("", DataType::Struct(declared.clone()), nullable);
        let text = describe(&row, RECORD_NAME, legacy_timestamps)?.to_string();
        Self::parse(&text).map_err(|why| {
            Error::invalid(format!(
                "the columns make no Avro schema; name them with letters, digits and `_`: {why}"
            ))
        })
    }

    /// What `schema` names, if it is only a name.
    #[inline]
    pub fn resolve<'a>(&'a self, schema: &'a Schema) -> &'a Schema {
        match schema {
            Schema::Ref { name } => self.names.get(name).unwrap_or(schema),
            _ => schema,
        }
    }

    /// The record that `schema` is, or the first that it may be.
    pub fn record<'a>(&'a self, schema: &'a Schema) -> Option<&'a RecordSchema> {
        match self.resolve(schema) {
            Schema::Record(record) => Some(record),
            Schema::Union(union) => union.variants().iter().find_map(|variant| self.record(variant)),
            _ => None,
        }
    }
}

/// The columns of a change event that holds rows of `columns`.
pub(super) fn envelope(columns: &Fields) -> Fields {
    let image = |name| Field::new(name, DataType::Struct(columns.clone()), true);
    vec![image("before"), image("after"), Field::new("op", DataType::Utf8, true)].into()
}

/// A record among the field's values is called `name`.
fn describe(field: &Field, name: &str, legacy_timestamps: bool) -> Result<Value> {
    let logical = |base: &str, meaning: &str| json!({"type": base, "logicalType": meaning});
    let plain = match field.data_type() {
        DataType::Boolean => json!("boolean"),
        DataType::Int8 | DataType::Int16 | DataType::Int32 => json!("int"),
        DataType::Int64 => json!("long"),
        DataType::Float32 => json!("float"),
        DataType::Float64 => json!("double"),
        DataType::Utf8 => json!("string"),
        DataType::Binary => json!("bytes"),
        DataType::Date32 => logical("int", "date"),
        DataType::Time32(_) => logical("int", "time-millis"),
        DataType::Timestamp(unit, zone) => {
            let local = if zone.is_some() || legacy_timestamps { "" } else { "local-" };
            let unit = match unit {
                TimeUnit::Second | TimeUnit::Millisecond => "millis",
                TimeUnit::Microsecond => "micros",
                TimeUnit::Nanosecond => "nanos",
            };
            logical("long", &format!("{local}timestamp-{unit}"))
        }
        DataType::Decimal128(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        DataType::List(item) => json!({"type": "array", "items": describe(item, name, legacy_timestamps)?}),
        DataType::Map(entry, _)
            if let DataType::Struct(pair) = entry.data_type()
                && *pair[0].data_type() == DataType::Utf8 =>
        {
            json!({"type": "map", "values": describe(&pair[1], name, legacy_timestamps)?})
        }
        DataType::Struct(fields) => {
            let member = |field: &Field| {
                let schema = describe(field, &format!("{name}_{}", field.name()), legacy_timestamps);
                let schema = schema.map_err(|error| error.at(format_args!("field `{}`", field.name())))?;
                Ok(match field.is_nullable() {
                    true => json!({"name": field.name(), "type": schema, "default": null}),
                    false => json!({"name": field.name(), "type": schema}),
                })
            };
            let members = fields.iter().map(|field| member(field)).collect::<Result<Vec<_>>>()?;
            let (namespace, name) = name.rsplit_once('.').unwrap_or_default();
            json!({"type": "record", "name": name, "namespace": namespace, "fields": members})
        }
        other => return Err(unsupported(other, "a map's keys must be STRING")),
    };
    Ok(if field.is_nullable() { json!(["null", plain]) } else { plain })
}

/// How many of `unit` make a second.
pub(super) fn per_second(unit: TimeUnit) -> i64 {
    10_i64.pow(weir_dataflow::types::precision(unit).into())
}

/// The unit of a time or a timestamp.
pub(super) fn unit_of(schema: &Schema) -> Option<TimeUnit> {
    use Schema::*;
    match schema {
        TimeMillis | TimestampMillis | LocalTimestampMillis => Some(TimeUnit::Millisecond),
        TimeMicros | TimestampMicros | LocalTimestampMicros => Some(TimeUnit::Microsecond),
        TimestampNanos | LocalTimestampNanos => Some(TimeUnit::Nanosecond),
        _ => None,
    }
}

/// Rounds down. `None` if the result does not fit.
#[inline]
pub(super) fn convert(value: i64, from: TimeUnit, to: TimeUnit) -> Option<i64> {
    match (per_second(from), per_second(to)) {
        (from, to) if from > to => Some(value.div_euclid(from / to)),
        (from, to) => value.checked_mul(to / from),
    }
}

/// The kind of value, for a message.
pub(super) fn kind(schema: &Schema) -> String {
    format!("{:?}", apache_avro::schema::SchemaKind::from(schema)).to_lowercase()
}

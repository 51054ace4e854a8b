//! What a Rust type looks like to serde, and the SQL types that it can stand for.
//!
//! A value is always serialised to, and deserialised from, its *carrier*: an Arrow type that serde_arrow
//! maps to it exactly. Whatever differs between carrier and column is left to [`convert`](super::convert).

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use weir_dataflow::types::{array_of, map_of, sql_name};
use weir_dataflow::{Error, Result};

#[derive(Clone, Debug)]
pub struct Shape {
    pub kind: Kind,
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// `u8`, which is a SMALLINT unless it is in a sequence.
    Byte,
    Scalar(DataType),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Struct(Vec<(String, Shape)>),
    /// Its fields are named `f0`, `f1` and so on.
    Tuple(Vec<(String, Shape)>),
}

/// How a column came by its type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A query gave it, so the Rust type must hold all its values.
    Query,
    /// It was declared for this Rust type, so a value that does not fit is only an error when it comes.
    Declared,
}

impl Shape {
    pub fn required(kind: Kind) -> Self {
        Self { kind, optional: false }
    }

    /// Its column, in which only an `Option` is nullable.
    pub fn declared(&self, name: &str) -> Field {
        let data_type = match &self.kind {
            Kind::Byte => DataType::Int16,
            Kind::Scalar(data_type) => data_type.clone(),
            Kind::List(element) => DataType::List(element.declared(Field::LIST_FIELD_DEFAULT_NAME).into()),
            Kind::Map(key, value) => {
                let pair = Fields::from(vec![key.declared("key"), value.declared("value")]);
                DataType::Map(Arc::new(Field::new("entries", DataType::Struct(pair), false)), false)
            }
            Kind::Struct(fields) | Kind::Tuple(fields) => {
                DataType::Struct(fields.iter().map(|(name, shape)| shape.declared(name)).collect())
            }
        };
        Field::new(name, data_type, self.optional)
    }

    /// The type of its column as batches hold it.
    pub fn data_type(&self) -> DataType {
        match &self.kind {
            Kind::List(element) => array_of(element.data_type()),
            Kind::Map(key, value) => map_of(key.data_type(), value.data_type()),
            Kind::Struct(fields) | Kind::Tuple(fields) => DataType::Struct(
                fields.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect(),
            ),
            Kind::Byte | Kind::Scalar(_) => self.declared("").data_type().clone(),
        }
    }

    /// The carrier for a `column` that messages call `path`.
    pub fn carrier(&self, column: &DataType, origin: Origin, path: &str) -> Result<DataType> {
        let own = self.data_type();
        Ok(match (&self.kind, column) {
            (_, DataType::Null) => own,
            (Kind::List(element), DataType::List(given)) => {
                let carrier = element.carrier(given.data_type(), origin, &format!("{path}[]"))?;
                DataType::new_list(carrier, element.optional)
            }
            (Kind::Map(key, value), DataType::Map(entry, _))
                if let DataType::Struct(pair) = entry.data_type() =>
            {
                let key = key.carrier(pair[0].data_type(), origin, &format!("{path}.key"))?;
                let carrier = value.carrier(pair[1].data_type(), origin, &format!("{path}.value"))?;
                let pair = vec![Field::new("key", key, false), Field::new("value", carrier, value.optional)];
                DataType::Map(Arc::new(Field::new("entries", DataType::Struct(pair.into()), false)), false)
            }
            (Kind::Tuple(fields), DataType::Struct(given))
                if origin == Origin::Query && fields.len() == given.len() =>
            {
                let pairs = fields.iter().zip(given);
                let fields = pairs.map(|((_, shape), given)| shape.field(given, origin, &format!("{path}.")));
                DataType::Struct(fields.collect::<Result<_>>()?)
            }
            (Kind::Struct(fields) | Kind::Tuple(fields), DataType::Struct(given))
                if origin == Origin::Declared || matches!(self.kind, Kind::Struct(_)) =>
            {
                DataType::Struct(carriers(fields, given, origin, &format!("{path}."))?)
            }
            _ if holds(&own, column) || origin == Origin::Declared && holds(column, &own) => {
                // Text keeps every digit of a timestamp.
                let are_times = [&own, column].iter().all(|it| matches!(it, DataType::Timestamp(..)));
                if are_times { column.clone() } else { own }
            }
            _ => {
                let (column, own) = (sql_name(column), sql_name(&own));
                return Err(Error::invalid(format!(
                    "column `{path}` is {column}, but its Rust type stands for {own}; change either"
                )));
            }
        })
    }

    fn field(&self, column: &Field, origin: Origin, prefix: &str) -> Result<Field> {
        let carrier = self.carrier(column.data_type(), origin, &format!("{prefix}{}", column.name()))?;
        Ok(Field::new(column.name(), carrier, self.optional))
    }
}

/// One for each of the `fields`. Declared `columns` may have been pruned.
pub fn carriers(
    fields: &[(String, Shape)],
    columns: &Fields,
    origin: Origin,
    prefix: &str,
) -> Result<Fields> {
    let carrier = |(name, shape): &(String, Shape)| match columns.find(name) {
        Some((_, column)) => shape.field(column, origin, prefix),
        None if origin == Origin::Declared => Ok(Field::new(name, shape.data_type(), shape.optional)),
        None => {
            let known = Vec::from_iter(columns.iter().map(|column| column.name().as_str())).join(", ");
            Err(Error::invalid(format!("there is no column `{prefix}{name}`; the columns are: {known}")))
        }
    };
    fields.iter().map(carrier).collect()
}

/// Whether the values of the scalar type `narrow` can be given as `wide`.
fn holds(wide: &DataType, narrow: &DataType) -> bool {
    use DataType::{Decimal128, Float64, Int64, Timestamp, Utf8};
    match (wide, narrow) {
        (Timestamp(_, wide), Timestamp(_, narrow)) => wide == narrow,
        (Int64, Timestamp(TimeUnit::Second | TimeUnit::Millisecond, _) | Decimal128(..=18, 0)) => true,
        (Utf8, Decimal128(..)) => true,
        (Decimal128(_, 0), _) if narrow.is_integer() => true,
        (Float64, _) => narrow.is_numeric(),
        _ if wide.is_integer() && narrow.is_integer() => wide.primitive_width() >= narrow.primitive_width(),
        _ => wide == narrow && !wide.is_nested(),
    }
}

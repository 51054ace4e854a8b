//! Flink's rules about types: how they are spelt, which two have a common one, and which is assigned
//! to which without a CAST.
//!
//! Invariant: wherever a rule here says yes, the cast exists.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, TimeUnit};
use datafusion_common::{Result, plan_err};
use datafusion_expr::planner::TypePlanner;
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, IntervalFields, MapBracketKind, TimezoneInfo};
use weir_dataflow::types::{array_of, map_of, multiset_element, multiset_of, timestamp};

use super::decimal::{Decimal, MAX_PRECISION};

pub const TIME: DataType = DataType::Time32(TimeUnit::Millisecond);
pub const DAY_TIME: DataType = DataType::Duration(TimeUnit::Millisecond);
pub const YEAR_MONTH: DataType = DataType::Interval(IntervalUnit::YearMonth);
/// sqlparser has no MULTISET, so it is parsed as a map of counts in brackets that Flink does not use.
pub const MULTISET: MapBracketKind = MapBracketKind::Parentheses;

/// The Arrow type that holds a SQL type.
pub fn data_type(sql: &ast::DataType) -> Result<DataType> {
    use ast::DataType as Sql;
    Ok(match sql {
        Sql::Boolean => DataType::Boolean,
        Sql::TinyInt(None) => DataType::Int8,
        Sql::SmallInt(None) => DataType::Int16,
        Sql::Int(None) | Sql::Integer(None) => DataType::Int32,
        Sql::BigInt(None) => DataType::Int64,
        Sql::Float(ExactNumberInfo::None) | Sql::Real => DataType::Float32,
        Sql::Double(ExactNumberInfo::None) | Sql::DoublePrecision => DataType::Float64,
        Sql::Decimal(size) | Sql::Dec(size) | Sql::Numeric(size) => decimal(size)?,
        Sql::String(None) | Sql::Varchar(_) | Sql::Char(_) | Sql::Character(_) => DataType::Utf8,
        Sql::CharVarying(_) | Sql::CharacterVarying(_) => DataType::Utf8,
        Sql::Bytes(None) | Sql::Binary(_) | Sql::Varbinary(_) => DataType::Binary,
        Sql::Date => DataType::Date32,
        Sql::Time(Some(10..), _) | Sql::Timestamp(Some(10..), _) => {
            return plan_err!("{sql} has too many digits; the precision is from 0 to 9");
        }
        Sql::Time(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => TIME,
        Sql::Timestamp(digits, zone) => {
            timestamp(digits.unwrap_or(6) as u8, matches!(zone, TimezoneInfo::WithTimeZone))
        }
        Sql::Array(ArrayElemTypeDef::AngleBracket(element) | ArrayElemTypeDef::Qualified(element, None)) => {
            array_of(data_type(element)?)
        }
        Sql::Map(element, _, MULTISET) => multiset_of(data_type(element)?),
        Sql::Interval { fields: Some(IntervalFields::YearToMonth), .. } => YEAR_MONTH,
        Sql::Interval { fields: Some(IntervalFields::DayToSecond), .. } => DAY_TIME,
        Sql::Map(key, value, _) => map_of(data_type(key)?, data_type(value)?),
        Sql::Struct(fields, _) => row(fields)?,
        other => {
            return plan_err!(
                "{other} is not a supported type; use BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, \
                 DECIMAL, STRING, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ, ARRAY, MAP, MULTISET or ROW"
            );
        }
    })
}

/// `data_type` with the parts that are `required`, in the order of the parser, marked as not nullable.
pub fn as_declared(data_type: &DataType, required: &mut dyn Iterator<Item = bool>) -> DataType {
    let mut part = |field: &FieldRef| {
        let data_type = as_declared(field.data_type(), required);
        Arc::new(Field::new(field.name(), data_type, !required.next().unwrap_or(false)))
    };
    match data_type {
        DataType::List(element) => DataType::List(part(element)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(part).collect()),
        DataType::Map(entry, sorted) if let DataType::Struct(pair) = entry.data_type() => {
            let key = part(&pair[0]);
            let value = if multiset_element(data_type).is_some() { pair[1].clone() } else { part(&pair[1]) };
            let pair = DataType::Struct(vec![key, value].into());
            DataType::Map(Arc::new(entry.as_ref().clone().with_data_type(pair)), *sorted)
        }
        other => other.clone(),
    }
}

fn decimal(size: &ExactNumberInfo) -> Result<DataType> {
    let (precision, scale) = match *size {
        ExactNumberInfo::None => (10, 0),
        ExactNumberInfo::Precision(precision) => (precision, 0),
        ExactNumberInfo::PrecisionAndScale(precision, scale) => (precision, scale),
    };
    if !(1..=MAX_PRECISION as u64).contains(&precision) || !(0..=precision as i64).contains(&scale) {
        return plan_err!(
            "DECIMAL({precision}, {scale}) is out of range; the precision is from 1 to {MAX_PRECISION}, \
             and the scale from 0 to the precision"
        );
    }
    Ok(DataType::Decimal128(precision as u8, scale as i8))
}

fn row(declared: &[ast::StructField]) -> Result<DataType> {
    let mut fields: Vec<Field> = Vec::new();
    for field in declared {
        let Some(name) = &field.field_name else {
            return plan_err!("each field of a ROW needs a name, as in ROW<id INT>");
        };
        if fields.iter().any(|earlier| *earlier.name() == name.value) {
            return plan_err!("a ROW has two fields named `{}`; rename one", name.value);
        }
        fields.push(Field::new(&name.value, data_type(&field.field_type)?, true));
    }
    if fields.is_empty() {
        return plan_err!("a ROW needs at least one field");
    }
    Ok(DataType::Struct(fields.into()))
}

/// For `ContextProvider::get_type_planner`.
pub fn type_planner() -> Arc<dyn TypePlanner> {
    Arc::new(Types)
}

#[derive(Debug)]
struct Types;

impl TypePlanner for Types {
    fn plan_type_field(&self, sql: &ast::DataType) -> Result<Option<FieldRef>> {
        Ok(Some(Arc::new(Field::new("", data_type(sql)?, true))))
    }
}

/// The types of a map's keys and values.
pub fn map_parts(map: &DataType) -> Option<(&DataType, &DataType)> {
    let DataType::Map(entry, _) = map else { return None };
    let DataType::Struct(pair) = entry.data_type() else { return None };
    Some((pair.first()?.data_type(), pair.get(1)?.data_type()))
}

/// The common type in arithmetic, CASE and arrays. There Flink ranks FLOAT with DOUBLE, and TIMESTAMP
/// with TIMESTAMP_LTZ, and takes the one that comes first.
pub fn leading_type(a: &DataType, b: &DataType) -> Option<DataType> {
    match (a, b) {
        (DataType::Float32, DataType::Float64) => Some(DataType::Float32),
        (DataType::Timestamp(a, zone), DataType::Timestamp(b, _)) => {
            Some(DataType::Timestamp(*a.max(b), zone.clone()))
        }
        _ => common_type(a, b),
    }
}

/// The type of a value that may come from either, as in COALESCE or UNION.
pub fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Date32, Float32, Float64, List, Null, Struct, Timestamp};
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if a.is_integer() && b.is_integer() => {
            if a.primitive_width() > b.primitive_width() {
                a.clone()
            } else {
                b.clone()
            }
        }
        (Float32, other) | (other, Float32) if other.is_integer() => Float32,
        (Float32 | Float64, other) | (other, Float32 | Float64) if other.is_numeric() => Float64,
        _ if a.is_numeric() => Decimal::of(a)?.union(Decimal::of(b)?).cut_scale(0).into(),
        (Timestamp(a, a_zone), Timestamp(b, b_zone)) => {
            Timestamp(*a.max(b), a_zone.clone().or(b_zone.clone()))
        }
        (time @ Timestamp(..), Date32) | (Date32, time @ Timestamp(..)) => time.clone(),
        (List(a), List(b)) => array_of(common_type(a.data_type(), b.data_type())?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let fields = a
                .iter()
                .zip(b)
                .map(|(a, b)| Some(Field::new(a.name(), common_type(a.data_type(), b.data_type())?, true)));
            Struct(fields.collect::<Option<Fields>>()?)
        }
        _ if let (Some(a), Some(b)) = (multiset_element(a), multiset_element(b)) => {
            multiset_of(common_type(a, b)?)
        }
        _ => {
            let (a, b) = (map_parts(a)?, map_parts(b)?);
            map_of(common_type(a.0, b.0)?, common_type(a.1, b.1)?)
        }
    })
}

/// The type in which two values are compared. It loses no digit of an exact number, and text stands
/// for a date, a time or a truth value.
pub fn comparison_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Boolean, Date32, Time32, Timestamp, Utf8};
    if let (Some(a), Some(b)) = (Decimal::of(a), Decimal::of(b))
        && let wide = a.union(b)
        && wide.precision > MAX_PRECISION
    {
        return Some(DataType::Decimal256(wide.precision as u8, wide.scale as i8));
    }
    match (a, b) {
        (Utf8, other @ (Boolean | Date32 | Time32(_) | Timestamp(..)))
        | (other @ (Boolean | Date32 | Time32(_) | Timestamp(..)), Utf8) => Some(other.clone()),
        _ => common_type(a, b),
    }
}

/// Whether INSERT puts a value of type `from` into a column of type `to` without a CAST.
pub fn may_assign(from: &DataType, to: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Float32, Float64, Null, Time32, Timestamp};
    match (from, to) {
        _ if from == to => true,
        (Null, _) | (Timestamp(..), Timestamp(..)) | (Timestamp(_, None), Date32 | Time32(_)) => true,
        (Float64, Float32) => false,
        (_, Decimal128(..) | Float32 | Float64) => from.is_numeric(),
        _ if from.is_integer() && to.is_integer() => from.primitive_width() < to.primitive_width(),
        _ => parts_match(from, to, may_assign),
    }
}

/// Whether both are arrays, maps or rows, and `rule` holds between their parts.
pub fn parts_match(from: &DataType, to: &DataType, rule: fn(&DataType, &DataType) -> bool) -> bool {
    match (from, to) {
        (DataType::List(from), DataType::List(to)) | (DataType::Map(from, _), DataType::Map(to, _)) => {
            rule(from.data_type(), to.data_type())
        }
        (DataType::Struct(from), DataType::Struct(to)) => {
            from.len() == to.len()
                && from.iter().zip(to).all(|(from, to)| rule(from.data_type(), to.data_type()))
        }
        _ => false,
    }
}

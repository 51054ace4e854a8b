//! The aggregate functions as a planner names them, with Flink's result types.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType};
use weir_dataflow::types::{array_of, multiset_of, sql_name};
use weir_dataflow::{Error, Result};

use super::UserAggregate;
use crate::columns::{check_key_types, type_list};

/// Unless it says otherwise, a function skips NULLs, and is NULL for no rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AggregateFunction {
    /// Of the rows in which no argument is NULL. It may have any number of them.
    Count,
    /// Integers wrap around. A DECIMAL that overflows is NULL.
    Sum,
    /// The same, but 0 for no rows.
    Sum0,
    Min,
    Max,
    /// Integers are truncated. A DECIMAL is rounded half up.
    Avg,
    VarPop,
    VarSamp,
    StddevPop,
    StddevSamp,
    /// The second argument, if there is one, says how often a row counts.
    Percentile(Fractions),
    FirstValue,
    LastValue,
    /// The value of the only row, which may be NULL. A second row is an error.
    SingleValue,
    /// Joins strings with this separator.
    ListAgg(String),
    /// Keeps NULLs.
    ArrayAgg,
    /// A MULTISET, which is empty for no rows.
    Collect,
    /// Takes the elements as JSON text.
    JsonArrayAgg,
    /// Takes a key, which must be neither NULL nor repeated, and its value as JSON text.
    JsonObjectAgg,
    /// Sees NULLs.
    User(Arc<UserAggregate>),
}

/// Where PERCENTILE looks, from 0 to 1. Each is the bits of an `f64`, so that calls can be hashed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fractions {
    One(u64),
    /// The result is an array.
    Many(Vec<u64>),
}

impl Fractions {
    pub fn iter(&self) -> impl Iterator<Item = f64> {
        let bits = match self {
            Self::One(bits) => std::slice::from_ref(bits),
            Self::Many(bits) => bits,
        };
        bits.iter().copied().map(f64::from_bits)
    }
}

impl AggregateFunction {
    pub fn name(&self) -> &str {
        match self {
            Self::Count => "COUNT",
            Self::Sum => "SUM",
            Self::Sum0 => "SUM0",
            Self::Min => "MIN",
            Self::Max => "MAX",
            Self::Avg => "AVG",
            Self::VarPop => "VAR_POP",
            Self::VarSamp => "VAR_SAMP",
            Self::StddevPop => "STDDEV_POP",
            Self::StddevSamp => "STDDEV_SAMP",
            Self::Percentile(_) => "PERCENTILE",
            Self::FirstValue => "FIRST_VALUE",
            Self::LastValue => "LAST_VALUE",
            Self::SingleValue => "SINGLE_VALUE",
            Self::ListAgg(_) => "LISTAGG",
            Self::ArrayAgg => "ARRAY_AGG",
            Self::Collect => "COLLECT",
            Self::JsonArrayAgg => "JSON_ARRAYAGG",
            Self::JsonObjectAgg => "JSON_OBJECTAGG",
            Self::User(function) => &function.name,
        }
    }

    pub(super) fn skips_nulls(&self) -> bool {
        !matches!(self, Self::SingleValue | Self::ArrayAgg | Self::JsonObjectAgg | Self::User(_))
    }

    /// Refuses arguments that the function cannot take.
    pub fn result_type(&self, arguments: &[DataType]) -> Result<DataType> {
        use DataType::{Float64, Int64, Utf8};
        let kept = |value: &DataType| check_key_types(arguments).map(|()| value.clone());
        match (self, arguments) {
            (Self::Count, _) => Ok(Int64),
            (Self::User(function), _) if function.parameters == arguments => Ok(function.result.clone()),
            (Self::Sum | Self::Sum0, [value]) => self.number(value, 0),
            (Self::Avg | Self::VarPop | Self::VarSamp | Self::StddevPop | Self::StddevSamp, [value]) => {
                self.number(value, 6)
            }
            (Self::Percentile(_), [_, frequency]) if !frequency.is_integer() => {
                Err(self.refusal(frequency, "its frequency must be an integer"))
            }
            (Self::Percentile(fractions), [value] | [value, _]) => {
                self.number(value, 0)?;
                Ok(if matches!(fractions, Fractions::One(_)) { Float64 } else { array_of(Float64) })
            }
            (Self::Min | Self::Max, [value]) if value.is_nested() => {
                Err(self.refusal(value, "pass a single value"))
            }
            (Self::Min | Self::Max | Self::FirstValue | Self::LastValue | Self::SingleValue, [value]) => {
                kept(value)
            }
            (Self::ArrayAgg, [value]) => kept(value).map(array_of),
            (Self::Collect, [value]) => Ok(multiset_of(kept(value)?)),
            (Self::ListAgg(_) | Self::JsonArrayAgg, [Utf8]) | (Self::JsonObjectAgg, [Utf8, Utf8]) => Ok(Utf8),
            (Self::ListAgg(_), [other]) => Err(self.refusal(other, "cast it to STRING")),
            _ => Err(Error::invalid(format!("cannot apply {} to ({})", self.name(), type_list(arguments)))),
        }
    }

    /// A number keeps its type, except that a DECIMAL becomes as wide as can be.
    fn number(&self, value: &DataType, least_scale: i8) -> Result<DataType> {
        match *value {
            DataType::Decimal128(_, scale) => {
                Ok(DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale.max(least_scale)))
            }
            _ if value.is_signed_integer() || value.is_floating() => Ok(value.clone()),
            _ => Err(self.refusal(value, "cast it to a number")),
        }
    }

    fn refusal(&self, given: &DataType, remedy: &str) -> Error {
        Error::invalid(format!("{} cannot take a value of type {}; {remedy}", self.name(), sql_name(given)))
    }
}

/// The name and the constants. Operator ids hash this text, so it never changes.
impl fmt::Display for AggregateFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::ListAgg(separator) => write!(f, "['{separator}']"),
            Self::Percentile(fractions) => fractions.iter().try_for_each(|at| write!(f, "[{at}]")),
            _ => Ok(()),
        }
    }
}

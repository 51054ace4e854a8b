//! The scalar types of SQL, for where a Rust type does not say enough.

use arrow::datatypes::{DataType, TimeUnit};
use weir_dataflow::{Error, Result, types};

/// A scalar SQL type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SqlType {
    /// `BOOLEAN`.
    Boolean,
    /// `TINYINT`, of 8 bits.
    TinyInt,
    /// `SMALLINT`, of 16 bits.
    SmallInt,
    /// `INT`, of 32 bits.
    Int,
    /// `BIGINT`, of 64 bits.
    BigInt,
    /// `FLOAT`, of 32 bits.
    Float,
    /// `DOUBLE`.
    Double,
    /// `DECIMAL`, with its digits in all and those after the point.
    Decimal(u8, u8),
    /// `STRING`.
    String,
    /// `BYTES`.
    Bytes,
    /// `DATE`.
    Date,
    /// `TIME`, in milliseconds.
    Time,
    /// `TIMESTAMP`, with its digits after the second. It is what a wall clock shows.
    Timestamp(u8),
    /// `TIMESTAMP_LTZ`, with its digits after the second. It is an instant.
    TimestampLtz(u8),
}

impl SqlType {
    pub(crate) fn data_type(self) -> Result<DataType> {
        Ok(match self {
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision @ 1..=38, scale) if scale <= precision => {
                DataType::Decimal128(precision, scale.cast_signed())
            }
            Self::String => DataType::Utf8,
            Self::Bytes => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time32(TimeUnit::Millisecond),
            Self::Timestamp(digits @ ..=9) => types::timestamp(digits, false),
            Self::TimestampLtz(digits @ ..=9) => types::timestamp(digits, true),
            Self::Decimal(..) | Self::Timestamp(_) | Self::TimestampLtz(_) => {
                return Err(Error::invalid(format!(
                    "{self} is out of range; a DECIMAL has 1 to 38 digits, and a timestamp 0 to 9 after the second"
                )));
            }
        })
    }
}

/// As SQL spells it.
impl std::fmt::Display for SqlType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "DECIMAL({precision}, {scale})"),
            Self::Timestamp(digits) => write!(f, "TIMESTAMP({digits})"),
            Self::TimestampLtz(digits) => write!(f, "TIMESTAMP_LTZ({digits})"),
            plain => f.write_str(&format!("{plain:?}").to_uppercase()),
        }
    }
}

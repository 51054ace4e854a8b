//! Rust values as SQL literals of their own types.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::{Expr, text};

macro_rules! literals {
    ($($(#[$doc:meta])* $value:ident: $type:ty => $sql:expr;)*) => {$(
        $(#[$doc])*
        impl From<$type> for Expr {
            fn from($value: $type) -> Self {
                Self::atom($sql)
            }
        }
    )*};
}

literals! {
    value: bool => value.to_string();
    value: i8 => format!("CAST({value} AS TINYINT)");
    value: i16 => format!("CAST({value} AS SMALLINT)");
    value: i32 => if value < 0 { format!("({value})") } else { value.to_string() };
    value: i64 => format!("CAST({value} AS BIGINT)");
    value: u32 => format!("CAST({value} AS BIGINT)");
    value: f32 => format!("CAST({} AS FLOAT)", double(value.into()));
    value: f64 => double(value);
    /// A string, and never the name of a column.
    value: &str => text::string(value);
    value: String => text::string(&value);
    value: &[u8] => format!("x'{}'", String::from_iter(value.iter().map(|byte| format!("{byte:02x}"))));
    value: NaiveDate => format!("DATE '{value}'");
    value: NaiveTime => format!("TIME '{value}'");
    value: NaiveDateTime => format!("TIMESTAMP '{value}'");
    value: DateTime<Utc> => format!("TIMESTAMP WITH LOCAL TIME ZONE '{}'", value.naive_utc());
    /// An interval of whole milliseconds.
    value: Duration => format!("INTERVAL '{}.{:03}' SECOND", value.as_secs(), value.subsec_millis());
}

/// `None` is NULL.
impl<T: Into<Self>> From<Option<T>> for Expr {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| Self::atom("NULL".into()), Into::into)
    }
}

fn double(value: f64) -> String {
    match value {
        f64::INFINITY => "CAST('Infinity' AS DOUBLE)".into(),
        f64::NEG_INFINITY => "CAST('-Infinity' AS DOUBLE)".into(),
        _ if value.is_nan() => "CAST('NaN' AS DOUBLE)".into(),
        _ => format!("({value:e})"),
    }
}

//! The format `json`: one object on each line, whose keys are the column names.

mod cursor;
mod guess;
mod read;
mod write;

use arrow::datatypes::Fields;
use weir_dataflow::{Error, Options, Result};

use super::column::Row;
use super::scalar::Timestamps;
use super::view::Spelling;
pub(super) use cursor::{Cursor, Scratch};
pub(super) use guess::Guess;
pub(super) use read::{Parser, Reader};
pub(super) use write::{Writer, write};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    ignore_parse_errors: bool,
    fail_on_missing_field: bool,
    spelling: Spelling,
    ignore_null_fields: bool,
    null_keys: NullKeys,
}

/// What is written for an entry of a map whose key is NULL.
#[derive(Clone, Debug)]
enum NullKeys {
    Fail,
    Drop,
    Literal(String),
}

impl Settings {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        let mut settings = Self::common("json", options)?;
        settings.fail_on_missing_field = options.take_bool("json.fail-on-missing-field")?.unwrap_or(false);
        if settings.fail_on_missing_field && settings.ignore_parse_errors {
            return Err(Error::invalid(
                "'json.fail-on-missing-field' and 'json.ignore-parse-errors' cannot both be 'true'; remove one",
            ));
        }
        // Chooses between two decoders in Flink, which are meant to give the same rows.
        options.take_bool("json.decode.json-parser.enabled")?;
        Ok(settings)
    }

    /// The options that every format built on JSON has, under its own name.
    pub fn common(format: &str, options: &mut Options) -> Result<Self> {
        let key = |name: &str| format!("{format}.{name}");
        let timestamps = options.take_with(&key("timestamp-format.standard"), |text| match text {
            "SQL" => Ok(Timestamps::Sql),
            "ISO-8601" => Ok(Timestamps::Iso),
            _ => Err("expected 'SQL' or 'ISO-8601'"),
        })?;
        let literal = options.take(&key("map-null-key.literal")).unwrap_or_else(|| "null".into());
        let null_keys = options.take_with(&key("map-null-key.mode"), |text| match &*text.to_uppercase() {
            "FAIL" => Ok(NullKeys::Fail),
            "DROP" => Ok(NullKeys::Drop),
            "LITERAL" => Ok(NullKeys::Literal(literal)),
            _ => Err("expected 'FAIL', 'DROP' or 'LITERAL'"),
        })?;
        let mut flag = |name| options.take_bool(&key(name)).map(Option::unwrap_or_default);
        Ok(Self {
            ignore_parse_errors: flag("ignore-parse-errors")?,
            fail_on_missing_field: false,
            spelling: Spelling {
                timestamps: timestamps.unwrap_or_default(),
                plain_decimals: flag("encode.decimal-as-plain-number")?,
            },
            ignore_null_fields: flag("encode.ignore-null-fields")?,
            null_keys: null_keys.unwrap_or(NullKeys::Fail),
        })
    }
}

/// Refuses the types that JSON cannot hold, which are those that cannot be read.
pub(super) fn check(fields: &Fields) -> Result<()> {
    Row::new(fields).map(drop)
}

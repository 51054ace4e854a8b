//! Reads JSON in one pass, straight into the wanted columns. The rest is only checked for syntax.
//!
//! Invariant: a fault of [`Scope::Value`] leaves the parser just after that value and its column
//! unchanged, so the record can go on. Recursion follows the schema; skipping bounds the nesting of
//! whatever lies deeper.

use arrow::datatypes::{DataType, Fields};
use weir_dataflow::text;

use super::write::write_string;
use super::{Cursor, Guess, Scratch, Settings};
use crate::format::column::{Column, Row, Values};
use crate::format::decoder::{Records, Rows};
use crate::format::fault::{Fault, Scope, Tolerance, excerpt};
use crate::format::scalar::{self, Timestamps};

type Result<T = ()> = std::result::Result<T, Fault>;

const MOST_GUESSES: usize = 512;

pub(in crate::format) struct Reader {
    row: Row,
    parser: Parser,
    scratch: Scratch,
}

impl Reader {
    pub fn new(settings: &Settings, wanted: &Fields) -> weir_dataflow::Result<Self> {
        Ok(Self { row: Row::new(wanted)?, parser: Parser::new(settings), scratch: Scratch::default() })
    }

    /// As in Flink, an array holds one row for each element.
    fn record(&mut self, text: &[u8]) -> Result {
        let json = &mut Cursor::new(text, &mut self.scratch);
        if json.peek()? == b'[' {
            let mut more = json.enter(b']')?;
            while more {
                self.parser.record(json, &mut self.row)?;
                more = json.more(b']')?;
            }
        } else {
            self.parser.record(json, &mut self.row)?;
        }
        json.finish()
    }
}

impl Records for Reader {
    fn read(&mut self, record: &[u8]) -> Result {
        let record = record.trim_ascii_end();
        if record.is_empty() {
            return Ok(());
        }
        let rows = self.row.len;
        self.record(record).inspect_err(|_| self.row.truncate(rows))
    }

    fn take(&mut self) -> weir_dataflow::Result<Rows> {
        Ok(Rows { count: self.row.len, columns: self.row.take()?, kinds: None })
    }

    fn rows(&self) -> usize {
        self.row.len
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.parser.tolerance)
    }
}

pub(in crate::format) struct Parser {
    pub tolerance: Tolerance,
    timestamps: Timestamps,
    fail_on_missing_field: bool,
}

impl Parser {
    pub fn new(settings: &Settings) -> Self {
        Self {
            tolerance: Tolerance::new(settings.ignore_parse_errors),
            timestamps: settings.spelling.timestamps,
            fail_on_missing_field: settings.fail_on_missing_field,
        }
    }

    /// Adds one row. After a fault the caller must truncate `row`.
    fn record(&mut self, json: &mut Cursor, row: &mut Row) -> Result {
        self.members(json, row)?;
        self.end(row)
    }

    /// Gives an object's members to the unfinished row of `row`, in place of the values that it has.
    #[inline]
    pub fn members(&mut self, json: &mut Cursor, row: &mut Row) -> Result {
        if json.peek()? != b'{' {
            let found = excerpt(json.skip()?);
            return Err(Fault::new(Scope::Record, format!("expected a JSON object, found {found}")));
        }
        let (mut more, mut member) = (json.enter(b'}')?, 0);
        while more {
            if member == row.guesses.len() {
                row.guesses.push(Guess::NONE);
            }
            let column = json.guessed_key(&mut row.guesses[member], |name| row.names.find(name))?;
            member = (member + 1).min(MOST_GUESSES - 1);
            match column {
                Some(at) => {
                    let column = &mut row.columns[at];
                    if column.len() > row.len {
                        column.truncate(row.len);
                    }
                    self.value(json, column).map_err(|fault| fault.within(row.fields[at].name()))?;
                }
                None => _ = json.skip()?,
            }
            more = json.more(b'}')?;
        }
        Ok(())
    }

    #[inline]
    fn end(&self, row: &mut Row) -> Result {
        if self.fail_on_missing_field
            && let Some(at) = row.columns.iter().position(|column| column.len() == row.len)
        {
            let fault = Fault::new(Scope::Stream, "it is missing from the JSON object");
            return Err(fault.within(row.fields[at].name()).suggest("fail-on-missing-field", "false"));
        }
        row.end();
        Ok(())
    }

    #[inline(always)]
    pub fn value(&mut self, json: &mut Cursor, column: &mut Column) -> Result {
        self.try_value(json, column).or_else(|fault| self.tolerance.forgive(fault, column))
    }

    #[inline(always)]
    fn try_value(&mut self, json: &mut Cursor, column: &mut Column) -> Result {
        match (json.peek()?, &mut column.values) {
            (b'"', Values::Bytes { ends, bytes }) if matches!(column.data_type, DataType::Utf8) => {
                bytes.extend_from_slice(json.string()?);
                ends.push(bytes.len());
            }
            (b'"', _) => return self.text(column, json.string()?),
            (b'{', Values::Row(row)) => self.record(json, row)?,
            (b'{', Values::Map { ends, keys, items }) => {
                self.entries(json, keys, items)?;
                ends.push(items.len());
            }
            (b'[', Values::List { ends, items }) => {
                self.elements(json, items)?;
                ends.push(items.len());
            }
            (_, Values::Integer(values, range)) => match json.integer(|value| range.contains(&value)) {
                Some(value) => values.push(value),
                None => return self.coerce(json.skip()?, column),
            },
            _ => return self.coerce(json.skip()?, column),
        }
        column.valid.push(true);
        Ok(())
    }

    fn entries(&mut self, json: &mut Cursor, keys: &mut Column, items: &mut Column) -> Result {
        let mut more = json.enter(b'}')?;
        while more {
            json.key(|name| self.text(keys, name))??;
            self.value(json, items)?;
            more = json.more(b'}')?;
        }
        Ok(())
    }

    fn elements(&mut self, json: &mut Cursor, items: &mut Column) -> Result {
        let mut more = json.enter(b']')?;
        while more {
            self.value(json, items)?;
            more = json.more(b']')?;
        }
        Ok(())
    }

    #[inline]
    fn text(&self, column: &mut Column, text: &[u8]) -> Result {
        scalar::push(column, text, self.timestamps).map_err(|fault| with_hint(fault, &column.data_type, text))
    }

    /// Reads valid JSON that is no string into a column that may be of another kind.
    fn coerce(&self, raw: &[u8], column: &mut Column) -> Result {
        if raw == b"null" {
            column.push_null();
            return Ok(());
        }
        let mismatch = |data_type| scalar::mismatch(data_type, raw, self.timestamps);
        let nested = matches!(raw, [b'{' | b'[', ..]);
        match (&mut column.values, &column.data_type) {
            (Values::Bytes { ends, bytes }, DataType::Utf8) if nested => {
                compact(&mut Cursor::new(raw, &mut Scratch::default()), bytes)?;
                ends.push(bytes.len());
            }
            (Values::Integer(values, range), wide @ (DataType::Int32 | DataType::Int64)) if is_float(raw) => {
                let whole = text::parse_float::<f64>(raw).and_then(|value| i64::try_from(value as i128).ok());
                values.push(whole.filter(|whole| range.contains(whole)).ok_or_else(|| mismatch(wide))?);
            }
            (_, data_type) if nested || *data_type == DataType::Binary => return Err(mismatch(data_type)),
            _ => return self.text(column, raw),
        }
        column.valid.push(true);
        Ok(())
    }
}

#[cold]
fn with_hint(fault: Fault, data_type: &DataType, text: &[u8]) -> Fault {
    let DataType::Timestamp(unit, zone) = data_type else { return fault };
    let fits = |standard: Timestamps, zoned| standard.parse(text, *unit, zoned).is_some();
    if fits(Timestamps::Iso, zone.is_some()) {
        fault.suggest("timestamp-format.standard", "ISO-8601")
    } else if fits(Timestamps::Sql, zone.is_some()) {
        fault.suggest("timestamp-format.standard", "SQL")
    } else if fits(Timestamps::Iso, zone.is_none()) || fits(Timestamps::Sql, zone.is_none()) {
        fault.advise("declare the column TIMESTAMP_LTZ if its values end in Z and TIMESTAMP if they do not")
    } else if !text.is_empty() && text.iter().all(u8::is_ascii_digit) {
        fault.advise("declare the column BIGINT and convert it with TO_TIMESTAMP_LTZ")
    } else {
        fault
    }
}

fn is_float(raw: &[u8]) -> bool {
    matches!(raw, [b'-' | b'0'..=b'9', ..]) && raw.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E'))
}

/// Rewrites a value as Jackson prints it. Its nesting has been bounded by skipping it.
fn compact(json: &mut Cursor, out: &mut Vec<u8>) -> Result {
    match json.peek()? {
        b'"' => write_string(out, json.string()?),
        opening @ (b'[' | b'{') => {
            let closing = if opening == b'[' { b']' } else { b'}' };
            out.push(opening);
            let mut more = json.enter(closing)?;
            while more {
                if opening == b'{' {
                    json.key(|name| write_string(out, name))?;
                    out.push(b':');
                }
                compact(json, out)?;
                more = json.more(closing)?;
                out.extend(more.then_some(b','));
            }
            out.push(closing);
        }
        _ => {
            let raw = json.skip()?;
            match text::parse_float::<f64>(raw).filter(|value| is_float(raw) && value.is_finite()) {
                Some(value) => text::write_double(out, value),
                None => out.extend_from_slice(raw),
            }
        }
    }
    Ok(())
}

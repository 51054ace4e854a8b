//! Carries rows to and from the database as JSON, so that a whole batch is one parameter.
//!
//! Invariant: a value arrives as it was, or the statement fails; only digits that its new type lacks are lost.
//! Fields are named `f1`, `f2` and so on, as PostgreSQL names those of a `ROW(...)`. In every statement the
//! table is `t`, and the rows that were sent are `r`.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use weir_dataflow::{Batch, Error, Options, Result, types};

use super::catalog::{Column, Relation};
use crate::format::{Format, Position};

/// Far below the most that a parameter may hold.
pub(super) const PAGE_BYTES: usize = 8 << 20;

/// Some declared columns.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    schema: SchemaRef,
    numbered: SchemaRef,
    /// For each column, the type in which PostgreSQL takes it out of JSON.
    sent_as: Vec<String>,
    format: Format,
}

/// A column as it is declared and as it is stored.
pub(super) struct Pair<'a> {
    pub declared: &'a DataType,
    pub stored: &'a Column,
    /// Its field of `r`.
    pub sent: String,
    sent_as: &'a str,
}

/// A JSON array of rows.
pub(super) struct Page {
    pub rows: usize,
    pub json: String,
}

impl Shape {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        let sent_as = schema.fields().iter().map(|field| {
            sent_as(field.data_type()).ok_or_else(|| {
                let (name, kind) = (field.name(), types::sql_name(field.data_type()));
                Error::invalid(format!(
                    "connector 'jdbc' cannot hold column `{name}` of type {kind}; use a scalar, an array of \
                     scalars, or JSON in a STRING"
                ))
            })
        });
        let numbered = (1..).zip(schema.fields());
        let numbered =
            numbered.map(|(n, field)| Field::new(format!("f{n}"), field.data_type().clone(), true));
        let format = Format::from_options(&mut Options::from_iter([
            ("format", "json"),
            ("json.timestamp-format.standard", "ISO-8601"),
            ("json.encode.decimal-as-plain-number", "true"),
        ]))?;
        let (sent_as, numbered) = (sent_as.collect::<Result<_>>()?, Schema::new(Vec::from_iter(numbered)));
        Ok(Self { schema, numbered: Arc::new(numbered), sent_as, format })
    }

    pub fn project(&self, columns: &[usize]) -> Result<Self> {
        Self::new(Arc::new(self.schema.project(columns)?))
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    pub fn pairs<'a>(&'a self, table: &'a Relation) -> Result<Vec<Pair<'a>>> {
        let pairs = (1..).zip(self.schema.fields()).zip(&self.sent_as).map(|((n, field), sent_as)| {
            let stored = table.column(field.name())?;
            Ok(Pair { declared: field.data_type(), stored, sent: format!("r.f{n}"), sent_as })
        });
        pairs.collect()
    }

    /// The rows of a [`Page`] that is bound to `$1`, with their `ordinality`.
    pub fn sent_rows(&self) -> String {
        let fields = listed((1..).zip(&self.sent_as), ", ", |(n, sent_as)| format!("f{n} {sent_as}"));
        format!("ROWS FROM (json_to_recordset($1::json) AS ({fields})) WITH ORDINALITY AS r")
    }

    pub fn encode(&self, batch: &Batch, page_rows: usize) -> Result<Vec<Page>> {
        let batch = batch.with_columns(self.numbered.clone(), batch.rows().columns().to_vec())?;
        let (mut lines, mut pages) = (Vec::new(), Vec::<Page>::new());
        self.format.encoder(&self.numbered)?.encode(&Batch::inserts(batch.rows().clone()), &mut lines)?;
        for line in str::from_utf8(&lines).map_err(Error::invalid)?.lines() {
            match pages.last_mut().filter(|page| page.rows < page_rows && page.json.len() < PAGE_BYTES) {
                Some(page) => {
                    page.json.extend([",", line]);
                    page.rows += 1;
                }
                None => pages.push(Page { rows: 1, json: format!("[{line}") }),
            }
        }
        pages.iter_mut().for_each(|page| page.json.push(']'));
        Ok(pages)
    }

    /// A row of `t` as the text that [`decode`](Self::decode) takes.
    pub fn selection(&self, table: &Relation) -> Result<String> {
        Ok(format!("row_to_json(ROW({}))::text", listed(&self.pairs(table)?, ", ", Pair::read)))
    }

    pub fn decode<'a>(&self, rows: impl IntoIterator<Item = &'a str>) -> Result<Batch> {
        let mut decoder = self.format.decoder(&self.numbered, &self.numbered, Position::default())?;
        for row in rows {
            decoder.push_message(Some(row.as_bytes())).map_err(|error| self.reworded(&error.message))?;
        }
        let batch = decoder.flush()?;
        batch.with_columns(self.schema(), batch.rows().columns().to_vec())
    }

    /// The format knows a column only by its number, and its remedies are options that this connector lacks.
    fn reworded(&self, message: &str) -> Error {
        let cause = message.rsplit_once("; ").map_or(message, |(cause, _)| cause);
        let named = (1..).zip(self.schema.fields()).find_map(|(n, field)| {
            Some(format!("column `{}`{}", field.name(), cause.strip_prefix(&format!("field `f{n}`"))?))
        });
        let cause = named.as_deref().unwrap_or(cause);
        Error::invalid(format!("{cause}; declare a type that holds it, or read a view that leaves it out"))
    }
}

impl Pair<'_> {
    /// The value that was sent, ready to be assigned to the column.
    pub fn written(&self) -> String {
        match element(self.declared) {
            DataType::Utf8 => format!("{}::{}", self.sent, self.stored.base_type),
            DataType::Binary => self.each(&self.sent, |value| format!("decode({value}, 'base64')")),
            _ => self.sent.clone(),
        }
    }

    /// The stored value in a type whose JSON the format reads.
    fn read(&self) -> String {
        let stored = format!("t.{}", self.stored.quoted);
        let brackets = if matches!(self.declared, DataType::List(_)) { "[]" } else { "" };
        match element(self.declared) {
            // A cast would drop the padding of a CHAR.
            DataType::Utf8 if self.stored.is_text => stored,
            DataType::Binary => {
                self.each(&stored, |it| format!("replace(encode({it}, 'base64'), chr(10), '')"))
            }
            DataType::Timestamp(_, Some(_)) => {
                self.each(&stored, |it| format!("(to_json({it}::timestamp) #>> '{{}}') || 'Z'"))
            }
            // The format checks the range, and names the column.
            whole if whole.is_integer() => format!("{stored}::bigint{brackets}"),
            _ => format!("{stored}::{}", self.sent_as),
        }
    }

    /// Converts `value`, or each of its elements if the column is an array.
    fn each(&self, value: &str, convert: impl Fn(&str) -> String) -> String {
        let DataType::List(_) = self.declared else { return convert(value) };
        let elements =
            format!("SELECT {} FROM unnest({value}) WITH ORDINALITY u(e, n) ORDER BY u.n", convert("u.e"));
        format!("CASE WHEN {value} IS NOT NULL THEN ARRAY({elements}) END")
    }
}

pub(super) fn listed<T>(
    items: impl IntoIterator<Item = T>,
    joint: &str,
    show: impl Fn(T) -> String,
) -> String {
    Vec::from_iter(items.into_iter().map(show)).join(joint)
}

fn element(data_type: &DataType) -> &DataType {
    if let DataType::List(element) = data_type { element.data_type() } else { data_type }
}

fn sent_as(data_type: &DataType) -> Option<String> {
    let name = match element(data_type) {
        DataType::Boolean => "boolean",
        DataType::Int8 | DataType::Int16 => "smallint",
        DataType::Int32 => "integer",
        DataType::Int64 => "bigint",
        DataType::Float32 => "real",
        DataType::Float64 => "float8",
        DataType::Decimal128(precision, scale) => &format!("numeric({precision}, {scale})"),
        DataType::Utf8 | DataType::Binary => "text",
        DataType::Date32 => "date",
        DataType::Time32(_) => "time",
        DataType::Timestamp(_, None) => "timestamp",
        DataType::Timestamp(_, Some(_)) => "timestamptz",
        _ => return None,
    };
    Some(if let DataType::List(_) = data_type { format!("{name}[]") } else { name.to_owned() })
}

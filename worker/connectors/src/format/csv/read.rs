//! Reads the wanted fields of CSV records into columns.
//!
//! Invariant: the number of fields is checked against the whole table, whichever of them are wanted.

use std::cmp::Ordering;

use arrow::datatypes::{DataType, Fields};
use weir_dataflow::Error;

use super::Dialect;
use super::lexer::{Cells, Framer};
use crate::format::column::{Column, Row, Values};
use crate::format::decoder::{End, Records, Rows};
use crate::format::fault::{Fault, Scope, Tolerance, excerpt};
use crate::format::scalar::{self, Timestamps};

type Result<T = ()> = std::result::Result<T, Fault>;

/// For each stored field of a record or a nested row: the wanted column it fills, and its own layout.
#[derive(Default)]
struct Layout(Vec<Option<(usize, Layout)>>);

impl Layout {
    fn new(stored: &Fields, wanted: &Fields) -> weir_dataflow::Result<Self> {
        let mut places: Vec<_> = stored.iter().map(|_| None).collect();
        for (column, field) in wanted.iter().enumerate() {
            let missing = || Error::invalid(format!("the CSV records have no field `{}`", field.name()));
            let (at, whole) = stored.find(field.name()).ok_or_else(missing)?;
            let inner = match (whole.data_type(), field.data_type()) {
                (DataType::Struct(stored), DataType::Struct(wanted)) => Self::new(stored, wanted)?,
                _ => Self::default(),
            };
            places[at] = Some((column, inner));
        }
        Ok(Self(places))
    }
}

pub(in crate::format) struct Reader {
    framer: Framer,
    cells: Cells,
    layout: Layout,
    row: Row,
    parser: Parser,
}

impl Reader {
    pub fn new(dialect: &Dialect, stored: &Fields, wanted: &Fields) -> weir_dataflow::Result<Self> {
        super::check(stored)?;
        Ok(Self {
            framer: Framer::default(),
            cells: Cells::default(),
            layout: Layout::new(stored, wanted)?,
            row: Row::new(wanted)?,
            parser: Parser {
                dialect: dialect.clone(),
                tolerance: Tolerance::new(dialect.ignore_parse_errors),
            },
        })
    }

    fn check_width(&mut self) -> Result {
        let (found, expected, dialect) = (self.cells.len(), self.layout.0.len(), &self.parser.dialect);
        let allowed = match found.cmp(&expected) {
            Ordering::Equal => true,
            Ordering::Greater => {
                let ends_in_delimiter = found == expected + 1 && self.cells.get(expected) == Some(b"");
                dialect.ignore_surplus || (dialect.allow_trailing_delimiter && ends_in_delimiter)
            }
            Ordering::Less => {
                self.parser.tolerance.used = dialect.pad_missing.is_none();
                dialect.pad_missing.unwrap_or(dialect.ignore_parse_errors)
            }
        };
        if allowed {
            return Ok(());
        }
        let first = self.cells.get(0).unwrap_or_default();
        let cause =
            format!("expected {expected} CSV fields, found {found}, starting with {}", excerpt(first));
        let fault = Fault::new(Scope::Record, cause);
        let delimiters = [(b';', ";"), (b'\t', r"\t"), (b'|', "|"), (b',', ",")];
        Err(match delimiters.iter().find(|(delimiter, _)| first.contains(delimiter)) {
            _ if first.starts_with(b"#") => fault.suggest("allow-comments", "true"),
            Some((_, spelling)) if found < expected => fault.suggest("field-delimiter", spelling),
            _ => fault.advise("give every line the table's columns and quote fields that hold the delimiter"),
        })
    }
}

impl Records for Reader {
    fn find_end(&mut self, bytes: &[u8]) -> Option<End> {
        self.framer.find_end(self.parser.dialect.syntax, bytes)
    }

    fn read(&mut self, record: &[u8]) -> Result {
        let syntax = self.parser.dialect.syntax;
        if syntax.is_void(record) {
            return Ok(());
        }
        self.cells.split(syntax, record)?;
        if self.cells.len() == 1 && self.layout.0.len() > 1 && record.trim_ascii().is_empty() {
            return Ok(());
        }
        self.check_width()?;
        let rows = self.row.len;
        let cells = (0..).map_while(|at| self.cells.get(at));
        self.parser.row(cells, &self.layout, &mut self.row).inspect_err(|_| self.row.truncate(rows))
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

struct Parser {
    dialect: Dialect,
    tolerance: Tolerance,
}

impl Parser {
    fn row<'a>(&mut self, cells: impl Iterator<Item = &'a [u8]>, layout: &Layout, row: &mut Row) -> Result {
        for (cell, place) in cells.zip(&layout.0) {
            let Some((at, inner)) = place else { continue };
            self.value(cell, inner, &mut row.columns[*at]).map_err(|fault| {
                let name = row.fields[*at].name();
                with_hint(fault, cell, name).within(name)
            })?;
        }
        row.end();
        Ok(())
    }

    fn value(&mut self, cell: &[u8], layout: &Layout, column: &mut Column) -> Result {
        let is_null = self.dialect.null_literal.as_ref().is_some_and(|null| null.as_bytes() == cell);
        if is_null
            || (cell.is_empty() && (self.dialect.empty_is_null || matches!(column.values, Values::Row(_))))
        {
            column.push_null();
            return Ok(());
        }
        self.try_value(cell, layout, column).or_else(|fault| self.tolerance.forgive(fault, column))
    }

    fn try_value(&mut self, cell: &[u8], layout: &Layout, column: &mut Column) -> Result {
        let delimiter = self.dialect.element_delimiter;
        let parts = cell.split(move |byte| *byte == delimiter);
        match &mut column.values {
            Values::List { ends, items } => {
                parts.filter(|_| !cell.is_empty()).try_for_each(|part| self.value(part, layout, items))?;
                ends.push(items.len());
            }
            Values::Row(row) => {
                let (found, expected) = (parts.clone().count(), layout.0.len());
                if found != expected && !self.dialect.ignore_parse_errors {
                    let cause = format!("expected {expected} parts, found {found} in {}", excerpt(cell));
                    return Err(Fault::new(Scope::Value, cause).advise("check 'csv.array-element-delimiter'"));
                }
                self.tolerance.used |= found != expected;
                self.row(parts, layout, row)?;
            }
            _ => {
                str::from_utf8(cell).map_err(|_| {
                    Fault::new(Scope::Value, format!("{} is not UTF-8", excerpt(cell)))
                        .advise("save it as UTF-8")
                })?;
                return scalar::push(column, cell, Timestamps::Sql);
            }
        }
        column.valid.push(true);
        Ok(())
    }
}

#[cold]
fn with_hint(fault: Fault, cell: &[u8], name: &str) -> Fault {
    const NULLS: [&str; 8] = ["", "null", "NULL", r"\N", "NA", "N/A", "n/a", "None"];
    if cell.trim_ascii().eq_ignore_ascii_case(name.as_bytes()) {
        return fault.advise("remove the header line, as the format 'csv' has none");
    }
    match NULLS.iter().find(|null| null.as_bytes() == cell) {
        Some(null) => fault.suggest("null-literal", null),
        None => fault,
    }
}

//! Writes rows as CSV, quoted where Flink quotes.
//!
//! Invariant: a value never spills into a neighbouring field, element or record. Where the dialect
//! has no way to prevent that, writing fails.

use weir_dataflow::{Batch, Error, Result};

use super::Dialect;
use super::lexer::Syntax;
use crate::format::encoder::EndRecord;
use crate::format::view::{Cells, Spelling, View, span};

/// Flink quotes longer text without looking at it.
const LONGEST_UNQUOTED_CHARS: usize = 24;

pub(in crate::format) fn write(
    dialect: &Dialect,
    batch: &Batch,
    out: &mut Vec<u8>,
    end: EndRecord,
) -> Result<()> {
    let views = batch.rows().columns().iter().map(|column| View::new(column)).collect::<Result<Vec<_>>>()?;
    let mut text = Vec::new();
    for row in 0..batch.len() {
        let start = out.len();
        for (at, view) in views.iter().enumerate() {
            out.extend((at > 0).then_some(dialect.syntax.delimiter));
            field(dialect, view, row, &mut text, out).map_err(|error| {
                error.at(format_args!("field `{}`", batch.rows().schema().field(at).name()))
            })?;
        }
        // A lone empty field would be a blank line, which is no record.
        if out.len() == start {
            out.extend([dialect.syntax.quote.ok_or_else(needs_quotes)?; 2]);
        }
        end(out);
    }
    Ok(())
}

/// `text` is room to spell the value in.
fn field(dialect: &Dialect, view: &View, row: usize, text: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
    text.clear();
    match &view.cells {
        _ if view.is_null(row) => scalar(dialect, view, row, text),
        Cells::List { offsets, items } => {
            join(dialect, span(offsets, row).map(|item| (&**items, item)), text)?
        }
        Cells::Row(fields) => join(dialect, fields.iter().map(|(_, field)| (field, row)), text)?,
        _ => scalar(dialect, view, row, text),
    }
    let syntax = dialect.syntax;
    let textual = !view.is_null(row) && !view.is_bare(row);
    match syntax.quote {
        Some(quote) if is_ambiguous(syntax, text) || (textual && flink_quotes(syntax, quote, text)) => {
            out.push(quote);
            for &byte in text.iter() {
                out.extend((byte == quote || Some(byte) == syntax.escape).then_some(byte));
                out.push(byte);
            }
            out.push(quote);
        }
        None if is_ambiguous(syntax, text) => {
            let escape = syntax.escape.ok_or_else(needs_quotes)?;
            for &byte in text.iter() {
                out.extend((is_special(syntax, byte) || byte == b'#').then_some(escape));
                out.push(byte);
            }
        }
        _ => out.extend_from_slice(text),
    }
    Ok(())
}

fn scalar(dialect: &Dialect, view: &View, row: usize, text: &mut Vec<u8>) {
    if view.is_null(row) {
        text.extend_from_slice(dialect.null_literal.as_deref().unwrap_or_default().as_bytes());
    } else {
        view.spell(row, Spelling { plain_decimals: dialect.plain_decimals, ..Spelling::default() }, text);
    }
}

fn join<'a>(
    dialect: &Dialect,
    elements: impl Iterator<Item = (&'a View<'a>, usize)>,
    text: &mut Vec<u8>,
) -> Result<()> {
    for (at, (view, row)) in elements.enumerate() {
        text.extend((at > 0).then_some(dialect.element_delimiter));
        let start = text.len();
        scalar(dialect, view, row, text);
        if text[start..].contains(&dialect.element_delimiter) {
            return Err(Error::invalid(
                "an element holds the character that separates elements; choose another with \
                 'csv.array-element-delimiter'",
            ));
        }
    }
    Ok(())
}

fn is_special(syntax: Syntax, byte: u8) -> bool {
    [syntax.delimiter, b'\n', b'\r'].contains(&byte) || [syntax.quote, syntax.escape].contains(&Some(byte))
}

/// Whether the text would read back as something else if it were written as it is.
fn is_ambiguous(syntax: Syntax, text: &[u8]) -> bool {
    text.iter().any(|byte| is_special(syntax, *byte)) || (syntax.comments && text.starts_with(b"#"))
}

/// Flink also quotes text with any character that sorts before the delimiter or the quote, such as a space.
fn flink_quotes(syntax: Syntax, quote: u8, text: &[u8]) -> bool {
    let mut starts_of_chars = text.iter().filter(|byte| !matches!(byte, 0x80..=0xBF));
    starts_of_chars.nth(LONGEST_UNQUOTED_CHARS).is_some()
        || text.iter().any(|byte| *byte <= syntax.delimiter.max(quote))
}

fn needs_quotes() -> Error {
    Error::invalid("a value cannot be written as CSV without quotes; remove 'csv.disable-quote-character'")
}

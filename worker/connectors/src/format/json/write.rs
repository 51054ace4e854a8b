//! Writes rows as compact JSON.
//!
//! Invariant: the text of a row holds no line break, and reads back as that row.

use arrow::array::StructArray;
use weir_dataflow::types::NULL_KEY;
use weir_dataflow::{Batch, Error, Result};

use super::{NullKeys, Settings};
use crate::format::encoder::EndRecord;
use crate::format::view::{Cells, View, span};

pub(in crate::format) fn write(
    settings: &Settings,
    batch: &Batch,
    out: &mut Vec<u8>,
    end: EndRecord,
) -> Result<()> {
    let rows = StructArray::from(batch.rows().clone());
    let writer = Writer::new(settings, &rows)?;
    for row in 0..batch.len() {
        writer.row(row, out)?;
        end(out);
    }
    Ok(())
}

pub(in crate::format) struct Writer<'a> {
    settings: &'a Settings,
    /// Each column with its `"name":`, which is escaped once for the batch.
    columns: Vec<(Vec<u8>, View<'a>)>,
}

impl<'a> Writer<'a> {
    pub fn new(settings: &'a Settings, rows: &'a StructArray) -> Result<Self> {
        let columns = rows.fields().iter().zip(rows.columns()).map(|(field, column)| {
            let mut key = Vec::new();
            write_key(&mut key, field.name());
            Ok((key, View::new(column)?))
        });
        Ok(Self { settings, columns: columns.collect::<Result<_>>()? })
    }

    pub fn omits_nulls(&self) -> bool {
        self.settings.ignore_null_fields
    }

    pub fn row(&self, row: usize, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        for (key, view) in self.columns.iter().filter(|(_, view)| self.shows(view, row)) {
            out.extend_from_slice(key);
            self.member(view, row, out)?;
        }
        close(out, b'}');
        Ok(())
    }

    fn shows(&self, field: &View, row: usize) -> bool {
        !(self.omits_nulls() && field.is_null(row))
    }

    /// Writes a value and a comma.
    fn member(&self, view: &View, row: usize, out: &mut Vec<u8>) -> Result<()> {
        match &view.cells {
            _ if view.is_null(row) => out.extend_from_slice(b"null"),
            Cells::String(values) => write_string(out, values.value(row).as_bytes()),
            Cells::Row(fields) => {
                out.push(b'{');
                for (name, field) in fields.iter().filter(|(_, field)| self.shows(field, row)) {
                    write_key(out, name);
                    self.member(field, row, out)?;
                }
                close(out, b'}');
            }
            Cells::List { offsets, items } => {
                out.push(b'[');
                span(offsets, row).try_for_each(|item| self.member(items, item, out))?;
                close(out, b']');
            }
            Cells::Map { offsets, keys, items } => {
                let Cells::String(names) = &keys.cells else {
                    return Err(Error::invalid("JSON holds only maps whose keys are STRING"));
                };
                out.push(b'{');
                for entry in span(offsets, row) {
                    match (names.value(entry), &self.settings.null_keys) {
                        (NULL_KEY, NullKeys::Fail) => return Err(null_key()),
                        (NULL_KEY, NullKeys::Drop) => continue,
                        (NULL_KEY, NullKeys::Literal(name)) => write_key(out, name),
                        (name, _) => write_key(out, name),
                    }
                    self.member(items, entry, out)?;
                }
                close(out, b'}');
            }
            _ if view.is_bare(row) => view.spell(row, self.settings.spelling, out),
            _ => {
                out.push(b'"');
                view.spell(row, self.settings.spelling, out);
                out.push(b'"');
            }
        }
        out.push(b',');
        Ok(())
    }
}

fn null_key() -> Error {
    Error::invalid(
        "a map has a NULL key, which JSON cannot hold; set the format's 'map-null-key.mode' to 'DROP' or 'LITERAL'",
    )
}

/// Puts a bracket in place of the last member's comma.
fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

fn write_key(out: &mut Vec<u8>, name: &str) {
    write_string(out, name.as_bytes());
    out.push(b':');
}

pub(super) fn unicode_escape(control: u8) -> [u8; 6] {
    let hex = |digit: u8| b"0123456789ABCDEF"[usize::from(digit)];
    [b'\\', b'u', b'0', b'0', hex(control / 16), hex(control % 16)]
}

pub(super) fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    // Without an early exit, this loop is compiled to vector instructions.
    if text.iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        for &byte in text {
            match byte {
                b'"' | b'\\' => out.extend([b'\\', byte]),
                b'\n' => out.extend(b"\\n"),
                b'\r' => out.extend(b"\\r"),
                b'\t' => out.extend(b"\\t"),
                0x08 => out.extend(b"\\b"),
                0x0C => out.extend(b"\\f"),
                ..b' ' => out.extend(unicode_escape(byte)),
                _ => out.push(byte),
            }
        }
    } else {
        out.extend_from_slice(text);
    }
    out.push(b'"');
}

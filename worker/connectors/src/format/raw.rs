//! The format `raw`: a record is the bytes of one value.

use arrow::datatypes::{DataType, Fields};
use weir_dataflow::{Batch, Error, Options, Result, types};

use super::column::{Column, Row, Values};
use super::decoder::{Records, Rows};
use super::encoder::EndRecord;
use super::fault::{Fault, Scope, excerpt};
use super::view::{Cells, View};

#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    little_endian: bool,
}

impl Settings {
    pub fn from_options(options: &mut Options) -> Result<Self> {
        options.take_choice("raw.charset", &[("UTF-8", ()), ("UTF8", ())])?;
        let little_endian =
            options.take_choice("raw.endianness", &[("big-endian", false), ("little-endian", true)])?;
        Ok(Self { little_endian: little_endian.unwrap_or(false) })
    }
}

pub(super) fn check(fields: &Fields) -> Result<()> {
    let fits = |it: &DataType| {
        it.is_integer()
            || it.is_floating()
            || matches!(it, DataType::Utf8 | DataType::Binary | DataType::Boolean)
    };
    match &fields[..] {
        [only] if fits(only.data_type()) => Ok(()),
        _ => Err(Error::invalid(
            "format 'raw' needs exactly one physical column: a STRING, BYTES, a BOOLEAN, an integer or a float",
        )),
    }
}

pub(super) struct Reader {
    settings: Settings,
    /// The one column, or none.
    row: Row,
}

impl Reader {
    pub fn new(settings: Settings, stored: &Fields, wanted: &Fields) -> Result<Self> {
        check(stored)?;
        Ok(Self { settings, row: Row::new(wanted)? })
    }
}

impl Records for Reader {
    fn read(&mut self, record: &[u8]) -> Result<(), Fault> {
        let line = record.strip_suffix(b"\n").unwrap_or(record);
        self.read_message(Some(line.strip_suffix(b"\r").unwrap_or(line)))
    }

    fn read_message(&mut self, message: Option<&[u8]>) -> Result<(), Fault> {
        if let (Some(bytes), Some(column)) = (message, self.row.columns.first_mut())
            && push(self.settings, bytes, column).is_none()
        {
            let (bytes, name) = (excerpt(bytes), types::sql_name(&column.data_type));
            let cause =
                if column.data_type == DataType::Utf8 { "is not UTF-8" } else { "has another length" };
            let fault = Fault::new(Scope::Record, format!("cannot read {bytes} as {name}: it {cause}"));
            return Err(fault.advise("declare the column BYTES"));
        }
        self.row.end();
        Ok(())
    }

    fn rows(&self) -> usize {
        self.row.len
    }

    fn take(&mut self) -> Result<Rows> {
        Ok(Rows { count: self.row.len, columns: self.row.take()?, kinds: None })
    }
}

fn push(settings: Settings, bytes: &[u8], column: &mut Column) -> Option<()> {
    if matches!(column.values, Values::Bytes { .. }) {
        return column.push_bytes(bytes);
    }
    if bytes.len() != column.data_type.primitive_width().unwrap_or(1) {
        return None;
    }
    // The value's bits, at the top of a word.
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    if settings.little_endian {
        word[..bytes.len()].reverse();
    }
    let bits = i64::from_be_bytes(word) >> (64 - 8 * bytes.len());
    match &mut column.values {
        Values::Boolean(values) => values.push(bits != 0),
        Values::Integer(values, _) => values.push(bits),
        Values::Float(values) if bytes.len() == 4 => values.push(f32::from_bits(bits as u32).into()),
        Values::Float(values) => values.push(f64::from_bits(bits as u64)),
        _ => return None,
    }
    column.valid.push(true);
    Some(())
}

/// NULL has no bytes.
pub(super) fn write(settings: Settings, batch: &Batch, out: &mut Vec<u8>, end: EndRecord) -> Result<()> {
    let view = View::new(batch.rows().column(0))?;
    for row in 0..batch.len() {
        let start = out.len();
        match &view.cells {
            _ if view.is_null(row) => {}
            Cells::String(values) => out.extend_from_slice(values.value(row).as_bytes()),
            Cells::Binary(values) => out.extend_from_slice(values.value(row)),
            Cells::Boolean(values) => out.push(values.value(row).into()),
            Cells::Int8(values) => out.extend(values[row].to_be_bytes()),
            Cells::Int16(values) => out.extend(values[row].to_be_bytes()),
            Cells::Int32(values) => out.extend(values[row].to_be_bytes()),
            Cells::Int64(values) => out.extend(values[row].to_be_bytes()),
            Cells::Float(values) => out.extend(values[row].to_be_bytes()),
            Cells::Double(values) => out.extend(values[row].to_be_bytes()),
            _ => return check(batch.rows().schema_ref().fields()),
        }
        if settings.little_endian && !matches!(view.cells, Cells::String(_) | Cells::Binary(_)) {
            out[start..].reverse();
        }
        end(out);
    }
    Ok(())
}

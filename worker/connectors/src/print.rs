//! A sink that prints each change as Flink does: `+I[a, b]`.
//!
//! Invariant: only whole lines are written, so those of two tasks in a process never mix. Lines leave
//! when the task is idle, and before a checkpoint that covers them. A restore may print some again.

use std::io::{self, IsTerminal, Write};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::*;
use weir_dataflow::text::{self, Fraction};
use weir_dataflow::types::{NULL_KEY, precision, sql_name};
use weir_dataflow::{
    Batch, CheckpointId, Connector, Error, KeyUse, Prepared, Result, Sink, SinkWriter, Source, Table,
    TaskContext,
};

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Print;

impl Connector for Print {
    fn name(&self) -> &'static str {
        "print"
    }

    fn source(&self, _table: Table, _wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        Err(Error::invalid("connector 'print' is only a sink; its table cannot be read"))
    }

    fn sink(&self, mut table: Table) -> Result<Arc<dyn Sink>> {
        crate::refuse_partitions(&table, self.name())?;
        let identifier = table.options.take("print-identifier");
        let standard_error = table.options.take_bool("standard-error")?.unwrap_or(false);
        table.options.finish("connector 'print'")?;
        Ok(Arc::new(PrintSink { identifier, standard_error }))
    }
}

#[derive(Debug)]
struct PrintSink {
    identifier: Option<String>,
    standard_error: bool,
}

impl PrintSink {
    fn prefix(&self, subtask: u32, parallelism: u32) -> String {
        match (self.identifier.as_deref().filter(|name| !name.is_empty()), parallelism) {
            (None, 1) => String::new(),
            (None, _) => format!("{}> ", subtask + 1),
            (Some(name), 1) => format!("{name}> "),
            (Some(name), _) => format!("{name}:{}> ", subtask + 1),
        }
    }
}

impl Sink for PrintSink {
    fn identity(&self) -> String {
        "print".into()
    }

    fn accepts_retractions(&self) -> bool {
        true
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::Ignored
    }

    fn writer(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        let (prefix, lines) = (self.prefix(context.subtask, context.parallelism), Vec::new());
        Ok(if self.standard_error {
            Box::new(Printer { is_terminal: io::stderr().is_terminal(), out: io::stderr(), prefix, lines })
        } else {
            Box::new(Printer { is_terminal: io::stdout().is_terminal(), out: io::stdout(), prefix, lines })
        })
    }
}

struct Printer<W> {
    out: W,
    is_terminal: bool,
    prefix: String,
    lines: Vec<u8>,
}

impl<W: Write + Send> SinkWriter for Printer<W> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        if self.is_terminal && self.lines.is_empty() {
            self.lines.extend_from_slice(weir_dataflow::CLEAR_LINE.as_bytes());
        }
        for row in 0..batch.len() {
            self.lines.extend(self.prefix.bytes().chain(batch.kind(row).symbol().bytes()));
            write_fields(&mut self.lines, batch.rows().columns(), row)?;
            self.lines.push(b'\n');
        }
        if self.lines.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        if self.lines.is_empty() {
            return Ok(());
        }
        let written = self.out.write_all(&self.lines).and_then(|()| self.out.flush());
        self.lines.clear();
        written.map_err(|why| match why.kind() {
            io::ErrorKind::BrokenPipe => {
                Error::invalid("cannot print: the reader of the output has closed it")
            }
            _ => Error::transient(format!("cannot print: {why}")),
        })
    }

    fn prepare(&mut self, _checkpoint: CheckpointId) -> Result<Prepared> {
        self.flush()?;
        Ok(Box::pin(std::future::ready(Ok(Vec::new()))))
    }
}

fn write_fields(out: &mut Vec<u8>, columns: &[ArrayRef], row: usize) -> Result<()> {
    write_list(out, b"[]", 0..columns.len(), |out, field| write_value(out, &columns[field], row))
}

fn write_list(
    out: &mut Vec<u8>,
    [open, close]: &[u8; 2],
    items: Range<usize>,
    write_item: impl Fn(&mut Vec<u8>, usize) -> Result<()>,
) -> Result<()> {
    out.push(*open);
    for item in items.clone() {
        if item > items.start {
            out.extend_from_slice(b", ");
        }
        write_item(out, item)?;
    }
    out.push(*close);
    Ok(())
}

/// As `toString` spells the value's Java class.
fn write_value(out: &mut Vec<u8>, column: &dyn Array, row: usize) -> Result<()> {
    fn at<T: ArrowPrimitiveType>(column: &dyn Array, row: usize) -> T::Native {
        column.as_primitive::<T>().value(row)
    }
    let items = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
    match column.data_type() {
        kind if kind.is_null() || column.is_null(row) => out.extend_from_slice(b"null"),
        DataType::Boolean => {
            out.extend(if column.as_boolean().value(row) { "true" } else { "false" }.bytes())
        }
        DataType::Int8 => text::write_integer(out, at::<Int8Type>(column, row)),
        DataType::Int16 => text::write_integer(out, at::<Int16Type>(column, row)),
        DataType::Int32 => text::write_integer(out, at::<Int32Type>(column, row)),
        DataType::Int64 => text::write_integer(out, at::<Int64Type>(column, row)),
        DataType::Float32 => text::write_float(out, at::<Float32Type>(column, row)),
        DataType::Float64 => text::write_double(out, at::<Float64Type>(column, row)),
        DataType::Decimal128(_, scale) => text::write_decimal(out, at::<Decimal128Type>(column, row), *scale),
        DataType::Utf8 => out.extend_from_slice(column.as_string::<i32>().value(row).as_bytes()),
        DataType::Binary => {
            let bytes = column.as_binary::<i32>().value(row);
            write_list(out, b"[]", 0..bytes.len(), |out, index| {
                text::write_integer(out, bytes[index].cast_signed());
                Ok(())
            })?;
        }
        DataType::Date32 => text::write_date(out, at::<Date32Type>(column, row)),
        DataType::Time32(TimeUnit::Millisecond) => {
            let millis = at::<Time32MillisecondType>(column, row);
            text::write_time(out, millis, fraction(millis.into(), TimeUnit::Millisecond));
            drop_zero_seconds(out, millis.into(), TimeUnit::Millisecond);
        }
        DataType::Timestamp(unit, zone) => {
            let time = match unit {
                TimeUnit::Second => at::<TimestampSecondType>(column, row),
                TimeUnit::Millisecond => at::<TimestampMillisecondType>(column, row),
                TimeUnit::Microsecond => at::<TimestampMicrosecondType>(column, row),
                TimeUnit::Nanosecond => at::<TimestampNanosecondType>(column, row),
            };
            text::write_timestamp(out, time, *unit, b'T', fraction(time, *unit));
            if zone.is_some() { out.push(b'Z') } else { drop_zero_seconds(out, time, *unit) }
        }
        DataType::Struct(_) => {
            out.extend_from_slice(b"+I");
            write_fields(out, column.as_struct().columns(), row)?;
        }
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            write_list(out, b"[]", items(list.offsets()), |out, item| write_value(out, list.values(), item))?;
        }
        DataType::Map(..) => {
            let map = column.as_map();
            write_list(out, b"{}", items(map.offsets()), |out, item| {
                match map.keys().as_string_opt::<i32>() {
                    Some(keys) if keys.value(item) == NULL_KEY => out.extend_from_slice(b"null"),
                    _ => write_value(out, map.keys(), item)?,
                }
                out.push(b'=');
                write_value(out, map.values(), item)
            })?;
        }
        other => {
            return Err(Error::invalid(format!("cannot print a {}; cast it to STRING", sql_name(other))));
        }
    }
    Ok(())
}

/// The fewest groups of three digits that lose nothing.
fn fraction(time: i64, unit: TimeUnit) -> Fraction {
    let all = precision(unit);
    let is_enough = |digits: &u8| time % 10_i64.pow((all - digits).into()) == 0;
    Fraction::Digits((0..all).step_by(3).find(is_enough).unwrap_or(all))
}

fn drop_zero_seconds(out: &mut Vec<u8>, time: i64, unit: TimeUnit) {
    if time % (60 * 10_i64.pow(precision(unit).into())) == 0 {
        out.truncate(out.len() - ":00".len());
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::*;
    use weir_dataflow::ChangeKind::{Insert, UpdateBefore};

    use super::*;

    fn changes() -> Batch {
        let instants = TimestampMicrosecondArray::from(vec![60_000_000, 1_500_000]).with_timezone("UTC");
        let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None]), None]);
        let maps = MapArray::new_from_strings(["k"].into_iter(), &Int8Array::from(vec![1]), &[0, 1, 1]);
        let flags: ArrayRef = Arc::new(BooleanArray::from(vec![true, false]));
        let columns: [(_, ArrayRef); 8] = [
            ("a", Arc::new(StringArray::from(vec![Some("x"), None]))),
            ("b", Arc::new(Float64Array::from(vec![1.0, 1e10]))),
            ("c", Arc::new(TimestampMillisecondArray::from(vec![60_000, 61_000]))),
            ("d", Arc::new(instants)),
            ("e", Arc::new(lists)),
            ("f", Arc::new(maps.unwrap())),
            ("g", Arc::new(StructArray::try_from(vec![("flag", flags)]).unwrap())),
            ("h", Arc::new(BinaryArray::from_vec(vec![b"\x01\xff", b""]))),
        ];
        Batch::changes(RecordBatch::try_from_iter(columns).unwrap(), [Insert, UpdateBefore])
    }

    #[test]
    fn changes_print_as_in_flink_once_the_task_is_idle() {
        let prefix = PrintSink { identifier: Some("out".into()), standard_error: false }.prefix(1, 2);
        let mut printer = Printer { is_terminal: false, out: Vec::new(), prefix, lines: Vec::new() };
        printer.write(&changes()).unwrap();
        printer.flush().unwrap();
        expect_test::expect![[r#"
            out:2> +I[x, 1.0, 1970-01-01T00:01, 1970-01-01T00:01:00Z, [1, null], {k=1}, +I[true], [1, -1]]
            out:2> -U[null, 1.0E10, 1970-01-01T00:01:01, 1970-01-01T00:00:01.500Z, null, {}, +I[false], []]
        "#]]
        .assert_eq(str::from_utf8(&printer.out).unwrap());
    }

    #[test]
    fn a_closed_pipe_is_an_error() {
        let (_, out) = io::pipe().unwrap();
        let mut printer = Printer { is_terminal: false, out, prefix: String::new(), lines: Vec::new() };
        printer.write(&changes()).unwrap();
        assert_eq!(
            printer.flush(),
            Err(Error::invalid("cannot print: the reader of the output has closed it"))
        );
    }
}

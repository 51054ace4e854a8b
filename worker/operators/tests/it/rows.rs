//! Rows as text: `+I | lamp | 30 | NULL`. A timestamp is written as its milliseconds, and bytes in hex.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use weir_dataflow::{Batch, ChangeKind};

pub fn schema(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let fields = (0..).zip(types).map(|(index, data_type)| Field::new(format!("c{index}"), data_type, true));
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

pub fn parse(schema: &SchemaRef, lines: &[impl AsRef<str>]) -> Batch {
    let rows: Vec<Vec<_>> =
        lines.iter().map(|line| line.as_ref().split('|').map(str::trim).collect()).collect();
    assert!(rows.iter().all(|cells| cells.len() == 1 + schema.fields().len()), "{rows:?}");
    let columns = (1..).zip(schema.fields()).map(|(index, field)| {
        let cells = rows.iter().map(|cells| Some(cells[index]).filter(|&cell| cell != "NULL"));
        if *field.data_type() == DataType::Binary {
            let byte = |cell: &str, at| u8::from_str_radix(&cell[at..at + 2], 16).unwrap();
            let bytes = |cell: &str| Vec::from_iter((0..cell.len()).step_by(2).map(|at| byte(cell, at)));
            return Arc::new(BinaryArray::from_iter(cells.map(|cell| cell.map(bytes)))) as ArrayRef;
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let written =
            cast_with_options(&StringArray::from_iter(cells), written_as(field.data_type()), &strict);
        cast(&written.unwrap(), field.data_type()).unwrap()
    });
    let batch = RecordBatch::try_new(schema.clone(), columns.collect()).unwrap();
    let kind =
        |cells: &Vec<&str>| ChangeKind::ALL.into_iter().find(|kind| kind.symbol() == cells[0]).unwrap();
    if rows.iter().all(|cells| kind(cells) == ChangeKind::Insert) {
        Batch::inserts(batch)
    } else {
        Batch::changes(batch, Vec::from_iter(rows.iter().map(kind)))
    }
}

pub fn show(batch: &Batch) -> Vec<String> {
    let mut lines: Vec<_> = (0..batch.len()).map(|row| batch.kind(row).symbol().to_owned()).collect();
    for column in batch.rows().columns() {
        let column: ArrayRef = cast(column, written_as(column.data_type())).unwrap();
        let cells = ArrayFormatter::try_new(&column, &FormatOptions::new().with_null("NULL")).unwrap();
        lines.iter_mut().enumerate().for_each(|(row, line)| *line += &format!(" | {}", cells.value(row)));
    }
    lines
}

pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "NULL".into(), |value| value.to_string())
}

/// The sorted rows that `changes` add up to, without their kinds. Retracting an absent row fails.
pub fn materialize(changes: &[String]) -> Vec<String> {
    let mut table = Vec::new();
    for change in changes {
        let (kind, row) = change.split_once(" | ").unwrap();
        match (kind.starts_with('-'), table.binary_search(&row.to_owned())) {
            (false, Ok(place) | Err(place)) => table.insert(place, row.to_owned()),
            (true, Ok(place)) => drop(table.remove(place)),
            (true, Err(_)) => panic!("{change} retracts a row that is not there"),
        }
    }
    table
}

fn written_as(data_type: &DataType) -> &DataType {
    if matches!(data_type, DataType::Timestamp(..)) { &DataType::Int64 } else { data_type }
}

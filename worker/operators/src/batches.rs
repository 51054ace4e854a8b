//! Reads the times of a batch's rows, and puts rows together again.

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::SchemaRef;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Error, Result, types};

use crate::columns::column_types;

/// The time of each row, which must have one. `what` is what a message calls the column.
pub fn times(batch: &Batch, column: usize, what: &str) -> Result<ScalarBuffer<i64>> {
    let times = types::event_times(batch.rows().column(column))?;
    if times.null_count() > 0 {
        let name = batch.rows().schema_ref().field(column).name();
        return Err(Error::invalid(format!("{what} `{name}` is NULL; filter out such rows")));
    }
    Ok(times.values().clone())
}

/// There may be no `columns`, so the number of rows is given.
pub fn rows_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

pub fn decode_rows(schema: &SchemaRef, rows: &Keys) -> Result<RecordBatch> {
    rows_of(schema, rows.decode(&column_types(schema))?, rows.len())
}

/// For rows that only the operator itself reads again. There is at least one column.
pub fn unnamed_rows(columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|column| ("", column, true)))?)
}

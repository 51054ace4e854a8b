//! Checks, while a job is planned, that the columns an operator is told about exist and fit.

use arrow::datatypes::{DataType, Schema};
use weir_dataflow::key::Keys;
use weir_dataflow::types::sql_name;
use weir_dataflow::{Batch, Error, Result};

pub fn type_of(input: &Schema, column: usize) -> Result<&DataType> {
    let field = input.fields().get(column);
    field.map(|field| field.data_type()).ok_or_else(|| Error::invalid(format!("there is no column {column}")))
}

pub fn column_types(schema: &Schema) -> Vec<DataType> {
    schema.fields().iter().map(|field| field.data_type().clone()).collect()
}

pub fn check_output(schema: &Schema, computed: &[DataType]) -> Result<()> {
    let declared = column_types(schema);
    if declared == computed {
        return Ok(());
    }
    let (computed, declared) = (type_list(computed), type_list(&declared));
    Err(Error::invalid(format!("an operator that computes ({computed}) was planned to emit ({declared})")))
}

pub fn type_list(types: &[DataType]) -> String {
    types.iter().map(sql_name).collect::<Vec<_>>().join(", ")
}

/// The columns by which an operator's input is partitioned.
#[derive(Clone, Debug)]
pub struct KeyColumns {
    pub columns: Vec<usize>,
    pub types: Vec<DataType>,
}

impl KeyColumns {
    pub fn new(input: &Schema, columns: Vec<usize>) -> Result<Self> {
        let types: Vec<_> = columns.iter().map(|&c| type_of(input, c).cloned()).collect::<Result<_>>()?;
        check_key_types(&types)?;
        Ok(Self { columns, types })
    }

    pub fn encode(&self, batch: &Batch) -> Result<Keys> {
        let columns: Vec<_> =
            self.columns.iter().map(|&column| batch.rows().column(column).clone()).collect();
        Keys::encode(&columns, batch.len())
    }
}

pub fn check_key_types(types: &[DataType]) -> Result<()> {
    Keys::default().decode(types).map(drop)
}

//! The order of an ORDER BY, as bytes.
//!
//! Invariant: rows compare as their bytes do, and no row's bytes are a prefix of another's. State holds
//! these bytes, so they never change.

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use weir_dataflow::key::Keys;
use weir_dataflow::types::sql_name;
use weir_dataflow::{Batch, Result};

use crate::columns::KeyColumns;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub column: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    /// What follows the column in SQL. By default NULL is the lowest value.
    pub fn direction(self) -> &'static str {
        match (self.descending, self.nulls_first) {
            (false, true) => "",
            (false, false) => " NULLS LAST",
            (true, false) => " DESC",
            (true, true) => " DESC NULLS FIRST",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Order {
    keys: Vec<SortKey>,
    types: Vec<DataType>,
}

impl Order {
    pub fn new(input: &Schema, keys: Vec<SortKey>) -> Result<Self> {
        let types = KeyColumns::new(input, keys.iter().map(|key| key.column).collect())?.types;
        Ok(Self { keys, types })
    }

    pub fn keys(&self) -> &[SortKey] {
        &self.keys
    }

    /// For a `state_schema`.
    pub fn describe(&self) -> String {
        let keys = self.keys.iter().zip(&self.types);
        Vec::from_iter(keys.map(|(key, data_type)| sql_name(data_type) + key.direction())).join(", ")
    }

    /// By only so many of the keys.
    #[must_use]
    pub fn first(&self, count: usize) -> Self {
        Self { keys: self.keys[..count].to_vec(), types: self.types[..count].to_vec() }
    }

    pub fn encode(&self, batch: &Batch) -> Result<Keys> {
        self.encode_rows(batch.rows())
    }

    pub fn encode_rows(&self, batch: &RecordBatch) -> Result<Keys> {
        let encode = |keys: &[SortKey]| {
            let columns = Vec::from_iter(keys.iter().map(|key| batch.column(key.column).clone()));
            let mut values = Keys::encode(&columns, batch.num_rows())?;
            if keys.first().is_some_and(|key| key.descending) {
                values.invert();
            }
            Ok(values)
        };
        // Where all keys rise or all fall, and NULL is the lowest value, these are the bytes of one key.
        let is_plain =
            |key: &SortKey| key.descending == self.keys[0].descending && key.descending != key.nulls_first;
        if self.keys.iter().all(is_plain) {
            return encode(&self.keys);
        }
        let columns: Vec<_> = self.keys.chunks(1).map(encode).collect::<Result<_>>()?;
        let (mut rows, mut bytes) = (Keys::default(), Vec::new());
        for row in 0..batch.num_rows() {
            bytes.clear();
            for (key, values) in self.keys.iter().zip(&columns) {
                match values.get(row) {
                    // Any other value has more bytes, of which the first is 1 or 254.
                    [_null] => bytes.push(if key.nulls_first { 0 } else { u8::MAX }),
                    value => bytes.extend_from_slice(value),
                }
            }
            rows.push(&bytes);
        }
        Ok(rows)
    }
}

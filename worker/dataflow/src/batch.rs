//! The one unit of data that flows between operators: some rows, and what each does to its table.
//!
//! A stream that only inserts carries no change kinds at all, so it pays nothing for them.

use std::any::Any;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, filter_record_batch, take_arrays};
use arrow::record_batch::RecordBatchOptions;

use crate::{Error, Result};

/// The discriminants are part of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum ChangeKind {
    Insert = 0,
    UpdateBefore = 1,
    UpdateAfter = 2,
    Delete = 3,
}

impl ChangeKind {
    /// Indexed by discriminant.
    pub const ALL: [Self; 4] = [Self::Insert, Self::UpdateBefore, Self::UpdateAfter, Self::Delete];

    /// Whether the change takes a row away.
    pub fn retracts(self) -> bool {
        matches!(self, Self::UpdateBefore | Self::Delete)
    }

    /// Flink's spelling: `+I`, `-U`, `+U` or `-D`.
    pub fn symbol(self) -> &'static str {
        ["+I", "-U", "+U", "-D"][self as usize]
    }
}

/// Cloning shares the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    rows: RecordBatch,
    kinds: Option<Arc<[ChangeKind]>>,
    payload: Option<Payload>,
}

#[derive(Clone, Debug)]
struct Payload(Arc<dyn Any + Send + Sync>);

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Batch {
    pub fn inserts(rows: RecordBatch) -> Self {
        Self { rows, kinds: None, payload: None }
    }

    /// `kinds` has one entry for each row.
    pub fn changes(rows: RecordBatch, kinds: impl Into<Arc<[ChangeKind]>>) -> Self {
        let kinds = kinds.into();
        assert_eq!(rows.num_rows(), kinds.len(), "one change kind for each row");
        Self { rows, kinds: Some(kinds), payload: None }
    }

    /// Rows that stand for Rust values. The payload never leaves its task: slices share the whole of it, and
    /// every other way to make a batch from this one drops it.
    pub fn carrying(rows: RecordBatch, payload: Arc<dyn Any + Send + Sync>) -> Self {
        Self { rows, kinds: None, payload: Some(Payload(payload)) }
    }

    pub fn payload(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.payload.as_ref().map(|payload| &*payload.0)
    }

    pub fn rows(&self) -> &RecordBatch {
        &self.rows
    }

    /// `None` means that every row is an insert.
    pub fn kinds(&self) -> Option<&[ChangeKind]> {
        self.kinds.as_deref()
    }

    pub fn kind(&self, row: usize) -> ChangeKind {
        self.kinds.as_ref().map_or(ChangeKind::Insert, |kinds| kinds[row])
    }

    pub fn len(&self) -> usize {
        self.rows.num_rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The same changes with other columns, of which there may be none.
    pub fn with_columns(&self, schema: arrow::datatypes::SchemaRef, columns: Vec<ArrayRef>) -> Result<Self> {
        let options = RecordBatchOptions::new().with_row_count(Some(self.len()));
        let rows = RecordBatch::try_new_with_options(schema, columns, &options)?;
        Ok(Self { rows, kinds: self.kinds.clone(), payload: None })
    }

    #[must_use]
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        let kinds = self.kinds().map(|kinds| kinds[offset..offset + len].into());
        Self { rows: self.rows.slice(offset, len), kinds, payload: self.payload.clone() }
    }

    /// The rows for which `keep` is true. NULL counts as false.
    pub fn filter(&self, keep: &BooleanArray) -> Result<Self> {
        let kinds = self.kinds().map(|kinds| {
            kinds.iter().zip(keep).filter(|(_, keep)| *keep == Some(true)).map(|(kind, _)| *kind).collect()
        });
        Ok(Self { rows: filter_record_batch(&self.rows, keep)?, kinds, payload: None })
    }

    /// The rows at `indices`, which holds no NULL, in that order.
    pub fn take(&self, indices: &UInt32Array) -> Result<Self> {
        let kinds = self.kinds().map(|kinds| indices.values().iter().map(|&i| kinds[i as usize]).collect());
        let columns = take_arrays(self.rows.columns(), indices, None)?;
        let options = RecordBatchOptions::new().with_row_count(Some(indices.len()));
        Ok(Self {
            rows: RecordBatch::try_new_with_options(self.rows.schema(), columns, &options)?,
            kinds,
            payload: None,
        })
    }

    /// Joins one or more batches of one schema.
    pub fn concat(batches: &[Self]) -> Result<Self> {
        let first = batches.first().ok_or_else(|| Error::invalid("there are no batches to join"))?;
        let rows = concat_batches(first.rows.schema_ref(), batches.iter().map(|batch| &batch.rows))?;
        let kinds = batches
            .iter()
            .any(|batch| batch.kinds.is_some())
            .then(|| batches.iter().flat_map(|batch| (0..batch.len()).map(|row| batch.kind(row))).collect());
        Ok(Self { rows, kinds, payload: None })
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int32Array;

    use super::ChangeKind::{Delete, Insert, UpdateAfter};
    use super::*;

    fn numbers(values: &[i32]) -> RecordBatch {
        let column: ArrayRef = Arc::new(Int32Array::from(values.to_vec()));
        RecordBatch::try_from_iter([("n", column)]).unwrap()
    }

    #[test]
    fn change_kinds_stay_with_their_rows() {
        let batch = Batch::changes(numbers(&[1, 2, 3]), [Delete, Insert, UpdateAfter]);
        let keep = BooleanArray::from(vec![Some(true), None, Some(true)]);
        assert_eq!(batch.filter(&keep).unwrap(), Batch::changes(numbers(&[1, 3]), [Delete, UpdateAfter]));
        let taken = batch.take(&UInt32Array::from(vec![2, 0])).unwrap();
        assert_eq!(taken, Batch::changes(numbers(&[3, 1]), [UpdateAfter, Delete]));
        let joined = Batch::concat(&[Batch::inserts(numbers(&[9])), batch.slice(0, 1)]).unwrap();
        assert_eq!(joined, Batch::changes(numbers(&[9, 1]), [Insert, Delete]));
    }
}

//! Gathers the changes for a sink that holds one row for each key.
//!
//! Invariant: applied in order, what is taken leaves each key as all of its changes would. The old half of an
//! update is dropped if the new half has the same key, so a reader sees no delete between the two.

use arrow::array::BooleanArray;
use hashbrown::HashMap;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, ChangeKind, Result};

pub(crate) struct Upserts {
    key: Vec<usize>,
    /// Whether a key's earlier rows are kept beside its last.
    every_version: bool,
    batches: Vec<Batch>,
    rows: usize,
}

impl Upserts {
    pub fn new(key: Vec<usize>, every_version: bool) -> Self {
        Self { key, every_version, batches: Vec::new(), rows: 0 }
    }

    /// Returns whether at least `enough` rows wait, and the last is not half of an update.
    pub fn push(&mut self, batch: &Batch, enough: usize) -> bool {
        self.rows += batch.len();
        self.batches.push(batch.clone());
        let is_cut = batch.kinds().is_some_and(|kinds| kinds.last() == Some(&ChangeKind::UpdateBefore));
        self.rows >= if is_cut { 2 * enough } else { enough }
    }

    /// The changes that are left of those that waited. Each retraction among them deletes its key.
    pub fn take(&mut self) -> Result<Option<Batch>> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(None);
        }
        let batch = Batch::concat(&std::mem::take(&mut self.batches))?;
        let keys = Keys::encode(batch.rows().project(&self.key)?.columns(), batch.len())?;
        let (mut next_of_key, mut keep) = (HashMap::with_capacity(batch.len()), vec![false; batch.len()]);
        for row in (0..batch.len()).rev() {
            let kind = batch.kind(row);
            keep[row] = next_of_key.insert(keys.get(row), kind).is_none_or(|next| {
                self.every_version && (kind != ChangeKind::UpdateBefore || next.retracts())
            });
        }
        batch.filter(&BooleanArray::from(keep)).map(Some)
    }
}

//! The records of a stream that updates and deletes.

use serde::{Deserialize, Serialize};
use weir_dataflow::ChangeKind;

/// One change to a table. An update is two of them: the row as it was, and then as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Change<T> {
    /// A new row, which Flink writes as `+I`.
    Insert(T),
    /// A row before an update, `-U`.
    UpdateBefore(T),
    /// A row after an update, `+U`.
    UpdateAfter(T),
    /// A row that is gone, `-D`.
    Delete(T),
}

impl<T> Change<T> {
    /// The row that comes or goes.
    pub fn row(&self) -> &T {
        let (Self::Insert(row) | Self::UpdateBefore(row) | Self::UpdateAfter(row) | Self::Delete(row)) = self;
        row
    }

    /// The same, by value.
    pub fn into_row(self) -> T {
        let (Self::Insert(row) | Self::UpdateBefore(row) | Self::UpdateAfter(row) | Self::Delete(row)) = self;
        row
    }

    /// Whether the change takes its row away.
    pub fn retracts(&self) -> bool {
        self.kind().retracts()
    }

    /// The same kind of change, to another row.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Change<U> {
        Change::new(self.kind(), convert(self.into_row()))
    }

    pub(crate) fn new(kind: ChangeKind, row: T) -> Self {
        match kind {
            ChangeKind::Insert => Self::Insert(row),
            ChangeKind::UpdateBefore => Self::UpdateBefore(row),
            ChangeKind::UpdateAfter => Self::UpdateAfter(row),
            ChangeKind::Delete => Self::Delete(row),
        }
    }

    pub(crate) fn kind(&self) -> ChangeKind {
        match self {
            Self::Insert(_) => ChangeKind::Insert,
            Self::UpdateBefore(_) => ChangeKind::UpdateBefore,
            Self::UpdateAfter(_) => ChangeKind::UpdateAfter,
            Self::Delete(_) => ChangeKind::Delete,
        }
    }
}

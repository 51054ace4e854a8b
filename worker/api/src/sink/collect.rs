//! A sink into the memory of the process that runs the JobManager.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Sink;
use crate::{Data, Result};

/// The records that [`Stream::collect`](crate::Stream::collect) has committed. Clones share them.
#[derive(Clone)]
pub struct Collected<T>(Arc<Mutex<Committed<T>>>);

struct Committed<T> {
    transactions: HashSet<String>,
    records: Vec<T>,
}

impl<T> Collected<T> {
    pub(super) fn new() -> Self {
        Self(Arc::new(Mutex::new(Committed { transactions: HashSet::new(), records: Vec::new() })))
    }

    /// The records since the last call. Those of one task are in order.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().records)
    }
}

pub(super) struct Collector<T>(pub Collected<T>);

impl<T: Data> Sink<T> for Collector<T> {
    type Transaction = (String, Vec<T>);
    type Prepared = (String, Vec<T>);

    fn identity(&self) -> String {
        "collect".to_owned()
    }

    async fn begin(&self, name: String) -> Result<Self::Transaction> {
        Ok((name, Vec::new()))
    }

    async fn write(&self, (_, written): &mut Self::Transaction, records: Vec<T>) -> Result<()> {
        written.extend(records);
        Ok(())
    }

    async fn prepare(&self, transaction: Self::Transaction) -> Result<Self::Prepared> {
        Ok(transaction)
    }

    async fn commit(&self, (name, records): Self::Prepared) -> Result<()> {
        let mut committed = self.0.0.lock();
        if committed.transactions.insert(name) {
            committed.records.extend(records);
        }
        Ok(())
    }
}

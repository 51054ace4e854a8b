//! Writes a table: by upserts and deletes if it has a primary key, and otherwise by appending.
//!
//! Invariant: every change before a barrier is committed before the barrier passes. What waited is written in
//! one transaction, whose commit is sent last, so a statement that outlives its task changes nothing.

use std::sync::Arc;

use arrow::array::BooleanArray;
use tokio_postgres::types::Type;
use weir_dataflow::{Batch, CheckpointId, KeyUse, Prepared, Result, Sink, SinkWriter, TaskContext};

use super::catalog::Relation;
use super::database::{Database, explain};
use super::rows::{Page, Pair, Shape, listed};
use crate::upserts::Upserts;

/// A task that is frozen or cut off must not keep its locks from the one that replaces it.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'";

#[derive(Clone, Debug)]
pub(super) struct Target {
    database: Arc<Database>,
    shape: Shape,
    key: Vec<usize>,
    key_shape: Shape,
}

impl Target {
    pub fn new(database: Arc<Database>, shape: Shape, key: Vec<usize>) -> Result<Self> {
        Ok(Self { database, key_shape: shape.project(&key)?, shape, key })
    }

    fn delete(&self, table: &Relation) -> Result<String> {
        let same_key = listed(self.key_shape.pairs(table)?, " AND ", |pair| {
            format!("t.{} = {}", pair.stored.quoted, as_stored(&pair))
        });
        Ok(format!("DELETE FROM {} AS t USING {} WHERE {same_key}", table.quoted, self.key_shape.sent_rows()))
    }

    fn insert(&self, table: &Relation) -> Result<String> {
        let pairs = self.shape.pairs(table)?;
        let names = listed(&pairs, ", ", |pair| pair.stored.quoted.clone());
        let values = listed(&pairs, ", ", |pair| pair.written());
        let (insert, rows) =
            (format!("INSERT INTO {} ({names}) SELECT", table.quoted), self.shape.sent_rows());
        if self.key.is_empty() {
            return Ok(format!("{insert} {values} FROM {rows}"));
        }
        // Keys that differ here may be equal there, and one statement may write a row only once.
        let same = listed(&self.key, ", ", |&column| as_stored(&pairs[column]));
        let insert =
            format!("{insert} DISTINCT ON ({same}) {values} FROM {rows} ORDER BY {same}, r.ordinality DESC");
        let key = listed(&self.key, ", ", |&column| pairs[column].stored.quoted.clone());
        let others = (0..pairs.len()).filter(|column| !self.key.contains(column));
        let set = listed(others, ", ", |column| format!("{0} = EXCLUDED.{0}", pairs[column].stored.quoted));
        let action = if set.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {set}") };
        Ok(format!("{insert} ON CONFLICT ({key}) DO {action}"))
    }

    async fn apply(&self, deleted: &[Page], inserted: &[Page]) -> Result<()> {
        let session = self.database.session(true).await?;
        session.client.batch_execute(BEGIN).await.map_err(explain)?;
        for (statement, pages) in
            [(self.delete(&session.table)?, deleted), (self.insert(&session.table)?, inserted)]
        {
            for page in pages {
                session
                    .client
                    .execute_typed(&statement, &[(&page.json, Type::TEXT)])
                    .await
                    .map_err(explain)?;
            }
        }
        session.client.batch_execute("COMMIT").await.map_err(explain)?;
        self.database.release(session);
        Ok(())
    }
}

/// A key's value, rounded to the column's type.
fn as_stored(pair: &Pair) -> String {
    let kind = if pair.stored.is_text { &pair.stored.base_type } else { &pair.stored.exact_type };
    format!("({})::{kind}", pair.written())
}

impl Sink for Target {
    fn identity(&self) -> String {
        self.database.identity()
    }

    fn accepts_retractions(&self) -> bool {
        !self.key.is_empty()
    }

    fn key_use(&self) -> KeyUse {
        if self.key.is_empty() { KeyUse::Ignored } else { KeyUse::Upserted }
    }

    fn writer(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        context.block_on(self.database.reach(true))?;
        let waiting = Upserts::new(self.key.clone(), self.key.is_empty());
        Ok(Box::new(Writer { target: self.clone(), context: context.clone(), waiting }))
    }
}

struct Writer {
    target: Target,
    context: TaskContext,
    waiting: Upserts,
}

impl SinkWriter for Writer {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        if self.waiting.push(batch, self.context.batch_rows) { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let Some(changes) = self.waiting.take()? else { return Ok(()) };
        let those = |retracts: bool| {
            let chosen = (0..changes.len()).map(|row| changes.kind(row).retracts() == retracts);
            changes.filter(&BooleanArray::from(Vec::from_iter(chosen)))
        };
        let Self { target, context, .. } = self;
        let keys = Batch::inserts(those(true)?.rows().project(&target.key)?);
        let deleted = target.key_shape.encode(&keys, usize::MAX)?;
        let inserted = target.shape.encode(&those(false)?, usize::MAX)?;
        context.block_on(target.database.persist(&context.trouble, || target.apply(&deleted, &inserted)))
    }

    fn prepare(&mut self, _checkpoint: CheckpointId) -> Result<Prepared> {
        self.flush()?;
        Ok(Box::pin(std::future::ready(Ok(Vec::new()))))
    }
}

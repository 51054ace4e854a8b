//! Stores a task's records in the checkpoint folder, as pieces in Arrow's stream format.
//!
//! Invariant: every piece is in the next `prepare`, which resolves only once they are all stored. A task holds at
//! most three in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::writer::StreamWriter;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use weir_dataflow::{Attempt, CheckpointId, Error, OperatorId, Prepared, Result, TaskContext};
use xxhash_rust::xxh3::xxh3_64;

use super::records::Records;
use crate::kafka::Settings;
use crate::stored;

const PIECE_BYTES: usize = 4 << 20;
const MOST_UPLOADS: usize = 2;

/// What a checkpoint holds of one task's records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Output {
    /// The transactional id, which also names the marker's group.
    pub id: String,
    pub run: String,
    pub checkpoint: u64,
    pub subtask: u32,
    /// One that is written to.
    pub topic: String,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Piece {
    pub name: String,
    pub checksum: u64,
}

/// The attempt in which `sink` stored the piece `name`, if it did.
pub(super) fn attempt_of(name: &str, sink: OperatorId) -> Option<Attempt> {
    let mut numbers = name.strip_prefix(&sink.to_string())?.strip_prefix('-')?.split('-');
    Some(Attempt { epoch: numbers.next()?.parse().ok()?, number: numbers.next()?.parse().ok()? })
}

pub(super) struct Stashing {
    store: Arc<dyn ObjectStore>,
    /// Since the last barrier.
    output: Output,
    open: Option<StreamWriter<Vec<u8>>>,
    uploads: VecDeque<JoinHandle<Result<()>>>,
    counter: u64,
}

impl Stashing {
    pub fn new(settings: &Settings, context: &TaskContext) -> Result<Self> {
        let prefix = settings.writing.id_prefix.as_deref().unwrap_or("weir");
        let output = Output {
            id: format!("{prefix}-{}-{}", context.job_id, context.operator),
            // Enough to tell runs apart, and short enough for a marker to list many.
            run: context.run_id.chars().take(12).collect(),
            subtask: context.subtask,
            topic: settings.topics.single().unwrap_or_default().to_owned(),
            ..Output::default()
        };
        Ok(Self { store: context.stash.open()?, output, open: None, uploads: VecDeque::new(), counter: 0 })
    }

    /// There is at least one record.
    pub fn push(&mut self, records: &RecordBatch, context: &TaskContext) -> Result<()> {
        if let Some(topic) = Records::of(records)?.topic(0) {
            topic.clone_into(&mut self.output.topic);
        }
        let new = || StreamWriter::try_new(Vec::new(), records.schema_ref());
        let open = self.open.take().map_or_else(new, Ok)?;
        let open = self.open.insert(open);
        open.write(records)?;
        if open.get_ref().len() >= PIECE_BYTES { self.close(context) } else { Ok(()) }
    }

    fn close(&mut self, context: &TaskContext) -> Result<()> {
        let Some(bytes) = self.open.take().map(StreamWriter::into_inner).transpose()? else { return Ok(()) };
        if self.uploads.len() == MOST_UPLOADS
            && let Some(oldest) = self.uploads.pop_front()
        {
            context.block_on(outcome(oldest))?;
        }
        let (Attempt { epoch, number }, store) = (context.attempt, self.store.clone());
        // The run tells it from the pieces that a restore has brought.
        let Output { run, subtask, .. } = &self.output;
        let name = format!("{}-{epoch}-{number}-{run}-{subtask}-{}", context.operator, self.counter);
        self.counter += 1;
        self.output.pieces.push(Piece { name: name.clone(), checksum: xxh3_64(&bytes) });
        self.uploads.push_back(context.runtime.spawn(async move {
            store.put(&name.into(), bytes.into()).await.map(drop).map_err(|why| {
                Error::transient(format!(
                    "cannot store output in the checkpoint folder: {why}; check the store"
                ))
            })
        }));
        Ok(())
    }

    pub fn prepare(
        &mut self,
        CheckpointId(checkpoint): CheckpointId,
        context: &TaskContext,
    ) -> Result<Prepared> {
        self.close(context)?;
        let (pieces, uploads) = (std::mem::take(&mut self.output.pieces), std::mem::take(&mut self.uploads));
        let output = (!pieces.is_empty())
            .then(|| stored::encode(&Output { checkpoint, pieces, ..self.output.clone() }));
        Ok(Box::pin(async move {
            futures::future::try_join_all(uploads.into_iter().map(outcome)).await?;
            Ok(Vec::from_iter(output))
        }))
    }
}

async fn outcome(upload: JoinHandle<Result<()>>) -> Result<()> {
    upload.await.map_err(Error::transient)?
}

//! The part of a checkpoint that runs while the task goes on: uploads, and the sinks' preparation.
//!
//! Invariant: checkpoints are answered in order, and each acknowledgement lists all output prepared,
//! and counts all rows, since its barrier's base. An abort stops uploads but never a preparation, whose
//! rows will not come again.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::mpsc::UnboundedReceiver;
use weir_dataflow::{Barrier, CheckpointId, Error, ErrorKind, OperatorId, Prepared, Result};
use weir_proto::manifest::{Counts, OperatorState, SinkOutput};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{Acknowledged, Declined};
use weir_state::backend::Snapshot;

use super::{Reporter, Shared};

/// What the task's thread took at a barrier.
pub struct Taken {
    pub barrier: Barrier,
    /// The chain's head comes first.
    pub operators: Vec<(OperatorState, Option<Snapshot>)>,
    pub output: Vec<(OperatorId, Prepared)>,
    /// Since the task started.
    pub counts: Counts,
    pub alignment: Duration,
}

pub async fn acknowledge(
    mut queue: UnboundedReceiver<Taken>,
    shared: &Shared,
    reporter: &Reporter,
) -> Result<()> {
    let mut uncovered: Vec<(CheckpointId, SinkOutput)> = Vec::new();
    let mut counted: BTreeMap<CheckpointId, Counts> = BTreeMap::new();
    let mut aborted = shared.aborted.subscribe();
    while let Some(Taken { barrier, operators, output, counts, alignment }) = queue.recv().await {
        let checkpoint = barrier.checkpoint;
        let upload = async {
            tokio::select! {
                biased;
                _ = aborted.wait_for(|&aborted| aborted >= Some(checkpoint)) => Ok(None),
                uploaded = upload(operators, shared) => Ok(Some(uploaded)),
            }
        };
        let (prepared, uploaded) = tokio::try_join!(prepare(output), upload)?;
        uncovered.retain(|&(prepared_at, _)| Some(prepared_at) > barrier.base);
        uncovered.extend(prepared.into_iter().map(|output| (checkpoint, output)));
        counted.retain(|&counted_at, _| Some(counted_at) >= barrier.base);
        counted.insert(checkpoint, counts);
        let covered = barrier.base.and_then(|base| counted.get(&base).copied()).unwrap_or_default();
        match uploaded {
            Some(Ok((operators, uploaded_bytes))) => {
                let output = uncovered.iter().map(|(_, output)| output.clone()).collect();
                let checkpoint = checkpoint.0;
                reporter.report(Kind::Acknowledged(Acknowledged {
                    checkpoint,
                    operators,
                    output,
                    uploaded_bytes,
                    counts: Some(counts - covered),
                    alignment_micros: alignment.as_micros() as u64,
                }));
            }
            Some(Err(error)) if error.kind == ErrorKind::Damaged => return Err(error),
            Some(Err(error)) => {
                let reason = shared.graph.secrets.hide(&error.message);
                reporter.report(Kind::Declined(Declined { checkpoint: checkpoint.0, reason }));
            }
            None => {}
        }
    }
    Ok(())
}

pub async fn prepare(output: Vec<(OperatorId, Prepared)>) -> Result<Vec<SinkOutput>> {
    let sinks = output.into_iter().map(|(sink, prepared)| async move {
        prepared.await.map(|prepared| SinkOutput { operator: sink.0, prepared })
    });
    let mut output = try_join_all(sinks).await?;
    output.retain(|output| !output.prepared.is_empty());
    Ok(output)
}

/// Returns the states with their shards, and the bytes added to the store.
async fn upload(
    operators: Vec<(OperatorState, Option<Snapshot>)>,
    shared: &Shared,
) -> Result<(Vec<OperatorState>, u64)> {
    let uploads = operators.into_iter().map(|(state, snapshot)| async move {
        let Some(snapshot) = snapshot else { return Ok::<_, Error>((state, 0)) };
        let uploaded = snapshot.upload(&shared.folder, shared.attempt.epoch).await?;
        Ok((OperatorState { shards: uploaded.shards, ..state }, uploaded.bytes))
    });
    let (states, bytes): (Vec<_>, Vec<u64>) = try_join_all(uploads).await?.into_iter().unzip();
    Ok((states, bytes.into_iter().sum()))
}

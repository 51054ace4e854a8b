//! Runs the parts of connectors that live on the JobManager: enumerators and committers.
//!
//! Invariant: every call ends in a result, even if the connector panics. An enumerator serves one execution,
//! because a restart of the whole job goes back to an older snapshot.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use tokio::sync::{Mutex, OnceCell};
use weir_checkpoint::Folder;
use weir_dataflow::{
    Attempt, CommitContext, Committer, Enumerator, Error, JobGraph, Node, NodeIndex, NodeKind, Result, Stash,
    panics,
};
use weir_proto::manifest::SinkOutput;

use crate::machine::{Found, folder_error};

/// Empty until the first discovery.
type SharedEnumerator = Arc<Mutex<Option<Box<dyn Enumerator>>>>;

pub struct Connectors {
    sinks: Arc<Sinks>,
    attempt: Option<Attempt>,
    enumerators: HashMap<NodeIndex, SharedEnumerator>,
}

struct Sinks {
    graph: Arc<JobGraph>,
    stash: Stash,
    /// Made on first use, when the job's id is known.
    committers: OnceCell<Vec<(NodeIndex, Box<dyn Committer>)>>,
}

impl Connectors {
    pub fn new(graph: Arc<JobGraph>, folder: &Folder) -> Self {
        let stash = Stash {
            folder: folder.url().to_owned(),
            open_folder: |url| Ok(Folder::open(url).map_err(folder_error)?.store().clone()),
        };
        let sinks = Arc::new(Sinks { graph, stash, committers: OnceCell::new() });
        Self { sinks, attempt: None, enumerators: HashMap::new() }
    }

    pub fn discover(
        &mut self,
        attempt: Attempt,
        source: NodeIndex,
        parallelism: u32,
        snapshot: Option<Bytes>,
    ) -> BoxFuture<'static, Result<Found>> {
        if self.attempt.replace(attempt) != Some(attempt) {
            self.enumerators.clear();
        }
        let shared = self.enumerators.entry(source).or_default().clone();
        let node = self.sinks.graph.nodes[source].clone();
        guarded(async move {
            let mut shared = shared.lock().await;
            let mut enumerator = match (shared.take(), &node.kind) {
                (Some(enumerator), _) => enumerator,
                (None, NodeKind::Source(node)) => node.source.enumerator(snapshot.as_deref())?,
                (None, _) => return Err(Error::invalid("only a source has splits")),
            };
            // After a failure the enumerator is dropped, and the next one starts from the same snapshot.
            let discovery = enumerator.discover(parallelism).await?;
            let snapshot = shared.insert(enumerator).snapshot();
            Ok(Found { discovery, snapshot })
        })
    }

    /// One sink's failure does not keep the others from committing.
    pub fn commit(&self, job_id: String, output: Vec<SinkOutput>) -> BoxFuture<'static, Result<()>> {
        let sinks = self.sinks.clone();
        guarded(async move {
            let mut prepared: HashMap<u64, Vec<Bytes>> = HashMap::new();
            for output in output {
                prepared.entry(output.operator).or_default().extend(output.prepared);
            }
            let mut commits = Vec::new();
            for (node, committer) in sinks.committers(&job_id).await? {
                if let Some(prepared) = prepared.remove(&node.id.0) {
                    commits
                        .push(async move { committer.commit(&prepared).await.map_err(|e| e.at(&node.name)) });
                }
            }
            join_all(commits).await.into_iter().collect::<Result<()>>()?;
            let mut all_sinks =
                sinks.graph.nodes.iter().filter(|node| matches!(node.kind, NodeKind::Sink(_)));
            match all_sinks.find(|node| prepared.contains_key(&node.id.0)) {
                None => Ok(()),
                Some(node) => Err(Error::invalid(format!(
                    "`{}` has prepared output, but now commits none; undo the edit of its options",
                    node.name
                ))),
            }
        })
    }

    pub fn sweep(
        &self,
        job_id: String,
        current: Attempt,
        running: Vec<Attempt>,
    ) -> BoxFuture<'static, Result<()>> {
        let sinks = self.sinks.clone();
        guarded(async move {
            let mut sweeps = Vec::new();
            for (node, committer) in sinks.committers(&job_id).await? {
                let sweep = committer.sweep(current, running.clone());
                sweeps.push(async move { sweep.await.map_err(|e| e.at(&node.name)) });
            }
            join_all(sweeps).await.into_iter().collect()
        })
    }
}

impl Sinks {
    async fn committers(&self, job_id: &str) -> Result<Vec<(&Node, &dyn Committer)>> {
        let make = async {
            let mut committers = Vec::new();
            for (index, node) in self.graph.nodes.iter().enumerate() {
                let context =
                    CommitContext { job_id: job_id.into(), operator: node.id, stash: self.stash.clone() };
                let committer = match &node.kind {
                    NodeKind::Sink(sink) => sink.committer(&context).map_err(|e| e.at(&node.name))?,
                    NodeKind::Source(node) => node.source.committer(),
                    NodeKind::Operator(_) => None,
                };
                committers.extend(committer.map(|committer| (index, committer)));
            }
            Ok::<_, Error>(committers)
        };
        let committers = self.committers.get_or_try_init(|| make).await?;
        Ok(committers.iter().map(|(index, committer)| (&self.graph.nodes[*index], &**committer)).collect())
    }
}

fn guarded<T: 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    panics::catch_async(work).map(|outcome| outcome.map_err(|error| error.at("a connector"))?).boxed()
}

//! Commits a sink's stashed output, and sweeps away what failed attempts have stashed.
//!
//! Invariant: pieces are sent in the order of their checkpoints, so each key's records keep their order through
//! any rescale. One transactional id serves the sink for as long as the job's folder lives.

use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use object_store::ObjectStore;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use weir_dataflow::{Attempt, CommitContext, Committer, Result, Stash};

use super::stashed::{Output, attempt_of};
use super::transaction::{Commit, Pending, Session, delete, unavailable};
use crate::kafka::Settings;
use crate::kafka::client::blocking;
use crate::stored;

#[derive(Clone)]
pub(super) struct KafkaCommitter {
    settings: Arc<Settings>,
    context: CommitContext,
    store: Arc<dyn ObjectStore>,
    /// Between commits.
    session: Arc<Mutex<Option<Session>>>,
}

impl KafkaCommitter {
    pub fn new(settings: Arc<Settings>, context: &CommitContext) -> Result<Self> {
        Ok(Self { settings, store: context.stash.open()?, context: context.clone(), session: Arc::default() })
    }

    fn commit_all(
        &self,
        mut outputs: Vec<Output>,
        runtime: &Handle,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let mut cached = self.session.lock();
        for run in outputs.chunk_by_mut(|a, b| a.run == b.run) {
            run.sort_by_key(|output| (output.checkpoint, output.subtask));
        }
        for outputs in outputs.chunk_by(|a, b| a.id == b.id) {
            let (Output { id, topic, .. }, store) = (&outputs[0], self.store.clone());
            let pending = Vec::from_iter(outputs.iter().flat_map(|output| {
                let pieces = output.pieces.iter().enumerate();
                pieces.map(move |(number, piece)| Pending {
                    output,
                    piece,
                    place: (output.checkpoint, output.subtask, number),
                })
            }));
            let commit = Commit { settings: &self.settings, id, topic, store, runtime, cancel };
            *cached = Some(commit.run(cached.take(), &pending)?);
        }
        Ok(())
    }
}

impl Committer for KafkaCommitter {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let outputs = prepared.iter().map(|output| stored::decode(output)).collect::<Result<_>>()?;
            let (this, runtime, cancel) = (self.clone(), Handle::current(), CancellationToken::new());
            let _ends_with_this_future = cancel.clone().drop_guard();
            blocking(move || this.commit_all(outputs, &runtime, &cancel)).await
        })
    }

    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let is_leftover = |name: &str| {
                attempt_of(weir_hdfs::without_draft(name), self.context.operator)
                    .is_some_and(|it| it < current && !running.contains(&it))
            };
            // A local store writes under another name first, which it neither lists nor deletes.
            let local = url::Url::parse(&self.context.stash.folder).ok().filter(|url| url.scheme() == "file");
            let files =
                local.and_then(|url| std::fs::read_dir(url.to_file_path().ok()?.join(Stash::DIRECTORY)).ok());
            for file in files
                .into_iter()
                .flatten()
                .flatten()
                .filter(|it| is_leftover(&it.file_name().to_string_lossy()))
            {
                _ = std::fs::remove_file(file.path());
            }
            let listed: Vec<_> = self.store.list(None).try_collect().await.map_err(unavailable)?;
            let names =
                listed.into_iter().map(|object| object.location).filter(|name| is_leftover(name.as_ref()));
            delete(&*self.store, names.collect()).await
        })
    }
}

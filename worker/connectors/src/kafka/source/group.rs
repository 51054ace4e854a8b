//! Commits the offsets of each checkpoint to the consumer group.
//!
//! Nothing in the job depends on them. So a failure is only logged, and the next checkpoint makes up for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::{Offset, TopicPartitionList};
use weir_dataflow::{Attempt, Committer, Result};

use super::Position;
use crate::kafka::Settings;
use crate::kafka::client::{Connection, Consumer, blocking, failure};
use crate::stored;

/// The sinks' next commit waits for this one.
const PATIENCE: Duration = Duration::from_secs(5);

type Offsets = HashMap<(String, i32), Offset>;

pub(super) struct GroupCommitter {
    settings: Arc<Settings>,
    /// Locked while a commit is on its way.
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    consumer: Option<Consumer>,
    is_failing: bool,
}

impl GroupCommitter {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, state: Arc::default() }
    }
}

impl State {
    fn commit(&mut self, settings: &Settings, offsets: &Offsets) -> Result<()> {
        let fixed = [
            ("group.id", settings.properties.group.as_deref().unwrap_or_default()),
            ("enable.auto.commit", "false"),
        ];
        let consumer = self.consumer.take().map_or_else(|| settings.properties.client(&[], &fixed), Ok)?;
        let consumer = self.consumer.insert(consumer);
        consumer.take_events();
        let committed = TopicPartitionList::from_topic_map(offsets)
            .and_then(|list| consumer.commit(&list, CommitMode::Sync));
        committed.map_err(failure("commit offsets to the consumer group"))
    }
}

impl Committer for GroupCommitter {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut offsets = Offsets::new();
            for position in prepared {
                let Position { topic, partition, next, .. } = stored::decode(position)?;
                offsets.extend(next.map(|next| ((topic, partition), Offset::Offset(next))));
            }
            let (settings, state) = (self.settings.clone(), self.state.clone());
            let commit = blocking(move || {
                let Some(mut state) = state.try_lock().filter(|_| !offsets.is_empty()) else { return Ok(()) };
                let failed = state.commit(&settings, &offsets).err();
                if !std::mem::replace(&mut state.is_failing, failed.is_some())
                    && let Some(error) = failed
                {
                    tracing::warn!("{error}; the job goes on, but the group shows too much lag");
                }
                Ok(())
            });
            tokio::time::timeout(PATIENCE, commit).await.unwrap_or(Ok(()))
        })
    }

    fn sweep(&self, _: Attempt, _: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        Box::pin(std::future::ready(Ok(())))
    }
}

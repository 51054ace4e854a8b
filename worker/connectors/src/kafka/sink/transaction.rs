//! Sends stashed pieces in transactions, each together with the [marker](super::marker) that covers it.
//!
//! Invariant: a piece is sent only by a producer that fenced all before it and then read a marker which lacks the
//! piece. After any failure that producer is dropped. A piece is deleted only once its transaction is committed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::ipc::reader::StreamReader;
use bytes::{Buf, Bytes};
use futures::{StreamExt, stream};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use rdkafka::consumer::{Consumer as _, ConsumerGroupMetadata};
use rdkafka::producer::{Producer as _, PurgeConfig};
use rdkafka::{Offset, TopicPartitionList};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use weir_dataflow::{Error, Result, Stash};
use xxhash_rust::xxh3::xxh3_64;

use super::InDoubt;
use super::marker::{Intent, Marker, Place};
use super::sender::{Patience, Sender};
use super::stashed::{Output, Piece};
use crate::kafka::client::{Connection, Consumer, TIMEOUT, failure};
use crate::kafka::{Settings, Topics};
use crate::stored;

/// After this long without a transaction, the marker is read again, as it may have expired.
const FRESH_FOR: Duration = Duration::from_mins(10);
/// How long a commit waits for a broker before the job's status tells of it.
const STALL_LIMIT: Duration = Duration::from_secs(10);
const OPTION: &str = "sink.output-in-doubt";

pub(super) struct Session {
    id: String,
    sender: Sender,
    group: Arc<ConsumerGroupMetadata>,
    sent: Marker,
    used: Instant,
}

impl Session {
    /// A producer that has lost all brokers may never find the marker's coordinator again.
    fn is_fresh(&self) -> bool {
        self.sender.producer.take_events();
        self.used.elapsed() < FRESH_FOR && !self.sender.producer.watcher().seen().all_are_down
    }

    /// librdkafka ignores the timeout while it waits for that coordinator. So the call gets a thread of its own,
    /// which is left behind if it does not return.
    fn add_offsets(&self, offsets: TopicPartitionList) -> Result<()> {
        let (producer, group) = (self.sender.producer.clone(), self.group.clone());
        let (done, outcome) = std::sync::mpsc::channel();
        let call = move || _ = done.send(producer.send_offsets_to_transaction(&offsets, &group, TIMEOUT));
        std::thread::Builder::new().name("kafka-marker".into()).spawn(call).map_err(Error::transient)?;
        let outcome = outcome.recv_timeout(TIMEOUT).map_err(|_| self.sender.producer.watcher().outage())?;
        outcome.map_err(failure("commit a transaction"))
    }
}

/// A piece with what it belongs to.
#[derive(Clone, Copy)]
pub(super) struct Pending<'a> {
    pub output: &'a Output,
    pub piece: &'a Piece,
    pub place: Place,
}

impl Pending<'_> {
    fn is_in(&self, marker: &Marker) -> bool {
        marker.covers(&self.output.run, self.place)
    }
}

/// The work for one transactional id, on a thread that may block.
pub(super) struct Commit<'a> {
    pub settings: &'a Arc<Settings>,
    pub id: &'a str,
    /// The marker is an offset for the first partition of this one.
    pub topic: &'a str,
    pub store: Arc<dyn ObjectStore>,
    pub runtime: &'a Handle,
    pub cancel: &'a CancellationToken,
}

impl Patience for Commit<'_> {
    fn waited(&self, stalled: Duration, outage: &dyn Fn() -> Error) -> Result<()> {
        match stalled > STALL_LIMIT {
            _ if self.cancel.is_cancelled() => Err(Error::cancelled()),
            true => Err(outage()),
            false => Ok(()),
        }
    }
}

impl Commit<'_> {
    /// Sends what is `pending`, by the `cached` session if that is of use.
    pub fn run(&self, cached: Option<Session>, pending: &[Pending]) -> Result<Session> {
        let fresh = cached.filter(|session| session.id == self.id && session.is_fresh());
        let mut session = fresh.map_or_else(|| self.open(pending), Ok)?;
        self.send(&mut session, pending).inspect_err(|_| {
            // Or else readers would wait for the next attempt, or for the transaction's timeout.
            session.sender.producer.purge(PurgeConfig::default().queue().inflight());
            session.sender.producer.take_events();
            _ = session.sender.producer.abort_transaction(Duration::from_secs(2));
        })?;
        Ok(session)
    }

    /// Fences every earlier producer, which ends its transaction either way, and then learns what was sent.
    fn open(&self, pending: &[Pending]) -> Result<Session> {
        let mut sender = Sender::new(self.settings.clone(), Some(self.id))?;
        sender.partition_count(self.topic, self)?;
        sender.producer.init_transactions(TIMEOUT).map_err(failure("start a transactional producer"))?;
        let fixed =
            [("group.id", self.id), ("isolation.level", "read_committed"), ("enable.auto.commit", "false")];
        let consumer: Consumer = self.settings.properties.client(&[], &fixed)?;
        let group = consumer
            .group_metadata()
            .map(Arc::new)
            .ok_or_else(|| Error::transient("the marker's group has no metadata"))?;
        let marker = self.read_marker(&consumer)?;
        // Closing it takes a while.
        self.runtime.spawn_blocking(move || drop(consumer));
        let mut session =
            Session { id: self.id.to_owned(), sender, group, sent: Marker::default(), used: Instant::now() };
        match marker {
            Some(marker) => session.sent = marker,
            // A marker exists before any piece is sent, so that its absence can only mean that it has expired.
            None => {
                let sent = self.recall(pending)?;
                session.sender.producer.begin_transaction().map_err(failure("begin a transaction"))?;
                self.conclude(&mut session, sent)?;
            }
        }
        Ok(session)
    }

    fn read_marker(&self, consumer: &Consumer) -> Result<Option<Marker>> {
        let (mut asked, failed) = (TopicPartitionList::new(), failure("read the marker of what was sent"));
        match &self.settings.topics {
            Topics::Listed(names) => names.iter().for_each(|name| _ = asked.add_partition(name, 0)),
            topics => {
                let all = consumer.metadata(None)?;
                let names =
                    all.topics().iter().map(|topic| topic.name()).filter(|name| topics.contains(name));
                names.for_each(|name| _ = asked.add_partition(name, 0));
            }
        }
        let mut marker = None;
        for found in consumer.committed_offsets(asked, TIMEOUT).map_err(&failed)?.elements() {
            found.error().map_err(&failed)?;
            if matches!(found.offset(), Offset::Offset(_)) && !found.metadata().is_empty() {
                marker = Some(
                    marker
                        .unwrap_or_else(Marker::default)
                        .merged(stored::decode(found.metadata().as_bytes())?),
                );
            }
        }
        Ok(marker)
    }

    fn intent_name(&self) -> String {
        format!("intent-{:016x}", xxh3_64(self.id.as_bytes()))
    }

    /// What was sent, by the checkpoint folder alone.
    fn recall(&self, pending: &[Pending]) -> Result<Marker> {
        let intent = self.fetch(&self.intent_name())?.map(|bytes| stored::decode(&bytes)).transpose()?;
        let Intent { before, after } = intent.unwrap_or_default();
        let Some(first) = pending.iter().find(|it| it.is_in(&after) && !it.is_in(&before)) else {
            return Ok(after);
        };
        match self.settings.writing.in_doubt {
            _ if self.fetch(&first.piece.name)?.is_none() => Ok(after),
            InDoubt::Drop => Ok(after),
            InDoubt::Send => Ok(before),
            InDoubt::Fail => Err(Error::invalid(format!(
                "the job stopped while it committed the output of checkpoint {}, and Kafka no longer has the marker \
                 in group '{}' that tells whether it did; look at the end of the topic, and set '{OPTION}' to 'send' \
                 if that output is missing, or else to 'drop'",
                first.output.checkpoint, self.id
            ))),
        }
    }

    fn send(&self, session: &mut Session, mut pending: &[Pending]) -> Result<()> {
        while !pending.is_empty() {
            let (started, mut after, mut taken) = (Instant::now(), session.sent.clone(), 0);
            // Much output takes several transactions, so that none outlives its timeout.
            while let Some(next) = pending.get(taken)
                && (after == session.sent
                    || started.elapsed() < self.settings.properties.transaction_timeout() / 4)
            {
                taken += 1;
                if next.is_in(&after) {
                    continue;
                }
                let bytes = self.records_of(next)?;
                if after == session.sent {
                    session.sender.producer.begin_transaction().map_err(failure("begin a transaction"))?;
                }
                for records in bytes
                    .map(|bytes| StreamReader::try_new(bytes.reader(), None))
                    .transpose()?
                    .into_iter()
                    .flatten()
                {
                    session.sender.send(&records?, next.output.subtask, self)?;
                }
                after.add(&next.output.run, next.place);
            }
            if after != session.sent {
                session.sender.settle(self)?;
                let intent = stored::encode(&Intent { before: session.sent.clone(), after: after.clone() });
                self.runtime
                    .block_on(self.store.put(&self.intent_name().into(), intent.into()))
                    .map_err(unavailable)?;
                self.conclude(session, after)?;
            }
            let names = pending[..taken].iter().map(|it| Key::from(it.piece.name.as_str()));
            // The sweep after the next restart takes what is left.
            _ = self.runtime.block_on(delete(&*self.store, names.collect()));
            pending = &pending[taken..];
        }
        Ok(())
    }

    /// Commits the open transaction with the marker `sent`.
    fn conclude(&self, session: &mut Session, sent: Marker) -> Result<()> {
        let (mut offsets, failed) = (TopicPartitionList::new(), failure("commit a transaction"));
        let mut offset = offsets.add_partition(self.topic, 0);
        offset.set_metadata(String::from_utf8_lossy(&stored::encode(&sent)));
        offset.set_offset(Offset::Offset(0)).map_err(&failed)?;
        session.add_offsets(offsets)?;
        session.sender.producer.commit_transaction(TIMEOUT).map_err(&failed)?;
        (session.sent, session.used) = (sent, Instant::now());
        Ok(())
    }

    /// `None` for a piece that is lost, if the job may go on without it.
    fn records_of(&self, Pending { output, piece, .. }: &Pending) -> Result<Option<Bytes>> {
        self.waited(Duration::ZERO, &Error::cancelled)?;
        let intact = self.fetch(&piece.name)?.filter(|bytes| xxh3_64(bytes) == piece.checksum);
        let lost = format!(
            "{}/{} of checkpoint {} is missing or damaged",
            Stash::DIRECTORY,
            piece.name,
            output.checkpoint
        );
        match intact {
            None if self.settings.writing.in_doubt == InDoubt::Drop => {
                tracing::warn!("{lost}, and its records are dropped")
            }
            None => {
                return Err(Error::damaged(format!(
                    "{lost}, and nothing shows that its records were sent; put it back in the checkpoint folder, or \
                     set '{OPTION}' = 'drop' to go on without them"
                )));
            }
            Some(_) => {}
        }
        Ok(intact)
    }

    fn fetch(&self, name: &str) -> Result<Option<Bytes>> {
        match self.runtime.block_on(async { self.store.get(&name.into()).await?.bytes().await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            fetched => fetched.map(Some).map_err(unavailable),
        }
    }
}

pub(super) async fn delete(store: &dyn ObjectStore, names: Vec<Key>) -> Result<()> {
    let mut replies = store.delete_stream(stream::iter(names).map(Ok).boxed());
    while let Some(reply) = replies.next().await {
        match reply {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
            Err(why) => return Err(unavailable(why)),
        }
    }
    Ok(())
}

pub(super) fn unavailable(why: object_store::Error) -> Error {
    Error::transient(format!("cannot reach the output in the checkpoint folder: {why}; check the store"))
}

//! What librdkafka's clients tell of their connections, and the questions that every one of them asks.
//!
//! Invariant: only a refusal of the credentials or of a certificate is an invalid error. A broker that is away
//! gives a transient one.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use rdkafka::ClientContext;
use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Message as _};
use rdkafka::metadata::Metadata;
use rdkafka::producer::{BaseProducer, Producer as _, ProducerContext};
use serde::Deserialize;
use weir_dataflow::{Error, Result};

pub(super) type Consumer = BaseConsumer<Watcher>;
pub(super) type Producer = BaseProducer<Watcher>;

/// For one request to a broker that is known to answer.
pub(super) const TIMEOUT: Duration = Duration::from_secs(30);
/// A topic that has just been created takes a moment to show.
const TOPIC_PATIENCE: Duration = Duration::from_secs(3);
/// What librdkafka says when trying again cannot help.
const REFUSALS: [&str; 4] =
    ["Authentication failed", "certificate verify failed", "Unsupported SASL mechanism", "not enabled"];

#[derive(Default)]
pub(super) struct Watcher(Mutex<Seen>);

#[derive(Default)]
pub(super) struct Seen {
    events: u64,
    /// Why a connection last failed.
    reason: String,
    pub all_are_down: bool,
    /// The topic and the error of the first record that was not delivered.
    pub undelivered: Option<(String, KafkaError)>,
    /// The latest, until they are taken.
    pub statistics: Option<Statistics>,
}

/// The little that is needed of librdkafka's.
#[derive(Deserialize)]
pub(super) struct Statistics {
    pub brokers: HashMap<String, BrokerStatistics>,
    pub topics: HashMap<String, TopicStatistics>,
}

#[derive(Deserialize)]
pub(super) struct BrokerStatistics {
    pub nodeid: i32,
    pub state: String,
    /// The requests that await an answer, and the microseconds since the last byte came.
    pub waitresp_cnt: i64,
    pub rxidle: i64,
}

#[derive(Deserialize)]
pub(super) struct TopicStatistics {
    pub partitions: HashMap<i32, PartitionStatistics>,
}

#[derive(Deserialize)]
pub(super) struct PartitionStatistics {
    pub broker: i32,
    /// The end of what is committed.
    pub ls_offset: i64,
}

impl Watcher {
    pub fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock()
    }

    /// Says why no broker answers.
    pub fn outage(&self) -> Error {
        let reason = self.seen().reason.clone();
        if REFUSALS.iter().any(|refusal| reason.contains(refusal)) {
            return Error::invalid(format!(
                "Kafka refuses the connection: {reason}; check the security properties"
            ));
        }
        let reason = if reason.is_empty() { "the connection closes or stays silent" } else { &reason };
        Error::transient(format!(
            "Kafka does not answer: {reason}; check the brokers, 'properties.bootstrap.servers' and \
             'properties.security.protocol'"
        ))
    }
}

impl ClientContext for Watcher {
    /// Failures reach the status by way of [`error`](Self::error), where they lose their secrets.
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.seen().events += 1;
        if facility == "OFFSET" {
            tracing::warn!("{}", message.split_once("]: ").map_or(message, |(_thread, rest)| rest));
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        let mut seen = self.seen();
        (seen.events, seen.statistics) = (seen.events + 1, serde_json::from_slice(json).ok());
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let mut seen = self.seen();
        seen.events += 1;
        match error.rdkafka_error_code() {
            Some(Code::AllBrokersDown) => seen.all_are_down = true,
            // What follows tells how long the attempt took, and so differs each time.
            _ => seen.reason = reason.split(" (after ").next().unwrap_or(reason).to_owned(),
        }
    }
}

impl ConsumerContext for Watcher {}

impl ProducerContext for Watcher {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        let mut seen = self.seen();
        seen.events += 1;
        if let Err((error, record)) = result {
            seen.undelivered.get_or_insert_with(|| (record.topic().to_owned(), error.clone()));
        }
    }
}

pub(super) trait Connection {
    fn inner(&self) -> &Client<Watcher>;

    /// Hands at most one waiting event to the watcher.
    fn poll_once(&self);

    fn watcher(&self) -> &Watcher {
        self.inner().context()
    }

    fn take_events(&self) {
        loop {
            let before = self.watcher().seen().events;
            self.poll_once();
            if self.watcher().seen().events == before {
                return;
            }
        }
    }

    /// Of one topic, or of all. Waits for up to 15 s, but gives up early if every broker turns it away.
    fn metadata(&self, topic: Option<&str>) -> Result<Metadata> {
        self.take_events();
        self.watcher().seen().all_are_down = false;
        for seconds in [1, 2, 4, 8] {
            if let Ok(metadata) = self.inner().fetch_metadata(topic, Duration::from_secs(seconds)) {
                return Ok(metadata);
            }
            self.take_events();
            if self.watcher().seen().all_are_down {
                break;
            }
        }
        Err(self.watcher().outage())
    }

    /// A producer's question creates the topic, if the broker allows that.
    fn partition_count(&self, topic: &str) -> Result<i32> {
        let started = Instant::now();
        loop {
            let metadata = self.metadata(Some(topic))?;
            let found = metadata.topics().first();
            let count = found.map_or(0, |found| found.partitions().len());
            match found.and_then(|found| found.error()).map(Code::from) {
                Some(Code::TopicAuthorizationFailed) => {
                    return Err(Error::invalid(format!(
                        "topic '{topic}' is denied to this user; grant it access"
                    )));
                }
                _ if count > 0 => return Ok(count as i32),
                _ if started.elapsed() < TOPIC_PATIENCE => std::thread::sleep(Duration::from_millis(100)),
                _ => return Err(Error::transient(format!("topic '{topic}' does not exist; create it"))),
            }
        }
    }
}

impl Connection for Consumer {
    fn inner(&self) -> &Client<Watcher> {
        self.client()
    }

    /// Records come by the queues of their partitions, so there are none here.
    fn poll_once(&self) {
        self.poll(Duration::ZERO);
    }
}

impl Connection for Producer {
    fn inner(&self) -> &Client<Watcher> {
        self.client()
    }

    fn poll_once(&self) {
        self.poll(Duration::ZERO);
    }
}

/// For `map_err`. `action` completes "cannot".
pub(super) fn failure(action: &str) -> impl Fn(KafkaError) -> Error {
    move |error| {
        let code = match &error {
            KafkaError::Transaction(error) => Some(error.code()),
            other => other.rdkafka_error_code(),
        };
        let remedy = match code {
            Some(Code::TopicAuthorizationFailed | Code::GroupAuthorizationFailed)
            | Some(Code::TransactionalIdAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                "grant the user that right"
            }
            Some(Code::MessageSizeTooLarge) => "raise the topic's 'max.message.bytes'",
            Some(Code::InvalidTransactionTimeout) => "lower 'properties.transaction.timeout.ms'",
            Some(Code::InvalidTimestamp) => "raise the topic's 'message.timestamp.after.max.ms'",
            Some(Code::InvalidRecord) => "a compacted topic needs a key in each record",
            _ => return Error::transient(format!("cannot {action}: {error}")),
        };
        Error::invalid(format!("cannot {action}: {error}; {remedy}"))
    }
}

/// librdkafka's calls block, so they get a thread that may.
pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
}

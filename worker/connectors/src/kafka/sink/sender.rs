//! Hands records to a producer, and waits until the brokers have them.
//!
//! Invariant: [`Sender::settle`] succeeds only if every record that was sent has been acknowledged. A record never
//! times out by itself, so an outage holds the sender up, and loses nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use hashbrown::HashMap;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _};
use weir_dataflow::{Error, ErrorKind, Result};

use super::records::Records;
use crate::kafka::Settings;
use crate::kafka::client::{Connection, Producer, failure};

const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Decides whether a wait goes on.
pub(super) trait Patience {
    /// No record has been acknowledged for so long. The last call of a wait says zero.
    fn waited(&self, stalled: Duration, outage: &dyn Fn() -> Error) -> Result<()>;
}

pub(super) struct Sender {
    pub producer: Arc<Producer>,
    settings: Arc<Settings>,
    /// Of the topics that have been written.
    partition_counts: HashMap<String, i32>,
}

impl Sender {
    pub fn new(settings: Arc<Settings>, transactional_id: Option<&str>) -> Result<Self> {
        let properties = &settings.properties;
        let (most, timeout) = (
            properties.max_record_bytes().to_string(),
            properties.transaction_timeout().as_millis().to_string(),
        );
        // As in Java, idempotence gives way only to a property that rules it out.
        let number = |key| properties.get(key).and_then(|text| text.parse::<i64>().ok());
        let is_idempotent = number("acks").is_none_or(|acks| acks == -1)
            && number("max.in.flight.requests.per.connection").is_none_or(|most| most <= 5)
            && number("retries") != Some(0)
            && properties.get("enable.idempotence").is_none_or(|it| it.eq_ignore_ascii_case("true"));
        let defaults = [
            ("batch.size", "262144"),
            ("delivery.timeout.ms", "0"),
            ("enable.idempotence", if is_idempotent { "true" } else { "false" }),
            // Or else a retry could reorder a key's records.
            ("max.in.flight.requests.per.connection", if is_idempotent { "5" } else { "1" }),
            ("message.max.bytes", &most),
            ("partitioner", "murmur2_random"),
            ("queue.buffering.max.kbytes", "16384"),
            ("queue.buffering.max.messages", "50000"),
        ];
        let mut fixed = vec![("delivery.report.only.error", "true")];
        if let Some(id) = transactional_id {
            fixed.extend([
                ("transactional.id", id),
                ("transaction.timeout.ms", &timeout),
                ("delivery.timeout.ms", &timeout),
                ("acks", "all"),
                ("enable.idempotence", "true"),
                ("max.in.flight.requests.per.connection", "5"),
                ("retries", "2147483647"),
            ]);
        }
        Ok(Self {
            producer: Arc::new(properties.client(&defaults, &fixed)?),
            partition_counts: HashMap::new(),
            settings,
        })
    }

    /// Also waits until the brokers answer, and makes sure that the topic exists.
    pub fn partition_count(&mut self, topic: &str, patience: &dyn Patience) -> Result<i32> {
        if let Some(count) = self.partition_counts.get(topic) {
            return Ok(*count);
        }
        let (since, outage) = (Instant::now(), || self.producer.watcher().outage());
        while let Err(error) = self.producer.metadata(Some(topic)) {
            if error.kind != ErrorKind::Transient {
                return Err(error);
            }
            patience.waited(since.elapsed(), &outage)?;
        }
        patience.waited(Duration::ZERO, &outage)?;
        let count = self.producer.partition_count(topic)?;
        Ok(*self.partition_counts.entry_ref(topic).or_insert(count))
    }

    /// `subtask` is the one that made the records.
    pub fn send(&mut self, records: &RecordBatch, subtask: u32, patience: &dyn Patience) -> Result<()> {
        let (records, settings) = (Records::of(records)?, self.settings.clone());
        let (mut known, mut partition) = (None, None);
        for row in 0..records.len() {
            let topic = records.topic(row).or(settings.topics.single()).unwrap_or_default();
            if known.replace(topic) != Some(topic) {
                let count = self.partition_count(topic, patience)?;
                partition = settings.writing.is_fixed.then_some(subtask as i32 % count);
            }
            let headers = records.headers(row).fold(None, |all: Option<OwnedHeaders>, (name, value)| {
                Some(all.unwrap_or_default().insert(Header { key: name.unwrap_or_default(), value }))
            });
            let (key, payload, timestamp) = (records.key(row), records.value(row), records.timestamp(row));
            let mut record =
                BaseRecord { topic, partition, payload, key, timestamp, headers, delivery_opaque: () };
            while let Err((error, unsent)) = self.producer.send(record) {
                if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                    return self.check().and(Err(failure(&format!("write to topic '{topic}'"))(error)));
                }
                self.wait_until(self.producer.in_flight_count() / 2, patience)?;
                record = unsent;
            }
        }
        self.check()
    }

    pub fn settle(&self, patience: &dyn Patience) -> Result<()> {
        self.wait_until(0, patience).and_then(|()| self.check())
    }

    /// Until at most so many records are `left` on their way.
    fn wait_until(&self, left: i32, patience: &dyn Patience) -> Result<()> {
        let outage = || self.producer.watcher().outage();
        let (mut least, mut since) = (i32::MAX, Instant::now());
        loop {
            self.check()?;
            let count = self.producer.in_flight_count();
            if count <= left {
                return patience.waited(Duration::ZERO, &outage);
            }
            if count < least {
                (least, since) = (count, Instant::now());
            }
            patience.waited(since.elapsed(), &outage)?;
            // Ends the lingering of what is queued.
            _ = self.producer.flush(Duration::ZERO);
            std::thread::sleep(POLL_INTERVAL.max(since.elapsed().min(Duration::from_secs(1)) / 10));
        }
    }

    fn check(&self) -> Result<()> {
        self.producer.take_events();
        if let Some((_, reason)) = self.producer.client().fatal_error() {
            return Err(Error::transient(format!("the Kafka producer has failed: {reason}")));
        }
        let undelivered = self.producer.watcher().seen().undelivered.clone();
        undelivered.map_or(Ok(()), |(topic, error)| Err(failure(&format!("write to topic '{topic}'"))(error)))
    }
}

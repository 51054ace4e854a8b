//! The consumer of one task, and what it knows of its partitions' brokers.
//!
//! Invariant: the consumer's own events are taken on a clock, so that an outage shows, and nothing piles up,
//! however long the task is held up. librdkafka reconnects by itself, so an outage fails no task.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::consumer::Consumer as _;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::{Offset, TopicPartitionList};
use weir_dataflow::{Attempt, Error, Result, TaskContext, Trouble};

use super::Position;
use crate::kafka::Settings;
use crate::kafka::client::{Connection, Consumer, Statistics, Watcher, failure};

/// What one task fetches ahead, for all of its partitions, and the bounds for one of them.
const PREFETCH_KIB: u32 = 16 << 10;
const PARTITION_KIB: (u32, u32) = (128, 4 << 10);
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
/// A partition without a broker for less than this is only changing its leader.
const GRACE: Duration = Duration::from_secs(2);
const SILENCE_MICROS: i64 = 10_000_000;

/// By attempt and subtask.
#[derive(Default)]
pub(super) struct Sessions(Mutex<HashMap<(u64, u64, u32), Weak<Session>>>);

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Sessions")
    }
}

impl Sessions {
    /// The source has about so many `partitions`.
    pub fn of_task(
        &self,
        settings: &Settings,
        partitions: u32,
        context: &TaskContext,
    ) -> Result<Arc<Session>> {
        let (Attempt { epoch, number }, mut all) = (context.attempt, self.0.lock());
        all.retain(|_, session| session.strong_count() > 0);
        let known = all.entry((epoch, number, context.subtask)).or_default();
        if let Some(session) = known.upgrade() {
            return Ok(session);
        }
        let session =
            Arc::new(Session::new(settings, partitions.div_ceil(context.parallelism).max(1), context)?);
        *known = Arc::downgrade(&session);
        context.runtime.spawn(watch(known.clone()));
        Ok(session)
    }
}

/// What is known of a partition beside its records.
#[derive(Clone, Copy, Default)]
pub(super) struct Sight {
    pub is_reachable: bool,
    pub end: i64,
}

pub(super) struct Session {
    consumer: Arc<Consumer>,
    trouble: Trouble,
    /// Of the partitions that are being read.
    sights: Mutex<HashMap<String, HashMap<i32, Sight>>>,
}

impl Session {
    fn new(settings: &Settings, partitions: u32, context: &TaskContext) -> Result<Self> {
        let kibibytes = (PREFETCH_KIB / partitions).clamp(PARTITION_KIB.0, PARTITION_KIB.1);
        let [queued, records, fetched] =
            [kibibytes, kibibytes * 4, kibibytes.min(1024) * 1024].map(|number| number.to_string());
        let defaults = [
            ("auto.offset.reset", "error"),
            ("check.crcs", "true"),
            ("queued.max.messages.kbytes", &queued),
            ("queued.min.messages", &records),
            ("max.partition.fetch.bytes", &fetched),
            ("fetch.max.bytes", "52428800"),
            // A full queue sits out the fetch that follows, which may wait for partitions that are quiet.
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.wait.max.ms", "50"),
        ];
        let fixed = [
            // librdkafka assigns nothing without a group, which it never joins here.
            ("group.id", settings.properties.group.as_deref().unwrap_or("weir")),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("statistics.interval.ms", "500"),
        ];
        let consumer = Arc::new(settings.properties.client(&defaults, &fixed)?);
        Ok(Self { consumer, trouble: context.trouble.clone(), sights: Mutex::default() })
    }

    /// Starts to fetch a partition into a queue of its own, which wakes the task.
    pub fn assign(&self, at: &Position, context: &TaskContext) -> Result<PartitionQueue<Watcher>> {
        let queue = self.consumer.split_partition_queue(&at.topic, at.partition);
        let (mut queue, waker) =
            (queue.ok_or_else(|| Error::transient("it has no queue"))?, context.waker.clone());
        queue.set_nonempty_callback(move || waker.wake_by_ref());
        self.consumer.incremental_assign(&listed(at)?).map_err(failure("read a partition"))?;
        self.sights.lock().entry(at.topic.clone()).or_default().insert(at.partition, Sight::default());
        Ok(queue)
    }

    pub fn release(&self, at: &Position) -> Result<()> {
        self.sights.lock().get_mut(&at.topic).map(|sights| sights.remove(&at.partition));
        self.consumer.incremental_unassign(&listed(at)?).map_err(failure("stop reading a partition"))
    }

    /// The offset after all that has been taken from the partition's queue, transaction markers too.
    pub fn consumed(&self, at: &Position) -> Option<i64> {
        match self.consumer.position().ok()?.find_partition(&at.topic, at.partition)?.offset() {
            Offset::Offset(next) => Some(next),
            _ => None,
        }
    }

    pub fn sight(&self, at: &Position) -> Sight {
        self.sights
            .lock()
            .get(&at.topic)
            .and_then(|sights| sights.get(&at.partition).copied())
            .unwrap_or_default()
    }

    /// Returns whether every partition is reachable.
    fn update(&self, Statistics { brokers, topics }: Statistics) -> bool {
        let answers = brokers
            .into_values()
            .filter(|it| it.state == "UP" && (it.waitresp_cnt == 0 || it.rxidle < SILENCE_MICROS));
        let (answers, mut all) = (BTreeSet::from_iter(answers.map(|broker| broker.nodeid)), true);
        for (topic, sights) in &mut *self.sights.lock() {
            for (partition, sight) in sights {
                let known = topics.get(topic).and_then(|topic| topic.partitions.get(partition));
                sight.is_reachable = known.is_some_and(|it| it.broker >= 0 && answers.contains(&it.broker));
                sight.end = known.map_or(sight.end, |it| it.ls_offset);
                all &= sight.is_reachable;
            }
        }
        all
    }
}

impl Drop for Session {
    /// Closing a consumer takes a while, which no restart is to wait for.
    fn drop(&mut self) {
        self.trouble.set(None);
        let consumer = self.consumer.clone();
        _ = std::thread::Builder::new().name("kafka-close".into()).spawn(move || {
            while Arc::strong_count(&consumer) > 1 {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
    }
}

fn listed(at: &Position) -> Result<TopicPartitionList> {
    let (mut list, offset) = (TopicPartitionList::new(), at.next.map_or(Offset::Beginning, Offset::Offset));
    list.add_partition_offset(&at.topic, at.partition, offset).map_err(failure("read a partition"))?;
    Ok(list)
}

async fn watch(session: Weak<Session>) {
    let mut well_at = Instant::now();
    loop {
        tokio::time::sleep(WATCH_INTERVAL).await;
        let Some(session) = session.upgrade() else { return };
        session.consumer.take_events();
        let watcher = session.consumer.watcher();
        let Some(statistics) = watcher.seen().statistics.take() else { continue };
        if session.update(statistics) {
            well_at = Instant::now();
        }
        session.trouble.set((well_at.elapsed() > GRACE).then(|| watcher.outage().message));
    }
}

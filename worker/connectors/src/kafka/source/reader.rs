//! Reads one partition in batches.
//!
//! Invariant: every record that is taken from the queue is in the batch that the same call returns. The
//! partition counts as read to its end, and so may become idle, only while its broker answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use rdkafka::Message;
use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use weir_dataflow::{Backlog, Error, Read, Result, SplitReader, TaskContext};

use super::Position;
use super::decode::Decoding;
use super::session::Session;
use crate::kafka::client::{Watcher, failure};
use crate::stored;

const MAX_BATCH_BYTES: usize = 4 << 20;

pub(super) struct PartitionReader {
    /// Dropped before the session, which is to close the consumer.
    queue: PartitionQueue<Watcher>,
    session: Arc<Session>,
    at: Position,
    decoding: Decoding,
    batch_rows: usize,
    records_read: u64,
    /// Whether the end of the partition came after the last record.
    caught_up: bool,
    ended: bool,
}

impl PartitionReader {
    pub fn open(
        session: Arc<Session>,
        at: Position,
        decoding: Decoding,
        context: &TaskContext,
    ) -> Result<Self> {
        Ok(Self {
            queue: session.assign(&at, context)?,
            ended: at.stop.is_some_and(|stop| at.next.unwrap_or(0) >= stop),
            session,
            at,
            decoding,
            batch_rows: context.batch_rows,
            records_read: 0,
            caught_up: false,
        })
    }

    /// Returns how many records it took.
    fn take_records(&mut self) -> Result<usize> {
        let (mut records, mut bytes, stop) = (0, 0, self.at.stop.unwrap_or(i64::MAX));
        while records < self.batch_rows && bytes < MAX_BATCH_BYTES && !self.ended {
            match self.queue.poll(Duration::ZERO) {
                None => break,
                Some(Ok(record)) if record.offset() >= stop => self.ended = true,
                Some(Ok(record)) => {
                    let offset = record.offset();
                    self.decoding
                        .push(&record)
                        .map_err(|error| error.at(format_args!("{}, offset {offset}", self.place())))?;
                    (records, bytes) = (records + 1, bytes + record.key_len() + record.payload_len());
                    (self.at.next, self.caught_up, self.ended) =
                        (Some(offset + 1), false, offset + 1 >= stop);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    self.caught_up = true;
                    // The last offsets may hold only transaction markers, or have been compacted away.
                    self.ended = self.at.stop.is_some()
                        && (self.at.stop_exists
                            || self.session.consumed(&self.at).is_some_and(|next| next >= stop));
                }
                Some(Err(error)) => return Err(self.explain(error).at(self.place())),
            }
        }
        Ok(records)
    }

    fn place(&self) -> String {
        format!("topic '{}', partition {}", self.at.topic, self.at.partition)
    }

    fn explain(&self, error: KafkaError) -> Error {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AutoOffsetReset) {
            return failure("fetch")(error);
        }
        Error::invalid(format!(
            "offset {} is not in the partition, so its records were deleted before the job read them, or the topic \
             was made anew; to go on without them, set 'properties.auto.offset.reset' = 'earliest'",
            self.at.next.unwrap_or(0)
        ))
    }
}

impl SplitReader for PartitionReader {
    fn read(&mut self) -> Result<Read> {
        let records = self.take_records()?;
        self.records_read += records as u64;
        if records > 0 {
            return self.decoding.take(&self.at).map(Read::Rows).map_err(|error| error.at(self.place()));
        }
        if self.ended {
            return self.session.release(&self.at).map(|()| Read::End);
        }
        Ok(Read::Pending { until: Some(Instant::now() + Duration::from_secs(1)) })
    }

    fn aim_for(&mut self, rows: usize) {
        self.batch_rows = rows;
    }

    fn position(&self) -> Bytes {
        let next = match self.at.stop {
            Some(stop) if self.ended => self.at.next.max(Some(stop)).filter(|next| *next > 0),
            _ => self.session.consumed(&self.at).or(self.at.next),
        };
        stored::encode(&Position { next, ..self.at.clone() })
    }

    fn backlog(&self) -> Backlog {
        let sight = self.session.sight(&self.at);
        let end = sight.end.min(self.at.stop.unwrap_or(i64::MAX));
        let unread = self.at.next.map_or(0, |next| end - next).max(1) as u64;
        Backlog {
            read: self.records_read,
            unread: if self.caught_up && sight.is_reachable { 0 } else { unread },
        }
    }
}

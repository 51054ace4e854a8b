//! Reads topics. Each partition is a split, and the splits of one task share a consumer.
//!
//! Invariant: only checkpoints say where reading goes on. The group's offsets follow them, for those who watch.

mod decode;
mod enumerator;
mod facts;
mod group;
mod reader;
mod session;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::{DataType, SchemaRef};
use serde::{Deserialize, Serialize};
use weir_dataflow::{
    Committer, DEAD_LETTER, Enumerator, Error, Options, Result, Source, Split, SplitReader, TaskContext,
};

use self::decode::Decoding;
use self::enumerator::PartitionEnumerator;
pub(super) use self::facts::record_metadata;
use self::group::GroupCommitter;
use self::reader::PartitionReader;
use self::session::Sessions;
use super::{Settings, Topics};
use crate::stored;

/// A place in each partition.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    Earliest,
    Latest,
    Group,
    /// In milliseconds since 1970.
    Time(i64),
    /// By partition.
    Offsets(BTreeMap<i32, i64>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum BadRecords {
    Fail,
    Skip,
    DeadLetter,
}

#[derive(Debug)]
pub(super) struct Reading {
    start: Place,
    stop: Option<Place>,
    discovery: Option<Duration>,
    bad_records: BadRecords,
    commits_offsets: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Position {
    topic: String,
    partition: i32,
    /// The offset to read next. Without one, the earliest that there is by then.
    next: Option<i64>,
    stop: Option<i64>,
    /// Whether the partition had grown to `stop` when that was chosen.
    stop_exists: bool,
    /// How many partitions the source had when it found this one.
    among: u32,
}

impl Reading {
    pub fn from_options(topics: &Topics, upserts: bool, options: &mut Options) -> Result<Self> {
        let start = if upserts { Some(Place::Earliest) } else { place("scan.startup.", topics, options)? };
        let stop = place("scan.bounded.", topics, options)?;
        let discovery = options.take_duration("scan.topic-partition-discovery.interval")?;
        let handed_on = options.take_duration("properties.partition.discovery.interval.ms")?;
        let discovery = discovery.or(handed_on).unwrap_or(Duration::from_mins(5));
        let choices = [("fail", BadRecords::Fail), ("skip", BadRecords::Skip)];
        let bad_records = match (
            options.take_choice("scan.bad-records", &choices)?,
            options.take("scan.dead-letter.table"),
        ) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "'scan.bad-records' and 'scan.dead-letter.table' exclude each other; remove one",
                ));
            }
            (None, Some(_)) => BadRecords::DeadLetter,
            (chosen, None) => chosen.unwrap_or(BadRecords::Fail),
        };
        Ok(Self {
            start: start.unwrap_or(Place::Group),
            discovery: Some(discovery).filter(|interval| !interval.is_zero() && stop.is_none()),
            stop,
            bad_records,
            commits_offsets: options.take_bool("properties.commit.offsets.on.checkpoint")?.unwrap_or(true),
        })
    }
}

/// `prefix` is that of the options for the start, or for the end.
fn place(prefix: &str, topics: &Topics, options: &mut Options) -> Result<Option<Place>> {
    let is_start = prefix == "scan.startup.";
    options.within(prefix, |options| {
        let (has_time, has_offsets) = (options.has("timestamp-millis"), options.has("specific-offsets"));
        let time = options.take_with("timestamp-millis", |text| {
            text.trim().parse().ok().filter(|time| *time >= 0).ok_or("expected milliseconds since 1970")
        })?;
        let offsets = options.take_with("specific-offsets", |text| {
            offsets(text).ok_or("expected offsets such as 'partition:0,offset:42;partition:1,offset:300'")
        })?;
        let modes = [
            if is_start { ("earliest-offset", Some(Place::Earliest)) } else { ("unbounded", None) },
            ("latest-offset", Some(Place::Latest)),
            ("group-offsets", Some(Place::Group)),
            ("timestamp", Some(Place::Time(time.unwrap_or_default()))),
            ("specific-offsets", Some(Place::Offsets(offsets.unwrap_or_default()))),
        ];
        let is_given = options.has("mode");
        let needs = |what: String| Err(Error::invalid(format!("option '{prefix}mode' needs {what}")));
        match options.take_choice("mode", &modes)? {
            Some(Some(Place::Time(_))) if !has_time => needs(format!("'{prefix}timestamp-millis' beside it")),
            Some(Some(Place::Offsets(_))) if !has_offsets => {
                needs(format!("'{prefix}specific-offsets' beside it"))
            }
            Some(Some(Place::Offsets(_))) if topics.single().is_none() => {
                needs("a single topic for offsets".into())
            }
            // The value is not known yet.
            None if is_given => Ok(Some(Place::Latest)),
            chosen => Ok(chosen.flatten()),
        }
    })
}

fn offsets(text: &str) -> Option<BTreeMap<i32, i64>> {
    let pair = |text: &str| {
        let (partition, offset) = text.trim().strip_prefix("partition:")?.split_once(',')?;
        let offset =
            offset.trim().strip_prefix("offset:")?.trim().parse().ok().filter(|offset| *offset >= 0)?;
        Some((partition.trim().parse().ok()?, offset))
    };
    text.trim().trim_end_matches(';').split(';').map(pair).collect()
}

pub(super) fn metadata(settings: &Settings) -> Vec<(String, DataType)> {
    let of_value = settings.layout.value.format.metadata().map(|(key, it)| (format!("value.{key}"), it));
    let has_letters = settings.reading.bad_records == BadRecords::DeadLetter;
    let letters = has_letters.then(|| (DEAD_LETTER.into(), DataType::Struct(facts::letter_fields())));
    record_metadata().chain(of_value).chain(letters).collect()
}

#[derive(Debug)]
pub(super) struct KafkaSource {
    settings: Arc<Settings>,
    wanted: SchemaRef,
    sessions: Sessions,
}

impl KafkaSource {
    pub fn new(settings: Arc<Settings>, wanted: SchemaRef) -> Result<Self> {
        let Reading { start, stop, .. } = &settings.reading;
        if settings.properties.group.is_none() && (*start == Place::Group || *stop == Some(Place::Group)) {
            return Err(Error::invalid(
                "'group-offsets', which is the default 'scan.startup.mode', needs 'properties.group.id'; \
                 set that, or another mode such as 'earliest-offset'",
            ));
        }
        Decoding::new(&settings, &wanted, None)?;
        Ok(Self { settings, wanted, sessions: Sessions::default() })
    }
}

impl Source for KafkaSource {
    fn identity(&self) -> String {
        self.settings.identity()
    }

    fn is_bounded(&self) -> bool {
        self.settings.reading.stop.is_some()
    }

    fn retracts(&self) -> bool {
        self.emits_upserts() || self.settings.layout.value.format.retracts()
    }

    fn emits_upserts(&self) -> bool {
        self.settings.layout.upserts
    }

    fn committer(&self) -> Option<Box<dyn Committer>> {
        let commits = self.settings.reading.commits_offsets && self.settings.properties.group.is_some();
        commits.then(|| Box::new(GroupCommitter::new(self.settings.clone())) as _)
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(PartitionEnumerator::restore(self.settings.clone(), restored)?))
    }

    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        let mut position: Position = stored::decode(&split.position)?;
        position.stop = match position.stop {
            None if self.is_bounded() => {
                return Err(Error::invalid(
                    "the job first started without an end; remove 'scan.bounded.mode', or start the job afresh",
                ));
            }
            stop => stop.filter(|_| self.is_bounded()),
        };
        let session = self.sessions.of_task(&self.settings, position.among, context)?;
        let decoding = Decoding::new(&self.settings, &self.wanted, Some(context))?;
        Ok(Box::new(PartitionReader::open(session, position, decoding, context)?))
    }
}

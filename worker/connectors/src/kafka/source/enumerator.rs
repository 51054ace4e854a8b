//! Finds partitions, and where to start and to stop in each.
//!
//! Invariant: the startup mode holds only for the partitions of the first look. Any that comes later, also after
//! a restore, is read from its beginning, since all that is in it is new.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use rdkafka::consumer::Consumer as _;
use rdkafka::{Offset, TopicPartitionList};
use weir_dataflow::{Discovery, Enumerator, Error, Result, Split};

use super::{Place, Position};
use crate::kafka::client::{Connection, Consumer, TIMEOUT, blocking, failure};
use crate::kafka::{Settings, Topics};
use crate::stored;

/// The number of partitions of each topic.
type Counts = BTreeMap<String, i32>;

pub(super) struct PartitionEnumerator {
    settings: Arc<Settings>,
    /// `None` before the first look.
    known: Option<Counts>,
}

impl PartitionEnumerator {
    pub fn restore(settings: Arc<Settings>, restored: Option<&[u8]>) -> Result<Self> {
        Ok(Self { settings, known: restored.map(stored::decode).transpose()?.flatten() })
    }
}

impl Enumerator for PartitionEnumerator {
    fn discover(&mut self, _parallelism: u32) -> BoxFuture<'_, Result<Discovery>> {
        Box::pin(async move {
            let (settings, known) = (self.settings.clone(), self.known.clone());
            let again = settings.reading.discovery;
            if known.is_some() && settings.reading.stop.is_some() {
                return Ok(Discovery { splits: Vec::new(), again });
            }
            let (counts, positions) = blocking(move || look(&settings, known)).await?;
            self.known = Some(counts);
            let split = |at: Position| Split {
                id: format!("topic '{}', partition {}", at.topic, at.partition),
                position: stored::encode(&at),
                weight: 1,
            };
            Ok(Discovery { splits: positions.into_iter().map(split).collect(), again })
        })
    }

    fn snapshot(&self) -> Bytes {
        stored::encode(&self.known)
    }
}

fn look(settings: &Settings, known: Option<Counts>) -> Result<(Counts, Vec<Position>)> {
    let group = Vec::from_iter(settings.properties.group.as_deref().map(|group| ("group.id", group)));
    let fixed = [&group[..], &[("enable.auto.commit", "false")]].concat();
    let consumer: Consumer = settings.properties.client(&[], &fixed)?;
    let (is_first, mut counts) = (known.is_none(), known.unwrap_or_default());
    let mut new = Vec::new();
    for (topic, count) in current_counts(&settings.topics, &consumer)? {
        let known = counts.entry(topic.clone()).or_default();
        new.extend((*known..count).map(|partition| (topic.clone(), partition)));
        *known = count.max(*known);
    }
    let among = counts.values().sum::<i32>() as u32;
    let ranges = match is_first && !new.is_empty() {
        true => Offsets { settings, consumer: &consumer, partitions: &new }.ranges()?,
        false => vec![(None, None, false); new.len()],
    };
    let positions = new.into_iter().zip(ranges).map(|((topic, partition), (next, stop, stop_exists))| {
        Position { topic, partition, next, stop, stop_exists, among }
    });
    Ok((counts, positions.collect()))
}

fn current_counts(topics: &Topics, consumer: &Consumer) -> Result<Counts> {
    if let Topics::Listed(names) = topics {
        return names.iter().map(|name| Ok((name.clone(), consumer.partition_count(name)?))).collect();
    }
    let all = consumer.metadata(None)?;
    let matching = all.topics().iter().filter(|topic| topics.contains(topic.name()));
    Ok(matching.map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32)).collect())
}

/// Answers come in the order of `partitions`.
struct Offsets<'a> {
    settings: &'a Settings,
    consumer: &'a Consumer,
    partitions: &'a [(String, i32)],
}

type Range = (Option<i64>, Option<i64>, bool);

impl Offsets<'_> {
    /// The `next`, `stop` and `stop_exists` of each position.
    fn ranges(&self) -> Result<Vec<Range>> {
        let reading = &self.settings.reading;
        let (starts, stops) =
            (self.at(&reading.start)?, reading.stop.as_ref().map(|stop| self.at(stop)).transpose()?);
        let of_group = matches!(reading.start, Place::Offsets(_)) && self.settings.properties.group.is_some();
        let committed = of_group.then(|| self.at(&Place::Group)).transpose()?;
        let ends = self.at(&Place::Latest)?;
        let range = |(index, (topic, partition)): (usize, &(String, i32))| {
            let uncommitted = |remedy: &str| {
                Error::invalid(format!(
                    "the group has no offset for topic '{topic}', partition {partition}; {remedy}"
                ))
            };
            let next = match (&reading.start, starts[index]) {
                (Place::Time(_), None) => ends[index],
                (Place::Offsets(_), None) => committed.as_ref().and_then(|committed| committed[index]),
                (Place::Group, None) => {
                    match self.settings.properties.get("auto.offset.reset").map(str::to_lowercase).as_deref()
                    {
                        Some("earliest" | "smallest" | "beginning") => None,
                        Some("latest" | "largest" | "end") => ends[index],
                        _ => {
                            return Err(uncommitted(
                                "set 'properties.auto.offset.reset' to 'earliest' or 'latest'",
                            ));
                        }
                    }
                }
                (_, start) => start,
            };
            let stop = match (&reading.stop, stops.as_ref().and_then(|stops| stops[index])) {
                (Some(Place::Group), None) => return Err(uncommitted("choose another 'scan.bounded.mode'")),
                (Some(Place::Offsets(_)), None) => Some(0),
                (Some(_), None) => ends[index],
                (_, stop) => stop,
            };
            Ok((next, stop, stop <= ends[index]))
        };
        self.partitions.iter().enumerate().map(range).collect()
    }

    /// `None` where the place has no offset.
    fn at(&self, place: &Place) -> Result<Vec<Option<i64>>> {
        let (mut asked, failed) = (TopicPartitionList::new(), failure("look up offsets"));
        let time = if let Place::Time(time) = place { Offset::Offset(*time) } else { Offset::End };
        for (topic, partition) in self.partitions {
            asked.add_partition(topic, *partition).set_offset(time).map_err(&failed)?;
        }
        let answers = match place {
            Place::Earliest => return Ok(vec![None; self.partitions.len()]),
            Place::Offsets(given) => {
                if let Some(unknown) =
                    given.keys().find(|&&it| !(0..self.partitions.len() as i32).contains(&it))
                {
                    return Err(Error::invalid(format!(
                        "'specific-offsets' names partition {unknown}, which the topic lacks"
                    )));
                }
                return Ok(self
                    .partitions
                    .iter()
                    .map(|(_, partition)| given.get(partition).copied())
                    .collect());
            }
            Place::Group => self.consumer.committed_offsets(asked, TIMEOUT),
            Place::Latest | Place::Time(_) => self.consumer.offsets_for_times(asked, TIMEOUT),
        };
        let answers = answers.map_err(&failed)?;
        answers.elements().iter().try_for_each(|answer| answer.error()).map_err(&failed)?;
        let answers = answers.to_topic_map();
        let offset = |partition| match answers.get(partition) {
            Some(Offset::Offset(offset)) => Ok(Some(*offset)),
            _ if *place == Place::Latest => {
                Err(Error::transient("a partition's leader does not tell its end"))
            }
            _ => Ok(None),
        };
        self.partitions.iter().map(offset).collect()
    }
}

//! The events that runs have taken, each stored once under its key and number.
//!
//! Invariant: where runs have gaps, an event has a link for each way in which it was taken. A link counts
//! the runs that end in it and the links that lead to it, and the event is deleted with its last link. Runs
//! without gaps need no links: together they have all the events from the start of the oldest on.
//!
//! A batch works on copies, so an event that it both takes and gives up never reaches the cache.

use std::collections::hash_map::Entry;
use std::iter::once;
use std::ops::Range;

use foldhash::HashMap;
use weir_dataflow::key::Keys;
use weir_dataflow::{Error, Result};
use weir_state::{Address, Cache, Value};

use super::run::{EventNumber, Place, decode_numbers, encode_numbers};

pub struct Buffer<E> {
    cache: Cache<Record<E>>,
    /// The batch's distinct keys. Methods take a position in them.
    pub keys: Keys,
    copies: HashMap<(usize, EventNumber), Draft<E>>,
}

/// An event that is gone has neither a value nor links.
#[derive(Clone, Default)]
pub struct Record<E> {
    event: Option<E>,
    links: Vec<Link>,
    /// The links that have users.
    live: usize,
}

#[derive(Clone, Copy, Default)]
struct Link {
    users: i64,
    before: Option<Place>,
}

#[derive(Default)]
struct Draft<E> {
    record: Record<E>,
    is_changed: bool,
    /// The cache does not have the event.
    is_new: bool,
}

impl<E: Value + Clone> Buffer<E> {
    pub fn new(cache: Cache<Record<E>>) -> Self {
        Self { cache, keys: Keys::default(), copies: HashMap::default() }
    }

    pub fn get(&mut self, key: usize, event: EventNumber) -> Result<&E> {
        self.draft(key, event)?.record.event.as_ref().ok_or_else(missing)
    }

    /// Stores the event that has just come.
    pub fn insert(&mut self, key: usize, number: EventNumber, event: E) {
        let record = Record { event: Some(event), ..Record::default() };
        self.copies.insert((key, number), Draft { record, is_changed: true, is_new: true });
    }

    /// A new link of `event`, for a run whose use of `before` passes to it.
    pub fn link(&mut self, key: usize, event: EventNumber, before: Option<Place>) -> Result<usize> {
        let record = &mut self.draft(key, event)?.record;
        record.links.push(Link { users: 1, before });
        record.live += 1;
        Ok(record.links.len() - 1)
    }

    pub fn before(&mut self, key: usize, place: Place) -> Result<Option<Place>> {
        Ok(self.draft(key, place.event)?.record.links.get(place.link).ok_or_else(missing)?.before)
    }

    /// Changes the number of runs that end in `last`, and deletes the events that none has any more.
    pub fn add_users(&mut self, key: usize, mut last: Option<Place>, users: i64) -> Result<()> {
        while let Some(place) = last.filter(|_| users != 0) {
            let Draft { record, is_changed, .. } = self.draft(key, place.event)?;
            let link = record.links.get_mut(place.link).ok_or_else(missing)?;
            (link.users, *is_changed) = (link.users + users, true);
            if link.users > 0 {
                break;
            }
            last = link.before;
            record.live -= 1;
            if record.live == 0 {
                self.delete(key, place.event..place.event + 1);
            }
        }
        Ok(())
    }

    pub fn delete(&mut self, key: usize, events: Range<EventNumber>) {
        for event in events {
            if !self.copies.remove(&(key, event)).is_some_and(|draft| draft.is_new) {
                self.copies.insert((key, event), Draft { is_changed: true, ..Draft::default() });
            }
        }
    }

    /// Ends the batch, and hands its changes to the cache.
    pub fn close(&mut self) -> Result<()> {
        let changed = self.copies.drain().filter(|(_, draft)| draft.is_changed);
        let (places, records): (Vec<_>, Vec<_>) =
            changed.map(|((key, event), draft)| ((key, event.to_be_bytes()), draft.record)).unzip();
        let addresses = places.iter().map(|(key, part)| Address { key: self.keys.get(*key), part });
        self.cache.update(addresses, |loaded| {
            loaded.values.iter_mut().zip(records).for_each(|(value, record)| *value = record);
            Ok(())
        })
    }

    pub fn write_back(&mut self) -> Result<()> {
        self.cache.write_back()
    }

    fn draft(&mut self, key: usize, event: EventNumber) -> Result<&mut Draft<E>> {
        Ok(match self.copies.entry((key, event)) {
            Entry::Occupied(draft) => draft.into_mut(),
            Entry::Vacant(vacant) => {
                let address = Address { key: self.keys.get(key), part: &event.to_be_bytes() };
                let record = self.cache.update(once(address), |loaded| {
                    loaded.changed.fill(false);
                    Ok(loaded.values[0].clone())
                })?;
                vacant.insert(Draft { record, ..Draft::default() })
            }
        })
    }
}

fn missing() -> Error {
    Error::damaged(
        "an event of a partial match is missing from the state; restore from an earlier checkpoint",
    )
}

impl<E: Value> Value for Record<E> {
    fn is_empty(&self) -> bool {
        self.event.is_none()
    }

    fn heap_bytes(&self) -> usize {
        self.event.as_ref().map_or(0, E::heap_bytes) + self.links.capacity() * size_of::<Link>()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        self.event.iter().for_each(|event| event.encode(out));
        self.links.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let (event, links): (E, Vec<Link>) = (E::decode(input)?, Value::decode(input)?);
        Ok(Self { event: Some(event), live: links.iter().filter(|link| !link.is_empty()).count(), links })
    }
}

impl Value for Link {
    fn is_empty(&self) -> bool {
        self.users == 0
    }

    fn heap_bytes(&self) -> usize {
        0
    }

    fn encode(&self, out: &mut Vec<u8>) {
        let (event, link) = self.before.map_or((-1, 0), |before| (before.event, before.link as i64));
        encode_numbers([self.users, event, link], out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let [users, event, link] = decode_numbers(input)?;
        Ok(Self { users, before: (event >= 0).then_some(Place { event, link: link as usize }) })
    }
}

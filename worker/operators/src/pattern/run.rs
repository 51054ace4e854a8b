//! A partial match: where it stands in the automaton, and where its events are.
//!
//! Invariant: a run's size depends on the pattern, and not on the number of its events.

use weir_dataflow::Result;
use weir_state::Value;

use crate::aggregate::Accumulators;

/// A key's events are numbered as they come, from 0 whenever the key has had no run.
pub type EventNumber = i64;

#[derive(Clone, Default)]
pub struct Run {
    pub state: usize,
    /// The first event. The run that has none yet sorts after all others.
    pub start: EventNumber,
    pub start_time: i64,
    /// One for each step, up to the last that has an event.
    pub marks: Vec<Mark>,
    /// Running aggregates of the events. Only the judge reads them.
    pub sums: Vec<Accumulators>,
}

/// The events of one step.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub count: i64,
    pub first: EventNumber,
    pub last: Place,
}

/// An event, as a part of some runs that agree in all their events up to it.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub event: EventNumber,
    /// Which of the event's links in the buffer leads to the one before.
    pub link: usize,
}

impl Run {
    pub fn unstarted(state: usize) -> Self {
        Self { state, start: EventNumber::MAX, ..Self::default() }
    }

    pub fn last(&self) -> Option<Place> {
        self.marks.last().map(|mark| mark.last)
    }

    /// `None` if the step has no event.
    pub fn mark(&self, step: usize) -> Option<Mark> {
        self.marks.get(step).copied().filter(|mark| mark.count > 0)
    }

    pub fn deadline(&self, within: Option<i64>) -> Option<i64> {
        within.filter(|_| !self.marks.is_empty()).map(|within| self.start_time.saturating_add(within))
    }

    pub fn take(&mut self, step: usize, place: Place, time: i64) {
        if self.marks.is_empty() {
            (self.start, self.start_time) = (place.event, time);
        }
        self.marks.resize(step + 1, Mark { count: 0, first: place.event, last: place });
        let mark = &mut self.marks[step];
        (mark.count, mark.last) = (mark.count + 1, place);
    }
}

impl Value for Run {
    fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    fn heap_bytes(&self) -> usize {
        self.marks.capacity() * size_of::<Mark>() + self.sums.heap_bytes()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        encode_numbers([self.state as i64, self.start, self.start_time], out);
        self.marks.encode(out);
        self.sums.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let [state, start, start_time] = decode_numbers(input)?;
        let (marks, sums) = (Value::decode(input)?, Value::decode(input)?);
        Ok(Self { state: state as usize, start, start_time, marks, sums })
    }
}

impl Value for Mark {
    fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn heap_bytes(&self) -> usize {
        0
    }

    fn encode(&self, out: &mut Vec<u8>) {
        encode_numbers([self.count, self.first, self.last.event, self.last.link as i64], out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let [count, first, event, link] = decode_numbers(input)?;
        Ok(Self { count, first, last: Place { event, link: link as usize } })
    }
}

pub fn encode_numbers<const N: usize>(numbers: [i64; N], out: &mut Vec<u8>) {
    numbers.iter().for_each(|number| number.encode(out));
}

pub fn decode_numbers<const N: usize>(input: &mut &[u8]) -> Result<[i64; N]> {
    let mut numbers = [0; N];
    for number in &mut numbers {
        *number = i64::decode(input)?;
    }
    Ok(numbers)
}

//! What the automaton asks of whoever knows the events, and what it shows them of a run.

use std::ops::Range;

use weir_dataflow::Result;
use weir_state::Value;

use super::buffer::Buffer;
use super::run::{EventNumber, Place, Run};
use crate::aggregate::Accumulators;

/// Each names a step by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    /// The step accepts the event.
    Accepts(usize),
    /// The event ends the step's loop.
    Until(usize),
}

impl Condition {
    pub fn step(self) -> usize {
        let (Self::Accepts(step) | Self::Until(step)) = self;
        step
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Matched,
    TimedOut,
}

/// An event that is offered to a run.
pub struct Case<'a, E> {
    /// Counts the cases of a round from 0.
    pub number: usize,
    /// The event's position in its [`Arrivals`](super::Arrivals).
    pub index: usize,
    pub event: &'a E,
    pub time: i64,
}

/// Events are matched in rounds, which have at most one event of each key. A judge that is quicker on many
/// cases at once can hear of a whole round before it must answer.
pub trait Judge<E> {
    fn holds(&mut self, condition: Condition, case: &Case<E>, run: &mut Trail<E>) -> Result<bool>;

    /// `time` is that of the event that let the match out, or else the end of the time limit.
    fn report(&mut self, outcome: Outcome, time: i64, run: &mut Trail<E>) -> Result<()>;

    /// Whether to call the methods below.
    fn works_in_rounds(&self) -> bool {
        false
    }

    /// [`holds`](Self::holds) may be asked about these conditions. Negations are not among them.
    fn foresee(&mut self, _: &[Condition], _: &Case<E>, _: &mut Trail<E>) -> Result<()> {
        Ok(())
    }

    /// All the cases of the round have been foreseen.
    fn deliberate(&mut self) {}

    /// Ends the round. For each run that has taken an event and goes on: the step, the event and its sums.
    fn add_up(&mut self, _taken: &mut [(usize, &E, &mut Vec<Accumulators>)]) -> Result<()> {
        Ok(())
    }
}

/// The events that one run has taken. Only [`events`](Self::events) takes longer the more there are.
pub struct Trail<'a, E> {
    pub(super) run: &'a Run,
    pub(super) buffer: &'a mut Buffer<E>,
    pub(super) key: usize,
}

impl<E: Value + Clone> Trail<'_, E> {
    /// The same, for a shorter time.
    pub fn reborrow(&mut self) -> Trail<'_, E> {
        Trail { run: self.run, buffer: self.buffer, key: self.key }
    }

    pub fn count(&self, step: usize) -> usize {
        self.run.mark(step).map_or(0, |mark| mark.count as usize)
    }

    pub fn first(&mut self, step: usize) -> Result<Option<&E>> {
        self.run.mark(step).map(|mark| self.get(mark.first)).transpose()
    }

    pub fn last(&mut self, step: usize) -> Result<Option<&E>> {
        self.run.mark(step).map(|mark| self.get(mark.last.event)).transpose()
    }

    /// In their order.
    pub fn events(&mut self, step: usize) -> Result<Vec<E>> {
        let Some(mark) = self.run.mark(step) else { return Ok(Vec::new()) };
        let is_consecutive = mark.last.event - mark.first + 1 == mark.count;
        let (mut events, mut next) = (Vec::with_capacity(mark.count as usize), Some(mark.last));
        while let Some(place) = next.filter(|place| place.event >= mark.first) {
            events.push(self.get(place.event)?.clone());
            next = if is_consecutive {
                Some(Place { event: place.event - 1, ..place })
            } else {
                self.buffer.before(self.key, place)?
            };
        }
        events.reverse();
        Ok(events)
    }

    /// From the first event of `step`, or else of the run, to the last. It may have gaps if the pattern does.
    pub(super) fn span(&self, step: Option<usize>) -> Range<EventNumber> {
        match step {
            Some(step) => self.run.mark(step).map_or(0..0, |mark| mark.first..mark.last.event + 1),
            None => self.run.last().map_or(0..0, |last| self.run.start..last.event + 1),
        }
    }

    pub(super) fn get(&mut self, event: EventNumber) -> Result<&E> {
        self.buffer.get(self.key, event)
    }
}

//! The events of a match, and of a partial match as a condition sees it.

use std::cell::{Cell, RefCell};

use serde::{Deserialize, Serialize};
use weir_dataflow::{Error, Result};
use weir_operators::pattern::{Step, Trail};

use crate::state::Held;
use crate::{Data, Timestamp};

/// The events of a match, or of a partial match that has timed out, by the names of their steps.
///
/// # Panics
///
/// The methods that take a name panic if the pattern has no such step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match<T> {
    steps: Vec<(String, Vec<T>)>,
    time: Timestamp,
}

impl<T: Data> Match<T> {
    pub(super) fn read(steps: &[Step], time: i64, run: &mut Trail<Held<T>>) -> Result<Self> {
        let named =
            steps.iter().enumerate().map(|(at, step)| Ok((step.name.clone(), values(run.events(at)?))));
        Ok(Self { steps: named.collect::<Result<_>>()?, time: Timestamp(time) })
    }
}

impl<T> Match<T> {
    /// The events of a step, in order. One that was left out or not reached has none, and so has a negation.
    #[track_caller]
    pub fn events(&self, name: &str) -> &[T] {
        &self.steps[position(self.steps.iter().map(|(name, _)| name), name)].1
    }

    /// The first event of a step.
    #[track_caller]
    pub fn first(&self, name: &str) -> Option<&T> {
        self.events(name).first()
    }

    /// The last event of a step.
    #[track_caller]
    pub fn last(&self, name: &str) -> Option<&T> {
        self.events(name).last()
    }

    /// All events in order, each with the name of its step.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.steps.iter().flat_map(|(name, events)| events.iter().map(move |event| (name.as_str(), event)))
    }

    /// When the outcome was settled, on the pattern's clock: mostly the time of the last event. It is the end
    /// of the time limit if that had to pass, and later for a match that has waited for an earlier one to end.
    pub fn time(&self) -> Timestamp {
        self.time
    }
}

/// The events that a partial match has taken before the one under test. They are read from state, as copies.
///
/// # Panics
///
/// The methods panic if the pattern has no step of that name.
pub struct SoFar<'a, T> {
    steps: &'a [Step],
    time: Timestamp,
    run: RefCell<Trail<'a, Held<T>>>,
    /// A test cannot return an error, so the operator asks afterwards.
    failure: Cell<Option<Error>>,
}

impl<'a, T: Data> SoFar<'a, T> {
    pub(super) fn new(steps: &'a [Step], time: i64, run: Trail<'a, Held<T>>) -> Self {
        Self { steps, time: Timestamp(time), run: RefCell::new(run), failure: Cell::new(None) }
    }

    pub(super) fn close(self) -> Result<()> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }

    /// The time of the event under test, on the pattern's clock.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// How many events a step has.
    #[track_caller]
    pub fn count(&self, name: &str) -> usize {
        self.read(name, |run, step| Ok(run.count(step)))
    }

    /// The first event of a step.
    #[track_caller]
    pub fn first(&self, name: &str) -> Option<T> {
        self.read(name, |run, step| Ok(run.first(step)?.and_then(|held| held.value.clone())))
    }

    /// The last event of a step.
    #[track_caller]
    pub fn last(&self, name: &str) -> Option<T> {
        self.read(name, |run, step| Ok(run.last(step)?.and_then(|held| held.value.clone())))
    }

    /// All the events of a step, in order. Unlike the other methods, this takes longer the more there are.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<T> {
        self.read(name, |run, step| run.events(step).map(values))
    }

    #[track_caller]
    fn read<V: Default>(&self, name: &str, read: impl FnOnce(&mut Trail<Held<T>>, usize) -> Result<V>) -> V {
        let step = position(self.steps.iter().map(|step| &step.name), name);
        read(&mut self.run.borrow_mut(), step)
            .map_err(|error| self.failure.set(Some(error)))
            .unwrap_or_default()
    }
}

fn values<T>(events: Vec<Held<T>>) -> Vec<T> {
    events.into_iter().filter_map(|held| held.value).collect()
}

#[track_caller]
fn position<'a>(names: impl Iterator<Item = &'a String> + Clone, wanted: &str) -> usize {
    let Some(position) = names.clone().position(|name| name == wanted) else {
        panic!(
            "the pattern has no step `{wanted}`; its steps are: {}",
            Vec::from_iter(names.cloned()).join(", ")
        )
    };
    position
}

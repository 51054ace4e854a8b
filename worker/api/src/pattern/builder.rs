//! Builds a pattern a step at a time. Its type tells what kind the last step is, and so what may refine it.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;
use std::time::Duration;

use weir_dataflow::{Error, Result};
use weir_operators::pattern::{self as core, Automaton, Condition, Contiguity, Skip, Step};

use super::SoFar;
use crate::Data;
use crate::time::millis;

/// A sequence of named steps, each of which takes the events that meet its conditions.
///
/// Methods such as [`when`](Self::when) and [`times`](Self::times) refine the step that was added last, whose
/// kind is `Last`. Every event may begin a match, and may be in any number of them unless the pattern skips.
#[derive(Clone)]
#[must_use = "a pattern does nothing until a keyed stream looks for it"]
pub struct Pattern<T, Last = One> {
    pub(super) rules: Rules<T>,
    last: PhantomData<Last>,
}

/// A step of a [`Pattern`] that takes one event.
#[derive(Clone, Copy, Debug)]
pub enum One {}

/// A step of a [`Pattern`] that is repeated.
#[derive(Clone, Copy, Debug)]
pub enum Many {}

/// A step of a [`Pattern`] that says which events must not come.
#[derive(Clone, Copy, Debug)]
pub enum Absent {}

type Test<T> = Arc<dyn Fn(&T, &SoFar<T>) -> bool + Send + Sync>;
type SkipTo = fn(usize) -> Skip;

#[derive(Clone)]
pub(super) struct Rules<T> {
    pattern: core::Pattern,
    /// A skip to the step of this name, which may not have been added yet.
    skip_to: Option<(SkipTo, String)>,
    /// For each step, what its events must all meet, and what ends its loop if any does.
    tests: Vec<[Vec<Test<T>>; 2]>,
}

impl<T> Rules<T> {
    pub fn steps(&self) -> &[Step] {
        &self.pattern.steps
    }

    pub fn holds(&self, condition: Condition, event: &T, so_far: &SoFar<T>) -> bool {
        let [accepts, until] = &self.tests[condition.step()];
        match condition {
            Condition::Accepts(_) => accepts.iter().all(|test| test(event, so_far)),
            Condition::Until(_) => until.iter().any(|test| test(event, so_far)),
        }
    }

    pub fn compile(&self) -> Result<Automaton> {
        let mut pattern = self.pattern.clone();
        if let Some((skip_to, name)) = &self.skip_to {
            let unknown = || Error::invalid(format!("the pattern skips to `{name}`, and has no such step"));
            pattern.skip =
                skip_to(self.steps().iter().position(|step| step.name == *name).ok_or_else(unknown)?);
        }
        Automaton::new(pattern)
    }
}

impl<T: Data, Last> Pattern<T, Last> {
    /// Adds a step that takes the very next event.
    pub fn next(self, name: impl Into<String>) -> Pattern<T> {
        self.then(Step::new(name, Contiguity::Strict))
    }

    /// Adds a step that takes the first later event that it accepts.
    pub fn followed_by(self, name: impl Into<String>) -> Pattern<T> {
        self.then(Step::new(name, Contiguity::Relaxed))
    }

    /// Adds a step that takes any later event that it accepts. Each choice makes a match of its own.
    pub fn followed_by_any(self, name: impl Into<String>) -> Pattern<T> {
        self.then(Step::new(name, Contiguity::Any))
    }

    /// Adds a step that must not accept the very next event. At the end of a pattern, there must be such an event.
    pub fn not_next(self, name: impl Into<String>) -> Pattern<T, Absent> {
        self.then(Step { negated: true, ..Step::new(name, Contiguity::Strict) })
    }

    /// Adds a step that must accept no event until a later step takes one. At the end of a pattern it needs
    /// [`within`](Self::within), and the match is emitted when that time is up.
    pub fn not_followed_by(self, name: impl Into<String>) -> Pattern<T, Absent> {
        self.then(Step { negated: true, ..Step::new(name, Contiguity::Relaxed) })
    }

    /// Has the last step accept only the events that meet `test`, and those of earlier calls.
    pub fn when(self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.when_with(move |event, _| test(event))
    }

    /// Like [`when`](Self::when), for a test that also reads the events before this one in the partial match.
    pub fn when_with(self, test: impl Fn(&T, &SoFar<T>) -> bool + Send + Sync + 'static) -> Self {
        self.refine(|_, [accepts, _]| accepts.push(Arc::new(test)))
    }

    /// A whole match must last less than `limit`. A partial one times out that long after its first event.
    pub fn within(mut self, limit: Duration) -> Self {
        self.rules.pattern.within = Some(millis(limit));
        self
    }

    /// A match ends all others that began with the same event.
    ///
    /// With this or any other skip, a match is emitted only once none that began earlier can still end.
    pub fn skip_to_next(mut self) -> Self {
        (self.rules.pattern.skip, self.rules.skip_to) = (Skip::ToNext, None);
        self
    }

    /// A match ends all others that began with its last event or earlier, so matches do not overlap.
    pub fn skip_past_last_event(mut self) -> Self {
        (self.rules.pattern.skip, self.rules.skip_to) = (Skip::PastLast, None);
        self
    }

    /// A match ends all others that began before the first event of its step `name`, if that has any.
    pub fn skip_to_first(mut self, name: impl Into<String>) -> Self {
        self.rules.skip_to = Some((Skip::ToFirst, name.into()));
        self
    }

    /// A match ends all others that began before the last event of its step `name`, if that has any.
    pub fn skip_to_last(mut self, name: impl Into<String>) -> Self {
        self.rules.skip_to = Some((Skip::ToLast, name.into()));
        self
    }

    /// The job fails if one key has more partial matches than this. The default is 10,000. Each of them adds
    /// to the work for every event of that key.
    pub fn max_partial_matches(mut self, limit: usize) -> Self {
        self.rules.pattern.max_partial_matches = limit;
        self
    }

    fn then<Next>(mut self, step: Step) -> Pattern<T, Next> {
        self.rules.pattern.steps.push(step);
        self.rules.tests.push(Default::default());
        Pattern { rules: self.rules, last: PhantomData }
    }

    fn refine<Next>(mut self, change: impl FnOnce(&mut Step, &mut [Vec<Test<T>>; 2])) -> Pattern<T, Next> {
        let last = self.rules.tests.len() - 1;
        change(&mut self.rules.pattern.steps[last], &mut self.rules.tests[last]);
        Pattern { rules: self.rules, last: PhantomData }
    }
}

impl<T: Data> Pattern<T> {
    /// A pattern of one step. A step accepts every event until it has a condition.
    pub fn begin(name: impl Into<String>) -> Self {
        let rules = Rules { pattern: core::Pattern::new(Vec::new()), skip_to: None, tests: Vec::new() };
        Self { rules, last: PhantomData }.next(name)
    }

    /// Also matches without the last step.
    pub fn optional(self) -> Self {
        self.refine(|step, _| step.optional = true)
    }

    /// Has the last step take exactly `count` events.
    pub fn times(self, count: usize) -> Pattern<T, Many> {
        self.repeat(count..=count)
    }

    /// The same as `repeat(1..)`.
    pub fn one_or_more(self) -> Pattern<T, Many> {
        self.repeat(1..)
    }

    /// Has the last step take any number of events among `counts`, such as `2..=4` or `0..`, and makes a match
    /// for each. Events that the step does not accept may lie between its own.
    pub fn repeat(self, counts: impl RangeBounds<usize>) -> Pattern<T, Many> {
        let least = match counts.start_bound() {
            Bound::Included(&least) => least,
            Bound::Excluded(&below) => below.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let most = match counts.end_bound() {
            Bound::Included(&most) => Some(most),
            Bound::Excluded(&above) => Some(above.saturating_sub(1)),
            Bound::Unbounded => None,
        };
        self.refine(|step, _| {
            (step.least, step.most) = (least.max(1), most);
            step.optional |= least == 0;
        })
    }
}

impl<T: Data> Pattern<T, Many> {
    /// Also matches without the last step.
    pub fn optional(self) -> Self {
        self.refine(|step, _| step.optional = true)
    }

    /// Allows no other event between those of the last step.
    pub fn consecutive(self) -> Self {
        self.refine(|step, _| step.inner = Contiguity::Strict)
    }

    /// Lets the last step pass over events that it accepts, too. The partial matches then double with each.
    pub fn allow_combinations(self) -> Self {
        self.refine(|step, _| step.inner = Contiguity::Any)
    }

    /// Keeps the following step from taking, or passing over, an event that the last step accepts. So only the
    /// longest repetition goes on. At the end of a pattern this has no effect.
    pub fn greedy(self) -> Self {
        self.refine(|step, _| step.greedy = true)
    }

    /// Has the last step, which must have no upper bound, take nothing more from an event that meets `test` on.
    pub fn until(self, test: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.until_with(move |event, _| test(event))
    }

    /// Like [`until`](Self::until), for a test that also reads the events before this one in the partial match.
    pub fn until_with(self, test: impl Fn(&T, &SoFar<T>) -> bool + Send + Sync + 'static) -> Self {
        self.refine(|step, [_, until]| {
            step.until = true;
            until.push(Arc::new(test));
        })
    }
}

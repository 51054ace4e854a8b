//! What a pattern says, and which patterns are refused.

use std::fmt;

use weir_dataflow::{Error, Result};

/// The most partial matches that one key may have, unless the pattern says otherwise.
pub const MAX_PARTIAL_MATCHES: usize = 10_000;

const MAX_STEPS: usize = 250;

/// Each repetition up to a step's bound is a state of the automaton.
const MAX_REPETITIONS: usize = 10_000;

/// Which events may lie between two events of a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Contiguity {
    /// None.
    Strict,
    /// Those that the later one's step does not accept.
    Relaxed,
    /// Any, so each choice gives a match of its own.
    Any,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub name: String,
    /// Between the event before this step and its first.
    pub contiguity: Contiguity,
    /// The step takes no event, and one that it accepts ends the run: the very next if the contiguity is
    /// strict, and otherwise any until a later step takes one.
    pub negated: bool,
    /// The step may be left out, however many events it needs otherwise.
    pub optional: bool,
    pub least: usize,
    pub most: Option<usize>,
    /// Between the step's own events.
    pub inner: Contiguity,
    /// The next step neither takes nor passes an event that this one accepts.
    pub greedy: bool,
    /// The step has a [second condition](super::Condition::Until), which ends its loop.
    pub until: bool,
}

/// Which other runs a match ends. With any but `Nothing`, a match waits for the runs that began before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Skip {
    Nothing,
    /// Those that began with the same event.
    ToNext,
    /// Those that began with its last event or earlier.
    PastLast,
    /// Those that began before the first event of this step.
    ToFirst(usize),
    /// Those that began before the last event of this step.
    ToLast(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub steps: Vec<Step>,
    /// A run times out so many milliseconds after its first event, before it sees the events of that time.
    pub within: Option<i64>,
    pub skip: Skip,
    /// It is an error to skip to a step that has no event, or to the first event of the match.
    pub must_skip: bool,
    pub max_partial_matches: usize,
}

impl Step {
    /// Takes exactly one event.
    pub fn new(name: impl Into<String>, contiguity: Contiguity) -> Self {
        Self {
            name: name.into(),
            contiguity,
            negated: false,
            optional: false,
            least: 1,
            most: Some(1),
            inner: Contiguity::Relaxed,
            greedy: false,
            until: false,
        }
    }

    pub(super) fn forbids_any_later(&self) -> bool {
        self.negated && self.contiguity != Contiguity::Strict
    }

    /// What is wrong with this step, between `before` and `after`.
    fn flaw(&self, before: &[Self], after: &[Self]) -> Option<&'static str> {
        let follows_optional = before.last().is_none_or(|step| step.optional);
        let rest_is_optional = after.last().is_some_and(|last| last.optional)
            && after.iter().all(|step| step.optional || step.negated);
        Some(if before.iter().any(|step| step.name == self.name) {
            "appears twice; names must be unique"
        } else if self.least == 0 || self.most.is_some_and(|most| most < self.least) {
            "has bounds that no count fits; its upper bound must be at least 1, and at least its lower"
        } else if self.until && self.most.is_some() {
            "has an upper bound, so it takes no `until`; remove one of them"
        } else if self.greedy && self.inner == Contiguity::Any {
            "cannot both be greedy and allow combinations; remove one of them"
        } else if self.negated && (self.optional || self.most != Some(1)) {
            "is a negation, so it can be neither optional nor repeated"
        } else if self.negated && follows_optional {
            "is a negation, so it must follow a step that is not optional"
        } else if self.negated && self.contiguity == Contiguity::Strict && rest_is_optional {
            "is followed only by optional steps; remove them, or make one of them required"
        } else {
            return None;
        })
    }
}

impl Pattern {
    /// Has no time limit, and skips nothing.
    pub fn new(steps: Vec<Step>) -> Self {
        let max_partial_matches = MAX_PARTIAL_MATCHES;
        Self { steps, within: None, skip: Skip::Nothing, must_skip: false, max_partial_matches }
    }

    /// For a `state_schema` or an operator's id: all that decides the runs, with numbers in place of names.
    pub fn describe(&self) -> String {
        let numbered =
            self.steps.iter().zip(0..).map(|(step, at)| Step { name: format!("${at}"), ..step.clone() });
        Self { steps: numbered.collect(), ..self.clone() }.to_string()
    }

    /// The negation after the last step that takes events, if only time can tell that it is met.
    pub(super) fn open_end(&self) -> Option<&Step> {
        self.steps.iter().rev().take_while(|step| step.negated).find(|step| step.forbids_any_later())
    }

    pub fn check(&self) -> Result<()> {
        let refuse = |message: String| Err(Error::invalid(message));
        if !(1..=MAX_STEPS).contains(&self.steps.len()) {
            return refuse(format!("a pattern has from 1 to {MAX_STEPS} parts, not {}", self.steps.len()));
        }
        for (index, step) in self.steps.iter().enumerate() {
            if let Some(flaw) = step.flaw(&self.steps[..index], &self.steps[index + 1..]) {
                return refuse(format!("`{}` in the pattern {flaw}", step.name));
            }
        }
        let bounds = self.steps.iter().map(|step| step.most.unwrap_or(step.least));
        if bounds.fold(0, usize::saturating_add) > MAX_REPETITIONS {
            return refuse(format!(
                "the bounds in a pattern may add up to {MAX_REPETITIONS}; repeat without a bound, and count \
                 in a condition"
            ));
        }
        if let Skip::ToFirst(target) | Skip::ToLast(target) = self.skip
            && self.steps.get(target).is_none_or(|step| step.negated)
        {
            return refuse("a pattern can skip only to one of its parts that takes events".into());
        }
        match (self.within, self.open_end()) {
            (Some(..=0), _) => refuse("the time limit of a pattern must be at least a millisecond".into()),
            (None, Some(step)) => refuse(format!(
                "the pattern ends with the absence of `{}`, which needs a time limit; add `within`",
                step.name
            )),
            _ => Ok(()),
        }
    }
}

/// `A B+? C`, as in SQL. `~` marks relaxed contiguity, and `~~` any.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = |contiguity| ["", "~", "~~"][contiguity as usize];
        write!(f, "{}{}{}", gap(self.contiguity), if self.negated { "!" } else { "" }, self.name)?;
        match (self.optional, self.least, self.most) {
            (false, 1, Some(1)) => return Ok(()),
            (true, 1, Some(1)) => return f.write_str("?"),
            (false, 1, None) => f.write_str("+")?,
            (true, 1, None) => f.write_str("*")?,
            (optional, least, most) => {
                let most = most.map_or_else(String::new, |most| most.to_string());
                write!(f, "{{{}{least},{most}}}", if optional { "0|" } else { "" })?;
            }
        }
        let is_reluctant = !self.greedy && self.most != Some(self.least);
        let (reluctant, until) =
            (if is_reluctant { "?" } else { "" }, if self.until { " until" } else { "" });
        write!(f, "{reluctant}{}{until}", gap(self.inner))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", Vec::from_iter(self.steps.iter().map(Step::to_string)).join(" "))?;
        self.within.iter().try_for_each(|millis| write!(f, " within {millis} ms"))?;
        match self.skip {
            Skip::Nothing => Ok(()),
            Skip::ToNext => f.write_str(", skip to next"),
            Skip::PastLast => f.write_str(", skip past last"),
            Skip::ToFirst(step) => write!(f, ", skip to first {}", self.steps[step].name),
            Skip::ToLast(step) => write!(f, ", skip to last {}", self.steps[step].name),
        }
    }
}

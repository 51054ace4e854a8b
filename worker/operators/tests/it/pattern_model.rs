//! Random patterns, and their matches found without an automaton: by trying every later event for every step.

use std::ops::Range;

use rand::RngExt;
use rand::rngs::StdRng;
use weir_operators::pattern::{Condition, Contiguity, Outcome, Pattern, Skip, Step};

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub time: i64,
    /// Two bits for each step: one for its condition, and one for the end of its loop.
    pub bits: i64,
}

/// The step and the position of each event that a run has taken.
pub type Taken = Vec<(usize, usize)>;

/// What became of a run, and when.
pub type Report = (Outcome, i64, Taken);

#[derive(Clone, Debug)]
pub struct Model {
    pub pattern: Pattern,
    /// For each step, the one whose events its condition also looks at.
    pub looks_at: Vec<Option<usize>>,
}

impl Event {
    pub fn random(random: &mut StdRng, time: i64) -> Self {
        let bit = |at| i64::from(random.random_bool(if at % 2 == 0 { 0.5 } else { 0.15 })) << at;
        Self { time, bits: (0..12).map(bit).sum() }
    }
}

impl Model {
    pub fn random(random: &mut StdRng) -> Self {
        loop {
            let steps = Vec::from_iter((0..random.random_range(1..=4)).map(|at| random_step(random, at)));
            let (count, mut pattern) = (steps.len(), Pattern::new(steps));
            let target = random.random_range(0..count);
            let skips = [Skip::ToNext, Skip::PastLast, Skip::ToFirst(target), Skip::ToLast(target)];
            pattern.skip = skips.get(random.random_range(0..8)).copied().unwrap_or(Skip::Nothing);
            // A time limit lets every match out in the end.
            pattern.within = Some(if random.random() { random.random_range(1..8) } else { 1000 });
            let is_plain_after = |at: usize| {
                let mut later = pattern.steps[at + 1..].iter();
                let next = later.find(|step| !step.negated || step.contiguity == Contiguity::Strict);
                next.is_none_or(|next| !next.optional && !next.negated)
            };
            if pattern.check().is_ok() && (0..count).all(|at| !pattern.steps[at].greedy || is_plain_after(at))
            {
                let looks_at =
                    (0..count).map(|at| random.random_bool(0.3).then(|| random.random_range(0..=at)));
                return Self { looks_at: looks_at.collect(), pattern };
            }
        }
    }

    /// `earlier` has the bits of the events of the step that the condition looks at.
    pub fn says(condition: Condition, bits: i64, earlier: &[i64]) -> bool {
        let bit = 2 * condition.step() + usize::from(matches!(condition, Condition::Until(_)));
        bits >> bit & 1 == 1 && (earlier.is_empty() || (earlier.iter().sum::<i64>() + bits) % 5 != 0)
    }

    /// All matches and all runs that time out, with their times, as if the pattern skipped nothing.
    pub fn outcomes(&self, events: &[Event]) -> Vec<Report> {
        let mut found = Vec::new();
        for (start, first) in events.iter().enumerate() {
            let deadline = first.time + self.pattern.within.unwrap();
            let events = &events[..events.partition_point(|event| event.time < deadline)];
            Search { model: self, steps: &self.pattern.steps, events, deadline, taken: Vec::new() }
                .extend(start, &mut found);
        }
        found
    }

    /// The position from which a match may begin after `taken`.
    pub fn resume(&self, taken: &Taken) -> usize {
        let of = |wanted| taken.iter().filter(move |&&(step, _)| step == wanted).map(|&(_, event)| event);
        match self.pattern.skip {
            Skip::Nothing => 0,
            Skip::ToNext => taken[0].1 + 1,
            Skip::PastLast => taken[taken.len() - 1].1 + 1,
            Skip::ToFirst(step) => of(step).min().unwrap_or(0),
            Skip::ToLast(step) => of(step).max().unwrap_or(0),
        }
    }
}

fn random_step(random: &mut StdRng, at: usize) -> Step {
    let mut contiguity =
        || [Contiguity::Strict, Contiguity::Relaxed, Contiguity::Any][random.random_range(0..3)];
    let step = Step { inner: contiguity(), ..Step::new(format!("s{at}"), contiguity()) };
    let (least, most) = match random.random_range(0..8) {
        0 | 1 => return Step { negated: true, ..step },
        2 | 3 => (1, Some(1)),
        4 => (2, Some(2)),
        5 => (random.random_range(1..=2), Some(3)),
        _ => (random.random_range(1..=2), None),
    };
    let (greedy, until) =
        (most != Some(least) && random.random_bool(0.3), most.is_none() && random.random_bool(0.3));
    Step { least, most, greedy, until, optional: random.random_bool(0.25), ..step }
}

/// One run, and the events before its deadline.
#[derive(Clone)]
struct Search<'a> {
    model: &'a Model,
    steps: &'a [Step],
    events: &'a [Event],
    deadline: i64,
    taken: Taken,
}

impl Search<'_> {
    /// Tries each way to go on with the events from `next`.
    fn extend(&self, next: usize, found: &mut Vec<Report>) {
        let end = if self.taken.is_empty() { next + 1 } else { self.events.len() };
        for (step, event) in self.successors().flat_map(|step| (next..end).map(move |event| (step, event))) {
            let fits = self.accepts(step, event) && !self.ends_loop(step, event);
            if !fits || !self.waits(step, next..event) || !self.may_reach(step, next..event + 1) {
                continue;
            }
            let longer = Self { taken: [&self.taken[..], &[(step, event)]].concat(), ..self.clone() };
            let later = &self.steps[step + 1..];
            let is_skipped = |it: &Step| it.optional || (it.negated && it.contiguity != Contiguity::Strict);
            if longer.has_enough()
                && later.iter().all(is_skipped)
                && later.last().is_none_or(|it| it.optional)
            {
                found.push((Outcome::Matched, self.events[event].time, longer.taken.clone()));
            }
            if !self.is_forbidden(event..event + 1) {
                longer.extend(event + 1, found);
                longer.conclude(event + 1..self.events.len(), found);
            }
        }
    }

    /// What becomes of the run if it takes none of the `rest`.
    fn conclude(&self, rest: Range<usize>, found: &mut Vec<Report>) {
        let (after, end) = (&self.steps[self.ahead()..], self.steps.len());
        let ends_in_negations = self.has_enough() && !after.is_empty() && after.iter().all(|it| it.negated);
        let is_open = ends_in_negations && after.iter().any(|it| it.contiguity != Contiguity::Strict);
        let mut report = |outcome, time| found.push((outcome, time, self.taken.clone()));
        if is_open && !self.is_forbidden(rest.clone()) && self.may_reach(end, rest.clone()) {
            report(Outcome::Matched, self.deadline);
        } else if ends_in_negations && !is_open && !rest.is_empty() && self.may_reach(end, rest.clone()) {
            report(Outcome::Matched, self.events[rest.start].time);
        }
        let mut waiting =
            self.successors().filter(|&it| self.waits(it, rest.clone()) && self.may_reach(it, rest.clone()));
        if if rest.is_empty() && ends_in_negations { !is_open } else { waiting.next().is_some() } {
            report(Outcome::TimedOut, self.deadline);
        }
    }

    /// The steps that may take the next event.
    fn successors(&self) -> impl Iterator<Item = usize> {
        let last = self.ahead().checked_sub(1);
        let again = last.filter(|&last| self.steps[last].most.is_none_or(|most| self.count(last) < most));
        let later = (self.ahead()..self.steps.len()).filter(move |&step| {
            let skipped = &self.steps[self.ahead()..step];
            self.has_enough()
                && !self.steps[step].negated
                && skipped.iter().all(|it| it.optional || it.negated)
        });
        again.into_iter().chain(later)
    }

    /// Whether `step` lets all of `gap` pass.
    fn waits(&self, step: usize, mut gap: Range<usize>) -> bool {
        let contiguity =
            if step < self.ahead() { self.steps[step].inner } else { self.steps[step].contiguity };
        !self.is_forbidden(gap.clone())
            && gap.all(|event| match contiguity {
                _ if step < self.ahead() && self.ends_loop(step, event) => false,
                Contiguity::Strict => false,
                Contiguity::Relaxed => !self.accepts(step, event),
                Contiguity::Any => true,
            })
    }

    /// Whether strict negations, and a greedy step before `step`, allow `events` after the run's last.
    fn may_reach(&self, step: usize, mut events: Range<usize>) -> bool {
        let next = events.start;
        let mut strict = self.negations().filter(|&it| self.steps[it].contiguity == Contiguity::Strict);
        let before = (0..step).rfind(|&it| !self.steps[it].negated).filter(|_| step >= self.ahead());
        let greedy = before.filter(|&it| self.steps[it].greedy);
        events.is_empty()
            || (!(self.has_enough() && strict.any(|it| self.accepts(it, next)))
                && greedy.is_none_or(|it| {
                    self.ends_loop(it, next) || !events.any(|event| self.accepts(it, event))
                }))
    }

    fn is_forbidden(&self, events: Range<usize>) -> bool {
        let mut relaxed = self.negations().filter(|&it| self.steps[it].contiguity != Contiguity::Strict);
        relaxed.any(|step| events.clone().any(|event| self.accepts(step, event)))
    }

    fn negations(&self) -> impl Iterator<Item = usize> {
        (self.ahead()..self.steps.len()).take_while(|&step| self.steps[step].negated)
    }

    /// The first step after all that have events.
    fn ahead(&self) -> usize {
        self.taken.last().map_or(0, |&(step, _)| step + 1)
    }

    fn count(&self, step: usize) -> usize {
        self.taken.iter().filter(|it| it.0 == step).count()
    }

    fn has_enough(&self) -> bool {
        self.taken.last().is_none_or(|&(step, _)| self.count(step) >= self.steps[step].least)
    }

    fn accepts(&self, step: usize, event: usize) -> bool {
        self.says(Condition::Accepts(step), event)
    }

    fn ends_loop(&self, step: usize, event: usize) -> bool {
        self.steps[step].until && self.says(Condition::Until(step), event)
    }

    fn says(&self, condition: Condition, event: usize) -> bool {
        let earlier = self.taken.iter().filter(|it| Some(it.0) == self.model.looks_at[condition.step()]);
        Model::says(
            condition,
            self.events[event].bits,
            &Vec::from_iter(earlier.map(|it| self.events[it.1].bits)),
        )
    }
}

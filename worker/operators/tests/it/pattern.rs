//! The automaton, in an operator whose events are numbers.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, EventTime, Operator, OperatorContext, OperatorFactory, Output, Result};
use weir_operators::pattern::Contiguity::{Any, Relaxed, Strict};
use weir_operators::pattern::{
    Arrivals, Automaton, Case, Condition, Judge, Matcher, Outcome, Pattern, Skip, Step, Trail,
};

use crate::harness::{Harness, Input, Setup};
use crate::pattern_model::{Event, Model, Report};
use crate::rows::schema;

/// The columns of a row: key, time, position among the key's events, and bits.
type Numbers = Vec<i64>;

/// Takes down what is reported, with its key.
#[derive(Clone, Debug)]
struct Recorder {
    model: Model,
    reports: Arc<Mutex<Vec<(i64, Report)>>>,
}

impl Judge<Numbers> for Recorder {
    fn holds(
        &mut self,
        condition: Condition,
        case: &Case<Numbers>,
        run: &mut Trail<Numbers>,
    ) -> Result<bool> {
        let Some(step) = self.model.looks_at[condition.step()] else {
            return Ok(Model::says(condition, case.event[3], &[]));
        };
        let earlier = run.events(step)?;
        assert_eq!(run.count(step), earlier.len());
        assert_eq!(run.first(step)?, earlier.first());
        assert_eq!(run.last(step)?, earlier.last());
        Ok(Model::says(condition, case.event[3], &Vec::from_iter(earlier.iter().map(|event| event[3]))))
    }

    fn report(&mut self, outcome: Outcome, time: i64, run: &mut Trail<Numbers>) -> Result<()> {
        let (mut key, mut taken) = (0, Vec::new());
        for step in 0..self.model.pattern.steps.len() {
            for event in run.events(step)? {
                key = event[0];
                taken.push((step, event[2] as usize));
            }
        }
        self.reports.lock().unwrap().push((key, (outcome, time, taken)));
        Ok(())
    }
}

impl OperatorFactory for Recorder {
    fn state_schema(&self) -> Option<String> {
        Some(self.model.pattern.describe())
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let automaton = Arc::new(Automaton::new(self.model.pattern.clone())?);
        Ok(Box::new(Recording(self.clone(), Matcher::new(automaton, &context)?)))
    }
}

struct Recording(Recorder, Matcher<Numbers>);

impl Operator for Recording {
    fn process(&mut self, _: usize, batch: Batch, _: &mut dyn Output) -> Result<()> {
        let (columns, mut arrivals) = (batch.rows().columns(), Arrivals::default());
        for (row, key) in Keys::encode(&columns[..1], batch.len())?.iter().enumerate() {
            let event = Vec::from_iter(columns.iter().map(|it| it.as_primitive::<Int64Type>().value(row)));
            arrivals.push(key, event[1], event);
        }
        self.1.hold(arrivals)
    }

    fn advance(&mut self, watermark: EventTime, _: &mut dyn Output) -> Result<EventTime> {
        while let Some(due) = self.1.due(watermark, Ord::cmp)? {
            self.1.feed(&due, &mut self.0)?;
        }
        self.1.expire(watermark, &mut self.0).map(|()| watermark)
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.1.write_back()
    }
}

fn start(model: &Model, setup: Setup) -> (Harness, Recorder) {
    let recorder = Recorder { model: model.clone(), reports: Arc::default() };
    let input = Input { schema: schema(vec![DataType::Int64; 4]), keys: vec![0] };
    (Harness::new(recorder.clone(), vec![input], setup), recorder)
}

fn plain(steps: Vec<Step>) -> Model {
    Model { looks_at: vec![None; steps.len()], pattern: Pattern::new(steps) }
}

/// The event at `position`, which is also its time. The steps that are `accepting` accept it.
fn line(position: usize, accepting: &[usize]) -> String {
    format!(
        "+I | 0 | {position} | {position} | {}",
        accepting.iter().map(|step| 1 << (2 * step)).sum::<i64>()
    )
}

/// Runs random events of three keys through a random pattern, out of order and in random batches.
fn agrees_with_the_model(seed: u64, is_disturbed: bool) {
    let random = &mut StdRng::seed_from_u64(seed);
    let model = Model::random(random);
    let (mut job, recorder) =
        start(&model, if is_disturbed { Setup::random(random) } else { Setup::default() });
    let (mut events, mut lines) = ([const { Vec::new() }; 3], Vec::new());
    for (key, events) in events.iter_mut().enumerate() {
        let mut time = -3;
        for position in 0..9 {
            time += random.random_range(0..3);
            events.push(Event::random(random, time));
            let arrives = time - random.random_range(0..4);
            lines.push((arrives, format!("+I | {key} | {time} | {position} | {}", events[position].bits)));
        }
    }
    lines.sort();
    while !lines.is_empty() {
        let batch = Vec::from_iter(lines.drain(..random.random_range(1..=lines.len().min(6))).map(|it| it.1));
        job.push(&batch).advance(lines.first().map_or(i64::MAX, |next| next.0 - 1));
        if is_disturbed {
            job.disturb(random);
        }
    }
    let reports = recorder.reports.lock().unwrap();
    for (key, events) in (0..).zip(&events) {
        let reported = reports.iter().filter(|it| it.0 == key).map(|it| it.1.clone()).collect();
        compare(
            &model,
            model.outcomes(events),
            reported,
            &format!("seed {seed}, key {key}: {}", model.pattern),
        );
    }
    assert!(!is_disturbed || job.stored_entries() == 0, "seed {seed} leaves state behind");
}

fn compare(model: &Model, expected: Vec<Report>, reported: Vec<Report>, case: &str) {
    let split = |all: Vec<Report>| all.into_iter().partition::<Vec<_>, _>(|it| it.0 == Outcome::Matched);
    let ((mut matches, timeouts), (mut reported, timed_out)) = (split(expected), split(reported));
    // A run that waits for two steps at once times out twice.
    let (timeouts, timed_out) = (BTreeSet::from_iter(timeouts), BTreeSet::from_iter(timed_out));
    if model.pattern.skip == Skip::Nothing {
        matches.sort();
        reported.sort();
        assert_eq!((reported, timed_out), (matches, timeouts), "{case}");
        return;
    }
    // Each match is one of those that begin first, among those that the earlier ones have left.
    for (_, time, taken) in reported {
        let first = matches.iter().map(|it| it.2[0].1).min();
        let found = matches.iter().position(|it| it.2 == taken && it.1 <= time && Some(taken[0].1) == first);
        matches.remove(found.unwrap_or_else(|| panic!("{case} does not match {taken:?} next")));
        matches.retain(|it| it.2[0].1 >= model.resume(&taken));
    }
    assert_eq!(matches, [], "{case}");
    assert!(timed_out.is_subset(&timeouts), "{case}");
}

#[test]
fn random_patterns_match_what_a_brute_force_search_finds() {
    (0..1000).for_each(|seed| agrees_with_the_model(seed, false));
}

#[test]
fn matches_survive_restores_and_rescales_and_leave_no_state_behind() {
    (1000..1080).for_each(|seed| agrees_with_the_model(seed, true));
}

#[test]
fn an_event_is_stored_once_and_only_while_a_run_has_it() {
    let steps = [Step::new("a", Strict), Step::new("b", Relaxed), Step::new("c", Strict)];
    let (mut job, recorder) = start(&plain(steps.into()), Setup::default());
    job.push(&[line(0, &[0]), line(1, &[0]), line(2, &[]), line(3, &[0]), line(4, &[1])]).advance(4);
    // The key's runs, and the four events that the three have between them.
    assert_eq!(job.stored_entries(), 1 + 4);
    job.checkpoint_and_restore(Setup::default()).push(&[line(5, &[0, 2])]).advance(5);
    assert_eq!(recorder.reports.lock().unwrap().len(), 3);
    assert_eq!(job.stored_entries(), 1 + 1);
}

#[test]
fn a_long_match_with_gaps_takes_time_in_proportion_to_its_length() {
    let middle = Step { most: None, greedy: true, ..Step::new("b", Relaxed) };
    let model = plain(vec![Step::new("a", Strict), middle, Step::new("c", Relaxed)]);
    let (mut job, recorder) = start(&model, Setup { cache_bytes: 1 << 16, ..Setup::default() });
    job.push(&[line(0, &[0])]);
    for batch in Vec::from_iter((1..30_000).map(|at| line(at, &[1][..at % 2]))).chunks(100) {
        job.push(batch).advance(batch[0].split(" | ").nth(2).unwrap().parse::<i64>().unwrap() - 1);
    }
    job.push(&[line(30_000, &[2])]).advance(30_000);
    let reports = recorder.reports.lock().unwrap();
    assert_eq!(Vec::from_iter(reports.iter().map(|(_, (_, _, taken))| taken.len())), [15_002]);
}

#[test]
#[should_panic = "one key has more than 10000 partial matches of the pattern (a+?~~ b); give it a time limit"]
fn runs_that_double_with_each_event_are_refused_at_the_limit() {
    let model =
        plain(vec![Step { most: None, inner: Any, ..Step::new("a", Strict) }, Step::new("b", Strict)]);
    start(&model, Setup::default()).0.push(&Vec::from_iter((0..64).map(|at| line(at, &[0])))).advance(64);
}

#[test]
fn patterns_that_make_no_sense_are_refused() {
    let (a, b) = (Step::new("a", Strict), Step::new("b", Relaxed));
    let not = |contiguity| Step { negated: true, ..Step::new("n", contiguity) };
    let optional = |step: &Step| Step { optional: true, ..step.clone() };
    for (steps, words) in [
        (vec![], "from 1 to 250 parts"),
        (vec![a.clone(), a.clone()], "`a` in the pattern appears twice"),
        (vec![Step { least: 3, most: Some(2), ..a.clone() }], "upper bound must be at least"),
        (vec![Step { least: usize::MAX, most: None, ..a.clone() }, b.clone()], "may add up to 10000"),
        (vec![Step { until: true, ..a.clone() }], "takes no `until`"),
        (vec![optional(&a), not(Relaxed), b.clone()], "must follow a step that is not optional"),
        (vec![a.clone(), not(Strict), optional(&b)], "followed only by optional steps"),
        (vec![a.clone(), not(Relaxed)], "needs a time limit"),
    ] {
        let message = Automaton::new(Pattern::new(steps)).unwrap_err().message;
        assert!(message.contains(words), "{message}");
    }
}

//! Adds the step for a process function to a job.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use weir_dataflow::{self as dataflow, Batch, EventTime, Operator, Output};

use super::operator::{Keying, Processing, Rules};
use super::{BroadcastProcess, Process, Unkeyed};
use crate::batch::Reading;
use crate::each::{SCHEMA_SEPARATOR, operator};
use crate::keyed::KeyOf;
use crate::plan::{Link, Step};
use crate::records::{self, Intake, MAIN};
use crate::state::{CheckKey, Declarations, States};
use crate::{Data, Key, KeyedStream, Stream, data};

/// The version of the layout of all state that [`States`] declares, and of timers.
const FORMAT: u32 = 1;

pub(crate) struct Recipe<'a, K, T, F: Process<T, K>> {
    kind: &'static str,
    input: &'a Stream<T>,
    links: Vec<Link>,
    key_of: KeyOf<K, T>,
    keying: Option<Keying<K>>,
    check_key: CheckKey,
    most_tasks: Option<u32>,
    rules: Option<Rules<F, K, T>>,
    /// As in [`Reading`].
    lag: Option<i64>,
}

impl<'a, T: Data, F: Process<T>> Recipe<'a, Unkeyed, T, F> {
    pub fn unkeyed(kind: &'static str, input: &'a Stream<T>) -> Self {
        let key_of = Arc::new(|_: &T| Unkeyed);
        Self {
            kind,
            input,
            links: input.links(),
            key_of,
            keying: None,
            check_key: |_| Ok(()),
            most_tasks: None,
            rules: None,
            lag: None,
        }
    }
}

impl<'a, K: Key, T: Data, F: Process<T, K>> Recipe<'a, K, T, F> {
    pub fn keyed(kind: &'static str, input: &'a KeyedStream<K, T>) -> Self {
        let KeyedStream { stream, key_of, most_tasks } = input;
        let (links, key_of, most_tasks) = (input.links(), key_of.clone(), *most_tasks);
        Self {
            kind,
            input: stream,
            links,
            key_of,
            keying: Some(data::decode_key),
            check_key: data::check_key::<K>,
            most_tasks,
            rules: None,
            lag: Some(1),
        }
    }

    /// In batch mode, fires a timer only after the records of the next millisecond, if `waits`.
    pub fn waiting_for_neighbours(self, waits: bool) -> Self {
        Self { lag: Some(1 + i64::from(waits)), ..self }
    }
}

impl<K: 'static, T: Data, F: Process<T, K>> Recipe<'_, K, T, F> {
    #[track_caller]
    pub fn with_rules<Rule: Data>(mut self, rules: &Stream<Rule>) -> Self
    where
        F: BroadcastProcess<T, Rule, K>,
    {
        if self.input.is_of_one_job_with(rules) {
            self.rules = Some(Rules { first_input: self.links.len(), read: Processing::read_rules::<Rule> });
            let ends = rules.plan.borrow().ends(&rules.links());
            let rules = if rules.is_timed || ends { rules.clone() } else { timeless(rules) };
            self.links.extend(rules.broadcast().links());
        }
        self
    }

    #[track_caller]
    pub fn build(self, declare: impl FnOnce(&mut States<K>) -> F) -> Stream<F::Out> {
        let Self { kind, input, links, key_of, keying, check_key, most_tasks, rules, lag } = self;
        let mut declarations = Declarations::new(check_key);
        let function = declare(&mut States::new(&mut declarations));
        if let Err(mistake) = declarations.check() {
            input.refuse(mistake);
        }
        let head = format!("{kind} v{FORMAT}{}", if keying.is_some() { " by key" } else { "" });
        let parts = Vec::from_iter([head].into_iter().chain(declarations.describe()));
        let schema = (keying.is_some() || parts.len() > 1).then(|| parts.join(SCHEMA_SEPARATOR));
        let reading = Reading {
            is_batch: input.is_batch(),
            lag: lag.filter(|_| input.is_batch() && input.is_timed),
            first_broadcast: rules.map_or(links.len(), |rules| rules.first_input),
        };
        let step = Step::new(kind, links, move |intake| {
            reading.operator(schema, move |context| {
                let input = (intake, key_of.clone(), keying, reading.lag);
                Processing::new(function.clone(), input, rules, &declarations, context)
            })
        });
        input.then(Step { most_tasks, has_side_outputs: true, ..step })
    }
}

/// The same records, behind the final watermark, so that they hold no step's time back.
#[track_caller]
fn timeless<T: Data>(stream: &Stream<T>) -> Stream<T> {
    stream.then(Step::new("Rules", stream.links(), |intake| {
        operator(None, move |_| Ok(Timeless::<T> { intake, has_started: false, records: PhantomData }))
    }))
}

struct Timeless<T> {
    intake: Intake,
    has_started: bool,
    records: PhantomData<T>,
}

impl<T: Data> Operator for Timeless<T> {
    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> dataflow::Result<()> {
        records::emit::<T>(MAIN, self.intake.records(&batch)?, out)
    }

    fn advance(&mut self, _: EventTime, _: &mut dyn Output) -> dataflow::Result<EventTime> {
        Ok(EventTime::END)
    }

    fn alarm(&self) -> Option<SystemTime> {
        (!self.has_started).then_some(UNIX_EPOCH)
    }

    fn wake(&mut self, _: SystemTime, out: &mut dyn Output) -> dataflow::Result<()> {
        self.has_started = true;
        out.advance(EventTime::END, false)
    }
}

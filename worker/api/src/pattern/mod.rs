//! Sequences of events, found among each key's records as Flink's CEP library finds them.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use weir::Stream;
//! use weir::pattern::Pattern;
//!
//! /// A card and an amount.
//! type Payment = (u64, u32);
//!
//! /// The cards on which a small payment is followed by one that is a hundred times as large.
//! fn suspects(payments: &Stream<Payment>) -> Stream<u64> {
//!     let pattern = Pattern::begin("probe")
//!         .when(|(_, amount): &Payment| *amount < 5)
//!         .followed_by("theft")
//!         .when_with(|(_, amount), so_far| so_far.last("probe").is_some_and(|probe| *amount >= 100 * probe.1))
//!         .within(Duration::from_secs(600));
//!     payments.key_by(|(card, _)| *card).pattern(pattern).select(|found| found.events("theft")[0].0)
//! }
//! ```
//!
//! A step has only the methods that make sense for it:
//!
//! ```compile_fail,E0599
//! weir::pattern::Pattern::<u32>::begin("a").not_next("b").one_or_more();
//! ```

mod builder;
mod found;
mod operator;

use std::cmp::Ordering;
use std::sync::Arc;

use weir_dataflow::key;
use weir_operators::pattern::Matcher;

pub use builder::{Absent, Many, One, Pattern};
pub use found::{Match, SoFar};

use self::builder::Rules;
use self::operator::{Matching, Plan};
use crate::batch::Reading;
use crate::plan::Step;
use crate::process::SideOutput;
use crate::state::Held;
use crate::{Data, Key, KeyedStream, Stream, data};

/// The version of the layout of the state.
const FORMAT: u32 = 1;

/// A keyed stream, and the pattern to find in it. Made by [`KeyedStream::pattern`].
#[must_use = "a pattern is not looked for until `select` says what to emit"]
pub struct PatternStream<K, T> {
    keyed: KeyedStream<K, T>,
    rules: Rules<T>,
    options: Options<T>,
}

type Order<T> = Box<dyn Fn(&T, &T) -> Ordering + Send + Sync>;

struct Options<T> {
    in_event_time: bool,
    ties: Option<Order<T>>,
    late: Option<SideOutput<T>>,
    timed_out: Option<SideOutput<Match<T>>>,
}

impl<K: Key, T: Data> KeyedStream<K, T> {
    /// Looks for `pattern` among each key's records, in the order of their event time. A record waits until
    /// the watermark reaches it.
    pub fn pattern<Last>(&self, pattern: Pattern<T, Last>) -> PatternStream<K, T> {
        let options = Options { in_event_time: true, ties: None, late: None, timed_out: None };
        PatternStream { keyed: self.clone(), rules: pattern.rules, options }
    }
}

impl<K: Key, T: Data> PatternStream<K, T> {
    /// Takes the records as they arrive, and measures [`within`](Pattern::within) on the machine's clock.
    pub fn in_processing_time(mut self) -> Self {
        self.options.in_event_time = false;
        self
    }

    /// Orders a key's records of one millisecond, which otherwise keep the order of their arrival.
    pub fn order_ties_by(mut self, compare: impl Fn(&T, &T) -> Ordering + Send + Sync + 'static) -> Self {
        self.options.ties = Some(Box::new(compare));
        self
    }

    /// Sends the records whose time the watermark has reached to `side`. Otherwise they are dropped and counted.
    pub fn late_to(mut self, side: SideOutput<T>) -> Self {
        self.options.late = Some(side);
        self
    }

    /// Sends the partial matches that outlast [`within`](Pattern::within) to `side`. One that was waiting for
    /// two steps at once, such as more of a loop and the step after it, is sent for each.
    pub fn timed_out_to(mut self, side: SideOutput<Match<T>>) -> Self {
        self.options.timed_out = Some(side);
        self
    }

    /// Emits what `select` makes of each match, with the match's [time](Match::time).
    #[track_caller]
    pub fn select<Out: Data>(self, select: impl Fn(Match<T>) -> Out + Send + Sync + 'static) -> Stream<Out> {
        let Self { keyed, rules, options } = self;
        let stream = &keyed.stream;
        if options.in_event_time {
            stream.require_time("a pattern that is not `in_processing_time`");
        } else if options.late.is_some() || options.ties.is_some() {
            stream.refuse("only event time has late records and ties; remove `late_to` and `order_ties_by`");
        }
        let automaton = rules.compile().map(Arc::new);
        match &automaton {
            Err(mistake) => stream.refuse(mistake),
            Ok(it) if it.pattern().within.is_none() && options.timed_out.is_some() => {
                stream.refuse("a pattern without a time limit never times out; add `within`");
            }
            Ok(_) => {}
        }
        let clock = if options.in_event_time { "event" } else { "processing" };
        let described = automaton.as_ref().map(|it| it.pattern().describe());
        let schema = described.ok().map(|pattern| format!("Pattern v{FORMAT} in {clock} time: {pattern}"));
        let plan = Arc::new(Plan { rules, options, select: Box::new(select) });
        let (links, is_batch) = (keyed.links(), stream.is_batch());
        let reading = Reading { is_batch, lag: stream.is_timed.then_some(1), first_broadcast: links.len() };
        let step = Step::new("Pattern", links, move |intake| {
            reading.operator(schema, move |context| {
                let sampled = Matcher::<Held<T>>::sample(&context, |mut address| {
                    let mut bytes = Vec::new();
                    key::decode_bytes(&mut address, &mut bytes).and_then(|()| data::check_key::<K>(&bytes))
                });
                sampled.map_err(|error| error.at("state `partial matches`"))?;
                Matching::new(plan.clone(), automaton.clone()?, intake, context)
            })
        });
        stream.then(Step { most_tasks: keyed.most_tasks, has_side_outputs: true, ..step })
    }
}

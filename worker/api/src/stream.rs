//! A stream of records, and the steps that need neither key nor state.

use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use weir_dataflow::Partitioning;

use crate::each::each_batch;
use crate::error::failure;
use crate::plan::{Link, Make, SharedPlan, Step, StepIndex};
use crate::process::SideOutput;
use crate::records::{self, MAIN, Port, WriteKey};
use crate::{Data, Either, Key, KeyedStream, Result, Timed};

/// Records of type `T` that flow from one or more steps. Each method adds a step, and several steps may read
/// one stream.
///
/// A step runs in the task of the step before it, and gets its records as they are, unless it follows
/// [`key_by`](Self::key_by), [`rebalance`](Self::rebalance), [`broadcast`](Self::broadcast) or
/// [`union`](Self::union), or has another [`parallelism`](Self::parallelism). What a step emits has the event
/// time of the record that caused it.
pub struct Stream<T> {
    pub(crate) plan: SharedPlan,
    feeds: Vec<Feed>,
    /// Whether the records have event time.
    pub(crate) is_timed: bool,
    records: PhantomData<fn() -> T>,
}

#[derive(Clone)]
struct Feed {
    step: StepIndex,
    port: Port,
    partitioning: Partitioning,
}

impl<T> Clone for Stream<T> {
    fn clone(&self) -> Self {
        Self {
            plan: self.plan.clone(),
            feeds: self.feeds.clone(),
            is_timed: self.is_timed,
            records: PhantomData,
        }
    }
}

impl<T: Data> Stream<T> {
    /// Turns each record into another.
    #[track_caller]
    pub fn map<U: Data>(&self, map: impl Fn(T) -> U + Send + Sync + 'static) -> Stream<U> {
        self.expand("Map", move |record| Ok([map(record)]))
    }

    /// Like [`map`](Self::map), but an error fails the task.
    #[track_caller]
    pub fn try_map<U: Data>(&self, map: impl Fn(T) -> Result<U> + Send + Sync + 'static) -> Stream<U> {
        self.expand("Map", move |record| Ok([map(record)?]))
    }

    /// Turns each record into any number of others. The closure may return an `Option`.
    #[track_caller]
    pub fn flat_map<I>(&self, expand: impl Fn(T) -> I + Send + Sync + 'static) -> Stream<I::Item>
    where
        I: IntoIterator<Item: Data>,
    {
        self.expand("FlatMap", move |record| Ok(expand(record)))
    }

    /// Keeps the records for which `keep` is true.
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.expand("Filter", move |record| Ok(keep(&record).then_some(record)))
    }

    /// Sends all records with one key to one task, where the next step can keep state and timers for the key.
    pub fn key_by<K: Key>(&self, key_of: impl Fn(&T) -> K + Send + Sync + 'static) -> KeyedStream<K, T> {
        KeyedStream { stream: self.clone(), key_of: Arc::new(key_of), most_tasks: None }
    }

    /// Sends all records to one task, under one key, for state and windows over the whole stream.
    pub fn all(&self) -> KeyedStream<(), T> {
        KeyedStream { most_tasks: Some(1), ..self.key_by(|_| ()) }
    }

    /// The records of both streams, in no fixed order. The watermark is the lower of the two.
    #[track_caller]
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        let mut union = self.clone();
        if self.is_of_one_job_with(other) {
            union.feeds.extend_from_slice(&other.feeds);
            union.is_timed &= other.is_timed;
        }
        union
    }

    /// A [`union`](Self::union) of streams of two types.
    #[track_caller]
    pub fn connect<U: Data>(&self, other: &Stream<U>) -> Stream<Either<T, U>> {
        self.map(Either::Left).union(&other.map(Either::Right))
    }

    /// Spreads the records evenly over the tasks of the next step, and so gives up their order.
    #[must_use]
    pub fn rebalance(&self) -> Self {
        self.partitioned(&Partitioning::Rebalance)
    }

    /// Sends each record to every task of the next step. For rules and the like, see
    /// [`BroadcastProcess`](crate::process::BroadcastProcess).
    #[must_use]
    pub fn broadcast(&self) -> Self {
        self.partitioned(&Partitioning::Broadcast)
    }

    /// What the step that emits this stream has sent to `side`.
    #[track_caller]
    pub fn side_output<U: Data>(&self, side: SideOutput<U>) -> Stream<U> {
        let mut has_side_outputs = true;
        self.configure("side_output", |step| has_side_outputs = step.has_side_outputs);
        if !has_side_outputs {
            self.refuse(
                "this step has no side outputs; call `side_output` directly on a process, window or pattern step",
            );
        }
        let feeds = self.feeds.iter().map(|feed| Feed { port: side.port, ..feed.clone() }).collect();
        Stream { plan: self.plan.clone(), feeds, is_timed: self.is_timed, records: PhantomData }
    }

    /// Names the step's state, so that the step finds it again however the job is edited around it.
    #[track_caller]
    pub fn id(self, id: impl Into<String>) -> Self {
        self.configure("id", |step| step.chosen_id = Some(id.into()));
        self
    }

    /// Names the step in messages and in the job's status.
    #[track_caller]
    pub fn name(self, name: impl Into<String>) -> Self {
        self.configure("name", |step| step.chosen_name = Some(name.into()));
        self
    }

    /// Runs the step, and the steps chained after it, in so many tasks, or in as many as the job's
    /// parallelism if that is lower.
    #[track_caller]
    pub fn parallelism(self, tasks: u32) -> Self {
        if tasks == 0 {
            self.refuse("a step's parallelism must be at least 1");
        }
        self.configure("parallelism", |step| {
            step.most_tasks = Some(step.most_tasks.map_or(tasks, |it| it.min(tasks)))
        });
        self
    }

    #[track_caller]
    fn expand<I>(
        &self,
        kind: &'static str,
        expand: impl Fn(T) -> Result<I> + Send + Sync + 'static,
    ) -> Stream<I::Item>
    where
        I: IntoIterator<Item: Data>,
    {
        /// One record may turn into more than fit in memory.
        const MOST_GATHERED: usize = 1 << 14;
        self.then(Step::new(kind, self.links(), |intake| {
            each_batch(move |batch, out| {
                let records = intake.records(&batch)?;
                let mut results = Vec::with_capacity(records.len());
                for Timed { time, value } in records {
                    for value in expand(value).map_err(failure)? {
                        results.push(Timed { time, value });
                        if results.len() == MOST_GATHERED {
                            records::emit(MAIN, std::mem::take(&mut results), out)?;
                        }
                    }
                }
                records::emit(MAIN, results, out)
            })
        }))
    }

    fn partitioned(&self, partitioning: &Partitioning) -> Self {
        let mut stream = self.clone();
        stream.feeds.iter_mut().for_each(|feed| feed.partitioning = partitioning.clone());
        stream
    }

    #[track_caller]
    fn configure(&self, method: &str, change: impl FnOnce(&mut Step)) {
        match self.feeds[..] {
            [Feed { step, port: MAIN, partitioning: Partitioning::Forward }] => {
                if let Some(step) = self.plan.borrow_mut().steps.get_mut(step) {
                    change(step);
                }
            }
            _ => self.refuse(format!("`{method}` applies to one step; call it directly after that step")),
        }
    }
}

/// For the modules that add steps.
impl<T: Data> Stream<T> {
    /// Adds `step`, which must emit records of type `T`.
    pub(crate) fn of(plan: &SharedPlan, step: Step, is_timed: bool) -> Self {
        let feed =
            Feed { step: plan.borrow_mut().add(step), port: MAIN, partitioning: Partitioning::Forward };
        Self { plan: plan.clone(), feeds: vec![feed], is_timed, records: PhantomData }
    }

    /// Adds a step that reads this stream, and keeps its event time.
    pub(crate) fn then<U: Data>(&self, step: Step) -> Stream<U> {
        Stream::of(&self.plan, step, self.is_timed)
    }

    /// The inputs of a step that reads this stream.
    pub(crate) fn links(&self) -> Vec<Link> {
        self.links_by(None)
    }

    pub(crate) fn links_by(&self, write_key: Option<WriteKey<T>>) -> Vec<Link> {
        let link = |Feed { step, port, partitioning }| {
            let write_key = write_key.clone();
            let partitioning =
                write_key.as_ref().map_or(partitioning, |_| Partitioning::Keyed(vec![records::KEY]));
            let sender: Make = Box::new(|intake| records::serialiser(intake, write_key));
            Link { from: step, port, partitioning, sender: Some(sender) }
        };
        self.feeds.iter().cloned().map(link).collect()
    }

    #[track_caller]
    pub(crate) fn refuse(&self, message: impl Display) {
        self.plan.borrow_mut().refuse(Location::caller(), message);
    }

    /// Refuses the job unless the records have event time, which `what` needs.
    #[track_caller]
    pub(crate) fn require_time(&self, what: &str) {
        if !self.is_timed {
            self.refuse(format!(
                "{what} needs event time, and this stream has none; use `timed_source` or `assign_watermarks`"
            ));
        }
    }

    /// Refuses the job if not.
    #[track_caller]
    pub(crate) fn is_of_one_job_with<U>(&self, other: &Stream<U>) -> bool {
        let is_same = Rc::ptr_eq(&self.plan, &other.plan);
        if !is_same {
            self.refuse("these streams belong to different jobs; make both from one `Job`");
        }
        is_same
    }
}

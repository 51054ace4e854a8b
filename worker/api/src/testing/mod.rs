//! Drives a job's steps by hand, on the test's own thread, with a clock and a watermark that the test moves.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use weir::testing::Harness;
//! use weir::window::Tumbling;
//!
//! # fn main() -> weir::Result<()> {
//! let mut test = Harness::new();
//! let (sales, stream) = test.input::<u64>();
//! let sums = stream.all().window(Tumbling::of(Duration::from_secs(1))).reduce(|a, b| a + b);
//! let sums = test.output(&sums.map(|sum| sum.value));
//!
//! test.push_at(sales, 100, 3)?;
//! test.restart(2)?;
//! test.push_at(sales, 200, 4)?;
//! test.advance_watermark(999)?;
//! assert_eq!(sums.take(), [7]);
//! # Ok(())
//! # }
//! ```

mod store;
mod tasks;

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::{Context as _, ensure};
use parking_lot::Mutex;
pub use tasks::Snapshot;
use weir_dataflow::{EventTime, MaxParallelism, Mode, NodeIndex};

use self::tasks::{Setup, Tasks};
use crate::plan::StepIndex;
use crate::records::{self, MAIN};
use crate::source::Items;
use crate::time::millis;
use crate::{Data, Job, Result, Settings, Stream, Timed, Timestamp, Watermarks};

/// Runs the steps between its inputs and outputs with the operators of a real job, and state in memory.
///
/// Declare all inputs and outputs first. Every other method returns once all that it causes is done, except
/// for [asynchronous requests](Stream::map_async), which only [`finish`](Self::finish) waits for.
pub struct Harness {
    job: Job,
    setup: Setup,
    restored: Snapshot,
    inputs: Vec<StepIndex>,
    /// A job in batch mode has run.
    is_spent: bool,
    /// With the node of each step.
    running: Option<(Tasks, Vec<NodeIndex>)>,
}

/// Where a test pushes records of type `T`.
pub struct Input<T>(StepIndex, PhantomData<fn(T)>);

impl<T> Clone for Input<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Input<T> {}

/// What a stream has emitted in a test.
pub struct Output<T>(Arc<Mutex<Vec<Timed<T>>>>);

impl<T> Output<T> {
    /// The records since the last call.
    pub fn take(&self) -> Vec<T> {
        self.take_timed().into_iter().map(|record| record.value).collect()
    }

    /// The same, with their event times.
    pub fn take_timed(&self) -> Vec<Timed<T>> {
        std::mem::take(&mut self.0.lock())
    }
}

impl Default for Harness {
    fn default() -> Self {
        Self::new()
    }
}

impl Harness {
    /// With one task for each step, and a clock at the Unix epoch.
    pub fn new() -> Self {
        let setup = Setup { parallelism: 1, cache_bytes: 64 << 20, time: Arc::new(AtomicI64::new(0)) };
        Self {
            job: Job::default(),
            setup,
            restored: Snapshot::default(),
            inputs: Vec::new(),
            is_spent: false,
            running: None,
        }
    }

    /// For a job in batch mode, with so many tasks for each step. Records wait until [`finish`](Self::finish) runs
    /// the steps, and there are no watermarks or snapshots.
    pub fn batch(parallelism: u32) -> Self {
        let mut harness =
            Self { job: Job::new(Settings { batch: true, ..Settings::default() }), ..Self::new() };
        harness.setup.parallelism = parallelism;
        harness
    }

    /// Starts from the state and the time of another harness, as an edited job would from a checkpoint.
    pub fn from_snapshot(snapshot: Snapshot) -> Self {
        let harness = Self { restored: snapshot, ..Self::new() };
        harness.setup.time.store(harness.restored.now, Ordering::Relaxed);
        harness
    }

    /// Gives each stateful step so much cache from the next start on. A small one makes state go through serde
    /// as often as it would if it were large.
    pub fn set_cache_bytes(&mut self, bytes: usize) {
        self.setup.cache_bytes = bytes;
    }

    /// A stream with event time, and the means to feed it.
    #[track_caller]
    pub fn input<T: Data>(&mut self) -> (Input<T>, Stream<T>) {
        self.add_input(Some(Watermarks::new(|_| Timestamp::MIN)))
    }

    /// The same without event time. It hears of no watermark.
    #[track_caller]
    pub fn untimed_input<T: Data>(&mut self) -> (Input<T>, Stream<T>) {
        self.add_input(None)
    }

    /// The tables of the job under test, which may read its inputs and feed its outputs.
    #[cfg(feature = "sql")]
    pub fn tables(&self) -> crate::table::Tables {
        self.job.tables()
    }

    /// Gathers what `stream` emits.
    #[track_caller]
    pub fn output<T: Data>(&mut self, stream: &Stream<T>) -> Output<T> {
        let records = Arc::<Mutex<Vec<_>>>::default();
        let output = Output(records.clone());
        stream.for_each_batch("test output", move |batch| {
            records.lock().extend(batch);
            Ok(())
        });
        output
    }

    /// Sends a record without event time.
    pub fn push<T: Data>(&mut self, input: Input<T>, record: T) -> Result<()> {
        self.push_batch(input, [Timed { value: record, time: None }])
    }

    /// Sends a record with this event time.
    pub fn push_at<T: Data>(&mut self, input: Input<T>, time: impl Into<Timestamp>, record: T) -> Result<()> {
        self.push_batch(input, [Timed { value: record, time: Some(time.into()) }])
    }

    /// Sends records together, to one of the input's tasks.
    pub fn push_batch<T: Data>(
        &mut self,
        input: Input<T>,
        records: impl IntoIterator<Item = Timed<T>>,
    ) -> Result<()> {
        let batch = records::pack(MAIN, records.into_iter().collect())?;
        let (tasks, node_of) = self.start()?;
        Ok(tasks.push(*node_of.get(input.0).context("this input belongs to another harness")?, batch)?)
    }

    /// Raises the watermark of every input that has event time.
    pub fn advance_watermark(&mut self, watermark: impl Into<Timestamp>) -> Result<()> {
        let (watermark, inputs) = (watermark.into().into(), self.inputs.clone());
        let (tasks, node_of) = self.streaming()?;
        Ok(inputs.iter().try_for_each(|&input| tasks.advance(node_of[input], watermark))?)
    }

    /// Moves processing time on.
    pub fn advance_clock(&mut self, by: Duration) -> Result<()> {
        self.start()?;
        self.setup.time.fetch_add(millis(by), Ordering::Relaxed);
        Ok(self.start()?.0.settle()?)
    }

    /// How many records the steps have dropped for being late.
    pub fn late_records(&self) -> u64 {
        self.running.as_ref().map_or(0, |(tasks, _)| tasks.dropped.late())
    }

    /// Takes a checkpoint, and goes on.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        Ok(self.streaming()?.0.snapshot()?)
    }

    /// Takes a checkpoint, ends all tasks, and restores so many for each step.
    pub fn restart(&mut self, parallelism: u32) -> Result<()> {
        let snapshot = self.snapshot()?;
        check_parallelism(parallelism)?;
        self.setup.parallelism = parallelism;
        let setup = self.setup.clone();
        Ok(self.start()?.0.restart(setup, &snapshot)?)
    }

    /// Ends all inputs, which fires every timer and waits for every request.
    pub fn finish(&mut self) -> Result<()> {
        let (tasks, _) = self.start()?;
        if tasks.graph.mode == Mode::Batch {
            let outcome = tasks.run_stages();
            self.is_spent = true;
            return Ok(outcome?);
        }
        Ok((0..tasks.graph.nodes.len()).try_for_each(|node| {
            if tasks.graph.nodes[node].inputs.is_empty() {
                tasks.advance(node, EventTime::END)
            } else {
                Ok(())
            }
        })?)
    }

    #[track_caller]
    fn add_input<T: Data>(&mut self, watermarks: Option<Watermarks<T>>) -> (Input<T>, Stream<T>) {
        let (step, is_timed) = (self.job.plan.borrow().steps.len(), watermarks.is_some());
        let stream = crate::source::add(&self.job.plan, Items::new([]), watermarks);
        self.job.plan.borrow_mut().steps[step].most_tasks = None;
        self.job.plan.borrow_mut().steps[step].is_bounded = false;
        self.inputs.extend(is_timed.then_some(step));
        (Input(step, PhantomData), stream)
    }

    fn streaming(&mut self) -> Result<&mut (Tasks, Vec<NodeIndex>)> {
        let running = self.start()?;
        ensure!(
            running.0.graph.mode == Mode::Streaming,
            "batch mode has no watermarks or checkpoints; push all records, and call `finish`"
        );
        Ok(running)
    }

    fn start(&mut self) -> Result<&mut (Tasks, Vec<NodeIndex>)> {
        ensure!(!self.is_spent, "this batch job has run; make a new harness for more input");
        check_parallelism(self.setup.parallelism)?;
        let plan = self.job.plan.take();
        match &mut self.running {
            Some(running) => {
                ensure!(
                    plan.steps.is_empty(),
                    "the harness has started; add all steps before the first record"
                );
                Ok(running)
            }
            none => {
                let (graph, node_of) = plan.lower()?;
                Ok(none.insert((Tasks::start(graph, self.setup.clone(), &self.restored)?, node_of)))
            }
        }
    }
}

fn check_parallelism(parallelism: u32) -> Result<()> {
    let most = MaxParallelism::default().get();
    ensure!((1..=most).contains(&parallelism), "the parallelism must be from 1 to {most}");
    Ok(())
}

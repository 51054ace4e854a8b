//! One task: a chain of operators on a thread of its own.
//!
//! Invariant: a task runs until it is cancelled or has reported a failure, a panic included. It holds
//! no rows back when it sleeps, and none for longer than the buffer timeout while it works. A task of a batch
//! job goes [its own way](batch).

mod acknowledge;
mod alignment;
mod batch;
mod gate;
mod inputs;
mod pace;
mod pieces;
mod progress;
mod report;
mod restore;
mod source;
mod split;
mod step;
mod throttle;
mod watermarks;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
pub use report::Reporter;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use weir_checkpoint::Folder;
use weir_dataflow::{
    Attempt, Barrier, Chain, CheckpointId, Dropped, Error, JobGraph, OperatorId, Result, Spill, panics,
};
use weir_proto::manifest::{Counts, OperatorState, SourceState};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{self, Drained, SourceLoad};
use weir_state::backend::Backend;

use self::acknowledge::{Taken, acknowledge};
use self::pace::Pace;
use self::restore::Built;
use self::step::Step;
use crate::budget::Budget;
use crate::exchange::{Network, Ports};
use crate::load::{self, Meter};
use crate::probe::{Doing, Probe};

/// As much as a main thread has, since chains and expressions are evaluated by recursion.
const STACK_BYTES: usize = 8 << 20;

/// What the tasks of one deployment have in common.
pub struct Shared {
    pub graph: Arc<JobGraph>,
    pub chains: Vec<Chain>,
    pub job_id: String,
    pub run_id: String,
    pub attempt: Attempt,
    pub parallelism: u32,
    pub at_least_once: bool,
    pub restored: Option<CheckpointId>,
    pub folder: Folder,
    pub backend: Backend,
    pub budget: Budget,
    pub caches: weir_dataflow::CachePool,
    /// For each operator that runs here, whether it holds much.
    pub operators: Vec<bool>,
    pub network: Arc<Network>,
    /// The TaskManager's, as are the slots.
    pub name: String,
    pub slots: u32,
    pub spill: Spill,
    pub runtime: Handle,
    pub cancel: CancellationToken,
    /// The newest checkpoint that was aborted.
    pub aborted: watch::Sender<Option<CheckpointId>>,
}

enum Turn {
    Worked,
    /// Nothing will happen before `until`, unless the inbox stirs.
    Idle {
        until: Option<Instant>,
    },
    /// The task is at the barrier's cut. A source gives its state with it.
    Barrier(Barrier, Option<SourceState>),
    /// Comes once. Only barriers follow.
    Ended,
}

trait Input {
    /// Does a small piece of work, without waiting for input. `pace` is the rows of a [round](Pace).
    fn turn(&mut self, head: &mut Step, pace: usize) -> Result<Turn>;

    /// All that a source has read.
    fn rows_read(&self) -> u64 {
        0
    }

    /// At a barrier: the positions that a source's committer is to be given.
    fn take_positions(&mut self) -> Vec<Bytes> {
        Vec::new()
    }

    /// At a barrier: how long ago it first came on any channel.
    fn alignment(&self) -> Duration {
        Duration::ZERO
    }

    /// What a source has read since the last call, and what waits for it.
    fn take_load(&mut self) -> Option<SourceLoad> {
        None
    }
}

/// Runs the task that `reporter` speaks for, and resolves once its thread has let go of everything.
pub async fn run(shared: Arc<Shared>, plan: worker::Task, ports: Ports, reporter: Reporter, probe: Probe) {
    let (checkpoints, queue) = unbounded_channel();
    let (alive, exited) = oneshot::channel::<()>();
    let task = Task { shared: shared.clone(), reporter: reporter.clone(), checkpoints };
    let name = format!("{}{}.{}", crate::THREAD_PREFIX, reporter.task.chain, reporter.task.subtask);
    let started = thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(move || {
        probe.attach();
        let outcome = panics::catch(|| match &plan.batch {
            Some(assignment) => task.work_to_the_end(assignment, ports),
            None => task.work(&plan.operators, ports),
        });
        conclude(outcome, &task.shared, &task.reporter);
        drop((task, alive));
    });
    if let Err(error) = started {
        reporter.fail(&Error::transient(format!("cannot start a task's thread: {error}")));
    }
    let answers = panics::catch_async(acknowledge(queue, &shared, &reporter));
    if let Some(outcome) = shared.cancel.run_until_cancelled(answers).await {
        conclude(outcome, &shared, &reporter);
    }
    _ = exited.await;
}

fn conclude(outcome: Result<Result<()>>, shared: &Shared, reporter: &Reporter) {
    let outcome = outcome.unwrap_or_else(|panic| {
        let head = &shared.graph.nodes[shared.chains[reporter.task.chain as usize].head()].name;
        Err(Error { message: format!("the task that starts at {head} {panic}"), ..panic })
    });
    if let Err(error) = outcome
        && !shared.cancel.is_cancelled()
    {
        tracing::info!("a task has failed: {}", shared.graph.secrets.hide(&error.message));
        shared.backend.distrust_local_files();
        reporter.fail(&error);
    }
}

struct Task {
    shared: Arc<Shared>,
    reporter: Reporter,
    checkpoints: UnboundedSender<Taken>,
}

impl Task {
    fn work(&self, restored: &[OperatorState], ports: Ports) -> Result<()> {
        let inbox = ports.inbox.clone();
        let Built { mut input, mut head, running, dropped } =
            restore::build(&self.shared, restored, None, ports, &self.reporter)?;
        self.reporter.report(Kind::Running(running));
        let (mut drained, mut paused_at) = (false, None);
        // Since when rows may have been held back.
        let mut unflushed: Option<Instant> = None;
        let mut meter = Meter::start(Instant::now());
        let mut pace = Pace::default();
        while !self.shared.cancel.is_cancelled() {
            if pace.round_is_over() {
                let start = Instant::now();
                if unflushed.take().is_some() {
                    head.flush()?;
                }
                pace.next_round(start.elapsed());
            }
            let now = Instant::now();
            if now >= meter.due() {
                self.reporter.report(Kind::Load(meter.report(now, input.take_load())));
            }
            if unflushed.take_if(|since| now - *since >= self.shared.graph.buffer_timeout).is_some() {
                head.flush()?;
            }
            paused_at.take_if(|paused| *self.shared.aborted.borrow() >= Some(*paused));
            let has_alarms = !drained && paused_at.is_none();
            if has_alarms && head.ring(SystemTime::now())? {
                unflushed.get_or_insert(now);
            }
            let turn = input.turn(&mut head, pace.rows())?;
            let flushes = matches!(turn, Turn::Idle { .. }) && unflushed.take().is_some();
            if flushes {
                head.flush()?;
            }
            let rows = head.take_rows_in();
            meter.count(rows);
            pace.note(rows, now.elapsed());
            match turn {
                Turn::Worked => _ = unflushed.get_or_insert(now),
                Turn::Idle { .. } if flushes => {}
                Turn::Idle { until } => {
                    let alarm = head.next_alarm().filter(|_| has_alarms).and_then(instant_of);
                    load::waiting(Doing::WaitingForInput, || {
                        inbox.sleep(until.into_iter().chain(alarm).chain([meter.due()]).min())
                    });
                }
                Turn::Barrier(barrier, source) => {
                    paused_at = barrier.pauses.then_some(barrier.checkpoint);
                    let mut taken = take(barrier, input.as_mut(), &mut head, &dropped)?;
                    taken.operators[0].0.source = source;
                    // The other end is gone only after it has failed the task.
                    _ = self.checkpoints.send(taken);
                }
                Turn::Ended => {
                    head.end()?;
                    drained = true;
                    self.reporter.report(Kind::Drained(Drained {}));
                }
            }
        }
        Ok(())
    }
}

fn take(barrier: Barrier, input: &mut dyn Input, head: &mut Step, dropped: &Dropped) -> Result<Taken> {
    let mut taken = Taken { alignment: input.alignment(), ..head.checkpoint(barrier)? };
    let (id, positions) = (OperatorId(taken.operators[0].0.operator), input.take_positions());
    taken.output.push((id, Box::pin(std::future::ready(Ok(positions)))));
    let (late_rows, malformed_records) = (dropped.late(), dropped.malformed());
    taken.counts = Counts { rows_read: input.rows_read(), late_rows, malformed_records };
    Ok(taken)
}

fn instant_of(time: SystemTime) -> Option<Instant> {
    Instant::now().checked_add(time.duration_since(SystemTime::now()).unwrap_or_default())
}

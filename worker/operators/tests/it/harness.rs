//! Runs one operator as a job would: in several subtasks, on RocksDB, through real checkpoints.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::task::Waker;
use std::time::{Duration, UNIX_EPOCH};

use arrow::array::BooleanArray;
use arrow::datatypes::SchemaRef;
use rand::RngExt;
use rand::rngs::StdRng;
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};
use weir_checkpoint::Folder;
use weir_dataflow::key::Keys;
use weir_dataflow::{
    Attempt, Barrier, Batch, CheckpointId, Clock, Dropped, EventTime, KeyedStore, MaxParallelism, Operator,
    OperatorContext, OperatorFactory, OperatorId, Result, TaskContext,
};
use weir_state::backend::{Backend, Store};

use crate::rows;

/// What must make no difference to an operator's results.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub parallelism: u32,
    pub cache_bytes: usize,
    pub batch_rows: usize,
}

impl Default for Setup {
    fn default() -> Self {
        Self { parallelism: 1, cache_bytes: 1 << 20, batch_rows: 4096 }
    }
}

impl Setup {
    pub fn random(random: &mut StdRng) -> Self {
        Self {
            parallelism: random.random_range(1..=3),
            cache_bytes: [1, 3000, 1 << 20][random.random_range(0..3)],
            batch_rows: [1, 5, 4096][random.random_range(0..3)],
        }
    }
}

/// One input of the operator.
pub struct Input {
    pub schema: SchemaRef,
    /// The columns by which it is partitioned.
    pub keys: Vec<usize>,
}

pub struct Harness {
    factory: Box<dyn OperatorFactory>,
    inputs: Vec<Input>,
    subtasks: Vec<(Box<dyn Operator>, Arc<Store>)>,
    output: Vec<Batch>,
    watermark: EventTime,
    /// The least watermark that the subtasks last sent on.
    pub sent_watermark: EventTime,
    pub dropped: Dropped,
    /// What the operator's clock shows.
    time: Arc<AtomicI64>,
    checkpoint: Option<CheckpointId>,
    backend: Backend,
    folder: Folder,
    runtime: Runtime,
    _dir: TempDir,
}

impl Harness {
    pub fn new(factory: impl OperatorFactory + 'static, inputs: Vec<Input>, setup: Setup) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let mut job = Self {
            factory: Box::new(factory),
            inputs,
            subtasks: Vec::new(),
            output: Vec::new(),
            watermark: EventTime::START,
            sent_watermark: EventTime::START,
            dropped: Dropped::default(),
            time: Arc::default(),
            checkpoint: None,
            backend: Backend::open(dir.path().join("state"), 8 << 20).unwrap(),
            folder: Folder::open(dir.path().join("checkpoints").to_str().unwrap()).unwrap(),
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
            _dir: dir,
        };
        for subtask in 0..setup.parallelism {
            let store = job.backend.create(MaxParallelism::default().range(subtask, setup.parallelism));
            job.start(subtask, store, setup);
        }
        job
    }

    /// Sends one batch to the first input.
    pub fn push(&mut self, lines: &[impl AsRef<str>]) -> &mut Self {
        self.push_to(0, lines).unwrap();
        self
    }

    pub fn push_to(&mut self, input: usize, lines: &[impl AsRef<str>]) -> Result<()> {
        let Input { schema, keys } = &self.inputs[input];
        let batch = rows::parse(schema, lines);
        let keys = Keys::encode(batch.rows().project(keys)?.columns(), batch.len())?;
        let (max, parallelism) = (MaxParallelism::default(), self.subtasks.len() as u32);
        for (subtask, (operator, _)) in (0..).zip(&mut self.subtasks) {
            let owned = keys.iter().map(|key| max.owner(max.group_of(key), parallelism) == subtask);
            let share = batch.filter(&BooleanArray::from_iter(owned))?;
            if !share.is_empty() {
                operator.process(input, share, &mut self.output)?;
            }
        }
        Ok(())
    }

    pub fn advance(&mut self, watermark: i64) -> &mut Self {
        self.watermark = EventTime(watermark);
        let subtasks = self.subtasks.iter_mut();
        let sent = subtasks.map(|(operator, _)| operator.advance(self.watermark, &mut self.output).unwrap());
        self.sent_watermark = sent.min().unwrap();
        self
    }

    /// As in batch mode, for the first input.
    pub fn end_input(&mut self) -> &mut Self {
        self.subtasks.iter_mut().for_each(|(operator, _)| operator.end_input(0, &mut self.output).unwrap());
        self
    }

    /// Moves the clock, which starts at 0, to `millis` after the epoch.
    pub fn set_time(&mut self, millis: u64) -> &mut Self {
        self.time.store(millis as i64, Ordering::Relaxed);
        self
    }

    /// Moves the clock, and wakes each subtask whose alarm is then due.
    pub fn wake(&mut self, millis: u64) -> &mut Self {
        self.set_time(millis);
        let now = UNIX_EPOCH + Duration::from_millis(millis);
        for (operator, _) in &mut self.subtasks {
            if operator.alarm().is_some_and(|alarm| alarm <= now) {
                operator.wake(now, &mut self.output).unwrap();
            }
        }
        self
    }

    /// Has the operator write its state, and go on.
    pub fn checkpoint(&mut self) -> &mut Self {
        self.flush();
        self.subtasks.iter_mut().for_each(|(operator, _)| operator.checkpoint().unwrap());
        self
    }

    pub fn checkpoint_and_restore(&mut self, setup: Setup) -> &mut Self {
        self.checkpoint();
        let checkpoint = CheckpointId(self.checkpoint.map_or(1, |last| last.0 + 1));
        let base = self.checkpoint.replace(checkpoint);
        let barrier = Barrier { checkpoint, base, finishes_job: false, pauses: false, moving: false };
        let mut shards = Vec::new();
        for (_, store) in mem::take(&mut self.subtasks) {
            let upload = store.snapshot(&barrier).unwrap().upload(&self.folder, 1);
            shards.extend(self.runtime.block_on(upload).unwrap().shards);
        }
        for subtask in 0..setup.parallelism {
            let range = MaxParallelism::default().range(subtask, setup.parallelism);
            let restore = self.backend.restore(&self.folder, range, self.checkpoint, &shards);
            let (store, _) = self.runtime.block_on(restore).unwrap();
            self.start(subtask, store, setup);
        }
        self
    }

    /// Now and then takes a checkpoint, and now and then restores with another setup.
    pub fn disturb(&mut self, random: &mut StdRng) -> &mut Self {
        match random.random_range(0..30) {
            0 => self.checkpoint_and_restore(Setup::random(random)),
            1..=3 => self.checkpoint(),
            _ => self,
        }
    }

    /// What has been emitted since this was last asked.
    pub fn take(&mut self) -> Vec<String> {
        self.flush();
        assert!(self.output.iter().all(|batch| !batch.is_empty()), "an operator emitted an empty batch");
        mem::take(&mut self.output).iter().flat_map(rows::show).collect()
    }

    #[track_caller]
    pub fn emits(&mut self, lines: &[&str]) -> &mut Self {
        assert_eq!(self.take(), lines);
        self
    }

    /// The number of entries that a checkpoint would hold.
    pub fn stored_entries(&mut self) -> usize {
        let mut entries = 0;
        for (_, store) in &self.checkpoint().subtasks {
            let counted = store.scan(&[], &[u8::MAX], &mut |_, _| {
                entries += 1;
                Ok(std::ops::ControlFlow::Continue(()))
            });
            counted.unwrap();
        }
        entries
    }

    fn flush(&mut self) {
        self.subtasks.iter_mut().for_each(|(operator, _)| operator.flush(&mut self.output).unwrap());
    }

    fn start(&mut self, subtask: u32, store: Arc<Store>, setup: Setup) {
        let mut context = context(subtask, setup, &self.runtime);
        context.task.dropped = self.dropped.clone();
        context.store = self.factory.state_schema().map(|_| store.clone() as Arc<dyn KeyedStore>);
        (context.watermark, context.clock) = (self.watermark, Clock::showing(self.time.clone()));
        self.subtasks.push((self.factory.create(context).unwrap(), store));
    }
}

/// For an operator without state, at the start of time.
pub fn context(subtask: u32, setup: Setup, runtime: &Runtime) -> OperatorContext {
    let task = TaskContext {
        job_id: "0".into(),
        run_id: "0".into(),
        attempt: Attempt { epoch: 1, number: 0 },
        operator: OperatorId(0),
        subtask,
        parallelism: setup.parallelism,
        batch_rows: setup.batch_rows,
        runtime: runtime.handle().clone(),
        waker: Waker::noop().clone(),
        cancel: Default::default(),
        dropped: Dropped::default(),
        trouble: Default::default(),
        stash: weir_dataflow::Stash { folder: String::new(), open_folder: |_| unreachable!() },
    };
    OperatorContext {
        spill: weir_dataflow::Spill::default(),
        task,
        max_parallelism: MaxParallelism::default(),
        store: None,
        cache_bytes: setup.cache_bytes,
        pool: Default::default(),
        watermark: EventTime::START,
        clock: Clock::showing(Arc::default()),
    }
}

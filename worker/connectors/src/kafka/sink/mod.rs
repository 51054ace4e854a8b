//! Writes topics: at once and at least once, or exactly once by way of the checkpoint folder.
//!
//! librdkafka cannot take up the transaction of a process that died, and a broker would abort it during a long
//! outage anyway. So no transaction is open while a checkpoint is taken. Writers [stash](stashed) their records,
//! and the [committer] sends them once the checkpoint is complete.

mod committer;
mod marker;
mod records;
mod sender;
mod stashed;
mod transaction;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use weir_dataflow::{
    Batch, CheckpointId, CommitContext, Committer, Error, KeyUse, Options, Prepared, Result, Sink,
    SinkWriter, TaskContext,
};

use self::committer::KafkaCommitter;
use self::records::Encoding;
use self::sender::{Patience, Sender};
use self::stashed::Stashing;
use super::Settings;
use crate::upserts::Upserts;

/// A wait that is shorter than this is only backpressure.
const GRACE: Duration = Duration::from_secs(2);

/// What to do with checkpointed output that may have been sent, or that is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InDoubt {
    Fail,
    Send,
    Drop,
}

#[derive(Debug)]
pub(super) struct Writing {
    exactly_once: bool,
    id_prefix: Option<String>,
    in_doubt: InDoubt,
    /// Whether each task keeps to one partition.
    is_fixed: bool,
    /// Whether a key's earlier rows are dropped for a later one that waits with them.
    folds_upserts: bool,
}

impl Writing {
    pub fn from_options(upserts: bool, options: &mut Options) -> Result<Self> {
        let guarantees = [("at-least-once", false), ("exactly-once", true), ("none", false)];
        let older = options.take_choice("sink.semantic", &guarantees)?;
        let doubts = [("fail", InDoubt::Fail), ("send", InDoubt::Send), ("drop", InDoubt::Drop)];
        let partitioners = [("default", false), ("fixed", true), ("round-robin", false)];
        Ok(Self {
            exactly_once: options
                .take_choice("sink.delivery-guarantee", &guarantees)?
                .or(older)
                .unwrap_or(false),
            id_prefix: options.take("sink.transactional-id-prefix"),
            in_doubt: options.take_choice("sink.output-in-doubt", &doubts)?.unwrap_or(InDoubt::Fail),
            is_fixed: !upserts && options.take_choice("sink.partitioner", &partitioners)?.unwrap_or(false),
            folds_upserts: upserts
                && options.take_number::<u32>("sink.buffer-flush.max-rows")?.is_some_and(|it| it > 0),
        })
    }
}

#[derive(Debug)]
pub(super) struct KafkaSink {
    settings: Arc<Settings>,
    encoding: Encoding,
}

impl KafkaSink {
    /// `metadata` has the keys of what is written.
    pub fn new(settings: Arc<Settings>, metadata: Vec<String>) -> Result<Self> {
        Ok(Self { encoding: Encoding::new(settings.clone(), metadata)?, settings })
    }
}

impl Sink for KafkaSink {
    fn identity(&self) -> String {
        self.settings.identity()
    }

    fn accepts_retractions(&self) -> bool {
        self.settings.layout.upserts || self.settings.layout.value.format.retracts()
    }

    fn key_use(&self) -> KeyUse {
        if self.settings.layout.upserts { KeyUse::Upserted } else { KeyUse::Logged }
    }

    fn writer(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        let Settings { layout, writing, .. } = &*self.settings;
        let key = layout.key.iter().flat_map(|key| &key.columns).map(|(position, _)| *position);
        let outlet = match writing.exactly_once {
            true => Outlet::Stashed(Box::new(Stashing::new(&self.settings, context)?)),
            false => Outlet::Direct(Box::new(Sender::new(self.settings.clone(), None)?)),
        };
        Ok(Box::new(Writer {
            upserts: layout.upserts.then(|| Upserts::new(key.collect(), !writing.folds_upserts)),
            encoding: self.encoding.clone(),
            outlet,
            context: context.clone(),
        }))
    }

    /// Whatever the guarantee is now, an earlier revision of the job may have left output.
    fn committer(&self, context: &CommitContext) -> Result<Option<Box<dyn Committer>>> {
        Ok(Some(Box::new(KafkaCommitter::new(self.settings.clone(), context)?)))
    }
}

enum Outlet {
    Direct(Box<Sender>),
    Stashed(Box<Stashing>),
}

struct Writer {
    upserts: Option<Upserts>,
    encoding: Encoding,
    outlet: Outlet,
    context: TaskContext,
}

impl Writer {
    fn pass_on(&mut self, batch: &Batch) -> Result<()> {
        let records: RecordBatch = self.encoding.records(batch, &self.context)?;
        match &mut self.outlet {
            Outlet::Direct(sender) => sender.send(&records, self.context.subtask, &self.context),
            Outlet::Stashed(stashing) => stashing.push(&records, &self.context),
        }
    }
}

impl SinkWriter for Writer {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        match self.upserts.as_mut().map(|upserts| upserts.push(batch, self.context.batch_rows)) {
            None => self.pass_on(batch),
            Some(true) => self.flush(),
            Some(false) => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<()> {
        let waiting = self.upserts.as_mut().map(Upserts::take).transpose()?.flatten();
        waiting.map_or(Ok(()), |batch| self.pass_on(&batch))
    }

    fn prepare(&mut self, checkpoint: CheckpointId) -> Result<Prepared> {
        self.flush()?;
        match &mut self.outlet {
            Outlet::Direct(sender) => {
                sender.settle(&self.context)?;
                Ok(Box::pin(std::future::ready(Ok(Vec::new()))))
            }
            Outlet::Stashed(stashing) => stashing.prepare(checkpoint, &self.context),
        }
    }
}

/// A task waits for as long as it takes, and says why.
impl Patience for TaskContext {
    fn waited(&self, stalled: Duration, outage: &dyn Fn() -> Error) -> Result<()> {
        self.trouble.set((stalled > GRACE).then(|| outage().message));
        if self.cancel.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

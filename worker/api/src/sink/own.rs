//! Runs a user's [`Sink`].

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use weir_dataflow::{
    self as dataflow, Attempt, Batch, CheckpointId, CommitContext, Committer, Prepared, Result, SinkWriter,
    TaskContext,
};

use super::{Abandoned, IntoSink, Sink, SinkStep, transaction};
use crate::error::failure;
use crate::records::Intake;
use crate::{Data, Stream, data};

impl<T: Data, S: Sink<T>> IntoSink<T> for S {
    fn attach(self, stream: &Stream<T>) -> SinkStep {
        stream.write_to(self.identity(), |intake| {
            Arc::new(Own { sink: Arc::new(self), intake, records: PhantomData })
        })
    }
}

struct Own<T, S> {
    sink: Arc<S>,
    intake: Intake,
    records: PhantomData<fn(T)>,
}

impl<T, S: Sink<T>> fmt::Debug for Own<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sink.identity())
    }
}

impl<T: Data, S: Sink<T>> dataflow::Sink for Own<T, S> {
    fn identity(&self) -> String {
        self.sink.identity()
    }

    fn accepts_retractions(&self) -> bool {
        false
    }

    fn writer(&self, task: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        let Self { sink, intake, .. } = self;
        Ok(Box::new(Writer::<T, S> {
            sink: sink.clone(),
            intake: *intake,
            task: task.clone(),
            open: None,
            begun: 0,
        }))
    }

    fn committer(&self, context: &CommitContext) -> Result<Option<Box<dyn Committer>>> {
        Ok(Some(Box::new(Committing {
            sink: self.sink.clone(),
            context: context.clone(),
            records: self.records,
        })))
    }
}

struct Writer<T, S: Sink<T>> {
    sink: Arc<S>,
    intake: Intake,
    task: TaskContext,
    open: Option<S::Transaction>,
    begun: u64,
}

impl<T: Data, S: Sink<T>> SinkWriter for Writer<T, S> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let records = Vec::from_iter(self.intake.records(batch)?.into_iter().map(|record| record.value));
        if records.is_empty() {
            return Ok(());
        }
        let written = async {
            let open = match &mut self.open {
                Some(open) => open,
                none => {
                    self.begun += 1;
                    none.insert(self.sink.begin(transaction::name(&self.task, self.begun)).await?)
                }
            };
            self.sink.write(open, records).await
        };
        self.task.block_on(written.map_err(failure))
    }

    fn prepare(&mut self, _: CheckpointId) -> Result<Prepared> {
        let (sink, open) = (self.sink.clone(), self.open.take());
        Ok(Box::pin(async move {
            let Some(open) = open else { return Ok(Vec::new()) };
            Ok(vec![data::encoded(&sink.prepare(open).await.map_err(failure)?)?.into()])
        }))
    }
}

struct Committing<T, S> {
    sink: Arc<S>,
    context: CommitContext,
    records: PhantomData<fn(T)>,
}

impl<T: Data, S: Sink<T>> Committer for Committing<T, S> {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for prepared in prepared {
                self.sink.commit(data::decode(prepared)?).await.map_err(failure)?;
            }
            Ok(())
        })
    }

    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        let abandoned = Abandoned::new(&self.context.job_id, self.context.operator, current, running);
        async move { self.sink.sweep(&abandoned).await.map_err(failure) }.boxed()
    }
}

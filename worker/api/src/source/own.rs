//! Runs a user's [`Source`].

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use weir_dataflow::{
    self as dataflow, Discovery, Enumerator, Read, Result, Secrets, Split, SplitReader, TaskContext,
};

use super::{BoxStream, IntoSource, Reading, Source};
use crate::error::failure;
use crate::records::{self, Intake, MAIN};
use crate::{Timed, data};

impl<S: Source> IntoSource<S::Record> for S {
    fn into_source(self) -> crate::Result<Reading<S::Record>> {
        let records =
            Arc::new(|batch: &_| Ok(Intake::SOLE.records(batch)?.into_iter().map(|it| it.value).collect()));
        Ok(Reading { source: Arc::new(Own(Arc::new(self))), records, secrets: Secrets::default() })
    }
}

struct Own<S>(Arc<S>);

impl<S: Source> fmt::Debug for Own<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.identity())
    }
}

impl<S: Source> dataflow::Source for Own<S> {
    fn identity(&self) -> String {
        self.0.identity()
    }

    fn is_bounded(&self) -> bool {
        self.0.is_bounded() && self.0.rediscover_every().is_none()
    }

    fn is_sequential(&self) -> bool {
        self.0.is_sequential()
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        let known = restored.map(data::decode).transpose()?.unwrap_or_default();
        Ok(Box::new(Finder { source: self.0.clone(), snapshot: data::encoded(&known)?.into(), known }))
    }

    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        let place = format!("split {}", split.id);
        let position = data::decode(&split.position).map_err(|error| error.at(&place))?;
        let _within = context.runtime.enter();
        Ok(Box::new(Reader::<S> {
            records: self.0.read(&split.id, position).fuse().boxed(),
            position: split.position.clone(),
            place,
            aim: context.batch_rows,
            context: context.clone(),
        }))
    }
}

struct Finder<S> {
    source: Arc<S>,
    known: BTreeSet<String>,
    snapshot: Bytes,
}

impl<S: Source> Enumerator for Finder<S> {
    fn discover(&mut self, _: u32) -> BoxFuture<'_, Result<Discovery>> {
        async {
            let (mut known, mut splits) = (self.known.clone(), Vec::new());
            for (id, position) in self.source.splits().await.map_err(failure)? {
                if known.insert(id.clone()) {
                    splits.push(Split { id, position: data::encoded(&position)?.into(), weight: 1 });
                }
            }
            (self.snapshot, self.known) = (data::encoded(&known)?.into(), known);
            Ok(Discovery { splits, again: self.source.rediscover_every() })
        }
        .boxed()
    }

    fn snapshot(&self) -> Bytes {
        self.snapshot.clone()
    }
}

type Positioned<S> = (<S as Source>::Record, <S as Source>::Position);

struct Reader<S: Source> {
    records: BoxStream<'static, crate::Result<Positioned<S>>>,
    position: Bytes,
    place: String,
    aim: usize,
    context: TaskContext,
}

impl<S: Source> SplitReader for Reader<S> {
    fn read(&mut self) -> Result<Read> {
        let _within = self.context.runtime.enter();
        let (mut records, mut position) = (Vec::new(), None);
        let mut poller = Context::from_waker(&self.context.waker);
        while records.len() < self.aim {
            match self.records.poll_next_unpin(&mut poller) {
                Poll::Ready(Some(next)) => {
                    let (value, after) = next.map_err(|error| failure(error).at(&self.place))?;
                    records.push(Timed { value, time: None });
                    position = Some(after);
                }
                _ if !records.is_empty() => break,
                Poll::Ready(None) => return Ok(Read::End),
                Poll::Pending => return Ok(Read::Pending { until: None }),
            }
        }
        if let Some(position) = position {
            self.position = data::encoded(&position)?.into();
        }
        records::pack(MAIN, records).map(Read::Rows)
    }

    fn aim_for(&mut self, rows: usize) {
        self.aim = rows.max(1);
    }

    fn position(&self) -> Bytes {
        self.position.clone()
    }
}

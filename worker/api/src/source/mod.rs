//! Where records come from: a connector, [`Items`], or a [`Source`] of your own.

mod items;
mod own;
mod typed;

use std::sync::Arc;
use std::time::Duration;

pub use futures::stream::BoxStream;
pub use items::Items;
pub(crate) use typed::add;
use weir_dataflow::{self as dataflow, Batch, Secrets};

use crate::{Data, Job, Result, Stream, Watermarks};

/// A source of your own. It is read in splits, such as files or shards, each by one task at a time.
///
/// A checkpoint holds the position of each split, and a restore reads on from there. So records come exactly
/// once if reading from a position always gives the same ones.
///
/// ```no_run
/// use futures::{StreamExt, stream};
/// use weir::Result;
/// use weir::source::{BoxStream, Source};
///
/// /// The numbers below a million.
/// struct Numbers;
///
/// impl Source for Numbers {
///     type Record = u64;
///     type Position = u64;
///
///     fn identity(&self) -> String {
///         "numbers".into()
///     }
///
///     fn is_bounded(&self) -> bool {
///         true
///     }
///
///     async fn splits(&self) -> Result<Vec<(String, u64)>> {
///         Ok(vec![("even".into(), 0), ("odd".into(), 1)])
///     }
///
///     fn read(&self, _: &str, from: u64) -> BoxStream<'static, Result<(u64, u64)>> {
///         stream::iter((from..1_000_000).step_by(2).map(|number| Ok((number, number + 2)))).boxed()
///     }
/// }
/// ```
pub trait Source: Send + Sync + 'static {
    /// What is read.
    type Record: Data;
    /// Where to go on reading a split.
    type Position: Data;

    /// Names what is read, without addresses or credentials. Positions are kept while it stays the same.
    fn identity(&self) -> String;

    /// Whether every split ends.
    fn is_bounded(&self) -> bool;

    /// The name of each split, and the position of its start. A name that was listed before is ignored.
    /// This runs on the JobManager.
    fn splits(&self) -> impl Future<Output = Result<Vec<(String, Self::Position)>>> + Send;

    /// How often to look for new splits. By default they are listed once.
    fn rediscover_every(&self) -> Option<Duration> {
        None
    }

    /// Whether one task must read all splits.
    fn is_sequential(&self) -> bool {
        false
    }

    /// The records of a split, each with the position just after it. The stream is polled on its task's
    /// thread, within a tokio runtime, and must not block.
    fn read(
        &self,
        split: &str,
        from: Self::Position,
    ) -> BoxStream<'static, Result<(Self::Record, Self::Position)>>;
}

/// What a [`Job`](crate::Job) can read records of type `T` from.
pub trait IntoSource<T> {
    #[doc(hidden)]
    fn into_source(self) -> Result<Reading<T>>;

    #[doc(hidden)]
    #[track_caller]
    fn add_to(self, job: &Job, watermarks: Option<Watermarks<T>>) -> Stream<T>
    where
        Self: Sized,
        T: Data,
    {
        add(&job.plan, self, watermarks)
    }
}

pub(crate) type ReadRecords<T> = Arc<dyn Fn(&Batch) -> dataflow::Result<Vec<T>> + Send + Sync>;

/// A source as the runtime knows it, and how its batches become records.
#[doc(hidden)]
pub struct Reading<T> {
    pub(crate) source: Arc<dyn dataflow::Source>,
    pub(crate) records: ReadRecords<T>,
    pub(crate) secrets: Secrets,
}

//! Where records go: a connector, a closure, the program itself, or a two-phase [`Sink`] of your own.

mod collect;
mod each;
mod own;
mod transaction;

use std::fmt::Debug;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

pub use collect::Collected;
pub use transaction::Abandoned;
use weir_dataflow::{self as dataflow, NodeKind};

use crate::plan::Step;
use crate::records::Intake;
use crate::{Data, Result, Stream, Timed};

/// A sink of your own, whose output appears exactly once.
///
/// Each task writes the records between two checkpoints to one transaction. At the checkpoint it prepares
/// the transaction, and once the checkpoint is stored, the JobManager commits it.
///
/// ```no_run
/// use std::path::PathBuf;
///
/// use tokio::fs::{self, File};
/// use tokio::io::AsyncWriteExt;
/// use weir::Result;
/// use weir::sink::{Abandoned, Sink};
///
/// /// Writes hidden files, and commits each by renaming it.
/// struct Lines(PathBuf);
///
/// impl Sink<String> for Lines {
///     type Transaction = (String, File);
///     type Prepared = String;
///
///     fn identity(&self) -> String {
///         "lines".into()
///     }
///
///     async fn begin(&self, name: String) -> Result<(String, File)> {
///         let file = File::create(self.0.join(format!(".{name}"))).await?;
///         Ok((name, file))
///     }
///
///     async fn write(&self, (_, file): &mut (String, File), lines: Vec<String>) -> Result<()> {
///         Ok(file.write_all((lines.join("\n") + "\n").as_bytes()).await?)
///     }
///
///     async fn prepare(&self, (name, file): (String, File)) -> Result<String> {
///         file.sync_all().await?;
///         Ok(name)
///     }
///
///     async fn commit(&self, name: String) -> Result<()> {
///         if !fs::try_exists(self.0.join(&name)).await? {
///             fs::rename(self.0.join(format!(".{name}")), self.0.join(&name)).await?;
///         }
///         Ok(())
///     }
///
///     async fn sweep(&self, abandoned: &Abandoned) -> Result<()> {
///         let mut entries = fs::read_dir(&self.0).await?;
///         while let Some(entry) = entries.next_entry().await? {
///             if entry.file_name().to_string_lossy().strip_prefix('.').is_some_and(|name| abandoned.includes(name)) {
///                 fs::remove_file(entry.path()).await?;
///             }
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Sink<T>: Send + Sync + 'static {
    /// An open transaction. If its task fails, it is dropped.
    type Transaction: Send + 'static;
    /// All that another process needs to commit a transaction. It is stored in the checkpoint, so keep it small.
    type Prepared: Data;

    /// Names what is written, without addresses or credentials.
    fn identity(&self) -> String;

    /// No other transaction ever has this `name`, which consists of lower-case letters, digits and `-`.
    fn begin(&self, name: String) -> impl Future<Output = Result<Self::Transaction>> + Send;

    /// Adds some records, at least one, which nobody may see yet.
    fn write(
        &self,
        transaction: &mut Self::Transaction,
        records: Vec<T>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Makes the transaction durable, so that a commit can succeed after any crash.
    fn prepare(&self, transaction: Self::Transaction) -> impl Future<Output = Result<Self::Prepared>> + Send;

    /// Makes the records visible. After a failure it is called again, even if it had succeeded.
    fn commit(&self, prepared: Self::Prepared) -> impl Future<Output = Result<()>> + Send;

    /// Discards the uncommitted transactions that failed tasks have left behind. Called at each start.
    fn sweep(&self, _abandoned: &Abandoned) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

/// What a [`Stream`] can write records of type `T` to.
///
/// `Whose` only keeps the connectors' implementations apart from that for every [`Sink`].
pub trait IntoSink<T, Whose = ()> {
    #[doc(hidden)]
    #[track_caller]
    fn attach(self, stream: &Stream<T>) -> SinkStep;
}

#[doc(hidden)]
pub enum BuiltIn {}

/// The step that writes to a sink.
pub struct SinkStep(pub(crate) Stream<()>);

impl SinkStep {
    /// Like [`Stream::id`]. Output that is prepared but not yet committed belongs to the id.
    #[track_caller]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self(self.0.id(id))
    }

    /// Like [`Stream::name`].
    #[track_caller]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(self.0.name(name))
    }

    /// Like [`Stream::parallelism`].
    #[track_caller]
    pub fn parallelism(self, tasks: u32) -> Self {
        Self(self.0.parallelism(tasks))
    }
}

impl<T: Data> Stream<T> {
    /// Writes the records to `sink`.
    #[track_caller]
    pub fn sink<Whose>(&self, sink: impl IntoSink<T, Whose>) -> SinkStep {
        sink.attach(self)
    }

    /// Calls `write` for each record as it comes, and so again for those after the last checkpoint if the
    /// job restarts.
    #[track_caller]
    pub fn for_each(&self, write: impl Fn(T) -> Result<()> + Send + Sync + 'static) -> SinkStep {
        self.for_each_batch("for_each", move |records| records.into_iter().try_for_each(|it| write(it.value)))
    }

    /// Writes each record to standard output, as [`for_each`](Self::for_each) would.
    #[track_caller]
    pub fn print(&self) -> SinkStep
    where
        T: Debug,
    {
        self.for_each_batch("print", |records| {
            let lines = String::from_iter(records.iter().map(|record| format!("{:?}\n", record.value)));
            let clear = if std::io::stdout().is_terminal() { dataflow::CLEAR_LINE } else { "" };
            Ok(std::io::stdout().write_all([clear, &lines].concat().as_bytes())?)
        })
    }

    /// Hands the records, exactly once, to the program that runs the job. They pass through the checkpoints'
    /// manifests, so this suits tests and small results.
    #[track_caller]
    pub fn collect(&self) -> Collected<T> {
        let collected = Collected::new();
        self.sink(collect::Collector(collected.clone()));
        collected
    }

    #[track_caller]
    pub(crate) fn for_each_batch(
        &self,
        identity: &str,
        write: impl Fn(Vec<Timed<T>>) -> Result<()> + Send + Sync + 'static,
    ) -> SinkStep {
        self.write_to(identity.to_owned(), |intake| Arc::new(each::Each { intake, write: Arc::new(write) }))
    }

    #[track_caller]
    fn write_to(
        &self,
        identity: String,
        make: impl FnOnce(Intake) -> Arc<dyn dataflow::Sink> + 'static,
    ) -> SinkStep {
        let step = Step::new("Sink", self.links(), |intake| NodeKind::Sink(make(intake)));
        SinkStep(self.then(Step { identity: Some(identity), ..step }))
    }
}

//! Where a program's streams start, and what runs them.

use weir_dataflow::{Error, NodeKind};
pub use weir_runtime::Outcome;

use crate::plan::SharedPlan;
use crate::source::IntoSource;
use crate::{Data, Result, Settings, Stream, Watermarks};

/// A job that is being built. A mistake in building it is reported, with its line, by [`run`](Self::run).
#[must_use = "a job does nothing until it is run"]
#[derive(Default)]
pub struct Job {
    pub(crate) plan: SharedPlan,
    settings: Settings,
}

/// How a run on this machine ended. The counts include those of the runs that it resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Whether the job reached the end of its input.
    pub outcome: Outcome,
    /// From all sources.
    pub records_read: u64,
    /// Dropped because the watermark had passed them.
    pub late_records: u64,
    /// Skipped by a format, or read with a field made empty.
    pub malformed_records: u64,
}

impl Job {
    /// A job with no steps yet.
    pub fn new(settings: Settings) -> Self {
        let plan = SharedPlan::default();
        plan.borrow_mut().is_batch = settings.batch;
        Self { plan, settings }
    }

    /// Reads records that have no event time.
    #[track_caller]
    pub fn source<T: Data>(&self, source: impl IntoSource<T>) -> Stream<T> {
        source.add_to(self, None)
    }

    /// Reads records with event time. Each split, such as a file or a partition, has its own watermark, so
    /// the order in which they are read makes no record late.
    #[track_caller]
    pub fn timed_source<T: Data>(&self, source: impl IntoSource<T>, watermarks: Watermarks<T>) -> Stream<T> {
        source.add_to(self, Some(watermarks))
    }

    /// Runs the job until its input ends, or until Ctrl-C or SIGTERM stops it at a checkpoint.
    ///
    /// In a pod or a child TaskManager, it plays that part and then ends the process. So the code after
    /// this call runs only in the process that a user started.
    pub fn run(self) -> Result<Summary> {
        let (launch, job) = (weir_runtime::launch_from_env()?, self.lower());
        if let Some(launch) = launch {
            weir_runtime::serve(launch, job)?;
            std::process::exit(0);
        }
        let weir_runtime::Summary { outcome, counts } =
            weir_runtime::run(&job?, self.settings.local_options()?)?;
        if let Some(dropped) = counts.describe_dropped() {
            tracing::warn!("{dropped}");
        }
        if outcome == Outcome::FinishedBefore {
            tracing::warn!("this job has already finished; to run it again, add --fresh and a new --nonce");
        }
        Ok(Summary {
            outcome,
            records_read: counts.rows_read,
            late_records: counts.late_rows,
            malformed_records: counts.malformed_records,
        })
    }

    fn lower(&self) -> weir_dataflow::Result<weir_runtime::Job> {
        let (graph, _) = self.plan.take().lower()?;
        if !graph.nodes.iter().any(|node| matches!(node.kind, NodeKind::Sink(_))) {
            return Err(Error::invalid(
                "the job writes nothing; end a stream with `sink`, `print` or `for_each`",
            ));
        }
        self.settings.apply_to(graph)
    }
}

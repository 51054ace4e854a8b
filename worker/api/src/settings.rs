//! How a job is to be run.

use std::num::NonZeroU16;
use std::time::Duration;

use clap::Parser;
use weir_dataflow::{Error, JobGraph, MaxParallelism, Result, units};
use weir_runtime::{LocalOptions, RestoreFlags};

const MOST_TASK_MANAGERS: u32 = 64;
const MOST_BATCH_RECORDS: usize = 1 << 20;

/// How a job is to be run. In a cluster, the fields of the StreamJob override these.
///
/// A program that has flags of its own adds these to them with clap's `#[command(flatten)]`.
#[derive(Clone, Debug, Default, Parser)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// The job's name on the dashboard (default: the StreamJob's, or "job")
    #[arg(long, value_name = "TEXT")]
    pub job_name: Option<String>,
    /// The dashboard's port on 127.0.0.1 (default: 8081, or another if that is in use)
    #[arg(long, value_name = "PORT")]
    pub dashboard_port: Option<u16>,
    /// Run in batch mode, which needs input that ends, and gives only final results
    #[arg(long)]
    pub batch: bool,
    /// How many parallel tasks run each step (default: the most that a step asks for, or 1)
    #[arg(short, long, value_name = "N")]
    pub parallelism: Option<u32>,
    /// The number of key groups, which cannot change once the job has state (default: 128)
    #[arg(long, value_name = "N")]
    pub max_parallelism: Option<u32>,
    /// The folder or URL for checkpoints, from which the job resumes (default: a temporary folder)
    #[arg(long, value_name = "URL")]
    pub checkpoint_dir: Option<String>,
    /// The time between checkpoints (default: 10s)
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    pub checkpoint_interval: Option<Duration>,
    /// Never hold records back for a checkpoint, so that a failure may repeat some
    #[arg(long)]
    pub at_least_once: bool,
    /// The number of records to aim for in a batch (default: 4096)
    #[arg(long, value_name = "N")]
    pub batch_records: Option<usize>,
    /// The longest that a busy task holds records back to fill a batch (default: 100ms)
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    pub buffer_timeout: Option<Duration>,
    /// Run the tasks in this many child processes, connected over TCP (default: in this process)
    #[arg(long, value_name = "N")]
    pub task_managers: Option<u32>,
    /// How many tasks of a batch job each TaskManager runs at once (default: its share of the parallelism)
    #[arg(long, value_name = "N")]
    pub slots: Option<NonZeroU16>,
    /// The memory of each TaskManager, such as 512MiB
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub memory: Option<u64>,
    /// Drop the stored state that this job has no place for, instead of refusing to run
    #[arg(long)]
    pub allow_state_loss: bool,
    /// Where to start, if not from the last checkpoint
    #[command(flatten)]
    pub restore: RestoreFlags,
}

impl Settings {
    /// Reads the program's arguments. After `--help`, or a message about a wrong one, it ends the process.
    pub fn from_args() -> Self {
        Self::parse()
    }

    pub(crate) fn apply_to(&self, mut graph: JobGraph) -> Result<weir_runtime::Job> {
        graph.max_parallelism =
            self.max_parallelism.map_or(Ok(graph.max_parallelism), MaxParallelism::new)?;
        graph.buffer_timeout = self.buffer_timeout.unwrap_or(graph.buffer_timeout);
        graph.batch_rows = self.batch_records.unwrap_or(graph.batch_rows);
        if !(1..=MOST_BATCH_RECORDS).contains(&graph.batch_rows) {
            return Err(Error::invalid(format!("a batch must hold from 1 to {MOST_BATCH_RECORDS} records")));
        }
        Ok(weir_runtime::Job {
            name: self.job_name.clone(),
            notices: Vec::new(),
            sql: None,
            parallelism: self.parallelism.or(graph.nodes.iter().filter_map(|node| node.most_tasks).max()),
            graph,
            checkpoint_interval: self.checkpoint_interval,
            checkpoint_url: self.checkpoint_dir.clone(),
            at_least_once: self.at_least_once,
        })
    }

    pub(crate) fn local_options(&self) -> Result<LocalOptions> {
        if self.task_managers > Some(MOST_TASK_MANAGERS) {
            return Err(Error::invalid(format!(
                "one machine can run at most {MOST_TASK_MANAGERS} TaskManagers"
            )));
        }
        Ok(LocalOptions {
            task_managers: self.task_managers.unwrap_or(0),
            slots: self.slots,
            memory_bytes: self.memory,
            retained_checkpoints: None,
            allow_state_loss: self.allow_state_loss,
            restore: self.restore.to_restore()?,
            dashboard_port: self.dashboard_port,
            shows_progress: true,
            abandon: None,
        })
    }
}

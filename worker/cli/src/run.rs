//! `weir run`, and `weir serve`, which is the same job as one of its pods.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use weir_dataflow::{Error, units};
use weir_runtime::{Job, LocalOptions, Outcome, RestoreFlags};
use weir_sql::Plan;

use crate::job_file::JobFile;
use crate::{manifest, notify, restore};

const MOST_TASK_MANAGERS: i64 = 64;
/// What a shell reports for a command that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Args {
    /// A Flink SQL script, or a StreamJob manifest (.yaml or .yml)
    job: PathBuf,
    /// How many parallel tasks run each step [default: the job's setting, or 1]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    parallelism: Option<u32>,
    /// Run the tasks in this many child processes, connected over TCP [default: in this process]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=MOST_TASK_MANAGERS))]
    task_managers: Option<u32>,
    /// How many tasks of a batch job each TaskManager runs at once [default: its share of the parallelism]
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU16>,
    /// The memory of each TaskManager, such as 512MiB [default: a share of the container's limit, or of a quarter of the machine's memory]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    memory: Option<u64>,
    /// Drop the stored state that this job has no place for, instead of refusing to run
    #[arg(long)]
    allow_state_loss: bool,
    /// The dashboard's port on 127.0.0.1 [default: 8081, or another if that is in use]
    #[arg(long, value_name = "PORT")]
    dashboard_port: Option<u16>,
    #[command(flatten)]
    restore: RestoreFlags,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let file = JobFile::read(&args.job)?;
    file.enter_environment()?;
    let plan = file.plan()?;
    if let Some(launch) = weir_runtime::launch_from_env()? {
        weir_runtime::serve(launch, Ok(job_of(plan)))?;
        return Ok(ExitCode::SUCCESS);
    }

    let (spec, path) = (&file.spec, args.job.display().to_string());
    notify(&manifest::check_for_run(spec, args.parallelism.is_some()).context(path)?);
    notify(&plan.notices);
    let mut job = Job { sql: Some(file.script.clone()), ..job_of(plan) };
    job.name =
        job.name.or(file.name.clone()).or(args.job.file_stem().map(|stem| stem.to_string_lossy().into()));
    job.parallelism = args.parallelism.or(job.parallelism);
    let options = LocalOptions {
        task_managers: args.task_managers.unwrap_or(0),
        slots: args.slots,
        memory_bytes: args.memory,
        retained_checkpoints: spec.checkpoints.retain,
        allow_state_loss: args.allow_state_loss
            || spec.upgrade.as_ref().is_some_and(|it| it.allow_state_loss),
        restore: restore::choose(&args.restore, spec.restore.as_ref())?,
        dashboard_port: args.dashboard_port,
        shows_progress: true,
        abandon: None,
    };
    let summary = weir_runtime::run(&job, options)?;
    notify(summary.counts.describe_dropped().as_slice());
    match summary.outcome {
        Outcome::FinishedBefore => notify(&[
            "this job has already finished; to run it again, add --fresh and a new --nonce".to_owned(),
        ]),
        Outcome::Stopped if job.graph.is_bounded() => return Ok(ExitCode::from(INTERRUPTED)),
        Outcome::Finished | Outcome::Stopped => {}
    }
    Ok(ExitCode::SUCCESS)
}

pub fn serve(script: &Path) -> Result<ExitCode> {
    let launch = weir_runtime::launch_from_env()?.context("only the operator starts this; use `weir run`")?;
    let file = JobFile::read(script)?;
    let plan = file.plan_script(None);
    weir_runtime::serve(
        launch,
        plan.map(|plan| Job { sql: Some(file.script), ..job_of(plan) }).map_err(Error::invalid),
    )?;
    Ok(ExitCode::SUCCESS)
}

pub fn job_of(Plan { graph, settings, notices }: Plan) -> Job {
    Job {
        name: settings.name,
        notices,
        sql: None,
        graph,
        parallelism: settings.parallelism,
        checkpoint_interval: settings.checkpoint_interval,
        at_least_once: settings.at_least_once,
        checkpoint_url: settings.checkpoint_dir,
    }
}

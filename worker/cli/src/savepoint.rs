//! `weir savepoint`. The operator runs `take` in a pod, and reads its report.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use serde_json::json;
use weir_checkpoint::{Folder, Take, stored_bytes};
use weir_dataflow::units;

use crate::place::{Place, show_time};
use crate::{examples, notify, print};

/// A little more than the default checkpoint interval, after which a job's next entry is due.
const COMMIT_PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a job's newest checkpoint into a folder that needs nothing else
    #[command(after_help = examples::TAKE)]
    Take(TakeArgs),
    /// Delete a savepoint
    #[command(after_help = examples::DELETE)]
    Delete {
        /// The savepoint's URL or, with NAME, a job's checkpoint folder, script or manifest
        #[arg(value_name = "URL|FOLDER|JOB")]
        target: String,
        /// One of that job's savepoints
        name: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct TakeArgs {
    /// A job's checkpoint folder, or its script or manifest
    #[arg(value_name = "FOLDER|JOB")]
    target: String,
    /// Store it as FOLDER/savepoints/NAME [default: the time]
    #[arg(long)]
    name: Option<String>,
    /// Store it here instead
    #[arg(long, value_name = "URL", conflicts_with = "name")]
    to: Option<String>,
    /// Wait for a checkpoint that completes after this time, unless the job has stopped
    #[arg(long, value_name = "RFC3339", value_parser = weir_runtime::parse_time)]
    after: Option<i64>,
    /// How long to wait for a checkpoint
    #[arg(long, value_name = "DURATION", value_parser = units::duration, default_value = "15min")]
    timeout: Duration,
    /// Then delete old savepoints in FOLDER/savepoints whose names start with this
    #[arg(long, value_name = "PREFIX", requires = "keep")]
    prune: Option<String>,
    /// How many of those to keep
    #[arg(long, value_name = "N", requires = "prune", value_parser = clap::value_parser!(u32).range(1..))]
    keep: Option<u32>,
    /// Also write the result, or the error, to this file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub fn run(command: &Command) -> Result<ExitCode> {
    let args = match command {
        Command::Take(args) => args,
        Command::Delete { target, name } => return delete(target, name.as_deref()),
    };
    let line = take(args);
    let reported = args.report.iter().try_for_each(|path| {
        let text = line.as_ref().map_or_else(|error| format!("{error:#}\n"), |line| format!("{line}\n"));
        fs::write(path, text).with_context(|| format!("cannot write the report to {}", path.display()))
    });
    let status = print(&line?)?;
    reported.map(|()| status)
}

fn take(args: &TakeArgs) -> Result<String> {
    let (place, started) = (Place::open(&args.target)?, Utc::now());
    let name = args.name.clone().unwrap_or_else(|| started.format("%Y%m%d-%H%M%S%.3f").to_string());
    let to = args.to.as_deref().map_or_else(|| place.folder.savepoint_named(&name), Folder::open)?;
    let commit_patience = COMMIT_PATIENCE.min(args.timeout);
    let take = Take { after_unix_ms: args.after, patience: args.timeout, commit_patience };
    let savepoint = place.run(async {
        let savepoint = place.folder.take_savepoint(&to, take).await?;
        if let Some((prefix, keep)) = args.prune.as_ref().zip(args.keep) {
            let pruned = place.folder.prune_savepoints(prefix, keep as usize, Utc::now().timestamp_millis());
            pruned.await.context("the savepoint is complete, but older ones could not be deleted")?;
        }
        Ok(savepoint)
    })?;
    if savepoint.taken_unix_ms < started.timestamp_millis() {
        notify(&[format!("this savepoint was taken before, at {}", show_time(savepoint.taken_unix_ms))]);
    }
    let checkpoint = savepoint.checkpoint.unwrap_or_default();
    let (time, bytes) = (show_time(checkpoint.completed_unix_ms), stored_bytes(&checkpoint));
    Ok(json!({"url": place.url_of(&to), "checkpoint": checkpoint.id, "time": time, "bytes": bytes})
        .to_string())
}

fn delete(target: &str, name: Option<&str>) -> Result<ExitCode> {
    let place = Place::open(target)?;
    let savepoint =
        name.map_or_else(|| Ok(place.folder.clone()), |name| place.folder.savepoint_named(name))?;
    place.run(async {
        let url = savepoint.url();
        ensure!(
            savepoint.delete_savepoint().await?,
            "{url} is no savepoint; `weir checkpoints` lists a job's"
        );
        Ok(ExitCode::SUCCESS)
    })
}

//! The `weir` command.

mod checkpoints;
mod examples;
mod history;
mod job_file;
mod manifest;
mod offline;
mod place;
mod restore;
mod run;
mod savepoint;
mod shell;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::job_file::JobFile;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs stateful stream jobs, written in Flink SQL.
#[derive(Parser)]
#[command(name = "weir", version, after_help = examples::WEIR)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a job on this machine. Ctrl-C stops it at a checkpoint
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Write SQL in a shell, and see its results at once
    #[command(after_help = examples::SQL)]
    Sql(shell::Args),
    /// Print a job's plan, without running it
    #[command(after_help = examples::EXPLAIN)]
    Explain {
        /// A Flink SQL script, or a StreamJob manifest (.yaml or .yml)
        job: PathBuf,
    },
    /// Check jobs, with no cluster, store or secret
    #[command(after_help = examples::VALIDATE)]
    Validate {
        /// Flink SQL scripts, or StreamJob manifests
        #[arg(required = true, value_name = "JOB")]
        jobs: Vec<PathBuf>,
    },
    /// Show which state an edit keeps, adds or loses. Exits with 3 if it loses any
    #[command(after_help = examples::DIFF)]
    Diff {
        /// The job as it runs
        old: PathBuf,
        /// The job as edited
        new: PathBuf,
    },
    /// List a job's checkpoints and savepoints, or show what one holds
    #[command(after_help = examples::CHECKPOINTS)]
    Checkpoints(checkpoints::Args),
    /// Take or delete a savepoint
    #[command(subcommand, after_help = examples::SAVEPOINT)]
    Savepoint(savepoint::Command),
    /// Serve the dashboards of jobs that have ended
    #[command(after_help = examples::HISTORY)]
    History(history::Args),
    /// Print the script that lets a shell complete weir's commands
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Be one of a job's pods. The operator starts this
    #[command(hide = true)]
    Serve { script: PathBuf },
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Run(args) => run::run(&args),
        Command::Sql(args) => shell::run(&args),
        Command::Explain { job } => explain(&job),
        Command::Validate { jobs } => offline::validate(&jobs),
        Command::Diff { old, new } => offline::diff(&old, &new),
        Command::Checkpoints(args) => checkpoints::run(&args),
        Command::Savepoint(command) => savepoint::run(&command),
        Command::History(args) => history::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Serve { script } => run::serve(&script),
    };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn explain(path: &Path) -> Result<ExitCode> {
    let plan = JobFile::read(path)?.plan()?;
    notify(&plan.notices);
    print(&plan.explain())
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "weir", &mut script);
    print(&String::from_utf8(script)?)
}

fn notify(notices: &[String]) {
    for notice in notices {
        eprintln!("note: {notice}");
    }
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<ExitCode> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

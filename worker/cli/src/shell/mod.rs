//! `weir sql`: takes statements from a terminal, a file or a pipe, and runs each before it reads the next.
//!
//! At a terminal, a mistake or Ctrl-C ends only its statement. Anywhere else it ends the command.

mod complete;
mod grid;
mod held;
mod prompt;
mod query;
mod screen;
mod script;
mod signals;
mod sink;
mod view;

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use weir_runtime::{Job, LocalOptions, Outcome};
use weir_sql::{Environment, Piece, Plan, Reply, Session};

use self::grid::Style;
use self::signals::Signals;
use crate::notify;
use crate::run::{INTERRUPTED, job_of};

const HELP: &str = "\
A statement ends with a semicolon. Tab completes a name, and Ctrl-C ends a query.

  SELECT ...                        Shows the rows as they change.
  INSERT ...                        Runs as a job, until its input ends.
  CREATE, ALTER, DROP, USE          Last for this session.
  SET 'key' = 'value', RESET        The same. SET alone lists the settings.
  SHOW TABLES                       Or VIEWS, DATABASES, CATALOGS, FUNCTIONS, COLUMNS FROM t.
  SHOW CREATE TABLE t, DESCRIBE t   Tell how a table is declared.
  EXPLAIN ...                       Shows the plan of a query or an INSERT.
  QUIT                              Or Ctrl-D.

To see each change: SET 'sql-client.execution.result-mode' = 'changelog';";

#[derive(clap::Args)]
pub struct Args {
    /// Run the statements of this file, print their results, and exit
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Run the statements of this file first
    #[arg(short, long, value_name = "FILE")]
    init: Option<PathBuf>,
}

struct Shell<'a> {
    session: Session<'a>,
    signals: Signals,
    style: Style,
    /// The notices that have been shown.
    noted: HashSet<String>,
}

/// How a statement ended, if it did not fail.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Done,
    Interrupted,
    Quit,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let environment =
        Environment { connectors: &weir_connectors::builtin(), variable: &|name| std::env::var(name).ok() };
    let editor = (args.file.is_none() && io::stdin().is_terminal()).then(prompt::editor).transpose()?;
    let (session, signals) = (Session::new(&environment), Signals::watch()?);
    let mut shell = Shell { session, signals, style: Style::Plain, noted: HashSet::new() };
    match shell.read(args, editor) {
        Ok(Ending::Done | Ending::Quit) => Ok(ExitCode::SUCCESS),
        Ok(Ending::Interrupted) => Ok(ExitCode::from(INTERRUPTED)),
        // The reader, such as `head`, has seen enough.
        Err(error)
            if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(ExitCode::SUCCESS)
        }
        Err(error) => bail!(grid::harmless_lines(&format!("{error:#}"))),
    }
}

impl Shell<'_> {
    fn read(&mut self, args: &Args, editor: Option<prompt::LineEditor>) -> Result<Ending> {
        let ending = args.init.as_deref().map_or(Ok(Ending::Done), |path| script::file(self, path))?;
        match (&args.file, editor) {
            _ if ending != Ending::Done => Ok(ending),
            (Some(path), _) => script::file(self, path),
            (None, Some(editor)) => prompt::converse(self, editor),
            (None, None) => script::run(self, io::stdin()),
        }
    }

    fn execute(&mut self, statement: &Piece) -> Result<Ending> {
        let (sink, inbox) = sink::channel();
        let mut out = io::stdout();
        match self.session.execute(statement, sink)? {
            Reply::Done => {}
            Reply::Quit => return Ok(Ending::Quit),
            Reply::Help => writeln!(out, "{HELP}")?,
            Reply::Text(text) => writeln!(out, "{}", grid::harmless_lines(text.trim_end()))?,
            Reply::Listing(listing) => self.style.print(&listing.columns, listing.rows.iter())?,
            Reply::Job(plan) => {
                let job = self.job(statement, *plan);
                return self.insert(&job).inspect_err(|_| self.session.job_failed());
            }
            Reply::Query { plan, columns } => {
                let job = self.job(statement, *plan);
                return query::run(self, job, columns, inbox);
            }
        }
        Ok(Ending::Done)
    }

    fn job(&mut self, statement: &Piece, mut plan: Plan) -> Job {
        plan.notices.retain(|notice| self.noted.insert(notice.clone()));
        notify(&plan.notices);
        Job { sql: Some(statement.text.trim().to_owned()), ..job_of(plan) }
    }

    fn insert(&self, job: &Job) -> Result<Ending> {
        let options = LocalOptions { shows_progress: true, ..LocalOptions::default() };
        let summary = self.signals.during_job(|_| weir_runtime::run(job, options))?;
        notify(summary.counts.describe_dropped().as_slice());
        match summary.outcome {
            Outcome::Finished => Ok(Ending::Done),
            Outcome::Stopped => {
                notify(&["the job stopped at a checkpoint, and its output so far is committed".to_owned()]);
                Ok(Ending::Interrupted)
            }
            Outcome::FinishedBefore => bail!(
                "nothing was written, since the job in the checkpoint folder has already finished; \
                 SET or RESET 'execution.checkpointing.dir'"
            ),
        }
    }
}

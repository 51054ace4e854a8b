//! Takes statements one at a time, as a shell does, and answers each.
//!
//! Invariant: a session is the list of statements that have changed it. A mistake, and each job, uses the
//! planner up, and the next is made by playing that list again. So a mistake leaves nothing behind.

mod display;

use std::sync::Arc;

use arrow::array::StringArray;
use arrow::compute::kernels::comparison::like;
use sqlparser::tokenizer::Location;
use weir_dataflow::Sink;

use self::display::Display;
pub use self::display::ResultMode;
use super::{Planner, ScriptError, bind_all};
use crate::bind::Binder;
use crate::error::{Result, SqlError};
use crate::parse::ast::{Statement, StatementKind};
use crate::parse::command::{self, Command, Pattern, Subject};
use crate::variables::Variables;
use crate::{Environment, Functions, Piece, Plan};

pub struct Session<'a> {
    env: &'a Environment<'a>,
    changes: Vec<Piece>,
    /// The last statement was a CREATE TABLE AS, and is among the changes.
    last_change_is_job: bool,
    /// It has played the changes, as one script each.
    planner: Option<Planner<'a>>,
    display: Display,
}

/// What is left for the caller to do about a statement.
pub enum Reply {
    Done,
    Help,
    Quit,
    Text(String),
    Listing(Listing),
    Job(Box<Plan>),
    /// A job that gives its rows to the caller's sink. Each of the `columns` is a STRING or BYTES.
    Query {
        plan: Box<Plan>,
        columns: Vec<String>,
    },
}

pub struct Listing {
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<String>>,
}

/// The names that the next statement may use.
#[derive(Default)]
pub struct Vocabulary {
    pub functions: Vec<String>,
    /// The tables and views of the current database, with their columns.
    pub tables: Vec<(String, Vec<String>)>,
}

/// What a statement did to the binder.
enum Effect {
    Nothing(Reply),
    Change,
    Explain,
    Query,
    Job { creates: bool },
}

impl<'a> Session<'a> {
    pub fn new(env: &'a Environment<'a>) -> Self {
        Self {
            env,
            changes: Vec::new(),
            last_change_is_job: false,
            planner: None,
            display: Display::default(),
        }
    }

    /// `results` takes the rows if the statement is a query. An error has its place in the splitter's text.
    pub fn execute(&mut self, statement: &Piece, results: Arc<dyn Sink>) -> Result<Reply, SqlError> {
        self.last_change_is_job = false;
        self.answer(statement, results).map_err(|ScriptError { script, error }| {
            let Some(earlier) = self.changes.get(script) else { return statement.placed(error) };
            earlier
                .placed(SqlError { message: format!("in an earlier statement: {}", error.message), ..error })
        })
    }

    /// Forgets the table that the last statement made for its job, if it made one.
    pub fn job_failed(&mut self) {
        if std::mem::take(&mut self.last_change_is_job) {
            self.changes.pop();
            self.planner = None;
        }
    }

    pub fn result_mode(&self) -> ResultMode {
        self.display.mode
    }

    /// How many rows of a result may be held.
    pub fn most_rows(&self) -> usize {
        self.display.most_rows
    }

    pub fn vocabulary(&mut self) -> Vocabulary {
        let Ok(planner) = self.take_planner() else { return Vocabulary::default() };
        self.planner.insert(planner).guarded(|binder, _| Ok(binder.vocabulary())).unwrap_or_default()
    }

    fn take_planner(&mut self) -> Result<Planner<'a>, ScriptError> {
        if let Some(planner) = self.planner.take() {
            return Ok(planner);
        }
        let mut planner = Planner::new(self.env, Functions::default());
        for change in &self.changes {
            planner.execute(&change.text)?;
            planner.forget_inserts();
        }
        Ok(planner)
    }

    fn answer(&mut self, statement: &Piece, results: Arc<dyn Sink>) -> Result<Reply, ScriptError> {
        let mut planner = self.take_planner()?;
        let start = planner.number(&statement.text);
        let effect = planner.guarded(|binder, variables| {
            let (command, statements) = command::read(&statement.text, start)?;
            Turn { binder, variables, display: &mut self.display, start }.take(command, statements, results)
        })?;
        if !matches!(effect, Effect::Nothing(_)) {
            let text = statement.text.clone();
            planner.deeds.push(Box::new(move |binder, variables| {
                bind_all(binder, command::read(&text, start)?.1, variables)
            }));
        }
        Ok(match effect {
            Effect::Nothing(reply) => {
                planner.starts.pop();
                self.planner = Some(planner);
                reply
            }
            Effect::Change => {
                self.changes.push(statement.clone());
                self.planner = Some(planner);
                Reply::Done
            }
            Effect::Explain => Reply::Text(planner.finish()?.explain()),
            Effect::Query => {
                let columns = std::mem::take(&mut planner.binder.result_columns);
                Reply::Query { plan: planner.finish()?.into(), columns }
            }
            Effect::Job { creates } => {
                let plan = planner.finish()?;
                self.changes.extend(creates.then(|| statement.clone()));
                self.last_change_is_job = creates;
                Reply::Job(plan.into())
            }
        })
    }
}

/// What one statement works on.
struct Turn<'t, 'v> {
    binder: &'t mut Binder,
    variables: &'t mut Variables<'v>,
    display: &'t mut Display,
    start: Location,
}

impl Turn<'_, '_> {
    fn take(self, command: Command, statements: Vec<Statement>, results: Arc<dyn Sink>) -> Result<Effect> {
        let secrets = &self.variables.secrets;
        Ok(Effect::Nothing(match command {
            Command::Execute => return self.bind(statements, results),
            Command::Explain => return self.bind(statements, results).map(|_| Effect::Explain),
            Command::Show(subject, pattern) => {
                let mut listing = self.binder.list(&subject, secrets)?;
                if matches!(subject, Subject::Settings) {
                    listing.rows.extend(self.display.settings().map(|setting| vec![setting]));
                }
                pattern.map_or(Ok(()), |pattern| keep_matches(&mut listing, &pattern, self.start))?;
                Reply::Listing(listing)
            }
            Command::ShowCreateTable(name) => Reply::Text(self.binder.creation_of(&name, secrets)?),
            Command::Help => Reply::Help,
            Command::Quit => Reply::Quit,
        }))
    }

    fn bind(self, statements: Vec<Statement>, results: Arc<dyn Sink>) -> Result<Effect> {
        let mut effect = Effect::Change;
        for statement in statements {
            let at = statement.at;
            match &statement.kind {
                StatementKind::Set(setting) if self.display.set(setting)? => {
                    return Ok(Effect::Nothing(Reply::Done));
                }
                StatementKind::Reset(key) => self.display.reset(key.as_deref()),
                StatementKind::Insert(_) => effect = Effect::Job { creates: false },
                StatementKind::Query(_) => {
                    self.binder.send_results_to(results.clone());
                    effect = Effect::Query;
                }
                _ => {}
            }
            self.binder.statement(statement, self.variables).map_err(|error| error.within(at))?;
        }
        let creates = matches!(effect, Effect::Change) && self.binder.insert_count() > 0;
        Ok(if creates { Effect::Job { creates } } else { effect })
    }
}

/// By the first column.
fn keep_matches(listing: &mut Listing, pattern: &Pattern, at: Location) -> Result<()> {
    let names = StringArray::from_iter_values(listing.rows.iter().map(|row| &row[0]));
    let matches =
        like(&names, &StringArray::new_scalar(&pattern.text)).map_err(|why| SqlError::new(at, why))?;
    let mut matches = matches.values().iter();
    listing.rows.retain(|_| matches.next() != Some(pattern.negated));
    Ok(())
}

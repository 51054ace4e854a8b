//! What a job has said about tables, as steps that are played to the planner.
//!
//! Invariant: every mistake is reported with the place of the Rust call that added its step.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::panic::Location;
use std::sync::Arc;

use weir_dataflow::{Error, Result};
use weir_sql::{ColumnInfo, Environment, Functions, Plan, Planner, RuntimeMode, ScriptError};

use super::function::Definition;
use super::input::Input;
use super::output::Output;
use super::port::Ports;
use super::text;
use crate::plan::Place;

/// Names the view that a step declares. It is in the first database, whichever is in use.
#[derive(Clone, Copy)]
pub struct View(pub usize);

const DATABASE: [&str; 2] = ["default_catalog", "default_database"];

impl View {
    fn name(self) -> String {
        format!("table${}", self.0)
    }
}

impl Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", DATABASE.join("."), self.name())
    }
}

type Step = Box<dyn Fn(&mut Pass) -> Result<()>>;

#[derive(Default)]
pub struct Script {
    pub(super) steps: Vec<(Place, Step)>,
    pub(super) functions: Vec<(Place, String, Result<Definition>)>,
    /// By the names of their tables.
    pub(super) inputs: HashMap<String, Input>,
    pub(super) outputs: HashMap<String, Output>,
}

impl Script {
    /// Plays all steps, and hands the pass to `then`.
    pub(super) fn play<T>(&self, is_batch: bool, then: impl FnOnce(Pass) -> Result<T>) -> Result<T> {
        let mut functions = Functions::default();
        for (at, name, definition) in &self.functions {
            let Definition { parameters, result, body } =
                definition.clone().map_err(|error| error.at(format_args!("{at}: function {name}")))?;
            functions.add(name, parameters, result, body).map_err(|error| error.at(at))?;
        }
        let mut connectors = weir_connectors::builtin();
        connectors.push(Arc::new(Ports { is_batch }));
        let environment = Environment { connectors: &connectors, variable: &|name| std::env::var(name).ok() };
        let mut planner = Planner::new(&environment, functions);
        if is_batch {
            planner.set_mode(RuntimeMode::Batch).map_err(|failure| Error::invalid(failure.error))?;
        }
        let mut pass = Pass { planner, at: Location::caller(), scripts: Vec::new() };
        for (at, step) in &self.steps {
            pass.at = at;
            step(&mut pass)?;
        }
        then(pass)
    }
}

/// One playing of a script.
pub struct Pass<'a> {
    planner: Planner<'a>,
    /// Of the current step.
    at: Place,
    /// For each text that the planner got: its step, and whether the user wrote it.
    scripts: Vec<(Place, bool)>,
}

impl Pass<'_> {
    pub fn execute(&mut self, sql: &str, is_users: bool) -> Result<()> {
        self.note(sql, is_users)?;
        self.planner.execute(sql).map_err(|failure| placed(&self.scripts, failure))
    }

    pub fn create_view(&mut self, view: View, query: &str, is_users: bool) -> Result<()> {
        self.note(query, is_users)?;
        let created = self.planner.create_view(&[DATABASE[0], DATABASE[1], &view.name()], query);
        created.map_err(|failure| placed(&self.scripts, failure))
    }

    pub fn columns(&mut self, view: View) -> Result<Vec<ColumnInfo>> {
        let columns = self.planner.columns(&[DATABASE[0], DATABASE[1], &view.name()]);
        columns.map_err(|failure| placed(&self.scripts, failure))
    }

    /// Writes the rows of `query` to a new table `name` that has these `options`.
    pub fn write(&mut self, name: &str, options: &str, query: &str) -> Result<()> {
        let name = format!("{}.{}", DATABASE.join("."), text::name(name));
        self.execute(&format!("CREATE TABLE {name} WITH ({options}) AS {query}"), false)
    }

    /// A mistake in the current step.
    pub fn refusal(&self, fault: impl Display) -> Error {
        Error::invalid(fault).at(self.at)
    }

    /// `None` if nothing is written.
    pub fn finish(self) -> Result<Option<Plan>> {
        let Self { planner, scripts, .. } = self;
        planner.has_inserts().then(|| planner.finish()).transpose().map_err(|it| placed(&scripts, it))
    }

    pub fn explain(mut self, view: View, at: Place) -> Result<String> {
        self.at = at;
        self.planner.forget_inserts();
        self.write("result$", "'connector' = 'blackhole'", &format!("SELECT * FROM {view}"))?;
        Ok(self.finish()?.map(|plan| plan.explain()).unwrap_or_default())
    }

    fn note(&mut self, sql: &str, is_users: bool) -> Result<()> {
        self.scripts.push((self.at, is_users));
        if !is_users && sql.contains(text::UNSPELLABLE) {
            return Err(self.refusal("a name holds a carriage return or a zero byte; choose another"));
        }
        Ok(())
    }
}

/// A line and a column mean something only in text that the user wrote.
fn placed(scripts: &[(Place, bool)], ScriptError { script, error }: ScriptError) -> Error {
    match scripts[script] {
        (at, true) => Error::invalid(error).at(at),
        (at, false) => Error::invalid(error.message).at(at),
    }
}

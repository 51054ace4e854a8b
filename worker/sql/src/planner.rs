//! Plans one job from several scripts, which a program writes one after the other.
//!
//! Invariant: each script is parsed alone, so an open quote or comment never reaches the next. Their lines
//! are numbered on, since a place tells one statement from another.

pub mod session;

use arrow::datatypes::DataType;
use sqlparser::ast::Ident;
use sqlparser::tokenizer::Location;
use weir_dataflow::{JobGraph, Secrets};

use crate::bind::Binder;
use crate::error::{Result, SqlError};
use crate::limits::STACK_BYTES;
use crate::variables::Variables;
use crate::{Environment, Functions, Plan, StandIn, lower, parse};

/// After an error it is of no further use.
pub struct Planner<'a> {
    binder: Binder,
    variables: Variables<'a>,
    /// The first line of each script, and then that of the next.
    starts: Vec<u64>,
}

/// A mistake in one of a [`Planner`]'s scripts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptError {
    /// Counted from 0.
    pub script: usize,
    /// Its place is within that script.
    pub error: SqlError,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnInfo {
    pub name: String,
    pub data_type: DataType,
    /// The rows' watermarks speak of this column.
    pub is_event_time: bool,
}

impl<'a> Planner<'a> {
    pub fn new(env: &'a Environment<'a>, functions: Functions) -> Self {
        let variables = Variables { lookup: env.variable, stand_in: None, secrets: Secrets::default() };
        Self { binder: Binder::new(env.connectors, functions), variables, starts: vec![1] }
    }

    pub(crate) fn standing_in(mut self, stand_in: Option<StandIn<'a>>) -> Self {
        self.variables.stand_in = stand_in;
        self
    }

    /// Runs the statements of one more script.
    pub fn execute(&mut self, script: &str) -> Result<(), ScriptError> {
        let start = self.number(script);
        self.guarded(|binder, variables| {
            parse::script(script, start)?.into_iter().try_for_each(|statement| {
                let at = statement.at;
                binder.statement(statement, variables).map_err(|error| error.within(at))
            })
        })
    }

    /// Declares the temporary view `name`. Its `query` counts as one more script, and keeps its order.
    pub fn create_view(&mut self, name: &[&str], query: &str) -> Result<(), ScriptError> {
        let start = self.number(query);
        self.guarded(|binder, variables| {
            let statement = parse::view(placed(name, start), query, start)?;
            binder.statement(statement, variables).map_err(|error| error.within(start))
        })
    }

    /// Those of a table or a view. A mistake counts as one in the last script.
    pub fn columns(&mut self, name: &[&str]) -> Result<Vec<ColumnInfo>, ScriptError> {
        let last = Location::new(self.starts[self.starts.len().saturating_sub(2)], 1);
        self.guarded(|binder, _| binder.columns_of(&placed(name, last)))
    }

    pub fn has_inserts(&self) -> bool {
        self.binder.insert_count() > 0
    }

    /// Leaves the INSERTs so far out of the job.
    pub fn forget_inserts(&mut self) {
        self.binder.forget_inserts();
    }

    /// Plans all the INSERTs as one job.
    pub fn finish(mut self) -> Result<Plan, ScriptError> {
        let mut plan = self.guarded(|binder, _| {
            let connectors = binder.connectors.clone();
            let (rels, configuration) = std::mem::take(binder).finish()?;
            let mut graph = JobGraph::new(lower::nodes(&rels, &connectors, &configuration)?);
            configuration.tune(&mut graph);
            Ok(Plan { graph, notices: configuration.notices(), settings: configuration.settings })
        })?;
        plan.graph.secrets = std::mem::take(&mut self.variables.secrets);
        Ok(plan)
    }

    /// Gives `script` its lines, and returns where it starts.
    fn number(&mut self, script: &str) -> Location {
        let start = self.starts[self.starts.len() - 1];
        self.starts.push(start + 1 + script.bytes().filter(|byte| b"\r\n".contains(byte)).count() as u64);
        Location::new(start, 1)
    }

    fn guarded<T>(
        &mut self,
        work: impl FnOnce(&mut Binder, &mut Variables) -> Result<T>,
    ) -> Result<T, ScriptError> {
        // Syntax trees are walked by recursion, and the caller's stack may be small.
        stacker::grow(STACK_BYTES, || work(&mut self.binder, &mut self.variables)).map_err(|error| {
            let starts = &self.starts[..self.starts.len().max(2) - 1];
            let script = starts.partition_point(|&start| start <= error.line).saturating_sub(1);
            let (line, message) =
                (error.line + 1 - starts[script], self.variables.secrets.hide(&error.message));
            ScriptError { script, error: SqlError { line, column: error.column, message } }
        })
    }
}

impl Drop for Planner<'_> {
    /// Syntax trees are dropped by recursion too.
    fn drop(&mut self) {
        stacker::grow(STACK_BYTES, || drop(std::mem::take(&mut self.binder)));
    }
}

fn placed(name: &[&str], at: Location) -> Vec<Ident> {
    name.iter().map(|&part| Ident::with_span(sqlparser::tokenizer::Span::new(at, at), part)).collect()
}

//! Plans one job from several scripts, which a program writes one after the other.
//!
//! Invariant: each script is parsed alone, so an open quote or comment never reaches the next. Their lines
//! are numbered on, since a place tells one statement from another.
//!
//! The automatic mode is known only once all sources are. So scripts are bound for batch mode, which refuses no
//! query that streaming allows, and bound once more if a source turns out to need streaming.

pub mod session;

use arrow::datatypes::DataType;
use sqlparser::ast::Ident;
use sqlparser::tokenizer::Location;
use weir_dataflow::{JobGraph, Secrets};

use crate::bind::Binder;
use crate::error::{Result, SqlError};
use crate::limits::STACK_BYTES;
use crate::parse::ast::Statement;
use crate::variables::Variables;
use crate::{Environment, Functions, Plan, RuntimeMode, StandIn, lower, parse};

/// Something that was done to the binder, and can be done to another.
type Deed = Box<dyn Fn(&mut Binder, &mut Variables) -> Result<()>>;

/// After an error it is of no further use.
pub struct Planner<'a> {
    binder: Binder,
    variables: Variables<'a>,
    /// The first line of each script, and then that of the next.
    starts: Vec<u64>,
    deeds: Vec<Deed>,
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
        Self { binder: Binder::new(env.connectors, functions), variables, starts: vec![1], deeds: Vec::new() }
    }

    pub(crate) fn standing_in(mut self, stand_in: Option<StandIn<'a>>) -> Self {
        self.variables.stand_in = stand_in;
        self
    }

    /// Does what `SET 'execution.runtime-mode'` does, and counts as no script.
    pub fn set_mode(&mut self, mode: RuntimeMode) -> Result<(), ScriptError> {
        self.perform(Box::new(move |binder, _| binder.set_mode(mode)))
    }

    /// Runs the statements of one more script.
    pub fn execute(&mut self, script: &str) -> Result<(), ScriptError> {
        let (start, script) = (self.number(script), script.to_owned());
        self.perform(Box::new(move |binder, variables| {
            bind_all(binder, parse::script(&script, start)?, variables)
        }))
    }

    /// Declares the temporary view `name`. Its `query` counts as one more script, and keeps its order.
    pub fn create_view(&mut self, name: &[&str], query: &str) -> Result<(), ScriptError> {
        let start = self.number(query);
        let (name, query) = (placed(name, start), query.to_owned());
        self.perform(Box::new(move |binder, variables| {
            let statement = parse::view(name.clone(), &query, start)?;
            binder.statement(statement, variables).map_err(|error| error.within(start))
        }))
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
        self.deeds.push(Box::new(|binder, _| {
            binder.forget_inserts();
            Ok(())
        }));
    }

    /// Plans all the INSERTs as one job.
    pub fn finish(mut self) -> Result<Plan, ScriptError> {
        let deeds = std::mem::take(&mut self.deeds);
        let mut plan = self.guarded(|binder, variables| {
            let (connectors, mut again) = (binder.connectors.clone(), binder.for_streaming());
            let (mut rels, mut configuration) = std::mem::take(binder).finish()?;
            if configuration.mode == RuntimeMode::Automatic && rels.needs_streaming(&connectors) {
                deeds.iter().try_for_each(|deed| deed(&mut again, variables))?;
                (rels, configuration) = again.finish()?;
            }
            if rels.is_batch() {
                rels.check_no_staging()?;
            }
            let mut graph = JobGraph::new(lower::nodes(&rels, &connectors, &configuration)?);
            graph.mode = rels.mode;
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

    fn perform(&mut self, deed: Deed) -> Result<(), ScriptError> {
        self.guarded(&deed)?;
        self.deeds.push(deed);
        Ok(())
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

fn bind_all(binder: &mut Binder, statements: Vec<Statement>, variables: &mut Variables) -> Result<()> {
    statements.into_iter().try_for_each(|statement| {
        let at = statement.at;
        binder.statement(statement, variables).map_err(|error| error.within(at))
    })
}

fn placed(name: &[&str], at: Location) -> Vec<Ident> {
    name.iter().map(|&part| Ident::with_span(sqlparser::tokenizer::Span::new(at, at), part)).collect()
}

//! Flink SQL to a job graph.
//!
//! A script passes through three steps. `parse` reads it into statements. `bind` resolves their names
//! and types into one graph of relational steps, which `rel` defines. `lower` drops what no sink
//! needs, and turns the rest into the nodes of a [`JobGraph`]. `expr` is the scalar language.
//!
//! Invariant: planning does no I/O, and the same script and variables always give the same graph.
//! Whatever weir cannot run with Flink's results is refused here, with its place.

mod bind;
mod error;
mod expr;
mod functions;
mod limits;
mod lower;
mod parse;
mod planner;
mod rel;
mod settings;
mod table;
mod variables;

use std::sync::Arc;

pub use error::SqlError;
pub use functions::{Body, Functions, Kernel};
pub use parse::split::{Piece, Splitter, holds_secret};
pub use planner::session::{Listing, Reply, ResultMode, Session, Vocabulary};
pub use planner::{ColumnInfo, Planner, ScriptError};
pub use settings::{RuntimeMode, Settings};
use weir_dataflow::{Connector, JobGraph};
pub use weir_operators::aggregate::{Fold, FoldStep};

pub use crate::variables::StandIn;

/// What a script may refer to.
pub struct Environment<'a> {
    pub connectors: &'a [Arc<dyn Connector>],
    /// The value of `${NAME}`.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub graph: JobGraph,
    pub settings: Settings,
    /// What the user should hear once, such as settings that have no effect.
    pub notices: Vec<String>,
}

impl Plan {
    /// The graph as text. It shows no option value.
    pub fn explain(&self) -> String {
        self.graph.explain()
    }
}

/// Plans all the INSERTs of `script` as one job.
pub fn plan(script: &str, env: &Environment) -> Result<Plan, SqlError> {
    plan_with(script, env, None)
}

/// Like [`plan`], but `stand_in` fills the variables that are not set, and the values that use those go
/// unchecked. Such a plan is for checking and comparing, never for running.
pub fn plan_with(script: &str, env: &Environment, stand_in: Option<StandIn>) -> Result<Plan, SqlError> {
    let mut planner = Planner::new(env, Functions::default()).standing_in(stand_in);
    planner.execute(script).and_then(|()| planner.finish()).map_err(|failure| failure.error)
}

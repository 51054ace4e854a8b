//! The scalar language: Flink's types, operators and functions, evaluated a column at a time.
//!
//! Invariant: an expression has its Flink type from the moment it is planned, and every implicit
//! cast is already written into it. No analyzer rule is needed, and DataFusion's `TypeCoercion`
//! must not run, since it would apply DataFusion's rules.
//!
//! An expression passes through four steps:
//!
//! 1. The dialect offers each position to [`parse_prefix`] and [`parse_infix`], which read the
//!    syntax that sqlparser lacks.
//! 2. [`rewrite`] turns literals and special syntax into calls, because a call is the one place
//!    where `SqlToRel` lets a planner see the operands' types.
//! 3. `SqlToRel` runs with a `ContextProvider` that answers from [`Session::planners`],
//!    [`type_planner`], [`scalar_function`] and [`aggregate_function`].
//! 4. [`compile`] makes it executable.
//!
//! Comparisons, AND, OR, NOT, IS, IN and CASE stay DataFusion's own nodes, and field access is its
//! `get_field(row, 'name')`, so that a planner can look into them. All else is a scalar function;
//! an operator is named by its symbol, as in `-(ts, interval)`. Constants are folded at once. An
//! interval is a `DurationMillisecond`, or an `IntervalYearMonth` for months and years.

pub mod aggregate;
mod arithmetic;
mod call;
mod cast;
mod compile;
mod compiled;
mod decimal;
mod functions;
mod kernel;
mod literal;
mod moment;
pub mod over;
mod params;
mod planner;
mod rewrite;
mod rows;
mod show;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
pub mod user;
mod zone;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, Result};
use datafusion_expr::Expr;
use datafusion_expr::planner::ExprPlanner;

pub use aggregate::{aggregate_function, aggregate_names};
pub use compile::{can_fail, compile};
pub use functions::{scalar_function, scalar_names};
pub use planner::{field_access, type_of};
pub use rewrite::call as call_syntax;
pub use rewrite::rewrite;
pub use show::show;
pub use syntax::{parse_column_type, parse_infix, parse_prefix};
pub use types::{as_declared, common_type, data_type, may_assign, type_planner};

use crate::functions::Functions;

/// The settings that an expression's result depends on. The default time zone is UTC.
#[derive(Clone, Debug, Default)]
pub struct Session {
    zone: zone::Zone,
    /// For CURRENT_DATABASE.
    pub database: Arc<str>,
    pub functions: Functions,
}

impl Session {
    /// Takes the value of `table.local-time-zone`.
    pub fn new(time_zone: &str) -> weir_dataflow::Result<Self> {
        Ok(Self { zone: time_zone.parse()?, ..Self::default() })
    }

    /// For `ContextProvider::get_expr_planners`.
    pub fn planners(&self) -> Vec<Arc<dyn ExprPlanner>> {
        vec![Arc::new(planner::Planner {
            zone: self.zone,
            database: self.database.clone(),
            functions: self.functions.clone(),
        })]
    }

    /// `CAST(expr AS to)`, or `expr` itself if it has that type. Rows are cast field by position.
    pub fn cast(&self, expr: Expr, to: &DataType, schema: &DFSchema) -> Result<Expr> {
        planner::cast(expr, to, schema, self.zone)
    }
}

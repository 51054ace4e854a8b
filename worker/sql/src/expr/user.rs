//! Calls of the functions that a job brings along.
//!
//! Invariant: an argument is cast to its parameter's type where INSERT would do so, and refused elsewhere.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, Result, plan_err};
use datafusion_expr::expr::ScalarFunction;
use datafusion_expr::{Expr, ScalarUDF};
use sqlparser::ast::{self, Visit, visit_expressions};
use weir_dataflow::Error;
use weir_dataflow::types::sql_name;

use super::kernel::{Args, Bound};
use super::planner::{cast, type_of};
use super::rewrite::{is_aggregated, not_an_aggregate};
use super::types::may_assign;
use super::zone::Zone;
use crate::functions::{Functions, RowFunction, plain_name};

/// Starts the name under which FROM calls a table function. No script can spell it.
pub const IN_FROM: char = '\0';

/// For `ContextProvider::get_function_meta`. It stands in for the function until a call is bound.
pub fn user_function(functions: &Functions, name: &str) -> Option<Arc<ScalarUDF>> {
    let known = &functions.row_function(name.trim_start_matches(IN_FROM))?.name;
    Some(Arc::new(Bound::refusing(name, Error::invalid(format!("{known} cannot be used here"))).into()))
}

/// `SqlToRel` would ignore the clauses of an aggregate function on any other.
pub fn check_clauses(functions: &Functions, sql: &impl Visit) -> Result<()> {
    let misused = visit_expressions(sql, |expr| match expr {
        ast::Expr::Function(call)
            if is_aggregated(call)
                && let Some(function) = functions.row_function(plain_name(&call.name)) =>
        {
            ControlFlow::Break(not_an_aggregate(&function.name))
        }
        _ => ControlFlow::Continue(()),
    });
    misused.break_value().map_or(Ok(()), |message| plan_err!("{message}"))
}

/// `None` unless `name` is among the `functions`.
pub fn bind(
    functions: &Functions,
    name: &str,
    args: &[Expr],
    schema: &DFSchema,
    zone: Zone,
) -> Result<Option<Expr>> {
    let Some(function) = functions.row_function(name.trim_start_matches(IN_FROM)) else { return Ok(None) };
    let is_in_from = name.starts_with(IN_FROM);
    let RowFunction { name, parameters, result, kernel, gives_table } = function.clone();
    if gives_table && !is_in_from {
        return plan_err!("{name} is a table function; join with LATERAL TABLE({name}(...))");
    }
    let types = args.iter().map(|arg| type_of(arg, schema)).collect::<Result<Vec<_>>>()?;
    check_arguments(&name, &parameters, &types)?;
    let args = args.iter().zip(&parameters).map(|(arg, to)| cast(arg.clone(), to, schema, zone));
    let args: Vec<_> = args.collect::<Result<_>>()?;
    let place = format!("function {name}");
    let run = move |args: &Args| {
        let columns = args.iter().map(|arg| arg.expand(args.rows)).collect::<Result<Vec<_>, _>>()?;
        kernel(&columns, args.rows).map_err(|error| error.at(&place))
    };
    let bound = Bound::new(name, result, run).fallible(true);
    // A function of nothing would be a constant, if it were not for its effects.
    let bound = if args.is_empty() { bound.volatile() } else { bound };
    Ok(Some(Expr::ScalarFunction(ScalarFunction::new_udf(Arc::new(bound.into()), args))))
}

pub fn check_arguments(name: &str, parameters: &[DataType], given: &[DataType]) -> Result<()> {
    if given.len() == parameters.len() && given.iter().zip(parameters).all(|(from, to)| may_assign(from, to))
    {
        return Ok(());
    }
    let [given, wanted] = [given, parameters].map(|all| Vec::from_iter(all.iter().map(sql_name)).join(", "));
    plan_err!("cannot apply {name} to ({given}); write {name}({wanted}), with a CAST where a type differs")
}

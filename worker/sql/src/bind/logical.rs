//! The `LogicalPlan` of one SELECT as relational steps. Each step has the plan's columns, in order.

use arrow::datatypes::DataType;
use datafusion_common::DFSchema;
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::utils::{find_aggregate_exprs, find_window_exprs};
use datafusion_expr::{Distinct, Expr, ExprSchemable, LogicalPlan};
use sqlparser::ast;
use sqlparser::tokenizer::Location;
use weir_dataflow::types::sql_name;

use super::scalar::Scope;
use super::{Binder, diagnose};
use crate::error::{Result, SqlError};
use crate::rel::{self, RelId};

impl Binder {
    /// `from` is what the plan's scan stands for. Its aggregate has a row for each of `groups`, even without input.
    pub(super) fn logical(
        &mut self,
        plan: &LogicalPlan,
        from: RelId,
        groups: Option<RelId>,
        at: Location,
    ) -> Result<RelId> {
        let Some(&below) = plan.inputs().first() else { return Ok(from) };
        let input = self.logical(below, from, groups, at)?;
        let schema = below.schema();
        match plan {
            LogicalPlan::Filter(filter) => {
                let condition = self.condition(&filter.predicate, schema, at)?;
                self.rels.filter(input, condition, at)
            }
            LogicalPlan::Projection(projection) => {
                let outputs = projection.expr.iter().map(|expr| {
                    let expr = positional(expr.clone(), schema)?;
                    Ok((self.rels[input].name_of(&expr), expr))
                });
                self.rels.calc(input, None, outputs.collect::<Result<_>>()?, at)
            }
            LogicalPlan::Aggregate(aggregate) => {
                let rows = self.aggregate(aggregate, input, at)?;
                groups.map_or(Ok(rows), |groups| self.rels.with_empty_groups(rows, groups, at))
            }
            LogicalPlan::Window(window) if self.rels.is_batch() => self.analytics(window, input, at),
            LogicalPlan::Window(window) => self.over(window, input, at),
            LogicalPlan::Distinct(Distinct::All(_)) => self.distinct(input, at),
            LogicalPlan::Unnest(_) => Err(SqlError::unsupported(at, "UNNEST")),
            _ => Err(SqlError::unsupported(at, "this form of SELECT")),
        }
    }

    /// The condition of `clause`, which is WHERE or ON.
    pub(super) fn predicate(
        &self,
        scope: &Scope,
        sql: &ast::Expr,
        clause: &str,
        at: Location,
    ) -> Result<Expr> {
        let condition =
            scope.plan_expression(sql).map_err(|error| diagnose::expression(scope, sql, &error))?;
        let refusal = if !find_window_exprs([&condition]).is_empty() {
            format!("OVER is not allowed in {clause}; use QUALIFY, or compute it in a subquery")
        } else if !find_aggregate_exprs([&condition]).is_empty() {
            format!("an aggregate function is not allowed in {clause}; use HAVING")
        } else if !matches!(condition.get_type(&scope.schema)?, DataType::Boolean | DataType::Null) {
            format!("the condition of {clause} must be BOOLEAN; compare the value with another")
        } else {
            return self.condition(&condition, &scope.schema, at);
        };
        Err(SqlError::new(at, refusal))
    }

    pub(super) fn condition(&self, condition: &Expr, schema: &DFSchema, at: Location) -> Result<Expr> {
        match condition.get_type(schema)? {
            DataType::Boolean | DataType::Null => {
                let condition =
                    self.configuration.session.cast(condition.clone(), &DataType::Boolean, schema)?;
                scalar(&condition, schema, "FILTER", at)
            }
            other => Err(SqlError::new(at, format!("a condition must be BOOLEAN, not {}", sql_name(&other)))),
        }
    }
}

/// An expression within `clause`, which allows no aggregate function.
pub fn scalar(expr: &Expr, schema: &DFSchema, clause: &str, at: Location) -> Result<Expr> {
    if !find_aggregate_exprs([expr]).is_empty() {
        return Err(SqlError::new(at, format!("an aggregate function is not allowed in {clause}")));
    }
    positional(expr.clone(), schema)
}

/// Replaces column names by positions, and drops aliases.
pub fn positional(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let replaced = expr.transform_up(|node| {
        Ok(match node {
            Expr::Column(column) => Transformed::yes(rel::column(schema.index_of_column(&column)?)),
            Expr::Alias(alias) => Transformed::yes(*alias.expr),
            other => Transformed::no(other),
        })
    });
    Ok(replaced?.data)
}

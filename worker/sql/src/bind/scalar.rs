//! The one door to DataFusion's `SqlToRel`, set up for Flink's scalar language.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::config::ConfigOptions;
use datafusion_common::{DFSchema, TableReference};
use datafusion_expr::logical_plan::builder::LogicalTableSource;
use datafusion_expr::planner::{ContextProvider, ExprPlanner, TypePlanner};
use datafusion_expr::{AggregateUDF, Expr, HigherOrderUDF, LogicalPlan, ScalarUDF, TableSource, WindowUDF};
use datafusion_sql::planner::{PlannerContext, SqlToRel};
use sqlparser::ast::{self, Spanned};

use super::{check, diagnose, logical};
use crate::error::{Result, SqlError};
use crate::expr::{self, Session};
use crate::functions::Functions;
use crate::rel::Column;
use crate::rel::join::Subquery;

/// Qualifies columns that no script can qualify.
pub const UNNAMED: &str = "\0";

/// The columns that an expression can see, and the name that qualifies them.
pub struct Scope {
    pub schema: DFSchema,
    planners: Vec<Arc<dyn ExprPlanner>>,
    functions: Functions,
    options: ConfigOptions,
    subqueries: Vec<Arc<ScalarUDF>>,
}

impl Scope {
    pub fn new(session: &Session, qualifier: &str, columns: &[Column]) -> Result<Self> {
        let fields: Vec<_> =
            columns.iter().map(|column| Field::new(&column.name, column.data_type.clone(), true)).collect();
        let schema =
            DFSchema::try_from_qualified_schema(TableReference::bare(qualifier), &Schema::new(fields))?;
        let mut options = ConfigOptions::default();
        options.sql_parser.enable_ident_normalization = false;
        options.sql_parser.collect_spans = true;
        options.sql_parser.default_null_ordering = "nulls_min".into();
        let functions = session.functions.clone();
        Ok(Self { schema, planners: session.planners(), functions, options, subqueries: Vec::new() })
    }

    /// Returns the name by which an expression can call `subquery`.
    pub fn declare(&mut self, subquery: Subquery) -> String {
        let known = self.subqueries.iter().position(|known| Subquery::of(known) == Some(&subquery));
        let name = format!("\0subquery{}", known.unwrap_or(self.subqueries.len()));
        self.subqueries.extend(known.is_none().then(|| subquery.function(name.clone())));
        name
    }

    /// The same subqueries, beside other columns.
    pub fn with_columns(self, session: &Session, columns: &[Column]) -> Result<Self> {
        Ok(Self { subqueries: self.subqueries, ..Self::new(session, UNNAMED, columns)? })
    }

    /// An expression outside any SELECT, with its columns given by position.
    pub fn scalar(&self, sql: &ast::Expr) -> Result<Expr> {
        check::expressions(sql)?;
        check::no_subquery(sql)?;
        let expr = self.plan_expression(sql).map_err(|error| diagnose::expression(self, sql, &error))?;
        if !datafusion_expr::utils::find_aggregate_exprs([&expr]).is_empty() {
            return Err(SqlError::new(sql.span().start, "an aggregate function is not allowed here"));
        }
        logical::positional(expr, &self.schema)
    }

    pub fn plan_expression(&self, sql: &ast::Expr) -> datafusion_common::Result<Expr> {
        expr::user::check_clauses(&self.functions, sql)?;
        let mut sql = sql.clone();
        expr::rewrite(&mut sql)?;
        let expr = SqlToRel::new(self).sql_to_expr(sql, &self.schema, &mut PlannerContext::new())?;
        Ok(expr)
    }

    /// Whichever table `select` names stands for this scope's columns.
    pub fn plan_select(&self, select: &ast::Select) -> datafusion_common::Result<LogicalPlan> {
        let mut query = ast::Query {
            with: None,
            body: Box::new(ast::SetExpr::Select(Box::new(select.clone()))),
            order_by: None,
            limit_clause: None,
            fetch: None,
            locks: Vec::new(),
            for_clause: None,
            settings: None,
            format_clause: None,
            pipe_operators: Vec::new(),
        };
        expr::user::check_clauses(&self.functions, select)?;
        expr::rewrite(&mut query)?;
        SqlToRel::new(self).sql_statement_to_plan(ast::Statement::Query(Box::new(query)))
    }
}

impl ContextProvider for Scope {
    fn get_table_source(&self, _: TableReference) -> datafusion_common::Result<Arc<dyn TableSource>> {
        Ok(Arc::new(LogicalTableSource::new(SchemaRef::clone(self.schema.inner()))))
    }

    fn get_expr_planners(&self) -> &[Arc<dyn ExprPlanner>] {
        &self.planners
    }

    fn get_type_planner(&self) -> Option<Arc<dyn TypePlanner>> {
        Some(expr::type_planner())
    }

    fn get_function_meta(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        expr::scalar_function(name)
            .or_else(|| expr::user::user_function(&self.functions, name))
            .or_else(|| self.subqueries.iter().find(|it| it.name() == name).cloned())
    }

    fn get_higher_order_meta(&self, _: &str) -> Option<Arc<HigherOrderUDF>> {
        None
    }

    fn get_aggregate_meta(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        expr::aggregate_function(&name.to_lowercase())
            .or_else(|| self.functions.aggregate(name).map(expr::aggregate::user_aggregate))
    }

    fn get_window_meta(&self, name: &str) -> Option<Arc<WindowUDF>> {
        expr::over::function(&name.to_lowercase())
    }

    fn get_variable_type(&self, _: &[String]) -> Option<DataType> {
        None
    }

    fn options(&self) -> &ConfigOptions {
        &self.options
    }

    fn udf_names(&self) -> Vec<String> {
        expr::scalar_names()
    }

    fn higher_order_function_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn udaf_names(&self) -> Vec<String> {
        expr::aggregate_names()
    }

    fn udwf_names(&self) -> Vec<String> {
        expr::over::names()
    }
}

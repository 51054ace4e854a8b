//! Binds each call and operator as `SqlToRel` meets it, from the bottom up.
//!
//! Invariant: the first signature that fits wins, and if none does, the message lists them all.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion_common::{Column, DFSchema, Result, TableReference, plan_err};
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::planner::{ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawScalarExpr};
use datafusion_expr::{Expr, ExprSchemable, lit};
use datafusion_functions::core::expr_fn::get_field;
use weir_dataflow::Error;
use weir_dataflow::types::sql_name;

use super::call::{Call, Refusal};
use super::cast::{self, OnError};
use super::functions::overloads;
use super::kernel::{Bound, plan_error};
use super::zone::Zone;
use crate::functions::Functions;

#[derive(Debug)]
pub struct Planner {
    pub zone: Zone,
    pub database: Arc<str>,
    pub functions: Functions,
}

impl Planner {
    fn bind(&self, name: &str, args: Vec<Expr>, schema: &DFSchema) -> Result<Expr> {
        let types = args.iter().map(|arg| type_of(arg, schema)).collect::<Result<Vec<_>>>()?;
        let mut signatures = Vec::new();
        for function in overloads(name) {
            let mut call = Call {
                name: function.name(),
                args: args.clone(),
                types: types.clone(),
                zone: self.zone,
                database: self.database.clone(),
            };
            match (function.bind)(&mut call) {
                Ok(expr) => return Ok(expr),
                Err(Refusal::Invalid(error)) => return Err(plan_error(error)),
                Err(Refusal::Mismatch) => signatures.push(function.signature),
            }
        }
        if signatures.is_empty() {
            return plan_err!("the operator {name} is not part of Flink SQL");
        }
        let given = types.iter().map(sql_name).collect::<Vec<_>>().join(", ");
        let remedy = signatures.join(" or ");
        plan_err!("cannot apply {name} to ({given}); write {remedy}, with a CAST where a type differs")
    }
}

impl ExprPlanner for Planner {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        self.bind(&expr.op.to_string(), vec![expr.left, expr.right], schema).map(PlannerResult::Planned)
    }

    fn plan_scalar(&self, expr: RawScalarExpr, schema: &DFSchema) -> Result<PlannerResult<RawScalarExpr>> {
        if Bound::of(&expr.func).is_none() {
            return Ok(PlannerResult::Original(expr));
        }
        if let Some(call) =
            super::user::bind(&self.functions, expr.func.name(), &expr.args, schema, self.zone)?
        {
            return Ok(PlannerResult::Planned(call));
        }
        self.bind(expr.func.name(), expr.args, schema).map(PlannerResult::Planned)
    }

    fn plan_compound_identifier(
        &self,
        field: &Field,
        qualifier: Option<&TableReference>,
        names: &[String],
    ) -> Result<PlannerResult<Vec<Expr>>> {
        let column = Expr::Column(Column::from((qualifier, field)));
        let path = names.iter().try_fold((column, field.data_type()), |(row, row_type), name| {
            find_field(row_type, name).map(|(_, field_type)| (get_field(row, name.as_str()), field_type))
        });
        // `SqlToRel` drops an error from here, so it is raised when the expression is asked for its type.
        Ok(PlannerResult::Planned(
            path.map_or_else(|error| Bound::refusing(".", error).call(vec![]), |path| path.0),
        ))
    }

    fn plan_aggregate(&self, expr: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        #[expect(deprecated, reason = "SqlToRel still spells the star of COUNT(*) this way")]
        let star = |arg: &Expr| matches!(arg, Expr::Wildcard { .. });
        if !expr.args.iter().any(star) {
            return Ok(PlannerResult::Original(expr));
        }
        if expr.func.name() != "count" || expr.distinct || expr.args.len() > 1 {
            return plan_err!("only COUNT(*) takes a star; name a column instead");
        }
        let RawAggregateExpr { func, filter, order_by, null_treatment, .. } = expr;
        let count = AggregateFunction::new_udf(func, vec![lit(1)], false, filter, order_by, null_treatment);
        Ok(PlannerResult::Planned(Expr::AggregateFunction(count)))
    }
}

/// The row and the field's name, if `expr` reads a field of a row.
pub fn field_access(expr: &Expr) -> Option<(&Expr, &str)> {
    match expr {
        Expr::ScalarFunction(call) if call.name() == "get_field" => match call.args.as_slice() {
            [row, name] => Some((row, name.as_literal()?.try_as_str()??)),
            _ => None,
        },
        _ => None,
    }
}

/// A field's position and type.
pub fn find_field<'a>(row: &'a DataType, name: &str) -> weir_dataflow::Result<(usize, &'a DataType)> {
    let found = match row {
        DataType::Struct(fields) => fields.find(name).map(|(at, field)| (at, field.data_type())),
        _ => None,
    };
    found.ok_or_else(|| Error::invalid(format!("{} has no field `{name}`", sql_name(row))))
}

pub fn cast(expr: Expr, to: &DataType, schema: &DFSchema, zone: Zone) -> Result<Expr> {
    let from = type_of(&expr, schema)?;
    cast::bind(expr, &from, to, OnError::Fail, zone).map_err(plan_error)
}

/// DataFusion would derive the type from the leaves again, which makes a long chain slow to plan.
pub fn type_of(expr: &Expr, schema: &DFSchema) -> Result<DataType> {
    match expr {
        Expr::ScalarFunction(call) if let Some(bound) = Bound::of(&call.func) => {
            bound.result().map_err(plan_error)
        }
        Expr::BinaryExpr(_) => Ok(DataType::Boolean),
        _ => expr.get_type(schema),
    }
}

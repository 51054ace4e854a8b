//! GROUP BY, and calls of aggregate functions.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Float64Type};
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::expr::{AggregateFunction, NullTreatment};
use datafusion_expr::utils::grouping_set_to_exprlist;
use datafusion_expr::{Aggregate, Expr, ExprSchemable};
use sqlparser::tokenizer::Location;
use weir_dataflow::types::array_of;
use weir_operators::AggregateFunction as F;
use weir_operators::aggregate::Fractions;

use super::Binder;
use super::grouping::Sets;
use super::logical::scalar;
use crate::error::{Result, SqlError};
use crate::expr::aggregate::operator_function;
use crate::rel::{self, Call, RelId};

/// A call as the script has it, with or without OVER.
pub struct Parts<'a> {
    /// In lower case.
    pub name: &'a str,
    pub arguments: &'a [Expr],
    pub distinct: bool,
    pub filter: Option<&'a Expr>,
    pub nulls: Option<NullTreatment>,
}

impl Binder {
    pub(super) fn aggregate(&mut self, aggregate: &Aggregate, input: RelId, at: Location) -> Result<RelId> {
        let schema = aggregate.input.schema();
        // A key that is given twice is one column of the plan.
        let written = grouping_set_to_exprlist(&aggregate.group_expr)?;
        let keys = written.iter().map(|key| scalar(key, schema, "GROUP BY", at));
        let keys = keys.collect::<Result<_>>()?;
        let sets = Sets::of(&aggregate.group_expr, written, at)?;
        let (mut calls, mut results) = (Vec::new(), Vec::from_iter((0..sets.width()).map(rel::column)));
        for call in &aggregate.aggr_expr {
            let Expr::AggregateFunction(AggregateFunction { func, params }) = call.clone().unalias() else {
                return Err(SqlError::unsupported(at, "this use of an aggregate function"));
            };
            if !params.order_by.is_empty() {
                let name = func.name().to_uppercase();
                let message =
                    format!("{name} takes no ORDER BY, as it sees the rows as they arrive; remove it");
                return Err(SqlError::new(at, message));
            }
            let parts = Parts {
                name: func.name(),
                arguments: &params.args,
                distinct: params.distinct,
                filter: params.filter.as_deref(),
                nulls: params.null_treatment,
            };
            if self.operator_function(parts.name).is_some() {
                results.push(rel::column(sets.width() + calls.len()));
                calls.push(self.call(parts, schema, at)?);
            } else {
                results.push(sets.call(&parts, at)?);
            }
        }
        let all_computed = calls.len() == aggregate.aggr_expr.len();
        let rows = self.rels.aggregate_sets(input, keys, sets.left_out, calls, at)?;
        if all_computed {
            return Ok(rows);
        }
        let named = results.into_iter().map(|expr| (self.rels[rows].name_of(&expr), expr)).collect();
        self.rels.calc(rows, None, named, at)
    }

    fn operator_function(&self, name: &str) -> Option<F> {
        operator_function(name).or_else(|| self.functions.aggregate(name).cloned().map(F::User))
    }

    pub(super) fn call(&self, parts: Parts, schema: &DFSchema, at: Location) -> Result<Call> {
        let name = parts.name.to_uppercase();
        let Some(mut function) = self.operator_function(parts.name) else {
            return Err(SqlError::new(at, format!("{name} needs GROUP BY, and takes no OVER")));
        };
        let counts_distinct = name == "APPROX_COUNT_DISTINCT";
        if counts_distinct && !self.rels.is_batch() {
            return Err(SqlError::new(
                at,
                format!("{name} is only for batch mode; write COUNT(DISTINCT ...)"),
            ));
        }
        let (mut arguments, distinct) = (parts.arguments.to_vec(), parts.distinct || counts_distinct);
        #[expect(deprecated, reason = "SqlToRel still spells the star of COUNT(*) this way")]
        match (&mut function, parts.arguments) {
            (F::Count, [Expr::Wildcard { .. }]) if !distinct => arguments.clear(),
            (F::Count, [Expr::Literal(value, _)]) if !distinct && !value.is_null() => arguments.clear(),
            (F::ListAgg(separator), [_, _]) => match arguments.remove(1) {
                Expr::Literal(ScalarValue::Utf8(Some(text)), _) => *separator = text,
                _ => return Err(SqlError::new(at, "the separator of LISTAGG must be a string literal")),
            },
            (F::Percentile(fractions), [_, _, ..]) => {
                *fractions = self.fractions(arguments.remove(1), schema).ok_or_else(|| {
                    let rule = "must be a literal between 0.0 and 1.0, or an ARRAY of them";
                    SqlError::new(at, format!("the percentage of PERCENTILE {rule}"))
                })?;
            }
            (F::User(function), _) => {
                let cast = |(argument, to)| self.configuration.session.cast(argument, to, schema);
                arguments =
                    arguments.into_iter().zip(&function.parameters).map(cast).collect::<Result<_, _>>()?;
            }
            _ => {}
        }
        let arguments = arguments.iter().map(|it| scalar(it, schema, "another aggregate function", at));
        let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        let mut filter = parts.filter.map(|filter| self.condition(filter, schema, at)).transpose()?;
        match (parts.nulls, &function, &arguments[..]) {
            (Some(NullTreatment::IgnoreNulls), F::ArrayAgg, [value]) => {
                filter = filter.into_iter().chain([value.clone().is_not_null()]).reduce(Expr::and);
            }
            (None, ..) | (_, F::ArrayAgg, _) => {}
            (Some(NullTreatment::IgnoreNulls), F::FirstValue | F::LastValue, _) => {}
            (Some(nulls), ..) => {
                return Err(SqlError::new(at, format!("{name} takes no {nulls}; remove it")));
            }
        }
        let distinct = distinct && !matches!(function, F::Min | F::Max);
        Ok(Call { function, arguments, filter, distinct })
    }

    fn fractions(&self, given: Expr, schema: &DFSchema) -> Option<Fractions> {
        let many = given.get_type(schema).ok()?.is_nested();
        let to = if many { array_of(DataType::Float64) } else { DataType::Float64 };
        let constant =
            self.configuration.session.cast(given, &to, schema).ok()?.as_literal()?.to_array().ok()?;
        let values = if many { constant.as_list::<i32>().iter().next()?? } else { constant };
        let bits = |value: Option<f64>| value.filter(|value| (0.0..=1.0).contains(value)).map(f64::to_bits);
        let mut values = values.as_primitive::<Float64Type>().iter().map(bits);
        if many {
            values.collect::<Option<_>>().map(Fractions::Many)
        } else {
            values.next()?.map(Fractions::One)
        }
    }
}

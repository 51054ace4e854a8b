//! Subqueries in expressions. Each is bound on its own, and leaves a call of a [`Subquery`] in its place.
//!
//! The call's arguments are what the subquery needs of the current row. So `SqlToRel` checks them against
//! GROUP BY, and moves them, as it does for any function.

use arrow::datatypes::DataType;
use datafusion_expr::{Expr as Bound, ExprSchemable, lit, when};
use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Query, UnaryOperator, Value,
    VisitMut,
};
use sqlparser::tokenizer::Location;
use weir_operators::AggregateFunction;

use super::correlate::{Correlated, Use};
use super::names::Names;
use super::scalar::{Scope, UNNAMED};
use super::{Binder, diagnose, query, walk};
use crate::error::{Result, SqlError};
use crate::expr;
use crate::rel::join::{Answer, Key, Subquery};
use crate::rel::{self, Call, Column};

/// What an expression asks of a subquery.
enum Question {
    Exists,
    /// Whether some row compares so with this operand.
    Any(Box<Expr>, BinaryOperator),
    Value,
}

pub fn is_subquery(expr: &Expr) -> bool {
    matches!(
        expr,
        Expr::Subquery(_)
            | Expr::InSubquery { .. }
            | Expr::Exists { .. }
            | Expr::AnyOp { .. }
            | Expr::AllOp { .. }
    )
}

impl Binder {
    /// Replaces the subqueries in `node`, whose `names` are resolved, by calls that `scope` then knows.
    pub(super) fn subqueries(
        &mut self,
        node: &mut impl VisitMut,
        names: &Names,
        scope: &mut Scope,
    ) -> Result<()> {
        walk::own_expressions(node, |expr| {
            let Some((query, question, negated)) =
                is_subquery(expr).then(|| question(expr.clone())).flatten()
            else {
                return Ok(());
            };
            let at = query::start(&query.body);
            let call = self.subquery(query, question, names, scope).map_err(|error| error.within(at))?;
            *expr =
                if negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(call) } } else { call };
            Ok(())
        })
    }

    fn subquery(
        &mut self,
        query: Query,
        question: Question,
        names: &Names,
        scope: &mut Scope,
    ) -> Result<Expr> {
        let at = query::start(&query.body);
        let used_as = if matches!(question, Question::Value) { Use::Value } else { Use::Rows };
        let mut found = self.correlated(query, names, used_as)?;
        if found.is_never_empty && matches!(question, Question::Exists) {
            return Ok(Expr::value(Value::Boolean(true)));
        }
        let width = self.rels[found.rows].columns.len() - found.keys;
        let operands = match &question {
            Question::Any(operand, _) if width > 1 => fields(operand),
            Question::Any(operand, _) => vec![(**operand).clone()],
            Question::Exists | Question::Value => Vec::new(),
        };
        let expected = if matches!(question, Question::Exists) { width } else { operands.len().max(1) };
        if width != expected {
            return Err(SqlError::new(
                at,
                format!("this subquery has {width} columns, but {expected} must stand here"),
            ));
        }
        let value =
            matches!(question, Question::Value).then(|| self.value(&mut found, names.columns.len(), at));
        let value = value.transpose()?;

        // From the outer columns and then the subquery's, to the subquery's and then the arguments.
        let (outer, mut columns) = (names.columns.len(), self.rels[found.rows].columns.clone());
        let used: Vec<_> = rel::positions(found.links.iter().chain(&value)).range(..outer).copied().collect();
        let (first_argument, first_operand) = (columns.len(), columns.len() + used.len());
        let moved = |expr| {
            rel::replace_columns(expr, |position| {
                Ok(rel::column(
                    used.binary_search(&position).map_or_else(|_| position - outer, |i| first_argument + i),
                ))
            })
        };
        let arguments: Vec<_> = used.iter().map(|&position| names.label(position)).chain(operands).collect();
        for argument in &arguments {
            let bound = scope
                .plan_expression(argument)
                .map_err(|error| diagnose::expression(scope, argument, &error))?;
            columns.push(Column::new(String::new(), bound.get_type(&scope.schema)?));
        }
        let (answer, data_type) = match (question, value) {
            (_, Some(value)) => (Answer::Value(moved(value)?), columns[found.keys].data_type.clone()),
            (Question::Any(_, op), _) => {
                let pairs = (0..width).map(|i| [first_operand + i, found.keys + i]);
                (Answer::Any(self.comparisons(columns, &op, pairs)?), DataType::Boolean)
            }
            _ => (Answer::Exists, DataType::Boolean),
        };
        let links = found.links.into_iter().map(moved).collect::<Result<_>>()?;
        Ok(expr::call_syntax(
            &scope.declare(Subquery { rows: found.rows, links, answer, data_type }),
            arguments,
        ))
    }

    /// Leaves `found` with at most one row for each row of the `outer` columns. Returns the value, as an
    /// expression over the left join of the two.
    fn value(&mut self, found: &mut Correlated, outer: usize, at: Location) -> Result<Bound> {
        let keys = found.keys;
        if !self.rels[found.rows].upsert_keys.iter().any(|key| key.iter().all(|&column| column < keys)) {
            // Rows that belong to no outer row must not fail the job by being several.
            let strict =
                found.links.iter().filter_map(|link| Key::of(link, outer)).filter(|key| !key.null_safe);
            if let Some(present) =
                strict.map(|Key { sides: [_, key], .. }| key.is_not_null()).reduce(Bound::and)
            {
                found.rows = self.rels.filter(found.rows, present, at)?;
            }
            let only = Call::new(AggregateFunction::SingleValue, vec![rel::column(keys)]);
            found.rows =
                self.rels.aggregate(found.rows, (0..keys).map(rel::column).collect(), vec![only], at)?;
        }
        let value = rel::column(outer + keys);
        let Some(otherwise) = found.of_no_rows.take() else { return Ok(value) };
        found.rows = self.rels.extend(found.rows, vec![("found".into(), lit(true))], at)?;
        Ok(when(rel::column(outer + keys + 1), value).otherwise(otherwise)?)
    }

    /// Compares each pair of `columns`, by Flink's rules for their types.
    fn comparisons(
        &self,
        mut columns: Vec<Column>,
        op: &BinaryOperator,
        pairs: impl Iterator<Item = [usize; 2]>,
    ) -> Result<Vec<Bound>> {
        columns.iter_mut().enumerate().for_each(|(i, column)| column.name = rel::column_name(i));
        let scope = Scope::new(&self.configuration.session, UNNAMED, &columns)?;
        let compare = |pair: [usize; 2]| {
            let [left, right] =
                pair.map(|position| Box::new(Expr::Identifier(columns[position].name.as_str().into())));
            scope.scalar(&Expr::BinaryOp { left, op: op.clone(), right })
        };
        pairs.map(compare).collect()
    }
}

/// The subquery, what is asked of it, and whether the answer is negated.
fn question(expr: Expr) -> Option<(Query, Question, bool)> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
    let (operand, op, rows, negated) = match expr {
        Expr::Subquery(query) => return Some((*query, Question::Value, false)),
        Expr::Exists { subquery, negated } => return Some((*subquery, Question::Exists, negated)),
        Expr::InSubquery { expr, subquery, negated } => (expr, Eq, Expr::Subquery(subquery), negated),
        Expr::AnyOp { left, compare_op, right, .. } => (left, compare_op, *right, false),
        Expr::AllOp { left, compare_op, right } => {
            let opposites = [(Eq, NotEq), (NotEq, Eq), (Lt, GtEq), (GtEq, Lt), (Gt, LtEq), (LtEq, Gt)];
            (left, opposites.into_iter().find(|(op, _)| *op == compare_op)?.1, *right, true)
        }
        _ => return None,
    };
    let Expr::Subquery(query) = rows else { return None };
    Some((*query, Question::Any(operand, op), negated))
}

/// The values of `(a, b)` or `ROW(a, b)`.
fn fields(row: &Expr) -> Vec<Expr> {
    let value = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value.clone()),
        _ => None,
    };
    match row {
        Expr::Tuple(values) => values.clone(),
        Expr::Function(call)
            if call.name.to_string().eq_ignore_ascii_case("ROW")
                && let FunctionArguments::List(list) = &call.args =>
        {
            list.args.iter().filter_map(value).collect()
        }
        other => vec![other.clone()],
    }
}

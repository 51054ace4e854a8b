//! The parts of a join's condition. It names the left input's columns, and after them the right one's.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Field, Schema};
use datafusion_common::DFSchema;
use datafusion_expr::utils::{split_binary, split_conjunction};
use datafusion_expr::{BinaryExpr, Expr, Operator, binary_expr, lit};

use super::has_subquery;
use crate::error::Result;
use crate::expr;
use crate::rel::{Column, column, column_name, positions, pruning, replace_columns};

/// The conditions that must all hold, in order and without TRUE. What every branch of an OR asks is one of them.
pub fn conjuncts(condition: &Expr) -> Vec<Expr> {
    let mut all = Vec::new();
    for conjunct in split_conjunction(condition) {
        let branches: Vec<_> =
            split_binary(conjunct, Operator::Or).into_iter().map(split_conjunction).collect();
        let is_common = |it: &&Expr| branches.iter().all(|branch| branch.contains(it)) && !it.is_volatile();
        let common: Vec<_> = branches[0].iter().copied().filter(is_common).collect();
        let rest = branches.iter().map(|branch| branch.iter().copied().filter(|it| !common.contains(it)));
        all.extend(common.iter().copied().cloned());
        if common.is_empty() {
            all.push(conjunct.clone());
        } else if rest.clone().all(|mut branch| branch.next().is_some()) {
            all.extend(rest.map(|branch| conjunction(branch.cloned())).reduce(Expr::or));
        }
    }
    all.retain(|conjunct| *conjunct != lit(true));
    all
}

pub fn conjunction(conjuncts: impl IntoIterator<Item = Expr>) -> Expr {
    conjuncts.into_iter().reduce(Expr::and).unwrap_or_else(|| lit(true))
}

/// `expr` over input number `side` alone, if it reads no other. The left one has `width` columns.
pub fn over_side(expr: &Expr, side: usize, width: usize) -> Option<Expr> {
    let fits = positions([expr]).into_iter().all(|position| usize::from(position >= width) == side);
    let moved = |position| Ok(column(position - side * width));
    (fits && !expr.is_volatile()).then(|| replace_columns(expr.clone(), moved).ok())?
}

/// A condition that holds wherever `condition` does, made of those of its parts that are `wanted`. For an OR, each
/// branch must have one. It has no part that can fail, since that would lose its guard.
pub fn implied(condition: &Expr, wanted: impl Fn(&Expr) -> bool) -> Option<Expr> {
    let is_usable =
        |test: &Expr| wanted(test) && !expr::can_fail(test) && !test.is_volatile() && !has_subquery(test);
    pruning::implied(condition, &|test| is_usable(test).then(|| test.clone()))
}

/// An equality between the inputs.
pub struct Key {
    /// Each over its own input.
    pub sides: [Expr; 2],
    /// NULL matches NULL.
    pub null_safe: bool,
}

impl Key {
    pub fn of(conjunct: &Expr, width: usize) -> Option<Self> {
        let (a, b, null_safe) = equality(conjunct)?;
        if positions([a]).is_empty() || positions([b]).is_empty() {
            return None;
        }
        let sides = |left, right| Some([over_side(left, 0, width)?, over_side(right, 1, width)?]);
        Some(Self { sides: sides(a, b).or_else(|| sides(b, a))?, null_safe })
    }

    pub fn condition(left: Expr, right: Expr, null_safe: bool) -> Expr {
        binary_expr(left, if null_safe { Operator::IsNotDistinctFrom } else { Operator::Eq }, right)
    }
}

pub fn equality(expr: &Expr) -> Option<(&Expr, &Expr, bool)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    // `a = b OR (a IS NULL AND b IS NULL)`
    let spelled_out = |equal, nulls| {
        let (a, b, _) = equality(equal)?;
        let (tests, wanted) = (split_conjunction(nulls), [a, b].map(|side| side.clone().is_null()));
        (tests.len() == 2 && wanted.iter().all(|test| tests.contains(&test))).then_some((a, b, true))
    };
    match op {
        Operator::Eq => Some((left, right, false)),
        Operator::IsNotDistinctFrom => Some((left, right, true)),
        Operator::Or => spelled_out(left, right).or_else(|| spelled_out(right, left)),
        _ => None,
    }
}

/// Whether `condition` is certain not to hold when the `columns` at `nulls` are all NULL.
pub fn rejects_nulls(condition: &Expr, columns: &[Column], nulls: &Range<usize>) -> bool {
    let rejects = |part| rejects_nulls(part, columns, nulls);
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => rejects(left) || rejects(right),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => rejects(left) && rejects(right),
        Expr::IsNotNull(value) => is_null(value, columns, nulls),
        _ => match of_nulls(condition, columns, nulls) {
            Some(value) => value.as_boolean_opt().is_some_and(|value| value.true_count() == 0),
            None => is_null(condition, columns, nulls),
        },
    }
}

/// Whether `expr` is certain to be NULL when the `columns` at `nulls` all are.
pub fn is_null(expr: &Expr, columns: &[Column], nulls: &Range<usize>) -> bool {
    let is_null = |part| is_null(part, columns, nulls);
    if let Some(value) = of_nulls(expr, columns, nulls) {
        return value.logical_null_count() > 0;
    }
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.is_logic_operator() => {
            is_null(left) && is_null(right)
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.returns_null_on_null() => {
            is_null(left) || is_null(right)
        }
        Expr::Not(value) => is_null(value),
        Expr::InList(list) => is_null(&list.expr),
        Expr::ScalarFunction(call) => {
            let is_strict = ["+", "-", "*", "/", "%", "||", "LIKE"].contains(&call.name());
            (is_strict || call.name().starts_with("CAST AS ")) && call.args.iter().any(is_null)
        }
        _ => false,
    }
}

/// The value of `expr`, if it reads only columns at `nulls` and those are NULL.
fn of_nulls(expr: &Expr, columns: &[Column], nulls: &Range<usize>) -> Option<ArrayRef> {
    let read = positions([expr]);
    if expr.is_volatile() || !read.iter().all(|position| nulls.contains(position)) {
        return None;
    }
    let evaluate = || -> Result<ArrayRef> {
        let field = |&it: &usize| Field::new(column_name(it), columns[it].data_type.clone(), true);
        let schema = DFSchema::try_from(Schema::new(Vec::from_iter(read.iter().map(field))))?;
        let values = read.iter().map(|&it| new_null_array(&columns[it].data_type, 1)).collect();
        let one = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(schema.inner().clone(), values, &one);
        Ok(expr::compile(expr, &schema)?.evaluate(&row.map_err(weir_dataflow::Error::from)?)?)
    };
    evaluate().ok()
}

//! Finds the parts of a table that a job can do without: partitions, and rows whose values lie out of range.
//!
//! Invariant: a part is skipped only if every step that reads the table would drop all of its rows.

use arrow::datatypes::DataType;
use datafusion_common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion_expr::{BinaryExpr, Expr, Operator, binary_expr};

use super::calc::Calc;
use super::timed_join::uncast;
use super::{RelId, column, position, positions, replace_columns};
use crate::expr::type_of;
use crate::limits::MAX_NESTING;
use crate::lower::Lowering;

/// A longer IN list would make a condition that is too deep.
const MOST_LISTED: usize = 32;

/// A condition on the columns `keys` of the scan `step`, which every row that the job uses meets.
pub fn on_partitions(step: &Lowering, keys: &[usize]) -> Option<Expr> {
    condition(step, &|test| {
        let has_only_keys = positions([test]).iter().all(|position| keys.contains(position));
        (has_only_keys && !test.is_volatile()).then(|| test.clone())
    })
}

/// A condition that any set of rows meets if the job uses one of them. For a position `p` of the scan `step`
/// below `width`, it has the least value in the set at `2p`, and the greatest at `2p + 1`.
pub fn on_ranges(step: &Lowering, width: usize) -> Option<Expr> {
    let schema = step.rel.schema().ok()?;
    let compare = |value: &Expr, op: Operator, bound: &Expr| {
        let read = position(uncast(value)).filter(|&read| read < width)?;
        let keeps_order = keeps_order(&step.rel.columns[read].data_type, &type_of(value, &schema).ok()?);
        if !keeps_order || !positions([bound]).is_empty() || bound.is_volatile() {
            return None;
        }
        let at = |end: usize, op| {
            let value = replace_columns(value.clone(), |_| Ok(column(2 * read + end)));
            Some(binary_expr(value.ok()?, op, bound.clone()))
        };
        match op {
            Operator::Lt | Operator::LtEq => at(0, op),
            Operator::Gt | Operator::GtEq => at(1, op),
            Operator::Eq => Some(at(0, Operator::LtEq)?.and(at(1, Operator::GtEq)?)),
            _ => None,
        }
    };
    condition(step, &|test| match test {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            compare(left, *op, right).or_else(|| compare(right, op.swap()?, left))
        }
        Expr::InList(among) if !among.negated && among.list.len() <= MOST_LISTED => {
            let each = among.list.iter().map(|item| compare(&among.expr, Operator::Eq, item));
            each.collect::<Option<Vec<_>>>()?.into_iter().reduce(Expr::or)
        }
        _ => None,
    })
}

/// Whether a cast never turns two values round.
fn keeps_order(from: &DataType, to: &DataType) -> bool {
    match (from, to) {
        (DataType::Timestamp(_, from), DataType::Timestamp(_, to)) => from == to,
        _ if to.is_integer() => from.is_integer() && from.primitive_width() <= to.primitive_width(),
        _ if to.is_numeric() => from.is_numeric(),
        _ => from == to && !from.is_nested(),
    }
}

/// What is true wherever a part of a filter is, if anything can be said.
type Follows<'a> = &'a dyn Fn(&Expr) -> Option<Expr>;

/// What follows from the filters of all the steps that read the scan `step`.
fn condition(step: &Lowering, follows: Follows) -> Option<Expr> {
    let rels = step.rels.all();
    let reached = step.rels.reached_from((0..rels.len()).filter(|&it| rels[it].is_sink()).map(RelId));
    let mut conditions = Vec::new();
    for (rel, _) in rels.iter().zip(reached).filter(|(_, reached)| *reached) {
        if rel.inputs.iter().any(|&input| std::ptr::eq(&step.rels[input], step.rel)) {
            let condition = implied(rel.as_step::<Calc>()?.filter.as_ref()?, follows)?;
            if !conditions.contains(&condition) {
                conditions.push(condition);
            }
        }
    }
    // It is evaluated where files are listed, on a small stack.
    conditions.into_iter().reduce(Expr::or).filter(|condition| fits(condition, MAX_NESTING))
}

pub fn implied(filter: &Expr, follows: Follows) -> Option<Expr> {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            implied(left, follows).into_iter().chain(implied(right, follows)).reduce(Expr::and)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(implied(left, follows)?.or(implied(right, follows)?))
        }
        _ => follows(filter),
    }
}

fn fits(expr: &Expr, levels: usize) -> bool {
    let visit = |operand: &Expr| {
        Ok(if fits(operand, levels - 1) { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    };
    levels > 0 && expr.apply_children(visit).is_ok_and(|outcome| outcome != TreeNodeRecursion::Stop)
}

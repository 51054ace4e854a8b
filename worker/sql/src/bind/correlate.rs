//! A SELECT that names columns of the query around it, as one side of a join with that query.
//!
//! Such a SELECT is computed for all outer rows at once. It gains key columns, by which it also groups and
//! partitions, and links: the conditions that say which of its rows belong to an outer row.
//!
//! Usually the links are the conditions of its WHERE, and the keys are what they read of its rows. Where that
//! cannot be, as under an aggregate with a condition that is no equality, its rows are first joined with the
//! distinct values of the outer columns, and those are the keys.

use std::collections::BTreeSet;

use datafusion_common::ScalarValue;
use datafusion_expr::{Expr as Bound, LogicalPlan, Operator, binary_expr, lit};
use sqlparser::ast::{Expr, GroupByExpr, Ident, NamedWindowExpr, Select, WindowSpec, WindowType};
use sqlparser::tokenizer::Location;
use weir_operators::join::JoinKind;

use super::names::{Names, outer_position};
use super::{Binder, logical, walk};
use crate::error::Result;
use crate::functions::Functions;
use crate::rel::join::{Key, conjunction, conjuncts, has_subquery};
use crate::rel::{self, RelId};

/// What the query around a SELECT does with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Its links are then equalities on all its keys.
    Value,
    /// As in Flink, an aggregate without GROUP BY may then have no row.
    Lateral,
    Rows,
}

pub struct Correlated {
    /// The keys, and then the select list.
    pub rows: RelId,
    pub keys: usize,
    /// Over the outer columns, and then those of `rows`.
    pub links: Vec<Bound>,
    /// For an aggregate without GROUP BY, its first value over no rows, unless that is NULL. It is an
    /// expression over the outer columns.
    pub of_no_rows: Option<Bound>,
    /// By SQL's rules there is a row for every outer row, although `rows` has none where it had no input.
    pub is_never_empty: bool,
}

impl Correlated {
    pub fn not(rows: RelId) -> Self {
        Self { rows, keys: 0, links: Vec::new(), of_no_rows: None, is_never_empty: false }
    }
}

/// Takes from `condition` what names any of the `outer` columns that come first, and adds it to `correlated`.
/// Returns the rest, over the other columns alone.
pub fn own_part(condition: Bound, outer: usize, correlated: &mut Vec<Bound>) -> Result<Vec<Bound>> {
    let is_own = |condition: &Bound| rel::positions([condition]).range(..outer).next().is_none();
    let parts = if is_own(&condition) { vec![condition] } else { conjuncts(&condition) };
    let (own, others): (Vec<_>, _) = parts.into_iter().partition(is_own);
    correlated.extend(others);
    own.into_iter().map(|it| rel::replace_columns(it, |position| Ok(rel::column(position - outer)))).collect()
}

/// What a SELECT does besides filtering and computing from each row.
#[derive(Default)]
pub struct Traits {
    pub aggregates: bool,
    /// It has DISTINCT or OVER, or must give one row for each outer row.
    pub compares_rows: bool,
    /// It is computed for just the values that the outer columns have, and for each of them.
    pub is_exact: bool,
    /// The outer columns that it names.
    outer: BTreeSet<usize>,
}

impl Traits {
    /// Of a SELECT without its FROM and WHERE.
    pub fn of(select: &mut Select, functions: &Functions) -> Result<Self> {
        let aggregates = select.having.is_some() || !is_ungrouped(select);
        let mut traits = Self { aggregates, compares_rows: select.distinct.is_some(), ..Self::default() };
        walk::own_expressions(select, |expr| {
            match expr {
                Expr::Identifier(label) => traits.outer.extend(outer_position(&label.value)),
                Expr::CompoundIdentifier(path) => traits.outer.extend(outer_position(&path[0].value)),
                Expr::Function(call) if call.over.is_some() => traits.compares_rows = true,
                Expr::Function(call) => traits.aggregates |= functions.is_aggregate(&call.name),
                _ => {}
            }
            Ok(())
        })?;
        Ok(traits)
    }
}

/// The input of a SELECT, with keys after its columns.
pub struct Keyed {
    pub rows: RelId,
    pub labels: Vec<Ident>,
    /// Over the outer columns, and then the keys.
    pub links: Vec<Bound>,
    /// If the keys are the outer columns, and the SELECT [is exact](Traits::is_exact): their distinct values.
    pub outer_values: Option<RelId>,
    /// For each key that equals an expression over the outer columns, that expression.
    outer: Vec<Bound>,
}

impl Binder {
    /// `conditions` are over the `outer` columns, and then those of `rows`. `names` has both.
    pub(super) fn keyed(
        &mut self,
        names: &Names,
        conditions: Vec<Bound>,
        traits: &Traits,
        at: Location,
    ) -> Result<Keyed> {
        let rows = names.rows();
        let width = names.columns.len() - self.rels[rows].columns.len();
        let is_outer = |condition: &Bound| rel::positions([condition]).range(width..).next().is_none();
        let groups = traits.aggregates || traits.compares_rows;
        let is_link =
            |it: &Bound| !has_subquery(it) && (!groups || is_outer(it) || Key::of(it, width).is_some());
        if !traits.outer.is_empty()
            || traits.is_exact && !conditions.is_empty()
            || !conditions.iter().all(is_link)
        {
            return self.keyed_by_outer_values(names, conditions, traits, at);
        }
        let (mut keys, mut outer, mut links) = (Vec::new(), Vec::new(), Vec::new());
        if groups {
            for condition in conditions {
                let Some(Key { sides: [value, key], null_safe }) = Key::of(&condition, width) else {
                    links.push(condition);
                    continue;
                };
                links.push(Key::condition(value.clone(), rel::column(width + keys.len()), null_safe));
                keys.push(key);
                outer.push(value);
            }
        } else {
            let read: Vec<_> = rel::positions(&conditions).range(width..).copied().collect();
            let moved =
                |position| Ok(rel::column(read.binary_search(&position).map_or(position, |key| width + key)));
            links =
                conditions.into_iter().map(|it| rel::replace_columns(it, moved)).collect::<Result<_>>()?;
            keys = read.iter().map(|position| rel::column(position - width)).collect();
        }
        let label = |(i, key): (usize, &Bound)| format!("\0{} #{}", self.rels[rows].name_of(key), width + i);
        let labels: Vec<_> = keys.iter().enumerate().map(label).collect();
        let rows = self.rels.extend(rows, labels.iter().cloned().zip(keys).collect(), at)?;
        Ok(Keyed {
            rows,
            labels: labels.into_iter().map(Ident::new).collect(),
            links,
            outer_values: None,
            outer,
        })
    }

    fn keyed_by_outer_values(
        &mut self,
        names: &Names,
        conditions: Vec<Bound>,
        traits: &Traits,
        at: Location,
    ) -> Result<Keyed> {
        let mut rows = names.rows();
        let own = self.rels[rows].columns.len();
        let width = names.columns.len() - own;
        let used: Vec<_> = (&rel::positions(&conditions) | &traits.outer).range(..width).copied().collect();
        let (mut first, mut outer_values) = (0, None);
        for &part in &names.parts[..names.parts.len() - 1] {
            let span = first..first + self.rels[part].columns.len();
            let keys: Vec<_> =
                used.iter().filter(|it| span.contains(it)).map(|it| rel::column(it - first)).collect();
            if !keys.is_empty() {
                let values = self.rels.aggregate(part, keys, Vec::new(), at)?;
                rows = self.rels.join([rows, values], JoinKind::Inner, &lit(true), at)?;
                if traits.is_exact {
                    let beside = |before| self.rels.join([before, values], JoinKind::Inner, &lit(true), at);
                    outer_values = Some(outer_values.map_or(Ok(values), beside)?);
                }
            }
            first = span.end;
        }
        let moved = |position| {
            Ok(rel::column(used.binary_search(&position).map_or_else(|_| position - width, |key| own + key)))
        };
        if !conditions.is_empty() {
            rows = self.rels.filter(rows, rel::replace_columns(conjunction(conditions), moved)?, at)?;
        }
        let labels: Vec<_> =
            (width..width + own).chain(used.iter().copied()).map(|it| &names.columns[it].name).collect();
        let outputs = labels.iter().enumerate().map(|(i, &label)| (label.clone(), rel::column(i)));
        let outer: Vec<_> = used.iter().copied().map(rel::column).collect();
        let link = |(key, value): (usize, &Bound)| {
            binary_expr(value.clone(), Operator::IsNotDistinctFrom, rel::column(width + key))
        };
        Ok(Keyed {
            rows: self.rels.calc(rows, None, outputs.collect(), at)?,
            labels: labels[own..].iter().map(|&label| Ident::new(label)).collect(),
            links: outer.iter().enumerate().map(link).collect(),
            outer_values,
            outer,
        })
    }
}

pub fn is_ungrouped(select: &Select) -> bool {
    matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
}

impl Keyed {
    /// Makes `select` compute apart for each value of the keys.
    pub fn separate(&self, select: &mut Select, traits: &Traits) -> Result<()> {
        let keys = || self.labels.iter().cloned().map(Expr::Identifier);
        if let (GroupByExpr::Expressions(groups, _), true) = (&mut select.group_by, traits.aggregates) {
            groups.splice(..0, keys());
        }
        let partition = |window: &mut WindowSpec| {
            if window.window_name.is_none() {
                window.partition_by.extend(keys());
            }
        };
        for named in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = &mut named.1 {
                partition(window);
            }
        }
        walk::own_expressions(select, |expr| {
            if let Expr::Function(call) = expr
                && let Some(WindowType::WindowSpec(window)) = &mut call.over
            {
                partition(window);
            }
            Ok(())
        })
    }

    /// See [`Correlated::of_no_rows`]. `plan` groups by the keys alone. With HAVING it has no such value,
    /// since a missing row could mean either that there was no input or that the condition failed.
    pub fn of_no_rows(&self, plan: &LogicalPlan) -> Result<Option<Bound>> {
        let LogicalPlan::Projection(projection) = plan else { return Ok(None) };
        let LogicalPlan::Aggregate(aggregate) = projection.input.as_ref() else { return Ok(None) };
        let mut results = self.outer.clone();
        for (call, field) in aggregate.aggr_expr.iter().zip(&aggregate.schema.fields()[results.len()..]) {
            let counts =
                matches!(call.clone().unalias(), Bound::AggregateFunction(it) if it.func.name() == "count");
            results.push(lit(if counts { 0_i64.into() } else { ScalarValue::try_from(field.data_type())? }));
        }
        let Some(item) = projection.expr.get(self.labels.len()) else { return Ok(None) };
        let value = rel::substitute(logical::positional(item.clone(), &aggregate.schema)?, &results)?;
        Ok(Some(value).filter(|value| !rel::join::is_null(value, &[], &(0..0))))
    }
}

//! One SELECT: prepared for `SqlToRel`, planned by it, and given Flink's column names.

use std::collections::HashSet;
use std::mem::take;
use std::ops::ControlFlow;

use datafusion_expr::Expr as Bound;
use sqlparser::ast::{
    BinaryOperator, Expr, GroupByExpr, Ident, Select, SelectItem, SelectItemQualifiedWildcardKind,
    visit_expressions,
};
use sqlparser::tokenizer::Location;

use super::correlate::{Correlated, Traits, Use, is_ungrouped, own_part};
use super::names::Names;
use super::scalar::{Scope, UNNAMED};
use super::subquery::is_subquery;
use super::{Binder, check, diagnose, from, grouping, walk};
use crate::error::{Result, SqlError};
use crate::limits::MAX_COLUMNS;
use crate::rel;
use crate::rel::join::conjunction;

impl Binder {
    /// A SELECT that can also name the columns of `outer`.
    pub(super) fn select(&mut self, mut select: Select, outer: &Names, used_as: Use) -> Result<Correlated> {
        let at = select.select_token.0.span.start;
        check::select(&select)?;
        let (own, mut conditions) = self.from(take(&mut select.from), outer, at)?;
        let mut names = outer.around(own);
        let mut titles = hide_names(&mut select.projection);
        grouping::spell_out(&mut select, &self.functions, self.rels.is_batch(), at)?;
        walk::own_expressions(&mut select, |expr| names.resolve(expr))?;
        let mut scope = self.scope(&names)?;
        if let Some(selection) = select.selection.take() {
            conditions.extend(self.selection(selection, &mut names, &mut scope, at)?);
        }
        self.subqueries(&mut select, &names, &mut scope)?;
        let is_plain = outer.parts.is_empty() && names.is_plain();
        expand_stars(&mut select.projection, &names, is_plain, &mut titles)?;

        let mut traits = Traits::of(&mut select, &self.functions)?;
        let is_global = traits.aggregates && is_ungrouped(&select);
        let is_never_empty = is_global && select.having.is_none() && select.qualify.is_none();
        traits.compares_rows |= used_as == Use::Value;
        traits.is_exact = self.rels.is_batch()
            && match used_as {
                Use::Value => !is_never_empty || select.distinct.is_some(),
                Use::Rows => is_global,
                Use::Lateral => false,
            };
        let input = self.keyed(&names, conditions, &traits, at)?;
        input.separate(&mut select, &traits)?;
        // The second zero byte keeps a key's name apart from the labels of the query that reads it.
        let keys = input
            .labels
            .iter()
            .map(|key| hidden(Expr::Identifier(key.clone()), format!("\0{}", key.value), &mut titles));
        select.projection.splice(..0, keys.collect::<Vec<_>>());
        let rows = self.group_window(&mut select, UNNAMED, input.rows)?;

        select.from = vec![from::stand_in(UNNAMED)];
        let scope = scope.with_columns(&self.configuration.session, &self.rels[rows].columns)?;
        let plan = scope
            .plan_select(&select)
            .map_err(|error| diagnose::select(&scope, expressions(&select), error))?;
        let groups = input.outer_values.filter(|_| is_global && traits.is_exact);
        let rows = self.logical(&plan, rows, groups, at)?;

        let (keys, mut taken) = (input.labels.len(), HashSet::new());
        let columns = plan.schema().fields().iter().enumerate().map(|(i, field)| {
            let item =
                field.name().strip_prefix('\0').and_then(|item| titles.get(item.parse::<usize>().ok()?));
            let name = item
                .map_or(Some(field.name()), Option::as_ref)
                .cloned()
                .unwrap_or_else(|| format!("EXPR${}", i - keys));
            (unique(name, &mut taken), rel::column(i))
        });
        let rows = self.rels.calc(rows, None, columns.collect(), at)?;
        let may_lack_rows = is_global && !input.links.is_empty() && groups.is_none();
        let of_no_rows = if may_lack_rows { input.of_no_rows(&plan)? } else { None };
        Ok(Correlated { rows, keys, links: input.links, of_no_rows, is_never_empty })
    }

    /// Filters the rows of `names` by a WHERE. Returns the conditions that also name outer columns.
    ///
    /// Those without a subquery go first, so that a subquery is not computed for rows that they refuse.
    fn selection(
        &mut self,
        sql: Expr,
        names: &mut Names,
        scope: &mut Scope,
        at: Location,
    ) -> Result<Vec<Bound>> {
        let width = names.columns.len() - self.rels[names.rows()].columns.len();
        let mut parts = Vec::new();
        split_off_subqueries(sql, &mut parts);
        parts.sort_by_cached_key(has_subquery);
        let mut correlated = Vec::new();
        for group in parts.chunk_by_mut(|a, b| has_subquery(a) == has_subquery(b)) {
            let mut own = Vec::new();
            for part in group {
                self.subqueries(part, names, scope)?;
                let condition = self.predicate(scope, part, "WHERE", at)?;
                own.extend(own_part(condition, width, &mut correlated)?);
            }
            if !own.is_empty() {
                let rows = self.rels.filter(names.rows(), conjunction(own), at)?;
                names.parts.pop();
                names.parts.push(rows);
            }
        }
        Ok(correlated)
    }
}

fn has_subquery(sql: &Expr) -> bool {
    visit_expressions(
        sql,
        |part| if is_subquery(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
    )
    .is_break()
}

/// Splits `condition` at AND, as far as that parts a subquery from the rest.
fn split_off_subqueries(condition: Expr, parts: &mut Vec<Expr>) {
    match condition {
        plain if !has_subquery(&plain) => parts.push(plain),
        Expr::Nested(inner) => split_off_subqueries(*inner, parts),
        Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
            split_off_subqueries(*left, parts);
            split_off_subqueries(*right, parts);
        }
        other => parts.push(other),
    }
}

/// Lists the columns of each star. Where `is_plain`, `SqlToRel` would find the same for `*`, and much sooner.
fn expand_stars(
    items: &mut Vec<SelectItem>,
    names: &Names,
    is_plain: bool,
    titles: &mut Vec<Option<String>>,
) -> Result<()> {
    for item in take(items) {
        let prefix = match item {
            SelectItem::Wildcard(_) if !is_plain => Vec::new(),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                from::parts(&name)
            }
            other => {
                items.push(other);
                continue;
            }
        };
        items.extend(names.star(&prefix)?.into_iter().map(|(expr, title)| hidden(expr, title, titles)));
        if items.len() > MAX_COLUMNS {
            return Err(SqlError::new(
                Location::empty(),
                format!("this has more than {MAX_COLUMNS} columns, which is the limit"),
            ));
        }
    }
    Ok(())
}

/// One more item, as [`hide_names`] would have made it.
fn hidden(expr: Expr, title: String, titles: &mut Vec<Option<String>>) -> SelectItem {
    titles.push(Some(title));
    SelectItem::ExprWithAlias { expr, alias: Ident::new(format!("\0{}", titles.len() - 1)) }
}

/// Gives each item an alias that no script can spell, and returns the names that they had.
///
/// DataFusion would refuse two items of one name, and would let GROUP BY and HAVING see aliases.
/// Flink does neither.
fn hide_names(items: &mut [SelectItem]) -> Vec<Option<String>> {
    let hide = |(i, item): (usize, &mut SelectItem)| {
        let (expr, name) = match item {
            SelectItem::UnnamedExpr(expr) => (expr.clone(), own_name(expr)),
            SelectItem::ExprWithAlias { expr, alias } => (expr.clone(), Some(alias.value.clone())),
            _ => return None,
        };
        *item = SelectItem::ExprWithAlias { expr, alias: Ident::new(format!("\0{i}")) };
        name
    };
    items.iter_mut().enumerate().map(hide).collect()
}

pub fn own_name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::CompoundIdentifier(parts) => parts.last().map(|name| name.value.clone()),
        Expr::Nested(inner) => own_name(inner),
        _ => None,
    }
}

/// A second `a` becomes `a0`, as in Flink.
fn unique(name: String, taken: &mut HashSet<String>) -> String {
    let mut candidate = name.clone();
    let mut suffix = 0;
    while !taken.insert(candidate.clone()) {
        candidate = format!("{name}{suffix}");
        suffix += 1;
    }
    candidate
}

fn expressions(select: &Select) -> impl Iterator<Item = &Expr> {
    let items = select.projection.iter().filter_map(|item| match item {
        SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    let keys = match &select.group_by {
        GroupByExpr::Expressions(keys, _) => &keys[..],
        GroupByExpr::All(_) => &[],
    };
    items.chain(keys).chain(&select.having).chain(&select.qualify)
}

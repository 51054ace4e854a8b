//! ORDER BY, LIMIT, OFFSET and FETCH.
//!
//! They are taken off a query before its body is bound. A key that needs more than the result's columns
//! joins the end of the select list, and is dropped again after the sort. As in Flink, an order without a
//! limit counts only in an outermost query.

use datafusion_expr::expr::Sort;
use sqlparser::ast::{
    Distinct, Expr, Ident, JoinConstraint, JoinOperator, LimitClause, OrderByExpr, OrderByKind, OrderBySort,
    Query, Select, SelectItem, SetExpr, Spanned, TableFactor, Value, ValueWithSpan,
};
use sqlparser::tokenizer::Location;

use super::scalar::Scope;
use super::{Binder, aliases, check, query};
use crate::error::{Result, SqlError};
use crate::functions::Functions;
use crate::rel::{self, RelId};

struct Ordering {
    keys: Vec<Key>,
    /// The number of keys that were added to the select list.
    hidden: usize,
    offset: usize,
    limit: Option<usize>,
    at: Location,
}

struct Key {
    sql: OrderByExpr,
    /// Its place among the added items. Any other key is a position, or an expression of the result.
    hidden: Option<usize>,
}

impl Binder {
    /// The query of an INSERT or a CREATE TABLE AS, where the order of rows counts.
    pub(super) fn outermost_query(&mut self, mut query: Query) -> Result<RelId> {
        let at = query::start(&query.body);
        let ordering = Ordering::take_within_parentheses(&mut query, &self.functions)
            .map_err(|error| error.within(at))?;
        let rows = self.query(query)?;
        self.sorted(rows, ordering, true).map_err(|error| error.within(at))
    }

    /// A query whose CTEs are in scope already.
    pub(super) fn ordered(&mut self, mut query: Query) -> Result<RelId> {
        let ordering = Ordering::take(&mut query, &self.functions)?;
        aliases::expand_qualify(&mut query.body, &self.functions)?;
        let rows = self.body(*query.body)?;
        self.sorted(rows, ordering, false)
    }

    fn sorted(&mut self, rows: RelId, ordering: Ordering, is_outermost: bool) -> Result<RelId> {
        let Ordering { keys, hidden, offset, limit, at } = ordering;
        if keys.is_empty() && limit.is_none() && offset == 0 {
            return Ok(rows);
        }
        let width = self.rels[rows].columns.len() - hidden;
        let scope = Scope::new(&self.configuration.session, "\0", &self.rels[rows].columns[..width])?;
        let keys = keys.iter().map(|key| key.bind(&scope, width)).collect::<Result<_>>()?;
        let rows = match limit {
            Some(count) => self.rels.limit(rows, keys, offset, count, at)?,
            None if self.rels.is_batch() && (is_outermost || offset > 0) => {
                self.rels.order_by(rows, keys, offset, None, at)?
            }
            None if offset > 0 => {
                return Err(SqlError::new(at, "OFFSET on a stream needs an end; add LIMIT or FETCH"));
            }
            None if is_outermost => self.rels.sort_by_time(rows, keys, at)?,
            None => rows,
        };
        self.rels.select_columns(rows, 0..width, at)
    }
}

impl Ordering {
    fn take_within_parentheses(query: &mut Query, functions: &Functions) -> Result<Self> {
        check::query(query)?;
        let is_bare = query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        match &mut *query.body {
            SetExpr::Query(inner) if is_bare => Self::take_within_parentheses(inner, functions),
            _ => Self::take(query, functions),
        }
    }

    fn take(query: &mut Query, functions: &Functions) -> Result<Self> {
        let at = query::start(&query.body);
        let (offset, limit) = take_limit(query, at)?;
        let keys = match query.order_by.take().map(|order| (order.kind, order.interpolate)) {
            None => Vec::new(),
            Some((OrderByKind::Expressions(keys), None)) => keys,
            Some(_) => return Err(SqlError::unsupported(at, "this form of ORDER BY")),
        };
        let mut keys = Vec::from_iter(keys.into_iter().map(|sql| Key { sql, hidden: None }));
        let hidden = match &mut *query.body {
            SetExpr::Select(select) if !keys.is_empty() => hide(&mut keys, select, functions)?,
            _ => 0,
        };
        Ok(Self { keys, hidden, offset, limit, at })
    }
}

/// Adds to the select list the keys that need it, and returns how many. A DISTINCT can take only those
/// that it has already.
fn hide(keys: &mut [Key], select: &mut Select, functions: &Functions) -> Result<usize> {
    let items = &select.projection;
    items.iter().try_for_each(check::expressions)?;
    let is_selected = |key: &Expr| {
        items.iter().any(|item| {
            matches!(item, SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } if expr == key)
        })
    };
    let is_distinct = matches!(select.distinct, Some(Distinct::Distinct));
    let mut hidden = Vec::from_iter(keys.iter_mut().filter(|key| match &key.sql.expr {
        Expr::Identifier(name) if aliases::named(items, name).is_some() => false,
        expr => {
            number(expr).is_none() && (!is_distinct || is_selected(expr) || is_selected_column(select, expr))
        }
    }));
    aliases::expand(
        hidden.iter_mut().map(|key| &mut key.sql.expr).filter(|key| !is_selected(key)),
        items,
        functions,
    )?;
    for (index, key) in hidden.iter_mut().enumerate() {
        key.hidden = Some(index);
        let name = if let Expr::Identifier(name) = &key.sql.expr { name.value.as_str() } else { "key" };
        let (expr, alias) = (key.sql.expr.clone(), Ident::new(format!("${name}")));
        select.projection.push(SelectItem::ExprWithAlias { expr, alias });
    }
    Ok(hidden.len())
}

/// Whether `key` is `table.column`, and the select list has that column without its table.
fn is_selected_column(select: &Select, key: &Expr) -> bool {
    use JoinOperator::{FullOuter, Left, LeftOuter, Right, RightOuter};
    let Expr::CompoundIdentifier(parts) = key else { return false };
    let [table, column] = &parts[..] else { return false };
    let joins = || select.from.iter().flat_map(|from| &from.joins);
    let merges_columns = joins().any(|join| {
        matches!(&join.join_operator, Left(on) | LeftOuter(on) | Right(on) | RightOuter(on) | FullOuter(on)
            if !matches!(on, JoinConstraint::On(_)))
    });
    let mut relations =
        select.from.iter().map(|from| &from.relation).chain(joins().map(|join| &join.relation));
    let is_table = relations.any(|relation| match relation {
        TableFactor::Table { alias: Some(alias), .. } | TableFactor::Derived { alias: Some(alias), .. } => {
            alias.name.value == table.value
        }
        TableFactor::Table { name, .. } => {
            name.0.last().and_then(|part| part.as_ident()).is_some_and(|name| name.value == table.value)
        }
        _ => false,
    });
    let is_there = select.projection.iter().any(|item| match item {
        SelectItem::UnnamedExpr(Expr::Identifier(name))
        | SelectItem::ExprWithAlias { expr: Expr::Identifier(name), .. } => name.value == column.value,
        other => matches!(other, SelectItem::Wildcard(_)),
    });
    is_table && is_there && !merges_columns
}

impl Key {
    /// `result` has the `width` columns that the query gives.
    fn bind(&self, result: &Scope, width: usize) -> Result<Sort> {
        let OrderByExpr { expr, options, with_fill } = &self.sql;
        let at = expr.span().start;
        let is_foreign = with_fill.is_some() || matches!(options.sort, Some(OrderBySort::Using(_)));
        check::absent(at, &[(is_foreign, "this form of ORDER BY")])?;
        let value = match (self.hidden, number(expr)) {
            (Some(index), _) => rel::column(width + index),
            (None, None) => result.scalar(expr)?,
            (None, Some(digits)) => {
                let position = digits.parse::<usize>().ok().filter(|position| (1..=width).contains(position));
                let message = || format!("there is no column {digits} to sort by; count from 1 to {width}");
                rel::column(position.ok_or_else(|| SqlError::new(at, message()))? - 1)
            }
        };
        let ascending = !matches!(options.sort, Some(OrderBySort::Desc));
        Ok(Sort::new(value, ascending, options.nulls_first.unwrap_or(ascending)))
    }
}

/// The rows to skip, and the most to keep.
fn take_limit(query: &mut Query, at: Location) -> Result<(usize, Option<usize>)> {
    let (offset, mut limit) = match query.limit_clause.take() {
        None => (None, None),
        Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
            (offset.map(|offset| count(&offset.value)).transpose()?, limit.as_ref().map(count).transpose()?)
        }
        Some(_) => return Err(SqlError::unsupported(at, "this form of LIMIT")),
    };
    if let Some(fetch) = query.fetch.take() {
        check::absent(at, &[(fetch.with_ties, "FETCH WITH TIES"), (fetch.percent, "FETCH with PERCENT")])?;
        if limit.replace(fetch.quantity.as_ref().map_or(Ok(1), count)?).is_some() {
            return Err(SqlError::new(at, "this query has both LIMIT and FETCH; remove one"));
        }
    }
    Ok((offset.unwrap_or(0), limit))
}

fn count(sql: &Expr) -> Result<usize> {
    let count = number(sql).and_then(|digits| usize::try_from(digits.parse::<i64>().ok()?).ok());
    count.ok_or_else(|| SqlError::new(sql.span().start, "expected a number of rows, such as 10"))
}

fn number(sql: &Expr) -> Option<&str> {
    match sql {
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) => Some(digits),
        _ => None,
    }
}

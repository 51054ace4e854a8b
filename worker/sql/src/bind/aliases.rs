//! The names that a select list gives, as ORDER BY and QUALIFY see them.
//!
//! There a name of the list hides a column of the same name, except inside an aggregate or a subquery.
//! `SqlToRel` is shown no aliases, so each use is replaced with its expression beforehand.

use std::ops::ControlFlow;

use sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr, VisitMut, VisitorMut, visit_expressions};

use super::check;
use crate::error::{Result, SqlError};
use crate::functions::Functions;
use crate::limits::MAX_TERMS;

/// Expands the QUALIFY of each SELECT that `body` combines.
pub fn expand_qualify(body: &mut SetExpr, functions: &Functions) -> Result<()> {
    let mut bodies = vec![body];
    while let Some(body) = bodies.pop() {
        match body {
            SetExpr::SetOperation { left, right, .. } => bodies.extend([&mut **left, &mut **right]),
            SetExpr::Select(select) => {
                if let Some(condition) = &mut select.qualify {
                    expand([condition], &select.projection, functions)?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn expand<'a>(
    exprs: impl IntoIterator<Item = &'a mut Expr>,
    items: &[SelectItem],
    functions: &Functions,
) -> Result<()> {
    items.iter().try_for_each(check::expressions)?;
    let mut expander = Expander { items, functions, scopes: 0, terms: 0 };
    for expr in exprs {
        check::expressions(expr)?;
        if let ControlFlow::Break(error) = expr.visit(&mut expander) {
            return Err(error);
        }
    }
    Ok(())
}

/// The expression of the first item that has this name.
pub fn named<'a>(items: &'a [SelectItem], name: &Ident) -> Option<&'a Expr> {
    items.iter().find_map(|item| {
        let (expr, given) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, alias),
            SelectItem::UnnamedExpr(expr @ Expr::CompoundIdentifier(parts)) => (expr, parts.last()?),
            _ => return None,
        };
        (given.value == name.value).then_some(expr)
    })
}

struct Expander<'a> {
    items: &'a [SelectItem],
    functions: &'a Functions,
    /// The aggregates and subqueries around the expression being visited.
    scopes: usize,
    /// Copied so far.
    terms: usize,
}

fn is_aggregate(expr: &Expr, functions: &Functions) -> bool {
    matches!(expr, Expr::Function(call)
        if call.over.is_none() && functions.is_aggregate(&call.name))
}

impl VisitorMut for Expander<'_> {
    type Break = SqlError;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<SqlError> {
        self.scopes += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<SqlError> {
        self.scopes -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<SqlError> {
        self.scopes += usize::from(is_aggregate(expr, self.functions));
        ControlFlow::Continue(())
    }

    /// On the way up, so that what is put in is not expanded again.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<SqlError> {
        self.scopes -= usize::from(is_aggregate(expr, self.functions));
        if let Expr::Identifier(name) = expr
            && let Some(value) = named(self.items, name).filter(|_| self.scopes == 0)
        {
            visit_expressions(value, |_| {
                self.terms += 1;
                if self.terms <= MAX_TERMS {
                    return ControlFlow::Continue(());
                }
                let message =
                    format!("the aliases here stand for more than {MAX_TERMS} terms; use a subquery");
                ControlFlow::Break(SqlError::new(name.span.start, message))
            })?;
            *expr = value.clone();
        }
        ControlFlow::Continue(())
    }
}

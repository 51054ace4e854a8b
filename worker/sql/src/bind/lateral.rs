//! The LATERAL subqueries that are more than one side of a join.

use datafusion_expr::{Expr as Bound, lit, when};
use sqlparser::ast::{
    Expr, Join, JoinConstraint, JoinOperator, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr,
    TableFactor, Value,
};
use sqlparser::tokenizer::Location;
use weir_operators::join::JoinKind;

use super::correlate::Traits;
use super::from::{self, Factor};
use super::names::Names;
use super::select::own_name;
use super::{Binder, check};
use crate::error::{Result, SqlError};
use crate::rel::{self, RelId};

impl Binder {
    /// `left` with the rows of `join`, if that is a join with `LATERAL (SELECT ... FROM UNNEST(...))` which
    /// only filters elements and computes from them. Like UNNEST itself, that needs no state.
    pub(super) fn lateral_unnest(
        &mut self,
        left: &Names,
        join: &Join,
        at: Location,
    ) -> Result<Option<Names>> {
        let TableFactor::Derived { lateral: true, subquery, alias, sample: None } = &join.relation else {
            return Ok(None);
        };
        let (on, pads) = match &join.join_operator {
            JoinOperator::CrossJoin(_) | JoinOperator::CrossApply => (None, false),
            JoinOperator::Join(JoinConstraint::On(on)) | JoinOperator::Inner(JoinConstraint::On(on)) => {
                (Some(on), false)
            }
            JoinOperator::Left(JoinConstraint::On(Expr::Value(on)))
            | JoinOperator::LeftOuter(JoinConstraint::On(Expr::Value(on)))
                if on.value == Value::Boolean(true) =>
            {
                (None, true)
            }
            _ => return Ok(None),
        };
        let SetExpr::Select(select) = &*subquery.body else { return Ok(None) };
        let is_whole = subquery.with.is_none() && subquery.limit_clause.is_none() && subquery.fetch.is_none();
        if !is_whole
            || !matches!(&select.from[..], [only] if only.joins.is_empty() && from::unnests(&only.relation))
        {
            return Ok(None);
        }
        check::query(subquery)?;
        check::select(select)?;
        let mut select = (**select).clone();
        let (relation, condition) = (select.from.remove(0).relation, select.selection.take());
        let traits = Traits::of(&mut select, &self.functions)?;
        let (Factor::Unnest(unnest), false) = (
            self.factor(relation, left)?,
            traits.aggregates || traits.compares_rows || select.qualify.is_some(),
        ) else {
            return Ok(None);
        };

        let inner = self.unnest(left.around(Names::default()), unnest, pads, at)?;
        let mut rows = inner.rows();
        if let Some(condition) = condition {
            let condition = self.on(&inner, condition, at)?;
            rows = self.rels.unnest_on(rows, condition, at)?;
        }
        let items = self.items(&inner, select)?;
        // Only an element's own columns are NULL in a padded row.
        if pads && items.iter().any(|(_, item)| rel::position(item).is_none_or(|it| it < left.columns.len()))
        {
            return Ok(None);
        }
        let kept = left.columns.iter().enumerate().map(|(i, column)| (column.name.clone(), rel::column(i)));
        let outputs = kept.chain(items).collect();
        let rows = self.rels.calc(rows, None, outputs, at)?;
        let own = self.aliased(rows, left.columns.len(), 0, Vec::new(), alias.clone())?;
        let mut names = Names { parts: vec![rows], ..left.clone().beside(own) };
        if let Some(on) = on {
            let condition = self.on(&names, on.clone(), at)?;
            names.parts = vec![self.rels.filter(rows, condition, at)?];
        }
        Ok(Some(names))
    }

    /// A select list that computes from each row alone.
    fn items(&self, names: &Names, select: Select) -> Result<Vec<(String, Bound)>> {
        let (scope, mut outputs) = (self.scope(names)?, Vec::new());
        for item in select.projection {
            let prefix = match item {
                SelectItem::ExprWithAlias { expr, alias } => {
                    outputs.push((alias.value, self.expression(names, expr)?));
                    continue;
                }
                SelectItem::UnnamedExpr(expr) => {
                    let name = own_name(&expr).unwrap_or_else(|| format!("EXPR${}", outputs.len()));
                    outputs.push((name, self.expression(names, expr)?));
                    continue;
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), _) => {
                    from::parts(&name)
                }
                SelectItem::Wildcard(_) => Vec::new(),
                _ => {
                    return Err(SqlError::unsupported(
                        select.select_token.0.span.start,
                        "this form of SELECT",
                    ));
                }
            };
            for (expr, name) in names.star(&prefix)? {
                outputs.push((name, scope.scalar(&expr)?));
            }
        }
        Ok(outputs)
    }

    /// A left join with an aggregate without GROUP BY, whose last column is `otherwise` where that has no input.
    pub(super) fn left_join_aggregate(
        &mut self,
        [left, right]: [RelId; 2],
        links: &Bound,
        otherwise: Bound,
        at: Location,
    ) -> Result<RelId> {
        let marked = self.rels.extend(right, vec![("found".into(), lit(true))], at)?;
        let rows = self.rels.join([left, marked], JoinKind::Left, links, at)?;
        let last = self.rels[rows].columns.len() - 2;
        let value = when(rel::column(last + 1), rel::column(last)).otherwise(otherwise)?;
        let names = self.rels[rows].columns.iter().map(|column| column.name.clone());
        let outputs = names.zip((0..last).map(rel::column).chain([value])).collect();
        self.rels.calc(rows, None, outputs, at)
    }
}

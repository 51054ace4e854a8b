//! What combines SELECTs: CTEs, UNION, INTERSECT, EXCEPT and VALUES.

use arrow::datatypes::DataType;
use datafusion_common::DFSchema;
use datafusion_expr::{Expr, ExprSchemable};
use sqlparser::ast::{Query, SetExpr, SetOperator, SetQuantifier, Values};
use sqlparser::tokenizer::Location;
use weir_dataflow::types::sql_name;
use weir_operators::join::SetKind;

use super::correlate::{Correlated, Use};
use super::names::Names;
use super::scalar::Scope;
use super::{Binder, aliases, check, diagnose};
use crate::error::{Result, SqlError};
use crate::expr;
use crate::rel::{self, Column, RelId};

impl Binder {
    pub(super) fn query(&mut self, query: Query) -> Result<RelId> {
        self.with_ctes(query, Self::ordered)
    }

    /// A query that can also name the columns of `outer`, if it is one SELECT without a LIMIT.
    pub(super) fn correlated(&mut self, query: Query, outer: &Names, used_as: Use) -> Result<Correlated> {
        self.with_ctes(query, |binder, mut query| {
            let sees_outer = !outer.parts.is_empty() && query.limit_clause.is_none() && query.fetch.is_none();
            if sees_outer && matches!(*query.body, SetExpr::Select(_)) {
                aliases::expand_qualify(&mut query.body, &binder.functions)?;
            }
            match *query.body {
                SetExpr::Select(select) if sees_outer => binder.select(*select, outer, used_as),
                SetExpr::Query(inner) if sees_outer => binder.correlated(*inner, outer, used_as),
                body => match binder.ordered(Query { body: Box::new(body), ..query }) {
                    Err(error) if !outer.parts.is_empty() && diagnose::is_unknown_name(&error) => {
                        let limit =
                            "a subquery with LIMIT, UNION or VALUES cannot name the columns around it";
                        Err(SqlError { message: format!("{} ({limit})", error.message), ..error })
                    }
                    rows => rows.map(Correlated::not),
                },
            }
        })
    }

    fn with_ctes<T>(
        &mut self,
        mut query: Query,
        bind: impl FnOnce(&mut Self, Query) -> Result<T>,
    ) -> Result<T> {
        let at = start(&query.body);
        check::query(&query).map_err(|error| error.within(at))?;
        let outer = self.ctes.len();
        for cte in query.with.take().into_iter().flat_map(|with| with.cte_tables) {
            let rows = self.query(*cte.query)?;
            let names: Vec<_> = cte.alias.columns.into_iter().map(|column| column.name).collect();
            let rows = self.renamed(rows, &names)?;
            self.ctes.push((cte.alias.name.value, rows));
        }
        let rows = bind(self, query).map_err(|error| error.within(at));
        self.ctes.truncate(outer);
        rows
    }

    pub(super) fn body(&mut self, body: SetExpr) -> Result<RelId> {
        let at = start(&body);
        match body {
            SetExpr::Select(select) => self.select(*select, &Names::default(), Use::Rows).map(|it| it.rows),
            SetExpr::Query(query) => self.query(*query),
            SetExpr::Values(values) => self.values(&values, None),
            SetExpr::SetOperation { .. } => self.set_operations(body),
            _ => Err(SqlError::new(at, "expected a query that starts with SELECT, WITH or VALUES")),
        }
        .map_err(|error| error.within(at))
    }

    /// A chain of them leans to the left and may be long, so this walks it in a loop.
    fn set_operations(&mut self, mut first: SetExpr) -> Result<RelId> {
        let mut others = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            let all = match set_quantifier {
                SetQuantifier::All => true,
                SetQuantifier::Distinct | SetQuantifier::None => false,
                other => return Err(SqlError::unsupported(start(&right), format!("{op} {other}"))),
            };
            others.push((*right, op, all));
            first = *left;
        }
        let at = start(&first);
        let mut branches = vec![(at, self.body(first)?)];
        for (branch, op, all) in others.into_iter().rev() {
            let branch = (start(&branch), self.body(branch)?);
            let kind = match op {
                SetOperator::Union => None,
                SetOperator::Intersect => Some(if all { SetKind::IntersectAll } else { SetKind::Intersect }),
                SetOperator::Except => Some(if all { SetKind::ExceptAll } else { SetKind::Except }),
                SetOperator::Minus => {
                    return Err(SqlError::new(branch.0, "MINUS is not part of Flink SQL; write EXCEPT"));
                }
            };
            if let Some(kind) = kind {
                let left = (at, self.union_all(&branches)?);
                let inputs = self.widened(&[left, branch], op)?;
                branches = vec![(at, self.rels.set_operation(kind, inputs, at)?)];
                continue;
            }
            branches.push(branch);
            if !all {
                let rows = self.union_all(&branches)?;
                branches = vec![(at, self.distinct(rows, at)?)];
            }
        }
        self.union_all(&branches)
    }

    fn union_all(&mut self, branches: &[(Location, RelId)]) -> Result<RelId> {
        let inputs = self.widened(branches, SetOperator::Union)?;
        self.rels.union(inputs, branches[0].0)
    }

    /// The columns take their names from the first branch, and the types that all branches fit.
    fn widened(&mut self, branches: &[(Location, RelId)], op: SetOperator) -> Result<Vec<RelId>> {
        let mut columns = self.rels[branches[0].1].columns.clone();
        for &(at, branch) in &branches[1..] {
            let types = self.rels[branch].columns.iter().map(|column| column.data_type.clone()).collect();
            widen(&mut columns, types, at, &format!("branch of the {op}"))?;
        }
        let mut inputs = Vec::new();
        for &(at, branch) in branches {
            let schema = self.rels[branch].schema()?;
            let cast = |(i, to): (usize, &Column)| {
                Ok((
                    to.name.clone(),
                    self.configuration.session.cast(rel::column(i), &to.data_type, &schema)?,
                ))
            };
            let outputs = columns.iter().enumerate().map(cast).collect::<Result<_>>()?;
            inputs.push(self.rels.calc(branch, None, outputs, at)?);
        }
        Ok(inputs)
    }

    pub(super) fn distinct(&mut self, rows: RelId, at: Location) -> Result<RelId> {
        let keys = (0..self.rels[rows].columns.len()).map(rel::column).collect();
        self.rels.aggregate(rows, keys, Vec::new(), at)
    }

    /// Directly under INSERT, each value is assigned to its column of `target`, whatever the other rows hold.
    pub(super) fn values(&mut self, values: &Values, target: Option<&[Column]>) -> Result<RelId> {
        let (scope, nothing) = (Scope::new(&self.configuration.session, "VALUES", &[])?, DFSchema::empty());
        let mut columns = target.map(<[Column]>::to_vec);
        let mut rows = Vec::new();
        for row in &values.rows {
            let at = row.opening_token.0.span.start;
            let row: Vec<Expr> = row
                .content
                .iter()
                .map(|value| scope.scalar(value).map_err(|error| error.within(at)))
                .collect::<Result<_>>()?;
            let types: Vec<_> = row.iter().map(|value| value.get_type(&nothing)).collect::<Result<_, _>>()?;
            if let Some(target) = target {
                super::insert::check_assignable(&types, target, at)?;
            } else {
                let unnamed = |i| Column::new(format!("EXPR${i}"), DataType::Null);
                let columns = columns.get_or_insert_with(|| (0..row.len()).map(unnamed).collect());
                widen(columns, types, at, "row")?;
            }
            rows.push(row);
        }
        let columns = columns.unwrap_or_default();
        let cast =
            |(value, to): (Expr, &Column)| self.configuration.session.cast(value, &to.data_type, &nothing);
        let rows = rows.into_iter().map(|row| row.into_iter().zip(&columns).map(cast).collect());
        let rows = rows.collect::<Result<_, _>>()?;
        self.rels.values(rows, columns, first_row(values))
    }
}

/// Widens `columns` so that they also hold `types`, which come from one more `part`.
fn widen(columns: &mut [Column], types: Vec<DataType>, at: Location, part: &str) -> Result<()> {
    if types.len() != columns.len() {
        let message = format!("this {part} has {} columns, but the first has {}", types.len(), columns.len());
        return Err(SqlError::new(at, message));
    }
    for (column, data_type) in columns.iter_mut().zip(types) {
        column.data_type = expr::common_type(&column.data_type, &data_type).ok_or_else(|| {
            let (name, this, before) = (&column.name, sql_name(&data_type), sql_name(&column.data_type));
            SqlError::new(
                at,
                format!("column `{name}` is {this} in this {part}, but {before} before it; add a CAST"),
            )
        })?;
    }
    Ok(())
}

fn first_row(values: &Values) -> Location {
    values.rows.first().map_or(Location::empty(), |row| row.opening_token.0.span.start)
}

/// Unlike sqlparser's `span`, this does not walk the whole query.
pub fn start(mut body: &SetExpr) -> Location {
    loop {
        body = match body {
            SetExpr::Select(select) => return select.select_token.0.span.start,
            SetExpr::Values(values) => return first_row(values),
            SetExpr::Query(query) => &query.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return Location::empty(),
        };
    }
}

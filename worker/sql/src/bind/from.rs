//! The FROM clause: its relations, joined from left to right. A comma is a CROSS JOIN.

use datafusion_expr::Expr as Bound;
use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Join, JoinConstraint, JoinOperator,
    ObjectName, TableAlias, TableAliasColumnDef, TableFactor, TableVersion, TableWithJoins,
};
use sqlparser::tokenizer::Location;

use super::correlate::Use;
use super::names::Names;
use super::{Binder, check, join, query};
use crate::error::{Result, SqlError};
use crate::parse::recognize::is_carrier;
use crate::rel::{self, RelId};

/// One relation of a FROM clause, before it is joined to those on its left.
pub enum Factor {
    /// The links tie its rows to those of the relation that it could see.
    Rows {
        names: Names,
        links: Vec<Bound>,
        /// Of a subquery with one column. Flink pads any other with NULLs.
        of_no_rows: Option<Bound>,
    },
    Versions {
        names: Names,
        as_of: Box<Expr>,
    },
    Unnest(Unnest),
}

pub struct Unnest {
    pub collections: Vec<Expr>,
    pub ordinality: bool,
    pub alias: Option<TableAlias>,
}

impl Binder {
    /// Returns one relation whose columns are named by their labels, and the conditions that tie it to
    /// `outer`. A subquery that comes first and the ON of an inner join can see that, unless a join pads its left.
    pub(super) fn from(
        &mut self,
        from: Vec<TableWithJoins>,
        outer: &Names,
        at: Location,
    ) -> Result<(Names, Vec<Bound>)> {
        let cross = |relation| Join {
            relation,
            global: false,
            join_operator: JoinOperator::CrossJoin(JoinConstraint::None),
        };
        let mut joins =
            from.into_iter().flat_map(|table| [cross(table.relation)].into_iter().chain(table.joins));
        let Some(first) = joins.next() else { return Ok((self.one_row(at)?, Vec::new())) };
        let joins: Vec<_> = joins.collect();
        let (nothing, at) = (Names::default(), start(&first.relation));
        let outer =
            if joins.iter().any(|join| join::pads_left(&join.join_operator)) { &nothing } else { outer };
        let (mut names, mut links) = match self.factor(first.relation, outer)? {
            Factor::Rows { names, links, .. } => (names, links),
            Factor::Unnest(unnest) => {
                let row = self.one_row(at)?;
                (self.unnest(row, unnest, false, at)?, Vec::new())
            }
            Factor::Versions { .. } => {
                return Err(SqlError::new(at, "FOR SYSTEM_TIME AS OF belongs on the right side of a JOIN"));
            }
        };
        for join in joins {
            let at = start(&join.relation);
            if let Some(joined) = self.lateral_unnest(&names, &join, at).map_err(|error| error.within(at))? {
                names = joined;
                continue;
            }
            let Join { relation, join_operator, .. } = join;
            let is_lateral = matches!(relation, TableFactor::Derived { lateral: true, .. })
                || matches!(join_operator, JoinOperator::CrossApply | JoinOperator::OuterApply);
            let right = self.factor(relation, if is_lateral { &names } else { &nothing })?;
            names = self
                .join(names, right, join_operator, outer, &mut links, at)
                .map_err(|error| error.within(at))?;
        }
        let labels =
            names.columns.iter().enumerate().map(|(i, column)| (column.name.clone(), rel::column(i)));
        if names.columns.iter().zip(&self.rels[names.rows()].columns).any(|(a, b)| a.name != b.name) {
            names.parts = vec![self.rels.calc(names.rows(), None, labels.collect(), at)?];
        }
        Ok((names, links))
    }

    fn one_row(&mut self, at: Location) -> Result<Names> {
        Ok(Names::of(self.rels.values(vec![Vec::new()], Vec::new(), at)?, &[], &[], 0))
    }

    /// A subquery can name the columns that are `visible`.
    pub(super) fn factor(&mut self, factor: TableFactor, visible: &Names) -> Result<Factor> {
        let at = start(&factor);
        if let Some(unnest) = self.table_function(&factor)? {
            return Ok(Factor::Unnest(unnest));
        }
        if let Some(construct) = unsupported(&factor) {
            return Err(SqlError::unsupported(at, construct));
        }
        let (mut table, mut hidden, mut links, mut as_of) = (Vec::new(), 0, Vec::new(), None);
        let mut of_no_rows = None;
        let (rows, alias) = match factor {
            TableFactor::Table { name, alias, args: Some(call), with_ordinality, .. } if is_unnest(&name) => {
                return unnest(call.args, with_ordinality, alias, at);
            }
            TableFactor::Function { name, alias, args, with_ordinality, .. } if is_unnest(&name) => {
                return unnest(args, with_ordinality, alias, at);
            }
            TableFactor::Table { name, alias, args: None, version, .. } => {
                if let Some(TableVersion::ForSystemTimeAsOf(time)) = version {
                    as_of = Some(Box::new(time));
                }
                let name = parts(&name);
                table = name.iter().map(|part| part.value.clone()).collect();
                (self.named(&name)?, alias)
            }
            TableFactor::Table { name, alias, args: Some(call), .. } => {
                (self.window_function(&name, call.args)?, alias)
            }
            TableFactor::TableFunction { expr: Expr::Function(call), alias } if is_carrier(&call) => {
                (self.recognize(call)?, alias)
            }
            TableFactor::TableFunction { expr: Expr::Function(call), alias } => {
                check::absent(
                    at,
                    &[(call.over.is_some() || call.filter.is_some(), "OVER or FILTER on a table function")],
                )?;
                let arguments = match call.args {
                    FunctionArguments::List(list) => list.args,
                    _ => Vec::new(),
                };
                (self.window_function(&call.name, arguments)?, alias)
            }
            TableFactor::Derived { subquery, alias, lateral, .. } => {
                let derived =
                    self.correlated(*subquery, visible, if lateral { Use::Lateral } else { Use::Rows })?;
                (hidden, links) = (derived.keys, derived.links);
                of_no_rows =
                    derived.of_no_rows.filter(|_| self.rels[derived.rows].columns.len() == hidden + 1);
                (derived.rows, alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                let (names, links) = self.from(vec![*table_with_joins], &Names::default(), at)?;
                return Ok(Factor::Rows { names, links, of_no_rows });
            }
            _ => {
                return Err(SqlError::new(
                    at,
                    "expected a table, a view, a subquery or a window function after FROM",
                ));
            }
        };
        let names = self.aliased(rows, 0, hidden, table, alias)?;
        Ok(match as_of {
            Some(as_of) => Factor::Versions { names, as_of },
            None => Factor::Rows { names, links, of_no_rows },
        })
    }

    /// The names of the columns of `rows` from `first` on, the first `hidden` of which have none.
    pub(super) fn aliased(
        &self,
        rows: RelId,
        first: usize,
        hidden: usize,
        mut table: Vec<String>,
        alias: Option<TableAlias>,
    ) -> Result<Names> {
        let mut columns = self.rels[rows].columns[first..].to_vec();
        if let Some(TableAlias { name, columns: listed, .. }) = alias {
            let listed: Vec<_> = listed.into_iter().map(|column| column.name).collect();
            check::column_list(&listed, columns.len() - hidden)?;
            columns[hidden..].iter_mut().zip(listed).for_each(|(column, name)| column.name = name.value);
            table = vec![name.value];
        }
        Ok(Names::of(rows, &table, &columns, hidden))
    }

    /// `left`, with a row for each element.
    pub(super) fn unnest(&mut self, left: Names, unnest: Unnest, outer: bool, at: Location) -> Result<Names> {
        let Unnest { collections, ordinality, mut alias } = unnest;
        let collections = collections.into_iter().map(|collection| self.expression(&left, collection));
        let collections = collections.collect::<Result<_>>()?;
        let (rows, width) =
            (self.rels.unnest(left.rows(), collections, ordinality, outer, at)?, left.columns.len());
        // An element that is no row takes the name of the alias.
        if let Some(alias) = alias.as_mut().filter(|alias| alias.columns.is_empty())
            && self.rels[rows].columns[width].name == "EXPR$0"
        {
            let ordinal = ordinality.then(|| Ident::new("ORDINALITY"));
            let names = [alias.name.clone()].into_iter().chain(ordinal);
            alias.columns.extend(names.map(|name| TableAliasColumnDef { name, data_type: None }));
        }
        Ok(Names { parts: vec![rows], ..left.beside(self.aliased(rows, width, 0, Vec::new(), alias)?) })
    }

    /// A CTE, a view or a table.
    pub(super) fn named(&mut self, name: &[Ident]) -> Result<RelId> {
        match self.ctes.iter().rev().find(|(cte, _)| matches!(name, [only] if only.value == *cte)) {
            Some(&(_, rows)) => Ok(rows),
            None => self.read_named(name),
        }
    }
}

pub fn unnests(factor: &TableFactor) -> bool {
    matches!(factor, TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } if is_unnest(name))
}

fn is_unnest(name: &ObjectName) -> bool {
    name.to_string().eq_ignore_ascii_case("UNNEST")
}

fn unnest(
    args: Vec<FunctionArg>,
    ordinality: bool,
    alias: Option<TableAlias>,
    at: Location,
) -> Result<Factor> {
    let collections = args.into_iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(collection)) => Some(collection),
        _ => None,
    });
    match collections.collect::<Option<Vec<_>>>().filter(|collections| !collections.is_empty()) {
        Some(collections) => Ok(Factor::Unnest(Unnest { collections, ordinality, alias })),
        None => Err(SqlError::new(at, "expected UNNEST(collection)")),
    }
}

fn unsupported(factor: &TableFactor) -> Option<&'static str> {
    match factor {
        TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
            Some("TABLESAMPLE")
        }
        TableFactor::Table { with_hints, .. } if !with_hints.is_empty() => Some("WITH after a table"),
        TableFactor::Table {
            version: Some(TableVersion::ForSystemTimeAsOf(_)),
            args: None,
            with_ordinality: false,
            ..
        } => None,
        TableFactor::Table { version: Some(_), .. } => Some("this way of choosing a table's version"),
        _ if unnests(factor) => None,
        TableFactor::Table { with_ordinality: true, .. } => Some("WITH ORDINALITY without UNNEST"),
        TableFactor::NestedJoin { alias: Some(_), .. } => Some("an alias for a join in parentheses"),
        TableFactor::Pivot { .. } | TableFactor::Unpivot { .. } => Some("PIVOT or UNPIVOT"),
        _ => None,
    }
}

pub fn parts(name: &ObjectName) -> Vec<Ident> {
    name.0.iter().filter_map(|part| part.as_ident().cloned()).collect()
}

fn start(factor: &TableFactor) -> Location {
    let first = |name: &ObjectName| parts(name).first().map_or(Location::empty(), |part| part.span.start);
    match factor {
        TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => first(name),
        TableFactor::TableFunction { expr: Expr::Function(call), .. } => first(&call.name),
        TableFactor::Derived { subquery, .. } => query::start(&subquery.body),
        TableFactor::NestedJoin { table_with_joins, .. } => start(&table_with_joins.relation),
        _ => Location::empty(),
    }
}

/// What `SqlToRel` finds in the place of the FROM clause.
pub fn stand_in(name: &str) -> TableWithJoins {
    let relation = TableFactor::Table {
        name: ObjectName::from(vec![Ident::with_quote('`', name)]),
        alias: None,
        args: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    };
    TableWithJoins { relation, joins: Vec::new() }
}

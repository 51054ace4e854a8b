//! MATCH_RECOGNIZE: a step that gives each match its keys and the operands of its measures, and a calc that
//! computes the measures from those.

use datafusion_common::ScalarValue;
use datafusion_expr::Expr as Bound;
use sqlparser::ast::{Expr, Function, Ident, OrderByExpr, OrderBySort, Spanned};
use sqlparser::tokenizer::Location;
use weir_operators::order::SortKey;
use weir_operators::pattern::{Contiguity, Definition, Operand, Pattern, Position, RowClause, Skip, Step};

use super::from::Factor;
use super::names::Names;
use super::navigation::Navigation;
use super::select::own_name;
use super::{Binder, check};
use crate::error::{Result, SqlError, suggestion};
use crate::parse::recognize::{self, Recognize, SkipTo};
use crate::parse::variables::{Quantifier, Variable};
use crate::rel::{self, RelId, Role};

impl Binder {
    /// `call` carries a relation and its clause.
    pub(super) fn recognize(&mut self, call: Function) -> Result<RelId> {
        let (relation, clause) = recognize::read(call)?;
        let at = clause.at;
        let Factor::Rows { names, .. } = self.factor(relation, &Names::default())? else {
            return Err(SqlError::new(at, "MATCH_RECOGNIZE needs a table, a view or a subquery before it"));
        };
        self.matches(&names, clause).map_err(|error| error.within(at))
    }

    fn matches(&mut self, names: &Names, clause: Recognize) -> Result<RelId> {
        let pattern = self.pattern(names, &clause)?;
        let Recognize { at, partition, order, measures, definitions: defined, .. } = clause;
        if measures.is_empty() {
            return Err(SqlError::new(
                at,
                "MATCH_RECOGNIZE needs MEASURES, which say what to emit of a match",
            ));
        }
        let keys: Vec<_> =
            partition.iter().map(|key| self.plain_column(names, key)).collect::<Result<_>>()?;
        let (time, ties) = self.row_order(names, &order, at)?;

        let mut definitions = vec![None; pattern.steps.len()];
        for (index, (name, sql)) in defined.iter().enumerate() {
            if defined[..index].iter().any(|(earlier, _)| earlier.value == name.value) {
                let message = format!("pattern variable `{}` is defined twice", name.value);
                return Err(SqlError::new(name.span.start, message));
            }
            // As in Flink, a definition that the pattern does not use has no effect.
            let Ok(step) = step_of(&pattern.steps, name) else { continue };
            let mut operands = Vec::new();
            let navigation = Navigation::new(self, names, &pattern.steps, Some(step));
            let condition =
                navigation.bind(sql.clone(), &mut operands).map_err(|it| it.within(name.span.start))?;
            definitions[step] = Some(Definition { operands, condition });
        }

        let mut titles = Vec::from_iter(
            partition.iter().map(|key| Ident::with_span(key.span(), own_name(key).unwrap_or_default())),
        );
        titles.extend(measures.iter().map(|(_, title)| title.clone()));
        check::distinct(&titles)?;
        let key = |&column| Operand::Column { variable: None, position: Position::First(0), column };
        let mut outputs = Vec::from_iter(keys.iter().map(key));
        let mut results = Vec::from_iter((0..keys.len()).map(rel::column));
        for (sql, title) in measures {
            let navigation = Navigation::new(self, names, &pattern.steps, None);
            results.push(navigation.bind(sql, &mut outputs).map_err(|it| it.within(title.span.start))?);
        }
        let clause = RowClause { pattern, keys, time, ties, definitions, outputs };
        let rows = self.rels.recognize(names.rows(), clause, at)?;
        self.rels.calc(rows, None, titles.into_iter().map(|title| title.value).zip(results).collect(), at)
    }

    fn pattern(&self, names: &Names, clause: &Recognize) -> Result<Pattern> {
        let steps = steps(&clause.pattern)?;
        let skip = match &clause.skip {
            SkipTo::NextRow => Skip::ToNext,
            SkipTo::PastLastRow => Skip::PastLast,
            SkipTo::First(name) => Skip::ToFirst(step_of(&steps, name)?),
            SkipTo::Last(name) => Skip::ToLast(step_of(&steps, name)?),
        };
        let millis = |within: &Expr| match self.expression(names, within.clone())? {
            Bound::Literal(ScalarValue::DurationMillisecond(Some(millis @ 1..)), _) => Ok(millis),
            _ => Err(SqlError::new(
                within.span().start,
                "WITHIN needs a constant, positive interval of days or less, such as INTERVAL '10' MINUTE",
            )),
        };
        let within = clause.within.as_ref().map(millis).transpose()?;
        let pattern = Pattern { within, skip, must_skip: true, ..Pattern::new(steps) };
        pattern.check().map_err(|error| SqlError::new(clause.pattern[0].name.span.start, error))?;
        Ok(pattern)
    }

    /// The column of event time, unless the order is that of arrival, and the keys after it.
    fn row_order(
        &self,
        names: &Names,
        order: &[OrderByExpr],
        at: Location,
    ) -> Result<(Option<usize>, Vec<SortKey>)> {
        let key = |key: &OrderByExpr| {
            let is_foreign =
                key.with_fill.is_some() || matches!(key.options.sort, Some(OrderBySort::Using(_)));
            check::absent(at, &[(is_foreign, "this form of ORDER BY")])?;
            let descending = matches!(key.options.sort, Some(OrderBySort::Desc));
            let nulls_first = key.options.nulls_first.unwrap_or(!descending);
            Ok(SortKey { column: self.plain_column(names, &key.expr)?, descending, nulls_first })
        };
        let keys: Vec<_> = order.iter().map(key).collect::<Result<_>>()?;
        let first = keys.first().filter(|first| !first.descending);
        match first.map(|first| (first.column, names.columns[first.column].role)) {
            Some((column, role)) if role.is_time_attribute() => Ok((Some(column), keys[1..].to_vec())),
            Some((_, Role::ProcessingTime)) => Ok((None, keys[1..].to_vec())),
            // It may be finer than event time, so it also orders the rows of one millisecond.
            Some((column, _)) if self.rels.is_time(&names.columns[column]) => Ok((Some(column), keys)),
            _ => Err(SqlError::new(
                order.first().map_or(at, |first| first.expr.span().start),
                "MATCH_RECOGNIZE needs an ORDER BY that starts with an ascending rowtime or proctime attribute",
            )),
        }
    }

    fn plain_column(&self, names: &Names, sql: &Expr) -> Result<usize> {
        let column = own_name(sql).map(|_| self.expression(names, sql.clone())).transpose()?;
        column.as_ref().and_then(rel::position).ok_or_else(|| {
            let message =
                "MATCH_RECOGNIZE is partitioned and ordered only by columns; compute this in a subquery";
            SqlError::new(sql.span().start, message)
        })
    }
}

pub fn step_of(steps: &[Step], name: &Ident) -> Result<usize> {
    steps.iter().position(|step| step.name == name.value).ok_or_else(|| {
        let remedy = suggestion(&name.value, steps.iter().map(|step| step.name.as_str()));
        SqlError::new(name.span.start, format!("there is no pattern variable `{}`{remedy}", name.value))
    })
}

/// Refuses the patterns that Flink refuses.
fn steps(variables: &[Variable]) -> Result<Vec<Step>> {
    let mut steps: Vec<Step> = Vec::new();
    for (index, Variable { name, quantifier }) in variables.iter().enumerate() {
        let Quantifier { least, most, reluctant } =
            quantifier.unwrap_or(Quantifier { least: 1, most: Some(1), reluctant: false });
        let (optional, is_last) = (least == 0, index + 1 == variables.len());
        let is_single = most == Some(1);
        let greedy = !reluctant && !is_single && most != Some(least);
        let problem = if reluctant && optional && is_single {
            "a reluctant optional variable is not supported; write ? in place of ??"
        } else if greedy && is_last {
            "a greedy quantifier is not allowed on the last variable; make it reluctant with ?, or end the \
             pattern with a variable for the first row that does not fit"
        } else if optional && (is_single || most.is_none()) && steps.last().is_some_and(|step| step.greedy) {
            "an optional variable cannot follow a greedy one; make that reluctant with ?, or this one required"
        } else if optional && is_last && steps.iter().all(|step| step.optional) {
            "a pattern that can give empty matches is not supported; require at least one row"
        } else {
            let step = Step::new(&name.value, Contiguity::Strict);
            steps.push(Step {
                optional,
                least: least.max(1),
                most,
                greedy,
                inner: Contiguity::Strict,
                ..step
            });
            continue;
        };
        return Err(SqlError::new(name.span.start, problem));
    }
    Ok(steps)
}

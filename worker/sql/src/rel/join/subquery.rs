//! Subqueries in expressions, as joins.
//!
//! Until an expression reaches a filter or a calc, a subquery in it is a call of a [`Subquery`]. Invariant: no
//! step holds such a call. A condition that is only a subquery becomes a semi or an anti join. Any other use
//! adds the answer to each row as a column.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_common::{ScalarValue, internal_err};
use datafusion_expr::{
    BinaryExpr, ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    TypeSignature, Volatility, binary_expr, lit,
};
use sqlparser::tokenizer::Location;
use weir_operators::AggregateFunction;
use weir_operators::join::JoinKind;

use super::{Key, conjunction, conjuncts, over_side};
use crate::error::{Result, SqlError};
use crate::rel::{Call, RelId, Rels, column, replace_columns, substitute};

/// Its expressions name the columns of `rows`, and after them the call's arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subquery {
    pub rows: RelId,
    /// Which of the rows belong to the current one.
    pub links: Vec<Expr>,
    pub answer: Answer,
    pub data_type: DataType,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Answer {
    Exists,
    /// Whether all these comparisons hold for some row. It is NULL if they only might.
    Any(Vec<Expr>),
    /// Computed from the only row, or from NULLs if there is none.
    Value(Expr),
}

impl Subquery {
    pub fn function(self, name: String) -> Arc<ScalarUDF> {
        let signature = Signature::one_of(
            vec![TypeSignature::Nullary, TypeSignature::VariadicAny],
            Volatility::Immutable,
        );
        Arc::new(Function { name, subquery: self, signature }.into())
    }

    pub fn of(function: &ScalarUDF) -> Option<&Self> {
        (function.inner().as_ref() as &dyn std::any::Any).downcast_ref::<Function>().map(|it| &it.subquery)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    name: String,
    subquery: Subquery,
    signature: Signature,
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> datafusion_common::Result<DataType> {
        Ok(self.subquery.data_type.clone())
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> datafusion_common::Result<ColumnarValue> {
        internal_err!("a subquery is computed by a join")
    }
}

fn as_call(expr: &Expr) -> Option<(&Subquery, &[Expr])> {
    let Expr::ScalarFunction(call) = expr else { return None };
    Some((Subquery::of(&call.func)?, &call.args))
}

pub fn has_subquery(expr: &Expr) -> bool {
    expr.exists(|part| Ok(as_call(part).is_some())).unwrap_or(true)
}

/// A call in `expr` that has no other in its arguments.
fn innermost(expr: &Expr) -> Option<&Expr> {
    let mut last = None;
    let _never_fails = expr.apply(|part| {
        last = as_call(part).map_or(last, |_| Some(part));
        Ok(TreeNodeRecursion::Continue)
    });
    last
}

fn replaced(expr: Expr, call: &Expr, answer: &Expr) -> Result<Expr> {
    let replace =
        |part| Ok(if part == *call { Transformed::yes(answer.clone()) } else { Transformed::no(part) });
    Ok(expr.transform_down(replace)?.data)
}

/// Rows to look among, and the condition, over an input and then those rows, that one of them has to meet.
struct Search {
    rows: RelId,
    condition: Expr,
}

impl Rels {
    /// `None` if `condition` has no subquery.
    pub(in crate::rel) fn filter_subqueries(
        &mut self,
        input: RelId,
        condition: &Expr,
        at: Location,
    ) -> Result<Option<RelId>> {
        if !has_subquery(condition) {
            return Ok(None);
        }
        let (asking, plain): (Vec<_>, _) = conjuncts(condition).into_iter().partition(has_subquery);
        let rows = self.filter_all(input, plain, at)?;
        asking.into_iter().try_fold(rows, |rows, conjunct| self.filter_subquery(rows, conjunct, at)).map(Some)
    }

    fn filter_subquery(&mut self, input: RelId, mut condition: Expr, at: Location) -> Result<RelId> {
        let (mut test, mut kind) = (&condition, JoinKind::Semi);
        while let Expr::Not(opposite) = test {
            (test, kind) = (opposite, if kind == JoinKind::Semi { JoinKind::Anti } else { JoinKind::Semi });
        }
        if let Some((subquery, arguments)) = as_call(test)
            && !matches!(subquery.answer, Answer::Value(_))
            && !arguments.iter().any(has_subquery)
        {
            let width = self[input].columns.len();
            let (certain, possible) = self.searches(subquery, arguments, width, at)?;
            // What only might hold is not FALSE either. Unless reduced, that search finds all that the other does.
            let searches = match possible.filter(|_| kind == JoinKind::Anti) {
                Some(possible) if possible.rows == subquery.rows => vec![possible],
                possible => [certain].into_iter().chain(possible).collect(),
            };
            return searches
                .into_iter()
                .try_fold(input, |rows, it| self.join([rows, it.rows], kind, &it.condition, at));
        }
        let answered = self.with_subqueries(input, [&mut condition], at)?;
        let rows = self.filter(answered, condition, at)?;
        let own = self[input].columns.iter().enumerate().map(|(i, it)| (it.name.clone(), column(i)));
        self.calc(rows, None, own.collect(), at)
    }

    /// `input` with further columns, from which `exprs` now take the answers of their subqueries.
    pub(in crate::rel) fn with_subqueries<'a>(
        &mut self,
        mut input: RelId,
        exprs: impl IntoIterator<Item = &'a mut Expr>,
        at: Location,
    ) -> Result<RelId> {
        let mut exprs: Vec<_> = exprs.into_iter().filter(|expr| has_subquery(expr)).collect();
        while let Some(call) = exprs.iter().find_map(|expr| innermost(expr)).cloned()
            && let Some((subquery, arguments)) = as_call(&call)
        {
            let answer;
            (input, answer) = self.answer(input, subquery, arguments, at)?;
            for expr in &mut exprs {
                **expr = replaced(std::mem::take(&mut **expr), &call, &answer)?;
            }
        }
        Ok(input)
    }

    /// An outer join, one of whose inputs is first given the answer to a subquery in `condition`.
    pub(super) fn join_with_answer(
        &mut self,
        mut inputs: [RelId; 2],
        kind: JoinKind,
        condition: Expr,
        at: Location,
    ) -> Result<RelId> {
        let [left, right] = inputs.map(|input| self[input].columns.len());
        let asked = innermost(&condition).and_then(|call| {
            (0..2).find_map(|side| Some((call.clone(), side, over_side(call, side, left)?)))
        });
        let Some((call, side, mut answer)) = asked else {
            let construct = "a subquery that reads both sides of an outer join in its condition";
            return Err(SqlError::unsupported(at, construct));
        };
        inputs[side] = self.with_subqueries(inputs[side], [&mut answer], at)?;
        let width = self[inputs[0]].columns.len();
        let place = |position| if position < left { position } else { position - left + width };
        let moved = |expr| replace_columns(expr, |position| Ok(column(place(position))));
        let answer = replace_columns(answer, |position| Ok(column(position + side * width)))?;
        let rows = self.join(inputs, kind, &replaced(moved(condition)?, &moved(call)?, &answer)?, at)?;
        self.select_columns(rows, (0..left + right).map(place), at)
    }

    fn answer(
        &mut self,
        input: RelId,
        subquery: &Subquery,
        arguments: &[Expr],
        at: Location,
    ) -> Result<(RelId, Expr)> {
        let width = self[input].columns.len();
        if let Answer::Value(value) = &subquery.answer {
            let columns = self.beside(subquery, arguments, width);
            let condition = substitute(conjunction(subquery.links.clone()), &columns)?;
            let rows = self.join([input, subquery.rows], JoinKind::Left, &condition, at)?;
            return Ok((rows, substitute(value.clone(), &columns)?));
        }
        let (certain, _) = self.searches(subquery, arguments, width, at)?;
        let rows = self.marked(input, &certain, at)?;
        let (_, Some(possible)) = self.searches(subquery, arguments, width + 1, at)? else {
            return Ok((rows, column(width)));
        };
        let unknown = column(width + 1).and(lit(ScalarValue::Boolean(None)));
        Ok((self.marked(rows, &possible, at)?, column(width).or(unknown)))
    }

    /// `input`, and a column that says whether `search` finds a row.
    fn marked(&mut self, input: RelId, search: &Search, at: Location) -> Result<RelId> {
        let mut halves = Vec::new();
        for kind in [JoinKind::Semi, JoinKind::Anti] {
            let rows = self.join([input, search.rows], kind, &search.condition, at)?;
            halves.push(self.extend(rows, vec![("found".into(), lit(kind == JoinKind::Semi))], at)?);
        }
        self.union(halves, at)
    }

    /// The part of `search` in which one of the `keys` is NULL on either side. The others need not meet at all, so an
    /// equality pairs the rows without a NULL with those that have one, and the rest with all.
    fn where_null(&mut self, search: Search, keys: &[Key], width: usize, at: Location) -> Result<Search> {
        let has_null = |side: usize| {
            keys.iter()
                .map(|key| key.sides[side].clone().is_null())
                .reduce(Expr::or)
                .unwrap_or_else(|| lit(false))
        };
        let with_nulls = self.filter(search.rows, has_null(1), at)?;
        let tagged = [(with_nulls, false), (search.rows, true)]
            .map(|(rows, tag)| self.extend(rows, vec![("meets nulls".into(), lit(tag))], at));
        let tag = column(width + self[search.rows].columns.len());
        let rows = self.union(tagged.into_iter().collect::<Result<_>>()?, at)?;
        Ok(Search { rows, condition: search.condition.and(has_null(0).eq(tag)) })
    }

    /// What a subquery's expressions name, over an input of `width` columns and then its rows.
    fn beside(&self, subquery: &Subquery, arguments: &[Expr], width: usize) -> Vec<Expr> {
        (0..self[subquery.rows].columns.len())
            .map(|it| column(width + it))
            .chain(arguments.iter().cloned())
            .collect()
    }

    /// The search that makes the answer TRUE, and one that otherwise makes it NULL. A search with no equality
    /// meets every row, so those of a subquery with no links are reduced to the few that decide.
    fn searches(
        &mut self,
        subquery: &Subquery,
        arguments: &[Expr],
        width: usize,
        at: Location,
    ) -> Result<(Search, Option<Search>)> {
        let (rows, columns) = (subquery.rows, self.beside(subquery, arguments, width));
        let search = |tests: &[Expr]| -> Result<Search> {
            let condition = conjunction(subquery.links.iter().chain(tests).cloned());
            Ok(Search { rows, condition: substitute(condition, &columns)? })
        };
        let Answer::Any(tests) = &subquery.answer else {
            let mut search = search(&[])?;
            if subquery.links.is_empty() {
                search.rows = self.aggregate(rows, vec![lit(true)], Vec::new(), at)?;
            }
            return Ok((search, None));
        };
        let ([Expr::BinaryExpr(BinaryExpr { left, op, right })], []) = (&tests[..], &subquery.links[..])
        else {
            let not_false = Expr::Not(Box::new(conjunction(tests.clone()).is_false()));
            let (certain, possible) = (search(tests)?, search(&[not_false])?);
            let key = |test: &Expr| Key::of(&substitute(test.clone(), &columns).ok()?, width);
            return Ok(match tests.iter().map(key).collect::<Option<Vec<_>>>().filter(|_| self.is_batch()) {
                Some(keys) => (certain, Some(self.where_null(possible, &keys, width, at)?)),
                None => (certain, Some(possible)),
            });
        };
        let (operand, value) = (substitute((**left).clone(), &columns)?, (**right).clone());
        let extreme = match op {
            Operator::Lt | Operator::LtEq => Some(AggregateFunction::Max),
            Operator::Gt | Operator::GtEq => Some(AggregateFunction::Min),
            _ => None,
        };
        let certain = match extreme {
            Some(extreme) => Search {
                rows: self.aggregate(rows, Vec::new(), vec![Call::new(extreme, vec![value.clone()])], at)?,
                condition: binary_expr(operand.clone(), *op, column(width)),
            },
            None => search(tests)?,
        };
        let rows = self.aggregate(rows, vec![value.is_null()], Vec::new(), at)?;
        Ok((certain, Some(Search { rows, condition: operand.is_null().or(column(width)) })))
    }
}

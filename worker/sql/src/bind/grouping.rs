//! GROUPING SETS, ROLLUP and CUBE, and the functions that tell their rows apart.
//!
//! Invariant: `SqlToRel` sees only plain keys and flat GROUPING SETS, of which it forms the product. The
//! aggregate has the number of each row's set as one more key, and GROUPING is a CASE over that.

use datafusion_expr::{Case, Expr, GroupingSet, lit};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Select};
use sqlparser::tokenizer::Location;

use super::aggregate::Parts;
use super::walk;
use crate::error::{Result, SqlError};
use crate::functions::Functions;
use crate::limits::MAX_SCRIPT_BYTES;
use crate::{expr, rel};

/// Each set is one more copy of every row.
const MAX_SETS: usize = 1024;

type Keys<'a> = Vec<&'a ast::Expr>;

/// Flattens the parentheses in a GROUP BY, and lists the sets of each ROLLUP and CUBE.
pub fn spell_out(select: &mut Select, functions: &Functions, is_batch: bool, at: Location) -> Result<()> {
    let has_calls = calls_aggregate(select, functions)?;
    let GroupByExpr::Expressions(keys, _) = &mut select.group_by else { return Ok(()) };
    let too_many = || {
        let message =
            format!("this GROUP BY has too many grouping sets; the limit is {MAX_SETS}, if they are short");
        SqlError::new(at, message)
    };
    let count = product(keys).ok_or_else(too_many)?.len();
    if count > 1 && count * keys.iter().map(|key| key.to_string().len()).sum::<usize>() > MAX_SCRIPT_BYTES {
        return Err(too_many());
    }
    let mut spelt = Vec::new();
    for key in &*keys {
        let sets = sets(key).ok_or_else(too_many)?;
        let mut sets: Vec<Vec<_>> = sets.into_iter().map(|set| set.into_iter().cloned().collect()).collect();
        match &mut sets[..] {
            [only] => spelt.append(only),
            _ => spelt.push(ast::Expr::GroupingSets(sets)),
        }
    }
    // Without a call, nothing else would say that `GROUP BY ()` makes one group.
    if spelt.is_empty() && !keys.is_empty() && !has_calls {
        let one = ast::Expr::value(ast::Value::Boolean(true));
        if is_batch {
            // There the group exists even for no rows, as only a call can have it.
            let counted = ast::Expr::IsNotNull(Box::new(expr::call_syntax("COUNT", [one])));
            let (left, op) = (Box::new(counted.clone()), ast::BinaryOperator::And);
            let both = |right| ast::Expr::BinaryOp { left, op, right: Box::new(right) };
            select.having = Some(select.having.take().map_or(counted, both));
        } else {
            spelt.push(one);
        }
    }
    *keys = spelt;
    Ok(())
}

fn calls_aggregate(select: &mut Select, functions: &Functions) -> Result<bool> {
    let mut found = false;
    walk::own_expressions(select, |expr| {
        if let ast::Expr::Function(call @ ast::Function { over: None, .. }) = expr {
            found |= functions.is_aggregate(&call.name);
        }
        Ok(())
    })?;
    Ok(found)
}

/// `None` if there are too many.
fn sets(key: &ast::Expr) -> Option<Vec<Keys<'_>>> {
    let (cube, units): (_, Vec<Keys>) = match key {
        ast::Expr::Tuple(parts) => return product(parts),
        ast::Expr::GroupingSets(list) => {
            return list.iter().try_fold(Vec::new(), |mut all, parts| {
                all.extend(product(parts)?);
                (all.len() <= MAX_SETS).then_some(all)
            });
        }
        ast::Expr::Rollup(units) | ast::Expr::Cube(units) => {
            (matches!(key, ast::Expr::Cube(_)), units.iter().map(Vec::from_iter).collect())
        }
        _ => match nested(key) {
            Some(nested) => nested,
            None => return Some(vec![vec![key]]),
        },
    };
    if cube {
        units.into_iter().try_fold(vec![Vec::new()], |all, unit| pairs(&all, &[unit, Vec::new()]))
    } else {
        (units.len() < MAX_SETS).then(|| (0..=units.len()).rev().map(|kept| units[..kept].concat()).collect())
    }
}

/// Inside GROUPING SETS, a ROLLUP or a CUBE is parsed as a call. Returns whether it is a CUBE, and its units.
fn nested(key: &ast::Expr) -> Option<(bool, Vec<Keys<'_>>)> {
    let ast::Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) = key else {
        return None;
    };
    let name = name.to_string().to_uppercase();
    let units = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Tuple(parts))) => Some(Vec::from_iter(parts)),
        FunctionArg::Unnamed(FunctionArgExpr::Expr(key)) => Some(vec![key]),
        _ => None,
    });
    (name == "CUBE" || name == "ROLLUP").then_some((name == "CUBE", units.collect::<Option<_>>()?))
}

fn product(keys: &[ast::Expr]) -> Option<Vec<Keys<'_>>> {
    keys.iter().try_fold(vec![Vec::new()], |all, key| pairs(&all, &sets(key)?))
}

fn pairs<'a>(left: &[Keys<'a>], right: &[Keys<'a>]) -> Option<Vec<Keys<'a>>> {
    let joined = left.iter().flat_map(|left| right.iter().map(|right| [&left[..], &right[..]].concat()));
    (left.len() * right.len() <= MAX_SETS).then(|| joined.collect())
}

/// The keys of a planned GROUP BY.
pub struct Sets<'a> {
    keys: Vec<&'a Expr>,
    /// For each set, the positions of the keys that it leaves out. A plain GROUP BY has no sets.
    pub left_out: Vec<Vec<usize>>,
}

impl<'a> Sets<'a> {
    /// `keys` are all those of `group_by`, each once.
    pub fn of(group_by: &[Expr], keys: Vec<&'a Expr>, at: Location) -> Result<Self> {
        let sets = match group_by {
            [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => &sets[..],
            [Expr::GroupingSet(_)] => return Err(SqlError::unsupported(at, "this use of ROLLUP or CUBE")),
            _ => &[],
        };
        let missing = |set: &Vec<Expr>| (0..keys.len()).filter(|&key| !set.contains(keys[key])).collect();
        Ok(Self { left_out: sets.iter().map(missing).collect(), keys })
    }

    /// The number of the aggregate's columns before its results.
    pub fn width(&self) -> usize {
        self.keys.len() + usize::from(!self.left_out.is_empty())
    }

    /// GROUPING, GROUPING_ID or GROUP_ID, over the aggregate's columns.
    pub fn call(&self, parts: &Parts, at: Location) -> Result<Expr> {
        let refusal = |what| SqlError::new(at, format!("{} takes {what}", parts.name.to_uppercase()));
        if parts.distinct || parts.filter.is_some() || parts.nulls.is_some() || parts.arguments.len() > 63 {
            return Err(refusal("at most 63 keys, and no DISTINCT, FILTER or NULLS"));
        }
        let keys = parts.arguments.iter().map(|argument| self.keys.iter().position(|&key| key == argument));
        let keys: Vec<_> = keys.collect::<Option<_>>().ok_or_else(|| refusal("only keys of the GROUP BY"))?;
        let value = |number: usize, set: &Vec<usize>| match keys[..] {
            [] => self.left_out[..number].iter().filter(|&earlier| earlier == set).count() as i64,
            _ => keys.iter().fold(0, |bits, key| (bits << 1) | i64::from(set.contains(key))),
        };
        let values = self.left_out.iter().enumerate().map(|(number, set)| (number, value(number, set)));
        let branches = values.filter(|&(_, value)| value != 0).map(|(number, value)| {
            (Box::new(rel::column(self.keys.len()).eq(lit(number as i32))), Box::new(lit(value)))
        });
        let (branches, zero): (Vec<_>, _) = (branches.collect(), lit(0_i64));
        Ok(if branches.is_empty() {
            zero
        } else {
            Expr::Case(Case::new(None, branches, Some(Box::new(zero))))
        })
    }
}

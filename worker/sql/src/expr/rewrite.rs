//! Turns literals and special syntax into calls, before `SqlToRel` sees them.
//!
//! Invariant: whatever is left has the same meaning to DataFusion as to Flink. Syntax that only
//! DataFusion knows is refused here.

mod rows;

use std::mem::{replace, take};
use std::ops::ControlFlow;

use arrow::datatypes::DataType as Held;
use datafusion_common::{DataFusionError, Result};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, CastKind, CeilFloorKind, DataType, DateTimeField, Expr, Function,
    FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident, Interval, ObjectName,
    Subscript, TypedString, UnaryOperator, Value, VisitMut, VisitorMut,
};

use self::rows::{among_rows, equal_rows, fields};
use super::cast::Limit;
use super::functions::overloads;
use super::kernel::job_error;
use super::{literal, types};

/// Prepares a query or an expression for `SqlToRel`. Call it once.
pub fn rewrite(sql: &mut impl VisitMut) -> Result<()> {
    match sql.visit(&mut Rewriter) {
        ControlFlow::Continue(()) => super::over::settle_frames(sql),
        ControlFlow::Break(error) => Err(error),
    }
}

struct Rewriter;

impl VisitorMut for Rewriter {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        let new = replacement(expr);
        apply(expr, new)
    }

    /// A cast becomes a call that holds another cast. Made on the way up, that one is not visited.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        let Expr::Cast { kind, expr: value, data_type, .. } = expr else { return ControlFlow::Continue(()) };
        let new = cast(if *kind == CastKind::Cast { "CAST" } else { "TRY_CAST" }, value, data_type);
        apply(expr, new.map(Some))
    }
}

fn apply(expr: &mut Expr, replacement: Result<Option<Expr>, String>) -> ControlFlow<DataFusionError> {
    match replacement {
        Ok(Some(new)) => *expr = new,
        Ok(None) => {}
        Err(message) => return ControlFlow::Break(DataFusionError::Plan(message)),
    }
    ControlFlow::Continue(())
}

fn replacement(expr: &mut Expr) -> Result<Option<Expr>, String> {
    let not = |negated: &bool, expr| if *negated { call("NOT", [expr]) } else { expr };
    Ok(Some(match expr {
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => constant(literal::NUMBER, digits)?,
            Value::UnicodeStringLiteral(written) => text(written),
            Value::Placeholder(name) => {
                return Err(format!("the parameter {name} has no value; write a literal"));
            }
            _ => return Ok(None),
        },
        Expr::TypedString(typed) => typed_string(typed)?,
        Expr::Interval(parts) => interval(parts)?,
        Expr::UnaryOp { op, expr } => match (op, &**expr) {
            (UnaryOperator::Minus, Expr::Value(value)) if matches!(value.value, Value::Number(..)) => {
                constant(literal::NUMBER, &format!("-{value}"))?
            }
            (op @ (UnaryOperator::Minus | UnaryOperator::Plus | UnaryOperator::Not), _) => {
                call(&op.to_string(), [out(expr)])
            }
            (op, _) => return Err(format!("the operator {op} is not part of Flink SQL")),
        },
        Expr::Cast { kind: CastKind::Cast | CastKind::TryCast, format: None, .. } => return Ok(None),
        Expr::IsTrue(expr) => call("IS TRUE", [out(expr)]),
        Expr::IsFalse(expr) => call("IS FALSE", [out(expr)]),
        Expr::IsUnknown(expr) => call("IS UNKNOWN", [out(expr)]),
        Expr::IsNotTrue(expr) => call("NOT", [call("IS TRUE", [out(expr)])]),
        Expr::IsNotFalse(expr) => call("NOT", [call("IS FALSE", [out(expr)])]),
        Expr::IsNotUnknown(expr) => call("NOT", [call("IS UNKNOWN", [out(expr)])]),
        Expr::IsDistinctFrom(a, b) => call("IS DISTINCT FROM", [out(a), out(b)]),
        Expr::IsNotDistinctFrom(a, b) => call("IS NOT DISTINCT FROM", [out(a), out(b)]),
        Expr::IsJson { expr, kind, unique_keys: None, negated } => {
            let kind = kind.as_ref().map_or("VALUE".to_owned(), ToString::to_string);
            not(negated, call("IS JSON", [out(expr), text(&kind)]))
        }
        Expr::InList { expr, list, negated } => {
            let among = among_rows(expr, list);
            not(negated, among.unwrap_or_else(|| call("IN", [out(expr)].into_iter().chain(take(list)))))
        }
        Expr::Between { expr, negated, low, high } => {
            not(negated, call("BETWEEN", [expr, low, high].map(|e| out(e))))
        }
        Expr::Like { negated, any: false, expr, pattern, escape_char } => {
            not(negated, call("LIKE", [expr, pattern].into_iter().chain(escape_char).map(|e| out(e))))
        }
        Expr::SimilarTo { negated, expr, pattern, escape_char } => {
            not(negated, call("SIMILAR TO", [expr, pattern].into_iter().chain(escape_char).map(|e| out(e))))
        }
        Expr::Case { operand, conditions, else_result, .. } => {
            let branches = take(conditions).into_iter().flat_map(|branch| [branch.condition, branch.result]);
            let otherwise = else_result.as_deref_mut().map_or(Expr::value(Value::Null), out);
            call("CASE", operand.as_deref_mut().map(out).into_iter().chain(branches).chain([otherwise]))
        }
        Expr::Extract { field, expr, .. } => call("EXTRACT", [text(&field.to_string()), out(expr)]),
        Expr::Floor { expr, field: CeilFloorKind::DateTimeField(unit) } => rounding("FLOOR", expr, unit),
        Expr::Ceil { expr, field: CeilFloorKind::DateTimeField(unit) } => rounding("CEIL", expr, unit),
        Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
            call("SUBSTRING", [expr, from].into_iter().chain(substring_for).map(|e| out(e)))
        }
        Expr::Overlay { expr, overlay_what, overlay_from, overlay_for } => {
            call("OVERLAY", [expr, overlay_what, overlay_from].into_iter().chain(overlay_for).map(|e| out(e)))
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => return Ok(equal_rows(left, right)),
        Expr::BinaryOp { left, op: BinaryOperator::Overlaps, right } => match (fields(left), fields(right)) {
            (Some(a), Some(b)) if a.len() == 2 => call("OVERLAPS", a.into_iter().chain(b).map(out)),
            _ => return Err("OVERLAPS compares two periods; write (start, end) OVERLAPS (start, end)".into()),
        },
        Expr::Tuple(fields) => call("ROW", take(fields)),
        Expr::Array(array) if array.named => call("ARRAY", take(&mut array.elem)),
        Expr::CompoundFieldAccess { root, access_chain } => access(root, access_chain)?,
        Expr::Function(function) => return adjust(function).map(|()| None),
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Nested(_) | Expr::BinaryOp { .. } => {
            return Ok(None);
        }
        Expr::IsNull(_) | Expr::IsNotNull(_) => return Ok(None),
        Expr::Subquery(_) | Expr::InSubquery { .. } | Expr::Exists { .. } => return Ok(None),
        Expr::GroupingSets(_) | Expr::Cube(_) | Expr::Rollup(_) => return Ok(None),
        other => return Err(format!("`{other}` is not an expression of Flink SQL")),
    }))
}

pub fn call(name: &str, args: impl IntoIterator<Item = Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    Expr::Function(Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: vec![],
        }),
        within_group: vec![],
        filter: None,
        null_treatment: None,
        over: None,
    })
}

pub fn text(text: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_owned()))
}

fn out(expr: &mut Expr) -> Expr {
    replace(expr, Expr::value(Value::Null))
}

fn constant(kind: &str, written: &str) -> Result<Expr, String> {
    literal::parse(kind, written).map_err(|error| error.message)?;
    Ok(call("$literal", [text(kind), text(written)]))
}

fn typed_string(typed: &TypedString) -> Result<Expr, String> {
    let written = typed.value.clone().into_string().unwrap_or_default();
    match typed.data_type.to_string().as_str() {
        kind @ ("DATE" | "TIME" | "TIMESTAMP") => constant(kind, &written),
        kind => Err(format!("{kind} has no literals; write CAST('{written}' AS {kind})")),
    }
}

fn interval(interval: &Interval) -> Result<Expr, String> {
    let (negative, value) = match &*interval.value {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => (true, &**expr),
        value => (false, value),
    };
    let written = match value {
        Expr::Value(value) => value.clone().into_string().unwrap_or_else(|| value.to_string()),
        other => other.to_string(),
    };
    let units = interval.leading_field.iter().chain(&interval.last_field).map(ToString::to_string);
    let length = constant(&units.collect::<Vec<_>>().join(" TO "), &written)?;
    Ok(if negative { call("-", [length]) } else { length })
}

/// The type travels as a typed NULL. What its Arrow type cannot say, a length or a precision, is
/// applied by a second call.
fn cast(name: &str, expr: &mut Expr, to: &DataType) -> Result<Expr, String> {
    let held = types::data_type(to).map_err(|error| job_error(error).message)?;
    let null = Box::new(Expr::value(Value::Null));
    let typed = Expr::Cast { kind: CastKind::TryCast, expr: null, data_type: to.clone(), format: None };
    let (converted, limits) = (call(name, [out(expr), typed]), Limit::all_of(to));
    let (name, size) = match (held, limits.as_slice()) {
        (_, limits) if limits.iter().all(|limit| *limit == Limit::None) => return Ok(converted),
        (Held::Utf8, [Limit::Exactly(length)]) => ("$char", length),
        (Held::Utf8, [Limit::AtMost(length)]) => ("LEFT", length),
        (Held::Time32(_) | Held::Timestamp(..), [Limit::Digits(digits)]) => ("$digits", digits),
        (_, limits) => {
            let limits = Vec::from_iter(limits.iter().map(Limit::to_string));
            return Ok(call("$fit", [converted, text(&limits.join(","))]));
        }
    };
    Ok(call(name, [converted, constant(literal::NUMBER, &size.to_string())?]))
}

fn rounding(name: &str, expr: &mut Expr, unit: &DateTimeField) -> Expr {
    let unit = (*unit != DateTimeField::NoDateTime).then(|| text(&unit.to_string()));
    call(name, [out(expr)].into_iter().chain(unit))
}

/// `t.items[1].sku`. The names before the first bracket stay together, since any may be the table's.
fn access(root: &mut Expr, chain: &mut Vec<AccessExpr>) -> Result<Expr, String> {
    let plain = |step: &AccessExpr| {
        matches!(step, AccessExpr::Dot(Expr::Identifier(_)) | AccessExpr::Subscript(Subscript::Index { .. }))
    };
    if let Some(step) = chain.iter().find(|step| !plain(step)) {
        return Err(format!("`{step}` is neither a field's name nor an index"));
    }
    Ok(take(chain).into_iter().fold(out(root), |expr, step| match (expr, step) {
        (Expr::Identifier(first), AccessExpr::Dot(Expr::Identifier(name))) => {
            Expr::CompoundIdentifier(vec![first, name])
        }
        (Expr::CompoundIdentifier(path), AccessExpr::Dot(Expr::Identifier(name))) => {
            Expr::CompoundIdentifier(path.into_iter().chain([name]).collect())
        }
        (expr, AccessExpr::Dot(Expr::Identifier(name))) => call(".", [expr, text(&name.value)]),
        (expr, AccessExpr::Subscript(Subscript::Index { index })) => call("[]", [expr, index]),
        (expr, _) => expr,
    }))
}

fn adjust(function: &mut Function) -> Result<(), String> {
    let name = function.name.to_string().to_uppercase();
    if let ("TIMESTAMPADD" | "TIMESTAMPDIFF", FunctionArguments::List(list)) =
        (name.as_str(), &mut function.args)
        && let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(unit))) = list.args.first_mut()
        && let Expr::Identifier(word) = unit
    {
        *unit = text(&word.value.to_uppercase());
    }
    if is_aggregated(function) && overloads(&name).next().is_some() {
        return Err(not_an_aggregate(&name));
    }
    Ok(())
}

/// Whether the call has a clause that only an aggregate function takes.
pub(super) fn is_aggregated(function: &Function) -> bool {
    let modified = matches!(&function.args, FunctionArguments::List(list)
        if list.duplicate_treatment.is_some() || !list.clauses.is_empty());
    let aggregated =
        function.filter.is_some() || function.over.is_some() || !function.within_group.is_empty();
    modified || aggregated || function.null_treatment.is_some()
}

pub(super) fn not_an_aggregate(name: &str) -> String {
    format!("{name} is not an aggregate function, so it takes no DISTINCT, FILTER or OVER")
}

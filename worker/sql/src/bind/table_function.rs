//! A call of a job's own table function in FROM. It is an UNNEST of the array that holds the call's rows.

use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, Spanned, TableFactor,
};

use super::from::Unnest;
use super::{Binder, check, from};
use crate::error::{Result, SqlError};
use crate::expr::call_syntax;
use crate::expr::user::IN_FROM;
use crate::functions::plain_name;

impl Binder {
    /// `None` unless `factor` is `[LATERAL] TABLE(f(...))` or `[LATERAL] f(...)`, and `f` is the job's own.
    pub(super) fn table_function(&self, factor: &TableFactor) -> Result<Option<Unnest>> {
        let ((name, arguments), ordinality, alias) = match factor {
            TableFactor::TableFunction { expr, alias } if let Some(call) = plain_call(expr) => {
                (call, false, alias)
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } => match &args[..] {
                [FunctionArg::Unnamed(FunctionArgExpr::Expr(inner))]
                    if plain_name(name).eq_ignore_ascii_case("TABLE")
                        && let Some(call) = plain_call(inner) =>
                {
                    (call, *with_ordinality, alias)
                }
                _ => ((name, &args[..]), *with_ordinality, alias),
            },
            TableFactor::Table { name, args: Some(call), with_ordinality, alias, sample: None, .. } => {
                ((name, &call.args[..]), *with_ordinality, alias)
            }
            _ => return Ok(None),
        };
        let (span, name) = (name.span(), plain_name(name));
        let refuse = |fault: &str| Err(SqlError::new(span.start, format!("{} {fault}", name.to_uppercase())));
        match self.functions.row_function(name) {
            Some(function) if function.gives_table => {}
            None if matches!(factor, TableFactor::Function { .. }) && !from::unnests(factor) => {
                return refuse("is no table function of this job; only a job in Rust can have those");
            }
            None if self.functions.aggregate(name).is_none() => return Ok(None),
            _ => return refuse("is no table function; call it in SELECT"),
        }
        let mut values = Vec::new();
        for argument in arguments {
            let FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) = argument else {
                return refuse("takes its arguments by position");
            };
            check::expressions(value)?;
            values.push(value.clone());
        }
        let mut call = call_syntax(name, values);
        if let Expr::Function(call) = &mut call {
            call.name = Ident::with_span(span, format!("{IN_FROM}{name}")).into();
        }
        Ok(Some(Unnest { collections: vec![call], ordinality, alias: alias.clone() }))
    }
}

fn plain_call(expr: &Expr) -> Option<(&ObjectName, &[FunctionArg])> {
    match expr {
        Expr::Function(Function {
            name,
            args: FunctionArguments::List(list),
            over: None,
            filter: None,
            ..
        }) if list.duplicate_treatment.is_none() && list.clauses.is_empty() => Some((name, &list.args)),
        _ => None,
    }
}

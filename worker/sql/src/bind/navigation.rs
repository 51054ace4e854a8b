//! The expressions of MEASURES and DEFINE, which read the rows of a match: `A.price`, `FIRST(A.price, 1)`,
//! `SUM(A.price)`.
//!
//! Each mention of a column becomes a column of its own, which notes the variable and the row. `SqlToRel`
//! plans the expression over those. Then they and the aggregates become the operands that the operator reads.
//! As in Flink, FIRST and LAST move to the columns inside them, so `LAST(COALESCE(A.x, 0))` is 0 for no row.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use datafusion_common::DFSchema;
use datafusion_common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion_expr::Expr as Bound;
use datafusion_expr::expr::AggregateFunction;
use datafusion_expr::utils::find_window_exprs;
use sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Spanned};
use sqlparser::tokenizer::{Location, Span};
use weir_dataflow::types::timestamp;
use weir_operators::pattern::{Operand, Position, Step};

use super::aggregate::Parts;
use super::names::Names;
use super::recognize::step_of;
use super::scalar::{Scope, UNNAMED};
use super::{Binder, check, diagnose, walk};
use crate::error::{Result, SqlError};
use crate::expr::{call_syntax, type_of};
use crate::rel::over::Operands;
use crate::rel::{self, Column};

/// Starts the label of a mention. Its number follows.
const MENTION: &str = "\0mention";

pub struct Navigation<'a> {
    binder: &'a Binder,
    names: &'a Names,
    steps: &'a [Step],
    /// The variable whose definition this is. A measure has none.
    defines: Option<usize>,
    /// Each with whether it is inside FIRST or LAST.
    mentions: Vec<(Operand<Bound>, bool)>,
}

impl<'a> Navigation<'a> {
    pub fn new(binder: &'a Binder, names: &'a Names, steps: &'a [Step], defines: Option<usize>) -> Self {
        Self { binder, names, steps, defines, mentions: Vec::new() }
    }

    /// `sql` as an expression whose columns are `operands`, to which it adds those that it needs.
    pub fn bind(mut self, mut sql: Expr, operands: &mut Vec<Operand<Bound>>) -> Result<Bound> {
        check::expressions(&sql)?;
        check::no_subquery(&sql)?;
        walk::own_expressions(&mut sql, |expr| self.rewrite(expr))?;
        // The input's own columns are there only for the message about an unknown one.
        let mut columns = Vec::from_iter(self.mentions.iter().enumerate().map(|(number, (mention, _))| {
            let data_type = match mention {
                Operand::Time(data_type) => data_type,
                other => &self.names.columns[other.columns()[0]].data_type,
            };
            Column::new(format!("{MENTION}{number}"), data_type.clone())
        }));
        columns.extend_from_slice(&self.names.columns);
        let scope = Scope::new(&self.binder.configuration.session, UNNAMED, &columns)?;
        let mut planned =
            scope.plan_expression(&sql).map_err(|error| diagnose::expression(&scope, &sql, &error))?;
        if !find_window_exprs([&planned]).is_empty() {
            return Err(SqlError::new(Location::empty(), "OVER is not allowed in MATCH_RECOGNIZE"));
        }
        if let Some(label) = planned.column_refs().into_iter().find(|label| !label.name.starts_with(MENTION))
        {
            return Err(SqlError::new(Location::empty(), format!("there is no column `{}`", label.name)));
        }
        let result = type_of(&planned, &scope.schema)?;
        if self.defines.is_some() {
            if !matches!(result, DataType::Boolean | DataType::Null) {
                let message = "a DEFINE must be a BOOLEAN condition; compare the value with another";
                return Err(SqlError::new(Location::empty(), message));
            }
            planned = self.binder.configuration.session.cast(planned, &DataType::Boolean, &scope.schema)?;
        }
        let mut failure = None;
        let bound = planned.transform_down(|node| {
            let operand = match &node {
                Bound::Column(column) => Ok(self.mentions[scope.schema.index_of_column(column)?].0.clone()),
                Bound::AggregateFunction(call) => self.aggregate(call, &scope.schema),
                _ => return Ok(Transformed::no(node)),
            };
            let Ok(operand) = operand.map_err(|error| failure = Some(error)) else {
                return Ok(Transformed::new(node, false, TreeNodeRecursion::Stop));
            };
            let place = operands.iter().position(|known| *known == operand).unwrap_or(operands.len());
            operands.extend((place == operands.len()).then_some(operand));
            Ok(Transformed::new(rel::column(place), true, TreeNodeRecursion::Jump))
        });
        let bound = bound?.data.unalias_nested().data;
        failure.map_or(Ok(bound), Err)
    }

    /// Visits `expr` after its operands.
    fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        match expr {
            Expr::Identifier(name) => self.column(vec![name.clone()], expr),
            Expr::CompoundIdentifier(path) => self.column(path.clone(), expr),
            Expr::Function(call) => {
                if let Some(replacement) = self.function(call)? {
                    *expr = replacement;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// One word that names no column is left as it is, since it may be syntax.
    fn column(&mut self, path: Vec<Ident>, expr: &mut Expr) -> Result<()> {
        let step = step_of(self.steps, &path[0]);
        let variable = step.clone().ok().filter(|_| path.len() > 1);
        let rest = &path[usize::from(variable.is_some())..];
        let Some((column, words)) = self.names.find(rest)? else {
            return match variable {
                Some(_) => self.binder.expression(self.names, Expr::Identifier(rest[0].clone())).map(drop),
                None if path.len() > 1 => step.map(drop),
                None => Ok(()),
            };
        };
        let span = Span::union_iter(path.iter().map(|word| word.span));
        let label = self.mention(Operand::Column { variable, position: Position::Last(0), column }, span);
        *expr = match &rest[words..] {
            [] => Expr::Identifier(label),
            fields => Expr::CompoundIdentifier([&[label], fields].concat()),
        };
        Ok(())
    }

    fn mention(&mut self, operand: Operand<Bound>, span: Span) -> Ident {
        self.mentions.push((operand, false));
        Ident::with_quote_and_span('`', span, format!("{MENTION}{}", self.mentions.len() - 1))
    }

    /// What takes the place of `call`, if that is a function of this clause.
    fn function(&mut self, call: &Function) -> Result<Option<Expr>> {
        let (name, span) = (call.name.to_string().to_uppercase(), call.name.span());
        let refuse = |problem: &str| Err(SqlError::new(span.start, format!("{name} {problem}")));
        let arguments = match name.as_str() {
            "FIRST" | "LAST" | "PREV" | "NEXT" | "MATCH_ROWTIME" | "MATCH_PROCTIME" => plain_arguments(call),
            "CLASSIFIER" | "MATCH_NUMBER" => return refuse("is not supported; remove it"),
            _ if has_qualified_star(call) => return refuse("takes no A.*; name a column that is never NULL"),
            _ => return Ok(None),
        };
        let offset = |rest: &[Expr], default| match rest {
            [] => Some(default),
            [Expr::Value(number)] => number.to_string().parse::<u32>().ok(),
            _ => None,
        };
        let value = match (name.as_str(), arguments.as_deref()) {
            ("MATCH_PROCTIME", Some([])) => call_syntax("PROCTIME", []),
            ("MATCH_PROCTIME", _) => return refuse("takes no argument"),
            ("MATCH_ROWTIME", arguments) => match arguments.and_then(|arguments| self.time_type(arguments)) {
                Some(data_type) => Expr::Identifier(self.mention(Operand::Time(data_type), span)),
                None => return refuse("takes no argument, or a rowtime attribute"),
            },
            ("PREV" | "NEXT", _) if self.defines.is_none() => {
                return refuse("is not allowed in MEASURES; use LAST");
            }
            ("PREV" | "NEXT", Some([value, rest @ ..])) if offset(rest, 1) == Some(0) => value.clone(),
            ("NEXT", _) => {
                return refuse(
                    "needs physical offsets, which are not supported; add a variable for the next row",
                );
            }
            (_, Some([value, rest @ ..])) if let Some(offset) = offset(rest, u32::from(name == "PREV")) => {
                let position = if name == "FIRST" { Position::First(offset) } else { Position::Last(offset) };
                // Flink reads PREV as LAST, except on the variable that is being defined.
                match self.navigate(value.clone(), position) {
                    Ok(Some(variable)) if name == "PREV" && Some(variable) == self.defines => {
                        return refuse(OWN_PREV);
                    }
                    Ok(_) => value.clone(),
                    Err(problem) => return refuse(&problem.message),
                }
            }
            _ => return refuse("takes a value, and perhaps an offset such as 2"),
        };
        Ok(Some(if matches!(value, Expr::Identifier(_)) { value } else { Expr::Nested(Box::new(value)) }))
    }

    /// Without an argument, it is a TIMESTAMP even for a TIMESTAMP_LTZ, as in Flink.
    fn time_type(&self, arguments: &[Expr]) -> Option<DataType> {
        let [time] = arguments else { return arguments.is_empty().then(|| timestamp(3, false)) };
        let Expr::Identifier(label) = time else { return None };
        let time = &self.names.columns[*self.mentions.get(number_of(label)?)?.0.columns().first()?];
        let is_local = matches!(time.data_type, DataType::Timestamp(_, Some(_)));
        self.binder.rels.is_time(time).then(|| timestamp(3, is_local))
    }

    /// Moves the columns that `value` mentions to the row at `to`, and returns their variable. An error
    /// continues the function's name.
    fn navigate(&mut self, mut value: Expr, to: Position) -> Result<Option<usize>> {
        let mut variables = BTreeSet::new();
        walk::own_expressions(&mut value, |part| {
            let mut is_nested = matches!(part, Expr::Function(call) if is_aggregate(call));
            let label = match part {
                Expr::Identifier(label) => Some(&*label),
                Expr::CompoundIdentifier(path) => path.first(),
                _ => None,
            };
            if let Some((Operand::Column { variable, position, .. }, is_moved)) =
                label.and_then(number_of).and_then(|number| self.mentions.get_mut(number))
            {
                is_nested |= *is_moved;
                variables.insert(*variable);
                (*position, *is_moved) = (to, true);
            }
            let problem = match (is_nested, variables.len()) {
                (true, _) => "cannot hold an aggregate, a FIRST or a LAST",
                (_, 2..) => SINGLE_VARIABLE,
                _ => return Ok(()),
            };
            Err(SqlError::new(Location::empty(), problem))
        })?;
        Ok(variables.pop_first().flatten())
    }

    fn aggregate(&self, call: &AggregateFunction, schema: &DFSchema) -> Result<Operand<Bound>> {
        let (name, params, at) = (call.func.name(), &call.params, Location::empty());
        let refuse =
            |problem| Err(SqlError::new(at, format!("{} in MATCH_RECOGNIZE {problem}", name.to_uppercase())));
        if params.distinct || params.filter.is_some() || !params.order_by.is_empty() {
            return refuse("takes no DISTINCT, FILTER or ORDER BY; remove it");
        }
        let parts = Parts {
            name,
            arguments: &params.args,
            distinct: false,
            filter: None,
            nulls: params.null_treatment,
        };
        let mut inputs = Operands::new(0);
        let call = self.binder.call(parts, schema, at)?.place(|input| inputs.place(input));
        let inputs = inputs.0;
        let mut variables = BTreeSet::new();
        for number in rel::positions(&inputs) {
            match self.mentions[number] {
                (Operand::Column { variable, .. }, false) => variables.insert(variable),
                _ => return refuse("cannot hold FIRST, LAST or MATCH_ROWTIME"),
            };
        }
        if variables.len() > 1 {
            return refuse(SINGLE_VARIABLE);
        }
        let input_schema = rel::schema(&self.names.columns)?;
        let inputs = inputs.into_iter().map(|input| {
            let input =
                rel::replace_columns(input, |number| Ok(rel::column(self.mentions[number].0.columns()[0])))?;
            Ok((input.clone(), type_of(&input, &input_schema)?))
        });
        let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
        let columns = rel::positions(inputs.iter().map(|(input, _)| input)).into_iter().collect();
        Ok(Operand::Aggregate { variable: variables.pop_first().flatten(), columns, inputs, call })
    }
}

const SINGLE_VARIABLE: &str = "reads multiple pattern variables; give it a single one";

const OWN_PREV: &str = "of the variable that is being defined needs physical offsets, which are not supported; \
                        write the column without a variable, or use LAST";

fn number_of(label: &Ident) -> Option<usize> {
    label.value.strip_prefix(MENTION)?.parse().ok()
}

fn is_aggregate(call: &Function) -> bool {
    crate::expr::aggregate_function(&call.name.to_string().to_lowercase()).is_some()
}

fn has_qualified_star(call: &Function) -> bool {
    matches!(&call.args, FunctionArguments::List(list)
        if matches!(list.args[..], [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(_))]))
}

/// `None` if the call has anything but a list of values.
fn plain_arguments(call: &Function) -> Option<Vec<Expr>> {
    let FunctionArguments::List(list) = &call.args else { return None };
    let is_plain =
        list.duplicate_treatment.is_none() && list.clauses.is_empty() && call.within_group.is_empty();
    let values = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value.clone()),
        _ => None,
    });
    (is_plain && call.filter.is_none() && call.over.is_none() && call.null_treatment.is_none())
        .then(|| values.collect())?
}

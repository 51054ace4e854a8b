//! Calls with OVER.

use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::expr::{NullTreatment, WindowFunction, WindowFunctionParams};
use datafusion_expr::{Expr, ExprSchemable, Window, WindowFrame, WindowFrameBound, WindowFrameUnits, when};
use sqlparser::tokenizer::Location;
use weir_dataflow::types::sql_name;
use weir_operators::AggregateCall;
use weir_operators::order::SortKey;
use weir_operators::over::{Frame, OverCall, OverWindow};

use super::Binder;
use super::aggregate::Parts;
use super::logical::scalar;
use crate::error::{Result, SqlError};
use crate::expr::may_assign;
use crate::expr::over::{BOUND_USAGE, Length};
use crate::rel::over::Operands;
use crate::rel::{RelId, Rels};

impl Binder {
    /// The columns of `input`, and then one for each call.
    pub(super) fn over(&mut self, plan: &Window, input: RelId, at: Location) -> Result<RelId> {
        let (schema, width) = (plan.input.schema(), self.rels[input].columns.len());
        let mut operands = Operands::new(width);
        // Calls that have the same window share a step. Each is noted with its window, and its place there.
        let (mut windows, mut places) = (Vec::<OverWindow>::new(), Vec::new());
        for call in &plan.window_expr {
            let mut window = self.over_window(&*window_call(call, at)?, &mut operands, schema, at)?;
            let ranks = |window: &OverWindow| {
                !matches!(window.calls[0], OverCall::Aggregate(_) | OverCall::Lag { .. })
            };
            let is_same = |known: &OverWindow| {
                (&known.partition, &known.order, known.frame)
                    == (&window.partition, &window.order, window.frame)
            };
            match windows.iter().position(|known| is_same(known) && !ranks(known) && !ranks(&window)) {
                Some(known) => {
                    places.push((known, windows[known].calls.len()));
                    windows[known].calls.append(&mut window.calls);
                }
                None => {
                    places.push((windows.len(), 0));
                    windows.push(window);
                }
            }
        }
        let rows = self.rels.with_operands(input, operands, at)?;
        self.stack_windows((rows, width), windows, places, Rels::over, at)
    }

    /// Adds a step for each of `windows`. Gives the first `width` columns of `rows`, and then the results that
    /// `places` name by their window and their call.
    pub(super) fn stack_windows<W>(
        &mut self,
        (mut rows, width): (RelId, usize),
        windows: Vec<W>,
        places: Vec<(usize, usize)>,
        add: fn(&mut Rels, RelId, W, Location) -> Result<RelId>,
        at: Location,
    ) -> Result<RelId> {
        let mut firsts = Vec::new();
        for window in windows {
            firsts.push(self.rels[rows].columns.len());
            rows = add(&mut self.rels, rows, window, at)?;
        }
        let results = places.into_iter().map(|(window, place)| firsts[window] + place);
        self.rels.select_columns(rows, (0..width).chain(results), at)
    }

    /// The window of `call`, with that one call.
    fn over_window(
        &self,
        WindowFunction { fun, params }: &WindowFunction,
        operands: &mut Operands,
        schema: &DFSchema,
        at: Location,
    ) -> Result<OverWindow> {
        let (name, mut frame) = (fun.name().to_uppercase(), frame(&params.window_frame, at)?);
        let call = match (fun.name(), &params.args[..]) {
            ("row_number", []) => OverCall::RowNumber,
            ("rank", []) => OverCall::Rank,
            ("dense_rank", []) => OverCall::DenseRank,
            ("row_number" | "rank" | "dense_rank", _) => {
                return Err(SqlError::new(at, format!("{name} takes no argument")));
            }
            ("lag", [value, rest @ ..]) => {
                let offset = match rest {
                    [] => 1,
                    [Expr::Literal(ScalarValue::Int32(Some(offset @ 0..)), _)]
                    | [Expr::Literal(ScalarValue::Int32(Some(offset @ 0..)), _), _] => *offset as usize,
                    _ => {
                        let usage = "write LAG(value [, offset [, default]]), with an offset such as 2";
                        return Err(SqlError::new(at, usage));
                    }
                };
                let (value, default) =
                    self.shift_operands(&name, (value, rest.get(1)), operands, schema, at)?;
                OverCall::Lag { value, offset, default }
            }
            ("lead" | "ntile" | "nth_value" | "cume_dist" | "percent_rank", _) => {
                let message = format!("{name} needs the rows that follow, which a stream does not have yet");
                return Err(SqlError::new(at, message));
            }
            (name, _) => OverCall::Aggregate(self.over_aggregate(name, params, operands, schema, at)?),
        };
        if !matches!(call, OverCall::Aggregate(_)) {
            check_frameless(&name, params, !matches!(frame, Frame::Rows(None) | Frame::Range(None)), at)?;
            match call {
                OverCall::RowNumber => frame = Frame::Rows(None),
                OverCall::Rank | OverCall::DenseRank => frame = Frame::Range(None),
                _ => {}
            }
        }
        let (partition, order) = window_keys(params, operands, schema, at)?;
        if order.is_empty() {
            return Err(SqlError::new(at, format!("{name} needs an ORDER BY in its OVER clause")));
        }
        Ok(OverWindow { partition, order, frame, calls: vec![call] })
    }

    pub(super) fn over_aggregate(
        &self,
        name: &str,
        params: &WindowFunctionParams,
        operands: &mut Operands,
        schema: &DFSchema,
        at: Location,
    ) -> Result<AggregateCall> {
        let (distinct, filter, nulls) = (params.distinct, params.filter.as_deref(), params.null_treatment);
        let call = self.call(Parts { name, arguments: &params.args, distinct, filter, nulls }, schema, at)?;
        Ok(call.place(|expr| operands.place(expr)))
    }

    /// The columns of the value and of the default of LAG or LEAD.
    pub(super) fn shift_operands(
        &self,
        name: &str,
        (value, default): (&Expr, Option<&Expr>),
        operands: &mut Operands,
        schema: &DFSchema,
        at: Location,
    ) -> Result<(usize, Option<usize>)> {
        let cast = |default: &Expr| {
            let (from, to) = (default.get_type(schema)?, value.get_type(schema)?);
            if !may_assign(&from, &to) {
                let (from, to) = (sql_name(&from), sql_name(&to));
                return Err(SqlError::new(at, format!("the default of {name} is {from}; cast it to {to}")));
            }
            scalar(&self.configuration.session.cast(default.clone(), &to, schema)?, schema, "OVER", at)
        };
        let is_constant = default.is_some_and(|default| !default.any_column_refs());
        let (mut value, default) = (scalar(value, schema, "OVER", at)?, default.map(cast).transpose()?);
        // Flink then takes the result for NOT NULL.
        if let Some(default) = default.clone().filter(|_| is_constant) {
            value = when(value.clone().is_null(), default).otherwise(value)?;
        }
        Ok((operands.place(value), default.map(|it| operands.place(it))))
    }
}

pub(super) fn window_call(call: &Expr, at: Location) -> Result<Box<WindowFunction>> {
    match call.clone().unalias() {
        Expr::WindowFunction(call) => Ok(call),
        _ => Err(SqlError::unsupported(at, "this use of OVER")),
    }
}

/// The columns of PARTITION BY and of ORDER BY.
pub(super) fn window_keys(
    params: &WindowFunctionParams,
    operands: &mut Operands,
    schema: &DFSchema,
    at: Location,
) -> Result<(Vec<usize>, Vec<SortKey>)> {
    let operand = |expr: &Expr| scalar(expr, schema, "OVER", at);
    let partition = params.partition_by.iter().map(|key| Ok(operands.place(operand(key)?)));
    let partition = partition.collect::<Result<_>>()?;
    // `SqlToRel` orders a frame that has no order by a constant.
    let order = params.order_by.iter().filter(|key| key.expr.as_literal().is_none());
    let order = order.map(|key| Ok(operands.place_sort(key.with_expr(operand(&key.expr)?))));
    Ok((partition, order.collect::<Result<_>>()?))
}

/// For a function that is no aggregate.
pub(super) fn check_frameless(
    name: &str,
    params: &WindowFunctionParams,
    has_frame: bool,
    at: Location,
) -> Result<()> {
    let skips_nulls = params.null_treatment == Some(NullTreatment::IgnoreNulls);
    if params.distinct || params.filter.is_some() || skips_nulls || has_frame {
        let message = format!("{name} takes no DISTINCT, FILTER, IGNORE NULLS, ROWS or RANGE; remove it");
        return Err(SqlError::new(at, message));
    }
    Ok(())
}

fn frame(frame: &WindowFrame, at: Location) -> Result<Frame> {
    let preceding = match (&frame.start_bound, &frame.end_bound) {
        (WindowFrameBound::CurrentRow, WindowFrameBound::CurrentRow) => Some(0),
        (WindowFrameBound::Preceding(length), WindowFrameBound::CurrentRow) => {
            match Length::of(length, frame.units) {
                None => None,
                Some(Length::Rows(rows)) => Some(rows as i64),
                Some(Length::Millis(millis)) => Some(millis),
                Some(Length::Number(..)) => {
                    return Err(SqlError::new(at, format!("on a stream, {BOUND_USAGE}")));
                }
            }
        }
        _ => {
            let message =
                "OVER on a stream needs an ORDER BY, and a frame that ends at CURRENT ROW, with no FOLLOWING";
            return Err(SqlError::new(at, message));
        }
    };
    match frame.units {
        WindowFrameUnits::Rows => Ok(Frame::Rows(preceding.map(|rows: i64| rows as usize))),
        WindowFrameUnits::Range => Ok(Frame::Range(preceding)),
        WindowFrameUnits::Groups => Err(SqlError::unsupported(at, "a frame of GROUPS")),
    }
}

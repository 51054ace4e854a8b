//! Calls with OVER, in batch mode.

use arrow::datatypes::DataType;
use datafusion_common::{DFSchema, ScalarValue};
use datafusion_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion_expr::{Expr, ExprSchemable, Window, WindowFrameBound, WindowFrameUnits};
use sqlparser::tokenizer::Location;
use weir_dataflow::types::sql_name;
use weir_operators::analytic::{Analytic, AnalyticWindow, Bound, Distance, Span};
use weir_operators::sorter::Numbering;

use super::Binder;
use super::over::{check_frameless, window_call, window_keys};
use crate::error::{Result, SqlError};
use crate::expr::over::Length;
use crate::rel::RelId;
use crate::rel::over::Operands;

impl Binder {
    /// The columns of `input`, and then one for each call. Calls share a step if they can share a sort.
    pub(super) fn analytics(&mut self, plan: &Window, input: RelId, at: Location) -> Result<RelId> {
        let (schema, width) = (plan.input.schema(), self.rels[input].columns.len());
        let (mut operands, mut windows, mut places) =
            (Operands::new(width), Vec::<AnalyticWindow>::new(), Vec::new());
        for call in &plan.window_expr {
            let call = window_call(call, at)?;
            let analytic = self.analytic(&call, &mut operands, schema, at)?;
            let (partition, order) = window_keys(&call.params, &mut operands, schema, at)?;
            if order.is_empty() && !matches!(analytic, Analytic::Aggregate(..) | Analytic::Shift { .. }) {
                let name = call.fun.name().to_uppercase();
                return Err(SqlError::new(at, format!("{name} needs an ORDER BY in its OVER clause")));
            }
            let known = windows.iter().position(|it| it.partition == partition && it.order == order);
            let window = known.unwrap_or_else(|| {
                windows.push(AnalyticWindow {
                    partition,
                    order,
                    arrival: None,
                    calls: Vec::new(),
                    last_rank: None,
                });
                windows.len() - 1
            });
            places.push((window, windows[window].calls.len()));
            windows[window].calls.push(analytic);
        }
        let rows = self.rels.with_operands(input, operands, at)?;
        self.stack_windows((rows, width), windows, places, crate::rel::Rels::analytics, at)
    }

    fn analytic(
        &self,
        WindowFunction { fun, params }: &WindowFunction,
        operands: &mut Operands,
        schema: &DFSchema,
        at: Location,
    ) -> Result<Analytic> {
        let (name, span) = (fun.name().to_uppercase(), span(params, schema, at)?);
        let refuse = |message: String| Err(SqlError::new(at, message));
        let call = match (fun.name(), &params.args[..]) {
            ("row_number", []) => Analytic::Number(Numbering::RowNumber),
            ("rank", []) => Analytic::Number(Numbering::Rank),
            ("dense_rank", []) => Analytic::Number(Numbering::DenseRank),
            ("percent_rank", []) => Analytic::PercentRank,
            ("cume_dist", []) => Analytic::CumeDist,
            ("row_number" | "rank" | "dense_rank" | "percent_rank" | "cume_dist", _) => {
                return refuse(format!("{name} takes no argument"));
            }
            ("ntile", arguments) => match arguments.first().and_then(whole_number) {
                Some(tiles @ 1..) if arguments.len() == 1 => Analytic::Ntile(tiles.unsigned_abs()),
                _ => return refuse("write NTILE with a number above zero, such as NTILE(4)".into()),
            },
            (direction @ ("lag" | "lead"), [value, rest @ ..]) => {
                let Some(offset) = rest.first().map_or(Some(1), whole_number).filter(|_| rest.len() <= 2)
                else {
                    return refuse(format!(
                        "write {name}(value [, offset [, default]]), with an offset such as 2"
                    ));
                };
                let (value, default) =
                    self.shift_operands(&name, (value, rest.get(1)), operands, schema, at)?;
                let offset = if direction == "lag" { offset.saturating_neg() } else { offset };
                Analytic::Shift { value, offset, default }
            }
            ("nth_value", _) => {
                return refuse("NTH_VALUE is not part of Flink SQL; use FIRST_VALUE, LEAD or LAG".into());
            }
            (name, _) => {
                return Ok(Analytic::Aggregate(
                    self.over_aggregate(name, params, operands, schema, at)?,
                    span,
                ));
            }
        };
        let is_default = span.start == Bound::Unbounded && matches!(span.end, Bound::Peers | Bound::Rows(0));
        let is_unordered =
            params.order_by.is_empty() && span == Span { start: Bound::Unbounded, end: Bound::Unbounded };
        check_frameless(&name, params, !is_default && !is_unordered, at)?;
        Ok(call)
    }
}

fn whole_number(expr: &Expr) -> Option<isize> {
    let value = expr.as_literal().filter(|value| value.data_type().is_integer())?;
    isize::try_from(i64::try_from(value.cast_to(&DataType::Int64).ok()?).ok()?).ok()
}

fn span(params: &WindowFunctionParams, schema: &DFSchema, at: Location) -> Result<Span> {
    let frame = &params.window_frame;
    let refuse = |message: String| Err(SqlError::new(at, message));
    let bound = |bound: &WindowFrameBound| {
        let (length, sign): (&ScalarValue, i8) = match (bound, frame.units) {
            (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => return Ok(Bound::Rows(0)),
            (WindowFrameBound::CurrentRow, _) => return Ok(Bound::Peers),
            (WindowFrameBound::Preceding(length), _) => (length, -1),
            (WindowFrameBound::Following(length), _) => (length, 1),
        };
        let key = || params.order_by.first().map_or(Ok(DataType::Null), |key| key.expr.get_type(schema));
        let (digits, scale) = match Length::of(length, frame.units) {
            None => return Ok(Bound::Unbounded),
            Some(Length::Rows(rows)) => return Ok(Bound::Rows(isize::from(sign) * rows as isize)),
            Some(Length::Number(digits, scale)) if key()?.is_numeric() => (digits, scale),
            Some(Length::Millis(millis))
                if matches!(key()?, DataType::Date32 | DataType::Time32(_) | DataType::Timestamp(..)) =>
            {
                (millis.into(), 3)
            }
            Some(_) => {
                let rule = "a RANGE takes a number in the order of a number, and an INTERVAL in that of a date or a time";
                return refuse(format!(
                    "this frame's bound does not fit an order by {}; {rule}",
                    sql_name(&key()?)
                ));
            }
        };
        Ok(Bound::Range(Distance { digits: i128::from(sign) * digits, scale }))
    };
    Ok(Span { start: bound(&frame.start_bound)?, end: bound(&frame.end_bound)? })
}

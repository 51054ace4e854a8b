//! The functions that need an OVER clause, as far as planning needs them.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion_common::{DataFusionError, Result, ScalarValue, internal_err, plan_err};
use datafusion_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion_expr::{PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl};
use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, NamedWindowDefinition, NamedWindowExpr, Select,
    Value, VisitMut, VisitorMut, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::kernel::any_arguments;
use super::literal;

/// `SqlToRel` looks for `first_value` and `last_value` here too, when they have OVER.
const NAMES: [&str; 11] = [
    "cume_dist",
    "dense_rank",
    "first_value",
    "lag",
    "last_value",
    "lead",
    "nth_value",
    "ntile",
    "percent_rank",
    "rank",
    "row_number",
];

#[cfg(test)]
pub const DOCUMENTED: [(&str, &str); 8] = [
    ("ROW_NUMBER()", "The row's position in its partition, from 1."),
    ("RANK()", "The ROW_NUMBER of the first row that ties with this one."),
    ("DENSE_RANK()", "RANK, without gaps."),
    (
        "LAG(value [, offset [, default]])",
        "The value `offset` rows earlier, by default 1, or `default` if there is no such row. A constant `default` also replaces a NULL.",
    ),
    ("LEAD(value [, offset [, default]])", "Like LAG, but of a later row. Only in batch mode."),
    (
        "NTILE(count)",
        "Which of `count` nearly equal parts of the partition has the row, from 1. Only in batch mode.",
    ),
    ("PERCENT_RANK()", "(RANK - 1) / (the partition's rows - 1). Only in batch mode."),
    (
        "CUME_DIST()",
        "The share of the partition's rows that come before this one or tie with it. Only in batch mode.",
    ),
];

/// For `ContextProvider::get_window_meta`. Names are in lower case.
pub fn function(name: &str) -> Option<Arc<WindowUDF>> {
    let name = NAMES.into_iter().find(|known| *known == name)?;
    Some(Arc::new(Function { name, signature: any_arguments(Volatility::Immutable) }.into()))
}

pub fn names() -> Vec<String> {
    NAMES.map(str::to_owned).into()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    name: &'static str,
    signature: Signature,
}

impl WindowUDFImpl for Function {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        let data_type = match (self.name, call.input_fields()) {
            ("cume_dist" | "percent_rank", _) => DataType::Float64,
            ("dense_rank" | "ntile" | "rank" | "row_number", _) => DataType::Int64,
            (_, [value, ..]) => value.data_type().clone(),
            (name, []) => return plan_err!("{} needs an argument", name.to_uppercase()),
        };
        Ok(Arc::new(Field::new(call.name(), data_type, true)))
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        internal_err!("{} is computed by a stream operator", self.name)
    }
}

/// How far a frame's bound is from its row.
#[derive(Clone, Copy)]
pub enum Length {
    Rows(usize),
    Millis(i64),
    /// The digits and the scale.
    Number(i128, u8),
}

pub const BOUND_USAGE: &str =
    "write a frame's bound as in ROWS 5 PRECEDING or RANGE INTERVAL '5' MINUTE PRECEDING";

impl Length {
    /// Of a bound that was [settled](settle_frames). `None` for UNBOUNDED.
    pub fn of(bound: &ScalarValue, units: datafusion_expr::WindowFrameUnits) -> Option<Self> {
        let text = bound.to_string();
        match text.split_once("e-") {
            Some((digits, scale)) => Some(Self::Number(digits.parse().ok()?, scale.parse().ok()?)),
            None if units == datafusion_expr::WindowFrameUnits::Range => text.parse().ok().map(Self::Millis),
            None => text.parse().ok().map(Self::Rows),
        }
    }
}

/// `SqlToRel` takes only plain numbers as a frame's bounds. Turns the rewritten literals there into
/// numbers that stand for their [`Length`], and writes out each window that extends a named one.
pub fn settle_frames(sql: &mut impl VisitMut) -> Result<()> {
    sql.visit(&mut Frames { named: None }).break_value().map_or(Ok(()), Err)
}

struct Frames {
    /// Those of the WINDOW clause that are settled. An expression alone, planned to place an error, has none.
    named: Option<Vec<NamedWindowDefinition>>,
}

impl VisitorMut for Frames {
    type Break = DataFusionError;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<DataFusionError> {
        let Expr::Function(call) = expr else { return ControlFlow::Continue(()) };
        let Some(WindowType::WindowSpec(window)) = &mut call.over else { return ControlFlow::Continue(()) };
        self.settle(window)
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<DataFusionError> {
        self.named = Some(Vec::new());
        for named in &mut select.named_window {
            if let NamedWindowExpr::WindowSpec(window) = &mut named.1 {
                self.settle(window)?;
            }
            self.named.get_or_insert_default().push(named.clone());
        }
        ControlFlow::Continue(())
    }
}

impl Frames {
    fn settle(&self, window: &mut WindowSpec) -> ControlFlow<DataFusionError> {
        settle_bounds(window)?;
        let (Some(name), Some(named)) = (window.window_name.take().map(|name| name.value), &self.named)
        else {
            return ControlFlow::Continue(());
        };
        let Some(NamedWindowDefinition(_, NamedWindowExpr::WindowSpec(base))) =
            named.iter().find(|named| named.0.value == name)
        else {
            return refuse(&format!("there is no window `{name}` here; define it first in a WINDOW clause"));
        };
        // Flink silently ignores a frame that is added.
        if !window.partition_by.is_empty()
            || window.window_frame.is_some()
            || !window.order_by.is_empty() && (!base.order_by.is_empty() || base.window_frame.is_some())
        {
            return refuse(&format!(
                "a window that extends `{name}` can add only an ORDER BY that it lacks; write it in full"
            ));
        }
        window.partition_by.clone_from(&base.partition_by);
        window.order_by.extend_from_slice(&base.order_by);
        window.window_frame.clone_from(&base.window_frame);
        ControlFlow::Continue(())
    }
}

fn refuse(message: &str) -> ControlFlow<DataFusionError> {
    ControlFlow::Break(DataFusionError::Plan(message.into()))
}

fn settle_bounds(window: &mut WindowSpec) -> ControlFlow<DataFusionError> {
    let Some(frame) = &mut window.window_frame else { return ControlFlow::Continue(()) };
    if frame.units == WindowFrameUnits::Groups {
        return refuse("a frame of GROUPS is not supported; use ROWS or RANGE");
    }
    for bound in [&mut frame.start_bound].into_iter().chain(&mut frame.end_bound) {
        let (WindowFrameBound::Preceding(Some(length)) | WindowFrameBound::Following(Some(length))) = bound
        else {
            continue;
        };
        let number = match (frame.units, constant(length)) {
            (WindowFrameUnits::Rows, Some(ScalarValue::Int32(Some(rows @ 0..)))) => rows.to_string(),
            (WindowFrameUnits::Range, Some(ScalarValue::DurationMillisecond(Some(millis @ 0..)))) => {
                millis.to_string()
            }
            (
                WindowFrameUnits::Range,
                Some(whole @ (ScalarValue::Int32(Some(0..)) | ScalarValue::Int64(Some(0..)))),
            ) => format!("{whole}e-0"),
            (WindowFrameUnits::Range, Some(ScalarValue::Decimal128(Some(digits @ 0..), _, scale))) => {
                format!("{digits}e-{scale}")
            }
            (_, Some(ScalarValue::IntervalYearMonth(_))) => {
                return refuse("a frame cannot be bounded in months or years; use days");
            }
            _ => return refuse(BOUND_USAGE),
        };
        **length = Expr::value(Value::Number(number, false));
    }
    ControlFlow::Continue(())
}

/// The value of a rewritten literal.
fn constant(expr: &Expr) -> Option<ScalarValue> {
    let Expr::Function(call) = expr else { return None };
    let FunctionArguments::List(list) = &call.args else { return None };
    let text = |index: usize| match list.args.get(index)? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(text))) => text.clone().into_string(),
        _ => None,
    };
    literal::parse(&text(0)?, &text(1)?).ok().filter(|_| call.name.to_string() == "$literal")
}

//! Where a stream's time comes from, and how a query reads it: `WATERMARK`, `PROCTIME()` and
//! `CURRENT_WATERMARK`.
//!
//! Invariant: no expression that runs calls `CURRENT_WATERMARK`. A step below the calc makes it a column.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, TimestampMillisecondType};
use datafusion_common::tree_node::{Transformed, TreeNode};
use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_dataflow::types::event_times;
use weir_dataflow::{Alignment, Expression, WatermarkRule, units};
use weir_operators::watermark::AppendWatermark;

use super::calc::Calc;
use super::over::Over;
use super::rank::Rank;
use super::{Column, Rel, RelId, Rels, Role, Scan, Watermark, column, position};
use crate::error::{Result, SqlError};
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

const PROCTIME: &str = "PROCTIME";
const CURRENT_WATERMARK: &str = "CURRENT_WATERMARK";

/// Options of any table that start with this are not its connector's.
pub const WATERMARK_OPTIONS: &str = "scan.watermark.";

/// The arguments, if `expr` is a call of `function`.
fn arguments<'a>(expr: &'a Expr, function: &str) -> Option<&'a [Expr]> {
    match expr {
        Expr::ScalarFunction(call) if call.name() == function => Some(&call.args),
        _ => None,
    }
}

/// The role of a column that `expr` computes from `input`.
pub fn role_of(expr: &Expr, input: &[Column]) -> Role {
    match position(expr) {
        Some(position) => input[position].role,
        None if arguments(expr, PROCTIME).is_some() => Role::ProcessingTime,
        None => Role::Plain,
    }
}

/// `time` computes the column of a `WATERMARK`.
pub fn check_event_time(time: &Expr, at: Location) -> Result<()> {
    let message = "a processing-time attribute cannot have a WATERMARK; for ingestion time, compute the \
                   column with CURRENT_ROW_TIMESTAMP()";
    if arguments(time, PROCTIME).is_some() { Err(SqlError::new(at, message)) } else { Ok(()) }
}

/// `expr` is about to be compiled.
pub fn check_runnable(expr: &Expr) -> Result<()> {
    if expr.exists(|node| Ok(arguments(node, CURRENT_WATERMARK).is_some()))? {
        let message = "CURRENT_WATERMARK cannot be used here; compute it as a column of a subquery";
        return Err(SqlError::new(Location::empty(), message));
    }
    Ok(())
}

/// The columns of a step's input that read the clock anew for each change, so that a retraction would never
/// equal its row. As in Flink, a step that stores rows leaves them out, and reads the clock after itself.
pub(super) struct ClockReadings(BTreeMap<usize, Expr>);

impl ClockReadings {
    pub fn of(step: &Lowering) -> Self {
        let reading = |mut output: usize| {
            let mut rows = &step.rels[step.rel.inputs[0]];
            loop {
                if let Some(calc) = rows.as_step::<Calc>() {
                    let expr = &calc.outputs[output];
                    let Some(passed) = position(expr) else {
                        return arguments(expr, PROCTIME).map(|_| expr.clone());
                    };
                    output = passed;
                } else if rows.as_step::<Rank>().is_none() && rows.as_step::<Over>().is_none() {
                    return None;
                }
                rows = Some(&step.rels[rows.inputs[0]]).filter(|input| output < input.columns.len())?;
            }
        };
        let all = (0..step.rels[step.rel.inputs[0]].columns.len()).filter(|_| step.inputs[0].retracts);
        Self(all.filter_map(|position| Some((position, reading(position)?))).collect())
    }

    pub fn has(&self, position: usize) -> bool {
        self.0.contains_key(&position)
    }

    /// `stream` with those that are wanted of the step.
    pub fn append(&self, step: &mut Lowering, stream: Stream) -> Result<Stream> {
        if !step.wanted.columns().any(|position| self.has(position)) {
            return Ok(stream);
        }
        let output =
            |position| (position, self.0.get(&position).cloned().unwrap_or_else(|| column(position)));
        step.calc(&stream, None, &Vec::from_iter(step.wanted.columns().map(output)))
    }
}

/// Adds the watermark as the last column, which has this position.
#[derive(PartialEq, Eq, Hash)]
struct ReadWatermark(usize);

impl Rels {
    /// Whether `column` can be the event time of a step. In batch mode no row is late, so any timestamp can.
    pub fn is_time(&self, column: &Column) -> bool {
        column.role.is_time_attribute()
            || self.is_batch() && matches!(column.data_type, DataType::Timestamp(..))
    }

    /// Turns each `CURRENT_WATERMARK` in `exprs` into a column, and returns `input` with those added.
    pub(super) fn with_watermark<'a>(
        &mut self,
        mut input: RelId,
        exprs: impl Iterator<Item = &'a mut Expr>,
        at: Location,
    ) -> Result<RelId> {
        let (width, mut added, mut is_misused) = (self[input].columns.len(), Vec::new(), false);
        for expr in exprs {
            let replaced = std::mem::take(expr).transform_up(|node| {
                let Some([time]) = arguments(&node, CURRENT_WATERMARK) else {
                    return Ok(Transformed::no(node));
                };
                let time = position(time).and_then(|position| self[input].columns.get(position));
                let Some(time) = time.filter(|time| time.role.is_time_attribute()) else {
                    is_misused = true;
                    return Ok(Transformed::no(node));
                };
                let read = Column::new("watermark".into(), time.data_type.clone());
                let place = added.iter().position(|column| *column == read).unwrap_or_else(|| {
                    added.push(read);
                    added.len() - 1
                });
                Ok(Transformed::yes(column(width + place)))
            });
            *expr = replaced?.data;
        }
        if is_misused {
            let message = "the argument of CURRENT_WATERMARK must be a rowtime attribute: the column of a \
                           WATERMARK, passed on unchanged";
            return Err(SqlError::new(at, message));
        }
        for read in added {
            let columns = self[input].columns.iter().cloned().chain([read]).collect();
            input = self.add(ReadWatermark(self[input].columns.len()), vec![input], columns, at)?;
        }
        Ok(input)
    }
}

impl Lower for ReadWatermark {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        inputs[0].upsert_keys.clone()
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        input.watermarks = true;
        wanted
            .columns()
            .filter(|&position| position != self.0)
            .for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let (input, digest) = (step.inputs[0], Digest::of(CURRENT_WATERMARK));
        let mut layout = input.layout.clone();
        layout.push(self.0, step.field(self.0), digest);
        let operator = Arc::new(AppendWatermark { schema: layout.schema() });
        let identity = input.identity.stateless(None, digest);
        step.add(Blueprint::after(input, "CurrentWatermark", Vec::new(), operator, layout, identity))
    }
}

pub(super) struct WatermarkOptions {
    slack: Duration,
    idle_timeout: Option<Duration>,
    pub alignment: Option<Alignment>,
}

impl Scan {
    /// `layout` is the source's own.
    pub(super) fn watermark_rule(
        &self,
        step: &Lowering,
        layout: &Layout,
        Watermark { time, rule }: &Watermark,
        WatermarkOptions { slack, idle_timeout, alignment }: WatermarkOptions,
    ) -> Result<WatermarkRule> {
        let mut watermark = layout.compile(rule)?;
        if self.computed_time.as_ref().is_some_and(Expr::is_volatile) {
            watermark = Arc::new(JustBefore(watermark));
        }
        let is_read = step.rels.all().iter().any(|rel| rel.as_step::<ReadWatermark>().is_some());
        Ok(WatermarkRule {
            time_column: layout.index(*time)?,
            watermark,
            slack,
            is_read,
            idle_timeout,
            alignment,
        })
    }

    /// The table's options override the job's settings.
    pub(super) fn watermark_options(&self, step: &Lowering) -> Result<WatermarkOptions> {
        let settings = step.configuration;
        let (mut slack, mut idle_timeout) = (settings.watermark_slack(), settings.idle_timeout);
        let (mut group, mut max_drift) = (None, None);
        for option in self.table.options.iter().filter(|option| !option.stands_in) {
            let Some(key) = option.key.strip_prefix(WATERMARK_OPTIONS) else { continue };
            let refuse = |why: &str| {
                SqlError::new(
                    option.at,
                    format!("table `{}`: option '{}' {why}", self.table.name, option.key),
                )
            };
            let duration =
                || units::duration(&option.value).map_err(|why| refuse(&format!("has a bad value: {why}")));
            match (key, option.value.trim().to_ascii_lowercase().as_str()) {
                ("idle-timeout", _) => idle_timeout = Some(duration()?).filter(|timeout| !timeout.is_zero()),
                ("emit.strategy", "on-event") => slack = Duration::ZERO,
                ("emit.strategy", "on-periodic") => {}
                ("emit.strategy", _) => {
                    return Err(refuse("has a bad value: expected on-event or on-periodic"));
                }
                ("alignment.group", _)
                    if self.table.option("scan.watermark.alignment.max-drift").is_none() =>
                {
                    return Err(refuse("needs 'scan.watermark.alignment.max-drift' beside it"));
                }
                ("alignment.max-drift", _)
                    if self.table.option("scan.watermark.alignment.group").is_none() =>
                {
                    return Err(refuse("needs 'scan.watermark.alignment.group' beside it"));
                }
                ("alignment.group", _) => group = Some(option.value.clone()),
                ("alignment.max-drift", _) => max_drift = Some(duration()?),
                ("alignment.update-interval", _) => settings.has_no_effect(&option.key),
                _ => {
                    return Err(refuse(
                        "is unknown; 'scan.watermark.' takes idle-timeout, emit.strategy and alignment.*",
                    ));
                }
            }
        }
        let alignment = group.zip(max_drift).map(|(group, max_drift)| Alignment { group, max_drift });
        Ok(WatermarkOptions { slack, idle_timeout, alignment })
    }
}

/// For ingestion time: the next batch may be read within the same millisecond, and must not be late.
#[derive(Debug)]
struct JustBefore(Arc<dyn Expression>);

impl Expression for JustBefore {
    fn evaluate(&self, rows: &RecordBatch) -> weir_dataflow::Result<ArrayRef> {
        let times = event_times(&self.0.evaluate(rows)?)?;
        Ok(Arc::new(times.unary::<_, TimestampMillisecondType>(|time| time.saturating_sub(1))))
    }
}

//! Functions of the rows before each row.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_expr::Expr;
use datafusion_expr::expr::Sort;
use sqlparser::tokenizer::Location;
use weir_dataflow::{Edge, NodeKind, OperatorFactory, Partitioning};
use weir_operators::order::SortKey;
use weir_operators::over::{OverCall, OverPlan, OverWindow, RevisedOver, RunningOver};

use super::aggregate::{call_column, call_digest};
use super::sort::{order_digest, show_order};
use super::time::ClockReadings;
use super::{Column, Rel, RelId, Rels, Role, column};
use crate::error::{Result, SqlError};
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

/// Emits its input's columns, and then one for each call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Over {
    window: OverWindow,
    /// The number of the input's columns.
    width: usize,
    /// That of the order, if it is one rising time attribute.
    pub(super) clock: Role,
}

impl Deref for Over {
    type Target = OverWindow;

    fn deref(&self) -> &OverWindow {
        &self.window
    }
}

/// The expressions that a step needs as columns.
pub struct Operands(pub Vec<Expr>);

impl Operands {
    /// Starts with the `width` columns of the input.
    pub fn new(width: usize) -> Self {
        Self((0..width).map(column).collect())
    }

    pub fn place(&mut self, expr: Expr) -> usize {
        self.0.iter().position(|known| *known == expr).unwrap_or_else(|| {
            self.0.push(expr);
            self.0.len() - 1
        })
    }

    pub fn place_sort(&mut self, key: Sort) -> SortKey {
        SortKey { descending: !key.asc, nulls_first: key.nulls_first, column: self.place(key.expr) }
    }
}

impl Rels {
    /// The columns of `input`, and then one for each call. A ranking function has a step to itself.
    pub fn over(&mut self, input: RelId, window: OverWindow, at: Location) -> Result<RelId> {
        let below = &self[input].columns;
        let result = |call: &OverCall| match call {
            OverCall::Aggregate(call) => call_column(call, below, at),
            &OverCall::Lag { value, offset, .. } => Ok(Column::new(
                format!("LAG({}, {offset})", below[value].name),
                below[value].data_type.clone(),
            )),
            OverCall::RowNumber => Ok(Column::new("ROW_NUMBER()".into(), DataType::Int64)),
            OverCall::Rank => Ok(Column::new("RANK()".into(), DataType::Int64)),
            OverCall::DenseRank => Ok(Column::new("DENSE_RANK()".into(), DataType::Int64)),
        };
        let clock = match window.order[..] {
            [key] if !key.descending && below[key.column].role.is_time_attribute() => Role::EventTime,
            [key] if !key.descending && below[key.column].role == Role::ProcessingTime => {
                Role::ProcessingTime
            }
            _ => Role::Plain,
        };
        // In any other order, a row may be revised long after the watermark has passed it.
        let passed =
            below.iter().map(|it| Ok(if clock == Role::Plain { it.with_role(clock) } else { it.clone() }));
        let columns = passed.chain(window.calls.iter().map(result)).collect::<Result<_>>()?;
        self.add(Over { window, width: below.len(), clock }, vec![input], columns, at)
    }

    pub fn with_operands(&mut self, input: RelId, operands: Operands, at: Location) -> Result<RelId> {
        let named = operands.0.into_iter().enumerate().map(|(i, expr)| match self[input].name_of(&expr) {
            name if name.is_empty() => (format!("$f{i}"), expr),
            name => (name, expr),
        });
        self.calc(input, None, named.collect(), at)
    }

    pub fn select_columns(
        &mut self,
        input: RelId,
        positions: impl Iterator<Item = usize>,
        at: Location,
    ) -> Result<RelId> {
        let named = positions.map(|position| (self[input].columns[position].name.clone(), column(position)));
        self.calc(input, None, named.collect(), at)
    }
}

/// The input's columns that the operator stores. The others are dropped before the exchange.
fn stored(window: &Over, wanted: &Needs) -> BTreeSet<usize> {
    let read =
        window.calls.iter().flat_map(OverCall::columns).chain(window.order.iter().map(|key| key.column));
    wanted
        .columns()
        .filter(|&it| it < window.width)
        .chain(window.partition.iter().copied())
        .chain(read)
        .collect()
}

/// The clock is read once for each batch, so only arrival orders the rows that have one reading.
fn check_processing_time(window: &Over, step: &Lowering, readings: &ClockReadings) -> Result<()> {
    let columns = &step.rels[step.rel.inputs[0]].columns;
    let falls = |key: &SortKey| key.descending && columns[key.column].role == Role::ProcessingTime;
    let message = if stored(window, &Needs::default()).into_iter().any(|position| readings.has(position)) {
        "OVER on updating rows cannot use processing time, as a retraction has another than its row; \
         use a column of the rows"
    } else if window.order.iter().any(falls) {
        "OVER cannot be ordered by falling processing time; remove DESC, or keep the rows whose ROW_NUMBER \
         is at most some number"
    } else {
        return Ok(());
    };
    Err(SqlError::new(step.rel.at, message))
}

fn digest(window: &Over, input: &Layout, stored: &BTreeSet<usize>) -> Result<Digest> {
    let all = |positions: Vec<usize>| -> Result<_> {
        Ok(Digest::of(&positions.into_iter().map(|it| input.lineage(it)).collect::<Result<Vec<_>>>()?[..]))
    };
    let call = |call: &OverCall| match call {
        OverCall::Aggregate(call) => call_digest(call, input),
        OverCall::Lag { offset, .. } => Ok(Digest::of(("LAG", (*offset, all(call.columns())?)))),
        OverCall::RowNumber => Ok(Digest::of("ROW_NUMBER")),
        OverCall::Rank => Ok(Digest::of("RANK")),
        OverCall::DenseRank => Ok(Digest::of("DENSE_RANK")),
    };
    let mut parts = vec![all(window.partition.clone())?, order_digest(&window.order, input)?];
    parts.extend([Digest::of(window.frame.to_string().as_str()), all(stored.iter().copied().collect())?]);
    parts.extend(window.calls.iter().map(call).collect::<Result<Vec<_>>>()?);
    Ok(Digest::of(&parts[..]))
}

impl Lower for Over {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        let stays_together = |key: &&Vec<usize>| self.partition.iter().all(|column| key.contains(column));
        inputs[0].upsert_keys.iter().filter(stays_together).cloned().collect()
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        stored(self, wanted).into_iter().for_each(|position| input.add_column(position));
        input.watermarks |= self.clock == Role::EventTime;
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let (width, mut stored, readings) = (self.width, stored(self, step.wanted), ClockReadings::of(step));
        check_processing_time(self, step, &readings)?;
        stored.retain(|&position| !readings.has(position));
        let input = step.keep(step.inputs[0], stored.iter().copied())?;
        let mut window = self.moved(|position| input.layout.index(position))?;
        let is_running = self.clock != Role::Plain && !input.retracts;
        let name = if is_running { "RunningOver" } else { "RevisedOver" };
        let computes = Digest::of((name, digest(self, &input.layout, &stored)?));
        let identity = input.identity.stateful(computes, input.retracts);
        let mut layout = input.layout.clone();
        for position in width..step.rel.columns.len() {
            layout.push(position, step.field(position), Digest::of((identity.upstream(), position - width)));
        }
        let results = Vec::from_iter(step.rel.columns[width..].iter().map(|column| column.name.as_str()));
        let detail = vec![
            format!("order: {}, {}", show_order(&window.order, &input.layout), window.frame),
            format!("compute: {}", results.join(", ")),
        ];
        if is_running && self.clock == Role::ProcessingTime {
            window.order.clear();
        }
        let singleton = window.partition.is_empty();
        let partitioning =
            if singleton { Partitioning::Forward } else { Partitioning::Keyed(window.partition.clone()) };
        let plan =
            OverPlan::new(input.layout.schema(), window, layout.schema(), step.configuration.state_ttl)?;
        let operator: Arc<dyn OperatorFactory> =
            if is_running { Arc::new(RunningOver::new(plan)?) } else { Arc::new(RevisedOver::new(plan)?) };
        let results = step.add(Blueprint {
            name: name.into(),
            detail,
            kind: NodeKind::Operator(operator),
            inputs: vec![Edge { from: input.node, partitioning }],
            retracts: !is_running,
            singleton,
            layout,
            identity,
        })?;
        readings.append(step, results)
    }
}

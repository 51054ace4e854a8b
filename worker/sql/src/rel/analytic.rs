//! OVER in batch mode. A Top-N is the same step, told which ranks a filter above it wants.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use datafusion_expr::Expr;
use sqlparser::tokenizer::Location;
use weir_dataflow::{Edge, NodeKind, Partitioning};
use weir_operators::analytic::{Analytic, AnalyticWindow, Arrival, Bound, SortedOver};
use weir_operators::sorter::Numbering;

use super::aggregate::call_column;
use super::sort::show_order;
use super::{Column, Rel, RelId, Rels, Role, column};
use crate::error::Result;
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

/// Emits its input's columns, and then one for each call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Analytics {
    pub window: AnalyticWindow,
    /// The number of the input's columns.
    width: usize,
}

impl Rels {
    /// The columns of `input`, and then one for each call.
    pub fn analytics(&mut self, input: RelId, mut window: AnalyticWindow, at: Location) -> Result<RelId> {
        let below = &self[input].columns;
        let measures = |call: &Analytic| matches!(call, Analytic::Aggregate(_, span) if [span.start, span.end].iter().any(|it| matches!(it, Bound::Range(_))));
        // The clock is read once for each batch, so it does not tell the order of arrival by itself.
        if let Some(key) = window.order.iter().position(|key| below[key.column].role == Role::ProcessingTime)
            && !window.calls.iter().any(measures)
        {
            window.arrival = Some(if window.order[key].descending {
                Arrival::LatestFirst
            } else {
                Arrival::EarliestFirst
            });
            window.order.truncate(key);
        }
        let results = window.calls.iter().map(|call| result_column(call, below, at));
        let columns = below.iter().cloned().map(Ok).chain(results).collect::<Result<_>>()?;
        self.add(Analytics { window, width: below.len() }, vec![input], columns, at)
    }

    /// A view that keeps each key's last row by the time in its column `version` is a versioned table. If `rows`
    /// is one, this gives all the rows that it chooses from, with one more column: whether its filter holds.
    pub(super) fn all_versions(
        &mut self,
        rows: RelId,
        version: usize,
        at: Location,
    ) -> Result<Option<RelId>> {
        let (calc, base) = self.as_calc(rows);
        let keeps_last = |step: &Analytics| {
            let is_version = |position| calc.outputs[version] == column(position);
            step.keeps_one()
                && matches!(step.window.order[..], [key] if key.descending && is_version(key.column))
        };
        if !self[base].as_step::<Analytics>().is_some_and(keeps_last) {
            return Ok(None);
        }
        let first = Expr::Literal(ScalarValue::Int64(Some(1)), None);
        let versions = self.extend(self[base].inputs[0], vec![("rank".into(), first)], at)?;
        let holds = calc.filter.unwrap_or(Expr::Literal(true.into(), None));
        let names = self[rows].columns.iter().map(|column| column.name.clone());
        let outputs = names.zip(calc.outputs).chain([("$holds".into(), holds)]).collect();
        self.calc(versions, None, outputs, at).map(Some)
    }
}

fn result_column(call: &Analytic, input: &[Column], at: Location) -> Result<Column> {
    let (name, data_type) = match *call {
        Analytic::Aggregate(ref call, _) => return call_column(call, input, at),
        Analytic::Shift { value, offset, .. } => {
            let (function, value) = (if offset > 0 { "LEAD" } else { "LAG" }, &input[value]);
            (format!("{function}({}, {})", value.name, offset.unsigned_abs()), value.data_type.clone())
        }
        Analytic::Number(Numbering::RowNumber) => ("ROW_NUMBER()".into(), DataType::Int64),
        Analytic::Number(Numbering::Rank) => ("RANK()".into(), DataType::Int64),
        Analytic::Number(Numbering::DenseRank) => ("DENSE_RANK()".into(), DataType::Int64),
        Analytic::Ntile(tiles) => (format!("NTILE({tiles})"), DataType::Int64),
        Analytic::PercentRank => ("PERCENT_RANK()".into(), DataType::Float64),
        Analytic::CumeDist => ("CUME_DIST()".into(), DataType::Float64),
    };
    Ok(Column::new(name, data_type))
}

impl Analytics {
    fn keeps_one(&self) -> bool {
        self.window.last_rank == Some(1) && self.window.calls == [Analytic::Number(Numbering::RowNumber)]
    }

    /// The input's columns that are sorted. The others are dropped before the exchange.
    fn sorted(&self, wanted: &Needs) -> BTreeSet<usize> {
        let AnalyticWindow { partition, order, calls, .. } = &self.window;
        let mut columns = BTreeSet::from_iter(wanted.columns().filter(|&it| it < self.width));
        columns.extend(partition.iter().copied().chain(order.iter().map(|key| key.column)));
        columns.extend(calls.iter().flat_map(Analytic::columns));
        columns
    }
}

/// `window` names the columns of the batches, and `results` are those of its calls.
fn detail(window: &AnalyticWindow, input: &Layout, results: &[Column]) -> Vec<String> {
    let mut order = Vec::from_iter((!window.order.is_empty()).then(|| show_order(&window.order, input)));
    order.extend(
        window.arrival.map(|it| if it == Arrival::LatestFirst { "arrival DESC" } else { "arrival" }.into()),
    );
    let mut detail = Vec::from_iter((!order.is_empty()).then(|| format!("order: {}", order.join(", "))));
    detail.extend(window.calls.iter().zip(results).map(|(call, Column { name, .. })| {
        match (call, window.last_rank) {
            (Analytic::Aggregate(_, span), _) => format!("compute: {name} of {span}"),
            (_, Some(last)) => format!("keep: {name} <= {last}"),
            (_, None) => format!("compute: {name}"),
        }
    }));
    detail
}

impl Lower for Analytics {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        let own = self.keeps_one().then(|| self.window.partition.clone());
        own.into_iter().chain(inputs[0].upsert_keys.clone()).collect()
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        self.sorted(wanted).into_iter().for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let input = step.keep(step.inputs[0], self.sorted(step.wanted))?;
        let window = self.window.moved(|position| input.layout.index(position))?;
        let detail = detail(&window, &input.layout, &step.rel.columns[self.width..]);
        let identity = input.identity.stateful(Digest::of(detail.join("\n").as_str()), false);
        let mut layout = input.layout.clone();
        for (call, position) in (self.width..step.rel.columns.len()).enumerate() {
            layout.push(position, step.field(position), Digest::of((identity.upstream(), call)));
        }
        let (keys, singleton) = (window.partition.clone(), window.partition.is_empty());
        let partitioning = if singleton { Partitioning::Forward } else { Partitioning::Keyed(keys) };
        step.add(Blueprint {
            name: if window.last_rank.is_some() { "SortedTopN" } else { "SortedOver" }.into(),
            detail,
            kind: NodeKind::Operator(Arc::new(SortedOver::new(
                &input.layout.schema(),
                window,
                layout.schema(),
            )?)),
            inputs: vec![Edge { from: input.node, partitioning }],
            retracts: false,
            singleton,
            layout,
            identity,
        })
    }
}

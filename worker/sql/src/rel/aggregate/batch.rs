//! The nodes of a GROUP BY in batch mode.
//!
//! If all calls condense their rows, each task aggregates what it has before the exchange. A DISTINCT call is one
//! with a FILTER, which a node before it computes.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use weir_dataflow::{Edge, NodeKind, OperatorFactory, Partitioning};
use weir_operators::AggregateCall;
use weir_operators::aggregate::{Firsts, HashAggregate, Phase};

use super::Aggregate;
use crate::error::Result;
use crate::lower::{Blueprint, Digest, Layout, Lowering, Stream};

/// The arguments and the filter that some DISTINCT calls share.
type Distinct = (Vec<usize>, Option<usize>);

/// Nodes in a row. Their columns are known by their places in the batches.
struct Stages<'a, 'b> {
    step: &'a mut Lowering<'b>,
    computes: Digest,
    last: Stream,
    /// The columns by which the next node needs its rows partitioned, unless they are already.
    exchange: Option<Vec<usize>>,
}

impl Aggregate {
    pub(super) fn lower_batch(&self, step: &mut Lowering) -> Result<Stream> {
        let expanded = self.sets.as_ref().map(|sets| sets.expand(step, &self.keys)).transpose()?;
        let last = expanded.unwrap_or_else(|| step.inputs[0].clone());
        let Self { keys, mut calls, .. } = self.moved(|position| last.layout.index(position))?;
        let distincts = take_distincts(&mut calls, last.layout.fields().len());
        let results = Vec::from_iter((0..step.rel.columns.len()).map(|position| step.field(position)));
        // Rows that are spread by their distinct values lose their order, and are spread anew for each list of those.
        let in_parts = calls.iter().all(AggregateCall::condenses)
            && !(keys.is_empty() && last.singleton)
            && (distincts.is_empty() || distincts.len() == 1 && !calls.iter().any(AggregateCall::is_ordered));
        let (computes, exchange) = (self.digest(&last.layout)?, (!in_parts).then(|| keys.clone()));
        let mut stages = Stages { step, computes, last, exchange };
        for distinct in distincts {
            stages.firsts(&keys, distinct, in_parts)?;
        }

        let rows = stages.last.layout.schema();
        let operator = |phase, layout: &Layout| {
            HashAggregate::new(phase, &rows, keys.clone(), calls.clone(), layout.schema())
        };
        if in_parts {
            let state = Field::new("accumulators", DataType::Binary, true);
            let layout = stages.layout(results[..keys.len()].iter().cloned().chain([state]));
            stages.add("PartialAggregate", Vec::new(), operator(Phase::Partial, &layout)?, layout)?;
            stages.exchange = Some((0..keys.len()).collect());
        }
        let names = Vec::from_iter(results[keys.len()..].iter().map(|field| field.name().as_str()));
        let detail = Vec::from_iter((!names.is_empty()).then(|| format!("compute: {}", names.join(", "))));
        let (layout, phase) = (stages.layout(results), if in_parts { Phase::Final } else { Phase::Whole });
        stages.add("HashAggregate", detail, operator(phase, &layout)?, layout)?;
        Ok(stages.last)
    }
}

/// Gives each DISTINCT call a filter in its place. Those are further columns, after the `width` that there are.
fn take_distincts(calls: &mut [AggregateCall], width: usize) -> Vec<Distinct> {
    let mut all = Vec::new();
    for call in calls.iter_mut().filter(|call| call.distinct) {
        let distinct = (call.arguments.clone(), call.filter);
        let number = all.iter().position(|known| *known == distinct).unwrap_or_else(|| {
            all.push(distinct);
            all.len() - 1
        });
        (call.distinct, call.filter) = (false, Some(width + number));
    }
    all
}

impl Stages<'_, '_> {
    fn layout(&self, fields: impl IntoIterator<Item = Field>) -> Layout {
        let mut layout = Layout::default();
        for (position, field) in fields.into_iter().enumerate() {
            layout.push(position, field, Digest::of((self.computes, position)));
        }
        layout
    }

    /// If it `spreads` the rows, those of one group may be in any task afterwards.
    fn firsts(&mut self, keys: &[usize], (arguments, filter): Distinct, spreads: bool) -> Result<()> {
        let input = self.last.layout.schema();
        let names = Vec::from_iter(arguments.iter().map(|&column| input.field(column).name().as_str()));
        let mark = Field::new("first", DataType::Boolean, true);
        let layout = self.layout(input.fields().iter().map(|field| field.as_ref().clone()).chain([mark]));
        let keys = [keys, &arguments].concat();
        if spreads {
            self.exchange = Some(keys.clone());
        }
        let operator = Firsts::new(&input, keys, filter, layout.schema())?;
        self.add("Distinct", vec![format!("of: {}", names.join(", "))], operator, layout)
    }

    fn add(
        &mut self,
        name: &str,
        detail: Vec<String>,
        operator: impl OperatorFactory + 'static,
        layout: Layout,
    ) -> Result<()> {
        let (partitioning, singleton) = match self.exchange.take() {
            None => (Partitioning::Forward, self.last.singleton),
            Some(keys) if keys.is_empty() => (Partitioning::Forward, true),
            Some(keys) => (Partitioning::Keyed(keys), false),
        };
        self.last = self.step.add(Blueprint {
            name: name.into(),
            detail,
            kind: NodeKind::Operator(Arc::new(operator)),
            inputs: vec![Edge { from: self.last.node, partitioning }],
            identity: self.last.identity.stateful(Digest::of((name, self.computes)), false),
            retracts: false,
            singleton,
            layout,
        })?;
        Ok(())
    }
}

//! ORDER BY, OFFSET and LIMIT in batch mode.
//!
//! Invariant: the rows leave one task, in order. The steps after it that work on each row alone stay in that
//! task, and so does a sink.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion_expr::expr::Sort;
use sqlparser::tokenizer::Location;
use weir_operators::order::{Order, SortKey};

use super::over::Operands;
use super::sort::{in_batches, order_digest, show_order};
use super::{Rel, RelId, Rels};
use crate::error::Result;
use crate::lower::{Blueprint, Digest, Lower, Lowering, Needs, Stream};

#[derive(PartialEq, Eq, Hash)]
struct OrderBy {
    order: Vec<SortKey>,
    offset: usize,
    limit: Option<usize>,
}

impl Rels {
    /// The result starts with the columns of `input`.
    pub fn order_by(
        &mut self,
        input: RelId,
        keys: Vec<Sort>,
        offset: usize,
        limit: Option<usize>,
        at: Location,
    ) -> Result<RelId> {
        let mut operands = Operands::new(self[input].columns.len());
        let order = keys.into_iter().map(|key| operands.place_sort(key)).collect();
        let input = self.with_operands(input, operands, at)?;
        self.add(OrderBy { order, offset, limit }, vec![input], self[input].columns.clone(), at)
    }
}

impl OrderBy {
    fn sorted(&self, wanted: &Needs) -> BTreeSet<usize> {
        self.order.iter().map(|key| key.column).chain(wanted.columns()).collect()
    }

    /// In each task of `input`.
    fn blueprint(&self, input: &Stream, offset: usize, limit: Option<usize>) -> Result<Blueprint> {
        let (layout, keys) = (input.layout.clone(), in_batches(&self.order, &input.layout)?);
        let mut detail =
            Vec::from_iter((!keys.is_empty()).then(|| format!("order: {}", show_order(&keys, &layout))));
        detail.extend((offset > 0).then(|| format!("offset: {offset}")));
        detail.extend(limit.map(|limit| format!("limit: {limit}")));
        let name = if keys.is_empty() { "Limit" } else { "Sort" };
        let computes =
            Digest::of((order_digest(&self.order, &layout)?, (offset, limit.unwrap_or(usize::MAX))));
        let operator =
            weir_operators::order_by::OrderBy { order: Order::new(&layout.schema(), keys)?, offset, limit };
        let identity = input.identity.stateless(Some(computes), computes);
        Ok(Blueprint::after(input, name, detail, Arc::new(operator), layout, identity))
    }
}

impl Lower for OrderBy {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        if matches!(self.limit, Some(0 | 1)) { vec![Vec::new()] } else { inputs[0].upsert_keys.clone() }
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        self.sorted(wanted).into_iter().for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let mut input = step.keep(step.inputs[0], self.sorted(step.wanted))?;
        // No task has to send more rows than may be needed of all.
        if let Some(limit) = self.limit.filter(|_| !input.singleton) {
            input = step.add(self.blueprint(&input, 0, Some(self.offset.saturating_add(limit)))?)?;
        }
        step.add(Blueprint { singleton: true, ..self.blueprint(&input, self.offset, self.limit)? })
    }
}

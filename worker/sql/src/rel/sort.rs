//! ORDER BY on a time attribute.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion_expr::expr::Sort;
use sqlparser::tokenizer::Location;
use weir_operators::order::{Order, SortKey};

use super::over::Operands;
use super::{RelId, Rels, Role};
use crate::error::{Result, SqlError};
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

#[derive(PartialEq, Eq, Hash)]
struct SortByTime {
    order: Vec<SortKey>,
    processing_time: bool,
}

impl Rels {
    /// The rows of `input` in the order of `keys`. The result starts with the columns of `input`.
    pub fn sort_by_time(&mut self, input: RelId, keys: Vec<Sort>, at: Location) -> Result<RelId> {
        let mut operands = Operands::new(self[input].columns.len());
        let order = Vec::from_iter(keys.into_iter().map(|key| operands.place_sort(key)));
        let input = self.with_operands(input, operands, at)?;
        let columns = self[input].columns.clone();
        let role =
            order.first().filter(|key| !key.descending).map_or(Role::Plain, |key| columns[key.column].role);
        if !role.is_time_attribute() && role != Role::ProcessingTime {
            let message =
                "a stream can be sorted only by a rising time attribute first; order by that, or add LIMIT";
            return Err(SqlError::new(at, message));
        }
        self.add(
            SortByTime { order, processing_time: role == Role::ProcessingTime },
            vec![input],
            columns,
            at,
        )
    }
}

impl SortByTime {
    fn stored(&self, wanted: &Needs) -> BTreeSet<usize> {
        wanted.columns().chain(self.order.iter().map(|key| key.column)).collect()
    }
}

impl Lower for SortByTime {
    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        self.stored(wanted).into_iter().for_each(|position| input.add_column(position));
        input.watermarks |= !self.processing_time;
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        if step.inputs[0].retracts {
            let message = "rows that are updated or deleted cannot be sorted; remove ORDER BY, or add LIMIT";
            return Err(SqlError::new(step.rel.at, message));
        }
        let stored = self.stored(step.wanted);
        let input = step.keep(step.inputs[0], stored.iter().copied())?;
        let (layout, schema) = (input.layout.clone(), input.layout.schema());
        let lineages: Vec<_> = stored.iter().map(|&it| layout.lineage(it)).collect::<Result<_>>()?;
        let computes = Digest::of(("Sort", (order_digest(&self.order[..1], &layout)?, &lineages[..])));
        let order = in_batches(&self.order, &layout)?;
        let detail = vec![format!("order: {}", show_order(&order, &layout))];
        let (order, processing_time) = (Order::new(&schema, order)?, self.processing_time);
        let sort = Arc::new(weir_operators::sort::Sort { schema, order, processing_time });
        let identity = input.identity.stateful(computes, false);
        step.add(Blueprint {
            singleton: true,
            ..Blueprint::after(&input, "Sort", detail, sort, layout, identity)
        })
    }
}

/// `order` for the columns of the batches.
pub(super) fn in_batches(order: &[SortKey], input: &Layout) -> Result<Vec<SortKey>> {
    order.iter().map(|key| Ok(SortKey { column: input.index(key.column)?, ..*key })).collect()
}

pub(super) fn order_digest(order: &[SortKey], input: &Layout) -> Result<Digest> {
    let keys = order.iter().map(|key| Ok(Digest::of((input.lineage(key.column)?, key.direction()))));
    Ok(Digest::of(&keys.collect::<Result<Vec<_>>>()?[..]))
}

/// `order` names the columns of the batches.
pub(super) fn show_order(order: &[SortKey], input: &Layout) -> String {
    Vec::from_iter(
        order.iter().map(|key| format!("{}{}", input.fields()[key.column].name(), key.direction())),
    )
    .join(", ")
}

//! The nodes of a join: a feed after each input, and the join itself.
//!
//! Invariant: an input's rows are stored with only the columns, and the fields of nested rows, that the result
//! or the residual condition reads. Those are therefore part of the join's identity.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion_expr::{Expr, ExprSchemable};
use weir_dataflow::types::sql_name;
use weir_dataflow::{Edge, NodeKind, Partitioning};
use weir_operators::join::{HashJoin, JoinFeed, JoinInput, JoinKind, Picks, Route};

use super::{Join, Key, conjunction};
use crate::error::Result;
use crate::lower::{Blueprint, Digest, Identity, Layout, Lower, Lowering, Needs, Stream};
use crate::rel::{Rel, column, position, positions};

/// One input as the join gets it.
struct Fed {
    stream: Stream,
    /// For each of the join's columns that it holds, that position, and where it is in the batches.
    columns: Vec<(usize, usize)>,
    /// Of all the columns in the batches.
    digest: Digest,
}

impl Join {
    /// The equalities, and what else must hold.
    fn parts(&self) -> (Vec<Key>, Option<Expr>) {
        let key = |conjunct| Key::of(conjunct, self.width);
        let rest: Vec<_> = self.conjuncts.iter().filter(|&it| key(it).is_none()).cloned().collect();
        (self.conjuncts.iter().filter_map(key).collect(), (!rest.is_empty()).then(|| conjunction(rest)))
    }

    /// What is stored of both inputs, beside the keys.
    fn stored(&self, wanted: &Needs) -> Needs {
        let mut stored = wanted.clone();
        self.parts().1.iter().for_each(|residual| stored.add_expression(residual));
        stored
    }

    /// The positions of those of the `stored` columns that input number `side` has, in the join and in that input.
    fn columns_of(&self, stored: &Needs, side: usize) -> Vec<(usize, usize)> {
        let own = stored.columns().filter(|&position| usize::from(position >= self.width) == side);
        own.map(|position| (position, position - side * self.width)).collect()
    }

    /// Without an equality, the input whose rows go to every lane. That must not be one whose rows can stand
    /// alone in the result, so a full join has none, and runs as one task.
    fn broadcast(&self, inputs: &[&Stream]) -> Option<usize> {
        match self.kind {
            JoinKind::Full => None,
            JoinKind::Right => Some(0),
            // What comes from one task, as VALUES or an aggregate over all rows does, is likely to be small.
            JoinKind::Inner if inputs[0].singleton && !inputs[1].singleton => Some(0),
            _ => Some(1),
        }
    }

    fn feed(&self, step: &mut Lowering, side: usize, keys: &[Key], broadcast: Option<usize>) -> Result<Fed> {
        let (input, stored) = (step.inputs[side], self.stored(step.wanted));
        let (from, keys) = (&input.layout, Vec::from_iter(keys.iter().map(|key| &key.sides[side])));
        let (mut fields, route) = match broadcast {
            Some(broadcast) => {
                let (name, route) = if broadcast == side {
                    ("every lane", Route::EveryLane)
                } else {
                    ("lane", Route::OneLane)
                };
                (vec![(Field::new(name, DataType::Int32, true), Digest::of(name))], route)
            }
            None => {
                let schema = step.rels[step.rel.inputs[side]].schema()?;
                let field = |key: &&Expr| {
                    Ok((Field::new(from.show(key)?, key.get_type(&schema)?, true), from.digest(key)?))
                };
                let compiled = keys.iter().map(|key| from.compile(key)).collect::<Result<_>>()?;
                (keys.iter().map(field).collect::<Result<_>>()?, Route::Keys(compiled))
            }
        };
        let (mut columns, mut copied) = (Vec::new(), Vec::new());
        for (position_in_join, own) in self.columns_of(&stored, side) {
            let as_key = keys.iter().position(|&key| position(key) == Some(own));
            columns.push((position_in_join, as_key.unwrap_or(fields.len())));
            if as_key.is_none() {
                let field = from.fields()[from.index(own)?].as_ref().clone();
                let data_type = stored.pruned(position_in_join, field.data_type());
                fields.push((field.with_data_type(data_type), from.lineage(own)?));
                copied.push(from.index(own)?);
            }
        }
        let digests: Vec<_> = fields
            .iter()
            .map(|(it, lineage)| Digest::of((*lineage, &sql_name(it.data_type())[..])))
            .collect();
        let (mut layout, digest) = (Layout::default(), Digest::of(&digests[..]));
        fields
            .into_iter()
            .enumerate()
            .for_each(|(index, (field, lineage))| layout.push(index, field, lineage));
        let names = Vec::from_iter(
            layout.fields()[layout.fields().len() - copied.len()..].iter().map(|it| &it.name()[..]),
        );
        let detail = Vec::from_iter((!names.is_empty()).then(|| format!("keep: {}", names.join(", "))));
        let feed = Arc::new(JoinFeed { route, columns: copied, schema: layout.schema() });
        let identity = input.identity.stateless(None, Digest::of(("join feed", digest)));
        let stream = step.add(Blueprint::after(input, "JoinFeed", detail, feed, layout, identity))?;
        Ok(Fed { stream, columns, digest })
    }
}

/// The join's columns at `positions`. `lineage` makes a column's from its side and from the one that it has there.
fn pick(
    fed: &[Fed; 2],
    positions: impl IntoIterator<Item = usize>,
    lineage: impl Fn(usize, Digest) -> Digest,
) -> Result<(Layout, Picks)> {
    let (mut layout, mut columns) = (Layout::default(), Vec::new());
    for wanted in positions {
        for (side, fed) in fed.iter().enumerate() {
            let Some(&(_, index)) = fed.columns.iter().find(|(position, _)| *position == wanted) else {
                continue;
            };
            let from = &fed.stream.layout;
            layout.push(wanted, from.fields()[index].as_ref().clone(), lineage(side, from.lineage(index)?));
            columns.push((side, index));
        }
    }
    let schema = layout.schema();
    Ok((layout, Picks { columns, schema }))
}

impl Lower for Join {
    /// Only a key that holds the join's own keeps its changes in one task, and so in order.
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        let keys = self.parts().0;
        let joined_on = |side: usize| keys.iter().map(move |key| position(&key.sides[side]));
        let [left, right] = [0, 1].map(|side| {
            let holds_joined =
                |key: &&Vec<usize>| joined_on(side).all(|it| it.is_some_and(|it| key.contains(&it)));
            let kept = inputs[side].upsert_keys.iter().filter(holds_joined).filter(|_| !keys.is_empty());
            Vec::from_iter(
                kept.map(|key| Vec::from_iter(key.iter().map(|column| column + side * self.width))),
            )
        });
        let is_unique = |side: usize| {
            inputs[side]
                .upsert_keys
                .iter()
                .any(|key| key.iter().all(|&it| joined_on(side).any(|on| on == Some(it))))
        };
        let mut all = Vec::new();
        match self.kind {
            JoinKind::Semi | JoinKind::Anti => return left,
            JoinKind::Full => return all,
            JoinKind::Inner | JoinKind::Left | JoinKind::Right => {}
        }
        if self.kind != JoinKind::Right && is_unique(1) {
            all.extend(left.iter().cloned());
        }
        if self.kind != JoinKind::Left && is_unique(0) {
            all.extend(right.iter().cloned());
        }
        if all.is_empty() {
            all.extend(left.first().zip(right.first()).map(|(left, right)| [&left[..], right].concat()));
        }
        all
    }

    fn needs(&self, wanted: &Needs, side: usize, input: &mut Needs) {
        let stored = self.stored(wanted);
        for (position, own) in self.columns_of(&stored, side) {
            input.add_output(&column(own), &stored, position);
        }
        self.parts().0.iter().for_each(|key| input.add_expression(&key.sides[side]));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let (keys, residual) = self.parts();
        let broadcast = self.broadcast(&step.inputs).filter(|_| keys.is_empty());
        // Lanes let state be rescaled, and batch mode has none.
        let is_batch = step.rels.is_batch();
        let in_lanes = broadcast.filter(|_| !is_batch);
        let fed = [self.feed(step, 0, &keys, in_lanes)?, self.feed(step, 1, &keys, in_lanes)?];
        let null_safe: Vec<_> = keys.iter().map(|key| key.null_safe).chain(in_lanes.map(|_| false)).collect();

        let mut shown = Vec::new();
        for (index, key) in keys.iter().enumerate() {
            let [left, right] = fed.each_ref().map(|fed| fed.stream.layout.fields()[index].name());
            shown
                .push(format!("{left} {} {right}", if key.null_safe { "IS NOT DISTINCT FROM" } else { "=" }));
        }
        let mut detail = Vec::from_iter((!shown.is_empty()).then(|| format!("on: {}", shown.join(" AND "))));
        let (mut condition, mut compiled) = (Digest::of(&format!("{null_safe:?}")[..]), None);
        if let Some(residual) = &residual {
            let (pairs, picks) = pick(&fed, positions([residual]), |side, own| Digest::of((side, own)))?;
            detail.push(format!("where: {}", pairs.show(residual)?));
            condition = Digest::of((condition, pairs.digest(residual)?));
            compiled = Some((pairs.compile(residual)?, picks));
        }

        let name = format!("{:?}Join", self.kind);
        let computes = Digest::of((name.as_str(), &[condition, fed[0].digest, fed[1].digest][..]));
        let streams = fed.each_ref().map(|fed| &fed.stream);
        let identity = Identity::union(&streams.map(|it| it.identity))
            .stateful(computes, streams.iter().any(|it| it.retracts));
        let (layout, output) =
            pick(&fed, step.wanted.columns(), |side, own| Digest::of((identity.upstream(), (side, own))))?;
        let singleton = null_safe.is_empty() && broadcast.is_none_or(|side| streams[1 - side].singleton);
        let edges = [0, 1].map(|side| {
            let partitioning = match null_safe.len() {
                0 if !singleton && broadcast == Some(side) => Partitioning::Broadcast,
                0 => Partitioning::Forward,
                keys => Partitioning::Keyed((0..keys).collect()),
            };
            Edge { from: streams[side].node, partitioning }
        });
        let inputs = streams.map(|stream| JoinInput {
            types: stream.layout.fields().iter().map(|field| field.data_type().clone()).collect(),
            retracts: stream.retracts,
        });
        let ttl = step.configuration.state_ttl;
        let join = weir_operators::join::Join {
            kind: self.kind,
            inputs,
            null_safe,
            residual: compiled,
            output,
            ttl,
        };
        step.add(Blueprint {
            name,
            detail,
            inputs: edges.into(),
            retracts: !is_batch && join.retracts(),
            kind: NodeKind::Operator(if is_batch {
                Arc::new(HashJoin(join))
            } else {
                Arc::new(join.checked()?)
            }),
            singleton,
            layout,
            identity,
        })
    }
}

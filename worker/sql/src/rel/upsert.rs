//! Brings rows to a sink whose table has a primary key.
//!
//! Invariant: all changes of one key reach one task of the sink, and the last of them says what the key
//! holds. That needs nothing where the key identifies the query's rows. Otherwise a key's changes come by
//! different paths and in any order, and the rows that each key has are kept, to tell which is the latest.

use std::sync::Arc;

use weir_dataflow::{Edge, KeyUse, Partitioning};
use weir_operators::rank::{Feed, Ranks, TopN};
use weir_operators::upsert::Restate;

use super::rank::RankNode;
use crate::error::Result;
use crate::lower::{Lowering, Stream};

/// The stream that the sink reads, and its edge from that. `input` has the sink's columns in their order.
pub fn by_key(step: &mut Lowering, input: Stream, key: &[usize], key_use: KeyUse) -> Result<(Stream, Edge)> {
    let edge = |stream: Stream, partitioning| {
        let from = stream.node;
        Ok((stream, Edge { from, partitioning }))
    };
    if key.is_empty() || key_use == KeyUse::Ignored || key_use == KeyUse::Logged && !input.retracts {
        return edge(input, Partitioning::Forward);
    }
    let within_key = |columns: &Vec<usize>| columns.iter().all(|column| key.contains(column));
    let identifies =
        matches!(step.rel.inputs[..], [only] if step.rels[only].upsert_keys.iter().any(within_key));
    if step.rels.is_batch() || !step.configuration.upsert_materialize.unwrap_or(input.retracts && !identifies)
    {
        let in_order = identifies || input.singleton;
        return edge(input, if in_order { Partitioning::Forward } else { Partitioning::Keyed(key.to_vec()) });
    }

    let (columns, ttl) = ((0..input.layout.fields().len()).collect(), step.configuration.state_ttl);
    let node = RankNode { input: &input, ranks: Ranks::latest(key.to_vec()), columns, number: None };
    let mut blueprint = if key_use == KeyUse::Logged {
        node.blueprint(step, "Restate", |latest| Arc::new(Restate { latest, ttl }))?
    } else {
        let feed = if input.retracts { Feed::Changes } else { Feed::Inserts };
        node.blueprint(step, "Materialize", |ranking| {
            Arc::new(TopN { ranking, feed, every_version: false, ttl })
        })?
    };
    blueprint.retracts = true;
    edge(step.add(blueprint)?, Partitioning::Forward)
}

//! GROUP BY. Its keys and arguments are computed first, by a calc that passes on nothing else, so
//! that only they cross the exchange.
//!
//! Every aggregate is computed whether or not it is read. The layout of the state then depends on
//! this query alone, and not on what other statements do with it.

mod batch;
mod call;
mod sets;

use std::sync::Arc;

use datafusion_expr::{Expr, lit};
use sqlparser::tokenizer::Location;
use weir_dataflow::{Edge, NodeKind, OperatorFactory, Partitioning};
use weir_operators::join::JoinKind;
use weir_operators::{AggregateCall, GroupAggregate};

pub use self::call::{Call, call_column, call_digest};
use self::sets::Sets;
use super::join::{Key, conjunction};
use super::over::Operands;
use super::{Column, Rel, RelId, Rels, Role, column};
use crate::error::Result;
use crate::lower::{Blueprint, Digest, Layout, Lower, Lowering, Needs, Stream};

/// Emits its keys, and then one column for each call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub keys: Vec<usize>,
    pub calls: Vec<AggregateCall>,
    sets: Option<Sets>,
}

impl Rels {
    pub fn aggregate(
        &mut self,
        input: RelId,
        keys: Vec<Expr>,
        calls: Vec<Call>,
        at: Location,
    ) -> Result<RelId> {
        self.aggregate_sets(input, keys, Vec::new(), calls, at)
    }

    /// `left_out` has, for each grouping set, the positions of the keys that it lacks. If there are sets,
    /// the number of the set follows the keys.
    pub fn aggregate_sets(
        &mut self,
        input: RelId,
        keys: Vec<Expr>,
        left_out: Vec<Vec<usize>>,
        calls: Vec<Call>,
        at: Location,
    ) -> Result<RelId> {
        let sets = (!left_out.is_empty()).then_some(Sets { left_out, number: keys.len() });
        let mut operands = keys;
        operands.extend(sets.as_ref().map(|_| lit(0)));
        let key_count = operands.len();
        // A key that becomes NULL in some set cannot serve as an argument too.
        let unshared = if sets.is_some() { key_count } else { 0 };
        let mut place = |expr: Expr| {
            (unshared..operands.len()).find(|&known| operands[known] == expr).unwrap_or_else(|| {
                operands.push(expr);
                operands.len() - 1
            })
        };
        let calls = calls.into_iter().map(|call| call.place(&mut place)).collect();
        let aggregate = Aggregate { keys: (0..key_count).collect(), calls, sets };
        let operands = self.with_operands(input, Operands(operands), at)?;
        // A set that leaves out a column of the window spans windows.
        let spans_windows =
            aggregate.sets.iter().flat_map(|sets| sets.left_out.iter().flatten()).any(|&key| {
                matches!(
                    self[operands].columns[key].role,
                    Role::WindowStart(..) | Role::WindowEnd(..) | Role::WindowTime(..)
                )
            });
        if !spans_windows && let Some(windowed) = self.window_aggregate(operands, &aggregate, at)? {
            return Ok(windowed);
        }
        let columns = aggregate.columns(&self[operands].columns, at)?;
        self.add(aggregate, vec![operands], columns, at)
    }

    /// In batch mode, the aggregate `rows` and its results over no rows for those of the keys in `groups` that it lacks.
    pub fn with_empty_groups(&mut self, rows: RelId, groups: RelId, at: Location) -> Result<RelId> {
        let Some(aggregate) = self[rows].as_step::<Aggregate>().cloned() else { return Ok(rows) };
        let (width, global) = (aggregate.keys.len(), aggregate.with_keys(Vec::new()));
        let same = (0..width).map(|key| Key::condition(column(key), column(width + key), true));
        let lacking = self.join([groups, rows], JoinKind::Anti, &conjunction(same), at)?;
        let nothing = self.plain_filter(self[rows].inputs[0], lit(false), at)?;
        let results = self.add(global, vec![nothing], self[rows].columns[width..].to_vec(), at)?;
        let empty = self.join([lacking, results], JoinKind::Inner, &lit(true), at)?;
        self.union(vec![rows, empty], at)
    }
}

impl Aggregate {
    /// The same with other keys, among which are all that a grouping set leaves out.
    pub(super) fn with_keys(&self, keys: Vec<usize>) -> Self {
        Self { keys, ..self.clone() }
    }

    pub(super) fn columns(&self, input: &[Column], at: Location) -> Result<Vec<Column>> {
        let keys = self.keys.iter().map(|&key| Ok(input[key].with_role(Role::Plain)));
        keys.chain(self.calls.iter().map(|call| call_column(call, input, at))).collect()
    }

    /// The same, for input columns that have moved.
    pub(super) fn moved(&self, to: impl Fn(usize) -> Result<usize>) -> Result<Self> {
        Ok(Self {
            keys: self.keys.iter().copied().map(&to).collect::<Result<_>>()?,
            calls: self.calls.iter().map(|call| call.moved(&to)).collect::<Result<_>>()?,
            sets: self.sets.as_ref().map(|sets| sets.moved(&to)).transpose()?,
        })
    }

    pub(super) fn digest(&self, input: &Layout) -> Result<Digest> {
        let keys: Vec<_> = self.keys.iter().map(|&key| input.lineage(key)).collect::<Result<_>>()?;
        let calls: Vec<_> = self.calls.iter().map(|call| call_digest(call, input)).collect::<Result<_>>()?;
        let plain = Digest::of((&keys[..], &calls[..]));
        self.sets.as_ref().map_or(Ok(plain), |sets| Ok(Digest::of((plain, sets.digest(input)?))))
    }

    /// A node that aggregates the step's input with the operator that `build` makes. That is given
    /// this aggregate over the input's batches, and the node's layout.
    pub(super) fn blueprint(
        &self,
        step: &mut Lowering,
        name: &str,
        computes: Digest,
        build: impl FnOnce(Self, &Layout) -> Result<Arc<dyn OperatorFactory>>,
    ) -> Result<Blueprint> {
        let expanded = self.sets.as_ref().map(|sets| sets.expand(step, &self.keys)).transpose()?;
        let input = expanded.as_ref().unwrap_or(step.inputs[0]);
        let identity = input.identity.stateful(Digest::of((name, computes)), input.retracts);
        let mut layout = Layout::default();
        for position in 0..step.rel.columns.len() {
            layout.push(position, step.field(position), Digest::of((identity.upstream(), position)));
        }
        let physical = self.moved(|position| input.layout.index(position))?;
        let results = &step.rel.columns[self.keys.len()..][..self.calls.len()];
        let results: Vec<_> = results.iter().map(|column| column.name.as_str()).collect();
        let singleton = self.keys.is_empty();
        let partitioning =
            if singleton { Partitioning::Forward } else { Partitioning::Keyed(physical.keys.clone()) };
        Ok(Blueprint {
            name: name.into(),
            detail: if results.is_empty() {
                Vec::new()
            } else {
                vec![format!("compute: {}", results.join(", "))]
            },
            kind: NodeKind::Operator(build(physical, &layout)?),
            inputs: vec![Edge { from: input.node, partitioning }],
            retracts: input.retracts,
            singleton,
            layout,
            identity,
        })
    }
}

impl Lower for Aggregate {
    fn upsert_keys(&self, _: &[&Rel]) -> Vec<Vec<usize>> {
        vec![(0..self.keys.len()).collect()]
    }

    fn needs(&self, _: &Needs, _: usize, input: &mut Needs) {
        let operands = self.calls.iter().flat_map(AggregateCall::columns);
        self.keys.iter().copied().chain(operands).for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        if step.rels.is_batch() {
            return self.lower_batch(step);
        }
        let (input, ttl) = (step.inputs[0], step.configuration.state_ttl);
        let (computes, mut retracts) = (self.digest(&input.layout)?, false);
        let node = self.blueprint(step, "GroupAggregate", computes, |Self { keys, calls, .. }, layout| {
            let operator =
                GroupAggregate::new(&input.layout.schema(), input.retracts, keys, calls, layout.schema())?;
            retracts = operator.retracts();
            Ok(Arc::new(operator.expiring(ttl)))
        })?;
        step.add(Blueprint { retracts, ..node })
    }
}

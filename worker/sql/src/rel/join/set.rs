//! INTERSECT and EXCEPT of inputs whose columns already have the same types.

use std::sync::Arc;

use sqlparser::tokenizer::Location;
use weir_dataflow::{Edge, NodeKind, OperatorFactory, Partitioning};
use weir_operators::join::{HashSetOperation, SetKind, SetOperation};

use crate::error::Result;
use crate::lower::{Blueprint, Digest, Identity, Layout, Lower, Lowering, Needs, Stream};
use crate::rel::{Rel, RelId, Rels, Role, column};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Set {
    kind: SetKind,
    width: usize,
}

impl Rels {
    pub fn set_operation(&mut self, kind: SetKind, inputs: Vec<RelId>, at: Location) -> Result<RelId> {
        let columns: Vec<_> = self[inputs[0]].columns.iter().map(|it| it.with_role(Role::Plain)).collect();
        self.add(Set { kind, width: columns.len() }, inputs, columns, at)
    }
}

impl Lower for Set {
    fn upsert_keys(&self, _: &[&Rel]) -> Vec<Vec<usize>> {
        Vec::from_iter(
            matches!(self.kind, SetKind::Intersect | SetKind::Except).then(|| (0..self.width).collect()),
        )
    }

    fn needs(&self, _: &Needs, _: usize, input: &mut Needs) {
        (0..self.width).for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let all: Vec<_> = (0..self.width).map(|position| (position, column(position))).collect();
        let inputs = [step.calc(step.inputs[0], None, &all)?, step.calc(step.inputs[1], None, &all)?];
        let lineages = inputs.iter().flat_map(|input| (0..self.width).map(|it| input.layout.lineage(it)));
        let (name, lineages) = (format!("{:?}", self.kind), lineages.collect::<Result<Vec<_>>>()?);
        let retracts = inputs.iter().any(|input| input.retracts);
        let identity = Identity::union(&inputs.each_ref().map(|input| input.identity))
            .stateful(Digest::of((name.as_str(), &lineages[..])), retracts);
        let mut layout = Layout::default();
        (0..self.width).for_each(|it| layout.push(it, step.field(it), Digest::of((identity.upstream(), it))));
        let is_batch = step.rels.is_batch();
        let operator: Arc<dyn OperatorFactory> = match is_batch {
            true => Arc::new(HashSetOperation::new(self.kind, &layout.schema())?),
            false => Arc::new(SetOperation::new(self.kind, &layout.schema(), step.configuration.state_ttl)?),
        };
        let partitioning = Partitioning::Keyed((0..self.width).collect());
        step.add(Blueprint {
            name,
            detail: Vec::new(),
            kind: NodeKind::Operator(operator),
            inputs: inputs.map(|input| Edge { from: input.node, partitioning: partitioning.clone() }).into(),
            retracts: retracts || !is_batch && matches!(self.kind, SetKind::Except | SetKind::ExceptAll),
            singleton: false,
            layout,
            identity,
        })
    }
}

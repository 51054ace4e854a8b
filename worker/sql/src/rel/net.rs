//! In batch mode, a changelog is read as the table that it leaves.

use std::collections::BTreeSet;
use std::sync::Arc;

use sqlparser::tokenizer::Location;
use weir_dataflow::{Edge, NodeKind, Partitioning};
use weir_operators::NetRows;

use super::{Rel, RelId, Rels};
use crate::error::Result;
use crate::lower::{Blueprint, Digest, Lower, Lowering, Needs, Stream};
use crate::table::Table;

#[derive(PartialEq, Eq, Hash)]
struct Net {
    table: Arc<Table>,
}

impl Rels {
    pub fn net(&mut self, changes: RelId, table: Arc<Table>) -> Result<RelId> {
        let at = table.at;
        self.add(Net { table }, vec![changes], self[changes].columns.clone(), at)
    }

    /// `rows` with all their changes, if they come straight from a changelog.
    pub(super) fn without_net(&mut self, rows: RelId, at: Location) -> Result<RelId> {
        let (calc, base) = self.as_calc(rows);
        if self[base].as_step::<Net>().is_none() {
            return Ok(rows);
        }
        self.calc_over(self[base].inputs[0], calc, rows, at)
    }
}

impl Net {
    /// By fewer than all physical columns, a retraction could cancel another row than its own.
    fn counted(&self, wanted: &Needs) -> BTreeSet<usize> {
        (0..self.table.schema.fields().len()).chain(wanted.columns()).collect()
    }
}

impl Lower for Net {
    fn upsert_keys(&self, inputs: &[&Rel]) -> Vec<Vec<usize>> {
        inputs[0].upsert_keys.clone()
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        self.counted(wanted).into_iter().for_each(|position| input.add_column(position));
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let Stream { node, layout, identity, .. } = step.keep(step.inputs[0], self.counted(step.wanted))?;
        let partitioning = Partitioning::Keyed((0..layout.fields().len()).collect());
        step.add(Blueprint {
            name: "NetRows".into(),
            detail: Vec::new(),
            kind: NodeKind::Operator(Arc::new(NetRows::new(&self.table.name, layout.schema())?)),
            inputs: vec![Edge { from: node, partitioning }],
            identity: identity.stateful(Digest::of("NetRows"), true),
            layout,
            retracts: false,
            singleton: false,
        })
    }
}

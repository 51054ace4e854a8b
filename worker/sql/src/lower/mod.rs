//! Relational steps to the nodes of a job graph, in two passes.
//!
//! The first goes from the sinks to the sources and gathers what each step's readers need of it. The
//! second goes the other way and makes nodes for that alone. A step that no sink reaches makes none.

mod identity;
mod layout;
mod needs;
mod plumbing;

use std::sync::Arc;

use arrow::datatypes::Field;
use sqlparser::tokenizer::Location;
use weir_dataflow::{Connector, Edge, Node, NodeIndex, NodeKind, OperatorFactory, OperatorId, Partitioning};

pub use self::identity::{Digest, Identity};
pub use self::layout::Layout;
pub use self::needs::Needs;
use crate::error::{Result, SqlError};
use crate::limits::MAX_NODES;
use crate::rel::{Rel, Rels};
use crate::settings::Configuration;

/// What every kind of relational step does.
pub trait Lower {
    /// Sets of columns that no two rows share at any moment, and whose changes stay in their order at
    /// any parallelism. An empty set means that there is at most one row.
    fn upsert_keys(&self, _inputs: &[&Rel]) -> Vec<Vec<usize>> {
        Vec::new()
    }

    /// Adds what this step needs of its input number `index`, given what is `wanted` of the step.
    fn needs(&self, _wanted: &Needs, _index: usize, _input: &mut Needs) {}

    /// Adds the step's nodes. The stream holds at least the wanted columns, in any order.
    fn lower(&self, step: &mut Lowering) -> Result<Stream>;
}

/// The rows that a node emits.
#[derive(Clone)]
pub struct Stream {
    pub node: NodeIndex,
    pub layout: Layout,
    pub identity: Identity,
    pub retracts: bool,
    pub singleton: bool,
}

/// A node that has no id yet.
pub struct Blueprint {
    pub name: String,
    pub detail: Vec<String>,
    pub kind: NodeKind,
    pub inputs: Vec<Edge>,
    pub layout: Layout,
    pub identity: Identity,
    pub retracts: bool,
    pub singleton: bool,
}

impl Blueprint {
    /// An operator that works on each row alone, on the thread of its `input`.
    pub fn after(
        input: &Stream,
        name: &str,
        detail: Vec<String>,
        operator: Arc<dyn OperatorFactory>,
        layout: Layout,
        identity: Identity,
    ) -> Self {
        Self {
            name: name.into(),
            detail,
            kind: NodeKind::Operator(operator),
            inputs: vec![Edge { from: input.node, partitioning: Partitioning::Forward }],
            layout,
            identity,
            retracts: input.retracts,
            singleton: input.singleton,
        }
    }
}

/// One step while it is lowered.
pub struct Lowering<'a> {
    pub rels: &'a Rels,
    pub rel: &'a Rel,
    pub wanted: &'a Needs,
    pub inputs: Vec<&'a Stream>,
    pub connectors: &'a [Arc<dyn Connector>],
    pub configuration: &'a Configuration,
    nodes: &'a mut Vec<(Node, Identity)>,
}

impl Lowering<'_> {
    /// The step's column at `position`.
    pub fn field(&self, position: usize) -> Field {
        let column = &self.rel.columns[position];
        Field::new(column.name.trim_start_matches('\0'), column.data_type.clone(), true)
    }

    pub fn add(&mut self, blueprint: Blueprint) -> Result<Stream> {
        if self.nodes.len() == MAX_NODES {
            return Err(SqlError::new(
                self.rel.at,
                format!("the job has more than {MAX_NODES} operators; split it"),
            ));
        }
        let Blueprint { name, detail, kind, inputs, layout, identity, retracts, singleton } = blueprint;
        let (id, detail, schema) = (OperatorId(0), detail.join("\n"), layout.schema());
        let most_tasks = singleton.then_some(1);
        self.nodes.push((Node { id, name, detail, kind, inputs, schema, retracts, most_tasks }, identity));
        Ok(Stream { node: self.nodes.len() - 1, layout, identity, retracts, singleton })
    }
}

pub fn nodes(
    rels: &Rels,
    connectors: &[Arc<dyn Connector>],
    configuration: &Configuration,
) -> Result<Vec<Node>> {
    let mut nodes = Vec::new();
    let mut streams: Vec<Option<Stream>> = Vec::new();
    for (rel, wanted) in rels.all().iter().zip(needs::of_all(rels)) {
        let stream = wanted.map(|wanted| {
            let inputs = rel.inputs.iter().filter_map(|input| streams[input.0].as_ref()).collect();
            let mut step =
                Lowering { rels, rel, wanted: &wanted, inputs, connectors, configuration, nodes: &mut nodes };
            rel.step().lower(&mut step).map_err(|error| error.within(rel.at))
        });
        streams.push(stream.transpose()?);
    }
    Ok(identity::assign_ids(nodes))
}

impl From<weir_dataflow::Error> for SqlError {
    fn from(error: weir_dataflow::Error) -> Self {
        Self::new(Location::empty(), error)
    }
}

//! The connector by which the planner sees streams as tables.
//!
//! Invariant: its sources and sinks never run. Their nodes are replaced before the job has a graph.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use weir_dataflow::{
    Connector, Enumerator, Error, KeyUse, Node, NodeKind, Result, Sink, SinkWriter, Source, Split,
    SplitReader, Table, TaskContext,
};

const NAME: &str = "stream";

/// What a stream does to its table, or a table to its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Inserts,
    Changes,
    Upserts,
    Out,
    /// The stream needs the table's watermarks.
    TimedOut,
}

const FLOWS: [(&str, Flow); 5] = [
    ("inserts", Flow::Inserts),
    ("changes", Flow::Changes),
    ("upserts", Flow::Upserts),
    ("out", Flow::Out),
    ("timed-out", Flow::TimedOut),
];

impl Flow {
    /// For the WITH clause of its table.
    pub fn options(self) -> String {
        format!("'connector' = '{NAME}', 'flow' = '{}'", FLOWS[self as usize].0)
    }
}

/// The name of the table, if `node` stands for a stream. That name is also all that ids depend on.
pub fn table_of(node: &Node) -> Option<String> {
    let identity = match &node.kind {
        NodeKind::Source(source) => source.source.identity(),
        NodeKind::Sink(sink) => sink.identity(),
        NodeKind::Operator(_) => return None,
    };
    Some(identity.strip_prefix(NAME)?.strip_prefix(' ')?.to_owned())
}

pub struct Ports {
    /// If so, every stream ends.
    pub is_batch: bool,
}

#[derive(Debug)]
struct Port {
    table: String,
    flow: Flow,
    is_bounded: bool,
}

pub fn misused() -> Error {
    Error::invalid("a stream's table can only be read, and only under the name that `from_stream` gave it")
}

impl Ports {
    fn port(&self, mut table: Table, is_out: bool) -> Result<Arc<Port>> {
        let flow = table.options.take_choice("flow", &FLOWS)?;
        let flow =
            flow.filter(|flow| matches!(flow, Flow::Out | Flow::TimedOut) == is_out).ok_or_else(misused)?;
        table.options.finish("a stream's table")?;
        Ok(Arc::new(Port { table: table.name, flow, is_bounded: self.is_batch }))
    }
}

impl Connector for Ports {
    fn name(&self) -> &'static str {
        NAME
    }

    fn source(&self, table: Table, _: SchemaRef) -> Result<Arc<dyn Source>> {
        Ok(self.port(table, false)?)
    }

    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>> {
        Ok(self.port(table, true)?)
    }
}

impl Source for Port {
    fn identity(&self) -> String {
        format!("{NAME} {}", self.table)
    }

    fn is_bounded(&self) -> bool {
        self.is_bounded
    }

    fn retracts(&self) -> bool {
        self.flow != Flow::Inserts
    }

    fn emits_upserts(&self) -> bool {
        self.flow == Flow::Upserts
    }

    fn enumerator(&self, _: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        Err(misused())
    }

    fn open(&self, _: &Split, _: &TaskContext) -> Result<Box<dyn SplitReader>> {
        Err(misused())
    }
}

impl Sink for Port {
    fn identity(&self) -> String {
        Source::identity(self)
    }

    fn accepts_retractions(&self) -> bool {
        true
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::Ignored
    }

    fn waits_for_watermarks(&self) -> bool {
        self.flow == Flow::TimedOut
    }

    fn writer(&self, _: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        Err(misused())
    }
}

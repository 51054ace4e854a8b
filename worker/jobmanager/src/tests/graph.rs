//! A source, a keyed operator and a sink, of which only the JobManager's parts work.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use weir_dataflow::{
    Attempt, CommitContext, Committer, Discovery, Edge, Enumerator, Error, JobGraph, Node, NodeKind,
    Operator, OperatorContext, OperatorFactory, OperatorId, Partitioning, Result, Sink, SinkWriter, Source,
    SourceNode, Split, SplitReader, TaskContext,
};

use crate::Config;

pub const SOURCE: u64 = 1;
pub const COUNT: u64 = 2;
pub const SINK: u64 = 3;
pub const INTERVAL: Duration = Duration::from_secs(10);

/// Two chains: the source, and the operator with the sink.
pub fn graph(sink: Files) -> JobGraph {
    let node = |id, name: &str, kind, inputs| Node {
        id: OperatorId(id),
        name: name.to_owned(),
        detail: String::new(),
        kind,
        inputs,
        schema: Arc::new(Schema::new(vec![Field::new("key", DataType::Int64, true)])),
        retracts: false,
        most_tasks: None,
    };
    let source = SourceNode { source: Arc::new(OneSplit), computed: Vec::new(), watermarks: None };
    let edge = |from, partitioning| vec![Edge { from, partitioning }];
    let mut graph = JobGraph::new(vec![
        node(SOURCE, "Source orders", NodeKind::Source(source), Vec::new()),
        node(
            COUNT,
            "Count",
            NodeKind::Operator(Arc::new(Keyed("v1"))),
            edge(0, Partitioning::Keyed(vec![0])),
        ),
        node(SINK, "Sink totals", NodeKind::Sink(Arc::new(sink)), edge(1, Partitioning::Forward)),
    ]);
    graph.secrets.add("hunter2", "${PASSWORD}");
    graph
}

/// Unsupervised, at parallelism 2.
pub fn config(process: &str) -> Config {
    Config {
        about: Default::default(),
        job: Ok(Arc::new(graph(Files::default()))),
        revision: String::new(),
        parallelism: None,
        autoscaling: None,
        default_parallelism: 2,
        at_least_once: false,
        retained_checkpoints: None,
        allow_state_loss: false,
        restore: None,
        checkpoint_url: "s3://bucket/job".to_owned(),
        checkpoint_interval: INTERVAL,
        cluster: String::new(),
        process: process.to_owned(),
        supervised: false,
        tls: None,
    }
}

pub fn supervised(process: &str) -> Config {
    Config { supervised: true, ..config(process) }
}

pub fn split(id: &str) -> Split {
    Split { id: id.to_owned(), position: Bytes::new(), weight: 1 }
}

pub fn task_only<T>() -> Result<T> {
    Err(Error::invalid("only a task may call this"))
}

#[derive(Debug)]
struct OneSplit;

impl Source for OneSplit {
    fn identity(&self) -> String {
        "orders".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    fn enumerator(&self, _: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(Self))
    }

    fn open(&self, _: &Split, _: &TaskContext) -> Result<Box<dyn SplitReader>> {
        task_only()
    }
}

impl Enumerator for OneSplit {
    fn discover(&mut self, _: u32) -> BoxFuture<'_, Result<Discovery>> {
        async { Ok(Discovery { splits: vec![split("only")], again: None }) }.boxed()
    }

    fn snapshot(&self) -> Bytes {
        "done".into()
    }
}

/// Keeps state of this layout.
#[derive(Debug)]
pub struct Keyed(pub &'static str);

impl OperatorFactory for Keyed {
    fn state_schema(&self) -> Option<String> {
        Some(self.0.to_owned())
    }

    fn create(&self, _: OperatorContext) -> Result<Box<dyn Operator>> {
        task_only()
    }
}

/// Collects what is committed.
#[derive(Clone, Debug, Default)]
pub struct Files(pub Arc<Mutex<Vec<Bytes>>>);

impl Sink for Files {
    fn identity(&self) -> String {
        "totals".to_owned()
    }

    fn accepts_retractions(&self) -> bool {
        false
    }

    fn writer(&self, _: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        task_only()
    }

    fn committer(&self, _: &CommitContext) -> Result<Option<Box<dyn Committer>>> {
        Ok(Some(Box::new(self.clone())))
    }
}

impl Committer for Files {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        self.0.lock().unwrap().extend_from_slice(prepared);
        async { Ok(()) }.boxed()
    }

    fn sweep(&self, _: Attempt, _: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        async { Ok(()) }.boxed()
    }
}

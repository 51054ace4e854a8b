//! The vocabulary of a weir job: what flows through it, the shape of its graph, and the traits that
//! operators and connectors implement.
//!
//! This crate knows no SQL, no storage engine and no network. Every other worker crate speaks to its
//! neighbours in these terms.

mod barrier;
mod batch;
mod chain;
mod clock;
mod connector;
mod context;
mod dropped;
mod error;
mod explain;
mod graph;
pub mod key;
mod key_group;
mod lists;
mod lookup;
mod mode;
mod operator;
mod options;
pub mod panics;
mod pool;
mod secrets;
mod sink;
mod source;
mod spill;
mod stash;
mod store;
pub mod text;
mod time;
mod trouble;
pub mod types;
pub mod units;

pub use barrier::{Barrier, CheckpointId};
pub use batch::{Batch, ChangeKind};
pub use chain::Chain;
pub use clock::Clock;
pub use connector::{Connector, DEAD_LETTER, RangeFilter, Table, metadata_key, metadata_name};
pub use context::{Attempt, TaskContext};
pub use dropped::Dropped;
pub use error::{Error, ErrorKind, Result};
pub use graph::{
    Alignment, Edge, JobGraph, Node, NodeIndex, NodeKind, OperatorId, Partitioning, RateLimit, SourceNode,
    WatermarkRule,
};
pub use key_group::{KeyGroup, KeyGroupRange, MaxParallelism};
pub use lists::StateList;
pub use lookup::{Lookup, LookupReader, Matches};
pub use mode::{InputSize, Loop, Mode, Round};
pub use operator::{Expression, Operator, OperatorContext, OperatorFactory, Output};
pub use options::Options;
pub use pool::{CachePool, Lease};
pub use secrets::Secrets;
pub use sink::{CommitContext, Committer, KeyUse, Prepared, Sink, SinkWriter};
pub use source::{Backlog, Discovery, Enumerator, Read, Source, Split, SplitReader};
pub use spill::Spill;
pub use stash::Stash;
pub use store::{Found, KeyedStore, Visit};
pub use time::EventTime;
pub use trouble::Trouble;

/// Goes before whatever is written to a terminal, where a job's progress may be showing.
pub const CLEAR_LINE: &str = "\r\x1b[2K";

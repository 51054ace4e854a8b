//! Sources, sinks and formats, under Flink's names and options.
//!
//! Invariant: an option that a connector or its format does not act on is refused by name.

// Formats of messages, and other parts that only Kafka uses.
#![cfg_attr(not(feature = "kafka"), allow(dead_code, unused_imports))]

mod blackhole;
mod datagen;
mod feed;
mod filesystem;
mod fixed_splits;
pub mod format;
mod indexed;
mod jdbc;
#[cfg(feature = "kafka")]
mod kafka;
mod patience;
mod print;
mod socket;
mod stored;
mod tls;
mod upserts;

use std::sync::Arc;

pub use filesystem::Filesystem;
use regex::bytes::Regex;
use weir_dataflow::{Connector, Error, Result, Table};

/// Every connector of this crate.
pub fn builtin() -> Vec<Arc<dyn Connector>> {
    vec![
        Arc::new(blackhole::Blackhole),
        Arc::new(datagen::Datagen),
        Arc::new(Filesystem::from_env()),
        Arc::new(jdbc::Jdbc),
        #[cfg(feature = "kafka")]
        Arc::new(kafka::Kafka { upserts: false }),
        #[cfg(feature = "kafka")]
        Arc::new(kafka::Kafka { upserts: true }),
        Arc::new(print::Print),
        Arc::new(socket::Socket),
    ]
}

fn refuse_partitions(table: &Table, connector: &str) -> Result<()> {
    if table.partition_keys.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("connector '{connector}' has no partitions; remove PARTITIONED BY")))
}

/// Reads an option that holds a regular expression, which must match the whole of a name.
fn whole_name_pattern(text: &str) -> Result<Regex, &'static str> {
    let pattern = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
    pattern.or(Err("expected a regular expression without look-around or back-references"))
}

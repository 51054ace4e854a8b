//! The connectors `kafka` and `upsert-kafka`.
//!
//! One table can be both a source and a sink, so either use checks all of the options.

mod client;
mod layout;
mod properties;
mod sink;
mod source;
mod topics;

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use weir_dataflow::{Connector, Result, Sink, Source, Table};

use self::layout::Layout;
use self::properties::Properties;
use self::sink::{KafkaSink, Writing};
use self::source::{KafkaSource, Reading};
use self::topics::Topics;

pub(crate) struct Kafka {
    pub upserts: bool,
}

/// A table's checked options.
#[derive(Debug)]
struct Settings {
    topics: Topics,
    properties: Properties,
    layout: Layout,
    reading: Reading,
    writing: Writing,
}

impl Kafka {
    fn settings(&self, mut table: Table) -> Result<Arc<Settings>> {
        crate::refuse_partitions(&table, self.name())?;
        let mut options = std::mem::take(&mut table.options);
        let topics = Topics::from_options(&mut options)?;
        let settings = Settings {
            layout: Layout::new(&table, self.upserts, &mut options)?,
            reading: Reading::from_options(&topics, self.upserts, &mut options)?,
            writing: Writing::from_options(self.upserts, &mut options)?,
            properties: Properties::from_options(&mut options)?,
            topics,
        };
        options.finish(format_args!("connector '{}'", self.name()))?;
        Ok(Arc::new(settings))
    }
}

impl Settings {
    fn identity(&self) -> String {
        format!("{} {}", if self.layout.upserts { "upsert-kafka" } else { "kafka" }, self.topics)
    }
}

impl Connector for Kafka {
    fn name(&self) -> &'static str {
        if self.upserts { "upsert-kafka" } else { "kafka" }
    }

    fn tuning_options(&self) -> &'static [&'static str] {
        properties::WITHOUT_EFFECT
    }

    fn metadata(&self, table: Table) -> Result<Vec<(String, DataType)>> {
        Ok(source::metadata(&*self.settings(table)?))
    }

    fn writable_metadata(&self) -> Vec<(String, DataType)> {
        let writable = ["topic", "timestamp", "headers", "header-list"];
        source::record_metadata().filter(|(key, _)| writable.contains(&key.as_str())).collect()
    }

    fn source(&self, table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(KafkaSource::new(self.settings(table)?, wanted)?))
    }

    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>> {
        let metadata = table.written_metadata.clone();
        Ok(Arc::new(KafkaSink::new(self.settings(table)?, metadata)?))
    }
}

//! The connector `jdbc`, for PostgreSQL, whose protocol it speaks without a Java driver.
//!
//! Invariant: a statement's text holds only names that the database's catalog gave, quoted. All else is bound.

mod address;
mod cache;
mod catalog;
mod database;
mod lookup;
mod rows;
mod scan;
mod sink;
mod tls;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use weir_dataflow::{Connector, Lookup, Result, Sink, Source, Table};

use cache::Caching;
use database::Database;
use rows::Shape;
use scan::Partitions;

pub(crate) struct Jdbc;

/// One table may be scanned, looked up and written, so each use takes the options of all three.
struct Settings {
    database: Arc<Database>,
    partitions: Option<Partitions>,
    caching: Option<Caching>,
}

impl Settings {
    fn of(table: Table) -> Result<Self> {
        crate::refuse_partitions(&table, "jdbc")?;
        let mut options = table.options;
        let settings = Self {
            database: Arc::new(Database::from_options(&mut options)?),
            partitions: options.within("scan.partition.", Partitions::from_options)?,
            caching: Caching::from_options(&mut options)?,
        };
        options.finish("connector 'jdbc'").map(|()| settings)
    }
}

impl Connector for Jdbc {
    fn name(&self) -> &'static str {
        "jdbc"
    }

    fn tuning_options(&self) -> &'static [&'static str] {
        &[
            "driver",
            "filter.handling.policy",
            "lookup.max-retries",
            "scan.auto-commit",
            "scan.fetch-size",
            "sink.buffer-flush.interval",
            "sink.buffer-flush.max-rows",
            "sink.max-retries",
        ]
    }

    fn source(&self, table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        let Settings { database, partitions, .. } = Settings::of(table)?;
        Ok(Arc::new(scan::Scan { database, partitions, shape: Shape::new(wanted)? }))
    }

    fn lookup(&self, table: Table, wanted: SchemaRef, keys: Vec<usize>) -> Result<Arc<dyn Lookup>> {
        let Settings { database, caching, .. } = Settings::of(table)?;
        Ok(Arc::new(lookup::Finder::new(database, Shape::new(wanted)?, &keys, caching)?))
    }

    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>> {
        let (shape, key) = (Shape::new(table.schema.clone())?, table.primary_key.clone());
        Ok(Arc::new(sink::Target::new(Settings::of(table)?.database, shape, key)?))
    }
}

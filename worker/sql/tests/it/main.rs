//! Scripts beside their plans or their errors, planned against a connector that does nothing.

mod aggregates;
mod batch_joins;
mod batch_mode;
mod connectors;
mod functions;
mod identity;
mod joins;
mod limits;
mod over;
mod plans;
mod ranking;
mod recognize;
mod refusals;
mod secrets;
mod tables;
mod time;
mod timed_joins;
mod windows;

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use weir_dataflow::{
    Connector, Enumerator, Error, KeyUse, Result, Sink, SinkWriter, Source, Split, SplitReader, Table,
    TaskContext, types,
};
use weir_sql::{Environment, Plan, SqlError};

/// Takes the options `path`, `changelog` and `password`. A sink whose path is `timed` waits for watermarks,
/// and one whose path is `upserted` upserts. A source whose path is `ranged` skips ranges, and
/// one whose path is `endless` is unbounded.
struct Inert;

#[derive(Debug)]
struct Endpoint {
    path: String,
    changelog: bool,
}

impl Endpoint {
    fn of(mut table: Table) -> Result<Arc<Self>> {
        let path = table.options.take("path").unwrap_or(table.name);
        let changelog = table.options.take_bool("changelog")?.unwrap_or(false);
        let password = table.options.take("password");
        table.options.finish("connector 'inert'")?;
        if path.starts_with("bad") {
            // As a careless library would.
            return Err(Error::invalid(format!("cannot use {path} with {}", password.unwrap_or_default())));
        }
        Ok(Arc::new(Self { path, changelog }))
    }
}

impl Connector for Inert {
    fn name(&self) -> &'static str {
        "inert"
    }

    fn metadata(&self, _: Table) -> Result<Vec<(String, DataType)>> {
        Ok(vec![("offset".into(), DataType::Int64), ("timestamp".into(), types::timestamp(3, true))])
    }

    fn source(&self, table: Table, _: SchemaRef) -> Result<Arc<dyn Source>> {
        Ok(Endpoint::of(table)?)
    }

    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>> {
        Ok(Endpoint::of(table)?)
    }
}

impl Source for Endpoint {
    fn identity(&self) -> String {
        self.path.clone()
    }

    fn is_bounded(&self) -> bool {
        self.path != "endless"
    }

    fn retracts(&self) -> bool {
        self.changelog
    }

    fn skips_ranges(&self) -> bool {
        self.path == "ranged"
    }

    fn enumerator(&self, _: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        Err(Error::invalid("planning must not read"))
    }

    fn open(&self, _: &Split, _: &TaskContext) -> Result<Box<dyn SplitReader>> {
        Err(Error::invalid("planning must not read"))
    }
}

impl Sink for Endpoint {
    fn identity(&self) -> String {
        self.path.clone()
    }

    fn accepts_retractions(&self) -> bool {
        self.changelog
    }

    fn key_use(&self) -> KeyUse {
        if self.path == "upserted" { KeyUse::Upserted } else { KeyUse::Logged }
    }

    fn waits_for_watermarks(&self) -> bool {
        self.path == "timed"
    }

    fn writer(&self, _: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        Err(Error::invalid("planning must not write"))
    }
}

/// On one line, so that the script under test starts on line 2.
const TABLES: &str = "\
    CREATE TABLE orders (id BIGINT, item STRING, units INT, price DECIMAL(10, 2), ts TIMESTAMP(3), \
        WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH ('connector' = 'inert'); \
    CREATE TABLE events (kind INT, bid ROW<price BIGINT, url STRING, `at` TIMESTAMP(3), \
        buyer ROW<name STRING, city STRING>>, sale ROW<total BIGINT, `at` TIMESTAMP(3)>, \
        ts AS COALESCE(bid.`at`, sale.`at`), WATERMARK FOR ts AS ts) WITH ('connector' = 'inert'); \
    CREATE TABLE totals (item STRING, n BIGINT) WITH ('connector' = 'inert', 'changelog' = 'true'); \
    CREATE TABLE appended (item STRING, n BIGINT) WITH ('connector' = 'inert');\n";

fn plan_alone(script: &str) -> Result<Plan, SqlError> {
    let variable = |name: &str| (name == "TOKEN").then(|| "s3cr3t'); --".to_owned());
    weir_sql::plan(script, &Environment { connectors: &[Arc::new(Inert)], variable: &variable })
}

fn plan(script: &str) -> Result<Plan, SqlError> {
    plan_alone(&format!("{TABLES}{script}"))
}

/// The plan, or the error.
fn outcome(script: &str) -> String {
    plan(script).map_or_else(|error| format!("{error}\n"), |plan| plan.explain())
}

/// Each line of `scripts`, and under it its error.
fn refusals(scripts: &str) -> String {
    let refusal = |script: &str| format!("{script}\n  {}\n", plan(script).expect_err(script));
    scripts.lines().map(str::trim).filter(|line| !line.is_empty()).map(refusal).collect()
}

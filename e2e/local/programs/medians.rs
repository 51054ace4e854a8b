//! Reads sales from Kafka, and upserts each item's median and latest time to PostgreSQL and to a second topic.
//! With `--audit` it prints the changes that this topic holds instead.

use chrono::{DateTime, Utc};
use clap::Parser;
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::table::{AggregateFunction, call, col};
use weir::{Change, Job, Result, Settings};

#[derive(Parser)]
struct Flags {
    #[arg(long)]
    audit: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sale {
    item: String,
    units: i32,
    at: DateTime<Utc>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Median {
    item: String,
    median: i32,
    latest: DateTime<Utc>,
}

fn main() -> Result<()> {
    let Flags { audit, settings } = Flags::parse();
    let job = Job::new(settings);
    let kafka = |kind| Connector::new(kind).option("properties.bootstrap.servers", "${BROKERS}");
    let medians = kafka("upsert-kafka").option("topic", "${MEDIANS}").primary_key(["item"]);
    let medians = medians.option("key.format", "raw").option("value.format", "json");
    if audit {
        job.source::<Change<Median>>(medians.option("scan.bounded.mode", "latest-offset").changelog())
            .map(|change| change.map(|row| row.median))
            .print();
        return job.run().map(drop);
    }

    let sales =
        kafka("kafka").option("topic", "${SALES}").option("format", "json").metadata("at", "timestamp");
    let sales = job.source::<Sale>(sales.option("scan.startup.mode", "earliest-offset"));
    let median = AggregateFunction::new(
        |all: &mut Vec<i32>, units: i32| {
            all.insert(all.partition_point(|&known| known < units), units);
            Ok(())
        },
        |all| Ok(all.get(all.len() / 2).copied()),
    );
    let tables = job.tables();
    tables.aggregate_function("median", median);
    let changes = tables
        .from_stream("sales", &sales)
        .group_by([col("item")])
        .select([
            col("item"),
            call("median", [col("units")]).alias("median"),
            col("at").max().alias("latest"),
        ])
        .to_changelog::<Median>();
    let database = Connector::new("jdbc").option("url", "${URL}").option("table-name", "medians");
    let database = database.option("username", "weir").secret_option("password", std::env::var("PASSWORD")?);
    changes.sink(database.primary_key(["item"]).changelog());
    changes.sink(medians.changelog());
    job.run().map(drop)
}

//! Counts each site's distinct visitors for each day in UTC.
//!
//! It reads JSON lines such as `{"site": "shop", "visitor": 7, "at": "2026-03-01 09:30:00"}`. A first window keeps
//! one visit for each visitor, and a second counts those. So a busy site's visitors spread over all tasks, and
//! need not fit in memory.

use std::time::Duration;

use chrono::{NaiveDate, NaiveDateTime};
use clap::Parser;
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::window::Tumbling;
use weir::{Job, Result, Settings, Watermarks};

const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Parser)]
struct Args {
    /// The folder or URL of the visits
    input: String,
    /// The folder or URL for the counts
    output: String,
    /// Keep looking for new files
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Visit {
    site: String,
    visitor: i64,
    at: NaiveDateTime,
}

#[derive(Clone, Serialize, Deserialize)]
struct Visitors {
    site: String,
    day: NaiveDate,
    visitors: i64,
}

fn main() -> Result<()> {
    let Args { input, output, watch, settings } = Args::parse();
    let files = |path| Connector::new("filesystem").option("path", path).option("format", "json");
    let input = if watch { files(input).option("source.monitor-interval", "1 s") } else { files(input) };

    let job = Job::new(settings);
    let watermarks = Watermarks::new(|visit: &Visit| visit.at).out_of_order_by(Duration::from_secs(600));
    job.timed_source(input, watermarks)
        .key_by(|visit| (visit.site.clone(), visit.visitor))
        .window(Tumbling::of(DAY))
        .reduce(|first, _| first)
        .id("first visits")
        .map(|first| Visitors { day: first.value.at.date(), site: first.value.site, visitors: 1 })
        .key_by(|counted| counted.site.clone())
        .window(Tumbling::of(DAY))
        .reduce(|sum, more| Visitors { visitors: sum.visitors + more.visitors, ..sum })
        .id("visitors")
        .map(|counted| counted.value)
        .sink(files(output));
    job.run().map(drop)
}

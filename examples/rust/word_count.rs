//! Counts the words that come over a socket, in windows of five seconds.
//!
//! Start `nc -lk 9999` and type into it, then `cargo run --example word_count`.

use std::time::Duration;

use clap::Parser;
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::window::Tumbling;
use weir::{Job, Result, Settings};

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    #[arg(long, default_value = "9999")]
    port: String,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Line {
    text: String,
}

fn main() -> Result<()> {
    let Args { host, port, settings } = Args::parse();
    let job = Job::new(settings);
    let socket =
        Connector::new("socket").option("hostname", host).option("port", port).option("format", "raw");
    job.source(socket)
        .flat_map(|line: Line| {
            Vec::from_iter(line.text.split_whitespace().map(|word| (word.to_lowercase(), 1)))
        })
        .key_by(|(word, _)| word.clone())
        .window(Tumbling::of(Duration::from_secs(5)).in_processing_time())
        .reduce(|(word, sum), (_, count)| (word, sum + count))
        .id("counts")
        .map(|counted| counted.value)
        .print();
    job.run().map(drop)
}

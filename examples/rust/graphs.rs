//! Measures a road network: each town's rank, component, triangles and distance from one town.
//!
//! It reads JSON lines such as `{"from": 1, "to": 2, "km": 7.5}`, and writes a folder for each measure.

use clap::Parser;
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::{Data, Job, Result, Settings, Stream};
use weir_graph::{Edge, Graph, PageRank};

#[derive(Parser)]
struct Args {
    /// The folder or URL of the roads
    roads: String,
    /// The folder or URL for the results
    output: String,
    /// The folder or URL of all towns, such as {"town": 1} (default: those that have a road)
    #[arg(long)]
    towns: Option<String>,
    /// The town to measure distances from
    #[arg(long, default_value_t = 0)]
    start: i64,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Town {
    town: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Road {
    from: i64,
    to: i64,
    km: f64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Measure<T> {
    town: i64,
    value: T,
}

fn files(path: &str) -> Connector {
    Connector::new("filesystem").option("path", path).option("format", "json")
}

fn write<T: Data>(measures: &Stream<(i64, T)>, path: &str) {
    measures.map(|(town, value)| Measure { town, value }).sink(files(path));
}

fn main() -> Result<()> {
    let Args { roads, output, towns, start, settings } = Args::parse();
    let job = Job::new(Settings { batch: true, ..settings });
    let roads =
        job.source(files(&roads)).map(|Road { from, to, km }| Edge { source: from, target: to, value: km });
    let graph = match towns {
        Some(towns) => Graph::new(&job.source(files(&towns)).map(|Town { town }| (town, ())), &roads),
        None => Graph::from_edges(&roads),
    };
    write(&graph.page_rank(PageRank::default()), &format!("{output}/rank"));
    write(&graph.connected_components(), &format!("{output}/component"));
    write(&graph.triangles_by_vertex(), &format!("{output}/triangles"));
    write(&graph.shortest_paths(start, |km| *km), &format!("{output}/distance"));
    job.run().map(drop)
}

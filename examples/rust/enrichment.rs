//! Adds each order's country, which it asks a web service for, with many requests in flight.
//!
//! It reads JSON lines such as `{"id": 1, "customer": 42}`, and expects `SERVICE/42` to answer with the country.

use std::time::Duration;

use clap::Parser;
use reqwest::{Client, StatusCode};
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::{Job, Requests, Result, Settings};

#[derive(Parser)]
struct Args {
    /// The folder or URL of the orders
    input: String,
    /// The folder or URL for the results
    output: String,
    /// Such as http://customers/country
    service: String,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Order {
    id: i64,
    customer: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Enriched {
    id: i64,
    /// Absent for a customer that the service does not know.
    country: Option<String>,
}

async fn enrich(client: Client, url: String, id: i64) -> Result<Enriched> {
    let response = client.get(url).send().await?;
    if response.status() == StatusCode::NOT_FOUND {
        return Ok(Enriched { id, country: None });
    }
    Ok(Enriched { id, country: Some(response.error_for_status()?.text().await?) })
}

fn main() -> Result<()> {
    let Args { input, output, service, settings } = Args::parse();
    let files = |path| Connector::new("filesystem").option("path", path).option("format", "json");
    let client = Client::builder().build()?;
    let requests =
        Requests::ordered(32).timeout(Duration::from_secs(5)).retries(4, Duration::from_millis(50));

    let job = Job::new(settings);
    job.source(files(input))
        .map_async(requests, move |order: Order| {
            enrich(client.clone(), format!("{service}/{}", order.customer), order.id)
        })
        .id("countries")
        .sink(files(output));
    job.run().map(drop)
}

//! Learns from customers, saves the models, and applies them in a later job.
//!
//! It reads JSON lines such as `{"id": 7, "features": [34, 1250.5], "spent": 81.2, "left": 0}`.

use clap::{Parser, Subcommand};
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::{Job, Result, Settings, Stream};
use weir_ml::{
    Centres, Estimator, KMeans, Linear, LinearRegression, Logistic, LogisticRegression, MinMaxScaler,
    OnlineLogisticRegression, Pipeline, Sample, Scaling, StandardScaler, Transformer,
};

#[derive(Parser)]
struct Args {
    /// The folder or URL of the customers
    customers: String,
    /// The folder or URL of the models
    models: String,
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Fit three models in batch mode, and save them
    Fit,
    /// Load those, and write what they predict for each customer
    Predict { output: String },
    /// Keep learning who leaves from each new file, and save that model at each checkpoint
    Follow,
}

#[derive(Clone, Serialize, Deserialize)]
struct Customer {
    id: i64,
    features: Vec<f64>,
    spent: Option<f64>,
    left: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Prediction {
    id: i64,
    segment: u64,
    spends: f64,
    leaves: f64,
}

fn files(path: &str) -> Connector {
    Connector::new("filesystem").option("path", path).option("format", "json")
}

fn samples(customers: &Stream<Customer>, label: fn(&Customer) -> Option<f64>) -> Stream<Sample> {
    customers.map(move |customer| Sample { label: label(&customer), features: customer.features })
}

fn main() -> Result<()> {
    let Args { customers, models, settings, task } = Args::parse();
    let job = Job::new(Settings { batch: settings.batch || matches!(task, Task::Fit), ..settings });
    let model = |name| format!("{models}/{name}.json");
    match task {
        Task::Fit => {
            let customers = job.source(files(&customers));
            let (spending, leaving) = (samples(&customers, |it| it.spent), samples(&customers, |it| it.left));
            MinMaxScaler.then(KMeans::new(3, 1)).fit(&spending).save(&model("segments"))?;
            LinearRegression::default().fit(&spending).save(&model("spending"))?;
            StandardScaler.then(LogisticRegression::default()).fit(&leaving).save(&model("leaving"))?;
        }
        Task::Predict { output } => {
            let segments = Pipeline::<Scaling, Centres>::load(&model("segments"))?;
            let spending = Linear::load(&model("spending"))?;
            let leaving = Pipeline::<Scaling, Logistic>::load(&model("leaving"))?;
            let predictions =
                job.source(files(&customers)).try_map(move |Customer { id, features, .. }| {
                    let (spends, leaves) = (spending.transform(&features)?, leaving.transform(&features)?);
                    Ok(Prediction { id, segment: segments.transform(&features)? as u64, spends, leaves })
                });
            predictions.sink(files(&output));
        }
        Task::Follow => {
            let customers = job.source(files(&customers).option("source.monitor-interval", "200 ms"));
            let learner = OnlineLogisticRegression { publish_every: 100, ..Default::default() };
            learner.learn("leaving", &samples(&customers, |it| it.left)).save(&model("online"))?;
        }
    }
    job.run().map(drop)
}

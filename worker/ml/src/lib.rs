//! Models that are fitted to the streams of a [`weir`] job, saved, and applied to other streams.
//!
//! An [`Estimator`] is fitted to [`Sample`]s in batch mode, and gives a [`Transformer`]: its model. Estimators chain
//! into a [`Pipeline`]. [`OnlineLogisticRegression`] learns from a stream without end instead.
//!
//! ```no_run
//! use weir::{Job, Settings, Stream};
//! use weir_ml::{Estimator, Logistic, LogisticRegression, Pipeline, Sample, Scaling, StandardScaler, Transformer};
//!
//! /// In a job in batch mode.
//! fn train(samples: &Stream<Sample>) -> weir::Result<()> {
//!     StandardScaler.then(LogisticRegression::default()).fit(samples).save("s3://shop/churn.json")
//! }
//!
//! /// In any later job.
//! fn chances(customers: &Stream<Vec<f64>>) -> weir::Result<Stream<f64>> {
//!     let model = Pipeline::<Scaling, Logistic>::load("s3://shop/churn.json")?;
//!     Ok(customers.try_map(move |features| model.transform(&features)))
//! }
//! ```

#![warn(missing_docs)]

mod k_means;
mod least_squares;
mod linear;
mod logistic;
mod online;
mod pipeline;
mod sample;
mod saving;
mod scaling;
mod seeding;
mod summary;

pub use k_means::{Centres, KMeans};
pub use linear::{Linear, LinearRegression};
pub use logistic::{Logistic, LogisticRegression};
pub use online::{Learning, OnlineLogisticRegression};
pub use pipeline::{Estimator, Fitted, Fixed, Pipeline, Transformer};
pub use sample::Sample;
pub use scaling::{MinMaxScaler, Scaling, StandardScaler};

//! The two roles, and how they chain.

use serde::{Deserialize, Serialize};
use weir::{Data, Result, Stream};

use crate::{Sample, saving};

/// Computes something from one row's features. Every model is one.
pub trait Transformer: Data {
    /// Other features, or a prediction.
    type Out: Data;

    /// Names the type in a saved file, so that no other type loads that.
    fn kind() -> String;

    /// Fails for features of the wrong number, or that are not finite.
    fn transform(&self, features: &[f64]) -> Result<Self::Out>;

    /// Reads what [`Fitted::save`] has written, and blocks meanwhile. Every process of a job reads for itself, so
    /// give a new model a new name.
    fn load(location: &str) -> Result<Self> {
        saving::load(location)
    }
}

/// Learns a [`Transformer`] from all of a stream, in batch mode.
pub trait Estimator: Sized {
    /// What it learns.
    type Model: Transformer;

    /// Adds the steps that learn to the job of `samples`. Bad samples or settings fail that job.
    #[track_caller]
    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Self::Model>;

    /// Has `next` learn from the features that this one's model gives.
    fn then<Next: Estimator>(self, next: Next) -> Pipeline<Self, Next>
    where
        Self::Model: Transformer<Out = Vec<f64>>,
    {
        Pipeline { first: self, next }
    }
}

/// A model that the job will have learnt.
#[derive(Clone)]
#[must_use = "a model is lost unless it is saved or applied"]
pub struct Fitted<M>(Stream<M>);

impl<M: Transformer> Fitted<M> {
    /// For an estimator of your own. `model` must have exactly one record.
    pub fn new(model: Stream<M>) -> Self {
        Self(model)
    }

    /// The model, as a stream of one record.
    pub fn stream(&self) -> &Stream<M> {
        &self.0
    }

    /// Pairs each record of the same job with what the model makes of its `features`.
    #[track_caller]
    pub fn apply<T: Data>(
        &self,
        records: &Stream<T>,
        features: impl Fn(&T) -> Vec<f64> + Send + Sync + 'static,
    ) -> Stream<(T, M::Out)> {
        records.map_with(&self.0, move |record, model| {
            only(model)?.transform(&features(&record)).map(|result| (record, result))
        })
    }

    /// Has the job write the model to a local path or a URL, such as `s3://bucket/model.json`, when it commits its
    /// output. That replaces any file there.
    #[track_caller]
    pub fn save(&self, location: &str) -> Result<()> {
        saving::save(&self.0, location)
    }
}

fn only<M>(models: &[M]) -> Result<&M> {
    match models {
        [model] => Ok(model),
        _ => Err(weir::invalid(format!("an estimator has given {} models; it must give one", models.len()))),
    }
}

/// Two estimators in a row, made by [`Estimator::then`], or else their two models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pipeline<First, Next> {
    /// Turns features into other features.
    pub first: First,
    /// Gets those.
    pub next: Next,
}

impl<First: Transformer<Out = Vec<f64>>, Next: Transformer> Transformer for Pipeline<First, Next> {
    type Out = Next::Out;

    fn kind() -> String {
        format!("({} then {})", First::kind(), Next::kind())
    }

    fn transform(&self, features: &[f64]) -> Result<Next::Out> {
        self.next.transform(&self.first.transform(features)?)
    }
}

impl<First, Next: Estimator> Estimator for Pipeline<First, Next>
where
    First: Estimator<Model: Transformer<Out = Vec<f64>>>,
{
    type Model = Pipeline<First::Model, Next::Model>;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Self::Model> {
        let first = self.first.fit(samples).0;
        let transformed = samples.map_with(&first, |sample, first| {
            Ok(Sample { features: only(first)?.transform(&sample.features)?, ..sample })
        });
        let next = self.next.fit(&transformed).0;
        Fitted(next.map_with(&first, |next, first| Ok(Pipeline { first: only(first)?.clone(), next })))
    }
}

/// Puts a transformer that has nothing to learn, such as one of your own, into a pipeline.
#[derive(Clone, Debug)]
pub struct Fixed<T>(pub T);

impl<T: Transformer> Estimator for Fixed<T> {
    type Model = T;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<T> {
        Fitted(samples.fold(self.0.clone(), |_, _| Ok(()), |_, _| Ok(())))
    }
}

//! Linear regression, solved exactly in one pass.

use serde::{Deserialize, Serialize};
use weir::{Result, Stream};

use crate::least_squares::{Sums, dot};
use crate::sample::{check, check_results, check_setting};
use crate::{Estimator, Fitted, Sample, Transformer};

/// Learns the [`Linear`] model with the least sum of squared errors, for up to 1,000 features. Without a penalty, a
/// feature that follows from those before it gets the weight 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinearRegression {
    /// The penalty for the sum of the squared weights, which makes it ridge regression. 0 by default.
    pub l2: f64,
}

/// Predicts a number: the intercept, plus each feature times its weight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    /// One for each feature.
    pub weights: Vec<f64>,
    /// The prediction where all features are 0.
    pub intercept: f64,
}

impl Linear {
    pub(crate) fn zero(width: usize) -> Self {
        Self { weights: vec![0.0; width], intercept: 0.0 }
    }
}

impl Estimator for LinearRegression {
    type Model = Linear;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Linear> {
        let Self { l2 } = *self;
        let add = |sums: &mut Sums, sample: Sample| {
            sample.target().and_then(|target| sums.add(sample.features, target, 1.0))
        };
        let sums = samples.fold(Sums::default(), add, Sums::merge);
        Fitted::new(sums.try_map(move |sums| check_setting("l2", l2).and_then(|()| sums.solve(l2))))
    }
}

impl Transformer for Linear {
    type Out = f64;

    fn kind() -> String {
        "linear".into()
    }

    fn transform(&self, features: &[f64]) -> Result<f64> {
        check(features, self.weights.len())?;
        let prediction = self.intercept + dot(&self.weights, features);
        check_results([prediction]).map(|()| prediction)
    }
}

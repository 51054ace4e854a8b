//! Brings features to a common scale.

use serde::{Deserialize, Serialize};
use weir::{Result, Stream};

use crate::sample::{check, check_results, check_widths};
use crate::summary::{Summary, rounding};
use crate::{Estimator, Fitted, Sample, Transformer};

/// Learns to give each feature the mean 0 and the variance 1. One that is constant is only shifted.
#[derive(Clone, Copy, Debug)]
pub struct StandardScaler;

/// Learns to make each feature's least value 0, and its greatest 1. One that is constant is only shifted.
#[derive(Clone, Copy, Debug)]
pub struct MinMaxScaler;

/// Subtracts from each feature its offset, and then divides by its scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// One for each feature.
    pub offsets: Vec<f64>,
    /// One for each feature.
    pub scales: Vec<f64>,
}

impl Scaling {
    fn new(offsets: impl Iterator<Item = f64>, spreads: impl Iterator<Item = f64>) -> Self {
        let scaled = |(offset, spread)| (offset, if spread > rounding(offset) { spread } else { 1.0 });
        let (offsets, scales) = offsets.zip(spreads).map(scaled).unzip();
        Self { offsets, scales }
    }
}

impl Estimator for StandardScaler {
    type Model = Scaling;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Scaling> {
        let scaling = |all: Summary| {
            Scaling::new(all.features.iter().map(|it| it.mean), all.variances().map(f64::sqrt))
        };
        Fitted::new(Summary::of(samples).map(scaling))
    }
}

impl Estimator for MinMaxScaler {
    type Model = Scaling;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Scaling> {
        Fitted::new(Summary::of(samples).map(|Summary { features, .. }| {
            Scaling::new(features.iter().map(|it| it.least), features.iter().map(|it| it.most - it.least))
        }))
    }
}

impl Transformer for Scaling {
    type Out = Vec<f64>;

    fn kind() -> String {
        "scaling".into()
    }

    fn transform(&self, features: &[f64]) -> Result<Vec<f64>> {
        check(features, self.offsets.len())?;
        check_widths(features.len(), self.scales.len())?;
        let steps = features.iter().zip(&self.offsets).zip(&self.scales);
        let scaled = Vec::from_iter(steps.map(|((feature, offset), scale)| (feature - offset) / scale));
        check_results(scaled.iter().copied()).map(|()| scaled)
    }
}

//! A first pass over the samples, which checks them and measures each feature.

use serde::{Deserialize, Serialize};
use weir::{Result, Stream};

use crate::Sample;
use crate::sample::{check, check_results, check_widths, require};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    count: f64,
    pub features: Vec<Spread>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Spread {
    pub least: f64,
    pub most: f64,
    pub mean: f64,
    /// Of the distances from the mean. Those of the values would lose the digits of a feature far from zero.
    squares: f64,
}

impl Summary {
    /// Exactly one record. The job fails if there is no sample, or a bad one.
    #[track_caller]
    pub fn of(samples: &Stream<Sample>) -> Stream<Self> {
        let add = |all: &mut Self, Sample { features, .. }| {
            check(&features, features.len())?;
            let spreads =
                features.into_iter().map(|it| Spread { least: it, most: it, mean: it, squares: 0.0 });
            all.merge(Self { count: 1.0, features: spreads.collect() })
        };
        samples.fold(Self::default(), add, Self::merge).try_map(|all| {
            require(all.count > 0.0, || NO_SAMPLES)?;
            check_results(all.features.iter().flat_map(|it| [it.mean, it.squares])).map(|()| all)
        })
    }

    pub fn variances(&self) -> impl Iterator<Item = f64> {
        self.features.iter().map(|feature| feature.squares / self.count)
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        if self.count == 0.0 {
            *self = other;
            return Ok(());
        }
        check_widths(other.features.len(), self.features.len())?;
        let share = other.count / (self.count + other.count);
        for (own, other) in self.features.iter_mut().zip(other.features) {
            let gap = other.mean - own.mean;
            own.squares += other.squares + gap * gap * self.count * share;
            own.mean += gap * share;
            (own.least, own.most) = (own.least.min(other.least), own.most.max(other.most));
        }
        self.count += other.count;
        Ok(())
    }
}

pub(crate) const NO_SAMPLES: &str = "there are no samples to learn from; check the input and its filters";

/// A feature of this size that varies by no more counts as constant.
pub(crate) fn rounding(size: f64) -> f64 {
    10.0 * f64::EPSILON * size.abs()
}

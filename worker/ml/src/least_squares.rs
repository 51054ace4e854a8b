//! Weighted least squares, from sums that tasks gather apart and then merge.
//!
//! Invariant: products are taken of the distances from the running mean, so a feature far from zero keeps its
//! digits, and the intercept needs no column.

use serde::{Deserialize, Serialize};
use weir::Result;

use crate::Linear;
use crate::sample::{check, check_results, check_widths, require};
use crate::summary::{NO_SAMPLES, rounding};

/// A row costs the square of this.
const MOST_FEATURES: usize = 1000;
/// A feature that the earlier ones explain but for this share of its variance adds nothing.
const DEPENDENT: f64 = 1e-12;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    weight: f64,
    /// Of each feature, and then of the target.
    means: Vec<f64>,
    /// Row `i` has the products of column `i` with those up to it.
    products: Vec<Vec<f64>>,
}

impl Sums {
    /// The `weight` is above zero.
    pub fn add(&mut self, mut features: Vec<f64>, target: f64, weight: f64) -> Result<()> {
        check(&features, features.len())?;
        require(features.len() <= MOST_FEATURES, || {
            format!(
                "a row has {} features, and a regression takes {MOST_FEATURES}; use fewer",
                features.len()
            )
        })?;
        features.push(target);
        self.merge(Self { weight, means: features, products: Vec::new() })
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        if self.means.is_empty() {
            self.means.clone_from(&other.means);
            self.products = (1..=other.means.len()).map(|length| vec![0.0; length]).collect();
        }
        check_widths(other.means.len() - 1, self.means.len() - 1)?;
        let share = other.weight / (self.weight + other.weight);
        let mut gaps = other.means;
        for (gap, mean) in gaps.iter_mut().zip(&mut self.means) {
            *gap -= *mean;
            *mean += *gap * share;
        }
        for (row, gap) in self.products.iter_mut().zip(&gaps) {
            add_times(row, gap * self.weight * share, &gaps);
        }
        self.products.iter_mut().zip(&other.products).for_each(|(row, other)| add_times(row, 1.0, other));
        self.weight += other.weight;
        Ok(())
    }

    /// The model with the least sum of weighted squared errors and `l2` times its squared weights.
    pub fn solve(self, l2: f64) -> Result<Linear> {
        let Self { mut means, products: mut lower, weight } = self;
        let mean_target = means.pop().ok_or_else(|| weir::invalid(NO_SAMPLES))?;
        check_results(lower.iter().flatten().copied())?;
        // Cholesky's method. It turns the target's row into the right side of the last, triangular system.
        for row in 0..lower.len() {
            let (above, below) = lower.split_at_mut(row);
            let own = &mut below[0];
            for (column, earlier) in above.iter().enumerate() {
                own[column] = divided(own[column] - dot(&own[..column], earlier), earlier[column]);
            }
            let whole = own[row] + l2;
            let rest = whole - dot(&own[..row], own);
            let noise = means.get(row).map_or(0.0, |&mean| weight * rounding(mean).powi(2));
            own[row] = if rest > noise.max(whole * DEPENDENT) { rest.sqrt() } else { 0.0 };
        }
        let mut weights = lower.pop().unwrap_or_default();
        weights.pop();
        for (column, row) in lower.iter().enumerate().rev() {
            let weight = divided(weights[column], row[column]);
            weights[column] = weight;
            add_times(&mut weights[..column], -weight, row);
        }
        let intercept = mean_target - dot(&weights, &means);
        check_results(weights.iter().copied().chain([intercept])).map(|()| Linear { weights, intercept })
    }
}

/// A feature that adds nothing has the pivot 0, and gets the weight 0.
fn divided(number: f64, pivot: f64) -> f64 {
    if pivot > 0.0 { number / pivot } else { 0.0 }
}

/// As far as the shorter goes.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// As far as the shorter goes.
pub(crate) fn add_times(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

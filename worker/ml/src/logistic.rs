//! Logistic regression by Newton's method, each step of which is a weighted linear regression.
//!
//! Invariant: the best model so far never gets worse. A step that would make it so is halved.

use serde::{Deserialize, Serialize};
use weir::{Result, Stream};

use crate::least_squares::{Sums, dot};
use crate::sample::{check_setting, require};
use crate::summary::Summary;
use crate::{Estimator, Fitted, Linear, Sample, Transformer};

/// Keeps a sample that the model is sure of from a division by zero. It changes the steps, and not where they end.
const LEAST_CURVATURE: f64 = 1e-10;

/// Learns a [`Logistic`] model from the labels 0 and 1, for up to 1,000 features. It minimises the sum of the
/// samples' log losses, plus half of `l2` times the sum of the squared weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogisticRegression {
    /// The penalty for large weights. 1 by default.
    pub l2: f64,
    /// It ends after a round that changes that sum by no more. 1e-8 by default, and relative to a sum above 1.
    pub tolerance: f64,
    /// It also ends after so many rounds, of which the first only measures the start. 100 by default.
    pub most_rounds: u32,
}

impl Default for LogisticRegression {
    fn default() -> Self {
        Self { l2: 1.0, tolerance: 1e-8, most_rounds: 100 }
    }
}

/// Predicts the chance of the label 1. The [`Linear`] model gives the logarithm of its odds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logistic(pub Linear);

impl Transformer for Logistic {
    type Out = f64;

    fn kind() -> String {
        "logistic".into()
    }

    fn transform(&self, features: &[f64]) -> Result<f64> {
        self.0.transform(features).map(chance)
    }
}

fn chance(log_odds: f64) -> f64 {
    1.0 / (1.0 + (-log_odds).exp())
}

#[derive(Clone, Serialize, Deserialize)]
struct Search {
    /// The next round measures this.
    trial: Linear,
    best: Linear,
    /// What is minimised, for the best.
    cost: f64,
    has_converged: bool,
}

/// What the samples say about a trial.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Verdict {
    sums: Sums,
    loss: f64,
    /// How many have each label.
    labels: [u64; 2],
}

impl Verdict {
    fn add(&mut self, (sample, log_odds): (Sample, f64)) -> Result<()> {
        let (label, chance) = (sample.class()?, chance(log_odds));
        let against = if label == 1.0 { -log_odds } else { log_odds };
        self.loss += against.max(0.0) + (-against.abs()).exp().ln_1p();
        self.labels[label as usize] += 1;
        let curvature = (chance * (1.0 - chance)).max(LEAST_CURVATURE);
        self.sums.add(sample.features, log_odds + (label - chance) / curvature, curvature)
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.loss += other.loss;
        self.labels = [0, 1].map(|label| self.labels[label] + other.labels[label]);
        self.sums.merge(other.sums)
    }
}

impl LogisticRegression {
    fn step(self, Search { trial, best, cost: least, .. }: Search, verdict: Verdict) -> Result<Search> {
        require(
            !verdict.labels.contains(&0),
            || "all samples have the same label; logistic regression needs 0 and 1",
        )?;
        let cost = verdict.loss + self.l2 / 2.0 * dot(&trial.weights, &trial.weights);
        let has_converged = (least - cost).abs() <= self.tolerance * cost.max(1.0);
        if cost <= least {
            return Ok(Search { trial: verdict.sums.solve(self.l2)?, best: trial, cost, has_converged });
        }
        let weights = trial.weights.iter().zip(&best.weights).map(|(a, b)| a.midpoint(*b)).collect();
        let trial = Linear { weights, intercept: trial.intercept.midpoint(best.intercept) };
        Ok(Search { trial, best, cost: least, has_converged })
    }
}

impl Estimator for LogisticRegression {
    type Model = Logistic;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Logistic> {
        let settings = *self;
        let start = Summary::of(samples).try_map(move |all| {
            check_setting("l2", settings.l2)?;
            check_setting("tolerance", settings.tolerance)?;
            let zero = Linear::zero(all.features.len());
            Ok(Search { trial: zero.clone(), best: zero, cost: f64::INFINITY, has_converged: false })
        });
        let found = start.iterate_while(settings.most_rounds, |search| {
            let judged = samples.rebalance().map_with(&search, |sample, search| {
                search[0].trial.transform(&sample.features).map(|log_odds| (sample, log_odds))
            });
            let verdict = judged.fold(Verdict::default(), Verdict::add, Verdict::merge);
            let next =
                verdict.map_with(&search, move |verdict, search| settings.step(search[0].clone(), verdict));
            let unconverged = next.filter(|search| !search.has_converged);
            (next, unconverged)
        });
        Fitted::new(found.map(|search| Logistic(search.best)))
    }
}

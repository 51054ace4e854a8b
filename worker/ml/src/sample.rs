//! What models learn from, and the checks that keep bad data out of them.

use serde::{Deserialize, Serialize};
use weir::{Result, invalid};

/// With more, a summary of the samples would be too large a record.
const MOST_FEATURES: usize = 100_000;

/// One row to learn from. All of a stream must have as many features, from 1 to 100,000, and only finite numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// What is known about the row.
    pub features: Vec<f64>,
    /// What is to be predicted. Only regressions need it.
    pub label: Option<f64>,
}

impl Sample {
    /// A sample without a label.
    pub fn new(features: impl Into<Vec<f64>>) -> Self {
        Self { features: features.into(), label: None }
    }

    /// A sample with a label.
    pub fn labelled(features: impl Into<Vec<f64>>, label: f64) -> Self {
        Self { features: features.into(), label: Some(label) }
    }

    pub(crate) fn target(&self) -> Result<f64> {
        match self.label {
            Some(label) if label.is_finite() => Ok(label),
            Some(label) => Err(invalid(format!("a sample has the label {label}; filter such samples out"))),
            None => Err(invalid("a sample has no label, which a regression needs; filter such samples out")),
        }
    }

    pub(crate) fn class(&self) -> Result<f64> {
        let label = self.target()?;
        require(label == 0.0 || label == 1.0, || {
            format!("a sample has the label {label}, but logistic regression takes only 0 and 1; map the labels to those")
        })
        .map(|()| label)
    }
}

/// Refuses `features` unless they are so many finite numbers.
pub(crate) fn check(features: &[f64], width: usize) -> Result<()> {
    check_widths(features.len(), width)?;
    match features.iter().position(|feature| !feature.is_finite()) {
        Some(at) => Err(invalid(format!(
            "feature {at} of a row is {}; replace it, or filter such rows out",
            features[at]
        ))),
        None => Ok(()),
    }
}

pub(crate) fn check_widths(found: usize, width: usize) -> Result<()> {
    require((1..=MOST_FEATURES).contains(&found), || {
        format!("a row has {found} features; give each from 1 to {MOST_FEATURES}")
    })?;
    require(found == width, || {
        format!("a row has {found} features where {width} are expected; give all the same number")
    })
}

/// Refuses what was computed from finite numbers, and has overflowed.
pub(crate) fn check_results(numbers: impl IntoIterator<Item = f64>) -> Result<()> {
    require(
        numbers.into_iter().all(f64::is_finite),
        || "the numbers are too large to compute with; scale them down",
    )
}

pub(crate) fn check_setting(name: &str, value: f64) -> Result<()> {
    require((0.0..=f64::MAX).contains(&value), || {
        format!("`{name}` is {value}; make it a finite number of 0 or more")
    })
}

pub(crate) fn require<M: std::fmt::Display>(holds: bool, message: impl FnOnce() -> M) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid(message())) }
}

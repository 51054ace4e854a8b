//! Divides a window's aggregate calls between its slices, which merge them, and [replays](super::replay).

use std::fmt;

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use weir_dataflow::Result;

use super::Shape;
use super::replay::Replayed;
use crate::AggregateCall;
use crate::aggregate::Aggregation;

#[derive(Debug)]
pub(super) struct Calls {
    pub merged: Aggregation,
    pub replayed: Vec<Replayed>,
    /// The position of each call: of the merged ones first, and then of each replay's.
    positions: Vec<usize>,
    retracts: bool,
}

impl Calls {
    pub fn new(input: &Schema, retracts: bool, shape: Shape, calls: &[AggregateCall]) -> Result<Self> {
        let merges = |call: &AggregateCall| match shape {
            Shape::Fixed(_) => call.is_plain(retracts),
            // A session's rows arrive in any of its slices, and a late retraction may miss its row's.
            Shape::Session(_) => !retracts && call.is_plain(false) && !call.is_ordered(),
        };
        let (mut positions, mut others): (Vec<_>, Vec<_>) =
            (0..calls.len()).partition(|&i| merges(&calls[i]));
        let merged =
            Aggregation::for_groups(input, retracts, positions.iter().map(|&i| calls[i].clone()).collect())?;
        if !matches!(shape, Shape::Fixed(window) if window.size == window.slice) {
            merged.check_merges("a HOP, CUMULATE or SESSION window is put together from parts")?;
        }
        let mut replayed = Vec::new();
        while let Some(first) = others.first().map(|&i| &calls[i]) {
            let is_alike = |i: &mut usize| {
                calls[*i].arguments == first.arguments && calls[*i].is_ordered() == first.is_ordered()
            };
            let alike: Vec<_> = others.extract_if(.., is_alike).collect();
            replayed.push(Replayed::new(input, retracts, &Vec::from_iter(alike.iter().map(|&i| &calls[i])))?);
            positions.extend(alike);
        }
        Ok(Self { merged, replayed, positions, retracts })
    }

    /// Puts the results of the merged calls, and those of each replay after them, in the order of the calls.
    pub fn in_order(&self, results: Vec<ArrayRef>) -> impl Iterator<Item = ArrayRef> {
        let mut results: Vec<_> = self.positions.iter().zip(results).collect();
        results.sort_unstable_by_key(|(position, _)| **position);
        results.into_iter().map(|(_, column)| column)
    }
}

/// For a `state_schema`.
impl fmt::Display for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.merged.describe())?;
        self.replayed.iter().try_for_each(|replayed| write!(f, "; {replayed}"))?;
        f.write_str(if self.retracts { "; of changes" } else { "" })
    }
}

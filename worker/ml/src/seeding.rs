//! Picks the first centres of k-means, by greedy k-means++ on a draw from the samples.
//!
//! Invariant: the draw is the distinct points with the least hashes, so it is the same in any order and in any
//! number of tasks.

use std::collections::BTreeMap;

use weir::{Result, Stream};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::k_means::{check_size, squared_distance};
use crate::sample::{check, require};
use crate::summary::NO_SAMPLES;
use crate::{Centres, Sample};

/// Of all centres. The draw holds up to ten times as many, and must fit in one record.
pub(crate) const MOST_COORDINATES: usize = 100_000;
/// One task picks them, in a time that grows with the square of their number.
const MOST_PICKED: usize = 1000;
const MOST_DRAWN: usize = 10 * MOST_PICKED;

type Draw = BTreeMap<u64, Vec<f64>>;

/// Exactly one record.
#[track_caller]
pub(crate) fn pick(samples: &Stream<Sample>, count: usize, seed: u64) -> Stream<Centres> {
    let offer = move |draw: &mut Draw, hash, point: Vec<f64>| {
        let most = MOST_DRAWN.min(10 * MOST_COORDINATES / point.len());
        draw.insert(hash, point);
        if draw.len() > most {
            draw.pop_last();
        }
    };
    let add = move |draw: &mut Draw, Sample { features, .. }| {
        check(&features, features.len())?;
        check_size(count, features.len())?;
        require(count <= MOST_PICKED, || {
            format!("k-means picks up to {MOST_PICKED} centres, not {count}; give more with `starting_at`")
        })?;
        let mut hash = Xxh3::with_seed(seed);
        // The sum turns -0 into 0.
        features.iter().for_each(|feature| hash.update(&(feature + 0.0).to_le_bytes()));
        offer(draw, hash.digest(), features);
        Ok(())
    };
    let merge = move |draw: &mut Draw, other: Draw| {
        other.into_iter().for_each(|(hash, point)| offer(draw, hash, point));
        Ok(())
    };
    samples
        .fold(Draw::new(), add, merge)
        .try_map(move |draw| spread_out(&Vec::from_iter(draw.into_values()), count, seed))
}

/// Each further centre is the best of a few points, which are drawn by their squared distance from the centres so far.
fn spread_out(points: &[Vec<f64>], count: usize, seed: u64) -> Result<Centres> {
    require(!points.is_empty(), || NO_SAMPLES)?;
    require(points.len() >= count, || {
        format!("the samples have only {} distinct points for {count} centres; ask for fewer", points.len())
    })?;
    let mut chances =
        (0_u64..).map(|turn| xxh3_64_with_seed(&turn.to_le_bytes(), seed) as f64 / u64::MAX as f64);
    let with = |nearest: &[f64], centre: usize| {
        let distances = points
            .iter()
            .zip(nearest)
            .map(|(point, known)| squared_distance(point, &points[centre]).min(*known));
        Vec::from_iter(distances)
    };
    let (mut centres, mut nearest) = (vec![points[0].clone()], with(&vec![f64::MAX; points.len()], 0));
    while centres.len() < count {
        let mut total = 0.0;
        let bounds = Vec::from_iter(nearest.iter().map(|distance| {
            total += distance;
            total
        }));
        let tried = chances.by_ref().take(2 + (count as f64).ln() as usize).map(|chance| {
            let point = bounds.partition_point(|&bound| bound <= chance * total).min(points.len() - 1);
            let nearest = with(&nearest, point);
            (nearest.iter().sum::<f64>(), point, nearest)
        });
        let Some((_, point, best)) = tried.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        centres.push(points[point].clone());
        nearest = best;
    }
    Ok(Centres(centres))
}

//! K-means by Lloyd's method: each round moves every centre to the mean of the samples nearest to it.

use serde::{Deserialize, Serialize};
use weir::{Result, Stream, invalid};

use crate::least_squares::add_times;
use crate::sample::{check, check_results, check_setting, check_widths, require};
use crate::seeding::{self, MOST_COORDINATES};
use crate::summary::Summary;
use crate::{Estimator, Fitted, Sample, Transformer};

/// Learns [`Centres`] that the samples are close to. A centre that no sample is nearest to stays where it is. The
/// number of centres times that of features may be 100,000.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct KMeans {
    start: Start,
    tolerance: f64,
    most_rounds: u32,
}

#[derive(Clone, Debug, PartialEq)]
enum Start {
    Drawn { count: usize, seed: u64 },
    Given(Centres),
}

impl KMeans {
    /// Starts from `count` samples, up to 1,000, that k-means++ picks. The pick depends on `seed`, and not on the samples' order
    /// or the parallelism.
    pub fn new(count: usize, seed: u64) -> Self {
        Self { start: Start::Drawn { count, seed }, tolerance: 1e-4, most_rounds: 300 }
    }

    /// Starts from these centres, and keeps their order.
    pub fn starting_at(centres: Centres) -> Self {
        Self { start: Start::Given(centres), ..Self::new(0, 0) }
    }

    /// It ends after a round in which the centres' squared moves add up to no more than this share of the features'
    /// mean variance. 1e-4 by default.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// It also ends after so many rounds. 300 by default.
    pub fn most_rounds(self, most_rounds: u32) -> Self {
        Self { most_rounds, ..self }
    }
}

/// Predicts the position of the nearest of these points, or of the first among equals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Centres(pub Vec<Vec<f64>>);

impl Transformer for Centres {
    type Out = usize;

    fn kind() -> String {
        "centres".into()
    }

    fn transform(&self, features: &[f64]) -> Result<usize> {
        check(features, features.len())?;
        self.0.iter().try_for_each(|centre| check_widths(features.len(), centre.len()))?;
        let distances = self.0.iter().map(|centre| squared_distance(centre, features)).enumerate();
        let nearest = distances.min_by(|(_, a), (_, b)| a.total_cmp(b));
        let (position, distance) =
            nearest.ok_or_else(|| invalid("there are no centres; give at least one"))?;
        check_results([distance]).map(|()| position)
    }
}

pub(crate) fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

#[derive(Clone, Serialize, Deserialize)]
struct Search {
    centres: Centres,
    /// The sum of the squared moves in the last round, and that at which the search ends.
    moved: f64,
    enough: f64,
}

/// For each centre so far, how many samples are nearest to it, and their sum.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Clusters(Vec<(f64, Vec<f64>)>);

impl Clusters {
    fn add(&mut self, centre: usize, count: f64, values: &[f64]) {
        self.0.resize(self.0.len().max(centre + 1), (0.0, Vec::new()));
        let (own, sum) = &mut self.0[centre];
        sum.resize(sum.len().max(values.len()), 0.0);
        add_times(sum, 1.0, values);
        *own += count;
    }

    fn move_centres(self, mut search: Search) -> Result<Search> {
        search.moved = 0.0;
        for (centre, (count, sum)) in
            search.centres.0.iter_mut().zip(self.0).filter(|(_, (count, _))| *count > 0.0)
        {
            let mean = Vec::from_iter(sum.iter().map(|sum| sum / count));
            search.moved += squared_distance(centre, &mean);
            *centre = mean;
        }
        check_results([search.moved]).map(|()| search)
    }
}

impl Estimator for KMeans {
    type Model = Centres;

    fn fit(&self, samples: &Stream<Sample>) -> Fitted<Centres> {
        let (summary, tolerance) = (Summary::of(samples), self.tolerance);
        let (count, centres) = match self.start.clone() {
            Start::Drawn { count, seed } => (count, seeding::pick(samples, count, seed)),
            Start::Given(centres) => (centres.0.len(), summary.map(move |_| centres.clone())),
        };
        let start = summary.map_with(&centres, move |all, centres| {
            let width = all.features.len();
            check_setting("tolerance", tolerance)?;
            check_size(count, width)?;
            centres[0]
                .0
                .iter()
                .try_for_each(|centre| check(centre, width).map_err(|error| error.context("a centre")))?;
            let enough = tolerance * all.variances().sum::<f64>() / width as f64;
            Ok(Search { centres: centres[0].clone(), moved: 0.0, enough })
        });
        let found = start.iterate_while(self.most_rounds, |search| {
            let assigned = samples.rebalance().map_with(&search, |Sample { features, .. }, search| {
                search[0].centres.transform(&features).map(|centre| (centre, features))
            });
            let clusters = assigned.fold(
                Clusters::default(),
                |all, (centre, features)| {
                    all.add(centre, 1.0, &features);
                    Ok(())
                },
                |all, other| {
                    other
                        .0
                        .iter()
                        .enumerate()
                        .for_each(|(centre, (count, sum))| all.add(centre, *count, sum));
                    Ok(())
                },
            );
            let next =
                clusters.map_with(&search, |clusters, search| clusters.move_centres(search[0].clone()));
            let unconverged = next.filter(|search| search.moved > search.enough);
            (next, unconverged)
        });
        Fitted::new(found.map(|search| search.centres))
    }
}

pub(crate) fn check_size(count: usize, width: usize) -> Result<()> {
    require((1..=MOST_COORDINATES / width).contains(&count), || {
        format!(
            "k-means on {width} features takes from 1 to {} centres, not {count}",
            MOST_COORDINATES / width
        )
    })
}

//! The autoscaler in a loop with a queue: rows arrive along a curve, and a source and a keyed chain work
//! them off as fast as the slower of the two allows.

use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_proto::control::Autoscaling;
use weir_proto::worker::{Load, SourceLoad, TaskId};

use super::demand::ChainShape;
use super::{Autoscaler, Run, Shape};
use crate::tests::graph::{Files, graph};

const SEEDS: u64 = 20;
const KEY_GROUPS: u32 = 128;

#[derive(Clone, Copy)]
struct Queue {
    splits: u32,
    /// The rows per second that saturate one task of the source, and of the keyed chain.
    speeds: [f64; 2],
    singleton: bool,
    /// The share of the rows that have one and the same key.
    hot_key: f64,
    /// The backlog never grows past this many seconds of input, as with `datagen`.
    keeps_seconds: f64,
    slots: u32,
    start: u32,
    settings: Autoscaling,
}

const PLAIN: Queue = Queue {
    splits: 24,
    speeds: [4000.0, 1000.0],
    singleton: false,
    hot_key: 0.0,
    keeps_seconds: f64::MAX,
    slots: u32::MAX,
    start: 1,
    settings: Autoscaling { min: 1, max: 16, target_utilization: 0.7 },
};

#[derive(Debug)]
struct History {
    /// The second of each decision, and its parallelism.
    sizes: Vec<(u32, u32)>,
    backlog: f64,
}

impl History {
    fn size_at(&self, second: u32) -> u32 {
        self.sizes.iter().rfind(|(at, _)| *at <= second).unwrap().1
    }

    fn changes(&self) -> usize {
        self.sizes.len() - 1
    }
}

impl Queue {
    /// For each chain, the share of all rows that each of its tasks gets.
    fn shares(&self, parallelism: u32) -> [Vec<f64>; 2] {
        let spread =
            |pieces: u32, task: u32| f64::from((pieces - task).div_ceil(parallelism)) / f64::from(pieces);
        let source = |task| if task < self.splits { spread(self.splits, task) } else { 0.0 };
        let keyed = |task| {
            spread(KEY_GROUPS, task) * (1.0 - self.hot_key) + if task == 0 { self.hot_key } else { 0.0 }
        };
        let keyed = if self.singleton { vec![1.0] } else { (0..parallelism).map(keyed).collect() };
        [(0..parallelism).map(source).collect(), keyed]
    }

    /// Rates and speeds vary by a fifth from second to second, and a rescale stops the job for two.
    fn run(&self, seed: u64, seconds: u32, rate: impl Fn(u32) -> f64) -> History {
        let chain = |singleton: bool| ChainShape { most_tasks: singleton.then_some(1), sources: [0].into() };
        let shape = Shape { chains: vec![chain(false), chain(self.singleton)], key_groups: KEY_GROUPS };
        let (mut autoscaler, mut random) = (Autoscaler::new(shape), StdRng::seed_from_u64(seed));
        let start = Instant::now();
        let (mut run, mut target) = (Run { since: start, parallelism: self.start }, self.start);
        let mut history = History { sizes: vec![(0, target)], backlog: 0.0 };
        for second in 1..=seconds {
            let now = start + Duration::from_secs(second.into());
            history.backlog += rate(second) * random.random_range(0.8..1.2);
            if run.parallelism != target.min(self.slots) {
                run = Run { since: now + Duration::from_secs(2), parallelism: target.min(self.slots) };
            }
            if now < run.since {
                continue;
            }
            let shares = self.shares(run.parallelism);
            let speeds = self.speeds.map(|speed| speed * random.random_range(0.8..1.2));
            let rows = history.backlog.min(speeds[0] / shares[0][0]).min(speeds[1] / shares[1][0]);
            history.backlog = (history.backlog - rows).min(rate(second).max(1.0) * self.keeps_seconds);
            for (chain, (shares, speed)) in (0..).zip(shares.iter().zip(speeds)) {
                for (subtask, share) in (0..).zip(shares) {
                    let source = SourceLoad {
                        remaining: 0,
                        read: (rows * share) as u64,
                        backlog: (history.backlog * share) as u64,
                        splits: (share * f64::from(self.splits)).round() as u64,
                        ended_splits: 0,
                    };
                    let load = Load {
                        elapsed_micros: 1_000_000,
                        busy_micros: (rows * share / speed * 1e6) as u64,
                        rows_in: (rows * share) as u64,
                        source: (chain == 0).then_some(source),
                    };
                    let task = TaskId { chain, subtask };
                    if let Some(resize) = autoscaler.observe(now, &self.settings, (run, target), task, load) {
                        target = resize.parallelism;
                        assert!((self.settings.min..=self.settings.max).contains(&target));
                        history.sizes.push((second, target));
                    }
                }
            }
        }
        history
    }

    fn check(&self, seconds: u32, rate: impl Fn(u32) -> f64, holds: impl Fn(&History) -> bool) {
        for seed in 0..SEEDS {
            let history = self.run(seed, seconds, &rate);
            assert!(holds(&history), "seed {seed}: {history:?}");
        }
    }
}

#[test]
fn the_shape_names_the_sources_that_feed_each_chain() {
    let shape = Shape::of(&graph(Files::default()));
    assert!(shape.chains.len() == 2 && shape.chains.iter().all(|chain| chain.sources == [0].into()));
}

#[test]
fn a_load_is_met_within_30_seconds_and_let_go_within_90() {
    for begins in [3, 100, 104, 109] {
        let rate = |second| if (begins..300).contains(&second) { 3000.0 } else { 100.0 };
        PLAIN.check(400, rate, |history| {
            history.size_at(begins + 30) >= 4 && history.size_at(390) == 1 && history.backlog < 1.0
        });
    }
}

#[test]
fn a_steady_load_of_any_size_settles_near_the_target() {
    for seed in 0..SEEDS * 3 {
        let mut random = StdRng::seed_from_u64(seed);
        let (rate, start) = (random.random_range(100.0..9000.0), random.random_range(1..=16));
        let history = Queue { start, ..PLAIN }.run(seed, 1500, |_| rate);
        let size = f64::from(history.size_at(1500));
        let (busy, with_two_fewer) = (rate / 1000.0 / size, rate / 1000.0 / (size - 2.0).max(0.0));
        // At the edge of the band, noise may tip the job over once.
        let late_changes = history.sizes.iter().filter(|(second, _)| *second > 300).count();
        assert!(
            busy < 0.77 && with_two_fewer > 0.55 && late_changes <= 2,
            "seed {seed}, {rate}: {history:?}"
        );
    }
}

#[test]
fn a_load_within_the_band_changes_nothing() {
    Queue { start: 4, ..PLAIN }.check(600, |_| 2400.0, |history| history.changes() == 0);
}

#[test]
fn a_load_that_comes_and_goes_soon_stops_moving_the_job() {
    for period in [40, 150, 400] {
        let rate = |second| if second % period < 30 { 4000.0 } else { 200.0 };
        let history = PLAIN.run(period.into(), 7200, rate);
        let (early, late) =
            (history.size_at(1500), history.sizes.iter().filter(|(at, _)| *at > 1500).count());
        assert!(late <= 1 && history.size_at(7200) <= early, "every {period} s: {history:?}");
    }
}

#[test]
fn a_slow_wave_is_followed_up_and_down() {
    let rate = |second| 4000.0 - 3600.0 * (f64::from(second) / 7200.0 * std::f64::consts::TAU).cos();
    let history = PLAIN.run(0, 7200, rate);
    assert!(history.size_at(3600) >= 10 && history.size_at(7200) <= 2, "{history:?}");
    assert!(history.changes() <= 24 && history.backlog < 1.0, "{history:?}");
}

#[test]
fn the_size_stays_within_its_bounds() {
    let settings = Autoscaling { min: 2, max: 4, ..PLAIN.settings };
    let rate = |second| if second < 40 { 8000.0 } else { 0.0 };
    Queue { settings, start: 2, ..PLAIN }.check(300, rate, |it| (it.size_at(40), it.size_at(300)) == (4, 2));
}

#[test]
fn a_source_gets_no_more_tasks_than_it_has_splits() {
    let queue = Queue { splits: 3, speeds: [1000.0, 1e6], ..PLAIN };
    queue.check(300, |_| 9000.0, |history| history.changes() == 1 && history.size_at(300) == 3);
}

#[test]
fn splits_that_do_not_divide_evenly_cause_no_flapping() {
    let queue = Queue { splits: 3, speeds: [1000.0, 1e6], start: 3, ..PLAIN };
    queue.check(600, |_| 1200.0, |history| history.changes() == 0);
}

#[test]
fn a_singleton_bottleneck_scales_nothing_out() {
    Queue { singleton: true, ..PLAIN }.check(300, |_| 9000.0, |history| history.changes() == 0);
}

#[test]
fn a_scale_out_that_gained_nothing_is_not_repeated() {
    let queue = Queue { hot_key: 1.0, ..PLAIN };
    queue.check(900, |_| 1200.0, |history| history.changes() == 1 && history.size_at(900) < 4);
}

#[test]
fn a_source_that_keeps_no_backlog_is_caught_up_with_in_steps() {
    for target_utilization in [0.7, 1.0] {
        let settings = Autoscaling { target_utilization, ..PLAIN.settings };
        Queue { keeps_seconds: 1.0, settings, ..PLAIN }.check(200, |_| 3500.0, |it| it.size_at(200) >= 4);
    }
}

#[test]
fn slots_that_never_came_are_asked_for_once_and_given_up_with_the_load() {
    let rate = |second| if second < 60 { 3000.0 } else { 100.0 };
    Queue { slots: 2, ..PLAIN }.check(400, rate, |history| {
        history.sizes.windows(2).filter(|pair| pair[1].1 > pair[0].1).count() == 1
            && history.size_at(400) == 1
    });
}

//! Two iterations, which need no input.
//!
//! The first finds square roots by Newton's method, and works on all numbers in every round. The second pours water
//! into a tower of glasses, and works only on the glasses that something runs into.

use weir::batch::Visit;
use weir::source::Items;
use weir::{Job, Result, Settings, Stream};

/// Its row from the top, and its place in that row.
type Glass = (u32, u32);

fn square_roots(numbers: &Stream<f64>) -> Stream<(f64, f64)> {
    numbers.map(|number| (number, 1.0)).iterate_while(100, |guesses| {
        let better = guesses.map(|(number, root)| (number, (root + number / root) / 2.0));
        let inexact = better.filter(|(number, root)| (root * root - number).abs() > 1e-9);
        (better, inexact)
    })
}

/// A glass holds one unit, and what it spills runs into the two below it.
fn pour(levels: &Stream<(Glass, f64)>, poured: &Stream<(Glass, f64)>) -> Stream<(Glass, f64)> {
    levels.delta(poured).iterate(
        1000,
        |Visit { key: &glass, value: level, work, .. }, out| {
            let water = level.unwrap_or(0.0) + work.sum::<f64>();
            *level = Some(water.min(1.0));
            if water > 1.0 {
                out.emit((glass, water - 1.0));
            }
            Ok(())
        },
        |spills| {
            spills.flat_map(|((row, place), water)| {
                [place, place + 1].map(|place| ((row + 1, place), water / 2.0))
            })
        },
    )
}

fn main() -> Result<()> {
    let job = Job::new(Settings { batch: true, ..Settings::from_args() });
    let numbers = job.source(Items::new([2.0, 9.0, 1e4]));
    square_roots(&numbers.rebalance())
        .map(|(number, root)| format!("the root of {number} is {root:.6}"))
        .print();

    let (levels, poured) = (Items::new([((1, 0), 0.5)]), Items::new([((0, 0), 4.0)]));
    let levels = pour(&job.source(levels), &job.source(poured));
    levels.map(|(glass, level)| format!("glass {glass:?} holds {level}")).print();
    job.run().map(drop)
}

//! The API as a user's program sees it.

mod batch;
mod connect;
mod edits;
#[cfg(feature = "sql")]
mod functions;
mod graphs;
mod iterations;
mod jobs;
mod joins;
mod learning;
mod pattern;
mod refusals;
mod requests;
mod rules;
mod state;
mod streams;
#[cfg(feature = "sql")]
mod table;
mod windows;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir::testing::Harness;
use weir::{Data, Stream, Timed, Timestamp};

/// Now and then takes a checkpoint, and now and then restores with another parallelism and cache.
fn disturb(test: &mut Harness, random: &mut StdRng) {
    match random.random_range(0..20) {
        0 => {
            test.set_cache_bytes([1, 3000, 1 << 20][random.random_range(0..3)]);
            test.restart(random.random_range(1..=3)).unwrap();
        }
        1 | 2 => drop(test.snapshot().unwrap()),
        _ => {}
    }
}

/// Runs what `build` makes of `records` in batch mode. The seed picks the parallelism, the memory and the batches.
fn in_batch_at<T: Data, Out: Data>(
    seed: u64,
    records: &[(Option<i64>, T)],
    build: impl FnOnce(&Stream<T>) -> Stream<Out>,
) -> weir::Result<Vec<Timed<Out>>> {
    let mut test = Harness::batch(1 + (seed % 3) as u32);
    test.set_cache_bytes([1 << 20, 2000][(seed % 2) as usize]);
    let (input, stream) =
        if records.iter().any(|(time, _)| time.is_some()) { test.input() } else { test.untimed_input() };
    let output = test.output(&build(&stream));
    for batch in records.chunks(StdRng::seed_from_u64(seed).random_range(10..100)) {
        test.push_batch(
            input,
            batch.iter().cloned().map(|(time, value)| Timed { time: time.map(Timestamp), value }),
        )?;
    }
    test.finish()?;
    assert_eq!(test.late_records(), 0);
    Ok(output.take_timed())
}

/// The same without event time.
fn in_batch<T: Data, Out: Data>(
    seed: u64,
    records: &[T],
    build: impl FnOnce(&Stream<T>) -> Stream<Out>,
) -> weir::Result<Vec<Out>> {
    let records = Vec::from_iter(records.iter().map(|record| (None, record.clone())));
    Ok(in_batch_at(seed, &records, build)?.into_iter().map(|result| result.value).collect())
}

fn sorted<T: Ord>(mut values: Vec<T>) -> Vec<T> {
    values.sort();
    values
}

fn ms(millis: u64) -> std::time::Duration {
    std::time::Duration::from_millis(millis)
}

/// The message of an error, with its causes.
fn message<T>(result: weir::Result<T>) -> String {
    format!("{:#}", result.err().expect("an error"))
}

//! The API as a user's program sees it.

mod connect;
mod edits;
#[cfg(feature = "sql")]
mod functions;
mod jobs;
mod joins;
mod pattern;
mod refusals;
mod requests;
mod rules;
mod state;
mod streams;
#[cfg(feature = "sql")]
mod table;
mod windows;

use rand::RngExt;
use rand::rngs::StdRng;
use weir::testing::Harness;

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

use std::cmp::Ordering;

use arrow::datatypes::DataType::{Int32, Utf8};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_operators::order::{Order, SortKey};
use weir_operators::order_by::OrderBy;

use crate::harness::{Harness, Input, Setup};
use crate::rows::{cell, schema};

pub fn random_key(random: &mut StdRng, column: usize) -> SortKey {
    SortKey { column, descending: random.random(), nulls_first: random.random() }
}

pub fn compare<T: Ord>(key: SortKey, a: &Option<T>, b: &Option<T>) -> Ordering {
    let reverses = if a.is_some() && b.is_some() { key.descending } else { !key.nulls_first };
    if reverses { b.cmp(a) } else { a.cmp(b) }
}

/// Sends all `lines` in batches of random lengths, and returns what the operator makes of them.
pub fn all_at_once(job: &mut Harness, mut lines: &[String], random: &mut StdRng) -> Vec<String> {
    while !lines.is_empty() {
        let batch;
        (batch, lines) = lines.split_at(random.random_range(1..=60).min(lines.len()));
        job.push(batch);
    }
    job.end_input().take()
}

#[test]
fn rows_leave_as_a_stable_sort_has_them_in_any_memory() {
    for seed in 0..40 {
        let random = &mut StdRng::seed_from_u64(seed);
        let rows = Vec::from_iter((0..random.random_range(0..500)).map(|id| {
            // Words agree in more bytes than are compared at once.
            let word =
                "0123456789".repeat(random.random_range(0..4)) + &random.random_range(0..4).to_string();
            (
                random.random_bool(0.9).then_some(word),
                random.random_bool(0.8).then(|| random.random_range(-3..3)),
                id,
            )
        }));
        let keys = Vec::from_iter((0..seed as usize % 3).map(|column| random_key(random, column)));
        let mut sorted = rows.clone();
        sorted.sort_by(|a, b| {
            let by = |&key: &SortKey| {
                if key.column == 0 { compare(key, &a.0, &b.0) } else { compare(key, &a.1, &b.1) }
            };
            keys.iter().map(by).fold(Ordering::Equal, Ordering::then)
        });
        let (offset, limit) =
            (random.random_range(0..3) * 9, random.random_bool(0.5).then(|| random.random_range(0..8) * 7));
        let line = |(word, number, id): &(Option<String>, Option<i32>, i32)| {
            format!("+I | {} | {} | {id}", cell(word.as_ref()), cell(*number))
        };
        let expected = Vec::from_iter(sorted.iter().skip(offset).take(limit.unwrap_or(usize::MAX)).map(line));

        let schema = schema([Utf8, Int32, Int32]);
        let order_by = OrderBy { order: Order::new(&schema, keys).unwrap(), offset, limit };
        let cache_bytes = [1, 8000, 30_000, 1 << 20][random.random_range(0..4)];
        let setup = Setup { parallelism: 1, cache_bytes, batch_rows: [5, 4096][random.random_range(0..2)] };
        let mut job = Harness::new(order_by, vec![Input { schema, keys: Vec::new() }], setup);
        assert_eq!(
            all_at_once(&mut job, &Vec::from_iter(rows.iter().map(line)), random),
            expected,
            "seed {seed}"
        );
    }
}

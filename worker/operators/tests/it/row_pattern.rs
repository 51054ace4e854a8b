//! MATCH_RECOGNIZE's operator, on rows of a key, a time, a number that breaks ties, and a price.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::kernels::cmp::{gt, lt};
use arrow::compute::kernels::numeric::div;
use arrow::datatypes::DataType::Int64;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::types::timestamp;
use weir_dataflow::{Expression, Result};
use weir_operators::AggregateFunction::Sum;
use weir_operators::order::SortKey;
use weir_operators::pattern::Contiguity::Strict;
use weir_operators::pattern::Position::{First, Last};
use weir_operators::pattern::{Definition, Operand, Pattern, Position, RowClause, RowPattern, Skip, Step};

use crate::calls::call;
use crate::harness::{Harness, Input, Setup};
use crate::rows::{cell, schema};

#[derive(Debug)]
struct Formula(fn(&[ArrayRef]) -> Result<ArrayRef>);

impl Expression for Formula {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        self.0(rows.columns())
    }
}

fn price(variable: usize, position: Position) -> Operand {
    Operand::Column { variable: Some(variable), position, column: 3 }
}

fn total(variable: Option<usize>) -> Operand {
    let inputs = vec![(Arc::new(Formula(|columns| Ok(columns[0].clone()))) as _, Int64)];
    Operand::Aggregate { variable, columns: vec![3], inputs, call: call(Sum, 0) }
}

fn define(operands: Vec<Operand>, condition: fn(&[ArrayRef]) -> Result<ArrayRef>) -> Option<Definition> {
    Some(Definition { operands, condition: Arc::new(Formula(condition)) })
}

/// `A B+ C`, skipping past the last row. It emits the key, `FIRST(B.price, 1)`, `LAST(B.price, 1)`,
/// `SUM(price)` and `MATCH_ROWTIME()`.
fn start(
    definitions: [Option<Definition>; 3],
    time: Option<usize>,
    within: Option<i64>,
    setup: Setup,
) -> Harness {
    let middle = Step { most: None, greedy: true, inner: Strict, ..Step::new("B", Strict) };
    let steps = vec![Step::new("A", Strict), middle, Step::new("C", Strict)];
    let key = Operand::Column { variable: None, position: First(0), column: 0 };
    let clause = RowClause {
        pattern: Pattern { within, skip: Skip::PastLast, ..Pattern::new(steps) },
        keys: vec![0],
        time,
        ties: vec![SortKey { column: 2, descending: true, nulls_first: false }],
        definitions: definitions.into(),
        outputs: vec![
            key,
            price(1, First(1)),
            price(1, Last(1)),
            total(None),
            Operand::Time(timestamp(3, false)),
        ],
    };
    let input = schema([Int64, timestamp(3, false), Int64, Int64]);
    let output = schema([Int64, Int64, Int64, Int64, timestamp(3, false)]);
    let operator = RowPattern::new(input.clone(), clause, output).unwrap();
    Harness::new(operator, vec![Input { schema: input, keys: vec![0] }], setup)
}

/// `A AS A.price > 3, B AS SUM(B.price) < A.price`.
fn within_budget() -> [Option<Definition>; 3] {
    [
        define(vec![price(0, Last(0))], |it| Ok(Arc::new(gt(&it[0], &Int64Array::new_scalar(3))?))),
        define(vec![total(Some(1)), price(0, Last(0))], |it| Ok(Arc::new(lt(&it[0], &it[1])?))),
        None,
    ]
}

/// The matches of [`within_budget`] in one key's times and prices, without their times.
fn recompute(key: i64, mut rows: &[(i64, i64)], within: i64) -> Vec<String> {
    let mut matches = Vec::new();
    while let [(start, budget), rest @ ..] = rows {
        let spent = |count: usize| rest[..count].iter().map(|row| row.1).sum::<i64>();
        let count = (1..=rest.len()).take_while(|&count| spent(count) < *budget).count();
        rows = rest;
        if *budget > 3 && count > 0 && rest.get(count).is_some_and(|end| end.0 - start < within) {
            let [second, penultimate] =
                [1, count.wrapping_sub(2)].map(|at| cell(rest[..count].get(at).map(|it| it.1)));
            matches.push(format!("+I | {key} | {second} | {penultimate} | {}", budget + spent(count + 1)));
            rows = &rest[count + 1..];
        }
    }
    matches
}

#[test]
fn matches_equal_a_recomputation_whatever_the_batches_restores_and_parallelism() {
    for seed in 0..12 {
        let random = &mut StdRng::seed_from_u64(seed);
        let within = random.random_range(3..12);
        let mut job = start(within_budget(), Some(1), Some(within), Setup::random(random));
        let (mut kept, mut late, mut emitted, mut before) = (Vec::new(), 0, Vec::new(), i64::MIN);
        for watermark in (-10..60).step_by(3).chain([i64::MAX]) {
            let mut row = |_| {
                [0..4, watermark.min(60) - 4..watermark.min(60) + 6, 0..3, 0..9]
                    .map(|it| random.random_range(it))
            };
            let rows = Vec::from_iter((0..12).map(&mut row));
            late += rows.iter().filter(|row| row[1] <= before).count() as u64;
            kept.extend(rows.iter().filter(|row| row[1] > before));
            job.push(&Vec::from_iter(rows.iter().map(|[k, t, n, p]| format!("+I | {k} | {t} | {n} | {p}"))));
            for line in job.disturb(random).advance(watermark).take() {
                let (measures, time) = line.rsplit_once(" | ").unwrap();
                assert!((before + 1..=watermark).contains(&time.parse().unwrap()), "seed {seed}: {line}");
                emitted.push(measures.to_owned());
            }
            before = watermark;
        }
        kept.sort_by_key(|row: &[i64; 4]| (row[0], row[1], Reverse(row[2])));
        let expected = kept.chunk_by(|a, b| a[0] == b[0]).flat_map(|rows| {
            recompute(rows[0][0], &Vec::from_iter(rows.iter().map(|row| (row[1], row[3]))), within)
        });
        emitted.sort_by_key(|line| line.as_bytes()[5]);
        assert!(emitted.len() > 5);
        assert_eq!(emitted, Vec::from_iter(expected), "seed {seed}");
        assert_eq!((job.dropped.late(), job.stored_entries()), (late, 0));
    }
}

#[test]
fn on_processing_time_a_match_waits_until_an_earlier_run_times_out() {
    let mut job = start(within_budget(), None, Some(100), Setup::default());
    job.set_time(10).push(&["+I | 7 | 0 | 0 | 50"]);
    job.set_time(20).push(&["+I | 7 | 0 | 1 | 3", "+I | 7 | 0 | 3 | 4", "+I | 7 | 0 | 2 | 2"]).emits(&[]);
    job.checkpoint_and_restore(Setup { parallelism: 2, ..Setup::default() })
        .advance(5000)
        .wake(109)
        .emits(&[]);
    job.wake(110).emits(&["+I | 7 | NULL | NULL | 9 | 110"]);
}

#[test]
fn a_definition_fails_only_on_a_row_that_it_is_asked_about() {
    let [a, _, c] = within_budget();
    let b = define(vec![price(1, Last(0))], |it| {
        Ok(Arc::new(gt(&div(&Int64Array::new_scalar(2), &it[0])?, &Int64Array::new_scalar(0))?))
    });
    let mut job = start([a, b, c], None, None, Setup::default());
    let rows =
        |prices: &[i64]| Vec::from_iter(prices.iter().map(|price| format!("+I | 7 | 0 | 0 | {price}")));
    job.push(&rows(&[0, 5, 1, 3, 0])).emits(&["+I | 7 | NULL | NULL | 9 | 0"]);
    assert!(job.push_to(0, &rows(&[5, 0])).unwrap_err().message.contains("Divide by zero"));
}

#[test]
fn a_running_sum_does_not_read_the_rows_of_a_long_match_again() {
    let mut job = start(within_budget(), None, None, Setup { cache_bytes: 1 << 16, ..Setup::default() });
    job.push(&["+I | 7 | 0 | 0 | 10000"]);
    for _ in 0..100 {
        job.push(&["+I | 7 | 0 | 0 | 1"; 100]);
    }
    job.emits(&["+I | 7 | 1 | 1 | 20000 | 0"]);
    assert_eq!(job.stored_entries(), 0);
}

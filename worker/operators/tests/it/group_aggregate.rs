use std::collections::BTreeMap;
use std::time::Duration;

use arrow::datatypes::DataType::{self, Decimal128, Float32, Float64, Int8, Int32, Utf8};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::OperatorFactory;
use weir_operators::AggregateFunction::{Avg, Count, Max, Min, Sum};
use weir_operators::{AggregateCall, GroupAggregate};

use crate::calls::{COUNT_ROWS, Row, call, result_types};
use crate::harness::{Harness, Input, Setup};
use crate::rows::{cell, materialize, schema};

/// Groups by the first `keys` columns.
pub fn plan(
    types: &[DataType],
    keys: usize,
    calls: Vec<AggregateCall>,
    retracts: bool,
) -> (GroupAggregate, Input) {
    let input = Input { schema: schema(types.to_vec()), keys: (0..keys).collect() };
    let output = schema(types[..keys].iter().cloned().chain(result_types(&input.schema, &calls)));
    (GroupAggregate::new(&input.schema, retracts, input.keys.clone(), calls, output).unwrap(), input)
}

pub fn job(types: &[DataType], keys: usize, calls: Vec<AggregateCall>) -> Harness {
    let (factory, input) = plan(types, keys, calls, true);
    Harness::new(factory, vec![input], Setup::default())
}

#[test]
fn retracting_the_maximum_after_a_restore_reveals_the_runner_up() {
    let mut job = job(&[Utf8, Int32], 1, vec![call(Max, 1)]);
    job.push(&["+I | lamp | 30", "+I | lamp | 45"]).emits(&["+I | lamp | 45"]);
    job.checkpoint_and_restore(Setup::default()).push(&["-D | lamp | 45"]);
    job.emits(&["-U | lamp | 45", "+U | lamp | 30"]);
    job.push(&["-D | lamp | 30"]).emits(&["-D | lamp | 30"]);
    assert_eq!(job.stored_entries(), 0);
}

#[test]
fn nothing_is_emitted_while_a_result_stays_the_same() {
    let mut job = job(&[Utf8, Int32], 1, vec![call(Min, 1)]);
    job.push(&["+I | lamp | 30"]).emits(&["+I | lamp | 30"]);
    job.push(&["+I | lamp | 45", "+I | lamp | 30", "+I | desk | 1", "-D | desk | 1"]).emits(&[]);
    job.push(&["-D | lamp | 30"]).emits(&[]);
}

#[test]
fn retracting_rows_that_were_never_added_leaves_no_state() {
    let mut job = job(&[Utf8, Int32], 1, vec![COUNT_ROWS, call(Max, 1)]);
    job.push(&["-D | lamp | 9"]).emits(&[]);
    job.push(&["-U | lamp | 9", "+U | lamp | 5"]).emits(&["+I | lamp | 1 | 5"]);
    job.push(&["-D | lamp | 7"]).emits(&["-D | lamp | 1 | 5"]);
    assert_eq!(job.stored_entries(), 0);
}

#[test]
fn a_group_may_have_far_more_values_than_fit_in_the_cache() {
    let (factory, input) = plan(&[Int32], 0, vec![call(Min, 0), call(Max, 0)], true);
    let mut job = Harness::new(factory, vec![input], Setup { cache_bytes: 2000, ..Setup::default() });
    job.push(&Vec::from_iter((0..5000).map(|n| format!("+I | {n}")))).emits(&["+I | 0 | 4999"]);
    job.push(&Vec::from_iter((0..2000).flat_map(|n| [format!("-D | {n}"), format!("-D | {}", 4999 - n)])));
    job.emits(&["-U | 0 | 4999", "+U | 2000 | 2999"]);
}

#[test]
fn an_integer_sum_wraps_and_its_mean_is_truncated() {
    let mut job = job(&[Utf8, Int8], 1, vec![call(Sum, 1), call(Avg, 1)]);
    job.push(&["+I | a | 127", "+I | a | 126", "+I | b | -3", "+I | b | -4", "+I | c | NULL"]);
    job.emits(&["+I | a | -3 | 126", "+I | b | -7 | -3", "+I | c | NULL | NULL"]);
}

#[test]
fn a_decimal_mean_is_rounded_half_up_to_six_digits() {
    let mut job = job(&[Utf8, Decimal128(10, 6)], 1, vec![call(Sum, 1), call(Avg, 1)]);
    job.push(&["+I | a | 0.000001", "+I | a | 0", "+I | b | -0.000001", "+I | b | 0"]);
    job.emits(&["+I | a | 0.000001 | 0.000001", "+I | b | -0.000001 | -0.000001"]);
    let mut job = self::job(&[Decimal128(10, 2)], 0, vec![call(Sum, 0), call(Avg, 0), call(Max, 0)]);
    job.push(&["+I | 1", "+I | 1", "+I | 0"]).emits(&["+I | 2.00 | 0.666667 | 1.00"]);
}

#[test]
fn a_decimal_sum_is_null_for_as_long_as_it_overflows() {
    let large = "9".repeat(38);
    let mut job = job(&[Decimal128(38, 0)], 0, vec![call(Sum, 0)]);
    job.push(&[format!("+I | {large}"), format!("+I | {large}")]).emits(&["+I | NULL"]);
    job.checkpoint_and_restore(Setup::default()).push(&[format!("-D | {large}")]);
    job.emits(&["-U | NULL", &format!("+U | {large}")]);
}

#[test]
fn floating_point_results_keep_their_type() {
    let mut job = job(&[Float32, Float64], 0, vec![call(Avg, 0), call(Sum, 1), call(Min, 1)]);
    job.push(&["+I | 1 | -0.5", "+I | 2 | 4"]).emits(&["+I | 1.5 | 3.5 | -0.5"]);
    job.push(&["-D | 1 | -0.5"]).emits(&["-U | 1.5 | 3.5 | -0.5", "+U | 2.0 | 4.0 | 4.0"]);
}

#[test]
fn a_wrong_argument_is_refused_by_name() {
    let refusal = Sum.result_type(&[Utf8]).unwrap_err().message;
    assert_eq!(refusal, "SUM cannot take a value of type STRING; cast it to a number");
}

#[test]
fn the_state_schema_names_all_that_shapes_the_state() {
    let (factory, _) = plan(&[Utf8, Int32], 1, vec![COUNT_ROWS, call(Max, 1)], true);
    assert_eq!(
        factory.state_schema().unwrap(),
        "GroupAggregate v1 of changes by (STRING): COUNT(), MAX(INT)"
    );
}

#[test]
fn a_group_and_each_distinct_value_expire_once_no_row_renews_them() {
    for retracts in [false, true] {
        let calls = vec![AggregateCall { distinct: true, ..call(Count, 1) }, call(Max, 1)];
        let (factory, input) = plan(&[Utf8, Int32], 1, calls, retracts);
        let factory = factory.expiring(Some(Duration::from_millis(100)));
        let mut job = Harness::new(factory, vec![input], Setup::default());
        job.push(&["+I | lamp | 30", "+I | desk | 45"]).emits(&["+I | lamp | 1 | 30", "+I | desk | 1 | 45"]);
        for time in [60, 120] {
            job.set_time(time);
            job.push(&["+I | lamp | 30"]).emits(&["-U | lamp | 1 | 30", "+U | lamp | 1 | 30"]);
        }
        job.checkpoint_and_restore(Setup::default()).push(&["+I | desk | 5"]).emits(&["+I | desk | 1 | 5"]);
        job.set_time(400);
        assert_eq!(job.stored_entries(), 0);
    }
}

pub fn recompute(rows: &[Row]) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| groups.entry(cell(row.key)).or_default().push(row));
    groups.iter().map(|(key, rows)| format!("{key} | {}", Row::results(rows))).collect()
}

#[test]
fn the_changes_always_add_up_to_a_recomputation() {
    for seed in 0..10 {
        let (random, retracts) = (&mut StdRng::seed_from_u64(seed), seed % 3 > 0);
        let (factory, input) = plan(&Row::types(), 1, Row::calls(), retracts);
        let mut job = Harness::new(factory, vec![input], Setup::random(random));
        let (mut rows, mut changes) = (Vec::<Row>::new(), Vec::new());
        for step in 0..50 {
            let mut lines = Vec::new();
            for _ in 0..random.random_range(1..12) {
                if retracts && !rows.is_empty() && random.random_bool(if step < 25 { 0.35 } else { 0.6 }) {
                    lines.push(rows.swap_remove(random.random_range(0..rows.len())).line("-D"));
                } else {
                    lines.push(rows.push_mut(Row::random(random, 0)).line("+I"));
                }
            }
            changes.extend(job.push(&lines).disturb(random).take());
            assert_eq!(materialize(&changes), recompute(&rows), "seed {seed}, step {step}");
        }
        if retracts {
            job.push(&Vec::from_iter(rows.iter().map(|row| row.line("-U"))));
            assert_eq!(job.stored_entries(), 0, "seed {seed}");
        }
    }
}

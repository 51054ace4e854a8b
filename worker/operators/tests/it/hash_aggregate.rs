use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType::{self, Binary, Boolean, Int32, Utf8};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::Result;
use weir_operators::AggregateCall;
use weir_operators::AggregateFunction::{FirstValue, ListAgg, Sum, User};
use weir_operators::aggregate::{Firsts, Fold, FoldStep, HashAggregate, Phase, UserAggregate};

use crate::bounded::{run, run_with};
use crate::calls::{COUNT_ROWS, Row, call, result_types};
use crate::group_aggregate::recompute;
use crate::harness::{Input, Setup};
use crate::rows::{cell, materialize, schema};

/// Groups by the first `keys` columns.
fn plan(phase: Phase, types: &[DataType], keys: usize, calls: Vec<AggregateCall>) -> HashAggregate {
    let rows = schema(types.to_vec());
    let results = if phase == Phase::Partial { vec![Binary] } else { result_types(&rows, &calls) };
    HashAggregate::new(phase, &rows, (0..keys).collect(), calls, schema([&types[..keys], &results].concat()))
        .unwrap()
}

fn input(types: &[DataType], keys: usize) -> [Input; 1] {
    [Input { schema: schema(types.to_vec()), keys: (0..keys).collect() }]
}

#[test]
fn without_keys_there_is_a_result_for_no_rows() {
    let result = |phase, keys| {
        let plan = plan(phase, &[Int32], keys, vec![COUNT_ROWS, call(Sum, 0)]);
        run_with(&plan, &input(&[Int32], keys), &[Vec::new()], Setup::default(), || 1)
    };
    assert_eq!([result(Phase::Whole, 0), result(Phase::Final, 0)], [["+I | 0 | NULL"]; 2]);
    assert_eq!([result(Phase::Whole, 1).len(), result(Phase::Partial, 0).len()], [0, 0]);
}

#[test]
fn groups_equal_a_recomputation_in_one_phase_or_two() {
    for seed in 0..30 {
        let random = &mut StdRng::seed_from_u64(seed);
        let mut rows: Vec<_> = (0..150).map(|_| Row::random(random, 0)).collect();
        rows[..60].iter_mut().for_each(|row| row.key = Some(random.random_range(0..40)));
        let lines = [Vec::from_iter(rows.iter().map(|row| row.line("+I")))];
        let plan = |phase| plan(phase, &Row::types(), 1, Row::calls());
        let result = if seed % 2 == 0 {
            run(&plan(Phase::Whole), &input(&Row::types(), 1), &lines, random)
        } else {
            let by_number = [Input { schema: schema(Row::types()), keys: vec![2] }];
            let parts = run(&plan(Phase::Partial), &by_number, &lines, random);
            run(&plan(Phase::Final), &input(&[Utf8, Binary], 1), &[parts], random)
        };
        let mut expected = recompute(&rows);
        expected.sort();
        assert_eq!(materialize(&result), expected, "seed {seed}");
    }
}

/// Joins texts, and cannot merge.
struct Concatenate;

impl Fold for Concatenate {
    fn can_retract(&self) -> bool {
        false
    }

    fn can_merge(&self) -> bool {
        false
    }

    fn update(
        &self,
        arguments: &[ArrayRef],
        steps: &[FoldStep],
        groups: &[Option<&[u8]>],
        store: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<()> {
        let mut texts = Vec::from_iter(groups.iter().map(|text| text.unwrap_or_default().to_vec()));
        steps
            .iter()
            .for_each(|it| texts[it.group].extend(arguments[0].as_string::<i32>().value(it.row).bytes()));
        texts.iter().enumerate().for_each(|(group, text)| store(group, text));
        Ok(())
    }

    fn merge(&self, _: &[u8], _: &[u8]) -> Result<Vec<u8>> {
        unreachable!("it said that it cannot")
    }

    fn finish(&self, groups: &[Option<&[u8]>]) -> Result<ArrayRef> {
        Ok(Arc::new(StringArray::from_iter(groups.iter().map(|text| str::from_utf8((*text)?).ok()))))
    }
}

#[test]
fn a_group_that_spills_sees_its_rows_in_order_and_is_never_merged() {
    let user = UserAggregate {
        name: "ALL".into(),
        parameters: vec![Utf8],
        result: Utf8,
        fold: Arc::new(Concatenate),
    };
    let calls = [User(Arc::new(user)), ListAgg(String::new()), FirstValue].map(|function| call(function, 1));
    for seed in 0..10 {
        let (random, mut groups) = (&mut StdRng::seed_from_u64(seed), BTreeMap::<u8, String>::new());
        let line = |_| {
            let (key, letter) = (random.random_range(10..40), random.random_range('a'..='z'));
            groups.entry(key).or_default().push(letter);
            format!("+I | {key} | {letter}")
        };
        let lines = [(0..150).map(line).collect()];
        let result = run(
            &plan(Phase::Whole, &[Int32, Utf8], 1, calls.to_vec()),
            &input(&[Int32, Utf8], 1),
            &lines,
            random,
        );
        let expected = groups.iter().map(|(key, text)| format!("{key} | {text} | {text} | {}", &text[..1]));
        assert_eq!(materialize(&result), Vec::from_iter(expected), "seed {seed}");
    }
}

#[test]
fn the_first_row_of_each_key_that_passes_the_filter_is_marked() {
    let types = [Int32, Int32, Boolean];
    let output = schema([Int32, Int32, Boolean, Boolean]);
    let firsts = Firsts::new(&schema(types.clone()), vec![1], Some(2), output).unwrap();
    for seed in 0..10 {
        let (random, mut seen, mut expected) =
            (&mut StdRng::seed_from_u64(seed), BTreeSet::new(), Vec::new());
        let line = |number| {
            let key = Some(random.random_range(0..30)).filter(|&key| key > 0);
            let passes: Option<bool> = random.random_bool(0.8).then(|| random.random());
            let row = format!("{number} | {} | {}", cell(key), cell(passes));
            expected.push(format!("{row} | {}", passes == Some(true) && seen.insert(key)));
            format!("+I | {row}")
        };
        let lines = [(100..250).map(line).collect()];
        let result = run(&firsts, &[Input { schema: schema(types.clone()), keys: vec![1] }], &lines, random);
        assert_eq!(materialize(&result), expected, "seed {seed}");
    }
}

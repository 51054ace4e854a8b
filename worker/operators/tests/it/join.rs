use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::kernels::cmp::lt;
use arrow::datatypes::DataType::{Int32, Utf8};
use arrow::datatypes::SchemaRef;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::{Expression, Result};
use weir_operators::join::JoinKind::{self, Anti, Full, Inner, Left, Right, Semi};
use weir_operators::join::{HashJoin, HashSetOperation, Join, JoinInput, Picks, SetKind, SetOperation};

use crate::bounded::{run, run_with};
use crate::harness::{Harness, Input, Setup};
use crate::rows::{cell, materialize, schema};

const SET_KINDS: [SetKind; 4] =
    [SetKind::Intersect, SetKind::IntersectAll, SetKind::Except, SetKind::ExceptAll];

#[derive(Debug)]
struct Less;

impl Expression for Less {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        Ok(Arc::new(lt(rows.column(0), rows.column(1))?))
    }
}

/// A key, a number and a text.
fn columns() -> SchemaRef {
    schema([Int32, Int32, Utf8])
}

/// On the key and, with `residual`, on a smaller number on the left.
fn join(kind: JoinKind, retracts: [bool; 2], null_safe: bool, residual: bool) -> Join {
    let picks = |picked: Vec<(usize, usize)>| Picks {
        schema: schema(picked.iter().map(|&(_, column)| columns().field(column).data_type().clone())),
        columns: picked,
    };
    let sides = if matches!(kind, Semi | Anti) { 0..1 } else { 0..2 };
    Join {
        kind,
        inputs: retracts.map(|retracts| JoinInput { types: vec![Int32, Int32, Utf8], retracts }),
        null_safe: vec![null_safe],
        residual: residual.then(|| (Arc::new(Less) as Arc<dyn Expression>, picks(vec![(0, 1), (1, 1)]))),
        output: picks(sides.flat_map(|side| [(side, 0), (side, 1)]).collect()),
        ttl: None,
    }
}

fn job(join: Join, setup: Setup) -> Harness {
    Harness::new(join, Vec::from([0, 1].map(|_| Input { schema: columns(), keys: vec![0] })), setup)
}

#[test]
fn a_padded_row_goes_before_its_first_pair_and_returns_after_its_last() {
    let mut job = job(join(Left, [false, true], false, false), Setup::default());
    job.push(&["+I | 1 | 10 | a", "+I | NULL | 11 | b"]);
    job.emits(&["+I | 1 | 10 | NULL | NULL", "+I | NULL | 11 | NULL | NULL"]);
    job.push_to(1, &["+I | 1 | 20 | x", "+I | NULL | 21 | y"]).unwrap();
    job.emits(&["-D | 1 | 10 | NULL | NULL", "+I | 1 | 10 | 1 | 20"]);
    job.checkpoint_and_restore(Setup::default()).push_to(1, &["-D | 1 | 20 | x"]).unwrap();
    job.emits(&["-D | 1 | 10 | 1 | 20", "+I | 1 | 10 | NULL | NULL"]);
}

#[test]
fn an_expired_row_finds_no_partner_and_its_retraction_leaves_nothing_behind() {
    let expiring = Join { ttl: Some(Duration::from_secs(10)), ..join(Inner, [true, false], false, false) };
    let mut job = job(expiring, Setup::default());
    job.push(&["+I | 1 | 10 | a"]).set_time(6_000);
    job.push_to(1, &["+I | 1 | 20 | x"]).unwrap();
    job.emits(&["+I | 1 | 10 | 1 | 20"]).set_time(12_000);
    job.push_to(1, &["+I | 1 | 21 | y"]).unwrap();
    job.emits(&[]).set_time(30_000);
    job.push(&["-D | 1 | 10 | a"]).emits(&[]);
    job.push_to(1, &["+I | 1 | 22 | z"]).unwrap();
    job.emits(&[]);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    key: Option<i32>,
    number: Option<i32>,
    /// Of the text. Long ones make a key's rows fill many pages.
    length: usize,
}

impl Row {
    fn random(random: &mut StdRng, spread: i32) -> Self {
        let mut value = |spread| Some(random.random_range(0..=spread)).filter(|&value| value > 0);
        Self { key: value(3), number: value(spread), length: [1, 1500][random.random_range(0..2)] }
    }

    fn has_key_of(&self, other: &Self, null_safe: bool) -> bool {
        self.key == other.key && (null_safe || self.key.is_some())
    }

    fn is_less(&self, other: &Self) -> bool {
        self.number.zip(other.number).is_some_and(|(own, other)| own < other)
    }

    fn whole(&self) -> String {
        format!("{} | {}", self.shown(), "x".repeat(self.length))
    }

    fn shown(&self) -> String {
        format!("{} | {}", cell(self.key), cell(self.number))
    }
}

/// Sends a batch of random changes to one side, and applies them to its `rows`.
fn change(
    job: &mut Harness,
    random: &mut StdRng,
    rows: &mut [Vec<Row>; 2],
    retracts: [bool; 2],
    spread: i32,
) {
    let side = random.random_range(0..2);
    let (rows, mut lines) = (&mut rows[side], Vec::new());
    for _ in 0..random.random_range(1..8) {
        let (kind, row) = if retracts[side] && !rows.is_empty() && random.random_bool(0.35) {
            ("-U", rows.swap_remove(random.random_range(0..rows.len())))
        } else {
            ("+I", *rows.push_mut(Row::random(random, spread)))
        };
        lines.push(format!("{kind} | {} | {}", row.shown(), "x".repeat(row.length)));
    }
    job.push_to(side, &lines).unwrap();
}

fn recompute(
    kind: JoinKind,
    [left, right]: &[Vec<Row>; 2],
    matches: impl Fn(&Row, &Row) -> bool,
) -> Vec<String> {
    let mut result = Vec::new();
    for l in left {
        let partners: Vec<_> = right.iter().filter(|r| matches(l, r)).collect();
        match kind {
            Semi | Anti => result.extend((partners.is_empty() == (kind == Anti)).then(|| l.shown())),
            Left | Full if partners.is_empty() => result.push(format!("{} | NULL | NULL", l.shown())),
            _ => result.extend(partners.iter().map(|r| format!("{} | {}", l.shown(), r.shown()))),
        }
    }
    let alone = right.iter().filter(|r| matches!(kind, Right | Full) && !left.iter().any(|l| matches(l, r)));
    result.extend(alone.map(|r| format!("NULL | NULL | {}", r.shown())));
    result.sort();
    result
}

fn adds_up_to_a_recomputation(kind: JoinKind) {
    for seed in 0..8 {
        let random = &mut StdRng::seed_from_u64(seed + 8 * kind as u64);
        let (retracts, residual, null_safe) = ([seed & 1 > 0, seed & 2 > 0], seed & 4 > 0, random.random());
        let plan = join(kind, retracts, null_safe, residual);
        let may_retract = plan.retracts();
        let mut job = job(plan, Setup::random(random));
        let matches = |l: &Row, r: &Row| l.has_key_of(r, null_safe) && (!residual || l.is_less(r));
        let (mut rows, mut changes) = ([Vec::new(), Vec::new()], Vec::new());
        for step in 0..24 {
            change(&mut job, random, &mut rows, retracts, 6);
            changes.extend(job.disturb(random).take());
            assert_eq!(materialize(&changes), recompute(kind, &rows, matches), "seed {seed}, step {step}");
        }
        assert!(may_retract || changes.iter().all(|change| change.starts_with("+I")), "seed {seed}");
        if retracts == [true, true] {
            for (side, rows) in rows.iter().enumerate() {
                let lines =
                    rows.iter().map(|row| format!("-D | {} | {}", row.shown(), "x".repeat(row.length)));
                job.push_to(side, &Vec::from_iter(lines)).unwrap();
            }
            changes.extend(job.take());
            assert_eq!((materialize(&changes), job.stored_entries()), (Vec::new(), 0), "seed {seed}");
        }
    }
}

#[test]
fn inner_and_full_joins_add_up_to_a_recomputation() {
    [Inner, Full].into_iter().for_each(adds_up_to_a_recomputation);
}

#[test]
fn left_and_right_joins_add_up_to_a_recomputation() {
    [Left, Right].into_iter().for_each(adds_up_to_a_recomputation);
}

#[test]
fn semi_and_anti_joins_add_up_to_a_recomputation() {
    [Semi, Anti].into_iter().for_each(adds_up_to_a_recomputation);
}

#[test]
fn set_operations_add_up_to_a_recomputation() {
    for (seed, kind) in (0..).zip(SET_KINDS) {
        let random = &mut StdRng::seed_from_u64(seed);
        let inputs = [0, 1].map(|_| Input { schema: columns(), keys: vec![0, 1, 2] });
        let operator = SetOperation::new(kind, &columns(), None).unwrap();
        let mut job = Harness::new(operator, inputs.into(), Setup::random(random));
        let (mut rows, mut changes) = ([Vec::new(), Vec::new()], Vec::new());
        for step in 0..40 {
            change(&mut job, random, &mut rows, [true, true], 1);
            changes.extend(job.disturb(random).take());
            assert_eq!(materialize(&changes), recompute_set(kind, rows.clone()), "{kind:?}, step {step}");
        }
    }
}

fn recompute_set(kind: SetKind, [mut left, mut right]: [Vec<Row>; 2]) -> Vec<String> {
    if matches!(kind, SetKind::Intersect | SetKind::Except) {
        left = BTreeSet::from_iter(left).into_iter().collect();
    }
    left.retain(|row| {
        let partner = right.iter().position(|other| other == row).map(|index| right.swap_remove(index));
        partner.is_some() == matches!(kind, SetKind::Intersect | SetKind::IntersectAll)
    });
    let mut expected = Vec::from_iter(left.iter().map(Row::whole));
    expected.sort();
    expected
}

/// With a few hot keys. The first two seeds leave one side empty.
fn bounded_inputs(seed: u64, random: &mut StdRng, spread: i32) -> [Vec<Row>; 2] {
    [0, 1].map(|side| {
        let count = if seed == side { 0 } else { random.random_range(1..60) };
        let row = |_| {
            let row = Row { length: 1, ..Row::random(random, spread) };
            if random.random_bool(0.4) {
                Row { key: Some(random.random_range(0..4 * spread)), ..row }
            } else {
                row
            }
        };
        (0..count).map(row).collect()
    })
}

fn lines(inputs: &[Vec<Row>; 2]) -> [Vec<String>; 2] {
    inputs.each_ref().map(|rows| rows.iter().map(|row| format!("+I | {}", row.whole())).collect())
}

#[test]
fn hash_joins_equal_a_recomputation() {
    for (kind, seed) in
        [Inner, Left, Right, Full, Semi, Anti].into_iter().flat_map(|it| (0..20).map(move |n| (it, n)))
    {
        let random = &mut StdRng::seed_from_u64(seed + 20 * kind as u64);
        let (is_keyed, residual, null_safe) = (seed % 5 < 4, random.random(), random.random());
        let mut plan = join(kind, [false; 2], null_safe, residual);
        plan.null_safe.truncate(is_keyed.into());
        let inputs = [0, 1].map(|_| Input { schema: columns(), keys: (0..is_keyed.into()).collect() });
        let rows = bounded_inputs(seed, random, 6);
        let result = run(&HashJoin(plan), &inputs, &lines(&rows), random);
        let matches =
            |l: &Row, r: &Row| (!is_keyed || l.has_key_of(r, null_safe)) && (!residual || l.is_less(r));
        assert_eq!(materialize(&result), recompute(kind, &rows, matches), "{kind:?}, seed {seed}");
    }
}

#[derive(Debug, Default)]
struct Counted(AtomicUsize);

impl Expression for Counted {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef> {
        self.0.fetch_add(rows.num_rows(), Ordering::Relaxed);
        Less.evaluate(rows)
    }
}

#[test]
fn a_semi_join_of_one_key_tries_few_of_its_pairs_whichever_side_it_holds() {
    for counts in [[1000, 2000], [2000, 1000]] {
        let (mut plan, tried) = (join(Semi, [false; 2], false, true), Arc::new(Counted::default()));
        plan.residual.as_mut().unwrap().0 = tried.clone();
        let rows = [0, 1].map(|side| vec![format!("+I | 1 | {side} | x"); counts[side]]);
        let inputs = [0, 1].map(|_| Input { schema: columns(), keys: vec![0] });
        let result = run_with(&HashJoin(plan), &inputs, &rows, Setup::default(), || 500);
        assert_eq!(result.len(), counts[0]);
        assert!(tried.0.load(Ordering::Relaxed) < 10_000, "{tried:?}");
    }
}

#[test]
fn hash_set_operations_equal_a_recomputation() {
    for seed in 0..24 {
        let (random, kind) = (&mut StdRng::seed_from_u64(seed), SET_KINDS[seed as usize % 4]);
        let inputs = [0, 1].map(|_| Input { schema: columns(), keys: vec![0, 1, 2] });
        let rows = bounded_inputs(seed / 4, random, 2);
        let result = run(&HashSetOperation::new(kind, &columns()).unwrap(), &inputs, &lines(&rows), random);
        assert_eq!(materialize(&result), recompute_set(kind, rows), "{kind:?}, seed {seed}");
    }
}

//! OVER in batch mode, against each row's frame gathered and computed anew.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use arrow::datatypes::DataType::{self, Float64, Int32, Int64, Utf8};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_operators::AggregateCall;
use weir_operators::AggregateFunction::{Count, FirstValue, LastValue, Min, Sum};
use weir_operators::analytic::{Analytic, AnalyticWindow, Arrival, Bound, Distance, SortedOver, Span};
use weir_operators::order::SortKey;
use weir_operators::sorter::Numbering;

use crate::calls::{COUNT_ROWS, call};
use crate::harness::{Harness, Input, Setup};
use crate::order_by::{all_at_once, compare, random_key};
use crate::rows::{cell, schema};

const INPUT: [DataType; 4] = [Utf8, Int32, Int32, Int32];

#[derive(Clone)]
struct Row {
    key: u8,
    place: Option<i32>,
    value: Option<i32>,
    id: i32,
}

impl Row {
    fn line(&self) -> String {
        format!("+I | {} | {} | {} | {}", self.key, cell(self.place), cell(self.value), self.id)
    }
}

fn random_rows(random: &mut StdRng, count: i32, keys: u8) -> Vec<Row> {
    let row = |id| Row {
        key: random.random_range(0..keys),
        place: random.random_bool(0.9).then(|| random.random_range(-count / 8..=count / 8)),
        value: random.random_bool(0.8).then(|| random.random_range(-9..9)),
        id,
    };
    (0..count).map(row).collect()
}

/// Checks the results of `window` against those of `expected` for each row of each sorted partition, which gives
/// `None` for a row that is dropped.
fn check(
    (window, results): (AnalyticWindow, &[DataType]),
    rows: &[Row],
    random: &mut StdRng,
    expected: impl Fn(&[Row], usize) -> Option<Vec<String>>,
) {
    let mut sorted = rows.to_vec();
    if window.arrival == Some(Arrival::LatestFirst) {
        sorted.reverse();
    }
    sorted.sort_by(|a, b| a.key.cmp(&b.key).then(compare(window.order[0], &a.place, &b.place)));
    let mut lines = Vec::new();
    for partition in sorted.chunk_by(|a, b| a.key == b.key) {
        let line = |row: usize| {
            Some(format!("{} | {}", partition[row].line(), expected(partition, row)?.join(" | ")))
        };
        lines.extend((0..partition.len()).filter_map(line));
    }
    let over = SortedOver::new(&schema(INPUT), window.clone(), schema([&INPUT, results].concat())).unwrap();
    let mut setup = Setup::random(random);
    setup.batch_rows = setup.batch_rows.max(rows.len() / 30);
    let mut job = Harness::new(over, vec![Input { schema: schema(INPUT), keys: vec![0] }], setup);
    let mut emitted = all_at_once(&mut job, &Vec::from_iter(rows.iter().map(Row::line)), random);
    // Each partition's rows must be in order, whichever task has it.
    emitted.sort_by(|a, b| a[..7].cmp(&b[..7]));
    assert_eq!(emitted, lines, "{window:?} {setup:?}");
}

fn window(key: SortKey, calls: Vec<Analytic>) -> AnalyticWindow {
    AnalyticWindow { partition: vec![0], order: vec![key], arrival: None, calls, last_rank: None }
}

/// Where `other` lies from the `bound` of `row`.
fn side(bound: Bound, key: SortKey, rows: &[Row], row: usize, other: usize) -> Ordering {
    let tenths = |row: usize| rows[row].place.map(|place| i128::from(place) * 10);
    match bound {
        Bound::Unbounded => Ordering::Equal,
        Bound::Rows(offset) => (other as isize).cmp(&(row as isize + offset)),
        Bound::Peers => compare(key, &tenths(other), &tenths(row)),
        Bound::Range(Distance { digits, .. }) => compare(
            key,
            &tenths(other),
            &tenths(row).map(|it| it + if key.descending { -digits } else { digits }),
        ),
    }
}

#[test]
fn aggregates_are_of_exactly_the_rows_of_their_frames() {
    for seed in 0..36 {
        let random = &mut StdRng::seed_from_u64(seed);
        // Some frames are several chunks wide.
        let (count, keys, reach) = if seed % 6 == 0 { (900, 1, 450) } else { (70, 4, 4) };
        let (rows, key, by_rows) = (random_rows(random, count, keys), random_key(random, 1), random.random());
        let mut bound = |lean: i32| match (
            random.random_range(0..5),
            random.random_range(-reach..=reach) + lean,
            by_rows,
        ) {
            (0, ..) => Bound::Unbounded,
            (_, offset, true) => Bound::Rows(offset as isize),
            (1, ..) => Bound::Peers,
            (_, offset, false) => {
                Bound::Range(Distance { digits: (offset * if keys == 1 { 2 } else { 5 }).into(), scale: 1 })
            }
        };
        let span = Span { start: bound(-reach / 2), end: bound(reach / 2) };
        let distinct = AggregateCall { distinct: true, ..call(Count, 2) };
        let calls =
            [COUNT_ROWS, call(Sum, 2), distinct, call(Min, 3), call(FirstValue, 2), call(LastValue, 2)];
        let window = window(key, calls.map(|call| Analytic::Aggregate(call, span)).into());
        check((window, &[Int64, Int32, Int64, Int32, Int32, Int32]), &rows, random, |rows, row| {
            let side = |bound, other| side(bound, key, rows, row, other);
            let frame =
                (0..rows.len()).filter(|&it| side(span.start, it).is_ge() && side(span.end, it).is_le());
            let frame = Vec::from_iter(frame.map(|it| &rows[it]));
            let values = Vec::from_iter(frame.iter().filter_map(|row| row.value));
            Some(vec![
                frame.len().to_string(),
                cell(values.iter().copied().reduce(|a, b| a + b)),
                BTreeSet::from_iter(&values).len().to_string(),
                cell(frame.iter().map(|row| row.id).min()),
                cell(values.first()),
                cell(values.last()),
            ])
        });
    }
}

fn number(numbering: Numbering, rows: &[Row], row: usize) -> usize {
    let before = rows.iter().map(|it| it.place).take_while(|&place| place != rows[row].place);
    1 + match numbering {
        Numbering::RowNumber => row,
        Numbering::Rank => before.count(),
        Numbering::DenseRank => BTreeSet::from_iter(before).len(),
    }
}

const NUMBERINGS: [Numbering; 3] = [Numbering::RowNumber, Numbering::Rank, Numbering::DenseRank];

#[test]
fn ranks_tiles_and_neighbours_follow_from_a_rows_place() {
    for seed in 0..12 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (rows, tiles, offset) =
            (random_rows(random, 60, 9), random.random_range(1..9), seed as isize - 6);
        let shifts = [(offset, Some(3)), (1, None)].map(|(offset, default)| Analytic::Shift {
            value: 2,
            offset,
            default,
        });
        let others = [Analytic::Ntile(tiles), Analytic::PercentRank, Analytic::CumeDist];
        let window =
            window(random_key(random, 1), [&NUMBERINGS.map(Analytic::Number)[..], &others, &shifts].concat());
        check(
            (window, &[Int64, Int64, Int64, Int64, Float64, Float64, Int32, Int32]),
            &rows,
            random,
            |rows, row| {
                let mut dealt = Vec::from_iter((0..rows.len()).map(|it| it % tiles + 1));
                dealt.sort_unstable();
                let before = number(Numbering::Rank, rows, row) - 1;
                let peers = rows.iter().filter(|it| it.place == rows[row].place).count();
                let shifted =
                    |offset| row.checked_add_signed(offset).and_then(|it| rows.get(it)).map(|it| it.value);
                let mut cells = Vec::from(NUMBERINGS.map(|it| number(it, rows, row).to_string()));
                cells.extend([
                    dealt[row].to_string(),
                    format!("{:?}", if before == 0 { 0.0 } else { before as f64 / (rows.len() - 1) as f64 }),
                    format!("{:?}", (before + peers) as f64 / rows.len() as f64),
                    cell(shifted(offset).unwrap_or(Some(rows[row].id))),
                    cell(shifted(1).flatten()),
                ]);
                Some(cells)
            },
        );
    }
}

#[test]
fn a_top_n_has_the_rows_up_to_its_last_rank() {
    for seed in 0..18 {
        let random = &mut StdRng::seed_from_u64(seed);
        let (rows, numbering, last) =
            (random_rows(random, 150, 3), NUMBERINGS[seed as usize % 3], random.random_range(0..9));
        let mut window = window(random_key(random, 1), vec![Analytic::Number(numbering)]);
        (window.last_rank, window.arrival) = (Some(last), (seed % 6 == 0).then_some(Arrival::LatestFirst));
        check((window, &[Int64]), &rows, random, |rows, row| {
            Some(number(numbering, rows, row)).filter(|&rank| rank <= last).map(|rank| vec![rank.to_string()])
        });
    }
}

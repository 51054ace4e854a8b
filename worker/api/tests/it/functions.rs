//! Functions written in Rust and called from SQL.

use std::collections::BTreeMap;

use anyhow::ensure;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use weir::Change;
use weir::table::{AggregateFunction, StreamTable, call, col};
use weir::testing::Harness;

use crate::table::{Sale, applied, refusal, result, sale};
use crate::{disturb, message};

#[test]
fn a_scalar_function_sees_null_only_as_an_option() {
    let rows = result::<(Option<String>, i32)>(|tables, _| {
        tables.scalar_function("label", |units: i64, item: Option<String>| Ok(format!("{units} {item:?}")));
        tables.scalar_function("swap", |(item, units): (String, i32)| Ok(Sale { item, units: -units }));
        tables.scalar_function("seven", || Ok(7));
        tables.sql_query(
            "SELECT label(NULLIF(units, 2), NULLIF(item, 'rug')), swap(ROW(item, units)).units + seven()
             FROM sales WHERE units > 1",
        )
    });
    assert_eq!(vec![(None, 5), (Some("3 Some(\"lamp\")".to_owned()), 4), (Some("4 None".into()), 3)], rows);
}

#[test]
fn a_function_is_not_called_in_a_branch_that_no_row_takes_and_its_error_names_it() {
    let mut test = Harness::new();
    let ((input, numbers), tables) = (test.untimed_input::<i32>(), test.tables());
    tables.scalar_function("small", |n: i32| if n < 5 { Ok(n) } else { anyhow::bail!("{n} is too large") });
    let guarded = col("f0").eq(7).then(0, call("small", [col("f0")]));
    let output = test.output(&tables.from_stream("t", &numbers).select([guarded]).to_stream::<i32>());
    test.push_batch(input, [7, 1].map(|value| weir::Timed { time: None, value })).unwrap();
    assert_eq!(output.take(), [0, 1]);
    assert!(message(test.push(input, 8)).ends_with("function SMALL: 8 is too large"));
}

#[test]
fn a_table_function_gives_each_row_any_number_of_partners() {
    let padded = result::<(i32, Option<i32>)>(|tables, _| {
        tables.table_function("parts", |whole: i32| Ok((2..whole).map(|units| sale("part", units))));
        tables
            .sql_query("SELECT s.units, p.units FROM sales s LEFT JOIN LATERAL TABLE(parts(units)) p ON TRUE")
    });
    assert_eq!(vec![(1, None), (2, None), (3, Some(2)), (4, Some(2)), (4, Some(3))], padded);

    let letters = result::<u8>(|tables, sales| {
        tables.table_function("codes", |item: String| Ok(item.into_bytes()));
        let rugs = sales.filter(col("item").eq("rug"));
        rugs.join_lateral(call("codes", [col("item")]).alias("code")).select([col("code")])
    });
    assert_eq!(b"gru".to_vec(), letters);
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Products {
    counts: BTreeMap<i64, i64>,
}

impl Products {
    fn add(&mut self, product: i64, count: i64) -> weir::Result<()> {
        *self.counts.entry(product).or_default() += count;
        ensure!(self.counts[&product] >= 0, "{product} was never added");
        Ok(())
    }
}

/// The sum of the products of its two arguments.
fn dot() -> AggregateFunction<Products, (i64, i64), i64> {
    AggregateFunction::new(
        |all: &mut Products, (a, b): (i64, i64)| all.add(a * b, 1),
        |all| Ok(all.counts.iter().map(|(product, count)| product * count).sum()),
    )
}

fn whole_dot() -> AggregateFunction<Products, (i64, i64), i64> {
    dot()
        .retract(|all, (a, b)| all.add(a * b, -1))
        .merge(|all, later| later.counts.into_iter().try_for_each(|(product, count)| all.add(product, count)))
}

#[test]
fn an_aggregate_equals_its_built_in_twin_across_restores_at_other_parallelisms() {
    const SECOND: &str = "INTERVAL '1' SECOND";
    let queries = [
        "SELECT k, {} FROM t GROUP BY k".to_owned(),
        "SELECT MOD(a, 2), {} FROM (SELECT k, SUM(a) AS a, COUNT(*) AS b FROM t GROUP BY k) GROUP BY MOD(a, 2)".into(),
        format!("SELECT k, {{}} FROM t GROUP BY k, TUMBLE(ts, {SECOND})"),
        format!("SELECT k, {{}} FROM t GROUP BY k, HOP(ts, {SECOND}, 3 * {SECOND})"),
        format!("SELECT k, {{}} FROM t GROUP BY k, HOP(ts, {SECOND}, 12 * {SECOND})"),
        format!("SELECT k, {{}} FROM t GROUP BY k, SESSION(ts, {SECOND})"),
        "SELECT k, {} OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) FROM t".into(),
        "SELECT k, {} OVER (PARTITION BY k ORDER BY a) FROM t".into(),
    ];
    #[derive(Clone, Serialize, Deserialize)]
    struct Row {
        k: i64,
        a: i64,
        b: Option<i32>,
    }
    for seed in 0..3 {
        let (mut random, mut test) = (StdRng::seed_from_u64(seed), Harness::new());
        let ((input, rows), tables) = (test.input::<Row>(), test.tables());
        tables.aggregate_function("dot", whole_dot());
        let _ = tables.from_stream(StreamTable::named("t").event_time("ts"), &rows);
        let outputs = queries.clone().map(|query| {
            ["dot(a, b)", "SUM0(a * b)"].map(|call| {
                test.output(&tables.sql_query(query.replace("{}", call)).to_changelog::<(i64, i64)>())
            })
        });
        for step in 0..40 {
            let rows = (0..random.random_range(1..4)).map(|index| {
                let (k, a) = (random.random_range(0..4), random.random_range(0..9));
                let b = random.random_bool(0.8).then(|| random.random_range(1..5));
                weir::Timed { time: Some((step * 300 + index).into()), value: Row { k, a, b } }
            });
            test.push_batch(input, Vec::from_iter(rows)).unwrap();
            test.advance_watermark(step * 300 - 500).unwrap();
            disturb(&mut test, &mut random);
        }
        test.restart(2).unwrap();
        test.finish().unwrap();
        for (query, [own, built_in]) in queries.iter().zip(outputs) {
            let expected = applied(built_in.take());
            assert!(expected.iter().any(|(_, sum)| *sum > 0), "{query}");
            assert_eq!(applied(own.take()), expected, "seed {seed}: {query}");
        }
    }
}

#[test]
fn an_aggregate_needs_only_what_its_query_does() {
    let sums = result::<i64>(|tables, _| {
        tables.aggregate_function("dot", dot());
        tables.sql_query("SELECT dot(units, 2) FROM sales GROUP BY TUMBLE(ts, INTERVAL '1' SECOND)")
    });
    assert_eq!(vec![8_i64, 12], sums);

    let (of_counts, query) =
        ("SELECT dot(n, n) FROM (SELECT COUNT(*) AS n FROM sales)", |tables: &weir::table::Tables| {
            tables.aggregate_function("dot", dot());
            tables.clone()
        });
    let cause = refusal(|tables, _| query(tables).sql_query(of_counts).to_changelog::<i64>());
    assert!(cause.starts_with("line 1, column 1: function DOT cannot retract"), "{cause}");
}

#[test]
fn a_pattern_calls_functions_in_its_definitions_and_measures() {
    let sums = result::<i64>(|tables, _| {
        tables.scalar_function("is_small", |units: i32| Ok(units < 4));
        tables.aggregate_function("dot", dot());
        tables.sql_query(
            "SELECT total FROM sales MATCH_RECOGNIZE (ORDER BY ts MEASURES dot(A.units, 2) AS total
             AFTER MATCH SKIP PAST LAST ROW PATTERN (A+ B) DEFINE A AS is_small(A.units), B AS B.units = 4)",
        )
    });
    assert_eq!(sums, [12]);
}

#[test]
fn a_merge_that_fails_stores_no_failure() {
    let start = |mut test: Harness, function| {
        let ((input, numbers), tables) = (test.input::<i64>(), test.tables());
        tables.aggregate_function("dot", function);
        let _ = tables.from_stream(StreamTable::named("t").event_time("ts"), &numbers);
        let sums = tables.sql_query("SELECT dot(f0, 1) FROM t GROUP BY SESSION(ts, INTERVAL '1' SECOND)");
        (test.output(&sums.to_changelog::<i64>()), input, test)
    };
    let (_, input, mut broken) = start(Harness::new(), dot().merge(|_, _| anyhow::bail!("not today")));
    broken.push_at(input, 900, 1).unwrap();
    broken.push_at(input, 1800, 2).unwrap();
    broken.advance_watermark(2000).unwrap();
    let snapshot = broken.snapshot().unwrap();
    assert!(message(broken.finish()).ends_with("function DOT: not today"));

    let (sums, _, mut mended) = start(Harness::from_snapshot(snapshot), whole_dot());
    mended.finish().unwrap();
    assert_eq!(sums.take(), [Change::Insert(3)]);
}

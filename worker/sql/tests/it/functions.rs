//! A job's own functions, and jobs that are planned from several scripts.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use expect_test::expect;
use weir_dataflow::{Error, Result};
use weir_sql::{Body, Environment, Fold, FoldStep, Functions, Kernel, Planner};

use crate::{Inert, TABLES};

/// Whether it retracts and merges.
struct Unused(bool);

impl Fold for Unused {
    fn can_retract(&self) -> bool {
        self.0
    }

    fn can_merge(&self) -> bool {
        self.0
    }

    fn update(
        &self,
        _: &[ArrayRef],
        _: &[FoldStep],
        _: &[Option<&[u8]>],
        _: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<()> {
        Err(Error::invalid("planning must not fold"))
    }

    fn merge(&self, _: &[u8], _: &[u8]) -> Result<Vec<u8>> {
        Err(Error::invalid("planning must not fold"))
    }

    fn finish(&self, _: &[Option<&[u8]>]) -> Result<ArrayRef> {
        Err(Error::invalid("planning must not fold"))
    }
}

fn functions() -> Functions {
    use DataType::{Int64, Struct, Utf8};
    let kernel: Kernel = Arc::new(|_, _| panic!("planning must not call"));
    let word = Struct(vec![Field::new("word", Utf8, true), Field::new("size", Int64, true)].into());
    let mut all = Functions::default();
    all.add("twice", vec![Int64], Int64, Body::Scalar(kernel.clone())).unwrap();
    all.add("words", vec![Utf8], word, Body::Table(kernel)).unwrap();
    all.add("basic", vec![Int64], Int64, Body::Aggregate(Arc::new(Unused(false)))).unwrap();
    all.add("whole", vec![Int64], Int64, Body::Aggregate(Arc::new(Unused(true)))).unwrap();
    all
}

/// The plan of the `scripts`, or the error with the number of its script.
fn outcome(scripts: &[&str]) -> String {
    let environment = Environment { connectors: &[Arc::new(Inert)], variable: &|_| None };
    let mut planner = Planner::new(&environment, functions());
    let executed = [TABLES].iter().chain(scripts).try_for_each(|script| planner.execute(script));
    match executed.and_then(|()| planner.finish()) {
        Ok(plan) => plan.explain(),
        Err(failure) => format!("script {}, {}\n", failure.script, failure.error),
    }
}

#[test]
fn arguments_are_cast_and_constants_are_not_folded() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: item STRING, units INT
          #1 Unnest <- #0
               outer unnest: WORDS(item)
          #2 Calc <- #1
               select: word, CAST(units AS BIGINT) AS $f1
        Stage 2
          #3 GroupAggregate <- #2 by (word) [updating] [state 4237e378306ef6cb]
               compute: BASIC($f1)
          #4 Calc <- #3 [updating]
               select: word AS item, BASIC($f1) + TWICE(1) AS n
          #5 Sink totals <- #4 [updating]
    "#]]
    .assert_eq(&outcome(&[
        "SET 'table.local-time-zone' = 'Asia/Tokyo'",
        "INSERT INTO totals SELECT word, Basic(units) + twice(1)
         FROM orders LEFT JOIN LATERAL TABLE(words(item)) ON TRUE GROUP BY word",
    ]));
}

#[test]
fn a_function_is_found_wherever_a_built_in_one_is() {
    for query in [
        "SELECT w, n FROM orders, LATERAL TABLE(words(item)) AS t (w, n)",
        "SELECT t.word, t.size FROM orders CROSS JOIN LATERAL words(item) AS t",
        "SELECT * FROM TABLE(words('a b'))",
        "SELECT item, `whole`(DISTINCT id) FILTER (WHERE units > 1) FROM orders GROUP BY item",
        "SELECT item, (SELECT whole(id) FROM orders WHERE item = o.item) FROM orders o",
        "SELECT item, basic(id) AS id FROM orders GROUP BY item ORDER BY basic(id) LIMIT 3",
        "SELECT item, basic(id) OVER (PARTITION BY item ORDER BY ts) FROM orders",
        "SELECT item, whole(id) OVER (ORDER BY ts ROWS 3 PRECEDING) FROM orders",
        "SELECT item, basic(id) FROM orders GROUP BY item, TUMBLE(ts, INTERVAL '1' DAY)",
        "SELECT item, whole(id) FROM orders GROUP BY item, SESSION(ts, INTERVAL '1' DAY)",
    ] {
        let plan = outcome(&[&format!("INSERT INTO totals {query}")]);
        assert!(plan.starts_with("Stage 1"), "{query}: {plan}");
    }
}

#[test]
fn a_misuse_is_refused_by_the_function_s_name() {
    let queries = [
        "SELECT item, twice(item) FROM orders",
        "SELECT item, basic(id, id) FROM orders GROUP BY item",
        "SELECT words(item), 1 FROM orders",
        "SELECT item, 1 FROM orders, LATERAL TABLE(twice(id))",
        "SELECT item, 1 FROM orders, LATERAL TABLE(wards(item))",
        "SELECT item, 1 FROM orders, LATERAL TABLE(words(id))",
        "SELECT item, twice(DISTINCT id) FROM orders",
        "SELECT item, twice(id) FILTER (WHERE id > 1) FROM orders",
        "SELECT item, twice(id) OVER (ORDER BY ts) FROM orders",
        "SELECT item, basic(n) FROM totals GROUP BY item",
        "SELECT item, basic(id) OVER (ORDER BY ts ROWS 3 PRECEDING) FROM orders",
        "SELECT item, basic(id) OVER (ORDER BY id) FROM orders",
        "SELECT item, basic(id) FROM orders GROUP BY item, HOP(ts, INTERVAL '1' DAY, INTERVAL '2' DAY)",
    ];
    let refusal =
        |query| outcome(&["INSERT INTO totals VALUES ('a', 1)", &format!("INSERT INTO totals\n{query}")]);
    expect![[r#"
        script 2, line 2, column 14: cannot apply TWICE to (STRING); write TWICE(BIGINT), with a CAST where a type differs
        script 2, line 2, column 1: cannot apply BASIC to (BIGINT, BIGINT); write BASIC(BIGINT), with a CAST where a type differs
        script 2, line 2, column 8: WORDS is a table function; join with LATERAL TABLE(WORDS(...))
        script 2, line 2, column 43: TWICE is no table function; call it in SELECT
        script 2, line 2, column 43: WARDS is no table function of this job; only a job in Rust can have those
        script 2, line 2, column 43: cannot apply WORDS to (BIGINT); write WORDS(STRING), with a CAST where a type differs
        script 2, line 2, column 14: TWICE is not an aggregate function, so it takes no DISTINCT, FILTER or OVER
        script 2, line 2, column 14: TWICE is not an aggregate function, so it takes no DISTINCT, FILTER or OVER
        script 2, line 2, column 14: TWICE is not an aggregate function, so it takes no DISTINCT, FILTER or OVER
        script 2, line 2, column 1: function BASIC cannot retract, but rows leave its groups here, as they do with updating input, with an OVER frame that has a start, and with DISTINCT in a window; give it a `retract`
        script 2, line 2, column 1: function BASIC cannot retract, but rows leave its groups here, as they do with updating input, with an OVER frame that has a start, and with DISTINCT in a window; give it a `retract`
        script 2, line 2, column 1: function BASIC cannot merge, but OVER on updating rows, or in an order other than rising time, puts its frames together from parts; give it a `merge`
        script 2, line 2, column 1: function BASIC cannot merge, but a HOP, CUMULATE or SESSION window is put together from parts; give it a `merge`
    "#]].assert_eq(&String::from_iter(queries.map(refusal)));
}

#[test]
fn a_name_must_be_a_new_word() {
    let refusal = |name| {
        let body = Body::Aggregate(Arc::new(Unused(true)));
        functions().add(name, Vec::new(), DataType::Int64, body).unwrap_err().message + "\n"
    };
    expect![[r#"
        the function name `TWICE` is given twice, and letter case does not count; choose another
        the function name `Sum` is built in; choose another
        the function name `upper` is built in; choose another
        the function name `hop_end` is built in; choose another
        the function name `a b` must be a letter, and then letters, digits and `_`; choose another
    "#]]
    .assert_eq(&String::from_iter(["TWICE", "Sum", "upper", "hop_end", "a b"].map(refusal)));
}

#[test]
fn an_open_comment_does_not_reach_the_next_script() {
    expect![[r#"
        script 1, line 2, column 4: unexpected EOF while in a multi-line comment
    "#]]
    .assert_eq(&outcome(&["\r\n/* ", "*/ INSERT INTO totals VALUES ('a', 1)"]));
}

//! Aggregate functions and grouping sets.

use std::collections::HashSet;

use expect_test::expect;

use crate::{outcome, plan, refusals};

#[test]
fn grouping_sets_copy_rows_just_before_the_exchange() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: item STRING, units INT
          #1 Calc <- #0
               select: item, units, 0 AS $f2, item
          #2 Expand <- #1
               sets: (item, units), (item), ()
        Stage 2
          #3 GroupAggregate <- #2 by (item, units, $f2) [updating] [state c5ec7898aaaad4df]
               compute: COUNT(DISTINCT item)
          #4 Calc <- #3 [updating]
               select: item, COUNT(DISTINCT item) + CASE WHEN $f2 = 1 THEN 2 WHEN $f2 = 2 THEN 3 ELSE 0 END AS n
          #5 Sink totals <- #4 [updating]
    "#]].assert_eq(&outcome(
        "INSERT INTO totals SELECT item, COUNT(DISTINCT item) + GROUPING(units, item)
         FROM orders GROUP BY ROLLUP (item, units)",
    ));
}

#[test]
fn a_set_that_leaves_out_the_window_is_updated() {
    let script = |keys: &str| {
        format!(
            "INSERT INTO appended SELECT item, COUNT(*)
             FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY {keys}"
        )
    };
    assert!(plan(&script("window_start, window_end, CUBE (item)")).is_ok());
    assert!(plan(&script("ROLLUP ((window_start, window_end), item)")).is_err());
}

#[test]
fn distinct_constants_and_sets_are_part_of_the_id() {
    let queries = [
        ("LISTAGG(item)", "id, units"),
        ("LISTAGG(DISTINCT item)", "id, units"),
        ("LISTAGG(item, ';')", "id, units"),
        ("LISTAGG(item)", "ROLLUP (id, units)"),
        ("LISTAGG(item)", "CUBE (id, units)"),
    ];
    let ids = queries.map(|(call, keys)| {
        let script = format!("INSERT INTO totals SELECT {call}, id FROM orders GROUP BY {keys}");
        plan(&script).unwrap().graph.nodes.iter().find(|node| node.state_schema().is_some()).unwrap().id
    });
    assert_eq!(HashSet::from(ids).len(), queries.len());
}

#[test]
fn wrong_calls_are_refused_by_name() {
    expect![[r#"
        INSERT INTO totals SELECT LISTAGG(id), 1 FROM orders
          line 2, column 20: LISTAGG cannot take a value of type BIGINT; cast it to STRING
        INSERT INTO totals SELECT LISTAGG(item, item), 1 FROM orders
          line 2, column 20: the separator of LISTAGG must be a string literal
        INSERT INTO totals SELECT LISTAGG(item ORDER BY id), 1 FROM orders
          line 2, column 20: LISTAGG takes no ORDER BY, as it sees the rows as they arrive; remove it
        INSERT INTO totals SELECT LISTAGG(item) WITHIN GROUP (ORDER BY id), 1 FROM orders
          line 2, column 27: WITHIN GROUP is only supported for ordered-set aggregate functions
        INSERT INTO totals SELECT FIRST_VALUE(item) RESPECT NULLS, 1 FROM orders
          line 2, column 20: FIRST_VALUE takes no RESPECT NULLS; remove it
        INSERT INTO totals SELECT 'a', SUM(id, units) FROM orders
          line 2, column 20: cannot apply SUM to (BIGINT, INT); write SUM(number)
        INSERT INTO totals SELECT 'a', STDDEV(item) FROM orders
          line 2, column 20: STDDEV_SAMP cannot take a value of type STRING; cast it to a number
        INSERT INTO totals SELECT 'a', APPROX_COUNT_DISTINCT(item) FROM orders
          line 2, column 20: APPROX_COUNT_DISTINCT is only for batch mode; write COUNT(DISTINCT ...)
        INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id) AS BIGINT) FROM orders
          line 2, column 37: cannot apply PERCENTILE to (BIGINT); write PERCENTILE(number, fraction [, frequency])
        INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id, 1.5) AS BIGINT) FROM orders
          line 2, column 20: the percentage of PERCENTILE must be a literal between 0.0 and 1.0, or an ARRAY of them
        INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id, price) AS BIGINT) FROM orders
          line 2, column 20: the percentage of PERCENTILE must be a literal between 0.0 and 1.0, or an ARRAY of them
        INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id, 0.5, price) AS BIGINT) FROM orders
          line 2, column 37: PERCENTILE cannot take a value of type DECIMAL(10, 2); its frequency must be an integer
        INSERT INTO totals SELECT item, GROUPING(id) FROM orders GROUP BY CUBE (item)
          line 2, column 20: GROUPING takes only keys of the GROUP BY
        INSERT INTO totals SELECT item, 1 FROM orders GROUP BY CUBE (item, id, id, id, id, id, id, id, id, id, id)
          line 2, column 20: this GROUP BY has too many grouping sets; the limit is 1024, if they are short
    "#]].assert_eq(&refusals(
        "INSERT INTO totals SELECT LISTAGG(id), 1 FROM orders
         INSERT INTO totals SELECT LISTAGG(item, item), 1 FROM orders
         INSERT INTO totals SELECT LISTAGG(item ORDER BY id), 1 FROM orders
         INSERT INTO totals SELECT LISTAGG(item) WITHIN GROUP (ORDER BY id), 1 FROM orders
         INSERT INTO totals SELECT FIRST_VALUE(item) RESPECT NULLS, 1 FROM orders
         INSERT INTO totals SELECT 'a', SUM(id, units) FROM orders
         INSERT INTO totals SELECT 'a', STDDEV(item) FROM orders
         INSERT INTO totals SELECT 'a', APPROX_COUNT_DISTINCT(item) FROM orders
         INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id) AS BIGINT) FROM orders
         INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id, 1.5) AS BIGINT) FROM orders
         INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id, price) AS BIGINT) FROM orders
         INSERT INTO totals SELECT 'a', CAST(PERCENTILE(id, 0.5, price) AS BIGINT) FROM orders
         INSERT INTO totals SELECT item, GROUPING(id) FROM orders GROUP BY CUBE (item)
         INSERT INTO totals SELECT item, 1 FROM orders GROUP BY CUBE (item, id, id, id, id, id, id, id, id, id, id)",
    ));
}

//! Plans and refusals: OVER.

use expect_test::expect;

use crate::{outcome, refusals};

#[test]
fn calls_of_one_window_share_an_operator() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, units INT, ts TIMESTAMP(3)
               watermark: ts - INTERVAL '5' SECOND
        Stage 2
          #1 RunningOver <- #0 by (item) [state f45861db39fc1c8c]
               order: ts, RANGE 60000 ms PRECEDING
               compute: SUM(units), COUNT(*)
          #2 Calc <- #1
               select: id, item, ts, SUM(units), COUNT(*)
        Stage 3 (one task)
          #3 RunningOver <- #2 [state cd0ee5097fd28d18]
               order: ts, RANGE UNBOUNDED PRECEDING
               compute: LAG(id, 1)
          #4 Calc <- #3
               select: item, (CAST(SUM(units) AS BIGINT) + COUNT(*)) + LAG(id, 1) AS n
          #5 Sink appended <- #4
    "#]]
    .assert_eq(&outcome(
        "INSERT INTO appended
         SELECT item, SUM(units) OVER w + COUNT(*) OVER w + LAG(id) OVER (ORDER BY ts) FROM orders
         WINDOW w AS (PARTITION BY item ORDER BY ts RANGE INTERVAL '1' MINUTE PRECEDING)",
    ));
}

#[test]
fn another_order_than_time_gives_updates() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, price DECIMAL(10, 2)
        Stage 2
          #1 RevisedOver <- #0 by (item) [updating] [state fd2cfb740cc8418c]
               order: price DESC, ROWS 9 PRECEDING
               compute: SUM(id)
          #2 Calc <- #1 [updating]
               select: item, SUM(id) AS n
          #3 Sink totals <- #2 [updating]
    "#]].assert_eq(&outcome(
        "INSERT INTO totals SELECT item, SUM(id) OVER (PARTITION BY item ORDER BY price DESC ROWS 9 PRECEDING) FROM orders",
    ));
}

#[test]
fn wrong_windows() {
    expect![[r#"
        CREATE VIEW v AS SELECT SUM(id) OVER (PARTITION BY item) FROM orders
          line 2, column 18: OVER on a stream needs an ORDER BY, and a frame that ends at CURRENT ROW, with no FOLLOWING
        CREATE VIEW v AS SELECT SUM(id) OVER (ROWS 2 PRECEDING) FROM orders
          line 2, column 18: SUM needs an ORDER BY in its OVER clause
        CREATE VIEW v AS SELECT SUM(id) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders
          line 2, column 18: OVER on a stream needs an ORDER BY, and a frame that ends at CURRENT ROW, with no FOLLOWING
        CREATE VIEW v AS SELECT SUM(id) OVER (ORDER BY ts RANGE 5 PRECEDING) FROM orders
          line 2, column 18: on a stream, write a frame's bound as in ROWS 5 PRECEDING or RANGE INTERVAL '5' MINUTE PRECEDING
        CREATE VIEW v AS SELECT LEAD(id) OVER (ORDER BY ts) FROM orders
          line 2, column 18: LEAD needs the rows that follow, which a stream does not have yet
        CREATE VIEW v AS SELECT LAG(id, units) OVER (ORDER BY ts) FROM orders
          line 2, column 18: write LAG(value [, offset [, default]]), with an offset such as 2
        CREATE VIEW v AS SELECT LAG(id, 1, item) OVER (ORDER BY ts) FROM orders
          line 2, column 18: the default of LAG is STRING; cast it to BIGINT
        CREATE VIEW v AS SELECT RANK() OVER (ORDER BY ts ROWS 2 PRECEDING) FROM orders
          line 2, column 18: RANK takes no DISTINCT, FILTER, IGNORE NULLS, ROWS or RANGE; remove it
        CREATE VIEW v AS SELECT id FROM orders WHERE SUM(id) OVER (ORDER BY ts) > 1
          line 2, column 18: OVER is not allowed in WHERE; use QUALIFY, or compute it in a subquery
        INSERT INTO totals SELECT item, SUM(id) OVER (ORDER BY ts ROWS 100001 PRECEDING) FROM orders
          line 2, column 20: OVER can reach back at most 100000 rows; use fewer, or UNBOUNDED PRECEDING
        INSERT INTO totals SELECT item, SUM(id) OVER (ORDER BY id ROWS 1001 PRECEDING) FROM orders
          line 2, column 20: OVER on updating rows, or in an order other than rising time, can reach back at most 1000 rows; use fewer, or UNBOUNDED PRECEDING
        INSERT INTO totals SELECT item, COUNT(DISTINCT id) OVER (ORDER BY id) FROM orders
          line 2, column 20: OVER on updating rows, or in an order other than rising time, cannot have DISTINCT; use GROUP BY
        INSERT INTO totals SELECT item, SUM(id) OVER (ORDER BY ts DESC RANGE INTERVAL '1' DAY PRECEDING) FROM orders
          line 2, column 20: OVER on updating rows, or in an order other than rising time, cannot have a RANGE with a start; use ROWS
    "#]].assert_eq(&refusals(
        "CREATE VIEW v AS SELECT SUM(id) OVER (PARTITION BY item) FROM orders
         CREATE VIEW v AS SELECT SUM(id) OVER (ROWS 2 PRECEDING) FROM orders
         CREATE VIEW v AS SELECT SUM(id) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM orders
         CREATE VIEW v AS SELECT SUM(id) OVER (ORDER BY ts RANGE 5 PRECEDING) FROM orders
         CREATE VIEW v AS SELECT LEAD(id) OVER (ORDER BY ts) FROM orders
         CREATE VIEW v AS SELECT LAG(id, units) OVER (ORDER BY ts) FROM orders
         CREATE VIEW v AS SELECT LAG(id, 1, item) OVER (ORDER BY ts) FROM orders
         CREATE VIEW v AS SELECT RANK() OVER (ORDER BY ts ROWS 2 PRECEDING) FROM orders
         CREATE VIEW v AS SELECT id FROM orders WHERE SUM(id) OVER (ORDER BY ts) > 1
         INSERT INTO totals SELECT item, SUM(id) OVER (ORDER BY ts ROWS 100001 PRECEDING) FROM orders
         INSERT INTO totals SELECT item, SUM(id) OVER (ORDER BY id ROWS 1001 PRECEDING) FROM orders
         INSERT INTO totals SELECT item, COUNT(DISTINCT id) OVER (ORDER BY id) FROM orders
         INSERT INTO totals SELECT item, SUM(id) OVER (ORDER BY ts DESC RANGE INTERVAL '1' DAY PRECEDING) FROM orders",
    ));
}

#[test]
fn a_window_may_extend_a_named_one() {
    let plan = |rest: &str| outcome(&format!("INSERT INTO appended SELECT item, SUM(id) OVER {rest}"));
    let in_full = plan("(PARTITION BY item ORDER BY ts) FROM orders");
    assert!(in_full.contains("RunningOver"), "{in_full}");
    for rest in [
        "(w ORDER BY ts) FROM orders WINDOW w AS (PARTITION BY item)",
        "(w) FROM orders WINDOW v AS (PARTITION BY item), w AS (v ORDER BY ts)",
    ] {
        assert_eq!(plan(rest), in_full, "{rest}");
    }
    expect![[r#"
        CREATE VIEW v AS SELECT SUM(id) OVER (w ORDER BY ts) FROM orders
          line 2, column 18: there is no window `w` here; define it first in a WINDOW clause
        CREATE VIEW v AS SELECT SUM(id) OVER (w ORDER BY id) FROM orders WINDOW w AS (ORDER BY ts)
          line 2, column 18: a window that extends `w` can add only an ORDER BY that it lacks; write it in full
        CREATE VIEW v AS SELECT SUM(id) OVER (w ROWS 2 PRECEDING) FROM orders WINDOW w AS (ORDER BY ts)
          line 2, column 18: a window that extends `w` can add only an ORDER BY that it lacks; write it in full
    "#]]
    .assert_eq(&refusals(
        "CREATE VIEW v AS SELECT SUM(id) OVER (w ORDER BY ts) FROM orders
         CREATE VIEW v AS SELECT SUM(id) OVER (w ORDER BY id) FROM orders WINDOW w AS (ORDER BY ts)
         CREATE VIEW v AS SELECT SUM(id) OVER (w ROWS 2 PRECEDING) FROM orders WINDOW w AS (ORDER BY ts)",
    ));
}

#[test]
fn processing_time_is_refused_where_it_would_misplace_rows() {
    expect![[r#"
        INSERT INTO totals SELECT item, SUM(n) OVER (ORDER BY PROCTIME()) FROM totals
          line 2, column 20: OVER on updating rows cannot use processing time, as a retraction has another than its row; use a column of the rows
        INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY PROCTIME() DESC) FROM orders
          line 2, column 20: OVER cannot be ordered by falling processing time; remove DESC, or keep the rows whose ROW_NUMBER is at most some number
        INSERT INTO totals SELECT * FROM totals QUALIFY ROW_NUMBER() OVER (PARTITION BY PROCTIME() ORDER BY n) = 1
          line 2, column 20: rows that are updated or deleted cannot be partitioned by processing time, as a retraction has another than its row; use a column of the rows
    "#]].assert_eq(&refusals(
        "INSERT INTO totals SELECT item, SUM(n) OVER (ORDER BY PROCTIME()) FROM totals
         INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY PROCTIME() DESC) FROM orders
         INSERT INTO totals SELECT * FROM totals QUALIFY ROW_NUMBER() OVER (PARTITION BY PROCTIME() ORDER BY n) = 1",
    ));
}

#[test]
fn the_processing_time_of_updates_is_read_after_the_rows_are_stored() {
    expect![[r#"
        Stage 1
          #0 Source totals [updating] [state 92e4cb882898c9c8]
               read: item STRING, n BIGINT
          #1 Calc <- #0 [updating]
               select: item, n, PROCTIME() AS pt
          #2 Calc <- #1 [updating]
               select: item, n
          #6 Calc <- #1 [updating]
               select: item, n
        Stage 2 (one task)
          #3 RevisedOver <- #2 [updating] [state 6bfe250064270bb4]
               order: item, RANGE UNBOUNDED PRECEDING
               compute: SUM(n)
          #4 Calc <- #3 [updating]
               select: PROCTIME() AS pt, SUM(n)
          #5 Calc <- #4 [updating]
               select: CAST(pt AS STRING) AS item, SUM(n) AS n
        Stage 3
          #7 TopN <- #6 by (item) [updating] [state 000e300370bf9467]
               keep: row 1 by arrival DESC
          #8 Calc <- #7 [updating]
               select: n, PROCTIME() AS pt
          #9 Calc <- #8 [updating]
               select: n
        Stage 4 (one task)
          #10 TopN <- #9 [updating] [state 117677e67d225358]
               keep: rows 1 to 3 by n, arrival
          #11 Calc <- #10 [updating]
               select: n, PROCTIME() AS pt
          #12 Calc <- #11 [updating]
               select: CAST(pt AS STRING) AS item, n
        Stage 5 (one task)
          #13 Union <- #5, #12 [updating]
          #14 Sink totals <- #13 [updating]
    "#]]
    .assert_eq(&outcome(
        "CREATE VIEW timed AS SELECT *, PROCTIME() AS pt FROM totals;
         INSERT INTO totals SELECT CAST(pt AS STRING), SUM(n) OVER (ORDER BY item) FROM timed;
         INSERT INTO totals SELECT CAST(pt AS STRING), n FROM (
           SELECT * FROM timed QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY pt DESC) = 1)
         QUALIFY ROW_NUMBER() OVER (ORDER BY n) <= 3",
    ));
}

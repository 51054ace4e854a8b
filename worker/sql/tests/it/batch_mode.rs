//! The choice of the mode, and sorting, ranking and time in batch mode.

use expect_test::expect;
use weir_dataflow::Mode;

use crate::{outcome, plan, refusals};

const BATCH: &str = "SET 'execution.runtime-mode' = 'batch';";
const ENDLESS: &str =
    "CREATE TABLE clicks (page STRING, n BIGINT) WITH ('connector' = 'inert', 'path' = 'endless');";

#[test]
fn the_automatic_mode_is_batch_unless_a_source_that_is_read_needs_streaming() {
    let mode = |inserts: &str| {
        let view = "CREATE VIEW counts AS SELECT item, COUNT(*) FROM orders GROUP BY item;";
        let graph = plan(&format!("SET 'execution.runtime-mode' = 'AUTOMATIC'; {ENDLESS} {view} {inserts}"))
            .unwrap()
            .graph;
        let mut after_sources = graph.nodes.iter().filter(|node| !node.inputs.is_empty());
        assert_eq!(after_sources.any(|node| node.retracts), graph.mode == Mode::Streaming);
        graph.mode
    };
    let counts = "INSERT INTO totals SELECT * FROM counts;";
    assert_eq!(mode(counts), Mode::Batch);
    assert_eq!(mode(&format!("{counts} INSERT INTO appended SELECT * FROM clicks")), Mode::Streaming);
    assert_eq!(mode("INSERT INTO totals SELECT * FROM totals"), Mode::Batch);
}

#[test]
fn the_mode_is_the_one_at_the_inserts() {
    let (view, insert) =
        ("CREATE VIEW v AS SELECT item, id FROM orders LIMIT 3;", "INSERT INTO totals SELECT * FROM v;");
    assert_eq!(
        outcome(&format!("{view} {BATCH} {insert} RESET;")),
        outcome(&format!("{BATCH} {view} {insert}"))
    );
    assert_eq!(plan(&format!("{view} {insert} {BATCH}")).unwrap().graph.mode, Mode::Streaming);
    expect![[r#"
        line 4, column 1: the INSERTs of a script run as one job, so they need the same 'execution.runtime-mode'; set it before the first
    "#]].assert_eq(&outcome(&format!("{view} {insert}\n{BATCH}\n{insert}")));
}

#[test]
fn each_task_sends_only_its_own_first_rows_and_the_order_reaches_the_sink() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, price DECIMAL(10, 2)
          #1 Calc <- #0
               select: item, id + 1 AS EXPR$1, price AS $price
          #2 Sort <- #1
               order: $price DESC
               limit: 15
        Stage 2 (one task)
          #3 Sort <- #2
               order: $price DESC
               offset: 10
               limit: 5
          #4 Calc <- #3
               select: item, EXPR$1 AS n
          #5 Sink appended <- #4
    "#]]
    .assert_eq(&outcome(&format!(
        "{BATCH} INSERT INTO appended SELECT item, id + 1 FROM orders ORDER BY price DESC LIMIT 5 OFFSET 10"
    )));
}

#[test]
fn calls_of_one_order_share_a_sort_and_a_bound_on_a_rank_makes_a_top_n() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, price DECIMAL(10, 2), ts TIMESTAMP(3)
        Stage 2
          #1 SortedTopN <- #0 by (item)
               order: price DESC
               keep: RANK() <= 3
          #2 Calc <- #1
               where: RANK() <= 3
               select: id, item, ts
        Stage 3 (one task)
          #3 SortedOver <- #2
               order: ts
               compute: LEAD(id, 1)
               compute: SUM(id) of value -1.5 to peers
          #4 Calc <- #3
               select: item, LEAD(id, 1) + SUM(id) AS n
          #5 Sink appended <- #4
    "#]]
    .assert_eq(&outcome(&format!(
        "{BATCH} INSERT INTO appended SELECT item,
           LEAD(id) OVER (ORDER BY ts) + SUM(id) OVER (ORDER BY ts RANGE INTERVAL '1.5' SECOND PRECEDING)
         FROM (SELECT * FROM orders QUALIFY RANK() OVER (PARTITION BY item ORDER BY price DESC) <= 3)"
    )));
}

#[test]
fn what_batch_mode_refuses() {
    let queries = [
        "* FROM clicks",
        "item, RANK() OVER (PARTITION BY item) FROM orders",
        "item, NTILE(0) OVER (ORDER BY id) FROM orders",
        "item, LEAD(id, units) OVER (ORDER BY id) FROM orders",
        "item, LEAD(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM orders",
        "item, SUM(id) OVER (ORDER BY ts RANGE 5 PRECEDING) FROM orders",
        "item, SUM(id) OVER (ORDER BY id RANGE INTERVAL '1' DAY PRECEDING) FROM orders",
        "item, id FROM TUMBLE(TABLE orders, DESCRIPTOR(id), INTERVAL '1' DAY)",
    ];
    let scripts = queries.map(|query| format!("{BATCH} {ENDLESS} INSERT INTO appended SELECT {query}\n"));
    expect![[r#"
        INSERT INTO appended SELECT * FROM clicks
          line 2, column 54: batch mode needs input that ends, and table `clicks` has no end; bound it, or use streaming mode
        INSERT INTO appended SELECT item, RANK() OVER (PARTITION BY item) FROM orders
          line 2, column 156: RANK needs an ORDER BY in its OVER clause
        INSERT INTO appended SELECT item, NTILE(0) OVER (ORDER BY id) FROM orders
          line 2, column 156: write NTILE with a number above zero, such as NTILE(4)
        INSERT INTO appended SELECT item, LEAD(id, units) OVER (ORDER BY id) FROM orders
          line 2, column 156: write LEAD(value [, offset [, default]]), with an offset such as 2
        INSERT INTO appended SELECT item, LEAD(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM orders
          line 2, column 156: LEAD takes no DISTINCT, FILTER, IGNORE NULLS, ROWS or RANGE; remove it
        INSERT INTO appended SELECT item, SUM(id) OVER (ORDER BY ts RANGE 5 PRECEDING) FROM orders
          line 2, column 156: this frame's bound does not fit an order by TIMESTAMP(3); a RANGE takes a number in the order of a number, and an INTERVAL in that of a date or a time
        INSERT INTO appended SELECT item, SUM(id) OVER (ORDER BY id RANGE INTERVAL '1' DAY PRECEDING) FROM orders
          line 2, column 156: this frame's bound does not fit an order by BIGINT; a RANGE takes a number in the order of a number, and an INTERVAL in that of a date or a time
        INSERT INTO appended SELECT item, id FROM TUMBLE(TABLE orders, DESCRIPTOR(id), INTERVAL '1' DAY)
          line 2, column 198: a window needs a TIMESTAMP, and `id` is BIGINT; cast it
    "#]].assert_eq(&refusals(&scripts.concat()).replace(&format!("{BATCH} {ENDLESS} "), ""));
}

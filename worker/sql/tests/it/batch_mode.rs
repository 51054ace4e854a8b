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
        assert_eq!(graph.nodes.iter().any(|node| node.retracts), graph.mode == Mode::Streaming);
        graph.mode
    };
    let counts = "INSERT INTO totals SELECT * FROM counts;";
    assert_eq!(mode(counts), Mode::Batch);
    assert_eq!(mode(&format!("{counts} INSERT INTO appended SELECT * FROM clicks")), Mode::Streaming);
    assert_eq!(mode("INSERT INTO totals SELECT * FROM totals"), Mode::Streaming);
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
    expect![[""]].assert_eq(&outcome(&format!("{view} {insert}\n{BATCH}\n{insert}")));
}

#[test]
fn each_task_sends_only_its_own_first_rows_and_the_order_reaches_the_sink() {
    expect![[""]].assert_eq(&outcome(&format!(
        "{BATCH} INSERT INTO appended SELECT item, id + 1 FROM orders ORDER BY price DESC LIMIT 5 OFFSET 10"
    )));
}

#[test]
fn calls_of_one_order_share_a_sort_and_a_bound_on_a_rank_makes_a_top_n() {
    expect![[""]].assert_eq(&outcome(&format!(
        "{BATCH} INSERT INTO appended SELECT item,
           LEAD(id) OVER (ORDER BY ts) + SUM(id) OVER (ORDER BY ts RANGE INTERVAL '1.5' SECOND PRECEDING)
         FROM (SELECT * FROM orders QUALIFY RANK() OVER (PARTITION BY item ORDER BY price DESC) <= 3)"
    )));
}

#[test]
fn what_batch_mode_refuses() {
    let queries = [
        "* FROM clicks",
        "* FROM totals",
        "item, RANK() OVER (PARTITION BY item) FROM orders",
        "item, NTILE(0) OVER (ORDER BY id) FROM orders",
        "item, LEAD(id, units) OVER (ORDER BY id) FROM orders",
        "item, LEAD(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM orders",
        "item, SUM(id) OVER (ORDER BY ts RANGE 5 PRECEDING) FROM orders",
        "item, SUM(id) OVER (ORDER BY id RANGE INTERVAL '1' DAY PRECEDING) FROM orders",
        "item, id FROM TUMBLE(TABLE orders, DESCRIPTOR(id), INTERVAL '1' DAY)",
    ];
    let scripts = queries.map(|query| format!("{BATCH} {ENDLESS} INSERT INTO appended SELECT {query}\n"));
    expect![[""]].assert_eq(&refusals(&scripts.concat()).replace(&format!("{BATCH} {ENDLESS} "), ""));
}

//! Top-N, deduplication, LIMIT, and sinks with a primary key.

use expect_test::expect;

use crate::{outcome, plan, refusals};

/// Each line of `scripts`, and under it the nodes that choose rows.
fn choices(scripts: &str) -> String {
    let choice = |script: &str| {
        let nodes = plan(script).expect(script).graph.nodes;
        let nodes = nodes.iter().filter(|node| node.detail.contains("keep:"));
        let shown = nodes.map(|node| format!("  {}, {}\n", node.name, node.detail.replace('\n', ", ")));
        format!("{script}\n{}", String::from_iter(shown))
    };
    scripts.lines().map(str::trim).filter(|line| !line.is_empty()).map(choice).collect()
}

#[test]
fn a_bound_on_a_rank_is_found_through_a_view_and_only_what_is_read_is_kept() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, units INT, price DECIMAL(10, 2)
          #1 Calc <- #0
               select: id, item, price * CAST(units AS DECIMAL(10, 0)) AS $f5
        Stage 2
          #2 TopN <- #1 by (item) [updating] [state 3124b2728279b0b0]
               keep: rows 2 to 5 by $f5 DESC, arrival
          #3 Calc <- #2 [updating]
               where: (id > 0) AND (item != '')
               select: item, rank AS n
          #4 Sink totals <- #3 [updating]
    "#]]
    .assert_eq(&outcome(
        "CREATE VIEW ranked AS SELECT * FROM (
           SELECT *, ROW_NUMBER() OVER (PARTITION BY item ORDER BY price * units DESC) AS place FROM orders)
         WHERE id > 0;
         INSERT INTO totals SELECT item, place FROM ranked WHERE place BETWEEN 2 AND 5 AND item <> ''",
    ));
}

#[test]
fn a_window_top_n_and_keep_first_deduplication_only_insert() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, price DECIMAL(10, 2), ts TIMESTAMP(3)
               watermark: ts - INTERVAL '5' SECOND
        Stage 2
          #1 KeepEarliest <- #0 by (id) [state 45ac2631890c583e]
               keep: row 1 by ts, arrival
          #2 WindowAssign <- #1
               window: 60000 ms every 60000 ms from 0 ms on ts
          #3 Calc <- #2
               select: id, item, price, window_start, window_end
        Stage 3
          #4 WindowTopN <- #3 by (window_start, window_end) [state 3e96bb4521ea9ebd]
               window: 60000 ms every 60000 ms from 0 ms
               keep: rows 1 to 3 by price DESC, arrival
          #5 Calc <- #4
               select: item, id AS n
          #6 Sink appended <- #5
    "#]].assert_eq(&outcome(
        "CREATE VIEW firsts AS SELECT * FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts) = 1;
         INSERT INTO appended SELECT item, id
         FROM TABLE(TUMBLE(TABLE firsts, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
         QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC) <= 3",
    ));
}

#[test]
fn the_order_and_the_input_decide_how_rows_are_chosen() {
    expect![[r#"
        INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY ts DESC) < 2
          TopN, keep: row 1 by ts DESC, arrival DESC
        INSERT INTO totals SELECT item, id FROM orders QUALIFY 2 = ROW_NUMBER() OVER (ORDER BY ts DESC)
          TopN, keep: row 2 by ts DESC, arrival
        INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY PROCTIME() DESC) = 1
          TopN, keep: row 1 by arrival DESC
        INSERT INTO appended SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY PROCTIME()) = 1
          FirstRows, keep: row 1 by arrival
        INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY price) <= units
          TopN, keep: rows 1 to $f5 by price, arrival
        INSERT INTO totals SELECT item, SUM(id) AS n FROM orders GROUP BY item QUALIFY ROW_NUMBER() OVER (ORDER BY n) = 1
          TopN, keep: row 1 by SUM(id), arrival
        INSERT INTO totals SELECT item, SUM(id) AS id FROM orders GROUP BY item ORDER BY MAX(id), id DESC LIMIT 3
          TopN, keep: rows 1 to 3 by $key, id DESC, arrival
        INSERT INTO totals SELECT item, id FROM orders ORDER BY 2 NULLS LAST, price OFFSET 5 ROWS FETCH NEXT ROW ONLY
          TopN, keep: row 6 by id NULLS LAST, $price, arrival
        INSERT INTO appended SELECT item, id FROM orders LIMIT 10 OFFSET 2
          FirstRows, keep: rows 3 to 12 by arrival
        INSERT INTO appended SELECT item, id FROM (SELECT * FROM orders ORDER BY price)
    "#]].assert_eq(&choices(
        "INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY ts DESC) < 2
         INSERT INTO totals SELECT item, id FROM orders QUALIFY 2 = ROW_NUMBER() OVER (ORDER BY ts DESC)
         INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY PROCTIME() DESC) = 1
         INSERT INTO appended SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY PROCTIME()) = 1
         INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY price) <= units
         INSERT INTO totals SELECT item, SUM(id) AS n FROM orders GROUP BY item QUALIFY ROW_NUMBER() OVER (ORDER BY n) = 1
         INSERT INTO totals SELECT item, SUM(id) AS id FROM orders GROUP BY item ORDER BY MAX(id), id DESC LIMIT 3
         INSERT INTO totals SELECT item, id FROM orders ORDER BY 2 NULLS LAST, price OFFSET 5 ROWS FETCH NEXT ROW ONLY
         INSERT INTO appended SELECT item, id FROM orders LIMIT 10 OFFSET 2
         INSERT INTO appended SELECT item, id FROM (SELECT * FROM orders ORDER BY price)",
    ));
}

#[test]
fn a_sink_keeps_the_rows_of_each_key_unless_the_key_identifies_them() {
    let tables = "CREATE TABLE logged (item STRING, n BIGINT, PRIMARY KEY (item) NOT ENFORCED)
                    WITH ('connector' = 'inert', 'changelog' = 'true');
                  CREATE TABLE upserted LIKE logged;";
    let path = |script: &str| {
        let plan = plan(&format!("{tables}{script}")).expect(script).explain();
        let nodes = plan.lines().filter_map(|line| line.trim().strip_prefix('#')?.split(" [").next());
        let nodes = nodes.skip_while(|node| !node.contains("NotNull")).skip(1);
        format!("{}\n  {}\n", script.trim(), Vec::from_iter(nodes).join("; "))
    };
    let scripts = "\
        INSERT INTO upserted SELECT item, COUNT(*) FROM orders GROUP BY item
        INSERT INTO upserted SELECT MAX(item), id FROM orders GROUP BY id ON CONFLICT DO DEDUPLICATE
        INSERT INTO upserted SELECT item, id FROM orders
        INSERT INTO logged SELECT item, id FROM orders
        INSERT INTO logged SELECT MAX(item), id FROM orders GROUP BY id
        INSERT INTO logged SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY id) = 1
        INSERT INTO logged SELECT item, COUNT(*) FROM orders GROUP BY item; INSERT INTO logged VALUES ('a', 1)
        SET 'table.exec.sink.upsert-materialize' = 'NONE'; INSERT INTO upserted SELECT * FROM totals
        SET 'table.exec.sink.upsert-materialize' = 'FORCE'; INSERT INTO upserted SELECT item, id FROM orders";
    expect![[r#"
        INSERT INTO upserted SELECT item, COUNT(*) FROM orders GROUP BY item
          4 Sink upserted <- #3
        INSERT INTO upserted SELECT MAX(item), id FROM orders GROUP BY id ON CONFLICT DO DEDUPLICATE
          4 Materialize <- #3 by (item); 5 Sink upserted <- #4
        INSERT INTO upserted SELECT item, id FROM orders
          3 Sink upserted <- #2 by (item)
        INSERT INTO logged SELECT item, id FROM orders
          3 Sink logged <- #2
        INSERT INTO logged SELECT MAX(item), id FROM orders GROUP BY id
          4 Restate <- #3 by (item); 5 Sink logged <- #4
        INSERT INTO logged SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY id) = 1
          4 Sink logged <- #3
        INSERT INTO logged SELECT item, COUNT(*) FROM orders GROUP BY item; INSERT INTO logged VALUES ('a', 1)
          6 Restate <- #5 by (item); 7 Sink logged <- #6
        SET 'table.exec.sink.upsert-materialize' = 'NONE'; INSERT INTO upserted SELECT * FROM totals
          2 Sink upserted <- #1 by (item)
        SET 'table.exec.sink.upsert-materialize' = 'FORCE'; INSERT INTO upserted SELECT item, id FROM orders
          3 Materialize <- #2 by (item); 4 Sink upserted <- #3
    "#]].assert_eq(&String::from_iter(scripts.lines().map(path)));
}

#[test]
fn only_a_changelog_is_normalized_and_that_needs_its_key() {
    let script = |key: &str| {
        outcome(&format!(
            "CREATE TABLE stock (item STRING, n BIGINT, note STRING{key})
               WITH ('connector' = 'inert', 'changelog' = 'true');
             SET 'table.exec.source.cdc-events-duplicate' = 'true';
             INSERT INTO totals SELECT item, n FROM stock UNION ALL SELECT item, id FROM orders"
        ))
    };
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING
          #3 Calc <- #0
               select: item, id AS n
        Stage 2
          #1 Source stock [updating] [state c75ba9d9573127bf]
               read: item STRING, n BIGINT
        Stage 3
          #2 Normalize <- #1 by (item) [updating] [state a08607b45704d896]
               keep: row 1 by arrival DESC
        Stage 4
          #4 Union <- #2, #3 [updating]
          #5 Sink totals <- #4 [updating]
        line 2, column 14: this table's changes are applied by key, as they are upserts or 'table.exec.source.cdc-events-duplicate' is set; declare its PRIMARY KEY
    "#]].assert_eq(&(script(", PRIMARY KEY (item) NOT ENFORCED") + &script("")));
}

#[test]
fn an_edit_keeps_a_top_only_while_it_stores_the_same() {
    let id = |select: &str, rest: &str| {
        let script = format!(
            "INSERT INTO totals SELECT {select} FROM orders {rest}
             QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY price) <= 3"
        );
        plan(&script).unwrap().graph.nodes.iter().find(|node| node.state_schema().is_some()).unwrap().id
    };
    assert_eq!(id("item, id", ""), id("'any', id + 1", "WHERE units > 0"));
    assert_ne!(id("item, id", ""), id("item, units", ""));
}

#[test]
fn what_a_stream_cannot_rank_is_refused() {
    expect![[r#"
        INSERT INTO totals SELECT item, id FROM orders QUALIFY RANK() OVER (ORDER BY price) <= 3
          line 2, column 20: a Top-N of a stream cannot use RANK or DENSE_RANK; use ROW_NUMBER
        INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY item) = 1
          line 2, column 20: OVER on a stream needs an ORDER BY, and a frame that ends at CURRENT ROW, with no FOLLOWING
        INSERT INTO appended SELECT item, id FROM orders ORDER BY price LIMIT 3
          line 2, column 13: table `appended` is append-only, but this query updates or deletes rows that it has emitted; group by a window, write a changelog with 'format' = 'debezium-json', or upsert by a PRIMARY KEY into 'upsert-kafka' or 'jdbc'
        INSERT INTO totals SELECT item, id FROM orders ORDER BY price OFFSET 3 ROWS
          line 2, column 20: OFFSET on a stream needs an end; add LIMIT or FETCH
        INSERT INTO totals SELECT item, id FROM orders ORDER BY 3 LIMIT 1
          line 2, column 57: there is no column 3 to sort by; count from 1 to 2
        INSERT INTO totals SELECT item, id FROM orders ORDER BY prize LIMIT 1
          line 2, column 57: there is no column `prize`; did you mean `price`?
        INSERT INTO totals SELECT DISTINCT item, id FROM orders ORDER BY price LIMIT 1
          line 2, column 66: there is no column `price`; the columns are: item, id
        INSERT INTO totals SELECT item, id FROM orders LIMIT -1
          line 2, column 55: expected a number of rows, such as 10
        INSERT INTO totals SELECT item, id FROM orders LIMIT 99999999999999999999
          line 2, column 54: expected a number of rows, such as 10
        INSERT INTO totals SELECT item, id FROM orders LIMIT 1 FETCH FIRST 2 ROWS ONLY
          line 2, column 20: this query has both LIMIT and FETCH; remove one
        INSERT INTO totals SELECT item, id FROM orders ORDER BY id FETCH FIRST 2 ROWS WITH TIES
          line 2, column 20: FETCH WITH TIES is not supported yet
        INSERT INTO totals SELECT item, id FROM orders ON CONFLICT DO DEDUPLICATE
          line 2, column 48: ON CONFLICT is only for an upsert sink, and table `totals` is none; remove it
    "#]].assert_eq(&refusals(
        "INSERT INTO totals SELECT item, id FROM orders QUALIFY RANK() OVER (ORDER BY price) <= 3
         INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY item) = 1
         INSERT INTO appended SELECT item, id FROM orders ORDER BY price LIMIT 3
         INSERT INTO totals SELECT item, id FROM orders ORDER BY price OFFSET 3 ROWS
         INSERT INTO totals SELECT item, id FROM orders ORDER BY 3 LIMIT 1
         INSERT INTO totals SELECT item, id FROM orders ORDER BY prize LIMIT 1
         INSERT INTO totals SELECT DISTINCT item, id FROM orders ORDER BY price LIMIT 1
         INSERT INTO totals SELECT item, id FROM orders LIMIT -1
         INSERT INTO totals SELECT item, id FROM orders LIMIT 99999999999999999999
         INSERT INTO totals SELECT item, id FROM orders LIMIT 1 FETCH FIRST 2 ROWS ONLY
         INSERT INTO totals SELECT item, id FROM orders ORDER BY id FETCH FIRST 2 ROWS WITH TIES
         INSERT INTO totals SELECT item, id FROM orders ON CONFLICT DO DEDUPLICATE",
    ));
}

#[test]
fn a_list_of_ranks_makes_a_top_n_unless_the_call_gives_inserts() {
    expect![[r#"
        INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY ts DESC) IN (1)
          TopN, keep: row 1 by ts DESC, arrival DESC
        INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY id) IN (1, 9, 3, 5, 7)
          TopN, keep: rows 1 to 9 by id, arrival
        INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY id) AS n FROM orders QUALIFY n = 4 OR n <= 2
          TopN, keep: rows 1 to 4 by id, arrival
        INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY id) AS n FROM orders QUALIFY n = 4 OR id = 2
        INSERT INTO appended SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY ts) IN (1, 2)
        INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY id) AS n FROM orders QUALIFY n IN (1, 3) AND n <= id
          TopN, keep: rows 1 to id by id, arrival
    "#]].assert_eq(&choices(
        "INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY ts DESC) IN (1)
         INSERT INTO totals SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY id) IN (1, 9, 3, 5, 7)
         INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY id) AS n FROM orders QUALIFY n = 4 OR n <= 2
         INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY id) AS n FROM orders QUALIFY n = 4 OR id = 2
         INSERT INTO appended SELECT item, id FROM orders QUALIFY ROW_NUMBER() OVER (ORDER BY ts) IN (1, 2)
         INSERT INTO totals SELECT item, ROW_NUMBER() OVER (ORDER BY id) AS n FROM orders QUALIFY n IN (1, 3) AND n <= id",
    ));
}

//! Regular joins, subqueries, INTERSECT and EXCEPT.

use expect_test::expect;

use crate::{outcome, plan, refusals};

/// The names of the nodes that keep state, in order.
fn stateful(query: &str) -> String {
    let graph = plan(&format!("INSERT INTO totals {query}")).unwrap().graph;
    let nodes = graph.nodes.iter().filter(|node| node.state_schema().is_some());
    Vec::from_iter(nodes.map(|node| node.name.as_str())).join(", ")
}

#[test]
fn a_comma_join_gets_its_keys_from_where_and_stores_only_the_fields_that_are_read() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, units INT
          #3 JoinFeed <- #0
               keep: id, units
        Stage 2
          #1 Source events [state 96a0229ec07f4651]
               read: kind INT, bid ROW<price BIGINT, buyer ROW<city STRING>>, sale ROW<total BIGINT>
          #2 Calc <- #1
               where: kind = 2
               select: bid, sale
          #4 JoinFeed <- #2
               keep: bid
        Stage 3
          #5 InnerJoin <- #3 by (id + 1), #4 by (sale.total) [state 36e1afc9bb152dce]
               on: id + 1 = sale.total
               where: CAST(units AS BIGINT) > bid.price
          #6 Calc <- #5
               select: bid.buyer.city AS item, id AS n
          #7 Sink appended <- #6
    "#]]
    .assert_eq(&outcome(
        "INSERT INTO appended SELECT e.bid.buyer.city, o.id FROM orders o, events e \
         WHERE o.id + 1 = e.sale.total AND e.kind = 2 AND o.units > e.bid.price",
    ));
}

#[test]
fn without_an_equality_a_right_join_broadcasts_its_left() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, units INT
          #1 JoinFeed <- #0
               keep: item, units
          #2 JoinFeed <- #0
               keep: id, units
        Stage 2
          #3 RightJoin <- #1 by (every lane), #2 by (lane) [updating] [state 4bc37c5144037444]
               where: units < units
          #4 Calc <- #3 [updating]
               select: item, id AS n
          #5 Sink totals <- #4 [updating]
    "#]]
    .assert_eq(&outcome(
        "INSERT INTO totals SELECT a.item, b.id FROM orders a RIGHT JOIN orders b ON a.units < b.units",
    ));
}

#[test]
fn a_where_that_no_padded_row_passes_narrows_the_join() {
    let join = |condition| {
        stateful(&format!(
            "SELECT o.item, n FROM orders o FULL JOIN totals t ON o.item = t.item WHERE {condition}"
        ))
    };
    assert_eq!(join("n + id > 1"), "InnerJoin");
    assert_eq!(join("CHAR_LENGTH(o.item) > 1 OR id IN (1, 2)"), "LeftJoin");
    assert_eq!(join("n IS NOT NULL"), "RightJoin");
    assert_eq!(join("COALESCE(n, 0) = 0"), "FullJoin");
    assert_eq!(join("n > 1 OR id > 1"), "FullJoin");
}

#[test]
fn a_subquery_takes_no_more_state_than_it_needs() {
    let filtered = |condition| stateful(&format!("SELECT item, id FROM orders o WHERE {condition}"));
    assert_eq!(filtered("EXISTS (SELECT * FROM totals t WHERE t.item = o.item AND n > id)"), "SemiJoin");
    assert_eq!(filtered("id NOT IN (SELECT n FROM totals t WHERE t.item = o.item)"), "AntiJoin");
    assert_eq!(
        filtered("EXISTS (SELECT 1 FROM totals t JOIN events ON n = kind AND t.item = o.item)"),
        "InnerJoin, SemiJoin"
    );
    assert_eq!(filtered("id NOT IN (SELECT n FROM totals)"), "GroupAggregate, AntiJoin, AntiJoin");
    assert_eq!(filtered("id > ANY (SELECT n FROM totals)"), "GroupAggregate, SemiJoin");
    assert_eq!(
        filtered("id = (SELECT MAX(n) FROM totals t WHERE t.item = o.item)"),
        "GroupAggregate, InnerJoin"
    );
}

#[test]
fn a_join_keeps_its_id_unless_it_stores_other_columns() {
    let id = |query: &str| {
        let graph = plan(&format!("INSERT INTO appended {query}")).unwrap().graph;
        graph.nodes.iter().find(|node| node.name == "InnerJoin").unwrap().id
    };
    let first = id("SELECT item, sale.total FROM orders JOIN events ON units = kind");
    assert_eq!(
        first,
        id("SELECT UPPER(item), e.sale.total + 1 FROM orders, events e WHERE kind = units AND id > 0")
    );
    assert_ne!(first, id("SELECT item, bid.price FROM orders JOIN events ON units = kind"));
}

#[test]
fn mistakes_are_refused_by_name() {
    expect![[r#"
        INSERT INTO totals SELECT item, n FROM orders o JOIN totals t ON id = n
          line 2, column 27: column `item` is ambiguous; write `o`.`item` or `t`.`item`
        INSERT INTO totals SELECT t.item, t.id FROM orders o JOIN totals t ON id = n
          line 2, column 35: there is no column `id`; the columns are: item, n
        INSERT INTO totals SELECT item, id FROM orders JOIN orders ON TRUE
          line 2, column 53: `orders` is in FROM twice; give each an alias of its own
        INSERT INTO totals SELECT o.item, n FROM orders o JOIN totals
          line 2, column 56: this JOIN needs ON or USING; to pair all rows, write CROSS JOIN
        INSERT INTO totals SELECT o.item, n FROM orders o JOIN totals USING (id)
          line 2, column 70: the right side of this JOIN has no column `id`
        INSERT INTO totals SELECT o.item, n FROM orders o JOIN totals ON n
          line 2, column 56: the condition of ON must be BOOLEAN; compare the value with another
        INSERT INTO totals SELECT o.item, id FROM orders o LEFT SEMI JOIN totals ON n = id
          line 2, column 67: a JOIN is INNER, LEFT, RIGHT, FULL or CROSS; for a semi or anti join, write [NOT] EXISTS
        INSERT INTO totals SELECT t.item, COUNT(*) FROM orders o JOIN totals t ON id = n GROUP BY o.item
          line 2, column 27: column `t.item` must be in GROUP BY or inside an aggregate function
        INSERT INTO appended SELECT o.item, kind FROM orders o LEFT JOIN events ON id = kind
          line 2, column 13: table `appended` is append-only, but this query updates or deletes rows that it has emitted; group by a window, write a changelog with 'format' = 'debezium-json', or upsert by a PRIMARY KEY into 'upsert-kafka' or 'jdbc'
        INSERT INTO totals SELECT o.item, n FROM orders o LEFT JOIN totals ON id + n IN (SELECT kind FROM events)
          line 2, column 61: a subquery that reads both sides of an outer join in its condition is not supported yet
        INSERT INTO totals SELECT item, id FROM orders WHERE id IN (SELECT * FROM totals)
          line 2, column 61: this subquery has 2 columns, but 1 must stand here
        INSERT INTO totals SELECT item, id FROM orders WHERE ts IN (SELECT n FROM totals)
          line 2, column 61: cannot apply = to (TIMESTAMP(3), BIGINT); write value = value, with a CAST where a type differs
        INSERT INTO totals SELECT item, id FROM orders o WHERE id IN (SELECT o.id UNION SELECT n FROM totals)
          line 2, column 70: there is no table or ROW column `o` here (a subquery with LIMIT, UNION or VALUES cannot name the columns around it)
        INSERT INTO totals SELECT item, (SELECT MAX(n) FROM totals WHERE n = id) FROM orders GROUP BY item
          line 2, column 20: column `id` must be in GROUP BY or inside an aggregate function
        INSERT INTO totals SELECT item, id FROM orders EXCEPT SELECT item FROM totals
          line 2, column 55: this branch of the EXCEPT has 1 columns, but the first has 2
        CREATE TABLE t (a INT, b AS (SELECT 1))
          line 2, column 30: a subquery is not allowed here
    "#]].assert_eq(&refusals(
        "INSERT INTO totals SELECT item, n FROM orders o JOIN totals t ON id = n
         INSERT INTO totals SELECT t.item, t.id FROM orders o JOIN totals t ON id = n
         INSERT INTO totals SELECT item, id FROM orders JOIN orders ON TRUE
         INSERT INTO totals SELECT o.item, n FROM orders o JOIN totals
         INSERT INTO totals SELECT o.item, n FROM orders o JOIN totals USING (id)
         INSERT INTO totals SELECT o.item, n FROM orders o JOIN totals ON n
         INSERT INTO totals SELECT o.item, id FROM orders o LEFT SEMI JOIN totals ON n = id
         INSERT INTO totals SELECT t.item, COUNT(*) FROM orders o JOIN totals t ON id = n GROUP BY o.item
         INSERT INTO appended SELECT o.item, kind FROM orders o LEFT JOIN events ON id = kind
         INSERT INTO totals SELECT o.item, n FROM orders o LEFT JOIN totals ON id + n IN (SELECT kind FROM events)
         INSERT INTO totals SELECT item, id FROM orders WHERE id IN (SELECT * FROM totals)
         INSERT INTO totals SELECT item, id FROM orders WHERE ts IN (SELECT n FROM totals)
         INSERT INTO totals SELECT item, id FROM orders o WHERE id IN (SELECT o.id UNION SELECT n FROM totals)
         INSERT INTO totals SELECT item, (SELECT MAX(n) FROM totals WHERE n = id) FROM orders GROUP BY item
         INSERT INTO totals SELECT item, id FROM orders EXCEPT SELECT item FROM totals
         CREATE TABLE t (a INT, b AS (SELECT 1))",
    ));
}

//! Joins, subqueries and aggregates in batch mode.

use expect_test::expect;
use weir_dataflow::{JobGraph, NodeIndex};

use crate::{outcome, plan};

fn script(query: &str) -> String {
    let table = |name| format!("CREATE TABLE {name} (k INT, x INT, y INT) WITH ('connector' = 'inert');");
    let tables = ["a", "b", "c", "d"].map(table).concat();
    format!("SET 'execution.runtime-mode' = 'batch'; {tables} INSERT INTO appended {query}")
}

/// The joins as a tree, with the filters in braces. A join without an equality has a star.
fn shape(from: &str) -> String {
    fn show(graph: &JobGraph, index: NodeIndex) -> String {
        let node = &graph.nodes[index];
        let inputs = Vec::from_iter(node.inputs.iter().map(|edge| show(graph, edge.from))).join(", ");
        let filter = node.detail.lines().find_map(|line| line.strip_prefix("where: "));
        match (node.name.strip_prefix("Source "), node.name.strip_suffix("Join"), filter) {
            (Some(table), ..) => table.into(),
            (_, Some(kind), _) => {
                format!("{kind}{}({inputs})", if node.detail.starts_with("on:") { "" } else { "*" })
            }
            (.., Some(filter)) => format!("{inputs}{{{filter}}}"),
            _ if node.inputs.len() > 1 => format!("{}({inputs})", node.name),
            _ => inputs,
        }
    }
    let graph = plan(&script(&format!("SELECT 'x', a.x FROM {from}"))).unwrap().graph;
    assert!(graph.nodes.iter().all(|node| !node.retracts));
    format!("{from}\n  {}\n", show(&graph, graph.nodes.len() - 1))
}

fn shapes(froms: &str) -> String {
    froms.lines().map(str::trim).filter(|line| !line.is_empty()).map(shape).collect()
}

#[test]
fn a_from_list_is_joined_along_its_equalities_and_from_its_filtered_ends() {
    expect![[r#"
        a, b, c WHERE a.k = c.x AND b.k = c.y
          Inner(Inner(a, c), b)
        a, b, c, d WHERE a.k = b.k AND b.x = c.x AND c.y = d.y AND d.k = 1
          Inner(a, Inner(b, Inner(c, d{k = 1})))
        a, b, c, d WHERE a.k = c.k AND b.k = d.k
          Inner*(Inner(a, c), Inner(b, d))
        a, b, c WHERE a.k < c.k AND b.k < c.k
          Inner*(Inner*(a, c), b)
        a CROSS JOIN b JOIN c ON b.k = c.k WHERE a.x = c.x
          Inner(a, Inner(b, c))
        a JOIN b ON a.k = b.k JOIN c ON b.x = c.x WHERE c.y = 1
          Inner(Inner(a, b), c{y = 1})
    "#]]
    .assert_eq(&shapes(
        "a, b, c WHERE a.k = c.x AND b.k = c.y
         a, b, c, d WHERE a.k = b.k AND b.x = c.x AND c.y = d.y AND d.k = 1
         a, b, c, d WHERE a.k = c.k AND b.k = d.k
         a, b, c WHERE a.k < c.k AND b.k < c.k
         a CROSS JOIN b JOIN c ON b.k = c.k WHERE a.x = c.x
         a JOIN b ON a.k = b.k JOIN c ON b.x = c.x WHERE c.y = 1",
    ));
}

#[test]
fn an_or_over_several_tables_filters_each_that_all_its_branches_test() {
    expect![[r#"
        a, b WHERE a.k = b.k AND a.x = 1 AND b.x = 2 OR a.k = b.k AND a.x = 3 AND b.y = 4
          Inner(a{(x = 1) OR (x = 3)}, b{(x = 2) OR (y = 4)})
        a, b WHERE a.k = b.k AND (a.x = 1 AND b.x = 2 OR a.x = 3)
          Inner(a{(x = 1) OR (x = 3)}, b)
        a LEFT JOIN b ON a.k = b.k AND (a.x = 1 AND b.x = 2 OR a.x = 3 AND b.x = 4)
          Left(a, b{(x = 2) OR (x = 4)})
    "#]]
    .assert_eq(&shapes(
        "a, b WHERE a.k = b.k AND a.x = 1 AND b.x = 2 OR a.k = b.k AND a.x = 3 AND b.y = 4
         a, b WHERE a.k = b.k AND (a.x = 1 AND b.x = 2 OR a.x = 3)
         a LEFT JOIN b ON a.k = b.k AND (a.x = 1 AND b.x = 2 OR a.x = 3 AND b.x = 4)",
    ));
}

#[test]
fn a_subquery_is_joined_by_equalities_and_in_goes_below_inner_joins() {
    expect![[r#"
        a, b, c WHERE a.k = b.k AND b.x = c.x AND b.y IN (SELECT y FROM d)
          Inner(Inner(a, Semi(b, d)), c)
        a LEFT JOIN b ON a.k = b.k WHERE b.y IN (SELECT y FROM d)
          Semi(Left(a, b), d)
        a WHERE (x, y) NOT IN (SELECT x, y FROM b)
          Anti(Anti(a, b), Union(b{(x IS NULL) OR (y IS NULL)}, b))
        a WHERE x > (SELECT AVG(x) FROM b WHERE b.k = a.k)
          Inner(a, b)
    "#]]
    .assert_eq(&shapes(
        "a, b, c WHERE a.k = b.k AND b.x = c.x AND b.y IN (SELECT y FROM d)
         a LEFT JOIN b ON a.k = b.k WHERE b.y IN (SELECT y FROM d)
         a WHERE (x, y) NOT IN (SELECT x, y FROM b)
         a WHERE x > (SELECT AVG(x) FROM b WHERE b.k = a.k)",
    ));
}

#[test]
fn aggregates_are_condensed_before_the_exchange_and_one_row_is_broadcast() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, units INT
          #5 JoinFeed <- #0
               keep: id, item, units
        Stage 2
          #1 Source a [state faaaa8ab7ab98cdb]
               read: x INT
          #2 PartialAggregate <- #1
        Stage 3 (one task)
          #3 HashAggregate <- #2
               compute: AVG(x)
          #4 Calc <- #3
               select: AVG(x) AS EXPR$0
          #6 JoinFeed <- #4
               keep: EXPR$0
        Stage 4
          #7 InnerJoin <- #5, #6 broadcast
               where: units > EXPR$0
          #8 Calc <- #7
               select: item, id
        Stage 5
          #9 Distinct <- #8 by (item, id)
               of: id
          #10 PartialAggregate <- #9
        Stage 6
          #11 HashAggregate <- #10 by (item)
               compute: COUNT(DISTINCT id)
          #12 Calc <- #11
               select: item, COUNT(DISTINCT id) AS n
          #13 Sink appended <- #12
    "#]]
    .assert_eq(&outcome(&script(
        "SELECT item, COUNT(DISTINCT id) FROM orders WHERE units > (SELECT AVG(x) FROM a) GROUP BY item",
    )));
}

#[test]
fn calls_that_keep_every_row_take_one_exchange() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, units INT
          #1 Calc <- #0
               select: units, item, id
        Stage 2
          #2 Distinct <- #1 by (units)
               of: item
          #3 Distinct <- #2
               of: id
          #4 HashAggregate <- #3
               compute: LISTAGG[','](DISTINCT item), COUNT(DISTINCT id)
          #5 Calc <- #4
               select: LISTAGG[','](DISTINCT item) AS item, COUNT(DISTINCT id) AS n
          #6 Sink appended <- #5
    "#]]
    .assert_eq(&outcome(&script(
        "SELECT LISTAGG(DISTINCT item), COUNT(DISTINCT id) FROM orders GROUP BY units",
    )));
}

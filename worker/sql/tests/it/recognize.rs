//! MATCH_RECOGNIZE.

use expect_test::expect;

use crate::{outcome, plan};

#[test]
fn the_operator_emits_only_the_operands_of_the_measures_that_are_read() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, units INT, ts TIMESTAMP(3)
               watermark: ts - INTERVAL '5' SECOND
          #1 Calc <- #0
               where: units > 0
               select: id, item, units, ts
        Stage 2
          #2 MatchRecognize <- #1 by (item) [state 6402b2d5e9d85275]
               order: ts, id DESC
               pattern: (A{2,} B+? C?) within 60000 ms, skip to last B
               define: A AS (LAST(A.units, 1) IS NULL) OR (COUNT(*) < CAST(units AS BIGINT))
               define: B AS B.id > A.id
          #3 Calc <- #2
               select: FIRST(item) AS item, CAST(SUM(B.units * 2) AS BIGINT) + (FIRST(A.id, 1) + 1) AS n
          #4 Sink appended <- #3
    "#]].assert_eq(&outcome(
        "INSERT INTO appended SELECT m.item, n FROM (SELECT * FROM orders WHERE units > 0) o MATCH_RECOGNIZE (
           PARTITION BY o.item ORDER BY ts, id DESC
           MEASURES FINAL SUM(B.units * 2) + FIRST(A.id + 1, 1) AS n, MAX(price) AS unread
           AFTER MATCH SKIP TO B PATTERN ((A{2,} B+?) C?) WITHIN INTERVAL '1' MINUTE
           DEFINE A AS LAST(A.units, 1) IS NULL OR COUNT(*) < units, B AS PREV(B.id, 0) > A.id) AS m",
    ));
}

#[test]
fn a_match_has_a_time_that_a_window_can_use_and_its_rows_can_be_joined() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING
          #7 Calc <- #0
               select: id
          #10 JoinFeed <- #0
               keep: item
        Stage 2
          #1 Source events [state 96a0229ec07f4651]
               read: bid ROW<price BIGINT, url STRING, at TIMESTAMP(3), buyer ROW<name STRING, city STRING>>, sale ROW<at TIMESTAMP(3)>
               compute: COALESCE(bid.at, sale.at) AS ts
               watermark: ts
          #2 Calc <- #1
               select: bid, ts
        Stage 3 (one task)
          #3 MatchRecognize <- #2 [state e98c867070c42f1f]
               order: ts
               pattern: (A B), skip to next
               define: B AS bid.price > A.bid.price
          #4 Calc <- #3
               select: B.bid.url, MATCH_ROWTIME() AS t
        Stage 4
          #5 WindowAggregate <- #4 by (url) [state 07b11c0ea31e2442]
               window: 86400000 ms every 86400000 ms from 0 ms on t
               compute: COUNT(*)
          #6 Calc <- #5
               select: url AS item, COUNT(*) AS n
        Stage 5 (one task)
          #8 MatchRecognize <- #7 [state 645a8f59c1c75765]
               order: arrival
               pattern: (A), skip to next
               define: A AS TRUE
          #9 Calc <- #8
               select: A.id AS n
          #11 JoinFeed <- #9
        Stage 6
          #12 InnerJoin <- #10 by (id), #11 by (n) [state 84e8a35c1fefe47e]
               on: id = n
        Stage 7
          #13 Union <- #6, #12
          #14 Sink appended <- #13
    "#]].assert_eq(&outcome(
        "CREATE VIEW rises AS SELECT * FROM events MATCH_RECOGNIZE (ORDER BY ts
           MEASURES B.bid.url AS url, MATCH_ROWTIME() AS t PATTERN (A B) DEFINE B AS bid.price > A.bid.price);
         INSERT INTO appended SELECT url, COUNT(*) FROM TUMBLE(TABLE rises, DESCRIPTOR(t), INTERVAL '1' DAY)
           GROUP BY window_start, window_end, url;
         INSERT INTO appended SELECT item, n FROM orders JOIN (SELECT id, PROCTIME() AS p FROM orders)
           MATCH_RECOGNIZE (ORDER BY p MEASURES A.id AS n PATTERN (A) DEFINE A AS TRUE) ON id = n",
    ));
}

#[test]
fn state_is_kept_across_new_names_and_measures_but_not_across_new_rules() {
    let id = |measure: &str, pattern: &str, definition: &str| {
        let script = format!(
            "INSERT INTO appended SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY item ORDER BY ts
               MEASURES {measure} AS n PATTERN ({pattern}) DEFINE {definition})"
        );
        let nodes = plan(&script).unwrap().graph.nodes;
        nodes.iter().find_map(|node| Some((node.id, node.state_schema()?))).unwrap()
    };
    let first = id("A.id", "A B+ C", "B AS id > A.id");
    assert_eq!(id("SUM(Y.id)", "X Y+ Z", "Y AS id > X.id"), first);
    assert_ne!(id("A.id", "A B+? C", "B AS id > A.id").0, first.0);
    assert_ne!(id("A.id", "A B+ C", "B AS id > LAST(A.id, 1)").0, first.0);
    assert_ne!(id("A.id", "A B+ C", "C AS id > A.id").0, first.0);
}

#[test]
fn the_inner_label_of_a_joined_column_is_no_name() {
    expect![[r#"
        line 4, column 59: there is no column `b.id`
    "#]]
    .assert_eq(&outcome(
        "INSERT INTO appended SELECT * FROM ((SELECT id, PROCTIME() AS p FROM orders) a
           JOIN orders FOR SYSTEM_TIME AS OF a.p b ON a.id = b.id)
           MATCH_RECOGNIZE (ORDER BY p MEASURES `b.id` AS n PATTERN (A) DEFINE A AS TRUE)",
    ));
}

/// Each line is `old => new`, an edit of a query that is valid, and gets its error.
fn refusals_of(edits: &str) -> String {
    const QUERY: &str = "INSERT INTO totals SELECT * FROM orders MATCH_RECOGNIZE (PARTITION BY item ORDER BY ts \
                         MEASURES A.id AS n ONE ROW PER MATCH PATTERN (A B) DEFINE B AS B.units > 1)";
    let refusal = |edit: &str| {
        let (old, new) = edit.split_once(" =>").unwrap();
        format!("{edit}\n  {}\n", plan(&QUERY.replacen(old, new.trim(), 1)).expect_err(edit))
    };
    edits.lines().map(str::trim).map(refusal).collect()
}

#[test]
fn patterns_and_clauses_that_are_refused() {
    expect![[r#"
        (A B) => (A | B)
          line 2, column 136: alternation with | is not supported; join the conditions of one variable with OR
        (A B) => ((A B)+ C)
          line 2, column 139: a quantifier on a group is not supported; put it on a single variable
        (A B) => (PERMUTE(A, B))
          line 2, column 134: PERMUTE is not supported; write a query for each order
        (A B) => (A {- B -})
          line 2, column 136: exclusion with {- -} is not supported; remove the brackets
        (A B) => (^A B)
          line 2, column 134: the anchor ^ is not supported; remove it
        (A B) => (A B $)
          line 2, column 138: the anchor $ is not supported; remove it
        (A B) => ()
          line 2, column 134: expected a name, but found )
        (A B) => (A B A)
          line 2, column 134: `A` in the pattern appears twice; names must be unique
        (A B) => (A B+)
          line 2, column 136: a greedy quantifier is not allowed on the last variable; make it reluctant with ?, or end the pattern with a variable for the first row that does not fit
        (A B) => (A?? B)
          line 2, column 134: a reluctant optional variable is not supported; write ? in place of ??
        (A B) => (A+ B* C)
          line 2, column 137: an optional variable cannot follow a greedy one; make that reluctant with ?, or this one required
        (A B) => (A*? B?)
          line 2, column 138: a pattern that can give empty matches is not supported; require at least one row
        (A B) => (A{3,2} B)
          line 2, column 134: `A` in the pattern has bounds that no count fits; its upper bound must be at least 1, and at least its lower
        (A B) => (A{} B)
          line 2, column 136: expected a number of rows, but found }
        (A B) => (A{99999999999} B)
          line 2, column 134: the bounds in a pattern may add up to 10000; repeat without a bound, and count in a condition
        (A B) => (A B) WITHIN INTERVAL '1' MONTH
          line 2, column 155: WITHIN needs a constant, positive interval of days or less, such as INTERVAL '10' MINUTE
        (A B) => (A B) WITHIN INTERVAL '0' SECOND
          line 2, column 155: WITHIN needs a constant, positive interval of days or less, such as INTERVAL '10' MINUTE
        (A B) => (A B) SUBSET U = (A, B)
          line 2, column 139: SUBSET is not supported; name each variable, or none for all rows
        ONE ROW => ALL ROWS
          line 2, column 107: ALL ROWS PER MATCH is not supported; use ONE ROW PER MATCH
        ONE ROW PER MATCH => AFTER MATCH SKIP TO LAST b
          line 2, column 132: there is no pattern variable `b`; did you mean `B`? Names are case-sensitive
        BY ts => BY id
          line 2, column 85: MATCH_RECOGNIZE needs an ORDER BY that starts with an ascending rowtime or proctime attribute
        BY ts => BY ts DESC
          line 2, column 85: MATCH_RECOGNIZE needs an ORDER BY that starts with an ascending rowtime or proctime attribute
        BY item => BY UPPER(item)
          line 2, column 71: MATCH_RECOGNIZE is partitioned and ordered only by columns; compute this in a subquery
        MEASURES A.id AS n =>
          line 2, column 41: MATCH_RECOGNIZE needs MEASURES, which say what to emit of a match
        DEFINE B AS B.units > 1 =>
          line 2, column 139: expected DEFINE, but found )
        > 1) => > 1
          line 2, column 162: expected ) to end MATCH_RECOGNIZE, but the script ends here
        orders => orders WHERE TRUE
          line 2, column 41: expected MATCH_RECOGNIZE after one table, but found WHERE
        orders => (SELECT item, n AS id, n AS units, PROCTIME() AS ts FROM totals)
          line 2, column 99: MATCH_RECOGNIZE cannot consume rows that are updated or deleted; match on a table that only inserts
    "#]].assert_eq(&refusals_of(
        "(A B) => (A | B)
         (A B) => ((A B)+ C)
         (A B) => (PERMUTE(A, B))
         (A B) => (A {- B -})
         (A B) => (^A B)
         (A B) => (A B $)
         (A B) => ()
         (A B) => (A B A)
         (A B) => (A B+)
         (A B) => (A?? B)
         (A B) => (A+ B* C)
         (A B) => (A*? B?)
         (A B) => (A{3,2} B)
         (A B) => (A{} B)
         (A B) => (A{99999999999} B)
         (A B) => (A B) WITHIN INTERVAL '1' MONTH
         (A B) => (A B) WITHIN INTERVAL '0' SECOND
         (A B) => (A B) SUBSET U = (A, B)
         ONE ROW => ALL ROWS
         ONE ROW PER MATCH => AFTER MATCH SKIP TO LAST b
         BY ts => BY id
         BY ts => BY ts DESC
         BY item => BY UPPER(item)
         MEASURES A.id AS n =>
         DEFINE B AS B.units > 1 =>
         > 1) => > 1
         orders => orders WHERE TRUE
         orders => (SELECT item, n AS id, n AS units, PROCTIME() AS ts FROM totals)",
    ));
}

#[test]
fn measures_and_definitions_that_are_refused() {
    expect![[r#"
        A.id => Z.id
          line 2, column 97: there is no pattern variable `Z`
        A.id => A.unit
          line 2, column 99: there is no column `unit`; did you mean `units`?
        A.id => unit
          line 2, column 97: there is no column `unit`; did you mean `units`?
        A.id => CLASSIFIER()
          line 2, column 97: CLASSIFIER is not supported; remove it
        A.id => PREV(id)
          line 2, column 97: PREV is not allowed in MEASURES; use LAST
        A.id => RUNNING LAST(A.id)
          line 2, column 97: DEFINE is always RUNNING and MEASURES always FINAL; remove this word
        A.id => LAST(A.id, -1)
          line 2, column 97: LAST takes a value, and perhaps an offset such as 2
        A.id => LAST(A.id + B.id)
          line 2, column 97: LAST reads multiple pattern variables; give it a single one
        A.id => LAST(FIRST(A.id))
          line 2, column 97: LAST cannot hold an aggregate, a FIRST or a LAST
        A.id => LAST(SUM(A.id))
          line 2, column 97: LAST cannot hold an aggregate, a FIRST or a LAST
        A.id => SUM(LAST(A.id))
          line 2, column 116: SUM in MATCH_RECOGNIZE cannot hold FIRST, LAST or MATCH_ROWTIME
        A.id => SUM(A.id + id)
          line 2, column 115: SUM in MATCH_RECOGNIZE reads multiple pattern variables; give it a single one
        A.id => SUM(SUM(A.id))
          line 2, column 115: an aggregate function is not allowed in another aggregate function
        A.id => SUM(A.item)
          line 2, column 112: SUM cannot take a value of type STRING; cast it to a number
        A.id => COUNT(DISTINCT A.id)
          line 2, column 121: COUNT in MATCH_RECOGNIZE takes no DISTINCT, FILTER or ORDER BY; remove it
        A.id => COUNT(A.*)
          line 2, column 97: COUNT takes no A.*; name a column that is never NULL
        A.id => SUM(A.id) OVER (ORDER BY ts)
          line 2, column 129: OVER is not allowed in MATCH_RECOGNIZE
        A.id => (SELECT 1)
          line 2, column 98: a subquery is not allowed here
        A.id => MATCH_ROWTIME(id)
          line 2, column 97: MATCH_ROWTIME takes no argument, or a rowtime attribute
        AS n => AS item
          line 2, column 105: column `item` is named twice
        B.units > 1 => B.units
          line 2, column 146: a DEFINE must be a BOOLEAN condition; compare the value with another
        B.units > 1 => B.units > PREV(B.units)
          line 2, column 161: PREV of the variable that is being defined needs physical offsets, which are not supported; write the column without a variable, or use LAST
        B.units > 1 => TRUE, B AS FALSE
          line 2, column 157: pattern variable `B` is defined twice
        B.units > 1 => CURRENT_WATERMARK(ts) IS NULL
          line 2, column 41: CURRENT_WATERMARK cannot be used here; compute it as a column of a subquery
    "#]].assert_eq(&refusals_of(
        "A.id => Z.id
         A.id => A.unit
         A.id => unit
         A.id => CLASSIFIER()
         A.id => PREV(id)
         A.id => RUNNING LAST(A.id)
         A.id => LAST(A.id, -1)
         A.id => LAST(A.id + B.id)
         A.id => LAST(FIRST(A.id))
         A.id => LAST(SUM(A.id))
         A.id => SUM(LAST(A.id))
         A.id => SUM(A.id + id)
         A.id => SUM(SUM(A.id))
         A.id => SUM(A.item)
         A.id => COUNT(DISTINCT A.id)
         A.id => COUNT(A.*)
         A.id => SUM(A.id) OVER (ORDER BY ts)
         A.id => (SELECT 1)
         A.id => MATCH_ROWTIME(id)
         AS n => AS item
         B.units > 1 => B.units
         B.units > 1 => B.units > PREV(B.units)
         B.units > 1 => TRUE, B AS FALSE
         B.units > 1 => CURRENT_WATERMARK(ts) IS NULL",
    ));
}

//! Every mistake has a place and a cause, and what weir cannot run is refused by name.

use expect_test::expect;

use crate::refusals;

#[test]
fn syntax_errors() {
    expect![[r#"
        SELEC 1
          line 2, column 1: expected a statement such as CREATE, INSERT or SET, but found SELEC
        SELECT * FROM orders
          line 2, column 1: this query's rows have nowhere to go; INSERT them into a table, such as one with the print connector
        INSERT INTO totals SELECT item, FROM orders
          line 2, column 38: expected an expression, but found FROM
        INSERT INTO totals SELECT item, (id FROM orders
          line 2, column 37: expected ), but found FROM
        INSERT INTO totals SELECT item, id FROM orders WHERE
          line 2, column 53: expected an expression, but the script ends here
        INSERT INTO totals SELECT item, id FROM orders WHERE item = "a"
          line 2, column 61: double quotes mean nothing here; write 'text' or `name`
        INSERT INTO totals SELECT item, id FROM orders INSERT INTO totals SELECT item, id FROM orders
          line 2, column 55: expected ; to end the statement, but found INTO
        CREATE TABLE t (a INT b INT)
          line 2, column 23: expected a comma or ), but found b
        CREATE TABLE t (a INT PRIMARY KEY)
          line 2, column 17: a PRIMARY KEY is never checked, so it must be declared NOT ENFORCED
        BEGIN STATEMENT SET; INSERT INTO totals SELECT item, id FROM orders;
          line 2, column 1: this statement set has no END
        -- nothing to do
          line 1, column 1: the script has no INSERT or CREATE TABLE AS, so there is nothing to run
    "#]].assert_eq(&refusals(
        "SELEC 1
         SELECT * FROM orders
         INSERT INTO totals SELECT item, FROM orders
         INSERT INTO totals SELECT item, (id FROM orders
         INSERT INTO totals SELECT item, id FROM orders WHERE
         INSERT INTO totals SELECT item, id FROM orders WHERE item = \"a\"
         INSERT INTO totals SELECT item, id FROM orders INSERT INTO totals SELECT item, id FROM orders
         CREATE TABLE t (a INT b INT)
         CREATE TABLE t (a INT PRIMARY KEY)
         BEGIN STATEMENT SET; INSERT INTO totals SELECT item, id FROM orders;
         -- nothing to do",
    ));
}

#[test]
fn unknown_names() {
    expect![[r#"
        INSERT INTO totals SELECT item, id FROM Orders
          line 2, column 41: there is no table or view `Orders`; did you mean `orders`? Names are case-sensitive
        INSERT INTO totals SELECT item, id + ABS(unit) FROM orders
          line 2, column 42: there is no column `unit`; did you mean `units`?
        INSERT INTO totals SELECT item, o.discount FROM orders o
          line 2, column 33: there is no column `discount`; the columns are: id, item, units, price, ts
        INSERT INTO totals SELECT item, x.id FROM (SELECT * FROM orders)
          line 2, column 33: there is no table or ROW column `x` here
        INSERT INTO totals SELECT x.* FROM orders
          line 2, column 27: `x.*` needs a table or a ROW column of that name
        INSERT INTO totals SELECT bid.link, 1 FROM events
          line 2, column 20: ROW<price BIGINT, url STRING, at TIMESTAMP(3), buyer ROW<name STRING, city STRING>> has no field `link`
        INSERT INTO totals SELECT UPER(item), id FROM orders
          line 2, column 27: function UPER is unknown, or not supported yet; did you mean `UPPER`?
        INSERT INTO totals SELECT item AS name, COUNT(*) FROM orders GROUP BY name
          line 2, column 71: there is no column `name`; the columns are: id, item, units, price, ts
        INSERT INTO totals (item, m) SELECT item, id FROM orders
          line 2, column 27: table `totals` has no physical column `m`
        INSERT INTO sales.totals SELECT item, id FROM orders
          line 2, column 13: there is no database `sales`
        CREATE TABLE t (a INTEGR)
          line 2, column 17: INTEGR is not a supported type; use BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL, STRING, BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ, ARRAY, MAP, MULTISET or ROW
        CREATE TABLE t (a INT, b AS c + 1)
          line 2, column 29: there is no column `c`; the columns are: a
        CREATE TABLE t (a INT) PARTITIONED BY (b)
          line 2, column 40: the table has no physical column `b`
        CREATE TABLE t WITH ('connector' = 'kafka') AS SELECT 1
          line 2, column 22: table `t`: option 'connector' is 'kafka', which is unknown; the connectors are: inert
        CREATE TABLE t WITH ('connector' = 'inert', 'pth' = '/') AS SELECT 1
          line 2, column 45: table `t`: connector 'inert' has no option 'pth'; did you mean 'path'?
        SET 'execution.checkpointing.intervall' = '1 s'
          line 2, column 5: there is no setting 'execution.checkpointing.intervall'; did you mean `execution.checkpointing.interval`?
        SET 'colour' = 'red'
          line 2, column 5: there is no setting 'colour'
    "#]].assert_eq(&refusals(
        "INSERT INTO totals SELECT item, id FROM Orders
         INSERT INTO totals SELECT item, id + ABS(unit) FROM orders
         INSERT INTO totals SELECT item, o.discount FROM orders o
         INSERT INTO totals SELECT item, x.id FROM (SELECT * FROM orders)
         INSERT INTO totals SELECT x.* FROM orders
         INSERT INTO totals SELECT bid.link, 1 FROM events
         INSERT INTO totals SELECT UPER(item), id FROM orders
         INSERT INTO totals SELECT item AS name, COUNT(*) FROM orders GROUP BY name
         INSERT INTO totals (item, m) SELECT item, id FROM orders
         INSERT INTO sales.totals SELECT item, id FROM orders
         CREATE TABLE t (a INTEGR)
         CREATE TABLE t (a INT, b AS c + 1)
         CREATE TABLE t (a INT) PARTITIONED BY (b)
         CREATE TABLE t WITH ('connector' = 'kafka') AS SELECT 1
         CREATE TABLE t WITH ('connector' = 'inert', 'pth' = '/') AS SELECT 1
         SET 'execution.checkpointing.intervall' = '1 s'
         SET 'colour' = 'red'",
    ));
}

#[test]
fn wrong_types_and_shapes() {
    expect![[r#"
        INSERT INTO totals SELECT item, item FROM orders
          line 2, column 20: column `n` of the table is BIGINT, but column 2 here is STRING; columns match by position, so reorder them or add a CAST
        INSERT INTO totals SELECT item FROM orders
          line 2, column 20: this gives 1 columns, but the INSERT needs 2: item, n
        INSERT INTO totals VALUES ('a', 1), ('b')
          line 2, column 37: this gives 1 columns, but the INSERT needs 2: item, n
        INSERT INTO totals SELECT item, 1 + (ts * id) FROM orders
          line 2, column 38: cannot apply * to (TIMESTAMP(3), BIGINT); write number * number or interval * number, with a CAST where a type differs
        INSERT INTO totals SELECT item, id FROM orders WHERE units
          line 2, column 20: the condition of WHERE must be BOOLEAN; compare the value with another
        INSERT INTO totals SELECT item, id FROM orders WHERE COUNT(*) > 1
          line 2, column 20: an aggregate function is not allowed in WHERE; use HAVING
        INSERT INTO totals SELECT item, COUNT(*) FROM orders GROUP BY id
          line 2, column 27: column `item` must be in GROUP BY or inside an aggregate function
        INSERT INTO totals SELECT item, COUNT(*) FROM orders GROUP BY item HAVING units > 1
          line 2, column 75: column `units` must be in GROUP BY or inside an aggregate function
        INSERT INTO totals SELECT item, id FROM orders HAVING id > 1
          line 2, column 20: HAVING needs a GROUP BY or an aggregate function; use WHERE to filter rows
        INSERT INTO totals SELECT item, SUM(ts) FROM orders GROUP BY item
          line 2, column 20: SUM cannot take a value of type TIMESTAMP(3); cast it to a number
        INSERT INTO totals SELECT item, SUM(MAX(id)) FROM orders GROUP BY item
          line 2, column 41: an aggregate function is not allowed in another; compute the inner one in a subquery
        INSERT INTO totals SELECT item, ABS(id) FILTER (WHERE id > 1) FROM orders
          line 2, column 33: ABS is not an aggregate function, so it takes no DISTINCT, FILTER or OVER
        INSERT INTO totals SELECT item, id FROM orders UNION ALL SELECT item, ts FROM orders
          line 2, column 58: column `id` is TIMESTAMP(3) in this branch of the UNION, but BIGINT before it; add a CAST
        INSERT INTO appended SELECT item, COUNT(*) FROM orders GROUP BY item
          line 2, column 13: table `appended` is append-only, but this query updates or deletes rows that it has emitted; group by a window, write a changelog with 'format' = 'debezium-json', or upsert by a PRIMARY KEY into 'upsert-kafka' or 'jdbc'
        CREATE VIEW v (a) AS SELECT item, id FROM orders
          line 2, column 16: this list names 1 columns, but the query has 2
        CREATE TABLE orders (a INT)
          line 2, column 14: a table or view named `orders` already exists
        CREATE TABLE t (a INT, a INT)
          line 2, column 24: column `a` is named twice
        CREATE TABLE t (a TIMESTAMP, WATERMARK FOR a AS a)
          line 2, column 44: a WATERMARK needs a TIMESTAMP(3) or TIMESTAMP_LTZ(3), but `a` is TIMESTAMP(6)
        CREATE TABLE t (a TIMESTAMP(3), WATERMARK FOR a AS 5)
          line 2, column 52: a watermark must be a TIMESTAMP, not INT
        CREATE TABLE t AS SELECT NULL
          line 2, column 14: column `EXPR$0` has the type NULL, which a table cannot hold
        SET 'parallelism.default' = '0'
          line 2, column 5: setting 'parallelism.default' has a bad value: expected a whole number from 1 to 32768
    "#]].assert_eq(&refusals(
        "INSERT INTO totals SELECT item, item FROM orders
         INSERT INTO totals SELECT item FROM orders
         INSERT INTO totals VALUES ('a', 1), ('b')
         INSERT INTO totals SELECT item, 1 + (ts * id) FROM orders
         INSERT INTO totals SELECT item, id FROM orders WHERE units
         INSERT INTO totals SELECT item, id FROM orders WHERE COUNT(*) > 1
         INSERT INTO totals SELECT item, COUNT(*) FROM orders GROUP BY id
         INSERT INTO totals SELECT item, COUNT(*) FROM orders GROUP BY item HAVING units > 1
         INSERT INTO totals SELECT item, id FROM orders HAVING id > 1
         INSERT INTO totals SELECT item, SUM(ts) FROM orders GROUP BY item
         INSERT INTO totals SELECT item, SUM(MAX(id)) FROM orders GROUP BY item
         INSERT INTO totals SELECT item, ABS(id) FILTER (WHERE id > 1) FROM orders
         INSERT INTO totals SELECT item, id FROM orders UNION ALL SELECT item, ts FROM orders
         INSERT INTO appended SELECT item, COUNT(*) FROM orders GROUP BY item
         CREATE VIEW v (a) AS SELECT item, id FROM orders
         CREATE TABLE orders (a INT)
         CREATE TABLE t (a INT, a INT)
         CREATE TABLE t (a TIMESTAMP, WATERMARK FOR a AS a)
         CREATE TABLE t (a TIMESTAMP(3), WATERMARK FOR a AS 5)
         CREATE TABLE t AS SELECT NULL
         SET 'parallelism.default' = '0'",
    ));
}

#[test]
fn wrong_windows() {
    expect![[r#"
        CREATE VIEW v AS SELECT * FROM TUMBLE((SELECT ts + INTERVAL '1' DAY AS t FROM orders), DESCRIPTOR(t), INTERVAL '1' DAY)
          line 2, column 88: a window needs a time attribute, and `t` is none; declare a WATERMARK FOR it, and pass it on without computing from it or aggregating it
        CREATE VIEW v AS SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(tss), INTERVAL '1' DAY)
          line 2, column 64: there is no column `tss`; did you mean `ts`?
        CREATE VIEW v AS SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '0' DAY)
          line 2, column 78: a window's size must be positive and under 30,000 years, not 0 ms
        CREATE VIEW v AS SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MONTH)
          line 2, column 78: expected a constant interval of days or less, such as INTERVAL '10' MINUTE
        CREATE VIEW v AS SELECT * FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' DAY)
          line 2, column 32: expected HOP(TABLE name, DESCRIPTOR(time column), slide, size [, offset])
        CREATE VIEW v AS SELECT TUMBLE_END(ts, INTERVAL '2' DAY) FROM orders GROUP BY TUMBLE(ts, INTERVAL '1' DAY)
          line 2, column 25: TUMBLE_END must have the same arguments as TUMBLE in GROUP BY
        CREATE VIEW v AS SELECT TUMBLE_END(ts, INTERVAL '2' DAY) FROM orders
          line 2, column 25: TUMBLE_END needs the same window in this query's GROUP BY
    "#]].assert_eq(&refusals(
        "CREATE VIEW v AS SELECT * FROM TUMBLE((SELECT ts + INTERVAL '1' DAY AS t FROM orders), DESCRIPTOR(t), INTERVAL '1' DAY)
         CREATE VIEW v AS SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(tss), INTERVAL '1' DAY)
         CREATE VIEW v AS SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '0' DAY)
         CREATE VIEW v AS SELECT * FROM TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MONTH)
         CREATE VIEW v AS SELECT * FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' DAY)
         CREATE VIEW v AS SELECT TUMBLE_END(ts, INTERVAL '2' DAY) FROM orders GROUP BY TUMBLE(ts, INTERVAL '1' DAY)
         CREATE VIEW v AS SELECT TUMBLE_END(ts, INTERVAL '2' DAY) FROM orders",
    ));
}

#[test]
fn constructs_that_are_not_supported() {
    expect![[r#"
        INSERT OVERWRITE totals SELECT item, id FROM orders
          line 2, column 1: INSERT OVERWRITE is not supported yet
        SET 'table.sql-dialect' = 'hive'
          line 2, column 5: setting 'table.sql-dialect' to anything but 'default' is not supported yet
    "#]]
    .assert_eq(&refusals(
        "INSERT OVERWRITE totals SELECT item, id FROM orders
         SET 'table.sql-dialect' = 'hive'",
    ));
}

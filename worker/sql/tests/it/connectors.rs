//! What the planner tells a connector of its table, and what it makes of the connector's metadata.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, Int32Array, RecordBatch};
use arrow::datatypes::{DataType, Field, SchemaRef};
use expect_test::expect;
use weir_dataflow::{Connector, DEAD_LETTER, Result, Sink, Source, Table, types};
use weir_sql::Environment;

use crate::{Inert, TABLES};

/// Has dead letters and can write a timestamp. Keeps the table that it was last asked to read or write.
#[derive(Default)]
struct Topics(Mutex<Option<Table>>);

impl Topics {
    fn noted(&self, mut table: Table) -> Table {
        table.options.take("scan.dead-letter.table");
        self.0.lock().unwrap().insert(table).clone()
    }
}

impl Connector for Topics {
    fn name(&self) -> &'static str {
        "topics"
    }

    fn metadata(&self, table: Table) -> Result<Vec<(String, DataType)>> {
        let parts =
            vec![Field::new("offset", DataType::Int64, true), Field::new("reason", DataType::Utf8, true)];
        Ok([Inert.metadata(table)?, vec![(DEAD_LETTER.into(), DataType::Struct(parts.into()))]].concat())
    }

    fn writable_metadata(&self) -> Vec<(String, DataType)> {
        vec![("timestamp".into(), types::timestamp(3, true))]
    }

    fn source(&self, table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        Inert.source(self.noted(table), wanted)
    }

    fn sink(&self, table: Table) -> Result<Arc<dyn Sink>> {
        Inert.sink(self.noted(table))
    }
}

/// The plan or the error, and the table as the connector last saw it.
fn planned(script: &str) -> (String, Option<Table>) {
    let topics = Arc::new(Topics::default());
    let environment = Environment { connectors: &[Arc::new(Inert), topics.clone()], variable: &|_| None };
    let plan = weir_sql::plan(&format!("{TABLES}{script}"), &environment);
    let table = topics.0.lock().unwrap().take();
    (plan.map_or_else(|error| format!("{error}\n"), |plan| plan.explain()), table)
}

/// With one INSERT for each condition.
fn filtered(conditions: &[&str]) -> (String, Option<Table>) {
    let insert = |it: &&str| format!("INSERT INTO appended SELECT s, big FROM t WHERE {it};");
    planned(&format!(
        "CREATE TABLE t (s STRING, n INT, big BIGINT, ts TIMESTAMP(3), o BIGINT METADATA FROM 'offset')
         WITH ('connector' = 'topics', 'path' = 'ranged'); {}",
        String::from_iter(conditions.iter().map(insert))
    ))
}

#[test]
fn a_range_is_skipped_only_if_no_statement_can_use_it() {
    let ranges = |conditions: &[&str]| {
        let (plan, _) = filtered(conditions);
        assert!(plan.starts_with("Stage"), "{plan}");
        let found = plan.lines().find_map(|line| line.trim().strip_prefix("row groups: "));
        format!("{}\n  {}\n", conditions.join("; "), found.unwrap_or("all"))
    };
    let cases: [&[&str]; 15] = [
        &["n = 5 AND s LIKE 'a%'"],
        &["5 < n OR s <= 'b'"],
        &["n BETWEEN 1 AND 2"],
        &["n IN (1, 7)"],
        &["n > 2.5"],
        &["ts >= TIMESTAMP '2024-01-01 00:00:00'"],
        &["n < 0", "big > 9"],
        &["n < 0", "s LIKE 'a%'"],
        &["n <> 5"],
        &["n NOT IN (1, 7)"],
        &["n > big"],
        &["n > RAND()"],
        &["CAST(big AS INT) > 5"],
        &["CAST(n AS STRING) > '5'"],
        &["o > 5"],
    ];
    expect![[r#"
        n = 5 AND s LIKE 'a%'
          (least_n <= 5) AND (greatest_n >= 5)
        5 < n OR s <= 'b'
          (greatest_n > 5) OR (least_s <= 'b')
        n BETWEEN 1 AND 2
          (greatest_n >= 1) AND (least_n <= 2)
        n IN (1, 7)
          ((least_n <= 1) AND (greatest_n >= 1)) OR ((least_n <= 7) AND (greatest_n >= 7))
        n > 2.5
          CAST(greatest_n AS DECIMAL(11, 1)) > 2.5
        ts >= TIMESTAMP '2024-01-01 00:00:00'
          greatest_ts >= TIMESTAMP(3) '2024-01-01 00:00:00.000'
        n < 0; big > 9
          (least_n < 0) OR (greatest_big > 9)
        n < 0; s LIKE 'a%'
          all
        n <> 5
          all
        n NOT IN (1, 7)
          all
        n > big
          all
        n > RAND()
          all
        CAST(big AS INT) > 5
          all
        CAST(n AS STRING) > '5'
          all
        o > 5
          all
    "#]]
    .assert_eq(&cases.map(ranges).concat());
}

#[test]
fn a_range_filter_takes_the_least_and_the_greatest() {
    let filter = filtered(&["n = 5"]).1.unwrap().range_filter.unwrap();
    assert_eq!(Vec::from_iter(filter.columns.iter().map(|column| column.name())), ["n"]);
    let ends = [[Some(1), Some(5), Some(6), None], [Some(4), Some(5), Some(9), None]];
    let ends = ends.map(|end| ("n", Arc::new(Int32Array::from(end.to_vec())) as ArrayRef));
    let passes = filter.may_pass.evaluate(&RecordBatch::try_from_iter(ends).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(passes.as_boolean()), [Some(false), Some(true), Some(false), None]);
}

#[test]
fn written_metadata_is_filled_in_its_place_and_follows_the_physical_columns() {
    let table = "CREATE TABLE t (item STRING, o BIGINT METADATA FROM 'offset' VIRTUAL,
        sent TIMESTAMP(3) METADATA FROM 'timestamp', n BIGINT) WITH ('connector' = 'topics');";
    let (plan, seen) = planned(&format!("{table} INSERT INTO t SELECT item, ts, id FROM orders"));
    assert_eq!(seen.unwrap().written_metadata, ["timestamp"]);
    let others = ["(n) SELECT id", "SELECT item, id"];
    let others = others.map(|query| planned(&format!("{table} INSERT INTO t {query} FROM orders")).0);
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, ts TIMESTAMP(3)
          #1 Calc <- #0
               select: item, id AS n, CAST(ts AS TIMESTAMP_LTZ(3)) AS METADATA 'timestamp'
          #2 Sink t <- #1
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT
          #1 Calc <- #0
               select: NULL AS item, id AS n, NULL AS METADATA 'timestamp'
          #2 Sink t <- #1
        line 3, column 109: this gives 2 columns, but the INSERT needs 3: item, sent, n
    "#]]
    .assert_eq(&(plan + &others.concat()));
}

#[test]
fn not_null_reaches_the_connector_at_every_depth() {
    fn required(path: &str, field: &Field) -> Vec<String> {
        let path = format!("{path}/{}", field.name());
        let parts = match field.data_type() {
            DataType::Struct(fields) => fields.to_vec(),
            DataType::List(part) | DataType::Map(part, _) => vec![part.clone()],
            _ => Vec::new(),
        };
        let own = (!field.is_nullable() && field.name() != "entries").then(|| path.clone());
        own.into_iter().chain(parts.iter().flat_map(|part| required(&path, part))).collect()
    }
    let (_, seen) = planned(
        "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, plain INT, strict INT NOT NULL,
            r ROW<a INT NULL, b ARRAY<INT NOT NULL>, c INT ARRAY NOT NULL, d MULTISET<INT>, e INT NOT NULL>,
            m MAP<STRING, ROW<x INT NOT NULL, y ARRAY<INT>> NOT NULL>) WITH ('connector' = 'topics');
         INSERT INTO appended SELECT 'a', plain FROM t",
    );
    let Table { schema, declared, primary_key, .. } = seen.unwrap();
    assert!(primary_key == [0] && schema.fields().iter().all(|field| field.is_nullable()));
    let paths = Vec::from_iter(declared.fields().iter().flat_map(|field| required("", field)));
    expect!["/id /strict /r/b/item /r/c /r/e /m/entries/value /m/entries/value/x"]
        .assert_eq(&paths.join(" "));
}

#[test]
fn dead_letters_go_to_their_table_by_name() {
    let job = |connector: &str, letters: &str, from: &str| {
        let (plan, _) = planned(&format!(
            "CREATE TABLE t WITH ('connector' = '{connector}', 'scan.dead-letter.table' = 'bad') LIKE appended;
             CREATE TABLE {letters} WITH ('connector' = 'inert', 'path' = 'letters');
             INSERT INTO appended SELECT item, n FROM {from}"
        ));
        plan
    };
    assert!(!job("topics", "bad (reason STRING)", "appended").contains("Sink bad"));
    let outcomes = [
        job("topics", "bad (reason STRING, `offset` BIGINT)", "t WHERE n > 1"),
        job("topics", "bad (why STRING)", "t"),
        job("topics", "bad (reason INT)", "t"),
        job("topics", "bed (reason STRING)", "t"),
        job("inert", "bad (reason STRING)", "t"),
    ];
    expect![[r#"
        Stage 1
          #0 Source t [state 5ba7235ed4875d1a]
               read: item STRING, n BIGINT, METADATA 'dead-letter' ROW<offset BIGINT, reason STRING>
          #1 Calc <- #0
               where: METADATA 'dead-letter' IS NULL
               select: item, n
          #2 Calc <- #1
               where: n > 1
               select: item, n
          #3 Calc <- #0
               where: METADATA 'dead-letter' IS NOT NULL
               select: METADATA 'dead-letter'
          #4 Calc <- #3
               select: METADATA 'dead-letter'.reason, METADATA 'dead-letter'.offset
          #5 Sink appended <- #2
          #6 Sink bad <- #4
        line 2, column 46: a dead letter has no `why`; give table `bad` any of: offset, reason
        line 2, column 46: column `reason` of the table is INT, but column 1 here is STRING; columns match by position, so reorder them or add a CAST
        line 2, column 46: there is no table or view `bad`; did you mean `bed`?
        line 2, column 45: table `t`: connector 'inert' has no option 'scan.dead-letter.table'; it takes: connector, path, changelog, password
    "#]].assert_eq(&outcomes.concat());
}

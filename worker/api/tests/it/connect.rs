//! The built-in connectors as typed sources and sinks.

use std::fs;
use std::path::Path;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use weir::connect::Connector;
use weir::source::Items;
use weir::window::Tumbling;
use weir::{Change, Data, Job, Settings, SqlType, Watermarks};

use crate::{message, ms, sorted};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Order {
    id: u32,
    day: NaiveDate,
    at: DateTime<Utc>,
    price: String,
    note: Option<String>,
    tags: Vec<String>,
}

fn order(id: u32) -> Order {
    let at = DateTime::from_timestamp_micros(i64::from(id) * 40_000_000_001).unwrap();
    let note = id.is_multiple_of(2).then(|| "a, \"b\"".into());
    Order { id, day: at.date_naive(), at, price: format!("{id}.29"), note, tags: vec!["new".into()] }
}

fn files(path: &Path, format: &str) -> Connector {
    Connector::new("filesystem").option("path", path.display()).option("format", format)
}

fn run<R>(build: impl FnOnce(&Job) -> R) -> weir::Result<R> {
    let job = Job::new(Settings { parallelism: Some(2), ..Settings::default() });
    let built = build(&job);
    job.run().map(|_| built)
}

fn read<T: Data>(source: impl weir::source::IntoSource<T>) -> weir::Result<Vec<T>> {
    Ok(run(|job| job.source(source).collect())?.take())
}

/// Of the committed files in `folder`, sorted.
pub fn lines(folder: &Path) -> Vec<String> {
    let files = fs::read_dir(folder).unwrap().map(|file| file.unwrap());
    let committed = files.filter(|file| !file.file_name().to_string_lossy().starts_with(['.', '_']));
    let texts = committed.map(|file| fs::read_to_string(file.path()).unwrap());
    sorted(String::from_iter(texts).lines().map(String::from).collect())
}

#[test]
fn records_come_back_from_partitioned_files_of_each_format() {
    let (folder, orders) = (tempfile::tempdir().unwrap(), Vec::from_iter((0..6).map(order)));
    let tables = ["avro", "csv", "json", "parquet"].map(|format| {
        let table = files(&folder.path().join(format), format);
        let table = if format == "csv" { table.option("csv.null-literal", "null") } else { table };
        table.partitioned_by(["day"]).column_type("price", SqlType::Decimal(6, 2))
    });
    run(|job| {
        let orders = job.source(Items::new(orders.clone())).rebalance();
        tables.clone().map(|table| orders.sink(table))
    })
    .unwrap();
    assert!(lines(&folder.path().join("json/day=1970-01-02"))[0].contains(r#""price":3.29,"#));
    for copy in run(|job| tables.map(|table| job.source::<Order>(table).collect())).unwrap() {
        assert_eq!(sorted(copy.take()), orders);
    }
}

#[test]
fn a_source_has_metadata_and_a_watermark_for_each_file() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Line {
        file: String,
        millis: i64,
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), "1000\n1500\n").unwrap();
    fs::write(folder.path().join("b"), "10\n1010\n").unwrap();
    let table = files(folder.path(), "csv").read_only_metadata("file", "file.name");
    let seconds = run(|job| {
        let lines = job.timed_source(table, Watermarks::new(|line: &Line| line.millis));
        let names = lines.map(|line| vec![line.file]).all().window(Tumbling::of(ms(1000)));
        names.reduce(|a, b| sorted([a, b].concat())).map(|names| names.value.concat()).collect()
    });
    assert_eq!(seconds.unwrap().take(), ["b", "aab"]);
}

#[test]
fn a_changelog_comes_back_as_debezium_has_it() {
    let folder = tempfile::tempdir().unwrap();
    let table = files(folder.path(), "debezium-json");
    let changes = [Change::Insert((1, 1)), Change::UpdateBefore((1, 1)), Change::UpdateAfter((1, 2))];
    run(|job| job.source(Items::new(changes)).sink(table.clone().changelog())).unwrap();
    let copy = read::<Change<(i32, i32)>>(table.clone().changelog()).unwrap();
    assert_eq!(copy, [Change::Insert((1, 1)), Change::Delete((1, 1)), Change::Insert((1, 2))]);
    assert!(message(read::<(i32, i32)>(table)).ends_with("read its `changelog()`"));
}

#[test]
fn a_null_for_a_field_that_is_no_option_names_the_file_and_the_column() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("orders"), "{\"f0\": 1}\n").unwrap();
    let message = message(read::<(i32, String)>(files(folder.path(), "json")));
    assert!(message.contains("orders") && message.contains("column `f1` is NULL"), "{message}");
}

#[test]
fn a_mistake_is_refused_before_the_job_runs_and_shows_no_secret() {
    let table = || files(Path::new("never-used"), "json");
    let cause = |message: String| {
        let (place, cause) = message.split_once(": ").unwrap();
        assert!(place.starts_with(file!()), "{message}");
        format!("{cause}\n")
    };
    let sources = [
        Connector::new("files"),
        table().option("fromat", "csv"),
        table().option("scan.watermark.idle-timeout", "1s"),
        table().option("path", "${WEIR_NEVER_SET}"),
        table().secret_option("format", "hunter2"),
        table().metadata("note", "offset"),
        table().metadata("id", "file.name"),
        table().column_type("tags", SqlType::Int),
        table().column_type("price", SqlType::Decimal(39, 0)),
        table().partitioned_by(["dya"]),
        table().primary_key(["note"]),
    ];
    let mut all = String::from_iter(sources.map(|source| cause(message(read::<Order>(source)))));
    let write = |table: Connector| run(|job| job.source(Items::new([order(1)])).sink(table));
    all += &cause(message(write(table().metadata("note", "file.name"))));
    all += &cause(message(run(|job| job.source(Items::new([Change::Delete(1)])).sink(table().changelog()))));
    assert!(!all.contains("hunter2"));
    expect_test::expect![[r#"
        there is no connector 'files'; there are: blackhole, datagen, filesystem, jdbc, kafka, upsert-kafka, print, socket
        connector 'filesystem' has no option 'fromat'; did you mean 'format'?
        option 'scan.watermark.idle-timeout' is only for SQL; give the stream a watermark strategy
        option 'path' uses the variable WEIR_NEVER_SET, which is not set
        there is no format '******'; use json, csv, debezium-json, canal-json, raw, avro, avro-confluent, debezium-avro-confluent or parquet
        there is no metadata 'offset'; there is: file.path, file.name, file.size, file.modification-time
        `it::connect::Order`: column `id` is STRING, but its Rust type stands for BIGINT; change either
        `it::connect::Order`: column `tags` is INT, but its Rust type stands for ARRAY<STRING>; change either
        DECIMAL(39, 0) is out of range; a DECIMAL has 1 to 38 digits, and a timestamp 0 to 9 after the second
        `it::connect::Order` has no field `dya`; it has: id, day, at, price, note, tags
        `note` is in the primary key, so it cannot be an Option
        metadata 'file.name' cannot be written; use `read_only_metadata`
        this table is append-only; write changes as 'debezium-json', or by a primary key to 'upsert-kafka' or 'jdbc'
    "#]].assert_eq(&all);
}

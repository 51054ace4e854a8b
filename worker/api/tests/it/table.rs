//! The builder, and streams as tables and back.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDateTime, Utc};
use serde::{Deserialize, Serialize};
use weir::source::Items;
use weir::table::{Over, StreamTable, Table, Tables, Window, call, col, count_rows, lit, sql};
use weir::testing::Harness;
use weir::window::Tumbling;
use weir::{Change, Data, Job, Settings, SqlType, Timed, Timestamp};

use crate::{message, ms, sorted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sale {
    pub item: String,
    pub units: i32,
}

pub fn sale(item: &str, units: i32) -> Sale {
    Sale { item: item.into(), units }
}

/// The rows that `changes` leave.
pub fn applied<T: Ord + Clone>(changes: impl IntoIterator<Item = Change<T>>) -> Vec<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for change in changes {
        let count = counts.entry(change.row().clone()).or_default();
        *count = if change.retracts() { count.checked_sub(1).expect("a row to retract") } else { *count + 1 };
    }
    counts.into_iter().flat_map(|(row, count)| vec![row; count]).collect()
}

/// What `query` makes of four sales, which are 400 ms apart in the column `ts`.
pub fn result<T: Data + Ord>(query: impl FnOnce(&Tables, Table) -> Table) -> Vec<T> {
    let mut test = Harness::new();
    let ((input, stream), tables) = (test.input(), test.tables());
    let sales = tables.from_stream(StreamTable::named("sales").event_time("ts"), &stream);
    let output = test.output(&query(&tables, sales).to_changelog());
    for (index, (item, units)) in (0..).zip([("lamp", 1), ("desk", 2), ("lamp", 3), ("rug", 4)]) {
        test.push_at(input, index * 400, sale(item, units)).unwrap();
    }
    test.finish().unwrap();
    applied(output.take())
}

fn pairs<N: Copy>(rows: &[(&str, N)]) -> Vec<(String, N)> {
    rows.iter().map(|&(item, number)| (item.to_owned(), number)).collect()
}

#[test]
fn rows_are_filtered_computed_and_grouped() {
    let computed = result::<(String, i32)>(|_, sales| {
        sales
            .filter(!col("item").is_in(["desk"]).or(col("units").between(4, 9)))
            .with_columns([(-(col("units") - (lit(1) - -2)) * 10).alias("units"), lit(0).alias("spare")])
            .drop_columns(["ts", "spare"])
    });
    assert_eq!(pairs(&[("lamp", 0), ("lamp", 20)]), computed);

    let grouped = result::<(String, i64)>(|_, sales| {
        let large = call("sum0", [col("units")]).filter(col("units").gt(1));
        sales.group_by([col("item")]).select([col("item"), large + count_rows()])
    });
    assert_eq!(pairs(&[("desk", 3_i64), ("lamp", 5), ("rug", 5)]), grouped);

    let top = result::<i32>(|_, sales| {
        sales.order_by([col("units").desc()]).limit_after(1, 2).select([col("units")])
    });
    assert_eq!(vec![2, 3], top);

    let window = Over::order_by([col("ts")]).partition_by([col("item")]).rows(1);
    let running = result::<i32>(|_, sales| sales.select([col("units").sum().over(&window)]));
    assert_eq!(vec![1, 2, 4, 4], running);
}

#[test]
fn tables_are_joined_and_combined() {
    let later = result::<(i32, Option<i32>)>(|_, sales| {
        let of = |table, column| col(table).field(column);
        let on = of("a", "item").eq(of("b", "item")).and(of("a", "units").lt(of("b", "units")));
        sales.alias("a").left_join(&sales.alias("b"), on).select([of("a", "units"), of("b", "units")])
    });
    assert_eq!(vec![(1, Some(3)), (2, None), (3, None), (4, None)], later);

    let combined = result::<String>(|tables, sales| {
        tables.create_view("few", &sales.filter(col("units").le(2)));
        let (items, few) = (sales.select([col("item")]), tables.sql_query("SELECT item FROM few;"));
        items.except(&few).union_all(&items.distinct().intersect(&few)).union_all(&few.limit(1))
    });
    assert_eq!(["desk", "lamp", "lamp", "rug"].map(String::from).to_vec(), combined);

    let versions = result::<(i32, i32)>(|tables, sales| {
        let latest = tables.sql_query(
            "SELECT item AS kind, units AS latest, ts AS since FROM sales
             QUALIFY ROW_NUMBER() OVER (PARTITION BY item ORDER BY ts DESC) = 1",
        );
        let on = col("item").eq(col("v").field("kind"));
        sales.join_as_of(&latest.alias("v"), col("ts"), on).select([col("units"), col("latest")])
    });
    assert_eq!(vec![(1, 1), (2, 2), (3, 3), (4, 4)], versions);
}

#[test]
fn each_kind_of_window_groups_its_rows() {
    let sums =
        |window| result::<i32>(|_, sales| sales.window(window).group_by([]).select([col("units").sum()]));
    assert_eq!(sums(Window::tumble("ts", ms(1000))), [4, 6]);
    assert_eq!(sums(Window::tumble("ts", ms(1000)).offset(ms(500))), [3, 7]);
    assert_eq!(sums(Window::hop("ts", ms(1000), ms(2000))), [4, 6, 10]);
    assert_eq!(sums(Window::cumulate("ts", ms(1000), ms(2000))), [6, 10]);
    let sessions = result::<i32>(|_, sales| {
        sales.window(Window::session("ts", ms(500))).group_by([col("item")]).select([col("units").sum()])
    });
    assert_eq!(vec![1, 2, 3, 4], sessions);
}

#[test]
fn names_and_literals_stay_text() {
    for text in
        ["it's", "a`b", "'); DROP TABLE sales; --", "/*+ x */ // y", "a.b", "\\n\n", "${HOME}", "SELECT"]
    {
        let value = format!("{text}\r\n\0\\");
        let rows = result::<(String, String)>(|tables, sales| {
            tables.create_view(text, &sales.limit(1).select([lit(value.as_str()).alias(text)]));
            tables.from(text).select([col(text), lit(text)])
        });
        assert_eq!(vec![(value, text.to_owned())], rows);
    }
}

#[test]
fn a_literal_has_the_type_of_its_value() {
    let at = DateTime::from_timestamp_millis(1_700_000_000_123).unwrap();
    type Row = (i64, i32, Vec<u8>, DateTime<Utc>, NaiveDateTime, Option<i8>, String, String);
    let rows = result::<Row>(|_, sales| {
        sales.limit(1).select([
            lit(i64::from(i32::MAX)) + 1,
            lit(i32::MIN),
            lit(&[0, 255][..]),
            lit(at),
            lit(at.naive_utc()) + ms(1500),
            lit(None::<i8>).cast(SqlType::TinyInt),
            (lit(-0.5) * f64::INFINITY).cast(SqlType::String),
            sql("1 + 1 -- two").eq(2).then(call("upper", [col("item")]).concat("!"), "no"),
        ])
    });
    let later = at.naive_utc() + ms(1500);
    assert_eq!(
        rows,
        [(1 << 31, i32::MIN, vec![0, 255], at, later, None, "-Infinity".into(), "LAMP!".into())]
    );
}

#[test]
fn event_time_and_watermarks_pass_into_a_table_and_out_again() {
    let mut test = Harness::new();
    let ((input, sales), tables) = (test.input::<Sale>(), test.tables());
    let sales = tables.from_stream(StreamTable::named("sales").event_time("ts"), &sales);
    let seconds = sales.window(Window::tumble("ts", ms(1000))).group_by([col("item")]);
    let sums = seconds.select([col("item"), col("window_time"), col("units").sum().alias("units")]);
    let sums = sums.to_stream::<Sale>();
    let totals = sums.map(|sum| sum.units).all().window(Tumbling::of(ms(2000))).reduce(|a, b| a + b);
    let totals = tables.from_stream("totals", &totals.map(|total| total.value)).select([col("f0") * 2]);
    let (sums, totals) = (test.output(&sums), test.output(&totals.to_stream::<i32>()));

    test.push_at(input, 10, sale("lamp", 1)).unwrap();
    test.push_at(input, 1010, sale("lamp", 2)).unwrap();
    test.advance_watermark(999).unwrap();
    assert_eq!(sums.take_timed(), [Timed { time: Some(Timestamp(999)), value: sale("lamp", 1) }]);
    assert_eq!(totals.take(), [0; 0]);
    test.restart(3).unwrap();
    test.push_at(input, 20, sale("lamp", 100)).unwrap();
    test.advance_watermark(1999).unwrap();
    assert_eq!((sums.take(), totals.take()), (vec![sale("lamp", 2)], vec![6]));
}

#[test]
fn changes_and_upserts_update_a_table() {
    let mut test = Harness::new();
    let ((input, changes), tables) = (test.untimed_input::<Change<Sale>>(), test.tables());
    let [retracted, upserted] =
        [StreamTable::named("a"), StreamTable::named("b").upserts_by(["item"])].map(|it| {
            test.output(
                &tables.from_changelog(it, &changes).select([col("units").sum()]).to_changelog::<i32>(),
            )
        });
    let inserts = [sale("lamp", 1), sale("lamp", 2), sale("rug", 4)].map(Change::Insert);
    for change in inserts.into_iter().chain([Change::Delete(sale("rug", 4))]) {
        test.push(input, change).unwrap();
    }
    assert_eq!((applied(retracted.take()), applied(upserted.take())), (vec![3], vec![2]));
}

#[test]
fn nested_fields_are_pruned_on_their_way_in() {
    type Nested = (Option<(Sale, Vec<u8>)>, BTreeMap<String, Vec<Sale>>);
    let mut test = Harness::new();
    let (input, stream) = test.untimed_input::<Nested>();
    let picked = [col("f0").field("f0").field("units"), col("f1").at("k").at(1).field("item")];
    let output = test.output(
        &test.tables().from_stream("t", &stream).select(picked).to_stream::<(Option<i32>, Option<String>)>(),
    );
    test.push(input, (Some((sale("lamp", 1), vec![7])), BTreeMap::new())).unwrap();
    test.push(input, (None, BTreeMap::from([("k".into(), vec![sale("rug", 2)])]))).unwrap();
    assert_eq!(vec![(Some(1), None), (None, Some("rug".to_owned()))], output.take());
}

#[test]
fn a_query_keeps_its_state_when_the_job_is_edited_around_it() {
    let start = |mut test: Harness, is_edited: bool| {
        let ((input, mut sales), tables) = (test.untimed_input::<Sale>(), test.tables());
        if is_edited {
            test.output(&tables.from_stream("other", &sales).distinct().to_stream::<Sale>());
            sales = sales.filter(|sale| sale.units > 0);
        }
        let counts = tables.from_stream("sales", &sales).group_by([col("item")]).select([count_rows()]);
        let counts = test.output(&counts.to_changelog::<u64>());
        test.push(input, sale("lamp", 1)).unwrap();
        (test.snapshot().unwrap(), counts.take())
    };
    let (snapshot, _) = start(Harness::new(), false);
    let (_, changes) = start(Harness::from_snapshot(snapshot), true);
    assert_eq!(changes, [Change::UpdateBefore(1), Change::UpdateAfter(2)]);
}

#[test]
fn a_job_mixes_tables_and_streams_at_any_parallelism() {
    let folder = tempfile::tempdir().unwrap();
    let job = Job::new(Settings { parallelism: Some(3), ..Settings::default() });
    let tables = job.tables();
    tables.execute(format!(
        "CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen',
           'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '100');
         CREATE TABLE kept (n INT) WITH ('connector' = 'filesystem', 'path' = '{}', 'format' = 'csv')",
        folder.path().display()
    ));
    let squares = tables.from("numbers").to_stream::<i32>().map(|n| (n, n * n)).rebalance();
    let wanted = tables.from_stream("wanted", &job.source(Items::new([sale("a", 3), sale("b", 70)])));
    let found = tables.from_stream("squares", &squares).join(&wanted, col("f0").eq(col("units")));
    found.select([col("f1")]).insert_into("kept");
    let collected = found.select([col("item"), col("f1")]).to_stream::<(String, i32)>().collect();
    assert!(found.explain().unwrap().contains("Join"));
    assert_eq!(found.column_names().unwrap(), ["f0", "f1", "item", "units"]);
    job.run().unwrap();
    assert_eq!(pairs(&[("a", 9), ("b", 4900)]), sorted(collected.take()));
    assert_eq!(crate::connect::lines(folder.path()), ["4900", "9"]);
}

/// The mistake in what `build` adds, which must be placed on the line that calls this.
#[track_caller]
pub fn refusal<R>(build: impl FnOnce(&Tables, Table) -> R) -> String {
    let job = Job::default();
    build(&job.tables(), job.tables().from_stream("sales", &job.source(Items::new([sale("a", 1)]))));
    let (message, caller) = (message(job.run()), std::panic::Location::caller());
    let (place, cause) = message.split_once(": ").unwrap();
    assert!(place.starts_with(&format!("{}:{}:", caller.file(), caller.line())), "{message}");
    cause.to_owned()
}

#[test]
fn a_mistake_is_reported_at_its_call() {
    let all = [
        refusal(|_, sales| sales.select([col("unit")]).distinct()),
        refusal(|_, sales| sales.select([col("a\rb")])),
        refusal(|_, sales| sales.drop_columns(["price"])),
        refusal(|tables, _| tables.execute("\n  DROP TABLE nothing")),
        refusal(|tables, _| tables.sql_query("SELECT 1; SELECT 2")),
        refusal(|_, sales| sales.insert_into("sales")),
        refusal(|_, sales| sales.to_stream::<(String, i16)>()),
        refusal(|_, sales| sales.to_stream::<String>()),
        refusal(|_, sales| sales.select([col("item")]).to_stream::<Sale>()),
        refusal(|_, sales| sales.select([count_rows()]).to_stream::<i64>()),
        refusal(|_, sales| sales.union(&Job::default().tables().from("sales"))),
        refusal(|tables, sales| tables.from_stream("sales", &sales.to_stream::<Sale>())),
    ];
    expect_test::expect![[r#"
        there is no column `unit`; did you mean `units`?
        a name holds a carriage return or a zero byte; choose another
        there is no column `price`; the columns are: item, units
        line 2, column 14: there is no permanent table `nothing`
        line 1, column 11: expected the end of the query, but found SELECT
        table `sales`: a stream's table can only be read, and only under the name that `from_stream` gave it
        `(alloc::string::String, i16)`: column `f1` is INT, but its Rust type stands for SMALLINT; change either
        the table has 2 columns, but `alloc::string::String` has 1; select as many
        `it::table::Sale`: there is no column `units`; the columns are: item
        this table updates or deletes rows that it has emitted; use `to_changelog`
        these tables or streams belong to different jobs; make both from one `Job`
        two streams are named `sales`; give each its own name
    "#]].assert_eq(&(all.join("\n") + "\n"));
}

//! Time attributes, watermarks and the settings that bear on them.

use std::time::Duration;

use expect_test::expect;
use weir_dataflow::{NodeKind, RateLimit, WatermarkRule};
use weir_sql::Plan;

use crate::{outcome, plan, refusals};

/// Reads the watermark of a table with these further options.
fn plan_reading(settings: &str, options: &str) -> (Plan, WatermarkRule) {
    let plan = plan(&format!(
        "{settings}
         CREATE TABLE t (ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('connector' = 'inert' {options});
         CREATE TABLE seen WITH ('connector' = 'inert') AS SELECT CURRENT_WATERMARK(ts) AS w FROM t"
    ));
    let plan = plan.unwrap();
    let NodeKind::Source(source) = plan.graph.nodes[0].kind.clone() else { panic!("a source comes first") };
    (plan, source.watermarks.unwrap())
}

#[test]
fn current_watermark_becomes_a_column_below_the_calc() {
    expect![[r#"
        Stage 1
          #0 Source orders [state f9b9ec3a839b355f]
               read: id BIGINT, item STRING, ts TIMESTAMP(3)
               watermark: ts - INTERVAL '5' SECOND
          #1 CurrentWatermark <- #0
          #2 Calc <- #1
               where: (watermark IS NULL) OR (ts > watermark)
               select: item, id AS n
          #3 Sink appended <- #2
    "#]]
    .assert_eq(&outcome(
        "INSERT INTO appended SELECT item, id FROM orders
         WHERE CURRENT_WATERMARK(ts) IS NULL OR ts > CURRENT_WATERMARK(ts)",
    ));
}

#[test]
fn a_table_overrides_the_idle_timeout_of_the_job() {
    let job = "SET 'table.exec.source.idle-timeout' = '1 min';";
    let timeout = |settings, options| plan_reading(settings, options).1.idle_timeout.map(|it| it.as_secs());
    assert_eq!(timeout("", ""), None);
    assert_eq!(timeout(job, ""), Some(60));
    assert_eq!(timeout(job, ", 'scan.watermark.idle-timeout' = '5 s'"), Some(5));
    assert_eq!(timeout(job, ", 'scan.watermark.idle-timeout' = '0'"), None);
}

#[test]
fn timeouts_are_those_that_were_set_at_the_inserts() {
    let insert = "INSERT INTO appended SELECT item, id FROM orders WHERE ts > CURRENT_WATERMARK(ts);";
    let set = "SET 'table.exec.source.idle-timeout' = '1 s';";
    assert!(plan(&format!("{set} {insert} RESET;")).unwrap().graph.may_idle());
    assert!(!plan(&format!("{insert} {set}")).unwrap().graph.may_idle());
    let error = plan(&format!("{insert} SET 'table.exec.state.ttl' = '1 s'; {insert}")).unwrap_err();
    assert!(error.message.contains("need the same 'table.exec.state.ttl'"), "{error}");
}

#[test]
fn settings_and_options_are_honoured_or_named_in_one_notice() {
    let (plan, rule) = plan_reading(
        "SET 'weir.cache-size' = '2 kb'; SET 'weir.source.rate-limit' = '50 / 2 s';
         SET 'table.exec.resource.default-parallelism' = '4'; SET 'table.exec.rank.topn-cache-size' = '9';
         SET 'execution.state-recovery.from-local' = 'true'; SET 'yarn.application.queue' = 'streams';",
        ", 'scan.watermark.emit.strategy' = 'on-event', 'scan.watermark.alignment.group' = 'all',
         'scan.watermark.alignment.max-drift' = '20 s', 'scan.watermark.alignment.update-interval' = '1 s'",
    );
    assert_eq!((rule.slack, rule.is_read), (Duration::ZERO, true));
    assert_eq!(rule.alignment.map(|it| (it.group, it.max_drift.as_secs())), Some(("all".into(), 20)));
    assert_eq!((plan.graph.cache_bytes, plan.settings.parallelism), (Some(2048), Some(4)));
    assert_eq!(plan.graph.rate_limit, Some(RateLimit { rows: 50, period: Duration::from_secs(2) }));
    expect!["these settings tune Flink and have no effect in weir: execution.state-recovery.from-local, scan.watermark.alignment.update-interval, table.exec.rank.topn-cache-size, yarn.application.queue"].assert_eq(&plan.notices.join("\n"));
}

#[test]
fn mistakes_about_time_are_refused() {
    expect![[r#"
        CREATE TABLE t (n INT, pt AS PROCTIME(), WATERMARK FOR pt AS pt) WITH ('connector' = 'inert')
          line 2, column 56: a processing-time attribute cannot have a WATERMARK; for ingestion time, compute the column with CURRENT_ROW_TIMESTAMP()
        CREATE TABLE t WITH ('connector' = 'inert') AS SELECT CURRENT_WATERMARK(ts + INTERVAL '1' DAY) FROM orders
          line 2, column 48: the argument of CURRENT_WATERMARK must be a rowtime attribute: the column of a WATERMARK, passed on unchanged
        CREATE TABLE t WITH ('connector' = 'inert') AS SELECT CURRENT_WATERMARK(id) FROM orders
          line 2, column 55: cannot apply CURRENT_WATERMARK to (BIGINT); write CURRENT_WATERMARK(time_attribute), with a CAST where a type differs
        CREATE TABLE t (n INT) WITH ('connector' = 'inert', 'scan.watermark.idle' = '1 s'); INSERT INTO appended SELECT '', n FROM t
          line 2, column 53: table `t`: option 'scan.watermark.idle' is unknown; 'scan.watermark.' takes idle-timeout, emit.strategy and alignment.*
        SET 'execution.savepoint.path' = '/savepoint'
          line 2, column 5: setting 'execution.savepoint.path' is not supported; name the savepoint in the manifest's `restore`, or with `weir run --restore`
        SET 'table.exec.emit.early-fire.delay' = '1 s'
          line 2, column 5: setting 'table.exec.emit.early-fire.delay' is not supported; use a CUMULATE window for early results
        SET 'table.exec.sink.upsert-materialize' = 'sometimes'
          line 2, column 5: setting 'table.exec.sink.upsert-materialize' has a bad value: expected AUTO or FORCE or NONE
        SET 'weir.source.rate-limit' = '1000'
          line 2, column 5: setting 'weir.source.rate-limit' has a bad value: expected rows and a period, such as '1000 / 1 s'
    "#]].assert_eq(&refusals(
        "CREATE TABLE t (n INT, pt AS PROCTIME(), WATERMARK FOR pt AS pt) WITH ('connector' = 'inert')
         CREATE TABLE t WITH ('connector' = 'inert') AS SELECT CURRENT_WATERMARK(ts + INTERVAL '1' DAY) FROM orders
         CREATE TABLE t WITH ('connector' = 'inert') AS SELECT CURRENT_WATERMARK(id) FROM orders
         CREATE TABLE t (n INT) WITH ('connector' = 'inert', 'scan.watermark.idle' = '1 s'); INSERT INTO appended SELECT '', n FROM t
         SET 'execution.savepoint.path' = '/savepoint'
         SET 'table.exec.emit.early-fire.delay' = '1 s'
         SET 'table.exec.sink.upsert-materialize' = 'sometimes'
         SET 'weir.source.rate-limit' = '1000'",
    ));
}

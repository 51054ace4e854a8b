//! The keys of Flink's configuration that weir does not act on, by what it does with them instead.

/// Keys that change results, with the one value that weir can honour.
pub const FIXED: &[(&str, &str)] = &[
    ("table.builtin-catalog-name", "default_catalog"),
    ("table.builtin-database-name", "default_database"),
    ("table.exec.emit.early-fire.enabled", "false"),
    ("table.exec.emit.late-fire.enabled", "false"),
    ("table.exec.legacy-cast-behaviour", "disabled"),
    ("table.exec.sink.nested-constraint-enforcer", "ignore"),
    ("table.exec.sink.type-length-enforcer", "ignore"),
    ("table.legacy-nested-row-nullability", "false"),
    ("table.optimizer.non-deterministic-update.strategy", "ignore"),
    ("table.sql-dialect", "default"),
];

const RESTORE: &str = "name the savepoint in the manifest's `restore`, or with `weir run --restore`";
const STORES: &str = "give S3 its settings in the environment, as AWS_ENDPOINT_URL, AWS_REGION and so on";

/// Prefixes of keys that change results or where a job starts, each with what to do instead.
pub const UNSUPPORTED: &[(&str, &str)] = &[
    ("execution.savepoint.path", RESTORE),
    ("execution.state-recovery.path", RESTORE),
    ("fs.s3", STORES),
    ("s3.", STORES),
    ("table.catalog-", "declare the tables in the script"),
    ("table.column-expansion-strategy", "list the columns in place of `*`"),
    ("table.exec.emit.", "use a CUMULATE window for early results"),
];

/// Prefixes of keys that only tune Flink's own machinery, with spaces between them.
pub const MEANINGLESS: &str = "\
    akka. blob. classloader. cleanup-strategy. client. cluster. dstl. env. events. \
    execution.allow-client-job-configurations execution.async-state. execution.attached execution.batch \
    execution.buffer-timeout.enabled execution.checkpointing. execution.job- execution.program-config. \
    execution.savepoint-restore-mode execution.savepoint.ignore-unclaimed-state execution.shutdown-on- \
    execution.sort execution.state-recovery. execution.submit-failed-job- execution.target \
    execution.terminate-application- heartbeat. high-availability historyserver. io.tmp.dirs \
    job-result-store. jobmanager. jobstore. kubernetes. metrics. pekko. pipeline.auto-generate-uids \
    pipeline.auto-type-registration pipeline.cached-files pipeline.classpaths \
    pipeline.closure-cleaner-level pipeline.force- pipeline.generic-types pipeline.global-job-parameters \
    pipeline.jars pipeline.jobvertex-parallelism-overrides pipeline.object-reuse \
    pipeline.operator-chaining pipeline.serialization-config pipeline.sources. \
    pipeline.time-characteristic pipeline.vertex- pipeline.watermark-alignment. resourcemanager. rest. \
    restart-strategy slot. slotmanager. slow-task-detector. sql-client. sql-gateway. state.backend \
    state.changelog. state.checkpoint state.latency-track. state.savepoints. state.size-track. \
    state.storage. table.display. table.dml-sync table.dynamic-table-options.enabled table.exec.async- \
    table.exec.deduplicate. table.exec.delta-join. table.exec.disabled-operators \
    table.exec.interval-join.min-cleanup-interval table.exec.legacy-transformation-uids \
    table.exec.local-hash-agg. table.exec.mini-batch. table.exec.operator-fusion-codegen. table.exec.rank. \
    table.exec.resource. table.exec.shuffle-mode table.exec.simplify-operator-name-enabled \
    table.exec.sink.keyed-shuffle table.exec.sink.require-on-conflict table.exec.sink.rowtime-inserter \
    table.exec.sink.upsert-materialize-strategy. table.exec.sort. table.exec.spill-compression. \
    table.exec.uid. table.exec.unbounded-over.version table.exec.window-agg. table.generated-code. \
    table.optimizer. table.plan. table.resources. table.rtas-ctas. task. taskmanager. traces. web. yarn.";

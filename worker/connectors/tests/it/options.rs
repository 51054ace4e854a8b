//! What each connector refuses while a job is planned.

use expect_test::expect;

use crate::harness::{connector, table};

#[test]
fn bad_options_are_refused_by_name() {
    let sources = [
        "filesystem format=json",
        "filesystem path=ftp://x/y format=json",
        "filesystem path=hdfs://me:secret@x/y format=json",
        "filesystem path=s3://key:secret@bucket format=json",
        "filesystem path=x format=json source.monitor-intervall=1s",
        "filesystem path=x format=json source.monitor-interval=0s",
        "filesystem path=x format=json source.path.regex-pattern=a)(b",
        "filesystem path=x format=json sink.partition-commit.policy.kind=metastore,success-file",
        "filesystem path=x format=json sink.partition-commit.success-file.name=../done",
        "filesystem path=x format=json sink.partition-commit.watermark-time-zone=Mars",
        "filesystem path=x format=json partition.time-extractor.timestamp-formatter=yyyy-ww",
        "datagen rows-per-second=0",
        "datagen fields.idd.min=1",
        "datagen fields.id.min=2 fields.id.max=1",
        "datagen fields.id.kind=sequence fields.id.start=1",
        "datagen fields.name.length=99999999999",
        "socket hostname=localhost port=70000 format=csv",
        "socket hostname=localhost port=9000 format=raw",
        "socket hostname=localhost port=9000 format=parquet",
        "filesystem path=x format=avro-confluent avro-confluent.url=http://localhost",
        "print",
    ];
    let sinks = ["print sink.parallelism=2", "blackhole path=x", "datagen"];
    let cases = sources.map(|case| (case, true)).into_iter().chain(sinks.map(|case| (case, false)));
    let errors = cases.map(|(case, is_source)| {
        let mut words = case.split(' ');
        let connector = connector(words.next().unwrap());
        let table = table(&words.map(|word| word.split_once('=').unwrap()).collect::<Vec<_>>());
        let error = if is_source {
            connector.source(table.clone(), table.schema).err()
        } else {
            connector.sink(table).err()
        };
        format!("{}\n", error.unwrap())
    });
    expect![[r#"
        option 'path' is required; add it to the WITH clause
        option 'path' has a bad value: expected a local path, or a URL that starts with file://, s3://, s3a:// or hdfs://
        option 'path' has a bad value: expected hdfs://host:port/folder; the user goes in the variable HADOOP_USER_NAME
        option 'path' has a bad value: expected s3://bucket/folder; the endpoint and keys go in the AWS_* variables
        connector 'filesystem' has no option 'source.monitor-intervall'; did you mean 'source.monitor-interval'?
        option 'source.monitor-interval' has a bad value: expected more than zero
        option 'source.path.regex-pattern' has a bad value: expected a regular expression without look-around or back-references
        option 'sink.partition-commit.policy.kind' has a bad value: expected 'success-file'; there is no metastore or custom policy
        option 'sink.partition-commit.success-file.name' must be a file's name
        option 'sink.partition-commit.watermark-time-zone' has a bad value: expected a zone such as 'Europe/Berlin' or 'GMT+08:00'
        option 'partition.time-extractor.timestamp-formatter' has a bad value: expected a pattern of yyyy, MM, dd, HH, mm, ss and SSS, with other letters in quotes
        option 'rows-per-second' must be at least 1
        connector 'datagen' has no option 'fields.idd.min'; did you mean 'fields.id.min'?
        option 'fields.id.min' must be set no greater than 'fields.id.max'
        option 'fields.id.end' is required; add it to the WITH clause
        a generated row would pass 16 MiB; lower the 'length' options
        option 'port' must be a number from 1 to 65535
        format 'raw' needs exactly one physical column: a STRING, BYTES, a BOOLEAN, an integer or a float
        format 'parquet' is only for the connector 'filesystem'
        format 'avro-confluent' is only for the connector 'kafka' or 'upsert-kafka'
        connector 'print' is only a sink; its table cannot be read
        connector 'print' has no option 'sink.parallelism'; it takes: print-identifier, standard-error
        connector 'blackhole' has no option 'path'; it takes no options
        connector 'datagen' is only a source; its table cannot be written
    "#]].assert_eq(&errors.collect::<String>());
}

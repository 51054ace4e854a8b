//! Text goes in, and the decoded rows come out as JSON lines.

mod binary;
mod changelog;
mod csv;
mod json;
mod streams;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use weir_dataflow::{Batch, Options, Result, types};

use super::{Format, Position};

fn fields<const N: usize>(columns: [(&str, DataType); N]) -> Fields {
    columns.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
}

fn schema<const N: usize>(columns: [(&str, DataType); N]) -> SchemaRef {
    Arc::new(Schema::new(fields(columns)))
}

fn id_and_name() -> SchemaRef {
    schema([("id", DataType::Int32), ("name", DataType::Utf8)])
}

/// `spec` is the format's name, then its options as `key=value` without their prefix.
fn try_format(spec: &str) -> Result<Format> {
    let mut words = spec.split(' ');
    let name = words.next().unwrap();
    let pairs = words.map(|pair| pair.split_once('=').unwrap());
    let mut options: Options =
        pairs.map(|(key, value)| (format!("{name}.{key}"), value)).chain([("format".into(), name)]).collect();
    let format = Format::from_options(&mut options)?;
    options.finish("the table").map(|()| format)
}

fn format(spec: &str) -> Format {
    try_format(spec).unwrap()
}

fn encode(spec: &str, batch: &Batch) -> Result<String> {
    let mut out = Vec::new();
    format(spec).encoder(batch.rows().schema_ref())?.encode(batch, &mut out)?;
    Ok(String::from_utf8(out).unwrap())
}

/// The rows, and the number of bad records that were ignored.
fn decode(spec: &str, stored: &SchemaRef, wanted: &SchemaRef, input: &[u8]) -> Result<(Batch, usize)> {
    let mut decoder = format(spec).decoder(stored, wanted, Position::default())?;
    decoder.push(input)?;
    decoder.end()?;
    Ok((decoder.flush()?, decoder.take_ignored()))
}

/// The rows as text, or the error.
fn read(spec: &str, schema: &SchemaRef, input: impl AsRef<[u8]>) -> String {
    match decode(spec, schema, schema, input.as_ref()) {
        Ok((batch, ignored)) => {
            let rows =
                encode(if batch.kinds().is_some() { "debezium-json" } else { "json" }, &batch).unwrap();
            if ignored == 0 { rows } else { format!("{rows}ignored {ignored}\n") }
        }
        Err(error) => format!("{error}\n"),
    }
}

/// A row with a value of each type that every format holds, a row of NULLs, and one with empty values.
fn every_type() -> Batch {
    let table = schema([
        ("flag", DataType::Boolean),
        ("tiny", DataType::Int8),
        ("small", DataType::Int16),
        ("n", DataType::Int32),
        ("big", DataType::Int64),
        ("f", DataType::Float32),
        ("x", DataType::Float64),
        ("amount", DataType::Decimal128(38, 4)),
        ("s", DataType::Utf8),
        ("bin", DataType::Binary),
        ("d", DataType::Date32),
        ("t", DataType::Time32(TimeUnit::Millisecond)),
        ("ts", types::timestamp(9, false)),
        ("instant", types::timestamp(3, true)),
        ("tags", types::array_of(DataType::Int32)),
        ("geo", DataType::Struct(fields([("lat", DataType::Float64), ("at", types::timestamp(0, false))]))),
    ]);
    let input = concat!(
        r##"{"flag":true,"tiny":-128,"small":32767,"n":-1,"big":-9223372036854775808,"f":1.1,"x":"NaN","##,
        r##""amount":1234567890123456789012345678901234.5678,"s":"#\u0001\"é😀,\\\r\n","bin":"AAH/","##,
        r##""d":"0001-01-01","t":"23:59:59.5","ts":"1969-12-31 23:59:59.123456789","##,
        r##""instant":"2024-02-29 00:00:00Z","tags":[1,2],"geo":{"lat":1.0E-300,"at":"2024-01-01 00:00:00"}}"##,
        "\n{}\n",
        r#"{"big":9223372036854775807,"amount":1E+2,"s":"","tags":[]}"#,
        "\n"
    );
    let (batch, _) = decode("json", &table, &table, input.as_bytes()).unwrap();
    assert_eq!(encode("json encode.ignore-null-fields=true", &batch).unwrap(), input);
    batch
}

#[test]
fn every_type_survives_every_text_format() {
    let batch = every_type();
    let table = batch.rows().schema();
    for spec in [
        "json",
        "json timestamp-format.standard=ISO-8601 encode.decimal-as-plain-number=true",
        "debezium-json",
        "canal-json",
        "csv null-literal=nil",
        r"csv null-literal=\N field-delimiter=. escape-character=\ quote-character=' allow-comments=true",
        r"csv null-literal=nil disable-quote-character=true escape-character=\",
    ] {
        for rows in [batch.clone(), batch.slice(1, 2)] {
            let (back, _) = decode(spec, &table, &table, encode(spec, &rows).unwrap().as_bytes()).unwrap();
            assert_eq!(back.rows(), rows.rows(), "{spec}");
        }
    }
}

#[test]
fn bad_options_and_types_are_refused_by_name() {
    let specs = [
        "orc",
        "json ignore-parse-error=true",
        "json ignore-parse-errors=true fail-on-missing-field=true",
        "json timestamp-format.standard=RFC",
        "csv field-delimiter=||",
        "csv quote-character=,",
        "raw charset=UTF-16",
        "avro codec=xz",
        "parquet write.int64.timestamp=false",
    ];
    let mut errors = specs.map(|spec| try_format(spec).unwrap_err().message).to_vec();
    let map = schema([("m", types::map_of(DataType::Int32, DataType::Int32))]);
    errors.extend(["json", "csv"].map(|spec| format(spec).encoder(&map).unwrap_err().message));
    expect_test::expect![[r#"
        there is no format 'orc'; use json, csv, debezium-json, canal-json, raw, avro, avro-confluent, debezium-avro-confluent or parquet
        the table has no option 'json.ignore-parse-error'; did you mean 'json.ignore-parse-errors'?
        'json.fail-on-missing-field' and 'json.ignore-parse-errors' cannot both be 'true'; remove one
        option 'json.timestamp-format.standard' has a bad value: expected 'SQL' or 'ISO-8601'
        option 'csv.field-delimiter' has a bad value: expected one ASCII character other than a line break, or an escape such as '\t' or '\u0001'
        'csv.field-delimiter' must differ from the quote and escape characters
        option 'raw.charset' has a bad value: expected 'UTF-8' or 'UTF8'
        option 'avro.codec' has a bad value: expected 'snappy' or 'null' or 'deflate' or 'zstandard'
        option 'parquet.write.int64.timestamp' has a bad value: expected 'true'
        field `m`: the format cannot hold MAP<INT, INT>; a map's keys must be STRING
        field `m`: the format cannot hold MAP<INT, INT>; CSV has no MAP and one level of nesting, so use 'json'"#]].assert_eq(&errors.join("\n"));
}

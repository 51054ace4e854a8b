use arrow::array::{ArrayRef, AsArray, Int32Array, RecordBatch, StringArray};
use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use weir_dataflow::{Attempt, Error, OperatorId, Stash, TaskContext};

use super::*;
use crate::format::Step;

const CONTAINERS: [&str; 9] = [
    "avro",
    "avro codec=null",
    "avro codec=deflate timestamp_mapping.legacy=false",
    "avro codec=zstandard",
    "parquet",
    "parquet compression=uncompressed enable.dictionary=false",
    "parquet compression=gzip",
    "parquet compression=zstd",
    "parquet compression=lz4_raw",
];

/// With the types that CSV cannot hold.
fn nested() -> Batch {
    let item = DataType::Struct(fields([("n", DataType::Int8), ("at", types::timestamp(0, true))]));
    let table = schema([
        ("m", types::map_of(DataType::Utf8, types::array_of(item))),
        ("grid", types::array_of(types::array_of(DataType::Decimal128(5, 2)))),
    ]);
    let input = r#"{"m":{"a":[{"n":1,"at":"1900-01-01 00:00:00Z"},null,{}],"":null},"grid":[[-1.28,null],[]]}
        {}
        {"m":{},"grid":[null,[999.99]]}"#;
    decode("json", &table, &table, input.as_bytes()).unwrap().0
}

fn to_messages(spec: &str, batch: &Batch) -> Vec<Option<Vec<u8>>> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let context = TaskContext {
        job_id: String::new(),
        run_id: String::new(),
        attempt: Attempt { epoch: 1, number: 0 },
        operator: OperatorId(0),
        subtask: 0,
        parallelism: 1,
        batch_rows: 1,
        runtime: runtime.handle().clone(),
        waker: std::task::Waker::noop().clone(),
        cancel: Default::default(),
        dropped: Default::default(),
        trouble: Default::default(),
        stash: Stash { folder: String::new(), open_folder: |_| Err(Error::invalid("there is no stash")) },
    };
    let mut encoder = format(spec).message_encoder(batch.rows().schema_ref(), None).unwrap();
    let messages = encoder.encode(batch, &context).unwrap();
    messages.as_binary::<i32>().iter().map(|message| message.map(Vec::from)).collect()
}

fn from_messages(spec: &str, table: &SchemaRef, messages: &[Option<Vec<u8>>]) -> Result<Batch> {
    let mut decoder = format(spec).message_decoder(table, table, None)?;
    messages.iter().try_for_each(|message| decoder.push_message(message.as_deref()).map(drop))?;
    decoder.flush()
}

fn to_file(spec: &str, batches: &[Batch]) -> Bytes {
    let (table, mut out) = (batches[0].rows().schema_ref(), Vec::new());
    let mut encoder = format(spec).file_encoder(table, table).unwrap();
    batches.iter().for_each(|batch| encoder.write(batch, &mut out).unwrap());
    encoder.finish(&mut out).unwrap();
    out.into()
}

/// The batches, and the position after each.
fn from_file(
    spec: &str,
    wanted: &SchemaRef,
    file: &Bytes,
    from: Position,
) -> Result<(Vec<Batch>, Vec<Position>)> {
    let mut container = format(spec).container(wanted, None, (file.len() as u64, from), 300)?.unwrap();
    let mut read = <(Vec<_>, Vec<_>)>::default();
    for _ in 0..1000 {
        match container.step()? {
            Step::Needs(ranges) => {
                let bytes = ranges.iter().map(|range| file.slice(range.start as usize..range.end as usize));
                container.supply(ranges.clone(), bytes.collect())?;
            }
            Step::Rows(batch) => read.extend([(batch, container.position())]),
            Step::End => return Ok(read),
        }
    }
    panic!("{spec}: the file does not end");
}

/// Cuts `bytes` short, or changes a few of them.
fn damaged(bytes: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if rng.random_bool(0.1) {
        bytes.truncate(rng.random_range(1..bytes.len()));
        return bytes;
    }
    for _ in 0..rng.random_range(1..4) {
        let at = rng.random_range(0..bytes.len());
        bytes[at] = [0, 1, 0x7F, 0xFF, bytes[at] ^ 1, rng.random()][rng.random_range(0..6)];
    }
    bytes
}

#[test]
fn every_type_survives_avro_and_parquet() {
    for rows in [every_type(), every_type().slice(1, 2), nested(), nested().slice(2, 1)] {
        let table = rows.rows().schema();
        assert_eq!(from_messages("avro", &table, &to_messages("avro", &rows)).as_ref(), Ok(&rows));
        for spec in CONTAINERS {
            let file = to_file(spec, std::slice::from_ref(&rows));
            let (batches, _) = from_file(spec, &table, &file, Position::default()).unwrap();
            assert_eq!(Batch::concat(&batches).unwrap(), rows, "{spec}");
        }
    }
}

#[test]
fn parquet_refuses_a_null_map_key() {
    let table = schema([("m", types::array_of(types::map_of(DataType::Utf8, DataType::Int32)))]);
    let input = format!(r#"{{"m":[{{"{}":2}}]}}"#, types::NULL_KEY);
    let (batch, _) = decode("json", &table, &table, input.as_bytes()).unwrap();
    let mut encoder = format("parquet").file_encoder(&table, &table).unwrap();
    assert!(
        encoder.write(&batch, &mut Vec::new()).unwrap_err().message.contains("`m` has a map with a NULL key")
    );
}

#[test]
fn raw_holds_each_simple_type_in_either_byte_order() {
    let column = |name| {
        let all = every_type();
        Batch::inserts(all.rows().project(&[all.rows().schema().index_of(name).unwrap()]).unwrap())
    };
    for spec in ["raw", "raw endianness=little-endian"] {
        for rows in ["flag", "tiny", "small", "n", "big", "f", "x", "s", "bin"].map(column) {
            assert_eq!(from_messages(spec, rows.rows().schema_ref(), &to_messages(spec, &rows)), Ok(rows));
        }
    }
    let small = column("small");
    assert_eq!(to_messages("raw", &small), [Some(vec![0x7F, 0xFF]), None, None]);
    assert_eq!(to_messages("raw endianness=little-endian", &small)[0], Some(vec![0xFF, 0x7F]));
    let error = from_messages("raw", small.rows().schema_ref(), &[Some(b"123".into())]).unwrap_err();
    assert_eq!(
        error.message,
        "cannot read \"123\" as SMALLINT: it has another length; declare the column BYTES"
    );
}

#[test]
fn a_container_resumed_from_each_position_gives_the_rest() {
    let ids: ArrayRef = Arc::new(Int32Array::from_iter_values(0..3000));
    let names = Arc::new(StringArray::from_iter_values((0..3000).map(|id| format!("{id:0500}"))));
    let all = Batch::inserts(RecordBatch::try_new(id_and_name(), vec![ids, names]).unwrap());
    let written = Vec::from_iter((0..6).map(|part| all.slice(part * 500, 500)));
    for spec in ["avro codec=null", "parquet compression=uncompressed block.size=400kb"] {
        let file = to_file(spec, &written);
        let (batches, positions) = from_file(spec, &id_and_name(), &file, Position::default()).unwrap();
        assert!(positions.len() > 5 && Batch::concat(&batches).unwrap() == all, "{spec}");
        for (done, &from) in positions.iter().enumerate() {
            let passed = batches[..=done].iter().map(Batch::len).sum::<usize>();
            // A restored job may want other columns, or none.
            for columns in [&[0, 1][..], &[0], &[]] {
                let rest = all.slice(passed, all.len() - passed).rows().project(columns).unwrap();
                let (read, _) = from_file(spec, &rest.schema(), &file, from).unwrap();
                let read = arrow::compute::concat_batches(&rest.schema(), read.iter().map(Batch::rows));
                assert!(read.unwrap() == rest, "{spec} from {from:?}");
            }
        }
    }
}

#[test]
fn a_damaged_container_gives_rows_or_an_error() {
    let mut rng = StdRng::seed_from_u64(3);
    for (spec, rows) in CONTAINERS.into_iter().flat_map(|spec| [(spec, every_type()), (spec, nested())]) {
        let clean = to_file(spec, &[rows.clone(), rows.clone()]);
        for _ in 0..150 {
            let file = Bytes::from(damaged(&clean, &mut rng));
            for wanted in [rows.rows().schema(), schema([])] {
                if let Ok((batches, _)) = from_file(spec, &wanted, &file, Position::default()) {
                    let count = batches.iter().map(Batch::len).sum::<usize>();
                    assert!(count == 6 || file.len() < clean.len(), "{spec} gives {count} rows of {file:?}");
                }
            }
        }
    }
}

#[test]
fn a_damaged_avro_message_costs_no_other() {
    let mut rng = StdRng::seed_from_u64(4);
    for rows in [every_type(), nested()].map(|rows| rows.slice(0, 1)) {
        let (table, clean) = (rows.rows().schema(), to_messages("avro", &rows).remove(0).unwrap());
        let mut decoder = format("avro").message_decoder(&table, &table, None).unwrap();
        for _ in 0..2000 {
            let added = decoder.push_message(Some(&damaged(&clean, &mut rng))).unwrap_or(0);
            decoder.push_message(Some(&clean)).unwrap();
            let batch = decoder.flush().unwrap();
            assert_eq!((batch.len(), batch.slice(added, 1)), (added + 1, rows.clone()));
        }
    }
}

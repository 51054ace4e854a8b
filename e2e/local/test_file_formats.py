"""Parquet, Avro and raw files, written by weir and read by pyarrow or fastavro, and the other way round."""

import io
import json
import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import committed_lines, files, wait_until

# Each column's type in SQL and in Arrow, and a value.
TYPES = {
    "flag": ("BOOLEAN", pa.bool_(), True),
    "tiny": ("TINYINT", pa.int8(), -128),
    "n": ("INT", pa.int32(), -1),
    "big": ("BIGINT", pa.int64(), 2**63 - 1),
    "f": ("FLOAT", pa.float32(), 1.5),
    "x": ("DOUBLE", pa.float64(), 1e-300),
    "price": ("DECIMAL(5, 2)", pa.decimal128(5, 2), Decimal("-1.28")),
    "amount": ("DECIMAL(38, 4)", pa.decimal128(38, 4), Decimal("1234567890123456789012345678901234.5678")),
    "s": ("STRING", pa.string(), "é😀\n"),
    "bin": ("BYTES", pa.binary(), b"\0\xff"),
    "d": ("DATE", pa.date32(), date(1, 1, 1)),
    "t": ("TIME(3)", pa.time32("ms"), time(23, 59, 59, 500_000)),
    "ts": ("TIMESTAMP(6)", pa.timestamp("us"), datetime(1969, 12, 31, 23, 59, 59, 123_456)),
    "instant": ("TIMESTAMP_LTZ(3)", pa.timestamp("ms", "UTC"), datetime(9999, 12, 31, tzinfo=timezone.utc)),
    "tags": ("ARRAY<STRING>", pa.list_(pa.string()), ["a", None]),
    "scores": ("MAP<STRING, INT>", pa.map_(pa.string(), pa.int32()), {"a": 1, "b": None}),
    "trip": (
        "ROW<km INT, stops ARRAY<ROW<left_at TIMESTAMP(3)>>>",
        pa.struct({"km": pa.int32(), "stops": pa.list_(pa.struct({"left_at": pa.timestamp("ms")}))}),
        {"km": None, "stops": [{"left_at": datetime(1500, 1, 1)}, None]},
    ),
}
COLUMNS = ", ".join(f"{name} {sql}" for name, (sql, _, _) in TYPES.items())
ROWS = [{name: value for name, (_, _, value) in TYPES.items()}, dict.fromkeys(TYPES)]
EVERY_TYPE = pa.Table.from_pylist(ROWS, pa.schema({name: arrow for name, (_, arrow, _) in TYPES.items()}))


def job(weir, columns, source, sink, query="SELECT * FROM t"):
    return weir.write("job.sql", f"CREATE TABLE t ({columns}) {source}; CREATE TABLE out {sink} AS {query};")


def select(weir, columns, source, query="SELECT * FROM t"):
    out = uuid.uuid4().hex
    weir.succeeds("run", job(weir, columns, source, files(out, "json"), query))
    return [tuple(json.loads(line).values()) for line in committed_lines(weir.folder / out)]


def refusal(weir, columns, source, query="SELECT * FROM t"):
    return weir.fails("run", job(weir, columns, source, "WITH ('connector' = 'blackhole')", query))


def parquet(table, **settings):
    pq.write_table(table, file := io.BytesIO(), **settings)
    return file.getvalue()


def avro(fields, records, **settings):
    schema = {"type": "record", "name": "r", "fields": [{"name": name, "type": it} for name, it in fields.items()]}
    fastavro.writer(file := io.BytesIO(), schema, records, **settings)
    return file.getvalue()


def parts(weir):
    return sorted((weir.folder / "out").rglob("part-*"))


@pytest.mark.parametrize(
    "written, codec",
    [
        ({}, "SNAPPY"),
        ({"compression": "none", "use_dictionary": False, "store_decimal_as_integer": True}, "UNCOMPRESSED"),
        ({"compression": "gzip", "use_deprecated_int96_timestamps": True}, "GZIP"),
        ({"compression": "zstd", "data_page_version": "2.0"}, "ZSTD"),
        ({"compression": "lz4", "use_compliant_nested_type": False}, "LZ4_RAW"),
    ],
)
def test_every_type_goes_from_pyarrow_through_weir_and_back(weir, written, codec):
    weir.write("in", parquet(EVERY_TYPE, **written))
    sink = files("out", "parquet", {"parquet.compression": codec})
    weir.succeeds("run", job(weir, COLUMNS, files("in", "parquet"), sink))
    (file,) = map(pq.ParquetFile, parts(weir))
    assert file.read().to_pylist(maps_as_pydicts="strict") == ROWS
    assert file.schema_arrow.types == EVERY_TYPE.schema.types
    assert file.metadata.row_group(0).column(0).compression.removesuffix("_RAW") == codec.removesuffix("_RAW")


def test_parquet_columns_match_by_name_and_may_be_wider(weir):
    rows = [{"extra": 1.5, "r": {"b": 2, "c": "x"}, "id": 7}, {"extra": 0.0, "r": None, "id": 300}]
    weir.write("in", parquet(pa.Table.from_pylist(rows)))
    source = files("in", "parquet")
    assert select(weir, "id DECIMAL(4, 1), gone STRING, r ROW<a INT, b DOUBLE>", source) == [
        (7, None, {"a": None, "b": 2}),
        (300, None, None),
    ]
    assert select(weir, "r ROW<a INT>", source) == [({"a": None},), (None,)]
    assert select(weir, "gone INT", source) == [(None,), (None,)]
    assert "field `id`: cannot read BIGINT as TINYINT" in refusal(weir, "id TINYINT", source)
    assert "field `extra`: cannot read DOUBLE as STRING" in refusal(weir, "extra STRING", source)


def test_what_is_not_needed_of_a_parquet_file_is_not_read(weir):
    rows = [{"id": id, "s": f"{id:03}", "r": {"a": id, "b": id}} for id in range(400)]
    data = bytearray(parquet(pa.Table.from_pylist(rows), row_group_size=100, use_dictionary=False))
    footer = pq.read_metadata(io.BytesIO(data))
    for group in range(4):
        for chunk in map(footer.row_group(group).column, range(4)):
            if group != 2 or chunk.path_in_schema == "r.b":
                start, size = chunk.data_page_offset, chunk.total_compressed_size
                data[start : start + size] = b"\xff" * size
    weir.write("in", bytes(data))
    table = "id INT, s STRING, r ROW<a INT, b INT>", files("in", "parquet")
    for condition in ("id IN (200, 299)", "s = '200' OR s = '299'", "id >= 200 AND id < 299.5 AND MOD(id, 99) = 2"):
        assert select(weir, *table, f"SELECT t.r.a FROM t WHERE {condition}") == [(200,), (299,)]
    for query in ("SELECT t.r.b FROM t WHERE id = 200", "SELECT id FROM t WHERE id = 199"):
        assert "cannot read it as Parquet" in refusal(weir, *table, query)


@pytest.mark.parametrize("condition", ["x > 5", "x < 5", "x >= 0", "x <= 0", "NOT (x < 5)", "x IS NULL"])
def test_skipping_row_groups_changes_no_result(weir, condition):
    values = [1.0, float("nan"), None, None, -0.0, -0.0, float("nan"), float("nan"), 0.0, 9.0]
    table, query = pa.table({"id": range(10), "x": values}), f"SELECT id FROM t WHERE {condition}"
    for name, statistics in (("with", True), ("without", False)):
        weir.write(name, parquet(table, row_group_size=2, write_statistics=statistics))
    found = [select(weir, "id INT, x DOUBLE", files(name, "parquet"), query) for name in ("with", "without")]
    assert found[0] == found[1] != []


def test_partitioned_parquet_goes_to_s3_and_back(weir, s3):
    client, folder = s3[0], uuid.uuid4().hex
    weir.env |= s3[1]
    rows = [{"id": id, "dt": f"day-{id % 2}"} for id in range(1000)]
    pq.write_to_dataset(pa.Table.from_pylist(rows), weir.folder / "in", ["dt"])
    local, remote = (f"PARTITIONED BY (dt) {files(path, 'parquet')}" for path in ("in", f"s3://weir/{folder}"))
    weir.succeeds("run", job(weir, "id INT, dt STRING", local, remote))
    (key,) = (it["Key"] for it in client.list_objects_v2(Bucket="weir", Prefix=f"{folder}/dt=day-1/")["Contents"])
    stored = pq.read_table(io.BytesIO(client.get_object(Bucket="weir", Key=key)["Body"].read()))
    assert stored.to_pydict() == {"id": list(range(1, 1000, 2))}
    found = select(weir, "id INT, dt STRING", remote, "SELECT * FROM t WHERE id > 997")
    assert sorted(found) == [(998, "day-0"), (999, "day-1")]


@pytest.mark.parametrize("format", ["parquet", "avro"])
def test_kills_in_the_middle_of_a_file_repeat_and_lose_no_row(weir, format):
    ids = range(6000)
    if format == "parquet":
        weir.write("in", parquet(pa.table({"id": ids}), row_group_size=700))
    else:
        weir.write("in", avro({"id": "long"}, [{"id": id} for id in ids], sync_interval=100))

    def written():
        read = pq.read_table if format == "parquet" else lambda file: pa.Table.from_pylist([*fastavro.reader(file)])
        return sorted(id for part in parts(weir) for id in read(io.BytesIO(part.read_bytes()))["id"].to_pylist())

    sink = files("out", format, {"avro.codec": "deflate"} if format == "avro" else None)
    copy = job(weir, "id BIGINT", files("in", format), sink).read_text()
    settings = "SET execution.checkpointing.dir = checkpoints; SET execution.checkpointing.interval = '50 ms';"
    slowly = "SET weir.batch-rows = 64; SET weir.source.rate-limit = '64 / 100 ms';"
    for _ in range(3):
        before, process = len(written()), weir.start("run", weir.write("job.sql", settings + slowly + copy))
        wait_until(lambda before=before: len(written()) > before + 300, "more rows")
        process.kill()
        process.wait()
    assert len(written()) < len(ids)
    weir.succeeds("run", weir.write("job.sql", settings + copy))
    assert written() == list(ids)


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_every_type_goes_from_weir_through_fastavro_and_back(weir, codec):
    weir.write("in", parquet(EVERY_TYPE))
    sink = files("out", "avro", {"avro.codec": codec, "avro.timestamp_mapping.legacy": "false"})
    weir.succeeds("run", job(weir, COLUMNS, files("in", "parquet"), sink))
    reader = fastavro.reader(io.BytesIO(parts(weir)[0].read_bytes()))
    assert (reader.codec, list(reader)) == (codec, ROWS)
    with open(weir.folder / "again", "wb") as file:
        fastavro.writer(file, reader.writer_schema, ROWS, codec)
    weir.succeeds("run", job(weir, COLUMNS, files("again", "avro"), files("back", "parquet")))
    assert pq.read_table(weir.folder / "back").to_pylist(maps_as_pydicts="strict") == ROWS


def test_avro_files_of_several_schemas_make_one_table(weir):
    colour = {"type": "enum", "name": "colour", "symbols": ["red", "blue"]}
    node = ["null", {"type": "record", "name": "node", "fields": [{"name": "next", "type": ["null", "node"]}]}]
    weir.write("in/1", avro({"id": "int", "chain": node}, [{"id": 1, "chain": {"next": {"next": None}}}]))
    weir.write("in/2", avro({"tint": colour, "id": ["string", "long"]}, [{"id": 2**40, "tint": "blue"}]))
    weir.write("in/3", avro({"id": "int"}, []))
    source = files("in", "avro")
    assert sorted(select(weir, "id BIGINT, tint STRING", source)) == [(1, None), (2**40, "blue")]
    assert "in/2: record 1: field `id`: cannot read this Avro long as INT" in refusal(weir, "id INT", source)


def test_not_null_shapes_the_avro_schema(weir):
    table = f"CREATE TABLE out (id INT NOT NULL, tags ARRAY<INT NOT NULL>) {files('out', 'avro')};"
    weir.succeeds("run", weir.write("job.sql", f"{table} INSERT INTO out VALUES (1, ARRAY[2])"))
    fields = fastavro.reader(io.BytesIO(parts(weir)[0].read_bytes())).writer_schema["fields"]
    assert [field["type"] for field in fields] == ["int", ["null", {"type": "array", "items": "int"}]]


@pytest.mark.parametrize(
    "format, data, cause",
    [
        ("parquet", parquet(pa.table({"id": [1]}))[:-1], "cannot read it as Parquet"),
        ("parquet", parquet(pa.table({"id": [1]}), compression="brotli"), "BROTLI"),
        ("avro", avro({"id": "int"}, [{"id": 1}])[:-1], "cut short"),
        ("avro", avro({"id": "int"}, [{"id": 1}], codec="xz"), "codec is not supported"),
        ("avro", b'{"id": 1}', "no Avro container file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(weir, format, data, cause):
    weir.write("in/culprit", data)
    message = refusal(weir, "id INT", files("in", format))
    assert "in/culprit: " in message and cause in message and "panicked" not in message


def test_raw_lines_are_copied_as_they_are(weir):
    weir.write("in", b'a,"b\r\n\n\xff {\nlast')
    weir.succeeds("run", job(weir, "line BYTES", files("in", "raw"), files("out", "raw")))
    assert parts(weir)[0].read_bytes() == b'a,"b\n\n\xff {\nlast\n'
    assert "line 3: cannot read" in refusal(weir, "line STRING", files("in", "raw"))

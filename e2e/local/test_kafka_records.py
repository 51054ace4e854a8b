"""How rows become Kafka records and records rows: keys, metadata, formats, and upserts."""

import json

import pytest
from topics import BOUNDED, EXACTLY_ONCE, UPSERTS, ddl, inserts, pairs, printing, run

KEYED = {"format": None, "key.format": "json", "value.format": "json"}
TO_THE_END = {"scan.bounded.mode": "latest-offset"}
both_guarantees = pytest.mark.parametrize("guarantee", [{}, EXACTLY_ONCE], ids=["at-least-once", "exactly-once"])


@pytest.mark.parametrize(
    "columns, options, record",
    [
        ("id INT, name STRING", {"key.fields": "id"}, (b'{"id":1}', b'{"id":1,"name":"a"}')),
        (
            "id INT, name STRING",
            {"key.fields": "name;id", "key.format": "csv", "value.format": "csv", "value.csv.field-delimiter": ";"},
            (b"a,1", b"1;a"),
        ),
        (
            "k_id INT, id STRING",
            {"key.fields": "k_id", "key.fields-prefix": "k_", "value.fields-include": "EXCEPT_KEY"},
            (b'{"id":1}', b'{"id":"a"}'),
        ),
        (
            "id INT, name STRING",
            {"key.fields": "id", "key.format": "raw", "value.format": "raw", "value.fields-include": "EXCEPT_KEY"},
            (b"\0\0\0\1", b"a"),
        ),
    ],
    ids=["json", "csv", "prefix", "raw"],
)
def test_keys_and_values_have_formats_of_their_own(weir, kafka, topic, columns, options, record):
    written, read = topic(), topic(1, [record])
    run(weir, ddl(kafka, "t", columns, written, KEYED, options) + "INSERT INTO t VALUES (1, 'a');")
    assert pairs(kafka, written) == [record]
    assert run(weir, ddl(kafka, "t", columns, read, KEYED, options, BOUNDED) + printing()) == inserts("1, a")


def test_a_tombstone_is_no_json_row_but_a_null_raw_one(weir, kafka, topic):
    name = topic(1, ['{"text":\n"a"}', None, '[{"text":"b"},{"text":"c"}]'])
    columns = "text STRING, `offset` BIGINT METADATA VIRTUAL"
    assert run(weir, ddl(kafka, "t", columns, name, BOUNDED) + printing()) == inserts("a, 0", "b, 2", "c, 2")
    raw = ddl(kafka, "t", columns, name, BOUNDED, {"format": "raw"})
    assert run(weir, raw + printing("SELECT `offset` FROM t WHERE text IS NULL")) == inserts(1)


def test_metadata_is_read(weir, kafka, topic):
    name = topic(2, config={"retention.ms": "-1"})
    kafka.produce(
        name, ["{}", '{"n":7}'], partition=1, timestamp=1500, headers=[("a", b"old"), ("a", b"new"), ("b", None)]
    )
    columns = """
        origin STRING METADATA FROM 'topic' VIRTUAL, `partition` INT METADATA VIRTUAL, n INT,
        `offset` BIGINT METADATA VIRTUAL, `leader-epoch` INT METADATA VIRTUAL,
        ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
        `timestamp-type` STRING METADATA VIRTUAL, headers MAP<STRING, BYTES> METADATA
    """
    query = """
        SELECT origin, `partition`, `offset`, `leader-epoch`, CAST(ts AS STRING) AS ts, `timestamp-type`,
            DECODE(headers['a'], 'UTF-8') AS a, headers['b'] AS b, CARDINALITY(headers) AS size
        FROM t WHERE n = 7
    """
    expected = inserts(f"{name}, 1, 1, 0, 1970-01-01 00:00:01.500, CreateTime, new, null, 2")
    assert run(weir, ddl(kafka, "t", columns, name, BOUNDED) + printing(query)) == expected


@both_guarantees
def test_metadata_is_written(weir, kafka, topic, guarantee):
    first, second = topic(config={"retention.ms": "-1"}), topic()
    columns = """
        headers MAP<STRING, BYTES> METADATA, n INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
        `offset` BIGINT METADATA VIRTUAL, target STRING METADATA FROM 'topic'
    """
    insert = f"""
        INSERT INTO t VALUES (MAP['a', ENCODE('b', 'UTF-8')], 1, TO_TIMESTAMP_LTZ(1500, 3), '{first}'),
            (CAST(NULL AS MAP<STRING, BYTES>), 2, CAST(NULL AS TIMESTAMP_LTZ(3)), '{second}');
    """
    run(weir, ddl(kafka, "t", columns, f"{first};{second}", guarantee) + insert)
    [one], [two] = kafka.consume(first), kafka.consume(second)
    assert (one.value(), one.headers(), one.timestamp()[1]) == (b'{"n":1}', [("a", b"b")], 1500)
    assert (two.value(), two.headers()) == (b'{"n":2}', None) and two.timestamp()[1] > 1500


def event(op, before=None, after=None):
    return json.dumps({"before": before, "after": after, "op": op, "source": {"table": "stock"}})


def test_debezium_events_are_read_and_written(weir, kafka, topic):
    lamp, more = {"item": "lamp", "n": 1}, {"item": "lamp", "n": 2}
    read, written = topic(1, [event("c", None, lamp), event("u", lamp, more), event("d", more), None]), topic()
    debezium, columns = {"format": None, "value.format": "debezium-json"}, "item STRING, n INT"
    origin = ", origin STRING METADATA FROM 'value.source.table' VIRTUAL"
    script = ddl(kafka, "t", columns + origin, read, BOUNDED, debezium) + ddl(kafka, "u", columns, written, debezium)
    shown = run(weir, script + "INSERT INTO u SELECT item, n FROM t;" + printing())
    assert shown == ["+I[lamp, 1, stock]", "-U[lamp, 1, stock]", "+U[lamp, 2, stock]", "-D[lamp, 2, stock]"]
    events = [tuple(json.loads(value).values()) for _, value in pairs(kafka, written)]
    assert events == [(None, lamp, "c"), (lamp, None, "d"), (None, more, "c"), (more, None, "d")]


STOCK = "item STRING, n BIGINT, PRIMARY KEY (item) NOT ENFORCED"
ONE_BY_ONE = "SET 'weir.batch-rows' = '1';"


def upsert(item, n):
    return json.dumps({"item": item}), None if n is None else json.dumps({"item": item, "n": n})


def test_upserts_and_tombstones_are_read_as_a_changelog(weir, kafka, topic):
    changes = [("lamp", 1), ("desk", 10), ("lamp", 2), ("sofa", None), ("desk", None), ("rug", 100)]
    source = ddl(kafka, "t", STOCK, topic(3, [upsert(*change) for change in changes]), UPSERTS, TO_THE_END)
    assert run(weir, source + printing("SELECT COUNT(*) AS items, SUM(n) AS n FROM t"), "-p", 2)[-1][2:] == "[2, 102]"


@both_guarantees
@pytest.mark.parametrize(
    "buffer", [{}, {"sink.buffer-flush.max-rows": 100, "sink.buffer-flush.interval": "1 s"}], ids=len
)
def test_an_update_is_written_as_one_upsert_and_a_delete_as_a_tombstone(weir, kafka, topic, guarantee, buffer):
    def sales(*items):
        return [json.dumps({"item": item}) for item in items]

    sold, counts = topic(1, sales("lamp", "desk", "lamp", "desk", "desk")), topic()
    script = ddl(kafka, "t", "item STRING", sold, BOUNDED) + ddl(kafka, "u", STOCK, counts, UPSERTS, guarantee, buffer)
    run(weir, ONE_BY_ONE + script + "INSERT INTO u SELECT item, COUNT(*) FROM t GROUP BY item HAVING COUNT(*) < 3;")
    written = pairs(kafka, counts)
    assert (b'{"item":"lamp"}', None) not in written
    latest = {key: value for key, value in dict(written).items() if value is not None}
    assert latest == {b'{"item":"lamp"}': b'{"item":"lamp","n":2}'}


@both_guarantees
def test_a_tombstone_is_copied(weir, kafka, topic, guarantee):
    read, written = topic(1, [upsert("lamp", 1), upsert("lamp", 2), upsert("lamp", None)]), topic()
    script = ddl(kafka, "t", STOCK, read, UPSERTS, TO_THE_END) + ddl(kafka, "u", STOCK, written, UPSERTS, guarantee)
    run(weir, ONE_BY_ONE + script + "INSERT INTO u SELECT * FROM t;")
    values = [b'{"item":"lamp","n":1}', b'{"item":"lamp","n":2}', None]
    assert pairs(kafka, written) == [(b'{"item":"lamp"}', value) for value in values]


def test_an_upsert_topic_is_a_versioned_table(weir, kafka, topic):
    prices, orders = topic(config={"retention.ms": "-1"}), topic(config={"retention.ms": "-1"})
    for second, price in ((10, 1), (20, 2), (30, None)):
        kafka.produce(prices, [upsert("lamp", price)], timestamp=second * 1000)
    for second in (5, 15, 25, 35):
        kafka.produce(orders, [json.dumps({"item": "lamp", "id": second})], timestamp=second * 1000)
    time = "ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts"
    script = ddl(kafka, "prices", f"{STOCK}, {time}", prices, UPSERTS, TO_THE_END)
    script += ddl(kafka, "orders", f"id INT, item STRING, {time}", orders, BOUNDED)
    query = "SELECT id, n FROM orders o LEFT JOIN prices FOR SYSTEM_TIME AS OF o.ts p ON o.item = p.item"
    assert run(weir, script + printing(query)) == inserts("5, null", "15, 1", "25, 2", "35, null")


def test_a_tombstone_needs_no_event_time_in_its_value(weir, kafka, topic):
    columns = f"{STOCK}, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts"
    prices = topic(1, [upsert("lamp", 10), upsert("desk", 11), upsert("lamp", None)])
    orders = topic(1, [upsert("lamp", 20), upsert("desk", 21)])
    script = ddl(kafka, "prices", columns, prices, UPSERTS, TO_THE_END)
    script += ddl(kafka, "orders", columns.replace(", PRIMARY KEY (item) NOT ENFORCED", ""), orders, BOUNDED)
    query = "SELECT p.item, p.n FROM orders o JOIN prices FOR SYSTEM_TIME AS OF o.ts p ON o.item = p.item"
    assert run(weir, script + printing(query)) == inserts("desk, 11")

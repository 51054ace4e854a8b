"""Avro records, bare and with a schema registry, against fastavro and Confluent's serializers."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import SerializationContext
from registry import Registry
from topics import BOUNDED, UPSERTS, await_log, ddl, inserts, pairs, printing, refusal, rows, run, start


def record(name="row", /, **fields):
    """Each field is given by its type, or by its description if it has a default."""
    described = [{"name": key} | (it if "default" in it else {"type": it}) for key, it in fields.items()]
    return {"type": "record", "name": name, "fields": described}


def optional(kind):
    return {"type": ["null", kind], "default": None}


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def confluent(registry, format="avro-confluent", **options):
    options = {"url": registry.url} | options
    return {"format": format} | {f"{format}.{key}": value for key, value in options.items()}


def produce(kafka, registry, topic, schema, *values):
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry.url}), json.dumps(schema))
    kafka.produce(topic, [serialize(value, SerializationContext(topic, "value")) for value in values])


def consume(kafka, registry, topic):
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry.url}))
    return [
        (deserialize(key, SerializationContext(topic, "key")), deserialize(value, SerializationContext(topic, "value")))
        for key, value in pairs(kafka, topic)
    ]


def test_bare_records_follow_the_schema_that_flink_derives(weir, kafka, topic):
    columns = """
        id BIGINT NOT NULL, name STRING, price DECIMAL(6, 2), due DATE, ts TIMESTAMP(3) NOT NULL,
        tags ARRAY<STRING NOT NULL>, stock MAP<STRING, INT> NOT NULL, size ROW<w DOUBLE NOT NULL, h FLOAT>
    """
    schema = record(
        id="long",
        name=optional("string"),
        price=optional({"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}),
        due=optional({"type": "int", "logicalType": "date"}),
        ts={"type": "long", "logicalType": "timestamp-millis"},
        tags=optional({"type": "array", "items": "string"}),
        stock={"type": "map", "values": ["null", "int"]},
        size=optional(record("size", w="double", h=optional("float"))),
    )
    least = {"id": -1, "ts": datetime(2026, 1, 1, 12, tzinfo=UTC), "stock": {}}
    most = least | {"name": "lämp", "price": Decimal("-12.50"), "due": date(2026, 2, 3), "tags": ["a", "b"]}
    most |= {"stock": {"x": 1, "y": None}, "size": {"w": 1.5, "h": None}}
    encoded = []
    for value in (most, least):
        fastavro.schemaless_writer(buffer := io.BytesIO(), schema, value)
        encoded.append(buffer.getvalue())
    read, written, avro = topic(1, encoded), topic(), {"format": "avro"}
    script = ddl(kafka, "t", columns, read, BOUNDED, avro) + ddl(kafka, "u", columns, written, avro)
    query = "SELECT id, name, price, due, HOUR(ts) AS h, tags[2] AS tag, stock['x'] AS x, t.size.w FROM t"
    assert run(weir, script + "INSERT INTO u SELECT * FROM t;" + printing(query)) == inserts(
        "-1, lämp, -12.50, 2026-02-03, 12, b, 1, 1.5", "-1, null, null, null, 12, null, null, null"
    )
    assert [value for _, value in pairs(kafka, written)] == encoded


def test_keys_and_values_are_registered_under_their_topic(weir, kafka, topic, registry):
    name, formats = topic(), dict(UPSERTS)
    for side in ("key", "value"):
        formats |= {f"{side}.{key}": value for key, value in confluent(registry).items()}
    columns = "id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED"
    run(weir, ddl(kafka, "t", columns, name, formats) + "INSERT INTO t VALUES (1, 'lamp');")
    assert consume(kafka, registry, name) == [({"id": 1}, {"id": 1, "name": "lamp"})]
    [key], [_] = registry.subjects[f"{name}-key"], registry.subjects[f"{name}-value"]
    assert registry.schemas[key - 1]["fields"] == [{"name": "id", "type": "int"}]
    bounded = ddl(kafka, "t", columns, name, formats, {"scan.bounded.mode": "latest-offset"})
    assert run(weir, bounded + printing()) == inserts("1, lamp")


def test_a_given_schema_is_written_under_a_given_subject_unless_the_registry_refuses_it(weir, kafka, topic, registry):
    name, schema = topic(), record("Order", id="long", name=["string", "null"])
    options = confluent(registry, subject="shop/orders", schema=json.dumps(schema))
    script = ddl(kafka, "t", "id BIGINT, name STRING", name, options) + "INSERT INTO t VALUES (1, 'lamp');"
    registry.frozen = {"shop/orders"}
    message = refusal(weir, script)
    assert "shop/orders" in message and "incompatible" in message, message
    registry.frozen = set()
    run(weir, script)
    assert (registry.subjects, registry.schemas) == ({"shop/orders": [1]}, [schema])
    assert consume(kafka, registry, name) == [(None, {"id": 1, "name": "lamp"})]


def test_fields_are_added_removed_reordered_and_widened(weir, kafka, topic, registry):
    name = topic()
    produce(kafka, registry, name, record(id="int", gone="string", price="float"), {"id": 1, "gone": "x", "price": 1.5})
    newer = record(note=optional("string"), price="double", id="long", unread={"type": "array", "items": "int"})
    produce(kafka, registry, name, newer, {"id": 1 << 40, "price": 2.5, "note": "new", "unread": [1]})
    source = ddl(kafka, "t", "id BIGINT, price DOUBLE, note STRING", name, BOUNDED, confluent(registry))
    assert run(weir, source + printing()) == inserts("1, 1.5, null", f"{1 << 40}, 2.5, new")


def test_a_given_schema_brings_defaults_and_aliases(weir, kafka, topic, registry):
    name = topic()
    produce(kafka, registry, name, record(title="string"), {"title": "lamp"})
    schema = record(label={"type": "string", "default": "", "aliases": ["title"]}, n={"type": "int", "default": 7})
    source = ddl(kafka, "t", "label STRING, n INT", name, BOUNDED, confluent(registry, schema=json.dumps(schema)))
    assert run(weir, source + printing()) == inserts("lamp, 7")


def test_debezium_events_are_read_and_written(weir, kafka, topic, registry):
    read, written, one, two = topic(), topic(), {"n": 1}, {"n": 2}
    images = {"before": optional(record("Value", n="int")), "after": optional("Value")}
    envelope = record("Envelope", **images, source=record("Source", table="string"), op="string")
    events = [("r", None, one), ("u", one, two), ("d", two, None)]
    values = [{"op": op, "before": before, "after": after, "source": {"table": "t"}} for op, before, after in events]
    produce(kafka, registry, read, envelope, *values, None)
    debezium = confluent(registry, "debezium-avro-confluent")
    script = ddl(kafka, "t", "n INT", read, BOUNDED, debezium) + ddl(kafka, "u", "n INT", written, debezium)
    assert run(weir, script + "INSERT INTO u SELECT * FROM t;" + printing()) == ["+I[1]", "-U[1]", "+U[2]", "-D[2]"]
    found = [(event["op"], event["before"], event["after"]) for _, event in consume(kafka, registry, written)]
    assert found == [("c", None, one), ("d", one, None), ("c", None, two), ("d", two, None)]


@pytest.fixture
def skipping(kafka, topic, registry):
    """A job that skips bad records, on two good ones around one without a frame and one with an unknown schema."""
    name = topic()
    produce(kafka, registry, name, record(n="int"), {"n": 1})
    kafka.produce(name, ["{}", b"\0\0\0\0\x63\2"])
    produce(kafka, registry, name, record(n="int"), {"n": 2})

    def script(options):
        skip = {"scan.bad-records": "skip"}
        return ddl(kafka, "t", "n INT", name, BOUNDED, skip, confluent(registry, **options)) + printing()

    return script


def test_a_registry_that_is_down_costs_no_record(weir, registry, skipping):
    registry.stop()
    process = start(weir, skipping({}))
    await_log(weir, process, "schema registry")
    registry.start()
    assert process.wait(60) == 0, weir.read("stderr")
    assert rows(weir.read("stdout")) == inserts(1, 2)


def test_a_registry_that_denies_access_costs_no_record(weir, registry, skipping):
    def login(password):
        return skipping({"basic-auth.credentials-source": "USER_INFO", "basic-auth.user-info": f"weir:{password}"})

    registry.user_info = "weir:right-xyzzy"
    process = start(weir, login("wrong-xyzzy"))
    await_log(weir, process, "401")
    assert not weir.read("stdout") and "xyzzy" not in weir.read("stderr")
    assert run(weir, login("right-xyzzy")) == inserts(1, 2)

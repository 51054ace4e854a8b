"""TLS and SASL in the Java client's spellings, and what is refused by name."""

import pytest
from kafka import PASSWORD, STORE_PASSWORD, USER
from topics import BOUNDED, EXACTLY_ONCE, UPSERTS, ddl, inserts, numbers, numbers_in, printing, refusal, run


def properties(given):
    return {f"properties.{key}": value for key, value in given.items()}


def login(kafka, mechanism="SCRAM-SHA-512", password=PASSWORD):
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    shaded = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"
    return properties(
        {
            "bootstrap.servers": kafka.secure_address,
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": mechanism,
            "sasl.jaas.config": f'{shaded}.{module} required username="{USER}" password="{password}";',
        }
    )


def trust(kafka, store="file"):
    stores = {
        "file": {"type": "PEM", "location": kafka.folder / "ca.pem"},
        "inline": {"type": "PEM", "certificates": (kafka.folder / "ca.pem").read_text().replace("\n", " ")},
        "pkcs12": {"type": "PKCS12", "location": kafka.folder / "trust.p12", "password": STORE_PASSWORD},
    }
    return {f"properties.ssl.truststore.{key}": value for key, value in stores[store].items()}


@pytest.mark.parametrize(
    "mechanism, store", [("SCRAM-SHA-512", "file"), ("SCRAM-SHA-256", "pkcs12"), ("PLAIN", "inline")]
)
def test_a_job_reads_and_writes_with_sasl_over_tls(weir, kafka, topic, mechanism, store):
    read, written, secure = topic(1, numbers(3)), topic(), login(kafka, mechanism) | trust(kafka, store)
    script = ddl(kafka, "t", "n INT", read, BOUNDED, secure) + ddl(kafka, "u", "n INT", written, EXACTLY_ONCE, secure)
    weir.env["WEIR_LOG"] = "debug"
    job = weir.write("job.sql", script + "INSERT INTO u SELECT * FROM t;")
    done = weir("run", job)
    assert done.returncode == 0, done.stderr
    assert numbers_in(kafka, written) == [0, 1, 2]
    assert "xyzzy" not in done.stderr + weir.succeeds("explain", job)


@pytest.mark.parametrize(
    "options, statement",
    [(BOUNDED, printing()), ({}, "INSERT INTO t VALUES (1);"), (EXACTLY_ONCE, "INSERT INTO t VALUES (1);")],
    ids=["source", "sink", "exactly-once"],
)
def test_a_wrong_password_fails_the_job_and_is_not_shown(weir, kafka, topic, options, statement):
    wrong = login(kafka, password="wrong-xyzzy") | trust(kafka)
    message = refusal(weir, ddl(kafka, "t", "n INT", topic(), options, wrong) + statement)
    assert "authentication" in message.lower() and "xyzzy" not in message, message


def test_a_broker_that_is_not_trusted_fails_the_job(weir, kafka, topic):
    assert "certificate" in refusal(weir, ddl(kafka, "t", "n INT", topic(), BOUNDED, login(kafka)) + printing())


def test_the_java_clients_usual_tuning_is_taken(weir, kafka, topic):
    name = topic()
    producing = {"acks": "all", "batch.size": 32768, "linger.ms": 5, "compression.type": "zstd", "retries": 10}
    producing |= {"buffer.memory": 33554432, "max.request.size": 2097152, "transaction.timeout.ms": 900000}
    consuming = {"max.poll.records": 500, "fetch.max.wait.ms": 100, "enable.auto.commit": "false", "client.id": "shop"}
    consuming |= {"session.timeout.ms": 45000, "request.timeout.ms": 30000, "auto.offset.reset": "earliest"}
    table = ddl(kafka, "t", "n INT", name, BOUNDED, EXACTLY_ONCE, properties(producing | consuming))
    run(weir, table + "INSERT INTO t VALUES (1);")
    assert run(weir, table + printing()) == inserts(1)


KERBEROS = 'com.sun.security.auth.module.Krb5LoginModule required keyTab="secret-xyzzy";'


@pytest.mark.parametrize(
    "options, named",
    [
        ({"scan.startup.mod": "earliest-offset"}, "scan.startup.mod"),
        ({"scan.startup.mode": "first"}, "earliest-offset"),
        ({"scan.startup.mode": "timestamp"}, "scan.startup.timestamp-millis"),
        ({"scan.startup.mode": "group-offsets"}, "properties.group.id"),
        ({"scan.startup.mode": "specific-offsets", "scan.startup.specific-offsets": "0:1"}, "partition:"),
        ({"topic": None}, "topic"),
        ({"topic-pattern": "a.*"}, "topic-pattern"),
        ({"key.format": "json"}, "key.fields"),
        ({"key.format": "json", "key.fields": "m"}, "key.fields"),
        ({"format": "parquet"}, "parquet"),
        (UPSERTS | {"scan.startup.mode": None}, "PRIMARY KEY"),
        ({"properties.bootstrap.servers": None}, "properties.bootstrap.servers"),
        ({"properties.no.such.setting": "secret-xyzzy"}, "properties.no.such.setting"),
        ({"properties.interceptor.classes": "com.example.Spy"}, "properties.interceptor.classes"),
        ({"properties.ssl.truststore.location": "trust.jks"}, "JKS"),
        ({"properties.sasl.mechanism": "GSSAPI"}, "properties.sasl.mechanism"),
        ({"properties.sasl.oauthbearer.token.endpoint.url": "file:///token"}, "OAuth"),
        ({"properties.sasl.jaas.config": KERBEROS}, "properties.sasl.jaas.config"),
        ({"scan.dead-letter.table": "nowhere"}, "nowhere"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_in_a_source_is_named_before_the_job_runs(weir, kafka, options, named):
    message = weir.fails(
        "validate", weir.write("job.sql", ddl(kafka, "t", "n INT", "a", BOUNDED, options) + printing())
    )
    assert named in message and "xyzzy" not in message, message


@pytest.mark.parametrize(
    "options, query, named",
    [
        ({"properties.transactional.id": "mine"}, "VALUES (1)", "sink.transactional-id-prefix"),
        ({"sink.partitioner": "com.example.Mine"}, "VALUES (1)", "sink.partitioner"),
        ({"topic": "a;b"}, "VALUES (1)", "topic"),
        ({}, "SELECT MAX(n) FROM (VALUES (1), (2)) AS v(n)", "update"),
    ],
)
def test_a_mistake_in_a_sink_is_named_before_the_job_runs(weir, kafka, options, query, named):
    script = ddl(kafka, "t", "n INT", "a", options) + f"INSERT INTO t {query};"
    assert named in weir.fails("validate", weir.write("job.sql", script))

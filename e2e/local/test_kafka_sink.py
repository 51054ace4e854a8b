"""Which partition a record goes to, and what each delivery guarantee promises."""

import json
import random
import socket
from collections import Counter

import pytest
from topics import (
    BOUNDED,
    CHECKPOINTS,
    EARLIEST,
    EXACTLY_ONCE,
    UPSERTS,
    await_log,
    ddl,
    kill,
    numbers,
    numbers_in,
    refusal,
    run,
    start,
    while_running,
)

COPY = "INSERT INTO u SELECT * FROM t;"
both_guarantees = pytest.mark.parametrize("guarantee", [{}, EXACTLY_ONCE], ids=["at-least-once", "exactly-once"])


def test_a_key_goes_where_the_java_producer_puts_it(weir, kafka, topic):
    chance = random.Random(0)
    keys = ["", *("".join(chance.choices("abcxyz019", k=1 + n % 17)) for n in range(300))]
    by_java = topic(7)
    kafka.console_produce(by_java, [(key, "v") for key in keys])
    raw = {"format": "raw", "key.format": "raw", "key.fields": "k", "value.fields-include": "EXCEPT_KEY"}

    def places(name):
        return Counter((message.key(), message.partition()) for message in kafka.consume(name))

    assert places(by_java).total() == len(keys)
    for guarantee in ({}, EXACTLY_ONCE):
        name, columns = topic(7), "k STRING, v STRING"
        run(
            weir,
            ddl(kafka, "t", columns, by_java, raw, BOUNDED) + ddl(kafka, "u", columns, name, raw, guarantee) + COPY,
        )
        assert places(name) == places(by_java)


@both_guarantees
@pytest.mark.parametrize("partitioner, used", [("fixed", {0}), ("round-robin", {0, 1, 2})])
def test_a_partitioner_places_one_tasks_records(weir, kafka, topic, guarantee, partitioner, used):
    read, written = topic(1, numbers(200)), topic(3)
    options = {"sink.partitioner": partitioner, "properties.sticky.partitioning.linger.ms": 0}
    run(weir, ddl(kafka, "t", "n INT", read, BOUNDED) + ddl(kafka, "u", "n INT", written, guarantee, options) + COPY)
    assert {message.partition() for message in kafka.consume(written)} == used


@pytest.mark.parametrize("guarantee", [None, "none", "at-least-once", "exactly-once"])
def test_the_defaults_work_on_a_default_broker_which_creates_the_topic(weir, kafka, topic, guarantee):
    read = topic(1, numbers(1000))
    sink = ddl(kafka, "u", "n INT", f"{read}-new", EXACTLY_ONCE, {"sink.delivery-guarantee": guarantee})
    run(weir, ddl(kafka, "t", "n INT", read, BOUNDED) + sink + COPY)
    assert [json.loads(message.value())["n"] for message in kafka.consume(f"{read}-new")] == list(range(1000))


def test_at_least_once_writes_before_any_checkpoint_and_loses_nothing_in_a_crash(weir, kafka, topic):
    read, written = topic(2, numbers(100)), topic(2)
    script = CHECKPOINTS + ddl(kafka, "t", "n INT", read, EARLIEST) + ddl(kafka, "u", "n INT", written) + COPY
    process = start(weir, script.replace("100 ms", "1 h"))
    while_running(weir, process, lambda: len(numbers_in(kafka, written)) == 100, "the rows")
    for round in range(1, 6):
        kill(process)
        process = start(weir, script, "-p", round)
        kafka.produce(read, numbers(100 * round, 100 * round + 100))
    while_running(weir, process, lambda: set(numbers_in(kafka, written)) == set(range(600)), "every row")


@both_guarantees
def test_a_record_over_the_producers_limit_fails_the_job_until_that_is_raised(weir, kafka, topic, guarantee):
    name = topic(config={"max.message.bytes": "3000000"})

    def script(*options):
        sink = ddl(kafka, "u", "text STRING", name, guarantee, {"format": "raw"}, *options)
        return CHECKPOINTS + sink + "INSERT INTO u SELECT REPEAT('x', n) FROM (VALUES (2000000)) AS v(n);"

    message = refusal(weir, script())
    assert "max.request.size" in message, message
    run(weir, script({"properties.max.request.size": 3_000_000}))
    assert [len(message.value()) for message in kafka.consume(name)] == [2_000_000]


@both_guarantees
def test_a_record_over_the_topics_limit_fails_the_job(weir, kafka, topic, guarantee):
    name = topic(config={"max.message.bytes": "1000"})
    sink = ddl(kafka, "u", "text STRING", name, guarantee, {"format": "raw"})
    message = refusal(weir, sink + "INSERT INTO u VALUES (REPEAT('x', 2000));")
    assert name in message and "max.message.bytes" in message, message


def test_a_sink_whose_broker_is_away_from_the_start_waits_and_says_so(weir, kafka):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = {"properties.bootstrap.servers": f"127.0.0.1:{deaf.getsockname()[1]}"}
        process = start(weir, ddl(kafka, "u", "n INT", "a", away) + "INSERT INTO u VALUES (1);")
        await_log(weir, process, "ConnectionFailing")
    assert "TaskFailed" not in weir.read("stderr")


@both_guarantees
def test_a_batch_job_writes_only_the_final_results_of_bounded_upserts(weir, kafka, topic, guarantee):
    read, written = topic(3), topic(2)
    batch = "SET 'execution.runtime-mode' = 'batch'; SET 'weir.batch-rows' = '1';"
    keyed = "k INT, v INT, PRIMARY KEY (k) NOT ENFORCED"
    latest = ddl(kafka, "t", keyed, read, UPSERTS, {"scan.bounded.mode": "latest-offset"})
    for rows in ("(1, 10), (2, 20), (3, 30)", "(2, 25), (4, 45)"):
        run(weir, f"{batch} {latest} INSERT INTO t VALUES {rows};")
    sums = "INSERT INTO u SELECT SUM(v) FROM t GROUP BY k % 2;"
    run(weir, batch + latest + ddl(kafka, "u", "n INT", written, guarantee) + sums, "-p", 3, "--slots", 1)
    assert numbers_in(kafka, written) == [40, 70]

"""Where a Kafka source starts and ends, which partitions it reads, and what it tells the broker."""

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from topics import (
    BOUNDED,
    CHECKPOINTS,
    EARLIEST,
    await_checkpoints,
    await_log,
    await_rows,
    ddl,
    inserts,
    kill,
    numbers,
    printing,
    refusal,
    rows,
    run,
    start,
    while_running,
)

FOR_EVER = {"retention.ms": "-1"}
DISCOVERY = {"scan.topic-partition-discovery.interval": "200 ms"}


def reading(kafka, topic, *options):
    return CHECKPOINTS + ddl(kafka, "t", "n INT", topic, *options) + printing()


def specific(which, offsets):
    return {f"scan.{which}.mode": "specific-offsets", f"scan.{which}.specific-offsets": offsets}


def at_time(which, millis):
    return {f"scan.{which}.mode": "timestamp", f"scan.{which}.timestamp-millis": millis}


@pytest.fixture
def ten(kafka, topic):
    """0 to 4 in one partition and 5 to 9 in another, a second apart. The group of the topic's name has read 0 to 7."""
    name = topic(2, config=FOR_EVER)
    for n, record in enumerate(numbers(10)):
        kafka.produce(name, [record], partition=n // 5, timestamp=1000 * (n + 1))
    group = ConsumerGroupTopicPartitions(name, [TopicPartition(name, 0, 5), TopicPartition(name, 1, 3)])
    kafka.admin.alter_consumer_group_offsets([group])[name].result()
    return name


@pytest.mark.parametrize(
    "options, expected",
    [
        ({}, range(10)),
        ({"scan.startup.mode": "latest-offset"}, []),
        ({"scan.startup.mode": "group-offsets"}, [8, 9]),
        ({"scan.startup.mode": None}, [8, 9]),
        (specific("startup", "partition:0,offset:3;partition:1,offset:4"), [3, 4, 9]),
        (at_time("startup", 3500), range(3, 10)),
        (at_time("startup", 7000), range(6, 10)),
        ({"scan.bounded.mode": "group-offsets"}, range(8)),
        (specific("bounded", "partition:0,offset:2;partition:1,offset:0"), [0, 1]),
        (at_time("bounded", 7000), range(6)),
    ],
    ids=str,
)
def test_a_source_reads_from_its_start_to_its_end(weir, kafka, ten, options, expected):
    script = reading(kafka, ten, BOUNDED, {"properties.group.id": ten}, options)
    assert sorted(run(weir, script, "-p", 3)) == inserts(*expected)


def test_a_group_without_offsets_needs_a_reset_policy(weir, kafka, topic):
    name = topic(1, numbers(2))
    group = BOUNDED | {"scan.startup.mode": "group-offsets", "properties.group.id": name}
    assert "auto.offset.reset" in refusal(weir, reading(kafka, name, group))
    assert run(weir, reading(kafka, name, group, {"properties.auto.offset.reset": "earliest"})) == inserts(0, 1)


def test_a_list_names_topics_and_a_pattern_matches_whole_names(weir, kafka, topic):
    first, second = topic(2, numbers(2)), topic(1, numbers(2, 4))
    kafka.create(f"{first}-not")
    kafka.produce(f"{first}-not", numbers(9, 10))
    for options in ({"topic": f"{first};{second}"}, {"topic-pattern": f"{first}|{second}"}):
        assert sorted(run(weir, ddl(kafka, "t", "n INT", None, BOUNDED, options) + printing())) == inserts(0, 1, 2, 3)


def test_a_missing_topic_is_named_and_waited_for(weir, kafka):
    process = start(weir, reading(kafka, "not-yet", EARLIEST))
    await_log(weir, process, "topic 'not-yet' does not exist")
    kafka.create("not-yet")
    kafka.produce("not-yet", numbers(1))
    assert await_rows(weir, process, 1) == inserts(0)


def test_what_is_added_after_a_start_at_the_latest_offsets_is_read_from_its_beginning(weir, kafka, topic):
    name = topic(1, numbers(100, 103))
    script = reading(kafka, None, DISCOVERY, {"topic-pattern": f"{name}.*", "scan.startup.mode": "latest-offset"})
    process = start(weir, script, "-p", 2)
    await_checkpoints(weir, process)
    kafka.grow(name, 2)
    kafka.produce(name, numbers(2), partition=1)
    await_rows(weir, process, 2)
    weir.stop(process)

    kafka.grow(name, 3)
    kafka.produce(name, numbers(2, 4), partition=2)
    process = start(weir, script)
    await_rows(weir, process, 4)
    kafka.create(f"{name}-more")
    kafka.produce(f"{name}-more", numbers(4, 6))
    assert await_rows(weir, process, 6) == inserts(*range(6))


def test_a_partition_that_is_quiet_across_a_restore_loses_nothing(weir, kafka, topic):
    name = topic(2)
    kafka.produce(name, numbers(100, 103), partition=1)
    script = reading(kafka, name, {"scan.startup.mode": "latest-offset"})
    for parallelism in (1, 2):
        process = start(weir, script, "-p", parallelism)
        await_checkpoints(weir, process)
        kill(process)
    kafka.produce(name, numbers(3), partition=1)
    assert await_rows(weir, start(weir, script), 3) == inserts(0, 1, 2)


def transact(producer, topic, records):
    producer.begin_transaction()
    for record in records:
        producer.produce(topic, record)
    producer.flush()


@pytest.fixture
def transacted(kafka, topic):
    """0 and 2 are committed, and 1 and 3 aborted, so the eighth and last offset is a marker."""
    name = topic()
    producer = kafka.producer({"transactional.id": name})
    producer.init_transactions()
    for n in range(4):
        transact(producer, name, numbers(n, n + 1))
        (producer.abort_transaction if n % 2 else producer.commit_transaction)()
    return name, producer


def test_aborted_and_open_transactions_are_unseen_unless_asked_for(weir, kafka, transacted):
    name, producer = transacted
    transact(producer, name, numbers(4, 5))
    for isolation, expected in ((None, [0, 2]), ("read_uncommitted", range(5))):
        source = ddl(kafka, "t", "n INT", name, BOUNDED, {"properties.isolation.level": isolation})
        assert run(weir, source + printing()) == inserts(*expected)
    producer.abort_transaction()


def test_a_topic_that_ends_in_transaction_markers_shows_no_lag(weir, kafka, transacted):
    name, producer = transacted
    process = start(weir, reading(kafka, name, EARLIEST, {"properties.group.id": name}))
    while_running(weir, process, lambda: kafka.group_offsets(name) == {(name, 0): 8}, "no lag")
    transact(producer, name, numbers(4, 5))
    producer.commit_transaction()
    while_running(weir, process, lambda: kafka.group_offsets(name) == {(name, 0): 10}, "no lag")
    assert rows(weir.read("stdout")) == inserts(0, 2, 4)


def test_a_bounded_job_leaves_its_group_at_its_end(weir, kafka, topic):
    name = topic(1, numbers(3))
    run(weir, reading(kafka, name, BOUNDED, {"properties.group.id": name}))
    assert kafka.group_offsets(name) == {(name, 0): 3}


def test_offsets_that_were_deleted_unread_fail_the_job_until_it_has_a_reset_policy(weir, kafka, topic):
    name = topic(1, numbers(2))
    process = start(weir, reading(kafka, name, EARLIEST))
    await_rows(weir, process, 2)
    weir.stop(process)
    kafka.produce(name, numbers(2, 7))
    for deletion in kafka.admin.delete_records([TopicPartition(name, 0, 5)]).values():
        deletion.result()
    message = refusal(weir, reading(kafka, name, EARLIEST))
    assert name in message and "auto.offset.reset" in message, message
    process = start(weir, reading(kafka, name, EARLIEST, {"properties.auto.offset.reset": "earliest"}))
    assert await_rows(weir, process, 4) == inserts(0, 1, 5, 6)


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_records_are_read(weir, kafka, topic, codec):
    name = topic(1, numbers(500), {"compression.type": codec})
    assert run(weir, reading(kafka, name, BOUNDED)) == inserts(*range(500))

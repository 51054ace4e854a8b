"""Whatever dies, and for however long, a `read_committed` consumer gets each result once, or the job says why not."""

import json
import random
import shutil
import signal
import socket
import time
from collections import Counter

import pytest
from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec
from harness import PATIENCE, table, wait_until
from topics import (
    CHECKPOINTS,
    EARLIEST,
    EXACTLY_ONCE,
    UPSERTS,
    await_checkpoints,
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

KILLS = 50


def pieces(folder):
    """The output that waits in a checkpoint folder."""
    return {file.name for file in (folder / "output").glob("*") if not file.name.startswith("intent")}


def end_of(kafka, topic, isolation=IsolationLevel.READ_COMMITTED):
    def ends():
        asked = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in kafka.partitions(topic)}
        return [end.result().offset for end in kafka.admin.list_offsets(asked, isolation_level=isolation).values()]

    return sum(wait_until(ends, "the partitions' leaders", ignoring=KafkaException))


def has_open_transaction(kafka, topic):
    return end_of(kafka, topic) < end_of(kafka, topic, IsolationLevel.READ_UNCOMMITTED)


def freeze_amid_a_commit(weir, process, kafka, topic, feed=lambda: None):
    def is_caught():
        process.send_signal(signal.SIGSTOP)
        if has_open_transaction(kafka, topic):
            return True
        process.send_signal(signal.SIGCONT)
        feed()

    while_running(weir, process, is_caught, "an open transaction")


def transactional_ids(kafka, prefix):
    return [
        line.split()[0] for line in kafka.tool("TransactionsCommand", "list").splitlines() if line.startswith(prefix)
    ]


def test_a_job_killed_and_rescaled_fifty_times_on_a_broker_that_restarts_is_exact(weir, kafka, topic, seed):
    chance, sales, copies, changes, totals = random.Random(seed), topic(4), topic(3), topic(2), topic(2)
    by_shop = "shop INT, n BIGINT, total BIGINT"
    script = f"""
        {CHECKPOINTS}
        {ddl(kafka, "sales", "n INT, shop INT", sales, EARLIEST, {"properties.group.id": sales})}
        {ddl(kafka, "copies", "n INT", copies, EXACTLY_ONCE)}
        {ddl(kafka, "changes", by_shop, changes, EXACTLY_ONCE, {"format": "debezium-json"})}
        {ddl(kafka, "totals", f"{by_shop}, PRIMARY KEY (shop) NOT ENFORCED", totals, UPSERTS, EXACTLY_ONCE)}
        CREATE VIEW by_shop AS SELECT shop, COUNT(*), SUM(CAST(n AS BIGINT)) FROM sales GROUP BY shop;
        INSERT INTO copies SELECT n FROM sales;
        INSERT INTO changes SELECT * FROM by_shop;
        INSERT INTO totals SELECT * FROM by_shop;
    """
    shops, parallelism, amid_a_commit = [], 1, 0

    def sell():
        first = len(shops)
        shops.extend(chance.randrange(40) for _ in range(chance.randrange(1, 300)))
        kafka.produce(sales, [json.dumps({"n": n, "shop": shops[n]}) for n in range(first, len(shops))])

    for round in range(KILLS):
        before = end_of(kafka, copies)
        process = start(weir, script, "--parallelism", parallelism)
        sell()
        if chance.random() < 0.6 or round == KILLS // 2:
            while_running(weir, process, lambda before=before: end_of(kafka, copies) > before, "a commit")
        if round == KILLS // 2:
            sell()
            kafka.stop()
            kafka.start()
        for _ in range(chance.randrange(3)):
            sell()
        time.sleep(chance.uniform(0, 0.3))
        if round % 10 == 9:
            freeze_amid_a_commit(weir, process, kafka, copies, sell)
        assert process.poll() is None, weir.read("stderr")
        kill(process)
        # Only the commit of a stored checkpoint opens a transaction.
        amid_a_commit += any(has_open_transaction(kafka, name) for name in (copies, changes, totals))
        parallelism = chance.choice([other for other in range(1, 6) if other != parallelism])

    process = start(weir, script, "--parallelism", parallelism)
    while_running(weir, process, lambda: len(kafka.consume(copies)) >= len(shops), "all rows")
    weir.stop(process)
    print(f"{amid_a_commit} kills left a transaction open")
    assert amid_a_commit > 0
    assert not pieces(weir.folder / "checkpoints")

    found = kafka.console_consume(copies, changes, totals)
    events = [value for key, value in found if '"op"' in value]
    latest = {key: tuple(json.loads(value).values()) for key, value in found if key != "null"}
    copied = Counter(json.loads(value)["n"] for key, value in found if key == "null" and '"op"' not in value)
    expected = [(shop, shops.count(shop), sum(n for n, it in enumerate(shops) if it == shop)) for shop in set(shops)]
    assert copied == Counter(range(len(shops)))
    assert table(events) == Counter(expected)
    assert sorted(latest.values()) == sorted(expected)


def counting(kafka, topic, count, *options):
    """A job that writes the numbers below `count`, and ends."""
    return f"""
        SET 'execution.checkpointing.dir' = 'checkpoints';
        CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
            'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '{count - 1}');
        {ddl(kafka, "u", "n INT", topic, EXACTLY_ONCE, {"sink.transactional-id-prefix": topic}, *options)}
        INSERT INTO u SELECT * FROM t;
    """


def test_output_outlives_a_transaction_that_the_broker_has_timed_out(weir, kafka, topic):
    name, count = topic(), 100_000
    script = counting(kafka, name, count, {"properties.transaction.timeout.ms": 3000})
    process = start(weir, script)
    freeze_amid_a_commit(weir, process, kafka, name)
    kill(process)
    wait_until(lambda: not has_open_transaction(kafka, name), "the broker to give the transaction up")
    assert len(kafka.consume(name)) < count
    run(weir, script)
    assert numbers_in(kafka, name) == list(range(count))


@pytest.fixture
def unsent(weir, kafka, topic):
    """The topic of a job that was killed after its last checkpoint, with all of ten numbers still to send."""
    name = topic()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = {"properties.bootstrap.servers": f"127.0.0.1:{deaf.getsockname()[1]}"}
        process = start(weir, counting(kafka, name, 10, away))
        await_log(weir, process, "completed a checkpoint")
        kill(process)
    assert pieces(weir.folder / "checkpoints")
    shutil.copytree(weir.folder / "checkpoints", weir.folder / "copy")
    return name


def go_back(weir):
    shutil.rmtree(weir.folder / "checkpoints")
    shutil.copytree(weir.folder / "copy", weir.folder / "checkpoints")


def forget_marker(kafka, prefix):
    [group] = [
        it.group_id for it in kafka.admin.list_consumer_groups().result().valid if it.group_id.startswith(prefix)
    ]
    kafka.admin.delete_consumer_groups([group])[group].result()


def test_restoring_the_same_checkpoint_again_adds_nothing(weir, kafka, unsent):
    script = counting(kafka, unsent, 10)
    run(weir, script)
    assert numbers_in(kafka, unsent) == list(range(10))
    go_back(weir)
    run(weir, script)
    run(weir, script.replace("'checkpoints'", "'elsewhere'"), "--restore", "copy")
    assert numbers_in(kafka, unsent) == list(range(10))


def test_a_savepoint_holds_the_output_that_was_not_sent(weir, kafka, unsent):
    weir.succeeds("savepoint", "take", "checkpoints", "--name", "s")
    (weir.folder / "checkpoints/savepoints/s").rename(weir.folder / "saved")
    shutil.rmtree(weir.folder / "checkpoints")
    run(weir, counting(kafka, unsent, 10), "--restore", "saved")
    assert numbers_in(kafka, unsent) == list(range(10))


def test_a_restore_leaves_the_origins_output_alone(weir, kafka, unsent):
    before = sorted((weir.folder / "checkpoints/output").iterdir())
    run(weir, counting(kafka, unsent, 10).replace("'checkpoints'", "'elsewhere'"), "--restore", "checkpoints")
    assert sorted((weir.folder / "checkpoints/output").iterdir()) == before
    run(weir, counting(kafka, unsent, 10))
    assert numbers_in(kafka, unsent) == list(range(10))


def test_a_marker_that_expired_while_nothing_was_in_doubt_is_not_missed(weir, kafka, topic):
    read, written = topic(), topic()
    sink = ddl(kafka, "u", "n INT", written, EXACTLY_ONCE, {"sink.transactional-id-prefix": written})
    script = CHECKPOINTS + ddl(kafka, "t", "n INT", read, EARLIEST) + sink + "INSERT INTO u SELECT * FROM t;"
    for count in (1, 2):
        kafka.produce(read, numbers(count - 1, count))
        process = start(weir, script)
        while_running(weir, process, lambda count=count: len(kafka.consume(written)) >= count, "a commit")
        await_checkpoints(weir, process)
        kill(process)
        forget_marker(kafka, written)
    assert numbers_in(kafka, written) == [0, 1]


@pytest.mark.parametrize("choice, copies", [("drop", 1), ("send", 2)])
def test_a_commit_whose_marker_has_expired_is_left_to_the_user(weir, kafka, unsent, choice, copies):
    run(weir, counting(kafka, unsent, 10))
    # The folder as a kill at the moment of that commit leaves it.
    [intent] = (weir.folder / "checkpoints/output").iterdir()
    shutil.copy(intent, weir.folder / "copy/output")
    go_back(weir)
    forget_marker(kafka, unsent)
    for _ in range(2):
        assert "sink.output-in-doubt" in refusal(weir, counting(kafka, unsent, 10))
    run(weir, counting(kafka, unsent, 10, {"sink.output-in-doubt": choice}))
    assert numbers_in(kafka, unsent) == sorted(list(range(10)) * copies)


@pytest.mark.parametrize(
    "damage", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x")], ids=["lost", "cut"]
)
def test_lost_output_stops_the_job_until_it_is_given_up(weir, kafka, unsent, damage):
    [piece] = pieces(weir.folder / "checkpoints")
    damage(weir.folder / "checkpoints/output" / piece)
    message = refusal(weir, counting(kafka, unsent, 10))
    assert piece in message and "sink.output-in-doubt" in message, message
    done = weir("run", weir.write("job.sql", counting(kafka, unsent, 10, {"sink.output-in-doubt": "drop"})))
    assert done.returncode == 0 and piece in done.stderr, done.stderr
    assert not kafka.consume(unsent)


def test_the_same_manifest_in_two_namespaces_fences_nothing(weir, kafka, topic):
    read, first, second = topic(), topic(), topic()
    script = ddl(kafka, "t", "n INT", read, EARLIEST)
    for table_name, name in (("a", first), ("b", second)):
        script += ddl(kafka, table_name, "n INT", name, EXACTLY_ONCE, {"sink.transactional-id-prefix": read})
        script += f"INSERT INTO {table_name} SELECT * FROM t;"
    spec = {"sql": script, "checkpoints": {"url": f"file://{weir.folder}/checkpoints", "interval": "100ms"}}
    processes = []
    for namespace in ("blue", "green"):
        manifest = {
            "apiVersion": "weir.dev/v1alpha1",
            "kind": "StreamJob",
            "metadata": {"name": "copy", "namespace": namespace},
        }
        processes.append(weir.start("run", weir.write(f"{namespace}.yaml", json.dumps(manifest | {"spec": spec}))))
    for count in range(1, 6):
        kafka.produce(read, numbers(count - 1, count))
        while_running(weir, processes[0], lambda count=count: len(kafka.consume(second)) >= 2 * count, "both jobs")
    for process in processes:
        weir.stop(process)
    assert numbers_in(kafka, first) == numbers_in(kafka, second) == sorted(list(range(5)) * 2)
    assert "Failing" not in weir.read("stderr")
    assert len(transactional_ids(kafka, read)) == 4


def test_one_transactional_id_serves_a_thousand_checkpoints_a_crash_and_a_rescale(weir, kafka, topic):
    name, folder = topic(2), weir.folder / "checkpoints"
    script = "SET 'execution.checkpointing.interval' = '10 ms';" + counting(kafka, name, 10**9).replace(
        "1000000", "400"
    )
    process = start(weir, script, "-p", 8)
    await_checkpoints(weir, process, 50)
    kill(process)
    process, before = start(weir, script, "-p", 2), end_of(kafka, name, IsolationLevel.READ_UNCOMMITTED)
    while_running(weir, process, lambda: end_of(kafka, name) > before, "readers to go on")
    for _ in range(10):
        await_checkpoints(weir, process, 95)
        assert len(pieces(folder)) < 200
    process.terminate()
    assert process.wait(PATIENCE) == 130, "a bounded job was stopped"
    assert len(transactional_ids(kafka, name)) == 1 == len(list((folder / "output").iterdir()))
    assert set(Counter(numbers_in(kafka, name)).values()) == {1}

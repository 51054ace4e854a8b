"""Each partition has a watermark of its own, and a broker that is away makes none idle."""

import json
import time

from topics import (
    BOUNDED,
    CHECKPOINTS,
    EARLIEST,
    EXACTLY_ONCE,
    await_checkpoints,
    await_log,
    await_rows,
    ddl,
    inserts,
    numbers_in,
    printing,
    rows,
    run,
    start,
    while_running,
)

COLUMNS = "n BIGINT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts"
COUNTS = printing("""
    SELECT MIN(n) AS earliest, COUNT(*) AS total FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '10' SECOND))
    GROUP BY window_start, window_end
""")


def seconds(*values):
    return [json.dumps({"n": n}) for n in values]


def test_a_partition_that_is_behind_holds_the_watermark_back(weir, kafka, topic):
    name = topic(2)
    kafka.produce(name, seconds(1, 11, 100), partition=0)
    kafka.produce(name, seconds(2), partition=1)
    process = start(weir, CHECKPOINTS + ddl(kafka, "t", COLUMNS, name, EARLIEST) + COUNTS)
    await_checkpoints(weir, process, 10)
    assert not weir.read("stdout")
    kafka.produce(name, seconds(3, 12, 25), partition=1)
    assert await_rows(weir, process, 2) == inserts("1, 3", "11, 2")


def test_an_empty_partition_and_tasks_without_one_become_idle(weir, kafka, topic):
    name = topic(2)
    kafka.produce(name, seconds(1, 2, 11), partition=0)
    source = ddl(kafka, "t", COLUMNS, name, EARLIEST, {"scan.watermark.idle-timeout": "300 ms"})
    assert await_rows(weir, start(weir, source + COUNTS, "-p", 8), 1) == inserts("1, 2")


def test_a_backlog_in_another_partition_makes_none_idle(weir, kafka, topic):
    name = topic(2)
    for partition in range(2):
        kafka.produce(name, seconds(*range(20_000)), partition=partition)
    options = {"scan.watermark.idle-timeout": "1 ms", "properties.max.partition.fetch.bytes": 20_000}
    counted = run(weir, ddl(kafka, "t", COLUMNS, name, BOUNDED, options) + COUNTS)
    assert counted == inserts(*(f"{n}, 20" for n in range(0, 20_000, 10)))


def test_an_aligned_source_waits_for_the_slowest_of_its_group(weir, kafka, topic):
    fast, slow = topic(1, seconds(0)), topic(1, seconds(0))
    aligned = EARLIEST | {
        "scan.watermark.alignment.group": "both",
        "scan.watermark.alignment.max-drift": "10 s",
        "scan.watermark.alignment.update-interval": "50 ms",
    }
    sources = ddl(kafka, "t", COLUMNS, fast, aligned) + ddl(kafka, "u", COLUMNS, slow, aligned)
    process = start(weir, CHECKPOINTS + sources + printing("SELECT n FROM t UNION ALL SELECT n FROM u"))
    await_rows(weir, process, 2)
    kafka.produce(fast, seconds(100))
    await_rows(weir, process, 3)
    await_checkpoints(weir, process, 15)
    kafka.produce(fast, seconds(101))
    await_checkpoints(weir, process, 10)
    assert rows(weir.read("stdout")) == inserts(0, 0, 100)
    kafka.produce(slow, seconds(95))
    # The last two come from different tasks, so either may be printed first.
    assert await_rows(weir, process, 5) in (inserts(0, 0, 100, 95, 101), inserts(0, 0, 100, 101, 95))


def test_a_broker_that_goes_away_is_reported_and_costs_no_row_and_no_early_window(weir, kafka, topic):
    name, exact, plain = topic(2), topic(), topic()
    kafka.produce(name, seconds(1, 100), partition=0)
    kafka.produce(name, seconds(2), partition=1)
    script = f"""
        {CHECKPOINTS}
        {ddl(kafka, "t", COLUMNS, name, EARLIEST, {"scan.watermark.idle-timeout": "3 s"})}
        {ddl(kafka, "exact", "n BIGINT", exact, EXACTLY_ONCE)}
        {ddl(kafka, "plain", "n BIGINT", plain)}
        INSERT INTO exact SELECT n FROM t;
        INSERT INTO plain SELECT n FROM t;
        {COUNTS}
    """
    process = start(weir, script)
    while_running(weir, process, lambda: len(numbers_in(kafka, exact)) == 3, "the first rows")
    kafka.stop()
    try:
        await_log(weir, process, "ConnectionFailing")
        time.sleep(3)
        assert not weir.read("stdout")
    finally:
        kafka.start()
    kafka.produce(name, seconds(3, 101), partition=1)
    assert await_rows(weir, process, 1) == inserts("1, 3")
    while_running(weir, process, lambda: len(numbers_in(kafka, exact)) >= 5, "all rows")
    weir.stop(process)
    assert numbers_in(kafka, exact) == numbers_in(kafka, plain) == [1, 2, 3, 100, 101]
    assert "TaskFailed" not in weir.read("stderr")

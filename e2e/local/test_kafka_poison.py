"""A record that cannot be read stops the job at its offset, is skipped and counted, or goes to a dead-letter table."""

import base64
import json

import pytest
from harness import committed_lines
from topics import BOUNDED, EXACTLY_ONCE, ddl, inserts, pairs, printing, refusal, rows, run

RECORDS = [("a", '{"n":1}'), ("b", '{"n":'), ("c", '{"n":2}'), ("d", b'{"n":"\xff"}'), ("e", '{"n":3}')]
LETTERS = """
    CREATE TABLE letters (reason STRING, topic STRING, `partition` INT, `offset` BIGINT, `key` BYTES, `value` BYTES)
    WITH ('connector' = 'filesystem', 'path' = 'letters', 'format' = 'json');
"""
TO_LETTERS = BOUNDED | {"scan.dead-letter.table": "letters"}


@pytest.fixture
def poisoned(kafka, topic):
    name = topic(2)
    kafka.produce(name, RECORDS, partition=1)
    return name


def letters(weir):
    return sorted(map(json.loads, committed_lines(weir.folder / "letters")), key=lambda letter: letter["offset"])


def test_the_error_names_topic_partition_offset_and_remedy(weir, kafka, poisoned):
    message = refusal(weir, ddl(kafka, "t", "n INT", poisoned, BOUNDED) + printing())
    for part in (poisoned, "partition 1", "offset 1", "scan.bad-records"):
        assert part in message, message


@pytest.mark.parametrize("option", [{"scan.bad-records": "skip"}, {"json.ignore-parse-errors": "true"}], ids=str)
def test_bad_records_are_skipped_and_counted(weir, kafka, poisoned, option):
    source = ddl(kafka, "t", "n INT, `offset` BIGINT METADATA", poisoned, BOUNDED, option)
    done = weir("run", weir.write("job.sql", source + printing("SELECT * FROM t WHERE n IS NOT NULL")))
    assert (done.returncode, rows(done.stdout)) == (0, inserts("1, 0", "2, 2", "3, 4")), done.stderr
    assert "malformed records ignored: 2" in done.stderr


def test_a_dead_letter_has_its_origin_its_bytes_and_the_reason(weir, kafka, poisoned):
    assert run(weir, LETTERS + ddl(kafka, "t", "n INT NOT NULL", poisoned, TO_LETTERS) + printing()) == inserts(1, 2, 3)
    cut, _ = found = letters(weir)
    assert [(it["topic"], it["partition"], it["offset"]) for it in found] == [(poisoned, 1, 1), (poisoned, 1, 3)]
    assert (base64.b64decode(cut["key"]), base64.b64decode(cut["value"])) == (b"b", b'{"n":')
    assert all(letter["reason"] for letter in found)


def test_dead_letters_go_to_a_topic_as_they_came(weir, kafka, topic, poisoned):
    dead, raw = (
        topic(),
        {"format": "raw", "key.format": "raw", "key.fields": "key", "value.fields-include": "EXCEPT_KEY"},
    )
    script = ddl(kafka, "letters", "`key` BYTES, `value` BYTES", dead, raw, EXACTLY_ONCE)
    run(weir, script + ddl(kafka, "t", "n INT", poisoned, TO_LETTERS) + printing())
    assert pairs(kafka, dead) == [(b"b", b'{"n":'), (b"d", b'{"n":"\xff"}')]


def test_a_bad_key_is_a_dead_letter_too(weir, kafka, topic):
    name = topic(1, [('{"k":1}', '{"n":1}'), ("{", '{"n":2}'), ('{"k":3}', "{"), ('{"k":4}', '{"n":4}')])
    keyed = {"key.format": "json", "key.fields": "k", "value.fields-include": "EXCEPT_KEY"}
    source = ddl(kafka, "t", "k INT, n INT", name, TO_LETTERS, keyed)
    assert run(weir, LETTERS + source + printing()) == inserts("1, 1", "4, 4")
    assert [letter["offset"] for letter in letters(weir)] == [1, 2]


def test_dead_letters_pass_by_a_watermark_and_a_window(weir, kafka, poisoned):
    source = ddl(kafka, "t", "n INT, ts AS TO_TIMESTAMP_LTZ(n, 0), WATERMARK FOR ts AS ts", poisoned, TO_LETTERS)
    query = """
        SELECT COUNT(*) AS n FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR))
        GROUP BY window_start, window_end
    """
    assert run(weir, LETTERS + source + printing(query)) == inserts(3)
    assert [letter["offset"] for letter in letters(weir)] == [1, 3]


def test_a_change_event_that_is_half_bad_is_a_dead_letter_as_a_whole(weir, kafka, topic):
    events = [
        {"op": "c", "after": {"n": 1}},
        {"op": "u", "before": {"n": 1}, "after": {"n": "x"}},
        {"op": "d", "before": {"n": 1}},
    ]
    source = ddl(kafka, "t", "n INT", topic(1, map(json.dumps, events)), TO_LETTERS, {"format": "debezium-json"})
    assert run(weir, LETTERS + source + printing()) == ["+I[1]", "-D[1]"]
    assert [letter["offset"] for letter in letters(weir)] == [1]

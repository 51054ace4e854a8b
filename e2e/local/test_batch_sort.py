"""ORDER BY and OVER in batch mode, with less memory than rows, and the choice of the mode."""

import json
import random
import subprocess
import sys
from itertools import accumulate

from harness import ROOT, committed_lines

ROWS = """SET 'execution.runtime-mode' = 'batch'; SET 'weir.cache-size' = '200 kb';
CREATE TABLE t (id INT, word STRING, n INT, tags ARRAY<STRING>, more MAP<STRING, ROW<a INT>>)
WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'json');
CREATE TABLE sorted WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'json') AS """


def write_rows(weir, seed):
    chance = random.Random(seed)
    rows = [
        {
            "id": id,
            "word": chance.choice([None, "", "é", "a long word that many rows start with "]),
            "n": chance.randrange(50),
            "tags": ["x"] * (id % 3) or None,
            "more": {"k": {"a": id}},
        }
        for id in range(6000)
    ]
    for part in range(3):
        weir.write(f"in/{part}.json", "".join(json.dumps(row) + "\n" for row in rows[part::3]))
    return rows


def results(weir, query):
    weir.succeeds("run", weir.write("job.sql", ROWS + query), "--parallelism", 3)
    return [json.loads(line) for line in committed_lines(weir.folder / "out")]


def test_a_sort_that_spills_reaches_the_sink_in_order(weir, seed):
    rows = write_rows(weir, seed)
    rows.sort(key=lambda row: (row["word"] is None, row["word"] or "", -row["n"], row["id"]))
    assert results(weir, "SELECT * FROM t ORDER BY word NULLS LAST, n DESC, id OFFSET 7 ROWS") == rows[7:]


def test_one_partition_that_spills_has_frames_in_both_directions(weir, seed):
    numbers = [row["n"] for row in write_rows(weir, seed)]
    query = """SELECT SUM(n) OVER (ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS rest,
        LEAD(n, 5000) OVER (ORDER BY id) AS later, COUNT(*) OVER () AS total, tags FROM t ORDER BY id LIMIT 2000"""
    rests, later = list(accumulate(reversed(numbers)))[::-1], numbers[5000:] + [None] * 1000
    expected = [(rest, value, 6000) for rest, value in zip(rests[:2000], later, strict=True)]
    assert [(row["rest"], row["later"], row["total"]) for row in results(weir, query)] == expected


def test_the_shell_picks_the_mode_for_each_query(weir):
    script = """SET 'execution.runtime-mode' = 'automatic';
    CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen');
    SELECT n FROM (VALUES (2), (3), (1)) AS t (n) ORDER BY n DESC;
    SELECT n FROM ticks ORDER BY n;"""
    done = weir("sql", "--file", weir.write("script.sql", script))
    assert done.stdout.split() == ["n", "3", "2", "1"]
    assert "line 4" in done.stderr and "a stream can be sorted only by" in done.stderr


def test_the_benchmark_checks_a_small_sort(binary):
    subprocess.run([sys.executable, ROOT / "bench/sort", "--weir", binary, "--gib", "0.002"], check=True)

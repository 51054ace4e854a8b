"""Joins, subqueries and aggregates in batch mode, over random tables, against SQLite."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from harness import committed_lines, table

QUERIES = """
SELECT a.x, b.y, c.k FROM a, b, c WHERE a.k = c.x AND b.k = c.y AND b.x = 1
SELECT a.x, d.y FROM a, b, c, a d WHERE a.k = c.k AND b.k = d.k AND a.x < b.x AND c.y = 2 AND d.x = 1
SELECT a.y, b.y FROM a, b WHERE a.k = b.k AND a.x = 1 AND b.x = 2 OR a.k = b.k AND a.x = 3 AND b.y IS NULL
SELECT a.y, b.y FROM a LEFT JOIN b ON a.k = b.k AND (a.x = 1 AND b.x = 2 OR a.x = 3 AND b.x = 0)
SELECT a.k, c.k FROM a RIGHT JOIN c ON a.k < c.x
SELECT b.k, c.k FROM b FULL JOIN c ON b.k + c.k = 3
SELECT a.x, b.x FROM a, b WHERE a.k = b.k AND b.y + 1 IN (SELECT x FROM c WHERE k > 4)
SELECT k FROM a WHERE x NOT IN (SELECT x FROM b WHERE b.k = a.k)
SELECT k FROM a WHERE (k, x) NOT IN (SELECT k, x FROM c WHERE k IS NOT NULL)
SELECT k, CASE (x, y) IN (SELECT x, y FROM b WHERE b.k = a.k) WHEN TRUE THEN 1 WHEN FALSE THEN 0 END AS n FROM a
SELECT k FROM a WHERE k NOT IN (SELECT k FROM c WHERE x > 99) AND EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND x <> a.x)
SELECT a.k FROM a JOIN b ON a.k = b.k AND a.x * b.x <> 0 WHERE 6 / b.x IN (SELECT y FROM c)
SELECT a.k FROM a, b WHERE a.k = b.k AND (COALESCE(a.x * b.x, 0) <> 0 AND 6 / b.x > 2 OR a.x = 1 AND b.x = 1)
SELECT DISTINCT k FROM a ORDER BY a.k
SELECT k, (SELECT COUNT(*) FROM b WHERE x > 99) AS n FROM c
SELECT k FROM a WHERE 0 IN (SELECT COUNT(*) FROM c WHERE c.k = a.k)
SELECT k, (SELECT n + 1 FROM (SELECT COUNT(x) AS n FROM c WHERE c.k > a.k)) AS m FROM a
SELECT k, (SELECT COUNT(*) FROM c WHERE c.k = a.k HAVING COUNT(*) < 2) AS n FROM a
SELECT k, (SELECT u.x FROM (SELECT k, x FROM b UNION ALL SELECT -1, 7) u WHERE u.k = 0 * a.k - 1) AS n FROM a
SELECT x, COUNT(DISTINCT k) AS n, SUM(y) AS total FROM a GROUP BY x
SELECT COUNT(DISTINCT k) AS n, SUM(DISTINCT x) FILTER (WHERE y > 1) AS total, MAX(y) AS top FROM a
SELECT k, x FROM a INTERSECT SELECT k, x FROM b EXCEPT SELECT k, y FROM c
""".strip().splitlines()


@pytest.mark.parametrize(("parallelism", "cache"), [(1, "1 mb"), (3, "2 kb")])
def test_results_equal_those_of_sqlite(weir, seed, parallelism, cache):
    chance = random.Random(seed)
    script = ["SET 'execution.runtime-mode' = 'batch'", f"SET 'weir.cache-size' = '{cache}'"]
    files = "WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = '{}')"
    with closing(sqlite3.connect(":memory:")) as oracle:
        for name, size in {"a": 120, "b": 60, "c": 12}.items():
            rows = [[chance.choice([None, *range(spread)]) for spread in (15, 4, 4)] for _ in range(size)]
            for part in range(3):
                lines = [json.dumps(dict(zip("kxy", row, strict=True))) for row in rows[part::3]]
                weir.write(f"{name}/{part}.json", "\n".join(lines))
            script.append(f"CREATE TABLE {name} (k INT, x INT, y INT) {files.format(name)}")
            oracle.execute(f"CREATE TABLE {name} (k INT, x INT, y INT)")
            oracle.executemany(f"INSERT INTO {name} VALUES (?, ?, ?)", rows)
        expected = [Counter(oracle.execute(query)) for query in QUERIES]
    script += [f"CREATE TABLE q{n} {files.format(f'out/{n}')} AS {query}" for n, query in enumerate(QUERIES)]
    weir.succeeds("run", weir.write("job.sql", ";\n".join(script)), "--parallelism", parallelism)
    for number, query in enumerate(QUERIES):
        assert table(committed_lines(weir.folder / f"out/{number}")) == expected[number], query

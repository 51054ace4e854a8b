"""The connector `jdbc` against a real PostgreSQL, whose tables psql fills and reads."""

import json
import random
import re
import socket
import subprocess
import threading
from collections import Counter

import pytest
from harness import PATIENCE, committed_lines, files, table, wait_until
from postgres import PASSWORD, USER, Postgres
from shop import Shop

OFTEN = "SET 'execution.checkpointing.interval' = '100 ms'; SET 'execution.checkpointing.dir' = 'state';"
WATCHED = {"source.monitor-interval": "20 ms"}
PRINT = "CREATE TABLE shown WITH ('connector' = 'print') AS"


@pytest.fixture(scope="module")
def server():
    with Postgres() as server:
        yield server


@pytest.fixture
def db(server):
    server.start()
    server.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return server


def quoted(text):
    return "'" + str(text).replace("'", "''") + "'"


def jdbc(db, name, options=None):
    given = {"connector": "jdbc", "url": db.url, "username": USER, "password": PASSWORD, "table-name": name}
    pairs = (f"'{key}' = {quoted(value)}" for key, value in (given | (options or {})).items() if value is not None)
    return f"WITH ({', '.join(pairs)})"


def deliver(weir, name, rows):
    weir.write("in/.next", "".join(json.dumps(row) + "\n" for row in rows)).rename(weir.folder / f"in/{name}.json")


def run(weir, sql, *args):
    return weir.succeeds("run", weir.write("job.sql", sql), *args)


def output(weir):
    return table(committed_lines(weir.folder / "out"))


# The declared type, the stored type, a value in weir's SQL, and PostgreSQL's text of it.
TYPES = [
    ("BOOLEAN", "boolean", "TRUE", "true"),
    ("TINYINT", "smallint", "-128", "-128"),
    ("SMALLINT", "smallint", "32767", "32767"),
    ("INT", "integer", "-2147483647", "-2147483647"),
    ("BIGINT", "bigint", "9223372036854775807", "9223372036854775807"),
    ("FLOAT", "real", "0.1", "0.1"),
    ("DOUBLE", "float8", "'1.2345678901234567E300'", "1.2345678901234567e+300"),
    ("DOUBLE", "float8", "'NaN'", "NaN"),
    ("DOUBLE", "float8", "'-Infinity'", "-Infinity"),
    ("DECIMAL(38, 9)", "numeric", f"'{'9' * 29}.000000001'", f"{'9' * 29}.000000001"),
    ("STRING", "varchar(9)", "'å\"\\😀'", 'å"\\😀'),
    ("STRING", "uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("STRING", "jsonb", "'{\"a\":[1]}'", '{"a": [1]}'),
    ("STRING", "mood", "'glad'", "glad"),
    ("BYTES", "bytea", f"x'{'00ff' * 50}'", "\\x" + "00ff" * 50),
    ("DATE", "date", "'0001-02-03'", "0001-02-03"),
    ("TIME(3)", "time", "TIME '23:59:58.125'", "23:59:58.125"),
    ("TIMESTAMP(6)", "timestamp", "'1969-12-31 23:59:59.123456'", "1969-12-31 23:59:59.123456"),
    ("TIMESTAMP_LTZ(3)", "timestamptz", "'2024-06-01 12:00:00.5'", "2024-06-01 12:00:00.5+00"),
    ("ARRAY<INT>", "integer[]", "ARRAY[1, NULL, 3]", "{1,NULL,3}"),
    ("ARRAY<STRING>", "mood[]", "ARRAY['sad', 'glad']", "{sad,glad}"),
    ("ARRAY<STRING>", "text[]", "ARRAY['a,b', 'NULL', '']", '{"a,b","NULL",""}'),
    ("ARRAY<BYTES>", "bytea[]", "ARRAY[x'01', x'02']", '{"\\\\x01","\\\\x02"}'),
    ("ARRAY<TIMESTAMP_LTZ(3)>", "timestamptz[]", "ARRAY[TO_TIMESTAMP_LTZ(0, 3)]", '{"1970-01-01 00:00:00+00"}'),
]


def test_every_type_is_written_and_read(weir, db):
    declared, stored = (", ".join(f"c{n} {kind[side]}" for n, kind in enumerate(TYPES)) for side in (0, 1))
    db.sql(f"CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TABLE a (id int, {stored}); CREATE TABLE b (LIKE a)")
    tables = "".join(f"CREATE TABLE {name} (id INT, {declared}) {jdbc(db, name)};" for name in "ab")
    values = ", ".join(f"CAST({value} AS {kind})" for kind, _, value, _ in TYPES)
    run(weir, f"{tables} INSERT INTO a SELECT 1, {values}")
    run(weir, f"{tables} INSERT INTO a (id) VALUES (2)")
    run(weir, f"{tables} INSERT INTO b SELECT * FROM a")
    texts = ", ".join(f"c{n}::text" for n in range(len(TYPES)))
    for name in "ab":
        expected = [tuple(kind[3] for kind in TYPES), (None,) * len(TYPES)]
        assert db.rows(f"SELECT {texts} FROM {name} ORDER BY id") == expected
    assert run(weir, f"{tables} {PRINT} SELECT 7 AS n FROM a") == "+I[7]\n" * 2


@pytest.mark.parametrize("name", ['public."Odd ""t""; --"', 'Odd "t"; --'])
def test_names_and_values_are_never_taken_for_sql(weir, db, name):
    stored = '"Odd ""t""; --"'
    db.sql(f'CREATE TABLE {stored} ("a""); --" text PRIMARY KEY, userid int, "Select" text, r int, t int DEFAULT 7)')
    texts = ["'); DROP TABLE x; --", '"', "\\", "$1", "a\nb\r\t", "", "null"]
    deliver(weir, 1, [{"k": text, "n": n} for n, text in enumerate(texts)])
    tables = f"""
    CREATE TABLE given (k STRING, n INT, seen AS PROCTIME()) {files("in")};
    CREATE TABLE odd (`a"); --` STRING PRIMARY KEY NOT ENFORCED, userId INT, `Select` STRING, r INT) {jdbc(db, name)};
    """
    run(weir, f"{tables} INSERT INTO odd SELECT k, n, k, n FROM given")
    assert db.rows(f"SELECT * FROM {stored} ORDER BY userid") == [(k, n, k, n, 7) for n, k in enumerate(texts)]
    query = 'SELECT o.`Select`, userId FROM given JOIN odd FOR SYSTEM_TIME AS OF seen AS o ON k = o.`a"); --`'
    run(weir, f"{tables} CREATE TABLE o {files('out')} AS {query}")
    assert output(weir) == {(k, n): 1 for n, k in enumerate(texts)}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT k, SUM(n) FROM given GROUP BY k HAVING MOD(SUM(n), 3) <> 0",
        # The key of this result is not that of the table, so the planner keeps each key's rows.
        "SELECT MOD(total, 1000), total FROM (SELECT k + 1000 * SUM(n) AS total FROM given GROUP BY k)"
        " WHERE MOD(total / 1000, 3) <> 0",
    ],
    ids=["by key", "materialised"],
)
def test_upserts_and_deletes_are_exact_through_kills_and_an_outage(weir, db, query):
    db.sql("CREATE TABLE sums (k int PRIMARY KEY, total int)")
    script = f"""{OFTEN} SET 'weir.batch-rows' = '16';
    CREATE TABLE given (k INT, n INT) {files("in", options=WATCHED)};
    CREATE TABLE sums (k INT PRIMARY KEY NOT ENFORCED, total INT) {jdbc(db, "sums")};
    INSERT INTO sums {query}"""
    job, draw, sums = weir.write("job.sql", script), random.Random(1), Counter()
    materialised = "Materialize" in weir.succeeds("explain", job)
    assert materialised == ("HAVING" not in query)

    def feed(name):
        rows = [{"k": draw.randrange(150), "n": draw.randrange(1, 9)} for _ in range(600)]
        for row in rows:
            sums[row["k"]] += row["n"]
        deliver(weir, name, rows)

    def is_exact():
        expected = [(k, k + 1000 * total if materialised else total) for k, total in sorted(sums.items()) if total % 3]
        return db.rows("SELECT * FROM sums ORDER BY k") == expected

    def start(parallelism):
        return weir.start("run", job, "--parallelism", parallelism)

    for n in range(4):
        before = db.rows("SELECT * FROM sums")
        feed(n)
        process = start(1 + n % 3)
        wait_until(lambda before=before: db.rows("SELECT * FROM sums") != before, "a write")
        process.kill()
        process.wait()
    feed(4)
    process = start(2)
    wait_until(is_exact, "the sums")
    db.stop()
    feed(5)
    wait_until(lambda: "ConnectionFailing" in weir.read("stderr"), "a warning")
    db.start()
    wait_until(is_exact, "the sums of the outage")
    weir.stop(process)
    assert is_exact()


@pytest.mark.parametrize("key", [", PRIMARY KEY (day, name)", ""], ids=["by key", "by offset"])
def test_a_scan_goes_on_exactly_after_a_kill_and_an_outage(weir, db, key):
    count, copies = 6000, 1 if key else 2
    # The rows are wide so that the sockets cannot hold them all.
    db.sql(f"""CREATE TABLE t (id int, name text, day date, pad text {key});
        INSERT INTO t SELECT n, md5(n::text), date '2024-01-01' + n % 40, repeat('x', 5000)
        FROM generate_series(1, {count}) n, generate_series(1, {copies}) c""")
    script = f"""{OFTEN} SET 'weir.batch-rows' = '50';
    CREATE TABLE t (id INT, pad STRING) {jdbc(db, "t")};
    CREATE TABLE o (id INT) {files("out")};
    CREATE TABLE brake (id INT, pad STRING) WITH ('connector' = 'print');
    EXECUTE STATEMENT SET BEGIN INSERT INTO o SELECT id FROM t; INSERT INTO brake SELECT * FROM t; END;"""
    command = "run", weir.write("job.sql", script), "--parallelism", 1

    def run_until_more_is_committed():
        """The job gets only as far as its printed rows are read."""
        process, before = weir.start(*command, stdout=subprocess.PIPE), len(output(weir))
        wait_until(lambda: process.stdout.read(250_000) and len(output(weir)) > before, "a checkpoint")
        return process

    process = run_until_more_is_committed()
    process.kill()
    process.communicate()
    assert len(output(weir)) < count
    process = run_until_more_is_committed()
    db.stop()
    threading.Thread(target=process.stdout.read, daemon=True).start()
    wait_until(lambda: "ConnectionFailing" in weir.read("stderr"), "a warning")
    db.start()
    assert process.wait(PATIENCE) == 0, weir.read("stderr")
    assert output(weir) == {(n,): copies for n in range(1, count + 1)}


@pytest.mark.parametrize(
    "kind, value", [("numeric", "n / 4.0"), ("timestamp", "timestamp 'epoch' + n * interval '250 microseconds'")]
)
def test_partitions_cover_their_bounds_without_a_gap(weir, db, kind, value):
    db.sql(f"CREATE TABLE t (id int, x {kind}); INSERT INTO t SELECT n, {value} FROM generate_series(-99, 99) n")
    bounds = {"column": "x", "num": 7, "lower-bound": -5, "upper-bound": 20}
    source = jdbc(db, "T", {f"scan.partition.{key}": value for key, value in bounds.items()})
    run(weir, f"CREATE TABLE t (id INT) {source}; CREATE TABLE o {files('out')} AS SELECT * FROM t", "--parallelism", 3)
    assert output(weir) == {(n,): 1 for n in range(-20, 81)}


def test_a_lookup_finds_all_the_rows_of_each_key(weir, db):
    db.sql("""CREATE TABLE d (k int, u uuid, v int);
        INSERT INTO d SELECT n % 900, md5((n % 900)::text)::uuid, n FROM generate_series(1, 1200) n""")
    stored = db.rows("SELECT * FROM d")
    uuids = {k: u for k, u, _ in stored} | {3: "no uuid", 4: "a\0b", 5: None}
    given = [{"id": n, "k": n % 1000 or None, "u": uuids.get(n % 1000)} for n in range(3000)]
    deliver(weir, 1, given)
    script = f"""
    CREATE TABLE given (id INT, k INT, u STRING, seen AS PROCTIME()) {files("in")};
    CREATE TABLE d (k INT, u STRING, v INT) {jdbc(db, "d")};
    CREATE TABLE o {files("out")} AS
    SELECT id, v FROM given g LEFT JOIN d FOR SYSTEM_TIME AS OF seen ON g.k = d.k AND g.u = d.u"""
    run(weir, script, "--parallelism", 2)
    found = {row["id"]: [v for k, u, v in stored if (k, u) == (row["k"], row["u"])] for row in given}
    assert output(weir) == {(n, v): 1 for n, values in found.items() for v in values or [None]}


def test_keys_that_are_equal_only_in_the_database_make_one_row(weir, db):
    db.sql("CREATE TABLE t (k uuid PRIMARY KEY, v int)")
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    deliver(weir, "a", [{"k": key, "v": 1}, {"k": key.upper(), "v": 2}])
    script = f"""CREATE TABLE t (k STRING PRIMARY KEY NOT ENFORCED, v INT) {jdbc(db, "t")};
        CREATE TABLE given (k STRING PRIMARY KEY NOT ENFORCED, v INT) {files("in")};
        INSERT INTO t SELECT * FROM given;"""
    run(weir, script)
    assert "+I[2]" in run(weir, f"CREATE TABLE t (v INT) {jdbc(db, 't')}; {PRINT} SELECT v FROM t;")


PARTIAL = {"lookup.cache": "PARTIAL", "lookup.partial-cache.max-rows": 10}


@pytest.mark.parametrize(
    "options, later",
    [
        ({}, ["new", "new"]),
        (PARTIAL, ["old", None]),
        (PARTIAL | {"lookup.partial-cache.cache-missing-key": "false"}, ["old", "new"]),
        (PARTIAL | {"lookup.partial-cache.expire-after-write": "1 ms"}, ["new", "new"]),
        ({"lookup.cache.max-rows": 10, "lookup.cache.ttl": "1 h"}, ["old", None]),
    ],
)
def test_a_cache_answers_for_the_database(weir, db, options, later):
    db.sql("CREATE TABLE d (k int, v text); INSERT INTO d VALUES (0, 'old')")
    script = f"""{OFTEN}
    CREATE TABLE given (id INT, k INT, seen AS PROCTIME()) {files("in", options=WATCHED)};
    CREATE TABLE d (k INT, v STRING) {jdbc(db, "d", options)};
    CREATE TABLE o {files("out")} AS SELECT id, v FROM given g LEFT JOIN d FOR SYSTEM_TIME AS OF seen ON g.k = d.k"""
    process = weir.start("run", weir.write("job.sql", script), "--parallelism", 1)
    for first in (0, 2):
        deliver(weir, first, [{"id": first + k, "k": k} for k in (0, 1)])
        wait_until(lambda first=first: len(output(weir)) == first + 2, "the rows")
        db.sql("DELETE FROM d; INSERT INTO d VALUES (0, 'new'), (1, 'new')")
    weir.stop(process)
    assert output(weir) == dict.fromkeys(enumerate(["old", None, *later]), 1)


@pytest.mark.parametrize(
    "host, parameters, expected",
    [
        ("127.0.0.1", "sslmode=disable", "+I[false, weir, weir]"),
        ("127.0.0.1", "ApplicationName=a+b&reWriteBatchedInserts=true", "+I[true, weir, a b]"),
        ("127.0.0.1", "ssl=true&sslrootcert=@/ca.pem", "+I[true, weir, weir]"),
        ("127.0.0.1", "ssl=true", "certificate verify failed"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=@/client.pem", "certificate verify failed"),
        ("127.0.0.1", "sslmode=require&sslrootcert=@/client.pem", "certificate verify failed"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=@/absent.pem", "'sslrootcert'"),
        ("localhost", "sslmode=verify-ca&sslrootcert=@/ca.pem", "+I[true, weir, weir]"),
        ("localhost", "sslmode=verify-full&sslrootcert=@/ca.pem", "hostname mismatch"),
        ("127.0.0.1", "sslmode=require&user=certified&sslcert=@/client.pem&sslkey=@/client.key", "+I[true, certified,"),
        ("127.0.0.1", "user=certified&sslcert=@/client.pem&sslkey=client.pk8&sslpassword=open", "+I[true, certified,"),
        ("127.0.0.1", "user=certified&sslcert=@/client.pem&sslkey=client.pk8", "'sslpassword'"),
    ],
)
def test_tls(weir, db, host, parameters, expected):
    db.sql("""DROP SCHEMA IF EXISTS other CASCADE; CREATE SCHEMA other; CREATE VIEW other.me AS
        SELECT ssl, usename, application_name FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE pid = pg_backend_pid()""")
    encrypt = f"openssl pkcs8 -topk8 -in {db.folder}/client.key -outform DER -out client.pk8 -passout pass:open"
    subprocess.run(encrypt.split(), cwd=weir.folder, check=True)
    url = f"{db.url.replace(db.host, host)}?currentSchema=other&{parameters.replace('@', str(db.folder))}"
    me = f"CREATE TABLE me (ssl BOOLEAN, usename STRING, application_name STRING) {jdbc(db, 'me', {'url': url})}"
    outcome = weir.succeeds if expected.startswith("+I") else weir.fails
    assert expected in outcome("run", weir.write("job.sql", f"{me}; {PRINT} SELECT * FROM me"))


WRITE, READ = "INSERT INTO t VALUES (1, 'four')", f"{PRINT} SELECT * FROM t"


@pytest.mark.parametrize(
    "columns, options, statement, expected",
    [
        ("k INT, v STRING", {"password": "hunter2"}, WRITE, "password authentication failed.*'password'"),
        ("k INT, v STRING", {"url": "{url}?password=hunter2"}, READ, "password authentication failed"),
        ("k INT, v STRING", {"url": "{url}?password=a&hunter2"}, READ, "%26"),
        ("k INT, v STRING", {"url": "jdbc:postgresql://weir:hunter2@127.0.0.1/x"}, READ, "not before the host"),
        ("k INT, v STRING", {"url": "{url}?password=a&hunter2=b"}, READ, "%26"),
        ("k INT, v STRING", {"url": "{url};password=hunter2"}, READ, "must follow"),
        ("k INT, v STRING", {"lookup.partial-cache.max-rows": 5}, READ, "'PARTIAL'"),
        ("k INT, v STRING", {"url": "jdbc:mysql://127.0.0.1/x"}, READ, "'mysql' is not supported"),
        ("k INT, v STRING", {"url": "{url}?gssEncMode=require"}, READ, "'gssEncMode' is not supported"),
        ("k INT, v STRING", {"table-name": "(SELECT 1) x"}, READ, "no such table"),
        ("k INT, v STRING", {"scan.partition.num": 2}, READ, "'scan.partition.column' is required"),
        ("k INT, v STRING", {"lookup.cache": "FULL"}, READ, "'NONE' or 'PARTIAL'"),
        ("k INT, v STRING", {}, WRITE, "table 't' in PostgreSQL at .*too long"),
        ("k INT, w STRING", {}, WRITE, "no column `w`.*k, v"),
        ("k INT PRIMARY KEY NOT ENFORCED, v STRING", {}, WRITE, "unique index"),
        ("k INT, v STRING", {}, "INSERT INTO t SELECT k, MAX(v) FROM t GROUP BY k", "append-only"),
        ("k TINYINT", {}, READ, 'column `k`: cannot read "300" as TINYINT'),
        ("k DECIMAL(2, 0)", {}, READ, "overflow"),
        ("k MAP<STRING, INT>", {}, READ, "cannot hold column `k`"),
    ],
)
def test_a_mistake_is_named_and_no_password_is_shown(weir, db, columns, options, statement, expected):
    db.sql("CREATE DOMAIN short AS varchar(3); CREATE TABLE t (k int, v short); INSERT INTO t VALUES (300, 'a')")
    options = {key: str(value).format(url=db.url) for key, value in options.items()}
    job = weir.write("job.sql", f"CREATE TABLE t ({columns}) {jdbc(db, 't', options)}; {statement}")
    error = weir.fails("run", job)
    assert re.search(expected, error), error
    assert "hunter2" not in error and PASSWORD not in error


def test_the_next_host_is_tried_when_one_does_not_answer(weir, db):
    db.sql("CREATE TABLE t (k int PRIMARY KEY); INSERT INTO t VALUES (1)")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = db.url.replace("//", f"//127.0.0.1:{mute.getsockname()[1]},") + "?connectTimeout=1"
        target = f"CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED) {jdbc(db, 't', {'url': url})}"
        run(weir, f"{target}; INSERT INTO t VALUES (1), (2)")
    assert db.rows("SELECT k FROM t ORDER BY k") == [(1,), (2,)]


def test_an_outage_longer_than_the_timeout_restarts_the_job_and_loses_no_row(weir, db):
    db.sql("CREATE TABLE t (k int)")
    script = f"""{OFTEN}
    CREATE TABLE given (k INT) {files("in", options=WATCHED)};
    CREATE TABLE t (k INT) {jdbc(db, "t", {"connection.max-retry-timeout": "1 s"})};
    INSERT INTO t SELECT * FROM given"""
    deliver(weir, 1, [{"k": 1}])
    process = weir.start("run", weir.write("job.sql", script))
    wait_until(lambda: db.rows("SELECT k FROM t"), "a row")
    db.stop()
    deliver(weir, 2, [{"k": 2}])
    wait_until(lambda: "TaskFailed" in weir.read("stderr"), "a restart")
    db.start()
    wait_until(lambda: db.rows("SELECT DISTINCT k FROM t ORDER BY k") == [(1,), (2,)], "both rows")
    weir.stop(process)


def test_planning_needs_neither_a_server_nor_variables(weir, db):
    options = {"url": "${URL}", "password": "${PASSWORD}", "driver": "org.postgresql.Driver", "sink.max-retries": 3}
    options |= {f"scan.partition.{key}": "${PART}" for key in ("column", "num", "lower-bound", "upper-bound")}
    job = f"CREATE TABLE t (k INT) {jdbc(db, 't', options)}; INSERT INTO t SELECT * FROM t"
    weir.succeeds("validate", weir.write("job.sql", job))
    misspelt = weir.write("job.sql", job.replace("username", "usrname"))
    assert "did you mean 'username'" in weir.fails("validate", misspelt)


def test_the_enrich_example(weir, db, kafka):
    shop = Shop(kafka, db)
    weir.env["POSTGRES_PASSWORD"] = PASSWORD
    manifest = shop.manifest.replace("s3://weir/checkpoints", f"file://{weir.folder}/state")
    job = weir.write("enrich.yaml", manifest)
    for _ in range(2):
        process = weir.start("run", job)
        shop.trade(500)
        wait_until(shop.is_exact, "the orders")
        weir.stop(process)


def test_a_batch_job_scans_looks_up_and_writes_final_results(weir, db):
    db.sql("CREATE TABLE sales AS SELECT n % 3 AS item, n FROM generate_series(1, 9) AS n")
    db.sql("CREATE TABLE names AS SELECT item, 'item ' || item AS name FROM generate_series(0, 2) AS item")
    db.sql("CREATE TABLE totals (name text, total integer)")
    script = f"""SET 'execution.runtime-mode' = 'batch';
        CREATE TABLE sales (item INT, n INT, seen AS PROCTIME()) {jdbc(db, "sales")};
        CREATE TABLE names (item INT, name STRING) {jdbc(db, "names")};
        CREATE TABLE totals (name STRING, total INT) {jdbc(db, "totals")};
        INSERT INTO totals SELECT name, SUM(n) FROM sales AS s
        JOIN names FOR SYSTEM_TIME AS OF s.seen AS d ON s.item = d.item GROUP BY name;"""
    run(weir, script, "-p", 3, "--slots", 1)
    run(weir, f"""CREATE TABLE totals (name STRING, total INT) {jdbc(db, "totals")};
        CREATE TABLE copy {files("out")} AS SELECT * FROM totals;""")
    assert output(weir) == {("item 0", 18): 1, ("item 1", 12): 1, ("item 2", 15): 1}

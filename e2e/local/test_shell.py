"""`weir sql`, through a terminal, a file and a pipe."""

import json
import re
import subprocess

import pytest
from harness import PATIENCE, committed_lines, wait_until
from terminal import Terminal

NUMBERS = """CREATE TABLE numbers (amount INT) WITH ('connector' = 'datagen',
'fields.amount.kind' = 'sequence', 'fields.amount.start' = '1', 'fields.amount.end' = '100');"""
TICKS = "CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '20');"
SUMS = "SELECT MOD(amount, 2) AS odd, SUM(amount) AS total FROM numbers GROUP BY MOD(amount, 2);"
CHANGELOG = "SET 'sql-client.execution.result-mode' = 'changelog';"
OUT = "WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'json')"


@pytest.fixture
def shell(weir):
    weir.write("tables.sql", NUMBERS + TICKS)
    with Terminal(weir, "sql", "--init", "tables.sql") as terminal:
        yield terminal


def piped(weir, script):
    command = [weir.binary, "sql"]
    return subprocess.run(
        command, input=script, cwd=weir.folder, env=weir.env, capture_output=True, text=True, timeout=PATIENCE
    )


def results(weir, script):
    done = piped(weir, script)
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split("\t") for line in done.stdout.splitlines()]


def test_a_table_updates_in_place_and_ctrl_c_ends_only_the_query(shell, weir):
    shell.enter("SET 'execution.checkpointing.dir' = 'checkpoints';")
    shell.type("SELECT COUNT(*) AS seen\rFROM ticks;\r")
    first = int(shell.sees(r"\| (\d+) +\|")[1])
    wait_until(lambda: int(shell.sees(r"\| (\d+) +\|")[1]) > first, "an update")
    shell.process.sendintr()
    screen = shell.prompts()
    assert "stopped with 1 row" in screen and "WARN" not in screen
    assert len(shell.rows()) == 2

    assert "2 rows" in shell.enter(SUMS)
    assert sorted(shell.rows()) == [["0", "2550"], ["1", "2500"], ["odd", "total"]]
    assert not (weir.folder / "checkpoints").exists()
    shell.type("\x04")
    assert shell.exit_status() == 0


def test_a_changelog_shows_each_change(shell):
    shell.enter(CHANGELOG)
    shell.type("SELECT COUNT(*) AS seen FROM ticks;\r")
    shell.sees(r"\| \+I \| (\d+) +\|\n\| -U \| \1 +\|\n\| \+U \|")
    shell.process.sendintr()
    assert re.search(r"stopped with \d+ changes", shell.prompts())


def test_a_table_holds_only_its_newest_rows(shell):
    shell.enter("SET 'sql-client.execution.max-table-result.rows' = '2';")
    assert "the newest 2 of 100 rows" in shell.enter("SELECT * FROM numbers;")
    assert shell.rows() == [["amount"], ["99"], ["100"]]


def test_control_characters_never_reach_the_terminal(shell):
    shell.enter("SELECT CHR(27) || ']0;title' || CHR(7) || CHR(10) AS text;")
    assert shell.rows() == [["text"], [r"\u{1b}]0;title\u{7}\n"]]
    assert "\x1b]0;" not in shell.written


def test_a_mistake_leaves_the_session_as_it_was(shell):
    assert "error: line 1, column 15" in shell.enter("SELECT * FROM nmbers;")
    assert "error:" in shell.enter(f"CREATE TABLE copy {OUT} AS SELECT 1 / (amount - 50) AS x FROM numbers;")
    shell.type("DROP TABLE ticks\x03")
    shell.sees(r"\nweir>$")
    shell.enter("SHOW TABLES;")
    assert shell.rows() == [["table name"], ["numbers"], ["ticks"]]


def test_tab_completes_and_keys_edit(shell):
    # Ctrl-A goes back to the start, where the table is known.
    shell.enter(" FROM num\t;\x01SELE\t CHAR_L\t(CAST(MAX(amo\t) AS STRING)) AS digits")
    shell.sees(r"SELECT CHAR_LENGTH\(CAST\(MAX\(amount\) AS STRING\)\) AS digits FROM numbers;")
    assert shell.rows() == [["digits"], ["3"]]


def test_the_history_outlasts_the_session_but_keeps_no_secret(shell, weir):
    shell.enter("SHOW CATALOGS;")
    shell.enter("CREATE TABLE t (a INT) WITH ('connector' = 'jdbc', 'password' = 'hunter2');")
    shell.type("quit\r")
    assert shell.exit_status() == 0
    assert "hunter2" not in weir.read(".local/state/weir/history")
    with Terminal(weir, "sql") as again:
        again.enter("\x1b[A\x1b[A")
        assert again.rows() == [["catalog name"], ["default_catalog"]]


def test_ctrl_c_commits_an_insert_and_sigterm_ends_the_shell(shell, weir):
    shell.type(f"CREATE TABLE copy {OUT} AS SELECT * FROM ticks;\r")
    shell.sees(r"[1-9]\d* rows/s")
    shell.process.sendintr()
    assert "stopped at a checkpoint" in shell.prompts()
    assert committed_lines(weir.folder / "out")
    shell.process.kill(15)
    assert shell.exit_status() == 143


def test_a_file_runs_each_statement_in_turn(weir):
    insert = "INSERT INTO copy SELECT * FROM numbers WHERE amount"
    script = f"""{NUMBERS} CREATE TABLE copy (amount INT) {OUT}; -- a comment; it's no statement
        EXECUTE STATEMENT SET BEGIN {insert} = 1; {insert} = 2; END;
        {insert} = 3;
        SET parallelism.default = 2;
        SELECT SUM(amount) AS total, ';' AS mark FROM copy"""
    assert weir.succeeds("sql", "-f", weir.write("report.sql", script)) == "total\tmark\n6\t;\n"
    assert sorted(json.loads(line)["amount"] for line in committed_lines(weir.folder / "out")) == [1, 2, 3]


def test_a_pipe_gets_plain_results(weir):
    values = "SELECT 'a' || CHR(9) AS a, CAST(NULL AS INT) AS b, x'01ff' AS c, ARRAY[1.5] AS d, NULL AS e;"
    assert results(weir, values) == [list("abcde"), [r"a\t", "<NULL>", "x'01ff'", "[1.5]", "<NULL>"]]
    assert results(weir, CHANGELOG + "VALUES (1);")[1:] == [["+I", "1"]]


def test_the_first_error_ends_a_script(weir):
    done = piped(weir, "SHOW CATALOGS;\n\nSHOW VIEWS; SELECT * FROM nowhere;\nSHOW DATABASES;")
    assert (done.returncode, done.stdout) == (1, "catalog name\ndefault_catalog\nview name\n")
    assert "line 3, column 27: there is no table or view `nowhere`" in done.stderr
    done = piped(weir, f"{NUMBERS} SET 'sql-client.execution.max-table-result.rows' = '1'; {SUMS}")
    assert (done.returncode, done.stdout) == (1, "")
    assert "max-table-result.rows" in done.stderr


def test_a_table_is_described_without_its_secrets(weir):
    weir.env["OWNER"] = "somebody"
    declared = """CREATE TABLE `t` (
  `id` INT,
  `ts` TIMESTAMP(3),
  `mark` AS TRIM(' it''s '),
  WATERMARK FOR `ts` AS ts - INTERVAL '5' SECOND,
  PRIMARY KEY (`id`) NOT ENFORCED
) WITH (
  'connector' = 'jdbc',
  'username' = '${OWNER}',
  'password' = 'pw'
);
"""
    assert piped(weir, declared + "SHOW CREATE TABLE t;").stdout == declared.replace("'pw'", "'******'")
    assert results(weir, declared + "DESCRIBE t;")[1:] == [
        ["id", "INT", "FALSE", "PRI(id)", "", ""],
        ["ts", "TIMESTAMP(3) *ROWTIME*", "TRUE", "", "", "ts - INTERVAL '5' SECOND"],
        ["mark", "STRING", "TRUE", "", "AS TRIM(' it''s ')", ""],
    ]


def test_show_and_explain(weir):
    script = f"{NUMBERS} CREATE VIEW v AS SELECT * FROM numbers; SHOW VIEWS; SHOW TABLES NOT LIKE 'v';"
    assert results(weir, script) == [["view name"], ["v"], ["table name"], ["numbers"]]
    assert results(weir, "SHOW FUNCTIONS LIKE 'UPP%';") == [["function name"], ["UPPER"]]
    assert "Source numbers" in piped(weir, f"{NUMBERS} EXPLAIN {SUMS}").stdout

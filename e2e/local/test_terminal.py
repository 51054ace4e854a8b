"""What the other commands show a person: progress, examples and completions."""

import re
import subprocess

from terminal import Terminal

JOB = """SET 'execution.checkpointing.interval' = '300 ms';
SET 'weir.source.rate-limit' = '1000 / 100 ms';
CREATE TABLE ticks (ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'ticks.csv', 'format' = 'csv');
CREATE TABLE sorted WITH ('connector' = 'blackhole') AS SELECT * FROM ticks ORDER BY ts;"""


def job(weir, rows):
    weir.write("ticks.csv", "2026-03-01 12:00:05\n" * rows)
    return weir.write("job.sql", JOB).name


def test_a_run_shows_its_progress_on_a_terminal(weir):
    with Terminal(weir, "run", job(weir, rows=500_000)) as terminal:
        terminal.sees(r"dashboard: http://127\.0\.0\.1:\d+/")
        terminal.sees(r"░ +[1-4]?[1-9]% +[1-9][\d,]* rows/s \| watermark 2026-03-01 12:00:04 \| checkpoint \d+")
        terminal.process.sendintr()
        assert terminal.exit_status() == 130


def test_a_run_is_quiet_in_a_pipe(weir):
    done = weir("run", job(weir, rows=15_000))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_every_command_has_examples(weir):
    commands = set(re.findall(r"^  ([a-z]+)  ", weir.succeeds("--help"), re.MULTILINE)) - {"help"}
    assert {"run", "sql", "completions"} <= commands
    for command in [*commands, "savepoint take", "savepoint delete"]:
        assert f"weir {command}" in weir.succeeds(*command.split(), "--help").partition("Examples:")[2]


def test_bash_completes_a_flag(weir):
    ask = 'COMP_WORDS=(weir run --par); COMP_CWORD=2; _weir weir --par run; echo "${COMPREPLY[@]}"'
    script = weir.succeeds("completions", "bash") + ask
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout == "--parallelism\n"

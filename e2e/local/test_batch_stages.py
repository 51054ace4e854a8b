"""A batch job's stages: on few slots, through the death of a process, and on a full disk."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import PATIENCE, children_of, committed_lines, files, table, wait_until

BATCH = "SET 'execution.runtime-mode' = 'batch';\n"
STARTED = re.compile(r'starting a task stage=(\d+) subtask=(\d+) .*task_manager="?([\w-]+)')


def numbers(name, count, per_second=10**9, column=""):
    return f"""CREATE TABLE {name} (id INT{column}) WITH ('connector' = 'datagen', 'rows-per-second' = '{per_second}',
        'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{count}');\n"""


def sink(name, query):
    return f"CREATE TABLE {name} {files(f'out/{name}')} AS {query};\n"


def joined(weir, seconds):
    """The second source takes so long. The first one's copy is written by then."""
    tables = numbers("quick", 5000) + numbers("slow", 600, int(600 / seconds))
    sums = "SELECT q.id % 7 AS rest, SUM(s.id) AS total FROM quick q JOIN slow s ON q.id = s.id GROUP BY q.id % 7"
    settings = BATCH + "SET 'execution.checkpointing.dir' = 'checkpoints';\n"
    weir.env["WEIR_LOG"] = "info"
    return weir.write("job.sql", settings + tables + sink("copy", "SELECT * FROM quick") + sink("sums", sums))


def assert_exact(weir):
    assert table(committed_lines(weir.folder / "out/copy")) == {(id,): 1 for id in range(1, 5001)}
    sums = {(rest, sum(id for id in range(1, 601) if id % 7 == rest)): 1 for rest in range(7)}
    assert table(committed_lines(weir.folder / "out/sums")) == sums


def starts(weir):
    """The stage, the subtask and the TaskManager of each."""
    return STARTED.findall(weir.read("stderr"))


def start_in_the_slow_stage(weir, *flags):
    process = weir.start("run", joined(weir, seconds=5), "--parallelism", 2, *flags)
    wait_until(lambda: sum(stage == "1" for stage, _, _ in starts(weir)) == 2, "the slow stage")
    return process


@pytest.mark.parametrize("task_managers", [0, 2])
def test_one_slot_runs_tasks_of_any_parallelism_and_a_second_run_writes_nothing(weir, task_managers):
    command = ["run", joined(weir, seconds=0.01), "--parallelism", 5, "--slots", 1, "--task-managers", task_managers]
    for _ in range(2):
        weir.succeeds(*command)
        assert_exact(weir)


def test_a_killed_task_manager_costs_only_its_own_tasks(weir):
    process = start_in_the_slow_stage(weir, "--task-managers", 2)
    before = starts(weir)
    victim = next(host for _, _, host in before if host != before[0][2])
    (pid,) = [pid for pid in children_of(process) if victim.encode() in Path(f"/proc/{pid}/environ").read_bytes()]
    os.kill(pid, signal.SIGKILL)
    assert process.wait(PATIENCE) == 0, weir.read("stderr")
    assert_exact(weir)
    counts = Counter((stage, subtask) for stage, subtask, _ in starts(weir))
    assert {task for task, count in counts.items() if count > 1} == {it[:2] for it in before if it[2] == victim}


@pytest.mark.parametrize(("how", "status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_job_that_is_ended_commits_nothing_and_starts_over(weir, how, status):
    process = start_in_the_slow_stage(weir)
    process.send_signal(how)
    assert process.wait(PATIENCE) == status
    assert committed_lines(weir.folder / "out") == []
    weir.succeeds("run", joined(weir, seconds=0.01), "--parallelism", 3)
    assert_exact(weir)
    assert not list((weir.folder / "out").rglob("*inprogress*"))


@pytest.mark.parametrize("small", ["tmp", "out/sorted"])
def test_a_full_disk_fails_the_job_and_commits_nothing(weir, small):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    tables = numbers("few", 10) + numbers("many", 100_000, column=", text STRING")
    sinks = sink("first", "SELECT * FROM few") + sink("sorted", "SELECT * FROM many ORDER BY text")
    weir.write("job.sql", BATCH + tables + sinks)
    (weir.folder / small).mkdir(parents=True, exist_ok=True)
    shell = 'mount -t tmpfs -o size=2m tmpfs "$0" && "$@"; status=$?; find out -name "part-*"; exit $status'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", shell, small, weir.binary, "run", "job.sql", "-p2"]
    done = subprocess.run(command, cwd=weir.folder, env=weir.env, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    assert "No space left on device" in done.stderr and small in done.stderr
    assert done.stderr.count("No space left") == 1, "it is not tried again"


def test_what_the_modes_refuse(weir):
    endless = "CREATE TABLE ticks (id INT) WITH ('connector' = 'datagen');\n" + sink("copy", "SELECT * FROM ticks")
    assert "table `ticks` has no end" in weir.fails("run", weir.write("job.sql", BATCH + endless))
    assert "needs as many slots" in weir.fails("run", weir.write("job.sql", endless), "-p", 2, "--slots", 1)
    staged = numbers("few", 10) + sink("first", "SELECT * FROM few") + sink("second", "SELECT * FROM first")
    assert "reads table `first`, which an earlier" in weir.fails("run", weir.write("job.sql", BATCH + staged))


def test_a_limit_stops_a_source_unless_another_query_reads_on(weir):
    tables = numbers("vast", 2 * 10**9) + numbers("many", 50_000)
    sinks = sink("a", "SELECT * FROM vast WHERE id > 9 LIMIT 3") + sink("b", "SELECT * FROM many LIMIT 3")
    sinks += sink("c", "SELECT APPROX_COUNT_DISTINCT(id / 2) AS n FROM many")
    weir.succeeds("run", weir.write("job.sql", BATCH + tables + sinks), "-p", 2)
    assert [len(committed_lines(weir.folder / "out" / name)) for name in "ab"] == [3, 3]
    assert table(committed_lines(weir.folder / "out/c")) == {(25_001,): 1}


@pytest.mark.parametrize(("kind", "padded"), [("INNER", {}), ("LEFT", {(2, None): 1})])
def test_a_row_without_a_time_has_no_partner_in_an_interval_join(weir, kind, padded):
    weir.write("t.json", '{"id": 1, "ts": "2026-03-01 12:00:00"}\n{"id": 2}\n')
    declared = f"CREATE TABLE t (id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) {files('t.json')};"
    near = "a.id = b.id AND a.ts BETWEEN b.ts - INTERVAL '1' HOUR AND b.ts"
    pairs = sink("pairs", f"SELECT a.id AS a, b.id AS b FROM t a {kind} JOIN t b ON {near}")
    weir.succeeds("run", weir.write("job.sql", BATCH + declared + pairs))
    assert table(committed_lines(weir.folder / "out/pairs")) == {(1, 1): 1} | padded


def test_a_changelog_that_deletes_a_row_which_it_lacks_is_refused(weir):
    weir.write("changes.json", '{"op": "u", "before": {"id": 1, "n": 10}, "after": {"id": 1, "n": 11}}\n')
    changes = f"CREATE TABLE t (id INT, n INT) {files('changes.json', 'debezium-json')};"
    job = weir.write("job.sql", BATCH + changes + sink("copy", "SELECT id FROM t"))
    assert "table `t` deletes or updates a row that it does not have" in weir.fails("run", job)

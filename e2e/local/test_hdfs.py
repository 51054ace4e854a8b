"""Files and checkpoints on Hadoop's mini-cluster, which Hadoop's own shell fills and checks."""

import json
import random
import shutil
import socket
import time
import uuid
from decimal import Decimal

import pyarrow.parquet
import pytest
from harness import ROOT, files, free_port, wait_until
from hdfs import Hdfs
from sales import Sales, script


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with Hdfs(tmp_path_factory.mktemp("hdfs")) as cluster:
        yield cluster


@pytest.fixture
def root(hdfs):
    return f"{hdfs.url}/{uuid.uuid4().hex}"


def names(hdfs, folder):
    return [line.rsplit("/", 1)[1] for line in hdfs("-ls", "-C", folder, check=False)]


def copying(weir, source, sink):
    sql = f"CREATE TABLE a (id BIGINT) {files(source)}; CREATE TABLE b {files(sink)} AS SELECT * FROM a;"
    return weir.write("job.sql", sql)


class Job:
    """The job of sales.py, with its input, output and checkpoints on HDFS."""

    def __init__(self, weir, hdfs, root):
        self.weir, self.hdfs, self.root, self.sales = weir, hdfs, root, Sales(0)
        self.file = weir.write("job.sql", script(root, "300 ms"))
        hdfs("-mkdir", "-p", f"{root}/sales")

    def add(self):
        self.hdfs("-put", self.weir.write(*self.sales.next_file(200)), f"{self.root}/sales")

    def start(self, *flags):
        return self.weir.start("run", self.file, *flags)

    def lines_of(self, name):
        return self.hdfs("-cat", f"{self.root}/{name}/part-*", check=False)

    def await_commit(self):
        self.add()
        wait_until(lambda: len(self.lines_of("copies")) >= len(self.sales.rows), "a commit")

    def finish(self, process):
        self.sales.finish(self.weir, process, self.lines_of)


@pytest.fixture
def job(weir, hdfs, root):
    return Job(weir, hdfs, root)


def test_the_example_writes_parquet_by_category(weir, hdfs, root):
    shutil.copytree(ROOT / "examples", weir.folder, dirs_exist_ok=True)
    orders = [json.loads(line, parse_float=Decimal) for line in weir.read("orders.jsonl").splitlines()]
    expected = [(it["order_id"], it["quantity"] * it["price"], it["item"]["category"]) for it in orders]
    hdfs("-mkdir", "-p", f"{root}/orders")
    hdfs("-put", weir.folder / "orders.jsonl", f"{root}/orders")
    weir.env["SHOP"] = root
    process = weir.start("run", "hdfs.sql")
    categories = {category for _, _, category in expected}
    wait_until(lambda: len(names(hdfs, f"{root}/sales/*/_SUCCESS")) == len(categories), "the partitions")
    weir.stop(process)
    hdfs("-get", f"{root}/sales", weir.folder)
    rows = pyarrow.parquet.read_table(weir.folder / "sales").to_pylist()
    assert sorted(tuple(row.values()) for row in rows) == sorted(expected)

    options = files(f"{root}/sales", "parquet")
    table = f"CREATE TABLE t (order_id BIGINT, category STRING) PARTITIONED BY (category) {options}"
    query = "CREATE TABLE p WITH ('connector' = 'print') AS SELECT * FROM t"
    printed = weir.succeeds("run", weir.write("read.sql", f"{table}; {query};"))
    assert sorted(printed.splitlines()) == sorted(f"+I[{id}, {category}]" for id, _, category in expected)


def test_a_file_of_many_blocks_is_copied_by_way_of_the_default_file_system(weir, hdfs, root):
    setting = f"<property><name>fs.defaultFS</name><value>{hdfs.url}</value></property>"
    weir.env["HADOOP_CONF_DIR"] = str(
        weir.write("conf/core-site.xml", f"<configuration>{setting}</configuration>").parent
    )
    lines = [f"{number:01000}" for number in range(12_000)]
    hdfs("-mkdir", root)
    hdfs("-put", weir.write("in", "\n".join(lines)), root)
    short = root.replace(hdfs.url, "hdfs://")
    source, sink = files(f"{short}/in", "raw"), files(f"{short}/out", "raw")
    weir.succeeds(
        "run", weir.write("job.sql", f"CREATE TABLE a (s STRING) {source}; CREATE TABLE b {sink} AS SELECT * FROM a;")
    )
    assert hdfs("-cat", f"{root}/out/part-*") == lines


def test_a_folder_with_no_finished_file_is_empty_and_a_missing_one_is_an_error(weir, hdfs, root):
    job = copying(weir, f"{root}/in", f"{root}/out")
    assert f"{root}/in does not exist" in weir.fails("run", job)
    hdfs("-mkdir", "-p", f"{root}/in")
    weir.succeeds("run", job)
    hdfs("-put", weir.write("a._COPYING_", '{"id": 1}\n'), f"{root}/in")
    weir.succeeds("run", job)
    assert names(hdfs, f"{root}/out") == []


def test_kills_lose_and_repeat_nothing_and_leave_no_drafts(weir, hdfs, root, job, seed):
    chance = random.Random(seed)
    for round in range(4):
        process = job.start("--parallelism", 1 + round % 2)
        job.await_commit()
        job.add()
        time.sleep(chance.uniform(0, 0.8))
        process.kill()
        process.wait()
    # What kills amid writes leave, whether or not these did.
    part = names(hdfs, f"{root}/copies/part-*")[0]
    state = f"1-1-{uuid.uuid4().hex}"
    drafts = [
        f"copies/..{part}.inprogress.tmp.1",
        f"checkpoints/state/.{state}.tmp.1",
        f"checkpoints/log/.{1:020}.tmp.1",
    ]
    hdfs("-touchz", *(f"{root}/{draft}" for draft in drafts))
    process = job.start()
    job.await_commit()
    job.finish(process)
    assert names(hdfs, f"{root}/copies/.*inprogress*") + names(hdfs, f"{root}/checkpoints/{{log,state}}/.*") == []


def test_a_second_run_fences_the_first_and_a_savepoint_restores(weir, hdfs, root, job):
    first = job.start()
    job.await_commit()
    second = job.start("--parallelism", 2)
    wait_until(lambda: first.poll() is not None or job.await_commit(), "the first to end")
    assert first.returncode == 1 and "taken over" in weir.read("stderr")
    job.add()
    # Windows may close after their rows were copied, and a restore repeats what its savepoint lacks.
    job.sales.await_output(job.lines_of)
    url = json.loads(weir.succeeds("savepoint", "take", f"{root}/checkpoints", "--name", "kept"))["url"]
    weir.stop(second)
    job.add()
    job.finish(job.start("--restore", url))
    weir.succeeds("savepoint", "delete", url)
    assert names(hdfs, f"{root}/checkpoints/savepoints") == []
    assert names(hdfs, f"{root}/checkpoints/history/*.json")


def test_a_job_outlasts_a_restart_of_the_name_node(weir, hdfs, job):
    process = job.start()
    job.await_commit()
    job.add()
    hdfs("stop")
    try:
        wait_until(lambda: f"the NameNode {hdfs.url} and its DataNodes" in weir.read("stderr"), "the message")
    finally:
        hdfs("start")
    job.add()
    job.finish(process)


def test_a_user_without_rights_is_told_so(weir, root):
    weir.env["HADOOP_USER_NAME"] = "guest"
    weir.write("in", '{"id": 1}\n')
    message = weir.fails("run", copying(weir, "in", root))
    assert "Permission denied: user=guest" in message and "\tat org.apache" not in message


def test_a_name_node_that_is_away_or_silent_is_an_error(weir):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port, cause in [(free_port(), "Connection refused"), (silent.getsockname()[1], "no answer in 30 s")]:
            message = weir.fails("checkpoints", f"hdfs://127.0.0.1:{port}/job")
            assert cause in message and f"the NameNode hdfs://127.0.0.1:{port}" in message

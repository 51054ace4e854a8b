"""Whatever is killed, and whenever, each result is committed exactly once."""

import os
import random
import signal
import time

from harness import children_of, committed_lines, wait_until
from sales import Sales, script

KILLS = 50


def feed_for_a_while(sales, weir, chance):
    """Some kills land in start-up or recovery, and the others amid rows, checkpoints and commits."""
    before = len(committed_lines(weir.folder / "copies"))
    sales.add(weir.folder, chance.randrange(1, 600))
    if chance.random() < 0.6:
        wait_until(lambda: len(committed_lines(weir.folder / "copies")) > before, "a commit")
    for _ in range(chance.randrange(3)):
        sales.add(weir.folder, chance.randrange(1, 600))
    time.sleep(chance.uniform(0, 0.25))


def test_a_job_killed_and_rescaled_fifty_times_loses_and_repeats_nothing(weir, seed):
    sales, chance, parallelism = Sales(seed), random.Random(seed), 1
    job = weir.write("job.sql", script(weir.folder))
    sales.add(weir.folder, 100)
    for _ in range(KILLS):
        process = weir.start("run", job, "--parallelism", parallelism)
        feed_for_a_while(sales, weir, chance)
        assert process.poll() is None, weir.read("stderr")
        process.kill()
        process.wait()
        parallelism = chance.choice([other for other in range(1, 6) if other != parallelism])
    sales.finish(weir, weir.start("run", job, "--parallelism", parallelism))
    assert not list((weir.folder / "copies").glob(".*")), "the killed attempts' files are swept"
    assert not list((weir.folder / "tmp").iterdir()), "so are their temporary folders"


def test_a_task_manager_killed_fifty_times_loses_and_repeats_nothing(weir, seed):
    sales, chance = Sales(seed), random.Random(seed)
    job = weir.write("job.sql", script(weir.folder))
    sales.add(weir.folder, 100)
    for parallelism in (2, 5, 3, 4, 2):
        process = weir.start("run", job, "--parallelism", parallelism, "--task-managers", 2)
        for _ in range(KILLS // 5):
            feed_for_a_while(sales, weir, chance)
            assert process.poll() is None, weir.read("stderr")
            children = wait_until(lambda process=process: children_of(process), "a child", ignoring=OSError)
            os.kill(chance.choice(children), signal.SIGKILL)
        sales.finish(weir, process)


def test_children_end_with_a_killed_parent(weir):
    sales = Sales(0)
    sales.add(weir.folder, 10)
    process = weir.start("run", weir.write("job.sql", script(weir.folder)), "-p", 2, "--task-managers", 2)
    wait_until(lambda: committed_lines(weir.folder / "copies"), "a commit")
    children = children_of(process)
    assert len(children) == 2
    process.kill()
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}/exe") for pid in children), "the children to end")


def test_a_second_run_fences_the_first(weir):
    sales = Sales(0)
    sales.add(weir.folder, 500)
    job = weir.write("job.sql", script(weir.folder))
    first = weir.start("run", job)
    wait_until(lambda: committed_lines(weir.folder / "copies"), "a commit")
    second = weir.start("run", job, "--parallelism", 2)
    while first.poll() is None and sales.files < 200:
        sales.add(weir.folder, 20)
        time.sleep(0.1)
    assert first.poll() == 1
    sales.finish(weir, second)


def test_input_output_and_checkpoints_on_s3_come_through_kills(weir, s3, seed):
    client, variables = s3
    weir.env |= variables
    sales, chance = Sales(seed), random.Random(seed)
    job = weir.write("job.sql", script("s3://weir/kills", "100 ms"))

    def lines_of(name):
        pages = client.get_paginator("list_objects_v2").paginate(Bucket="weir", Prefix=f"kills/{name}/")
        keys = [item["Key"] for page in pages for item in page.get("Contents", [])]
        visible = [key for key in keys if not any(part[0] in "._" for part in key.split("/"))]
        return [line for key in visible for line in client.get_object(Bucket="weir", Key=key)["Body"].iter_lines()]

    for round in range(8):
        name, text = sales.next_file(400)
        client.put_object(Bucket="weir", Key=f"kills/sales/{name}", Body=text)
        process = weir.start("run", job, "--parallelism", 1 + round % 3)
        time.sleep(chance.uniform(0.2, 1.2))
        process.kill()
        process.wait()
    sales.finish(weir, weir.start("run", job, "--parallelism", 2), lines_of)

"""A job in Rust runs from its own image."""

import json
import os
import random
from collections import Counter

import pytest
from cluster import eventually
from job import Job
from store import Folder

IMAGE = os.environ.get("WEIR_E2E_JOB_IMAGE")


@pytest.mark.skipif(not IMAGE, reason="the cluster has no image with the example; see with-cluster")
def test_unique_visitors_survives_a_lost_task_manager(job: Job) -> None:
    data, chance = Folder(job.cluster.bucket, f"data/{job.cluster.namespace}/{job.name}"), random.Random(1)
    distinct, read = set(), 0

    def visit(day, hour):
        """Returns once a checkpoint holds these visits."""
        nonlocal read
        visits = [(chance.choice("abc"), f"2026-03-0{day}", chance.randrange(400)) for _ in range(500)]
        records = ({"site": site, "visitor": visitor, "at": f"{date} {hour}:00:00"} for site, date, visitor in visits)
        data.put(f"visits/{day}-{hour}.json", "\n".join(map(json.dumps, records)).encode())
        distinct.update(visits)
        read += len(visits)
        eventually(lambda: f'"rows_read":{read},' in job.logs("jobmanager"), "the visits to be read")

    def counts():
        files = (name for name in data.versions("counts/") if name.split("/")[-1][0] not in "._")
        return sorted(tuple(json.loads(line).values()) for name in files for line in data.get(name).splitlines())

    data.put("visits/empty.json", b"")
    job.apply(image=IMAGE, command=["unique_visitors"], args=[f"{data.url}/visits", f"{data.url}/counts", "--watch"])
    job.settle(task_managers=2)
    visit(1, 10)
    before = job.status()
    job.cluster.destroy(job.pods("taskmanager")[0])
    assert job.recovery_after(before)["downloadedBytes"] > 0
    visit(1, 20)
    assert job.savepoint("midway")["url"]
    job.scale(2)
    job.settle(task_managers=1)
    visit(2, 10)
    expected = sorted((*key, visitors) for key, visitors in Counter(visit[:2] for visit in distinct).items())
    visit(3, 10)
    eventually(lambda: len(counts()) >= len(expected), "the counts of two days")
    assert counts() == expected

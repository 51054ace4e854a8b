"""A batch job redoes only what it loses, and leaves no pod."""

import json
from collections import Counter

from cluster import REPOSITORY, eventually, name_of
from job import Job
from orders import Orders

SQL = """\
SET 'execution.runtime-mode' = 'batch';
CREATE TABLE orders (id BIGINT) WITH ('connector' = 'filesystem', 'path' = '{url}/orders', 'format' = 'json');
CREATE TABLE slow (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '10',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '399');
CREATE TABLE copies WITH ('connector' = 'filesystem', 'path' = '{url}/copies', 'format' = 'json') AS
SELECT orders.id FROM orders JOIN slow ON orders.id = slow.id;
"""

Start = tuple[int, int, str]


def starts(log: str) -> list[Start]:
    """The stage, the subtask and the TaskManager of each."""
    lines = [json.loads(line) for line in log.splitlines() if "starting a task" in line]
    return [(line["stage"], line["subtask"], line["task_manager"]) for line in lines]


def test_batch_job_outlasts_a_task_manager_and_ends_with_no_pods(job: Job, orders: Orders) -> None:
    for _ in range(3):
        orders.write()
    job.apply(sql=SQL.format(url=orders.folder.url))
    job.wait("Ready", "Running")

    def all_slow_tasks() -> list[Start] | None:
        so_far = starts(job.logs("jobmanager"))
        return so_far if sum(stage == 1 for stage, _, _ in so_far) == 4 else None

    before = eventually(all_slow_tasks, "the slow stage")
    (victim,) = (pod for pod in job.pods("taskmanager") if name_of(pod) != before[0][2])
    job.cluster.destroy(victim)
    # The log goes with its pod, so it is followed until then.
    after = starts(job.cluster.kubectl("logs", "--follow", name_of(job.pods("jobmanager")[0])))
    counts = Counter((stage, subtask) for stage, subtask, _ in after)
    lost = {(stage, subtask) for stage, subtask, host in before if host == name_of(victim)}
    assert lost and {task for task, count in counts.items() if count > 1} == lost

    job.wait("Ready", "Finished")
    eventually(lambda: not job.pods(), "all pods to go")
    assert sorted(row["id"] for row in orders.committed("copies")) == list(range(400))
    assert job.status()["lastCheckpoint"] and job.folder.versions("history/")
    job.wait("Ready", "Finished")
    job.delete()


def test_the_example_finishes(job: Job) -> None:
    manifest = (REPOSITORY / "examples/kubernetes/backfill.yaml").read_text()
    job.cluster.kubectl("apply", "-f", "-", stdin=manifest.replace("s3://weir/", f"s3://{job.cluster.bucket}/"))
    job.cluster.kubectl("wait", "--for=jsonpath={.status.phase}=Finished", "streamjob/backfill", "--timeout=3m")
    example = Job(job.cluster, "backfill")
    eventually(lambda: not example.pods(), "all pods to go")
    example.delete()

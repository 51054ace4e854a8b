"""What the pods tell Prometheus and a log collector, and what the chart offers to go with that."""

import json
import re

import pytest
from cluster import CHART, OPERATOR, Cluster, CommandError, Json, eventually, name_of
from job import Job
from orders import Orders
from prometheus import DASHBOARD, ONLY_IN_A_CLUSTER, checked_names, used_names

HISTORY = "app.kubernetes.io/name=weir-history"


def fetch(cluster: Cluster, target: str, path: str) -> str:
    """From the HTTP port of `pods/NAME` or `services/NAME`, through the API server."""

    def answer() -> str:
        try:
            return cluster.kubectl("get", "--raw", f"/api/v1/namespaces/{cluster.namespace}/{target}:8081/proxy/{path}")
        except CommandError as error:
            print(error)
            return ""

    return eventually(answer, f"{target} to serve {path}", 30)


def scrape(cluster: Cluster, pod: Json) -> str:
    return fetch(cluster, f"pods/{name_of(pod)}", "metrics")


def values(text: str, name: str, **labels: str) -> list[float]:
    samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", text, re.M)
    return [float(value) for own, value in samples if all(f'{key}="{it}"' in own for key, it in labels.items())]


def test_pods_serve_metrics_and_log_json(job: Job, orders: Orders) -> None:
    cluster, resource = job.cluster, f"{job.cluster.namespace}/{job.name}"
    job.apply(sql=orders.sql, parallelism=2)
    job.settle(task_managers=1)
    (job_manager,), (task_manager,), leader = job.pods("jobmanager"), job.pods("taskmanager"), cluster.operator()

    def has_tasks() -> bool:
        return any(values(scrape(cluster, task_manager), "weir_taskmanager_tasks", streamjob=job.name))

    eventually(has_tasks, "the TaskManager to count its tasks")
    of_job, of_tasks, of_operator = (scrape(cluster, pod) for pod in (job_manager, task_manager, leader))
    served = checked_names(of_job) | checked_names(of_tasks) | checked_names(of_operator)
    assert {name for name in used_names() if name.startswith(ONLY_IN_A_CLUSTER)} <= served
    assert values(of_job, "weir_job_parallelism", streamjob=job.name) == [2]
    (resident,) = values(of_tasks, "process_resident_memory_bytes", streamjob=job.name)
    (limit,) = values(of_tasks, "weir_taskmanager_memory_limit_bytes", streamjob=job.name)
    assert 0 < resident < limit
    own = {"namespace": cluster.namespace, "streamjob": job.name}
    assert values(of_operator, "weir_streamjob_phase", phase="Running", **own) == [1]
    assert values(of_operator, "weir_controller_reconciliations_total")[0] > 0
    for pod in cluster.pods(OPERATOR):
        assert values(scrape(cluster, pod), "weir_controller_leader") == [name_of(pod) == name_of(leader)]

    report = json.loads(fetch(cluster, f"pods/{name_of(job_manager)}", "api/job"))
    assert (report["resource"], report["parallelism"]) == (resource, 2)
    assert {json.loads(line)["job"] for line in job.logs("jobmanager").splitlines()} == {resource}
    logged = cluster.kubectl("logs", name_of(leader)).splitlines()
    assert resource in {json.loads(line).get("job") for line in logged}


def test_job_without_pods_has_metrics_until_it_is_deleted(job: Job) -> None:
    cluster = job.cluster
    job.apply(sqlFrom=[{"configMapKeyRef": {"name": "absent", "key": "sql"}}])
    job.wait("Stalled", "MissingReference")
    stalled = {"streamjob": job.name, "condition": "Stalled", "reason": "MissingReference"}
    assert values(scrape(cluster, cluster.operator()), "weir_streamjob_condition", **stalled) == [1]
    assert job.pods() == []
    job.delete()
    eventually(lambda: job.name not in scrape(cluster, cluster.operator()), "the job's samples to go", 30)


@pytest.mark.usefixtures("restored_chart")
def test_history_server_lists_a_deleted_job(job: Job, orders: Orders) -> None:
    cluster, resource = job.cluster, f"{job.cluster.namespace}/{job.name}"
    job.apply(sql=orders.sql, parallelism=2)
    cluster.install_chart(
        "history.enabled=true",
        f"history.url={cluster.checkpoint_url}/{cluster.namespace}",
        "history.envFrom[0].secretRef.name=s3",
        "monitoring.grafanaDashboard.enabled=true",
    )
    (server,) = cluster.pods(HISTORY)
    assert not server["spec"].get("volumes"), "it has an API token"
    (dashboard,) = cluster.items("configmaps", "grafana_dashboard=1")
    assert json.loads(dashboard["data"]["weir.json"]) == json.loads(DASHBOARD.read_text())

    job.wait("Ready")
    eventually(lambda: "lastCheckpoint" in job.status(), "a checkpoint")
    job.delete()

    def archived() -> Json | None:
        entries = json.loads(fetch(cluster, "services/weir-history", "api/jobs"))
        return next((it for it in entries if it["resource"] == resource and it["hasEnded"]), None)

    entry = eventually(archived, "the job's archive", 30)
    report = json.loads(fetch(cluster, "services/weir-history", f"jobs/{entry['id']}/api/job"))
    assert report["completedCheckpoints"] > 0
    assert "INSERT INTO totals" in report["sql"]


def test_the_chart_renders_monitoring_only_when_asked(cluster: Cluster) -> None:
    def render(*settings: str) -> str:
        return cluster.helm("template", "weir", str(CHART), *(f"--set={it}" for it in settings))

    assert "monitoring.coreos.com" not in render()
    text = render("monitoring.podMonitors.enabled=true", "monitoring.rules.enabled=true", "namespaces={a,b}")
    kinds = re.findall(r"^apiVersion: monitoring.coreos.com/v1\nkind: (\w+)", text, re.M)
    assert sorted(kinds) == ["PodMonitor", "PodMonitor", "PrometheusRule"]
    assert 'matchNames: ["a","b"]' in text
    assert "{{ $labels.streamjob }}" in text
    with pytest.raises(CommandError, match="set history.url or checkpoints.url"):
        render("history.enabled=true")

"""A Prometheus server on loopback, promtool, and the rules and the dashboard that the chart has for them."""

import http.client
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

ROOT = Path(__file__).resolve().parents[2]
RULES = ROOT / "charts/weir/monitoring/rules.yaml"
DASHBOARD = ROOT / "charts/weir/monitoring/dashboard.json"
# The names of the metrics that only an operator or a TaskManager's pod serves.
ONLY_IN_A_CLUSTER = ("weir_controller_", "weir_streamjob_", "weir_taskmanager_")


def promtool(*arguments: str | Path, stdin: str = "") -> str:
    command = ["promtool", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=90, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\b(?:weir|process)_[a-z_]+", text))


def used_names() -> set[str]:
    return names_in(RULES.read_text() + DASHBOARD.read_text())


def checked_names(scrape: str) -> set[str]:
    """Those of the samples, once promtool has accepted the scrape and the docs are seen to list each metric."""
    promtool("check", "metrics", stdin=scrape)
    undocumented = set(re.findall(r"^# TYPE (\w+)", scrape, re.M)) - names_in((ROOT / "docs/metrics.md").read_text())
    assert not undocumented, undocumented
    return set(re.findall(r"^\w+", scrape, re.M))


def get(port: int, path: str) -> str:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read().decode()
    assert response.status == 200, f"{path}: {response.status} {body}"
    return body


class Prometheus:
    def __init__(self, port: int) -> None:
        self._port = port

    def ask(self, path: str, **parameters: str) -> Any:
        return json.loads(get(self._port, f"/api/v1/{path}?{urlencode(parameters)}"))["data"]

    def values(self, expression: str) -> list[float]:
        return [float(sample["value"][1]) for sample in self.ask("query", query=expression)["result"]]


@contextmanager
def scraping(target: int, port: int, folder: Path) -> Iterator[Prometheus]:
    """It has the chart's rules, and labels the target as a PodMonitor would. It may not be ready yet."""
    pod = {"targets": [f"127.0.0.1:{target}"], "labels": {"namespace": "shop", "pod": "jobmanager"}}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "weir", "static_configs": [pod]}],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(settings))
    command = ["prometheus", "--config.file=prometheus.yaml", f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen([*command, "--log.level=warn"], cwd=folder) as server:
        try:
            yield Prometheus(port)
        finally:
            server.kill()

"""A real Prometheus scrapes a job, and runs the chart's alerts and the queries of its Grafana dashboard."""

import json
import re
from string import Template

import pytest
from harness import free_port, wait_until
from prometheus import DASHBOARD, ONLY_IN_A_CLUSTER, RULES, checked_names, get, names_in, promtool, scraping, used_names

JOB = """
SET 'execution.checkpointing.interval' = '500 ms';
SET 'execution.checkpointing.dir' = 'checkpoints';
CREATE TABLE orders (item INT, placed TIMESTAMP(3), WATERMARK FOR placed AS placed - INTERVAL '1' SECOND) WITH (
  'connector' = 'datagen', 'rows-per-second' = '100', 'fields.item.min' = '1', 'fields.item.max' = '10');
CREATE TABLE counts WITH ('connector' = 'blackhole') AS
SELECT window_start, item, COUNT(*) AS sold
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(placed), INTERVAL '1' SECOND))
GROUP BY window_start, window_end, item;
"""
NOT_UP_YET = (OSError, AssertionError)
VARIABLES = {"namespace": "shop", "streamjob": "revenue", "__rate_interval": "1m", "__range": "1h"}


def test_a_scraped_job_has_all_that_the_alerts_and_the_dashboard_ask_for(weir, tmp_path):
    port = free_port()
    command = ["run", weir.write("revenue.sql", JOB), "--parallelism", 2, "--dashboard-port", port]

    def start():
        process = weir.start(*command)
        wait_until(lambda: json.loads(get(port, "/api/job"))["completedCheckpoints"], "a checkpoint", NOT_UP_YET)
        return process

    with scraping(port, free_port(), tmp_path) as prometheus:
        # The second run has a recovery to tell of.
        weir.stop(start())
        start()
        for name in used_names():
            if not name.startswith(ONLY_IN_A_CLUSTER):
                wait_until(lambda name=name: prometheus.values(f'{name}{{streamjob="revenue"}}'), name, NOT_UP_YET)
        assert "weir_job_phase" in checked_names(get(port, "/metrics"))

        wait_until(lambda: prometheus.values('weir_job_phase{phase="Running"}') == [1], "the job to run")
        wait_until(lambda: prometheus.values('sum(weir_operator_rows_in_total{kind="sink"}) > 0'), "a window to fire")
        assert prometheus.values("weir_job_parallelism") == [2]
        assert prometheus.values("weir_checkpoint_interval_seconds") == [0.5]

        panels = json.loads(DASHBOARD.read_text())["panels"]
        for query in (target["expr"] for panel in panels for target in panel.get("targets", [])):
            expression = Template(query).substitute(VARIABLES)
            prometheus.values(expression)
            if not any(name.startswith(ONLY_IN_A_CLUSTER) for name in names_in(query)):
                wait_until(lambda expression=expression: prometheus.values(expression), expression)

        (group,) = prometheus.ask("rules")["groups"]
        assert {rule["name"]: rule["health"] for rule in group["rules"]} == dict.fromkeys(ALERTS, "ok")
        assert [rule["name"] for rule in group["rules"] if rule["alerts"]] == ["WeirOperatorDown"]


def steady(value):
    return f"{value}+0x60"


def phases(**samples):
    return {f'weir_streamjob_phase{{phase="{phase}"}}': values for phase, values in samples.items()}


def stale(interval, phase):
    return {
        "weir_checkpoint_age_seconds{}": "0+60x60",
        "weir_checkpoint_interval_seconds{}": steady(interval),
        f'weir_job_phase{{phase="{phase}"}}': steady(1),
        'weir_job_phase{phase="Failed"}': steady(0),
    }


def checkpoints(failed, completed):
    return {"weir_checkpoints_failed_total{}": failed, "weir_checkpoints_completed_total{}": completed}


def lags(*subtasks):
    return {f'weir_subtask_watermark_lag_seconds{{id="a", subtask="{at}"}}': lag for at, lag in enumerate(subtasks)}


def memory(resident, limit):
    return {"process_resident_memory_bytes{}": steady(resident), "weir_taskmanager_memory_limit_bytes{}": steady(limit)}


# An hour of samples, one a minute: first those that end with the alert firing, then others that must not.
ALERTS = {
    "WeirJobNotRunning": [
        phases(Starting="1+0x54 0+0x5", Failed="0+0x54 1+0x5"),
        phases(Suspended=steady(1), Failed=steady(0)),
        phases(Restarting="0+0x54 1+0x5"),
    ],
    "WeirJobStalled": [
        {'weir_streamjob_condition{condition="Stalled", reason="RolledBack"}': steady(1)},
        {'weir_streamjob_condition{condition="Stalled", reason="Running"}': steady(0)},
    ],
    "WeirJobRestarting": [{"weir_job_restarts_total{}": "0+1x60"}, {"weir_job_restarts_total{}": "50+0x49 52+0x10"}],
    "WeirCheckpointsFailing": [
        checkpoints("0+1x60", steady(9)),
        checkpoints("0+1x60", "0+5x60"),
        checkpoints(steady(9), steady(0)),
    ],
    "WeirCheckpointStale": [stale(10, "Running"), stale(10, "Standby"), stale(10, "Finished"), stale(3600, "Running")],
    "WeirWatermarkLagging": [lags("0+60x60"), lags(steady(5)), lags("90000-600x60"), lags(steady(5), "0+60x60")],
    "WeirBackpressure": [
        {"weir_subtask_backpressure_ratio{}": steady(0.9)},
        {"weir_subtask_backpressure_ratio{}": "0+0x44 1+0x15"},
    ],
    "WeirMemoryNearLimit": [memory(950, 1000), memory(700, 1000), memory(700, 0)],
    "WeirOperatorDown": [
        {'weir_controller_leader{pod="a"}': steady(0)},
        {'weir_controller_leader{pod="a"}': "1+0x29 0+0x30", 'weir_controller_leader{pod="b"}': "0+0x31 1+0x28"},
    ],
}


def test_promtool_accepts_the_rules_and_each_has_a_test():
    assert f"{len(ALERTS)} rules found" in promtool("check", "rules", RULES)
    assert re.findall(r"alert: (\w+)", RULES.read_text()) == list(ALERTS)


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_fires_for_its_trouble_and_not_for_what_resembles_it(alert, tmp_path):
    job = 'namespace="shop", streamjob="revenue"'
    firing = f'count by (namespace, streamjob) (ALERTS{{alertname="{alert}", alertstate="firing"}})'
    once = [{"labels": "{}" if alert == "WeirOperatorDown" else f"{{{job}}}", "value": 1}]
    tests = [
        {
            "name": str(series),
            "interval": "1m",
            "input_series": [{"series": name.replace("{", f"{{{job}, "), "values": it} for name, it in series.items()],
            "promql_expr_test": [{"expr": firing, "eval_time": "60m", "exp_samples": [] if position else once}],
        }
        for position, series in enumerate(ALERTS[alert])
    ]
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yaml")

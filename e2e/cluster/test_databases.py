"""A job between a broker and a database, which run on the testbed's host."""

import json
import os
from pathlib import Path

import pytest
from cluster import Cluster, eventually
from job import Job
from kafka import Broker
from postgres import PASSWORD, Postgres
from shop import Shop

HOST = "10.213.0.254"


@pytest.mark.skipif("WEIR_TESTBED_BUCKET" not in os.environ, reason="only the testbed's pods reach this host")
@pytest.mark.usefixtures("job")
def test_the_enrich_example_outlasts_its_database(cluster: Cluster, tmp_path: Path) -> None:
    with Broker(tmp_path, HOST) as broker, Postgres(HOST) as database:
        shop, job = Shop(broker, database), Job(cluster, "enrich")
        cluster.put("Secret", "postgres", stringData={"password": PASSWORD})
        cluster.kubectl("apply", "-f", "-", stdin=shop.manifest)
        job.wait("Ready")
        shop.trade(500)
        eventually(shop.is_exact, "the orders")

        database.stop()
        shop.trade(500)
        job.wait("Reconciling", "ConnectionFailing", f"PostgreSQL at {HOST}")
        assert PASSWORD not in job.logs() + json.dumps([job.resource(), job.events(), job.pods()])

        database.start()
        eventually(shop.is_exact, "the orders of the outage")
        job.wait("Ready")

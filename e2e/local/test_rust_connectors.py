"""A Rust job between Kafka and PostgreSQL, with an aggregate function of its own."""

import json
import random

from postgres import PASSWORD, Postgres
from topics import while_running

RECENT = "SELECT item, median FROM medians WHERE latest > now() - interval '1 hour'"


def test_a_users_aggregate_goes_on_after_a_stop_at_another_parallelism(program, kafka, topic, seed):
    job, chance, sales, units = program("medians"), random.Random(seed), topic(3), {}
    with Postgres() as db:
        db.sql("CREATE TABLE medians (item text PRIMARY KEY, median int, latest timestamptz)")
        job.env |= {"BROKERS": kafka.address, "SALES": sales, "MEDIANS": topic(2), "URL": db.url, "PASSWORD": PASSWORD}
        for parallelism in (1, 3, 2):
            sold = [(f"item {chance.randrange(20)}", chance.randrange(1000)) for _ in range(200)]
            for item, number in sold:
                units.setdefault(item, []).append(number)
            kafka.produce(sales, [json.dumps({"item": item, "units": number}) for item, number in sold])
            medians = {item: sorted(numbers)[len(numbers) // 2] for item, numbers in units.items()}
            process = job.start("--parallelism", parallelism, "--checkpoint-dir", "checkpoints")
            while_running(job, process, lambda wanted=medians: dict(db.rows(RECENT)) == wanted, "the medians")
            job.stop(process)

    changes = job.succeeds("--audit").splitlines()
    rows = []
    for change in changes:
        kind, median = change.rstrip(")").split("(")
        (rows.append if kind in ("Insert", "UpdateAfter") else rows.remove)(int(median))
    assert sorted(rows) == sorted(medians.values())


def test_upserts_become_changes_of_whole_rows(program, kafka, topic):
    def row(median):
        return json.dumps({"item": "lamp", "median": median, "latest": "2024-01-01 00:00:00Z"})

    job = program("medians")
    job.env |= {"BROKERS": kafka.address, "MEDIANS": topic(1, [("lamp", row(1)), ("lamp", row(2)), ("lamp", None)])}
    changes = job.succeeds("--audit").splitlines()
    assert changes == ["Insert(1)", "UpdateBefore(1)", "UpdateAfter(2)", "Delete(2)"]

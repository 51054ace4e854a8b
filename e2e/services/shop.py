"""The servers' side of examples/kubernetes/enrich.yaml, and what the example must make of it."""

import json
import random
from pathlib import Path
from typing import Any

from kafka import Broker
from postgres import Postgres

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/kubernetes/enrich.yaml"
TOPIC = "shop.public.orders"
CUSTOMERS = 20


class Shop:
    def __init__(self, broker: Broker, database: Postgres) -> None:
        self.broker, self.database, self.random = broker, database, random.Random(5)
        self.orders: dict[int, dict[str, int]] = {}
        text = EXAMPLE.read_text()
        self.manifest = text.replace("kafka:9092", broker.address)
        self.manifest = self.manifest.replace("jdbc:postgresql://postgres:5432/shop", database.url)
        broker.create(TOPIC, 3)
        database.sql("".join(line.removeprefix("#") for line in text.splitlines() if line.startswith("#   ")))
        database.sql(f"INSERT INTO customers SELECT n, 'name ' || n, 'NO' FROM generate_series(1, {CUSTOMERS}) n")

    def trade(self, changes: int) -> None:
        """Places, edits and cancels orders, of which some have an unknown customer."""
        records: list[tuple[str, str | None]] = []
        for _ in range(changes):
            key = self.random.randrange(100)
            before, after = self.orders.pop(key, None), None
            if before is None or self.random.random() < 0.7:
                customer, cents = self.random.randint(1, CUSTOMERS + 3), self.random.randrange(10_000)
                after = self.orders[key] = {"id": key, "customer_id": customer, "cents": cents}
            operation = "c" if before is None else "u" if after else "d"
            records.append((json.dumps({"id": key}), json.dumps({"before": before, "after": after, "op": operation})))
            if after is None:
                records.append((json.dumps({"id": key}), None))
        self.broker.produce(TOPIC, records)

    def expected(self) -> list[tuple[Any, ...]]:
        def customer(number: int) -> tuple[str | None, str | None]:
            return (f"name {number}", "NO") if number <= CUSTOMERS else (None, None)

        return [(key, it["cents"], *customer(it["customer_id"])) for key, it in sorted(self.orders.items())]

    def is_exact(self) -> bool:
        return self.database.rows("SELECT * FROM enriched_orders ORDER BY id") == self.expected()

"""Compares what a job has committed with DuckDB's answer."""

import json
import re
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import groupby
from pathlib import Path

import duckdb

Row = tuple[object, ...]
# DuckDB makes a quotient or an average a DOUBLE. Flink's rules make it a DECIMAL with six places.
ROUNDING = 1e-6


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    order: list[int]  # the columns of ORDER BY

    @staticmethod
    def of(connection: duckdb.DuckDBPyConnection, query: str) -> "Answer":
        cursor = connection.execute(query)
        rows = [tuple(str(it) if isinstance(it, date) else it for it in row) for row in cursor.fetchall()]
        columns, keys = [column[0] for column in cursor.description], query.partition("ORDER BY")[2]
        return Answer(rows, [columns.index(word) for word in re.findall(r"\w+", keys) if word in columns])

    def difference(self, rows: list[Row]) -> str | None:
        if len(rows) != len(self.rows):
            return f"{len(rows)} rows, and not {len(self.rows)}"
        for number, (got, wanted) in enumerate(zip(self.untied(rows), self.untied(self.rows), strict=True), 1):
            if len(got) != len(wanted) or not all(map(agrees, got, wanted)):
                return f"row {number} is {got}, and not {wanted}"
        return None

    def untied(self, rows: list[Row]) -> list[Row]:
        """Sorts the neighbours whose order the query leaves open."""
        runs = groupby(rows, lambda row: [row[column] for column in self.order])
        return [row for _, run in runs for row in sorted(run)]


def agrees(got: object, wanted: object) -> bool:
    if isinstance(wanted, float) and isinstance(got, int | Decimal):
        return abs(float(got) - wanted) <= ROUNDING
    return got == wanted


def committed(folder: Path) -> list[Row]:
    """The rows of a JSON sink, in the order of its files' names."""
    lines = [line for file in sorted(folder.glob("part-*")) for line in file.read_text().splitlines()]
    return [tuple(json.loads(line, parse_float=Decimal).values()) for line in lines]

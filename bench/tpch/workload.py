"""TPC-H's tables, from tpchgen-cli, and its queries, from the jar of Trino's generator."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import duckdb
from engines import CACHE
from jars import jars

NAMES = [f"q{number}" for number in range(1, 23)]
# From Trino's dialect to what all three engines take.
ADAPTATIONS = [
    (r"--.*|;\s*\Z", ""),
    (r"decimal '([\d.]+)'", r"\1"),
    (r"date\(('[\d-]+')\)", r"DATE \1"),
    (r"\bvalue\b", "stock_value"),
    (r"(?s)CREATE OR REPLACE VIEW (\w+) AS(.*?);", r"WITH \1 AS (\2)"),
]


def query(name: str) -> str:
    with zipfile.ZipFile(next(jars("tpch").glob("tpch-*.jar"))) as jar:
        text = jar.read(f"io/trino/tpch/queries/{name}.sql").decode()
    for pattern, replacement in ADAPTATIONS:
        text = re.sub(pattern, replacement, text)
    return text.strip()


def dataset(scale: float, files: int) -> Path:
    """A folder of Parquet files for each table."""
    folder = CACHE / f"tpch-{scale:g}-{files}"
    if not folder.exists():
        print(f"writing the tables at scale factor {scale:g}", file=sys.stderr)
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            options = [f"--scale-factor={scale}", f"--parts={files}", f"--output-dir={scratch}/tables"]
            subprocess.run(["tpchgen-cli", "parquet", "--quiet", *options], check=True)
            Path(scratch, "tables").rename(folder)
    return folder


def database(data: Path, threads: int) -> duckdb.DuckDBPyConnection:
    """DuckDB with a view of each table's files."""
    connection = duckdb.connect(config={"threads": threads, "autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    for table in data.iterdir():
        connection.read_parquet(f"{table}/*.parquet").create_view(table.name)
    return connection


def declarations(data: Path) -> str:
    """The tables in Flink's SQL. TPC-H has no NULLs."""
    statements = []
    with database(data, threads=1) as connection:
        for table in sorted(data.iterdir()):
            described = connection.execute(f"DESCRIBE {table.name}").fetchall()
            columns = ", ".join(f"{name} {kind.replace('VARCHAR', 'STRING')} NOT NULL" for name, kind, *_ in described)
            options = f"'connector' = 'filesystem', 'path' = '{table}', 'format' = 'parquet'"
            statements.append(f"CREATE TABLE {table.name} ({columns}) WITH ({options});\n")
    return "".join(statements)

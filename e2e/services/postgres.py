"""A PostgreSQL server from Debian's package, with TLS and SCRAM. What checks weir here is psql."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Any

USER, PASSWORD = "weir", "sesame & xyzzy/%"
# The server refuses to run as root.
UNPRIVILEGED = 65534
ACCESS = """
local all all trust
hostssl all certified all cert
host all all all scram-sha-256
"""


def program(name: str) -> str:
    found = max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=shutil.which(name))
    assert found, f"{name} is missing; install PostgreSQL"
    return found


class Postgres:
    """Listens on `host` for USER and PASSWORD, and for the user `certified` with `client.pem` and `client.key`.

    Those are in `folder`, beside `ca.pem`, which signed them and the server's certificate for `host`.
    """

    def __init__(self, host: str = "127.0.0.1") -> None:
        with socket.create_server((host, 0)) as server:
            self.host, self.port = host, server.getsockname()[1]
        self.url = f"jdbc:postgresql://{host}:{self.port}/postgres"
        self.owner: dict[str, Any] = {}

    def __enter__(self) -> "Postgres":
        # pytest's folders are closed to other users.
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-", dir="/tmp"))
        if os.getuid() == 0:
            self.owner = {"user": UNPRIVILEGED, "group": UNPRIVILEGED, "extra_groups": []}
            os.chown(self.folder, UNPRIVILEGED, UNPRIVILEGED)
        self._run(program("initdb"), "--no-sync", "--username", USER, "--encoding=UTF8", "--locale=C", "data")
        certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"
        self._run(*f"{certify} -subj /CN=authority -keyout ca.key -out ca.pem".split())
        signed = f"-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:{self.host} -addext basicConstraints=CA:FALSE"
        for name, subject in [("server", "server"), ("client", "certified")]:
            self._run(*f"{certify} -subj /CN={subject} -keyout {name}.key -out {name}.pem {signed}".split())
        settings = {"listen_addresses": self.host, "port": self.port, "unix_socket_directories": self.folder}
        settings |= {"ssl": "on", "ssl_cert_file": "../server.pem", "ssl_key_file": "../server.key"}
        # No client may count on the server's defaults.
        settings |= {"ssl_ca_file": "../ca.pem", "fsync": "off", "timezone": "Asia/Tokyo", "datestyle": "German"}
        with open(self.folder / "data/postgresql.conf", "a") as file:
            file.writelines(f"{key} = '{value}'\n" for key, value in settings.items())
        (self.folder / "data/pg_hba.conf").write_text(ACCESS)
        self.start()
        self.sql(f"ALTER USER {USER} PASSWORD '{PASSWORD}'; CREATE USER certified SUPERUSER")
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, *command: str, input: str = "") -> str:
        env = {"PATH": os.environ["PATH"], "PGTZ": "UTC", "PGDATESTYLE": "ISO", "PGCLIENTENCODING": "UTF8"}
        done = subprocess.run(
            command, cwd=self.folder, env=env, input=input, capture_output=True, text=True, timeout=90, **self.owner
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return str(done.stdout)

    def _is_running(self) -> bool:
        return (self.folder / "data/postmaster.pid").exists()

    def start(self) -> None:
        """Also after `stop`, with the same address and data."""
        if not self._is_running():
            self._run(program("pg_ctl"), "--pgdata=data", "--log=log", "start")

    def stop(self) -> None:
        """As a crash does."""
        if self._is_running():
            self._run(program("pg_ctl"), "--pgdata=data", "--mode=immediate", "stop")

    def sql(self, statements: str) -> str:
        server = [f"--host={self.folder}", f"--port={self.port}", f"--username={USER}", "postgres"]
        return self._run(program("psql"), "-XqAt", "--set=ON_ERROR_STOP=1", *server, input=statements).strip()

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        """With each value as its JSON has it. The columns need different names."""
        found = json.loads(self.sql(f"SELECT coalesce(json_agg(found), '[]') FROM ({query}) found"))
        return [tuple(row.values()) for row in found]

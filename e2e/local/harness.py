"""Starts weir as a user would, and reads what it commits."""

import json
import os
import socket
import subprocess
import time
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 90


def wait_until(condition, what, ignoring=()):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if result := condition():
                return result
        except ignoring:
            pass
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Weir:
    """Runs the binary in a folder of its own."""

    def __init__(self, binary, folder):
        self.binary, self.folder, self.started = binary, folder, []
        (folder / "tmp").mkdir()
        self.env = {"PATH": os.environ["PATH"], "TMPDIR": str(folder / "tmp"), "TZ": "UTC"}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def __call__(self, *args):
        command = [self.binary, *map(str, args)]
        return subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=PATIENCE)

    def succeeds(self, *args):
        done = self(*args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def fails(self, *args):
        """The message of a failure that is no crash."""
        done = self(*args)
        assert done.returncode == 1, (done.returncode, done.stderr)
        return done.stderr

    def start(self, *args, stdout=None):
        """In the background, with its output in the files `stdout` and `stderr`, unless it is sent elsewhere."""
        with open(self.folder / "stdout", "a") as out, open(self.folder / "stderr", "a") as err:
            command = [self.binary, *map(str, args)]
            process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=stdout or out, stderr=err)
        self.started.append(process)
        return process

    def stop(self, process):
        process.terminate()
        assert process.wait(PATIENCE) == 0, self.read("stderr")

    def read(self, name):
        return (self.folder / name).read_text()

    def kill_all(self):
        for process in self.started:
            process.kill()
            process.wait()


def children_of(process):
    threads = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for listing in threads for pid in listing.read_text().split()]


def files(path, format="json", options=None):
    """The WITH clause of a filesystem table."""
    pairs = {"connector": "filesystem", "path": path, "format": format} | (options or {})
    return "WITH (" + ", ".join(f"'{key}' = '{value}'" for key, value in pairs.items()) + ")"


def committed_lines(folder):
    files = [file for file in Path(folder).rglob("*") if file.name[0] not in "._" and file.is_file()]
    return [line for file in files for line in file.read_text().splitlines()]


def table(lines):
    """How often each row is in a `json` or `debezium-json` sink. One deleted too often counts below zero."""
    rows = Counter()
    for record in map(json.loads, lines):
        sides = [(record.get("before"), -1), (record.get("after"), 1)] if "op" in record else [(record, 1)]
        for row, sign in sides:
            if row:
                rows[tuple(row.values())] += sign
    return {row: count for row, count in rows.items() if count}

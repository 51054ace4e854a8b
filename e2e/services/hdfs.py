"""A NameNode and a DataNode on loopback, from Hadoop's own mini-cluster. What checks weir here is Hadoop's shell."""

import socket
import subprocess
from pathlib import Path

from jars import jars
from kafka import CHEAP_JVM


class Hdfs:
    """The NameNode is at `url`. The user who starts it is its superuser."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Hadoop looks this machine's name up.
        (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
        settings = ["-Djdk.net.hosts.file=hosts", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        command = ["java", *CHEAP_JVM, *settings, "-cp", f"{jars('hdfs')}/*", Path(__file__).with_name("Hdfs.java")]
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.url = f"hdfs://127.0.0.1:{self._answer()[0]}"

    def __enter__(self) -> "Hdfs":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.communicate()

    def __call__(self, *args: object, check: bool = True) -> list[str]:
        """Runs `hdfs dfs`, and returns the lines that it prints. `stop` and `start` are for the NameNode."""
        print(*args, sep="\t", file=self.process.stdin, flush=True)
        status, lines = self._answer()
        assert status == 0 or not check, self._log()
        return lines

    def _answer(self) -> tuple[int, list[str]]:
        lines: list[str] = []
        for line in self.process.stdout or []:
            if line.startswith("done "):
                return int(line.split()[1]), lines
            lines.append(line.rstrip("\n"))
        raise RuntimeError(f"the mini-cluster has ended:\n{self._log()}")

    def _log(self) -> str:
        return (self.folder / "log").read_text()[-4000:]
